"""A cohort with series: its encoding, summaries and importance."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl
import pytest

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.series import Series, Stays
from equiprog.errors import InputError
from equiprog.explain.variables import column_variables
from equiprog.methods.neighbours.search import search
from equiprog.models.lstm.network import LSTM, RecurrentNetwork, draw_background_stays, series_values
from tests.helpers.simulated_series import CHANNELS, simulated_ward, ward_cohort

NAN = np.nan


def tiny_cohort():
    """Two training stays and four others, of two hours each. Training pulses are 60, 60, 100, 100."""
    held_out = [[NAN, NAN, 7], [120, 2, 7]]
    values = np.array([[60, 0, 5], [60, 1, 5], [100, 0, 5], [100, 0, 5], *held_out * 4], np.float32)
    measured = np.array([[1, 1, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0], *[[0, 0, 1], [1, 1, 0]] * 4], bool)
    parts = ["train", "train", "validation", "validation", "test", "test"]
    table = pl.DataFrame({"patient": range(6), "sex": "F", "age": [30, 50] * 3, "died": [0, 1] * 3, "part": parts})
    series = Series(Stays(CHANNELS, np.arange(7) * 2, values, measured), np.arange(6), np.full(6, 2), False)
    return ward_cohort(table, series, protocol={"kind": "holdout", "column": "part"}, exclude=["sex"], min_cell=0)


def test_hours_are_encoded_by_what_training_rows_hold():
    cohort = tiny_cohort()
    lines = (
        Cohort.from_arrays(cohort.manifest, cohort.arrays()).inputs(0).time_steps(np.array([0, 5]), np.array([2, 3]))
    )
    # Pulse, three levels, the constant number, three masks, age. Training never has the third level or mask.
    assert lines.tolist() == [
        [-1, 1, 0, 0, 0, 1, 1, 0, -1],
        [-1, 0, 1, 0, 0, 0, 1, 0, -1],
        [0, 0, 0, 0, 0, 0, 0, 0, 1],
        [2, 0, 0, 0, 0, 1, 1, 0, 1],
        [2, 0, 0, 0, 0, 0, 0, 0, 1],
    ]


def test_summaries_are_of_each_rows_own_hours():
    inputs = ward_cohort(*simulated_ward(900, hourly=True)).inputs(0)
    for row in np.random.default_rng(0).choice(len(inputs.series.stay), 100):
        lines = inputs.time_steps(np.array([row]), inputs.series.hours[[row]])
        hourly, static, numbers = lines[:, :8], lines[0, 8:], lines[:, [0, 4]]
        expected = np.concatenate([hourly[-1], hourly.mean(axis=0), numbers.min(axis=0), numbers.max(axis=0), static])
        assert inputs.table.dense(np.array([row]))[0] == pytest.approx(expected, abs=1e-5)


def test_neighbours_are_nearest_over_all_hours_and_the_static_columns_once():
    cohort = ward_cohort(*simulated_ward(150))
    inputs, training = cohort.inputs(0), cohort.training(0)
    lines = inputs.time_steps(training.rows, np.full(len(training.rows), 12)).reshape(len(training.rows), 12, -1)
    flat = np.hstack([lines[:, :, :8].reshape(len(lines), -1), lines[:, 0, 8:]])
    distances = np.linalg.norm(flat[training.outcome, None] - flat[~training.outcome], axis=2)
    found = search("across", inputs, training).distances[training.outcome]
    assert found == pytest.approx(np.sort(distances)[:, :6], rel=1e-4)


def test_the_hours_of_a_stay_cannot_be_split_between_folds():
    with pytest.raises(InputError, match="hours of a stay fall in different folds"):
        ward_cohort(*simulated_ward(60, hourly=True), patient=None)


def test_rows_that_are_left_out_take_their_stays_with_them():
    table, series = simulated_ward(200, hourly=True)
    cohort = ward_cohort(table, series, drop_rows={"sex": ["M"]})
    kept, women = cohort.series, (table["sex"] == "F").to_numpy()
    assert len(kept.stays.values) == np.diff(series.stays.bounds)[np.unique(series.stay[women])].sum()
    before, after = (whole.stays.values[whole.stays.bounds[whole.stay] + whole.hours - 1] for whole in (series, kept))
    np.testing.assert_array_equal(after, before[women])


@pytest.mark.parametrize("hourly", [False, True])
def test_channel_values_add_up_and_approach_shapleys(hourly):
    cohort, random = ward_cohort(*simulated_ward(60, hourly), min_cell=0), np.random.default_rng(0)
    rows, background = cohort.inputs(0, np.array([5, 17, 40])), cohort.inputs(0, cohort.partition(0).training)
    start = LSTM.initial(rows.columns, (6, 5), not hourly, random)
    model, owners = replace(start, output=start.output * 5), column_variables(cohort, 0, by_hour=True)
    assert owners.tolist() == [2, 3, 3, 3, 4, 2, 3, 4, 0, 1, 1]
    network, hours = RecurrentNetwork(model, 12), rows.series.hours.astype(np.int64)

    def score(row, partner, variables):
        explained, other = (
            rows.time_steps(np.array([row]), hours[[row]]),
            background.time_steps(np.array([partner]), hours[[row]]),
        )
        return network.scores_at(
            np.where(np.isin(owners, variables), explained, other), hours[[row]], hours[[row]] - 1
        )[0]

    partners = draw_background_stays(background, hours, random)
    assert (np.diff(background.series.stays.bounds)[background.series.stay[partners]] >= hours[:, None]).all()
    usual = [np.mean([score(row, partner, []) for partner in partners[row]]) for row in range(3)]
    values = series_values(model, background, rows, partners, owners, random)
    assert values.sum(axis=1) == pytest.approx(model.scores(rows) - usual, abs=1e-6)

    exact = np.zeros(5)
    for order in permutations(range(5)):
        exact[list(order)] += np.diff([score(0, 0, order[:count]) for count in range(6)]) / 120
    sampled = series_values(model, background, rows, np.zeros((3, 60), int), owners, random)[0]
    assert np.bincount(owners, sampled) == pytest.approx(exact, abs=0.05 * np.abs(exact).max())
