"""Reading one column as labels or as numbers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from equiprog.arrays import Floats, Integers, Mask
from equiprog.cohort.groups import MISSING
from equiprog.errors import LONGEST_LISTING, InputError, suggestion

YES_OR_NO = {"yes": "1", "y": "1", "true": "1", "t": "1", "no": "0", "n": "0", "false": "0", "f": "0"}
WHOLE_NUMBER = r"^(-?\d+)(?:\.0+)?$"
LARGEST_NUMBER = float(np.finfo(np.float32).max)


def _reading_order(label: str) -> list[str | tuple[int, str]]:
    """Puts [20-30) before [100-110)."""
    parts = re.split(r"(\d+)", label.casefold())
    return [(len(part), part) if position % 2 else part for position, part in enumerate(parts)]


@dataclass(frozen=True)
class Labels:
    """Each row's code into `names`. Missing is the name `MISSING`, and comes last."""

    codes: Integers
    names: list[str]

    def find(self, wanted: str) -> list[int]:
        """The codes that a value from the study file means, however it is cased or a 1 is spelt."""
        wanted = (wanted or MISSING).casefold()
        if exact := [code for code, name in enumerate(self.names) if name.casefold() == wanted]:
            return exact
        return [code for code, name in enumerate(self.names) if plain(name) == plain(wanted)]

    def among(self, codes: Iterable[int]) -> Mask:
        return np.isin(self.codes, list(codes))

    def hint(self, wanted: str) -> str:
        # A column with many values may hold ids or measurements, which no message may quote.
        return suggestion(wanted, self.names) if len(self.names) <= LONGEST_LISTING else "Check its spelling."


def plain(label: str) -> str:
    folded = re.sub(WHOLE_NUMBER, r"\1", label.casefold())
    return YES_OR_NO.get(folded, folded)


@dataclass(frozen=True)
class Rows:
    """Rows of the user's table, which remember their place in it."""

    table: pl.DataFrame
    positions: Integers

    def keep(self, mask: Mask) -> "Rows":
        return self if mask.all() else Rows(self.table.filter(mask), self.positions[mask])

    def locate(self, mask: Mask) -> str:
        first = self.positions[mask.argmax()] + 1
        return f"{mask.sum():,} of {len(mask):,} rows (first in row {first} below the header)"

    def text(self, column: str) -> pl.Series:
        """Values as written, except that 1.0 is 1 in a column of whole numbers."""
        text = self.table.get_column(column).cast(pl.String)
        if text.str.contains(".0", literal=True).any() and text.str.contains(WHOLE_NUMBER).all():
            return text.str.replace(WHOLE_NUMBER, "$1")
        return text

    def labels(self, column: str) -> Labels:
        """Labels that differ only in case are one label, in its commonest spelling."""
        text = self.text(column).alias("label").fill_null(MISSING)
        spellings = text.value_counts().sort("count", "label", descending=[True, False])["label"].to_list()
        commonest = {spelling.casefold(): spelling for spelling in reversed(spellings)}
        names = sorted(commonest.values(), key=lambda name: (name == MISSING, _reading_order(name)))
        code_of = {name.casefold(): code for code, name in enumerate(names)}
        codes = np.array([code_of[spelling.casefold()] for spelling in spellings], np.int32)
        return Labels(codes[text.cast(pl.Enum(spellings)).to_physical().to_numpy()], names)

    def numbers(self, column: str, remedy: str) -> Floats:
        """Missing is NaN. Anything else that is not a finite number is an error."""
        written = self.table.get_column(column)
        values = written.cast(pl.Float64, strict=False).to_numpy()
        unreadable = written.is_not_null().to_numpy() & ~(np.abs(values) <= LARGEST_NUMBER)
        if unreadable.any():
            raise InputError(
                f"Column {column!r} should hold numbers, but has something else in {self.locate(unreadable)}. "
                f"Correct those cells, or list their spelling in `data.missing`{remedy}."
            )
        return values
