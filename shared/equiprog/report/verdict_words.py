"""The verdicts and the recommendation, in sentences."""

from collections import defaultdict

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedComparison
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.verdicts import Verdict
from equiprog.report.words import counted, few, group_name, joined, percent, signed

MOST_IN_FULL = 2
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


def by_target(disclosed: DisclosedResults) -> dict[Group, list[str]]:
    """The leading methods in full, and the verdicts of the others."""
    lines = {}
    for target in disclosed.targets:
        rivals, others = disclosed.rivals(target), defaultdict(list)
        judged = [(own, one) for own in rivals if (one := disclosed.judged(own.method, target))]
        for result, one in judged[MOST_IN_FULL:]:
            others[one.verdict].append(result.title)
        if sentences := [sentence(disclosed, target, *own) for own in judged[:MOST_IN_FULL]]:
            rest = "; ".join(f"{verdict} for {few(others[verdict])}" for verdict in Verdict if verdict in others)
            lines[target] = sentences + [f"The other verdicts: {rest}."] * bool(rest)
    return lines


def sentence(
    disclosed: DisclosedResults, target: Group, result: DisclosedEvaluation, judged: DisclosedComparison
) -> str:
    name, title, recall = group_name(target), result.title, judged.differences.get("recall_c1")
    if result.target and result.choices and all(choice.note and choice.units == 1 for choice in result.choices):
        return f"In {name}, {title} kept the original, because {joined(sorted({own.note for own in result.choices}))}."
    if not recall or not judged.events:
        withheld = " (counts withheld)" * ("recall_c1" in result.cells[target].hidden)
        once = disclosed.cohort.manifest.folds == 1 and judged.verdict is Verdict.NO_EVIDENCE
        said = "cannot be judged from one training run" if once else VERDICT_WORDS[judged.verdict]
        return f"In {name}, {title} {said}{withheld}."
    text = f"Among {counted(judged.events, 'event')} in {name}, {title} caught {_caught(judged, 'recall_c1')}"
    if alarms := judged.in_patients("recall_c0"):
        text += f" for {_more(alarms[0], 'no more')} false alarm{'s' * (abs(round(alarms[0])) != 1)}"
    return f"{text}; {_ending(disclosed, judged)}."


def _ending(disclosed: DisclosedResults, judged: DisclosedComparison) -> str:
    control = judged.differences.get("control")
    amount = _caught(judged, "control") if control else "fewer" if judged.below_control else "more"
    matched = f"that is {amount} than the original catches with as many flags"
    # The intervals do not allow for the number of targets, and the verdict does.
    several = f" with {counted(len(disclosed.targets), 'target')} tried"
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
    if disclosed.cohort.manifest.folds == 1:
        return "one training run cannot tell that from a change of seed"
    alone = any(own.low > 0 or own.high < 0 for own in (control, judged.differences["recall_c1"]) if own)
    doubt = f"may be chance{several * alone}"
    if not control:
        return f"that {doubt}"
    beyond = _more(control.value * (judged.events or 0), "no more")
    lead = f"only a lead of about {judged.detectable} would be likely to show"
    return f"that is {beyond} than the original catches with as many flags, and {doubt} ({lead})"


def _caught(judged: DisclosedComparison, name: str) -> str:
    value, low, high = judged.in_patients(name) or (0, 0, 0)
    return _more(value, "no more") + (f" ({signed(low, 0)} to {signed(high, 0)})" if high > low else "")


def _more(change: float, level: str) -> str:
    return f"{abs(round(change)):,} {'more' if change > 0 else 'fewer'}" if round(change) else level


def recommendation(disclosed: DisclosedResults) -> list[str]:
    """The advice, then its grounds and its cost."""
    judged = {method: own for method in disclosed.corrections if (own := disclosed.judged(method, EVERYONE))}
    if not judged:
        return []
    if (chosen := disclosed.recommendation) is None:
        return ["Keep the original model.", *_why_not(disclosed, judged)]
    title, names = disclosed.title(chosen.method), joined(map(group_name, chosen.targets))
    if not chosen.targets:
        lines = [f"Use {title} for everyone.", "It raises the whole cohort's net benefit beyond chance."]
        lines += ["It is not shown to help any one target."] * bool(disclosed.targets)
    elif disclosed.judgements[disclosed.models[0], chosen.method].separable:
        lines = [f"Use {title} for {names}, and the original model for everyone else."]
    else:
        lines = [f"Use {title} for everyone.", f"It helps {names}."]
    if chosen.targets:
        lines.append("It does not lower the whole cohort's net benefit beyond chance.")
    lines += filter(None, (_cost(disclosed, chosen.method, group) for group in chosen.targets or [EVERYONE]))
    if len(judged) > MOST_IN_FULL:
        lines.append(f"It is the best of {len(judged)} methods on these test rows, so expect it to do a little worse.")
    return lines


def _why_not(disclosed: DisclosedResults, judged: dict[str, DisclosedComparison]) -> list[str]:
    def having(verdict: Verdict) -> list[str]:
        on_targets = ((method, disclosed.judged(method, target)) for method in judged for target in disclosed.targets)
        return list(
            dict.fromkeys(disclosed.title(method) for method, own in on_targets if own and own.verdict is verdict)
        )

    if disclosed.cohort.manifest.folds == 1:
        return [ONE_RUN]
    if helping := having(Verdict.HELPS):
        return [f"{joined(helping)} helped a target, but lowered net benefit or harmed another group."]
    lines = ["No method is shown to do more for a target than a lower threshold would."] * bool(disclosed.targets)
    if ranking := having(Verdict.RANKS_BETTER):
        lines = [f"{joined(ranking)} ranked a target better, and may help with a lower `threshold`."]
    return lines or ["No method raises the whole cohort's net benefit beyond chance without harming a group."]


def _cost(disclosed: DisclosedResults, method: str, group: Group) -> str:
    before, after = disclosed.original[group].values, cell.values if (cell := disclosed.cell(method, group)) else {}
    parts = [
        f"{what} goes from {percent(before[name])} to {percent(after[name])}{of}"
        for name, what, of in (
            ("precision_c1", "precision", ""),
            ("observed_expected", "the number of events", " of what the risks predict"),
        )
        if before[name] is not None and after.get(name) is not None
    ]
    return f"In {group_name(group) if group.conditions else 'the whole cohort'}, {', and '.join(parts)}." * bool(parts)


def side_effects(disclosed: DisclosedResults) -> list[str]:
    """What each method does to others when it is deployed on every target."""
    lines = []
    for method in disclosed.corrections:
        if (overall := disclosed.judged(method, EVERYONE)) is None:
            continue
        losers = disclosed.judgements[disclosed.models[0], method].losers
        effects = ["lowers the whole cohort's net benefit"] * overall.lowers_benefit
        effects += [f"lowers balanced accuracy in {joined(map(group_name, losers))}"] * bool(losers)
        if effects:
            lines.append(f"{disclosed.title(method)} {', and '.join(effects)}.")
    return lines
