"""The rules by which a private number becomes a shareable one. With a `min_cell` of 0, each leaves it as it is."""

import math
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

from equiprog.data.cohort.cohort import Cohort

STEP = 5
P_LEVELS = (0.001, 0.01, 0.05)


@dataclass(frozen=True)
class Rounding:
    min_cell: int
    secret: bytes = b""

    @classmethod
    def of(cls, cohort: Cohort, min_cell: int) -> Self:
        """The secret is made of the rows, so every output of one cohort rounds alike, and no reader can know it."""
        # By name, since the store gives its arrays back in any order.
        scores = (cohort.scores[column] for column in sorted(cohort.scores))
        columns = cohort.outcome, cohort.group_codes, cohort.numbers, *scores
        return cls(min_cell, blake2b(b"".join(column.flat[:100_000].tobytes() for column in columns)).digest())

    def is_small(self, *patients: int) -> bool:
        """None is small too, or a mark of withholding would tell that there is one at least."""
        return min(patients) < self.min_cell

    def near(self, amount: float, key: str) -> int:
        """A multiple of 5, less than 5 away: the nearest, after a secret shift that is the same for the same key.

        With known limits between the multiples, a total and its parts may all lie at them, which leaves a withheld
        part one value. The shift is a sum of two draws, so it is seldom near its own limits.
        """
        shift = (sum(blake2b(key.encode(), key=self.secret, digest_size=2).digest()) + 1) / 512
        return STEP * math.floor(amount / STEP + shift)

    def count(self, rows: int, patients: int | None = None) -> int | None:
        """None if the rows are of few patients."""
        if not self.min_cell:
            return rows
        if self.is_small(rows if patients is None else patients):
            return None
        return max(self.near(rows, f"count {rows}"), STEP * math.ceil(self.min_cell / STEP))

    def size(self, rows: int, patients: int) -> int | None:
        """A group's events or non-events. `min_cell` itself is withheld too, or two parts of 20 would be 10 each."""
        return self.count(rows, patients - 1)

    def significant(self, figure: float, digits: int = 2) -> float:
        return float(f"{figure:.{digits}g}") if self.min_cell else figure

    def p(self, p: float) -> float:
        """The least of the usual levels that it is under."""
        return next((level for level in P_LEVELS if p < level), 1.0) if self.min_cell else p

    def margin(self, margin: float, step: float) -> float:
        """Of a paired change, in whole steps. The least is that of `min_cell` patients who change sides, or more."""
        return step * math.ceil(max(margin / step, 3 * math.sqrt(self.min_cell) / STEP))
