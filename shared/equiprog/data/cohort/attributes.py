"""Each row's group under an attribute."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import polars as pl

from equiprog.arrays import Integers, Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cohort.choices import SEPARATOR
from equiprog.data.cohort.cohort import Recoded
from equiprog.data.groups import MISSING, answers_in, group_key
from equiprog.data.settings import Grouping
from equiprog.errors import InputError


def read_attribute(rows: Rows, name: str, grouping: Grouping) -> Labels:
    labels = written_labels(rows, grouping)
    for old in grouping.rename:
        if not holding(labels, old):
            raise InputError(f"`groups.{name}.rename` names {old!r}, which no row has. {labels.hint(old)}")
    renamed = with_renames(labels, grouping.rename)
    spelling = {group_key(label): label for label in reversed(renamed)}
    renamed = [spelling[group_key(label)] for label in renamed]
    return regrouped(labels, renamed, sorted(dict.fromkeys(renamed), key=lambda label: label == MISSING))


def regrouped(labels: Labels, renamed: list[str], names: list[str]) -> Labels:
    """`renamed` has each label's new name, and `names` their order."""
    code_of = {name: code for code, name in enumerate(names)}
    return Labels(np.array([code_of[name] for name in renamed], np.min_scalar_type(len(names)))[labels.codes], names)


def _same(labels: Labels, wanted: str) -> list[int]:
    key = group_key(wanted)
    return sorted({*labels.find(wanted), *(code for code, name in enumerate(labels.names) if group_key(name) == key)})


def _parts(label: str) -> Labels:
    """A comma may lie within one answer, as in "White, not Hispanic", so such a label is only renamed whole."""
    return Labels(np.zeros(0, np.int32), answers_in(label) if re.search(r"[;|\n]", label) else [])


def holding(labels: Labels, wanted: str) -> list[int]:
    return sorted(
        {*_same(labels, wanted), *(code for code, name in enumerate(labels.names) if _parts(name).find(wanted))}
    )


def with_renames(labels: Labels, rename: Mapping[str, str]) -> list[str]:
    """A key renames a whole label, in any order of its answers, or else one answer among several."""
    renamed = list(labels.names)
    for code, parts in enumerate(map(_parts, labels.names) if rename else ()):
        if changed := {place: new for old, new in rename.items() for place in parts.find(old)}:
            answers = {changed.get(place, answer) for place, answer in enumerate(parts.names)} - {"", MISSING}
            renamed[code] = SEPARATOR.join(sorted(answers)) or MISSING
    # A key that is written in the label's own order has the last word.
    for find in _same, Labels.find:
        for old, new in rename.items():
            for code in find(labels, old):
                renamed[code] = new or MISSING
    return renamed


def rare_renames(rows: Rows, grouping: Grouping, counted: Mask, min_cell: int) -> list[str]:
    """The keys of `rename` that too few patients have, among the `counted` rows."""
    if not grouping.rename:
        return []
    labels = written_labels(rows, grouping)
    return [old for old in grouping.rename if rows.patients(counted & labels.among(holding(labels, old))) < min_cell]


def recodings(rows: Rows, sources: dict[str, str], patient: Integers) -> list[Recoded]:
    """For each column of groups that a reader made, what became of the labels in its source."""
    recoded = []
    for column, source in sources.items():
        labels = rows.table.select(group=pl.col(column), label=rows.table[source], patient=patient)
        counts = labels.group_by("group", "label").n_unique()
        for group, label, count in counts.cast({"group": pl.String, "label": pl.String}).sort("group", "label").rows():
            recoded.append(Recoded(column=column, label=label or MISSING, group=group or MISSING, patients=count))
    return recoded


def written_labels(rows: Rows, grouping: Grouping) -> Labels:
    return _banded(rows, grouping) if grouping.bands else rows.labels(grouping.column)


def band_names(edges: tuple[float, ...]) -> list[str]:
    whole = all(edge.is_integer() for edge in edges)
    inner = [f"{low:.12g}-{high - 1:.12g}" if whole else f"{low:.12g}-<{high:.12g}" for low, high in pairwise(edges)]
    return [f"<{edges[0]:.12g}", *inner, f"{edges[-1]:.12g}+", MISSING]


def _banded(rows: Rows, grouping: Grouping) -> Labels:
    values, edges = rows.numbers(grouping.column, ", or give it no bands", grouping.bands), grouping.bands
    names = band_names(edges)
    return Labels(np.where(np.isnan(values), len(names) - 1, np.searchsorted(edges, values, side="right")), names)
