"""What every kind of model must do. A new kind is tested by being in the registry."""

from dataclasses import replace

import numpy as np
import pytest

from equiprog.data.groups import EVERYONE
from equiprog.explain.variables import measure_importance
from equiprog.models.base import TrainingData
from equiprog.models.grid import read_grid
from equiprog.models.registry import MODEL_KINDS, kind_name
from tests.helpers.simulated_series import simulated_ward, ward_cohort

# The user's own estimator has no defaults and reads no series, so it has test_own_estimator.py.
every_kind = pytest.mark.parametrize(
    "name", [name for name, kind in MODEL_KINDS.items() if not kind.reads_raw_features]
)


@pytest.fixture(scope="module")
def cohort():
    """Series, so that every kind can read it. Only the pulse matters."""
    return ward_cohort(*simulated_ward(600, hours=4), protocol={"kind": "holdout", "repeats": 1})


def epochs_of(name, cohort, training=None):
    model, streams = MODEL_KINDS[name](), (np.random.default_rng(0), np.random.default_rng(1))
    model.check(cohort)
    data = TrainingData(cohort.inputs(0), training or cohort.training(0), cohort.validation(0).rows, *streams)
    return model.predictor().train(model, data)


def last_predictor(name, cohort):
    return [epoch.snapshot() for epoch in epochs_of(name, cohort)][-1]


@every_kind
def test_its_name_alone_gives_its_settings(name):
    model = read_grid(name)
    assert (type(model), model.kind) == (MODEL_KINDS[name], name)
    assert model.description.endswith(".")
    assert model.cost_per_row >= 1


@every_kind
def test_the_same_streams_give_the_same_epochs_and_the_rows_are_left_alone(name, cohort):
    training = cohort.training(0)
    first, second = ([epoch.scores.copy() for epoch in epochs_of(name, cohort, training)] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_equal(vars(training), vars(cohort.training(0)))
    assert 0 <= np.min(first) < np.max(first) <= 1


@every_kind
def test_a_stored_snapshot_keeps_its_epochs_scores(name, cohort):
    epochs = epochs_of(name, cohort)
    first = next(epochs)
    scores, snapshot = first.scores.copy(), first.snapshot()
    next(epochs, None)
    assert kind_name(snapshot) == name
    assert not {"scores", "risks"} & set(snapshot.arrays())
    restored = MODEL_KINDS[name].predictor().from_arrays(snapshot.arrays())
    assert restored.scores(cohort.inputs(0, cohort.validation(0).rows)) == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize("name", [name for name, kind in MODEL_KINDS.items() if kind.rereads_weights])
def test_weights_changed_in_place_count_from_the_next_epoch(name, cohort):
    def second_epoch(event_weight):
        training = cohort.training(0)
        training = replace(training, weight=training.weight.copy())
        epochs = epochs_of(name, cohort, training)
        next(epochs)
        training.weight[training.outcome] *= event_weight
        return next(epochs).scores.mean()

    assert second_epoch(0.05) < second_epoch(1) < second_epoch(20)


@every_kind
def test_its_explainer_finds_the_variable_that_matters(name, cohort):
    (whole,) = measure_importance(cohort, [last_predictor(name, cohort)], [EVERYONE], 0)
    assert max(whole.variables, key=lambda variable: variable.shap_sum).variable == "pulse"
