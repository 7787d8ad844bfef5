"""The importance of each variable to a population: how it is measured from SHAP values, and how it is stored."""

from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.data.inputs.encoding import column_channels
from equiprog.data.inputs.sequences import summary_channels, summary_levels
from equiprog.data.patients import count_patients
from equiprog.explain.explainers import Background, Explainable
from equiprog.store.artifacts import Manifest
from equiprog.streams import random_stream

WHOLE_COHORT = "all"
EXPLAINED_ROWS = 500  # of a population, over all folds
BACKGROUND_ROWS = 256  # of a fold


class VariableImportance(BaseModel):
    """The mean absolute SHAP values of a variable's encoded columns, summed and averaged."""

    variable: str
    shap_sum: float
    shap_avg: float


class PopulationImportance(BaseModel):
    population: str  # WHOLE_COHORT, or a target's name
    rows: int  # how many different test rows were explained; every method explains the same ones
    patients: int  # whose rows those are; under `min_cell`, the figures are not to be shared
    variables: list[VariableImportance]  # every feature, in the same order for every method


class Importance(Manifest):
    method: str
    target: str  # empty for a method without one, which is explained on every target's patients too
    model: str = ""  # its label, as in the evaluation
    populations: list[PopulationImportance]  # those with test rows; none where the method is not applicable


def measure_importance(
    cohort: Cohort, predictors: Iterable[Explainable], populations: Sequence[Group], seed: int
) -> list[PopulationImportance]:
    """`predictors` gives each fold's model, which explains that fold's test rows.

    No draw depends on the model, so two methods differ only where their models do.
    """
    tests = [cohort.partition(fold).test for fold in range(cohort.manifest.folds)]
    samples = [_ExplainedRows(cohort, tests, population, seed) for population in populations]
    for fold, predictor in enumerate(predictors):
        explainer = predictor.explainer(_background(cohort, fold, seed))
        for sample in samples:
            rows = sample.rows[sample.folds == fold]
            if len(rows):
                random = random_stream(seed, "orders", fold, sample.name)
                values = np.abs(explainer.shap_values(cohort.inputs(fold, rows), random)) * cohort.weight[rows, None]
                sample.totals += by_variable(cohort, explainer.variables, values.sum(axis=0))
    return [sample.importance(cohort) for sample in samples if len(sample.rows)]


def _background(cohort: Cohort, fold: int, seed: int) -> Background:
    rows = random_stream(seed, "background", fold).permutation(cohort.partition(fold).training)[:BACKGROUND_ROWS]
    variables = column_variables(cohort, fold), column_variables(cohort, fold, by_hour=True)
    return Background(cohort.inputs(fold, rows), *variables, level_columns(cohort, fold))


def variable_names(cohort: Cohort) -> list[str]:
    manifest = cohort.manifest
    return [*manifest.number_names, *manifest.levels, *(channel.name for channel in manifest.channels)]


def column_variables(cohort: Cohort, fold: int, by_hour: bool = False) -> Integers:
    """The variable behind each column that a model reads: of a series, its summaries or else one time step's."""
    manifest = cohort.manifest
    channels = column_channels(manifest.channels) if by_hour else summary_channels(manifest.channels)
    first_channel = len(manifest.number_names) + len(manifest.levels)
    return np.append(first_channel + channels, cohort.encoder(fold).column_variables())


def level_columns(cohort: Cohort, fold: int) -> list[Integers]:
    variables, numbers = column_variables(cohort, fold), len(cohort.manifest.number_names)
    static = [np.flatnonzero(variables == numbers + variable) for variable in range(len(cohort.manifest.levels))]
    return [*static, *summary_levels(cohort.manifest.channels)]


def by_variable(cohort: Cohort, variables: Integers, by_column: Floats) -> Floats:
    """The sums, then the means, over each variable's columns; zero for a variable without any."""
    count = len(variable_names(cohort))
    sums = np.bincount(variables, by_column, count)
    return np.stack([sums, sums / np.bincount(variables, minlength=count).clip(1)])


class _ExplainedRows:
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
            patients=count_patients(cohort.patient[self.rows]),
            variables=[
                VariableImportance(variable=name, shap_sum=total, shap_avg=average)
                for name, total, average in zip(variable_names(cohort), sums, averages, strict=True)
            ],
        )
