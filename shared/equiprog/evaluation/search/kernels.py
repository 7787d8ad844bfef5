"""The search's inner loops: sums of residuals by bin, and the best conditions to add to some rules."""

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import in_vectors_of, load, pointer, store

# What is summed for each row, as one SIMD vector. X is the logit of its risk.
RESIDUAL, RESIDUAL_X, VARIANCE, VARIANCE_X, VARIANCE_XX, INFORMATION, INFORMATION_X, PATIENTS = range(8)
SUMS = 8
_as_sums = in_vectors_of(SUMS)


@compiled
def tabulate(bins: Array, first_bin: Integers, first: int, parts: int, terms: Float32Array, rows: Integers) -> Floats:
    """Part × bin × sum, cumulative over parts and over bins. Columns before `first` are skipped.

    With several `parts`, a row's part is its bin in that first column.
    """
    count, columns = first_bin[-1], bins.shape[1]
    table, sums = np.zeros((parts + 1, count + 1, SUMS)), np.zeros((parts, count, SUMS), np.float32)
    source, target = _as_sums(pointer(terms)), _as_sums(pointer(sums))
    codes, offsets = pointer(bins), pointer(first_bin)
    for row in rows:
        term, start = load(source, row * SUMS), codes[row * columns + first] * count if parts > 1 else 0
        for column in range(first, columns):
            at = (start + offsets[column] + codes[row * columns + column]) * SUMS
            store(target, at, load(target, at) + term)
    for part in range(parts):
        running = np.zeros(SUMS)
        for place in range(first_bin[first], count):
            for kind in range(SUMS):
                running[kind] += sums[part, place, kind]
                table[part + 1, place + 1, kind] = table[part, place + 1, kind] + running[kind]
    return table


@compiled
def best_conditions(
    table: Floats,
    parents: Integers,
    parent_costs: Floats,
    parent_families: Integers,
    runs: Integers,
    costs: Floats,
    families: Integers,
    first: int,
    totals: Floats,
    limits: Floats,
    test_costs: Floats,
) -> tuple[Floats, Integers]:
    """For each family of parents and of conditions from `first` on: the most evidence, and the pair that has it.

    A parent is a run of the table's parts. Evidence is half the squared z statistic, less the costs. `limits` are the
    fewest and the most patients, the least shift of the logit, and the least change of slope. `test_costs` are
    those of a level that is higher and lower, and then of such a slope.
    """
    fewest, most, least_shift, least_slope = limits[0], limits[1], limits[2], limits[3]
    shape = parent_families[-1] + 1, families[-1] + 1
    best, pairs = np.full(shape, -np.inf), np.zeros((shape[0], shape[1], 2), np.int64)
    sums = np.empty(SUMS)
    for parent in range(parents.shape[0]):
        before, after = parents[parent, 0], parents[parent, 1]
        for condition in range(first, runs.shape[0]):
            low, high = runs[condition, 0], runs[condition, 1]
            for kind in range(SUMS):
                upper = table[after, high, kind] - table[before, high, kind]
                sums[kind] = upper - table[after, low, kind] + table[before, low, kind]
            if not (fewest <= sums[PATIENTS] <= most and sums[INFORMATION] > 0):
                continue
            residual, variance, information = sums[RESIDUAL], sums[VARIANCE], sums[INFORMATION]
            share, centre, evidence = information / totals[INFORMATION], sums[INFORMATION_X] / information, -np.inf
            if abs(residual) >= least_shift * information * (1 - share):
                evidence = residual**2 / (2 * ((1 - share) ** 2 * variance + share**2 * (totals[VARIANCE] - variance)))
                evidence -= test_costs[0 if residual > 0 else 1]
            tilt = sums[RESIDUAL_X] - centre * residual
            spread = sums[VARIANCE_XX] - 2 * centre * sums[VARIANCE_X] + centre**2 * variance
            # Where the risks are all alike, the spread is rounding error.
            if spread > 1e-3 * sums[VARIANCE_XX] and abs(tilt) * variance >= least_slope * spread * information:
                evidence = max(evidence, tilt**2 / (2 * spread) - test_costs[2 if tilt > 0 else 3])
            evidence -= parent_costs[parent] + costs[condition]
            row, column = parent_families[parent], families[condition]
            if evidence > best[row, column]:
                best[row, column], pairs[row, column, 0], pairs[row, column, 1] = evidence, parent, condition
    return best, pairs
