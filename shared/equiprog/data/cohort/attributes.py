"""Each row's group under an attribute."""

from itertools import pairwise

import numpy as np
import polars as pl

from equiprog.arrays import Integers, Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cohort.cohort import Recoded
from equiprog.data.groups import MISSING
from equiprog.data.settings import Grouping
from equiprog.errors import InputError, is_option
from equiprog.spelling import folded

MOST_GROUPS = 100


def read_attribute(rows: Rows, name: str, grouping: Grouping) -> Labels:
    labels = _written(rows, grouping)
    renamed = list(labels.names)
    for old, new in grouping.rename.items():
        if not (codes := labels.find(old)):
            raise InputError(f"`groups.{name}.rename` names {old!r}, which no row has. {labels.hint(old)}")
        for code in codes:
            renamed[code] = new or MISSING
    spelling = {folded(label): label for label in reversed(renamed)}
    renamed = [spelling[folded(label)] for label in renamed]
    names = sorted(dict.fromkeys(renamed), key=lambda label: label == MISSING)
    if len(names) > MOST_GROUPS:
        remedy = "Give a number `bands`, as in {column: age, bands: [40, 60, 80]}, or merge groups with `rename`."
        if is_option("groups"):
            remedy = "Cut a number into bands, as in `--group age:40,60,80`."
        raise InputError(f"Attribute {name!r} has {len(names):,} groups, and the limit is {MOST_GROUPS}. {remedy}")
    return Labels(np.array([names.index(label) for label in renamed], np.uint8)[labels.codes], names)


def rare_renames(rows: Rows, grouping: Grouping, counted: Mask, min_cell: int) -> list[str]:
    """The keys of `rename` that too few patients have, among the `counted` rows."""
    if not grouping.rename:
        return []
    labels = _written(rows, grouping)
    return [old for old in grouping.rename if rows.patients(counted & labels.among(labels.find(old))) < min_cell]


def recodings(rows: Rows, sources: dict[str, str], patient: Integers) -> list[Recoded]:
    """For each column of groups that a reader made, what became of the labels in its source."""
    recoded = []
    for column, source in sources.items():
        labels = rows.table.select(group=pl.col(column), label=rows.table[source], patient=patient)
        counts = labels.group_by("group", "label").n_unique()
        for group, label, count in counts.cast({"group": pl.String, "label": pl.String}).sort("group", "label").rows():
            recoded.append(Recoded(column=column, label=label or MISSING, group=group or MISSING, patients=count))
    return recoded


def _written(rows: Rows, grouping: Grouping) -> Labels:
    return _banded(rows, grouping) if grouping.bands else rows.labels(grouping.column)


def _banded(rows: Rows, grouping: Grouping) -> Labels:
    values, edges = rows.numbers(grouping.column, ", or give it no bands", grouping.bands), grouping.bands
    whole = all(edge.is_integer() for edge in edges)
    inner = [f"{low:.12g}-{high - 1:.12g}" if whole else f"{low:.12g}-<{high:.12g}" for low, high in pairwise(edges)]
    names = [f"<{edges[0]:.12g}", *inner, f"{edges[-1]:.12g}+", MISSING]
    return Labels(np.where(np.isnan(values), len(names) - 1, np.searchsorted(edges, values, side="right")), names)
