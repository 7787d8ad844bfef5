"""The report's tables of verdicts, of what a method costs, and of each group against the rest."""

from equiprog.data.groups import Group
from equiprog.disclosure.cells import Cell, Judged
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.verdicts import Verdict
from equiprog.methods.registry import ORIGINAL
from equiprog.report.heat_maps import WITHHELD, Entry, Row, Table, estimate, group_row
from equiprog.report.verdict_words import false_alarm_change, in_events
from equiprog.report.words import METRIC_WORDS, UNDEFINED, number, places, signed

COSTS = ("precision_c1", "roc", "observed_expected", "calibration_slope", "brier", "net_benefit")
GAPS = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "balanced_accuracy", "mcc")
SHADES = {Verdict.HELPS: 0.2, Verdict.RANKS_BETTER: 0.08, Verdict.HARMS: -0.2}


def costs(findings: DisclosedResults, group: Group) -> Table:
    before, verdicts = findings.original[group], ["Verdict"] * bool(group.conditions)
    counts = ["More caught", "More caught than the control", "More false alarms"]
    blanks = [Entry("")] * len(verdicts + counts)
    rows = [Row(findings.title(ORIGINAL), [*blanks, *(estimate(before, name) for name in COSTS)], reference=True)]
    for rival in findings.rivals(group):
        if judged := findings.judged(rival.method, group):
            cell = rival.cells[group]
            changes = in_events(judged, "recall_c1"), in_events(judged, "control"), false_alarm_change(judged)
            entries = [Entry(judged.verdict, SHADES.get(judged.verdict))] * len(verdicts)
            entries += [_count(own, cell) for own in changes]
            rows.append(Row(rival.title, entries + [_change(judged, cell, name) for name in COSTS]))
    return Table([*verdicts, *counts, *(METRIC_WORDS[name].title for name in COSTS)], rows)


def _count(change: tuple[float, float, float] | None, cell: Cell) -> Entry:
    if change is None:
        return Entry(UNDEFINED) if cell.events == 0 else WITHHELD
    return Entry(signed(change[0], 0), doubt=f"{number(change[1])} to {number(change[2])}")


def _change(judged: Judged, cell: Cell, name: str) -> Entry:
    if (own := judged.differences.get(name) or judged.changes.get(name)) is None:
        return WITHHELD if name in cell.hidden else Entry(UNDEFINED)
    digits = places(name, cell)
    return Entry(signed(own.value, digits), doubt=f"{number(own.low, digits)} to {number(own.high, digits)}")


def gaps(findings: DisclosedResults) -> Table:
    def entry(cell: Cell, name: str) -> Entry:
        if (gap := cell.gaps.get(name)) is None:
            return Entry(UNDEFINED) if name not in cell.hidden | overall.hidden else WITHHELD
        # More flags are neither better nor worse.
        clear = name != "flag_rate" and (gap.low > 0 or gap.high < 0)
        return Entry(signed(gap.value), gap.value if clear else None, f"{number(gap.low, 2)} to {number(gap.high, 2)}")

    overall, *cells = findings.original.values()
    rows = [group_row(cell, (entry(cell, name) for name in GAPS)) for cell in cells]
    return Table(["Test events", *(METRIC_WORDS[name].title for name in GAPS)], rows)
