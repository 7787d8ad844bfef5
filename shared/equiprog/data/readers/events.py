"""The `events` format: a long table of measurements beside a table of stays, as a warehouse exports them."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from equiprog.arrays import LARGEST_NUMBER, Floats, Integers
from equiprog.data.cells.columns import Labels, Rows, read_numbers
from equiprog.data.cells.kinds import Kind, kind_of
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.discretise import SLACK, discretise
from equiprog.data.readers.event_times import EventTimes
from equiprog.data.readers.files import Files
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.table import read_table
from equiprog.data.series import Channel, Series
from equiprog.data.settings import CohortSettings, named_columns
from equiprog.data.sources import DataSource, Events
from equiprog.errors import InputError, errors_in, listing
from equiprog.files import read_file

MOST_CHANNELS, MOST_LEVELS, MOST_CELLS = 500, 100, 500_000_000


def gather(source: Events) -> Files:
    return {"path": read_file(source.path), "stays": read_file(source.stays)}


def read(files: Files, source: Events, study: CohortSettings, trained: Sequence[Channel] = ()) -> Reading:
    """A model's `trained` channels settle which variables are read, and which of them are categorical."""
    key, times = source.stay or study.patient or "", EventTimes(source)
    with errors_in(f"In {source.stays.name}"):
        needed = [key, *([source.start] if source.start else []), *source.end]
        stays = _table(files, "stays", source, needed, [column for column, _ in named_columns(study)])
        _require_filled(stays, key)
        starts = times.starts(stays)
        ended = times.lengths(stays, starts) < source.hours - SLACK
        if ended.all():
            raise InputError(f"Every stay ends before hour {source.hours}. Check `data.hours` and `data.time_unit`.")
    with errors_in(f"In {source.path.name}"):
        events = _table(files, "path", source, [key, source.time, source.variable, source.value])
        _require_filled(events, key, source.time, source.variable)
        stay, hours = times.assign_to_stays(events, stays, key, starts)
        # All that follows sees only the window, so later rows cannot even decide which channels there are.
        known, early, late = stay >= 0, hours < -SLACK, hours - SLACK >= source.hours
        _require_same_spelling(stays.text(key), events.text(key).filter(~known))
        kept = known & ~early & ~late & ~ended[stay]
        channels, channel, value, ignored = _channels(events.keep(kept), source, trained)

    lengths = np.where(ended, 0, source.hours)
    if lengths.sum() * len(channels) > MOST_CELLS:
        raise InputError(f"Stays × hours × variables is over {MOST_CELLS:,}. List fewer in `data.variables`.")
    unmeasured = ~ended & (np.bincount(stay[kept], minlength=len(ended)) == 0)
    ignored |= {
        "Measurements that belong to no listed stay": int((~known).sum()),
        "Measurements from before the stay": int((known & early).sum()),
        "Measurements after the prediction time": int((known & late).sum()),
        "Stays with no measurement by the prediction time, which stay in the study": int(unmeasured.sum()),
    }
    discretised = discretise(channels, lengths, stay[kept], hours[kept], [(channel, value)])
    grouped = {grouping.column for grouping in study.groups.values()}
    return Reading(
        stays.table,
        Series(discretised, np.arange(len(lengths)), lengths, hourly=False),
        ended=ended,
        ignored=ignored,
        withheld={name: "not named in `features`" for name in stays.table.columns if name not in grouped},
        barred=dict.fromkeys(source.end, "known only after the prediction time"),
    )


def _table(files: Files, key: str, source: Events, columns: list[str], others: Iterable[str] = ()) -> Rows:
    """The first of `columns` has the stays' ids."""
    options = source.model_dump(include={"missing", "delimiter", "decimal", "encoding"})
    # As a variable, Na is sodium, not a spelling of missing.
    how = DataSource(path=getattr(source, key), verbatim=[source.variable], **options)
    use = ColumnUse((*columns, *others), reads_others=False, labels=frozenset({columns[0], source.variable}))
    table = read_table(bytes(files[key]), how, use)
    if absent := [name for name in columns if name not in table.columns]:
        raise InputError(
            f"Its first line does not name {listing(absent)}. "
            "Say what the columns are called in `patient` and in `data`: stay, time, variable, value, start and end."
        )
    return Rows(table, np.arange(table.height))


def _require_filled(rows: Rows, *columns: str) -> None:
    for column in columns:
        if (empty := rows.table[column].is_null()).any():
            raise InputError(f"{column!r} is empty in {rows.locate(empty.to_numpy())}. Fill it in, or remove the rows.")


def _channels(
    events: Rows, source: Events, trained: Sequence[Channel]
) -> tuple[list[Channel], Integers, Floats, dict[str, int]]:
    """The channels; each measurement's channel and value, which is NaN if it is not read; and counts of those."""
    if events.table.is_empty():
        raise InputError(
            "No measurement falls between the start of a stay and the prediction time. "
            "Check that both tables have the same ids, and check `data.start` and `data.time_unit`."
        )
    variables = events.labels(source.variable)
    if trained:
        coded = {code for channel in trained if channel.levels for code in variables.find(channel.name)}
        chosen = sorted({code for channel in trained for code in variables.find(channel.name)})
        if not chosen:
            raise InputError(f"It measures none of the model's variables: {listing(known.name for known in trained)}.")
    else:
        coded = _codes_named(variables, source.categorical, "categorical")
        chosen = sorted(_codes_named(variables, source.variables, "variables")) or list(range(len(variables.names)))
    if len(chosen) > MOST_CHANNELS:
        raise InputError(f"It has {len(chosen):,} variables, and the limit is {MOST_CHANNELS}. Set `data.variables`.")
    written = events.table[source.value]
    numbers, _ = read_numbers(written)
    readable, filled = np.abs(numbers) <= LARGEST_NUMBER, written.is_not_null().to_numpy()
    channel, value = np.zeros(len(numbers), np.int16), np.full(len(numbers), np.nan)
    channels: list[Channel] = []
    ignored = {"Measurements with no value": int((~filled).sum())}
    narrow = variables.codes.astype(np.min_scalar_type(len(variables.names)))  # NumPy sorts these by radix
    by_variable = np.split(np.argsort(narrow, kind="stable"), np.bincount(variables.codes).cumsum())
    for code in chosen:
        name, rows = variables.names[code], by_variable[code][filled[by_variable[code]]]
        channel[rows] = len(channels)
        if code in coded or (not trained and 2 * readable[rows].sum() < len(rows)):
            words = written.gather(rows)
            if code not in coded and kind_of(words) == Kind.NUMBER:
                raise InputError(
                    f"Most values of {name!r} only look like numbers. Write them with a decimal point and no "
                    "separator or unit, or list the variable in `data.categorical`."
                )
            levels = Rows(words.to_frame(), rows).labels(source.value)
            if len(levels.names) > MOST_LEVELS:
                raise InputError(
                    f"Variable {name!r} has {len(levels.names):,} levels, and the limit is {MOST_LEVELS}. "
                    "Write its values as plain numbers, or leave it out of `data.variables`."
                )
            channels.append(Channel(name=name, levels=tuple(levels.names)))
            value[rows] = levels.codes
        else:
            channels.append(Channel(name=name))
            value[rows] = np.where(readable[rows], numbers[rows], np.nan)
            ignored[f"Values of {name!r} that are not numbers"] = int((~readable[rows]).sum())
    return channels, channel, value, ignored


def _require_same_spelling(listed: pl.Series, others: pl.Series) -> None:
    """A spreadsheet drops an id's leading zeros or groups its digits, and the stay would lose its measurements."""
    listed, others = listed.unique(), others.unique()
    others = others.filter(~others.is_in(listed.implode()))
    bare = [ids.str.to_lowercase().str.replace_all(r"^0+|\.0$|[\s,.']", "") for ids in (listed, others)]
    if count := bare[1].is_in(bare[0].implode()).sum():
        raise InputError(
            f"{count:,} ids differ from those in the table of stays only in leading zeros, separators or case. "
            "Write them alike in both tables."
        )


def _codes_named(variables: Labels, names: tuple[str, ...], key: str) -> set[int]:
    for name in names:
        if not variables.find(name):
            raise InputError(
                f"`data.{key}` names {name!r}, which is never measured by the prediction time. {variables.hint(name)}"
            )
    return {code for name in names for code in variables.find(name)}
