"""The cross-fitted methods, as the registry knows them. `equiprog.crossfit` does their work."""

from equiprog.corrections.base import Method
from equiprog.model_settings import LightGbm, Model

PARTS = 5
# Small trees on a share of the columns: clinical signal is mostly additive, and events are few.
TREES = LightGbm(trees=1000, leaves=8, learning_rate=0.08, column_share=0.3, penalty=10, bins=63)
# More rows bear more trees, so at one rate the time would grow faster than the rows. Longer steps fit as well there.
ROWS_AT_FIRST_RATE, LONGEST_STEP = 20_000, 3


class Crossfit(Method):
    """One model for everyone, which may hold an expert for a target."""

    def __init__(self, equal_recall: bool = False) -> None:
        self.equal_recall = equal_recall
        self.title = "Crossfit with equal recall" if equal_recall else "Crossfit"


def trees_for(rows: int) -> LightGbm:
    step = min(LONGEST_STEP, max(1, rows / ROWS_AT_FIRST_RATE) ** 0.5)
    return TREES.model_copy(update={"learning_rate": round(TREES.learning_rate * step, 2)})


def member_models(own: Model, rows: int) -> tuple[Model, ...]:
    """What each part trains, given the study's model and the cohort's size."""
    return tuple(dict.fromkeys([own, trees_for(rows)]))
