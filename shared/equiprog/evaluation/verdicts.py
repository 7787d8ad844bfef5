"""Did a method help a group, or did it only flag more patients, or was it chance?"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Mask
from equiprog.data.groups import Group
from equiprog.evaluation.differences import Difference, auc_difference, flag_differences, loss_differences
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.intervals import Estimate, paired_changes
from equiprog.evaluation.results import Patients, patients_by_cell
from equiprog.evaluation.sample import Sample, measure
from equiprog.store.artifacts import Manifest

# A gain in sensitivity over the matched control that is too small to be worth another model.
MARGIN = 0.05
RANKING = ("control", "roc")
BALANCED_ACCURACY = "balanced_accuracy"
DECISIONS = ("recall_c1", "recall_c0", "net_benefit")


class Verdict(StrEnum):
    TOO_FEW_EVENTS = "too-few-events"
    HARMS = "harms"
    HELPS = "helps"
    RANKS_BETTER = "ranks-better"
    BETTER_CALIBRATED = "better-calibrated"
    THRESHOLD_EFFECT = "threshold-effect"
    CATCHES_MORE = "catches-more"
    NO_EVIDENCE = "no-evidence"


class Tested(BaseModel):
    # `control` is sensitivity less the matched control's; the others are metrics less the original's. One is absent
    # where its metric is undefined, and 0.1.0 stored no `roc`, `log_loss` or `brier`.
    differences: dict[str, Difference]

    def rises(self, name: str) -> bool:
        return name in self.differences and self.differences[name].rises

    def falls(self, name: str) -> bool:
        return name in self.differences and self.differences[name].falls


class Comparison(Tested):
    """A method against the original on one group."""

    group: Group
    events: int
    non_events: int
    cases: int  # the events; but on an hourly task, the patients with any
    control_patients: Patients
    changes: dict[str, Estimate]  # of every metric, with the fitted models held fixed; only for the report's tables
    keeps_order: bool = False  # of the group's scores, so the method is its own matched control
    harm_shown_by: str = BALANCED_ACCURACY

    @property
    def ranks_better(self) -> bool:
        return any(map(self.rises, RANKING))

    @property
    def ranks_worse(self) -> bool:
        return any(map(self.falls, RANKING))

    @property
    def verdict(self) -> Verdict:
        if self.cases < FEWEST_EVENTS:
            return Verdict.TOO_FEW_EVENTS
        if self.falls("control") or self.falls(self.harm_shown_by):
            return Verdict.HARMS
        if self.ranks_better and self.differences["recall_c1"].value >= 0:
            return Verdict.HELPS
        if self.rises("net_benefit") and "roc" in self.differences and not self.ranks_worse:
            return Verdict.HELPS
        if self.ranks_better:
            return Verdict.RANKS_BETTER
        if self.falls("log_loss") and not any(self.rises(name) or self.falls(name) for name in DECISIONS):
            return Verdict.BETTER_CALIBRATED
        if not self.rises("recall_c1"):
            return Verdict.NO_EVIDENCE
        return Verdict.THRESHOLD_EFFECT if self._threshold_would_do else Verdict.CATCHES_MORE

    @property
    def _threshold_would_do(self) -> bool:
        if self.keeps_order:
            return True
        # By its interval, which allows for no other group: a reader sees that beside the verdict.
        better_auc = "roc" in self.differences and self.differences["roc"].low > 0
        return self.differences["control"].high <= MARGIN and not better_auc

    @property
    def gains(self) -> bool:
        """Whether a method that can serve this group alone is worth deploying on it."""
        # A loss is judged by its interval too, since allowing for other groups would be the less careful choice.
        if "net_benefit" in self.differences and self.differences["net_benefit"].high < 0:
            return False
        if self.verdict in (Verdict.TOO_FEW_EVENTS, Verdict.HARMS):
            return False
        return self.verdict is Verdict.HELPS or (self.falls("log_loss") and not self.ranks_worse)


class CohortEffect(Tested):
    """What a method does to the whole cohort."""

    losers: list[Group]  # the groups that are harmed beyond chance


class Judgement(Manifest):
    """One method against the original. Its artifact's arrays are what `chance_by_attribute` gives."""

    method: str
    model: str = ""
    targets: list[Comparison] = []  # those that it could run on; then other groups, if it adjusts every group
    cohort: Comparison | None = None  # as deployed on every target; none for the original, or if it could not run
    separable: bool = False  # it can serve some targets, and leave everyone else to the original
    losers: list[Group] = []  # the groups that are harmed beyond chance when it is so deployed
    restricted: CohortEffect | None = None  # on the targets that gain, where those are not all of them
    unrouted: list[Group] = []  # blind targets after the first, whose models would serve nobody
    complexity: int = 0  # as the method states it

    @property
    def helped(self) -> list[Group]:
        return [target.group for target in self.served if target.verdict is Verdict.HELPS]

    @property
    def served(self) -> list[Comparison]:
        """The groups that it would change, if it were recommended."""
        if self.separable:
            return [target for target in self.targets if target.gains]
        return [target for target in self.targets if target.group not in self.unrouted]

    @property
    def effect(self) -> CohortEffect:
        """Of deploying it as it would be recommended."""
        overall = self.cohort.differences if self.cohort else {}
        return self.restricted or CohortEffect(differences=overall, losers=self.losers)

    @property
    def harmless(self) -> bool:
        harms = any(target.verdict is Verdict.HARMS for target in self.served)
        return not (harms or self.effect.losers or self.effect.falls("net_benefit"))


def matched_control(original: Sample, method: Sample) -> Sample:
    """In each fold the original flags as much weight as the method, highest scores first. Ties share what is left."""
    shares = []
    for fold, method_fold in zip(original.by_fold(), method.by_fold(), strict=True):
        rank = np.unique(-fold.score, return_inverse=True)[1]
        tied = np.bincount(rank, fold.weight)
        left = (fold.weight * method_fold.flagged).sum() - (tied.cumsum() - tied)
        # Weights that are summed in another order leave rounding errors, which would pass for flags.
        shares.append((left / tied).round(9).clip(0, 1)[rank])
    return replace(original, flagged=np.concatenate(shares))


def compare(
    group: Group, original: Sample, method: Sample, keeps_order: bool = False, every_metric: bool = True
) -> Comparison:
    """Both samples are the group's test rows."""
    counted = original.repeats()[0].outcome
    found = flag_differences(original, method) | auc_difference(original, method) | loss_differences(original, method)
    control = method if keeps_order else matched_control(original, method)
    if "recall_c1" in found and not keeps_order:
        found["control"] = flag_differences(control, method)["recall_c1"]
    return Comparison(
        group=group,
        events=int(counted.sum()),
        non_events=int((~counted).sum()),
        cases=original.patients(original.outcome) if original.hourly else int(counted.sum()),
        differences=found,
        control_patients=patients_by_cell(control),
        changes=paired_changes(measure(original)[0], measure(method)[0]) if every_metric else {},
        keeps_order=keeps_order,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return list(map(float, adjusted[np.argsort(order)]))


def corrected(family: Mapping[Group, Difference]) -> dict[Group, Difference]:
    adjusted = holm([difference.p for difference in family.values()])
    return {group: difference._replace(p=p) for (group, difference), p in zip(family.items(), adjusted, strict=True)}


def allow_for_groups(comparisons: Collection[Comparison]) -> list[Comparison]:
    """The same comparisons of one method, with each p-value corrected for the number of groups that are judged."""
    judged = [comparison for comparison in comparisons if comparison.cases >= FEWEST_EVENTS]
    tests = {comparison.group: dict(comparison.differences) for comparison in comparisons}
    for name in {name for comparison in judged for name in comparison.differences}:
        family = {target.group: target.differences[name] for target in judged if name in target.differences}
        for group, difference in corrected(family).items():
            tests[group][name] = difference
    return [comparison.model_copy(update={"differences": tests[comparison.group]}) for comparison in comparisons]


def losers(
    original: Sample, deployed: Sample, members: Mapping[Group, Mask], metric: str = BALANCED_ACCURACY
) -> list[Group]:
    family = {}
    for group, rows in members.items():
        found = flag_differences(original.take(rows), deployed.take(rows))
        if metric in found:
            family[group] = found[metric]
    return [group for group, difference in corrected(family).items() if difference.falls]
