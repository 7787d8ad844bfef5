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
    offers = {}
    for own in judgements:
        if own.cohort is None or own.cohort.falls("net_benefit"):
            continue
        helped = [target for target in own.targets if target.verdict is Verdict.HELPS]
        if own.separable:
            # It is deployed on these alone, so what a target loses the cohort loses.
            helped = [target for target in helped if not target.falls("net_benefit")]
        elif own.losers or any(target.verdict is Verdict.HARMS for target in own.targets):
            continue
        benefit = own.cohort.differences.get("net_benefit")
        if helped or (not own.separable and own.cohort.rises("net_benefit")):
            caught = sum(target.events * target.differences["control"].value for target in helped)
            offers[own.method] = (caught, benefit.value if benefit else 0), [target.group for target in helped]
    best = max(offers, key=lambda method: offers[method][0], default=None)
    return None if best is None else Recommendation(best, offers[best][1])
