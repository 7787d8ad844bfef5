"""The report's tables of verdicts, of what a method costs, and of each group against the rest."""

from collections.abc import Sequence

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.results import ScorePair
from equiprog.evaluation.verdicts import Verdict
from equiprog.methods.registry import ORIGINAL
from equiprog.report.heat_maps import WITHHELD, Entry, Row, Table, by_group, estimate
from equiprog.report.words import METRIC_WORDS, UNDEFINED, number, places, signed

COSTS = ("precision_c1", "roc", "observed_expected", "calibration_slope", "brier", "net_benefit")
GAPS = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "balanced_accuracy", "mcc")
PAIRED = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "roc", "brier", "net_benefit")
SHADES = {Verdict.HELPS: 0.2, Verdict.RANKS_BETTER: 0.08, Verdict.HARMS: -0.2}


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
            entries += [_difference(change, 0, withheld=cell.events != 0) for change in changes]
            for name in COSTS:
                change = judged.differences.get(name) or judged.changes.get(name)
                entries.append(_difference(change, places(name, cell), name in cell.hidden))
            rows.append(Row(rival.title, entries))
    return Table([*verdicts, *counts, *(METRIC_WORDS[name].title for name in COSTS)], rows)


def _difference(change: Sequence[float] | None, digits: int, withheld: bool) -> Entry:
    """With its confidence interval. `withheld` says why there is none."""
    if change is None:
        return WITHHELD if withheld else Entry(UNDEFINED)
    value, low, high = change[:3]
    return Entry(signed(value, digits), doubt=f"{number(low, digits)} to {number(high, digits)}")


def gaps(disclosed: DisclosedResults) -> Table:
    def entry(cell: DisclosedMetrics, name: str) -> Entry:
        gap = cell.gaps.get(name)
        found = _difference(gap, 2, name in cell.hidden | disclosed.original[EVERYONE].hidden)
        # More flags are neither better nor worse.
        return found._replace(gap=gap.value) if gap and name != "flag_rate" and (gap.low > 0 or gap.high < 0) else found

    table = by_group(disclosed, GAPS, entry)
    return table._replace(rows=table.rows[1:])  # The whole cohort has no rest.


def score_pair(disclosed: DisclosedResults, pair: ScorePair) -> Table:
    def entry(cell: DisclosedMetrics, name: str) -> Entry:
        changes, hidden = paired[cell.group]
        return _difference(changes.get(name), 2 if hidden else 3, name in hidden)

    paired = {group: disclosed.paired(pair, group) for group in disclosed.original}
    return by_group(disclosed, PAIRED, entry)._replace(caption=f"{pair.second} less {pair.first}")
