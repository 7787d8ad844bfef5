"""A store in memory, for the jobs of one call. They neither list nor delete."""


class MemoryStore:
    def __init__(self) -> None:
        self._objects: dict[str, bytes] = {}
        self.get, self.has = self._objects.__getitem__, self._objects.__contains__

    def put(self, key: str, content: bytes) -> bool:
        return self._objects.setdefault(key, content) is content
