"""Reading and writing the files that the user names."""

import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from equiprog import limits
from equiprog.errors import InputError, RunError
from equiprog.interrupts import uninterrupted


def read_file(path: Path, limit: limits.Limit = limits.FILE_BYTES) -> bytes:
    try:
        limit.require(path.stat().st_size, str(path))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError:
        raise InputError(f"{str(path)!r} cannot be a file's name. Check the path.") from None


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """All are written in full before any takes its name, so a failure leaves what was there, and no half file."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.exists() and not path.is_file():
                path.write_bytes(content)  # a pipe or a device, such as /dev/stdout
                continue
            target = path.resolve()  # a link stays a link
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts[target] = target.with_name(f".equiprog-{uuid.uuid4().hex}.partial")
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        with uninterrupted():
            for path, draft in drafts.items():
                draft.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()
