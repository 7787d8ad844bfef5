"""The report page, and the files that go with it."""

from functools import cache

import jinja2

from equiprog import __version__
from equiprog.data.groups import EVERYONE
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import THINNEST_BAND
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.report import (
    attribute_use,
    curve_charts,
    figures,
    heat_maps,
    summary,
    tables,
    verdict_tables,
    verdict_words,
    words,
)
from equiprog.report.files import PRIVATE
from equiprog.spreadsheets import to_csv

# The paper's two close comparisons.
PER_GROUP = ("group-threshold", "group-calibration")
REWEIGHTING = ("reweight", "dp-reweight")


def render_files(
    shareable: DisclosedResults, private: DisclosedResults, predictions: bytes, checksum: str
) -> dict[str, bytes]:
    """The results folder's files by name, for a study or an audit."""
    writers = {"metrics": tables.metrics, "disparity": tables.disparity}
    private_writers = {"curves": tables.curves}
    if not private.scores:
        writers |= {"selection": tables.selection, "verdicts": tables.verdicts}
        private_writers["candidates"] = tables.candidates
    if private.explanations:
        writers["importance"] = tables.importance
    if private.pairs:
        writers["comparisons"] = tables.comparisons
    files = {f"{PRIVATE}/predictions.parquet": predictions}
    for folder, disclosed, frames in ("", shareable, writers), (f"{PRIVATE}/", private, writers | private_writers):
        files[f"{folder}report.html"] = page(disclosed, checksum).encode()
        files |= {f"{folder}{name}.csv": to_csv(frame(disclosed)) for name, frame in frames.items()}
    return files


def page(disclosed: DisclosedResults, checksum: str) -> str:
    manifest, ran = disclosed.cohort.manifest, disclosed.applicable
    advised = [disclosed.recommendation.method] if disclosed.recommendation else []
    return template("report.html").render(
        disclosed=disclosed,
        study=disclosed.study,
        cohort=manifest,
        checksum=checksum,
        fold="fold" if manifest.cross_validated else "repeat",
        sections=_sections(disclosed, ran),
        ran=ran,
        drawn=list(dict.fromkeys([*ran[:2], *advised, *ran]))[:3],
        per_group=[method for method in PER_GROUP if method in disclosed.corrections],
        reweighting=[method for method in REWEIGHTING if method in ran],
    )


def _sections(disclosed: DisclosedResults, ran: list[str]) -> dict[str, str]:
    """The titles of those that the study has figures for, by template."""
    shown, on_targets = not disclosed.original[EVERYONE].withheld, disclosed.shown_targets
    sections = {
        "verdicts": ("Did it help, and at what cost?", disclosed.compared),
        "cohort": ("The cohort", True),
        "original": ("Group by group" if disclosed.scores else "The original model, group by group", shown),
        "pairs": ("The scores against each other", shown and disclosed.pairs),
        "curves": ("Calibration and decision curves", shown and not any(score.points for score in disclosed.scores)),
        "corrections": ("What the corrections do", summary.effects_by_group(disclosed) or disclosed.inapplicable),
        "thresholds": (
            "A threshold or calibration for each group",
            shown and set(PER_GROUP) & set(disclosed.corrections),
        ),
        "reweighting": ("Reweighting", on_targets and set(REWEIGHTING) & set(ran)),
        "disparity": ("Disparity between groups", disclosed.comparable),
        "cross-group": ("Each DP model on other groups", on_targets and disclosed.featured),
        "models": ("Other architectures", shown and len(disclosed.models) > 1),
        "importance": ("What the models rely on", analyses.explained(disclosed, EVERYONE, EVERYONE)),
        "method": ("Method", True),
    }
    return {name: title for name, (title, present) in sections.items() if present}


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("equiprog.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": words.percent,
        "decimal": words.decimal,
        "whole": words.whole,
        "counted": words.counted,
        "joined": words.joined,
        "named": words.group_name,
    }
    environment.globals |= {
        "analyses": analyses,
        "figures": figures,
        "heat_maps": heat_maps,
        "summary": summary,
        "attribute_use": attribute_use,
        "curve_charts": curve_charts,
        "verdict_tables": verdict_tables,
        "verdict_words": verdict_words,
        "thinnest_band": THINNEST_BAND,
        "change": words.change,
        "shade": heat_maps.shade,
        "corrections": METHODS,
        "metric_words": words.METRIC_WORDS,
        "fewest_events": FEWEST_EVENTS,
        "everyone": EVERYONE,
        "original": ORIGINAL,
        "dp": "dp",
        "version": __version__,
    }
    environment.globals["parts"] = environment.get_template("parts.html").module
    return environment.get_template(name)
