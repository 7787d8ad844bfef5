"""Numbers that stand for "unknown", such as 999 or -1, told by their digits and by how they lie among the others."""

import re
from collections.abc import Callable, Collection, Mapping

import numpy as np

from equiprog.arrays import Array, Floats, Integers
from equiprog.data.cells.kinds import is_whole
from equiprog.data.cohort.remedies import accepting, as_missing, pairs
from equiprog.errors import InputError

# 99, 99.9 and 9990 to 9999; NHANES's 7777 and 5555; the 888 and 666 of registries, and SEER's 988; a monitor's 32767.
LARGE_CODE = re.compile(r"9+[5-9]|99+\d|([5-8])\1+|9+\.9+[78]?|99+\.[78]|([78])\2+\.\2+|9+000?|98[89]|32767|65535")
ALL_NINES = re.compile(r"99+(\.9+)?")
SPIKING = np.array([99, 99.9, 777, 888, 997, 998, 999, 999.9, 7777, 8888, 9997, 9998, 9999, 99999], np.float32)
MOST_CODES = 9  # at either end of a column
FEWEST_REPEATS, FEWEST_OWN_CODES, FEWEST_IN_SPIKE, SPIKE_RATIO = 3, 5, 10, 8


def _written(value: float) -> str:
    # Features are held in single precision, which has seven digits and rounds 99999999 up.
    if abs(value) in (1e8, 1e9, float(np.float32(1e10))):
        value -= np.sign(value)
    return f"{value:.0f}" if float(value).is_integer() else f"{value:.7g}"


def _is_large_code(value: float) -> bool:
    return bool(LARGE_CODE.fullmatch(_written(abs(value))))


def likely_codes(columns: Mapping[str, Array], points: Collection[str] = ()) -> dict[str, list[str]]:
    """By column, where there are any. `points` are the columns that hold scores."""
    found, from_minus_one = {}, []
    for column, numbers in columns.items():
        values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        found[column] = _codes(values.astype(np.float64), counts, column in points)
        if len(values) > 2 and values[0] == -1 and values[1] >= 0:
            from_minus_one.append(column)
    # A table that writes -1 for unknown does so in short scales too, where it could not be told.
    if sum("-1" in codes for codes in found.values()) >= FEWEST_REPEATS:
        found |= {column: list(dict.fromkeys(["-1", *found[column]])) for column in from_minus_one}
    return {column: codes for column, codes in found.items() if codes}


def _codes(values: Floats, counts: Integers, are_points: bool) -> list[str]:
    """A scale of points may skip values and start below 0, so fewer signs hold for it."""
    lowest = _far_codes(-values[::-1], counts[::-1])
    if not are_points or np.count_nonzero(values < 0) == 1:
        # Large codes would stretch the range that negative ones are judged by.
        end = len(values) - _far_codes(values[lowest:], counts[lowest:])
        lowest = max(lowest, _negative_codes(values[:end], counts[:end]))
    end, spikes = len(values) - _far_codes(values[lowest:], counts[lowest:]), []
    if not are_points:
        end -= _digit_codes(values[lowest:end], counts[lowest:end])
        spikes = _spikes(values[lowest:end], counts[lowest:end])
    return [_written(value) for value in (*values[:lowest], *spikes, *values[end:])]


def _far_codes(values: Floats, counts: Integers) -> int:
    """How many of the largest values are codes, far beyond all others."""
    found = 0
    for taken in range(1, min(MOST_CODES, len(values) - 2) + 1):
        code, real = values[-taken], values[:-taken]
        if code <= 0 or not _is_large_code(code):
            break
        # Without its codes at the other end.
        real = real[real.searchsorted(-98) :] if real[-1] >= 0 and _is_large_code(real[0]) else real
        gap, spread = code - real[-1], real[-1] - real[0]
        # The largest value of a skewed measurement lies far out too, and is sometimes 88 by chance. It seldom repeats.
        needed = 2.0 if code > 100 and ALL_NINES.fullmatch(_written(code)) else 5.0
        if counts[-taken : len(counts) - found].sum() >= FEWEST_REPEATS:
            needed = 0.5
        if gap >= needed * spread > 0 and gap > 2 * (real[1] - real[0]):
            found = taken
    return found


def _negative_codes(values: Floats, counts: Integers) -> int:
    """How many values are negative, if all of those are codes in a column that cannot be negative."""
    negative = int(values.searchsorted(0))
    if not 0 < negative <= min(MOST_CODES, len(values) - 2):
        return 0
    codes, real = values[:negative], values[negative:]
    gaps, spread = np.diff(values[: negative + 1]), real[-1] - real[0]
    usual = np.array([code in range(-9, 0) or _is_large_code(code) for code in codes])
    if not usual.all():
        # A code book may have its own, such as -313. Those repeat, far below a measurement that has no other negatives.
        repeated = is_whole(codes) and (counts[:negative][~usual] >= FEWEST_OWN_CODES).all()
        far = real[0] - codes[~usual][-1] >= max(10, spread / 5, 5 * np.median(np.diff(real)))
        return negative if repeated and far and len(real) > 10 else 0
    fractional = np.mean(real % 1 > 0) > 0.5
    for code, count, gap, run in zip(codes, counts, gaps, np.cumsum(counts), strict=False):
        # A scale such as -5, 0, 5 has the same gaps throughout.
        apart = gap > np.diff(real).min() and gap >= (2 if count >= 5 else 3) and (code in (-1, -3) or code <= -7)
        # The thin tail of a measurement may skip from -1 to 2.
        repeats = run if code <= -7 else max(count, run / 2)
        if (apart and repeats >= FEWEST_REPEATS and (real[-1] > 1 or code < -1)) or (fractional and count >= 2):
            return negative
        if code in (-1, -9, -99, -999) and gap >= max(5, spread / 5):
            return negative
    # -1 next to 0: a real tail would go on to -2, and a scale such as -2 to 2 ends about as far above 0.
    wide = real[-1] >= (6 if codes[0] == -1 else -10 * codes[0])
    lowest, following = counts[:2]
    ends_sharply = lowest**2 >= 15 * following or lowest >= max(5, 3 * following) or min(lowest, real[-1]) >= 20
    # A count, such as of earlier stays, is at its commonest from 0.
    is_count = negative == 1 and real[-1] >= 4 and following >= 0.8 * counts.max() and 5 <= lowest <= following / 2
    return negative if (wide and ends_sharply) or is_count else 0


def _digit_codes(values: Floats, counts: Integers) -> int:
    """How many of 7, 8 and 9 follow a short scale, such as 1 to 4."""
    scale = values[values < 7]
    if not 2 <= len(scale) < len(values) or values[-1] not in (8, 9) or (values % 1).any():
        return 0
    unbroken = scale[0] in (0, 1) and scale[-1] == scale[0] + len(scale) - 1 and scale[-1] <= values[-1] - 4
    # The tail of a count reaches 9 now and then.
    enough = counts[-1] >= 5 or (len(scale) == 2 and counts[len(scale) - 1] >= 50)
    return len(values) - len(scale) if unbroken and enough else 0


def _spikes(values: Floats, counts: Integers) -> list[float]:
    """Codes within the range of a measurement, but far commoner than any value near it."""
    if len(values) <= 20:
        return []
    found: list[float] = []
    # A draft also sees numbers that are too large for single precision.
    is_code = np.isin(values.clip(-1e9, 1e9).astype(np.float32), SPIKING)
    for place in np.flatnonzero(is_code):
        near = ~is_code & (np.abs(values - values[place]) <= 0.05 * values[place])
        if counts[place] >= max(FEWEST_IN_SPIKE, SPIKE_RATIO * counts[near].max(initial=0)):
            found.append(values[place])
    return found


def refuse_codes(columns: Mapping[str, Array], accepts: Callable[[str, str], bool], points: Collection[str]) -> None:
    found = {}
    for column, likely in likely_codes(columns, points).items():
        if codes := [code for code in likely if not accepts(column, code)]:
            found[column] = codes
    if found:
        named = "; ".join(f"{column!r} has {' and '.join(codes)}" for column, codes in found.items())
        raise InputError(
            f"Some numbers look like codes for unknown, since they lie apart from the rest of their column: {named}. "
            f"Read as numbers, they would give wrong groups, times or risks. If they are codes, add {as_missing(found)}"
            f". For any that are real values, add {accepting(*pairs(found))}."
        )
