"""Reading a file that the user names."""

from pathlib import Path

from equiprog import limits
from equiprog.errors import InputError


def read_file(path: Path, limit: limits.Limit = limits.FILE_BYTES) -> bytes:
    try:
        limit.require(path.stat().st_size, str(path))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError:
        raise InputError(f"{str(path)!r} cannot be a file's name. Check the path.") from None
