"""A group's figures under one model, as they may be shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from equiprog.data.groups import Group
from equiprog.disclosure.flags import ROUNDING_VARIANCE, Side, bound, flag_estimates, rounded_side, stretches
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.curves import Band, calibration_curve, decision_curve, merged
from equiprog.evaluation.differences import LOSSES
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.intervals import Estimate, Z
from equiprog.evaluation.metrics import OF_RISKS
from equiprog.evaluation.results import GroupMetrics

ByMetric = dict[str, float | None]

# Thinner bands than this would make a curve of noise, whoever may see it.
THINNEST_BAND = 5
# With no more distinct risks than this, those metrics are sums of a few counts, and would give them away.
COARSE = 3
EARNS_A_DIGIT = 100
RANGES = {"observed_expected": (0, math.inf), "calibration_slope": (-math.inf, math.inf)}


@dataclass(frozen=True)
class DisclosedMetrics:
    """A `GroupMetrics` as it may be shown: one cell of the results."""

    group: Group
    values: ByMetric
    hidden: frozenset[str]  # the metrics that are None because they are withheld
    events: int | None = None
    non_events: int | None = None
    errors: ByMetric = field(default_factory=dict)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    gaps: Mapping[str, Estimate] = field(default_factory=dict)
    bands: Sequence[Band] = ()
    firm: bool = False  # it has events enough to be compared with other groups
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of hidden rates; one end is 0 or 1
    steps: Mapping[str, float] = field(default_factory=dict)  # how far five patients move each metric of the flags
    sides: Sequence[Side] = ()  # the rounded counts
    alerts: "DisclosedMetrics | None" = None  # of repeated scores: `ALERT_METRICS`, and counts of patients

    @classmethod
    def exact(cls, raw: GroupMetrics) -> Self:
        figures = raw.errors, raw.intervals, raw.gaps, merged(raw.bands, THINNEST_BAND), raw.cases[0] >= FEWEST_EVENTS
        return cls(raw.group, raw.values, frozenset(), raw.events, raw.n - raw.events, *figures)

    @classmethod
    def rounded(
        cls, raw: GroupMetrics, rounding: Rounding, everyone: Self | None, probability: float | None, folds: int
    ) -> Self:
        """`everyone` is the whole cohort under the same model, unless this is it."""
        patients, sizes, exact, sides, bounds = raw.patients, [], [], [], {}
        for name, rows, cells, weighted in (
            ("recall_c1", raw.events, (patients.events, patients.caught, patients.missed), "events"),
            ("recall_c0", raw.n - raw.events, (patients.non_events, *patients[2:4]), "non_events"),
        ):
            rate, shown = raw.values[name] or 0, rounding.size(rows, cells[0])
            weight = sum(getattr(band, weighted) for band in raw.bands) / rows if rows and raw.bands else 1
            weight, whole = rounding.significant(weight, 3), shown and not rounding.is_small(*cells)
            sizes.append(shown)
            exact.append(Side(rate * rows, (1 - rate) * rows, weight) if whole else Side())
            sides.append(rounded_side(rounding, rate, rows, shown, weight) if whole and shown else Side())
            if shown and not whole:
                bounds[name] = bound(rate, shown, rounding.min_cell)
        stretch = stretches(raw.intervals, flag_estimates(exact[0], exact[1], probability, {}, 0)[0])
        found, steps = flag_estimates(sides[0], sides[1], probability, stretch, ROUNDING_VARIANCE)
        gaps = {}
        if everyone and raw.gaps:
            events, others = (
                total.less(side, rounding.min_cell) for total, side in zip(everyone.sides, sides, strict=True)
            )
            rest = flag_estimates(events, others, probability, stretch, 2 * ROUNDING_VARIANCE)[0]
            gaps = {name: found[name].minus(rest[name]) for name in found if name in rest}
        # What the rounded counts would define is not withheld, even if it has no value.
        allowed = set(found) if any(math.isnan(side.right) for side in sides) else raw.values.keys() - OF_RISKS
        cell = cls(raw.group, {}, frozenset(), sizes[0], sizes[1], gaps=gaps, bounds=bounds, steps=steps, sides=sides)
        bands = []
        if cell.rarer and ("roc" not in everyone.hidden if everyone else len(raw.bands) > COARSE):
            allowed, found = allowed | OF_RISKS, found | cell._of_risks(raw)
            bands = merged(raw.bands, max(rounding.min_cell, THINNEST_BAND))
        errors = raw.errors if cell.rarer >= rounding.min_cell * folds else {}
        digits = 2 + (cell.rarer >= EARNS_A_DIGIT * folds)
        return replace(
            cell,
            values={name: found[name].value if name in found else None for name in raw.values},
            hidden=frozenset(raw.values.keys() - allowed),
            errors={name: error and round(error, digits) for name, error in errors.items() if name in found},
            intervals={name: (low, high) for name, (_, low, high) in found.items()},
            bands=[_rounded_band(band, rounding) for band in bands],
            firm=bool(cell.events) and raw.cases[0] >= FEWEST_EVENTS,
        )

    def _of_risks(self, raw: GroupMetrics) -> dict[str, Estimate]:
        # An interval's width would tell the count, so it becomes that of the rounded one.
        scale, found = math.sqrt(min(raw.events, raw.n - raw.events) / self.rarer), {}
        for name in OF_RISKS & raw.intervals.keys():
            value, (least, most) = raw.values[name] or 0, RANGES.get(name, (0, 1))
            ends = (min(max(value + scale * (end - value), least), most) for end in raw.intervals[name])
            found[name] = self.earned(name, (value, *ends))
        return found

    @property
    def n(self) -> int | None:
        return None if self.events is None or self.non_events is None else self.events + self.non_events

    @property
    def rarer(self) -> int:
        """Its events or its non-events, whichever are fewer; 0 if either is withheld."""
        return min(self.events or 0, self.non_events or 0)

    @property
    def withheld(self) -> bool:
        """Both its counts, and so every figure."""
        return self.events is None and self.non_events is None

    @property
    def curves(self) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
        """The points of its calibration curve, and of its decision curve."""
        return calibration_curve(self.bands), decision_curve(self.bands)

    def independent(self, name: str) -> float:
        """How many independent patients would give this rate its interval. Infinite where that cannot be told."""
        rate, (low, high) = self.values[name], self.intervals.get(name, (0, 0))
        return rate * (1 - rate) * (2 * Z / (high - low)) ** 2 if rate and rate < 1 and high > low else math.inf

    def earned(self, name: str, estimate: Sequence[float]) -> Estimate:
        """A figure of the risks, with the digits that the group's size earns."""
        digits = 2 + (self.rarer >= EARNS_A_DIGIT) + (name in LOSSES)
        return Estimate(*(round(figure, digits) + 0.0 for figure in estimate[:3]))

    def changes(self, before: Self, raw: Mapping[str, Sequence[float]], rounding: Rounding) -> dict[str, Estimate]:
        """From `before` to this cell, given the private estimates. Those of a withheld metric are left out."""
        if not rounding.min_cell:
            return {name: Estimate(*exact[:3]) for name, exact in raw.items()}
        shown = {}
        for name, exact in raw.items():
            metric = "brier" if name in LOSSES else name
            if (old := before.values[metric]) is None or (new := self.values[metric]) is None:
                continue
            if metric in OF_RISKS:
                shown[name] = self.earned(name, exact)
            else:
                margin = rounding.margin(exact[2] - exact[0], self.steps[name])
                shown[name] = Estimate(new - old, new - old - margin, new - old + margin)
        return shown


def _rounded_band(band: Band, rounding: Rounding) -> Band:
    event_patients, other_patients = (rounding.near(count, f"band {count}") for count in band[4:])
    events = band.events * event_patients / band.event_patients
    others = band.non_events * other_patients / band.other_patients
    expected = band.expected / band.size * (events + others)
    return Band(rounding.significant(band.lowest), expected, events, others, event_patients, other_patients)
