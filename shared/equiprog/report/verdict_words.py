"""The verdicts and the recommendation, in sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.recommendation import with_better_risks
from equiprog.evaluation.verdicts import Judgement, Verdict
from equiprog.methods.registry import METHODS
from equiprog.report.words import bounded, counted, decimal, few, group_name, joined, percent, signed

MOST_IN_FULL = 2
MOST_COSTED = 3
AS_MANY = "about as many"
ONE_RUN = (
    "This study has one split, trained once, which cannot tell a method from a change of seed. So no verdict can be "
    "`helps` or `harms`, however large the difference. Set `protocol.repeats` to 5 or more, or use "
    "cross-validation."
)

VERDICT_WORDS = {
    Verdict.TOO_FEW_EVENTS: "cannot be judged, for want of events",
    Verdict.HARMS: "harms",
    Verdict.HELPS: "helps",
    Verdict.RANKS_BETTER: "ranks patients better, but catches fewer",
    Verdict.BETTER_CALIBRATED: "gives risks that are nearer the truth, with no clear change in who is flagged",
    Verdict.THRESHOLD_EFFECT: "catches more, but lowering the original model's threshold would do about as well",
    Verdict.CATCHES_MORE: "catches more, and the data cannot tell whether a lower threshold would do as well",
    Verdict.NO_EVIDENCE: "shows no gain beyond chance",
}
OTHER_GROUP_PHRASES = {
    Verdict.HARMS: "harms {}",
    Verdict.HELPS: "helps {}",
    Verdict.RANKS_BETTER: "ranks better, but catches fewer, in {}",
}
LOSS_WORDS = {"brier": "Brier score", "log_loss": "log loss"}
COST_PHRASES = {
    "roc": ("the AUC goes from {} to {}", decimal),
    "flag_rate": ("the share flagged goes from {} to {}", percent),
    "precision_c1": ("PPV goes from {} to {}", percent),
    "observed_expected": ("the number of events goes from {} to {} of what the risks predict", percent),
}


def by_target(disclosed: DisclosedResults) -> dict[Group, list[str]]:
    """The leading methods in full, and the verdicts of the others. Last comes what holds beyond the targets."""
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
    if beyond := [*_cohort_risks(disclosed), *_other_groups(disclosed)]:
        lines[EVERYONE] = beyond
    return lines


def sentence(
    disclosed: DisclosedResults, target: Group, result: DisclosedEvaluation, judged: DisclosedComparison
) -> str:
    name, title = group_name(target), result.title
    if result.target and result.choices and all(choice.note and choice.units == 1 for choice in result.choices):
        reasons = sorted({choice.note for choice in result.choices})
        return f"In {name}, {title} kept the original, because {joined(reasons)}."
    if "recall_c1" not in judged.differences or not judged.events:
        once = disclosed.cohort.manifest.folds == 1 and judged.verdict is Verdict.NO_EVIDENCE
        said = "cannot be judged from one training run" if once else VERDICT_WORDS[judged.verdict]
        caught = _sensitivities(disclosed.original[target], result.cells[target]) if judged.rounded else ""
        return f"In {name}, {title} {said}{caught}.{_risks(judged)}"
    text = f"Among {counted(judged.events, 'event')} in {name}, {title} caught {_caught(judged, 'recall_c1')}"
    if alarms := judged.in_patients("recall_c0"):
        text += f" for {_more(judged, alarms.value)} false {'alarm' if abs(round(alarms.value)) == 1 else 'alarms'}"
    return f"{text}; {_ending(disclosed, judged)}.{_risks(judged)}"


def _sensitivities(before: DisclosedMetrics, after: DisclosedMetrics) -> str:
    """In place of a change that is withheld: both rates, or their bounds."""

    def caught(cell: DisclosedMetrics) -> str:
        bound = cell.bounds.get("recall_c1")
        return bounded(bound) if bound else "" if "recall_c1" in cell.hidden else percent(cell.values["recall_c1"])

    if not (caught(after) and after.events):
        return " (counts withheld)"
    original = f", and the original {caught(before)}" if caught(before) else ""
    return f" (it catches {caught(after)} of {counted(after.events, 'event')}{original})"


def _ending(disclosed: DisclosedResults, judged: DisclosedComparison) -> str:
    control = judged.differences.get("control")
    amount = _caught(judged, "control") if control else "fewer" if "control" in judged.falls else "more"
    matched = _matched(amount)
    grounds = {
        "control": matched,
        "roc": f"the AUC rises{_by(judged, 'roc')}",
        "net_benefit": "net benefit rises beyond chance",
    }
    gains = joined(words for name, words in grounds.items() if name in judged.rises)
    # The intervals do not allow for the number of groups, and the verdict does.
    several = "may be chance with several groups tried"
    match judged.verdict:
        case Verdict.HELPS:
            return f"{gains}, so it helps"
        case Verdict.RANKS_BETTER:
            return f"yet {gains}, so it ranks patients better"
        case Verdict.HARMS:
            return f"{matched if 'control' in judged.falls else 'balanced accuracy falls beyond chance'}, so it harms"
        case Verdict.BETTER_CALIBRATED:
            return "that may be chance, but it is better calibrated"
        case Verdict.THRESHOLD_EFFECT:
            return "lowering the original model's threshold would do about as well"
        case Verdict.CATCHES_MORE if control and round(control.value * (judged.events or 0)) > 0:
            # A lead that is not proved is not thereby disproved.
            doubt = several if judged.signs["control"] > 0 else "may be chance"
            return f"{matched}, which {doubt}, so the data cannot tell whether a lower threshold would do as well"
        case Verdict.CATCHES_MORE:
            return "the data cannot tell whether a lower threshold would do as well"
        case Verdict.TOO_FEW_EVENTS:
            return "so few events cannot show whether it helps"
    if disclosed.cohort.manifest.folds == 1:
        return "one training run cannot tell that from a change of seed"
    if "recall_c1" in judged.falls:
        return "it catches fewer beyond chance, and is not shown to help or harm"
    doubt = several if judged.signs.get("control") or judged.signs["recall_c1"] else "may be chance"
    if not control:
        return f"that {doubt}"
    beyond = _more(judged, control.value * (judged.events or 0))
    lead = f"only a lead of about {judged.detectable} would be likely to show"
    return f"{_matched(beyond)}, and {doubt} ({lead})"


def _matched(amount: str) -> str:
    return f"that is {amount} {'as' if AS_MANY in amount else 'than'} the original catches with as many flags"


def _risks(judged: DisclosedComparison) -> str:
    """A further sentence, if the log loss changes beyond chance."""
    if judged.verdict is Verdict.TOO_FEW_EVENTS or "log_loss" not in judged.rises | judged.falls:
        return ""
    if judged.verdict is Verdict.BETTER_CALIBRATED and "recall_c1" not in judged.differences:
        return ""
    return f" Its risks are {'nearer' if 'log_loss' in judged.falls else 'further from'} the truth: {_losses(judged)}."


def _losses(judged: DisclosedComparison) -> str:
    moves = {"falls": judged.falls, "rises": judged.rises}
    return joined(
        f"the {words} {move}{_by(judged, name)}"
        for name, words in LOSS_WORDS.items()
        for move, names in moves.items()
        if name in names
    )


def _by(judged: DisclosedComparison, name: str) -> str:
    """The size of a change that is beyond chance, unless it is withheld or rounds to nothing."""
    if name not in judged.differences or not round(judged.differences[name].value, 4):
        return ""
    size, *ends = map(abs, judged.differences[name][:3])
    digits = 2 if size >= 0.05 or size == round(size, 2) else 3 if size >= 0.002 else 4
    return f" by {size:.{digits}f} ({min(ends):.{digits}f} to {max(ends):.{digits}f})"


def _caught(judged: DisclosedComparison, name: str) -> str:
    value, low, high = judged.in_patients(name) or (0, 0, 0)
    return _more(judged, value) + (f" ({signed(low, 0)} to {signed(high, 0)})" if high > low else "")


def _more(judged: DisclosedComparison, change: float) -> str:
    none = AS_MANY if judged.rounded else "no more"
    return f"{abs(round(change)):,} {'more' if change > 0 else 'fewer'}" if round(change) else none


def judgements(disclosed: DisclosedResults) -> list[Judgement]:
    """Of the first model's corrections that could run."""
    found = (disclosed.judgements.get((disclosed.models[0], method)) for method in disclosed.corrections)
    return [judgement for judgement in found if judgement and disclosed.judged(judgement.method, EVERYONE)]


def _cohort_risks(disclosed: DisclosedResults) -> Iterator[str]:
    methods = with_better_risks(judgements(disclosed))
    for method in methods[:MOST_IN_FULL]:
        if overall := disclosed.judged(method, EVERYONE):
            yield f"In the whole cohort, {disclosed.title(method)} gives risks nearer the truth: {_losses(overall)}."
    if others := [disclosed.title(method) for method in methods[MOST_IN_FULL:]]:
        yield f"The same holds for {few(others)}."


def _other_groups(disclosed: DisclosedResults) -> Iterator[str]:
    for judgement in judgements(disclosed):
        others = [comparison for comparison in judgement.targets if comparison.group not in disclosed.targets]
        said = []
        for verdict, phrase in OTHER_GROUP_PHRASES.items():
            if groups := [comparison.group for comparison in others if comparison.verdict is verdict]:
                said.append(phrase.format(group_names(groups)))
        if others:
            judged = (
                f"{disclosed.title(judgement.method)} was judged on {counted(len(others), 'group')} beside the targets"
            )
            yield f"{judged}. It {'; it '.join(said) or 'is not shown to help or harm any'}."


def group_names(groups: Sequence[Group]) -> str:
    return joined(map(group_name, groups))


def side_effects(disclosed: DisclosedResults) -> list[str]:
    """What each method does to others when it is deployed on every target."""
    lines = []
    for judgement in judgements(disclosed):
        overall = disclosed.judged(judgement.method, EVERYONE)
        effects = ["lowers the whole cohort's net benefit"] if overall and "net_benefit" in overall.falls else []
        effects += [f"lowers balanced accuracy in {group_names(judgement.losers)}"] if judgement.losers else []
        if effects:
            lines.append(f"{disclosed.title(judgement.method)} {', and '.join(effects)}.")
    return lines


def recommendation(disclosed: DisclosedResults) -> list[str]:
    """The advice, then its grounds and its cost."""
    tried = {judgement.method: judgement for judgement in judgements(disclosed)}
    if not tried:
        return []
    if (chosen := disclosed.recommendation) is None:
        return ["Keep the original model.", _why_not(disclosed, list(tried.values()))]
    judgement, title = tried[chosen.method], disclosed.title(chosen.method)
    if judgement.separable:
        lines = [f"Use {title} for {group_names(chosen.targets)}, and the original model for everyone else."]
    else:
        lines = [f"Use {title} for everyone."]
        lines.append(
            f"It helps {group_names(chosen.targets)}." if chosen.targets else "It is not shown to help any one group."
        )
    if judgement.effect.falls("log_loss"):
        lines.append("Its risks for the whole cohort are nearer the truth.")
    benefit = "raises" if judgement.effect.rises("net_benefit") else "does not lower"
    lines.append(f"It {benefit} the whole cohort's net benefit beyond chance.")
    gains = {target.group: target.differences["roc"].value for target in judgement.targets if target.rises("roc")}
    costed = sorted(chosen.targets, key=lambda group: -gains.get(group, 0))
    groups = costed if judgement.separable else costed[:MOST_COSTED] or [EVERYONE]
    lines += filter(None, (_cost(disclosed, chosen.method, group, group in gains) for group in groups))
    if len(tried) > MOST_IN_FULL:
        lines.append(f"It was chosen among {len(tried)} methods on these test rows, so expect it to do a little worse.")
    return lines


def _why_not(disclosed: DisclosedResults, tried: Sequence[Judgement]) -> str:
    def titles(verdict: Verdict, harmless: bool) -> str:
        return joined(
            disclosed.title(judgement.method)
            for judgement in tried
            if any(target.verdict is verdict for target in judgement.targets)
            and harmless is bool(judgement.served and judgement.harmless)
        )

    if disclosed.cohort.manifest.folds == 1:
        return ONE_RUN
    if helping := titles(Verdict.HELPS, harmless=True):
        return f"{helping} helped a group, but with every method, group and measure tried that may be chance."
    if helping := titles(Verdict.HELPS, harmless=False):
        return f"{helping} helped a group, but lowered net benefit or harmed another group."
    if ranking := titles(Verdict.RANKS_BETTER, harmless=True) or titles(Verdict.RANKS_BETTER, harmless=False):
        return f"{ranking} ranked a group better, and may help with a lower `threshold`."
    return "No method is shown to help a group, or to improve the whole cohort's net benefit or risks, without harm."


def _cost(disclosed: DisclosedResults, method: str, group: Group, reranks: bool) -> str:
    cell = disclosed.cell(method, group)
    before, after, parts = disclosed.original[group].values, cell.values if cell else {}, []
    # A model trained for a target inflates its risks, and the export corrects them.
    inflates = METHODS[method].targeted and not METHODS[method].post_processes
    omitted = {"roc": not reranks, "observed_expected": inflates}
    for name, (phrase, write) in COST_PHRASES.items():
        if before[name] is None or after.get(name) is None or omitted.get(name):
            continue
        if write(before[name]) != write(after[name]):
            parts.append(phrase.format(write(before[name]), write(after[name])))
    where = group_name(group) if group.conditions else "the whole cohort"
    if cell and "flag_rate" in cell.hidden:
        parts.append("the share flagged is in the private report only")
    return f"In {where}, {joined(parts)}." if parts else ""
