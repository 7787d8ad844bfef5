"""What an export must mind where the model is the user's own estimator, which stores whatever it likes."""

from dataclasses import replace

import numpy as np

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import MISSING
from equiprog.data.inputs.raw import RawColumn
from equiprog.errors import InputError, listing


def with_common_labels(cohort: Cohort) -> Cohort:
    """The estimator gets a stand-in for each rare label, so it cannot name one."""
    columns = tuple(_relabelled(cohort, column)[0] for column in cohort.manifest.raw_columns)
    return replace(cohort, manifest=cohort.manifest.model_copy(update={"raw_columns": columns}))


def layout_columns(cohort: Cohort) -> tuple[RawColumn, ...]:
    """For the codes of new rows, which count the common levels and then have one for all others."""
    return tuple(_relabelled(cohort, column)[1] for column in cohort.manifest.raw_columns)


def _relabelled(cohort: Cohort, column: RawColumn) -> tuple[RawColumn, RawColumn]:
    """The stand-in is a value that the estimator was tested with: a gap if those are common, or the commonest label."""
    if not column.labels:
        return column, column
    encoder, names = cohort.encoder(0), cohort.manifest.levels[column.name]
    is_common = encoder.seen[encoder.first_level[column.place] :][: len(names)]
    common = [name for name, kept in zip(names, is_common, strict=True) if kept]
    counts = np.bincount(cohort.codes[:, column.place], minlength=len(names)) * is_common
    stand_in = MISSING if MISSING in common or not common else names[counts.argmax()]
    labels = tuple(name if kept else stand_in for name, kept in zip(names, is_common, strict=True))
    return replace(column, labels=labels), replace(column, labels=(*common, stand_in))


def refuse_patient_rows(holders: list[str]) -> None:
    if holders:
        raise InputError(
            f"The fitted estimator keeps training rows, or an entry for each, in {listing(holders)}. "
            "Its folder would be patient data. Choose another estimator or, to export it all the same, "
            "add `--allow-patient-rows` (in Python, `allow_patient_rows=True`)."
        )
