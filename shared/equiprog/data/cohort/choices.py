"""One attribute that is spread over several columns, as race is when a form lets patients tick several boxes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from equiprog.data.cells.columns import WHOLE_NUMBER
from equiprog.data.readers.reading import Reading
from equiprog.spelling import folded

SEPARATOR = ";"
# REDCap's raw export, its labelled one, and that one as R renames it.
CHECKBOX = re.compile(r"(.+?)___(.+)|(.+?):? ?\(choice=['\"]?(.+?)['\"]?\)|(.+?)\.+choice\.(.+?)\.*")
TICKED = ("1", "checked", "yes", "y", "true", "x", "selected")
UNTICKED = ("0", "unchecked", "no", "n", "false", "not selected")
MADE = "made from its several columns"


def checkboxes(columns: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each of REDCap's checkbox fields, its columns with their options."""
    fields: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if match := CHECKBOX.fullmatch(column):
            field, option = filter(None, match.groups())
            fields[field][column] = option
    return {field: options for field, options in fields.items() if len(options) > 1}


def options_of(name: str, columns: list[str]) -> dict[str, str]:
    """The columns that are named for an attribute and an option, as race_white or Race 2 are, with those options."""
    for field, options in checkboxes(columns).items():
        if folded(field) == folded(name):
            return options
    pattern = re.compile(rf"{re.escape(name)}(?:[_.: =-]+|(?=\d))(.+)", re.IGNORECASE)
    options = {column: match[1] for column in columns if (match := pattern.fullmatch(column))}
    return options if len(options) > 1 else {}


def _text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.replace(WHOLE_NUMBER, "$1")


def _is_box(cells: pl.Series, option: str) -> bool:
    """A labelled export may write the option itself for a tick."""
    return {folded(cell) for cell in _text(cells.unique().drop_nulls())} <= {*TICKED, *UNTICKED, folded(option)}


def answers(table: pl.DataFrame, name: str) -> dict[str, pl.Series]:
    """By column, the answer that each row has there. Empty unless the columns are boxes, or numbered answers."""
    options = options_of(name, table.columns)
    boxes = {column: option for column, option in options.items() if _is_box(table.get_column(column), option)}
    if len(boxes) > 1:
        found = {}
        for column, option in boxes.items():
            ticked = ~_text(table.get_column(column)).str.to_lowercase().is_in(UNTICKED).fill_null(True)
            found[column] = pl.select(pl.when(ticked).then(pl.lit(option.replace(SEPARATOR, ",")))).to_series()
        return found
    numbered = [column for column, option in options.items() if option.isdecimal()]
    return {column: _text(table.get_column(column)) for column in numbered} if len(numbered) > 1 else {}


def with_choices(reading: Reading, wanted: Iterable[str]) -> Reading:
    """Adds each wanted column that the table has only in pieces. A row's answers are joined, as in `Black;White`."""
    for name in dict.fromkeys(wanted):
        if name not in reading.table.columns and (found := answers(reading.table, name)):
            pieces = pl.DataFrame([cells.alias(str(place)) for place, cells in enumerate(found.values())])
            joined = pl.concat_list(pl.all()).list.drop_nulls().list.unique().list.sort().list.join(SEPARATOR)
            reading = replace(
                reading,
                table=reading.table.hstack([pieces.select(joined.replace("", None)).to_series().alias(name)]),
                withheld=reading.withheld | {name: MADE},
                alike=(*reading.alike, (name, *found)),
            )
    return reading
