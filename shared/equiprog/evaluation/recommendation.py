"""Which method to use, if any."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.evaluation.differences import LOSSES
from equiprog.evaluation.intervals import ALPHA, Estimate
from equiprog.evaluation.verdicts import RANKING, Judgement, Tested, Verdict, holm

NO_GAIN = Estimate(0, 0, 0)


class Recommendation(NamedTuple):
    method: str
    # A separable method is deployed on these alone. Any other serves everyone, and these are the groups that it helps.
    targets: list[Group]


def recommend(judgements: Sequence[Judgement]) -> Recommendation | None:
    """The simplest of the qualifying methods that no other is shown to beat. None means: keep the original."""
    candidates = qualifying(judgements)
    if not candidates:
        return None
    for group, name in list(_criteria(candidates)):
        gains = [_gain(candidate, group, name) for candidate in candidates]
        # As if independent. They share the original and the patients, so this errs towards a tie.
        best = max(gains)
        candidates = [rival for rival, gain in zip(candidates, gains, strict=True) if best.minus(gain).low <= 0]
    chosen = min(candidates, key=lambda rival: (rival.complexity, -_gain(rival, EVERYONE, "net_benefit").value))
    targets = [target.group for target in chosen.served] if chosen.separable else chosen.helped
    return Recommendation(chosen.method, targets)


def qualifying(judgements: Sequence[Judgement]) -> list[Judgement]:
    """The harmless methods with a gain that holds after allowing for every method, group and endpoint tried."""
    tried = [judgement for judgement in judgements if judgement.cohort]
    adjusted = holm([_p_of_any_gain(judgement) for judgement in tried])
    return [judgement for judgement, p in zip(tried, adjusted, strict=True) if p < ALPHA and judgement.harmless]


def with_better_risks(judgements: Sequence[Judgement]) -> list[str]:
    """The methods that lower the whole cohort's log loss or Brier score, after allowing for all that were tried."""
    tests = [
        (judgement.method, judgement.cohort.differences[name])
        for judgement in judgements
        for name in LOSSES
        if judgement.cohort and name in judgement.cohort.differences
    ]
    adjusted = zip(tests, holm([change.p for _, change in tests]), strict=True)
    return list(dict.fromkeys(method for (method, change), p in adjusted if p < ALPHA and change.value < 0))


def _p_of_any_gain(judgement: Judgement) -> float:
    """By Bonferroni's bound over the endpoints. The groups' p-values already allow for the number of groups."""
    helped = [target for target in judgement.served if target.verdict is Verdict.HELPS]
    keeps_order = all(target.keeps_order for target in judgement.targets)
    names = [*(() if keeps_order else RANKING), "net_benefit"] if judgement.targets else []
    endpoints: list[tuple[Sequence[Tested], str]] = [(helped, name) for name in names]
    if judgement.separable:
        # The cohort's log loss changes only on these. They were picked by their results, which its test would ignore.
        endpoints.append((judgement.served, "log_loss"))
    else:
        endpoints += [([judgement.effect], name) for name in ("net_benefit", "log_loss")]
    # Only a gain can recommend a method, so one tail counts.
    tails = [
        tested.differences[name].p / 2
        for family, name in endpoints
        for tested in family
        if (tested.falls(name) if name == "log_loss" else tested.rises(name))
    ]
    return min(1, len(endpoints) * min(tails, default=1))


def _criteria(candidates: Sequence[Judgement]) -> Iterator[tuple[Group, str]]:
    """What tells methods apart, in order of importance."""
    yield EVERYONE, "net_benefit"
    reranked = [target for candidate in candidates for target in candidate.served if target.rises("roc")]
    reranked.sort(key=lambda target: -target.differences["roc"].value)
    for group in dict.fromkeys(target.group for target in reranked):
        yield group, "roc"
    yield EVERYONE, "log_loss"


def _gain(judgement: Judgement, group: Group, name: str) -> Estimate:
    """Over the original, as the method would be deployed; none in a group that it leaves alone or was not judged on."""
    tested: dict[Group, Tested] = {target.group: target for target in judgement.served}
    tested[EVERYONE] = judgement.effect
    if group not in tested or name not in tested[group].differences:
        return NO_GAIN
    value, low, high = tested[group].differences[name][:3]
    return Estimate(-value, -high, -low) if name == "log_loss" else Estimate(value, low, high)
