"""From the SHAP values of single rows and encoded columns to the importance of each variable to a population."""

from collections.abc import Iterable, Sequence

import numpy as np

from equiprog.arrays import Floats, Integers, Singles
from equiprog.cohort.groups import Group
from equiprog.cohort.model import Cohort
from equiprog.importance.explainers import explainer_of
from equiprog.importance.result import WHOLE_COHORT, PopulationImportance, VariableImportance
from equiprog.models.base import Predictor
from equiprog.streams import random_stream

EXPLAINED_ROWS = 500  # of a population, over all folds
BACKGROUND_ROWS = 256  # of a fold


def measure_importance(
    cohort: Cohort, predictors: Iterable[Predictor], populations: Sequence[Group], seed: int
) -> list[PopulationImportance]:
    """`predictors` gives each fold's model, which explains that fold's test rows.

    No draw depends on the model, so two methods differ only where their models do.
    """
    tests = [cohort.partition(fold).test for fold in range(cohort.manifest.folds)]
    samples = [_Sample(cohort, tests, population, seed) for population in populations]
    for fold, predictor in enumerate(predictors):
        training = cohort.partition(fold).training
        drawn = random_stream(seed, "background", fold).permutation(training)[:BACKGROUND_ROWS]
        explain = explainer_of(predictor, dense_rows(cohort, fold, drawn), level_columns(cohort, fold))
        for sample in samples:
            if len(rows := sample.rows[sample.folds == fold]):
                values = explain(dense_rows(cohort, fold, rows), random_stream(seed, "orders", fold, sample.name))
                sample.totals += by_variable(cohort, fold, (np.abs(values) * cohort.weight[rows, None]).sum(axis=0))
    return [sample.importance(cohort) for sample in samples if len(sample.rows)]


def dense_rows(cohort: Cohort, fold: int, rows: Integers) -> Singles:
    return cohort.inputs(fold, rows).table.dense(np.arange(len(rows)))


def variable_names(cohort: Cohort) -> list[str]:
    return [*cohort.manifest.number_names, *cohort.manifest.levels]


def level_columns(cohort: Cohort, fold: int) -> list[Integers]:
    owners, numbers = cohort.encoder(fold).column_variables(), len(cohort.manifest.number_names)
    return [np.flatnonzero(owners == variable) for variable in range(numbers, len(variable_names(cohort)))]


def by_variable(cohort: Cohort, fold: int, by_column: Floats) -> Floats:
    """The sums, then the means, over each variable's columns in this fold; zero for a variable without any."""
    owners, count = cohort.encoder(fold).column_variables(), len(variable_names(cohort))
    sums = np.bincount(owners, by_column, count)
    return np.stack([sums, sums / np.bincount(owners, minlength=count).clip(1)])


class _Sample:
    """The test rows that stand for a population, each with the fold that tests it."""

    def __init__(self, cohort: Cohort, tests: Sequence[Integers], population: Group, seed: int) -> None:
        self.name = population.name or WHOLE_COHORT
        rows, folds = np.concatenate(tests), np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        members = np.flatnonzero(cohort.members(population)[rows])
        drawn = random_stream(seed, "explained", self.name).permutation(members)[:EXPLAINED_ROWS]
        self.rows, self.folds = rows[drawn], folds[drawn]
        self.totals = np.zeros((2, len(variable_names(cohort))))

    def importance(self, cohort: Cohort) -> PopulationImportance:
        sums, averages = self.totals / cohort.weight[self.rows].sum()
        return PopulationImportance(
            population=self.name,
            rows=len(np.unique(self.rows)),
            patients=len(np.unique(cohort.patient[self.rows])),
            variables=[
                VariableImportance(variable=name, shap_sum=total, shap_avg=average)
                for name, total, average in zip(variable_names(cohort), sums, averages, strict=True)
            ],
        )
