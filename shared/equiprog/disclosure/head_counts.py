"""Which counts of the cohort itself may be shown. `check` and the report must agree, or one would undo the other."""

from collections.abc import Sequence

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cohort.cohort import Cohort, Dropped, LeftOut
from equiprog.data.groups import Group
from equiprog.data.partition import TEST
from equiprog.disclosure.small_cells import Counts, SmallCells


def withheld_groups(cohort: Cohort, groups: Sequence[Group], small: SmallCells) -> frozenset[Group]:
    """Those whose size in the whole cohort may not be shown."""

    def counts(rows: Mask | bool) -> dict[Group, Counts]:
        kinds = cohort.outcome & rows, ~cohort.outcome & rows
        return {group: Counts(*(cohort.patients(cohort.members(group) & kind) for kind in kinds)) for group in groups}

    if not small.min_cell:
        return frozenset()
    whole, thin = counts(True), []
    if not cohort.manifest.cross_validated and not (cohort.part == TEST).all():
        # A holdout's other rows are the whole less the test rows, so neither the whole nor they may be small.
        tested = counts(cohort.part == TEST)
        hidden = small.hidden_sizes(tested)
        shown = (group for group in groups if group not in hidden)
        thin = [group for group in shown if small.is_small(*np.subtract(whole[group], tested[group]))]
    return small.hidden_sizes(whole, thin)


def shown_rows(lost: Dropped | LeftOut, small: SmallCells) -> int | None:
    """Suppressed by patients, or dropping one of them would show the length of their stay."""
    return None if small.is_small(lost.patients or lost.rows) else lost.rows
