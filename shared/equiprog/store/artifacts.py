"""An artifact is one safetensors object: arrays, and a JSON manifest among them. One write commits it whole."""

from typing import Literal, TypeVar

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, ValidationError

from equiprog import __version__
from equiprog.arrays import Array
from equiprog.errors import InputError, RunError
from equiprog.store import Store

MANIFEST = "manifest.json"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1


ManifestT = TypeVar("ManifestT", bound=Manifest)


def save(store: Store, key: str, manifest: Manifest, arrays: dict[str, Array]) -> bool:
    # safetensors writes an array's memory as it is, ignoring its strides.
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors[MANIFEST] = np.frombuffer(manifest.model_dump_json().encode(), np.uint8)
    return store.put(key, safetensors.numpy.save(tensors))


def load(store: Store, key: str, kind: type[ManifestT]) -> tuple[ManifestT, dict[str, Array]]:
    try:
        arrays = safetensors.numpy.load(store.get(key))
        manifest = arrays.pop(MANIFEST).tobytes()
        refuse_newer(manifest, f"The stored result {key}")
        return kind.model_validate_json(manifest), arrays
    except (safetensors.SafetensorError, ValidationError):
        # As after a power cut. Left in place, it would count as done for ever.
        store.delete(key)
        raise RunError(f"The stored result {key} was damaged, and is now removed. Run the study again.") from None


class NewerFormat(InputError, RunError):
    """A command's user gave the wrong thing. A service just cannot finish that work, and goes on with other work."""


class _Versioned(BaseModel):
    format_version: int


def refuse_newer(record: bytes, what: str, known: int = 1) -> None:
    """`record` is JSON. If it states no version, its reader will find what is wrong with it."""
    try:
        version = _Versioned.model_validate_json(record).format_version
    except ValidationError:
        return
    if version > known:
        raise NewerFormat(
            f"{what} has format version {version}, and equiprog {__version__} reads only up to {known}. "
            "Upgrade equiprog to the release that wrote it."
        )
