"""Which columns hold the follow-up time."""

import re
from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cells.columns import Rows, read_numbers
from equiprog.data.cells.kinds import Kind, name_words
from equiprog.data.cohort.losses import complement_of, lacks_times
from equiprog.data.cohort.patient_rows import START_NAME

_UNIT = r"(time|months?|days?|years?|weeks?)"
# The likeliest first.
TIME_NAMES = (
    rf"{_UNIT} (to|until) (death|event)|^(death|event) {_UNIT}",
    r"^(d |fu ?|os |surv\w* )?(time|months|days|years)$|follow ?up",
    rf"^(t|time)? ?(stop|exit|end|2)( {_UNIT})?$|^(aval|tte|duration|permth \w+)$|^(os|overall survival) {_UNIT}"
    rf"|{_UNIT} to last|last (contact|seen)",
)


@dataclass(frozen=True)
class TimeProposal:
    column: str
    only_for_events: bool = False
    last_seen: str | None = None


def time_columns(kinds: dict[str, Kind]) -> list[str]:
    names = {column: name_words(column) for column, kind in kinds.items() if kind == Kind.NUMBER}
    found = [column for pattern in TIME_NAMES for column, name in names.items() if re.search(pattern, name)]
    return [column for column in dict.fromkeys(found) if not START_NAME.search(names[column])]


def propose_time(rows: Rows, candidates: list[str], known: Mask, event: Mask) -> TimeProposal:
    times = {column: read_numbers(rows.table.get_column(column))[0] for column in candidates}
    others = known & ~event
    # One that the events have and, where there is such a one, that the others have too.
    for_events = [column for column in candidates if not lacks_times(times[column], event, event, others)] or candidates
    for_others = [column for column in candidates if not lacks_times(times[column], event, others, event)]
    column = for_events[0]
    if column in for_others:
        return TimeProposal(column)
    lacking = others & ~(np.nan_to_num(times[column]) > 0)
    return TimeProposal(column, True, for_others[0] if for_others else complement_of(rows, column, lacking))
