"""The findings in plain words, for the top of the report and for the terminal."""

from collections.abc import Callable

from equiprog.cohort.groups import EVERYONE
from equiprog.report.findings import Cell, Comparison, Findings
from equiprog.report.words import decimal, joined, percent

GROUPS_NAMED = 3
CAUTION = (
    "Higher recall alone is no proof of a better model, since flagging more patients raises it too: "
    "read it beside the false alarms and the ROC area. These figures have no confidence intervals, "
    "and in a small group a gap of several points can be chance."
)


def summary_lines(findings: Findings) -> list[str]:
    corrections = [f"  {own.target.name}: {effect(own, findings)}" for own in findings.comparisons]
    return [findings.study.name, *overview(findings), *corrections, CAUTION]


def overview(findings: Findings) -> list[str]:
    cohort, tested = findings.composition[EVERYONE], findings.original[EVERYONE]
    if cohort.n is None or tested.withheld:
        return [f"The figures rest on {_too_few(findings)}, so they are in the private report only."]
    patients = findings.patients
    size = f"{cohort.n:,} rows" + (f" from {patients:,} patients" if patients not in (cohort.n, None) else "")
    weighted = " after weighting for short follow-up" if findings.study.outcome.time else ""
    lines = [
        f"The study covers {size}, of which {cohort.events:,} have the event "
        f"({percent(cohort.values['rate'], 1)}{weighted}).",
        f"On rows that it never trained on, the original model catches {percent(_recall(tested))} of the events and "
        f"raises a false alarm for {percent(false_alarms(tested))} of the other rows "
        f"(ROC area {decimal(tested.values['roc'])}).",
    ]
    overall = _recall(tested) or 0
    behind = [
        cell
        for cell in findings.original.values()
        if (recall := _recall(cell)) is not None and recall < overall - 0.005
    ]
    if behind:
        worst = sorted(behind, key=lambda cell: _recall(cell) or 0)[:GROUPS_NAMED]
        named = [f"{cell.group.name} ({percent(_recall(cell))}{_of_events(cell)})" for cell in worst]
        lines.append(f"It catches the fewest in {joined(named)}.")
    if not findings.targets and len(findings.study.methods) > 1:
        lines.append("No group was a target, so nothing was corrected. Name some in `targets` to try.")
    return lines


def effect(comparison: Comparison, findings: Findings) -> str:
    before, after, title = comparison.before, comparison.after, comparison.title
    if before.withheld:
        return f"The figures are withheld to protect groups with {_too_few(findings)}."
    if _recall(before) is None:
        return "It has no events among the test rows, so recall is undefined."
    choices = comparison.evaluation.choices
    if choices and all(choice.units == 1 for choice in choices):
        reasons = {choice.note for choice in choices}
        why = "validation favoured it" if "" in reasons else joined(sorted(reasons))
        caught = percent(_recall(before)) + _of_events(before)
        return f"{title} kept the original model, because {why}. It catches {caught}."
    return (
        f"With {title}, recall {_moved(percent, _recall(before), _recall(after))}{_of_events(before)}, "
        f"the false-alarm rate {_moved(percent, false_alarms(before), false_alarms(after))}, "
        f"and the ROC area {_moved(decimal, before.values['roc'], after.values['roc'])}."
    )


def _moved(write: Callable[[float | None], str], before: float | None, after: float | None) -> str:
    if before is None or after is None:
        return "is undefined"
    if write(before) == write(after):
        return f"stays at {write(before)}"
    return f"{'rises' if after > before else 'falls'} from {write(before)} to {write(after)}"


def _recall(cell: Cell) -> float | None:
    return cell.values["recall_c1"]


def false_alarms(cell: Cell) -> float | None:
    specificity = cell.values["recall_c0"]
    return None if specificity is None else 1 - specificity


def _of_events(cell: Cell) -> str:
    return "" if cell.events is None else f" of {cell.events:,} event{'' if cell.events == 1 else 's'}"


def _too_few(findings: Findings) -> str:
    return f"fewer than {findings.min_cell} events or non-events"
