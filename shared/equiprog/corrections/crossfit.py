"""The cross-fitted methods, as the registry knows them. `equiprog.crossfit` does their work."""

from equiprog.corrections.base import Method
from equiprog.models.settings import LightGbm, Model

PARTS = 5
# Small trees on a share of the columns: clinical signal is mostly additive, and events are few.
TREES = LightGbm(trees=1000, leaves=8, learning_rate=0.08, column_share=0.3, penalty=10, bins=63)


class Crossfit(Method):
    """One model for everyone, which may hold an expert for a target."""

    def __init__(self, equal_recall: bool = False) -> None:
        self.equal_recall = equal_recall
        self.title = "Crossfit with equal recall" if equal_recall else "Crossfit"


def member_models(own: Model) -> tuple[Model, ...]:
    """What each part trains, given the study's model."""
    return tuple(dict.fromkeys([own, TREES]))
