"""The features as the user's table has them, for an estimator that does its own encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from equiprog.arrays import Array, Integers
from equiprog.data.rules import MISSING


@dataclass(frozen=True)
class RawColumn:
    name: str
    place: int  # among the numbers or, if it has labels, among the categories
    labels: tuple[str, ...] = ()  # by code
    holds: Literal["numbers", "booleans", "text"] = "numbers"
    categorical: bool = False  # it gets pandas' `category` dtype

    @classmethod
    def of_labels(cls, name: str, place: int, labels: Sequence[str], categorical: bool) -> "RawColumn":
        """Codes such as 1 and 2 stay numbers, as they are in the table, though a study groups by them."""
        import polars as pl

        known = pl.Series([label for label in labels if label != MISSING], dtype=pl.String)
        column = cls(name, place, tuple(labels), "text", categorical)
        if known.cast(pl.Float64, strict=False).is_finite().fill_null(False).all():
            return replace(column, holds="numbers")
        return replace(column, holds="booleans") if known.str.to_lowercase().is_in(["true", "false"]).all() else column

    @cached_property
    def _by_code(self) -> Any:
        import pandas as pd  # type: ignore[import-untyped]

        values = list(map(self._value, self.labels))
        if not self.categorical:
            return pd.Series(values).values
        known = sorted({value for value, label in zip(values, self.labels, strict=True) if label != MISSING})
        # XGBoost refuses categories that are floats.
        whole = self.holds == "numbers" and all(value.is_integer() for value in known)
        return pd.Categorical(values, [int(value) for value in known] if whole else known)

    def _value(self, label: str) -> Any:
        if label == MISSING:
            return np.nan
        if self.holds == "text":
            return label
        return float(label) if self.holds == "numbers" else label.lower() == "true"

    def values(self, numbers: Array, codes: Integers, rows: Integers) -> Any:
        return self._by_code.take(codes[rows, self.place]) if self.labels else numbers[rows, self.place]


@dataclass(frozen=True)
class RawInputs:
    """Some rows of a table, which is shared and not copied."""

    columns: Sequence[RawColumn]  # in the table's order
    numbers: Array  # row × variable, in double precision
    codes: Integers  # row × variable
    rows: Integers

    @classmethod
    def of(cls, columns: Sequence[RawColumn], numbers: Array, codes: Integers) -> "RawInputs | None":
        """All the rows; none without `columns`, since only an estimator needs them."""
        return cls(columns, numbers, codes, np.arange(len(numbers))) if columns else None

    def take(self, positions: Integers | slice) -> "RawInputs":
        return replace(self, rows=self.rows[positions])

    def frame(self) -> Any:
        """As a pandas DataFrame, which is the caller's to change."""
        import pandas as pd

        return pd.DataFrame(
            {column.name: column.values(self.numbers, self.codes, self.rows) for column in self.columns}
        )


def raw_columns(
    order: Sequence[str], numbers: Sequence[str], levels: dict[str, list[str]], categorical: Sequence[str]
) -> tuple[RawColumn, ...]:
    columns = {name: RawColumn(name, place) for place, name in enumerate(numbers)}
    for place, (name, labels) in enumerate(levels.items()):
        columns[name] = RawColumn.of_labels(name, place, labels, name in categorical)
    return tuple(columns[name] for name in dict.fromkeys([*order, *columns]) if name in columns)
