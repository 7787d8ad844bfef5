"""An audit's words, page and files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from equiprog.auditing.flagging import PARTS
from equiprog.auditing.pairs import Pair
from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import shown_changes
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.intervals import Estimate
from equiprog.report import analyses, render, summary, tables
from equiprog.report.files import PRIVATE
from equiprog.report.heat_maps import WITHHELD, Entry, Table, group_row
from equiprog.report.words import METRIC_WORDS, UNDEFINED, counted, number, signed

if TYPE_CHECKING:
    from equiprog.auditing.audit import Audit

TEXT_COLUMNS = ("method", "against", "target", "attribute", "group", "metric", "highest", "lowest")
PAIRED = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "roc", "brier", "net_benefit")


def files(audit: Audit) -> dict[str, bytes]:
    written, flaggings = {}, audit.flaggings.values()
    for folder, findings in ("", audit.shareable), (f"{PRIVATE}/", audit.private):
        written[f"{folder}report.html"] = page(audit, findings).encode()
        written[f"{folder}metrics.csv"] = tables.metrics_csv(findings)
        written[f"{folder}disparity.csv"] = tables.disparity_csv(findings)
        if audit.pairs:
            written[f"{folder}comparisons.csv"] = comparisons_csv(findings, audit.pairs)
    predictions = tables.PredictionsFile(audit.outcomes.cohort, next(iter(flaggings)).predictions)
    for evaluation, own in zip(audit.outcomes.evaluations, flaggings, strict=True):
        predictions.add(evaluation, own.predictions)
    return written | {
        f"{PRIVATE}/curves.csv": tables.curves_csv(audit.private),
        f"{PRIVATE}/predictions.parquet": predictions.finish(),
    }


def page(audit: Audit, findings: DisclosedResults) -> str:
    shown, methods = not findings.original[EVERYONE].withheld, list(audit.flaggings)
    sections = {
        "cohort": ("The cohort", True),
        "original": ("Group by group", shown),
        "pairs": ("The scores against each other", shown and audit.pairs),
        "curves": ("Calibration and decision curves", shown and not audit.settings.points),
        "disparity": ("Disparity between groups", analyses.comparable(findings)),
        "metrics": ("Method", True),
    }
    return render.template("audit.html").render(
        findings=findings,
        study=findings.study,
        cohort=findings.cohort.manifest,
        checksum=audit.checksum,
        sections={name: title for name, (title, present) in sections.items() if present},
        ran=methods,
        drawn=methods[:3],
        lines=_by_score(audit, findings),
        pairs=[(pair, _pair_table(findings, pair)) for pair in audit.pairs],
    )


def summary_lines(audit: Audit) -> list[str]:
    return [line for lines in _by_score(audit, audit.shareable) for line in lines]


def _by_score(audit: Audit, findings: DisclosedResults) -> Iterator[list[str]]:
    """A paragraph on the cohort, then one on each score."""
    settings = audit.settings
    lost = [counted(rows, "row") if rows else "a few patients" for _, rows in findings.composition.left_out]
    yield [summary.overview(findings)[0], *(f"No outcome is recorded for {rows}, left out here." for rows in lost)]
    for column, (method, flagging) in zip(settings.score, audit.flaggings.items(), strict=True):
        own, side = findings.of_score(method, column), "or less" if settings.lower_is_riskier else "or more"
        # Three digits, since a threshold that was chosen is some patient's score.
        digits = ".12g" if settings.threshold else ".3g"
        scores = " to ".join(dict.fromkeys(f"{end(flagging.thresholds):{digits}}" for end in (min, max)))
        flags = [f"A row is flagged at a score of {scores} {side}."]
        if not settings.threshold:
            flags.append(
                f"No threshold was given, so it was picked by cross-fitting: each of {PARTS} parts of the patients is "
                "flagged at the threshold that the other parts choose."
            )
        yield [*summary.overview(own)[1:], *flags, *summary.gaps(own), *summary.excess_alarms(own)]
    if settings.points:
        yield ["The scores are points and no probabilities, so there are no figures for calibration or net benefit."]


def _changes(findings: DisclosedResults, pair: Pair, group: Group) -> tuple[dict[str, Estimate], frozenset[str]]:
    """Those that may be shown, and the metrics that are withheld."""
    first, second = (findings.results["", method, ""].cells[group].hidden for method in (pair.first, pair.second))
    return shown_changes(pair.changes[group], first | second), first | second


def comparisons_csv(findings: DisclosedResults, pairs: Sequence[Pair]) -> bytes:
    lines = (
        (pair.second, pair.first, group.attribute, group.label, metric, *changes.get(metric, [None] * 3), "")
        for pair in pairs
        for group, cell in findings.original.items()
        for changes in _changes(findings, pair, group)[:1]
        for metric in cell.values
    )
    return tables.table_csv(findings, "method against attribute group metric difference low high", lines)


def _pair_table(findings: DisclosedResults, pair: Pair) -> Table:
    def entries(group: Group) -> Iterator[Entry]:
        changes, hidden = _changes(findings, pair, group)
        for name in PAIRED:
            if own := changes.get(name):
                digits = 2 if hidden else 3
                yield Entry(signed(own.value, digits), doubt=f"{number(own.low, digits)} to {number(own.high, digits)}")
            else:
                yield WITHHELD if name in hidden else Entry(UNDEFINED)

    rows = [group_row(cell, entries(group)) for group, cell in findings.original.items()]
    return Table(["Test events", *(METRIC_WORDS[name].title for name in PAIRED)], rows)
