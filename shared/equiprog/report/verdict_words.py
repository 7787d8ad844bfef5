"""The verdicts and the recommendation, in sentences."""

import math
from collections import defaultdict

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import Judged
from equiprog.disclosure.results import DisclosedResults, Result
from equiprog.evaluation.verdicts import Verdict
from equiprog.report.words import counted, few, group_name, joined, percent, signed

MOST_IN_FULL = 2
# Even if no other event changes hands, fewer than this cannot pass the test.
FEWEST_DETECTABLE = 4
ONE_RUN = (
    "This study has one split, trained once, which cannot tell a method from a change of seed. So no verdict can be "
    "`helps` or `harms`, however large the difference. Set `protocol.repeats` to 5 or more, or use a rotation."
)

VERDICT_WORDS = {
    Verdict.TOO_FEW_EVENTS: "cannot be judged, for want of events",
    Verdict.HARMS: "harms",
    Verdict.HELPS: "helps",
    Verdict.RANKS_BETTER: "ranks patients better, but flags fewer and so catches fewer",
    Verdict.THRESHOLD_EFFECT: "catches more, but not clearly more than the original does with a lower threshold",
    Verdict.NO_EVIDENCE: "shows no gain beyond chance",
}


def by_target(findings: DisclosedResults) -> dict[Group, list[str]]:
    """The leading methods in full, and the verdicts of the others."""
    lines = {}
    for target in findings.targets:
        rivals, others = findings.rivals(target), defaultdict(list)
        judged = [(own, one) for own in rivals if (one := findings.judged(own.method, target))]
        for result, one in judged[MOST_IN_FULL:]:
            others[one.verdict].append(result.title)
        if sentences := [sentence(findings, target, *own) for own in judged[:MOST_IN_FULL]]:
            rest = "; ".join(f"{verdict} for {few(others[verdict])}" for verdict in Verdict if verdict in others)
            lines[target] = sentences + [f"The other verdicts: {rest}."] * bool(rest)
    return lines


def sentence(findings: DisclosedResults, target: Group, result: Result, judged: Judged) -> str:
    name, title, recall = group_name(target), result.title, judged.differences.get("recall_c1")
    if result.target and result.choices and all(choice.note and choice.units == 1 for choice in result.choices):
        return f"In {name}, {title} kept the original, because {joined(sorted({own.note for own in result.choices}))}."
    if not recall or not judged.events:
        withheld = " (counts withheld)" * ("recall_c1" in result.cells[target].hidden)
        once = findings.cohort.manifest.folds == 1 and judged.verdict is Verdict.NO_EVIDENCE
        said = "cannot be judged from one training run" if once else VERDICT_WORDS[judged.verdict]
        return f"In {name}, {title} {said}{withheld}."
    text = f"Among {counted(judged.events, 'event')} in {name}, {title} caught {_caught(judged, 'recall_c1')}"
    if alarms := false_alarm_change(judged):
        text += f" for {_more(alarms[0], 'no more')} false alarm{'s' * (abs(round(alarms[0])) != 1)}"
    return f"{text}; {_ending(findings, judged)}."


def _ending(findings: DisclosedResults, judged: Judged) -> str:
    control = judged.differences.get("control")
    amount = _caught(judged, "control") if control else "fewer" if judged.below_control else "more"
    matched = f"that is {amount} than the original catches with as many flags"
    # The intervals do not allow for the number of targets, and the verdict does.
    several = f" with {counted(len(findings.targets), 'target')} tried"
    match judged.verdict:
        case Verdict.HELPS:
            return f"{matched}, so it helps"
        case Verdict.RANKS_BETTER:
            return f"yet {matched}, so it ranks patients better"
        case Verdict.HARMS:
            return f"{matched if judged.below_control else 'balanced accuracy falls beyond chance'}, so it harms"
        case Verdict.THRESHOLD_EFFECT if control and round(control.value * (judged.events or 0)) > 0:
            # A lead that is not proved is not thereby disproved.
            return f"{matched}, which may be chance{several * (control.low > 0)}, so a lower threshold may do the same"
        case Verdict.THRESHOLD_EFFECT:
            return "lowering the original model's threshold does the same"
        case Verdict.TOO_FEW_EVENTS:
            return "so few events cannot show whether it helps"
    if findings.cohort.manifest.folds == 1:
        return "one training run cannot tell that from a change of seed"
    alone = any(own.low > 0 or own.high < 0 for own in (control, judged.differences["recall_c1"]) if own)
    doubt = f"may be chance{several * alone}"
    if not control:
        return f"that {doubt}"
    beyond = _more(control.value * (judged.events or 0), "no more")
    lead = f"only a lead of about {detectable(judged)} would be likely to show"
    return f"that is {beyond} than the original catches with as many flags, and {doubt} ({lead})"


def detectable(judged: Judged) -> int | None:
    """The gain over the matched control, in events, that these data would show four times in five."""
    control = judged.differences.get("control")
    return max(math.ceil(control.detectable * judged.events), FEWEST_DETECTABLE) if control and judged.events else None


def in_events(judged: Judged, name: str) -> tuple[float, float, float] | None:
    """A difference in recall and its interval, as so many of the group's events."""
    own, events = judged.differences.get(name), judged.events or 0
    return own and (round(own.value * events, 6), own.low * events, own.high * events)


def false_alarm_change(judged: Judged) -> tuple[float, float, float] | None:
    own, rows = judged.differences.get("recall_c0"), judged.non_events or 0
    return own and (round(-own.value * rows, 6) + 0.0, -own.high * rows, -own.low * rows)


def _caught(judged: Judged, name: str) -> str:
    value, low, high = in_events(judged, name) or (0, 0, 0)
    return _more(value, "no more") + (f" ({signed(low, 0)} to {signed(high, 0)})" if high > low else "")


def _more(change: float, level: str) -> str:
    return f"{abs(round(change)):,} {'more' if change > 0 else 'fewer'}" if round(change) else level


def recommendation(findings: DisclosedResults) -> list[str]:
    """The advice, then its grounds and its cost."""
    judged = {method: own for method in findings.corrections if (own := findings.judged(method, EVERYONE))}
    if not judged:
        return []
    if (chosen := findings.recommendation) is None:
        return ["Keep the original model.", *_why_not(findings, judged)]
    title, names = findings.title(chosen.method), joined(map(group_name, chosen.targets))
    if not chosen.targets:
        lines = [f"Use {title} for everyone.", "It raises the whole cohort's net benefit beyond chance."]
        lines += ["It is not shown to help any one target."] * bool(findings.targets)
    elif findings.judgements[findings.models[0], chosen.method].separable:
        lines = [f"Use {title} for {names}, and the original model for everyone else."]
    else:
        lines = [f"Use {title} for everyone.", f"It helps {names}."]
    if chosen.targets:
        lines.append("It does not lower the whole cohort's net benefit beyond chance.")
    lines += filter(None, (_cost(findings, chosen.method, group) for group in chosen.targets or [EVERYONE]))
    if len(judged) > MOST_IN_FULL:
        lines.append(f"It is the best of {len(judged)} methods on these test rows, so expect it to do a little worse.")
    return lines


def _why_not(findings: DisclosedResults, judged: dict[str, Judged]) -> list[str]:
    def having(verdict: Verdict) -> list[str]:
        on_targets = ((method, findings.judged(method, target)) for method in judged for target in findings.targets)
        return list(
            dict.fromkeys(findings.title(method) for method, own in on_targets if own and own.verdict is verdict)
        )

    if findings.cohort.manifest.folds == 1:
        return [ONE_RUN]
    if helping := having(Verdict.HELPS):
        return [f"{joined(helping)} helped a target, but lowered net benefit or harmed another group."]
    lines = ["No method is shown to do more for a target than a lower threshold would."] * bool(findings.targets)
    if ranking := having(Verdict.RANKS_BETTER):
        lines = [f"{joined(ranking)} ranked a target better, and may help with a lower `threshold`."]
    return lines or ["No method raises the whole cohort's net benefit beyond chance without harming a group."]


def _cost(findings: DisclosedResults, method: str, group: Group) -> str:
    before, after = findings.original[group].values, cell.values if (cell := findings.cell(method, group)) else {}
    parts = [
        f"{what} goes from {percent(before[name])} to {percent(after[name])}{of}"
        for name, what, of in (
            ("precision_c1", "precision", ""),
            ("observed_expected", "the number of events", " of what the risks predict"),
        )
        if before[name] is not None and after.get(name) is not None
    ]
    return f"In {group_name(group) if group.conditions else 'the whole cohort'}, {', and '.join(parts)}." * bool(parts)


def side_effects(findings: DisclosedResults) -> list[str]:
    """What each method does to others when it is deployed on every target."""
    lines = []
    for method in findings.corrections:
        if (overall := findings.judged(method, EVERYONE)) is None:
            continue
        losers = findings.judgements[findings.models[0], method].losers
        effects = ["lowers the whole cohort's net benefit"] * overall.lowers_benefit
        effects += [f"lowers balanced accuracy in {joined(map(group_name, losers))}"] * bool(losers)
        if effects:
            lines.append(f"{findings.title(method)} {', and '.join(effects)}.")
    return lines
