"""`check`, `predict` and `load_model`, against short scripts. Commands are timed with their start-up on both sides."""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import by_hand
import equiprog
from measuring import Cost, apart, command_cost, cost, fastest
from rows import Row, Setting
from shapes import BRIEF, LONG, SMALL, WIDE, Shape
from tests.helpers.environment import EQUIPROG

BY_HAND = sys.executable, by_hand.__file__
PIPELINE = "a pickled scikit-learn pipeline"


def check_rows(setting: Setting) -> Iterator[Row]:
    for shape in SMALL, LONG.at(setting), WIDE.at(setting):
        study = shape.study(setting.folder)
        ours = command_cost(EQUIPROG, "check", study, repeats=2)
        peer = command_cost(*BY_HAND, "check", study.with_name("data.csv"), repeats=2)
        yield Row(
            "`check`", str(shape), ours, "polars and scikit-learn: groups, folds, each column's ROC", peer.seconds
        )


def loaded_cost(model: Path, shape: Shape) -> Cost:
    table = shape.table()
    equiprog.load_model(model).predict(table.head(10))
    return cost(lambda: equiprog.load_model(model).predict(table))


def predict_rows(setting: Setting) -> Iterator[Row]:
    folder = setting.folder
    model, pickled, data, out = (folder / name for name in ("model", "model.pickle", "data.csv", "risks.csv"))
    for trained, *larger in (SMALL, LONG.at(setting)), (WIDE.at(setting),):
        command_cost(EQUIPROG, "run", trained.study(folder, **BRIEF), "--out", folder / "results")
        command_cost(EQUIPROG, "export", folder / "results", "--method", "original", "--out", model)
        pickled.write_bytes(pickle.dumps(by_hand.fit(trained.table())))
        for shape in trained, *larger:
            shape.table().write_csv(data)
            ours = command_cost(EQUIPROG, "predict", model, data, "--out", out, repeats=2)
            peer = command_cost(*BY_HAND, "predict", pickled, data, out, repeats=2)
            yield Row("`predict`", str(shape), ours, f"polars and {PIPELINE}", peer.seconds)
            table = by_hand.read(str(data))
            seconds = fastest(lambda: by_hand.risks_of(pickled, table))  # noqa: B023
            yield Row("`load_model().predict`", str(shape), apart(loaded_cost, model, shape), PIPELINE, seconds)


SUPPLIERS = {"check": check_rows, "predict": predict_rows}
