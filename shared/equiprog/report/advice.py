"""What to do, and at which threshold: the box that opens a report."""

import math
from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.findings import DisclosedFinding
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.findings import FindingKind
from equiprog.evaluation.recommendation import Recommendation
from equiprog.evaluation.results import GivenScore
from equiprog.evaluation.verdicts import Comparison, Judgement, Verdict
from equiprog.methods.registry import METHODS
from equiprog.report import caveats, finding_words, verdict_words
from equiprog.report.terms import terms_of, title_of
from equiprog.report.words import capitalised, compact, group_names, joined, patients_in, percent, risk

LONGEST_NAME = 80  # of a group in a headline, which must fit a phone's screen
PRIVATE_THRESHOLD = "The threshold rests on few patients, so it is in the private report only."


class Advice(NamedTuple):
    headline: str
    threshold: str
    reasons: list[str]
    alarm: bool = False  # some patients are failed, and nothing that was tried mends it


def advise(disclosed: DisclosedResults) -> Advice:
    if disclosed.scores:
        return _of_audit(disclosed)
    if disclosed.recommendation:
        return _to_change(disclosed, disclosed.recommendation)
    model, tried = terms_of(disclosed).model, verdict_words.judgements(disclosed)
    if not tried:
        return _of_audit(disclosed)
    named, failed = finding_words.gravest_failures(disclosed), finding_words.failed_groups(disclosed)
    caution = f", but it {_misstatement(disclosed)}" if failed else " as it is"
    if named:
        caution = f", but do not rely on it for {group_names(named, disclosed.labels, word='or')}"
    reasons = [" ".join([verdict_words.why_not(disclosed, tried), *caveats.advised_use(disclosed)])]
    return Advice(
        f"Keep {model}{caution}.",
        f"{flagging(disclosed)} {alert_burden(disclosed)}".strip(),
        reasons,
        alarm=bool(failed),
    )


def _misstatement(disclosed: DisclosedResults) -> str:
    """Where no named group is failed: whose risk is off, and which way. It follows "it"."""
    group, (found, *_) = next(iter(finding_words.failed_groups(disclosed).items()))
    verb = "misstates"
    if found.metric == "observed_expected" and not finding_words.is_relative(found):
        verb = "understates" if found.direction > 0 else "overstates"
    if group == EVERYONE:
        return f"{verb} the risk overall"
    who = patients_in(group, disclosed.labels)
    return f"{verb} the risk of {who if len(who) <= LONGEST_NAME else 'the patients named below'}"


def alert_burden(disclosed: DisclosedResults) -> str:
    """Of the original; empty unless alerts are counted."""
    cell = disclosed.original[EVERYONE].alerts
    if not cell or (daily := cell.values["alerts_per_100_days"]) is None:
        return ""
    outcome, timely = terms_of(disclosed, by_patient=True).outcome, cell.values["alert_ppv"]
    followed = f", and {percent(timely)} are followed by {outcome} within {disclosed.study.alerts.window:g} hours"
    return f"There are {compact(daily)} alerts per 100 patient-days{'' if timely is None else followed}."


def what_it_is(disclosed: DisclosedResults, name: str) -> str:
    method = METHODS[name]
    spelt_out = f" ({method.spelt_out})" if method.spelt_out else ""
    return f"{method.title}{spelt_out} {method.gist}."


def _to_change(disclosed: DisclosedResults, chosen: Recommendation) -> Advice:
    """It is no firmer than its grounds: better risks alone change no decision."""
    judgement, title = disclosed.judgements[disclosed.models[0], chosen.method], disclosed.title(chosen.method)
    terms, failed = terms_of(disclosed), finding_words.named_failures(disclosed)
    mended = [target.group for target in judgement.served if target.gains or target.rises("recall_c1")]
    better, left = ([group for group in failed if (group in mended) is side] for side in (True, False))
    decides = judgement.effect.rises("net_benefit") or any(
        target.rises(name) for target in judgement.served for name in ("recall_c1", "net_benefit", "control")
    )
    new = f"a {'repaired score' if disclosed.given else 'corrected model'} ({title})"
    if judgement.separable:
        headline = (
            f"Use {new} for {group_names(chosen.targets, disclosed.labels)}. Keep {terms.model} for everyone else."
        )
    elif decides or better:
        headline = f"Replace {terms.model} with {new}."
    else:
        headline = f"Prefer {new}: its risks are more accurate."
    effects = [] if decides or judgement.separable else [verdict_words.better_ranking(disclosed, chosen.method)]
    first = verdict_words.in_short(disclosed, chosen.method, better[0], failed=True) if better else ""
    effects.append(first)
    if others := group_names(better[bool(first) :], disclosed.labels):
        alone = f"It does better for {others}, which {terms.model} fails."
        effects.append(f"It also does better for {others}." if first else alone)
    if not (judgement.separable and first):
        served = chosen.targets[0] if judgement.separable else EVERYONE
        effects.append(verdict_words.in_short(disclosed, chosen.method, served))
    if left:
        names = group_names(left, disclosed.labels)
        effects.append(f"It is not shown to fix the failure in {names}: do not rely on the flag alone there.")
    elif finding_words.searched_failures(disclosed) and not failed:
        effects.append("Whether it fixes what the search found (below) was not tested.")
    cautions = [*caveats.advised_use(disclosed), _downside(disclosed, judgement)]
    return Advice(
        headline,
        _new_thresholds(disclosed),
        [" ".join(filter(None, part)) for part in (effects, cautions) if any(part)],
    )


def _downside(disclosed: DisclosedResults, judgement: Judgement) -> str:
    """It must agree with the verdicts and the changes under it, which may show a loss in some group."""

    def catches_fewer(judged: Comparison) -> bool:
        caught = judged.differences.get("recall_c1")
        return bool(caught and caught.high < 0)

    overall = [judgement.cohort] if judgement.cohort and not judgement.restricted else []
    fewer = [judged.group for judged in (*overall, *judgement.served) if catches_fewer(judged)]
    # This verdict needs only an estimate below 0, which may be chance.
    maybe = [judged.group for judged in judgement.served if judged.verdict is Verdict.RANKS_BETTER]
    # A method that is advised for some groups may be worse in those that keep the original.
    unserved = (judged for judged in judgement.targets if judged not in judgement.served)
    losses = Verdict.HARMS, Verdict.RANKS_BETTER
    worse = [judged.group for judged in unserved if judged.verdict in losses or catches_fewer(judged)]
    terms, check = terms_of(disclosed), "check it on your own patients first"
    if fewer or maybe:
        where = "overall" if EVERYONE in fewer else f"in {group_names(fewer or maybe, terms.labels, 2)}"
        return f"It {'catches' if fewer else 'may catch'} fewer {terms.cases} {where}: weigh that, and {check}."
    if worse:
        names = group_names(worse, terms.labels, 2)
        return f"It may do worse in {names}, so is not advised there. {capitalised(check)}."
    return f"No harm is shown, but {check}."


def _new_thresholds(disclosed: DisclosedResults) -> str:
    """Those of the model that `export` writes."""
    thresholds = dict((disclosed.advice or {}).get("thresholds", {}))
    if (common := thresholds.pop(EVERYONE.label, None)) is None:
        return PRIVATE_THRESHOLD
    named = {group.name: group for group in (*disclosed.original, *disclosed.targets)}
    others: dict[str, list[Group]] = defaultdict(list)
    for name, threshold in thresholds.items():
        if threshold != common:
            others[risk(threshold)].append(named[name])
    terms = terms_of(disclosed, by_patient=True)
    rule = f"Flag a patient as high risk when the predicted risk of {terms.outcome} is {risk(common)} or more."
    if not others:
        return f"{rule.removesuffix('.')}{_former_threshold(disclosed, common)}."
    uses = (f"{text} for {group_names(groups, disclosed.labels, len(groups))}" for text, groups in others.items())
    return f"{rule} Use {joined(uses)}."


def _former_threshold(disclosed: DisclosedResults, new: float) -> str:
    """Empty where the original is a given score, which may have another scale, or where it stays in use."""
    ends, method = threshold_in_use(disclosed), verdict_words.leading_method(disclosed)
    if disclosed.given or not ends or METHODS[method].targeted or risk(ends[0]) == risk(new):
        return ""
    return f" (the original's threshold is about {risk(ends[0])})"


def threshold_in_use(disclosed: DisclosedResults) -> tuple[float, float] | None:
    """The original's, on the scale that the user knows: its least and its most. None if it is withheld."""
    if given := disclosed.given:
        shown = not given.flags and all(map(math.isfinite, given.thresholds))
        return (min(given.thresholds), max(given.thresholds)) if shown else None
    advice = disclosed.advice or {}
    if advice.get("method") == disclosed.baseline:
        exported = advice["thresholds"].get(EVERYONE.label)
        return None if exported is None else (exported, exported)
    chosen = [choice.threshold for choice in disclosed.results[disclosed.models[0], disclosed.baseline, ""].choices]
    # Each fold chose its own.
    mean = float(f"{fmean(chosen):.2g}") if chosen else math.nan
    return (mean, mean) if math.isfinite(mean) else None


def threshold_text(given: GivenScore | None, *ends: float) -> str:
    """One threshold, or the range of several, as a risk or on a score's scale."""
    if given and given.cross_fitted:
        ends = tuple(float(f"{end:.3g}") for end in ends)
    as_score = given and (given.points or given.lower_is_riskier)
    return " to ".join(dict.fromkeys(f"{end:.12g}".replace("-", "−") if as_score else risk(end) for end in ends))


def flagging(disclosed: DisclosedResults) -> str:
    """Whom the original flags."""
    given, terms = disclosed.given, terms_of(disclosed, by_patient=True)
    if given and given.flags:
        return f"The column “{given.column}” says who was flagged as high risk."
    if (ends := threshold_in_use(disclosed)) is None:
        return PRIVATE_THRESHOLD
    subject = capitalised(terms.model) if len(disclosed.scores) > 1 else "It"
    measure = f"the predicted risk of {terms.outcome}"
    if given and (given.points or given.lower_is_riskier):
        measure = "the score"
    falls, text = given and given.lower_is_riskier, threshold_text(given, *ends)
    rule = f"{subject} flags a patient as high risk when {measure}"
    if given and given.cross_fitted:
        return (
            f"{rule} {'falls to' if falls else 'reaches'} a threshold. None was given, so the data picked it: {text}."
        )
    return f"{rule} is {text} or {'less' if falls else 'more'}."


def _underrated(findings: list[DisclosedFinding]) -> bool:
    return any(
        found.kind is FindingKind.SENSITIVITY or (found.metric, found.direction) == ("observed_expected", 1)
        for found in findings
    )


def _of_audit(disclosed: DisclosedResults) -> Advice:
    """Also of a study that tried no method."""
    views = disclosed.by_score()
    thresholds, several = " ".join(dict.fromkeys(map(flagging, views))), len(views) > 1
    subject = "these scores" if several else "this score" if disclosed.given else "this model"
    if backwards := [f"“{title_of(disclosed, name)}”" for name in disclosed.reversed_scores]:
        fewer = terms_of(disclosed, by_patient=True).cases
        headline = f"Check the direction of {joined(backwards)}: it flags those with fewer {fewer}."
        return Advice(
            headline, thresholds, ["Set or remove `--lower-is-riskier` (`lower_is_riskier`), and run again."], True
        )
    failing = {view: finding_words.failed_groups(view) for view in views}
    named = joined(f"“{title_of(disclosed, view.baseline)}”" for view in views if failing[view])
    groups = list(dict.fromkeys(group for view in views for group in finding_words.gravest_failures(view)))
    repair = ["This audit tested no repair: ask your analyst or the vendor to test one."] if disclosed.given else []
    if groups:
        whom = group_names(groups, disclosed.labels, word="or")
        headline = f"Do not rely on {named if several else subject} for {whom} until repaired."
        if all(_underrated(found[group]) for found in failing.values() for group in groups if group in found):
            repair = [" ".join(["Do not be reassured when these patients are not flagged.", *repair])]
        return Advice(headline, thresholds, repair, alarm=True)
    if named:
        whom = "overall" if any(EVERYONE in found for found in failing.values()) else "for the patients named below"
        why = f"they are misstated {whom}" if several else f"it {_misstatement(disclosed)}"
        headline = f"Repair {named if several else subject} before quoting the risks: {why}."
        return Advice(headline, thresholds, repair, alarm=True)
    if any(finding.group is None for view in views for finding in view.findings.found):
        return Advice("Read the private report: it has a finding on a very small group.", thresholds, [], alarm=True)
    if all(group == EVERYONE for view in views for group, _ in view.findings.tested):
        return Advice(f"More data is needed to say whether any group is failed by {subject}.", thresholds, [])
    return Advice(f"No change is called for: no group is shown to be failed by {subject}.", thresholds, [])
