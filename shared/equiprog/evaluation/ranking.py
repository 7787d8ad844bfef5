"""Rows in order of risk, and the metrics that no one threshold decides.

Observed values are exact. In the bootstrap of a large sample, neighbouring risks share a level, and a replicate is
the observed value plus the change that the levels show.
"""

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.evaluation.bootstrap import RankedRows, bootstrap_levels
from equiprog.evaluation.calibration import calibration_line
from equiprog.evaluation.metrics import Tally, areas, ratio

# Up to this many distinct risks, each is a level.
MOST_LEVELS = 1024
# Beyond that, levels end at this many even quantiles of each class, and at more in each tail, where the risks are far
# apart and a few rows decide the precision.
QUANTILES, TAIL_QUANTILES = 128, 40


class Ranking:
    def __init__(self, start: Integers, risk: Floats, outcome: Mask, weight: Floats) -> None:
        self._start, self.order = start, np.argsort(risk)
        # In a large sample, putting a column in order is what takes the time.
        weight = weight if (weight == weight[:1]).all() else weight[self.order]
        self.rows = Tally.by_row(risk[self.order], outcome[self.order], weight)
        self.risks = self.rows.merged()

    def bounds(self, firsts: Integers) -> Integers:
        """The first of `rows` at each of these places in `risks`, and then the number of rows."""
        return np.append(np.searchsorted(self.rows.values, self.risks.values[firsts]), len(self.order))

    def replicates(self, totals: Floats, probabilities: bool) -> dict[str, Floats]:
        """`totals` has the replicates of the weight of the events, and of the non-events."""
        if not len(self.order):
            return {}
        firsts = self._levels()
        rows = RankedRows(self._start[self.order], self.rows.events, self.rows.non_events, self.bounds(firsts))
        line = calibration_line(self.risks) if probabilities else None
        risk, terms = self.risks.values, []
        if probabilities:
            terms += [(risk, risk), ((1 - risk) ** 2, risk**2)]
        if line:
            # One step from the observed fit spares a fit for every replicate.
            terms.append(((1 - line.risks) * line.leverage, -line.risks * line.leverage))
        by_level, sums = bootstrap_levels(rows, totals, self._means(terms, firsts))
        found = {name: _moved(value, by_level[name]).clip(0, 1) for name, value in areas(self.risks).items()}
        if probabilities:
            found |= {"observed_expected": ratio(totals[0], sums[0]), "brier": ratio(sums[1], totals.sum(axis=0))}
        return found | ({"calibration_slope": _moved(line.slope, sums[2])} if line else {})

    def _levels(self) -> Integers:
        """The first place of each in `risks`."""
        count = len(self.risks.values)
        if count <= MOST_LEVELS:
            return np.arange(count)
        # Each quantile of a class is a level by itself. So a rare class ties with no row that it did not tie with.
        tail = np.geomspace(1 / count, 0.1, TAIL_QUANTILES)
        shares = np.concatenate([np.linspace(0, 1, QUANTILES + 1).clip(1e-12), tail, 1 - tail])
        running = self.risks.events.cumsum(), self.risks.non_events.cumsum()
        quantiles = np.concatenate([np.searchsorted(weight, shares * weight[-1]) for weight in running])
        firsts = np.union1d(quantiles, np.append(0, quantiles + 1))
        return firsts[firsts < count]

    def _means(self, terms: list[tuple[Floats, Floats]], firsts: Integers) -> Floats:
        """Level × term × class, from each term's values by class and distinct risk."""
        means = np.zeros((len(firsts), len(terms), 2))
        for kind, weight in enumerate((self.risks.events, self.risks.non_events)):
            total = np.add.reduceat(weight, firsts)
            for place, term in enumerate(terms):
                np.divide(np.add.reduceat(weight * term[kind], firsts), total, means[:, place, kind], where=total > 0)
        return means


def _moved(observed: float | None, replicates: Floats) -> Floats:
    return np.asarray((np.nan if observed is None else observed) + (replicates - replicates[0]))
