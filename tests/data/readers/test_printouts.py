"""Tables as database clients print them, and with comments above the header."""

import pytest

from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.errors import InputError
from tests.data.readers.test_table_reader import read
from tests.helpers.printouts import PRINTOUTS
from tests.helpers.saved_tables import workbook

CELLS = {"id": ["1", "2", "3"], "race": ["Black, other", None, "Métis"], "risk": ["0.25", "0.5", "-1"]}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("program", PRINTOUTS)
def test_only_the_table_is_read(program, ending):
    assert read(PRINTOUTS[program].replace("\n", ending)) == CELLS


@pytest.mark.parametrize("name", ["#", "#id", "# of visits", "% change"])
@pytest.mark.parametrize("above", ["", "# made, by, hand\n"])
def test_a_header_may_start_with_a_number_sign(name, above):
    assert read(f"{above}{name},sex,age\n1,F,60\n2,M,70\n") == {
        name: ["1", "2"],
        "sex": ["F", "M"],
        "age": ["60", "70"],
    }
    assert read(f"{above}{name},sex,died\na,F,no\nb,F,yes\n")[name] == ["a", "b"]


@pytest.mark.parametrize(
    "footer", ["\x1a", "\n\x1a", "\n\n(2 Zeilen betroffen)\n\nAbschlusszeit: 2024-01-01T10:00:00.1234567+01:00\n"]
)
def test_what_windows_programs_end_a_file_with_is_no_cell(footer):
    assert read(f"id,died\n1,0\n2,1{footer}") == {"id": ["1", "2"], "died": ["0", "1"]}


@pytest.mark.parametrize("word", ["Gesamt", "Total (n=2)", "Moyenne"])
def test_a_total_in_other_words_is_no_patient(word):
    with pytest.raises(InputError, match="is a total"):
        read(f"id,died\n1,0\n2,1\n{word},1\n")


def test_a_quotation_mark_between_bars_is_text():
    assert read(' id | note\n----+-------\n  1 | "a" b\n  2 | 5\'11"\n')["note"] == ['"a" b', "5'11\""]


def test_a_patient_is_no_comment():
    assert read("id,sex\n#1,F\n#2,M\n") == {"id": ["#1", "#2"], "sex": ["F", "M"]}
    assert read("id,sex\n1,F\n# 2,M\n")["sex"] == ["F", "M"]


def test_comments_in_a_sheet_are_skipped():
    rows = [["#Who", "Sex"], ["#STRING", "STRING"], ["id", "sex"], ["a", "F"], ["b", "M"]]
    assert read(workbook(patients=rows), "a.xlsx") == {"id": ["a", "b"], "sex": ["F", "M"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" id | note\n----+------\n  1 | two +\n    | lines\n(1 row)\n", "count 1 rows, but it has 2"),
        ("ID SEX\n-- ---\nAGE DIED\n--- ----\n 1 F\n 60    1\n", "wrapped over several lines"),
        ("id sex\n-- ---\n1000 F\n", "do not line up"),
    ],
)
def test_a_printout_whose_lines_are_not_its_rows_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_repeated_name_matters_only_where_it_is_read():
    def columns(use):
        return read_table(b"id,Done?,age,Done?,id\n1,a,60,b,1\n", DataSource(path="a.csv"), use).columns

    assert columns(["id", "age"]) == ["id", "(repeated name 1) Done?", "age", "(repeated name 2) Done?"]
    assert columns(ColumnUse(("Done?",), unread=frozenset({"Done?"}))) == ["id", "Done?", "age"]
    with pytest.raises(InputError, match="Columns 2 and 4 have the same name"):
        columns(["done?"])
