"""Decimal commas and thousands separators, rewritten as in 1234.5.

Only a cell such as 1.200 or 1,200 has two readings. Its column settles it, or else `data.decimal`, or else the file.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from polars import selectors

from equiprog.data.cells.columns import GROUPING_SPACES
from equiprog.data.cells.kinds import ID_NAME, name_words
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.written import Written, columns_with
from equiprog.errors import InputError, is_option, setting

_BEFORE, _AFTER = r"^[\s<>≤≥=]*[+\-−]?", r"([eE][+-]?\d+)?\s*[%+]?$"
# The second is the Indian way: 2,50,000.
_BY_COMMAS = rf"[1-9]\d{{0,2}}([,{GROUPING_SPACES}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"
_BY_POINTS = rf"[1-9]\d{{0,2}}([.{GROUPING_SPACES}]\d{{3}})+"
WITH_POINT = rf"{_BEFORE}(({_BY_COMMAS})(\.\d*)?|\d*\.\d+){_AFTER}"
WITH_COMMA = rf"{_BEFORE}(({_BY_POINTS})(,\d+)?|\d*,\d+){_AFTER}"
# A cell that can only have a decimal point, only a decimal comma (1,3 may list two codes), or is a word.
_TELLING = re.compile(
    r"-?(?![1-9]\d{0,2}[.,]\d{3}$)(?:(?P<point>\d*\.\d+)|(?![1-9],1?\d$)(?P<comma>\d*,\d+))$|(?P<word>[^\W\d])"
)
TOP_ROWS = 10


class DoubtfulPoint(InputError):
    def __init__(self, column: str, row: int) -> None:
        codes = "" if is_option("data.decimal") else " If they are codes, list the column in `categorical`."
        super().__init__(
            f"The point in column {column!r} (first in row {row} below the header) may mark thousands or a fraction. "
            f"Set {setting('data.decimal')} to `comma` if 1.200 is twelve hundred, or to `point` if it is 1.2.{codes}"
        )
        self.column = column

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        """A worker process hands back its message alone."""
        return InputError, (str(self),)


@dataclass(frozen=True)
class _Column:
    """Its distinct cells that are numbers with a point or a comma, by the decimal mark that they allow."""

    point: pl.Series
    comma: pl.Series
    either: pl.Series
    has_hundreds: bool  # as 850, which is no neighbour of 1.2 written to three places
    may_list_codes: bool
    mostly_numbers: bool

    @classmethod
    def of(cls, cells: pl.Series) -> "_Column":
        distinct = cells.unique().drop_nulls()
        marked = distinct.filter(distinct.str.contains("[.,]"))
        point, comma = marked.str.contains(WITH_POINT), marked.str.contains(WITH_COMMA)
        whole = distinct.str.contains(r"^-?\d+$")
        return cls(
            marked.filter(point & ~comma),
            marked.filter(comma & ~point),
            marked.filter(point & comma),
            bool(distinct.filter(whole).str.contains(r"^-?[1-9]\d\d?$").any()),
            _may_list_codes(marked),
            2 * (int(whole.sum()) + int((point | comma).sum())) > len(distinct),
        )


def _may_list_codes(cells: pl.Series) -> bool:
    """Several ticked boxes are written 1,3 or 1,2,4, always in rising order."""
    if cells.str.contains(r"^\d\d?(,\d\d?){2,}$").any():
        return True
    pairs = cells.str.extract_groups(r"^([1-9]),([1-9]|1\d)$").struct.unnest().cast(pl.Int8)
    return bool((pairs["1"] < pairs["2"]).fill_null(False).all())


def in_plain_notation(
    table: pl.DataFrame, names: Sequence[str], decimal: str | None, written: Written, use: ColumnUse
) -> pl.DataFrame:
    """The table's columns go by position. A comma that stays in doubt is left, and so is no number."""
    shown = _shown_at_the_top(table)
    as_labels = {str(place) for place, name in enumerate(names) if name in use.labels}
    table, plain = _with_plain_commas(
        table, [name for name, mark in shown.items() if mark == "comma" and name not in as_labels]
    )
    unsettled = _unsettled(table, {name: mark for name, mark in shown.items() if name not in plain}, written)
    columns = {place: _Column.of(table.to_series(place)) for place in unsettled}
    file_has_points = "point" in shown.values() or any(len(column.point) for column in columns.values())
    file_has_commas = bool(plain) or any(len(column.comma) and not column.may_list_codes for column in columns.values())
    expected = "point" if file_has_points and not file_has_commas else None
    if file_has_commas or (written.delimiter == ";" and not file_has_points):
        expected = "comma"
    # Where commas part the fields, or nothing does, a comma in a cell has other uses than that of a decimal mark.
    commas_expected = written.delimiter == ";" or (written.delimiter not in (",", None) and expected == "comma")
    rewritten = []
    for place, column in columns.items():
        name, cells = names[place], table.to_series(place)
        if name in use.labels or ID_NAME.search(name_words(name)):
            if commas_expected:
                fractions = cells.filter(cells.str.contains(rf"{_BEFORE}\d*,\d+{_AFTER}")).unique()
                rewritten.append(_rewritten(cells, fractions.clear(), fractions))
            continue
        if column.may_list_codes and len(column.comma) and not ("comma" in (decimal, expected) or commas_expected):
            continue
        point, comma = [column.point], [column.comma]
        for sign, read_as in (".", _point_is(column, decimal, expected)), (",", _comma_is(column, decimal, expected)):
            doubtful = column.either.filter(column.either.str.contains(sign, literal=True))
            if place in written.from_numbers and sign == ".":
                continue
            if read_as:
                (point if read_as == "point" else comma).append(doubtful)
            elif sign == "." and len(doubtful) and column.mostly_numbers and use.may_be_number(name):
                raise DoubtfulPoint(name, cells.is_in(doubtful.implode()).arg_true()[0] + 1)
        rewritten.append(_rewritten(cells, pl.concat(point), pl.concat(comma)))
    return table.with_columns(rewritten)


def _shown_at_the_top(table: pl.DataFrame) -> dict[str, str | None]:
    """For each column of text, what its first cells show it to hold. Most need no closer look."""
    top = table.head(TOP_ROWS).select(selectors.string())
    shown = {}
    for cells in top:
        found = next(filter(None, map(_TELLING.match, filter(None, cells.to_list()))), None)
        shown[cells.name] = found.lastgroup if found else None
    return shown


def _with_plain_commas(table: pl.DataFrame, columns: list[str]) -> tuple[pl.DataFrame, set[str]]:
    """The usual case, for all columns at once: they have no point, and are numbers once the comma is one."""
    undotted = columns_with(table.select(columns), ~pl.all().str.contains(".", literal=True).any())
    dotted = table.select(pl.col(undotted).str.replace(",", ".", literal=True))
    plain = columns_with(dotted, pl.all().cast(pl.Float64, strict=False).null_count() == pl.all().null_count())
    return table.with_columns(dotted.select(plain)) if plain else table, set(plain)


def _unsettled(table: pl.DataFrame, shown: dict[str, str | None], written: Written) -> list[int]:
    """The positions of the columns that may have a comma in a number, or a point that marks thousands."""
    suspects = [name for name, mark in shown.items() if not mark and int(name) not in written.from_numbers]
    # The shortest with two readings is 1.200, and a length is far quicker to look at than the text.
    long = columns_with(table.select(suspects), pl.all().str.len_bytes().max() >= len("1.200"))
    unsettled = columns_with(table.select(long), pl.all().str.contains(".", literal=True).any())
    if "," not in written.absent:
        # A column that starts with a thousand words is no column of numbers.
        worded = table.head(1000).select([name for name, mark in shown.items() if mark == "word"])
        has_digits = pl.all().str.contains(r"^[^\p{L}]*\d").any()
        searched = [name for name, mark in shown.items() if mark != "word"] + columns_with(worded, has_digits)
        with_commas = columns_with(table.select(searched), pl.all().str.contains(",", literal=True).any())
        unsettled += columns_with(table.select(with_commas), pl.all().str.contains(r"^[^\p{L}]*,\d").any())
    return sorted(set(map(int, unsettled)))


def _point_is(column: _Column, decimal: str | None, expected: str | None) -> str | None:
    """The decimal mark by which to read 1.200, or None if it is in doubt."""
    if column.comma.str.contains(".", literal=True).any():
        return "comma"
    if len(column.point) and not len(column.comma):
        return "point"
    if decimal or len(column.comma) or column.has_hundreds or expected == "comma":
        return decimal
    return "point"


def _comma_is(column: _Column, decimal: str | None, expected: str | None) -> str | None:
    """The decimal mark by which to read 1,200, or None if it is in doubt."""
    if column.point.str.contains(",", literal=True).any():
        return "point"
    if len(column.comma) and not len(column.point):
        return "comma"
    if decimal or len(column.comma):
        return decimal
    fits = "point" if column.has_hundreds or len(column.point) else "comma"
    return expected if expected == fits else None


def _rewritten(cells: pl.Series, point: pl.Series, comma: pl.Series) -> pl.Series:
    point = point.filter(point.str.contains(",", literal=True))
    if point.is_empty() and comma.is_empty():
        return cells
    plain = [point.str.replace_all(",", ""), comma.str.replace_all(".", "", literal=True).str.replace(",", ".")]
    return cells.replace(pl.concat([point, comma]), pl.concat(plain))
