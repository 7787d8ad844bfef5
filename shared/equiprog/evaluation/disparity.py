"""Disparity: the highest group value over the lowest, and what it would be if groups were assigned at random."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers, Mask
from equiprog.data.groups import Group, by_attribute
from equiprog.evaluation.bootstrap import N_REPLICATES
from equiprog.evaluation.metrics import Confusion
from equiprog.evaluation.sample import Sample
from equiprog.kernels.compiler import compiled
from equiprog.streams import random_stream

DISPARITY_METRICS = ("recall_c1", "balanced_accuracy", "mcc")
# With fewer test events a group's value is mostly noise, and would be the highest or the lowest for that reason alone.
FEWEST_EVENTS = 20
# A shuffle gives several permutations, by random cyclic shifts. A large cohort has fewer shuffles and more shifts.
SHUFFLED_PATIENTS, FEWEST_SHUFFLES, MOST_SHUFFLES = 1_000_000, 10, 200


class Disparity(NamedTuple):
    ratio: float | None
    highest: Group | None = None
    lowest: Group | None = None


def relative_disparity(values: Mapping[Group, float | None]) -> Disparity:
    """Null where any group lacks a value: leaving that group out would flatter one method against the others."""
    defined = {group: value for group, value in values.items() if value is not None}
    if len(defined) < max(len(values), 2):
        return Disparity(None)
    highest, lowest = max(defined, key=defined.__getitem__), min(defined, key=defined.__getitem__)
    return Disparity(defined[highest] / defined[lowest] if defined[lowest] > 0 else None, highest, lowest)


def chance_by_attribute(
    sample: Sample, members: Mapping[Group, Mask], group_flags: Mapping[Group, Mask] = {}
) -> dict[str, Float32Array]:
    """`chance_metrics` by the attribute's position. A group's entry in `group_flags` replaces the sample's flags."""
    chance = {}
    for place, groups in enumerate(by_attribute(members).values()):
        flagged, codes = sample.flagged.copy(), np.zeros(len(sample.flagged), np.int64)
        for code, group in enumerate(groups):
            codes += code * members[group]
            if group in group_flags:
                flagged[members[group]] = group_flags[group]
        chance[str(place)] = chance_metrics(replace(sample, flagged=flagged), codes, len(groups)).astype(np.float32)
    return chance


def chance_metrics(sample: Sample, group: Integers, groups: int) -> Floats:
    """Metric × group × permutation. Patients change groups whole, and with others of the same outcome."""
    random = random_stream(0, "permutations")
    if sample.one_row_each and not sample.weighted:
        tables = _hypergeometric_tables(sample, group, groups, random) * sample.weight[0]
    else:
        tables = _shuffled_tables(sample, group, groups, random)
    metrics = Confusion(*tables.round(6).T).metrics(None)
    return np.array([metrics[name] for name in DISPARITY_METRICS])


def _hypergeometric_tables(sample: Sample, group: Integers, groups: int, random: np.random.Generator) -> Integers:
    """Permutation × group × cell. Rows that differ only in their flag need no shuffling: the counts can be drawn."""
    counts = np.bincount(4 * group + 2 * sample.outcome + sample.flagged, minlength=4 * groups).reshape(groups, 2, 2)
    cells = []
    for outcome in range(2):
        sizes, flags = counts[:, outcome].sum(axis=1), counts[:, outcome, 1].sum()
        flagged = random.multivariate_hypergeometric(sizes, flags, N_REPLICATES)
        cells += [sizes - flagged, flagged]
    return np.stack(cells, axis=2)


def _shuffled_tables(sample: Sample, group: Integers, groups: int, random: np.random.Generator) -> Floats:
    """Permutation × group × cell."""
    # A patient who ages into another band is one unit in each.
    units, unit = np.unique(sample.start.astype(np.int64) * groups + group, return_inverse=True)
    cells = np.stack([np.bincount(unit, sample.weight * cell) for cell in sample.cells()], axis=1, dtype=np.float64)
    had_event = cells[:, 2:].any(axis=1)
    shuffles = int(np.clip(SHUFFLED_PATIENTS // len(units), FEWEST_SHUFFLES, MOST_SHUFFLES))
    tables = np.zeros((N_REPLICATES, groups, 4))
    for stratum, columns in (had_event, slice(4)), (~had_event, slice(2)):
        if not stratum.any():
            continue
        counts = np.ascontiguousarray(cells[stratum, columns])
        ends = np.append(0, np.bincount(units[stratum] % groups, minlength=groups).cumsum())
        for replicates in np.array_split(np.arange(N_REPLICATES), shuffles):
            running = _running_sums(counts, random.permutation(len(counts)))
            wraps, places = np.divmod(random.integers(len(counts), size=(len(replicates), 1)) + ends, len(counts))
            tables[replicates, :, columns] += np.diff(running[places] + wraps[..., None] * running[-1], axis=1)
    return tables


@compiled
def _running_sums(counts: Floats, order: Integers) -> Floats:
    """From zero, over the rows in this order."""
    running = np.zeros((order.size + 1, counts.shape[1]))
    for place in range(order.size):
        for cell in range(counts.shape[1]):
            running[place + 1, cell] = running[place, cell] + counts[order[place], cell]
    return running


def chance_ratios(metrics: Floats, compared: Sequence[int]) -> tuple[float | None, float | None]:
    """The median and the 95th percentile of highest over lowest, given one metric by group and permutation."""
    if len(compared) < 2:
        return None, None
    highest, lowest = metrics[list(compared)].max(axis=0), metrics[list(compared)].min(axis=0)
    # A permutation that leaves a group with nothing is as unequal as can be.
    ratios = np.divide(highest, lowest, out=np.full(len(lowest), np.inf), where=lowest > 0)
    median, upper = np.quantile(ratios, [0.5, 0.95], method="inverted_cdf").tolist()
    return round(median, 4) if median < np.inf else None, round(upper, 4) if upper < np.inf else None
