from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from equiprog.config.study import Study
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training, Validation
from equiprog.errors import InputError
from equiprog.evaluation.selection import validation_metrics
from equiprog.evaluation.threshold_rule import DecisionRule
from equiprog.models.base import TrainingData
from equiprog.models.grid import read_grid
from equiprog.models.lightgbm import REPEATABLE, LightGBMSettings, Trees
from equiprog.models.logistic.settings import LogisticSettings
from equiprog.models.mlp.settings import MLPSettings
from equiprog.models.registry import MODEL_KINDS
from equiprog.models.trained import TrainedModel
from equiprog.store.directory import DirectoryStore
from tests.helpers.training import fit

RANDOM = np.random.default_rng(0)
# Code 4 is an unseen level.
INPUTS = TableInputs(
    RANDOM.normal(size=(1500, 3)).astype(np.float32), RANDOM.integers(5, size=(1500, 1), dtype=np.int32), 4
)
MATRIX = INPUTS.dense(np.arange(1500))
OUTCOME = RANDOM.random(1500) < 1 / (1 + np.exp(1.5 - MATRIX @ [1.5, -1, 0, 1, 0, -1, 0]))
REAL = Training(np.arange(1000), OUTCOME[:1000], RANDOM.uniform(1, 2, 1000))
EVENTS = np.flatnonzero(REAL.outcome)
COPIED = REAL.with_copies(EVENTS)
BLENDED = REAL.with_blends(EVENTS, EVENTS[::-1], RANDOM.uniform(-0.1, 1.1, len(EVENTS)))
VALIDATION = Validation(np.arange(1000, 1500), OUTCOME[1000:], np.ones(500))


def data(training):
    return TrainingData(INPUTS, training, VALIDATION.rows, np.random.default_rng(0), np.random.default_rng(1))


def fitted(model, training):
    return fit(model, data(training), VALIDATION, np.ones(500, bool), DecisionRule())


def written_out(training):
    partner, share = training.blend or (training.rows, np.zeros(len(training.rows)))
    return MATRIX[training.rows] + share[:, None] * (MATRIX[partner] - MATRIX[training.rows])


@pytest.mark.parametrize("training", [COPIED, BLENDED])
@pytest.mark.parametrize(
    "kind", [name for name, kind in MODEL_KINDS.items() if not (kind.reads_series or kind.reads_raw_features)]
)
def test_every_kind_for_tables_learns_repeatably_and_is_stored_at_its_chosen_epoch(kind, training, tmp_path):
    store = DirectoryStore(tmp_path)
    for key in "first", "second":
        fitted(read_grid(kind), training).save(store, key)
    assert store.get("first") == store.get("second")
    model = TrainedModel.load(store, "first")
    scores = model.predictor.scores(INPUTS)[1000:]
    assert roc_auc_score(VALIDATION.outcome, scores) > 0.8
    chosen = model.manifest.history[model.manifest.epoch - 1]
    assert validation_metrics(VALIDATION, scores, model.decision, np.ones(500, bool)) == chosen


@pytest.mark.parametrize("training", [COPIED, BLENDED])
def test_logistic_equals_scikit_learn_on_the_dense_matrix(training):
    reference = LogisticRegression(C=1 / 30, tol=1e-10).fit(written_out(training), training.outcome, training.weight)
    scores = fitted(LogisticSettings(penalty=30), training).predictor.scores(INPUTS)
    np.testing.assert_allclose(scores, reference.predict_proba(MATRIX)[:, 1], atol=2e-3)


@pytest.mark.parametrize(
    ("rows", "numbers", "levels", "penalty"),
    [(300, 0, 40, 1), (2000, 37, 0, 1e-6), (100, 400, 3, 1), (100, 400, 3, 0.01), (17, 0, 0, 1), (500, 5, 9, 1e6)],
)
def test_logistic_comes_close_to_the_least_loss_on_any_table(rows, numbers, levels, penalty):
    random = np.random.default_rng(1)
    # Correlated, off centre and on many scales, as summaries of series are. Column-major, as a data frame is.
    values = (random.normal(1, 1, (rows, numbers)) + random.normal(size=(rows, 1))) * random.lognormal(size=numbers)
    inputs = TableInputs(np.asfortranarray(values), random.integers(levels + 1, size=(rows, min(levels, 1))), levels)
    matrix = np.column_stack([inputs.dense(np.arange(rows)), np.zeros(rows)]).astype(float)
    outcome = matrix @ random.normal(0, 0.1, matrix.shape[1]) + random.logistic(size=rows) > 0.5
    training = Training(np.arange(rows), outcome, np.ones(rows))
    (epoch,) = (
        MODEL_KINDS["logistic"]
        .predictor()
        .train(LogisticSettings(penalty=penalty), TrainingData(inputs, training, training.rows, None, None))
    )
    best = LogisticRegression(C=1 / penalty, solver="newton-cg", tol=1e-9).fit(matrix, outcome)

    def loss(scores, slopes):
        return log_loss(outcome, scores, normalize=False) + penalty / 2 * (slopes**2).sum()

    least = loss(best.predict_proba(matrix)[:, 1], best.coef_)
    assert loss(epoch.scores, epoch.snapshot().coefficients[:-1]) == pytest.approx(least, abs=0.25)


def test_each_epoch_of_lightgbm_is_ten_more_of_its_own_trees():
    reference = lightgbm.LGBMClassifier(n_estimators=25, num_leaves=7, learning_rate=0.1, n_jobs=1, verbosity=-1)
    reference.fit(written_out(COPIED), COPIED.outcome, sample_weight=COPIED.weight)
    epochs = (
        MODEL_KINDS["lightgbm"].predictor().train(LightGBMSettings(trees=25, leaves=7, learning_rate=0.1), data(COPIED))
    )
    for trees, epoch in zip([10, 20, 25], epochs, strict=True):
        expected = reference.booster_.predict(MATRIX[1000:], num_iteration=trees, num_threads=1)
        np.testing.assert_allclose(epoch.scores, expected, atol=1e-6)
        np.testing.assert_allclose(epoch.snapshot().scores(INPUTS)[1000:], expected, atol=1e-6)


@pytest.mark.parametrize("before", ["ones", "varied"])
def test_lightgbm_grows_its_next_trees_on_changed_weights(before):
    ones, varied = np.ones(1000), np.where(REAL.outcome, 5, 1) * REAL.weight
    first, second = (ones, varied) if before == "ones" else (varied, ones)
    training = replace(REAL, weight=first.copy())
    epochs = Trees.train(LightGBMSettings(trees=20, leaves=7), data(training))
    next(epochs)
    training.weight[:] = second
    parameters, reference = REPEATABLE | {"objective": "binary", "num_leaves": 7, "learning_rate": 0.05}, None
    for weight in first, second:
        dataset = lightgbm.Dataset(MATRIX[:1000], REAL.outcome, weight=weight)
        reference = lightgbm.train(parameters, dataset, 10, init_model=reference)
    np.testing.assert_allclose(next(epochs).scores, reference.predict(MATRIX[1000:], num_threads=1), atol=1e-6)


def test_lightgbm_with_too_few_rows_to_split_gives_the_event_rate():
    few = REAL.take(np.arange(30))
    model = fitted(LightGBMSettings(), few)
    assert len(model.manifest.history) == 1
    np.testing.assert_allclose(model.predictor.scores(INPUTS), np.average(few.outcome, weights=few.weight), rtol=1e-6)


def study_with(model):
    return Study.model_validate({"data": "a.csv", "outcome": "died", "groups": ["sex"], "model": model})


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        ({"hidden": [30, 10]}, [""]),
        ({"dropout": [0.1, "0.1"]}, [""]),
        ({"dropout": [0.1, 0.2]}, ["dropout 0.1", "dropout 0.2"]),
        (
            {"hidden": [[30, 10], [5, 5, 5]], "epochs": [1, 2]},
            ["hidden 30-10, epochs 1", "hidden 30-10, epochs 2", "hidden 3×5, epochs 1", "hidden 3×5, epochs 2"],
        ),
        ({"kind": ["mlp", "lightgbm"]}, ["mlp", "lightgbm"]),
        (
            ["logistic", {"kind": "lightgbm", "leaves": [7, 31]}],
            ["logistic", "lightgbm, leaves 7", "lightgbm, leaves 31"],
        ),
    ],
)
def test_a_grid_labels_what_differs_and_survives_a_message(model, labels):
    study = study_with(model)
    assert list(study.models) == labels
    assert Study.model_validate_json(study.model_dump_json()).models == study.models


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("lightgmb", "Did you mean 'lightgbm'"),
        ({"kind": "logistic", "hidden": [5]}, "Unknown key 'hidden'"),
        ({"dropout": [0.1, 2]}, r"model\.dropout\n"),
        ({"dropout": []}, "empty"),
        ([{"dropout": []}, "logistic"], "empty"),
        ([], "empty"),
        (7, "Write a kind"),
        ({"epochs": list(range(1, 1000)), "batch": list(range(1, 1000))}, "200 models at most"),
    ],
)
def test_a_wrong_model_is_named(model, message):
    with pytest.raises(ValidationError, match=message):
        study_with(model)


def test_the_sweep_is_the_papers_27_architectures_with_the_studys_other_settings():
    models = study_with({"epochs": 3}).swept().models
    assert len(models) == 27
    assert models["hidden 10×30, dropout 0.2"] == MLPSettings(hidden=[30] * 10, dropout=0.2, epochs=3)
    with pytest.raises(InputError, match="single `mlp`"):
        study_with("logistic").swept()
