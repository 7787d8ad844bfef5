"""What other thresholds would do, as it may be shown.

Each threshold is rounded as one more method would be: with the group's one secret shift. So the patients between two
neighbouring thresholds are known only to within a range, like those whom two methods flag differently.
"""

import math
from collections.abc import Mapping

from equiprog.data.groups import Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.flags import Side, bound, rounded_side
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.by_threshold import ThresholdCounts
from equiprog.evaluation.intervals import wilson
from equiprog.evaluation.metrics import Confusion
from equiprog.evaluation.results import Evaluation, GroupMetrics

THRESHOLD_METRICS = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "net_benefit")
# By threshold, on the scale that the user knows; then by group.
ByThreshold = dict[float, dict[Group, DisclosedMetrics]]


def disclose_thresholds(
    raw: Evaluation,
    counts: Mapping[Group, list[ThresholdCounts]],
    shown: Mapping[Group, DisclosedMetrics],
    rounding: Rounding,
) -> ByThreshold:
    """From the threshold that flags the most. `shown` are the evaluation's cells at the threshold in use."""
    given = raw.given
    cells: ByThreshold = {}
    for metrics in raw.metrics:
        for counted in counts.get(metrics.group, ()):
            threshold, risk = counted.threshold, None if given and given.points else counted.threshold
            if given and given.lower_is_riskier:
                threshold = round(-threshold if given.points else 1 - threshold, 12) + 0.0
            cell = _cell(metrics, counted, shown[metrics.group], rounding, risk)
            cells.setdefault(threshold, {})[metrics.group] = cell
    return cells


def _cell(
    raw: GroupMetrics, counted: ThresholdCounts, shown: DisclosedMetrics, rounding: Rounding, risk: float | None
) -> DisclosedMetrics:
    table, patients, bounds = counted.table, counted.patients, {}
    if rounding.min_cell:
        sides = []
        for name, rows, size, right, wrong in (
            ("recall_c1", raw.events, shown.events, 3, 2),
            ("recall_c0", raw.n - raw.events, shown.non_events, 0, 1),
        ):
            side, weight = Side(), table[right] + table[wrong]
            if size and rounding.is_small(patients[right], patients[wrong]):
                bounds[name] = bound(table[right] / weight, size, rounding.min_cell)
            elif size:
                side = rounded_side(rounding, table[right] / weight, rows, size, rounding.significant(weight / rows, 3))
            sides.append((side.right * side.weight, side.wrong * side.weight))
        (caught, missed), (cleared, alarms) = sides
        table = Confusion(cleared, alarms, missed, caught)
    metrics = table.metrics(risk)
    hidden = frozenset(name for name in THRESHOLD_METRICS if math.isnan(metrics[name] or 0))
    values = {name: None if name in hidden else metrics[name] for name in THRESHOLD_METRICS}
    intervals = {}
    for name, size in ("recall_c1", shown.events), ("recall_c0", shown.non_events):
        if size and (rate := values[name]) is not None:
            intervals[name] = wilson(rate, min(size, shown.independent(name)))[1:]
    return DisclosedMetrics(
        raw.group, values, hidden, shown.events, shown.non_events, intervals=intervals, bounds=bounds
    )
