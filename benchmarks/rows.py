"""A row of the table that `make bench` prints, and what supplies rows."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import Cost

TWICE = 2.0
# For a row that is nearly all the peer's own call. Two timings of one call can differ by a tenth.
LEVEL = 0.9


class Row(NamedTuple):
    interface: str
    input: str
    ours: Cost
    peer: str  # or the baseline, and "scaled" if its time is that of a sample
    peer_seconds: float
    goal: float = TWICE  # the least ratio that will do

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.ours.seconds


class Setting(NamedTuple):
    folder: Path  # empty, and removed after the supplier's last row
    scale: float  # 1 for figures, and less to try a supplier out

    def sized(self, full: int, least: int = 300) -> int:
        return max(round(full * self.scale), min(least, full))


Supplier = Callable[[Setting], Iterator[Row]]
