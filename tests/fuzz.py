"""Feeds a parser seeded mutations of small valid inputs. Each must end in a result or an InputError.

python -m tests.fuzz PARSER --seconds N
"""

import argparse
import gzip
import io
import os
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.feather
import pyarrow.parquet
import yaml

from equiprog.config.study_file import load_study
from equiprog.data.cells.bounds import read_span
from equiprog.data.cells.columns import Rows, percents_as_fractions
from equiprog.data.cells.kinds import Kind, kind_of
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.drafting.draft import draft_study
from equiprog.errors import InputError
from tests.helpers.printouts import PRINTOUTS
from tests.helpers.saved_tables import MERGED_ROWS, open_document, saved
from tests.helpers.simulated_sources import WRITERS
from tests.helpers.study_reading import cohort_of

SLOW_SECONDS = 10
SIGNS = "\n\r\t\0\"',;|:-.#*&!?<>=+%/\\[](){} 019eT\xa0\ufeff\u2028é٣²"
WORDS = [
    "",
    "NA",
    "null",
    "inf",
    "nan",
    "1e999",
    "9" * 40,
    "-1",
    "0",
    "90+",
    "[70-80)",
    "<0.01",
    "1,5",
    "1.200",
    "Total",
    "1,200",
    "1 200,5",
    "31.3%",
    "120/80",
    "--",
    "-----",
    "(48 rows)",
    "#DIV/0!",
]
WORDS += [
    "2020-01-31",
    "true",
    "none",
    "id",
    "age",
    "died",
    "[]",
    "{}",
    "&a",
    "*a",
    "!!set",
    "? [a]",
    "\\U99999999",
    "^a$",
]
PIECES = [*(piece.encode() for piece in (*SIGNS, *WORDS)), b"\xff", b"\x81"]
EXTREMES = [b"\0", b"\1", b"\x7f", b"\xff", bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\xff" * 7 + b"\x3f"]

TABLE = pl.DataFrame(
    {
        "patient_id": [f"{row // 2:03}" for row in range(48)],
        "sex": ["F", "m ", "M", None] * 12,
        "age": ["61", "90+", "[70-80)", "> 89", "45", "52"] * 8,
        "note": ['said "no", twice', "Métis", "two\nlines"] * 16,
        "lab": [round(row * 7.3 % 5, 2) for row in range(48)],
        "pressure": ["120/80", "95/60", None] * 16,
        "share": ["15%", "<5%", "12.5 %"] * 16,
        "seen": ["2020-01-31"] * 48,
        "months": [5, 70, 30, 80, 90, 65, 12, 61] * 6,
        "died": [0, 1, 0] * 16,
    }
)
DATED = TABLE.with_columns(pl.col("seen").str.to_date())
TYPED = TABLE.with_columns(
    pl.col("sex").cast(pl.Categorical),
    pl.col("seen").str.to_date(),
    at=pl.col("seen").str.to_datetime(time_zone="Europe/Paris"),
    clock=pl.time(8, 30),
    stay=pl.duration(days="months"),
    dose=pl.col("lab").cast(pl.Decimal(9, 2)),
    smokes=pl.col("lab") > 2,
)
DELTA_ENCODED = {"months": "DELTA_BINARY_PACKED", "note": "DELTA_BYTE_ARRAY", "age": "DELTA_LENGTH_BYTE_ARRAY"}
CSV = TABLE.write_csv()
TEXTS = [
    CSV.encode(),
    ("A title\n\n" + TABLE.write_csv(separator=";", decimal_comma=True) + ";;;;;;;\n").encode("cp1252"),
    TABLE.write_csv(separator="\t", line_terminator="\r\n").encode("utf-16"),
    TABLE.write_csv(separator=" ", quote_style="non_numeric", null_value="NA").encode(),
]
NOTATIONS = [
    b"a;b;c;d;a\n1.234,5;1 200;12,5%;120/80;1\n850;1'200;<1%;95/60 mmHg;2\n1.200;3;7%;--;3\n",
    b'a,b,c,d\n"1,234.5","0,313","1,2,3",1.0\n"2,50,000","1,200",2,1\n0.5,\\N,"1,2",x\n',
]
SHEET_PARTS = ["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml", "content.xml"]
KEYS = {
    "outcome": {"time": "months", "event": "died", "horizon": 60},
    "patient": "patient_id",
    "groups": {"sex": "sex", "age": {"column": "age", "bands": [60, 90]}},
    "protocol": {"folds": 3},
    "accept": ["several-rows"],
}
STUDIES = [
    *(path.read_bytes() for path in sorted((Path(__file__).parents[1] / "examples").glob("*.yaml"))),
    b"data: {path: a.xlsx, sheet: one}\noutcome: died\npatient: none\ngroups: &a [sex]\nallow: *a\nmethods: all\n"
    b"model: [logistic, {hidden: [[4], [8, 8]]}]\nprotocol: {kind: holdout, repeats: 2}\nthreshold: {recall: 0.8}\n",
    b"preset: bcs\ndata:\n  path: [a.txt, b.txt]\n  years: [2004, 2009]\nmodel: {epochs: 2}\ngroups: [race]\n",
]


def mutate(content, chance):
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        start = chance.randrange(len(content) + 1)
        match chance.randrange(5):
            case 0 | 1:
                end = start + chance.choice([0, 0, 1, 1, 1, 5, 60, len(content)])
                content = content[:start] + chance.choice(PIECES) + content[end:]
            case 2 | 3 if words := re.findall(rb"[\w.]+", content[start : start + 40]):
                # Everywhere, so that a whole column changes too.
                word = chance.choice(words)
                everywhere = content.replace(word, chance.choice(PIECES))
                content = chance.choice(
                    [everywhere, content[:start] + content[start:].replace(word, chance.choice(PIECES), 1)]
                )
            case _:
                lines = content.split(b"\n")
                place = chance.randrange(len(lines))
                lines[place : place + chance.randrange(2)] = chance.choices(lines, k=chance.randrange(2))
                content = b"\n".join(lines)
    return content


def damage(content, chance):
    """A binary file that changes its length is refused at once, so most changes overwrite a few bytes."""
    if chance.random() < 0.3:
        return mutate(content, chance)
    for _ in range(chance.choice([1, 1, 2, 4])):
        start, piece = chance.randrange(len(content)), chance.choice([chance.randbytes(1), chance.choice(EXTREMES)])
        content = (content[:start] + piece + content[start + len(piece) :])[: len(content)]
    return content


def parquet_files():
    by_arrow = []
    for options in {}, {"use_dictionary": False, "column_encoding": DELTA_ENCODED, "data_page_version": "2.0"}:
        pyarrow.parquet.write_table(TYPED.to_arrow(), file := io.BytesIO(), 20, compression="none", **options)
        by_arrow.append(file.getvalue())
    return [saved(TABLE, ".parquet"), saved(TYPED, ".parquet", compression="uncompressed"), *by_arrow]


def feather_files():
    pyarrow.feather.write_feather(TYPED.to_arrow(), file := io.BytesIO(), chunksize=20)
    return [saved(TYPED, ".feather"), saved(TABLE, ".feather", compression="zstd"), file.getvalue()]


def stata_files():
    labels = {"died": {0: "no", 1: "yes"}}
    return [saved(DATED, ".dta", variable_value_labels=labels, version=version) for version in (12, 14)]


def spss_files():
    labels = {"died": {0: "no", 1: "yes"}, "sex": {"F": "female"}}
    packings = {}, {"row_compress": True}, {"compress": True}
    return [saved(DATED, ".sav", variable_value_labels=labels, **packing) for packing in packings]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def table_cohort(path):
    return cohort_of(KEYS | {"data": path})


def read_numbers_of(path):
    table = read_table(path.read_bytes(), DataSource(path=path))
    rows = Rows(table, np.arange(table.height))
    for cells in table:
        rows.labels(cells.name)
        if kind_of(cells) == Kind.NUMBER:
            for written in cells, percents_as_fractions(cells):
                with suppress(InputError):
                    rows.numbers_in(written, "", [2.5])


def drafted(path):
    yaml.safe_load(draft_study(read_table(path.read_bytes(), DataSource(path=path)), {"path": path.name}))


def one_file(name, samples, parse, change=mutate):
    """A target: given a folder, it returns what writes the next input there and gives the call that reads it."""

    def target(folder):
        valid = samples()
        for sample in valid:
            (folder / name).write_bytes(sample)
            parse(folder / name)

        def prepare(chance):
            (folder / name).write_bytes(change(chance.choice(valid), chance))
            return lambda: parse(folder / name)

        return prepare

    return target


def within_workbook(content, chance):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = chance.choice([name for name in SHEET_PARTS if name in parts])
    return zipped(parts | {name: mutate(parts[name], chance)})


def several_files(write):
    def target(folder):
        keys = write(folder / "data") | {"protocol": {"folds": 3}}
        cohort_of(keys)
        # One file of each kind, or the many records would take all the turns.
        kinds = {re.sub(r"\d", "", path.name): path for path in sorted(folder.rglob("*")) if path.is_file()}
        originals = {path: path.read_bytes() for path in kinds.values()}

        def prepare(chance):
            chosen = chance.choice(list(originals))
            for path, content in originals.items():
                path.write_bytes(mutate(content, chance) if path == chosen else content)
            return lambda: cohort_of(keys)

        return prepare

    return target


TARGETS = {
    "delimited": one_file("table.csv", lambda: TEXTS, table_cohort),
    "gzip": one_file("table.csv.gz", lambda: [gzip.compress(TEXTS[0], mtime=0)], table_cohort),
    "zip": one_file("table.zip", lambda: [zipped({"table.csv": CSV})], table_cohort),
    "workbook": one_file("table.xlsx", lambda: [saved(TABLE, ".xlsx")], table_cohort, within_workbook),
    "ods": one_file("table.ods", lambda: [open_document(patients=MERGED_ROWS)], read_numbers_of, within_workbook),
    "printout": one_file("table.txt", lambda: [text.encode() for text in PRINTOUTS.values()], read_numbers_of),
    "notation": one_file("table.csv", lambda: NOTATIONS, read_numbers_of),
    "parquet": one_file("table.parquet", parquet_files, table_cohort, damage),
    "feather": one_file("table.feather", feather_files, table_cohort, damage),
    "stata": one_file("table.dta", stata_files, table_cohort, damage),
    "spss": one_file("table.sav", spss_files, table_cohort, damage),
    "xpt": one_file("table.xpt", lambda: [saved(DATED, ".xpt")], table_cohort, damage),
    "number": one_file(
        "cell.txt",
        lambda: [b"[70-80)", b">= 89.5", b"<0.01", b"90+", b"1.5e3", b"5 to 9"],
        lambda path: read_span(path.read_bytes().decode(errors="replace")),
    ),
    "init": one_file("table.csv", lambda: TEXTS, drafted),
    "study": one_file("study.yaml", lambda: STUDIES, load_study),
    **{name: several_files(write) for name, write in WRITERS.items()},
}


def fuzz(parser, folder, seed, go_on):
    """Yields each input's fault, or None. The input lies in `folder` until the next."""
    prepare, chance = TARGETS[parser](folder), random.Random(seed)
    while go_on():
        parse, started, fault = prepare(chance), time.process_time(), None
        try:
            with warnings.catch_warnings(action="error"):
                parse()
        except InputError:
            pass
        except (Exception, pl.exceptions.PanicException):
            fault = traceback.format_exc()
        yield fault or ("It was slow.\n" if time.process_time() - started > SLOW_SECONDS else None)


def cpu_seconds():
    """With those of child processes."""
    return sum(os.times()[:4])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("parser", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="where faults are saved (default: a new temporary folder)")
    options = parser.parse_args()
    end, tried, faults = cpu_seconds() + options.seconds, 0, set()
    with tempfile.TemporaryDirectory(prefix=f"fuzz-{options.parser}-") as folder:
        for fault in fuzz(options.parser, Path(folder), options.seed, lambda: cpu_seconds() < end):
            tried += 1
            # One input is saved for each place that fails.
            if fault and (place := tuple(re.findall(r'File ".*equiprog.*", line \d+', fault)[-1:])) not in faults:
                faults.add(place)
                options.out = options.out or Path(tempfile.mkdtemp(prefix="fuzz-faults-"))
                kept = shutil.copytree(folder, options.out / f"{options.parser}-{options.seed}-{tried}")
                (kept / "fault.txt").write_text(fault, encoding="utf-8")
                print(kept, *place, fault.strip().splitlines()[-1][:200])
    print(f"{options.parser}: {tried:,} inputs tried, {len(faults)} kinds of fault")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
