"""A method's comparison with the original model, as it may be shown."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.differences import Difference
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
    # The differences whose private interval excludes 0, with their signs. It does not allow for other groups.
    signs: Mapping[str, int]
    rounded: bool

    @classmethod
    def of(cls, raw: Comparison, before: DisclosedMetrics, after: DisclosedMetrics, rounding: Rounding) -> Self:
        """The cells are the group under the original, and under the method."""
        differences = dict(raw.differences)
        if rounding.min_cell:
            shown = {name: _difference(name, raw, before, after, rounding) for name in differences}
            differences = {name: difference for name, difference in shown.items() if difference}
        rises, falls = (frozenset(filter(shown, raw.differences)) for shown in (raw.rises, raw.falls))
        signs = {name: (found.low > 0) - (found.high < 0) for name, found in raw.differences.items()}
        changes = after.changes(before, raw.changes, rounding)
        sizes = after.events, after.non_events
        return cls(raw.verdict, rises, falls, *sizes, differences, changes, signs, bool(rounding.min_cell))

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
        return (
            max(math.ceil(control.detectable * self.events - 1e-6), FEWEST_DETECTABLE)
            if control and self.events
            else None
        )


def _difference(
    name: str, raw: Comparison, before: DisclosedMetrics, after: DisclosedMetrics, rounding: Rounding
) -> Difference | None:
    exact = raw.differences[name]
    if name != "control":
        change = after.changes(before, {name: exact}, rounding).get(name)
        return change and Difference(*change, rounding.p(exact.p), math.nan)
    step, control = after.steps.get("recall_c1"), raw.control_patients
    if not (step and after.events) or rounding.is_small(control.caught, control.missed):
        return None
    value = rounding.near(exact.value * after.events, f"control of {raw.events}") / after.events
    margin, detectable = (rounding.margin(width, step) for width in (exact.high - exact.value, exact.detectable))
    return Difference(value, value - margin, value + margin, rounding.p(exact.p), detectable)
