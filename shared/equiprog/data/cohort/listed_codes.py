"""Numbers that `data.missing` lists for every column, though in some column they may be true values, as age 99 is."""

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.data.cells.columns import as_floats, read_numbers
from equiprog.data.cells.kinds import Kind, kind_of
from equiprog.data.cohort.cohort import CohortManifest
from equiprog.data.cohort.remedies import as_missing
from equiprog.data.readers.registry import read
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import EVERY_COLUMN, DataSource
from equiprog.errors import InputError, listing, setting
from equiprog.spelling import folded

# A listed number is surely a code if it lies beyond a column's other values by this share of their range.
APART = 0.5


def refuse_erased_values(
    content: bytes, table: pl.DataFrame, manifest: CohortManifest, settings: CohortSettings
) -> None:
    """`table` is what was read of `content`. If only one column has the listed numbers, they were listed for it."""
    source = settings.data
    if not isinstance(source, DataSource):
        return
    everywhere = source.missing_by_column.get(EVERY_COLUMN, ())
    numbers = as_floats(pl.Series(everywhere, dtype=pl.String))
    codes = {word: number for word, number in zip(everywhere, numbers, strict=True) if number is not None}
    if not codes:
        return
    # Neither holds a doubt: a column that the list skips, and a code that a column's own list repeats.
    settled = {folded(column): words for column, words in source.missing_by_column.items()}
    settled |= dict.fromkeys(map(folded, source.verbatim), everywhere)
    plausible = {}
    for column in _used_columns(manifest, settings):
        unsettled = {word: code for word, code in codes.items() if word not in settled.get(folded(column), ())}
        if column in table and (words := _plausible(table[column], unsettled)):
            plausible[column] = words
    if not plausible:
        return
    # Only now is it worth reading the file again, to see which of those cells were there.
    lists = source.missing_by_column | {EVERY_COLUMN: tuple(word for word in everywhere if word not in codes)}
    written = read(content, settings.model_copy(update={"data": source.model_copy(update={"missing": lists})})).table
    held = {cells.name: words for cells in written if (words := _held(cells, codes))}
    erased = [column for column, words in plausible.items() if set(words) & set(held.get(column, ()))]
    if erased and len(held) > 1:
        coded = {column: words for column, words in held.items() if column not in erased}
        example = f", as in {as_missing(coded)}" if coded else ""
        raise InputError(
            f"{setting('data.missing')} lists numbers for every column, but in {listing(erased)} some lie among the "
            f"other values, and may be true ones. List the codes by column instead{example}. "
            f"Or name the columns in which they are true values in {setting('data.verbatim')}."
        )


def _used_columns(manifest: CohortManifest, settings: CohortSettings) -> list[str]:
    named = [*(by.column for by in settings.groups.values()), *(score.column for score in settings.score)]
    named += filter(None, [settings.outcome.time, settings.outcome.last_seen_column, settings.weight])
    return list(dict.fromkeys([*named, *manifest.number_names, *manifest.levels]))


def _plausible(cells: pl.Series, codes: dict[str, float]) -> list[str]:
    """Those that could be true values of a column from which they were taken out."""
    if not cells.has_nulls():
        return []
    values = _numbers(cells)
    if not len(values):
        return []
    low, high = values.min(), values.max()
    margin = APART * (high - low)
    # A quantity that is never negative has no true value below 0.
    lowest = low - margin if low < 0 else max(low - margin, 0)
    return [word for word, code in codes.items() if lowest <= code < high + margin]


def _held(cells: pl.Series, codes: dict[str, float]) -> list[str]:
    """Those that a column has, unless it numbers the rows or the patients."""
    # In single precision, as some formats hold them.
    values = _numbers(cells).clip(-1e38, 1e38).astype(np.float32)
    words = [word for word, code in codes.items() if (values == np.float32(code)).any()]
    return words if words and kind_of(cells) != Kind.IDENTIFIER else []


def _numbers(cells: pl.Series) -> Floats:
    values = read_numbers(cells.unique())[0]
    return np.asarray(values[np.isfinite(values)])
