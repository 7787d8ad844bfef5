"""Gradient-boosted trees, by LightGBM. They read the encoded columns, as every kind does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from equiprog.arrays import Array, Floats
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.explain.explainers import BACKGROUND_SAMPLES, Background, Explainer, dense_matrix
from equiprog.models.base import Epoch, Predictor, TrainingData
from equiprog.models.kind import ModelKind, Rate

# Left to itself, LightGBM times both layouts and takes the faster, which changes the order of its sums.
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbosity": -1}
TREES_PER_EPOCH = 10
# Each node's rows and their outcomes. Scoring needs none of it, and the trees' sizes in bytes go with it.
NODE_STATISTICS = re.compile(r"^(tree_sizes|split_gain|leaf_(weight|count)|internal_(value|weight|count))=.*\n", re.M)
COLUMN_RANGES = re.compile(r"(?<=^feature_infos=).*", re.M)  # each end is one patient's value


@dataclass(frozen=True)
class Trees(Predictor):
    # In LightGBM's own format. Writing it out is slow, and most snapshots are dropped, so it is put off until needed.
    source: str | Callable[[], str]

    @classmethod
    def train(cls, settings: LightGBMSettings, data: TrainingData) -> Iterator[Epoch]:
        import lightgbm

        inputs, training = data.inputs.table, data.training
        parameters = settings.parameters(int(data.init_random.integers(2**31)))
        matrix = inputs.sparse(training.rows, training.blend)
        weight = training.weight.copy()
        dataset = lightgbm.Dataset(matrix, training.outcome, weight=weight, params=parameters)
        booster, held_out = lightgbm.Booster(parameters, dataset), inputs.sparse(data.validation_rows)
        # LightGBM keeps these rows' scores up to date, equal to the bit to those of the stored trees.
        booster.add_valid(dataset.create_valid(held_out, np.zeros(held_out.shape[0]), params=parameters), "validation")
        for first in range(0, settings.trees, TREES_PER_EPOCH):
            if not np.array_equal(weight, training.weight):
                weight = training.weight.copy()
                dataset.set_field("weight", weight)  # `set_weight` would ignore weights that are all 1
                booster.reset_parameter(parameters)  # which makes the objective read them
            for _ in range(min(TREES_PER_EPOCH, settings.trees - first)):
                exhausted = booster.update()
            yield cls.epoch(booster)
            if exhausted:
                break

    @staticmethod
    def epoch(booster: Any) -> Epoch:
        # LightGBM gives the validation rows' scores only to a custom metric.
        ((_, _, scores, *_),) = booster.eval_valid(lambda scores, _: ("scores", scores.copy(), True))
        return Epoch(scores, lambda: Trees(partial(booster.model_to_string, booster.current_iteration())))

    @cached_property
    def text(self) -> str:
        return self.source if isinstance(self.source, str) else self.source()

    @cached_property
    def booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def scores(self, inputs: ModelInputs) -> Floats:
        table, rows = inputs.table, np.arange(len(inputs.table.numbers))
        # For one patient, a sparse matrix takes longer to make than the trees take to read it.
        matrix = table.dense(rows) if len(rows) == 1 else table.sparse(rows)
        return np.asarray(self.booster.predict(matrix, num_threads=1))

    def arrays(self) -> dict[str, Array]:
        return {"trees": np.frombuffer(self.text.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["trees"].tobytes().decode())

    def for_export(self) -> Self:
        text = COLUMN_RANGES.sub(lambda ranges: re.sub(r"\S+", "none", ranges[0]), self.text)
        return replace(self, source=NODE_STATISTICS.sub("", text))

    def explainer(self, background: Background) -> Explainer:
        import shap  # takes seconds, which the other kinds are spared

        samples = dense_matrix(background.inputs)[:BACKGROUND_SAMPLES].astype(np.float64)
        explainer = shap.TreeExplainer(self.booster, samples, model_output="probability")
        # shap compares in single precision. A threshold rounded up would send a row that lies on it the wrong way.
        exact = explainer.model.thresholds  # not public, so pyproject.toml bounds shap's version
        rounded = exact.astype(np.float32)
        exact[:] = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
        return Explainer(background.table_variables, lambda rows, _: explainer.shap_values(dense_matrix(rows)))


class LightGBMSettings(ModelKind):
    rereads_weights = True

    kind: Literal["lightgbm"] = "lightgbm"
    trees: Annotated[int, Field(ge=1, le=100_000)] = 250
    leaves: Annotated[int, Field(ge=2, le=4096)] = 15
    min_leaf: Annotated[int, Field(ge=1, le=1_000_000)] = 20
    learning_rate: Rate = 0.05
    column_share: Rate = 1.0  # that each tree may split on
    penalty: Annotated[float, Field(ge=0, le=1e6)] = 0.0  # ridge, on the leaves' values
    bins: Annotated[int, Field(ge=2, le=65_535)] = 255

    @staticmethod
    def predictor() -> type[Predictor]:
        return Trees

    def parameters(self, seed: int) -> dict[str, Any]:
        """In LightGBM's own names."""
        return REPEATABLE | {
            "objective": "binary",
            "metric": "none",
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "learning_rate": self.learning_rate,
            "feature_fraction": self.column_share,
            "lambda_l2": self.penalty,
            "max_bin": self.bins,
            "seed": seed,
        }

    @property
    def cost_per_row(self) -> int:
        return max(1, self.trees // 2)

    @property
    def description(self) -> str:
        return (
            f"Gradient boosting (LightGBM, rate {self.learning_rate}) of up to {self.trees} trees with {self.leaves} "
            f"leaves. Validation rows chose the number of trees, in epochs of {TREES_PER_EPOCH}."
        )
