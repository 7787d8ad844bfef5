from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from equiprog.cli.main import main
from equiprog.config.study import Study
from equiprog.data.groups import Group
from equiprog.data.readers.table import read_table
from tests.helpers import nhanes
from tests.helpers.study_reading import build_cohort

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = {"methods": ["dp"], "units": [1, 2], "model": {"epochs": 1}, "explain": False}


@pytest.fixture
def run_example(real_data, tmp_path):
    """Runs an example with its data where its comment asks. Returns the original model's predictions and counts."""

    def run(name, **changes):
        (tmp_path / "data").symlink_to(real_data / name)
        study, out = tmp_path / "study.yaml", tmp_path / "results"
        study.write_text(yaml.safe_dump(yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text()) | changes))
        assert main(["run", str(study), "--out", str(out), "--workers", "1"]) == 0
        metrics = pl.read_csv(out / "private/metrics.csv", infer_schema_length=None).filter(method="original")
        counts = {group: (events, n) for group, events, n in metrics.select("group", "events", "n").rows()}
        return pl.read_parquet(out / "private/predictions.parquet").filter(method="original").sort("row"), counts

    return run


def test_support2_reaches_a_roc_area_of_082_with_every_row_tested_once(run_example):
    tested, counts = run_example("support2", methods=["dp"], units=[1], explain=False)
    assert tested["row"].to_list() == list(range(9105))
    # These hold only if the header, which is one name short, has shifted no column.
    expected = {"all": (2360, 9105), "black": (383, 1391), "(missing)": (19, 42), "female": (1055, 3980)}
    assert (expected | {"<30": (76, 308), "90+": (53, 163)}).items() <= counts.items()
    # Far above it, a column would be leaking the outcome.
    assert 0.82 <= roc_auc_score(tested["outcome"], tested["risk"]) < 0.87


def test_on_support2_the_original_is_calibrated_and_crossfits_better_risks_are_said(run_example, tmp_path):
    tested, _ = run_example("support2", methods=["crossfit"], explain=False)
    logits = logit(tested["risk"].to_numpy())[:, None]
    assert 0.9 <= LogisticRegression(C=1e9).fit(logits, tested["outcome"]).coef_.item() <= 1.1
    page = (tmp_path / "results/report.html").read_text()
    assert "a corrected model (Crossfit)" in page
    assert pl.read_csv(tmp_path / "results/verdicts.csv")["cohort_brier_change_high"].max() < 0


def test_no_diabetes_130_patient_is_in_two_folds(run_example):
    tested, _ = run_example("diabetes130", **QUICK, protocol={"folds": 3})
    assert (tested["row"].n_unique(), tested.height, tested["outcome"].sum()) == (
        101_766 - 1652,
        101_766 - 1652,
        11_357,
    )
    assert 69_000 < tested["patient"].n_unique() == tested.select("patient", "fold").n_unique() < 71_518


def test_the_seer_table_has_its_five_year_outcomes(run_example):
    tested, counts = run_example("seer_breast", **QUICK)
    expected = {"all": (449, 3270), "White": (371, 2772), "Black": (57, 243), "Other": (21, 255), "<40": (34, 183)}
    assert expected.items() <= counts.items()
    assert tested["weight"].sum() == pytest.approx(4024, rel=0.01)


def test_each_nhanes_races_weighted_rate_is_within_5_percent_of_kaplan_meier(real_data, kaplan_meier):
    path = real_data / "nhanes_mortality/NHANES4.csv.gz"
    study = Study(
        data=path,
        outcome={"time": "time", "event": "status", "horizon": 60},
        features=["age"],
        groups={"race": "ethnicity", "sex": "gender", "age": {"column": "age", "bands": [30, 40, 50, 60, 70, 80]}},
    )
    cohort = build_cohort(read_table(path.read_bytes(), study.data), study)
    assert (cohort.outcome.sum(), len(cohort.row)) == (1422, 29_985)
    followed = pl.read_csv(path, columns=["ethnicity", "time", "status"], null_values="NA").drop_nulls()
    for race in 1, 2, 3, 4:
        of_race, members = followed.filter(ethnicity=race), cohort.members(Group.of(("race", str(race))))
        incidence = kaplan_meier(of_race["time"].to_numpy(), of_race["status"].to_numpy() == 1, 60)
        assert np.average(cohort.outcome[members], weights=cohort.weight[members]) == pytest.approx(incidence, rel=0.05)
        assert cohort.outcome[members].mean() > 1.1 * incidence


@pytest.mark.parametrize("groups", nhanes.GROUPS)
def test_each_nhanes_age_bands_cancer_deaths_are_its_aalen_johansen_incidence(real_data, groups):
    bands = nhanes.age_bands(nhanes.followed_adults(), nhanes.GROUPS[groups])
    assert [band.rate for band in bands] == pytest.approx([band.reference for band in bands], abs=0.005)
    assert (len(bands), bands[-1].label) == (7, "80+")
    assert bands[-1].if_censored > bands[-1].reference + 0.04
