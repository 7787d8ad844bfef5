"""Numbers that `data.missing` lists for every column, though in some column they may be true values, as age 99 is."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from equiprog.arrays import Float32Array, Floats
from equiprog.data.cells.columns import Rows, as_floats, read_numbers
from equiprog.data.cells.kinds import Kind, kind_of
from equiprog.data.cohort.remedies import as_missing
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import EVERY_COLUMN, DataSource
from equiprog.errors import InputError, is_option, listing, setting
from equiprog.spelling import folded

# A listed number is surely a code if it lies beyond a column's other values by this share of their range.
APART = 0.5
Lists = dict[str, tuple[str, ...]]  # of `missing`, by column


def refuse_erased_values(
    table: pl.DataFrame,
    lists: Lists,
    read_with: Callable[[Lists], pl.DataFrame],
    settings: CohortSettings,
    features: Iterable[str],
) -> Lists:
    """Returns, by column, the listed numbers that no row has, but that could be a new patient's true value.

    `table` is what `read_with` gives for these `lists`. If only one column has the numbers, they were listed for it.
    """
    if not isinstance(settings.data, DataSource):
        return {}
    everywhere = lists.get(EVERY_COLUMN, ())
    numbers = as_floats(pl.Series(everywhere, dtype=pl.String))
    codes = {word: number for word, number in zip(everywhere, numbers, strict=True) if number is not None}
    if not codes:
        return {}
    # Neither holds a doubt: a column that the list skips, and a code that a column's own list repeats.
    settled = {folded(column): words for column, words in lists.items()}
    settled |= dict.fromkeys(map(folded, settings.data.verbatim), everywhere)
    plausible = {}
    for column in dict.fromkeys([*_named_columns(settings), *features]):
        unsettled = {word: code for word, code in codes.items() if word not in settled.get(folded(column), ())}
        if column in table and (words := _plausible(table[column], unsettled)):
            plausible[column] = words
    if not any(table[column].has_nulls() for column in plausible):
        return plausible
    # Only now is it worth reading the file again, to see which of those cells were there.
    written = read_with(lists | {EVERY_COLUMN: tuple(word for word in everywhere if word not in codes)})
    held = {cells.name: found for cells in written if (found := _held(cells, codes))}
    erased = [column for column, words in plausible.items() if set(words) & set(held.get(column, ()))]
    if erased and len(held) > 1:
        coded = {column: words for column, words in held.items() if column not in erased}
        remedy = "List the codes by column instead" + (f", as in {as_missing(coded)}." if coded else ".")
        # `validate` and `monitor` have no such option.
        if is_option("data.verbatim") == is_option("data.missing"):
            remedy += f" Or name the columns in which they are true values in {setting('data.verbatim')}."
        raise InputError(
            f"{setting('data.missing')} lists numbers for every column, but in {listing(erased)} some lie among the "
            f"other values, and may be true ones. {remedy}"
        )
    return {column: words for column, words in plausible.items() if column not in erased}


def refuse_doubtful_codes(rows: Rows, doubtful: Lists) -> None:
    """For new rows, read without those codes that `refuse_erased_values` returned."""
    for column, words in doubtful.items():
        codes = as_floats(pl.Series(words)).cast(pl.Float32).to_numpy()
        found = np.isin(_in_single_precision(read_numbers(rows.table.get_column(column))[0]), codes)
        if found.any():
            raise InputError(
                f"In {rows.locate(found)}, {column!r} has a number that the study's `data.missing` lists for every "
                "column, but that may be a true value here. If it means unknown, leave the cell empty. "
                "If it is true, list the study's codes by column, run it again and export it."
            )


def _named_columns(settings: CohortSettings) -> list[str]:
    named = [*(by.column for by in settings.groups.values()), *(score.column for score in settings.score)]
    return [*named, *filter(None, [settings.outcome.time, settings.outcome.last_seen_column, settings.weight])]


def _plausible(cells: pl.Series, codes: dict[str, float]) -> tuple[str, ...]:
    """Those that could be true values of a column from which they were taken out."""
    values = _numbers(cells)
    if not len(values):
        return ()
    low, high = values.min(), values.max()
    margin = APART * (high - low)
    # A quantity that is never negative has no true value below 0.
    lowest = low - margin if low < 0 else max(low - margin, 0)
    return tuple(word for word, code in codes.items() if lowest <= code < high + margin)


def _held(cells: pl.Series, codes: dict[str, float]) -> list[str]:
    """Those that a column has, unless it numbers the rows or the patients."""
    values = _in_single_precision(_numbers(cells))
    words = [word for word, code in codes.items() if (values == np.float32(code)).any()]
    return words if words and kind_of(cells) != Kind.IDENTIFIER else []


def _in_single_precision(values: Floats) -> Float32Array:
    """As some formats hold them."""
    return values.clip(-1e38, 1e38).astype(np.float32)


def _numbers(cells: pl.Series) -> Floats:
    values = read_numbers(cells.unique())[0]
    return np.asarray(values[np.isfinite(values)])
