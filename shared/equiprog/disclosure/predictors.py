"""Table 1 as it may be shown."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.flags import rounded_side
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.predictors import Distribution, PredictorSummary, PredictorTable


class PredictorCell(NamedTuple):
    """Its figures are None where they are withheld."""

    patients: int | None = None
    share: float | None = None
    quartiles: tuple[float, ...] | None = None


class PredictorLine(NamedTuple):
    predictor: str
    level: str | None  # "" for a number's quartiles, and None for the missing values
    by_group: Mapping[Group, PredictorCell]


class DisclosedPredictors(NamedTuple):
    patients: Mapping[Group, int | None]
    lines: list[PredictorLine]
    left_off: int


def disclose_predictors(
    raw: PredictorTable, cells: Mapping[Group, DisclosedMetrics], rounding: Rounding, repeated_rows: bool
) -> DisclosedPredictors:
    """`cells` are the cohort's composition."""
    sizes: dict[Group, int | None] = {}
    for group, patients in raw.patients.items():
        # With a group's size, its rounded non-events would narrow down its withheld events.
        rows = cells[group].n
        sizes[group] = rows and (rounding.count(patients) if repeated_rows else rows)
    lines = [line for summary in raw.predictors for line in _lines(summary, raw.patients, sizes, rounding)]
    return DisclosedPredictors(sizes, lines if sizes[EVERYONE] else [], raw.left_off)


def _lines(
    summary: PredictorSummary, exact: Mapping[Group, int], sizes: Mapping[Group, int | None], rounding: Rounding
) -> Iterator[PredictorLine]:
    def counted(counts: Mapping[Group, int]) -> dict[Group, PredictorCell]:
        return {group: _count(count, exact[group], sizes[group], rounding) for group, count in counts.items()}

    found = summary.by_group
    if found[EVERYONE].quartiles:
        cells = {group: _quartiles(part, exact[group], sizes[group], rounding) for group, part in found.items()}
        yield PredictorLine(summary.name, "", cells)
    for place, level in enumerate(summary.levels):
        # To name a rare level would tell that a few such patients are in the study.
        if not rounding.is_small(found[EVERYONE].levels[place]):
            yield PredictorLine(summary.name, level, counted({at: part.levels[place] for at, part in found.items()}))
    if found[EVERYONE].missing and not rounding.is_small(found[EVERYONE].missing):
        yield PredictorLine(summary.name, None, counted({group: part.missing for group, part in found.items()}))


def _count(count: int, patients: int, shown: int | None, rounding: Rounding) -> PredictorCell:
    """Like a rate of the flags, it is a rounded share of the rounded size, and needs enough patients on both sides."""
    if not shown or rounding.is_small(count, patients - count):
        return PredictorCell()
    if rounding.min_cell:
        count = int(rounded_side(rounding, count / patients, patients, shown, 1).right)
    return PredictorCell(count, count / shown)


def _quartiles(found: Distribution, patients: int, shown: int | None, rounding: Rounding) -> PredictorCell:
    """A quartile is one patient's value, so each quarter must hold `min_cell` of them."""
    if not (shown and found.quartiles) or rounding.is_small((patients - found.missing) // 4):
        return PredictorCell()
    return PredictorCell(quartiles=tuple(rounding.significant(value, 3) for value in found.quartiles))
