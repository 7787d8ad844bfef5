"""The `model` of a study: one model's settings, or a grid of them."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field

from equiprog.errors import InputError, suggestion
from equiprog.settings import Settings, Several

LARGEST_GRID = 200
TREES_PER_EPOCH = 10

Rate = Annotated[float, Field(gt=0, le=1)]
Widths = Annotated[Several[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=64)]


class Mlp(Settings):
    kind: Literal["mlp"] = "mlp"
    hidden: Widths = (20, 20)
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 25
    batch: Annotated[int, Field(ge=1, le=65_536)] = 20
    learning_rate: Rate = 0.001

    @property
    def visits_per_row(self) -> int:
        """Roughly what training costs, in passes of a row of 80 inputs through the paper's network."""
        weights = sum(fan_in * width for fan_in, width in pairwise([80, *self.hidden]))
        return max(1, round(self.epochs * weights / (80 * 20 + 20 * 20)))

    @property
    def description(self) -> str:
        return (
            f"A neural network with hidden layers of {', '.join(map(str, self.hidden))} units and dropout "
            f"{self.dropout}, trained with Adam (rate {self.learning_rate}) for {self.epochs} epochs in batches of "
            f"{self.batch}. Validation rows chose the epoch."
        )


class Lstm(Settings):
    kind: Literal["lstm"] = "lstm"
    hidden: Annotated[Several[Annotated[int, Field(ge=1, le=1024)]], Field(min_length=1, max_length=16)] = (16, 16)
    bidirectional: bool | None = None  # of the layers before the last; unset, it is on unless the task is hourly
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 50
    patience: Annotated[int, Field(ge=1, le=10_000)] = 10
    batch: Annotated[int, Field(ge=1, le=1024)] = 8
    learning_rate: Rate = 0.001

    @property
    def visits_per_row(self) -> int:
        """For each hour that is read, if training does not stop early."""
        weights = sum(4 * (fan_in + width) * width for fan_in, width in pairwise([80, *self.hidden]))
        return max(1, round(self.epochs * (weights / 5000 + 0.5)))

    @property
    def description(self) -> str:
        both = len(self.hidden) > 1 and self.bidirectional is not False
        directions = " With one label per stay, the layers before the last read in both directions." * both
        return (
            f"An LSTM with layers of {', '.join(map(str, self.hidden))} units and dropout {self.dropout}, trained "
            f"with Adam (rate {self.learning_rate}) in batches of {self.batch} stays, for {self.epochs} epochs or "
            f"until validation loss had not fallen for {self.patience}.{directions} Validation rows chose the epoch."
        )


class Logistic(Settings):
    kind: Literal["logistic"] = "logistic"
    penalty: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0

    @property
    def visits_per_row(self) -> int:
        return 3

    @property
    def description(self) -> str:
        return f"Logistic regression with a ridge penalty of {self.penalty:g}."


class LightGbm(Settings):
    kind: Literal["lightgbm"] = "lightgbm"
    trees: Annotated[int, Field(ge=1, le=100_000)] = 250
    leaves: Annotated[int, Field(ge=2, le=4096)] = 15
    min_leaf: Annotated[int, Field(ge=1, le=1_000_000)] = 20
    learning_rate: Rate = 0.05
    column_share: Rate = 1.0  # that each tree may split on
    penalty: Annotated[float, Field(ge=0, le=1e6)] = 0.0  # ridge, on the leaves' values
    bins: Annotated[int, Field(ge=2, le=65_535)] = 255

    @property
    def visits_per_row(self) -> int:
        return max(1, self.trees // 2)

    @property
    def description(self) -> str:
        return (
            f"Gradient boosting (LightGBM, rate {self.learning_rate}) of up to {self.trees} trees with {self.leaves} "
            f"leaves. Validation rows chose the number of trees, in epochs of {TREES_PER_EPOCH}."
        )


Model: TypeAlias = Mlp | Lstm | Logistic | LightGbm
_BY_KIND: dict[str, type[Model]] = {kind().kind: kind for kind in get_args(Model)}


def read_grid(given: Any) -> Model | tuple[Model, ...]:
    """A list of models is a grid, and so is a model with a list of values for any of its settings."""
    models: dict[Model, None] = {}
    for entry in given if isinstance(given, list | tuple) else [given]:
        models |= dict.fromkeys(_combinations(entry))
    _require_size(len(models))
    return tuple(models) if len(models) > 1 else next(iter(models))


def _combinations(entry: Any) -> Iterator[Model]:
    settings = {"kind": entry} if isinstance(entry, str) else entry
    if not isinstance(settings, dict | Settings):
        raise ValueError("Write a kind, such as `mlp`, or settings, such as {kind: mlp, epochs: 25}.")
    options = {name: _options(name, value) for name, value in dict(settings).items()}
    _require_size(math.prod(map(len, options.values())))
    for values in product(*options.values()):
        chosen = dict(zip(options, values, strict=True))
        if (kind := str(chosen.get("kind", "mlp"))) not in _BY_KIND:
            raise ValueError(f"Unknown kind {kind!r}. {suggestion(kind, _BY_KIND)}")
        yield _BY_KIND[kind].model_validate(chosen)


def _options(name: str, value: Any) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        return [value]
    # One network's `hidden` is a list already.
    return [value] if name == "hidden" and not any(isinstance(own, list | tuple) for own in value) else value


def _require_size(models: int) -> None:
    if not models:
        raise ValueError("A list here is empty. Give it a value, or leave it out.")
    if models > LARGEST_GRID:
        raise ValueError(f"A grid may hold {LARGEST_GRID} models at most. List fewer values.")


def labelled(grid: Sequence[Model]) -> dict[str, Model]:
    """A label names what sets a model apart in its grid, such as "hidden 5×30, dropout 0.2"."""

    def label(model: Model) -> str:
        alike = [other for other in grid if other.kind == model.kind]
        own = [f"{name} {_shown(value)}" for name, value in model if any(vars(one)[name] != value for one in alike)]
        return ", ".join(own if len(alike) == len(grid) else [model.kind, *own])

    return {label(model): model for model in grid}


def _shown(value: Any) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return f"{len(value)}×{value[0]}" if len(set(value)) == 1 else "-".join(map(str, value))


def paper_sweep(model: Model | tuple[Model, ...]) -> tuple[Model, ...]:
    if not isinstance(model, Mlp):
        raise InputError("The sweep varies the layers of one `mlp`. Make `model` a single `mlp`, or run without it.")
    return tuple(
        model.model_copy(update={"hidden": (width,) * layers, "dropout": dropout})
        for layers, width, dropout in product((2, 5, 10), (20, 30, 50), (0.1, 0.2, 0.3))
    )
