"""Which column is likeliest to be the outcome."""

import re
from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cells.kinds import Kind, name_words
from equiprog.data.cohort.outcome import distinct_meanings
from equiprog.errors import LONGEST_LISTING, InputError
from equiprog.spelling import folded

OUTCOME_NAME = re.compile(
    r"death|died|dead|deceased|mortality|expire|readmi|relapse|recurre"
    r"|\b(outcome|event|label|target)\b|^(vital )?status$"
)
IN_HOSPITAL = re.compile(r"hosp")
# A status that holds only as of the end of follow-up.
OPEN_ENDED = re.compile(r"^(vital status|status|event|death|death event|dead)$")
FOLLOW_UP_NAME = re.compile(r"^(d |fu ?|os |surv\w* )?(time|months|days|years)$|follow ?up")
DEATH = {"dead", "died", "death", "deceased", "expired"}


@dataclass(frozen=True)
class OutcomeProposal:
    column: str
    why: str
    alternatives: list[str]
    labels: Labels
    positive: list[str]  # empty where it cannot be told
    time: str | None

    @property
    def recorded(self) -> Mask:
        return self.labels.codes < len(self.labels.known_names)

    @property
    def may_compete(self) -> list[str]:
        """The values that may be a competing event: none, unless a status has a third value."""
        others = [name for name in self.labels.known_names if name not in self.positive]
        # Until the event is named, it is among them.
        expected = 1 if self.positive else 2
        return others if self.time and distinct_meanings(self.labels, others) > expected else []

    @property
    def event(self) -> Mask:
        """Until the event is named, the rarest value stands in for it."""
        rarest = int(np.bincount(self.labels.codes[self.recorded]).argmin())
        return self.labels.among([self.labels.names.index(name) for name in self.positive] or [rarest])


def propose_outcome(rows: Rows, kinds: dict[str, Kind], chosen: str | None) -> OutcomeProposal | None:
    found: dict[str, tuple[tuple[bool, ...], str, Labels]] = {}
    for values in rows.table.iter_columns():
        column, name = values.name, name_words(values.name)
        # Spellings may be several times as many as labels.
        if values.n_unique() > 4 * LONGEST_LISTING:
            continue
        labels = rows.labels(column)
        names = labels.known_names
        if not 2 <= len(names) <= LONGEST_LISTING:
            continue
        by_name, by_values = bool(OUTCOME_NAME.search(name)), len(names) <= 3 and bool(DEATH & set(map(folded, names)))
        if by_name or by_values or column == chosen:
            why = "You named it." if column == chosen else f"Its {'values' if by_values else 'name'} suggested it."
            found[column] = (column == chosen, len(names) == 2, bool(IN_HOSPITAL.search(name)), by_values), why, labels
    if chosen is not None and chosen not in found:
        raise InputError(f"Column {chosen!r} should have 2 to {LONGEST_LISTING} values. Give `--outcome` another.")
    if not found:
        return None
    column, *alternatives = sorted(found, key=lambda name: found[name][0], reverse=True)
    _, why, labels = found[column]
    times = [name for name, kind in kinds.items() if kind == Kind.NUMBER and FOLLOW_UP_NAME.search(name_words(name))]
    time = times[0] if times and OPEN_ENDED.search(name_words(column)) else None
    return OutcomeProposal(column, why, alternatives, labels, _positive(labels), time)


def _positive(labels: Labels) -> list[str]:
    yes, no = labels.synonyms("1"), labels.synonyms("0")
    if len(yes) + len(no) == len(labels.known_names):
        return [labels.names[code] for code in yes]
    return [name for name in labels.names if folded(name) in DEATH]
