import math

import numpy as np
import pytest

from equiprog.data.readers.discretise import discretise
from equiprog.data.series import Channel

CHANNELS = [Channel(name=name) for name in "abc"]


def test_an_hour_ends_with_its_last_moment_and_its_last_value_carries_on():
    hours, values = np.array([0, 1, 1.5, 2.0000001, 4, 4.01]), np.array([1.0, 2, 3, 4, 5, 6])
    stays = discretise(CHANNELS, np.array([4]), np.zeros(6, int), hours, [(0, values)], normal={"b": 7})
    assert stays.values[:, 0].tolist() == [2, 4, 4, 5]
    assert stays.measured.T.tolist() == [[True, True, False, True], [False] * 4, [False] * 4]
    assert stays.values[:, 1].tolist() == [7] * 4
    assert np.isnan(stays.values[:, 2]).all()


@pytest.mark.parametrize("seed", range(10))
def test_it_agrees_with_a_plain_loop_whatever_the_order_of_the_rows(seed):
    random = np.random.default_rng(seed)
    lengths, stay, channel = random.integers(6, size=8), random.integers(8, size=120), random.integers(3, size=120)
    hours, values = random.integers(-2, 14, 120) / 2, np.where(random.random(120) < 0.2, np.nan, np.arange(120))
    expected, measured = [], []
    for number, length in enumerate(lengths):
        for hour in range(1, length + 1):
            for place in range(3):
                rows = np.flatnonzero(
                    (stay == number) & (channel == place) & (hours >= 0) & (hours <= hour) & (values >= 0)
                )
                latest = max(rows, key=lambda row: (hours[row], row), default=None)
                expected.append(np.nan if latest is None else values[latest])
                measured.append(latest is not None and max(1, math.ceil(hours[latest])) == hour)
    stays = discretise(CHANNELS, lengths, stay, hours, [(channel, values)])
    np.testing.assert_array_equal(stays.values.ravel(), expected)
    assert stays.measured.ravel().tolist() == measured
