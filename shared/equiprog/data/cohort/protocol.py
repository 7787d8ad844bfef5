"""Which fold or set each row is in, under the study's protocol."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Integers, Mask
from equiprog.data.cells.columns import Rows
from equiprog.data.cohort.folds import SPLIT_NAMES, require_both_classes, stratified_group_split
from equiprog.data.cohort.sites import SiteSplit, split_by_site
from equiprog.data.partition import TEST, Partition
from equiprog.data.settings import CohortSettings, KFold, Sites
from equiprog.errors import InputError

SPLIT_SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


class Split(NamedTuple):
    """Censored rows have a part too, since the weights of a holdout's parts are estimated apart."""

    part: Integers
    folds: int  # or the repeats of a holdout
    cross_validated: bool = False
    by_site: SiteSplit | None = None

    def first_partition(self, patient: Integers, labelled: Mask) -> Partition:
        """Of the labelled rows."""
        if self.by_site:
            return Partition.by_site(self.part[labelled], 0, patient[labelled], self.by_site.validating[labelled])
        return Partition.of_fold(self.part[labelled], 0, self.folds if self.cross_validated else None)


def split_rows(
    rows: Rows, patient: Integers, event: Mask, labelled: Mask, attributes: list[Integers], settings: CohortSettings
) -> Split:
    protocol = settings.protocol
    if settings.is_audit:
        return Split(np.full(len(patient), TEST, np.uint8), folds=1)
    if isinstance(protocol, Sites):
        by_site = split_by_site(rows, protocol.column, patient, event, labelled, attributes, settings.seed)
        return Split(by_site.part, by_site.folds, cross_validated=True, by_site=by_site)
    if isinstance(protocol, KFold) or protocol.column is None:
        part = stratified_group_split(patient, event, labelled, attributes, protocol, settings.seed)
    else:
        part = _read_split_column(rows, protocol.column, patient)
    require_both_classes(part[labelled], event[labelled] != (settings.outcome.predict == "survival"), protocol)
    if isinstance(protocol, KFold):
        return Split(part, protocol.folds, cross_validated=True)
    return Split(part, protocol.repeats)


def _read_split_column(rows: Rows, column: str, patient: Integers) -> Array:
    labels = rows.labels(column)
    names = [SPLIT_SPELLINGS.get(name.casefold(), name.casefold()) for name in labels.names]
    if (unknown := labels.among(code for code, name in enumerate(names) if name not in SPLIT_NAMES)).any():
        raise InputError(
            f"Split column {column!r} is not train, validation or test in {rows.locate(unknown)}. "
            "Correct those cells, or leave the rows out with `drop_rows`."
        )
    split = np.array([SPLIT_NAMES.index(name) for name in names], np.uint8)[labels.codes]
    parts_by_patient = np.sum([np.bincount(patient, split == part) > 0 for part in range(len(SPLIT_NAMES))], axis=0)
    if shared := np.count_nonzero(parts_by_patient > 1):
        raise InputError(
            f"Split column {column!r} puts {shared:,} {'patient' if shared == 1 else 'patients'} in more than "
            "one part, which would flatter the model. Give all of a patient's rows the same part."
        )
    return split
