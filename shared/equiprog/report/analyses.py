"""The paper's analyses. They start from the figures that may be shown, so none of them can give a hidden one away."""

from collections.abc import Sequence
from typing import NamedTuple

from equiprog.data.groups import OWN, Group, by_attribute
from equiprog.disclosure.results import DP, DisclosedResults, Explanation, Result
from equiprog.evaluation.chance import chance_ratios
from equiprog.evaluation.disparity import DISPARITY_METRICS, Disparity, relative_disparity
from equiprog.explain.result import WHOLE_COHORT
from equiprog.methods.registry import ORIGINAL


def compared_groups(findings: DisclosedResults) -> dict[str, list[Group]]:
    """By attribute, the groups that its disparity is taken over, for every method alike."""
    return {
        attribute: [group for group in groups if (cell := findings.original[group]).firm and not cell.hidden]
        for attribute, groups in by_attribute(findings.original).items()
    }


def comparable(findings: DisclosedResults) -> dict[str, list[Group]]:
    return {attribute: groups for attribute, groups in compared_groups(findings).items() if len(groups) > 1}


def disparity(findings: DisclosedResults, method: str, groups: Sequence[Group], metric: str, model: str) -> Disparity:
    """A method with targets leaves every other group to the original."""
    values = {}
    for group in groups:
        cell = findings.cell(method if findings.result(method, group, model) else ORIGINAL, group, model)
        values[group] = cell.values[metric] if cell else None
    return relative_disparity(values)


def chance_disparity(
    findings: DisclosedResults, method: str, attribute: str, metric: str, model: str
) -> tuple[float | None, float | None]:
    """The ratio's median and 95th percentile over the compared groups, were patients dealt into groups at random."""
    tables, permuted = by_attribute(findings.original), findings.chance.get((model, method))
    if not permuted:
        return None, None
    places = [tables[attribute].index(group) for group in compared_groups(findings)[attribute]]
    return chance_ratios(permuted[str(list(tables).index(attribute))][DISPARITY_METRICS.index(metric)], places)


def applicable_methods(findings: DisclosedResults) -> list[str]:
    if findings.audited:
        return [method for _, method, _ in findings.results]
    ran = {result.method for result in findings.results.values() if result.cells and result.target != OWN}
    return [method for method in (ORIGINAL, *findings.corrections) if method in ran]


class CrossGroup(NamedTuple):
    """The DP models of one attribute's targets, on all its groups."""

    attribute: str
    groups: list[Group]
    models: dict[Group, Result]
    key_cases: dict[Group, bool]  # for each target whose recall is shown


def cross_groups(findings: DisclosedResults) -> list[CrossGroup]:
    matrices = []
    for attribute, groups in by_attribute(findings.original).items():
        results = {group: findings.result(DP, group) for group in groups if group in findings.targets}
        models = {group: result for group, result in results.items() if result and result.cells}
        key_cases = {}
        for target, own in models.items():
            rivals = [findings.original[target], *(one.cells[target] for one in models.values() if one is not own)]
            recall, shown = own.cells[target].values["recall_c1"], all("recall_c1" not in one.hidden for one in rivals)
            if recall is not None and shown:
                # A tie is no win: where validation kept the original, the two are the same model.
                key_cases[target] = all(recall > (rival.values["recall_c1"] or 0) for rival in rivals)
        if models:
            matrices.append(CrossGroup(attribute, groups, models, key_cases))
    return matrices


def key_case_count(matrices: Sequence[CrossGroup]) -> tuple[int, int]:
    """How many targets are key cases, and of how many."""
    cases = [won for matrix in matrices for won in matrix.key_cases.values()]
    return sum(cases), len(cases)


def explained(findings: DisclosedResults, target: Group, population: Group) -> dict[str, Explanation]:
    """By method, the importance on this population of the models that the target would get."""
    return {
        own.method: own
        for own in findings.explanations
        if (own.model, own.population) == (findings.models[0], population.name or WHOLE_COHORT)
        and own.target in ("", target.name)
        and not own.withheld
    }


class Shift(NamedTuple):
    """A variable's share of all importance, in two models."""

    variable: str
    before: float
    after: float


def shares(explanation: Explanation, measure: str = "shap_sum") -> dict[str, float]:
    """Of the model's total, because a model with more widely spread scores has larger values throughout."""
    values = {own.variable: getattr(own, measure) for own in explanation.variables}
    total = sum(values.values()) or 1
    return {variable: value / total for variable, value in values.items()}


def shifts(before: Explanation, after: Explanation) -> list[Shift]:
    """Largest rise first."""
    old, new = shares(before), shares(after)
    return sorted((Shift(name, old[name], new[name]) for name in old), key=lambda shift: shift.before - shift.after)
