"""Follow-up to a horizon: the cumulative incidence, and the probability of not yet being censored."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask


@dataclass(frozen=True)
class FollowUp:
    """Each mask means before the horizon; a row in none was followed to it."""

    time: Floats
    event: Mask
    competing: Mask
    censored: Mask
    weight: Floats | None = None  # survey weights

    def __getitem__(self, rows: Integers | Mask) -> "FollowUp":
        weight = None if self.weight is None else self.weight[rows]
        return FollowUp(self.time[rows], self.event[rows], self.competing[rows], self.censored[rows], weight)

    @property
    def reached_horizon(self) -> Mask:
        return ~(self.event | self.competing | self.censored)

    @property
    def _weight(self) -> Floats:
        return np.ones(len(self.time)) if self.weight is None else self.weight

    @property
    def step(self) -> Integers:
        """Each row's place among the distinct times. All who reached the horizon share the last."""
        return np.unique(np.where(self.reached_horizon, np.inf, self.time), return_inverse=True)[1]

    def _counts(self) -> tuple[Integers, Array, Array, Array]:
        """Each row's step, then by step the rows at risk, the events of any cause and the rows censored."""
        step, weight = self.step, self._weight
        at_risk = np.bincount(step, weight)[::-1].cumsum()[::-1]
        events, censored = (np.bincount(step, weight * rows) for rows in (self.event | self.competing, self.censored))
        return step, at_risk, events, censored

    def incidence(self) -> float | None:
        """By Aalen-Johansen, which is Kaplan-Meier if nothing competes. Unknown if follow-up ends too early."""
        step, at_risk, events, censored = self._counts()
        if censored[-1]:
            return None
        event_free = np.append(1.0, (1 - events / at_risk).cumprod()[:-1])
        # Rounding can take the sum past 1.
        return min(1.0, float(((event_free / at_risk)[step] * self._weight)[self.event].sum()))

    def inverse_probabilities(self) -> Floats:
        """1 / P(not yet censored), just before each row's own time. At a tie, events of any cause come first."""
        step, at_risk, events, censored = self._counts()
        staying = 1 - censored[:-1] / (at_risk[:-1] - events[:-1])
        return np.append(1.0, 1 / staying.cumprod())[step]
