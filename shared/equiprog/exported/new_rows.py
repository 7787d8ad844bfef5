"""New rows, read by the rules that the training data settled, however few or odd they are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel, ValidationError

from equiprog.arrays import Float32Array, Integers, Mask
from equiprog.data.cells.columns import WHOLE_NUMBER, Rows
from equiprog.data.cohort.attributes import with_renames, written_labels
from equiprog.data.cohort.choices import with_choices
from equiprog.data.cohort.listed_codes import Lists, refuse_doubtful_codes
from equiprog.data.groups import MISSING, FeatureColumns, Membership, group_key
from equiprog.data.inputs.raw import RawColumn
from equiprog.data.readers import events, registry
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.frames import FRAME, plain_columns
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.tidying import tidy
from equiprog.data.series import Channel, Series, Stays
from equiprog.data.settings import CohortSettings, Grouping, Outcome, ScoreColumn
from equiprog.data.sources import DataSource, Events, SeerAscii, SeerStat
from equiprog.errors import InputError, listing, suggestion
from equiprog.exported.known_labels import keeping_values
from equiprog.spelling import folded

AnySource = TypeVar("AnySource", bound=BaseModel)

UNSEEN = -1
# New patients have no outcome yet, and are of later years than those studied.
STUDY_ONLY = {"outcomes": (), "years": "all"}
OF_ONE_FILE = "delimiter", "encoding", "member", "sheet"  # they say nothing of a file of another type
HOW_SAVED = {*OF_ONE_FILE, "decimal", "value_labels"}
OTHER_FILES: dict[str, Any] = {"stays": None, "demographics": (), "layout": None, "cases": None, "dictionary": None}


class Layout(BaseModel, frozen=True):
    """All that a model reads."""

    numbers: list[str]
    levels: dict[str, list[str]]
    attributes: dict[str, tuple[Grouping, list[str]]]  # with the labels of each one's groups
    channels: tuple[Channel, ...] = ()
    raw_columns: tuple[RawColumn, ...] = ()  # for the user's own estimator
    score: ScoreColumn | None = None  # of the existing model that it repairs
    doubtful_codes: Lists = {}  # as in the cohort's manifest

    @property
    def precision(self) -> type[np.floating[Any]]:
        return np.float64 if self.raw_columns else np.float32

    @property
    def columns(self) -> list[str]:
        score, grouped = [self.score.column] if self.score else [], [by.column for by, _ in self.attributes.values()]
        return list(dict.fromkeys([*score, *self.numbers, *self.levels, *grouped]))

    @property
    def codes_to_refuse(self) -> Lists:
        return {column: self.doubtful_codes[column] for column in self.columns if column in self.doubtful_codes}

    @property
    def labels(self) -> dict[str, list[str]]:
        """By column, those that the training data had, before any was renamed."""
        written = dict(self.levels)
        for by, labels in self.attributes.values():
            unchanged = (label for label in labels if label not in by.rename.values())
            written[by.column] = [*written.get(by.column, ()), *by.rename, *unchanged]
        return written


@dataclass(frozen=True)
class NewRows:
    layout: Layout
    rows: Rows
    numbers: Float32Array
    codes: Integers  # row × variable; a level that the model does not name is the one after the last
    empty_labels: Mask  # likewise
    groups: Membership
    series: Series | None
    notes: dict[str, int]  # what could not be read as in training: how often
    unknown: dict[str, int]  # likewise, for the series' levels that the model does not name

    @classmethod
    def read(cls, reading: Reading, layout: Layout) -> "NewRows":
        reading = with_choices(reading, (by.column for by, _ in layout.attributes.values()))
        table, notes = reading.table, dict(reading.ignored)
        present = set(table.columns)
        if absent := [column for column in layout.columns if column not in present]:
            raise InputError(
                f"The model reads {listing(absent)}, which this data lacks. "
                "Add each under that name, with empty cells where the value is unknown."
            )
        rows = reading.rows()
        refuse_doubtful_codes(rows, layout.codes_to_refuse)
        notes |= {f"Rows left out: {reason}": count for reason, count in reading.left_out.items()}
        if reading.ended is not None:
            rows = rows.keep(~reading.ended)
            notes["Rows left out: the stay ended before the prediction time"] = int(reading.ended.sum())
        shape = len(rows.positions), len(layout.numbers), len(layout.levels)
        numbers, codes = np.empty(shape[:2], layout.precision), np.empty(shape[::2], np.int32)
        for place, column in enumerate(layout.numbers):
            numbers[:, place] = rows.numbers(column, " and run the study again")
        for place, (column, known) in enumerate(layout.levels.items()):
            codes[:, place] = _coded(rows.table.get_column(column), known) % (len(known) + 1)
        empty_labels = np.empty(codes.shape, np.bool_)
        for place, column in enumerate(layout.levels):
            empty_labels[:, place] = rows.table.get_column(column).is_null().to_numpy()
        unknown: dict[str, int] = {}
        group_codes = np.empty((len(layout.attributes), shape[0]), np.int32)
        for place, (grouping, labels) in enumerate(layout.attributes.values()):
            group_codes[place] = _groups(rows, grouping, labels)
        features = FeatureColumns(layout.numbers, layout.levels, numbers, codes)
        groups = Membership({name: labels for name, (_, labels) in layout.attributes.items()}, group_codes, features)
        series = reading.series and reading.series.of_rows(rows.positions)
        if series:
            series = replace(series, stays=aligned(series.stays, layout.channels, notes, unknown))
        return cls(layout, rows, numbers, codes, empty_labels, groups, series, notes, unknown)


def places(labels: Iterable[str], known: Sequence[str]) -> Integers:
    """Whether training wrote 1.0 as 1 depended on the rest of its column, so either spelling finds the other."""

    def spellings(label: str) -> tuple[str, str]:
        return folded(label), re.sub(WHOLE_NUMBER, r"\1", folded(label))

    exact, whole = ({spellings(label)[kind]: place for place, label in enumerate(known)} for kind in (0, 1))
    return np.array([exact.get(full, whole.get(short, UNSEEN)) for full, short in map(spellings, labels)], np.int32)


def _coded(values: pl.Series, known: Sequence[str]) -> Integers:
    text = values.cast(pl.String).fill_null(MISSING)
    written = text.unique().to_list()
    return places(written, known).take(text.cast(pl.Enum(written)).to_physical().to_numpy())


def _groups(rows: Rows, grouping: Grouping, known: Sequence[str]) -> Integers:
    # Renamed here, since a label that no new row has is no mistake.
    read = written_labels(rows, grouping)
    names, spelling = with_renames(read, grouping.rename), {group_key(label): label for label in known}
    # The label as written goes first: in a model of 0.1.0, White;Black and Black;White are two groups.
    as_written = places(names, known)
    in_any_order = places((spelling.get(group_key(label), label) for label in names), known)
    return np.where(as_written == UNSEEN, in_any_order, as_written)[read.codes]


def aligned(stays: Stays, channels: tuple[Channel, ...], notes: dict[str, int], unknown: dict[str, int]) -> Stays:
    """With the model's channels and levels. One that these stays lack was never measured."""
    if stays.channels == channels:
        return stays
    shape = len(stays.values), len(channels)
    values, measured = np.full(shape, np.nan, np.float32), np.zeros(shape, np.bool_)
    found = places((channel.name for channel in channels), [channel.name for channel in stays.channels])
    for place, (channel, source) in enumerate(zip(channels, found, strict=True)):
        if source == UNSEEN:
            notes[f"Stays without {channel.name!r}, which this data never measures"] = len(stays.bounds) - 1
            continue
        values[:, place], measured[:, place] = stays.values[:, source], stays.measured[:, source]
        if channel.levels:
            known = ~np.isnan(values[:, place])
            codes = places(stays.channels[source].levels, channel.levels)[values[known, place].astype(np.intp)]
            values[known, place] = np.where(codes == UNSEEN, np.nan, codes)
            unknown[f"Hours with a category of {channel.name!r} that training lacked"] = int((codes == UNSEEN).sum())
    return Stays(channels, stays.bounds, values, measured)


def read_new(
    path: Path,
    files: dict[str, Path],
    settings: CohortSettings,
    layout: Layout,
    how_saved: Mapping[str, Any] = {},
    outcomes: bool = False,
) -> Reading:
    """With `outcomes`, it reads those too, and the study's groups."""
    keys = dict(settings.data).keys()
    others = {key: unset for key, unset in OTHER_FILES.items() if key in keys}
    if outcomes and "outcomes" in keys:
        if "outcomes" not in files:
            raise InputError("This format has its outcomes in a file of their own. Add `--with outcomes=FILE`.")
        others["outcomes"] = ()
    for key in files:
        if key not in others:
            hint = suggestion(key, others) if others else "Leave it out."
            raise InputError(f"The format {settings.data.format!r} has no file {key!r}. {hint}")
    if "stays" in others and "stays" not in files:
        raise InputError("This model reads a table of stays too. Add `--with stays=FILE`.")
    given = settings.data.model_dump() | others | files | {"path": path}
    if "delimiter" in keys and path.suffix.lower() != Path(settings.data.title).suffix.lower():
        given = {key: value for key, value in given.items() if key not in OF_ONE_FILE}
    given |= {key: [value] for key, value in given.items() if key in ("path", *files) and _is_list(settings, key)}
    source = _checked(type(settings.data), given | dict(how_saved))
    source = source.model_copy(update={key: value for key, value in STUDY_ONLY.items() if key in keys - files.keys()})
    if isinstance(source, DataSource):
        source = keeping_values(source, layout.labels, layout.codes_to_refuse)
    settings = settings.model_copy(update={"data": source, "features": tuple(layout.columns)})
    if isinstance(source, SeerAscii | SeerStat) and not outcomes:
        # These readers demand the fields of whatever a study names, and new cases need only what the model reads.
        groups = {name: grouping for name, (grouping, _) in layout.attributes.items()}
        unneeded: dict[str, Any] = {"outcome": Outcome(column=""), "patient": None, "drop_rows": {}}
        settings = settings.model_copy(update={"groups": groups} | unneeded)
    if isinstance(source, Events):
        return events.read(events.gather(source), source, settings, layout.channels)
    return registry.read(registry.gather(source), settings)


def _checked(kind: type[AnySource], given: dict[str, Any]) -> AnySource:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"`data.{first['loc'][0]}`: {first['msg']}.") from None


def _is_list(settings: CohortSettings, key: str) -> bool:
    return isinstance(getattr(settings.data, key), tuple)


def read_frame(frame: Any, settings: CohortSettings, layout: Layout, how_saved: Mapping[str, Any] = {}) -> Reading:
    if layout.channels:
        raise InputError(f"This model reads time series. Give the path of data in the format {settings.data.format!r}.")
    given = settings.data.model_dump(include={"missing", "verbatim", "decimal"})
    source = _checked(DataSource, given | dict(how_saved) | {"path": FRAME})
    source = keeping_values(source, layout.labels, layout.codes_to_refuse)
    table, use = plain_columns(frame), ColumnUse.of(settings.model_copy(update={"features": tuple(layout.columns)}))
    return Reading(tidy(table.columns, table, source, use, has_nul=True))
