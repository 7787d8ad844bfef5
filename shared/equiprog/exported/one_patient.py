"""One patient as a dict, read as a file of one row would be.

The table readers take milliseconds however few the rows. So a plain number and a label of the model's own are taken
as they are, and what the readers made of any other value is remembered.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from equiprog.arrays import LARGEST_NUMBER, Floats
from equiprog.data.cohort.scores import read_scores
from equiprog.data.groups import MISSING
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import CohortSettings, Grouping
from equiprog.errors import InputError
from equiprog.exported.new_rows import Layout, NewRows

MOST_REMEMBERED = 100_000


class PatientReader:
    def __init__(self, layout: Layout, settings: CohortSettings, read_frame: Callable[[pl.DataFrame], Reading]) -> None:
        self._layout, self._read_frame = layout, read_frame
        listed = [word for words in getattr(settings.data, "missing_by_column", {}).values() for word in words]
        self._missing_codes = set(pl.Series(listed, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls())
        self._own_labels = [
            {label: (code, False) for code, label in enumerate(labels) if label != MISSING}
            for labels in layout.levels.values()
        ]
        self._remembered: dict[tuple[Any, ...], Any] = {}
        self._last: NewRows | None = None

    def read(self, patient: Mapping[str, Any]) -> tuple[NewRows, Floats | None]:
        """The row, and its given score if the model repairs one."""
        cells = {str(name): _cell(name, patient[name]) for name in self._wanted(patient)}
        if self._last:
            with suppress(KeyError):
                return self._recalled(cells, self._last)
        frame = pl.DataFrame([pl.Series(name, [cell]) for name, cell in cells.items()])
        new = NewRows.read(self._read_frame(frame), self._layout)
        scores = read_scores(new.rows, self._layout.score) if self._layout.score else None
        with suppress(KeyError):  # a column that the readers make, or found under another spelling
            self._remember(cells, new, scores)
        return new, scores

    def _wanted(self, patient: Mapping[str, Any]) -> list[str]:
        """Where a column is absent, the readers may make it from others. They ignore lists, as in a DataFrame."""
        columns = self._layout.columns
        if all(name in patient for name in columns):
            return columns
        return [name for name, value in patient.items() if not _is_collection(value)]

    def _recalled(self, cells: dict[str, Any], last: NewRows) -> tuple[NewRows, Floats | None]:
        """Raises KeyError for a value that needs the readers."""
        layout, remembered = self._layout, self._remembered
        numbers = [self._number(name, cells[name]) for name in layout.numbers]
        labels = [
            own.get(cells[name]) or remembered[_key("label", name, cells[name])]
            for name, own in zip(layout.levels, self._own_labels, strict=True)
        ]
        groups = [
            remembered[self._group_key(name, by, cells[by.column])] for name, (by, _) in layout.attributes.items()
        ]
        scores = np.array([self._score(cells[layout.score.column])], np.float64) if layout.score else None
        codes, empty = np.array(labels, np.int32).reshape(1, -1, 2).transpose(2, 0, 1)
        values = np.array([numbers], layout.precision)
        features = replace(last.groups.features, numbers=values, codes=codes)
        membership = replace(last.groups, codes=np.array(groups, np.int32)[:, None], features=features)
        return replace(last, numbers=values, codes=codes, empty_labels=empty > 0, groups=membership), scores

    def _remember(self, cells: dict[str, Any], new: NewRows, scores: Floats | None) -> None:
        layout, found = self._layout, {}
        for name, number in zip(layout.numbers, new.numbers[0], strict=True):
            if not self._is_plain(cells[name]):
                found[_key("number", name, cells[name])] = number
        for name, code, empty in zip(layout.levels, new.codes[0], new.empty_labels[0], strict=True):
            found[_key("label", name, cells[name])] = code, empty
        for (name, (by, _)), code in zip(layout.attributes.items(), new.groups.codes[:, 0], strict=True):
            found[self._group_key(name, by, cells[by.column])] = code
        if layout.score and scores is not None:
            found[_key("score", "", cells[layout.score.column])] = scores[0]
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered = {}
        self._remembered |= found
        self._last = new

    def _is_plain(self, cell: Any) -> bool:
        return type(cell) in (int, float) and abs(cell) <= LARGEST_NUMBER and cell not in self._missing_codes

    def _number(self, name: str, cell: Any) -> Any:
        if cell is None:
            return np.nan
        return cell if self._is_plain(cell) else self._remembered[_key("number", name, cell)]

    def _score(self, cell: Any) -> Any:
        assert self._layout.score
        if self._is_plain(cell) and (self._layout.score.points or 0 <= cell <= 1):
            return cell
        return self._remembered[_key("score", "", cell)]

    def _group_key(self, name: str, grouping: Grouping, cell: Any) -> tuple[Any, ...]:
        if grouping.bands and self._is_plain(cell):
            # Numbers are in one band if they lie alike towards each edge, in either precision.
            edges = *grouping.bands, *np.array(grouping.bands, np.float32).tolist()
            return "band", name, *((cell > edge) - (cell < edge) for edge in edges)
        return _key("group", name, cell)


def _key(role: str, name: str, cell: Any) -> tuple[Any, ...]:
    """With its type, since Python takes 1, 1.0 and True for one key."""
    return role, name, type(cell), cell


def _is_collection(value: Any) -> bool:
    return not isinstance(value, str) and hasattr(value, "__len__")


def _cell(name: str, value: Any) -> Any:
    if value is None or type(value) in (str, bool):
        return value
    if _is_collection(value):
        raise InputError(f"{name!r} holds several values, and a dict is one patient. Give several as a DataFrame.")
    if isinstance(value, np.float32):
        value = float(str(value))  # by way of its digits, as a file would have it
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return None if value != value else float(value)
    # Such as a Decimal, or pandas' NA, whose text the readers know.
    return value if isinstance(value, int) and abs(value) < 2**63 else str(value)
