"""A method's comparison with the original model, less whatever may not be shown."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from equiprog.disclosure.cells import DisclosedMetrics, shown_changes, without
from equiprog.disclosure.small_cells import SmallCells
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.verdicts import Comparison, Difference, Verdict

# Even if no other event's flag changes, a gain of fewer events than this cannot pass the test.
FEWEST_DETECTABLE = 4


@dataclass(frozen=True)
class DisclosedComparison:
    """A `Comparison` as it may be shown. Its words always may."""

    verdict: Verdict
    below_control: bool
    lowers_benefit: bool
    raises_benefit: bool
    events: int | None
    non_events: int | None
    differences: Mapping[str, Difference]
    changes: Mapping[str, Estimate]

    @classmethod
    def of(cls, raw: Comparison, cell: DisclosedMetrics, small: SmallCells) -> Self:
        """`cell` is the group under the method, which hides all that it does under the original."""
        hidden = cell.hidden
        if "recall_c1" in hidden or small.is_small(*raw.control_patients):
            hidden |= {"control"}
        changes = shown_changes(raw.changes, cell.hidden)
        words = raw.verdict, raw.falls("control"), raw.falls("net_benefit"), raw.rises("net_benefit")
        non_events = None if cell.withheld else raw.non_events
        return cls(*words, cell.events, non_events, without(raw.differences, hidden), changes)

    def in_patients(self, name: str) -> Estimate | None:
        """A difference in sensitivity as more events caught, or in specificity as more false alarms."""
        if (difference := self.differences.get(name)) is None:
            return None
        rows = -(self.non_events or 0) if name == "recall_c0" else self.events or 0
        low, high = sorted([difference.low * rows, difference.high * rows])
        return Estimate(round(difference.value * rows, 6) + 0.0, low, high)

    @property
    def detectable(self) -> int | None:
        """The gain over the matched control, in events, that these data would show four times in five."""
        control = self.differences.get("control")
        return max(math.ceil(control.detectable * self.events), FEWEST_DETECTABLE) if control and self.events else None
