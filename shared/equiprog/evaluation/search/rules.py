"""The search: a few distinct rules, with the chance of any false one held to 5%."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.groups import Group
from equiprog.data.patients import count_patients
from equiprog.evaluation.calibration import expit
from equiprog.evaluation.intervals import ALPHA
from equiprog.evaluation.search.beam import MOST_COLUMNS, PENALTY, Beam
from equiprog.evaluation.search.conditions import FEWEST_PATIENTS, Column, ConditionTable, Rule
from equiprog.evaluation.search.residuals import SLOPE, RiskResiduals, ScoredRows, SplineCalibration, Test
from equiprog.streams import random_stream

MOST_CONDITIONS, MOST_RULES = 3, 5
FEWEST_EVENTS = 20  # patients with the event, and as many without, in the whole cohort
TESTED = 30  # of the beam's rules, where its own variances are rough
# A rule must beat all of the first 49 simulated searches, or all but 3 of 99. By chance it does so 4.1 times in 100.
FIRST_SIMULATIONS, SIMULATIONS, MOST_BETTER = 49, 99, 3
HOPELESS = 20  # a rule whose bound is beyond this would not beat them
MOST_SIMULATED_WORK = 10**7  # rows × pairs of columns. Larger cohorts have power to spare, and rely on the bound


class FoundRule(NamedTuple):
    group: Group
    metric: str
    direction: int  # against the other patients
    p: float  # allowing for the whole search


class _TestedRule(NamedTuple):
    evidence: float  # what the beam ranks by
    bound: float  # Bonferroni's on its p-value, over every rule that could have been tried
    rule: Rule
    test: Test


def search_rules(rows: ScoredRows, columns: Sequence[Column], seed: int, probabilities: bool = True) -> list[FoundRule]:
    """Each rule is sought after the risks are corrected for the earlier ones, so that it tells something new."""
    rows, whole = replace(rows, weight=rows.weight / rows.weight.mean()), ConditionTable(columns, len(columns))
    simulable = rows.independent and len(rows.outcome) * math.comb(len(columns) + 1, 2) <= MOST_SIMULATED_WORK
    found: list[FoundRule] = []
    corrected: list[Mask] = []
    for turn in range(MOST_RULES):
        recalibration = SplineCalibration(rows, corrected)
        risk = recalibration.risks(rows.outcome)
        residuals = RiskResiduals(rows, rows.outcome, risk)
        if not turn:
            uncorrected = residuals
        table, candidates = _candidates(whole, rows, residuals)
        if not candidates:
            break
        best = max([candidate for candidate in candidates if candidate.bound < ALPHA] or candidates)
        p = best.bound
        if simulable and ALPHA <= p < HOPELESS:
            p = _simulated_p(whole, rows, recalibration, risk, best.evidence, random_stream(seed, "search", turn))
        if p >= ALPHA:
            break
        rule, test = best.rule, best.test
        if probabilities and (opposite := _worse_opposite(table, rows, best)):
            rule, test = opposite, test._replace(z=-test.z)
        members = table.members(rule)
        if not turn or _is_new(members, test, corrected, uncorrected):
            group = Group.by_rule([table.conditions[place] for place in rule])
            found.append(FoundRule(group, test.metric, test.direction, p))
        corrected.append(members)
    return found


def _candidates(
    table: ConditionTable, rows: ScoredRows, residuals: RiskResiduals
) -> tuple[ConditionTable, list[_TestedRule]]:
    """The beam's best rules and the best of each length, tested; and the table of the columns that it combined."""
    if len(table.columns) > MOST_COLUMNS:
        table = Beam(table, residuals.terms).promising_columns()
    ranked, candidates = Beam(table, residuals.terms).rules(), []
    by_length = {len(rule): rule for rule in reversed(ranked)}
    for rule in {*by_length.values(), *([] if rows.independent else ranked[:TESTED])}:
        for test in residuals.tests(table.members(rule)):
            log_p, cost = test.log_p, table.cost(rule)
            bound = MOST_CONDITIONS * math.exp(log_p + cost)
            candidates.append(_TestedRule(-log_p - PENALTY * cost, bound, rule, test))
    return table, candidates


def _simulated_p(
    table: ConditionTable,
    rows: ScoredRows,
    recalibration: SplineCalibration,
    risk: Floats,
    evidence: float,
    random: np.random.Generator,
) -> float:
    """The share of searches that find as much in outcomes drawn from the risks. It is 1 once too many have."""
    better = 0
    for done in range(1, 1 + SIMULATIONS):
        outcome = random.random(len(risk)) < risk
        candidates = _candidates(table, rows, RiskResiduals(rows, outcome, recalibration.risks(outcome)))[1]
        better += any(candidate.evidence >= evidence for candidate in candidates)
        # Giving up early on a weak rule saves most of the time, and can only lower the error rate.
        if better > min(MOST_BETTER, 1 + done // 10):
            return 1
        if (done, better) == (FIRST_SIMULATIONS, 0):
            break
    return (1 + better) / (1 + done)


def _worse_opposite(table: ConditionTable, rows: ScoredRows, best: _TestedRule) -> Rule | None:
    """A condition and its opposite have the same evidence. The one whose risks are further off is at fault."""
    if len(best.rule) > 1:
        return None
    members, column = table.members(best.rule), table.column_of[best.rule[0]]
    places = np.flatnonzero(table.column_of == column).tolist()
    opposite = next(((place,) for place in places if (table.members((place,)) != members).all()), None)
    risk, errors = expit(rows.logit), []
    for part in members, ~members:
        weight, logit = rows.weight[part], rows.logit[part]
        information = weight * risk[part] * (1 - risk[part])
        factor = logit - np.average(logit, weights=information) if best.test.metric == SLOPE else 1
        error = (weight * (rows.outcome[part] - risk[part]) * factor).sum()
        errors.append(abs(error) / max((information * factor**2).sum(), 1e-12))
    return opposite if errors[1] > errors[0] else None


def _is_new(members: Mask, test: Test, earlier: Sequence[Mask], uncorrected: RiskResiduals) -> bool:
    """And not what an earlier rule's correction left over, as where its cut point was a little off."""
    size = np.count_nonzero(members)
    if any(2 * np.count_nonzero(members & other) > size for other in earlier):
        return False
    alone = next(other for other in uncorrected.tests(members) if other.metric == test.metric)
    return alone.z * test.z > 0 and alone.log_p < math.log(ALPHA)


def can_search(rows: ScoredRows) -> bool:
    """Whether there are patients enough to recalibrate the risks and to compare two groups."""
    counts = (count_patients(rows.patient[kind]) for kind in (rows.outcome, ~rows.outcome))
    return bool(min(counts) >= FEWEST_EVENTS and rows.patient.max() + 1 >= 2 * FEWEST_PATIENTS)
