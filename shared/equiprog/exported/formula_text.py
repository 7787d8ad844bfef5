"""A repair's formula as SQL expressions, for an engineer to type into the record system."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from equiprog.data.cells.columns import Labels
from equiprog.data.cohort.attributes import band_names, with_renames
from equiprog.data.groups import MISSING, Group
from equiprog.data.rules import Condition
from equiprog.exported.new_rows import Layout
from equiprog.models.formula import Formula
from equiprog.terminal import printable

NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


def formula_lines(routes: Sequence[tuple[Group, Formula]], layout: Layout) -> list[str]:
    """Each `name = expression` may use the names above it. A row takes the first route whose group it is in."""
    common = routes[-1][1]
    lines = list(_x(common)) if any(formula.line for _, formula in routes) else []
    if common.terms:
        lines.append(f"new_logit = {_line(*common.line or (0, 1))}")
        for group, shift, slope in common.terms:
            lines.append(f"    + CASE WHEN {_membership(group, layout)} THEN {_line(shift, slope)} ELSE 0 END")
    lines += _by_route("new_risk", [(group, _risk(formula)) for group, formula in routes], layout)
    lines += _by_route("new_flag", [(group, _flag(formula)) for group, formula in routes], layout)
    return list(map(printable, lines))


def _x(formula: Formula) -> Iterator[str]:
    score, column = formula.score, _name(formula.score.column)
    if score.points:
        yield f"score_x = {'-' if score.lower_is_riskier else ''}{column}"
        return
    risk, low, high = _own_risk(formula), _number(formula.margin), _number(1 - formula.margin)
    yield f"score_risk = CASE WHEN {risk} < {low} THEN {low} WHEN {risk} > {high} THEN {high} ELSE {risk} END"
    yield "score_x = LN(score_risk / (1 - score_risk))"


def _own_risk(formula: Formula) -> str:
    return f"{'1 - ' if formula.score.lower_is_riskier else ''}{_name(formula.score.column)}"


def _line(intercept: float, slope: float) -> str:
    return _number(intercept) + (f" {'-' if slope < 0 else '+'} {_number(abs(slope))} * score_x" if slope else "")


def _risk(formula: Formula) -> str:
    if formula.line is None:
        return _own_risk(formula)
    return f"1 / (1 + EXP(-{'new_logit' if formula.terms else f'({_line(*formula.line)})'}))"


def _flag(formula: Formula) -> str:
    if formula.cut is None:
        return f"new_risk >= {_number(formula.threshold)}"
    return f"{_name(formula.score.column)} {'<=' if formula.score.lower_is_riskier else '>='} {_number(formula.cut)}"


def _by_route(name: str, expressions: Sequence[tuple[Group, str]], layout: Layout) -> list[str]:
    *routed, (_, otherwise) = expressions
    if all(expression == otherwise for _, expression in routed):
        return [f"{name} = {otherwise}"]
    cases = [f"    WHEN {_membership(group, layout)} THEN {expression}" for group, expression in routed]
    return [f"{name} = CASE", *cases, f"    ELSE {otherwise} END"]


def _membership(group: Group, layout: Layout) -> str:
    return " AND ".join(_condition(condition, layout) for condition in group.as_rule)


def _condition(condition: Condition, layout: Layout) -> str:
    if condition.source != "attribute":
        column = _name(condition.name)
        if condition.source == "category" or condition.value == MISSING:
            return _equals(column, condition.value)
        return f"{column} {condition.operator} {condition.value}"
    grouping, _ = layout.attributes[condition.name]
    column, edges = _name(grouping.column), list(map(_number, grouping.bands))
    if edges:
        lows, highs = [f"{column} >= {edge}" for edge in edges], [f"{column} < {edge}" for edge in edges]
        bands = [highs[0], *map(" AND ".join, zip(lows, highs[1:], strict=False)), lows[-1], _equals(column, MISSING)]
        tests = dict(zip(band_names(grouping.bands), bands, strict=True))
    else:
        tests = {label: _equals(column, label) for label in (condition.value, *grouping.rename)}
    renamed = with_renames(Labels(np.zeros(0, np.int32), list(tests)), grouping.rename)
    ways = [test for test, label in zip(tests.values(), renamed, strict=True) if label == condition.value]
    return ways[0] if len(ways) == 1 else f"({' OR '.join(ways) or 'FALSE'})"


def _equals(column: str, label: str) -> str:
    if label == MISSING:
        return f"{column} IS NULL"
    return f"{column} = " + (label if NUMBER.fullmatch(label) else _quoted(label, "'"))


def _name(column: str) -> str:
    return _quoted(column, '"')


def _quoted(text: str, quote: str) -> str:
    return quote + " ".join(text.splitlines()).replace(quote, 2 * quote) + quote


def _number(value: float) -> str:
    return np.format_float_positional(value + 0.0, trim="-")
