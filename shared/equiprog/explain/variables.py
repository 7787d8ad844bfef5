"""From the SHAP values of single rows and encoded columns to the importance of each variable to a population."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.data.inputs.scaling import column_channels
from equiprog.data.inputs.sequences import Sequences, summary_channels, summary_levels
from equiprog.explain.explainers import explainer_of
from equiprog.explain.result import WHOLE_COHORT, PopulationImportance, VariableImportance
from equiprog.models.base import Predictor
from equiprog.models.lstm.explainer import draw_partners, series_values
from equiprog.models.lstm.network import LSTM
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
        owners = column_variables(cohort, fold, isinstance(predictor, LSTM))
        explain = _explainer(cohort, fold, predictor, drawn, owners)
        for sample in samples:
            if len(rows := sample.rows[sample.folds == fold]):
                values = explain(rows, random_stream(seed, "orders", fold, sample.name))
                sample.totals += by_variable(cohort, owners, (np.abs(values) * cohort.weight[rows, None]).sum(axis=0))
    return [sample.importance(cohort) for sample in samples if len(sample.rows)]


def _explainer(
    cohort: Cohort, fold: int, predictor: Predictor, background: Integers, owners: Integers
) -> Callable[[Integers, np.random.Generator], Floats]:
    """Rows of the cohort in; row × column out."""
    if not isinstance(predictor, LSTM):
        explain = explainer_of(predictor, dense_rows(cohort, fold, background), level_columns(cohort, fold))
        return lambda rows, random: explain(dense_rows(cohort, fold, rows), random)

    def explain_series(rows: Integers, random: np.random.Generator) -> Floats:
        others, own = (cast(Sequences, cohort.inputs(fold, some)) for some in (background, rows))
        return series_values(predictor, others, own, draw_partners(others, own.series.hours, random), owners, random)

    return explain_series


def dense_rows(cohort: Cohort, fold: int, rows: Integers) -> Float32Array:
    return cohort.inputs(fold, rows).table.dense(np.arange(len(rows)))


def variable_names(cohort: Cohort) -> list[str]:
    return [*cohort.manifest.number_names, *cohort.manifest.levels, *(own.name for own in cohort.manifest.channels)]


def column_variables(cohort: Cohort, fold: int, by_hour: bool = False) -> Integers:
    """The variable behind each column that a model reads: of a series, its summaries or else an hour's columns."""
    manifest = cohort.manifest
    channels = column_channels(manifest.channels) if by_hour else summary_channels(manifest.channels)
    first_channel = len(manifest.number_names) + len(manifest.levels)
    return np.append(first_channel + channels, cohort.encoder(fold).column_variables())


def level_columns(cohort: Cohort, fold: int) -> list[Integers]:
    owners, numbers = column_variables(cohort, fold), len(cohort.manifest.number_names)
    static = [np.flatnonzero(owners == numbers + variable) for variable in range(len(cohort.manifest.levels))]
    return [*static, *summary_levels(cohort.manifest.channels)]


def by_variable(cohort: Cohort, owners: Integers, by_column: Floats) -> Floats:
    """The sums, then the means, over each variable's columns; zero for a variable without any."""
    count = len(variable_names(cohort))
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
