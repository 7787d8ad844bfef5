"""Table 1 of a paper: each predictor's distribution and missing values, by group. A patient counts once, unweighted."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, MISSING, Group

MOST_PREDICTORS, MOST_LEVELS, MOST_GROUPS = 100, 6, 12
YES_OR_NO = "0", "1", MISSING


class Distribution(NamedTuple):
    """Of one predictor in one group."""

    missing: int
    quartiles: tuple[float, ...] = ()  # of a number, unless all are missing
    levels: Sequence[int] = ()  # of a category, the patients with each of its commonest levels


class PredictorSummary(NamedTuple):
    name: str
    levels: Sequence[str]  # none for a number
    by_group: dict[Group, Distribution]


class PredictorTable(NamedTuple):
    patients: dict[Group, int]
    predictors: Sequence[PredictorSummary]
    left_off: int  # the predictors beyond `MOST_PREDICTORS`


def describe(cohort: Cohort) -> PredictorTable:
    """Of each patient's first row, for everyone and by each attribute that has few enough groups for a table."""
    manifest, first = cohort.manifest, np.unique(cohort.patient, return_index=True)[1]
    narrow = [name for name, attribute in manifest.attributes.items() if len(attribute.labels) <= MOST_GROUPS]
    groups = [EVERYONE, *(group for name in narrow for group in cohort.groups_of([name]))]
    members = {group: np.flatnonzero(cohort.members(group)[first]) for group in groups}
    # The groups' own sizes are in the cohort's table.
    stated = {column for attribute in manifest.attributes.values() for column in attribute.inputs} & {*manifest.levels}
    # Flags are counted in the results, and a second rounding of them would narrow their small cells down.
    stated |= {*manifest.flag_columns}
    columns = (column for column in _columns(cohort, first) if column[0] not in stated)
    summaries = [_summary(*column, members) for column in islice(columns, MOST_PREDICTORS)]
    count = sum(map(len, (cohort.scores, manifest.number_names, manifest.levels, manifest.channels))) - len(stated)
    return PredictorTable({group: len(rows) for group, rows in members.items()}, summaries, count - len(summaries))


def _columns(cohort: Cohort, rows: Integers) -> Iterator[tuple[str, Array, Sequence[str]]]:
    """Each one's name; its numbers, or its codes; and the levels of those. A missing value is NaN, or a level."""
    manifest = cohort.manifest
    yield from ((name, scores[rows], ()) for name, scores in cohort.scores.items())
    yield from ((name, cohort.numbers[rows, place], ()) for place, name in enumerate(manifest.number_names))
    for place, (name, levels) in enumerate(manifest.levels.items()):
        yield name, cohort.codes[rows, place], levels
    if series := cohort.series:
        stays, steps = series.stays, len(series.stays.values)
        for place, channel in enumerate(stays.channels):
            measured_at = np.where(stays.measured[:, place], np.arange(steps), steps)
            step = np.minimum.reduceat(measured_at, stays.bounds[:-1])[series.stay[rows]]
            values = np.append(stays.values[:, place], np.nan)[step]
            if channel.levels:
                values = np.nan_to_num(values, nan=len(channel.levels)).astype(int)
            yield f"{channel.name}, first measured", values, (*channel.levels, MISSING) if channel.levels else ()


def _summary(name: str, values: Array, levels: Sequence[str], members: Mapping[Group, Integers]) -> PredictorSummary:
    if not levels and np.isin(values[~np.isnan(values)], (0, 1)).all():
        # The quartiles of a yes or no say little.
        values, levels = np.nan_to_num(values, nan=2).astype(int), YES_OR_NO
    by_group = {}
    if not levels:
        for group, rows in members.items():
            known = values[rows][~np.isnan(values[rows])]
            quartiles = tuple(np.quantile(known, [0.25, 0.5, 0.75]).tolist()) if len(known) else ()
            by_group[group] = Distribution(len(rows) - len(known), quartiles)
        return PredictorSummary(name, (), by_group)
    unknown = np.array(levels) == MISSING
    totals = np.bincount(values, minlength=len(levels)) * ~unknown
    if tuple(levels) == YES_OR_NO:
        totals[0] = 0  # one line says it all
    commonest = np.sort(np.argsort(-totals, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(totals))])
    for group, rows in members.items():
        counts = np.bincount(values[rows], minlength=len(levels))
        by_group[group] = Distribution(int(counts[unknown].sum()), levels=counts[commonest].tolist())
    return PredictorSummary(name, [levels[code] for code in commonest], by_group)
