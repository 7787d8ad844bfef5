"""Each limit, at its real size, in a process with little memory and time."""

import gzip
import io
import json
import lzma
import os
import struct
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from equiprog import limits
from equiprog.data.readers.files import find
from equiprog.errors import InputError
from tests.fuzz import zipped

MEMORY, CPU_SECONDS = 2 << 30, 60
CAPPED = f"""
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
from equiprog.cli.main import main
for study in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as message:
        print(json.dumps([main(["run", study, "--out", study + ".out", "--workers", "1"]), message.getvalue()]))
"""
KEYS = "outcome: died\ngroups: [sex]\n"
SMALL = b"sex,died\n" + b"F,0\nM,1\nF,1\nM,0\n" * 100


def parquet(rows, columns):
    file = io.BytesIO()
    pq.write_table(pa.table({f"x{number}": pa.nulls(rows) for number in range(columns)}), file, row_group_size=rows)
    return file.getvalue()


def long_texts(as_category):
    """One text of 100 kB, stored once for 100,000 rows."""
    file = io.BytesIO()
    texts = pa.DictionaryArray.from_arrays([0] * 100_000, [" x" * 50_000])
    pq.write_table(pa.table({"died": texts}), file, store_schema=as_category, write_statistics=False)
    return file.getvalue()


def stray_cell():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "died")
        sheet.write("XFD1048576", "x")
    return file.getvalue()


def large_zip():
    """Two parts that each state a size of almost 4 GiB."""
    content = bytearray(zipped({"a.xml": SMALL, "b.xml": SMALL}))
    for entry in content.index(b"PK\1\2"), content.rindex(b"PK\1\2"):
        struct.pack_into("<I", content, entry + 24, 0xFFFF_FFF0)
    return content


def aliases():
    return "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 12))


# The limit, the table's name, its content or size, and more of the study.
CASES = {
    "file": (limits.FILE_BYTES, "a.csv", limits.FILE_BYTES.most + 1, ""),
    "gzip": (limits.FILE_BYTES, "a.dta.gz", lambda: gzip.compress(bytes(16 << 20)) * 257, ""),
    "gzip line": (limits.LINE_BYTES, "a.csv.gz", lambda: gzip.compress(bytes(16 << 20)) * 200, ""),
    "gzip rows": (limits.ROWS, "a.csv.gz", lambda: gzip.compress(b"F,1\n" * (4 << 20)) * 200, ""),
    "gzip cells": (limits.CELLS, "a.csv.gz", lambda: gzip.compress((b"1," * 999 + b"1\n") * 8000) * 200, ""),
    "xz rows": (limits.ROWS, "a.csv.xz", lambda: lzma.compress(b"F,1\n" * (1 << 20), preset=0) * 800, ""),
    "zip rows": (limits.ROWS, "a.zip", lambda: zipped({"a.csv": b"\n" * (limits.ROWS.most + 2)}), ""),
    "Parquet cells": (limits.FILE_BYTES, "a.parquet", lambda: parquet(limits.ROWS.most, 40), ""),
    "Parquet text": (limits.FILE_BYTES, "a.parquet", lambda: long_texts(False), ""),
    "Parquet category": (limits.FILE_BYTES, "a.parquet", lambda: long_texts(True), ""),
    "unpacked workbook": (limits.FILE_BYTES, "a.xlsx", large_zip, ""),
    "text rows": (limits.ROWS, "a.csv", lambda: b"a\n" + b"1\n" * (limits.ROWS.most + 1), ""),
    "Parquet rows": (limits.ROWS, "a.parquet", lambda: parquet(limits.ROWS.most + 1, 1), ""),
    "columns": (limits.COLUMNS, "a.csv", lambda: (b"a," * limits.COLUMNS.most + b"a\n") * 2, ""),
    "cells": (limits.CELLS, "a.csv", lambda: b"a," * 9999 + b"a\n" + b"1\n" * 100_001, ""),
    "sheet": (limits.SHEET_CELLS, "a.xlsx", stray_cell, ""),
    "levels": (
        limits.LEVELS,
        "a.csv",
        lambda: b"x,sex,died\n" + b"".join(b"%d,F,%d\n" % (row, row % 2) for row in range(limits.LEVELS.most + 1)),
        "categorical: x",
    ),
    "sites": (
        limits.SITES,
        "a.csv",
        lambda: b"x,sex,died\n" + b"".join(b"s%d,F,%d\n" % (row, row % 2) for row in range(limits.SITES.most + 1)),
        "protocol: {kind: sites, column: x}",
    ),
    "study size": (limits.STUDY_BYTES, "a.csv", lambda: SMALL, "#" * limits.STUDY_BYTES.most),
    "nesting": (limits.STUDY_DEPTH, "a.csv", lambda: SMALL, "exclude: " + "[" * 100_000),
    "endless alias": (limits.STUDY_DEPTH, "a.csv", lambda: SMALL, "exclude: &a [*a]"),
    "aliases": (limits.STUDY_VALUES, "a.csv", lambda: SMALL, aliases()),
    "models": (
        limits.MODELS,
        "a.csv",
        lambda: SMALL,
        f"targets: [sex=F, sex=M]\nunits: {list(range(1, 1001))}\nmodel: {{epochs: {list(range(1, 201))}}}",
    ),
}


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    studies = []
    for _, name, content, more in CASES.values():
        folder = tmp_path_factory.mktemp("limit")
        (folder / name).write_bytes(content() if callable(content) else b"")
        if not callable(content):
            os.truncate(folder / name, content)
        (folder / "study.yaml").write_text(f"data: {name}\n{KEYS}{more}")
        studies.append(folder / "study.yaml")
    # Each thread reserves memory that it never uses.
    threads = dict.fromkeys(["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "2")
    done = subprocess.run([sys.executable, "-c", CAPPED, *studies], capture_output=True, env=os.environ | threads)
    assert done.returncode == 0, done.stderr
    return dict(zip(CASES, map(json.loads, done.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(endings, case):
    (status, message), limit = endings[case], CASES[case][0]
    assert status == 2
    assert f"more than {limit.most:,} {limit.unit}" in message


@pytest.mark.parametrize("in_folder", [False, True])
def test_a_clinical_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch, in_folder):
    (file := tmp_path / "BREAST.TXT").touch()
    os.truncate(file, limits.FILE_BYTES.most + 1)
    monkeypatch.setattr(Path, "read_bytes", lambda path: pytest.fail(f"{path} was read."))
    with pytest.raises(InputError, match=f"BREAST.TXT has more than {limits.FILE_BYTES.most:,} bytes"):
        find(tmp_path if in_folder else file, r"[^/]+\.txt")


def test_every_limit_is_tried_and_documented(pytestconfig):
    stated = {value for value in vars(limits).values() if isinstance(value, limits.Limit)}
    assert stated == {limit for limit, *_ in CASES.values()}
    page = (pytestconfig.rootpath / "docs/limits.md").read_text()
    assert [limit for limit in stated if f"| {limit.most:,} " not in page] == []
