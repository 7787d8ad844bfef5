"""A quick look at the bytes of Arrow's text, which shows the columns that need little tidying."""

from typing import Any

import numpy as np
import pyarrow

from equiprog.data.readers.written import LAST_SPACE, SIGNS, Written

# A long table is taken in parts that fit the processor's cache.
ROWS_AT_ONCE = 1 << 14


def looked_over(table: Any) -> Written:
    """What holds for every cell of a table whose columns are all of the type `string`."""
    width = table.num_columns
    trimmed, numbered, absent = np.ones(width, np.bool_), np.ones(width, np.bool_), SIGNS
    for batch in table.to_batches(ROWS_AT_ONCE):
        # Column after column, so that thousands of them take no more calls than a few.
        cells = pyarrow.concat_arrays(batch.columns)
        _, offsets, letters = cells.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(cells) + 1)
        if not bounds[-1]:
            continue
        text = letters[: bounds[-1]].to_pybytes()
        absent = "".join(sign for sign in absent if sign.encode() not in text)
        # An empty cell shows a neighbour's end, which can only make a column look worse than it is.
        codes = np.frombuffer(text, np.int8)
        first, last = (codes.take(at, mode="clip").reshape(width, -1) for at in (bounds[:-1], bounds[1:] - 1))
        trimmed &= (first.min(axis=1) > LAST_SPACE) & (last.min(axis=1) > LAST_SPACE)
        numbered &= (last.min(axis=1) >= ord("0")) & (last.max(axis=1) <= ord("9"))
    return Written(absent=absent, trimmed=_positions(trimmed), numbered=_positions(numbered))


def _positions(chosen: Any) -> set[int]:
    return set(np.flatnonzero(chosen).tolist())
