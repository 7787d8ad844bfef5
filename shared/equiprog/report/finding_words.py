"""The findings as sentences and as a table."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.composition import WITHHELD
from equiprog.disclosure.findings import DisclosedFinding
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.findings import FindingKind
from equiprog.methods.registry import METHODS
from equiprog.report.tables import NO_ESTIMATE
from equiprog.report.words import bounded, counted, decimal, group_name, joined, percent

# By metric and direction.
FAULTS = {
    ("recall_c1", -1): "misses more of the events",
    ("recall_c0", 1): "raises more false alarms",
    ("roc", -1): "ranks patients less well",
    ("observed_expected", 1): "is miscalibrated, with risks that are too low",
    ("observed_expected", -1): "is miscalibrated, with risks that are too high",
    ("calibration_slope", 1): "is miscalibrated, with risks that are too close together",
    ("calibration_slope", -1): "is miscalibrated, with risks that are too extreme",
}
EXPLAINED = {
    FindingKind.SENSITIVITY: "Sensitivity is lower",
    FindingKind.FALSE_ALARMS: "False alarms are commoner",
    FindingKind.RANKING: "The AUC is lower",
}
CASE_MIX = (
    "Case mix explains the gaps that follow: even a model whose risks are right flags fewer patients in a low-risk "
    "group and more in a high-risk one, and has a lower AUC among patients who are alike."
)


def frame(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = []
    for method, findings in disclosed.findings_by_method.items():
        for found in findings.found:
            value, low, high = found.value or NO_ESTIMATE
            name = WITHHELD if found.group is None else found.group.name or "all"
            metric = "false_alarm_rate" if found.kind is FindingKind.FALSE_ALARMS else found.metric
            gaps = *(found.gap or NO_ESTIMATE), found.predicted, found.left, found.explained
            start = name, found.named, found.kind.value, value, found.rest, low, high, found.p, metric
            rows.append((*start, *gaps, method, *(found.bound or (None, None))))
    schema = {"group": str, "named": bool, "kind": str} | dict.fromkeys(["value", "rest", "low", "high", "p"], float)
    schema |= {"metric": str} | dict.fromkeys(["gap", "gap_low", "gap_high", "case_mix_gap", "adjusted_gap"], float)
    schema |= {"explained_by_case_mix": bool, "method": str, "at_least": float, "at_most": float}
    table = pl.DataFrame(rows, schema, orient="row")
    return table.with_columns(model=pl.lit(disclosed.models[0])) if len(disclosed.models) > 1 else table


def paragraphs(disclosed: DisclosedResults) -> list[list[str]]:
    """Each opens with its main sentence. Between them they name every finding."""
    found = [_unexplained(disclosed), _calibration(disclosed), _explained(disclosed), _untargeted(disclosed)]
    return [lines for lines in found if lines]


def _unexplained(disclosed: DisclosedResults) -> list[str]:
    findings = disclosed.findings
    of_groups = [finding for finding in findings.found if finding.group != EVERYONE]
    by_group = defaultdict(list)
    for finding in of_groups:
        if finding.group is not None and not finding.explained:
            by_group[finding.group].append(finding)
    lines = [line for group, found in by_group.items() for line in _sentences(disclosed, group, found)]
    if unnamed := sum(finding.group is None for finding in of_groups):
        lines.append(f"The private report has {counted(unnamed, 'finding')} on patients too few to be named here.")
    if not all(finding.explained for finding in of_groups):
        lines.insert(0, "The model fails some patients, by more than chance explains.")
    elif any(group != EVERYONE for group, _ in findings.tested):
        measures = ["sensitivity", "false alarms", *(["calibration"] if _has_risks(disclosed) else []), "AUC"]
        beyond = "chance and case mix explain" if of_groups else "chance explains"
        lines.insert(0, f"No group does worse than the other patients by more than {beyond}, in {joined(measures)}.")
    else:
        return ["The groups cannot be compared, for want of events or of a second group."]
    return lines + _power(disclosed)


def _sentences(disclosed: DisclosedResults, group: Group, found: Iterable[DisclosedFinding]) -> Iterator[str]:
    place = f"In {group_name(group)}" if group.conditions else "In the whole cohort"
    for finding in found:
        fault = f"{place}, the model {FAULTS[finding.metric, finding.direction]}"
        if not (value := _value(finding)):
            yield f"{fault} (figures withheld)."
            continue
        events = finding.events or 0
        figures = {
            "recall_c1": f"it catches {value} of {counted(events, 'event')}",
            "recall_c0": f"it flags {value} of those without the event",
            "roc": f"the AUC is {value}",
            "observed_expected": f"there are {value} times as many events as it predicts ({counted(events, 'event')})",
            "calibration_slope": f"the calibration slope, which should be 1, is {value}",
        }
        rest = "" if finding.rest is None else f", against {_written(finding, finding.rest)} in other patients"
        if finding.bound and (overall := disclosed.original[EVERYONE].values[finding.metric]) is not None:
            rest = f", against {percent(1 - overall if finding.direction > 0 else overall)} in the whole cohort"
        yield f"{fault}: {figures[finding.metric]}{rest}."
        predicted, left = (finding.direction * (part or 0) for part in (finding.predicted, finding.left))
        if min(predicted, left) >= 0.01:
            yield f"Case mix predicts {_gap(finding, predicted)} of that gap, which leaves {_gap(finding, left)}."


def _value(finding: DisclosedFinding) -> str:
    if finding.value:
        return _written(finding, finding.value.value)
    return bounded(finding.bound) if finding.bound else ""


def _written(finding: DisclosedFinding, figure: float) -> str:
    return percent(figure) if finding.kind in (FindingKind.SENSITIVITY, FindingKind.FALSE_ALARMS) else decimal(figure)


def _gap(finding: DisclosedFinding, gap: float) -> str:
    return decimal(gap) if finding.kind is FindingKind.RANKING else counted(round(100 * gap), "point")


def _power(disclosed: DisclosedResults) -> list[str]:
    """How large a gap could have gone unseen, among the groups with no finding of sensitivity."""
    findings = disclosed.findings
    gaps = {group: gap for group, gap in findings.detectable.items() if not findings.of(group, "recall_c1")}
    finite, lines = {group: gap for group, gap in gaps.items() if math.isfinite(gap)}, []
    if finite:
        widest = max(finite, key=finite.__getitem__)
        least, most = (round(100 * gap) for gap in (min(finite.values()), finite[widest]))
        further = f", and under {most} points in {group_name(widest)}" if most > least else ""
        lines.append(f"A gap in sensitivity of under {least} points could have gone unseen in any group{further}.")
    if blind := [group_name(group) for group in gaps if group not in finite]:
        lines.append(f"Even a very large gap in sensitivity could have gone unseen in {joined(blind)}.")
    if any(cell.events is None for cell in disclosed.original.values()):
        lines.append("Where figures are withheld, the private report says how large a gap could have gone unseen.")
    return lines


def _has_risks(disclosed: DisclosedResults) -> bool:
    return (EVERYONE, "observed_expected") in disclosed.findings.tested


def _calibration(disclosed: DisclosedResults) -> list[str]:
    """The whole cohort's."""
    if found := [finding for finding in disclosed.findings.found if finding.group == EVERYONE]:
        return list(_sentences(disclosed, EVERYONE, found))
    values = disclosed.original[EVERYONE].values
    if not _has_risks(disclosed) or values["observed_expected"] is None:
        return []
    slope = "" if values["calibration_slope"] is None else f", and the slope is {decimal(values['calibration_slope'])}"
    return [
        "No fault is shown in the whole cohort's calibration.",
        f"It has {decimal(values['observed_expected'])} times the events that the risks predict{slope}.",
    ]


def _explained(disclosed: DisclosedResults) -> list[str]:
    by_kind = defaultdict(list)
    for finding in disclosed.findings.found:
        if finding.group is not None and finding.explained:
            figures = _value(finding) or "figures withheld"
            if finding.rest is not None:
                figures += f" against {_written(finding, finding.rest)}"
            by_kind[finding.kind].append(f"{group_name(finding.group)} ({figures})")
    lines = [f"{words} in {joined(by_kind[kind])}." for kind, words in EXPLAINED.items() if kind in by_kind]
    return [CASE_MIX, *lines] if lines else []


def _untargeted(disclosed: DisclosedResults) -> list[str]:
    """A gap that case mix explains needs another threshold at most, so it is offered only where there is no other."""
    titles = [METHODS[name].title for name in disclosed.study.methods if METHODS[name].targeted]
    skipped = None, EVERYONE, *disclosed.targets
    found = [finding for finding in disclosed.findings.found if finding.group not in skipped]
    found = [finding for finding in found if not finding.explained] or found
    groups = list(dict.fromkeys(finding.group for finding in found if finding.group))
    if not (titles and groups):
        return []
    line = json.dumps([group.name for group in (*disclosed.targets, *groups)], ensure_ascii=False)
    return [
        f"{titles[0]} was not tried on {joined(map(group_name, groups))}.",
        f"To try it, put this line in the study: `targets: {line}`.",
        "A group that is picked for its bad result can seem to improve by luck, so confirm any gain on new patients.",
    ]
