"""Interfaces on a table and on a tenth of it. Ten times the rows may cost at most twelve times the time and memory.

A fixed cost would hide growth. So each call is timed in a process that has made it once before, and a study draws no
report.
"""

import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl

import equiprog
from benchmarks.harness import MAX_GROWTH, PARITY, Context, Peer, Row, costs, fastest
from benchmarks.inputs import Shape
from equiprog.cli.main import main
from equiprog.exported.model import Model
from tests.helpers.repeated_scores import COLUMNS, ward_scores
from tests.helpers.tables import SEER_STUDY, seer_sized_table, write_study

DATA, CSV = "data.parquet", "data.csv"
NUMBERS, LEVELS = 9, {f"code_{place}": [f"level {level}" for level in range(3 + 7 * place)] for place in range(3)}
FEATURES, GROUPS = [*(f"number_{place}" for place in range(NUMBERS)), *LEVELS], ["code_0", "code_1"]
FOLDS, UNITS, THRESHOLD, HORIZON, SITES, HOSPITALS = 5, [1, 2, 4], 0.2, 60, 8, 200
ROWS_TO_A_DICT = 100  # one patient in so many is also scored from a dict
PIPELINE_TYPES = ["numpy.dtype", "sklearn.compose._column_transformer.make_column_selector"]
FEWEST_ROWS = 2000

STUDY = {"outcome": "died", "groups": GROUPS, "features": FEATURES, "targets": ["code_0=level 2"], "explain": False}
STUDY |= {"protocol": {"folds": FOLDS}}
SCORE = {"score": "risk", "threshold": {"risk": THRESHOLD}}
ESTIMATOR = {"model": {"kind": "estimator", "factory": "tests.helpers.own_models:pipeline"}}
ESTIMATOR |= {"methods": ["dp"], "units": UNITS}
BY_SITE = {"model": "logistic", "methods": [], "protocol": {"kind": "sites", "column": "site"}}
FOLLOW_UP = {"time": "months", "event": "status", "horizon": HORIZON, "positive": [1], "competing": [2]}
THREE_FOLDS = {"protocol": {"folds": 3}}
WEIGHTED = {"outcome": FOLLOW_UP, "weight": "survey", "targets": ["code_0=level 2 & number_1>=0"]}
WEIGHTED |= {"model": "logistic", "methods": ["dp"], "units": UNITS}


def write_patients(folder: Path, rows: int) -> None:
    """Their score misses one of three risk factors, and is too low in one group."""
    random, table = np.random.default_rng(1), Shape(rows, NUMBERS, len(LEVELS)).table()
    logit = -1.6 + 0.6 * (pl.col("number_1") + pl.col("number_2")) - 0.5 * (pl.col("code_0") == "level 2")
    death = np.where(table["died"], 0, HORIZON) + random.uniform(0, HORIZON, rows)
    ends = np.stack([random.exponential(3 * HORIZON, rows), death, random.exponential(10 * HORIZON, rows)])
    table.with_columns(
        risk=1 / (1 + (-logit).exp()),
        months=ends.min(axis=0).round(1) + 0.1,
        status=ends.argmin(axis=0),
        survey=random.lognormal(0, 0.5, rows),
        site=pl.Series([f"site {place}" for place in range(SITES)]).gather(random.integers(SITES, size=rows)),
        hospital=pl.Series(random.integers(HOSPITALS, size=rows)).cast(pl.String),
        date=pl.date(2025, 1, 1) + pl.duration(days=pl.int_range(rows) * 730 // rows),
    ).write_parquet(folder / DATA)


def write_with_model(folder: Path, rows: int) -> None:
    """Later patients, and a model of the same size whatever their number."""
    write_patients(folder, FEWEST_ROWS)
    run_study({"model": "logistic", "methods": []}, folder)
    export("original", folder)
    write_patients(folder, rows)


def write_repeated_scores(folder: Path, rows: int) -> None:
    ward_scores(0, rows // 40, hours=40).write_parquet(folder / DATA)


def write_seer_sized(folder: Path, rows: int) -> None:
    seer_sized_table(rows).write_csv(folder / CSV)
    write_study(folder / "study.yaml", SEER_STUDY | {"data": CSV, "targets": ["race=level 4"]})


def run_study(keys: dict[str, Any], folder: Path) -> None:
    shutil.rmtree(folder / "results", ignore_errors=True)  # or a repeat would find its work done
    with patch("equiprog.pipeline.stages.report.render_files", return_value={}):
        equiprog.run_study(STUDY | keys | {"data": folder / DATA}, folder / "results")


def export(method: str, folder: Path) -> None:
    equiprog.export(folder / "results", folder / "model", method)


@cache
def loaded(folder: Path) -> Model:
    return equiprog.load_model(folder / "model", PIPELINE_TYPES)


def predict(folder: Path) -> None:
    loaded(folder).predict(folder / DATA)


@cache
def some_patients(folder: Path) -> list[dict[str, Any]]:
    table = pl.read_parquet(folder / DATA)
    return table.head(table.height // ROWS_TO_A_DICT).to_dicts()


def predict_dicts(folder: Path) -> None:
    for patient in some_patients(folder):
        loaded(folder).predict(patient)


def audit(options: dict[str, Any], folder: Path) -> object:
    return equiprog.audit(folder / DATA, score="risk", threshold=THRESHOLD, **{"group": GROUPS} | options).metrics


def audit_alerts(folder: Path) -> object:
    found = equiprog.audit(folder / DATA, group="ward", threshold=THRESHOLD, window=12, snooze=6, **COLUMNS)
    return found.metrics, found.alerts


def search(folder: Path) -> None:
    equiprog.search(folder / DATA, "died", "risk", FEATURES)


def validate(folder: Path) -> object:
    return equiprog.validate(folder / "model", folder / DATA, progress=False).metrics


def monitor(folder: Path) -> object:
    return equiprog.monitor(folder / "model", folder / DATA, "date", progress=False).alarms


def command(line: str, folder: Path) -> None:
    with redirect_stdout(io.StringIO()):
        if main([word.format(folder) for word in line.split()]):
            raise RuntimeError(f"`equiprog {line}` failed.")


def init(folder: Path) -> None:
    (folder / "draft.yaml").unlink(missing_ok=True)
    command("init {0}/data.csv --out {0}/draft.yaml", folder)


class ByHand(NamedTuple):
    function: str  # of scaling_by_hand.py, which a timed process must not import
    name: str
    repeats: Callable[[int], int] = lambda rows: 1  # how often it must be called to do the whole job
    goal: float = 2

    def timed(self, folder: Path, rows: int) -> Peer:
        action = partial(getattr(import_module("benchmarks.scaling_by_hand"), self.function), folder)
        return Peer(self.repeats(rows) * fastest(action), self.name)


class Step(NamedTuple):
    interface: str
    action: Callable[[Path], object]
    peer: ByHand | None = None  # without one, the baseline is growth in proportion to the rows
    rows_to_one: int = 1  # of the table's rows, where it reads only some


def step_rows(
    full_rows: int, write: Callable[[Path, int], None], steps: Sequence[Step], context: Context
) -> Iterator[Row]:
    """A step finds in its folder what the earlier steps left there."""
    tenth = context.sized(full_rows // 10, FEWEST_ROWS)
    warm_up, *folders = (context.folder / name for name in ("warm-up", "small", "large"))
    sizes = dict(zip(folders, (tenth, 10 * tenth), strict=True))
    for folder, rows in sizes.items():
        folder.mkdir()
        write(folder, rows)
    shutil.copytree(folders[0], warm_up)
    for interface, action, peer, rows_to_one in steps:
        small, large = costs([partial(action, folder) for folder in folders], partial(action, warm_up))
        labels = [f"{rows // rows_to_one:,} rows" for rows in sizes.values()]
        if peer:
            peers = [peer.timed(folder, rows // rows_to_one) for folder, rows in sizes.items()]
            yield Row(interface, labels[0], small, peers[0], peer.goal)
            yield Row(interface, labels[1], large, peers[1], peer.goal, on_a_tenth=small)
        else:
            in_proportion = Peer(10 * small.seconds, f"ten times that of {labels[0]}")
            yield Row(interface, labels[1], large, in_proportion, round(10 / MAX_GROWTH, 2), on_a_tenth=small)


def same_fits(function: str, library: str) -> ByHand:
    return ByHand(function, f"the same fits in {library}", goal=PARITY)


def bootstrapped(function: str, name: str) -> ByHand:
    return ByHand(function, f"{name}, scaled", lambda rows: 1001)


# Nineteen permutations are the fewest that can hold false rules to 5%.
RESIDUAL_TREES = ByHand("residual_tree", "a tree of the residuals, and 19 permutations, scaled", lambda rows: 20)
ONE_BY_ONE = ByHand("predict_one_patient", "LightGBM, scaled", lambda rows: rows)
AALEN_JOHANSEN = bootstrapped("follow_up_replicate", "statsmodels, 1 metric")
WEIGHTED_METRICS = bootstrapped("weighted_replicate", "scikit-learn, 2 metrics")

REPAIR = [
    Step("`run_study` of a `score`", partial(run_study, SCORE), same_fits("repair_study", "LightGBM")),
    Step("`export` of `boost`, with its card", partial(export, "boost"), same_fits("export_boost", "LightGBM")),
    Step("`predict` of `boost`", predict, ByHand("predict_boost", "LightGBM", goal=PARITY)),
    Step("`predict` of `boost`, by dicts", predict_dicts, ONE_BY_ONE, ROWS_TO_A_DICT),
]
OWN_ESTIMATOR = [
    Step("`run_study` of an `estimator`", partial(run_study, ESTIMATOR), same_fits("estimator_study", "scikit-learn")),
    Step("`export` of an `estimator`", partial(export, "original"), same_fits("export_estimator", "scikit-learn")),
    Step("`predict` of an `estimator`", predict, ByHand("predict_estimator", "the pipeline", goal=PARITY)),
]
AUDITS = [
    Step("`audit()` with follow-up", partial(audit, FOLLOW_UP), AALEN_JOHANSEN),
    Step("`audit()` with weights", partial(audit, {"outcome": "died", "weight": "survey"}), WEIGHTED_METRICS),
    Step(f"`audit()` of {HOSPITALS} hospitals", partial(audit, {"outcome": "died", "group": "hospital"})),
    Step("`search()`", search, RESIDUAL_TREES),
]
ALERTS = [Step("`audit()` of alerts", audit_alerts)]
LATER_PATIENTS = [Step("`validate()`", validate), Step("`monitor()`", monitor)]
DRAFTS = [
    Step("`init`", init, ByHand("describe", "pandas' summary")),
    Step("`check`", partial(command, "check {0}/study.yaml")),
]
STUDIES = [
    Step("`run_study` by `sites`", partial(run_study, BY_SITE), same_fits("sites_study", "scikit-learn")),
    Step("`run_study` with weights, competing events and a rule as its target", partial(run_study, WEIGHTED)),
    Step("`run_study` of `group-dro`", partial(run_study, {"methods": ["group-dro"]} | THREE_FOLDS)),
]
DEFAULT_METHODS = [Step("`run_study` of DP and crossfit", partial(run_study, {"units": UNITS} | THREE_FOLDS))]

BENCHMARKS = {
    "grow-repair": partial(step_rows, 50_000, write_patients, REPAIR),
    "grow-estimator": partial(step_rows, 50_000, write_patients, OWN_ESTIMATOR),
    "grow-audit": partial(step_rows, 300_000, write_patients, AUDITS),
    "grow-alerts": partial(step_rows, 1_000_000, write_repeated_scores, ALERTS),
    "grow-later": partial(step_rows, 300_000, write_with_model, LATER_PATIENTS),
    "grow-draft": partial(step_rows, 100_000, write_seer_sized, DRAFTS),
    "grow-studies": partial(step_rows, 100_000, write_patients, STUDIES),
    "grow-default": partial(step_rows, 50_000, write_patients, DEFAULT_METHODS),
}
