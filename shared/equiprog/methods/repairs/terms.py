"""Shrunken terms for groups and their intersections, by empirical Bayes.

Every term starts at zero. Step by step, one term or one attribute's terms get the normal prior that the data supports
most, for as long as that support is beyond chance. So a large fault is hardly shrunk, many small ones are pooled, and a
sound score gets no term.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.partition import Validation
from equiprog.data.patients import count_patients, patients_by_code
from equiprog.evaluation.calibration import expit
from equiprog.evaluation.logistic import newton
from equiprog.evaluation.sample import effective_size
from equiprog.models.formula import Term

# The prior standard deviations on offer, in logits: of a shift, or of a slope on the standardised x.
PRIOR_SDS = np.array([0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])
# Everyone's shift and slope are all but free.
COMMON_SD = 5.0
MOST_GROUPS, MOST_STEPS = 400, 30


def offered_groups(cohort: Cohort, seen: Validation, targets: Sequence[Group]) -> list[Group]:
    """Those that a model may read and name: the targets, then groups and then intersections of two, by size."""
    membership, fewest = cohort.membership.take(seen.rows), cohort.manifest.pooled_under
    names = [name for name, attribute in cohort.manifest.attributes.items() if not attribute.blind]
    patient, ranks = cohort.patient[seen.rows], {}
    for table in [*combinations(names, 1), *combinations(names, 2)]:
        labels = [membership.labels[name] for name in table]
        sizes = list(map(len, labels))
        cell = np.ravel_multi_index([membership.codes_of(name) for name in table], sizes)
        patients = patients_by_code(patient, np.asarray(cell), math.prod(sizes))
        for code in np.flatnonzero(patients >= max(fewest, 1)):
            conditions = zip(table, labels, map(int, np.unravel_index(code, sizes)), strict=True)
            group = Group.of(*((name, known[place]) for name, known, place in conditions))
            ranks[group] = len(table), -patients[code]
    named = [target for target in targets if cohort.may_read(target) and not cohort.is_rare(target, seen.rows)]
    # A target may list the same conditions in another order.
    distinct = {group.identity: group for group in [*named, *sorted(ranks, key=ranks.__getitem__)]}
    return list(distinct.values())[:MOST_GROUPS]


class _Steps(NamedTuple):
    freed: Integers  # step × the coefficients whose prior it widens
    rivals: int  # the like steps that one is picked from. Its Bayes factor must be greater than that


@dataclass(frozen=True)
class _Problem:
    """The coefficients are each group's shift, then each group's slope. Sums over rows are taken cell by cell."""

    cell: Integers  # by row: its combination of all attributes
    members: Floats  # cell × group
    x: Floats
    offset: Floats
    outcome: Mask
    weight: Floats

    def derivatives(self, coefficients: Floats, kept: Integers) -> tuple[Floats, Floats]:
        """The gradient of the log-likelihood and its information, for the `kept` coefficients."""
        shift, slope = (self.members @ part for part in np.split(coefficients, 2))
        risk = expit(self.offset + shift[self.cell] + slope[self.cell] * self.x)
        error, variance = self.weight * (self.outcome - risk), self.weight * risk * (1 - risk)
        by_row = error, error * self.x, variance, variance * self.x, variance * self.x**2
        sums = np.column_stack([np.bincount(self.cell, values) for values in by_row])
        power, group = np.divmod(kept, self.members.shape[1])
        columns = self.members[:, group]
        information = np.where(
            power[:, None] == 0, columns.T @ (columns * sums[:, 2 + power]), columns.T @ (columns * sums[:, 3 + power])
        )
        return (columns * sums[:, power]).sum(axis=0), information

    def fit(self, variances: Floats, start: Floats) -> Floats:
        """A coefficient whose prior has no variance stays zero."""
        coefficients, kept = start.copy(), np.flatnonzero(variances)

        def with_prior(free: Floats) -> tuple[Floats, Floats]:
            coefficients[kept] = free
            gradient, information = self.derivatives(coefficients, kept)
            return gradient - free / variances[kept], information + np.diag(1 / variances[kept])

        coefficients[kept] = newton(with_prior, start[kept], 1e-4)
        return coefficients


def fit_terms(cohort: Cohort, seen: Validation, groups: Sequence[Group], x: Floats, offset: Floats) -> list[Term]:
    """What to add to the `seen` rows' logits in `offset`, as lines in `x`. The first term is everyone's."""
    groups, membership, cell = [EVERYONE, *groups], cohort.membership.take(seen.rows), np.zeros(len(x), np.int64)
    for codes in *membership.codes, *(membership.members(group) for group in groups if group.rule):
        _, first, cell = np.unique(cell * (int(codes.max()) + 1) + codes, return_index=True, return_inverse=True)
    # Neither unequal weights nor a patient's further rows add to the evidence.
    evidence = min(count_patients(cohort.patient[seen.rows]), effective_size(None, seen.weight))
    cells, weight = membership.take(first), seen.weight * evidence / seen.weight.sum()
    members = np.column_stack([cells.members(group) for group in groups]).astype(np.float64)
    # Centred where the outcomes say most, so that a slope does not stand in for a shift.
    centre, unit = np.average(x, weights=weight * expit(offset) * expit(-offset)), x.std() or 1
    problem = _Problem(cell, members, (x - centre) / unit, offset, seen.outcome, weight)
    variances = np.zeros(2 * len(groups))
    variances[[0, len(groups)]] = COMMON_SD**2
    coefficients = problem.fit(variances, np.zeros_like(variances))
    # Intersections come last, or their terms would stand in for those of two attributes.
    for steps in _steps(groups, crossed=False), _steps(groups, crossed=True):
        for _ in range(MOST_STEPS):
            if (best := _best_step(problem, coefficients, variances, steps)) is None:
                break
            variances[best[0]] += best[1]
            coefficients = problem.fit(variances, coefficients)
    shifts, slopes = np.split(coefficients, 2)
    lines = zip(groups, (shifts - slopes * centre / unit).tolist(), (slopes / unit).tolist(), strict=True)
    return [Term(group, shift, slope) for group, shift, slope in lines if shift or slope or group == EVERYONE]


def _steps(groups: Sequence[Group], crossed: bool) -> list[_Steps]:
    """For the intersections, or for the other groups: each table's shifts or slopes together, and each one alone."""
    tables: dict[frozenset[str], list[int]] = {}
    places = [place for place, group in enumerate(groups) if place and (len(group.identity) > 1) == crossed]
    for place in places:
        tables.setdefault(frozenset([*groups[place].attributes, *groups[place].features]), []).append(place)
    steps = [_Steps(np.array([table]), 2 * len(tables)) for table in tables.values()]
    if places:
        steps.append(_Steps(np.array(places)[:, None], 2 * len(places)))
    return [_Steps(freed + first, rivals) for first in (0, len(groups)) for freed, rivals in steps]


def _best_step(
    problem: _Problem, coefficients: Floats, variances: Floats, steps: Sequence[_Steps]
) -> tuple[Integers, float] | None:
    """The coefficients whose prior is to widen, and by what variance. It is judged by Laplace's approximation."""
    gradient, information = problem.derivatives(coefficients, np.arange(len(variances)))
    kept = np.flatnonzero(variances)
    # What is left of the information once the terms so far have had their say.
    posterior = information[np.ix_(kept, kept)] + np.diag(1 / variances[kept])
    left = information - information[:, kept] @ np.linalg.solve(posterior, information[kept])
    most, best = 0.0, None
    for family, rivals in steps:
        values, vectors = np.linalg.eigh(left[family[:, :, None], family[:, None, :]])
        scores = np.einsum("sij,si->sj", vectors, gradient[family])
        values, prior = values.clip(0), PRIOR_SDS[:, None, None] ** 2
        gains = (scores**2 / (values + 1 / prior) - np.log1p(values * prior)).sum(axis=2) / 2 - np.log(rivals)
        width, step = np.unravel_index(gains.argmax(), gains.shape)
        if gains[width, step] > most:
            most, best = gains[width, step], (family[step], PRIOR_SDS[width] ** 2)
    return best
