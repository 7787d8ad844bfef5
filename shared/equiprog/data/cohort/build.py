"""From the user's table and settings to a cohort."""

from dataclasses import replace

import numpy as np

from equiprog.data.cells.columns import Rows
from equiprog.data.cohort import meaning
from equiprog.data.cohort.attributes import rare_renames, read_attribute, recodings
from equiprog.data.cohort.attrition import attrition_by_group, drop_ended, drop_listed, without_outcome
from equiprog.data.cohort.blanks import refuse_selective_blanks
from equiprog.data.cohort.censoring import weights_of_recorded
from equiprog.data.cohort.choices import with_choices
from equiprog.data.cohort.cohort import Attribute, Cohort, CohortManifest, LeftOut
from equiprog.data.cohort.features import Features, read_features
from equiprog.data.cohort.losses import refuse_losses
from equiprog.data.cohort.outcome import read_outcomes
from equiprog.data.cohort.patient_rows import read_patients
from equiprog.data.cohort.pooling import pooled
from equiprog.data.cohort.protocol import split_rows
from equiprog.data.cohort.repeated import before_events
from equiprog.data.cohort.scores import flag_columns, require_scores, score_values
from equiprog.data.cohort.weights import looks_like_weight, sampled_rows
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import (
    CohortSettings,
    PreprocessSettings,
    named_columns,
    reserved_columns,
)
from equiprog.errors import InputError, MissingColumn, column_hint, setting


def cohort_from(reading: Reading, settings: CohortSettings) -> Cohort:
    reading = with_choices(reading, (by.column for by in settings.groups.values() if not by.bands))
    table = reading.table
    _require_columns(table.columns, settings)
    undropped, absorbed = meaning.combined(reading.rows(settings.patient), settings)
    rows, dropped = drop_listed(undropped, settings.drop_rows, settings.min_cell)
    from_event_times = settings.outcome.status_column == settings.alerts.event_at
    if not from_event_times:
        meaning.refuse_misread_rows(rows, undropped, settings, has_series=reading.series is not None)
    rows, ended = drop_ended(rows, reading.ended, settings.outcome)
    rows, survey_weights, unsampled = sampled_rows(rows, settings.weight)
    rows, times, late = before_events(rows, settings.alerts)
    if late:
        survey_weights = sampled_rows(rows, settings.weight)[1]
    if times and from_event_times:
        outcomes = times.outcomes(settings.alerts)
    else:
        outcomes = read_outcomes(rows, settings.outcome, survey_weights, settings.min_cell)
    attributes, pools = {}, {}
    for name, grouping in settings.groups.items():
        attributes[name], pools[name] = pooled(read_attribute(rows, name, grouping), rows, name, settings)
    written_scores = {score.column: score_values(rows, score) for score in settings.score}
    refuse_selective_blanks(rows, ~outcomes.recorded, attributes, written_scores, settings)
    if "left-out" not in settings.accept:
        refuse_losses(outcomes, attributes)
    group_codes = np.stack([labels.codes for labels in attributes.values()])
    recorded, labelled = outcomes.recorded, outcomes.labelled

    placed, kept = rows.keep(recorded), labelled[recorded]
    patient, patient_ids = read_patients(placed)
    split = split_rows(placed, patient, outcomes.event[recorded], kept, list(group_codes[:, recorded]), settings)
    part, by_site = split.part, split.by_site
    weight = np.ones(len(part))
    if settings.outcome.weighted:
        sample = np.zeros_like(part) if split.cross_validated else part
        weight = weights_of_recorded(outcomes, group_codes, written_scores, settings, sample)
    if survey_weights is not None:
        weight *= survey_weights[recorded]

    studied = rows.keep(labelled)
    features = _read_features(studied, reading, settings)
    scores = {column: values[labelled] for column, values in written_scores.items()}
    for score in settings.score:
        require_scores(studied, scores[score.column], score)
    meaning.refuse_codes(rows, settings, features, scores)
    unused = features.unused
    by_reader = [LeftOut(reason=reason, rows=count) for reason, count in reading.left_out.items() if count]
    recoded = {column: source for column, source in reading.recoded.items() if column in table.columns}
    # An export trains on all rows but the first fold's validation rows.
    exported = np.ones(len(studied.positions), np.bool_)
    exported[split.first_partition(patient, kept).validation] = False
    manifest = CohortManifest(
        rows_read=table.height + sum(reading.left_out.values()),
        dropped=dropped,
        left_out=[*by_reader, *absorbed, *ended, *unsampled, *late, *without_outcome(rows, outcomes)],
        ignored={what: count for what, count in reading.ignored.items() if count},
        recoded=recodings(studied, recoded, patient[kept]),
        attrition=attrition_by_group(rows, outcomes, attributes, settings.outcome.predict == "survival"),
        event_definition=outcomes.definition,
        outcome_values=outcomes.values,
        rare_outcome_values=outcomes.rare_values,
        competing_events=outcomes.follow_up is not None and bool(outcomes.follow_up.competing.any()),
        attributes={
            name: Attribute(
                labels=labels.names,
                blind=settings.groups[name].column in reading.stating(settings.blind_columns),
                inputs=[column for column in reading.stating([settings.groups[name].column]) if column not in unused],
                pooled=pools[name],
                rare_renames=rare_renames(studied, settings.groups[name], exported, settings.min_cell),
            )
            for name, labels in attributes.items()
        },
        number_names=features.number_names,
        levels=features.levels,
        raw_columns=features.raw_columns,
        unused=unused,
        unused_weights=[] if settings.weight else _unused_weights(studied, settings),
        folds=split.folds,
        sites=by_site.sites.names if by_site else [],
        cross_validated=split.cross_validated,
        pooled_under=settings.pooled_under,
        score=next(iter(settings.score), None),
        flag_columns=flag_columns(scores, settings),
        hourly=times is not None,
    )
    cohort = Cohort(
        manifest,
        row=rows.positions[labelled],
        patient=patient[kept],
        patient_ids=patient_ids,
        outcome=outcomes.event[labelled] != (settings.outcome.predict == "survival"),
        weight=weight[kept],
        part=part[kept],
        group_codes=group_codes[:, labelled],
        numbers=features.numbers,
        codes=features.codes,
        scores=scores,
        site=by_site.sites.codes[kept] if by_site else None,
        validating=by_site.validating[kept] if by_site else None,
        **(vars(times[labelled]) if times else {}),
    )
    return cohort if reading.series is None else cohort.with_series(reading.series)


def _require_columns(present: list[str], settings: CohortSettings) -> None:
    reserved, named = reserved_columns(settings), named_columns(settings)
    known = set(present)
    for column, key in named:
        if column not in known:
            hint = column_hint(column, present, dict(named))
            raise MissingColumn(f"There is no column {column!r}, which {setting(key)} names. {hint}", column)
    for name, grouping in settings.groups.items():
        if reserved.get(grouping.column) in ("outcome", "patient", "weight"):
            key, role = setting(f"groups.{name}"), reserved[grouping.column]
            raise InputError(f"{key} names the {role} column. Group by another column.")


def _read_features(rows: Rows, reading: Reading, settings: CohortSettings) -> Features:
    if isinstance(settings, PreprocessSettings) and settings.rule_columns:
        present = (column for column in settings.rule_columns if column in rows.table.columns)
        settings = settings.model_copy(update={"features": (*(settings.features or ()), *present)})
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
    if not features.number_names and not features.levels and reading.series is None and not settings.score:
        raise InputError("No column is left to predict from. Check `features` and `exclude`.")
    return replace(features, unused=features.unused | withheld)


def _unused_weights(rows: Rows, settings: CohortSettings) -> list[str]:
    """The columns that look like survey weights, and that the study says nothing of."""
    named = {column for column, _ in named_columns(settings)}
    return [cells.name for cells in rows.table.iter_columns() if cells.name not in named and looks_like_weight(cells)]
