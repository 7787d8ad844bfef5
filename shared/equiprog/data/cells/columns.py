"""Reading one column as labels or as numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from unicodedata import normalize

import numpy as np
import polars as pl

from equiprog.arrays import LARGEST_NUMBER, Floats, Integers, Mask
from equiprog.data.cells.bounds import Span, read_span
from equiprog.data.cells.pressures import PAIR, PARTS, holds_pressures
from equiprog.data.groups import MISSING
from equiprog.errors import LONGEST_LISTING, InputError, setting, suggestion
from equiprog.spelling import folded

YES_OR_NO = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
T_OR_F = {"t": "1", "f": "0"}
WHOLE_NUMBER = r"^(-?\d+)(?:\.0+)?$"
LONG_COLUMN = 10_000
# These part thousands, and are never a decimal mark.
GROUPING_SPACES = " \xa0\u2009\u202f'\u2019"
_SPACED = rf"^[<>≤≥=]*[+\-−]?[1-9]\d{{0,2}}([{GROUPING_SPACES}]\d{{3}})+(\.\d*)?$"
DOUBTFUL_COMMA = r"^[<>≤≥=+\-−\s]*[1-9]\d{0,2},\d{3}\s*%?$"
PERCENT = r"\s*%$"
# Only the commonest units count without a space or in capitals, since 4West is a ward.
_UNITS = r"(?i:kg|lbs?|[cm]m|m[gl]|years?|yrs?|months?|days?|jahre|°[cf]?|/min|bpm|€)"
WITH_UNIT = rf"^\d+([.,]\d+)?( [\p{{Ll}}°][^\s\d]{{0,6}}| ?{_UNITS})$"
# As the ends of a scale are exported with their labels: "0 - No pain", "Worst (10)".
LABELLED = r"^\d+\s*[-\u2013=:,(]\s*\p{L}|\p{L}\s*\(\d+\)$"


def _natural_sort_key(label: str) -> list[str | tuple[int, str]]:
    """Puts [20-30) before [100-110)."""
    parts = re.split(r"(\d+)", label)
    return [(len(part), part) if position % 2 else part for position, part in enumerate(parts)]


def _as_text(values: pl.Series) -> pl.Series:
    """As written, except that 1.0 is 1 in a column of whole numbers."""
    text = values.cast(pl.String)
    if text.str.contains(".0", literal=True).any() and text.str.contains(WHOLE_NUMBER).all():
        return text.str.replace(WHOLE_NUMBER, "$1")
    return text


def as_floats(values: pl.Series) -> pl.Series:
    """Null where a cell is not a number. A needless cast is skipped, as it adds up over thousands of columns."""
    return values if values.dtype == pl.Float64 else values.cast(pl.Float64, strict=False)


def parse_numbers(values: pl.Series) -> pl.Series:
    """A text column as numbers if every cell is one, and otherwise unchanged. The first rows are tried first."""
    is_text = values.dtype == pl.String
    if not is_text or (len(values) > LONG_COLUMN and parse_numbers(values.head(LONG_COLUMN)).dtype == pl.String):
        return values
    numbers = as_floats(values)
    return numbers if numbers.null_count() == values.null_count() else values


def bare_numbers(cells: pl.Expr) -> pl.Expr:
    """55% as 55, and 1 200 as 1200."""
    unspaced = cells.str.replace_all(f"[{GROUPING_SPACES}]", "")
    return pl.when(cells.str.contains(_SPACED)).then(unspaced).otherwise(cells.str.replace(PERCENT, ""))


def read_numbers(written: pl.Series) -> tuple[Floats, dict[str, Span]]:
    """NaN for a word or an empty cell. A bound or a range, such as <0.01, is a number; these are returned too."""
    numbers, spans = as_floats(written), {}
    if numbers.null_count() > written.null_count():
        words = written.filter(numbers.is_null()).drop_nulls().unique()
        bare = pl.select(bare_numbers(pl.lit(words))).to_series()
        values = as_floats(bare)
        others = zip(words.filter(values.is_null()), bare.filter(values.is_null()), strict=True)
        spans = {word: span for word, text in others if (span := read_span(text))}
        middles = {word: span.value for word, span in spans.items()}
        values = values.fill_null(words.replace_strict(middles, default=None, return_dtype=pl.Float64))
        numbers = numbers.fill_null(written.replace_strict(words, values, default=None, return_dtype=pl.Float64))
    return numbers.to_numpy(), spans


def percents_as_fractions(written: pl.Series) -> pl.Series:
    """For probabilities: 31.3% is 0.313. By way of the digits, so that it equals a threshold of 0.313."""
    if written.dtype != pl.String or not written.str.ends_with("%").any():
        return written
    percents = written.filter(written.str.ends_with("%")).unique()
    fractions = [
        re.sub(r"\d*\.?\d+", lambda number: format(Decimal(number[0]).scaleb(-2), "f"), cell[:-1].rstrip())
        for cell in percents
    ]
    return written.replace(percents, fractions)


def _label_keys(spellings: Iterable[str]) -> dict[str, str]:
    """1.0 is 1. But among diagnosis codes such as 250.01, 250.0 is not 250."""
    keys = {spelling: folded(spelling) for spelling in spellings}
    if not any(".0" in key for key in keys.values()):
        return keys
    has_fractions = any(re.fullmatch(r"\w?\d+\.\d*[1-9]\d*", key) for key in keys.values())
    whole = re.compile(r"^(-?[1-9]?\d)\.0+$" if has_fractions else WHOLE_NUMBER)
    return {spelling: whole.sub(r"\1", key) for spelling, key in keys.items()}


@dataclass(frozen=True)
class Labels:
    """Each row's code into `names`. Missing is the name `MISSING`, and comes last."""

    codes: Integers
    names: list[str]

    @property
    def known_names(self) -> list[str]:
        return [name for name in self.names if name != MISSING]

    def find(self, wanted: str) -> list[int]:
        """The codes that match a value from the study file, ignoring case. Failing that, its synonyms."""
        wanted = folded(wanted or MISSING)
        return [code for code, name in enumerate(self.names) if folded(name) == wanted] or self.synonyms(wanted)

    def synonyms(self, wanted: str) -> list[int]:
        """Files merged from several sources spell one answer as 1, 1.0 and yes."""
        # Without a T beside it, F is no "false": it may be "female" or "fatal".
        answers = YES_OR_NO | (T_OR_F if T_OR_F.keys() <= set(map(folded, self.names)) else {})
        spellings = [re.sub(WHOLE_NUMBER, r"\1", folded(label)) for label in (wanted, *self.names)]
        meant, *meanings = (answers.get(spelling, spelling) for spelling in spellings)
        return [code for code, meaning in enumerate(meanings) if meaning == meant]

    def among(self, codes: Iterable[int]) -> Mask:
        return np.isin(np.arange(len(self.names)), list(codes)).take(self.codes)

    def hint(self, wanted: str) -> str:
        # A column with many values may hold ids or measurements, which no message may quote.
        return suggestion(wanted, self.names) if len(self.names) <= LONGEST_LISTING else "Check its spelling."


@dataclass(frozen=True)
class Rows:
    """Some rows of the user's table, with their positions in it for error messages."""

    table: pl.DataFrame
    positions: Integers
    patient_column: str | None = None  # without one, each row is a patient

    def keep(self, mask: Mask) -> "Rows":
        return self if mask.all() else Rows(self.table.filter(mask), self.positions[mask], self.patient_column)

    def patients(self, mask: Mask) -> int:
        """How many patients these rows belong to. A row without an id counts as one."""
        if self.patient_column is None:
            return int(np.count_nonzero(mask))
        ids = self.table.get_column(self.patient_column).filter(mask)
        return ids.drop_nulls().n_unique() + ids.null_count()

    def locate(self, mask: Mask) -> str:
        first = self.positions[mask.argmax()] + 1
        return f"{mask.sum():,} of {len(mask):,} rows (first in row {first} below the header)"

    def text(self, column: str) -> pl.Series:
        return _as_text(self.table.get_column(column))

    def labels(self, column: str) -> Labels:
        """Labels that differ only in case, spacing or a closing .0 are one label, in its commonest spelling."""
        values = self.table.get_column(column)
        distinct = values.unique()
        places = values.replace_strict(distinct, np.arange(len(distinct))).to_numpy()
        text = [MISSING if cell is None else normalize("NFC", cell) for cell in _as_text(distinct).to_list()]
        rows = Counter[str]()
        for spelling, count in zip(text, np.bincount(places).tolist(), strict=True):
            rows[spelling] += count
        keys = _label_keys(sorted(rows, key=lambda label: (-rows[label], label)))
        commonest = {key: spelling for spelling, key in reversed(keys.items())}
        names = sorted(commonest.values(), key=lambda name: (name == MISSING, _natural_sort_key(keys[name])))
        code_of = {keys[name]: code for code, name in enumerate(names)}
        codes = np.array([code_of[keys[spelling]] for spelling in text], np.int32)
        return Labels(codes.take(places), names)

    def numbers(self, column: str, remedy: str, edges: Sequence[float] = ()) -> Floats:
        return self.numbers_in(self.table.get_column(column), remedy, edges)

    def numbers_in(self, written: pl.Series, remedy: str, edges: Sequence[float] = ()) -> Floats:
        """Missing is NaN. A bound or a range is a number too, unless it reaches across one of `edges`."""
        column, (values, spans) = written.name, read_numbers(written)
        for edge in edges:
            if across := [word for word, span in spans.items() if span.straddles(edge)]:
                raise InputError(
                    f"Column {column!r} has a bound or a range that may lie on either side of {edge:g} in "
                    f"{self.locate(written.is_in(across).fill_null(False).to_numpy())}. "
                    "Cut it only where its ranges end, or correct those cells."
                )
        readable = np.abs(values) <= LARGEST_NUMBER
        if np.count_nonzero(readable) < len(written) - written.null_count():
            raise self._unreadable(written, written.is_not_null().to_numpy() & ~readable, remedy)
        if written.dtype == pl.String and written.str.ends_with("%").any():
            _require_one_scale(written, values, edges)
        for edge in edges:
            # Stata and Parquet often hold single precision, in which 24.9 falls just short of the edge 24.9.
            if edge % 1:
                values = np.where(values == float(np.float32(edge)), edge, values)
        return values

    def _unreadable(self, written: pl.Series, unreadable: Mask, remedy: str) -> InputError:
        cells = written.cast(pl.String).filter(unreadable).str
        advice = f"Write numbers as in -1234.5, or list the spellings that mean unknown in {setting('data.missing')}"
        found = "something else"
        if cells.contains(r"^[<>≤≥=+\-−\s]*\d{1,3},\d{1,3}\s*%?$").all():
            found = "a comma that may be a decimal mark or a separator"
            advice = f"Set {setting('data.decimal')} to `comma` if 1,200 is 1.2, or to `point` if it is twelve hundred"
        elif holds_pressures(written):
            found = "blood pressures"
            advice = f"Name {written.name + PARTS[0]!r} or {written.name + PARTS[1]!r} in its place"
        elif 2 * cells.contains(PAIR).sum() > written.count():
            found, advice = "two numbers in one cell, such as 3/12,", "Split it into two columns"
        elif 2 * cells.contains(WITH_UNIT).sum() > unreadable.sum():
            found, advice = "numbers with a unit", "Write them all in one unit, and leave it out"
        elif cells.contains(LABELLED).any():
            found = "numbers with a label, as the ends of a scale have,"
            advice = f"Keep only the number, and list in {setting('data.missing')} only a label that means unknown"
        elif cells.contains(r"^\d{1,4}([-/.]\d{1,4}){2}\b").all():
            found, advice = "dates", "Work out a number from them, such as an age or the days since the prediction"
        return InputError(
            f"Column {written.name!r} should hold numbers, but has {found} in {self.locate(unreadable)}. "
            f"{advice}{remedy}."
        )


def _require_one_scale(written: pl.Series, values: Floats, edges: Sequence[float]) -> None:
    """55% is read as 55, which must not meet a 0.6 that means 60%."""
    marked = written.str.ends_with("%").fill_null(False).to_numpy()
    if values[marked].max() <= 1:
        return
    plain = values[~marked & (values > 0)]
    if len(plain) and plain.max() <= 1 and plain.min() < 1:
        raise InputError(
            f"Column {written.name!r} has cells with a percent sign, such as 55%, beside fractions, such as 0.6. "
            "Write them all in one way."
        )
    if edges and 0 < max(edges) < 1 and values[marked].max() > 10:
        raise InputError(
            f"Column {written.name!r} has percent signs, and 55% is read as 55. "
            f"Cut it at {100 * max(edges):g}, not at {max(edges):g}."
        )
