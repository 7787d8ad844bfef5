"""Reading and writing the files that the user names."""

import ntpath
import os
import shutil
import stat
import subprocess
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path

from equiprog import limits
from equiprog.errors import InputError, RunError
from equiprog.interrupts import uninterrupted

# The owner, the system and the administrators, by the ids that they have in every language.
WINDOWS_OWNERS = "*S-1-3-4", "*S-1-5-18", "*S-1-5-32-544"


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


def allowing_long_names(folder: Path) -> Path:
    """Windows refuses paths of 260 characters, unless they are absolute and have this prefix."""
    if sys.platform != "win32" or str(folder).startswith("\\\\?\\"):
        return folder
    absolute = ntpath.abspath(folder)
    return Path("\\\\?\\" + (f"UNC{absolute[1:]}" if absolute.startswith("\\\\") else absolute))


def close_to_others(folder: Path) -> None:
    """It may have been made by hand, or copied from elsewhere. On Windows, older Pythons ignore `mkdir`'s mode."""
    try:
        if sys.platform == "win32":
            grants = (f"{owner}:(OI)(CI)F" for owner in WINDOWS_OWNERS)
            # By its full name, since Windows looks in the working folder first.
            icacls = Path(os.environ["SYSTEMROOT"], "System32", "icacls.exe")
            subprocess.run(
                [icacls, folder.absolute(), "/inheritance:r", "/grant:r", *grants], check=True, capture_output=True
            )
        elif (mode := stat.S_IMODE(folder.stat().st_mode)) & 0o077:
            folder.chmod(mode & ~0o077)
    except (OSError, subprocess.CalledProcessError) as error:
        # Some network drives have no such permissions, and restrict access in their own way.
        cause = error.strerror if isinstance(error, OSError) else "its permissions could not be set"
        print(f"Others may be able to read {folder}: {cause}.", file=sys.stderr)
