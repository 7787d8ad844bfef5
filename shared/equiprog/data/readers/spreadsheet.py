"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from types import NoneType
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from equiprog import limits
from equiprog.data.readers.layout import TOP_ROWS, data_rows, header_position
from equiprog.data.readers.merged_cells import fill_merged, merged_cells
from equiprog.data.readers.unpacking import BAD_ARCHIVE
from equiprog.data.readers.written import Written
from equiprog.errors import InputError, listing, setting, suggestion
from equiprog.spelling import folded

LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
DAMAGE = (CalamineError, OSError, ElementTree.ParseError, *BAD_ARCHIVE)


def read_spreadsheet(
    content: bytes, sheet: str | None, columns_wanted: list[str]
) -> tuple[list[str], pl.DataFrame, Written]:
    """The header's names, and the cells as text."""
    try:
        _require_size(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        chosen = _choose_sheet(workbook, sheet, columns_wanted)
        rows = chosen.to_python(empty_as_none=True)
        header = header_position(list(map(_texts, rows[:TOP_ROWS])))
        if any(None in row or "" in row for row in rows[header:]):
            fill_merged(rows, header, chosen.start or (0, 0), merged_cells(content, workbook, chosen.name))
    # A panic in the library's Rust is no `Exception`, and has no name to import.
    except BaseException as error:
        if not isinstance(error, DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise InputError("It is not a whole workbook without a password. Save it again as xlsx or CSV.") from None
    names, below = _texts(rows[header]), rows[header + 1 :]
    columns, numeric, fractions = [], set(), set()
    for place in range(len(names)):
        cells = list(map(itemgetter(place), below))
        kinds = set(map(type, cells)) - {NoneType}
        if kinds <= {float, int} and _is_ordinary(numbers := pl.Series(cells, dtype=pl.Float64, strict=False)):
            numeric.add(place)
            texts = numbers.cast(pl.String).str.strip_suffix(".0")
        else:
            texts = pl.Series(cells if kinds == {str} else _texts(cells), dtype=pl.String)
            # A number's point is no thousands separator.
            if float in kinds and any(isinstance(cell, float) and cell % 1 for cell in cells):
                fractions.add(place)
        columns.append(texts.fill_null("").alias(str(place)))
    written = Written(from_numbers=numeric | fractions, trimmed=numeric, numbered=numeric)
    return names, data_rows(names, pl.DataFrame(columns)), written


def _texts(cells: Sequence[object]) -> list[str]:
    # A workbook holds the id 17 as 17.0.
    return [
        repr(cell).removesuffix(".0") if type(cell) is float else "" if cell is None else str(cell) for cell in cells
    ]


def _is_ordinary(numbers: pl.Series) -> bool:
    """Without an exponent, polars writes a number just as `_texts` does, and several times as fast."""
    sizes = np.abs(numbers.drop_nulls().to_numpy())
    return bool(((sizes == 0) | ((sizes >= 1e-4) & (sizes < 1e15))).all())


def _require_size(content: bytes) -> None:
    """A sheet is held as a whole rectangle, so one stray cell in a far corner would take all memory."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.FILE_BYTES.require(sum(part.file_size for part in archive.infolist()), "Unpacked, it")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (corner := LAST_CELL.search(archive.open(name).read(4096))):
                width = sum(26**place * (letter - ord("@")) for place, letter in enumerate(reversed(corner[1])))
                limits.SHEET_CELLS.require(width * int(corner[2]), "A sheet")


def _has_any(sheet: CalamineSheet, columns: list[str]) -> bool:
    top = list(map(_texts, sheet.to_python(nrows=TOP_ROWS)))
    header = top[header_position(top)] if any(cell.strip() for row in top for cell in row) else []
    return not set(map(folded, header)).isdisjoint(map(folded, columns))


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None, columns: list[str]) -> CalamineSheet:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        for sheet in sheets:
            if sheet.name.strip().casefold() == wanted.casefold():
                return load(sheet.name)
        raise InputError(f"The workbook has no sheet {wanted!r}. {suggestion(wanted, (tab.name for tab in sheets))}")
    shown = (load(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    filled = [sheet for sheet in shown if sheet.height]
    if not filled:
        raise InputError("The workbook is empty. Export it again.")
    # Notes and code lists often lie beside the table.
    if len(filled) > 1:
        filled = [sheet for sheet in filled if _has_any(sheet, columns)] or filled
    if len(filled) > 1:
        names = listing(sheet.name for sheet in filled)
        raise InputError(f"The workbook has the sheets {names}. Name one in {setting('data.sheet')}.")
    return filled[0]
