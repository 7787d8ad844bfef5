"""How `boost` joins its parts. A model's manifest holds one, and is read without SciPy."""

from typing import Self

from pydantic import BaseModel

from equiprog.data.groups import Group
from equiprog.models.formula import Formula, Term


class Boosting(BaseModel, frozen=True):
    formula: Formula  # the recalibration that it starts from, and the threshold
    linear: list[float]  # a regression on the features, in the form of an expert for everyone
    weight: float  # of the trees' correction
    terms: list[Term]  # lines in the corrected logit; the first is everyone's
    experts: list[tuple[Group, list[float]]]  # applied in turn

    def at(self, threshold: float) -> Self:
        return self.model_copy(update={"formula": self.formula.model_copy(update={"threshold": threshold})})

    @property
    def groups(self) -> list[Group]:
        """Those whose membership it reads."""
        return [*(term.group for term in self.terms), *(group for group, _ in self.experts)]
