"""A table as each program saves it."""

import io
import tempfile
from functools import partial
from pathlib import Path

import pyreadstat
import xlsxwriter
import xlwt


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def old_workbook(rows):
    file, book = io.BytesIO(), xlwt.Workbook()
    sheet = book.add_sheet("patients")
    for number, row in enumerate(rows):
        for place, cell in enumerate(row):
            sheet.write(number, place, cell)
    book.save(file)
    return file.getvalue()


def saved(table, suffix, **options):
    if suffix in (".xlsx", ".xls"):
        rows = [table.columns, *table.rows()]
        return workbook(patients=rows) if suffix == ".xlsx" else old_workbook(rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"table{suffix}"
        by_polars = {".csv": table.write_csv, ".parquet": table.write_parquet, ".feather": table.write_ipc}
        packages = {".dta": pyreadstat.write_dta, ".sav": pyreadstat.write_sav, ".xpt": pyreadstat.write_xport}
        write = by_polars[suffix] if suffix in by_polars else partial(packages[suffix], table)
        write(path, **options)
        return path.read_bytes()
