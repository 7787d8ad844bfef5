"""The tables that `validate` writes, besides an audit's."""

from collections.abc import Sequence

import polars as pl

from equiprog.monitoring.compared import Compared, DisclosedChanges

ESTIMATES = "value", "low", "high", "card", "card_low", "card_high", "change", "change_low", "change_high"


def comparison(compared: Sequence[Compared]) -> pl.DataFrame:
    rows = [
        (
            *(one.group.attribute, one.group.label, one.metric),
            *(figure for estimate in (one.now, one.card, one.change) for figure in estimate or [None] * 3),
        )
        for one in compared
    ]
    schema = dict.fromkeys(("attribute", "group", "metric"), pl.String) | dict.fromkeys(ESTIMATES, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").with_columns(pl.selectors.float().round(6))


def changes(found: DisclosedChanges | None) -> pl.DataFrame:
    """Every measure of the whole cohort, and then the shares that have moved."""
    rows = []
    if found:
        rows = [(one.aspect.value, name, "", "", one.before, one.now, one.moved) for name, one in found.shifts.items()]
        for aspect, chart, _, counts in found.shares:
            what = chart.kind.value, chart.input or chart.group.name, chart.values
            rows.append((aspect.value, *what, counts.expected_rate or 0, counts.rate if counts.others else None, True))
    texts = dict.fromkeys(("aspect", "measure", "of", "values"), pl.String)
    table = pl.DataFrame(rows, texts | {"card": pl.Float64, "value": pl.Float64, "moved": pl.Boolean}, orient="row")
    return table.with_columns(pl.selectors.float().round(6), pl.col("of", "values").replace("", None))
