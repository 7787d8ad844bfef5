"""Inverse probability of censoring weights: rows with a known outcome stand in for those censored early."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask

# A stratum with fewer rows followed to the horizon would put all its weight on a handful of patients.
FEWEST_FOLLOWED = 10


@dataclass(frozen=True)
class FollowUp:
    """`event` and `censored` both mean before the horizon; a row with neither was followed to it."""

    time: Floats
    event: Mask
    censored: Mask

    def __getitem__(self, rows: Integers | Mask) -> "FollowUp":
        return FollowUp(self.time[rows], self.event[rows], self.censored[rows])

    def _counts(self) -> tuple[Integers, Array, Array, Array]:
        """Each row's step, then by step the rows at risk, the events and the rows censored."""
        step = np.unique(np.where(self.event | self.censored, self.time, np.inf), return_inverse=True)[1]
        at_risk = np.bincount(step)[::-1].cumsum()[::-1]
        return step, at_risk, np.bincount(step, self.event), np.bincount(step, self.censored)

    def incidence(self) -> float | None:
        """One minus the Kaplan-Meier survival at the horizon; unknown if follow-up ends before it."""
        _, at_risk, events, censored = self._counts()
        return None if censored[-1] else float(1 - np.prod(1 - events / at_risk))

    def inverse_probabilities(self) -> Floats:
        """1 / P(not yet censored), just before each row's own time. At a tie, events come first."""
        step, at_risk, events, censored = self._counts()
        staying = 1 - censored[:-1] / (at_risk[:-1] - events[:-1])
        return np.append(1.0, 1 / staying.cumprod())[step]


def censoring_weights(follow_up: FollowUp, attributes: list[Integers]) -> Floats:
    """Kaplan-Meier weights within strata, split by one attribute after another while the rows allow.

    The attribute that says most about who is censored goes first, so the order in the study does not matter.
    """
    weights = follow_up.inverse_probabilities()
    if not attributes or not follow_up.censored.any():
        return weights
    first = int(np.argmax([_between_group_squares(follow_up.censored, groups) for groups in attributes]))
    groups, others = attributes[first], attributes[:first] + attributes[first + 1 :]
    followed = np.bincount(groups[~follow_up.event & ~follow_up.censored])
    for group in np.flatnonzero(followed >= FEWEST_FOLLOWED):
        rows = np.flatnonzero(groups == group)
        weights[rows] = censoring_weights(follow_up[rows], [other[rows] for other in others])
    return weights


def _between_group_squares(censored: Mask, groups: Integers) -> float:
    """The sum of squares, up to a constant."""
    return float((np.bincount(groups, censored) ** 2 / np.maximum(np.bincount(groups), 1)).sum())
