"""What the shareable files show, on tables whose counts are set by hand."""

import io
import json
from itertools import product

import numpy as np
import polars as pl
import pytest

from equiprog import audit, export, run_study
from equiprog.data.groups import Group
from equiprog.disclosure.flags import bound
from equiprog.disclosure.results import DisclosedResults
from equiprog.disclosure.rounding import Rounding
from equiprog.errors import InputError
from equiprog.evaluation.metrics import Confusion
from equiprog.report.summary import summary_lines
from tests.helpers.simulated_studies import Trial, simulated

# In the order of a confusion table: cleared, falsely flagged, missed, caught.
KINDS = list(product((False, True), repeat=2))
OF_FLAGS = list(Confusion(1, 1, 1, 1).metrics(0.5))


def counted_table(**groups):
    rows = [
        (name, event, flag)
        for name, counts in groups.items()
        for (event, flag), count in zip(KINDS, counts, strict=True)
        for _ in range(count)
    ]
    return pl.DataFrame(rows, ["site", "died", "flag"], orient="row").cast({"flag": pl.Float64})


def metrics(table, private=False, **options):
    files = audit(table, "died", "flag", "site", threshold=0.5, **options).files()
    return pl.read_csv(io.BytesIO(files["private/" * private + "metrics.csv"]), infer_schema_length=None)


def shown(table, **options):
    return dict(metrics(table, **options).drop_nulls("value").group_by("group").agg("metric").rows())


def spread(table):
    """The same flags, from risks that differ."""
    return table.with_columns(flag=pl.col("flag") * 0.5 + np.random.default_rng(0).uniform(0.01, 0.49, table.height))


def test_a_count_is_a_multiple_of_5_that_is_near_and_right_on_average():
    rounded = np.array([[Rounding(11, bytes([key])).count(count) for count in range(20, 26)] for key in range(250)])
    assert not (rounded % 5).any()
    assert np.abs(rounded - np.arange(20, 26)).max() == 4
    assert rounded.mean(axis=0) == pytest.approx([20, 20.4, 21.6, 23.4, 24.6, 25], abs=0.4)
    assert [Rounding(11).count(count) for count in (0, 10, 11)] == [None, None, 15]
    assert [Rounding(0).count(count) for count in (0, 3, 11)] == [0, 3, 11]


def test_a_bound_is_true_and_the_same_for_every_small_cell():
    assert {bound(1 - missed / rows, 100, 11) for missed in range(11) for rows in range(96, 105)} == {(0.89, 1)}
    assert bound(10 / 20, 20, 11) == bound(15 / 20, 20, 11) == (0.5, 1)
    # Ten patients who were caught may have 25 rows.
    assert bound(25 / 100, 100, 11) == (0, 0.32)


def test_a_small_cell_costs_no_other_group_its_figures():
    table = spread(counted_table(a=(300, 50, 3, 77), b=(400, 60, 20, 90), c=(3, 0, 1, 0)))
    found = metrics(table).filter(metric="recall_c1").select("group", "value", "events", "at_least", "at_most")
    assert found.rows()[1:] == [("a", None, 80, 0.86, 1), ("b", 90 / 110, 110, None, None), ("c", *[None] * 4)]
    assert {"recall_c0", "roc", "brier"} < set(shown(table)["a"])
    assert "≥86%" in audit(table, "died", "flag", "site", threshold=0.5).report()


def test_other_counts_that_round_alike_give_the_same_figures_and_intervals(monkeypatch):
    monkeypatch.setattr(Rounding, "near", lambda self, amount, key: 5 * round(amount / 5))
    # How far the bootstrap differs from independent rows is noise here.
    monkeypatch.setattr("equiprog.disclosure.cells.stretches", lambda *_: {})
    tables = (
        counted_table(a=(299, 50, 21, 30), b=(400, 61, 20, 89)),
        counted_table(a=(300, 51, 19, 30), b=(399, 60, 21, 90)),
    )
    first, second = (metrics(table).filter(pl.col("metric").is_in(OF_FLAGS)).drop("standard_error") for table in tables)
    assert first["gap_low"].count() == 2 * len(OF_FLAGS)
    assert first.equals(second)


@pytest.mark.parametrize("rows_each", [1, 8])
def test_intervals_are_about_as_wide_as_the_private_ones_however_many_rows_a_patient_has(rows_each):
    table = spread(counted_table(a=(300, 50, 60, 90), b=(400, 60, 70, 190))).with_row_index("id")
    shared, private = (
        metrics(pl.concat([table] * rows_each), private, patient="id", accept="repeated-rows").select(
            width=pl.col("high") - pl.col("low"), gap=pl.col("gap_high") - pl.col("gap_low")
        )
        for private in (False, True)
    )
    for ratios in (shared / private).iter_columns():
        assert 0.8 < ratios.min() <= ratios.max() < 1.3


def test_a_yes_or_no_score_has_no_areas_since_they_are_sums_of_the_exact_counts():
    assert set(shown(counted_table(a=(300, 50, 30, 74), b=(400, 60, 20, 90)))["a"]) == set(OF_FLAGS)


def test_many_rows_of_few_patients_are_a_small_cell():
    table = counted_table(a=(300, 50, 30, 74), b=(400, 60, 20, 90))
    few = pl.when(site="a", died=True).then(pl.int_range(pl.len()) % 4).otherwise(10 + pl.int_range(pl.len()))
    assert "recall_c1" in shown(table)["a"]
    assert shown(table.with_columns(id=few), patient="id")["a"] == ["recall_c0"]


def test_a_groups_rows_without_an_outcome_are_rounded_or_withheld():
    table = counted_table(a=(60, 20, 20, 20), b=(60, 20, 20, 20))
    unknown = pl.DataFrame({"site": ["a"] * 3 + ["b"] * 40, "flag": 0.0})
    found = audit(pl.concat([table, unknown], how="diagonal"), "died", "flag", "site", missing_at_random=True).shareable
    everyone, *groups = (cell.values["left_out"] for cell in found.composition.cells.values())
    assert groups == [None, 40 / 160]
    assert (everyone, found.composition.rows_read) in [(40 / 280, 280), (45 / 285, 285)]


def test_rows_left_out_are_suppressed_by_their_patients():
    table = counted_table(a=(60, 20, 20, 20), b=(60, 20, 20, 20)).with_columns(id=pl.int_range(pl.len()))
    unknown = pl.DataFrame({"site": ["a"] * 37, "flag": 0.0, "id": 999})
    found = audit(
        pl.concat([table, unknown], how="diagonal_relaxed"), "died", "flag", "site", threshold=0.5, patient="id"
    )
    shared, private = found.shareable.composition, found.private.composition
    assert (private.left_out, private.rows_read) == ([("No outcome is recorded", 37)], 277)
    assert (shared.left_out, shared.rows_read) == ([("No outcome is recorded", None)], None)
    assert [cell.values["left_out"] for cell in shared.cells.values()] == [None] * 3


@pytest.mark.parametrize("protocol", [{"folds": 3}, {"kind": "holdout", "repeats": 2}], ids=["folds", "repeats"])
def test_with_censoring_weights_every_shown_figure_is_near_the_private_one(protocol):
    random, table = np.random.default_rng(0), simulated(8000, 0, 0)
    lost = random.uniform(0, 3, table.height)
    died = (table["died"].to_numpy() == 1) & (lost > 0.5)
    table = table.with_columns(died=died.astype(int), time=np.where(died, 0.5, lost))
    outcome = {"time": "time", "event": "died", "horizon": 1}
    results = Trial(table, outcome=outcome, model="logistic", methods=[], protocol=protocol).results()
    assert np.ptp(results.cohort.weight) > 0.2
    shared, private = (DisclosedResults(results, shareable) for shareable in (True, False))
    rest = Group.of(("group", "rest"))
    assert shared.original[rest].values == pytest.approx(private.original[rest].values, abs=0.02)
    assert shared.composition.cells[rest].values == pytest.approx(private.composition.cells[rest].values, abs=0.003)
    assert shared.original[rest].bands != private.original[rest].bands


def scored_rows(events):
    risk = np.random.default_rng(0).random(600)
    return pl.DataFrame({"died": np.arange(600) < events, "site": ["a", "b"] * 300, "risk": risk})


@pytest.mark.parametrize("events", [30, 200])
def test_an_audits_chosen_thresholds_are_rounded_or_withheld(events):
    found = audit(scored_rows(events), "died", "risk", "site")._results
    said, private = (" ".join(summary_lines(DisclosedResults(found, shareable))) for shareable in (True, False))
    low, high = (end(found.scores[0].thresholds) for end in (min, max))
    assert f"picked it: {100 * low:.3g}%" in private
    if events == 30:
        assert "picked it" not in said
        assert "The threshold rests on few patients" in said
    else:
        assert f"picked it: {100 * low:.2g}% " in said
        assert f"{100 * high:.2g}%." in said


def test_a_study_whose_events_are_withheld_gives_no_threshold_or_model(tmp_path):
    study = {"outcome": "died", "groups": ["site"], "model": "logistic", "methods": ["dp"], "protocol": {"folds": 3}}
    run_study(study, tmp_path / "results", scored_rows(10))
    assert json.loads((tmp_path / "results/run.json").read_text())["recommendation"]["thresholds"] == {}
    with pytest.raises(InputError, match="at most 11 events"):
        export(tmp_path / "results", tmp_path / "model")
