"""The cohort on the device. It stays compact there, and a few batches at a time are written out as columns."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from equiprog.data.inputs.encoding import FURTHEST_DEVIATIONS, column_channels
from equiprog.data.inputs.sequences import Sequences
from equiprog.data.inputs.table import TableInputs


class DeviceTables:
    """Each model's table. Those of one fold share theirs."""

    def __init__(self, tables: Sequence[TableInputs], device: torch.device) -> None:
        distinct = {id(table): table for table in tables}
        rows, variables = tables[0].codes.shape
        self.columns = max(table.columns for table in tables)
        widest = max(table.numbers.shape[1] for table in tables)
        numbers = torch.zeros(len(distinct), rows, widest, dtype=torch.float32, device=device)
        places = torch.zeros(len(distinct), rows, variables, dtype=torch.int32, device=device)
        for fold, table in enumerate(distinct.values()):
            count = table.numbers.shape[1]
            numbers[fold, :, :count].copy_(torch.tensor(table.numbers))
            # An unseen level goes to the column of ones, where it changes nothing.
            places[fold].copy_(torch.tensor(np.where(table.codes < table.levels, count + table.codes, self.columns)))
        self._numbers, self._places = numbers.flatten(0, 1), places.flatten(0, 1)
        self._first_rows = torch.tensor([[list(distinct).index(id(table)) * rows] for table in tables], device=device)

    def dense(self, rows: Tensor) -> Tensor:
        """For rows that end in model × place: their columns, and then a column of ones."""
        rows = rows + self._first_rows
        matrix = self._numbers.new_zeros(*rows.shape, self.columns + 1)
        matrix[..., : self._numbers.shape[1]].copy_(self._numbers[rows])
        matrix[..., -1].fill_(1)
        return matrix.scatter_(-1, self._places[rows].long(), 1)


class DeviceSequences:
    """One cohort's stays as they were measured, with each model's scaling and table."""

    def __init__(self, inputs: Sequence[Sequences], device: torch.device) -> None:
        stays, stay = inputs[0].series.stays, inputs[0].series.stay
        channels = column_channels(stays.channels)[: -len(stays.channels)]
        levels = [level for channel in stays.channels for level in range(len(channel.levels)) or [-1]]
        tensor = partial(torch.tensor, device=device)
        self._values, self._measured = tensor(stays.values), tensor(stays.measured)
        self._firsts, self._lasts = tensor(stays.bounds[stay]), tensor(stays.bounds[stay + 1] - 1)
        self._channels, self._levels = tensor(channels), tensor(levels)
        medians, means, factors = map(np.stack, zip(*(sequences.scaling for sequences in inputs), strict=True))
        self._medians, self._means, self._factors, self._mask_factors = (
            tensor(array[:, None, None])
            for array in (medians[:, channels], means[:, channels], *np.hsplit(factors, [len(channels)]))
        )
        self._static = DeviceTables([sequences.static for sequences in inputs], device)

    def time_steps(self, rows: Tensor, hours: int) -> Tensor:
        """What `Sequences.time_steps` gives, for model × place rows: model × hour × place × column."""
        wanted = self._firsts[rows][:, None] + torch.arange(hours, device=rows.device)[:, None]
        held = torch.minimum(wanted, self._lasts[rows][:, None])
        values = self._values[held].index_select(3, self._channels)
        standard = torch.where(values.isnan(), self._medians, values).sub_(self._means)
        encoded = torch.where(self._levels < 0, standard, values == self._levels).mul_(self._factors)
        measured = (self._measured[held] & (held == wanted)[..., None]) * self._mask_factors
        static = self._static.dense(rows)[:, None, :, :-1].expand(-1, hours, -1, -1)
        return torch.cat([encoded.clamp_(-FURTHEST_DEVIATIONS, FURTHEST_DEVIATIONS), measured, static], 3)
