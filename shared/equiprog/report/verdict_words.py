"""The verdicts, and what a method gains and costs, in words."""

from collections.abc import Sequence

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.disclosure.per_thousand import change_per_thousand, per_thousand
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.recommendation import with_better_risks
from equiprog.evaluation.verdicts import BALANCED_ACCURACY, MARGIN, Judgement, Verdict
from equiprog.report.terms import terms_of
from equiprog.report.words import (
    METRIC_WORDS,
    bounded,
    capitalised,
    compact,
    group_names,
    joined,
    more_or_fewer,
    percent,
    signed,
)

ONE_RUN = (
    "This study has one split, trained once, which cannot tell a method from a change of seed. "
    "Set `protocol.repeats` to 5 or more, or use cross-validation."
)
# What a table says, and what that means.
VERDICT_WORDS = {
    Verdict.HELPS: (
        "Helps",
        "It tells better who in the group is at risk and catches no fewer, or has a better trade-off (net benefit).",
    ),
    Verdict.RANKS_BETTER: (
        "Ranks better, may catch fewer",
        "It tells better who is at risk, but caught fewer in these tests. A lower threshold would catch more.",
    ),
    Verdict.BETTER_CALIBRATED: (
        "More accurate risks",
        "Its risks are nearer the truth (a lower log loss), with no clear change in who is flagged.",
    ),
    Verdict.CATCHES_MORE: (
        "Catches more, cause unclear",
        "It catches more, and the data cannot tell whether a lower threshold would do as well.",
    ),
    Verdict.THRESHOLD_EFFECT: (
        "No better than a lower threshold",
        f"It catches more, but a gain of over {100 * MARGIN:g} points on a lower threshold is ruled out.",
    ),
    Verdict.NO_EVIDENCE: ("No clear gain", "No gain is beyond chance. A small one can go unseen."),
    Verdict.HARMS: (
        "Harms",
        "It catches fewer than a threshold with as many flags, or lowers balanced accuracy. "
        "For a score that came with its threshold, net benefit takes the place of balanced accuracy.",
    ),
    Verdict.TOO_FEW_EVENTS: ("Too few to judge", f"Fewer than {FEWEST_EVENTS} tested patients had the outcome."),
}
# What may earn a verdict: in words, and with its figure.
GROUNDS = {
    "roc": ("ranks better", "AUC {}"),
    "control": ("catches more with as many flags", "{} caught with as many flags"),
    "net_benefit": ("better trade-off", "net benefit {}"),
    "log_loss": ("less error", "error {}"),
}


def judgements(disclosed: DisclosedResults) -> list[Judgement]:
    """Of the first model's corrections that could run."""
    found = (disclosed.judgements.get((disclosed.models[0], method)) for method in disclosed.corrections)
    return [judgement for judgement in found if judgement and disclosed.judged(judgement.method, EVERYONE)]


def leading_method(disclosed: DisclosedResults) -> str:
    """The one that is advised, or else the first that was tried: a winner picked on test rows would be flattered."""
    if disclosed.recommendation:
        return disclosed.recommendation.method
    return next((judgement.method for judgement in judgements(disclosed)), "")


def verdict(disclosed: DisclosedResults, method: str, group: Group) -> tuple[str, str]:
    """In a few words, and its grounds. The whole cohort gets no verdict, so it has what the tests show."""
    judged, result = disclosed.judged(method, group), disclosed.result(method, group)
    if judged is None:
        return "Could not run" if result and result.not_applicable else "Not tried", ""
    if disclosed.cohort.manifest.folds == 1 and judged.verdict is Verdict.NO_EVIDENCE:
        return "One run cannot tell", ""
    if group == EVERYONE:
        words = _overall(disclosed, method, judged)
        ground = "net_benefit" if "net_benefit" in judged.rises | judged.falls else ""
    else:
        words, ranked = VERDICT_WORDS[judged.verdict][0], judged.verdict in (Verdict.HELPS, Verdict.RANKS_BETTER)
        ground = next((name for name in GROUNDS if ranked and name in judged.rises), "")
    ground = "log_loss" if words == VERDICT_WORDS[Verdict.BETTER_CALIBRATED][0] else ground
    if not ground:
        return words, ""
    change = change_per_thousand(disclosed, method, group).over_control
    figure, places = (change, digits(disclosed)) if ground == "control" else (judged.differences.get(ground), 3)
    if figure and round(figure.value, places):
        return words, GROUNDS[ground][1].format(signed(figure.value, places))
    return words, GROUNDS[ground][0] if judged.verdict is Verdict.HELPS and group != EVERYONE else ""


def _overall(disclosed: DisclosedResults, method: str, judged: DisclosedComparison) -> str:
    if "net_benefit" in judged.rises | judged.falls:
        return "Better trade-off" if "net_benefit" in judged.rises else "Worse trade-off"
    advised = disclosed.recommendation and disclosed.recommendation.method == method and "log_loss" in judged.falls
    better = advised or method in with_better_risks(judgements(disclosed))
    return VERDICT_WORDS[Verdict.BETTER_CALIBRATED if better else Verdict.NO_EVIDENCE][0]


def digits(disclosed: DisclosedResults) -> int:
    """Of every figure per 1,000 in the report. A rare outcome needs more."""
    events = per_thousand(disclosed, disclosed.original[EVERYONE]).events or 1000
    return int(events < 30) + int(events < 3)


def gain_and_cost(disclosed: DisclosedResults, method: str, group: Group) -> str:
    """To follow the group's name, under a heading that says "per 1,000"."""
    before, after = disclosed.original[group], disclosed.cell(method, group)
    if after and before.alerts and after.alerts:
        return _by_patient(disclosed, method, group)
    change, places, terms = change_per_thousand(disclosed, method, group), digits(disclosed), terms_of(disclosed)
    phrases = {
        f"{terms.cases} caught": change.caught and more_or_fewer(change.caught, places, terms.case, "caught"),
        "false alarms": change.false_alarms and more_or_fewer(change.false_alarms, places, "false alarm"),
    }
    shown, withheld = list(filter(None, phrases.values())), [name for name, text in phrases.items() if not text]
    sentences = [f"{capitalised(joined(shown))}."] if shown else []
    if withheld:
        sentences.append(f"There are too few patients to show the change in {joined(withheld)}.")
    return " ".join(sentences)


def in_short(disclosed: DisclosedResults, method: str, group: Group, failed: bool = False) -> str:
    """For the advice. Only a change whose interval leaves out 0 is expected. Empty if either half is withheld."""
    (caught, alarms, _), terms = change_per_thousand(disclosed, method, group), terms_of(disclosed)
    judged, places = disclosed.judged(method, group), digits(disclosed)
    if disclosed.original[group].alerts or not (caught and alarms and judged):
        return ""
    clear, unclear = [], []
    for metric, change, *noun in ("recall_c1", caught, terms.case, "caught"), ("recall_c0", alarms, "false alarm"):
        phrase = more_or_fewer([change.value] * 3, places, *noun)
        if judged.signs.get(metric) and change.low * change.high > 0 and round(change.value, places):
            clear.append(phrase)
        else:
            unclear.append(f", and perhaps {phrase}")
    where = f"In {group_names([group], disclosed.labels)}" if group.conditions else "Overall"
    where += f", which {terms.model} fails" if failed else ""
    if clear:
        return f"{where}, expect about {joined(clear)} per 1,000 {terms.rows}{''.join(unclear)}."
    if "net_benefit" in judged.rises:
        return f"{where}, the balance of {terms.cases} caught and false alarms is better."
    return "" if failed else f"{where}, {terms.cases} caught and false alarms do not clearly change."


def better_ranking(disclosed: DisclosedResults, method: str) -> str:
    """Of everyone; empty unless it is shown."""
    judged, before = disclosed.judged(method, EVERYONE), disclosed.original[EVERYONE].values["roc"]
    if not (judged and before and "roc" in judged.rises and (rise := judged.differences.get("roc"))):
        return ""
    rows = terms_of(disclosed).rows
    return f"It ranks {rows} better: the AUC of {before:.2f} rises by {rise.value:.3f} (1 is perfect)."


def alert_changes(disclosed: DisclosedResults, method: str, group: Group) -> tuple[str, str]:
    """Of the share of patients who are alerted in time, and of the alerts per 100 days; empty where withheld."""
    caught, alerts = [], []
    for name in disclosed.baseline, method:
        cell = tested.alerts if (tested := disclosed.cell(name, group)) else None
        values, bound = (cell.values, cell.bounds.get("patient_sensitivity")) if cell else ({}, None)
        share, daily = values.get("patient_sensitivity"), values.get("alerts_per_100_days")
        caught.append(bounded(bound) if bound else "" if share is None else percent(share))
        alerts.append("" if daily is None else compact(daily))

    def moved(old: str, new: str) -> str:
        same = f"{old} with either" if old.startswith("at ") else f"{old}, as before"  # two bounds may hide a change
        return old and new and (same if old == new else f"{new} instead of {old}")

    return moved(*caught), moved(*alerts)


def _by_patient(disclosed: DisclosedResults, method: str, group: Group) -> str:
    caught, alerts = alert_changes(disclosed, method, group)
    sentences = [
        caught and f"Patients alerted in time: {caught}.",
        alerts and f"Alerts per 100 patient-days: {alerts}.",
    ]
    return " ".join(filter(None, sentences)) or "There are too few patients to show the change."


def side_effects(disclosed: DisclosedResults) -> list[str]:
    """What each method does to others when it is deployed on every target."""
    lines = []
    for judgement in judgements(disclosed):
        overall = disclosed.judged(judgement.method, EVERYONE)
        effects = ["lowers the whole cohort's net benefit"] if overall and "net_benefit" in overall.falls else []
        if losers := judgement.losers:
            effects.append(f"lowers {_harm_measure(judgement)} in {group_names(losers, disclosed.labels, len(losers))}")
        if effects:
            lines.append(f"{disclosed.title(judgement.method)} {', and '.join(effects)}.")
    return lines


def _harm_measure(judgement: Judgement) -> str:
    return METRIC_WORDS[judgement.cohort.harm_shown_by if judgement.cohort else BALANCED_ACCURACY].title.lower()


def why_not(disclosed: DisclosedResults, tried: Sequence[Judgement]) -> str:
    """Why none of these methods is advised."""

    def titles(wanted: Verdict, harmless: bool) -> str:
        return joined(
            disclosed.title(judgement.method)
            for judgement in tried
            if any(target.verdict is wanted for target in judgement.targets)
            and harmless is bool(judgement.served and judgement.harmless)
        )

    if disclosed.cohort.manifest.folds == 1:
        return ONE_RUN
    if helping := titles(Verdict.HELPS, harmless=True):
        return f"{helping} helped a group, but with so many methods and groups tried, that may be chance."
    if helping := titles(Verdict.HELPS, harmless=False):
        return f"{helping} helped a group, but did harm elsewhere."
    if ranking := titles(Verdict.RANKS_BETTER, harmless=True) or titles(Verdict.RANKS_BETTER, harmless=False):
        return f"{ranking} told better who is at risk in a group but caught fewer, and may help at a lower threshold."
    accurate = titles(Verdict.BETTER_CALIBRATED, harmless=True) or titles(Verdict.BETTER_CALIBRATED, harmless=False)
    if accurate:
        return f"{accurate} made a group's risks more accurate, but that alone is too little to advise a change."
    word = "repair" if disclosed.given else "correction"
    if len(tried) == 1:
        return f"One {word} was tried, and it is not shown to do better."
    return f"None of the {len(tried)} {word}s that were tried is shown to do better without harm."
