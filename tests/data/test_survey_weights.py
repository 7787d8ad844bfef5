"""Survey weights: against scikit-learn's `sample_weight`, and against repeating each row by its weight."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import equiprog
from equiprog.cli.main import main
from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from equiprog.data.cohort.weights import looks_like_weight
from equiprog.errors import InputError
from tests.helpers import simulated_samples as simulated
from tests.helpers.incidence import aalen_johansen
from tests.helpers.study_reading import build_cohort, left_out

STUDY = {"data": "a.csv", "outcome": "died", "groups": ["sex"], "exclude": ["risk"], "protocol": {"folds": 3}}


def audit(table, outcome=None, **options):
    return equiprog.audit(table, outcome, "risk", "sex", **{"threshold": 0.2, "min_cell": 0, "search": False} | options)


def overall(found, column="value"):
    return dict(found.metrics.filter(group="all").select("metric", column).rows())


def cohort_of(table, **keys):
    return build_cohort(table, Study.model_validate(STUDY | keys).cohort_settings())


def test_metrics_equal_scikit_learns_and_counts_are_of_real_patients():
    table = simulated.surveyed(0, by_risk=-0.8)
    found, (died, risk, weight) = audit(table, "died", weight="weight"), table["died", "risk", "weight"]
    expected = {
        "recall_c1": metrics.recall_score(died, risk >= 0.2, sample_weight=weight),
        "precision_c1": metrics.precision_score(died, risk >= 0.2, sample_weight=weight),
        "roc": metrics.roc_auc_score(died, risk, sample_weight=weight),
        "brier": metrics.brier_score_loss(died, risk, sample_weight=weight),
    }
    assert {name: overall(found)[name] for name in expected} == pytest.approx(expected)
    assert (overall(found, "n")["roc"], overall(found, "events")["roc"]) == (len(table), died.sum())


def test_the_unit_of_the_weights_narrows_no_interval():
    table = simulated.surveyed(1)
    small, large = (audit(table.with_columns(pl.col("weight") * unit), "died", weight="weight") for unit in (1e-3, 1e6))
    assert overall(large, "low") == pytest.approx(overall(small, "low"))


def test_weighted_follow_up_equals_that_of_repeated_rows():
    table = simulated.followed(2, competing=0.2).with_columns(weight=1 + 3 * (pl.col("marker") > 0), sex=pl.lit("F"))
    repeated = table[np.repeat(np.arange(len(table)), table["weight"])]
    expected = aalen_johansen(repeated["months"].to_numpy(), repeated["status"].to_numpy(), simulated.HORIZON)
    cohort = cohort_of(table, outcome=simulated.FOLLOW_UP, weight="weight")
    assert np.average(cohort.outcome, weights=cohort.weight) == pytest.approx(expected)
    assert cohort.manifest.attrition[0].incidence == pytest.approx(expected)


def test_a_heavy_group_of_few_patients_is_withheld():
    table = simulated.surveyed(3).with_row_index()
    few = pl.col("index") < 8
    table = table.with_columns(sex=pl.when(few).then(pl.lit("x")).otherwise("sex"), weight=1 + 999 * few)
    cells = audit(table, "died", weight="weight", min_cell=11).shareable.original
    assert [group.label for group, cell in cells.items() if cell.withheld] == ["x"]


def test_true_risks_get_few_findings_where_the_weights_follow_the_risk():
    found = (audit(simulated.surveyed(seed, 800, by_risk=-0.8), "died", weight="weight") for seed in range(30))
    assert sum(not result.findings.is_empty() for result in found) <= 3


@pytest.mark.parametrize("model", ["logistic", "lightgbm"])
def test_a_model_learns_and_exports_the_populations_risks(tmp_path, model):
    """Events are oversampled eightfold, so without the weights the risks would be about three times too high."""
    table = simulated.surveyed(4, 3000, by_outcome=8, spread=0)
    study = STUDY | {"weight": "weight", "methods": [], "model": model, "explain": False, "search": False}
    equiprog.run_study(study, tmp_path / "results", data=table)
    exported = equiprog.export(tmp_path / "results", tmp_path / "model", method="original")
    fresh = simulated.population(np.random.default_rng(5), 5000)
    assert exported.predict(fresh)["risk"].mean() == pytest.approx(fresh["risk"].mean(), rel=0.1)


def test_a_weight_is_never_silently_a_feature():
    table = simulated.surveyed(6, 300).rename({"weight": "WTMEC2YR"})
    unsaid, named = cohort_of(table).manifest, cohort_of(table, weight="WTMEC2YR").manifest
    assert unsaid.number_names == named.number_names == ["marker"]
    assert (unsaid.unused_weights, named.unused_weights) == (["WTMEC2YR"], [])
    assert "WTMEC2YR" in cohort_of(table, allow="WTMEC2YR").manifest.number_names


def test_init_drafts_it_as_the_weight(tmp_path):
    simulated.surveyed(6, 300).drop("risk").rename({"weight": "WTMEC2YR"}).write_csv(tmp_path / "a.csv")
    assert main(["init", str(tmp_path / "a.csv"), "--out", str(tmp_path / "study.yaml")]) == 0
    assert load_study(tmp_path / "study.yaml").weight == "WTMEC2YR"


def test_survey_weights_are_told_from_body_weights():
    surveys = "WTMEC2YR WTINT4YR wtsaf2yr WTMECPRP _LLCPWT WTFA_A PERWT19F DISCWT sampleWeight survey_wt pweight"
    bodies = "weight Weight_kg wt BMXWT birthwt birth_weight dry_weight wtloss admission_weight ideal_body_weight"
    names = [*surveys.split(), *bodies.split()]
    assert [name for name in names if looks_like_weight(pl.Series(name, [70.5, 81]))] == surveys.split()


def test_a_weight_of_0_is_counted_out_and_a_bad_one_refused():
    table = simulated.surveyed(7, 300).with_row_index()

    def first_three(value):
        return table.with_columns(weight=pl.when(pl.col("index") < 3).then(value).otherwise("weight"))

    assert left_out(cohort_of(first_three(0), weight="weight")) == {"The survey weight is 0": 3}
    for value, message in (None, "is empty in 3 of"), (-1, "is negative in 3 of"):
        with pytest.raises(InputError, match=message):
            cohort_of(first_three(value), weight="weight")
