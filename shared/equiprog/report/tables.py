"""The results as typed frames, from which the CSV files are written, and the predictions as Parquet."""

import io
import json
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl
from pyarrow.parquet import ParquetWriter

from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, MISSING
from equiprog.disclosure import analyses
from equiprog.disclosure.by_threshold import THRESHOLD_METRICS
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.disclosure.composition import WITHHELD
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.disparity import DISPARITY_METRICS
from equiprog.evaluation.findings import FindingKind
from equiprog.evaluation.results import Evaluation, Predictions

DIFFERENCES = {
    "recall_c1": "recall_change",
    "control": "recall_over_control",
    "balanced_accuracy": "balanced_accuracy_change",
    "net_benefit": "net_benefit_change",
}
# They follow the columns of 0.1.0, which keep their places.
RISK_DIFFERENCES = {"roc": "roc_change", "log_loss": "log_loss_change", "brier": "brier_change"}
COHORT_DIFFERENCES = {"log_loss": "cohort_log_loss_change", "brier": "cohort_brier_change"}
NO_ESTIMATE = None, None, None


def _frame(of: DisclosedResults | Study, rows: Sequence[Sequence[object]], types: dict[str, type]) -> pl.DataFrame:
    """A key of `types` names a run of columns. Each row ends with its model, which only a grid has a column for."""
    schema = {name: kind for names, kind in types.items() for name in names.split()} | {"model": str}
    table = pl.DataFrame(rows, schema, orient="row").with_columns(pl.col(pl.String).replace("", None))
    return table if len(of.models) > 1 else table.drop("model")


def metrics(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = []
    for (model, method, target), result in disclosed.results.items():
        for group, cell in result.cells.items():
            start, size = (method, target, group.attribute, group.label), (cell.n, cell.events)
            for metric, value in cell.values.items():
                interval, gap = cell.intervals.get(metric, (None, None)), cell.gaps.get(metric, NO_ESTIMATE)
                bound = cell.bounds.get(metric, (None, None))
                rows.append((*start, metric, value, *interval, *size, cell.errors.get(metric), *gap, *bound, model))
    types = {"method target attribute group metric": str, "value low high": float, "n events": int}
    return _frame(disclosed, rows, types | {"standard_error gap gap_low gap_high at_least at_most": float})


def findings(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = []
    for method, of_method in disclosed.findings_by_method.items():
        for found in of_method.found:
            value, low, high = found.value or NO_ESTIMATE
            name = WITHHELD if found.group is None else found.group.name or "all"
            metric = "false_alarm_rate" if found.kind is FindingKind.FALSE_ALARMS else found.metric
            gaps = *(found.gap or NO_ESTIMATE), found.predicted, found.left, found.explained
            start = name, found.named, found.kind.value, value, found.rest, low, high, found.p, metric
            rows.append((*start, *gaps, method, *(found.bound or (None, None))))
    schema = {"group": str, "named": bool, "kind": str} | dict.fromkeys(["value", "rest", "low", "high", "p"], float)
    schema |= {"metric": str} | dict.fromkeys(["gap", "gap_low", "gap_high", "case_mix_gap", "adjusted_gap"], float)
    schema |= {"explained_by_case_mix": bool, "method": str, "at_least": float, "at_most": float}
    table = pl.DataFrame(rows, schema, orient="row")
    return table.with_columns(model=pl.lit(disclosed.models[0])) if len(disclosed.models) > 1 else table


def verdicts(disclosed: DisclosedResults) -> pl.DataFrame:
    def figures(judged: DisclosedComparison | None, columns: dict[str, str]) -> list[float | None]:
        differences = judged.differences if judged else {}
        return [figure for name in columns for figure in differences.get(name, [None] * 4)[:4]]

    def headers(columns: dict[str, str]) -> dict[str, type]:
        return {f"{name} {name}_low {name}_high {name}_p": float for name in columns.values()}

    rows = []
    for (model, method), judgement in disclosed.judgements.items():
        overall = disclosed.judged(method, EVERYONE, model)
        for group in (comparison.group for comparison in judgement.targets):
            if judged := disclosed.judged(method, group, model):
                changes = (judged.in_patients(name) or NO_ESTIMATE for name in ("recall_c1", "control", "recall_c0"))
                start = method, group.name, judged.verdict.value, judged.events, *(change[0] for change in changes)
                # With one run no test can pass, so no gain would show and no loss has been ruled out.
                tested = disclosed.cohort.manifest.folds > 1
                power = (judged.detectable, overall and "net_benefit" in overall.falls) if tested else (None, None)
                risks = *figures(judged, RISK_DIFFERENCES), *figures(overall, COHORT_DIFFERENCES)
                rows.append((*start, *figures(judged, DIFFERENCES), *power, *risks, group in disclosed.targets, model))
    types = {"method target verdict": str, "events": int, "more_caught more_than_control more_false_alarms": float}
    types |= headers(DIFFERENCES) | {"detectable": int, "lowers_net_benefit": bool}
    return _frame(
        disclosed, rows, types | headers(RISK_DIFFERENCES) | headers(COHORT_DIFFERENCES) | {"is_target": bool}
    )


def thresholds(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = []
    for (model, method, target), by_threshold in disclosed.by_threshold.items():
        for threshold, cells in by_threshold.items():
            for group, cell in cells.items():
                figures = (cell.values[name] for name in THRESHOLD_METRICS)
                rows.append((method, target, group.attribute, group.label, threshold, *figures, model))
    types = {"method target attribute group": str, "threshold sensitivity specificity ppv flag_rate net_benefit": float}
    return _frame(disclosed, rows, types)


def alerts(disclosed: DisclosedResults) -> pl.DataFrame:
    """A method with targets is given as it is deployed, with each patient under their own model."""
    cells = []
    for model, method in product(disclosed.models, disclosed.applicable):
        result = disclosed.result(method, EVERYONE, model)
        cells += [(model, method, cell.alerts) for cell in (result.cells.values() if result else ()) if cell.alerts]
    return alerts_of(disclosed.study, cells)


def alerts_of(study: Study, cells: Sequence[tuple[str, str, DisclosedMetrics]]) -> pl.DataFrame:
    """Each cell comes after its model and its method."""
    rows = []
    for model, method, cell in cells:
        for metric, value in cell.values.items():
            ends = *cell.intervals.get(metric, (None, None)), *cell.bounds.get(metric, (None, None))
            rows.append((method, cell.group.attribute, cell.group.label, metric, value, *ends, model))
    return _frame(study, rows, {"method attribute group metric": str, "value low high at_least at_most": float})


def predictors(disclosed: DisclosedResults) -> pl.DataFrame:
    """A paper's Table 1. It is the same under every model of a grid."""
    found, rows = disclosed.predictors, []
    for line in found.lines:
        for group, cell in line.by_group.items():
            start = line.predictor, MISSING if line.level is None else line.level, group.attribute, group.label
            rows.append(
                (*start, found.patients[group], cell.patients, cell.share, *(cell.quartiles or NO_ESTIMATE), "")
            )
    types = {"predictor level attribute group": str, "n patients": int, "share q1 median q3": float}
    return _frame(disclosed, rows, types).drop("model", strict=False)


def comparisons(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = []
    for pair, (group, cell) in product(disclosed.pairs, disclosed.original.items()):
        changes, start = disclosed.paired(pair, group)[0], (pair.second, pair.first, group.attribute, group.label)
        rows += [(*start, metric, *changes.get(metric, NO_ESTIMATE), "") for metric in cell.values]
    return _frame(disclosed, rows, {"method against attribute group metric": str, "difference low high": float})


def curves(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = [
        (method, target, group.attribute, group.label, *calibration, *decision, model)
        for (model, method, target), result in disclosed.results.items()
        for group, cell in result.cells.items()
        if cell.values["brier"] is not None
        for calibration, decision in zip(*cell.curves, strict=False)
    ]
    types = {"method target attribute group": str, "risk event_rate threshold net_benefit": float}
    return _frame(disclosed, rows, types)


def selection(disclosed: DisclosedResults) -> pl.DataFrame:
    rows: list[Sequence[object]] = []
    for (model, method, target), result in disclosed.results.items():
        if result.not_applicable:
            rows.append((method, target, *[None] * 4, f"not applicable, because {result.not_applicable}", model))
        for choice in result.choices:
            rows.append((method, target, choice.fold, choice.units, choice.epoch, choice.threshold, choice.note, model))
    types = {"method target": str, "fold units epoch": int, "threshold": float, "note": str}
    return _frame(disclosed, rows, types).fill_nan(None)


def disparity(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = []
    for key in product(disclosed.models, disclosed.applicable, disclosed.disparity_groups, DISPARITY_METRICS):
        model, method, attribute, metric = key
        ratio, *extremes = analyses.disparity(disclosed, *key)
        labels = (group.label if group else None for group in extremes)
        chance = analyses.chance_disparity(disclosed, *key) if ratio else (None, None)
        groups = len(disclosed.disparity_groups[attribute])
        rows.append((method, attribute, metric, ratio, *chance, groups, *labels, model))
    types = {"method attribute metric": str, "ratio chance_median chance_95": float, "groups": int}
    return _frame(disclosed, rows, types | {"highest lowest": str})


def importance(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = []
    for found in disclosed.explanations:
        for variable in found.variables:
            values = (None, None) if found.withheld else (variable.shap_sum, variable.shap_avg)
            rows.append((found.method, found.target, found.population, variable.variable, *values, found.model))
    return _frame(disclosed, rows, {"method target population variable": str, "shap_sum shap_avg": float})


def candidates(disclosed: DisclosedResults) -> pl.DataFrame:
    rows = [
        (method, target, candidate.fold, candidate.units, epoch, *figures, model)
        for (model, method, target), result in disclosed.results.items()
        for candidate in result.candidates
        for epoch, figures in candidate.history.items()
    ]
    types = {"method target": str, "fold units epoch": int, "threshold balanced_accuracy pr_c1": float}
    return _frame(disclosed, rows, types)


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

    def add(self, evaluation: Evaluation, predictions: Predictions) -> None:
        table = self._rows.with_columns(
            method=pl.lit(evaluation.method),
            target=pl.lit(evaluation.target or None, pl.String),
            outcome=self._outcome,
            weight=self._weight,
            score=predictions.score,
            risk=predictions.risk,
            flagged=predictions.flagged,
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
