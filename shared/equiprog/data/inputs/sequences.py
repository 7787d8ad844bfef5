"""What a model reads of a cohort with series: hour by hour, flattened, or summed up in a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from equiprog.arrays import Float32Array, Integers
from equiprog.data.inputs.encoding import Scaling, column_channels
from equiprog.data.inputs.passes import Passes
from equiprog.data.inputs.table import TableInputs
from equiprog.data.series import Channel, Series


@dataclass(frozen=True)
class Sequences:
    """The stays are shared with the cohort, and encoded only as they are read."""

    series: Series
    scaling: Scaling
    static: TableInputs  # the table's features

    @property
    def columns(self) -> int:
        return len(self.scaling.factor) + self.static.columns

    def take(self, rows: Integers) -> "Sequences":
        return Sequences(self.series.take(rows), self.scaling, self.static.take(rows))

    @cached_property
    def _level_counts(self) -> Integers:
        return np.array([len(channel.levels) for channel in self.series.stays.channels])

    def time_steps(self, rows: Integers, hours: Integers) -> Float32Array:
        """time step × column, the static columns last: so many hours of each row's stay, end to end.

        Past the end of a stay its last values carry on, unmeasured.
        """
        return self._encode(rows, hours, self.static.dense(rows))

    def _encode(self, rows: Integers, hours: Integers, static: Float32Array) -> Float32Array:
        from equiprog.data.inputs.time_steps import encode

        stays, stay = self.series.stays, self.series.stay[rows]
        spans = np.column_stack([stays.bounds[stay], stays.bounds[stay + 1], hours])
        steps = np.empty((hours.sum(), len(self.scaling.factor) + static.shape[1]), np.float32)
        encode(stays.values, stays.measured, self._level_counts, *self.scaling, spans, static, steps)
        return steps

    def flattened(self, rows: Integers) -> TableInputs:
        """These rows with all their hours side by side, and the static columns once."""
        hours = np.full(len(rows), self.series.hours[rows].max())
        steps = self._encode(rows, hours, np.zeros((len(rows), 0), np.float32)).reshape(len(rows), -1)
        return TableInputs(np.hstack([steps, self.static.numbers[rows]]), self.static.codes[rows], self.static.levels)

    @cached_property
    def table(self) -> TableInputs:
        """Summaries of each row's own hours, never of later ones, then the static columns.

        They are every column's latest value, every column's mean, and each number's lowest and highest.
        """
        from equiprog.data.inputs.time_steps import summarise

        passes, channels = Passes.over(self.series, np.arange(len(self.series.stay))), self.series.stays.channels
        count, extremes = len(summary_channels(channels)), _number_columns(channels)
        numbers = np.empty((len(self.series.stay), count + self.static.numbers.shape[1]), np.float32)
        numbers[:, count:] = self.static.numbers
        for rows, hours, served, ends in passes.bundles(np.arange(len(passes))):
            steps = self._encode(rows, hours, np.zeros((len(rows), 0), np.float32))
            numbers[served, :count] = summarise(steps, hours, extremes)[ends]
        return TableInputs(numbers, self.static.codes, self.static.levels)


ModelInputs: TypeAlias = TableInputs | Sequences


def summary_channels(channels: Sequence[Channel]) -> Integers:
    """The channel that each summary in `Sequences.table` comes from."""
    owners = column_channels(channels)
    return np.append(np.tile(owners, 2), np.tile(owners[_number_columns(channels)], 2))


def summary_levels(channels: Sequence[Channel]) -> list[Integers]:
    """The sets of summaries that share out one whole: a categorical channel's latest levels, and its mean ones."""
    owners = column_channels(channels)
    levels = [np.flatnonzero(owners == place)[:-1] for place, channel in enumerate(channels) if channel.levels]
    return [*levels, *(columns + len(owners) for columns in levels)]


def _number_columns(channels: Sequence[Channel]) -> Integers:
    return np.flatnonzero([not channel.levels for channel in channels for _ in channel.levels or [""]])
