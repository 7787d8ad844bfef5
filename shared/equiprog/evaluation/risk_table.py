"""Test rows summed by outcome, flag and level of risk, so that the rest of the cohort is the whole less a group."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.evaluation.calibration import LOWEST_RISK, calibration_line, logit
from equiprog.evaluation.metrics import Tally
from equiprog.evaluation.sample import Sample

# Beyond this many distinct risks, neighbours share a level. That moves an AUC in its fourth decimal at most.
MOST_LEVELS = 2**11
# Of a table's cells, which are outcome × flag × level.
EVENT, FLAG = np.array([0.0, 1.0]).reshape(2, 1, 1), np.array([0.0, 1.0]).reshape(1, 2, 1)


class Quantity(IntEnum):
    """What varies by chance from row to row."""

    EVENT_FLAG = 0
    NON_EVENT_FLAG = 1
    EVENT_RANK = 2
    NON_EVENT_RANK = 3
    OUTCOME = 4


class Residuals(NamedTuple):
    """Of one quantity, by cell."""

    value: Floats  # less what the whole cohort leads one to expect
    scale: Floats  # in proportion to its standard deviation; 0 where the row has no part in the quantity


@dataclass(frozen=True)
class RiskTable:
    weight: Floats  # by cell
    squared: Floats  # the sum of the squared weights
    repeated: Floats  # the same, of the rows whose patient has several
    by_patient: Floats  # quantity × (value, scale) × patient with several rows: their weighted residuals
    expected: float  # the events that the risks add up to

    def __sub__(self, part: "RiskTable") -> "RiskTable":
        pairs = (self.weight, part.weight), (self.squared, part.squared), (self.repeated, part.repeated)
        # Weights that are summed in another order leave rounding errors, which would pass for rows.
        weight, squared, repeated = ((whole - cell) * (whole - cell > 1e-9 * whole) for whole, cell in pairs)
        return RiskTable(weight, squared, repeated, self.by_patient - part.by_patient, self.expected - part.expected)


class CohortTable:
    """A whole cohort's rows, ready to be summed for any group. It must have both classes."""

    def __init__(self, sample: Sample) -> None:
        distinct = np.unique(sample.risk, return_counts=True)[0]  # with counts NumPy sorts, and does not hash
        edges = distinct[:: -(-len(distinct) // MOST_LEVELS)]
        level, self._sample = np.searchsorted(edges, sample.risk, side="right") - 1, sample
        self.probabilities, self._shape = sample.threshold_probability is not None, (2, 2, len(edges))
        self._cell = ((2 * sample.outcome + sample.flagged) * len(edges) + level).astype(np.int32)
        weight, squared = (self._summed(self._cell, sample.weight**power) for power in (1, 2))
        self.risks: Floats = np.bincount(level, sample.weight * sample.risk) / weight.sum(axis=(0, 1))
        self.recalibrated = self._recalibrated(weight)
        self.residuals = self._residuals(weight, squared)
        several = np.bincount(sample.start) > 1
        self._patient = np.where(several, several.cumsum() - 1, -1).astype(np.int32)[sample.start]
        self._patients = int(several.sum())
        self.whole = self.table(slice(None))

    def table(self, rows: Integers | slice) -> RiskTable:
        cell, weight, patient = self._cell[rows], self._sample.weight[rows], self._patient[rows]
        sums = self._summed(cell, weight), self._summed(cell, weight**2)
        expected, several = float((weight * self._sample.risk[rows]).sum()), patient >= 0
        cell, weight, patient = cell[several], weight[several], patient[several]
        by_patient = np.empty((len(Quantity), 2, self._patients))
        for quantity, residuals in enumerate(self.residuals):
            for place, values in enumerate(residuals):
                by_patient[quantity, place] = np.bincount(patient, weight * values.take(cell), self._patients)
        return RiskTable(*sums, self._summed(cell, weight**2), by_patient, expected)

    def tally(self, weight: Floats) -> Tally:
        non_events, events = weight.sum(axis=1)
        return Tally(self.risks, events, non_events)

    def predicted(self, table: RiskTable, risks: Floats) -> Floats:
        """The weights that its cells would have if these risks were right."""
        return np.asarray(table.weight.sum(axis=0) * np.where(EVENT, risks, 1 - risks))

    def effective_size(self, table: RiskTable, quantity: Quantity) -> float:
        """How many independent, unweighted rows would vary as much. It is Kish's if a patient's rows all agree."""
        if not (rows := (table.weight * (self.residuals[quantity].scale > 0)).sum()):
            return 0
        # Outcomes of known risk vary less than those of one common rate.
        rate = (table.weight * self.recalibrated).sum() / rows
        each = rate * (1 - rate) if quantity is Quantity.OUTCOME else 1
        return float(rows**2 * each / self._variance(table, quantity))

    def design_effect(self, table: RiskTable) -> float:
        """The variance of its calibration slope, over what that would be if each unit of weight were a patient."""
        logits = np.broadcast_to(logit(self.risks.clip(LOWEST_RISK, 1 - LOWEST_RISK)), self._shape)
        independent = table.weight * self.recalibrated * (1 - self.recalibrated)
        weighted = table.squared * self.residuals[Quantity.OUTCOME].scale ** 2
        # The lowest and highest risks decide a slope, and a survey may give just those the largest weights.
        leverage = (logits - np.average(logits, weights=independent)) ** 2
        at_extremes = np.average(leverage, weights=weighted) / np.average(leverage, weights=independent)
        return float(self._variance(table, Quantity.OUTCOME) / independent.sum() * max(at_extremes, 1))

    def _variance(self, table: RiskTable, quantity: Quantity) -> float:
        # A small group says little about its own correlation, and the cohort's may be too low for it.
        correlation = max(self._correlations[quantity], self._correlation(table, quantity) or 0)
        alone = (table.squared * self.residuals[quantity].scale ** 2).sum()
        inflation = max(1, *(self._inflation(rows, quantity) for rows in (table, self.whole)))
        return float(inflation * alone + correlation * self._pairs(table, quantity))

    def _inflation(self, table: RiskTable, quantity: Quantity) -> float:
        """Kish's size is too large by this factor where the heavy rows are the unusual ones, such as missed events."""
        value, scale = self.residuals[quantity]
        if quantity is Quantity.OUTCOME:  # its scale follows the risk already
            return 1
        squares = (scale * (value - (table.weight * value).sum() / (table.weight * scale).sum())) ** 2
        heavy, usual = ((weight * squares).sum() / (weight * scale).sum() for weight in (table.squared, table.weight))
        return float(heavy / usual) if usual > 1e-12 else 1

    @cached_property
    def _correlations(self) -> list[float]:
        found = (self._correlation(self.whole, quantity) for quantity in Quantity)
        return [1 if correlation is None else correlation for correlation in found]

    def _correlation(self, table: RiskTable, quantity: Quantity) -> float | None:
        """Between two rows of one patient. None where nothing varies, or no patient has two."""
        if (pairs := self._pairs(table, quantity)) <= 0:
            return None
        (value, scale), (values, scales) = self.residuals[quantity], table.by_patient[quantity]
        mean = (table.weight * value).sum() / (table.weight * scale).sum()
        squares = (value - mean * scale) ** 2
        variance = (table.squared * squares).sum() / (table.squared * scale**2).sum()
        covariance = (((values - mean * scales) ** 2).sum() - (table.repeated * squares).sum()) / pairs
        return float(np.clip(covariance / variance, 0, 1)) if variance > 1e-12 else None

    def _pairs(self, table: RiskTable, quantity: Quantity) -> float:
        """The weight of the pairs of rows that share a patient."""
        alone = (table.repeated * self.residuals[quantity].scale ** 2).sum()
        pairs = (table.by_patient[quantity, 1] ** 2).sum() - alone
        return float(pairs) if pairs > 1e-9 * max(alone, 1) else 0

    def _summed(self, cell: Integers, values: Floats) -> Floats:
        return np.bincount(cell, values, np.prod(self._shape)).astype(np.float64).reshape(self._shape)

    def _recalibrated(self, weight: Floats) -> Floats:
        """The risks less the whole cohort's miscalibration, which is no group's case mix."""
        rate = float(weight[1].sum() / weight.sum())
        line = calibration_line(self.tally(weight), min(LOWEST_RISK, rate / 100)) if self.probabilities else None
        return line.risks if line else np.full(len(self.risks), rate)

    def _residuals(self, weight: Floats, squared: Floats) -> list[Residuals]:
        """In the order of `Quantity`."""
        ranks = [(rows.cumsum() - rows / 2) / rows.sum() for rows in weight.sum(axis=1)]
        found = []
        for values, rows in (FLAG, EVENT), (FLAG, 1 - EVENT), (ranks[0], EVENT), (ranks[1], 1 - EVENT):
            found.append((rows * (values - (weight * rows * values).sum() / (weight * rows).sum()), rows))
        # Censoring weights depend on the outcome, so the rows that remain misstate the variance of those that began.
        # The classes' weights are compared at like risks, since a survey's weights may follow the risk alone.
        risk, alike = self.recalibrated, np.abs(EVENT - self.recalibrated)
        non_event, event = (squared * alike).sum(axis=(1, 2)) / (weight * alike).sum(axis=(1, 2))
        censoring = ((1 - risk) * event + risk * non_event) / (risk * event + (1 - risk) * non_event)
        found.append((EVENT - risk, np.sqrt(risk * (1 - risk) * censoring)))
        return [Residuals(*(np.broadcast_to(part, self._shape).copy() for part in parts)) for parts in found]
