"""An attribute with very many groups, such as hospitals. An audit pools the small ones, and a study refuses it."""

import re

import numpy as np
import polars as pl

from equiprog.data.cells.columns import Labels, Rows, as_floats
from equiprog.data.cells.kinds import is_whole, name_words
from equiprog.data.cohort.attributes import regrouped
from equiprog.data.groups import MISSING, MOST_GROUPS
from equiprog.data.settings import CohortSettings
from equiprog.errors import InputError, is_option

OTHER = "(other)"
MOST_AUDITED_GROUPS = 500
SMALL_GROUP = 30  # patients


def pooled(labels: Labels, rows: Rows, name: str, settings: CohortSettings) -> tuple[Labels, int]:
    """With the number of groups that went into `OTHER`. No outcome has a say in which those are."""
    count, column = len(labels.names), settings.groups[name].column
    if count <= MOST_GROUPS:
        return labels, 0
    if not settings.is_audit or 2 * count > len(labels.codes) or _is_measured(column, labels):
        remedy = "Give a number `bands`, as in {column: age, bands: [40, 60, 80]}, or merge groups with `rename`."
        if is_option("groups"):
            remedy = "Cut a number into bands, as in `--group age:40,60,80`."
        raise InputError(f"Attribute {name!r} has {count:,} groups, and the limit is {MOST_GROUPS}. {remedy}")
    codes = labels.codes
    if rows.patient_column is not None:
        codes = pl.DataFrame({"id": rows.table[rows.patient_column], "code": codes}).unique()["code"].to_numpy()
    sizes, names = np.bincount(codes, minlength=count), np.array(labels.names)
    largest = np.argsort(-sizes, kind="stable")[:MOST_AUDITED_GROUPS]
    kept = names == MISSING
    kept[largest[sizes[largest] >= max(SMALL_GROUP, settings.min_cell)]] = True
    renamed = np.where(kept, names, OTHER).tolist()
    order = sorted(dict.fromkeys(renamed), key=lambda label: (label == MISSING, label == OTHER))
    return regrouped(labels, renamed, order), int(np.count_nonzero(~kept))


def _is_measured(column: str, labels: Labels) -> bool:
    numbers = as_floats(pl.Series(labels.known_names)).drop_nulls().to_numpy()
    is_age = re.search(r"\bage\b", name_words(column)) is not None
    return 2 * len(numbers) > len(labels.names) and (is_age or not is_whole(numbers))
