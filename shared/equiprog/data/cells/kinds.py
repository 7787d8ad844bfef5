"""What a column holds, judged by its values and its name."""

import re
from enum import StrEnum

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.data.cells.bounds import read_span
from equiprog.data.cells.columns import WITH_UNIT, as_floats, parse_numbers
from equiprog.data.cells.pressures import PAIR, holds_pressures

# Numbers as ledgers and laboratories print them: (0.5), 0.5-, <0.01, 1,200, 90+.
NUMBER_LIKE = r"^[(<>≤≥=~$€£\s]*[+\-−]?[.,]?\d[\d.,\s'\u2019]*([eE][+-]?\d+)?\s*[+\-%)]?$"
# Diagnosis codes mix numbers with the likes of V57 and E909.
LETTERED_CODE = r"^[A-Za-z]{1,2}\d[\w.]*$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.][12]\d{3}",
    r"\d\d?/\d\d?/\d\d",
    r"\d\d[-.]\d\d[-.]\d\d",
    r"[12]\d{3}[-/](0\d|1[0-2])",
    rf"(\d\d?\.?[- ]?)?{_MONTH}[- ]?(\d\d?,? )?\d\d(\d\d)?",
)
DATE = rf"(?i)^(({'|'.join(_DAYS)})([ t:_,]+\d.*)?|\d\d?:\d\d(:[\d.]+)?\s*([ap]m)?)$"
# Spreadsheets and statistics packages count days from 1900 or 1960.
FIRST_SERIAL_DATE, LAST_SERIAL_DATE = 10_000, 50_000
DAY_NAME = re.compile(r"^(admitted|admission|discharged?|born|diagnosed|enrolled|seen)$|\w (on|at)$")
ID_NAME = re.compile(
    r"\b(id|ids|nbr|mrn|ssn|uuid|guid|key|identifier|seqn|eid)$"
    r"|(patient|pat|subj|subject|person|stay|visit|encounter|hospital|ward|site|case|record|sample|unique|\b)p?id$"
    r"|\b(patient|pt|subject|case|record|visit|encounter|account|nhs|phone) ?(no|num|number)$"
)
# With fewer, the values of an ordinary column may all differ.
FEWEST_IDENTIFIERS, FEWEST_ROW_NUMBERS = 20, 100
MOST_RANGES, MOST_GRADES = 50, 20


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date or time"
    IDENTIFIER = "identifier"
    TEXT = "free text"
    PRESSURE = "blood pressure, whose two numbers are columns of their own"


def name_words(column: str) -> str:
    """sampleID, sample_id and Sample.Id are all "sample id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))).lower()


def kind_of(values: pl.Series) -> Kind:
    if values.dtype in (pl.Categorical, pl.Enum):
        return Kind.CATEGORY
    name, values = name_words(values.name), parse_numbers(values)
    if values.dtype != pl.String:
        plain = as_floats(values).to_numpy()
        return _kind_of_numbers(name, plain[~np.isnan(plain)])
    # A few words without a digit among them, which is most text, need no closer look.
    distinct = values.unique()
    if len(distinct) <= FEWEST_IDENTIFIERS and not re.search(r"\d", "".join(filter(None, distinct))):
        return Kind.CATEGORY
    return _kind_of_text(name, values.drop_nulls())


def _kind_of_text(name: str, filled: pl.Series) -> Kind:
    counted = pl.DataFrame({"word": filled.unique(maintain_order=True), "count": filled.unique_counts()})
    numbers = as_floats(counted["word"])
    words = counted.filter(numbers.is_null())
    if 2 * words.filter(pl.col("word").str.contains(DATE))["count"].sum() > len(filled):
        return Kind.DATE
    if holds_pressures(filled):
        return Kind.PRESSURE
    if not ID_NAME.search(name) and _is_mostly_numbers(words, numbers, len(filled)):
        return Kind.NUMBER
    if len(counted) > FEWEST_IDENTIFIERS:
        sentences = 2 * words["word"].str.contains(r"\s\S+\s+\S+\s").sum() > len(words)
        if len(counted) * (5 if sentences else 2) > len(filled):
            return Kind.TEXT if sentences else Kind.IDENTIFIER
    return Kind.CATEGORY


def is_whole(numbers: Floats) -> bool:
    """Missing values are ignored."""
    return not (numbers > np.floor(numbers)).any()


def _kind_of_numbers(name: str, numbers: Floats) -> Kind:
    if re.search(r"(\b(dob|dod|dt|datetime|timestamp)|date)\b", name) and (numbers >= FIRST_SERIAL_DATE).all():
        return Kind.DATE
    if DAY_NAME.search(name) and len(numbers) and ((numbers >= FIRST_SERIAL_DATE) & (numbers < LAST_SERIAL_DATE)).all():
        return Kind.DATE
    if not len(numbers) or not is_whole(numbers):
        return Kind.NUMBER
    if ID_NAME.search(name):
        # The id of a ward or of a kind of admission is a code, not a quantity.
        return Kind.IDENTIFIER if 2 * len(np.unique(numbers)) > len(numbers) else Kind.CATEGORY
    if len(numbers) >= FEWEST_ROW_NUMBERS and _looks_like_row_numbers(numbers):
        return Kind.IDENTIFIER
    return Kind.NUMBER


def _looks_like_row_numbers(numbers: Floats) -> bool:
    """No measurement rises throughout, or fills its range so closely, without a tie."""
    ordered = np.sort(numbers)
    dense = ordered[-1] - ordered[0] < 10 * len(numbers)
    return bool((ordered[1:] > ordered[:-1]).all() and (dense or (ordered == numbers).all()))


def _is_mostly_numbers(words: pl.DataFrame, numbers: pl.Series, rows: int) -> bool:
    """A stray word among numbers must end in an error, not in a one-hot column for each value."""
    other = words.filter(~pl.col("word").str.contains(NUMBER_LIKE))
    if 0 < len(other) <= MOST_RANGES:
        other = other.filter(pl.Series([read_span(word) is None for word in other["word"]]))
    if other.is_empty():
        return True
    # Positive of examined nodes, say, must end in the advice to split them.
    if other["word"].str.contains(PAIR).sum() > max(MOST_RANGES, len(other) / 2):
        return True
    if other["word"].str.contains(LETTERED_CODE).all():
        return False
    # A laboratory value may be "not done" in most rows, and a weight "70 kg" in all.
    with_unit = int(other["word"].str.contains(WITH_UNIT).sum())
    if numbers.drop_nulls().n_unique() + with_unit > max(MOST_GRADES, 2 * (len(other) - with_unit)):
        return True
    # With no plain number among them, "Norm", ">7" and ">8" are grades.
    graded = not numbers.count() and len(words) <= MOST_RANGES
    return not graded and 2 * int(other["count"].sum()) < rows
