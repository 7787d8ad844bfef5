"""What the repair of a given score reads."""

from dataclasses import dataclass

from equiprog.arrays import Floats, Integers
from equiprog.data.inputs.sequences import ModelInputs


@dataclass(frozen=True)
class ScoredInputs:
    score: Floats  # as the data has it
    features: ModelInputs

    def take(self, rows: Integers) -> "ScoredInputs":
        return ScoredInputs(self.score[rows], self.features.take(rows))
