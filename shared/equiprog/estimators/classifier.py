"""The whole of DP around any scikit-learn classifier: copies, calibration, the choice of units, and routing."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_consistent_length, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.config.study import Study
from equiprog.data.cohort.folds import stratified_group_split
from equiprog.data.groups import EVERYONE, Group, Membership
from equiprog.data.partition import Training, Validation
from equiprog.data.settings import KFold
from equiprog.estimators.sampler import ANY_ROWS, Target, members_of, take_rows
from equiprog.evaluation.calibration import Calibration, expit
from equiprog.evaluation.deployment import Recalibration
from equiprog.evaluation.fitted import CalibratedModel, Prediction, RoutedModel
from equiprog.evaluation.selection import Decision, choose, decide, validation_metrics
from equiprog.evaluation.threshold_rule import DecisionRule, ThresholdRule
from equiprog.methods.correction import Task
from equiprog.methods.dp import DoublePrioritized

FOLDS = 5
PAPERS_UNITS = Study.model_fields["units"].default


class _Rows(NamedTuple):
    X: Any

    def take(self, rows: Integers) -> "_Rows":
        return _Rows(take_rows(self.X, rows))


class _Scorer(NamedTuple):
    estimator: Any

    def scores(self, inputs: _Rows) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(inputs.X)[:, 1], np.float64)
        return expit(np.asarray(self.estimator.decision_function(inputs.X), np.float64))


class _Candidate(NamedTuple):
    units: int
    estimator: Any
    model: CalibratedModel
    scores: Floats  # of the validation rows


def _with_true_risks(
    fit: _Candidate, original: _Candidate, validation: Validation, members: Mask, rule: ThresholdRule
) -> _Candidate:
    """A stated risk is a true one. Any other threshold moves with the risks, and so flags the same rows."""
    target, inflated = members[validation.rows], fit.model.decision
    risks, prior = (each.model.decision.calibrator(each.scores[target]) for each in (fit, original))
    recalibration = Recalibration.fit(validation.of(members), risks, prior)
    moved = float(recalibration(np.array([inflated.threshold]))[0])
    decision = Decision(recalibration.after(inflated.calibrator), moved if rule.risk is None else rule.risk)
    return fit._replace(model=CalibratedModel(fit.model.predictor, decision))


class DoublePrioritizedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits `estimator` once for everyone, and once for each of `targets` and count of `units`.

    A fifth of the patients is held out to calibrate each fit and to choose each target's. A row gets the fit of the
    first target that it is in, or else everyone's. The event is `classes_[1]`.
    Copies inflate a target's risks, so its fit is calibrated once more, on the target's held-out rows.

    Args:
        estimator: any scikit-learn classifier. By default, logistic regression.
        targets: the groups to correct for, each as in `{"race": "black"}` or as a function from X to a mask.
        units: the counts to try. At 3 units, each of a target's events is in the training rows three times.
        threshold: "paper", or a study's rule such as `{"risk": 0.2}`. With one, `predict` gives flags. Without one,
            it gives the likelier class, as scikit-learn expects.
        random_state: decides which patients are held out.
        calibration: "logistic" or "isotonic".

    >>> from equiprog import DoublePrioritizedClassifier
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(600, weights=[0.9], random_state=0)
    >>> model = DoublePrioritizedClassifier(targets=[lambda X: X[:, 0] > 0], units=[3], random_state=0).fit(X, y)
    >>> model.units_, model.predict_proba(X).shape
    ([3], (600, 2))
    """

    def __init__(
        self,
        estimator: Any = None,
        targets: Sequence[Target] = (),
        units: Sequence[int] = PAPERS_UNITS,
        threshold: str | dict[str, float] | None = None,
        random_state: Any = None,
        calibration: Calibration = "logistic",
    ) -> None:
        self.estimator, self.targets, self.units = estimator, targets, units
        self.threshold, self.random_state, self.calibration = threshold, random_state, calibration

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names each row's patient, whose rows are then held out together."""
        X, y = self._checked(X, reset=True), self._labels(y)
        check_consistent_length(X, y, groups)
        threshold, counts = ThresholdRule.model_validate(self.threshold or "paper"), np.unique(self.units)
        rule = DecisionRule(**dict(threshold), calibration=self.calibration)
        if not len(counts) or counts.dtype.kind != "i" or counts[0] < 1:
            raise ValueError("units must hold whole numbers from 1 up.")
        masks = list(self._membership(X).codes > 0)
        if not all(members.any() for members in masks):
            raise ValueError("A target matches no row of X. Check its values, and that no earlier step recodes them.")
        training, validation = self._split(y == self.classes_[1], masks, groups)
        held_out = _Rows(X).take(validation.rows)

        def candidate(members: Mask, units: int) -> _Candidate:
            task = Task(training, members[training.rows], units, np.random.default_rng(0))
            rows = DoublePrioritized().apply(task).rows
            scorer = _Scorer(clone(self._estimator()).fit(take_rows(X, rows), y[rows]))
            scores = scorer.scores(held_out)
            model = CalibratedModel(scorer, decide(validation, scores, rule))
            return _Candidate(units, scorer.estimator, model, scores)

        original, chosen = candidate(np.ones(len(y), np.bool_), 1), []
        for members in masks:
            if validation.lacking(members):
                chosen.append(original)
                continue
            fits = [original] if 1 in counts else []
            for units in counts[counts > 1].tolist():
                fits.append(_with_true_risks(candidate(members, units), original, validation, members, rule))
            target = members[validation.rows]
            metrics = [validation_metrics(validation, fit.scores, fit.model.decision, target) for fit in fits]
            chosen.append(fits[choose(metrics)])
        self.units_ = [fit.units for fit in chosen]
        self.estimators_ = [fit.estimator for fit in (*chosen, original)]
        routes = [(Group.of((str(place), "in")), fit.model) for place, fit in enumerate(chosen)]
        self.model_ = RoutedModel([*routes, (EVERYONE, original.model)])
        return self

    def predict_proba(self, X: Any) -> Floats:
        risks = self._predict(X).risk
        return np.column_stack([1 - risks, risks])

    def predict(self, X: Any) -> Array:
        _, risks, flagged = self._predict(X)
        return np.asarray(self.classes_[(flagged if self.threshold else risks > 0.5).astype(np.intp)])

    def _predict(self, X: Any) -> Prediction:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        return self.model_.predict(_Rows(X), self._membership(X))

    def _membership(self, X: Any) -> Membership:
        """Each target is an attribute with two groups."""
        codes = np.array([members_of(target, X, X.shape[0]) for target in self.targets], np.uint8)
        labels = {str(place): ("out", "in") for place in range(len(codes))}
        return Membership(labels, codes.reshape(len(codes), X.shape[0]))

    def _split(self, outcome: Mask, masks: list[Mask], groups: Any) -> tuple[Training, Validation]:
        patient: Integers = np.arange(len(outcome)) if groups is None else np.unique(groups, return_inverse=True)[1]
        strata: list[Integers] = [mask.astype(np.uint8) for mask in masks or [outcome]]
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        part = stratified_group_split(patient, outcome, np.ones_like(outcome), strata, KFold(folds=FOLDS), seed)
        for fold in range(FOLDS):
            sides = [
                (rows, outcome[rows], np.ones(len(rows))) for rows in map(np.flatnonzero, (part != fold, part == fold))
            ]
            if all(0 < events.sum() < len(events) for _, events, _ in sides):
                return Training(*sides[0]), Validation(*sides[1])
        raise ValueError("There are too few patients of one class to hold some of each out.")

    def _checked(self, X: Any, reset: bool) -> Any:
        # What the rows may hold is the wrapped estimator's affair.
        return indexable(validate_data(self, X, reset=reset, skip_check_array=hasattr(X, "columns"), **ANY_ROWS))[0]

    def _labels(self, y: Any) -> Array:
        labels: Array = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        kind = type_of_target(labels, raise_unknown=True)
        if kind != "binary":
            raise ValueError(f"Only binary classification is supported. The type of the target is {kind}.")
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("y has one class, and a classifier needs two.")
        return labels

    def _estimator(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._estimator()).input_tags
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags
