"""Chance disparity: what the groups' metrics would be if patients were dealt into them at random."""

from collections.abc import Sequence

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.scoring.disparity import DISPARITY_METRICS
from equiprog.scoring.draws import DRAWS
from equiprog.scoring.metrics import Confusion
from equiprog.scoring.sample import Sample
from equiprog.streams import random_stream

# A large cohort is shuffled less often. Each shuffle is then cut at several places, as a pack of cards is.
SHUFFLED_PATIENTS, FEWEST_SHUFFLES = 1_000_000, 10


def chance_metrics(sample: Sample, group: Integers, groups: int) -> Floats:
    """Metric × group × permutation. Patients change groups whole, and with others of the same outcome."""
    # A patient who ages into another band is one unit in each.
    units, unit = np.unique(sample.start.astype(np.int64) * groups + group, return_inverse=True)
    cells = np.stack([np.bincount(unit, sample.weight * cell) for cell in sample.cells()], axis=1)
    had_event, random = cells[:, 2:].any(axis=1), random_stream(0, "permutations")
    shuffles = int(np.clip(SHUFFLED_PATIENTS // len(units), FEWEST_SHUFFLES, DRAWS))
    tables = np.zeros((DRAWS, groups, 4))
    for alike in filter(np.any, (had_event, ~had_event)):
        own, ends = cells[alike], np.append(0, np.bincount(units[alike] % groups, minlength=groups).cumsum())
        running = np.zeros((len(own) + 1, 4))
        for draws in np.array_split(np.arange(DRAWS), shuffles):
            own.take(random.permutation(len(own)), axis=0).cumsum(axis=0, out=running[1:])
            laps, places = np.divmod(random.integers(len(own), size=(len(draws), 1)) + ends, len(own))
            tables[draws] += np.diff(running[places] + laps[..., None] * running[-1], axis=1)
    metrics = Confusion(*tables.round(6).T).metrics(None)
    return np.array([metrics[name] for name in DISPARITY_METRICS])


def chance_ratios(metrics: Floats, compared: Sequence[int]) -> tuple[float | None, float | None]:
    """The median and the 95th percentile of highest over lowest, given one metric by group and permutation."""
    if len(compared) < 2:
        return None, None
    highest, lowest = metrics[list(compared)].max(axis=0), metrics[list(compared)].min(axis=0)
    # A permutation that leaves a group with nothing is as unequal as can be.
    ratios = np.divide(highest, lowest, out=np.full(len(lowest), np.inf), where=lowest > 0)
    median, upper = np.quantile(ratios, [0.5, 0.95], method="inverted_cdf").tolist()
    return median if median < np.inf else None, upper if upper < np.inf else None
