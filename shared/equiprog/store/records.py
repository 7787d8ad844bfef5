"""A record is a JSON object with a format version and a checksum. Those that 0.1.0 wrote have no checksum."""

import json
import zlib
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from equiprog import __version__
from equiprog.errors import InputError, RunError

CHECKSUM = "crc32"

Kind = TypeVar("Kind", bound=BaseModel)


class NewerFormat(InputError, RunError):
    """A command's user gave the wrong thing. A service just cannot finish that work, and goes on with other work."""


class DamagedRecord(RunError):
    pass


def dump(record: BaseModel | dict[str, Any], indent: int | None = None) -> bytes:
    fields = record if isinstance(record, dict) else json.loads(record.model_dump_json())
    return json.dumps(fields | {CHECKSUM: _checksum(fields)}, indent=indent, ensure_ascii=False).encode()


def verified(content: bytes, what: str, known: int = 1) -> tuple[dict[str, Any], bool]:
    """Its fields, and whether a checksum vouches for them. Raises DamagedRecord or NewerFormat."""
    try:
        fields = json.loads(content)
    except ValueError:
        fields = None
    stated = fields.pop(CHECKSUM, None) if isinstance(fields, dict) else None
    # The checksum comes first, since the damage may be in the version.
    if not isinstance(fields, dict) or stated not in (None, _checksum(fields)):
        raise DamagedRecord(f"{what} is damaged.")
    refuse_newer(content, what, known)
    return fields, stated is not None


def parse(kind: type[Kind], content: bytes, what: str, known: int = 1) -> Kind:
    """Raises DamagedRecord or NewerFormat."""
    fields, vouched_for = verified(content, what, known)
    try:
        return kind.model_validate_json(json.dumps(fields))
    except ValidationError:
        # A later release may add a study's key or a method, and keep the format.
        if vouched_for:
            raise NewerFormat(f"{what} comes from a later version of equiprog. Upgrade to that version.") from None
        raise DamagedRecord(f"{what} is damaged.") from None


def _checksum(fields: Any) -> str:
    """Of the values and not of their layout, so that a change of line endings is no damage."""
    return f"{zlib.crc32(json.dumps(fields).encode()):08x}"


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
