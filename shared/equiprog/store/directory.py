"""A store in a local folder, for one run at a time."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

PARTIAL = "partial"


class DirectoryStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, content: bytes) -> bool:
        path, temporary = self._root / key, self._root / PARTIAL / uuid.uuid4().hex
        if path.exists():
            return False
        for folder in path.parent, temporary.parent:
            folder.mkdir(parents=True, exist_ok=True)
        # A rename is atomic on every file system, so a kill leaves a stray file and never half an object.
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        return True

    def get(self, key: str) -> bytes:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            raise KeyError(key) from None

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
