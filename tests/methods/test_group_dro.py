import numpy as np
import polars as pl
import pytest

from equiprog import run_study
from equiprog.data.groups import Membership
from equiprog.data.partition import Training
from equiprog.demo import simulate_cohort
from equiprog.methods.correction import Task
from equiprog.methods.group_dro import GroupDro


def reweighting(outcome, *attributes, weight=None):
    rows = np.arange(len(outcome))
    training = Training(rows, np.array(outcome, bool), np.array(weight or [1] * len(rows), float))
    groups = Membership({str(place): "ab" for place in range(len(attributes))}, np.array(attributes))
    return GroupDro().reweighting(Task(training, rows >= 0, 1, np.random.default_rng(0), groups=groups))


def test_a_groups_share_grows_by_e_to_its_mean_loss():
    # Three groups hold 2/4, 1/4 and 1/4 of the rows. Their outcomes get a chance of 1/2, 1/2 and 1/4, so e to their
    # losses is 2, 2 and 4. The shares become 2:1:2, and after a second such epoch 2:1:4, of a total weight of 4.
    weights_after, scores = reweighting([0, 0, 0, 1], [0, 0, 1, 1]), np.array([0.5, 0.5, 0.5, 0.25])
    assert weights_after(scores) == pytest.approx(np.array([1, 1, 1, 2]) * 4 / 5)
    assert weights_after(scores) == pytest.approx(np.array([1, 1, 1, 4]) * 4 / 7)


def test_equal_losses_keep_the_censoring_weights():
    weights_after = reweighting([0, 1, 0, 1], [0, 0, 1, 1], [0, 1, 1, 1], weight=[1, 2, 3, 4])
    assert weights_after(np.full(4, 0.5)) == pytest.approx([1, 2, 3, 4])


def test_two_attributes_give_the_mean_of_their_weights():
    outcome, first, second, scores = [0, 0, 1, 1], [0, 1, 0, 1], [0, 0, 0, 1], np.array([0.1, 0.6, 0.3, 0.8])
    alone = [reweighting(outcome, codes)(scores) for codes in (first, second)]
    assert reweighting(outcome, first, second)(scores) == pytest.approx(np.mean(alone, axis=0))


def test_it_lowers_the_worst_groups_loss_and_refuses_a_model_without_epochs(tmp_path):
    study = {
        "outcome": "died",
        "groups": ["group"],
        "targets": [],
        "methods": ["group-dro"],
        "protocol": {"folds": 3},
        "model": [{"kind": "mlp", "epochs": 6}, "logistic"],
        "explain": False,
    }
    patients = simulate_cohort(4000)
    tested = run_study(study, tmp_path, data=patients).predictions.join(patients.with_row_index("row"), on="row")
    loss = -pl.when(outcome=1).then("score").otherwise(1 - pl.col("score")).log()
    by_group = tested.filter(model="mlp").group_by("method", "group", "outcome").agg(loss=loss.mean())
    worst = dict(by_group.group_by("method").agg(pl.max("loss")).rows())
    assert worst["group-dro"] < worst["original"] / 2
    (note,) = pl.read_csv(tmp_path / "selection.csv").filter(model="logistic", method="group-dro")["note"]
    assert note == "not applicable, because it changes weights between epochs, which `logistic` does not allow"
