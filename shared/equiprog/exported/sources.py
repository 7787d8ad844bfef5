"""New data, through the reader that the study's data went through."""

from pathlib import Path
from typing import Any

from equiprog.data.readers import events, registry
from equiprog.data.readers.frames import FRAME, plain_columns
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.tidying import tidy
from equiprog.data.settings import CohortSettings, Outcome
from equiprog.data.sources import DataSource, Events, SeerAscii, SeerStat
from equiprog.errors import InputError, suggestion
from equiprog.exported.new_rows import Layout

# New patients have no outcome yet, and are of later years than those studied.
STUDY_ONLY = {"outcomes": (), "years": "all"}
OF_ONE_FILE = "delimiter", "encoding", "member", "sheet"  # they say nothing of a file of another type
OTHER_FILES: dict[str, Any] = {"stays": None, "demographics": (), "layout": None, "cases": None, "dictionary": None}


def read_new(path: Path, files: dict[str, Path], settings: CohortSettings, layout: Layout) -> Reading:
    keys = dict(settings.data).keys()
    others = {key: unset for key, unset in OTHER_FILES.items() if key in keys}
    for key in files.keys() - others.keys():
        hint = suggestion(key, others) if others else "Leave it out."
        raise InputError(f"The format {settings.data.format!r} has no file {key!r}. {hint}")
    if "stays" in others and "stays" not in files:
        raise InputError("This model reads a table of stays too. Add `--with stays=FILE`.")
    given = settings.data.model_dump() | others | files | {"path": path}
    if "delimiter" in keys and path.suffix.lower() != Path(settings.data.title).suffix.lower():
        given = {key: value for key, value in given.items() if key not in OF_ONE_FILE}
    given |= {key: [value] for key, value in given.items() if key in ("path", *files) and _is_list(settings, key)}
    source = type(settings.data).model_validate(given)
    source = source.model_copy(update={key: value for key, value in STUDY_ONLY.items() if key in keys})
    settings = settings.model_copy(update={"data": source, "features": tuple(layout.columns)})
    if isinstance(source, SeerAscii | SeerStat):
        # These readers demand the fields of whatever a study names, and new cases need only what the model reads.
        groups = {name: grouping for name, (grouping, _) in layout.attributes.items()}
        settings = settings.model_copy(update={"groups": groups, "outcome": Outcome(column=""), "patient": None})
    if isinstance(source, Events):
        return events.read(events.gather(source), source, settings, layout.channels)
    return registry.read(registry.gather(source), settings)


def _is_list(settings: CohortSettings, key: str) -> bool:
    return isinstance(getattr(settings.data, key), tuple)


def read_frame(frame: Any, settings: CohortSettings, layout: Layout) -> Reading:
    if layout.channels:
        raise InputError(f"This model reads time series. Give the path of data in the format {settings.data.format!r}.")
    source = DataSource(path=FRAME, **settings.data.model_dump(include={"missing", "verbatim"}))
    table = plain_columns(frame)
    return Reading(tidy(table.columns, table, source, [*layout.columns, settings.patient or ""], has_nul=True))
