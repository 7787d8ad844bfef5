"""A method's comparison with the original model, less whatever may not be shown."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from equiprog.disclosure.cells import DisclosedMetrics, shown_changes, without
from equiprog.disclosure.small_cells import SmallCells
from equiprog.evaluation.differences import LOSSES, Difference
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.verdicts import Comparison, Verdict

# Even if no other event's flag changes, a gain of fewer events than this cannot pass the test.
FEWEST_DETECTABLE = 4


@dataclass(frozen=True)
class DisclosedComparison:
    """A `Comparison` as it may be shown. Its words always may."""

    verdict: Verdict
    rises: frozenset[str]  # the differences that are above 0 beyond chance, be their figures shown or not
    falls: frozenset[str]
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
        if "brier" in hidden:
            hidden |= {"log_loss"}
        differences = without(raw.differences, hidden)
        if cell.hidden:
            differences |= {name: _coarse(differences[name]) for name in ("roc", *LOSSES) if name in differences}
        rises, falls = (frozenset(filter(shown, raw.differences)) for shown in (raw.rises, raw.falls))
        non_events = None if cell.withheld else raw.non_events
        return cls(
            raw.verdict, rises, falls, cell.events, non_events, differences, shown_changes(raw.changes, cell.hidden)
        )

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


def _coarse(difference: Difference) -> Difference:
    """Like the metrics of a group's risks, where some of its counts are hidden."""
    return Difference(*(round(figure, 2) + 0.0 for figure in difference))._replace(p=round(difference.p, 3))
