"""The findings in plain words, for the top of the report and for the terminal."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from equiprog.data.cells.kinds import name_words
from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.report import finding_words, verdict_words
from equiprog.report.words import bounded, counted, decimal, false_alarms, few, joined, percent

MOST_NAMED = 3
LEAST_SHIFT = 0.02
TESTED_ORIGINAL = "On rows that it never trained on, the original model"
# Words in a column's name that suggest one of the traits which 45 CFR 92.210 lists.
PROTECTED = re.compile(r"(?<![a-z])(race|racial|ethnic\w*|hispanic|origin|sex|gender|(fe)?male|age|disab\w*)(?![a-z])")


def paragraphs(disclosed: DisclosedResults) -> dict[str, list[str]]:
    """A study's summary after its verdicts, in the report's order."""
    return {
        "advice": verdict_words.recommendation(disclosed),
        "overview": overview(disclosed),
        "findings": [line for lines in finding_words.paragraphs(disclosed) for line in lines],
        "attribute_use": attribute_sentences(disclosed),
        "asides": asides(disclosed),
    }


def summary_lines(disclosed: DisclosedResults) -> list[str]:
    """For the terminal."""
    if disclosed.scores:
        return [line for paragraph in by_score(disclosed) for line in paragraph]
    verdicts = [f"  {line}" for lines in verdict_words.by_target(disclosed).values() for line in lines]
    advice, *context = paragraphs(disclosed).values()
    recommendation = [f"Recommendation: {' '.join(advice)}"] if advice else []
    return [disclosed.study.name, *verdicts, *recommendation, *chain(*context)]


def by_score(disclosed: DisclosedResults) -> Iterator[list[str]]:
    """An audit's paragraph on the cohort, then one on each score."""
    lost = [counted(rows, "row") if rows else "a few patients" for _, rows in disclosed.composition.left_out]
    yield [overview(disclosed)[0], *(f"No outcome is recorded for {rows}, left out here." for rows in lost)]
    for score in disclosed.scores:
        digits = ".3g" if score.cross_fitted else ".12g"
        thresholds = " to ".join(dict.fromkeys(f"{end(score.thresholds):{digits}}" for end in (min, max)))
        flags = [f"A row is flagged at a score of {thresholds} or {'less' if score.lower_is_riskier else 'more'}."]
        if math.isnan(score.thresholds[0]):
            flags = ["The threshold rests on few patients, so it is in the private report only."]
        if score.cross_fitted:
            flags.append(
                f"No threshold was given, so it was picked by cross-fitting: each of {len(score.thresholds)} parts of "
                "the patients is flagged at the threshold that the other parts choose."
            )
        view = disclosed.of_score(score)
        yield [*overview(view, f"The score “{score.column}”")[1:], *flags]
        yield from finding_words.paragraphs(view)
    if all(score.points for score in disclosed.scores):
        yield ["The scores are points and no probabilities, so there are no figures for calibration or net benefit."]


def overview(disclosed: DisclosedResults, subject: str = TESTED_ORIGINAL) -> list[str]:
    cohort, tested = disclosed.composition.cells[EVERYONE], disclosed.original[EVERYONE]
    if cohort.n is None or tested.withheld:
        too_few = f"at most {disclosed.min_cell} events or non-events"
        return [f"The figures rest on {too_few}, so they are in the private report only."]
    patients = disclosed.composition.patients
    size = f"{cohort.n:,} rows" + (f" from {patients:,} patients" if patients not in (cohort.n, None) else "")
    weighted = " after weighting for short follow-up" if disclosed.study.outcome.weighted else ""
    phrases = {
        "recall_c1": f"catches {_caught(tested)}",
        "recall_c0": f"raises a false alarm for {percent(false_alarms(tested.values))} of the other rows",
        "roc": f"has an AUC of {decimal(tested.values['roc'])}",
    }
    rates = [phrase for metric, phrase in phrases.items() if metric not in tested.hidden]
    if bound := tested.bounds.get("recall_c1"):
        rates.insert(0, f"catches {bounded(bound)}{_of_events(tested)}")
    rounded = " Counts are rounded to 5 here, and rates are computed from them." if disclosed.min_cell else ""
    hours = (
        "A row is one hour of a stay, so events, flags and false alarms are counted in hours, and one patient may "
        f"have many. But the {FEWEST_EVENTS} events that a group needs to be judged must be of as many patients."
    )
    return [
        *([hours] if disclosed.cohort.manifest.hourly else []),
        f"The {'audit' if disclosed.scores else 'study'} covers {size}, and {cohort.events:,} of the rows have the "
        f"event ({percent(cohort.values['rate'], 1)}{weighted}).{rounded}",
        f"{subject} {joined(rates) or 'has figures in the private report only'}.",
    ]


def effects(disclosed: DisclosedResults, group: Group) -> str:
    """The leading method in full, and the range of the others: a winner picked on test rows would be flattered."""
    before, (lead, *others) = disclosed.original[group], disclosed.rivals(group)
    if bound := before.bounds.get("recall_c1"):
        return f"The original model catches {bounded(bound)}{_of_events(before)}. The private report has the changes."
    if "recall_c1" in before.hidden:
        return f"Figures are withheld here, since it has at most {disclosed.min_cell} patients with the event."
    if before.values["recall_c1"] is None:
        return "It has no events among the test rows, so sensitivity is undefined."
    sentences = [_effect(before, result) for result in ([lead] if len(others) > 1 else [lead, *others])]
    if len(others) > 1:
        values = [other.cells[group].values for other in others]
        caught, alarms = _range([rates["recall_c1"] for rates in values]), _range(list(map(false_alarms, values)))
        ranges = f"sensitivity is {caught} and false alarms {alarms}"
        sentences.append(f"Where shown for the other {len(others)} methods, {ranges}.")
    return " ".join(sentences + ([] if before.firm else ["So few events cannot show whether a method helps."]))


def _effect(before: DisclosedMetrics, result: DisclosedEvaluation) -> str:
    after = result.cells[before.group]
    if result.target and result.choices and after.values == before.values:
        reasons = sorted({choice.note for choice in result.choices})
        why = "" if "" in reasons else f", because {joined(reasons)}"
        return f"{result.title} changes no figure{why}. The original model catches {_caught(before)}."
    old, new = before.values, after.values
    caught = _moved(percent, old["recall_c1"], new["recall_c1"])
    if bound := after.bounds.get("recall_c1"):
        caught = f"goes from {percent(old['recall_c1'])} to {bounded(bound)}"
    return (
        f"Under {result.title}, sensitivity {caught}{_of_events(before)}, "
        f"the false-alarm rate {_moved(percent, false_alarms(old), false_alarms(new))}, "
        f"and the AUC {_moved(decimal, old['roc'], new['roc'])}."
    )


def notes(disclosed: DisclosedResults, group: Group) -> dict[str, list[str]]:
    """What did not go as planned for this group, with the methods that it happened to."""
    titles = defaultdict(list)
    for result in disclosed.rivals(group):
        if result.target == group.name:
            for note, count in Counter(choice.note for choice in result.choices if choice.note).items():
                folds = counted(len(result.choices), disclosed.fold_word)
                titles[f"in {count} of {folds}, {note}. {result.counts}".strip()].append(result.title)
    return titles


def asides(disclosed: DisclosedResults) -> list[str]:
    lines, models = [], disclosed.models
    if not disclosed.targets and any(METHODS[method].targeted for method in disclosed.study.methods):
        lines.append("No group was a target, so no model was fitted to one. Name some in `targets` to try.")
    if titles := list(dict.fromkeys(result.title for result in disclosed.inapplicable)):
        lines.append(f"{joined(titles)} could not run in some or all cases; the report says why.")
    if len(models) > 1:
        lines.append(f"These figures are for the first of the study's {len(models)} models: {models[0]}.")
    return lines


def importance_shift(disclosed: DisclosedResults, target: Group) -> str:
    models = analyses.explained(disclosed, target, target)
    if ORIGINAL not in models or disclosed.featured not in models:
        return ""
    before, after, parts = analyses.shares(models[ORIGINAL]), analyses.shares(models[disclosed.featured]), []
    by_rise = sorted(before, key=lambda name: before[name] - after[name])
    for word, sign, ordered in ("more", 1, by_rise), ("less", -1, by_rise[::-1]):
        moved = [name for name in ordered[:MOST_NAMED] if sign * (after[name] - before[name]) >= LEAST_SHIFT]
        if named := [f"{name} ({percent(before[name])} to {percent(after[name])})" for name in moved]:
            parts.append(f"{word} on {joined(named)}")
    if not parts:
        return f"No variable's share of importance differs by {LEAST_SHIFT * 100:g} points between the original and DP."
    return f"On these patients DP relies {', and '.join(parts)}."


def _moved(write: Callable[[float | None], str], before: float | None, after: float | None) -> str:
    if before is None or after is None:
        return "has no figure here"
    if write(before) == write(after):
        return f"stays at {write(before)}"
    return f"goes from {write(before)} to {write(after)}"


def _range(rates: Sequence[float | None]) -> str:
    defined = [rate for rate in rates if rate is not None]
    return " to ".join(dict.fromkeys(percent(end(defined)) for end in (min, max))) if defined else "not shown"


def _caught(cell: DisclosedMetrics) -> str:
    return percent(cell.values["recall_c1"]) + (_of_events(cell) or " of the events")


def _of_events(cell: DisclosedMetrics) -> str:
    return "" if cell.events is None else f" of {counted(cell.events, 'event')}"


def protected_inputs(disclosed: DisclosedResults) -> list[str]:
    """The model's columns that are attributes of the study, or are named like a protected trait."""
    manifest = disclosed.cohort.manifest
    grouped = {column for attribute in manifest.attributes.values() for column in attribute.inputs}
    columns = [*manifest.number_names, *manifest.levels, *(channel.name for channel in manifest.channels)]
    return [name for name in columns if name in grouped or PROTECTED.search(name_words(name))]


def _attribute_use(disclosed: DisclosedResults, method: str) -> str:
    """Of attributes at prediction time, beyond the model's inputs."""
    cohort, kind = disclosed.cohort, METHODS[method]
    served = [target for target in disclosed.targets if cohort.may_read(target) and disclosed.cell(method, target)]
    names = joined(dict.fromkeys(name for target in served for name in target.attributes))
    readable = joined(name for name, attribute in cohort.manifest.attributes.items() if not attribute.blind)
    return kind.attribute_use(readable, names)


def attribute_sentences(disclosed: DisclosedResults) -> list[str]:
    inputs, by_use = protected_inputs(disclosed), defaultdict(list)
    for method in disclosed.applicable:
        if use := _attribute_use(disclosed, method):
            by_use[use].append(disclosed.title(method))
    lines = [f"Every model here reads {joined(inputs)} as input." if inputs else "No model reads a group as input."]
    lines += [f"{few(titles)} {'uses' if len(titles) == 1 else 'use'} {use}." for use, titles in by_use.items()]
    if blind := disclosed.study.group_blind:
        lines.append(
            f"Under `group_blind`, nothing reads {joined(blind)} at prediction time, though training may use it "
            "to pick copies, and other columns may stand in for it."
        )
    if inputs or by_use:
        lines.append(
            "In the US, 45 CFR 92.210 requires a covered provider to make reasonable efforts to identify tools whose "
            "inputs measure race, color, national origin, sex, age or disability, and to mitigate the risk of "
            "discrimination from them."
        )
    return lines
