"""How an ensemble joins its members. A model's manifest holds one, and is read without SciPy."""

from pydantic import BaseModel

from equiprog.data.groups import Group


class Mixture(BaseModel, frozen=True):
    weights: list[float]  # of each kind's logit
    shifts: list[tuple[Group, float]]  # the first is everyone's
    experts: list[tuple[Group, list[float]]]  # applied in turn
    threshold: float
    lowered: list[tuple[Group, float]]  # a row in several of these takes the lowest threshold
