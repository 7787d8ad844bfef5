"""Commands and Python's calls, against by_hand.py and Fairlearn. Commands include their start-up on both sides."""

import pickle
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

import equiprog
from benchmarks import by_hand
from benchmarks.harness import PARITY, REPEATS, Context, Cost, Peer, Row, command_cost, cost, fastest, fastest_peer
from benchmarks.inputs import BRIEF, LONG, SMALL, WIDE, Shape
from tests.helpers.environment import EQUIPROG
from tests.helpers.scores import fairlearn_frame, simulated_scores

THRESHOLD, PATIENTS = 0.3, 100
BOOTSTRAP_SAMPLES, PEER_BOOTSTRAP_SAMPLES, PEER_ROWS = 1000, 4, 50_000
UNITS, TARGET = (1, 2, 4), {"code_0": 2}


loaded = cache(equiprog.load_model)


def script(name: str, *arguments: str | Path) -> Peer:
    return Peer(command_cost(sys.executable, by_hand.__file__, *arguments, repeats=2).seconds, name)


def start_up_row(interface: str, label: str, ours: Cost) -> Row:
    pandas = command_cost(sys.executable, "-c", "import pandas", repeats=REPEATS)
    return Row(interface, label, ours, Peer(pandas.seconds, "`import pandas`"), goal=0.5)


def help_rows(context: Context) -> Iterator[Row]:
    yield start_up_row("`--help`", "", command_cost(EQUIPROG, "--help", repeats=REPEATS))


def check_rows(context: Context) -> Iterator[Row]:
    for shape in SMALL, LONG.scaled(context), WIDE.scaled(context):
        ours = command_cost(EQUIPROG, "check", shape.study(context.folder), repeats=2)
        yield Row("`check`", str(shape), ours, script("polars and scikit-learn", "check", context.folder / "data.csv"))


def load_and_predict(model: Path, table: pl.DataFrame) -> None:
    equiprog.load_model(model).predict(table)


def predict_rows(context: Context) -> Iterator[Row]:
    folder, wide = context.folder, WIDE.scaled(context)
    model, pickled, data, out = (folder / name for name in ("model", "model.pickle", "data.csv", "risks.csv"))
    for trained_on, shapes in (SMALL, [SMALL, LONG.scaled(context)]), (wide, [wide]):
        command_cost(EQUIPROG, "run", trained_on.study(folder, **BRIEF), "--out", folder / "results")
        command_cost(EQUIPROG, "export", folder / "results", "--method", "original", "--out", model)
        pickled.write_bytes(pickle.dumps(by_hand.fit_pipeline(trained_on.table())))
        for shape in shapes:
            table = shape.table()
            table.write_csv(data)
            ours = command_cost(EQUIPROG, "predict", model, data, "--out", folder / "ours.csv", repeats=2)
            yield Row("`predict`", str(shape), ours, script("polars and a pipeline", "predict", pickled, data, out))
            peer = fastest_peer({"a pipeline": partial(by_hand.risks, pickled, by_hand.read(data))})
            yield Row("`load_model().predict`", str(shape), cost(partial(load_and_predict, model, table)), peer)


def predict_each(model: Path, patients: list[dict[str, Any]]) -> None:
    predict = loaded(model).predict
    for patient in patients:
        predict(patient)


def one_patient_rows(context: Context) -> Iterator[Row]:
    """Both sides have their model loaded, and are given each patient as a dict."""
    import pandas as pd

    folder = context.folder
    for shape, methods in (SMALL, ["original"]), (Shape(5000, 24, 6).scaled(context), ["original", "crossfit"]):
        results, table = folder / "results", shape.table()
        command_cost(EQUIPROG, "run", shape.study(folder, **BRIEF, methods=methods), "--out", results)
        (pipeline, calibration), patients = by_hand.fit_pipeline(table), table.head(PATIENTS).to_dicts()
        frames = {
            "a pipeline, by polars": partial(pl.DataFrame, schema=table.schema),
            "a pipeline, by pandas": pd.DataFrame,
        }

        def by_pipeline(frame: Any, steps: Any = (pipeline, calibration), patients: Any = patients) -> None:
            for patient in patients:
                steps[1].predict(steps[0].predict_proba(frame([patient]))[:, 1])

        peer = fastest_peer({name: partial(by_pipeline, frame) for name, frame in frames.items()})
        for method in methods:
            command_cost(EQUIPROG, "export", results, "--method", method, "--out", folder / method)
            ours, columns = cost(partial(predict_each, folder / method, patients)), shape.numeric + shape.categorical
            yield Row("`predict` of a dict", f"{PATIENTS} patients, {columns} columns, `{method}`", ours, peer)


def audit_metrics(table: pl.DataFrame) -> pl.DataFrame:
    return equiprog.audit(table, "died", "risk", "race", threshold=THRESHOLD).metrics


def fairlearn(rows: int, start_up: float = 0) -> Peer:
    """Its pass over the observed rows counts as one more bootstrap sample."""
    table = simulated_scores(min(rows, PEER_ROWS))
    ours = {(group, name): value for group, name, value in audit_metrics(table)["group", "metric", "value"].rows()}
    frame = partial(fairlearn_frame, table, "race", THRESHOLD, ("recall_c1", "recall_c0", "precision_c1", "roc"))
    if any(abs(ours[key] - value) > 1e-9 for key, value in frame().by_group.stack().items()):
        raise RuntimeError("The audit and Fairlearn disagree.")
    seconds = fastest(partial(frame, n_boot=PEER_BOOTSTRAP_SAMPLES, ci_quantiles=[0.025, 0.975], random_state=0))
    seconds *= (BOOTSTRAP_SAMPLES + 1) / (PEER_BOOTSTRAP_SAMPLES + 1) * rows / table.height
    return Peer(start_up + seconds, "Fairlearn, 4 metrics of the 18, scaled")


def audit_rows(context: Context) -> Iterator[Row]:
    for rows in 500, context.sized(100_000, 600):
        yield Row("`audit()`", f"{rows:,} rows", cost(partial(audit_metrics, simulated_scores(rows))), fairlearn(rows))
    file, options = context.folder / "scores.csv", f"--outcome died --score risk --group race --threshold {THRESHOLD}"
    start_up = command_cost(sys.executable, "-c", "import fairlearn.metrics").seconds
    for rows in 500, context.sized(2_000_000, 600):
        simulated_scores(rows).write_csv(file)
        ours = command_cost(EQUIPROG, "audit", file, *options.split(), "--out", context.folder / "results")
        yield Row("`audit`", f"{rows:,} rows", ours, fairlearn(rows, start_up))


def estimator_rows(context: Context) -> Iterator[Row]:
    """On pandas frames of numbers, which every scikit-learn classifier takes."""
    from imblearn.over_sampling import RandomOverSampler

    for shape in SMALL, LONG.scaled(context), WIDE.scaled(context):
        table = shape.table().fill_null(0).with_columns(pl.col(pl.String).rank("dense") - 1)
        X, y = table.drop("died").to_pandas(), table["died"].to_numpy()

        resample = partial(equiprog.DoublePrioritizedSampler(TARGET, units=4).fit_resample, X, y)
        oversample = partial(RandomOverSampler(sampling_strategy={1: int(resample()[1].sum())}).fit_resample, X, y)
        peer = fastest_peer({"RandomOverSampler, with as many copies": oversample})
        yield Row("`DoublePrioritizedSampler`", str(shape), cost(resample), peer, PARITY)

        classifier = equiprog.DoublePrioritizedClassifier(targets=[TARGET], units=UNITS, random_state=0)
        peer = fastest_peer({"the same logistic fits in scikit-learn": partial(by_hand.fit_dp, X, y, TARGET, UNITS)})
        yield Row("`DoublePrioritizedClassifier`", str(shape), cost(partial(classifier.fit, X, y)), peer, PARITY)


BENCHMARKS = {
    "help": help_rows,
    "check": check_rows,
    "predict": predict_rows,
    "one-patient": one_patient_rows,
    "audit": audit_rows,
    "estimators": estimator_rows,
}
