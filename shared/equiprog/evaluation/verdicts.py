"""Did a method help a target, or did it only flag more patients, or was it chance?"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtr, stdtrit

from equiprog.arrays import Floats
from equiprog.data.groups import Group
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.intervals import ALPHA, Estimate, Z, bootstrap_se, paired_changes
from equiprog.evaluation.metrics import Confusion
from equiprog.evaluation.results import Patients, patients_by_cell
from equiprog.evaluation.sample import Sample, measure
from equiprog.store.artifacts import Manifest

POWER = 0.8


class Verdict(StrEnum):
    TOO_FEW_EVENTS = "too-few-events"
    HARMS = "harms"
    HELPS = "helps"
    RANKS_BETTER = "ranks-better"
    THRESHOLD_EFFECT = "threshold-effect"
    NO_EVIDENCE = "no-evidence"


class Difference(NamedTuple):
    """Its confidence interval and `p` are the more conservative of two: by bootstrap of patients, and over folds."""

    value: float
    low: float
    high: float
    p: float
    detectable: float  # the true difference that would be found with 80% power

    @property
    def rises(self) -> bool:
        return self.p < ALPHA and self.value > 0

    @property
    def falls(self) -> bool:
        return self.p < ALPHA and self.value < 0


class Comparison(BaseModel):
    """A method against the original on one group. A difference is absent where its metric is undefined."""

    group: Group
    events: int
    non_events: int
    cases: int  # the events; but on an hourly task, the patients with any
    # `control` is sensitivity less the matched control's; the others are metrics less the original's.
    differences: dict[str, Difference]
    control_patients: Patients
    changes: dict[str, Estimate]  # of every metric, with the fitted models held fixed

    def rises(self, name: str) -> bool:
        return name in self.differences and self.differences[name].rises

    def falls(self, name: str) -> bool:
        return name in self.differences and self.differences[name].falls

    @property
    def verdict(self) -> Verdict:
        if self.cases < FEWEST_EVENTS:
            return Verdict.TOO_FEW_EVENTS
        if self.falls("control") or self.falls("balanced_accuracy"):
            return Verdict.HARMS
        if self.rises("control"):
            return Verdict.HELPS if self.differences["recall_c1"].value >= 0 else Verdict.RANKS_BETTER
        return Verdict.THRESHOLD_EFFECT if self.rises("recall_c1") else Verdict.NO_EVIDENCE


class Judgement(Manifest):
    """One method against the original. Its artifact's arrays are what `chance_by_attribute` gives."""

    method: str
    model: str = ""
    targets: list[Comparison] = []  # those that the method could run on
    cohort: Comparison | None = None  # as deployed on every target; none for the original, or if it could not run
    separable: bool = False  # it can serve some targets, and leave everyone else to the original
    losers: list[Group] = []  # the groups whose balanced accuracy falls beyond chance when it is so deployed

    @property
    def helped(self) -> list[Group]:
        return [target.group for target in self.targets if target.verdict is Verdict.HELPS]


def matched_control(original: Sample, method: Sample) -> Sample:
    """In each fold the original flags as many rows as the method, highest scores first. Ties share what is left."""
    shares = []
    for fold, method_fold in zip(original.by_fold(), method.by_fold(), strict=True):
        flags = int(method_fold.flagged.sum())
        cut = np.partition(fold.score, -flags)[-flags] if flags else np.inf
        above, tied = fold.score > cut, fold.score == cut
        shares.append(above + tied * ((flags - above.sum()) / max(tied.sum(), 1)))
    return replace(original, flagged=np.concatenate(shares))


def compare(group: Group, original: Sample, method: Sample) -> Comparison:
    """Both samples are the group's test rows."""
    control, counted = matched_control(original, method), original.repeats()[0].outcome
    found, against_control = differences(original, method), differences(control, method)
    if "recall_c1" in against_control:
        found["control"] = against_control["recall_c1"]
    return Comparison(
        group=group,
        events=int(counted.sum()),
        non_events=int((~counted).sum()),
        cases=original.patients(original.outcome) if original.hourly else int(counted.sum()),
        differences=found,
        control_patients=patients_by_cell(control),
        changes=paired_changes(measure(original)[0], measure(method)[0]),
    )


def differences(before: Sample, after: Sample) -> dict[str, Difference]:
    """Of the metrics that are sums over rows, so that each fold has its own part of a difference."""
    metrics: dict[str, Callable[[Confusion], Any]] = {
        "recall_c1": Confusion.recall,
        "recall_c0": Confusion.specificity,
        "balanced_accuracy": Confusion.balanced_accuracy,
        "net_benefit": lambda table: table.net_benefit(before.threshold_probability),
    }
    old, new = before.confusion, after.confusion
    # The tables if one fold's flags alone were changed.
    by_fold = Confusion(
        *(
            whole[0] + np.bincount(before.fold, before.weight * (1.0 * changed - cell), before.folds)
            for whole, cell, changed in zip(old, before.cells(), after.cells(), strict=True)
        )
    )
    found = {}
    for name, metric in metrics.items():
        start = metric(old)
        if math.isfinite(start[0]):
            found[name] = _test_difference((metric(new) - start).round(12), (metric(by_fold) - start[0]).round(12))
    return found


def _test_difference(replicates: Floats, by_fold: Floats) -> Difference:
    value, error, folds = float(replicates[0]) + 0.0, bootstrap_se(replicates), len(by_fold)
    half_width, detectable = Z * error, (Z + NormalDist().inv_cdf(POWER)) * error
    p = 2 * NormalDist().cdf(-abs(value) / error) if error else float(value == 0)
    if folds == 1:
        # One split, trained once, cannot tell a method from a change of seed.
        p = 1
    elif error := float(by_fold.std(ddof=1)) * math.sqrt(folds):
        needed, margin = stdtrit(folds - 1, [1 - ALPHA / 2, POWER]).tolist()
        half_width, detectable = max(half_width, needed * error), max(detectable, (needed + margin) * error)
        p = max(p, 2 * float(stdtr(folds - 1, -abs(value) / error)))
    return Difference(value, value - half_width, value + half_width, p, detectable)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return list(map(float, adjusted[np.argsort(order)]))


def corrected(family: Mapping[Group, Difference]) -> dict[Group, Difference]:
    adjusted = holm([difference.p for difference in family.values()])
    return {group: difference._replace(p=p) for (group, difference), p in zip(family.items(), adjusted, strict=True)}


def judge_targets(samples: Mapping[Group, tuple[Sample, Sample]]) -> list[Comparison]:
    """From each target's rows under the original and under the method."""
    comparisons = {group: compare(group, *pair) for group, pair in samples.items()}
    judged = [comparison for comparison in comparisons.values() if comparison.cases >= FEWEST_EVENTS]
    # Net benefit only ever bars a method, so correcting its test would be the less careful choice.
    for name in "control", "recall_c1", "balanced_accuracy":
        family = {target.group: target.differences[name] for target in judged if name in target.differences}
        for group, difference in corrected(family).items():
            comparisons[group].differences[name] = difference
    return list(comparisons.values())
