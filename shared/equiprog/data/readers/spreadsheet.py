"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from equiprog import limits
from equiprog.data.readers.layout import TOP_ROWS, data_rows, header_position
from equiprog.data.readers.unpacking import BAD_ARCHIVE
from equiprog.data.readers.written import Written
from equiprog.errors import InputError, listing, setting, suggestion
from equiprog.spelling import folded

LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
ROWS_SPANNED = re.compile(rb'number-rows-spanned="(?!1")')
FEW_MERGED = 5


def read_spreadsheet(
    content: bytes, sheet: str | None, columns_wanted: list[str]
) -> tuple[list[str], pl.DataFrame, Written]:
    """The header's names, and the cells as text."""
    try:
        _require_size(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        chosen = _choose_sheet(workbook, sheet, columns_wanted)
        rows = chosen.to_python()
        header = header_position(list(map(_texts, rows[:TOP_ROWS])))
        if any("" in row for row in rows[header:]) and _may_have_merged_cells(content):
            _fill_merged(rows, header, workbook.get_sheet_by_name(chosen.name, load_merged_cells=True))
    # A panic in the library's Rust is no `Exception`, and has no name to import.
    except BaseException as error:
        if not isinstance(error, (CalamineError, OSError, *BAD_ARCHIVE)) and type(error).__name__ != "PanicException":
            raise
        raise InputError("It is not a whole workbook without a password. Save it again as xlsx or CSV.") from None
    typed = list(zip(*rows[header:], strict=True))
    columns = list(map(_texts, typed))
    cells = pl.DataFrame([pl.Series(str(place), column[1:], pl.String) for place, column in enumerate(columns)])
    names = [column[0] for column in columns]
    fractions = {place for place, column in enumerate(typed) if _has_fraction(column, columns[place])}
    return names, data_rows(names, cells), Written(from_numbers=fractions)


def _has_fraction(column: Sequence[object], texts: list[str]) -> bool:
    """As a number, whose point is no thousands separator."""
    return "." in "".join(texts) and any(isinstance(cell, float) and cell % 1 for cell in column)


def _may_have_merged_cells(content: bytes) -> bool:
    """Asking the library reads the whole sheet a second time."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return True
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        if "content.xml" in names:
            # The library cannot say where they are in OpenDocument. A title or a header may have a few.
            if len(ROWS_SPANNED.findall(archive.read("content.xml"))) > FEW_MERGED:
                raise InputError(
                    "It has cells that are merged over several rows. Save it as xlsx, in which they are read."
                )
            return False
        sheets = (name for name in names if name.startswith("xl/worksheets/sheet"))
        return "xl/workbook.bin" in names or any(b"mergeCell" in archive.read(name) for name in sheets)


def _fill_merged(rows: list[list[Any]], header: int, sheet: CalamineSheet) -> None:
    """A cell that is merged over several rows holds for each. Neither a title nor a name is carried into the data."""
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        top, bottom, left = top - first_row, bottom - first_row, left - first_column
        if 0 <= top < len(rows) and 0 <= left < len(rows[top]):
            for row in rows[top + 1 : (bottom if top > header else min(bottom, header)) + 1]:
                row[left] = rows[top][left]


def _texts(cells: Sequence[object]) -> list[str]:
    # A workbook holds the id 17 as 17.0.
    return [repr(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in cells]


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
