"""The table of each method's verdict for a group, with what it gains and costs."""

from equiprog.data.groups import Group
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.verdicts import Verdict
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.report.heat_maps import difference, estimate
from equiprog.report.html_tables import Entry, Row, Table
from equiprog.report.words import METRIC_WORDS, UNDEFINED, places

COSTS = ("precision_c1", "roc", "observed_expected", "calibration_slope", "brier", "net_benefit")
SHADES = {Verdict.HELPS: 0.2, Verdict.RANKS_BETTER: 0.08, Verdict.BETTER_CALIBRATED: 0.08, Verdict.HARMS: -0.2}


def costs(disclosed: DisclosedResults, group: Group) -> Table:
    before, verdicts = disclosed.original[group], ["Verdict"] if group.conditions else []
    counts = ["More caught", "More caught than the control", "More false alarms"]
    blanks = [Entry("")] * len(verdicts + counts)
    rows = [Row(disclosed.title(ORIGINAL), [*blanks, *(estimate(before, name) for name in COSTS)], reference=True)]
    for rival in disclosed.rivals(group):
        if judged := disclosed.judged(rival.method, group):
            cell = rival.cells[group]
            changes = (judged.in_patients(name) for name in ("recall_c1", "control", "recall_c0"))
            entries = [Entry(judged.verdict, SHADES.get(judged.verdict))] if verdicts else []
            entries += [difference(change, 0, withheld=cell.events != 0) for change in changes]
            if verdicts and METHODS[rival.method].keeps_order:
                entries[-2] = Entry(UNDEFINED)  # it has no matched control
            for name in COSTS:
                change = judged.differences.get(name) or judged.changes.get(name)
                entries.append(difference(change, places(name), name in cell.hidden | before.hidden))
            rows.append(Row(rival.title, entries))
    return Table([*verdicts, *counts, *(METRIC_WORDS[name].title for name in COSTS)], rows)
