"""The clinical words for a study's outcome and rows."""

import re
from typing import NamedTuple, Self

from equiprog.data.cells.kinds import name_words
from equiprog.data.groups import EVERYONE
from equiprog.data.settings import Outcome
from equiprog.disclosure.results import DisclosedResults
from equiprog.report.words import NO_LABELS, Labels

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
MODELS_RISK = "the model's risk"  # the column that `validate` audits
NEGATED = re.compile(r"\b(no|not|non|free|without|never|alive|surviv\w*|or)\b")
YES = re.compile(r"1(\.0)?|y|yes|t|true|[<≤]=? ?\d+", re.IGNORECASE)


class Terms(NamedTuple):
    outcome: str  # "death in hospital"
    case: str = "case"  # one patient's outcome: "death"
    row: str = "patient"  # or "record", where a patient may have several; or "hour"
    model: str = "the model"  # the one that is judged
    labels: Labels = NO_LABELS  # of columns and values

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
    def one_with_outcome(self) -> str:
        return f"{'an' if self.row == 'hour' else 'a'} {self.row} with the outcome"

    def before_events(self) -> Self:
        """For repeated scores, where one outcome has many rows."""
        return self._replace(case=f"pre-event {self.row}")

    @property
    def subject(self) -> str:
        """To start a sentence where "It" might mean a group."""
        return "The score" if "score" in self.model else "The model" if "model" in self.model else self.model

    @property
    def cases_in_full(self) -> str:
        """For their first mention: "deaths in hospital", or "cases of sepsis"."""
        if self.case == "case":
            return f"cases of {self.outcome}"
        return COUNTABLE.sub(r"\1\2s", self.outcome, count=1)


def terms_of(disclosed: DisclosedResults, by_patient: bool = False) -> Terms:
    """Repeated scores are counted by row, as the hours before an event, unless they are counted `by_patient`."""
    timed = bool(disclosed.original[EVERYONE].alerts) or disclosed.cohort.manifest.hourly
    terms = Terms.of(disclosed.study.outcome, disclosed.repeated_rows, disclosed.cohort.manifest.hourly)
    terms = terms._replace(labels=disclosed.labels)
    if timed:
        terms = terms._replace(row="patient") if by_patient else terms.before_events()
    if len(disclosed.scores) > 1:
        return terms._replace(model=f"“{title_of(disclosed, disclosed.baseline)}”")
    if disclosed.scores and disclosed.scores[0].column == MODELS_RISK:
        return terms
    if disclosed.given:
        return terms._replace(model="the score" if disclosed.scores else "the current score")
    return terms._replace(model="the original model" if disclosed.corrections else "the model")


def title_of(disclosed: DisclosedResults, method: str) -> str:
    """Of a method or an audited score, in a table or a legend."""
    for score in disclosed.scores:
        if score.method == method:
            return score.column
    if method == disclosed.baseline:
        return "Current score" if disclosed.given else "Original model"
    return disclosed.title(method)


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
