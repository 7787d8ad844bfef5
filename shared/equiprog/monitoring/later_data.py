"""Later patients, read by the rules of the study: its columns, its outcome and the rows that it left out."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cohort import meaning
from equiprog.data.cohort.attributes import holding, written_labels
from equiprog.data.cohort.attrition import drop_listed
from equiprog.data.cohort.choices import with_choices
from equiprog.data.cohort.listed_codes import Lists, refuse_erased_values
from equiprog.data.cohort.status import A_DATE
from equiprog.data.readers.frames import parquet_of
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import CohortSettings, named_columns
from equiprog.errors import LONGEST_LISTING, InputError, column_hint, listing
from equiprog.exported.baseline import Baseline
from equiprog.exported.new_rows import Layout, read_frame, read_new
from equiprog.monitoring.options import DataOptions
from equiprog.spelling import as_typed


def title_of(data: Any) -> str:
    return as_typed(Path(data).name) if isinstance(data, str | PathLike) else "DataFrame"


def keeping(reading: Reading, rows: Rows, reason: str = "") -> Reading:
    """With only these of its rows. With a `reason`, the others are counted."""
    if (gone := reading.table.height - rows.table.height) and reason:
        reading = replace(reading, left_out=reading.left_out | {reason: gone})
    ended = None if reading.ended is None else reading.ended[np.isin(reading.rows().positions, rows.positions)]
    return replace(reading, table=rows.table, positions=rows.positions, ended=ended)


@dataclass(frozen=True)
class LaterData:
    reading: Reading  # of the rows that the study would have kept
    settings: CohortSettings  # as they apply to those rows
    notes: list[str]  # on what could not be done as in the study; they name columns, and no patient's values
    checksum: str  # of the file or, if the data is no one file, of its table as Parquet

    @classmethod
    def read(
        cls,
        data: Any,
        files: Mapping[str, str | PathLike[str]],
        options: DataOptions,
        settings: CohortSettings,
        layout: Layout,
        baseline: Baseline | None,
        needed: Mapping[str, str],
    ) -> Self:
        """From a DataFrame or a path. `needed` are columns that it must have, each with the reason."""

        def read_with(lists: Lists) -> tuple[Reading, str]:
            return _read(data, files, options.model_copy(update={"missing": lists}), settings, layout, list(needed))

        reading, checksum = read_with(options.missing)
        refuse_erased_values(
            reading.table, options.missing, lambda lists: read_with(lists)[0].table, settings, layout.columns
        )
        reading = with_choices(reading, (grouping.column for grouping in settings.groups.values()))
        needed = dict(needed) | dict.fromkeys(options.drop_rows, "`--drop-rows` names")
        if settings.patient:
            needed[settings.patient] = "held the baseline's patient ids"
        _require(reading.table.columns, needed, layout)
        if settings.outcome.status_column in reading.table.columns:
            known = baseline.outcome_values if baseline else []
            accepting = settings.model_copy(update={"accept": (*settings.accept, *options.accept)})
            reading = _without_pending(reading, accepting, options.pending, known)
        settings, notes = _as_found(settings, reading.rows())
        if layout.channels:
            notes.append("A change in the measurements of the time series would show only through the risks.")
        for column in baseline.withheld_drops if baseline else ():
            if column not in options.drop_rows and column != settings.patient:
                notes.append(
                    f"The study left out rows with rare values of {column!r}, which a model folder does not name. "
                    "To leave them out here too, use `--drop-rows`."
                )
        how = options.rows or settings.rows
        if how == "merge" and not settings.patient:
            raise InputError("`--rows merge` needs the patients' ids, and the baseline had none. Leave it out.")
        rows = meaning.combined(reading.rows(settings.patient), settings.model_copy(update={"rows": how}))[0]
        reading = keeping(reading, rows, meaning.MERGED if how == "merge" else meaning.COPY)
        for listed, why in (settings.drop_rows, "as in the study"), (options.drop_rows, "as asked"):
            if listed := _found(listed, reading.rows()):
                rows = drop_listed(reading.rows(), listed, 0)[0]
                reading = keeping(reading, rows, f"Left out by {listing(listed)}, {why}")
        return cls(reading, settings.model_copy(update={"rows": None, "drop_rows": {}}), notes, checksum)


def _read(
    data: Any,
    files: Mapping[str, str | PathLike[str]],
    options: DataOptions,
    settings: CohortSettings,
    layout: Layout,
    needed: list[str],
) -> tuple[Reading, str]:
    named = [column for column, _ in named_columns(settings)] if settings.data.format == "table" else []
    # A reader finds the columns of a layout in any case or spacing.
    layout = layout.model_copy(update={"numbers": [*layout.numbers, *named, *needed]})
    how_saved = options.how_saved(settings.data)
    if isinstance(data, str | PathLike):
        paths = {key: Path(other) for key, other in files.items()}
        reading = read_new(Path(data), paths, settings, layout, how_saved, outcomes=True)
        if Path(data).is_file():
            with Path(data).open("rb") as file:
                return reading, hashlib.file_digest(file, "sha256").hexdigest()
    else:
        reading = read_frame(data, settings, layout, how_saved)
    return reading, hashlib.sha256(parquet_of(reading.table)).hexdigest()


def _require(columns: list[str], needed: Mapping[str, str], layout: Layout) -> None:
    for column in needed:
        if column not in columns:
            hint = column_hint(column, columns, [*needed, *layout.columns])
            raise InputError(f"There is no column {column!r}, which {needed[column]}. {hint}")


def _found(listed: Mapping[str, tuple[str, ...]], rows: Rows) -> dict[str, tuple[str, ...]]:
    """In a study, a value that no row has is a misspelling. In later patients it is chance."""
    present = {column: values for column, values in listed.items() if column in rows.table.columns}
    found = {column: tuple(filter(rows.labels(column).find, values)) for column, values in present.items()}
    return {column: values for column, values in found.items() if values}


def _as_found(settings: CohortSettings, rows: Rows) -> tuple[CohortSettings, list[str]]:
    """Without the labels and the optional columns that these rows lack, and with a note on each such column."""
    present, groups = set(rows.table.columns), {}
    absent = (column for column in settings.drop_rows if column not in present)
    notes = [f"The baseline left rows out by {column!r}, which this data lacks." for column in absent]
    for name, grouping in settings.groups.items():
        if grouping.column not in present:
            notes.append(f"The groups of {name!r} are left out, since this data lacks {grouping.column!r}.")
        elif grouping.rename:
            written = written_labels(rows, grouping)
            rename = {old: new for old, new in grouping.rename.items() if holding(written, old)}
            groups[name] = grouping.model_copy(update={"rename": rename})
        else:
            groups[name] = grouping
    weight = settings.weight if settings.weight in present else None
    if settings.weight and not weight:
        notes.append(f"Each row counts alike, since this data lacks the baseline's weights, {settings.weight!r}.")
    return settings.model_copy(update={"groups": groups, "weight": weight}), notes


def _without_pending(
    reading: Reading, settings: CohortSettings, pending: Sequence[str], known: Sequence[str]
) -> Reading:
    """With an empty outcome in place of each of `pending`."""
    outcome = settings.outcome
    rows, column = reading.rows(), outcome.status_column
    if outcome.positive == (A_DATE,) or not (pending or known):
        return reading
    status = rows.labels(column)
    unknown = {code for value in pending for code in status.find(value)}
    if known:
        usual = [*known, *(outcome.positive or ["0", "1"]), *(outcome.competing or ())]
        usual += [name for name in status.known_names if settings.accepts(column, name)]
        _refuse_new_values(rows, column, status, unknown.union(*map(status.synonyms, usual)))
    cells = reading.table.get_column(column).clone().scatter(np.flatnonzero(status.among(unknown)), None)
    return replace(reading, table=reading.table.with_columns(cells))


def _refuse_new_values(rows: Rows, column: str, status: Labels, usual: set[int]) -> None:
    """Or "pending", and "died" in place of "dead", would count as no event."""
    if new := [code for code in range(len(status.known_names)) if code not in usual]:
        values = f" ({listing(status.names[code] for code in new)})" if len(status.names) <= LONGEST_LISTING else ""
        raise InputError(
            f"Outcome column {column!r} has a value that the baseline lacked{values}, or had too seldom to name, in "
            f"{rows.locate(status.among(new))}. Write it as the baseline did. If it means that the outcome is not "
            f"known yet, list it in `--pending`; if it means no event, add `--accept {column}=VALUE`."
        )
