"""The results as CSV and Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from equiprog.report.findings import Findings
from equiprog.scoring.evaluation import Predictions

FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r]")


def _csv(header: str, rows: Iterable[Sequence[str | float | None]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header.split())
    # A spreadsheet would run a label such as "=1+1"; after an apostrophe it stays text.
    writer.writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()


def metrics_csv(findings: Findings) -> bytes:
    return _csv(
        "method target attribute group metric value low high n events",
        (
            (method, target, group.attribute, group.label, metric, value, None, None, cell.n, cell.events)
            for (method, target), cells in findings.cells.items()
            for group, cell in cells.items()
            for metric, value in cell.values.items()
        ),
    )


def selection_csv(findings: Findings) -> bytes:
    return _csv(
        "method target fold units epoch threshold note",
        (
            (
                evaluation.method,
                evaluation.target,
                choice.fold,
                choice.units,
                choice.epoch,
                choice.threshold,
                choice.note,
            )
            for evaluation in findings.evaluations
            for choice in evaluation.choices
        ),
    )


def candidates_csv(findings: Findings) -> bytes:
    return _csv(
        "method target fold units epoch threshold balanced_accuracy pr_c1",
        (
            (evaluation.method, evaluation.target, candidate.fold, candidate.units, epoch, *figures)
            for evaluation in findings.evaluations
            for candidate in evaluation.candidates
            for epoch, figures in candidate.history.items()
        ),
    )


def predictions_parquet(findings: Findings, predictions: Sequence[Predictions]) -> bytes:
    cohort, tested = findings.cohort, predictions[0].row
    patients = pl.Series(json.loads(cohort.patient_ids.tobytes()), dtype=pl.String).gather(cohort.patient[tested])
    rows = pl.DataFrame({"row": cohort.row[tested], "patient": patients, "fold": predictions[0].fold})
    tables = [
        rows.with_columns(
            method=pl.lit(evaluation.method),
            target=pl.lit(evaluation.target or None, pl.String),
            outcome=cohort.outcome[tested].astype(np.int8),
            weight=cohort.weight[tested],
            score=own.score,
            risk=own.risk,
            flagged=own.flagged,
        )
        for evaluation, own in zip(findings.evaluations, predictions, strict=True)
        if len(own.row)  # none where a method is not applicable, or under the target (own)
    ]
    file = io.BytesIO()
    pl.concat(tables).write_parquet(file, row_group_size=1 << 18)
    return file.getvalue()
