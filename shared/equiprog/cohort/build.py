"""From the user's table and settings to a cohort, counting every row that is left out."""

import json
from dataclasses import replace

import numpy as np
import polars as pl

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.cohort.attributes import MOST_GROUPS, read_attribute, recodings
from equiprog.cohort.censoring import FollowUp, censoring_weights
from equiprog.cohort.columns import Labels, Rows
from equiprog.cohort.encoding import Encoder
from equiprog.cohort.features import Features, named_columns, read_features, reserved_columns
from equiprog.cohort.folds import deal, read_parts, require_both_classes
from equiprog.cohort.groups import EVERYONE, Group
from equiprog.cohort.model import Attribute, Attrition, Cohort, CohortManifest, Dropped, LeftOut
from equiprog.cohort.outcome import Outcomes, read_outcomes
from equiprog.errors import InputError, suggestion
from equiprog.partition import Partition
from equiprog.readers.reading import Reading
from equiprog.study import CohortSettings, Holdout, Rotation


def build_cohort(table: pl.DataFrame, settings: CohortSettings) -> Cohort:
    return cohort_from(Reading(table), settings)


def cohort_from(reading: Reading, settings: CohortSettings) -> Cohort:
    table = reading.table
    _require_columns(table.columns, settings)
    positions = np.arange(table.height) if reading.positions is None else reading.positions
    rows, dropped = _drop_rows(Rows(table, positions), settings)
    rows, ended = _drop_ended(rows, reading.ended, settings)
    outcomes = read_outcomes(rows, settings.outcome)
    attributes = {name: read_attribute(rows, name, grouping) for name, grouping in settings.groups.items()}
    group_codes = np.stack([labels.codes for labels in attributes.values()])
    recorded, labelled, protocol = outcomes.recorded, outcomes.labelled, settings.protocol

    # Censored rows get a part too, since the weights of a holdout's parts are estimated apart.
    placed, kept = rows.keep(recorded), labelled[recorded]
    patient, patient_ids = read_patients(placed, settings.patient)
    if isinstance(protocol, Holdout) and protocol.column is not None:
        part = read_parts(placed, protocol.column, patient)
    else:
        part = deal(patient, outcomes.event[recorded], kept, list(group_codes[:, recorded]), protocol, settings.seed)
    outcome = outcomes.event[labelled] != (settings.outcome.predict == "survival")
    require_both_classes(part[kept], outcome, protocol)
    rotating = protocol.folds if isinstance(protocol, Rotation) else None
    weight = np.ones(len(part))
    if settings.outcome.weighted:
        weight = _weights(outcomes, group_codes[:, recorded], np.zeros_like(part) if rotating else part)

    studied = rows.keep(labelled)
    features = _read_features(studied, reading, settings)
    level_counts = [len(names) for names in features.levels.values()]
    manifest = CohortManifest(
        rows_read=table.height + sum(reading.left_out.values()),
        dropped=dropped,
        left_out=rows_left_out(outcomes, reading.left_out | ended),
        ignored={what: count for what, count in reading.ignored.items() if count},
        recoded=recodings(
            studied, {own: reading.recoded[own] for own in reading.recoded if own in table.columns}, patient[kept]
        ),
        attrition=attrition_by_group(outcomes, attributes, settings.outcome.predict == "survival"),
        event_definition=outcomes.definition,
        attributes={
            name: Attribute(
                labels=labels.names,
                banded=bool(settings.groups[name].bands),
                blind=settings.groups[name].column in reading.stating(settings.blind_columns),
                inputs=[own for own in reading.stating([settings.groups[name].column]) if own not in features.unused],
            )
            for name, labels in attributes.items()
        },
        number_names=features.number_names,
        levels=features.levels,
        unused=features.unused,
        folds=protocol.folds if isinstance(protocol, Rotation) else protocol.repeats,
        rotates=rotating is not None,
    )
    cohort = Cohort(
        manifest,
        row=rows.positions[labelled],
        patient=patient[kept],
        patient_ids=patient_ids,
        outcome=outcome,
        weight=weight[kept],
        part=part[kept],
        group_codes=group_codes[:, labelled],
        numbers=features.numbers,
        codes=features.codes,
        encoders=[
            Encoder.fit(
                features.numbers,
                features.codes,
                level_counts,
                Partition.of(part[kept], fold, rotating).training,
            )
            for fold in range(rotating or 1)
        ],
    )
    return cohort if reading.series is None else cohort.with_series(reading.series)


def _require_columns(present: list[str], settings: CohortSettings) -> None:
    reserved, named = reserved_columns(settings), named_columns(settings)
    known = set(present)
    for column, key in named:
        if column not in known:
            # Where no name matches, the first line may be a patient's row, which must not be listed.
            headed = any(name in known for name, _ in named) or column.casefold() in map(str.casefold, present)
            hint = suggestion(column, present) if headed else "Check that the first line holds the column names."
            raise InputError(f"There is no column {column!r}, which `{key}` names. {hint}")
    for name, grouping in settings.groups.items():
        if reserved.get(grouping.column) in ("outcome", "patient"):
            raise InputError(f"`groups.{name}` is the {reserved[grouping.column]} column. Group by another column.")


def _drop_rows(rows: Rows, settings: CohortSettings) -> tuple[Rows, list[Dropped]]:
    keep, dropped = np.ones(len(rows.positions), np.bool_), []
    for column, values in settings.drop_rows.items():
        labels = rows.labels(column)
        found = [code for value in values for code in labels.find(value)]
        for place, value in enumerate(values, 1):
            # A code book's list often has a code that this extract lacks. A word that it lacks is likely mistyped.
            if not labels.find(value) and not (found and value.isdecimal()):
                # By its place in the list, since the value may be a patient's id.
                raise InputError(
                    f"`drop_rows` matches no row of column {column!r} with value {place} of its list. "
                    f"{labels.hint(value)}"
                )
        matching = keep & labels.among(found)
        identifying = column == settings.patient or len(labels.names) > min(MOST_GROUPS, len(keep) / 2)
        dropped.append(Dropped(column=column, values=values, rows=int(matching.sum()), identifying=identifying))
        keep &= ~matching
    if not keep.any():
        raise InputError("`drop_rows` leaves no rows. Drop fewer.")
    return rows.keep(keep), dropped


def _drop_ended(rows: Rows, ended: Mask | None, settings: CohortSettings) -> tuple[Rows, dict[str, int]]:
    if ended is None:
        return rows, {}
    ended, event = ended[rows.positions], read_outcomes(rows, settings.outcome).event
    return rows.keep(~ended), {
        "The stay ended before the prediction time, with the event": int((ended & event).sum()),
        "The stay ended before the prediction time, without it": int((ended & ~event).sum()),
    }


def read_patients(rows: Rows, column: str | None) -> tuple[Integers, Array]:
    """Each row's patient, numbered in order of appearance, and their ids. Without a column, each row is one."""
    ids = pl.Series(rows.positions).cast(pl.String) if column is None else rows.text(column)
    if ids.has_nulls():
        raise InputError(
            f"Patient column {column!r} is empty in {rows.locate(ids.is_null().to_numpy())}, so those rows cannot "
            f"be kept with their patient's others. Fill them in, or add `drop_rows: {{{column}: [(missing)]}}`."
        )
    distinct = ids.unique(maintain_order=True)
    codes = ids.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32)).to_numpy()
    return codes, np.frombuffer(json.dumps(distinct.to_list()).encode(), np.uint8)


def _read_features(rows: Rows, reading: Reading, settings: CohortSettings) -> Features:
    reserved, asked = reserved_columns(settings), settings.features or ()
    if named := [column for column in asked if column in reading.barred and column not in reserved]:
        raise InputError(f"`features` names {named[0]!r}, which is never read ({reading.barred[named[0]]}). Remove it.")
    withheld = {
        column: why
        for column, why in (reading.withheld | reading.barred).items()
        if column in rows.table.columns and column not in (*reserved, *asked)
    }
    withheld |= dict.fromkeys(reading.stating(settings.blind_columns), "in `group_blind`")
    choices = {"exclude": (*settings.exclude, *withheld), "categorical": (*settings.categorical, *reading.categorical)}
    features = read_features(rows, settings.model_copy(update=choices))
    if not features.number_names and not features.levels and reading.series is None:
        raise InputError("No column is left to predict from. Check `features` and `exclude`.")
    return replace(features, unused=features.unused | withheld)


def _weights(outcomes: Outcomes, group_codes: Integers, sample: Integers) -> Floats:
    """For the recorded rows, estimated within each `sample` so that test outcomes cannot reach training."""
    weights = np.ones(len(sample))
    if outcomes.time is not None:
        follow_up = FollowUp(outcomes.time, outcomes.event, outcomes.censored)[outcomes.recorded]
        for part in np.unique(sample):
            rows = sample == part
            weights[rows] = censoring_weights(follow_up[rows], list(group_codes[:, rows]))
    return weights


def rows_left_out(outcomes: Outcomes, by_reader: dict[str, int]) -> list[LeftOut]:
    unrecorded = "No outcome is recorded" if outcomes.time is None else "No status or no follow-up time is recorded"
    reasons = {
        unrecorded: ~outcomes.recorded,
        "Last seen before the horizon, with no event": outcomes.censored,
    }
    counts = by_reader | {reason: int(rows.sum()) for reason, rows in reasons.items()}
    return [LeftOut(reason=reason, rows=rows) for reason, rows in counts.items() if rows]


def attrition_by_group(outcomes: Outcomes, attributes: dict[str, Labels], survival: bool) -> list[Attrition]:
    def of(group: Group, members: Mask) -> Attrition:
        incidence = None
        if outcomes.time is not None and (followed := members & outcomes.recorded).any():
            incidence = FollowUp(outcomes.time, outcomes.event, outcomes.censored)[followed].incidence()
        if survival and incidence is not None:
            incidence = 1 - incidence
        return Attrition(group=group, left_out=int((members & ~outcomes.labelled).sum()), incidence=incidence)

    return [of(EVERYONE, np.ones_like(outcomes.recorded))] + [
        of(Group.of((name, labels.names[code])), labels.codes == code)
        for name, labels in attributes.items()
        for code in np.unique(labels.codes)
    ]
