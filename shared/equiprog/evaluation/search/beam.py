"""The most promising rules: all of one and two conditions are scored, and the best pairs get a third."""

import math
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.evaluation.search.conditions import FEWEST_PATIENTS, ConditionTable, Rule
from equiprog.evaluation.search.kernels import PATIENTS, best_conditions, tabulate
from equiprog.evaluation.search.residuals import SHARES

BEAM_WIDTH = 100
REVISED, REVISIONS = 5, 2  # the best rules have each condition replaced in turn, this many times
# In a large cohort, a smaller fault can be beyond chance and still not matter.
LEAST_SHIFT, LEAST_SLOPE = math.log(1.25), 0.2
MOST_COLUMNS = 64  # since pairs grow as the square


# The part of a rule's cost that counts in the ranking. Long rules overlap, so the whole would favour short ones.
PENALTY = 0.6
TEST_COSTS = -np.log(list(SHARES.values()))
ONE_PARENT = np.array([[0, 1]]), np.zeros(1), np.zeros(1, np.int64)


class Beam:
    """`terms` has what the kernels sum, for each row."""

    def __init__(self, table: ConditionTable, terms: Float32Array) -> None:
        self._table, self._terms, self._costs = table, terms, PENALTY * table.costs
        self._totals = np.einsum("ij->j", terms, dtype=np.float64)
        sizes = FEWEST_PATIENTS - 0.5, self._totals[PATIENTS] / 2 + 0.5
        self._limits = np.array([*sizes, LEAST_SHIFT, LEAST_SLOPE])
        # A fault is diluted in the wider groups that lead to it.
        self._any_fault = np.array([*sizes, 0, 0])

    def rules(self) -> list[Rule]:
        """The best first."""
        pairs, evidence, extended = self._pairs(), dict[Rule, float](), set[Rule]()
        parents = {(), *pairs, *_less_one(pairs[:REVISED])}
        for _ in range(1 + REVISIONS):
            for parent in sorted(parents - extended):
                best, conditions = self._extensions(parent, self._limits)
                if best.max() > -math.inf and (added := int(conditions[best.argmax()])) not in parent:
                    rule = tuple(sorted([*parent, added]))
                    evidence[rule] = float(best.max() + self._costs[added] - PENALTY * self._table.cost(rule))
            extended |= parents
            ranked = sorted(evidence, key=lambda rule: (-round(evidence[rule], 3), rule))
            parents = set(_less_one(ranked[:REVISED]))
        return ranked

    def promising_columns(self) -> ConditionTable:
        """Those with the best single conditions."""
        table, (best, conditions) = self._table, self._extensions((), self._any_fault)
        by_column = np.full(len(table.columns), -math.inf)
        np.maximum.at(by_column, table.column_of[conditions], best)
        kept = np.sort(np.argsort(-by_column, kind="stable")[:MOST_COLUMNS])
        return ConditionTable([table.columns[place] for place in kept], table.searched)

    def _extensions(self, parent: Rule, limits: Floats) -> tuple[Floats, Integers]:
        """For each family, the evidence and the place of its best condition."""
        table, rows = self._table, np.flatnonzero(self._table.members(parent))
        sums = tabulate(table.bins, table.first_bin, 0, 1, self._terms, rows)
        conditions = table.runs, self._costs, table.families
        best, pairs = best_conditions(sums, *ONE_PARENT, *conditions, 0, self._totals, limits, TEST_COSTS)
        return best[0], pairs[0, :, 1]

    def _pairs(self) -> list[Rule]:
        """No two differ only in their cut points."""
        table, evidence, found = self._table, [], []
        conditions = runs, costs, families = table.runs, self._costs, table.families
        rows = np.arange(len(self._terms))
        for column, parts in enumerate(np.diff(table.first_bin).tolist()):
            first, end = table.first_condition[column : column + 2]
            sums = tabulate(table.bins, table.first_bin, column, parts, self._terms, rows)
            parents = runs[first:end] - table.first_bin[column], costs[first:end], families[first:end] - families[first]
            best, pairs = best_conditions(sums, *parents, *conditions, first, self._totals, self._any_fault, TEST_COSTS)
            pairs[..., 0] += first
            kept = (best > -math.inf) & (families[pairs[..., 0]] < families[pairs[..., 1]])
            evidence.append(best[kept])
            found.append(pairs[kept])
        order = np.argsort(-np.concatenate(evidence), kind="stable")[:BEAM_WIDTH]
        return list(map(tuple, np.concatenate(found)[order].tolist()))


def _less_one(rules: Iterable[Rule]) -> list[Rule]:
    return [part for rule in rules for part in combinations(rule, len(rule) - 1)]
