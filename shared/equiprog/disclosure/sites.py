"""Each site's figures, and their pooled estimate, as they may be shown."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.sites import Pooled, SiteResults

DIGITS = 2  # of a pooled figure. It is a weighted mean of three sites at least, so no count follows from it


class DisclosedSites(NamedTuple):
    """Of one method."""

    method: str
    cells: Sequence[DisclosedMetrics]  # each group's label is a site
    pooled: Mapping[str, Pooled]  # by metric


def disclose_sites(raw: SiteResults, everyone: DisclosedMetrics, rounding: Rounding) -> DisclosedSites:
    """`everyone` is the whole cohort under the same method."""
    if not rounding.min_cell:
        return DisclosedSites(raw.method, list(map(DisclosedMetrics.exact, raw.cells)), raw.pooled)
    # A label that few patients have may be a mistyped cell, and tell of them.
    named = [cell for cell in raw.cells if not rounding.is_small(max(cell.patients[:2]))]
    cells = [DisclosedMetrics.rounded(cell, rounding, everyone, probability=None, folds=1) for cell in named]
    pooled = {name: _rounded(pooled) for name, pooled in raw.pooled.items() if name not in everyone.hidden}
    return DisclosedSites(raw.method, cells, pooled)


def _rounded(pooled: Pooled) -> Pooled:
    value, low, high, spread, least, most = (
        round(figure, DIGITS) + 0.0 for figure in (*pooled.mean, pooled.spread, *pooled.predicted)
    )
    return Pooled(Estimate(value, low, high), spread, (least, most), pooled.sites)
