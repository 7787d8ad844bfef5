"""Which column is likeliest to be the outcome."""

import re
from dataclasses import dataclass, replace

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cells.kinds import Kind, name_words
from equiprog.data.cohort import status
from equiprog.data.cohort.outcome import distinct_meanings
from equiprog.drafting.follow_up import TimeProposal, propose_time, time_columns
from equiprog.errors import LONGEST_LISTING, InputError

OUTCOME_NAME = re.compile(
    r"death|died|dead|deceased|mortality|expire|readmi|relapse|recurre"
    r"|\b(outcome|event|label|target)\b|^(vital |os |overall survival |fu ?)?stat(us)?$|^(mortstat|dod)$"
)
# REDCap calls a visit an event.
VISIT_NAME = re.compile(r"\bevent (name|id|label)$")
IN_HOSPITAL = re.compile(r"hosp")
# A status that holds only as of the end of follow-up.
OPEN_ENDED = re.compile(
    r"^((vital |os |overall survival |fu ?)?stat(us)?|(os |death )?event|death|dead|died|deceased|mortstat)$"
)


@dataclass(frozen=True)
class OutcomeProposal:
    column: str
    why: str
    alternatives: list[str]
    labels: Labels
    positive: list[str]  # empty where it cannot be told
    time: TimeProposal | None = None
    unknown: tuple[str, ...] = ()  # values that say that the outcome is not known

    @property
    def columns(self) -> list[str]:
        return [self.column, *filter(None, [self.time.column, self.time.last_seen] if self.time else [])]

    @property
    def classes(self) -> list[str]:
        return [name for name in self.labels.known_names if name not in self.unknown]

    @property
    def recorded(self) -> Mask:
        return self.labels.among(map(self.labels.names.index, self.classes))

    @property
    def may_compete(self) -> list[str]:
        """The values that may be a competing event: none, unless a status has a third value."""
        others = [name for name in self.classes if name not in self.positive]
        # Until the event is named, it is among them.
        expected = 1 if self.positive else 2
        return others if self.time and distinct_meanings(self.labels, others) > expected else []

    @property
    def event(self) -> Mask:
        """Until the event is named, the rarest value stands in for it."""
        counts = np.bincount(self.labels.codes, minlength=len(self.labels.names))
        rarest = min(map(self.labels.names.index, self.classes), key=counts.__getitem__)
        return self.labels.among([self.labels.names.index(name) for name in self.positive] or [rarest])

    def on(self, rows: Rows) -> "OutcomeProposal":
        """The same, for some of the rows."""
        dated = self.positive == [status.A_DATE]
        labels = status.dates_as_labels(rows, self.column) if dated else rows.labels(self.column)
        return replace(self, labels=labels, positive=[name for name in self.positive if name in labels.names])


def propose_outcome(rows: Rows, kinds: dict[str, Kind], chosen: str | None) -> OutcomeProposal | None:
    found: dict[str, tuple[tuple[bool, ...], str, Labels]] = {}
    times = time_columns(kinds)
    for values in rows.table.iter_columns():
        column, name = values.name, name_words(values.name)
        by_name = bool(OUTCOME_NAME.search(name) and not VISIT_NAME.search(name))
        if dated := (by_name or column == chosen) and status.holds_dates(values):
            labels = status.dates_as_labels(rows, column)
        # Spellings may be several times as many as labels.
        elif values.n_unique() <= 4 * LONGEST_LISTING:
            labels = rows.labels(column)
        else:
            continue
        names = labels.known_names
        if not 2 <= len(names) <= LONGEST_LISTING or (dated and labels.codes.min() == labels.codes.max()):
            continue
        by_values = len(names) <= 3 and bool(_deaths(labels))
        if by_name or by_values or column == chosen or (times and status.one_means_no_event(column, timed=True)):
            why = "You named it." if column == chosen else f"Its {'values' if by_values else 'name'} suggested it."
            classes = len(names) - len(status.unknown_labels(labels))
            rank = column == chosen, not dated, by_name or by_values, classes == 2, bool(IN_HOSPITAL.search(name))
            found[column] = (*rank, by_values), why, labels
    if chosen is not None and chosen not in found:
        raise InputError(
            f"Column {chosen!r} should have 2 to {LONGEST_LISTING} values, or a date for only some of the patients. "
            "Give `--outcome` another."
        )
    if not found:
        return None
    column, *alternatives = sorted(found, key=lambda name: found[name][0], reverse=True)
    _, why, labels = found[column]
    return _completed(OutcomeProposal(column, why, alternatives, labels, []), rows, [t for t in times if t != column])


def _completed(outcome: OutcomeProposal, rows: Rows, times: list[str]) -> OutcomeProposal:
    labels, reversed_flag = outcome.labels, status.one_means_no_event(outcome.column, bool(times))
    without_legend = name_words(outcome.column.partition("(")[0])
    timed = bool(times) and (reversed_flag or bool(OPEN_ENDED.search(without_legend)))
    # With a time, a patient of unknown fate is censored.
    unknown = [] if timed else status.unknown_labels(labels)
    if len(unknown) + 2 <= len(labels.known_names):
        outcome = replace(outcome, unknown=tuple(unknown))
    yes, no = ([labels.names[code] for code in labels.synonyms(value)] for value in "10")
    if status.A_DATE in labels.names:
        why = f"{outcome.why} Each date counts as an event, and a blank or a placeholder as none."
        outcome = replace(outcome, why=why, positive=[status.A_DATE])
    elif reversed_flag and no:
        outcome = replace(outcome, why=f"{outcome.why} By that name, 1 means that the event was not seen.", positive=no)
    elif len(yes) + len(no) == len(outcome.classes):
        outcome = replace(outcome, positive=[] if status.one_has_two_meanings(outcome.column) else yes)
    else:
        outcome = replace(outcome, positive=_deaths(labels))
    return replace(outcome, time=propose_time(rows, times, outcome.recorded, outcome.event)) if timed else outcome


def _deaths(labels: Labels) -> list[str]:
    return [name for name in labels.names if status.PLAIN_DEATH.fullmatch(name_words(name))]
