"""Outcome columns that do not mean what they seem to: dates of death, flags of censoring, and words for unknown."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from equiprog.arrays import Floats, Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cells.kinds import Kind, kind_of, name_words
from equiprog.data.cohort.remedies import accepting, as_missing, given, pairs
from equiprog.data.settings import Outcome
from equiprog.errors import LONGEST_LISTING, InputError
from equiprog.spelling import folded

Accepts = Callable[[str, str], bool]  # of a column and one of its values
A_DATE, NO_DATE = "(date)", "(no date)"
# What registries write for "has not happened": 9999-99-99, 0000-00-00, or the first or last day they know.
NEVER = (
    r"(?i)^([0.:/ -]+|(99[./-]?){2,}9?|(88[./-]?){2,}8?|alive|living|no|none)$"
    r"|(^|\D)(9999|8888|0000|0001|1753|1800|1899|1900|2999|3000|4000|4712)(\D|\d{4}(\.0)?$|$)"
)
# A death-censored graft loss is an event, and a living donor says nothing of the patient.
CENSORED_NAME = re.compile(
    r"(?<!death )\b(is|os|[dpre]fs)?(cens(or(ed|oring|ship)?|ur[aeé]|ura[dt]o)?|cnsr|zens(ur|iert))\b"
    r"|(?<!death )censored$"
)
ALIVE = re.compile(r"\b(is)?(alive|living(?! donor)|survived|survivor|lebend|vivant|vivo)\b")
EVENT_FREE = re.compile(r"\b(event|disease|progression) free\b")
NEGATED = re.compile(r"\b(not?|non|un)\b|uncensored")
# Many a name has its own legend: "Status (0=censored, 1=dead)", or "Status (alive=0, dead=1)".
LEGEND = re.compile(r"\b1 ?[=:] ?([^\W\d][^\d=,;)]*)|([^\d=,;(]+)= ?1\b")
UNKNOWN = re.compile(
    r"\b(unknown|unk|ukn|missing|lost|ltfu?|lfu|undetermined|indeterminate|unspecified|unclear|uncertain|unsure|pending"
    r"|refused|declined|withdr[ae]wn?|censored|unavailable|untrace\w+|ongoing|tbd|unbekannt|inconnue?|desconocid[oa]"
    r"|ignorado|onbekend|sconosciuto|desconhecido|ukjent|okänd|ukendt|keine angabe|non (renseigné|noto)|ne sait pas"
    r"|sin datos?|no (data|info\w*|answer|response|follow ?up|consta|sabe)|(don.?t|do not) know|unable to"
    r"|not (yet )?(known|recorded|reported|stated|available|documented|assessed|evaluable|specified|ascertained"
    r"|done|collected|entered|answered))\b"
    r"|^(dk|n ?k|nr|nd|nsp|k[. ]?a|-+|\?+|-\d+|99+[0-9]?|9[78]|77+|88+)$"
)
DEAD = re.compile(r"\b(dead|died|death|deceased|expired)\b")
PLAIN_DEATH = re.compile(r"(\d )?(dead|died|death|deceased|expired)")


def _real_dates(cells: pl.Series) -> Mask:
    days = cells.cast(pl.String).str.replace(r"[ T:]\d\d?:\d\d.*$", "")
    return ~days.str.contains(NEVER).fill_null(True).to_numpy()


def holds_dates(cells: pl.Series) -> bool:
    distinct = cells.unique()
    dates = distinct.filter(_real_dates(distinct))
    return len(dates) > 2 and kind_of(dates) == Kind.DATE


def dates_as_labels(rows: Rows, column: str) -> Labels:
    return Labels((~_real_dates(rows.table.get_column(column))).astype(np.int32), [A_DATE, NO_DATE])


def read_status(rows: Rows, outcome: Outcome) -> Labels:
    """A column of dates has two labels, whatever it holds for those without the event."""
    column = outcome.status_column
    cells = rows.table.get_column(column)
    if outcome.positive != (A_DATE,):
        if holds_dates(cells):
            raise InputError(
                f"Outcome column {column!r} holds dates, not classes. If each date is an event, and a blank or a "
                f"placeholder such as 9999-99-99 is none, give {given('outcome.positive', [A_DATE])}. That takes no "
                "account of how long each patient was followed: for an event within a set time, derive a 0/1 column "
                "and a column of follow-up time."
            )
        return rows.labels(column)
    if (words := _real_dates(cells) & ~cells.cast(pl.String).str.contains(r"\d\d").fill_null(False).to_numpy()).any():
        raise InputError(
            f"Outcome column {column!r} has something other than a date, a blank or a placeholder in "
            f"{rows.locate(words)}. Correct those cells, or leave the rows out with `drop_rows`."
        )
    return dates_as_labels(rows, column)


def refuse_doubtful_dates(rows: Rows, column: str, accepts: Accepts) -> None:
    cells = rows.table.get_column(column)
    dated, blank = _real_dates(cells), cells.is_null().to_numpy()
    counts = cells.filter(dated).unique_counts().to_numpy()
    if len(counts) > 10 and counts.max() >= max(10, 0.3 * dated.sum()):
        doubt = f"has one date in {counts.max():,} rows, which may be a placeholder or the end of the study"
    elif blank.any() and (~dated & ~blank).any():
        doubt = "has both blanks and placeholders, and one of those may mean unknown"
    else:
        return
    if not accepts(column, A_DATE):
        raise InputError(
            f"Outcome column {column!r} {doubt}. Derive a 0/1 column or, if every date is an event and every other "
            f"cell is none, add {accepting(f'{column}={A_DATE}')}."
        )


def unknown_labels(status: Labels) -> list[str]:
    """The values of an outcome that say that it is not known. "Died, cause unknown" is not among them."""
    names = status.known_names
    if len(names) > LONGEST_LISTING:
        return []
    found = [name for name in names if UNKNOWN.search(name_words(name) if name[-1].isalpha() else folded(name))]
    found = [name for name in found if not DEAD.search(name_words(name))]
    # U may be "uninjured", but not beside yes and no.
    if status.synonyms("1") and status.synonyms("0"):
        found += [name for name in names if folded(name) == "u"]
    digits = {name for name in names if name not in found}
    # 9 beside 0 and 1, but not at the end of a scale.
    if digits <= {"0", "1", "2", "3", "4", "7", "8", "9"} and not digits.isdisjoint({"0", "1"}):
        found += sorted(digits & {"7", "8", "9"})
    # -1 and 1 are a common way to write two classes.
    return [] if len(names) == 2 and found == ["-1"] else found


def deaths(status: Labels) -> list[str]:
    """The values that speak of a death, such as "Dead" and "Died in ICU"."""
    words = {name: name_words(name) for name in status.known_names}
    return [name for name, text in words.items() if DEAD.search(text) and not NEGATED.search(text)]


def _third_answers(status: Labels, positive: list[str]) -> list[str]:
    """Beside yes and no, or dead and alive, any other word is neither, in whatever language."""
    words = {name: name_words(name) for name in status.known_names}
    yes, no = ({status.names[code] for code in status.synonyms(value)} for value in "10")
    yes |= {name for name, text in words.items() if PLAIN_DEATH.fullmatch(text)}
    no |= {name for name, text in words.items() if ALIVE.fullmatch(text)}
    if yes.isdisjoint(positive) or not no:
        return []
    told = {*yes, *no, *deaths(status), *(name for name, text in words.items() if ALIVE.search(text))}
    # Among numbers, a 2 is as often another event.
    all_numbers = all(text.replace(" ", "").isdecimal() for text in words.values())
    return [] if all_numbers else [name for name in words if name not in told]


def refuse_unknown(column: str, status: Labels, positive: list[str], accepts: Accepts) -> None:
    """For an outcome without follow-up time. With it, such a row is censored, which is right."""
    if len(status.known_names) > LONGEST_LISTING:
        return
    doubtful = dict.fromkeys([*unknown_labels(status), *_third_answers(status, positive)])
    if names := [name for name in doubtful if name not in positive and not accepts(column, name)]:
        raise InputError(
            f"Outcome column {column!r} has {' and '.join(map(repr, names))}, which seems to mean that the outcome is "
            f"unknown, and would count as no event. To leave those rows out, add {as_missing({column: names})}. "
            f"If they truly had no event, add {accepting(*pairs({column: names}))}."
        )


def refuse_other_deaths(column: str, status: Labels, positive: list[str], accepts: Accepts) -> None:
    """For an outcome without follow-up time. With it, the study must say which statuses compete."""
    if len(status.known_names) > LONGEST_LISTING or not any(map(PLAIN_DEATH.fullmatch, map(name_words, positive))):
        return
    if names := [name for name in deaths(status) if name not in positive and not accepts(column, name)]:
        raise InputError(
            f"Outcome column {column!r} also has {' and '.join(map(repr, names))}, which would count as no event. To "
            f"count those deaths too, give {given('outcome.positive', [*positive, *names])}. "
            f"If they are not the event, add {accepting(*pairs({column: names}))}."
        )


def _words_for_one(column: str) -> str:
    """What a column's name says of its 1: its legend's entry, or else the name without a legend of yes and no."""
    if legend := LEGEND.search(column):
        words = name_words(legend[1] or legend[2])
        if words not in ("yes", "true"):
            return words
    return name_words(re.sub(r"(?i)\b[01] ?[=:] ?(yes|no|true|false)\b|\b(yes|no|true|false) ?= ?[01]\b", "", column))


def one_has_two_meanings(column: str) -> bool:
    """A vital status of 1 is alive in North America's cancer registries, and dead in many trials."""
    words = _words_for_one(column)
    return bool(re.fullmatch(r"vital ?stat(us)?|(dead|died) (or )?alive|alive (or )?(dead|died)", words))


def one_means_no_event(column: str, timed: bool) -> bool:
    """Without follow-up time, survival may be what is predicted."""
    words = _words_for_one(column)
    if NEGATED.search(words) or one_has_two_meanings(column):
        return False
    return bool(CENSORED_NAME.search(words) or (timed and (ALIVE.search(words) or EVENT_FREE.search(words))))


def refuse_reversed(column: str, status: Labels, has_event: Mask, time: Floats | None, accepts: Accepts) -> None:
    ones = status.among(status.synonyms("1"))
    if not (ones & has_event).any() or accepts(column, "1"):
        return
    if one_means_no_event(column, time is not None):
        cause = "By its name, 1 means that the event was not seen"
    elif time is not None and _end_of_study(time, has_event, status.codes < len(status.known_names)):
        cause = "Many of its rows with 1 share the longest time, as those do who are still alive when a study ends"
    else:
        return
    others = [name for code, name in enumerate(status.known_names) if code not in status.synonyms("1")]
    event = ["0"] if status.synonyms("0") else others[:1]
    raise InputError(
        f"Status column {column!r} seems to be the other way round. {cause}, yet 1 would count as the event. If so, "
        f"give {given('outcome.positive', event)}. If 1 is the event, add {accepting(f'{column}=1')}."
    )


def _end_of_study(time: Floats, has_event: Mask, known: Mask) -> bool:
    last, others = time == np.nanmax(time, initial=0), known & ~has_event
    if np.count_nonzero(last & has_event) < 20 or not others.any():
        return False
    return bool(last[has_event].mean() >= max(0.5, 10 * last[others].mean()))
