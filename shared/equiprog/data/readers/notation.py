"""Decimal commas and thousands separators, rewritten as in 1234.5.

Only a cell such as 1.200 or 1,200 has two readings. Its column settles it, or else `data.decimal`, or else the file.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl
from polars import selectors

from equiprog.data.cells.columns import GROUPING_SPACES
from equiprog.data.cells.kinds import ID_NAME, name_words
from equiprog.data.readers.column_use import ColumnUse
from equiprog.errors import InputError, is_option, setting

_BEFORE, _AFTER = r"^[\s<>≤≥=]*[+\-−]?", r"([eE][+-]?\d+)?\s*[%+]?$"
# The second is the Indian way: 2,50,000.
_BY_COMMAS = rf"[1-9]\d{{0,2}}([,{GROUPING_SPACES}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"
_BY_POINTS = rf"[1-9]\d{{0,2}}([.{GROUPING_SPACES}]\d{{3}})+"
WITH_POINT = rf"{_BEFORE}(({_BY_COMMAS})(\.\d*)?|\d*\.\d+){_AFTER}"
WITH_COMMA = rf"{_BEFORE}(({_BY_POINTS})(,\d+)?|\d*,\d+){_AFTER}"
_PLAINLY_SETTLED = re.compile(r"(?P<point>-?(?![1-9]\d{0,2}\.\d{3}$)\d*\.\d+$)|[^\W\d]")
TOP_ROWS = 10


@dataclass(frozen=True)
class Written:
    """What a file's reader knows of its cells."""

    delimiter: str | None = None
    has_commas: bool = True  # False if no cell can hold one
    from_numbers: Collection[int] = ()  # the positions of columns whose points the reader wrote itself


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
    unsettled, file_has_points = _unsettled(table, written)
    columns = {place: _Column.of(table.to_series(place)) for place in unsettled}
    # Where commas part the fields, or nothing does, a comma in a cell has other uses than that of a decimal mark.
    commas_expected = written.delimiter not in (",", None)
    file_has_points |= any(len(column.point) for column in columns.values())
    file_has_commas = any(len(column.comma) and not column.may_list_codes for column in columns.values())
    expected = "point" if file_has_points and not file_has_commas else None
    if file_has_commas or (written.delimiter == ";" and not file_has_points):
        expected = "comma"
    rewritten = []
    for place, column in columns.items():
        name, cells = names[place], table.to_series(place)
        if name in use.labels or ID_NAME.search(name_words(name)):
            if commas_expected and expected == "comma":
                fractions = cells.filter(cells.str.contains(rf"{_BEFORE}\d*,\d+{_AFTER}")).unique()
                rewritten.append(_rewritten(cells, fractions.clear(), fractions))
            continue
        if column.may_list_codes and len(column.comma) and not (decimal or expected == "comma"):
            continue
        point, comma = [column.point], [column.comma]
        for sign, read_as in (".", _point_is(column, decimal, expected)), (",", _comma_is(column, decimal, expected)):
            doubtful = column.either.filter(column.either.str.contains(sign, literal=True))
            if place in written.from_numbers and sign == ".":
                continue
            if read_as:
                (point if read_as == "point" else comma).append(doubtful)
            elif sign == "." and len(doubtful) and column.mostly_numbers and use.may_be_number(name):
                raise _doubt(name, cells.is_in(doubtful.implode()).arg_true()[0] + 1)
        rewritten.append(_rewritten(cells, pl.concat(point), pl.concat(comma)))
    return table.with_columns(rewritten)


def _unsettled(table: pl.DataFrame, written: Written) -> tuple[list[int], bool]:
    """The columns that need a closer look, and whether any has a sure decimal point among its first cells."""
    text = table.select(selectors.string())
    suspects, has_points = [], False
    for name, cells in zip(text.columns, zip(*text.head(TOP_ROWS).rows(), strict=True), strict=False):
        found = next(filter(None, map(_PLAINLY_SETTLED.match, filter(None, cells))), None)
        has_points |= bool(found and found["point"])
        if not found and int(name) not in written.from_numbers:
            suspects.append(name)
    # The shortest with two readings is 1.200, and a length is far quicker to look at than the text.
    long = _columns_with(text.select(suspects), pl.all().str.len_bytes().max() >= len("1.200"))
    unsettled = _columns_with(text.select(long), pl.all().str.contains(".", literal=True).any())
    if written.has_commas:
        # Outside delimited text, numbers are seldom text at all, so columns that start with words are passed over.
        searched = text if written.delimiter else text.select(_columns_with(text.head(1000), _has_digits()))
        with_commas = _columns_with(searched, pl.all().str.contains(",", literal=True).any())
        unsettled += _columns_with(text.select(with_commas), pl.all().str.contains(r"^[^\p{L}]*,\d").any())
    return sorted(set(map(int, unsettled))), has_points


def _has_digits() -> pl.Expr:
    return pl.all().str.contains(r"\d").any() | (pl.all().count() == 0)


def _columns_with(table: pl.DataFrame, test: pl.Expr) -> list[str]:
    if not table.width:
        return []
    return [name for name, passed in zip(table.columns, table.select(test).row(0), strict=True) if passed]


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


def _doubt(name: str, row: int) -> InputError:
    codes = "" if is_option("data.decimal") else " If they are codes, list the column in `categorical`."
    return InputError(
        f"The point in column {name!r} (first in row {row} below the header) may mark thousands or a fraction. "
        f"Set {setting('data.decimal')} to `comma` if 1.200 is twelve hundred, or to `point` if it is 1.2.{codes}"
    )
