"""The model card. It reads shareable results only, so it withholds what the report does."""

import re
from collections.abc import Sequence
from functools import partial

import jinja2

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.deployment import allowing_for_training
from equiprog.evaluation.intervals import Estimate
from equiprog.exported.formula_text import formula_lines
from equiprog.exported.model import ModelManifest
from equiprog.exported.retraining import without_test_rows
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.pipeline.deployment import DeployedRoute
from equiprog.report import words
from equiprog.terminal import printable

METRICS = ("recall_c1", "precision_c1", "recall_c0", "flag_rate", "roc", "observed_expected")
COMPARED = (*METRICS, "calibration_slope")
MARKUP = re.compile(r"[\\`*\[\]|<>&]|(?<!\w)_")


class _Code(tuple[str, ...]):
    """Lines to show as they are. Indented, no text in them can end their block."""


def write_card(
    manifest: ModelManifest,
    disclosed: DisclosedResults,
    result: DisclosedEvaluation,
    routes: Sequence[DeployedRoute],
    checksum: str,
    recommended: bool,
) -> str:
    """`result` is the study's test of the exported combination, with the risks that it states."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("equiprog.exported", "."),
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    group_name = partial(words.group_name, labels=manifest.baseline.labels if manifest.baseline else {})
    environment.filters |= {"whole": words.whole, "group_name": group_name, "figure": _figure}
    study, model = disclosed.study, result.model
    judged = {target: disclosed.judged(manifest.method, target, model) for target in disclosed.targets}
    formulas = [(route.group, route.formula) for route in routes if route.formula]
    rare = _rare(disclosed, [*result.cells, *judged])
    return environment.get_template("card.md").render(
        manifest=manifest,
        asked=disclosed.title(manifest.method),
        composition=disclosed.composition,
        study=study,
        cohort=disclosed.cohort.manifest,
        everyone=disclosed.composition.cells[EVERYONE],
        result=result,
        rare=rare,
        original=disclosed.results[model, ORIGINAL, ""].cells,
        targets=_corrected(manifest, routes),
        refitted=_refitted(manifest, routes, result),
        moved=[route.group for route in routes if route.moved],
        recommended=recommended,
        verdicts={target: found.verdict.value for target, found in judged.items() if found and target not in rare},
        metrics={name: words.METRIC_WORDS[name].title for name in METRICS},
        meaning=METHODS[result.method].description,
        description=study.models[model].description,
        checksum=checksum,
        score=manifest.layout.score,
        formula=_Code(formula_lines(formulas, manifest.layout) if formulas else ()),
    )


def card_figures(
    manifest: ModelManifest, disclosed: DisclosedResults, result: DisclosedEvaluation, routes: Sequence[DeployedRoute]
) -> dict[Group, dict[str, Estimate]]:
    """Of each group that the card names: those that it states, and the calibration slope."""
    rare, refitted = _rare(disclosed, list(result.cells)), _refitted(manifest, routes, result)
    return {
        group: {name: found for name in COMPARED if (found := _estimate(cell, name, group in refitted))}
        for group, cell in result.cells.items()
        if group not in rare
    }


def _rare(disclosed: DisclosedResults, groups: Sequence[Group]) -> set[Group]:
    trained = without_test_rows(disclosed.cohort, disclosed.study.min_cell)
    return {group for group in groups if trained.is_rare(group, trained.partition(0).training)}


def _corrected(manifest: ModelManifest, routes: Sequence[DeployedRoute]) -> list[Group]:
    corrected = [target for target, _ in manifest.mixture.experts] if manifest.mixture else []
    if manifest.boosting:
        corrected += manifest.boosting.groups
    corrected += [term.group for route in routes if route.formula for term in route.formula.terms]
    # A blind target's model serves everyone, and a group with its own threshold has no model of its own.
    corrected += [group for route in routes if route.name != ORIGINAL for group in (route.target, route.group)]
    return [group for group in dict.fromkeys(corrected) if group != EVERYONE]


def _refitted(manifest: ModelManifest, routes: Sequence[DeployedRoute], result: DisclosedEvaluation) -> list[Group]:
    """The groups whose figures move when the model is fitted again. A given score stays, but for its corrections."""
    return _corrected(manifest, routes) if manifest.layout.score else [key for key in result.cells if key != EVERYONE]


def _as_text(value: object) -> str:
    """A label or a study's description must not become a link, a tag or another cell, nor steer a terminal."""
    if isinstance(value, _Code):
        return "\n".join(f"    {line}" for line in value)
    return MARKUP.sub(r"\\\g<0>", printable(" ".join(str(value).split())))


def _figure(cell: DisclosedMetrics, metric: str, refitted: bool = False) -> str:
    if bound := cell.bounds.get(metric):
        return words.bounded(bound, words.decimal)
    if metric in cell.hidden:
        return "withheld"
    if (found := _estimate(cell, metric, refitted)) is None:
        return words.decimal(cell.values[metric])
    return f"{words.decimal(found.value)} ({words.decimal(found.low)} to {words.decimal(found.high)})"


def _estimate(cell: DisclosedMetrics, metric: str, refitted: bool) -> Estimate | None:
    value, interval = cell.values[metric], cell.intervals.get(metric)
    if value is None or interval is None:
        return None
    if refitted and metric in METRICS:
        interval = allowing_for_training(value, *interval, metric != "observed_expected")
    return Estimate(value, *interval)
