"""The cross-fitted methods, as the registry knows them. `equiprog.crossfit` does their work."""

from equiprog.methods.base import Method
from equiprog.models.kind import ModelKind
from equiprog.models.lightgbm import LightGBMSettings

PARTS = 5
# Small trees on a share of the columns: clinical signal is mostly additive, and events are few.
TREES = LightGBMSettings(trees=1000, leaves=8, learning_rate=0.08, column_share=0.3, penalty=10, bins=63)
# More rows bear more trees, so at one rate the time would grow faster than the rows. Longer steps fit as well there.
ROWS_AT_FIRST_RATE, LONGEST_STEP = 20_000, 3


class Crossfit(Method):
    """One model for everyone, which may hold an expert for a target."""

    title = "Crossfit"
    description = "Averages the study's model and boosted trees over five parts of the patients, and calibrates them."
    equal_recall = False

    def attribute_use(self, readable: str, of_targets: str) -> str:
        thresholds = f", and {of_targets} to pick a threshold" if self.equal_recall and of_targets else ""
        return readable and f"{readable} to adjust the risk{thresholds}"


class EqualRecallCrossfit(Crossfit):
    title = "Crossfit with equal recall"
    description = "As crossfit, with a lower threshold for a target whose sensitivity is below the cohort's."
    equal_recall = True
    risks_of = "crossfit"


def trees_for(rows: int) -> LightGBMSettings:
    step = min(LONGEST_STEP, max(1, rows / ROWS_AT_FIRST_RATE) ** 0.5)
    return TREES.model_copy(update={"learning_rate": round(TREES.learning_rate * step, 2)})


def member_models(own: ModelKind, rows: int) -> tuple[ModelKind, ...]:
    """What each part trains, given the study's model and the cohort's size."""
    return tuple(dict.fromkeys([own, trees_for(rows)]))
