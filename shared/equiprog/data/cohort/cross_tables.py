"""The limit on a cross-table. Each of its groups gets a row in every table of the report."""

from collections.abc import Iterable, Sequence

import numpy as np

from equiprog.data.cohort.remedies import accepting
from equiprog.data.groups import MOST_GROUPS, Membership
from equiprog.errors import InputError, is_option

MOST_IF_ACCEPTED = 1000


def refuse_large_tables(membership: Membership, tables: Iterable[Sequence[str]], accepted: bool) -> None:
    """`tables` has the attributes of each. Only combinations that some row has are counted."""
    limit = MOST_IF_ACCEPTED if accepted else MOST_GROUPS
    for attributes in dict.fromkeys(tuple(table) for table in tables if len(table) > 1):
        cell = np.zeros(len(membership), np.int64)
        for name in attributes:
            paired = cell * len(membership.labels[name]) + membership.codes_of(name)
            cell = np.unique(paired, return_inverse=True)[1]
        count = int(cell.max()) + 1
        if count > limit:
            remedy = "Cross fewer attributes, or use wider bands"
            if not is_option("groups"):
                remedy = "Name a target of fewer attributes, or merge groups with `rename` or wider `bands`"
            if count <= MOST_IF_ACCEPTED:
                remedy += f". To list them all in a long report, add {accepting('cross-table')}"
            raise InputError(
                f"The cross-table of {' & '.join(attributes)!r} has {count:,} groups, and the limit is {limit:,}. "
                f"{remedy}."
            )
