"""Cells of a workbook that are merged over several rows."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook

ROWS_SPANNED = re.compile(rb"number-rows-spanned=.(?!1\D)")
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# The top row, the bottom row and the leftmost column, counted from 0 at the sheet's corner.
Merged = tuple[int, int, int]


def merged_cells(content: bytes, workbook: CalamineWorkbook, sheet: str) -> Iterable[Merged]:
    """Finding them takes a second reading of the sheet, so its bytes are first searched for a sign of any."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = archive.namelist()
            if "content.xml" in names:
                document = archive.read("content.xml")
                return list(_in_open_document(document, sheet)) if ROWS_SPANNED.search(document) else []
            sheets = (name for name in names if name.startswith("xl/worksheets/sheet"))
            if "xl/workbook.bin" not in names and not any(b"mergeCell" in archive.read(name) for name in sheets):
                return []
    ranges = workbook.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges
    return [(top, bottom, left) for (top, left), (bottom, _) in ranges]


def _in_open_document(document: bytes, sheet: str) -> Iterator[Merged]:
    """calamine does not report them for this format."""
    found: list[Merged] = []
    top = 0
    for _, element in ElementTree.iterparse(io.BytesIO(document)):
        if element.tag == f"{TABLE}table-row":
            left = 0
            for cell in element:
                if (spanned := int(cell.get(f"{TABLE}number-rows-spanned", 1))) > 1:
                    found.append((top, top + spanned - 1, left))
                left += int(cell.get(f"{TABLE}number-columns-repeated", 1))
            top += int(element.get(f"{TABLE}number-rows-repeated", 1))
            element.clear()
        elif element.tag == f"{TABLE}table":
            if element.get(f"{TABLE}name") == sheet:
                yield from found
            found, top = [], 0


def fill_merged(rows: list[list[Any]], header: int, corner: tuple[int, int], merged: Iterable[Merged]) -> None:
    """A cell that is merged over several rows holds for each. Neither a title nor a name is carried into the data."""
    first_row, first_column = corner
    for top, bottom, left in merged:
        top, bottom, left = top - first_row, bottom - first_row, left - first_column
        if 0 <= top < len(rows) and 0 <= left < len(rows[top]):
            for row in rows[top + 1 : (bottom if top > header else min(bottom, header)) + 1]:
                row[left] = rows[top][left]
