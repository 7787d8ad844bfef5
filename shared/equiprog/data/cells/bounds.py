"""Numbers as clinical tables write them: 90+, >89, <0.01, [70-80)."""

import math
import re
import unicodedata
from dataclasses import dataclass

_NUMBER = r"(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})"
# No leading zeros in a range: 002-1039 is an id, and 2020-01 a month.
_END = r"((?:0|[1-9]\d{0,29})(?:\.\d{1,30})?)"
_PLAIN = re.compile(rf"[+-]?{_NUMBER}(?:e[+-]?\d{{1,3}})?")
_BOUND = re.compile(rf"([<>])(=?)(-?{_NUMBER})")
_AT_LEAST = re.compile(rf"({_NUMBER})(?:\+|(?:years)?(?:or|and)(?:older|over|more|above))")
_RANGE = re.compile(rf"([\[(]?){_END}(-<|-|to|,){_END}([\])]?)")
_SIGNS = str.maketrans({"−": "-", "–": "-", "≤": "<=", "≥": ">="})


@dataclass(frozen=True)
class Span:
    """The number that a cell is read as, and the interval in which the true value lies."""

    value: float
    low: float
    high: float

    def straddles(self, edge: float) -> bool:
        return self.low < edge <= self.high


def read_span(cell: str) -> Span | None:
    text = unicodedata.normalize("NFKC", cell).translate(_SIGNS).lower()
    # Normalising would make 32 of 3².
    if any(letter.isnumeric() and not letter.isdecimal() for letter in cell):
        return None
    if _PLAIN.fullmatch(text):
        return Span(float(text), float(text), float(text))
    if re.search(r"\d\s+\d", text):
        return None
    text = "".join(text.split())
    if found := _AT_LEAST.fullmatch(text):
        return Span(float(found[1]), float(found[1]), math.inf)
    if found := _BOUND.fullmatch(text):
        bound, places = float(found[3]), len(found[3].partition(".")[2])
        step = 0 if found[2] else 10.0**-places
        if found[1] == ">":
            # Ages are written in completed years, so >89 is 90+.
            least = round(bound + step, places)
            return Span(least, least, math.inf)
        return Span(round(bound - step / 2, places + 1), -math.inf, _below(bound) if step else bound)
    if found := _RANGE.fullmatch(text):
        opening, low, between, high, closing = found[1], float(found[2]), found[3], float(found[4]), found[5]
        if low < high and bool(opening) == bool(closing) and (opening or between != ","):
            return Span((low + high) / 2, low, _below(high) if closing == ")" or between == "-<" else high)
    return None


def _below(number: float) -> float:
    return math.nextafter(number, -math.inf)
