"""One attribute that is spread over several columns, as race is when a form lets patients tick several boxes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from equiprog.data.cells.columns import WHOLE_NUMBER
from equiprog.data.readers.reading import Reading
from equiprog.errors import InputError, listing, setting
from equiprog.spelling import folded

SEPARATOR = ";"
# REDCap's raw export, its labelled one, and that one as R renames it.
CHECKBOX = re.compile(r"(.+?)___(.+)|(.+?):? ?\(choice=['\"]?(.+?)['\"]?\)|(.+?)\.+choice\.(.+?)\.*")
TICKED = ("1", "checked", "yes", "y", "true", "t", "x", "selected", "ja", "oui", "si", "sí")
UNTICKED = ("0", "unchecked", "no", "n", "false", "f", "not selected", "nein", "nee", "non")
# A box that was not answered is no more ticked than a blank one. Not -1, which is a tick in Access.
UNANSWERED = r"^(9|99+|-9+|unknown|not (known|recorded|stated)|refused|declined|don.?t know)$"
FEWEST_BOXES_READ = 20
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


def _ticks(cells: pl.Series, option: str) -> pl.Series | None:
    """None unless the column is a box. A labelled export may write the option itself for a tick."""
    text, ticked = _text(cells), []
    for cell in text.unique().drop_nulls():
        if folded(cell) in (*TICKED, folded(option)):
            ticked.append(cell)
        elif folded(cell) not in UNTICKED and not re.match(UNANSWERED, folded(cell)):
            return None
    return text.is_in(pl.Series(ticked, dtype=pl.String).implode()).fill_null(False)


def answers(table: pl.DataFrame, name: str) -> dict[str, pl.Series]:
    """By column, the answer that each row has there. Empty unless the columns are boxes, or numbered answers."""
    options = options_of(name, table.columns)
    found = {}
    for column, option in options.items():
        if (ticked := _ticks(table.get_column(column), option)) is not None:
            found[column] = pl.select(pl.when(ticked).then(pl.lit(option.replace(SEPARATOR, ",")))).to_series()
    numbered = [column for column, option in options.items() if option.isdecimal()]
    # The last of several numbered answers are often empty, and so could be boxes.
    if len(found) > 1 and (len(numbered) < 2 or found.keys() >= set(numbered)):
        return found
    return {column: _text(table.get_column(column)) for column in numbered} if len(numbered) > 1 else {}


def _refuse_unread_boxes(table: pl.DataFrame, name: str, read: dict[str, pl.Series]) -> None:
    """Boxes in codes of their own, such as 1 and 2, would pass for numbered answers, or be left out of the groups."""
    options = options_of(name, table.columns)
    unread = [column for column in options if _ticks(table.get_column(column), options[column]) is None]
    # A box with a stray code, unlike a note or a code for the whole attribute, has little but 0 and 1.
    values = {column: set(_text(table.get_column(column).unique().drop_nulls())) for column in unread}
    doubtful = [column for column, found in values.items() if len(found) <= 3 and {"0", "1"} <= found]
    # True answers are of more than two kinds, or else few patients give a second.
    filled = all(cells.count() >= max(FEWEST_BOXES_READ, len(cells) / 2) for cells in read.values())
    if filled and not read.keys().isdisjoint(unread) and pl.concat(read.values()).drop_nulls().n_unique() == 2:
        doubtful = list(read)
    if doubtful:
        raise InputError(
            f"{name!r} is spread over checkboxes, but it is unclear which values are a tick in {listing(doubtful)}. "
            f"Write 1 for a tick and 0 for none or, if 1 is the tick, list the other values of those columns in "
            f"{setting('data.missing')}."
        )


def with_choices(reading: Reading, wanted: Iterable[str], guarded: bool = True) -> Reading:
    """Adds each wanted column that the table has only in pieces. A row's answers are joined, as in `Black;White`."""
    for name in dict.fromkeys(wanted):
        if name not in reading.table.columns and (found := answers(reading.table, name)):
            if guarded:
                _refuse_unread_boxes(reading.table, name, found)
            pieces = pl.DataFrame([cells.alias(str(place)) for place, cells in enumerate(found.values())])
            joined = pl.concat_list(pl.all()).list.drop_nulls().list.unique().list.sort().list.join(SEPARATOR)
            reading = replace(
                reading,
                table=reading.table.hstack([pieces.select(joined.replace("", None)).to_series().alias(name)]),
                withheld=reading.withheld | {name: MADE},
                alike=(*reading.alike, (name, *found)),
            )
    return reading
