"""The clinical words for a study's outcome and rows."""

import re
from typing import NamedTuple, Self

from equiprog.data.cells.kinds import name_words
from equiprog.data.settings import Outcome

# A label that starts with one of these is counted by it, as in "12 deaths". Any other is counted in cases.
COUNTABLE = re.compile(
    r"((?:[\w-]+ ){0,2}?)(death|readmission|admission|relapse|recurrence|transfer|fall|stroke|arrest|fracture)(s?)\b",
    re.IGNORECASE,
)
# By a column's name or a value of it, the outcome that it plainly is.
USUAL = {
    "death": re.compile(r"(\w+ )*((hosp)?(dead|died|death)|deceased|expired?|mortality)( \w+)*"),
    "readmission": re.compile(r"(\w+ )*(readmit|readmitted|readmission)( \w+)*"),
    "sepsis": re.compile(r"sepsis( ?label)?"),
}
NEGATED = re.compile(r"\b(no|not|non|free|without|never|alive|surviv\w*|or)\b")
YES = re.compile(r"1(\.0)?|y|yes|t|true|[<≤]=? ?\d+", re.IGNORECASE)


class Terms(NamedTuple):
    outcome: str  # "death in hospital"
    case: str = "case"  # one patient's outcome: "death"
    row: str = "patient"  # or "record", where a patient may have several; or "hour"

    @classmethod
    def of(cls, outcome: Outcome, repeated: bool = False, hourly: bool = False) -> Self:
        label = outcome.label or _usual_label(outcome)
        row = "hour" if hourly else "record" if repeated else "patient"
        if not label:
            return cls(f"the outcome “{outcome.status_column}”", row=row)
        countable = COUNTABLE.match(label)
        if not countable or NEGATED.search(label.lower()) or re.search(r"\b(to|of|from|after)\b", countable[1]):
            return cls(label, row=row)
        return cls(label, countable[2].lower(), row)

    @property
    def cases(self) -> str:
        return f"{self.case}s"

    @property
    def rows(self) -> str:
        return f"{self.row}s"

    @property
    def cases_in_full(self) -> str:
        """For their first mention: "deaths in hospital", or "cases of sepsis"."""
        if self.case == "case":
            return f"cases of {self.outcome}"
        return COUNTABLE.sub(r"\1\2s", self.outcome, count=1)


def _usual_label(outcome: Outcome) -> str:
    """Empty unless the column's name or its values leave no doubt, since `died` = 0 is no death."""
    values = [name_words(value) for value in outcome.positive]
    names = [name_words(outcome.status_column)] if all(map(YES.fullmatch, outcome.positive)) else values
    for label, pattern in USUAL.items():
        if all(pattern.fullmatch(name) and not NEGATED.search(name) for name in names):
            if outcome.predict == "survival":
                return "survival" if label == "death" else f"freedom from {label}"
            return label
    return ""
