import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.utils import estimator_checks as sampler_checks
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from equiprog import DoublePrioritizedClassifier, DoublePrioritizedSampler
from equiprog.demo import simulate_cohort
from equiprog.evaluation.calibration import IsotonicCalibrator

DIFFERENT = {"group": "different"}
FRAMES = pytest.mark.parametrize("as_frame", [pl.DataFrame.clone, pl.DataFrame.to_pandas], ids=["polars", "pandas"])


def markers_only():
    return make_column_transformer(("passthrough", [f"marker_{number}" for number in range(1, 21)]))


@parametrize_with_checks([DoublePrioritizedClassifier(), DoublePrioritizedSampler()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "check"), list(sampler_checks.estimator_checks_generator(DoublePrioritizedSampler()))
)
def test_imbalanced_learns_checks(estimator, check):
    check(estimator)


@FRAMES
def test_the_sampler_copies_the_targets_events_and_nothing_else(as_frame):
    X = as_frame(pl.DataFrame({"id": range(5), "race": ["a", "b", "b", "c", None], "sex": list("ffmff")}))
    sampler = DoublePrioritizedSampler({"race": ["b", "c"], "sex": "f"}, units=3, pos_label="died")
    rows, labels = sampler.fit_resample(X, ["died", "died", "died", "lived", "died"])
    assert (type(rows), list(rows["id"]), labels[5:]) == (type(X), [0, 1, 2, 3, 4, 1, 1], ["died", "died"])


@pytest.mark.parametrize(
    ("target", "message"),
    [({"rase": "b"}, "Did you mean 'race'"), ({"race": "B"}, "matches no row"), (lambda X: [0, 1], "True or False")],
)
def test_a_mistaken_target_is_refused(target, message):
    for estimator in DoublePrioritizedSampler(target), DoublePrioritizedClassifier(targets=[target]):
        with pytest.raises(ValueError, match=message):
            estimator.fit(pl.DataFrame({"race": ["a", "b"]}), [0, 1])


@FRAMES
def test_the_sampler_is_tuned_in_a_pipeline(as_frame):
    table = simulate_cohort(1500)
    pipeline = make_pipeline(DoublePrioritizedSampler(DIFFERENT), markers_only(), LogisticRegression())
    search = GridSearchCV(pipeline, {"doubleprioritizedsampler__units": [1, 20]}, scoring="recall", cv=3)
    assert len(set(search.fit(as_frame(table.drop("died")), table["died"]).cv_results_["mean_test_score"])) == 2


@FRAMES
@pytest.mark.parametrize("inner", [LogisticRegression(), LinearSVC()])
def test_the_classifier_serves_a_target_better_and_others_as_before(as_frame, inner):
    seen, new = simulate_cohort(6000), simulate_cohort(6000, seed=1)
    X, y, inner = as_frame(seen.drop("died")), seen["died"], make_pipeline(markers_only(), inner)
    model = DoublePrioritizedClassifier(inner, [DIFFERENT], units=[1, 40], threshold="paper", random_state=0).fit(X, y)
    in_target, rows = (new["group"] == "different").to_numpy(), as_frame(new.drop("died"))
    risks, scores = model.predict_proba(rows)[:, 1], model.estimators_[-1].decision_function(rows)
    assert model.units_ == [40]
    assert (
        roc_auc_score(new["died"].filter(in_target), risks[in_target])
        > roc_auc_score(new["died"].filter(in_target), scores[in_target]) + 0.1
    )
    assert (np.diff(risks[~in_target][np.argsort(scores[~in_target])]) >= 0).all()
    threshold = model.model_.routes[-1][1].decision.threshold
    np.testing.assert_array_equal(model.predict(rows)[~in_target], risks[~in_target] >= threshold - 1e-9)


def test_the_classifier_is_cross_validated_and_holds_a_patients_rows_out_together():
    class Watched(LogisticRegression):
        def fit(self, X, y):
            assert set(np.unique(X[:, 0], return_counts=True)[1]) == {2}
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(200, 2)).repeat(2, axis=0)
    folds = [(np.arange(300), np.arange(300, 400))]
    patients = {"groups": np.arange(400) // 2}
    model = DoublePrioritizedClassifier(Watched())
    assert cross_val_score(model, X, X[:, 1] > 0, cv=folds, params=patients, error_score="raise") > 0.9


def test_importing_the_packages_loads_no_library():
    code = "import sys, equiprog, equiprog_services; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("calibration", ["logistic", "isotonic"])
def test_a_targets_risks_are_true_and_a_risk_threshold_applies_to_them(calibration):
    seen, new = simulate_cohort(20_000), simulate_cohort(100_000, seed=1).filter(**DIFFERENT)
    # Only a model that reads the group can inflate its risks.
    encoder = make_column_transformer((OneHotEncoder(), ["group", "sex"]), remainder="passthrough")
    inner, rows = make_pipeline(encoder, LogisticRegression()), new.drop("died")

    def fitted(threshold):
        model = DoublePrioritizedClassifier(inner, [DIFFERENT], [20], threshold, 0, calibration)
        return model.fit(seen.drop("died"), seen["died"])

    model = fitted({"risk": 0.15})
    risks = model.predict_proba(rows)[:, 1]
    assert 0.75 < new["died"].mean() / risks.mean() < 1.33
    np.testing.assert_array_equal(model.predict(rows), risks >= 0.15)
    assert isinstance(model.model_.routes[-1][1].decision.calibrator, IsotonicCalibrator) == (calibration == "isotonic")
    # Any other threshold moves with the risks: the target's fit still flags a fifth of the rows, taken as they are.
    scorer, decision = vars(fitted({"flag_rate": 0.2}).model_.routes[0][1]).values()
    _, flagged = decision(scorer.estimator.predict_proba(seen.drop("died"))[:, 1])
    assert flagged.mean() == pytest.approx(0.2, abs=0.03)  # an isotonic step is about that wide
