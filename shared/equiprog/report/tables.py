"""The results as CSV and Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np
import polars as pl
from pyarrow.parquet import ParquetWriter

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.curves import calibration_curve, decision_curve
from equiprog.evaluation.disparity import DISPARITY_METRICS
from equiprog.evaluation.results import Evaluation, Predictions
from equiprog.report import analyses
from equiprog.report.verdict_words import detectable, false_alarm_change, in_events

FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r]")

DIFFERENCES = {
    "recall_c1": "recall_change",
    "control": "recall_over_control",
    "balanced_accuracy": "balanced_accuracy_change",
    "net_benefit": "net_benefit_change",
}

Line = Sequence[str | float | None]


def table_csv(findings: DisclosedResults, header: str, lines: Iterable[Line]) -> bytes:
    """Each line ends with its model, which only a grid has a column for."""
    text, end = io.StringIO(), None if len(findings.models) > 1 else -1
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*header.split(), "model"][:end])
    # A spreadsheet would run a label such as "=1+1"; after an apostrophe it stays text.
    writer.writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in line[:end]] for line in lines
    )
    return text.getvalue().encode()


def metrics_csv(findings: DisclosedResults) -> bytes:
    def lines() -> Iterator[Line]:
        for own in findings.results.values():
            for group, cell in own.cells.items():
                start, size = (own.method, own.target, group.attribute, group.label), (cell.n, cell.events)
                for metric, value in cell.values.items():
                    ends, gap = cell.intervals.get(metric, (None, None)), cell.gaps.get(metric, (None, None, None))
                    yield *start, metric, value, *ends, *size, cell.errors.get(metric), *gap, own.model

    header = "method target attribute group metric value low high n events standard_error gap gap_low gap_high"
    return table_csv(findings, header, lines())


def verdicts_csv(findings: DisclosedResults) -> bytes:
    def lines() -> Iterator[Line]:
        for (model, method), target in product(findings.judgements, findings.targets):
            if (own := findings.judged(method, target, model)) is None:
                continue
            counts = in_events(own, "recall_c1"), in_events(own, "control"), false_alarm_change(own)
            figures = [figure for name in DIFFERENCES for figure in own.differences.get(name, [None] * 4)[:4]]
            overall = findings.judged(method, EVERYONE, model)
            lowers = str(overall.lowers_benefit).lower() if overall else None
            start = method, target.name, own.verdict, own.events, *(count and count[0] for count in counts)
            # With one run no test can pass, so no gain would show and no loss has been ruled out.
            tested = (detectable(own), lowers) if findings.cohort.manifest.folds > 1 else (None, None)
            yield *start, *figures, *tested, model

    figures = " ".join(f"{name} {name}_low {name}_high {name}_p" for name in DIFFERENCES.values())
    counts = "events more_caught more_than_control more_false_alarms"
    return table_csv(findings, f"method target verdict {counts} {figures} detectable lowers_net_benefit", lines())


def curves_csv(findings: DisclosedResults) -> bytes:
    lines = (
        (own.method, own.target, group.attribute, group.label, *calibration, *decision, own.model)
        for own in findings.results.values()
        for group, cell in own.cells.items()
        if cell.values["brier"] is not None
        for calibration, decision in zip(calibration_curve(cell.bands), decision_curve(cell.bands), strict=False)
    )
    return table_csv(findings, "method target attribute group risk event_rate threshold net_benefit", lines)


def selection_csv(findings: DisclosedResults) -> bytes:
    def lines() -> Iterator[Line]:
        for own in findings.results.values():
            if own.not_applicable:
                yield own.method, own.target, *[None] * 4, f"not applicable, because {own.not_applicable}", own.model
            for chosen in own.choices:
                figures = chosen.fold, chosen.units, chosen.epoch, chosen.threshold
                yield own.method, own.target, *figures, chosen.note, own.model

    return table_csv(findings, "method target fold units epoch threshold note", lines())


def disparity_csv(findings: DisclosedResults) -> bytes:
    def lines() -> Iterator[Line]:
        compared, methods = analyses.compared_groups(findings), analyses.applicable_methods(findings)
        for model, method, attribute, metric in product(findings.models, methods, compared, DISPARITY_METRICS):
            ratio, *ends = analyses.disparity(findings, method, compared[attribute], metric, model)
            labels = (group.label if group else None for group in ends)
            chance = analyses.chance_disparity(findings, method, attribute, metric, model) if ratio else (None, None)
            yield method, attribute, metric, ratio, *chance, len(compared[attribute]), *labels, model

    return table_csv(findings, "method attribute metric ratio chance_median chance_95 groups highest lowest", lines())


def importance_csv(findings: DisclosedResults) -> bytes:
    def lines() -> Iterator[Line]:
        for own in findings.explanations:
            for variable in own.variables:
                values = (None, None) if own.withheld else (variable.shap_sum, variable.shap_avg)
                yield own.method, own.target, own.population, variable.variable, *values, own.model

    return table_csv(findings, "method target population variable shap_sum shap_avg", lines())


def candidates_csv(findings: DisclosedResults) -> bytes:
    lines = (
        (own.method, own.target, candidate.fold, candidate.units, epoch, *figures, own.model)
        for own in findings.results.values()
        for candidate in own.candidates
        for epoch, figures in candidate.history.items()
    )
    return table_csv(findings, "method target fold units epoch threshold balanced_accuracy pr_c1", lines)


class PredictionsFile:
    """Written an evaluation at a time, since a large study's predictions do not fit in memory together."""

    def __init__(self, cohort: Cohort, first: Predictions) -> None:
        rows = pl.Series(cohort.row[first.row])
        ids = rows.cast(pl.String)
        if len(cohort.patient_ids):
            ids = pl.Series(json.loads(cohort.patient_ids.tobytes())).gather(cohort.patient[first.row])
        self._rows = pl.DataFrame({"row": rows, "patient": ids, "fold": first.fold})
        self._hour = {"hour": cohort.series.hours[first.row]} if cohort.series and cohort.series.hourly else {}
        self._outcome, self._weight = cohort.outcome[first.row].astype(np.int8), cohort.weight[first.row]
        self._file = io.BytesIO()
        self._writer: ParquetWriter | None = None

    def add(self, evaluation: Evaluation, own: Predictions) -> None:
        table = self._rows.with_columns(
            method=pl.lit(evaluation.method),
            target=pl.lit(evaluation.target or None, pl.String),
            outcome=self._outcome,
            weight=self._weight,
            score=own.score,
            risk=own.risk,
            flagged=own.flagged,
            **self._hour,
            **({"model": pl.lit(evaluation.model)} if evaluation.model else {}),
        ).to_arrow()
        # Most values differ, so dictionaries would double the time and save no room.
        self._writer = self._writer or ParquetWriter(self._file, table.schema, compression="zstd", use_dictionary=False)
        self._writer.write_table(table)

    def finish(self) -> bytes:
        if self._writer:
            self._writer.close()
        return self._file.getvalue()
