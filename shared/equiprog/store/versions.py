"""Telling what a later release wrote from what is damaged."""

from pydantic import BaseModel, ValidationError

from equiprog import __version__
from equiprog.errors import InputError, RunError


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
