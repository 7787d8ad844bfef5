"""A study of the user's own estimator, held to fitting it by hand."""

import json
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import uniform
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from equiprog import run_study
from equiprog.config.study import Study
from equiprog.errors import InputError
from equiprog.explain.variables import variable_names
from equiprog.models.estimator import factories
from equiprog.models.estimator.explainer import raw_explainer
from equiprog.models.estimator.settings import from_object
from equiprog.models.estimator.weights import weight_keyword
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.workspace import Workspace
from equiprog.store.directory import DirectoryStore
from tests.helpers import own_models
from tests.helpers.own_models import patients
from tests.helpers.study_reading import build_cohort

STUDY = {"outcome": "died", "groups": ["race", "sex"], "targets": ["race=black"], "protocol": {"folds": 3}}
STUDY |= {"methods": [], "units": [3], "explain": False}
CATEGORIES = {"ward": "category", "race": "category"}


def factory(name):
    return {"kind": "estimator", "factory": f"tests.helpers.own_models:{name}"}


def stored(results):
    """The report's job, and a workspace over the study's store."""
    folder = ResultsFolder(results.folder)
    return folder.job(), Workspace(DirectoryStore(folder.store))


def assert_as_by_hand(results, method, estimator, table, fit):
    """`fit` is given a clone, and the training rows. A fold validates on the next one, and trains on the rest."""
    tested = results.predictions.filter(method="original").sort("row")
    found = results.predictions.filter(method=method).unique("row", keep="first").sort("row")["score"].to_numpy()
    fold = tested["fold"].to_numpy()
    for test in range(3):
        fitted = fit(clone(estimator), table[fold == (test + 2) % 3])
        expected = fitted.predict_proba(table[fold == test].drop(columns="died"))[:, 1]
        np.testing.assert_array_equal(found[fold == test], expected)


def plain_fit(estimator, rows, **weights):
    return estimator.fit(rows.drop(columns="died"), rows["died"], **weights)


@pytest.mark.parametrize("name", ["pipeline", "histogram_boosting", "xgboost"])
def test_scores_equal_those_of_fitting_by_hand_on_the_same_folds(tmp_path, name):
    table, estimator = patients(), getattr(own_models, name)()
    table.to_csv(tmp_path / "patients.csv", index=False)
    study = STUDY | {"data": tmp_path / "patients.csv", "model": factory(name), "methods": ["dp", "dp-reweight"]}
    if name != "pipeline":
        table, study = table.astype(CATEGORIES), study | {"categorical": list(CATEGORIES)}
    results = run_study(study, tmp_path / "results")

    def unit(rows):
        return (rows["race"] == "black") & (rows["died"] == 1)

    def with_weights(estimator, rows):
        keyword = "logisticregression__sample_weight" if name == "pipeline" else "sample_weight"
        return plain_fit(estimator, rows, **{keyword: np.where(unit(rows), 3.0, 1.0)})

    def with_copies(estimator, rows):
        return plain_fit(estimator, pd.concat([rows, rows[unit(rows)], rows[unit(rows)]]))

    for method, fit in ("original", plain_fit), ("dp", with_copies), ("dp-reweight", with_weights):
        assert_as_by_hand(results, method, estimator, table, fit)


def test_an_object_gets_the_categories_of_her_dataframe_and_her_order_of_features(tmp_path):
    features, estimator = ["race", "age", "ward", "urea"], own_models.histogram_boosting()
    table = patients().astype(CATEGORIES)
    results = run_study(STUDY | {"model": estimator, "features": features}, tmp_path, data=table)
    assert_as_by_hand(results, "original", estimator, table[[*features, "died"]], plain_fit)
    assert not hasattr(estimator, "classes_")


def test_survey_weights_reach_the_last_step(tmp_path):
    table = patients().assign(sampled=np.tile([0.5, 1.5], 450))
    results = run_study(STUDY | {"model": own_models.pipeline(), "weight": "sampled"}, tmp_path, data=table)

    def weighted(estimator, rows):
        weights = rows["sampled"].to_numpy()
        return plain_fit(estimator, rows.drop(columns="sampled"), logisticregression__sample_weight=weights)

    assert_as_by_hand(results, "original", own_models.pipeline(), table, weighted)


def test_methods_run_on_it_or_say_why_not_and_it_is_explained(tmp_path):
    working = ["dp", "dp-random", "undersample", "nearmiss1", "oversample", "crossfit", "group-threshold"]
    refused = {"smote": "makes up rows", "dp-gamma": "makes up rows", "group-dro": "between epochs"}
    refused |= dict.fromkeys(["reweight", "dp-reweight"], "takes no `sample_weight`")
    study = STUDY | {"model": factory("neighbours"), "methods": [*working, *refused]}
    job, workspace = stored(run_study(study, tmp_path / "every", data=patients()))
    evaluations = [workspace.evaluation(key)[0] for key in job.evaluations]
    reasons = {result.method: result.not_applicable for result in evaluations if result.not_applicable}
    assert reasons.keys() == refused.keys()
    assert all(words in reasons[method] for method, words in refused.items())

    results = run_study(STUDY | {"model": factory("pipeline"), "explain": True}, tmp_path / "one", data=patients())
    importance = pd.read_csv(results.folder / "private/importance.csv").query("population == 'all'")
    by_variable = importance.set_index("variable")["shap_sum"]
    # By age alone, the risk's mean absolute distance from its mean is about 0.16.
    assert by_variable["age"] == pytest.approx(0.16, abs=0.04)
    assert by_variable["noise"] < 0.04


class Additive(own_models.Remembering):
    def predict_proba(self, X):
        risk = X["age"] / 200 + 0.2 * (X["ward"] == "cardiac") + 0.1 * X["urea"].isna()
        return np.column_stack([1 - risk, risk])


def test_an_additive_models_shap_values_are_its_terms_less_the_backgrounds():
    table = patients(40)[4:]
    study = Study.model_validate(STUDY | {"data": "a.csv", "model": Additive()})
    cohort = build_cohort(pl.from_pandas(table), study.cohort_settings())
    # With 32 background rows, each explained row is compared with them all.
    explainer = raw_explainer(Additive(), cohort.inputs(0, np.arange(32)).raw)
    values = explainer.shap_values(cohort.inputs(0), np.random.default_rng(0))
    terms = pd.DataFrame(0.0, table.index, variable_names(cohort))
    terms = terms.assign(
        age=table["age"] / 200, ward=0.2 * (table["ward"] == "cardiac"), urea=0.1 * table["urea"].isna()
    )
    np.testing.assert_allclose(values, terms - terms[:32].mean(), atol=1e-12)


def test_a_study_that_weights_its_rows_is_refused_where_fit_takes_no_weights(tmp_path):
    table = patients().assign(sampled=np.tile([1, 3], 450))
    with pytest.raises(InputError, match=r"KNeighborsClassifier takes no `sample_weight`"):
        run_study(STUDY | {"model": factory("neighbours"), "weight": "sampled"}, tmp_path, data=table)


@pytest.mark.parametrize(
    ("estimator", "keyword"),
    [
        (GridSearchCV(own_models.pipeline(), {}), "logisticregression__sample_weight"),
        (own_models.prepared(GridSearchCV(LogisticRegression(), {})), "gridsearchcv__sample_weight"),
        (CalibratedClassifierCV(LinearSVC()), "sample_weight"),
        (CalibratedClassifierCV(own_models.pipeline()), None),  # it would fit the pipeline unweighted
        (VotingClassifier([("one", own_models.pipeline())], voting="soft"), None),
    ],
)
def test_weights_are_offered_only_where_they_reach_the_classifier(estimator, keyword):
    assert weight_keyword(estimator) == keyword


def test_worker_processes_give_the_same_scores_for_an_unseeded_object(tmp_path):
    study = STUDY | {"model": own_models.unseeded_forest(), "methods": ["dp"]}
    alone, pooled = (run_study(study, tmp_path / str(count), patients(), count) for count in (1, 2))
    assert alone.predictions.equals(pooled.predictions)


def test_a_grid_of_objects_and_kinds_has_plain_labels():
    grid = [LogisticRegression(), LogisticRegression(C=2), "logistic"]
    labels = list(Study.model_validate(STUDY | {"data": "a.csv", "model": grid}).models)
    assert [label[:39] for label in labels] == ["estimator, factory <LogisticRegression "] * 2 + ["logistic"]


MODULE = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
import her_helpers

def build():
    return make_pipeline(FunctionTransformer(her_helpers.prepare), LogisticRegression(C={penalty}))
"""
HELPERS = "def prepare(table):\n    return table[['age']] {operator} 100\n"
FINGERPRINT = """
from equiprog.models.estimator.factories import identify_factory
print(identify_factory("her_model:build").fingerprint)
"""


def test_its_key_follows_its_code_and_parameters(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    patients(300).to_csv(tmp_path / "patients.csv", index=False)
    study = STUDY | {"data": "patients.csv", "model": {"kind": "estimator", "factory": "her_model:build"}}
    (tmp_path / "study.yaml").write_text(json.dumps(study))

    def run(penalty=1, operator="/", restart=True):
        (tmp_path / "her_model.py").write_text(MODULE.format(penalty=penalty))
        (tmp_path / "her_helpers.py").write_text(HELPERS.format(operator=operator))
        for name in ("her_model", "her_helpers") if restart else ():
            sys.modules.pop(name, None)
        record = json.loads((run_study(tmp_path / "study.yaml", tmp_path / "results").folder / "run.json").read_text())
        return record["study"]["model"]["identity"]["fingerprint"], record["models_trained"]

    first, trained = run()
    assert (trained, run()) == (3, (first, 0))
    elsewhere = subprocess.run([sys.executable, "-c", FINGERPRINT], cwd=tmp_path, capture_output=True, text=True)
    assert elsewhere.stdout.strip() == first
    # The file has changed, but the old code still runs. Its models must not pass for the new code's.
    changes = [run(operator="-", restart=False), run(operator="-"), run(penalty=2)]
    assert [count for _, count in changes] == [3, 3, 3]


def test_a_notebooks_functions_count_by_their_code_and_constants():
    def fingerprint(cell):
        names = {"__name__": "__main__"}
        exec(textwrap.dedent(cell), names)
        steps = own_models.make_pipeline(FunctionTransformer(names["prepare"]), LogisticRegression())
        return from_object(steps).identity.fingerprint

    cells = [f"CUT = {cut}\nprepare = lambda table: table {sign} CUT" for cut in (1, 2) for sign in "<>"]
    cells += [
        f"class Options: pass\nUSED = Options()\nUSED.cut = {cut}\nprepare = lambda X: X > USED.cut" for cut in (1, 2)
    ]
    assert len(set(map(fingerprint, cells + cells))) == 6


def test_a_search_over_a_distribution_keeps_its_key_and_a_stack_is_a_classifier():
    def fingerprint(most):
        uniform().rvs()  # moves the global generator, which a distribution holds
        search = RandomizedSearchCV(StackingClassifier([("one", LogisticRegression())]), {"one__C": uniform(0, most)})
        return from_object(search).identity.fingerprint

    assert fingerprint(1) == fingerprint(1) != fingerprint(2)


def test_reading_a_stored_study_imports_nothing_and_neither_does_training_it():
    identity = {"fingerprint": "0" * 32, "title": "", "libraries": "", "takes_weights": True}
    model = {"kind": "estimator", "factory": "wave:open", "identity": identity}
    sys.modules.pop("wave", None)
    study = Study.model_validate(STUDY | {"data": "a.csv", "model": model})
    with pytest.raises(InputError, match="may not import the factory 'wave:open'"):
        factories.unfitted(study.model)
    assert "wave" not in sys.modules


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("estimator", "factory` needs a value"),
        ({"kind": "estimator", "factory": "models.py"}, 'Write "module:function"'),
        ({"kind": "estimator", "factory": "no_such_module:build"}, "working folder or on PYTHONPATH"),
        (factory("prepared"), r"Check that `prepared\(\)` works, with no arguments"),
        (factory("patients"), "a DataFrame, is no scikit-learn classifier"),
        (LinearSVC(), "`CalibratedClassifierCV` adds"),
        # It was given text, and scikit-learn's message quotes a cell.
        (LogisticRegression(), r"`fit` failed with ValueError: could not convert string to float: '…'\. It gets"),
    ],
)
def test_a_bad_model_gets_one_clear_error(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        run_study(STUDY | {"model": model}, tmp_path, data=patients(300))
