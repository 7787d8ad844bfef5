"""An export behaves as its card and `run.json` say."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import equiprog
from equiprog.cli.main import main
from equiprog.data.partition import Validation
from equiprog.demo import simulate_cohort
from equiprog.errors import InputError
from equiprog.evaluation.calibration import LogisticCalibrator, expit, logit
from equiprog.evaluation.deployment import Recalibration, allowing_for_training, matching_threshold, quantile_map
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import load_results
from equiprog.pipeline.workspace import Workspace
from equiprog.store.directory import DirectoryStore
from tests.helpers.cards import card_figures

TARGET = "group=different"
STUDY = {"outcome": "died", "groups": ["group", "sex"], "targets": [TARGET], "explain": False, "min_cell": 0}
STUDY |= {"methods": ["dp"], "units": [20], "model": "logistic", "protocol": {"folds": 5}}
FRESH = simulate_cohort(100_000, seed=1)
IN_TARGET = FRESH["group"] == "different"


def run(folder, rows=16_000, **changes):
    return equiprog.run_study(STUDY | changes, folder / "results", simulate_cohort(rows)).folder


def stated(model):
    return {route.group.name or "all": route.threshold for route in model.manifest.routes}


def assert_behaves_as_its_card(folder, slack=0.0):
    rows = FRESH.hstack(equiprog.load_model(folder).predict(FRESH))
    for group, members in ("Everyone", rows), ("group: different", rows.filter(IN_TARGET)):
        card = card_figures(folder, group)
        for title, found in ("Sensitivity", members.filter(died=1)), ("Flag rate", members):
            assert card[title][1] - slack <= found["flagged"].mean() <= card[title][2] + slack
    return rows


def test_the_card_allows_for_training_again_in_every_group(tmp_path):
    results = run(tmp_path, 4000, methods=[], min_cell=0)
    equiprog.export(results, tmp_path / "model", "original")
    tested = pl.read_csv(results / "metrics.csv").filter(metric="recall_c1")
    for name, group, factor in ("Everyone", "all", 1), ("group: alike", "alike", 2**0.5):
        ends = np.array(tested.filter(group=group).select("low", "high").row(0))
        on_card = np.array(card_figures(tmp_path / "model", name)["Sensitivity"][1:])
        assert np.ptp(logit(on_card)) == pytest.approx(factor * np.ptp(logit(ends)), rel=0.05)


def test_one_threshold_flags_as_many_as_the_folds_did():
    risks, weight = np.array([0.1, 0.2, 0.3, 0.4, 0.5]), np.ones(5)
    # Two are flagged, so the threshold parts the top two from the rest.
    assert matching_threshold(risks, np.array([0, 1, 0, 0, 1], bool), weight) == 0.35
    # The second weighs three, and four in all are flagged: the top three weigh three, and the top four six.
    assert matching_threshold(risks, np.array([0, 1, 0, 0, 1], bool), np.array([1.0, 3, 1, 1, 1])) == 0.25
    assert 0.5 < matching_threshold(risks, np.zeros(5, bool), weight) < 1
    assert 0 < matching_threshold(risks, np.ones(5, bool), weight) <= 0.1
    # Rounding to 0.14 would flag all five.
    assert 0.1403 < matching_threshold(0.14 + risks / 1000, risks > 0.35, weight) <= 0.1404


def test_scores_take_the_distribution_of_the_folds_risks():
    risks = np.random.default_rng(0).beta(1, 9, 5000)
    mapped = quantile_map(np.sqrt(risks), np.ones(5000), risks, np.ones(5000))
    np.testing.assert_allclose(mapped(np.sqrt(risks)), risks, atol=0.002)
    # Three quarters of the weight has the lower score, and the lower risk.
    tied = quantile_map(np.array([0.5, 0.9]), np.array([3.0, 1]), np.array([0.1, 0.1, 0.1, 0.4]), np.ones(4))
    np.testing.assert_allclose(tied(np.array([0.5, 0.9])), [0.1, 0.4])


def test_recalibration_is_logistic_regression_unless_the_rows_are_few():
    random = np.random.default_rng(0)
    true = expit(random.normal(-2, 1, 50_000))
    outcome, inflated = random.random(50_000) < true, expit(1.5 * logit(true) + 2)
    fit = Recalibration.fit(Validation(np.arange(50_000), outcome, np.ones(50_000)), inflated, true)
    reference = LogisticRegression(C=1e9).fit(logit(inflated)[:, None], outcome)
    np.testing.assert_allclose(fit.line.calibration_line, [*reference.intercept_, *reference.coef_[0]], atol=0.01)
    first = LogisticCalibrator(np.array([0.3, 0.8]))
    np.testing.assert_allclose(fit.after(first)(true), fit(first(true)))
    # The original expects 5 events in 50 rows, as many as its prior is worth. None came: halfway is 0.05.
    none = Validation(np.arange(50), np.zeros(50, bool), np.ones(50))
    risks = Recalibration.fit(none, np.full(50, 0.6), np.full(50, 0.1))(np.array([0.6]))
    assert risks == pytest.approx(0.05 * 51 / 52 + 0.95 / 52, abs=1e-3)  # with Platt's targets


def test_the_default_export_is_the_recommendation(tmp_path, capsys):
    results, out = run(tmp_path, exclude="group"), tmp_path / "model"
    assert main(["export", str(results), "--out", str(out)]) == 0
    assert "The study recommends dp" in capsys.readouterr().out
    model, card = equiprog.load_model(out), (out / "MODEL_CARD.md").read_text()
    advice = json.loads((results / "run.json").read_text())["recommendation"]
    assert advice == {"method": "dp", "targets": [TARGET], "thresholds": stated(model)}
    assert f"| {advice['thresholds'][TARGET]} |" in card
    assert json.loads((out / "model.json").read_text())["format_version"] == 2
    rows = assert_behaves_as_its_card(out)
    thresholds = np.where(IN_TARGET, *advice["thresholds"].values())
    assert (rows["flagged"] == (rows["risk"].to_numpy() >= thresholds)).all()
    with pytest.raises(InputError, match="Add `--method`"):
        equiprog.export(results, out, targets=[TARGET])


def test_an_export_states_the_true_risks_that_dp_inflated(tmp_path):
    results, out = run(tmp_path), tmp_path / "model"
    model = equiprog.export(results, out, "dp", TARGET)
    rows = assert_behaves_as_its_card(out)
    tested = pl.read_csv(results / "private/metrics.csv").filter(target=TARGET, group="different")
    assert tested.filter(metric="observed_expected")["value"][0] < 0.7
    assert 0.8 < rows.filter(IN_TARGET)["died"].sum() / rows.filter(IN_TARGET)["risk"].sum() < 1.25
    assert card_figures(out, "group: different")["Observed / expected"][0] == pytest.approx(1, abs=0.05)
    # A folder without the folds' models gives the same export.
    shutil.rmtree(next(results.glob("private/store/data/*/cohorts/*/models")))
    assert_frame_equal(
        equiprog.export(results, out, "dp", TARGET).predict(FRESH), model.predict(FRESH), check_exact=True
    )


def test_without_a_recommendation_the_original_is_exported(tmp_path):
    results = run(tmp_path, 1000, methods=[])
    model, advice = equiprog.export(results, tmp_path / "model"), json.loads((results / "run.json").read_text())
    assert advice["recommendation"] == {"method": "original", "targets": [], "thresholds": stated(model)}


def test_a_stated_risk_stays_unless_the_method_inflated_it(tmp_path):
    results = run(tmp_path, threshold={"risk": 0.15}, methods=["dp", "group-calibration"])
    assert stated(equiprog.export(results, tmp_path / "model", "group-calibration", TARGET)) == {
        TARGET: 0.15,
        "all": 0.15,
    }
    thresholds = stated(equiprog.export(results, tmp_path / "model", "dp", TARGET))
    assert thresholds[TARGET] < 0.1 < thresholds["all"] == 0.15
    assert "not from the study's 0.15" in (tmp_path / "model/MODEL_CARD.md").read_text()
    assert_behaves_as_its_card(tmp_path / "model", slack=0.01)


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("dp", {"calibration": "isotonic"}),
        ("dp", {"protocol": {"kind": "holdout", "repeats": 2}}),
        ("dp", {"model": {"kind": "lightgbm", "trees": 60}, "units": [5]}),  # trees memorise the copies
        ("group-threshold", {}),
    ],
)
def test_an_export_behaves_as_its_card(tmp_path, method, changes):
    model = equiprog.export(run(tmp_path, methods=[method], **changes), tmp_path / "model", method, TARGET)
    assert_behaves_as_its_card(tmp_path / "model", slack=0.01)
    for _, route in model.fitted.routes:
        assert 0 < route.decision.calibrator(np.array([0.0]))[0] < route.decision.calibrator(np.array([1.0]))[0] < 1


def test_a_lowered_threshold_is_on_the_card_and_in_the_model(tmp_path):
    name = "crossfit-equal-recall"
    results = run(tmp_path, 6000, methods=[name], protocol={"folds": 3}, targets=["sex=male", TARGET])
    thresholds = stated(equiprog.export(results, tmp_path / "model", name))
    assert thresholds[TARGET] < thresholds["all"]
    rows = assert_behaves_as_its_card(tmp_path / "model", slack=0.02)
    assert rows.filter(IN_TARGET, "flagged")["risk"].min() == pytest.approx(thresholds[TARGET], abs=0.002)
    lines = (tmp_path / "model/MODEL_CARD.md").read_text().splitlines()
    assert [float(line.split("|")[3]) for line in lines if f"| {name} |" in line] == list(thresholds.values())


@pytest.mark.parametrize(("first", "second"), [(TARGET, "group=alike"), ("group=alike", TARGET)])
def test_under_group_blind_only_the_model_that_was_judged_on_everyone_is_advised(tmp_path, first, second):
    """The first blind target's model serves everyone, so what the second's would gain counts for nothing."""
    results = run(tmp_path, 6000, group_blind=["group"], targets=[first, second])
    found = load_results(ResultsFolder(results).job(), Workspace(DirectoryStore(results / "private" / "store")))
    (judgement,) = (verdicts for verdicts in found.judgements if verdicts.method == "dp")
    assert [target.group.name for target in judgement.targets] == [first, second]
    assert [target.group.name for target in judgement.served] == [first]
    assert second not in [group.name for group in judgement.helped]
    assert second not in json.loads((results / "run.json").read_text())["recommendation"]["targets"]


def test_a_target_within_an_earlier_one_gets_no_route(tmp_path):
    targets = [TARGET, f"{TARGET} & sex=female"]
    model = equiprog.export(run(tmp_path, 6000, targets=targets), tmp_path / "model", "dp", targets)
    assert list(stated(model)) == [TARGET, "all"]


def test_training_again_doubles_the_variance_of_an_interval():
    # On the logit scale 0.5 ± 1 becomes 0.5 ± √2, and on the log scale a factor of 2 becomes 2 to that power.
    assert allowing_for_training(0.5, *expit(np.array([-1.0, 1]))) == pytest.approx(expit(np.array([-1, 1]) * 2**0.5))
    assert allowing_for_training(1, 0.5, 2, bounded=False) == pytest.approx([2 ** -(2**0.5), 2 ** (2**0.5)])
    # At a rate of 0 or 1 the interval's width is the variance's, so it doubles.
    assert allowing_for_training(1, 0.9, 1) == pytest.approx([0.8, 1])
