"""Whole DP studies and their reports. The peer is charged for training the same networks, and for nothing else."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Context, Cost, Peer, Row, command_cost, cost, fastest
from benchmarks.inputs import BRIEF, DP_ALONE, LONG, ONE_SPLIT, SMALL, STUDY, WIDE, Shape
from equiprog import run_study
from equiprog.pipeline.jobs import PreprocessJob, ReportJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import assemble
from equiprog.pipeline.workspace import Workspace
from equiprog.store.directory import DirectoryStore
from tests.helpers.environment import EQUIPROG
from tests.helpers.tables import SEER_ROWS, SEER_STUDY, seer_sized_table, support2_study, write_study

PEER_ROWS = 4000
THREE_FOLDS = {"protocol": {"folds": 3}}
ONE_FOLD_OF_TEN = ONE_SPLIT | {"split": [0.8, 0.1, 0.1]}
# As many as the default study of SUPPORT2 has. Each is a tenth of the rows.
SIX_TARGETS = [f"code_1=level {level}" for level in range(6)]


def report_job(results: Path) -> tuple[ReportJob, Workspace]:
    job = ResultsFolder(results).job()
    return job, Workspace(DirectoryStore(results / "private" / "store"))


def study_row(interface: str, label: object, ours: Cost, results: Path, goal: float = 2) -> Row:
    from benchmarks.networks import mlp_peer

    job, workspace = report_job(results)
    cohort, study = workspace.cohort(job.cohort), job.study
    plan = plan_study(study, PreprocessJob(checksum=job.checksum, settings=study.cohort_settings()), cohort)
    samples_seen, training = list(plan.experiments.values()), cohort.training(0)  # by each network, in all its epochs
    sample = training.take(np.arange(PEER_ROWS) % len(training.rows))
    seconds, name = mlp_peer(study.models[""], cohort.inputs(0), sample, sum(samples_seen))
    return Row(interface, f"{label}; {len(samples_seen)} networks", ours, Peer(seconds, f"training in {name}"), goal)


def write_report(results: Path) -> None:
    assemble(*report_job(results))


def plain_report(results: Path) -> Peer:
    """As many charts as the private page has, each three points with error bars; and the same files' tables."""
    from matplotlib.figure import Figure

    charts = (results / "private" / "report.html").read_text().count("</svg>")
    tables = [pl.read_csv(path, infer_schema=False) for path in results.rglob("*.csv")]
    predictions = pl.read_parquet(results / "private" / "predictions.parquet")

    def write() -> None:
        for _ in range(charts):
            figure = Figure()
            figure.subplots().errorbar([0.6, 0.7, 0.8], ["a", "b", "c"], xerr=0.05, fmt="o")
            figure.savefig(io.StringIO(), format="svg")
        for table in tables:
            table.write_csv()
        predictions.write_parquet(io.BytesIO())

    return Peer(fastest(write), "Matplotlib and polars")


def compile_kernels(folder: Path) -> None:
    """All but a user's first study finds them compiled."""
    command_cost(EQUIPROG, "run", SMALL.study(folder, **BRIEF), "--out", folder / "first")


def dp_rows(context: Context) -> Iterator[Row]:
    folder, rows = context.folder, context.sized(SEER_ROWS, 2000)
    compile_kernels(folder)
    support2 = support2_study(folder, **DP_ALONE, **(BRIEF if context.scale < 1 else {}))
    seer_sized_table(rows).write_parquet(folder / SEER_STUDY["data"])
    short = {"units": [1, 20], "targets": ["race=level 4"], "model": {"epochs": 2}}
    seer = write_study(folder / "seer.yaml", SEER_STUDY | DP_ALONE | short)
    for label, study, goal in ("SUPPORT2", support2, 25), (f"SEER-sized, {rows:,} rows, 2 epochs", seer, 2):
        ours = command_cost(EQUIPROG, "run", study, "--out", folder / study.stem, "--workers", "1")
        yield study_row("`run`, DP alone", label, ours, folder / study.stem, goal)


def large_dp_rows(context: Context) -> Iterator[Row]:
    """One fold of the default study's ten. It still pays in full for start-up, reading and the report."""
    folder, shape = context.folder, Shape(300_000, 11, 6).scaled(context)
    compile_kernels(folder)
    study = shape.study(folder, groups=["code_0", "code_1"], targets=SIX_TARGETS, protocol=ONE_FOLD_OF_TEN)
    ours = command_cost(EQUIPROG, "run", study, "--out", folder / "results", "--workers", "1")
    yield study_row("`run`, DP alone", f"{shape}; one fold of ten", ours, folder / "results", goal=120)


def run_rows(context: Context) -> Iterator[Row]:
    compile_kernels(context.folder)
    studies = {SMALL: {}, LONG: BRIEF | {"model": {"epochs": 10}}, WIDE: THREE_FOLDS}
    for number, (shape, changes) in enumerate(studies.items()):
        shape, results = shape.scaled(context), context.folder / str(number)
        command = EQUIPROG, "run", shape.study(context.folder, **changes), "--out", results
        first, again = command_cost(*command), command_cost(*command, repeats=2)
        row = study_row("`run`", shape, first, results)
        yield row
        yield Row("`run`, once finished", row.input, again, Peer(first.seconds, "its first run"), goal=10)
        # Once and with no warm-up, as in a study, which finds no template compiled.
        ours = cost(partial(write_report, results), warm_up=results.exists, repeats=1)
        yield Row("the report", row.input, ours, plain_report(results))


def run_study_rows(context: Context) -> Iterator[Row]:
    studies = {SMALL: {}, Shape(50_000, 99, 1).scaled(context): THREE_FOLDS | {"units": [1, 2, 4]}}
    for number, (shape, changes) in enumerate(studies.items()):
        results = context.folder / str(number)
        warm_up = partial(run_study, STUDY | BRIEF, context.folder / f"warm-up-{number}", SMALL.table())
        ours = cost(partial(run_study, STUDY | changes, results, shape.table()), warm_up, repeats=1)
        yield study_row("`run_study`", shape, ours, results)


BENCHMARKS = {"run-dp": dp_rows, "run-dp-large": large_dp_rows, "run": run_rows, "run-study": run_study_rows}
