"""The model card. It reads shareable results only, so it withholds what the report does."""

import re
from collections.abc import Sequence

import jinja2

from equiprog.data.groups import EVERYONE
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.deployment import allowing_for_training
from equiprog.exported.formula_text import formula_lines
from equiprog.exported.model import ModelManifest
from equiprog.exported.retraining import without_test_rows
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.pipeline.deployment import DeployedRoute
from equiprog.report import words
from equiprog.terminal import printable

METRICS = ("recall_c1", "precision_c1", "recall_c0", "flag_rate", "roc", "observed_expected")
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
    environment.filters |= {"whole": words.whole, "group_name": words.group_name, "figure": _figure}
    study, model = disclosed.study, result.model
    judged = {target: disclosed.judged(manifest.method, target, model) for target in disclosed.targets}
    corrected = [target for target, _ in manifest.mixture.experts] if manifest.mixture else []
    corrected += manifest.boosting.groups if manifest.boosting else []
    formulas = [(route.group, route.formula) for route in routes if route.formula]
    corrected += [term.group for _, formula in formulas for term in formula.terms]
    # A blind target's model serves everyone, and a group with its own threshold has no model of its own.
    corrected += [group for route in routes if route.name != ORIGINAL for group in (route.target, route.group)]
    trained = without_test_rows(disclosed.cohort, study.min_cell)
    rare = {group for group in (*result.cells, *judged) if trained.is_rare(group, trained.partition(0).training)}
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
        targets=[group for group in dict.fromkeys(corrected) if group != EVERYONE],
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


def _as_text(value: object) -> str:
    """A label or a study's description must not become a link, a tag or another cell, nor steer a terminal."""
    if isinstance(value, _Code):
        return "\n".join(f"    {line}" for line in value)
    return MARKUP.sub(r"\\\g<0>", printable(" ".join(str(value).split())))


def _figure(cell: DisclosedMetrics, metric: str, has_own_model: bool = False) -> str:
    if bound := cell.bounds.get(metric):
        return words.bounded(bound, words.decimal)
    if metric in cell.hidden:
        return "withheld"
    value, interval = cell.values[metric], cell.intervals.get(metric)
    if value is None or interval is None:
        return words.decimal(value)
    low, high = allowing_for_training(value, *interval, metric != "observed_expected") if has_own_model else interval
    return f"{words.decimal(value)} ({words.decimal(low)} to {words.decimal(high)})"
