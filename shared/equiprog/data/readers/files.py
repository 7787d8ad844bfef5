"""Finding a source's files in folders and archives, and packing them into the one object that a job reads."""

import json
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias, cast

from equiprog import limits
from equiprog.data.readers.unpacking import BAD_ARCHIVE, decompressed, unpacked
from equiprog.errors import InputError
from equiprog.files import read_file

Files: TypeAlias = Mapping[str, bytes | memoryview]


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz"))


def find(path: Path, pattern: str) -> dict[str, bytes]:
    """The files of a folder or archive whose base names match, by their path in it; or the one file that `path` is.

    A gzipped file is unpacked and loses its ending, so that it is the same file either way.
    """
    # A name that starts with a dot is a copy that macOS or an editor left behind.
    wanted = re.compile(rf"(?:^|/)(?!\.)(?:{pattern})(?:\.gz)?$", re.IGNORECASE)
    try:
        return {
            name.removesuffix(".gz"): decompressed(content, ".gz", is_text=True)
            if content.startswith(b"\x1f\x8b")
            else content
            for name, content in _entries(path, wanted.search)
        }
    except BAD_ARCHIVE:
        raise InputError(f"{path.name} is, or holds, a damaged or encrypted archive. Fetch it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from None


def _entries(path: Path, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    if not is_collection(path):
        yield path.name, read_file(path)
    elif path.is_dir():
        for parent, _, names in os.walk(path, onerror=_fail, followlinks=True):
            folder = Path(parent)
            prefix = "".join(f"{part}/" for part in folder.relative_to(path).parts)
            yield from ((prefix + name, read_file(folder / name)) for name in names if wanted(prefix + name))
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for name in filter(wanted, zipped.namelist()):
                limits.FILE_BYTES.require(zipped.getinfo(name).file_size, f"A file in {path.name}")
                yield name, unpacked(partial(zipped.open, name), is_text=not name.lower().endswith(".gz"))
    else:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and wanted(member.name):
                    limits.FILE_BYTES.require(member.size, f"A file in {path.name}")
                    yield member.name.removeprefix("./"), _tar_member(archive, member)


def _tar_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    opened = cast(Callable[[], IO[bytes]], partial(archive.extractfile, member))
    return unpacked(opened, is_text=not member.name.lower().endswith(".gz"))


def _fail(error: OSError) -> None:
    raise error


def collect(key: str, paths: Iterable[Path], pattern: str, example: str) -> dict[str, bytes]:
    """What the study's `key` leads to, as key/name: the folders that held a file are no part of it."""
    files = {}
    for path in paths:
        if not (found := find(path, pattern)):
            raise InputError(f"{path.name} holds no file named like {example}. Check `data.{key}` and `data.format`.")
        for name, content in found.items():
            if f"{key}/{base_name(name)}" in files:
                raise InputError(f"`data.{key}` leads to two files named {base_name(name)}. Give each once.")
            files[f"{key}/{base_name(name)}"] = content
    return files


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def below(folder: str, files: Files) -> Files:
    return {name.removeprefix(f"{folder}/"): file for name, file in files.items() if name.startswith(f"{folder}/")}


def pack(files: Files) -> bytes:
    """A line of names and sizes, then the contents end to end. Only they decide the bytes."""
    names = sorted(files)
    index = json.dumps({name: len(files[name]) for name in names})
    return b"".join([f"{index}\n".encode(), *(files[name] for name in names)])


def unpack(content: bytes) -> Files:
    files, view, start = {}, memoryview(content), content.index(b"\n") + 1
    for name, size in json.loads(content[:start]).items():
        files[name] = view[start : start + size]
        start += size
    return files
