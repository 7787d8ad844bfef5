"""The findings as readers meet them: in the summary, in the tables' colours and in the shareable files."""

import io
import re

import numpy as np
import polars as pl
import pytest
import yaml

import equiprog
from tests.evaluation.test_findings import by_age
from tests.helpers.simulated_audits import (
    audited,
    coloured_cells,
    null_scores,
    with_sensitivities,
    with_twice_the_events,
)

TITLES = {
    "recall_c1": "Sensitivity",
    "false_alarm_rate": "Specificity",
    "roc": "AUC",
    "observed_expected": "Observed / expected",
    "calibration_slope": "Calibration slope",
}


def shared(audit):
    files = audit.files()
    return [pl.read_csv(io.BytesIO(files[name])) for name in ("findings.csv", "private/findings.csv")]


def test_the_summary_and_the_colours_show_every_finding_and_nothing_else():
    table = by_age().with_columns(
        race=pl.format("band {}", pl.col("risk").rank("ordinal") // 2001),
        risk=pl.when(group="failed").then(pl.col("risk") / 2).otherwise("risk"),
    )
    audit = audited(table, min_cell=0)
    expected = {group: set(map(TITLES.get, rows["metric"])) for (group,), rows in audit.findings.group_by("group")}
    assert len(expected) > 6
    assert coloured_cells(audit.report()) == expected
    summary = " ".join(audit.summary)
    assert all(group.replace("=", ": ") in summary for group in expected)
    assert summary.index("group: failed") < summary.index("Case mix explains") < summary.index("site: young (")


def test_the_summary_gives_a_group_that_is_never_caught_and_a_miscalibrated_one():
    summary = audited(with_sensitivities(0, (19, 0), (500, 0.83))).summary
    missed = "misses more of the events: it catches 0% of 19 events, against 83% in other patients."
    assert f"In group: failed, the model {missed}" in summary
    summary = " ".join(audited(with_twice_the_events(0)).summary)
    assert re.search(
        r"In group: failed, the model is miscalibrated, with risks that are too low: there are [12]", summary
    )
    assert "In the whole cohort, the model is miscalibrated" in summary


def test_with_no_finding_the_summary_gives_the_gap_that_would_be_found_four_times_in_five():
    table = null_scores(0, rows=4000).drop("race")
    audit = audited(table)
    summary = " ".join(audit.summary)
    assert audit.findings.is_empty()
    assert "No group does worse than the other patients by more than chance explains" in summary
    assert "No fault is shown in the whole cohort's calibration." in summary
    gap = int(re.search(r"A gap in sensitivity of under (\d+) points could have gone unseen", summary)[1]) / 100
    events, sensitivity = table["died"].sum() // 2, table.filter(died=1).select(pl.col("risk") >= 0.3).mean().item()
    fewer, others = (
        np.random.default_rng(0).binomial(events, rate, (2, 4000)) for rate in (sensitivity - gap, sensitivity)
    )
    pooled = (fewer[0] + others[1]) / (2 * events)
    # 2.64 is the one-sided 5% point, shared among twelve tests.
    power = np.mean((others[1] - fewer[0] - 1) / np.sqrt(2 * events * pooled * (1 - pooled)) > 2.64)
    assert power == pytest.approx(0.8, abs=0.08)


def test_a_group_of_few_events_is_not_named_with_its_result():
    audit = audited(with_sensitivities(0, (8, 0), (500, 0.83)).drop("race"))
    shareable, private = shared(audit)
    assert private.filter(kind="sensitivity").select("group", "value").rows() == [("group=failed", 0)]
    assert shareable["kind"].equals(private["kind"])
    assert set(shareable["group"]) - {"all"} == {"(withheld)"}
    assert not any(shareable.filter(group="(withheld)").select(pl.col(pl.Float64)).count().row(0))
    assert "failed" not in " ".join(audit.summary)
    assert "too few to be named here" in " ".join(audit.summary)
    assert coloured_cells(audit.report()).keys() <= {"all"}


def test_a_finding_with_a_small_count_is_named_without_its_figures():
    audit = audited(with_sensitivities(0, (60, 0.05), (500, 0.83)))
    shareable, private = (table.filter(group="group=failed") for table in shared(audit))
    assert shareable["kind"].equals(private["kind"])
    assert private.filter(kind="sensitivity")["value"].item() == 0.05
    assert shareable.filter(kind="sensitivity").select("value", "rest", "low", "high", "gap").row(0) == (None,) * 5
    assert shareable.select("p", "case_mix_gap", "adjusted_gap").count().row(0) == (0, 0, 0)
    assert shareable.filter(kind="ranking")["rest"].item() == round(private.filter(kind="ranking")["rest"].item(), 2)
    assert "In group: failed, the model misses more of the events (figures withheld)." in audit.summary


def test_each_of_several_scores_has_its_own_findings():
    table = null_scores(0).with_columns(low=pl.col("risk") / 2)
    audit = equiprog.audit(table, "died", ["risk", "low"], "sex", threshold=0.3)
    assert set(audit.findings.select("method", "group").rows()) == {("low", "all")}
    summary = " ".join(audit.summary)
    assert summary.index("No fault is shown") < summary.index("“low”") < summary.index("is miscalibrated")


@pytest.mark.parametrize("protocol", [{"folds": 3}, {"kind": "holdout", "repeats": 2}])
def test_a_study_gives_the_line_that_makes_a_failed_group_a_target(tmp_path, protocol):
    table = null_scores(0, rows=6000, spread=2).select("died", "marker", "race", "sex")
    table = table.with_columns(marker=pl.when(race="b").then(-pl.col("marker")).otherwise("marker"))
    study = {
        "outcome": "died",
        "groups": ["race", "sex"],
        "targets": ["sex=female"],
        "methods": ["dp"],
        "units": [1, 2],
    }
    results = equiprog.run_study(study | {"model": "logistic", "explain": False, "protocol": protocol}, tmp_path, table)
    assert ("race=b", "ranking") in results.findings.select("group", "kind").rows()
    assert pl.read_csv(tmp_path / "private/findings.csv")["group"].equals(results.findings["group"])
    summary = " ".join(results.summary)
    assert "DP was not tried on race: b" in summary
    assert yaml.safe_load(re.search("`(targets: .*)`", summary)[1])["targets"][:2] == ["sex=female", "race=b"]
