"""The nearest rows that a search found. One stored search serves every method and unit count of a fold."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from equiprog.arrays import Float32Array, Integers

# "events": each event's nearest events, itself first. "across": each row's nearest rows of the other class.
Search: TypeAlias = Literal["events", "across"]

# The most that any method reads: a row and five others.
KEPT = 6


@dataclass(frozen=True)
class Neighbours:
    """A row for each training row of the group searched, nearest first. At a tie the earlier row is nearer."""

    positions: Integers  # among the group's training rows
    distances: Float32Array  # Euclidean, over the encoded columns; infinite where there is no such neighbour
