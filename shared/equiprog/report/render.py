"""The report page, and the files that go with it."""

from functools import cache

import jinja2

from equiprog import __version__
from equiprog.data.groups import EVERYONE
from equiprog.disclosure.cells import THINNEST_BAND
from equiprog.disclosure.results import DP, DisclosedResults
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.report import (
    analyses,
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

# The paper's two close comparisons.
PER_GROUP = ("group-threshold", "group-calibration")
REWEIGHTING = ("reweight", "dp-reweight")


def render_files(
    shareable: DisclosedResults, private: DisclosedResults, predictions: bytes, checksum: str
) -> dict[str, bytes]:
    files = {}
    for folder, findings in ("", shareable), (f"{PRIVATE}/", private):
        files[f"{folder}report.html"] = page(findings, checksum).encode()
        files[f"{folder}metrics.csv"] = tables.metrics_csv(findings)
        files[f"{folder}selection.csv"] = tables.selection_csv(findings)
        files[f"{folder}disparity.csv"] = tables.disparity_csv(findings)
        files[f"{folder}verdicts.csv"] = tables.verdicts_csv(findings)
        if findings.explanations:
            files[f"{folder}importance.csv"] = tables.importance_csv(findings)
    return files | {
        f"{PRIVATE}/candidates.csv": tables.candidates_csv(private),
        f"{PRIVATE}/curves.csv": tables.curves_csv(private),
        f"{PRIVATE}/predictions.parquet": predictions,
    }


def page(findings: DisclosedResults, checksum: str) -> str:
    manifest, ran = findings.cohort.manifest, analyses.applicable_methods(findings)
    advised = [findings.recommendation.method] if findings.recommendation else []
    return template("report.html").render(
        findings=findings,
        study=findings.study,
        cohort=manifest,
        checksum=checksum,
        fold="fold" if manifest.cross_validated else "repeat",
        sections=_sections(findings, ran),
        ran=ran,
        drawn=list(dict.fromkeys([*ran[:2], *advised, *ran]))[:3],
        per_group=[method for method in PER_GROUP if method in findings.corrections],
        reweighting=[method for method in REWEIGHTING if method in ran],
    )


def _sections(findings: DisclosedResults, ran: list[str]) -> dict[str, str]:
    """The titles of those that the study has figures for, by template."""
    shown, on_targets = not findings.original[EVERYONE].withheld, findings.shown_targets
    sections = {
        "verdicts": ("Did it help, and at what cost?", findings.compared),
        "cohort": ("The cohort", True),
        "original": ("The original model, group by group", shown),
        "curves": ("Calibration and decision curves", shown),
        "corrections": ("What the corrections do", summary.effects_by_group(findings) or findings.inapplicable),
        "thresholds": (
            "A threshold or calibration for each group",
            shown and set(PER_GROUP) & set(findings.corrections),
        ),
        "reweighting": ("Reweighting", on_targets and set(REWEIGHTING) & set(ran)),
        "disparity": ("Disparity between groups", analyses.comparable(findings)),
        "cross-group": ("Each DP model on other groups", on_targets and DP in ran),
        "models": ("Other architectures", shown and len(findings.models) > 1),
        "importance": ("What the models rely on", analyses.explained(findings, EVERYONE, EVERYONE)),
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
        "dp": DP,
        "version": __version__,
    }
    environment.globals["parts"] = environment.get_template("parts.html").module
    return environment.get_template(name)
