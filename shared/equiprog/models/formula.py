"""From a given score to a risk and a flag, by a formula that is short enough to type into a record system."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Floats
from equiprog.data.groups import Group, Membership
from equiprog.data.inputs.scored import ScoredInputs
from equiprog.data.partition import Validation
from equiprog.data.settings import ScoreColumn
from equiprog.evaluation.calibration import LogisticCalibrator, calibrate, expit, logit
from equiprog.evaluation.fitted import FittedFold, Prediction
from equiprog.evaluation.selection import TOLERANCE

# A score of 0 or 1 has no logit, and was rounded from who knows what. So scores are kept this far from both: by the
# first of these that moves no more than `MOST_CLIPPED` of the other scores.
MARGINS, MOST_CLIPPED = (1e-3, 1e-4, 1e-5, 1e-6), 0.01
DIGITS = 6


def short(value: float) -> float:
    """The model card gives every digit, so that the typed formula is the one that runs."""
    return float(f"{value:.{DIGITS}g}")


class Term(NamedTuple):
    """What is added to the logit of a group's rows."""

    group: Group
    shift: float
    slope: float


def added_by(terms: Sequence[Term], x: Floats, groups: Membership) -> Floats:
    added = np.zeros(len(x))
    for term in terms:
        added += groups.members(term.group) * (term.shift + term.slope * x)
    return added


class Formula(BaseModel, FittedFold, frozen=True):
    """The risk's logit is a line in x, the score's logit or its points, plus the terms of the row's groups."""

    score: ScoreColumn
    margin: float
    line: tuple[float, float] | None = None  # the intercept and the slope; with none, the score itself is the risk
    terms: tuple[Term, ...] = ()
    threshold: float = 0  # on the risk
    cut: float | None = None  # on the score's own scale; if there is one, it decides the flags

    @classmethod
    def recalibrating(cls, score: ScoreColumn, seen: Validation, scores: Floats) -> Self:
        """The logistic regression of these rows' outcomes on x. It has no threshold yet."""
        distances = np.minimum(scores, 1 - scores)
        distances = distances[distances > 0]
        few = (margin for margin in MARGINS if np.count_nonzero(distances < margin) <= MOST_CLIPPED * len(distances))
        formula = cls(score=score.model_copy(update={"threshold": None}), margin=next(few, MARGINS[-1]))
        return formula.refitted(seen, scores)

    def refitted(self, seen: Validation, scores: Floats) -> Self:
        """With the line of these rows, which hold both classes."""
        x = self.x(scores)
        # Points may be on any scale, and the solver reads probabilities.
        centre, unit = x.mean(), max(x.std(), np.abs(x - x.mean()).max() / 10) or 1
        fitted, _ = calibrate(seen, expit((x - centre) / unit), "logistic")
        assert isinstance(fitted, LogisticCalibrator)
        intercept, slope = fitted.calibration_line[0], short(fitted.calibration_line[1] / unit)
        return self.model_copy(update={"line": (short(intercept - slope * centre), slope)})

    def plus(self, terms: Sequence[Term]) -> Self:
        """The first of the terms is everyone's, and joins the line."""
        (intercept, slope), (common, *others) = self.line or (0, 1), terms
        rounded = tuple(Term(term.group, short(term.shift), short(term.slope)) for term in others)
        line = short(intercept + common.shift), short(slope + common.slope)
        return self.model_copy(update={"line": line, "terms": rounded})

    def x(self, scores: Floats) -> Floats:
        """It rises with the risk."""
        rising = self.score.rising(scores)
        return rising if self.score.points else logit(rising.clip(self.margin, 1 - self.margin))

    def logits(self, scores: Floats, groups: Membership | None = None) -> Floats:
        """Without `groups`, those of the line alone."""
        x = self.x(scores)
        intercept, slope = self.line or (0, 1)
        return intercept + slope * x + (0 if groups is None else added_by(self.terms, x, groups))

    def risks(self, scores: Floats, groups: Membership | None = None) -> Floats:
        return expit(self.logits(scores, groups)) if self.line else self.score.rising(scores)

    def score_at(self, risk: float) -> float:
        """The score to which the line gives this risk."""
        intercept, slope = self.line or (0, 1)
        x = (logit(np.array([risk])) - intercept) / slope
        # Rising is its own inverse.
        return short(self.score.rising(x if self.score.points else expit(x))[0])

    def risk_at(self, cut: float, scores: Floats) -> float:
        """The line's risk at `cut` or, if some of these scores lie on it, midway to the next one that is not flagged.

        Points come in steps. A threshold on a step would let the least change of risk unflag half of its patients.
        """
        sign, flagged = self.score.sign, self.score.reaches(scores, cut)
        if (scores == cut).any() and not flagged.all():
            cut = sign * (sign * cut + (sign * scores[~flagged]).max()) / 2
        return short(self.risks(np.array([cut]))[0])

    def predict(self, inputs: ScoredInputs, groups: Membership) -> Prediction:
        return self.applied(inputs.score, groups)

    def applied(self, scores: Floats, groups: Membership | None = None) -> Prediction:
        risks = self.risks(scores, groups)
        flagged = risks >= self.threshold - TOLERANCE if self.cut is None else self.score.reaches(scores, self.cut)
        # Without terms the order is the score's own, even where the margin makes risks equal.
        return Prediction(risks if self.terms else self.score.rising(scores), risks, flagged)
