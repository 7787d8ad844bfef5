"""From the user's table to a cohort that is all test rows, and the scores of those rows."""

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.auditing.settings import AuditSettings
from equiprog.config.study import Study
from equiprog.data.cells.columns import Rows
from equiprog.data.cohort.attributes import read_attribute
from equiprog.data.cohort.attrition import attrition_by_group, without_outcome
from equiprog.data.cohort.build import read_patients
from equiprog.data.cohort.cohort import Attribute, Cohort, CohortManifest
from equiprog.data.cohort.guards import split_ids
from equiprog.data.cohort.outcome import read_outcomes
from equiprog.data.partition import TEST
from equiprog.data.readers.reading import Reading
from equiprog.errors import InputError


def read_audited(table: pl.DataFrame, study: Study, settings: AuditSettings) -> tuple[Cohort, dict[str, Floats]]:
    rows = Rows(table, np.arange(table.height), study.patient)
    outcomes = read_outcomes(rows, study.outcome)
    attributes = {name: read_attribute(rows, name, grouping) for name, grouping in study.groups.items()}
    kept, count = rows.keep(outcomes.labelled), int(outcomes.labelled.sum())
    scores = {column: _read_scores(kept, column, own, settings.points) for column, own in settings.thresholds.items()}
    manifest = CohortManifest(
        rows_read=table.height,
        dropped=[],
        left_out=without_outcome(rows, outcomes),
        attrition=attrition_by_group(rows, outcomes, attributes, survival=False),
        event_definition=outcomes.definition,
        attributes={
            name: Attribute(labels=own.names, banded=bool(study.groups[name].bands)) for name, own in attributes.items()
        },
        number_names=[],
        levels={},
        unused={},
        folds=1,
        cross_validated=False,
    )
    cohort = Cohort(
        manifest,
        kept.positions,
        *read_patients(kept),
        outcome=outcomes.event[outcomes.labelled],
        weight=np.ones(count),
        part=np.full(count, TEST, np.uint8),
        group_codes=np.stack([own.codes[outcomes.labelled] for own in attributes.values()]),
        numbers=np.zeros((count, 0), np.float32),
        codes=np.zeros((count, 0), np.uint8),
        encoders=(),
    )
    if study.patient is None and not study.independent_rows and (ids := split_ids(Reading(table), cohort, study)):
        raise InputError(
            f"Column {ids[0]!r} looks like a patient id and repeats, which would make the intervals too narrow. "
            "Name the patients' column in `--patient`, or give `--patient none` if rows are independent."
        )
    return cohort, scores


def _read_scores(rows: Rows, column: str, threshold: float | None, points: bool) -> Floats:
    if (written := rows.table.get_column(column)).dtype == pl.Float32:
        # By way of its digits, or a score of 0.7 would fall just short of the threshold 0.7.
        rows = Rows(written.cast(pl.String).to_frame(), rows.positions)
    scores = rows.numbers(column, "", [] if threshold is None else [threshold])
    if (missing := np.isnan(scores)).any():
        raise InputError(
            f"Score column {column!r} is missing in {rows.locate(missing)}. Rows without a score are seldom like the "
            "others, so none is dropped for you: fill them in, or remove them from the file."
        )
    if not points and (outside := (scores < 0) | (scores > 1)).any():
        raise InputError(
            f"Score column {column!r} should hold probabilities, but lies outside 0 to 1 in {rows.locate(outside)}. "
            "If they are percentages, divide them by 100; if they are no probabilities, add `--points`."
        )
    return scores
