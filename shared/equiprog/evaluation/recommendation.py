"""Which method to use, if any."""

from collections.abc import Sequence
from typing import NamedTuple

from equiprog.data.groups import Group
from equiprog.evaluation.verdicts import Judgement, Verdict


class Recommendation(NamedTuple):
    method: str
    targets: list[Group]  # those that it helps; none where it is chosen for the whole cohort's net benefit


def recommend(judgements: Sequence[Judgement]) -> Recommendation | None:
    """Of the harmless methods, the one that catches the most beyond its control. None means: keep the original."""
    ranks, targets = {}, {}
    for judgement in judgements:
        if judgement.cohort is None or judgement.cohort.falls("net_benefit"):
            continue
        helped = [target for target in judgement.targets if target.verdict is Verdict.HELPS]
        if judgement.separable:
            # It is deployed on these alone, so what a target loses the cohort loses.
            helped = [target for target in helped if not target.falls("net_benefit")]
        elif judgement.losers or any(target.verdict is Verdict.HARMS for target in judgement.targets):
            continue
        benefit = judgement.cohort.differences.get("net_benefit")
        if helped or (not judgement.separable and judgement.cohort.rises("net_benefit")):
            extra_events = sum(target.events * target.differences["control"].value for target in helped)
            ranks[judgement.method] = extra_events, benefit.value if benefit else 0
            targets[judgement.method] = [target.group for target in helped]
    best = max(ranks, key=ranks.__getitem__, default=None)
    return None if best is None else Recommendation(best, targets[best])
