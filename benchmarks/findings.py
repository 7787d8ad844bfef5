"""How often findings are false or are missed, and how often confidence intervals cover. Seeded counts, not timings."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import yaml

import equiprog
from benchmarks.harness import print_table
from benchmarks.studies import report_job
from equiprog.arrays import Floats, Mask
from equiprog.data.cohort.targets import resolve_targets
from equiprog.evaluation.calibration import calibration_line
from equiprog.evaluation.metrics import all_metrics, tally
from tests.helpers import simulated_audits as simulated
from tests.helpers.environment import REAL_DATA, ROOT
from tests.helpers.pages import section, text_of

STUDIES = 100
DIABETES = REAL_DATA / "diabetes130" / "dataset_diabetes.zip"
# Events, non-events and the true AUC.
COVERED = (20, 200, 0.95), (20, 2000, 0.95), (20, 200, 0.99), (20, 200, 0.75), (10, 100, 0.9), (200, 1000, 0.85)
BOUNDED = "roc", "average_precision", "pr_c1", "f1_c1", "mcc", "brier", "net_benefit", "observed_expected"


def false_findings(groups: list[list[str]]) -> list[int]:
    """Given each run's groups with a finding: the runs, those that name a group, and those that name the cohort."""
    return [len(groups), sum(bool(set(found) - {"all"}) for found in groups), sum("all" in found for found in groups)]


def null_rows(first: int) -> Iterator[list[object]]:
    for place, (name, shape) in enumerate(simulated.NULLS.items()):
        tables = (simulated.null_scores(first + 50 * place + run, **shape) for run in range(50))
        # In one design a patient's rows are all alike, on purpose.
        audits = (simulated.audited(table, accept=["repeated-rows"]) for table in tables)
        yield [name, *false_findings([audit.findings["group"].to_list() for audit in audits])]


def case_rows(first: int) -> Iterator[list[object]]:
    for name, (scores, kind) in simulated.CASES.items():
        found = [simulated.audited(scores(seed)).findings for seed in range(first, first + 100)]
        yield [name, len(found), sum(len(frame.filter(group="group=failed", kind=kind)) > 0 for frame in found)]


def study_rows(first: int) -> Iterator[list[object]]:
    study = {"outcome": "died", "groups": ["race", "sex"], "methods": [], "explain": False, "protocol": {"folds": 5}}
    for model, blind in product(("logistic", "mlp"), (["race", "sex"], [])):
        counts = np.zeros(4, np.int64)
        for seed in range(first, first + STUDIES):
            table = simulated.null_scores(seed, rows=3000)
            with TemporaryDirectory() as out:
                keys, data = study | {"model": model, "group_blind": blind}, table.drop("patient", "risk")
                found = equiprog.run_study(keys, out, data=data).findings.filter(pl.col("group") != "all")
                named, false = found["named"].to_numpy(), are_false(found, Path(out), table["risk"].to_numpy())
            counts += [kind.any() for kind in (named, named & false, ~named, ~named & false)]
        yield [model, not blind, STUDIES, *counts]


def are_false(findings: pl.DataFrame, results: Path, true_risks: Floats) -> Mask:
    """A fitted model has faults of its own. A finding is false if under a third of its gap is there in truth."""
    job, workspace = report_job(results)
    cohort, predictions = workspace.cohort(job.cohort), workspace.evaluation(job.evaluations[0])[1]
    truth = true_risks[cohort.row[predictions.row]]

    def true_value(metric: str, rows: Mask) -> float:
        """Each patient counts as an event by their true risk, and as none by the rest."""
        outcome, weight = np.repeat([True, False], rows.sum()), np.append(truth[rows], 1 - truth[rows])
        risk, flagged = np.tile(predictions.risk[rows], 2), np.tile(predictions.flagged[rows], 2)
        if metric == "calibration_slope":
            return calibration_line(tally(risk, outcome, weight)).slope
        if metric == "observed_expected":
            return truth[rows].sum() / predictions.risk[rows].sum()
        metrics = all_metrics(outcome, risk, flagged, weight)
        return 1 - metrics["recall_c0"] if metric == "false_alarm_rate" else metrics[metric]

    false = []
    for name, metric, gap in findings.select("group", "metric", "gap").rows():
        members = cohort.members(resolve_targets(cohort, [name])[0])[predictions.row]
        false.append((true_value(metric, members) - true_value(metric, ~members)) / gap < 1 / 3)
    return np.array(false, np.bool_)


def diabetes_rows(first: int) -> Iterator[list[object]]:
    if not DIABETES.exists():
        return
    study = yaml.safe_load((ROOT / "examples" / "diabetes130.yaml").read_text())
    study |= {"methods": [], "model": "logistic", "explain": False, "protocol": {"folds": 3}, "seed": first}
    study["data"] |= {"path": str(DIABETES)}
    del study["labels"]
    with TemporaryDirectory() as out:
        results = equiprog.run_study(study, out)
        page, found = (results.folder / "private" / "report.html").read_text(), results.findings
    coloured, summary = simulated.coloured_cells(page), text_of(section(page, "findings").split("<table")[0])
    # The page writes a band of age out.
    bands = {f"age=[{age}-{age + 10})": f"age={age} to {age + 9}" for age in range(0, 100, 10)}
    found = found.with_columns(found["group"].replace(bands))
    for group in dict.fromkeys([*found["group"], *coloured]):
        kinds = found.filter(group=group).select("kind", "explained_by_case_mix").rows()
        listed = ", ".join(f"{kind} (case mix)" if explained else kind for kind, explained in kinds)
        yield [group, listed, group.replace("=", ": ") in summary, ", ".join(sorted(coloured.get(group, ())))]


def coverage_rows(first: int) -> Iterator[list[object]]:
    for events, non_events, auc in COVERED:
        shares = simulated.coverage(events, non_events, auc, sets=1000, seed=first)
        yield [events, non_events, auc, *(f"{shares[name]:.1%}" for name in BOUNDED)]


TABLES = {
    "null": (["No true difference", "Audits", "With a group finding", "With a cohort finding"], null_rows),
    "cases": (["True difference", "Audits", "Found"], case_rows),
    "studies": (
        ["Model", "Reads the groups", "Studies", "With a group finding", "A false one", "With a rule", "A false one"],
        study_rows,
    ),
    "diabetes": (["Group", "Findings", "In the summary", "Coloured"], diabetes_rows),
    "coverage": (["Events", "Non-events", "AUC", *BOUNDED], coverage_rows),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--first-seed", type=int, default=5000)
    options = parser.parse_args()
    for header, rows in (TABLES[name] for name in options.tables):
        print_table(header, rows(options.first_seed))
