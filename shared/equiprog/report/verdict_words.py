"""The verdicts and the recommendation, in sentences."""

from collections import defaultdict
from itertools import product

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.verdicts import Verdict
from equiprog.report.words import counted, few, group_name, joined, percent, signed

MOST_IN_FULL = 2
ONE_RUN = (
    "This study has one split, trained once, which cannot tell a method from a change of seed. So no verdict can be "
    "`helps` or `harms`, however large the difference. Set `protocol.repeats` to 5 or more, or use "
    "cross-validation."
)

VERDICT_WORDS = {
    Verdict.TOO_FEW_EVENTS: "cannot be judged, for want of events",
    Verdict.HARMS: "harms",
    Verdict.HELPS: "helps",
    Verdict.RANKS_BETTER: "ranks patients better, but flags fewer and so catches fewer",
    Verdict.THRESHOLD_EFFECT: "catches more, but not clearly more than the original does with a lower threshold",
    Verdict.NO_EVIDENCE: "shows no gain beyond chance",
}
COST_PHRASES = {
    "precision_c1": "PPV goes from {} to {}",
    "observed_expected": "the number of events goes from {} to {} of what the risks predict",
}


def by_target(disclosed: DisclosedResults) -> dict[Group, list[str]]:
    """The leading methods in full, and the verdicts of the others."""
    lines: dict[Group, list[str]] = {}
    for target in disclosed.targets:
        others = defaultdict(list)
        for result in disclosed.rivals(target):
            judged = disclosed.judged(result.method, target)
            if judged and len(lines.setdefault(target, [])) < MOST_IN_FULL:
                lines[target].append(sentence(disclosed, target, result, judged))
            elif judged:
                others[judged.verdict].append(result.title)
        if rest := "; ".join(f"{verdict} for {few(others[verdict])}" for verdict in Verdict if verdict in others):
            lines[target].append(f"The other verdicts: {rest}.")
    return lines


def sentence(
    disclosed: DisclosedResults, target: Group, result: DisclosedEvaluation, judged: DisclosedComparison
) -> str:
    name, title = group_name(target), result.title
    if result.target and result.choices and all(choice.note and choice.units == 1 for choice in result.choices):
        reasons = sorted({choice.note for choice in result.choices})
        return f"In {name}, {title} kept the original, because {joined(reasons)}."
    if "recall_c1" not in judged.differences or not judged.events:
        withheld = " (counts withheld)" if "recall_c1" in result.cells[target].hidden else ""
        once = disclosed.cohort.manifest.folds == 1 and judged.verdict is Verdict.NO_EVIDENCE
        said = "cannot be judged from one training run" if once else VERDICT_WORDS[judged.verdict]
        return f"In {name}, {title} {said}{withheld}."
    text = f"Among {counted(judged.events, 'event')} in {name}, {title} caught {_caught(judged, 'recall_c1')}"
    if alarms := judged.in_patients("recall_c0"):
        text += f" for {_more(alarms.value)} false {'alarm' if abs(round(alarms.value)) == 1 else 'alarms'}"
    return f"{text}; {_ending(disclosed, judged)}."


def _ending(disclosed: DisclosedResults, judged: DisclosedComparison) -> str:
    control = judged.differences.get("control")
    amount = _caught(judged, "control") if control else "fewer" if judged.below_control else "more"
    matched = f"that is {amount} than the original catches with as many flags"
    # The intervals do not allow for the number of targets, and the verdict does.
    several = f"may be chance with {counted(len(disclosed.targets), 'target')} tried"
    match judged.verdict:
        case Verdict.HELPS:
            return f"{matched}, so it helps"
        case Verdict.RANKS_BETTER:
            return f"yet {matched}, so it ranks patients better"
        case Verdict.HARMS:
            return f"{matched if judged.below_control else 'balanced accuracy falls beyond chance'}, so it harms"
        case Verdict.THRESHOLD_EFFECT if control and round(control.value * (judged.events or 0)) > 0:
            # A lead that is not proved is not thereby disproved.
            doubt = several if control.low > 0 else "may be chance"
            return f"{matched}, which {doubt}, so a lower threshold may do the same"
        case Verdict.THRESHOLD_EFFECT:
            return "lowering the original model's threshold does the same"
        case Verdict.TOO_FEW_EVENTS:
            return "so few events cannot show whether it helps"
    if disclosed.cohort.manifest.folds == 1:
        return "one training run cannot tell that from a change of seed"
    alone = any(gain.low > 0 or gain.high < 0 for gain in (control, judged.differences["recall_c1"]) if gain)
    doubt = several if alone else "may be chance"
    if not control:
        return f"that {doubt}"
    beyond = _more(control.value * (judged.events or 0))
    lead = f"only a lead of about {judged.detectable} would be likely to show"
    return f"that is {beyond} than the original catches with as many flags, and {doubt} ({lead})"


def _caught(judged: DisclosedComparison, name: str) -> str:
    value, low, high = judged.in_patients(name) or (0, 0, 0)
    return _more(value) + (f" ({signed(low, 0)} to {signed(high, 0)})" if high > low else "")


def _more(change: float) -> str:
    return f"{abs(round(change)):,} {'more' if change > 0 else 'fewer'}" if round(change) else "no more"


def recommendation(disclosed: DisclosedResults) -> list[str]:
    """The advice, then its grounds and its cost."""
    judged = [method for method in disclosed.corrections if disclosed.judged(method, EVERYONE)]
    if not judged:
        return []
    if (chosen := disclosed.recommendation) is None:
        return ["Keep the original model.", _why_not(disclosed, judged)]
    title, names = disclosed.title(chosen.method), joined(map(group_name, chosen.targets))
    if not chosen.targets:
        lines = [f"Use {title} for everyone.", "It raises the whole cohort's net benefit beyond chance."]
        if disclosed.targets:
            lines.append("It is not shown to help any one target.")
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


def _why_not(disclosed: DisclosedResults, methods: list[str]) -> str:
    titles: dict[Verdict, list[str]] = defaultdict(list)
    for method, target in product(methods, disclosed.targets):
        if judged := disclosed.judged(method, target):
            titles[judged.verdict].append(disclosed.title(method))
    if disclosed.cohort.manifest.folds == 1:
        return ONE_RUN
    if helping := joined(dict.fromkeys(titles[Verdict.HELPS])):
        return f"{helping} helped a target, but lowered net benefit or harmed another group."
    if ranking := joined(dict.fromkeys(titles[Verdict.RANKS_BETTER])):
        return f"{ranking} ranked a target better, and may help with a lower `threshold`."
    if disclosed.targets:
        return "No method is shown to do more for a target than a lower threshold would."
    return "No method raises the whole cohort's net benefit beyond chance without harming a group."


def _cost(disclosed: DisclosedResults, method: str, group: Group) -> str:
    cell = disclosed.cell(method, group)
    before, after, parts = disclosed.original[group].values, cell.values if cell else {}, []
    for name, phrase in COST_PHRASES.items():
        if before[name] is not None and after.get(name) is not None:
            parts.append(phrase.format(percent(before[name]), percent(after[name])))
    where = group_name(group) if group.conditions else "the whole cohort"
    return f"In {where}, {', and '.join(parts)}." if parts else ""


def side_effects(disclosed: DisclosedResults) -> list[str]:
    """What each method does to others when it is deployed on every target."""
    lines = []
    for method in disclosed.corrections:
        if (overall := disclosed.judged(method, EVERYONE)) is None:
            continue
        losers = disclosed.judgements[disclosed.models[0], method].losers
        effects = ["lowers the whole cohort's net benefit"] if overall.lowers_benefit else []
        effects += [f"lowers balanced accuracy in {joined(map(group_name, losers))}"] if losers else []
        if effects:
            lines.append(f"{disclosed.title(method)} {', and '.join(effects)}.")
    return lines
