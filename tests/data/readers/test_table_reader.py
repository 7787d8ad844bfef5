import bz2
import gzip
import io
import lzma
import zipfile

import polars as pl
import pytest

from equiprog.data.readers.arrow_text import ROWS_AT_ONCE
from equiprog.data.readers.missing import MARKS
from equiprog.data.readers.table import read_table
from equiprog.data.readers.tidying import LONG_TABLE
from equiprog.data.readers.unpacking import CACHED_BYTES
from equiprog.data.sources import DataSource
from equiprog.errors import InputError

CSV = 'id,race,weight\n007,"Black, Caribbean",70.5\n008,None,\n009,Métis,81\n'
CELLS = {"id": ["007", "008", "009"], "race": ["Black, Caribbean", "None", "Métis"], "weight": ["70.5", None, "81"]}


def read(content, name="table.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, DataSource(path=name, **options)).to_dict(as_series=False)


def parquet(columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("packing", ["", ".gz", ".bz2", ".xz", ".zip"])
@pytest.mark.parametrize("name", ["table.csv", "table.tsv", "TABLE.PARQUET"])
def test_every_format_and_packing_gives_the_same_cells(name, packing):
    content = {
        "table.csv": CSV.encode(),
        "table.tsv": pl.DataFrame(CELLS).write_csv(separator="\t").encode(),
        "TABLE.PARQUET": parquet(CELLS),
    }[name]
    packers = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
    packed = zipped({name: content}) if packing == ".zip" else packers[packing](content)
    assert read(packed, name + packing) == CELLS


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV,
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.rstrip(),
        "\n" + CSV.replace("\n", "\n\n"),
        ' id , race , weight\n 007 ,"Black, Caribbean ", 70.5\n008,None\0, \n009,\xa0Métis,81\n',
        "id;race;weight\n007;Black, Caribbean;70,5\n008;None;\n009;Métis;81\n",
        "id|race|weight\n007|Black, Caribbean|70.5\n008|None|NA\n009|Métis|81\n",
        "id\trace\tweight\n007\tBlack, Caribbean\t70,5\n008\tNone\t\n009\tMétis\t81\n",
        'id   race                weight\n007  "Black, Caribbean"  70.5 \n008  None  NA\n 009 Métis 81\n',
        'id, race, weight\n007, "Black, Caribbean", 70.5\n008, None, \n009, Métis, 81\n',
        CSV.encode("cp1252"),
        CSV.encode("utf-16"),
        CSV.replace("None", "None" + "\0" * 30).encode("cp1252"),
        CSV.replace("None", "None" + "\0" * 30).encode(),
        "The cohort\n\n" + CSV,
        '"The cohort, 2020",,\n,,\n' + CSV.replace("\n", "\n,,\n") + " , ,\n,\n",
        "sep=;\nid;race;weight\n007;Black, Caribbean;70,5\n008;None;\n009;Métis;81\n",
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert read(text) == CELLS


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_comma_in_the_title_does_not_decide_the_delimiter(delimiter):
    text = "The cohort, 2020\n" + "a b c d\n1 2 3 4\n5 6 7 8\n".replace(" ", delimiter)
    assert read(text) == {"a": ["1", "5"], "b": ["2", "6"], "c": ["3", "7"], "d": ["4", "8"]}


@pytest.mark.parametrize(
    ("delimiter", "name"), [("\t", "weight, kg"), (";", "weight, kg"), (",", "smoker (1=yes; 0=no)")]
)
def test_punctuation_in_a_name_is_not_taken_for_the_delimiter(delimiter, name):
    text = f"{delimiter.join(['id', name, 'died'])}\n{delimiter.join('123')}\n"
    assert read(text) == {"id": ["1"], name: ["2"], "died": ["3"]}


def test_encoding_and_delimiter_can_be_given():
    assert read(CSV.encode("cp1252"), encoding="cp1252") == CELLS
    assert read(CSV.encode("utf-16"), encoding="utf-16") == CELLS
    assert read(CSV.encode("utf-16-le"), encoding="utf-16-le") == CELLS
    assert read('a b\n1 "x y"\n', delimiter=" ") == {"a": ["1"], "b": ["x y"]}


def test_a_header_one_name_short_does_not_shift_the_columns():
    with_row_names = read('"age","died"\r\n"1", 62.8,0\r\n"2", 60.3,1\r\n')
    assert with_row_names == {"(unnamed column 1)": ["1", "2"], "age": ["62.8", "60.3"], "died": ["0", "1"]}
    with_last_delimiters = read("age,died\n62,0,\n62,1,\n")
    assert with_last_delimiters == {"age": ["62", "62"], "died": ["0", "1"], "(unnamed column 3)": [None, None]}


def test_missing_values_have_usual_and_given_spellings():
    cells = ["", "NA", "n/a", "#N/A", "NaN", "NULL", ".", "?", "UNKNOWN", "-1", "-1.0", "None", "0"]
    text = "id,x\n" + "".join(f"1,{cell}\n" for cell in cells)
    assert read(text, missing=["unknown", "-1"])["x"] == [None] * 11 + ["None", "0"]


def test_parquet_keeps_numbers_and_finds_their_missing_values():
    content = parquet({"x": [1.5, float("nan"), -1.0], "count": [3, -1, None], "flag": [True, False, None]})
    expected = {"x": [1.5, None, None], "count": [3, None, None], "flag": ["true", "false", None]}
    assert read(content, "table.parquet", missing=["-1"]) == expected


def test_a_name_takes_the_wanted_spelling_unless_the_file_tells_two_apart():
    table = read_table(b"AGE,Blood  Type,ph,pH\n1,2,3,4\n", DataSource(path="a.csv"), ["age", "blood type", "PH"])
    assert table.columns == ["age", "blood type", "ph", "pH"]


def test_a_comma_between_tabs_that_may_mark_thousands_is_no_decimal_mark():
    assert read("a\tb\n1,200\t1\n900\t2\n")["a"] == ["1,200", "900"]


def test_names_are_not_patterns():
    assert read("*,^a.*,ab$\n1,2,3\n") == {"*": ["1"], "^a.*": ["2"], "ab$": ["3"]}
    for content, name in ("ab,^a.*$\n1,2\n", "table.csv"), (parquet({"ab": [1], " ^a$": [2]}), "table.parquet"):
        with pytest.raises(InputError, match=r"column 2 starts with \^ and ends with \$"):
            read(content, name)


def test_a_quoted_cell_may_span_lines():
    assert read('id,note\n1,"two\nlines"\n2,one\n') == {"id": ["1", "2"], "note": ["two\nlines", "one"]}


def test_the_member_of_an_archive_is_the_only_table_or_the_named_one():
    assert read(zipped({"study/table.csv": CSV, "__MACOSX/study/._table.csv": b"\0\5"}), "a.zip") == CELLS
    two = zipped({"study/codes.csv": "a,b\n1,2\n", "study/table.csv": CSV})
    assert read(two, "a.zip", member="table.csv") == CELLS
    with pytest.raises(InputError, match=r"'study/codes.csv', 'study/table.csv'.*data\.member"):
        read(two, "a.zip")
    with pytest.raises(InputError, match=r"Did you mean 'study/table\.csv'"):
        read(two, "a.zip", member="study/tabel.csv")


BROKEN = {
    "last row .row 3 below the header. is a total": ("table.csv", "id,died\nSECRET,1\n2,0\nTotal,1\n"),
    "holds units": ("table.csv", "age,weight,died\nyears,kg,\n" + "61,70,1\n" * 3),
    "not a whole workbook": ("table.xlsx", CSV),
    "not a whole Stata": ("table.dta", CSV),
    "not a whole SPSS": ("table.sav", CSV),
    "not a whole SAS file": ("table.sas7bdat", CSV),
    "not a whole Feather": ("table.feather", CSV),
    "The file is empty": ("table.csv", ""),
    "no rows": ("table.csv", "a,b\n"),
    "Row 2 below the header has 1 fields, not 2": ("table.csv", "a,b\n1,2\nSECRET\n"),
    "Row 2 below the header has 3 fields, not 2": ("table.csv", "a,b\n1,2\nSECRET,4,5\n"),
    "quotation mark on line 3": ("table.csv", 'a,b\n1,2\n3,"SECRET\n5,6\n'),
    "unclear which field has no name": ("table.csv", "a,b\n1,2,SECRET\n1,4,5\n"),
    "Columns 1 and 3 have the same name": ("table.csv", "1,b,1 \n1,2,3\n"),
    "byte order mark.*data.encoding": ("table.csv", CSV.encode("utf-16-le")),
    "'platelets' .first in row 2.*thousands": ("table.csv", "weight;platelets\n70,5;900\n81;1.200\n"),
    "not text in UTF-8.*data.encoding": ("table.csv", parquet(CELLS)),
    "not a whole, unencrypted .gz": ("table.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-9]),
    "not a whole, unencrypted .zip": ("table.zip", CSV),
    "not a whole Parquet": ("table.parquet", parquet(CELLS)[:-9]),
    "'visits' must hold one plain value": ("table.parquet", parquet({"visits": [[1, 2]]})),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_refused_without_quoting_a_row(cause):
    name, content = BROKEN[cause]
    with pytest.raises(InputError, match=cause) as refusal:
        read(content, name)
    assert "SECRET" not in str(refusal.value)


def test_a_table_of_thousands_of_columns_is_read():
    names = [f"x{place}" for place in range(2500)]
    assert read(f"{','.join(names)}\n{','.join(map(str, range(2500)))}\n") == {name: [name[1:]] for name in names}


@pytest.mark.parametrize("padding", [" ", "\t", "\n", "\0", "\x85", "\xa0", "\u3000"])
def test_one_padded_cell_in_a_long_table_is_trimmed(padding):
    plain = ["F", "", None, "a b"] * (LONG_TABLE // 4)
    columns = {"before": [*plain, padding + "M"], "after": [*plain, "M" + padding], "neither": [*plain, "M"]}
    assert read(parquet(columns), "table.parquet") == {
        name: [*(cell or None for cell in plain), "M"] for name in columns
    }


@pytest.mark.parametrize("odd", [" 7", "7 ", "7\xa0", "\u30007", "7\0", "NA", ".", "--", "-NaN", ""])
@pytest.mark.parametrize("row", [0, ROWS_AT_ONCE - 1, ROWS_AT_ONCE, ROWS_AT_ONCE + 5])
def test_one_odd_cell_among_the_numbers_of_a_text_file_is_tidied(odd, row):
    numbers = ["12", "", "3"] * (ROWS_AT_ONCE // 3 + 2)
    cells = [*numbers[:row], odd, *numbers[row + 1 :]]
    # The first two columns are the same, so that one is dropped and the others move.
    table = read("id,id,dose,age\n" + "".join(f"{n},{n},{cell},61\n" for n, cell in enumerate(cells)))
    cells[row] = "7" if "7" in odd else ""
    assert table["dose"] == [cell or None for cell in cells]


def test_no_mark_for_missing_ends_in_a_digit():
    """Columns whose cells all end in one are not searched for marks."""
    assert not [mark for mark in MARKS if mark[-1:].isdigit()]


@pytest.mark.parametrize("shift", range(-3, 3))
def test_a_quotation_mark_after_a_space_is_found_anywhere_in_a_long_file(shift):
    top = "name,note\n" + "a,b\n" * (CACHED_BYTES // 4 - 10)
    name = "c" * (CACHED_BYTES - len(top) + shift)
    assert read(f'{top}{name}, "d, e"\n')["note"][-1] == "d, e"


@pytest.mark.parametrize("space", ["", " ", "\t", "\xa0", "\u3000"])
def test_a_row_of_any_spaces_is_no_patient(space):
    assert read(f"name,age\nÉ,1\n{space},{space}\n{space},3\n") == {"name": ["É", None], "age": ["1", "3"]}
