"""Blood pressures, which are two numbers in one cell: 120/80."""

import re

import polars as pl

# A monitor may pad it, and add the mean pressure: 120/080 (93).
PRESSURE = r"^0?([1-9]\d{1,2}) ?/ ?0?([1-9]\d{1,2})(?: ?\(\d{2,3}\))?(?: ?mm ?[Hh][Gg])?$"
# With no leading zero, which would make it a date.
PAIR = r"^(0|[1-9]\d{0,2}) ?/ ?(0|[1-9]\d{0,2})$"
PARTS = (" (systolic)", " (diastolic)")
SAMPLED = 1000


def whole_column(name: str) -> str:
    """The column from which this one was split, or else its own name."""
    return name.removesuffix(PARTS[0]).removesuffix(PARTS[1])


def holds_pressures(cells: pl.Series) -> bool:
    """Not so visual acuity (20/40), positive nodes (11/14) or a month (12/19), whose first number is the lower."""
    if cells.dtype != pl.String:
        return False
    top = cells.drop_nulls().head(SAMPLED)
    if not top.str.contains("/", literal=True).any():
        return False
    pairs = [(int(found[1]), int(found[2])) for cell in top if (found := re.match(PRESSURE, cell))]
    return 2 * sum(low < high and 50 <= high <= 300 for high, low in pairs) > len(top)


def split_pressures(cells: pl.Series) -> list[pl.Series]:
    """Any other cell stays in both parts, where it is an error or a listed spelling of missing."""
    return [cells.str.extract(PRESSURE, group).fill_null(cells) for group in (1, 2)]
