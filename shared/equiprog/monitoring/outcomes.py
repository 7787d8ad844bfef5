"""Later patients' outcomes, and the periods in which enough of them are known to be judged.

A death is known sooner than a survival. So a period's first known outcomes are mostly events, and it must wait.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.data.cells.columns import Rows
from equiprog.data.cohort.censoring import censoring_weights
from equiprog.data.cohort.outcome import read_follow_up
from equiprog.data.cohort.repeated import ScoreTimes
from equiprog.data.cohort.status import A_DATE, read_status
from equiprog.data.settings import Alerts, Outcome
from equiprog.errors import InputError
from equiprog.monitoring.periods import Periods

# Even if all these were survivors, the odds would move by far less than the charts look for.
STILL_PENDING = 0.02
# A greater share of unknown outcomes is not taken for lasting loss, unless the baseline had it too.
MOST_LOST, MOST_CENSORED = 0.2, 0.5
FEWEST_STEADY_PERIODS, FEWEST_ROWS = 2, 30


@dataclass(frozen=True)
class LaterOutcomes:
    period: Integers
    known: Mask
    event: Mask  # the class that the model predicts; never where it is not known
    weight: Floats  # for censoring, within its period
    ended: Mask  # by period: it is over, has waited, and has more than its early events
    most_lost: float
    waited: bool  # the user has said how long an outcome takes

    @classmethod
    def read(
        cls, rows: Rows, outcome: Outcome, periods: Periods, strata: Integers, wait: int | None, usually_lost: float
    ) -> Self:
        """Unlike a study's, these may all be of one class, or all unknown. `strata` is attribute × row."""
        status, weight = read_status(rows, outcome), np.ones(len(rows.positions))
        happened, competed = (
            status.among(code for value in values for code in status.synonyms(value))
            for values in (outcome.positive or ["1"], outcome.competing or ())
        )
        known = status.among(range(len(status.known_names)))
        late = known & ~happened
        if outcome.time is not None:
            follow_up = read_follow_up(rows, outcome, known, happened, competed, None)
            known &= ~np.isnan(follow_up.time)
            for members in _by_period(np.flatnonzero(known), periods.of_row) if outcome.weighted else ():
                weight[members] = censoring_weights(follow_up[members], list(strata[:, members]))
            happened, late, known = follow_up.event, known & follow_up.reached_horizon, known & ~follow_up.censored
        has_late, has_unknown = (np.bincount(periods.of_row, mask, len(periods)) > 0 for mask in (late, ~known))
        if wait is None and outcome.positive == (A_DATE,):
            raise InputError(
                f"A blank in {outcome.status_column!r} may be an event that is yet to come. Say with `--wait` how many "
                "days an outcome takes to be known."
            )
        ended = periods.ended(wait or 0) & (has_late | ~has_unknown)
        most_lost = max(MOST_CENSORED if outcome.weighted else MOST_LOST, usually_lost + 2 * STILL_PENDING)
        event = known & (happened != (outcome.predict == "survival"))
        return cls(periods.of_row, known, event, weight, ended, most_lost, wait is not None)

    @classmethod
    def within_window(cls, times: ScoreTimes, alerts: Alerts, periods: Periods, wait: int | None) -> Self:
        """Of repeated scores, whose outcome is an event soon after. So a period waits that long at least."""
        event, days = times.event_within(alerts.window), math.ceil(alerts.window / 24)
        ended = periods.ended(max(wait or 0, days))
        return cls(periods.of_row, np.ones_like(event), event, np.ones(len(event)), ended, 0, True)

    def settled(self, members: Mask) -> Mask:
        """By period: whether no more of a group's outcomes are unknown than stay so for good."""
        rows, unknown = self._counts(np.flatnonzero(members))
        # Among a few patients, all outcomes may be in only because all of them died.
        whole = (rows >= FEWEST_ROWS) & (unknown <= STILL_PENDING * rows)
        return self.ended & (whole | (self._as_usual(rows, unknown) & self._as_usual_overall))

    @cached_property
    def _as_usual_overall(self) -> Mask:
        return self._as_usual(*self._counts(slice(None)))

    def _counts(self, members: Integers | slice) -> tuple[Array, Array]:
        at, count = self.period[members], len(self.ended)
        return np.bincount(at, minlength=count), np.bincount(at[~self.known[members]], minlength=count)

    def _as_usual(self, rows: Array, unknown: Array) -> Mask:
        if self.waited:
            return np.asarray(unknown <= max(self.most_lost, MOST_CENSORED) * rows)
        lost = _lasting_loss(rows[self.ended & (rows > 0)], unknown[self.ended & (rows > 0)])
        return np.asarray(unknown <= _allowed(rows, lost if lost <= self.most_lost else 0))


def _by_period(rows: Integers, period: Integers) -> list[Integers]:
    ordered = rows[np.argsort(period[rows], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(period[ordered])) + 1) if len(rows) else []


def _allowed(rows: Array, lost: float) -> Floats:
    return np.asarray(np.ceil(rows * (lost + STILL_PENDING) + 2 * np.sqrt(rows * lost * (1 - lost))))


def _lasting_loss(rows: Array, unknown: Array) -> float:
    """The unknown share of the oldest periods, if those after them have no more: waiting has stopped lowering it."""
    for count in range(len(rows) // 2, FEWEST_STEADY_PERIODS - 1, -1):
        oldest, following = slice(count), slice(count, 2 * count)
        lost = float(unknown[oldest].sum() / rows[oldest].sum())
        if unknown[following].sum() <= _allowed(rows[following].sum(), lost):
            return lost
    return 0
