"""Whole DP studies and their reports. The peer is charged for training the same networks, and for nothing else."""

import io
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from equiprog.pipeline.jobs import PreprocessJob, ReportJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.workspace import Workspace
from equiprog.report.files import JOB, PRIVATE
from equiprog.store.directory import DirectoryStore
from equiprog_services import run_study
from measuring import Cost, apart, command_cost, cost, fastest
from rows import Row, Setting
from shapes import BRIEF, LONG, SMALL, STUDY, WIDE, Shape
from tests.helpers.environment import EQUIPROG

PEER = "the faster of scikit-learn and torch, training alone, scaled"
PEER_ROWS = 4000
THREE_FOLDS = {"protocol": {"folds": 3}}


def finished(results: Path) -> tuple[ReportJob, Workspace]:
    workspace = Workspace(DirectoryStore(ResultsFolder(results).store))
    return ReportJob.model_validate_json((results / JOB).read_bytes()), workspace


def peer_training(results: Path) -> tuple[int, float]:
    """How many networks the study trained, and the peer's time for them at its rate on a sample."""
    import torch

    from equiprog.models.mlp.network import initial_weights
    from tests.helpers.peers import TorchNetwork, sklearn_network

    torch.set_flush_denormal(True)
    job, workspace = finished(results)
    cohort, model = workspace.cohort(job.cohort), job.study.models[""]
    plan = plan_study(job.study, PreprocessJob(checksum=job.checksum, settings=job.study.cohort_settings()), cohort)
    rows = np.resize(cohort.training(0).rows, PEER_ROWS)
    matrix, outcome = cohort.inputs(0).dense(rows), cohort.outcome[rows]
    start = initial_weights(matrix.shape[1], model.hidden, np.random.default_rng(0))
    in_torch = TorchNetwork(start, model.learning_rate, model.dropout, fused=True)
    in_sklearn = sklearn_network(model.hidden, model.batch, epochs=1)
    seconds = min(
        fastest(lambda: in_torch.train_in_order(matrix, outcome, np.ones(PEER_ROWS), model.batch)),
        fastest(lambda: in_sklearn.partial_fit(matrix, outcome, classes=[False, True])),
    )
    return len(plan.experiments), seconds / PEER_ROWS * sum(plan.experiments.values())


def report_cost(results: Path) -> Cost:
    """Once, as in a study, which finds no template compiled."""
    from equiprog.pipeline.stages.report import assemble

    return cost(lambda: assemble(*finished(results)), repeats=1)


def plain_report_seconds(results: Path) -> float:
    """As many charts as the private page has, each three points with error bars; and the same files' tables."""
    from matplotlib.figure import Figure

    charts = (results / PRIVATE / "report.html").read_text().count("</svg>")
    tables = [pl.read_csv(path, infer_schema=False) for path in results.rglob("*.csv")]
    predictions = pl.read_parquet(results / PRIVATE / "predictions.parquet")

    def draw() -> None:
        axes = (figure := Figure()).subplots()
        axes.errorbar([0.6, 0.7, 0.8], ["a", "b", "c"], xerr=0.05, fmt="o")
        figure.savefig(io.StringIO(), format="svg")

    def write() -> None:
        for _ in range(charts):
            draw()
        for table in tables:
            table.write_csv()
        predictions.write_parquet(io.BytesIO())

    draw()  # loads the fonts and the SVG writer
    return fastest(write, repeats=1)


def run_rows(setting: Setting) -> Iterator[Row]:
    # Leaves the kernels compiled, as all but a user's first study finds them.
    command_cost(EQUIPROG, "run", SMALL.study(setting.folder, **BRIEF), "--out", setting.folder / "first")
    long_study = BRIEF | {"model": {"epochs": 10}}
    for place, (shape, size) in enumerate(
        [(SMALL, {}), (LONG.at(setting), long_study), (WIDE.at(setting), THREE_FOLDS)]
    ):
        results = setting.folder / str(place)
        command = EQUIPROG, "run", shape.study(setting.folder, **size), "--out", results
        first, again = command_cost(*command), command_cost(*command, repeats=2)
        models, seconds = apart(peer_training, results)
        given = f"{shape}; {models} networks"
        yield Row("`run`", given, first, PEER, seconds)
        yield Row("`run`, once finished", given, again, "its first run", first.seconds, goal=10)
        ours, seconds = apart(report_cost, results), apart(plain_report_seconds, results)
        yield Row("the report", given, ours, "matplotlib and polars: as many charts, the same files", seconds)


def run_study_cost(shape: Shape, study: dict[str, object], results: Path) -> Cost:
    table = shape.table()
    run_study(study | BRIEF, results, SMALL.table())
    shutil.rmtree(results)
    return cost(lambda: run_study(study, results, table), repeats=1)


def run_study_rows(setting: Setting) -> Iterator[Row]:
    larger = Shape(50_000, 99, 1).at(setting), THREE_FOLDS | {"units": [1, 2, 4]}
    for place, (shape, size) in enumerate([(SMALL, {}), larger]):
        ours = apart(run_study_cost, shape, STUDY | size, results := setting.folder / str(place))
        models, seconds = apart(peer_training, results)
        yield Row("`run_study`", f"{shape}; {models} networks", ours, PEER, seconds)


SUPPLIERS = {"run": run_rows, "run-study": run_study_rows}
