"""The report page, and the files that go with it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import jinja2
from markupsafe import Markup

from equiprog import __version__
from equiprog.cohort.groups import EVERYONE
from equiprog.report import charts, summary, tables, words
from equiprog.report.files import FILE_NAMES
from equiprog.report.findings import Comparison, Findings
from equiprog.scoring.evaluation import Predictions, mean_of_defined
from equiprog.scoring.selection import Figures


def render_files(
    shareable: Findings, private: Findings, predictions: Sequence[Predictions], checksum: str
) -> dict[str, bytes]:
    contents = [
        *(
            content
            for findings in (shareable, private)
            for content in (
                _page(findings, checksum),
                tables.metrics_csv(findings),
                tables.selection_csv(findings),
            )
        ),
        tables.candidates_csv(private),
        tables.predictions_parquet(private, predictions),
    ]
    return dict(zip(FILE_NAMES, contents, strict=True))


@cache
def _template() -> jinja2.Template:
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
        "named": words.group_name,
    }
    environment.globals |= {
        "summary": summary,
        "metric_words": words.METRIC_WORDS,
        "change": words.change,
        "shade": charts.shade,
        "everyone": EVERYONE,
        "version": __version__,
        "group_charts": _group_charts,
        "comparison_chart": _comparison_chart,
        "units_chart": _units_chart,
    }
    return environment.get_template("report.html")


def _page(findings: Findings, checksum: str) -> bytes:
    manifest = findings.cohort.manifest
    fold = "fold" if manifest.rotates else "repeat"
    page = _template().render(findings=findings, study=findings.study, cohort=manifest, checksum=checksum, fold=fold)
    return page.encode()


def _group_charts(findings: Findings) -> list[Markup]:
    pairs = tuple(
        charts.Pair(words.group_name(group), cell.values["recall_c1"], summary.false_alarms(cell))
        for group, cell in findings.original.items()
        if not cell.withheld
    )
    titles = ["Events caught (recall)", "False alarms"]
    return [charts.rates_by_group(pairs, column, title) for column, title in enumerate(titles) if pairs]


def _comparison_chart(comparison: Comparison) -> Markup:
    before, after = comparison.before.values, comparison.after.values
    pairs = tuple(charts.Pair(words.METRIC_WORDS[name].title, before[name], after[name]) for name in before)
    return charts.before_and_after(pairs, comparison.title)


def _units_chart(comparison: Comparison, fold: str) -> Markup | None:
    """Over the folds that had a choice, so that every unit count is averaged over the same ones."""
    chosen = {choice.fold: choice.units for choice in comparison.evaluation.choices if not choice.note}
    by_units: dict[int, list[Figures]] = defaultdict(list)
    for candidate in comparison.evaluation.candidates:
        if candidate.fold in chosen:
            by_units[candidate.units].append(candidate.figures)
    means = tuple(
        charts.Pair(
            str(units),
            mean_of_defined([own.balanced_accuracy for own in folds]),
            mean_of_defined([own.pr_c1 for own in folds]),
        )
        for units, folds in by_units.items()
    )
    wins = Counter(chosen.values())
    return (
        charts.by_unit_count(tuple(by_units), means, tuple(wins[units] for units in by_units), fold) if means else None
    )
