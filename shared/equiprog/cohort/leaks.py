"""How closely single features follow the outcome. It can stop a study, and steers nothing within one."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from equiprog.arrays import Array, Integers, Mask
from equiprog.cohort.groups import MISSING
from equiprog.cohort.model import Cohort
from equiprog.partition import TEST

LEAKING_AREA, DOUBTFUL_AREA = 0.95, 0.85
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
    """Under a holdout, test rows are not looked at."""
    rows = np.flatnonzero(cohort.manifest.rotates | (cohort.part != TEST))
    sample = Sample.of(rows, cohort.outcome[rows], cohort.patient[rows])
    if sample is None:
        return []
    manifest = cohort.manifest
    numbers = zip(manifest.number_names, cohort.numbers[sample.rows].T, strict=False)
    codes = zip(manifest.levels.items(), cohort.codes[sample.rows].T, strict=False)
    found = [
        *(sample.judge_numbers(name, values) for name, values in numbers),
        *(sample.judge_labels(name, levels, own) for (name, levels), own in codes),
    ]
    return [suspect for suspect in found if suspect.suspicion]


@dataclass(frozen=True)
class Sample:
    """Enough rows of each class to judge a column by."""

    rows: Integers
    rare: Mask
    half: Mask  # splits the patients
    rare_share: float  # among all rows

    @classmethod
    def of(cls, rows: Integers, outcome: Mask, patient: Integers) -> "Sample | None":
        rare = outcome if 2 * outcome.sum() <= len(outcome) else ~outcome
        if rare.sum() < FEWEST_OF_A_CLASS:
            return None
        half = np.zeros(patient.max() + 1, np.bool_)
        half[np.argsort(np.bincount(patient, rare), kind="stable")[::2]] = True
        random = np.random.default_rng(0)
        taken = np.concatenate([random.permutation(np.flatnonzero(own))[:MOST_OF_A_CLASS] for own in (rare, ~rare)])
        return cls(rows[taken], rare[taken], half[patient[taken]], float(rare.mean()))

    def judge_numbers(self, column: str, values: Array) -> Suspect:
        missing = np.isnan(values)
        # Missing values sort last, and may belong at either end.
        distinct, codes = np.unique(values, return_inverse=True)
        rare, common = self._counts(codes)
        orders = [(rare, common), *([(np.roll(rare, 1), np.roll(common, 1))] if missing.any() else [])]
        by_order = _of_area(max(0.5 + abs(_area(*order) - 0.5) for order in orders))
        return self._suspect(column, max(by_order, self._by_levels(codes, len(distinct) <= MOST_CODES)), missing)

    def judge_labels(self, column: str, levels: list[str], codes: Integers) -> Suspect:
        missing = np.array([level == MISSING for level in levels])[codes]
        return self._suspect(column, self._by_levels(codes, True), missing)

    def _suspect(self, column: str, by_value: Suspicion, missing: Mask) -> Suspect:
        by_gaps = self._by_levels(missing.astype(np.intp), True) if missing.any() else Suspicion.NONE
        return Suspect(column, max(by_gaps, by_value), "by its value" if by_value > by_gaps else "by being missing")

    def _counts(self, codes: Integers, rows: Mask | bool = True) -> tuple[Array, Array]:
        return np.bincount(codes, self.rare & rows), np.bincount(codes, ~self.rare & rows)

    def _by_levels(self, codes: Integers, unordered: bool) -> Suspicion:
        rare, common = self._counts(codes)
        rare_share, common_share = rare / rare.sum(), common / common.sum()
        # A level counts only where chance could not have made it so one-sided.
        sampled = rare.sum() / len(codes)
        enough_rare, enough_common = sampled**rare < 1e-3 / len(rare), (1 - sampled) ** common < 1e-9
        odds = self.rare_share / (1 - self.rare_share)
        ratio = max(MARKING_RATIO, MARKING_PURITY / (1 - MARKING_PURITY) / odds)
        marking = enough_rare & (rare_share >= ratio * common_share)
        clearing = enough_common & (rare_share <= CLEARING_RATE * common_share)
        if rare_share[marking].sum() >= MARKED_SHARE or common_share[clearing].sum() >= CLEARED_SHARE:
            return Suspicion.LEAK
        if not unordered:
            return Suspicion.NONE
        by_area = _of_area(float(np.mean(list(self._held_out_areas(codes)))))
        return max(by_area, Suspicion.DOUBT if (marking | clearing).any() else Suspicion.NONE)

    def _held_out_areas(self, codes: Integers) -> Iterator[float]:
        """Levels are ranked on other patients: else any column with many would seem to know the outcome."""
        for ranking in self.half, ~self.half:
            rare, common = self._counts(codes, ranking)
            rate = (rare + self.rare.mean()) / (rare + common + 1)
            yield _area(*self._counts(np.unique(rate, return_inverse=True)[1][codes], ~ranking))


def _area(rare: Array, common: Array) -> float:
    """Under the ROC curve, from counts in rising order."""
    pairs = rare.sum() * common.sum()
    return float((rare * (common.cumsum() - common / 2)).sum() / pairs) if pairs else 0.5


def _of_area(area: float) -> Suspicion:
    return Suspicion((area >= DOUBTFUL_AREA) + (area >= LEAKING_AREA))
