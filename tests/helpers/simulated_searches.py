"""Cohorts with true risks, but for a planted group whose members are known."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from equiprog.arrays import Floats, Mask
from equiprog.data.groups import FeatureColumns, Membership
from equiprog.evaluation.search.conditions import searched_columns
from equiprog.evaluation.search.residuals import ScoredRows
from equiprog.evaluation.search.rules import FoundRule, search_rules

INTERCEPT = -1.8  # about 20% have the event
LEVEL_SHARES = 0.3, 0.3, 0.2, 0.12, 0.08


class Planted(NamedTuple):
    features: pl.DataFrame
    risk: Floats
    outcome: Mask
    members: Mask
    weight: Floats
    patient: np.ndarray

    @property
    def table(self) -> pl.DataFrame:
        return self.features.with_columns(died=self.outcome.astype(int), risk=self.risk)


def features(random: np.random.Generator, rows: int, columns: int) -> pl.DataFrame:
    """Three in five are correlated numbers, some skewed or with gaps; the others have two levels or five."""
    shared, table = random.normal(size=rows), {}
    for place in range(columns):
        values = 0.4 * shared + 0.9 * random.normal(size=rows)
        if place % 5 == 3:
            table[f"flag{place}"] = np.where(values > 0.3, "yes", "no")
        elif place % 5 == 4:
            table[f"kind{place}"] = np.array(list("abcde"))[random.choice(5, rows, p=LEVEL_SHARES)]
        elif place % 5 == 2:
            table[f"lab{place}"] = np.where(random.random(rows) < 0.1, np.nan, np.exp(values).round(2))
        else:
            table[f"sign{place}"] = (70 + 13 * values).round(1)
    return pl.DataFrame(table, nan_to_null=True)


def true_logits(random: np.random.Generator, table: pl.DataFrame, intercept: float) -> Floats:
    """They depend on every column, with a standard deviation of 1.3."""
    logits = np.zeros(len(table))
    for column in table:
        ranks = column.rank().fill_null(len(table) / 2).to_numpy()
        logits += random.normal() * (ranks - ranks.mean()) / len(table)
    return np.asarray(intercept + 1.3 * logits / logits.std())


def random_group(random: np.random.Generator, table: pl.DataFrame, conditions: int, share: float) -> Mask:
    """Conditions on random columns. The last is a cut wherever it gives this share, and so seldom at a round number."""
    numbers = [name for name in table.columns if table[name].dtype.is_numeric() and table[name].n_unique() > 40]
    last = random.choice(numbers)
    while True:
        members = np.ones(len(table), np.bool_)
        for name in random.choice([name for name in table.columns if name != last], conditions - 1, replace=False):
            column = table[str(name)]
            if name in numbers:
                members &= _tail(random, column, np.ones_like(members), share ** (1 / conditions))
            else:
                members &= (column == column[int(random.integers(len(table)))]).fill_null(False).to_numpy()
        if members.mean() > 1.5 * share:
            members &= _tail(random, table[str(last)], members, share / members.mean())
            if abs(members.mean() - share) < 0.1 * share:
                return members
            last = random.choice(numbers)


def _tail(random: np.random.Generator, column: pl.Series, among: Mask, share: float) -> Mask:
    values = np.nan_to_num(random.choice([-1, 1]) * column.cast(pl.Float64).to_numpy(), nan=-np.inf)
    return np.asarray(values > np.quantile(values[among], 1 - share, method="lower"))


class Fault(NamedTuple):
    conditions: int
    share: float
    change: Callable[[np.random.Generator, Floats], Floats]  # from the group's stated logits to its true ones


FAULTS = {
    "doubled odds": Fault(2, 0.06, lambda random, logits: logits + np.log(2)),
    "three conditions": Fault(3, 0.03, lambda random, logits: logits + 1),
    "noise": Fault(2, 0.06, lambda random, logits: random.permutation(logits)),
}


def planted(
    seed: int,
    fault: Fault | None = None,
    rows: int = 10_000,
    columns: int = 20,
    intercept: float = INTERCEPT,
    table: pl.DataFrame | None = None,
) -> Planted:
    """`table` has real columns to use in place of simulated ones."""
    random = np.random.default_rng(seed)
    table = features(random, rows, columns) if table is None else table
    logits, members = true_logits(random, table, intercept), np.zeros(len(table), np.bool_)
    true = logits.copy()
    if fault:
        members = random_group(random, table, fault.conditions, fault.share)
        true[members] = fault.change(random, logits[members])
    outcome = random.random(len(table)) < expit(true)
    return Planted(table, expit(logits), outcome, members, np.ones(len(table)), np.arange(len(table)))


def _take(cohort: Planted, rows: np.ndarray) -> Planted:
    return Planted(cohort.features[rows], *(values[rows] for values in cohort[1:]))


def censored(cohort: Planted, seed: int) -> Planted:
    """Non-events are lost to follow-up more often than events, above all with one flag. The rest are weighted."""
    lost = np.where(cohort.outcome, 0.2, 0.45) + 0.25 * (cohort.features["flag3"] == "yes").to_numpy()
    kept = np.flatnonzero(np.random.default_rng([seed, 1]).random(len(lost)) > lost)
    return _take(cohort._replace(weight=1 / (1 - lost)), kept)._replace(patient=np.arange(len(kept)))


def surveyed(cohort: Planted, seed: int) -> Planted:
    """Weights spread over two orders of magnitude, and are least where the risk is high."""
    spread = np.exp(0.8 * np.random.default_rng([seed, 1]).normal(size=len(cohort.risk)))
    return cohort._replace(weight=spread / np.sqrt(cohort.risk))


def repeated(cohort: Planted, seed: int, mean_rows: float, alike: float) -> Planted:
    """A row has its patient's first outcome with the chance `alike`. Patients with one flag have more rows."""
    random = np.random.default_rng([seed, 1])
    means = np.where(cohort.features["flag3"] == "yes", 1.5, 0.7) * (mean_rows - 1)
    rows = _take(cohort, np.repeat(cohort.patient, random.geometric(1 / (1 + means))))
    anew = ~rows.members & (random.random(len(rows.risk)) > alike)
    return rows._replace(outcome=np.where(anew, random.random(len(anew)) < rows.risk, rows.outcome))


def membership(table: pl.DataFrame) -> Membership:
    numbers = [name for name in table.columns if table[name].dtype.is_numeric()]
    texts = table.drop(numbers).fill_null("(missing)")
    levels = {column.name: sorted(column.unique()) for column in texts}
    codes = np.column_stack([column.cast(pl.Enum(levels[column.name])).to_physical() for column in texts])
    values = table.select(numbers).cast(pl.Float32).to_numpy()
    return Membership({}, np.zeros((0, len(table)), np.uint8), FeatureColumns(numbers, levels, values, codes))


def searched(cohort: Planted) -> list[tuple[FoundRule, Mask]]:
    """The rules that the search reports, with their members."""
    rows = membership(cohort.features)
    columns = list(searched_columns(rows, cohort.patient, (), cohort.features.columns, 11))
    scored = ScoredRows(cohort.outcome, cohort.weight, cohort.patient, np.log(cohort.risk / (1 - cohort.risk)))
    return [(rule, rows.members(rule.group)) for rule in search_rules(scored, columns, 0)]


def members_of(rule: str, table: pl.DataFrame) -> Mask:
    """By polars, and so by other code than the product's."""
    conditions = []
    for name, sign, value in re.findall(r"(\w+)(>=|<|=)(\S+)", rule):
        if value == "(missing)":
            conditions.append(pl.col(name).is_null())
        else:
            compare = {">=": operator.ge, "<": operator.lt, "=": operator.eq}[sign]
            conditions.append(compare(pl.col(name), float(value) if table[name].dtype.is_numeric() else value))
    return table.select(pl.all_horizontal(conditions).fill_null(False)).to_series().to_numpy()


def overlaps(members: Mask, truth: Mask) -> bool:
    """By half: they share half the rows that are in either."""
    return bool(2 * (members & truth).sum() >= (members | truth).sum())
