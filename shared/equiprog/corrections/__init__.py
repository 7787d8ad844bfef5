"""The registry of methods. Each changes a fold's training rows and nothing else."""

from equiprog.corrections.base import Correction
from equiprog.corrections.dp import DoublePrioritized
from equiprog.corrections.original import Original

ORIGINAL = "original"

CORRECTIONS: dict[str, Correction] = {
    ORIGINAL: Original(),
    "dp": DoublePrioritized(),
}
