"""Leaving one site out at a time: which sites each fold tests, and which patients validate."""

from typing import NamedTuple

import numpy as np

from equiprog import limits
from equiprog.arrays import Integers, Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cohort.folds import stratified_group_split
from equiprog.data.groups import MISSING
from equiprog.data.partition import Partition
from equiprog.data.patients import patients_by_code
from equiprog.data.settings import KFold
from equiprog.errors import InputError

FEWEST_PATIENTS = 10  # with the event, and as many without, in a fold
MOST_FOLDS = 20
ONE_VALIDATES_IN = 8


class SiteSplit(NamedTuple):
    sites: Labels
    part: Integers  # by row: the fold that tests it
    validating: Mask  # by row: it validates in every other fold, and trains in none

    @property
    def folds(self) -> int:
        return int(self.part.max()) + 1


def split_by_site(
    rows: Rows, column: str, patient: Integers, event: Mask, labelled: Mask, attributes: list[Integers], seed: int
) -> SiteSplit:
    """Validation rows come from all the other sites, since one site alone may be small, or unlike the rest."""
    limits.SITES.require(rows.table.get_column(column).n_unique(), f"Column {column!r}")
    sites = rows.labels(column)
    if (unknown := sites.among(sites.find(MISSING))).any():
        raise InputError(
            f"Site column {column!r} is empty in {rows.locate(unknown)}, so those rows cannot be left out with their "
            f"site. Fill them in, or add `drop_rows: {{{column}: [(missing)]}}`."
        )
    classes = labelled & event, labelled & ~event
    counts = np.column_stack([patients_by_code(patient[mask], sites.codes[mask], len(sites.names)) for mask in classes])
    fold_of_site = _folds(counts)
    if not fold_of_site.any():
        raise InputError(
            f"Leaving out one site needs two sites, or sets of sites, with {FEWEST_PATIENTS} patients who had the "
            f"event and {FEWEST_PATIENTS} who did not. Column {column!r} has no two. Name another column in "
            "`protocol.column`, or remove `protocol` to cross-validate."
        )
    part = fold_of_site[sites.codes]
    shares = stratified_group_split(patient, event, labelled, [part, *attributes], KFold(folds=ONE_VALIDATES_IN), seed)
    split = SiteSplit(sites, part, shares == 0)
    for fold in range(split.folds):
        partition = Partition.by_site(part[labelled], fold, patient[labelled], split.validating[labelled])
        if any(len(np.unique(event[labelled][taken])) < 2 for taken in (partition.training, partition.validation)):
            raise InputError(
                f"Without one of the sites in {column!r} and its patients, too few events or non-events are left to "
                "train and validate on. Use more sites, or remove `protocol` to cross-validate."
            )
    return split


def _folds(counts: Integers) -> Integers:
    """Each site's fold, given its patients with the event and without. Sites share one only if small or many."""
    units: list[list[int]] = []
    gathered: list[int] = []
    for site in np.argsort(-counts.min(axis=1), kind="stable").tolist():
        gathered.append(site)
        if counts[gathered].sum(axis=0).min() >= FEWEST_PATIENTS:
            units.append(gathered)
            gathered = []
    fold_of_site = np.zeros(len(counts), np.uint8)
    if not units:
        return fold_of_site
    units[-1] += gathered
    sizes = np.zeros(min(len(units), MOST_FOLDS))
    for unit in sorted(units, key=lambda sites: -counts[sites].sum()):
        fold_of_site[unit] = fold = sizes.argmin()
        sizes[fold] += counts[unit].sum()
    return fold_of_site
