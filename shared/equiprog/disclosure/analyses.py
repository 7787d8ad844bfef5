"""The paper's analyses. Their figures start from those that may be shown, and their conclusions from the exact ones."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from equiprog.data.groups import Group, by_attribute
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedImportance, DisclosedResults
from equiprog.evaluation.curves import calibration_band, decision_band
from equiprog.evaluation.disparity import DISPARITY_METRICS, Disparity, chance_ratios, relative_disparity
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import mean_of_defined
from equiprog.explain.variables import WHOLE_COHORT


def disparity(disclosed: DisclosedResults, model: str, method: str, attribute: str, metric: str) -> Disparity:
    """A method with targets leaves every other group to the original."""
    values = {}
    for group in disclosed.disparity_groups[attribute]:
        cell = disclosed.cell(method if disclosed.result(method, group, model) else disclosed.baseline, group, model)
        values[group] = cell.values[metric] if cell else None
    return relative_disparity(values)


def chance_disparity(
    disclosed: DisclosedResults, model: str, method: str, attribute: str, metric: str
) -> tuple[float | None, float | None]:
    """The ratio's median and 95th percentile, were patients assigned to the groups at random."""
    tables, permuted = by_attribute(disclosed.original), disclosed.chance.get((model, method))
    if not permuted:
        return None, None
    places = [tables[attribute].index(group) for group in disclosed.disparity_groups[attribute]]
    ratios = chance_ratios(permuted[str(list(tables).index(attribute))][DISPARITY_METRICS.index(metric)], places)
    # Each is a ratio of two groups' fractions.
    median, upper = (ratio and disclosed.rounding.significant(ratio, 3) for ratio in ratios)
    return median, upper


def is_beyond_chance(disclosed: DisclosedResults, model: str, method: str, attribute: str, metric: str) -> bool:
    ratio = disparity(disclosed.exact, model, method, attribute, metric).ratio
    upper = chance_disparity(disclosed.exact, model, method, attribute, metric)[1]
    return ratio is not None and upper is not None and ratio > upper


def mean_by_units(result: DisclosedEvaluation, metric: str) -> dict[int, float | None]:
    """A validation metric over the folds that had a choice, so that each unit count is averaged over the same ones."""
    folds, values = {choice.fold for choice in result.choices if not choice.note}, defaultdict(list)
    for candidate in result.candidates:
        if candidate.fold in folds:
            values[candidate.units].append(getattr(candidate.metrics, metric))
    return {units: mean_of_defined(by_fold) for units, by_fold in values.items()}


class CrossGroup(NamedTuple):
    """The featured method's models of one attribute's targets, on all its groups."""

    attribute: str
    groups: list[Group]
    models: dict[Group, DisclosedEvaluation]
    key_cases: dict[Group, bool]  # for each target whose sensitivity is shown


def cross_groups(disclosed: DisclosedResults) -> list[CrossGroup]:
    matrices = []
    for attribute, groups in by_attribute(disclosed.original).items():
        results = {group: disclosed.result(disclosed.featured, group) for group in groups if group in disclosed.targets}
        models = {group: result for group, result in results.items() if result and result.cells}
        shown = [target for target, model in models.items() if model.cells[target].values["recall_c1"] is not None]
        key_cases = {target: _is_key_case(disclosed.exact, target, list(models)) for target in shown}
        if models:
            matrices.append(CrossGroup(attribute, groups, models, key_cases))
    return matrices


def _is_key_case(exact: DisclosedResults, target: Group, targets: list[Group]) -> bool:
    results = {group: exact.result(exact.featured, group) for group in targets}
    caught = {group: result.cells[target].values["recall_c1"] or 0 for group, result in results.items() if result}
    by_its_model = caught.pop(target)
    # A tie is no win: where validation kept the original, the two are the same model.
    return by_its_model > max([exact.original[target].values["recall_c1"] or 0, *caught.values()])


def curve_bands(cell: DisclosedMetrics) -> tuple[list[Estimate], list[Estimate]]:
    """Of its calibration curve and its decision curve. Weights and repeats widen them as they do the flag rate's."""
    patients = cell.independent("flag_rate")
    return calibration_band(cell.bands, patients), decision_band(cell.bands, patients)


def flag_everyone_curve(rate: float) -> list[tuple[float, float]]:
    """The net benefit of flagging every row, by threshold, in a group with this event rate."""
    return [(risk, (rate - risk) / (1 - risk)) for risk in np.linspace(0, rate, 8).tolist()]


def explained(disclosed: DisclosedResults, target: Group, population: Group) -> dict[str, DisclosedImportance]:
    """By method, the importance on this population of the models that the target would get."""
    return {
        importance.method: importance
        for importance in disclosed.explanations
        if (importance.model, importance.population) == (disclosed.models[0], population.name or WHOLE_COHORT)
        and importance.target in ("", target.name)
        and not importance.withheld
    }


def shares(explanation: DisclosedImportance, measure: str = "shap_sum") -> dict[str, float]:
    """Of the model's total, because a model with more widely spread scores has larger values throughout."""
    values = {row.variable: getattr(row, measure) for row in explanation.variables}
    total = sum(values.values()) or 1
    return {variable: value / total for variable, value in values.items()}
