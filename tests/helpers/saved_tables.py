"""A table as each program saves it."""

import io
import re
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import pyreadstat
import xlsxwriter
import xlwt

# As LibreOffice writes them: empty rows and cells are counted, and a merged cell covers those below it.
MERGED_ROWS = """
<table-row number-rows-repeated="2"><table-cell number-columns-repeated="5"/></table-row>
<table-row><table-cell number-columns-repeated="2"/>
  <table-cell>{day}</table-cell><table-cell>{id}</table-cell><table-cell>{pulse}</table-cell></table-row>
<table-row><table-cell number-columns-repeated="2"/><table-cell>{1}</table-cell>
  <table-cell number-rows-spanned="3" number-columns-spanned="1">{a}</table-cell>
  <table-cell>{60}</table-cell></table-row>
<table-row number-rows-repeated="2"><table-cell number-columns-repeated="2"/>
  <table-cell>{2}</table-cell><covered-table-cell/><table-cell/></table-row>
<table-row><table-cell number-columns-repeated="2"/>
  <table-cell>{1}</table-cell><table-cell/><table-cell>{80}</table-cell></table-row>
"""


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


def open_document(**sheets):
    """Each sheet is given as its rows' XML, without the prefix `table:`, and with each cell's text as {text}."""
    tables = "".join(f'<table name="{name}">{rows}</table>' for name, rows in sheets.items())
    tables = re.sub(r"\n *", "", tables)
    tables = re.sub(r"(</?| )(?=table|covered|number-|name=)", r"\1table:", tables)
    tables = re.sub(r">\{(.*?)\}", r' office:value-type="string"><text:p>\1</text:p>', tables)
    kinds = "office", "table", "text"
    spaces = (f'xmlns:{kind}="urn:oasis:names:tc:opendocument:xmlns:{kind}:1.0"' for kind in kinds)
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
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
