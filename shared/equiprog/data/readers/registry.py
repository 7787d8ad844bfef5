"""The formats. Each module has `gather`, which runs where the user's files are, and `read`, which runs in a worker."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from equiprog.data.readers.files import pack, unpack
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import DataSource, Source
from equiprog.files import read_file

if TYPE_CHECKING:
    from equiprog.data.readers.reading import Reading


def _reader(source: Source) -> ModuleType:
    return import_module(f"equiprog.data.readers.{source.format.replace('-', '_')}")


def gather(source: Source) -> bytes:
    """All that a worker needs of the user's disk, as one object. The same data always gives the same bytes."""
    # A lone table stays as it is, so that its checksum is the one that its owner can work out.
    return read_file(source.path) if isinstance(source, DataSource) else pack(_reader(source).gather(source))


def read(content: bytes, settings: CohortSettings) -> "Reading":
    from equiprog.data.readers.column_use import ColumnUse
    from equiprog.data.readers.reading import Reading

    source, reader = settings.data, _reader(settings.data)
    if isinstance(source, DataSource):
        return Reading(reader.read_table(content, source, ColumnUse.of(settings)))
    reading: Reading = reader.read(unpack(content), source, settings)
    return reading
