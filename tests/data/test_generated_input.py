"""Seeded properties over generated tables and study files."""

import csv
import io
import itertools
import random

import numpy as np
import pytest
import yaml

from equiprog.cli.main import main
from equiprog.config.study import Study
from tests.fuzz import TARGETS, WORDS, WRITERS, fuzz
from tests.helpers.study_reading import cohort_of


def generated_table(chance):
    makers = {
        "race": lambda: chance.choice(["Black", "Métis", "None", 'a, "b"; c', None]),
        "age": lambda: chance.choice([34, 61, 75, 90]),
        "weight (kg)": lambda: chance.choice([None, *[round(chance.uniform(-5, 99), 2)] * 9]),
        "id": lambda: "0" * chance.randrange(3) + str(chance.randrange(20)),
        "died": lambda: chance.random() < 0.5,
    }
    return [list(makers), *([make() for make in makers.values()] for _ in range(60))]


def as_people_save_it(rows, chance):
    delimiter = chance.choice(",;\t|")
    mark = chance.choice(".,") if delimiter in ";\t" else "."

    def spelt(cell):
        match cell:
            case None:
                return chance.choice(["", "NA", "n/a", "NULL", ".", " "])
            case bool():
                return chance.choice(["yes", "TRUE", "1", "Y"] if cell else ["No", "false", "0", "n"])
            case 90:
                return chance.choice(["90", "90+", ">89", "> 89"])
            case 75:
                return chance.choice(["75", "[70-80)"])
            case float():
                return str(cell).replace(".", mark)
        return chance.choice([str, str, str, lambda value: f"{value} ", lambda value: str(value).upper()])(cell)

    lines = [[spelt(cell) for cell in row] for row in rows]
    for _ in range(chance.randrange(3)):
        lines.insert(chance.randrange(len(lines) + 1), chance.choice([[], [""] * len(rows[0])]))
    title = chance.choice([[], [["The cohort"], []], [["Exported", "today", "", "", ""]]])
    style = {"lineterminator": chance.choice(["\n", "\r\n", "\r"]), "quoting": chance.choice([0, csv.QUOTE_ALL])}
    csv.writer(text := io.StringIO(), delimiter=delimiter, **style).writerows([*title, *lines])
    return text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def test_however_a_table_is_saved_it_gives_one_cohort(tmp_path):
    path = tmp_path / "cohort.csv"
    groups = {"race": "race", "age": {"column": "age", "bands": [60, 90]}}
    keys = {"data": path, "outcome": "died", "patient": "id", "groups": groups, "protocol": {"folds": 3}}
    keys["accept"] = ["several-rows"]
    for seed in range(40):
        rows = generated_table(chance := random.Random(seed))
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        clean = cohort_of(keys)
        assert clean.outcome.tolist() == [row[-1] for row in rows[1:]]
        path.write_bytes(as_people_save_it(rows, chance))
        np.testing.assert_equal(cohort_of(keys).arrays(), clean.arrays(), f"seed {seed}")


def generated_value(chance, depth=0):
    words = [*WORDS, "race", "age", "race=Black", "mlp", "holdout", "all", "dp", "3", "0.5", "\0", "\ud800"]
    keys = [
        "column",
        "path",
        "kind",
        "bands",
        "rename",
        "positive",
        "time",
        "folds",
        "hidden",
        "race",
        "format",
        "sheet",
    ]
    match chance.randrange(3 if depth > 1 else 5):
        case 3:
            return [generated_value(chance, depth + 1) for _ in range(chance.randrange(3))]
        case 4:
            return {chance.choice(keys): generated_value(chance, depth + 1) for _ in range(chance.randrange(3))}
    return chance.choice(words)


def test_any_study_file_ends_in_a_plan_or_one_message(tmp_path, capsys):
    chance, statuses = random.Random(0), set()
    (tmp_path / "cohort.csv").write_bytes(as_people_save_it(generated_table(chance), chance))
    sound = {"data": "cohort.csv", "outcome": "died", "patient": "id", "groups": ["race"], "protocol": {"folds": 3}}
    for key, _ in itertools.product(Study.model_fields, range(20)):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(sound | {key: generated_value(chance)}))
        statuses.add(status := main(["check", str(tmp_path / "study.yaml")]))
        assert capsys.readouterr().err.count("\n") == (status == 2)
    assert statuses == {0, 2}


@pytest.mark.parametrize("parser", sorted(TARGETS.keys() - WRITERS.keys()))
def test_damaged_input_ends_in_a_result_or_an_input_error(tmp_path, parser):
    assert list(itertools.islice(fuzz(parser, tmp_path, 0, lambda: True), 30)) == [None] * 30
