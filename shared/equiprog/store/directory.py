"""A store in a local folder, for one run at a time."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from equiprog.store import packing

PARTIAL = "partial"


class DirectoryStore:
    """In a results folder it is `private/store`, and its packed results may refer to that folder's files."""

    def __init__(self, root: Path) -> None:
        self._root, self._results = root, root.parent.parent

    def put(self, key: str, content: bytes) -> bool:
        if (self._root / key).exists():
            return False
        self._write(key, content)
        return True

    def _write(self, key: str, content: bytes) -> None:
        path, temporary = self._root / key, self._root / PARTIAL / uuid.uuid4().hex
        for folder in path.parent, temporary.parent:
            folder.mkdir(parents=True, exist_ok=True)
        # A rename is atomic on every file system, so a kill leaves a stray file and never half an object.
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)

    def get(self, key: str) -> bytes:
        """A packed result that is damaged counts as missing."""
        try:
            content = (self._root / key).read_bytes()
            return packing.unpack(content, self._results) if packing.is_packed(content) else content
        except (FileNotFoundError, ValueError):
            raise KeyError(key) from None

    def pack(self, key: str, files: bool = False, rows: packing.ParquetRows | None = None) -> None:
        """`get` gives the same result afterwards. The options are those of `packing.pack`."""
        self._write(key, packing.pack(self.get(key), self._results, files, rows))

    def is_packed(self, key: str) -> bool:
        return packing.is_packed((self._root / key).read_bytes())

    def size(self, key: str) -> int:
        return (self._root / key).stat().st_size

    def has(self, key: str) -> bool:
        return (self._root / key).is_file()

    def keys(self, folder: str) -> list[str]:
        files = (path for path in (self._root / folder).rglob("*") if path.is_file())
        return sorted(path.relative_to(self._root).as_posix() for path in files)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def clear(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def keep_only(self, folder: str) -> None:
        """Delete all that is not below this folder, unfinished writes included."""
        kept = self._root / folder
        while kept != self._root:
            for sibling in set(kept.parent.iterdir()) - {kept}:
                remove = shutil.rmtree if sibling.is_dir() else Path.unlink
                remove(sibling)
            kept = kept.parent
