"""The findings as readers meet them: in the summary, in the tables' colours and in the shareable files."""

import io
import re

import numpy as np
import polars as pl
import pytest

from tests.evaluation.test_findings import by_age
from tests.helpers.pages import section, text_of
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


def test_the_sentences_and_the_colours_show_every_finding_and_nothing_else():
    table = by_age().with_columns(
        race=pl.format("band {}", pl.col("risk").rank("ordinal") // 2001),
        risk=pl.when(group="failed").then(pl.col("risk") / 2).otherwise("risk"),
    )
    audit = audited(table, min_cell=0)
    expected = {group: set(map(TITLES.get, rows["metric"])) for (group,), rows in audit.findings.group_by("group")}
    assert len(expected) > 6
    assert coloured_cells(audit.report()) == expected
    said = text_of(section(audit.report(), "findings").split("<table")[0])
    assert all(group.replace("=", ": ") in said for group in expected)
    assert said.index("group: failed") < said.index("site: young") < said.index("(case mix)")


def test_the_summary_gives_a_group_that_is_never_caught_and_a_miscalibrated_one():
    summary = audited(with_sensitivities(0, (19, 0), (500, 0.83)), min_cell=0).summary
    missed = "group: failed. The score misses more deaths: it catches 0% of them, against 83% in other patients."
    assert missed in " ".join(summary)
    summary = " ".join(audited(with_twice_the_events(0)).summary)
    assert re.search(r"group: failed. The score understates the risk: for every 100 .*, [12]\d\d", summary)
    assert "Everyone. The score understates the risk" in summary


def test_with_no_finding_the_report_gives_the_gap_that_would_be_found_four_times_in_five():
    table = null_scores(0, rows=4000).drop("race")
    audit = audited(table)
    summary = text_of(section(audit.report(), "summary"))
    assert audit.findings.is_empty()
    assert "No clear failure was found by sex." in summary
    assert "too few deaths" not in summary
    gap = max(map(int, re.findall(r"(\d+) points", text_of(section(audit.report(), "certainty"))))) / 100
    assert "too few deaths in “sex: " in text_of(section(audited(table.head(400)).report(), "summary"))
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
    assert "group: failed" not in " ".join(audit.summary)
    assert "too few to name here" in " ".join(audit.summary)
    assert coloured_cells(audit.report()).keys() <= {"all"}


def test_a_finding_with_a_small_count_is_named_with_a_bound():
    audit = audited(with_sensitivities(0, (60, 0.05), (500, 0.83)))
    shareable, private = (table.filter(group="group=failed") for table in shared(audit))
    assert shareable["kind"].equals(private["kind"])
    assert private.filter(kind="sensitivity")["value"].item() == 0.05
    assert shareable.filter(kind="sensitivity").select("value", "rest", "low", "high", "gap").row(0) == (None,) * 5
    # At most 10 of at least 56.
    assert shareable.filter(kind="sensitivity").select("at_least", "at_most", "p").row(0) == (0, 0.18, 0.001)
    assert shareable.filter(kind="ranking")["rest"].item() == pytest.approx(
        private.filter(kind="ranking")["rest"].item(), abs=0.01
    )
    assert "group: failed. The score misses more deaths: it catches at most 18% of them, against 7" in " ".join(
        audit.summary
    )
