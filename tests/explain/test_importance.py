from dataclasses import replace
from itertools import pairwise, permutations

import lightgbm
import numpy as np
import polars as pl
import pytest
import shap
from scipy.special import expit

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.table import TableInputs
from equiprog.data.settings import CohortSettings
from equiprog.explain.explainers import Background
from equiprog.explain.variables import by_variable, column_variables, measure_importance
from equiprog.models.base import Predictor
from equiprog.models.lightgbm import Trees
from equiprog.models.logistic.linear import Linear
from equiprog.models.mlp import explainer as mlp_explainer
from equiprog.models.mlp.explainer import network_values
from equiprog.models.mlp.predictor import MLP
from tests.helpers.study_reading import build_cohort

SHAPES = [(), (3,), (4, 3), (40, 5, 20)]


def network(columns, hidden, random):
    sizes = pairwise([columns, *hidden, 1])
    return [random.normal(0, 1.5 / np.sqrt(a), (a + 1, b)).astype(np.float32) for a, b in sizes]


def forward(weights, signal):
    for layer in weights:
        sums = signal.astype(float) @ layer[:-1] + layer[-1]
        signal = sums.clip(0)
    return expit(sums[:, 0])


def mixed_rows(count, random):
    """Two numbers and a variable with three levels."""
    return np.hstack([random.normal(size=(count, 2)), np.eye(3)[random.integers(3, size=count)]], dtype=np.float32)


def as_table(matrix):
    return TableInputs(matrix, np.zeros((len(matrix), 0), np.int32), 0)


def shap_values(predictor, background, levels, rows, random):
    columns = np.arange(background.shape[1])
    return predictor.explainer(Background(as_table(background), columns, columns, levels)).shap_values(
        as_table(rows), random
    )


def shapley(score, row, background):
    """By the definition: each column's gain, averaged over every order."""
    values, orders = np.zeros(len(row)), list(permutations(range(len(row))))
    for order in orders:
        mixed = background.copy()
        for column in order:
            before = score(mixed).mean()
            mixed[:, column] = row[column]
            values[column] += score(mixed).mean() - before
    return values / len(orders)


@pytest.mark.parametrize("hidden", SHAPES)
def test_values_approach_the_exact_shapley_values(hidden):
    random = np.random.default_rng(1)
    weights, rows, background = network(5, hidden, random), mixed_rows(3, random), mixed_rows(4, random)
    exact = np.array([shapley(lambda mixed: forward(weights, mixed), row, background) for row in rows])
    many = network_values(weights, background, rows, random, permutations=400, samples=1600)
    assert many == pytest.approx(exact, abs=0.02 * np.abs(exact).max())
    assert network_values(weights, background, rows, random) == pytest.approx(exact, abs=0.15 * np.abs(exact).max())


@pytest.mark.parametrize("hidden", SHAPES)
@pytest.mark.parametrize("count", [1, 3])
def test_values_add_up_to_the_score_of_the_event(hidden, count):
    random = np.random.default_rng(2)
    weights, rows, background = network(5, hidden, random), mixed_rows(count, random), mixed_rows(16, random)
    rows[0, 1] = 1e6  # the wildest value that encoding lets through
    rows[1:2, 2:] = 0  # an unseen level
    predictor = MLP(weights) if hidden else Linear(weights[0][:, 0].astype(float))
    values = shap_values(predictor, background, [np.arange(2, 5)], rows, random)
    assert values.shape == (count, 5)
    assert values.sum(axis=1) == pytest.approx(forward(weights, rows) - forward(weights, background).mean(), abs=1e-6)


def test_a_column_that_is_unread_or_never_differs_gets_nothing():
    random = np.random.default_rng(3)
    weights, rows, background = network(5, (4, 3), random), mixed_rows(6, random), mixed_rows(8, random)
    weights[0][0] = 0
    rows[:, 1] = background[:, 1] = 0.7
    values = network_values(weights, background, rows, random)
    assert values[:, :2] == pytest.approx(0, abs=1e-7)
    assert np.abs(values[:, 2:]).max() > 0.001
    assert not network_values(weights, rows[:1], rows[:1], random).any()


@pytest.mark.parametrize("hidden", SHAPES)
def test_a_variable_whose_levels_all_score_alike_gets_nothing(hidden):
    random = np.random.default_rng(3)
    weights, rows, background = network(5, hidden, random), mixed_rows(6, random), mixed_rows(8, random)
    weights[0][2:5] = weights[0][2]
    assert np.abs(network_values(weights, background, rows, random)[:, 2:]).max() > 0.001
    values = shap_values(MLP(weights), background, [np.arange(2, 5)], rows, random)
    assert values[:, 2:] == pytest.approx(0, abs=1e-6)


def test_values_equal_those_of_shaps_permutation_explainer():
    random = np.random.default_rng(4)
    weights, background, row = network(5, (4, 3), random), *np.split(random.normal(size=(7, 5)).astype(np.float32), [6])
    values = network_values(weights, background, row, np.random.default_rng(0), permutations=1, samples=6)
    twin = np.random.default_rng(0)
    twin.integers(6, size=(1, 1))  # the first background sample is drawn before the seed of the permutations
    explainer = shap.PermutationExplainer(
        lambda mixed: forward(weights, mixed),
        lambda mask, row: (np.where(mask, row, background),),
        seed=twin.integers(2**32),
    )
    assert values == pytest.approx(explainer(row, max_evals=11, silent=True).values, abs=1e-6)


def test_the_size_of_a_block_changes_no_value(monkeypatch):
    random = np.random.default_rng(4)
    case = network(5, (4, 3), random), mixed_rows(50, random), mixed_rows(7, random)
    values = network_values(*case, np.random.default_rng(0))
    monkeypatch.setattr(mlp_explainer, "BUFFERED_SUMS", 1)
    assert network_values(*case, np.random.default_rng(0)) == pytest.approx(values, abs=1e-12)


def test_the_global_generator_is_left_alone():
    random = np.random.default_rng(5)
    np.random.seed(9)  # noqa: NPY002
    network_values(network(5, (3,), random), mixed_rows(4, random), mixed_rows(2, random), random)
    assert np.random.random() == np.random.RandomState(9).random()  # noqa: NPY002


class Formula(Predictor):
    """A kind with no explainer of its own."""

    train = arrays = from_arrays = None

    def __init__(self, formula):
        self.formula = formula

    def scores(self, inputs):
        return self.formula(np.hstack([inputs.table.numbers, inputs.table.codes]))


@pytest.mark.parametrize(("power", "tolerance"), [(0, 1e-6), (1, 0.02)])
def test_the_default_explainer_gives_the_shapley_values_of_whole_variables(power, tolerance):
    def formula(rows):
        # A permutation and its reverse are exact for pairs. A product of three takes many permutations.
        return 0.5 + 0.1 * rows[:, 0] * rows[:, 1] * (rows[:, 2] - 1) ** power + 0.1 * (rows[:, 2] == 1) * rows[:, 0]

    def table(rows):
        return TableInputs(rows[:, :2], rows[:, 2:], 3)

    random, variables = np.random.default_rng(6), np.array([0, 1, 2, 2, 2])
    rows, background = np.split(np.column_stack([random.normal(size=(7, 2)), np.arange(7) % 3]), [3])
    explainer = Formula(formula).explainer(Background(table(background), variables, variables, [np.arange(2, 5)]))
    exact = np.array([shapley(formula, row, background) for row in rows])
    values = np.mean([explainer.shap_values(table(rows), random) for _ in range(200 if power else 1)], axis=0)
    # The three levels share their variable's value.
    assert values == pytest.approx(exact[:, variables] / [1, 1, 3, 3, 3], abs=tolerance * np.abs(exact).max())


def boosted(matrix, outcome, **changes):
    parameters = {"objective": "binary", "num_leaves": 6, "verbosity": -1, "num_threads": 1} | changes
    return Trees(lightgbm.train(parameters, lightgbm.Dataset(matrix, outcome), 20).model_to_string())


def test_tree_values_are_the_exact_ones_of_the_logit_rescaled_to_the_score():
    random = np.random.default_rng(6)
    matrix = mixed_rows(400, random)
    trees = boosted(matrix, random.random(400) < expit(2 * matrix[:, 0] * matrix[:, 2] + matrix[:, 1]))
    rows, background = matrix[:3], matrix[3:4]

    def logit(mixed):
        return trees.booster.predict(mixed, raw_score=True, num_threads=1)

    slopes = (expit(logit(rows)) - expit(logit(background))) / (logit(rows) - logit(background))
    exact = np.array([shapley(logit, row, background) for row in rows]) * slopes[:, None]
    assert shap_values(trees, background, [np.arange(2, 5)], rows, random) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("min_leaf", [20, 1000])
def test_tree_values_add_up_for_rows_on_a_threshold_and_for_trees_without_a_split(min_leaf):
    random = np.random.default_rng(7)
    grid = np.linspace(0.1, 3, 21)
    matrix = random.choice(grid[::2], (600, 2)).astype(np.float32)
    trees = boosted(matrix, random.random(600) < expit(matrix.sum(axis=1) - 3), min_data_in_leaf=min_leaf)
    between, background = random.choice(grid[1::2], (50, 2)).astype(np.float32), matrix[:8]

    def scores(rows):
        return trees.scores(as_table(rows))

    values = shap_values(trees, background, [], between, random)
    assert values.sum(axis=1) == pytest.approx(scores(between) - scores(background).mean(), abs=1e-6)


def small_cohort(**changes):
    random = np.random.default_rng(8)
    table = pl.DataFrame(
        {
            "id": np.arange(600) // 2,
            "constant": np.ones(600),
            "age": random.normal(size=600),
            "albumin": pl.Series(np.where(random.random(600) < 0.3, np.nan, random.normal(size=600))).fill_nan(None),
            "stage": random.choice(["I", "II", "III"], 600),
            "site": ["rare"] * 12 + ["common"] * 588,
            "died": (random.random(600) < 0.4).astype(int),
        }
    )
    settings = {"data": "x.csv", "outcome": "died", "patient": "id", "groups": {"site": "site"}}
    return build_cohort(table, CohortSettings.model_validate(settings | changes))


# The encoded columns: age, albumin, albumin missing, two sites, three stages.
ONLY_AGE = Linear(np.array([1.0, 0, 0, 0, 0, 0, 0, 0, 0]))
RARE = Group.of(("site", "rare"))


def sums_of(population):
    return {variable.variable: variable.shap_sum for variable in population.variables}


def test_indicators_and_levels_belong_to_their_variable():
    sums, averages = by_variable(
        small_cohort(), column_variables(small_cohort(), 0), np.array([1.0, 2, 4, 10, 20, 100, 200, 300])
    )
    assert sums.tolist() == [1, 6, 0, 30, 600]
    assert averages.tolist() == [1, 3, 0, 15, 200]


def test_each_row_is_explained_by_the_model_of_the_fold_that_tests_it(monkeypatch):
    cohort, seen = small_cohort(), []

    def noting(cohort, fold, rows, original=Cohort.inputs):
        seen.append((fold, set(rows)))
        return original(cohort, fold, rows)

    monkeypatch.setattr(Cohort, "inputs", noting)
    only_stage = Linear(np.array([0, 0, 0, 0, 0, 3.0, 0, 0, 0]))
    (whole,) = measure_importance(cohort, [ONLY_AGE] * 9 + [only_stage], [EVERYONE], 0)
    assert [name for name, value in sums_of(whole).items() if value > 1e-9] == ["age", "stage"]
    assert [fold for fold, _ in seen] == np.arange(10).repeat(2).tolist()
    for (fold, background), (_, explained) in zip(seen[::2], seen[1::2], strict=True):
        assert background <= set(cohort.partition(fold).training)
        assert explained <= set(cohort.partition(fold).test)


def test_a_population_says_how_few_patients_it_has():
    whole, rare = measure_importance(small_cohort(), [ONLY_AGE] * 10, [EVERYONE, RARE], 0)
    assert (whole.population, whole.rows) == ("all", 500)
    assert (rare.population, rare.rows, rare.patients) == ("site=rare", 12, 6)


def test_repeats_count_a_row_once_and_a_population_without_test_rows_is_left_out():
    cohort = small_cohort(protocol={"kind": "holdout", "repeats": 3})
    cohort = replace(cohort, part=np.where(cohort.members(RARE), 0, cohort.part))
    (whole,) = measure_importance(cohort, [ONLY_AGE] * 3, [EVERYONE, RARE], 0)
    assert whole.rows == len(cohort.partition(0).test)


def test_the_default_explainer_credits_the_variables_that_a_model_reads():
    # Its columns are age, albumin, albumin missing, and the codes of site and stage.
    model = Formula(lambda rows: expit(rows[:, 2] + rows[:, 4] - 3))
    (whole,) = measure_importance(small_cohort(), [model] * 10, [EVERYONE], 0)
    assert [name for name, value in sums_of(whole).items() if value > 1e-9] == ["albumin", "stage"]


def test_importance_is_the_weighted_mean_absolute_value():
    cohort = small_cohort(protocol={"kind": "holdout", "repeats": 1})
    cohort = replace(cohort, weight=np.where(cohort.numbers[:, 0] > 1.5, 30.0, 1.0))
    partition, scores = cohort.partition(0), expit(cohort.inputs(0).numbers[:, 0])
    # A model that reads one column owes all of its departure from the mean score to that column.
    departures = np.abs(scores[partition.test] - scores[partition.training].mean())
    expected = np.average(departures, weights=cohort.weight[partition.test])
    assert expected > 1.3 * departures.mean()
    (whole,) = measure_importance(cohort, [ONLY_AGE], [EVERYONE], 0)
    assert sums_of(whole)["age"] == pytest.approx(expected, rel=0.08)
