"""A study's own words for its columns and values."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from equiprog.data.groups import MISSING, Group
from equiprog.data.rules import Condition
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import InputError
from equiprog.pipeline.jobs import PreprocessJob
from equiprog.pipeline.plan import plan_study
from equiprog.report import summary, tables
from equiprog.report.render import Report
from equiprog.report.words import group_name, patients_in
from tests.helpers.pages import section, text_of
from tests.helpers.simulated_studies import Trial

LABELS = {"mbp": "<b>pressure</b>", "gender": "sex at birth", "gender=F": "women"}


@pytest.fixture(scope="module")
def trial():
    """The score understates the risk where the pressure is low."""
    random, rows = np.random.default_rng(0), 4000
    pressure, logit = random.normal(80, 15, rows).round(), random.normal(-1.5, 1, rows)
    died = (random.random(rows) < expit(logit + 1.5 * (pressure < 70))).astype(np.int8)
    table = pl.DataFrame({"gender": random.choice(["F", "M"], rows), "mbp": pressure, "died": died})
    table = table.with_columns(risk=expit(logit).round(4))
    settings = {"score": "risk", "threshold": {"risk": 0.2}, "methods": ["boost"], "protocol": {"folds": 3}}
    return Trial(table, groups={"sex": "gender"}, targets=[], **settings)


def test_labels_name_groups_and_rules_in_the_report_and_not_in_the_csv_files(trial):
    results = trial.results()
    disclosed = DisclosedResults(replace(results, study=results.study.model_copy(update={"labels": LABELS})), True)
    report = Report(disclosed, "")
    assert "Patients whose <b>pressure</b> is under " in " ".join(summary.summary_lines(disclosed))
    assert "<b>pressure" not in report.page
    assert "mbp" not in section(report.page, "summary") + section(report.page, "table-1")
    assert "sex at birth: women" in text_of(section(report.page, "changes"))
    assert tables.findings(disclosed)["group"].str.starts_with("mbp<").any()
    # The searched group is the first chart's last row.
    rows, (_, ratios, *_) = report.charts["groups"].data[:2]
    found = next(found for found in disclosed.findings.found if not found.named)
    assert "<b>pressure</b> is under " in rows[-1].heading
    assert (ratios.series[0].marks[-1], ratios.boxed[-1]) == (found.value, len(rows) - 1)


def test_labels_change_only_the_reports_key_and_need_a_known_column(trial):
    results = trial.results()

    def keys(labels):
        study = results.study.model_copy(update={"labels": labels})
        job = PreprocessJob.of(b"", study)
        return {job.key, *(step.key for step in plan_study(study, job, results.cohort).steps)}

    assert [key.split("/")[-2] for key in keys(LABELS) - keys({})] == ["reports"]
    with pytest.raises(InputError, match=r"`labels` has 'mpb', .* Did you mean 'mbp'\?"):
        keys({"mpb=1": "low"})


@pytest.mark.parametrize(
    ("attribute", "band", "words"),
    [("age", "[80-90)", "80 to 89"), ("bmi", "[18.5, 25)", "18.5 to under 25"), ("stage", "[1-3)", "1 to under 3")],
)
def test_a_band_is_written_out(attribute, band, words):
    assert group_name(Group.of((attribute, band))) == f"{attribute}: {words}"


def test_a_rule_gives_both_limits_of_a_column_together():
    limits = [Condition("mbp", ">=", "50", "number"), Condition("mbp", "<", "70", "number")]
    group = Group.by_rule([*limits, Condition("unit", "=", MISSING, "category")])
    said = "patients whose pressure is at least 50 and under 70 and whose unit is not recorded"
    assert patients_in(group, {"mbp": "pressure"}) == said
