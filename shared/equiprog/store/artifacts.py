"""An artifact is one safetensors object: arrays, a JSON manifest among them, and their checksum in its header."""

import json
import zlib
from collections.abc import Iterable
from typing import Literal, TypeVar

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, ValidationError

from equiprog.arrays import Array
from equiprog.errors import RunError
from equiprog.store import Store
from equiprog.store.records import CHECKSUM, refuse_newer

MANIFEST = "manifest.json"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1


ManifestT = TypeVar("ManifestT", bound=Manifest)


class DamagedResult(RunError):
    """A runner removes the result and makes it again. Only other readers show the message."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key

    def __str__(self) -> str:
        return f"The stored result {self.key} is damaged or missing. Run or submit the study again."


def save(store: Store, key: str, manifest: Manifest, arrays: dict[str, Array]) -> bool:
    return store.put(key, dump(arrays | {MANIFEST: np.frombuffer(manifest.model_dump_json().encode(), np.uint8)}))


def load(store: Store, key: str, kind: type[ManifestT]) -> tuple[ManifestT, dict[str, Array]]:
    try:
        arrays = parse(store.get(key))[0]
        manifest = arrays.pop(MANIFEST).tobytes()
    except (KeyError, ValueError):
        raise DamagedResult(key) from None
    refuse_newer(manifest, f"The stored result {key}")
    try:
        return kind.model_validate_json(manifest), arrays
    except ValidationError:
        raise DamagedResult(key) from None


def dump(arrays: dict[str, Array], checksum: str | None = None) -> bytes:
    # safetensors writes an array's memory as it is, ignoring its strides.
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(tensors, {CHECKSUM: checksum or _checksum(tensors)})


def parse(content: bytes) -> tuple[dict[str, Array], str]:
    """Its arrays, the manifest among them, and their checksum. Raises ValueError if it is damaged."""
    try:
        arrays = safetensors.numpy.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from None
    checksum = _checksum(arrays)
    # What 0.1.0 stored has none.
    if json.loads(header(content)).get("__metadata__", {}).get(CHECKSUM) not in (None, checksum):
        raise ValueError("The checksum differs.")
    return arrays, checksum


def header(content: bytes) -> bytes:
    """The JSON with which a safetensors object begins."""
    return content[8 : 8 + int.from_bytes(content[:8], "little")]


def damaged(store: Store, keys: Iterable[str]) -> list[str]:
    """Those of these results that are damaged or missing."""
    found = []
    for key in keys:
        try:
            load(store, key, Manifest)
        except DamagedResult:
            found.append(key)
    return found


def discard_damaged(store: Store, keys: Iterable[str]) -> set[str]:
    """Left in place, a damaged result would count as done for ever. Returns those that are now missing."""
    found = set(damaged(store, keys))
    for key in found:
        store.delete(key)
    return found


def _checksum(arrays: dict[str, Array]) -> str:
    """CRC-32, which finds accidents several times faster than a cryptographic hash. It copies no array."""
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.ravel().data, checksum)
    return f"{checksum:08x}"
