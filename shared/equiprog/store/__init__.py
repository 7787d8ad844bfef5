"""Where jobs keep their results."""

from typing import Protocol


class Store(Protocol):
    """Objects under slash-separated keys. An object is whole or absent, and never changes."""

    def put(self, key: str, content: bytes) -> bool:
        """Write it unless the key is taken, and say whether this call wrote it."""

    def get(self, key: str) -> bytes:
        """Raises KeyError where there is no such object."""

    def has(self, key: str) -> bool: ...

    def keys(self, folder: str) -> list[str]:
        """Every key below this folder."""

    def delete(self, key: str) -> None:
        """Remove the object, if there is one."""

    def clear(self, folder: str) -> None:
        """Remove everything below this folder."""
