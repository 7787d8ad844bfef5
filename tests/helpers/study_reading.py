"""A study's data, read as both runners read it."""

import polars as pl
import pytest

from equiprog.config.study import Study
from equiprog.data.cohort.build import cohort_from
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.readers import registry
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import CohortSettings
from equiprog.errors import InputError
from equiprog.pipeline.stages.preprocess import read_cohort


def reading_of(keys):
    study = Study.model_validate(keys)
    return registry.read(registry.gather(study.data), study.cohort_settings())


def cohort_of(keys):
    study = Study.model_validate(keys)
    return read_cohort(registry.gather(study.data), study.cohort_settings())


def refusal(keys):
    with pytest.raises(InputError) as refused:
        cohort_of(keys)
    assert "SECRET" not in str(refused.value)
    return str(refused.value)


def with_data(keys, **data):
    return keys | {"data": keys["data"] | data}


def edit_line(path, number, change):
    lines = path.read_text().splitlines()
    lines[number - 1] = change(lines[number - 1])
    path.write_text("\n".join([*lines, ""]))


def group_sizes(cohort, attribute):
    return {group.label: int(cohort.members(group).sum()) for group in cohort.groups_of([attribute])}


def left_out(cohort):
    return {entry.reason: entry.rows for entry in cohort.manifest.left_out}


def channel(series, name, stay=0):
    """A stay's values in each hour."""
    stays = series.stays
    place = [channel.name for channel in stays.channels].index(name)
    return stays.values[stays.bounds[stay] : stays.bounds[stay + 1], place]


def build_cohort(table: pl.DataFrame, settings: CohortSettings) -> Cohort:
    return cohort_from(Reading(table), settings)
