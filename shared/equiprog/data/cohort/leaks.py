"""Target leakage: single features that predict the outcome too well. It can stop a study, but selects nothing."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from equiprog.arrays import Array, Integers, Mask
from equiprog.auc import auc_from_counts
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import MISSING
from equiprog.data.partition import TEST

LEAKING_AUC, DOUBTFUL_AUC = 0.95, 0.85
# Values that almost only the rarer class has, if they cover this much of it.
MARKING_PURITY, MARKING_RATIO, MARKED_SHARE = 0.9, 50, 0.2
# Values that the rarer class almost never has, if they cover this much of the other.
CLEARING_RATE, CLEARED_SHARE = 0.01, 0.75
FEWEST_OF_A_CLASS, MOST_OF_A_CLASS = 10, 20_000
# Numbers with so few values may be codes, whose order means nothing.
MOST_CODES = 30


class Suspicion(IntEnum):
    NONE = 0
    DOUBT = 1
    LEAK = 2


@dataclass(frozen=True)
class Suspect:
    column: str
    suspicion: Suspicion
    how: str


def suspects(cohort: Cohort) -> list[Suspect]:
    """Under a holdout, test rows are not looked at. An audit has no others, and trains nothing."""
    manifest, untested = cohort.manifest, cohort.part != TEST
    if not (manifest.number_names or manifest.levels):
        return []
    rows = np.arange(len(untested)) if manifest.cross_validated or not untested.any() else np.flatnonzero(untested)
    check = LeakCheck.from_rows(rows, cohort.outcome[rows], cohort.patient[rows])
    if check is None:
        return []
    numbers = zip(manifest.number_names, cohort.numbers[check.rows].T, strict=False)
    codes = zip(manifest.levels.items(), cohort.codes[check.rows].T, strict=False)
    found = [
        *(check.of_numbers(name, values) for name, values in numbers),
        *(check.of_labels(name, levels, column_codes) for (name, levels), column_codes in codes),
    ]
    return [suspect for suspect in found if suspect.suspicion]


@dataclass(frozen=True)
class LeakCheck:
    """A sample of each class, on which columns are checked. A `table` counts it by class × half × level."""

    rows: Integers
    cell: Integers  # 2 × class + half, by row. Patients are split into halves for two-fold cross-validation.
    rare_share: float  # among all rows

    @classmethod
    def from_rows(cls, rows: Integers, outcome: Mask, patient: Integers) -> "LeakCheck | None":
        rare = outcome if 2 * outcome.sum() <= len(outcome) else ~outcome
        if rare.sum() < FEWEST_OF_A_CLASS:
            return None
        half = np.zeros(patient.max() + 1, np.bool_)
        half[np.argsort(np.bincount(patient, rare), kind="stable")[::2]] = True
        random = np.random.default_rng(0)
        taken = np.concatenate([random.permutation(np.flatnonzero(mask))[:MOST_OF_A_CLASS] for mask in (rare, ~rare)])
        return cls(rows[taken], 2 * ~rare[taken] + half[patient[taken]], float(rare.mean()))

    def of_numbers(self, column: str, values: Array) -> Suspect:
        # Missing values sort last, and may belong at either end. As NaN they would slow the sort.
        distinct, codes = np.unique(np.fmin(values, np.inf), return_inverse=True)
        table, has_missing = self._table(codes), distinct[-1] == np.inf
        counts = table.sum(axis=1)
        orders = [counts, np.hstack([counts[:, -1:], counts[:, :-1]])] if has_missing else [counts]
        aucs = [auc_from_counts(*order) for order in orders]
        by_order = _suspicion_of(max(0.5 + abs(auc - 0.5) for auc in aucs if auc is not None))
        by_levels = self._by_levels(table, unordered=len(distinct) <= MOST_CODES)
        return self._suspect(column, max(by_order, by_levels), table, has_missing)

    def of_labels(self, column: str, levels: list[str], codes: Integers) -> Suspect:
        table = self._table(codes)
        return self._suspect(column, self._by_levels(table), table, levels[table.shape[2] - 1] == MISSING)

    def _table(self, codes: Integers) -> Array:
        levels = int(codes.max()) + 1
        return np.bincount(self.cell * levels + codes, minlength=4 * levels).reshape(2, 2, levels).astype(np.float64)

    def _suspect(self, column: str, by_value: Suspicion, table: Array, has_missing: bool) -> Suspect:
        """Missing values, if there are any, are the last level."""
        by_missing = Suspicion.NONE
        if has_missing and table.shape[2] > 1:
            by_missing = self._by_levels(np.add.reduceat(table, [0, table.shape[2] - 1], axis=2))
        return Suspect(
            column, max(by_missing, by_value), "by its value" if by_value > by_missing else "by being missing"
        )

    def _by_levels(self, table: Array, unordered: bool = True) -> Suspicion:
        rare, common = table.sum(axis=1)
        all_rare, all_common = rare.sum(), common.sum()
        rare_share, common_share, sampled = rare / all_rare, common / all_common, all_rare / len(self.rows)
        # A level counts only where chance could not have made it so one-sided.
        enough_rare, enough_common = rare > math.log(1e-3 / len(rare), sampled), common > math.log(1e-9, 1 - sampled)
        odds = self.rare_share / (1 - self.rare_share)
        ratio = max(MARKING_RATIO, MARKING_PURITY / (1 - MARKING_PURITY) / odds)
        marking = enough_rare & (rare_share >= ratio * common_share)
        clearing = enough_common & (rare_share <= CLEARING_RATE * common_share)
        if rare_share[marking].sum() >= MARKED_SHARE or common_share[clearing].sum() >= CLEARED_SHARE:
            return Suspicion.LEAK
        if not unordered:
            return Suspicion.NONE
        halves = table[:, 0], table[:, 1]
        by_auc = _suspicion_of((_held_out_auc(*halves, sampled) + _held_out_auc(*halves[::-1], sampled)) / 2)
        return max(by_auc, Suspicion.DOUBT if (marking | clearing).any() else Suspicion.NONE)


def _held_out_auc(ranking: Array, scored: Array, usual_rate: float) -> float:
    """Levels are ranked on the other half, or any column with many levels would overfit and look like a leak."""
    rare, common = ranking
    rate = (rare + usual_rate) / (rare + common + 1)
    rank = np.sort(rate).searchsorted(rate)
    auc = auc_from_counts(*(np.bincount(rank, counts) for counts in scored))
    return 0.5 if auc is None else auc


def _suspicion_of(auc: float) -> Suspicion:
    return Suspicion((auc >= DOUBTFUL_AUC) + (auc >= LEAKING_AUC))
