"""The `model` of a study: one model's settings, or a grid of them."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from equiprog.errors import InputError, suggestion
from equiprog.models.kind import ModelKind
from equiprog.models.mlp.settings import MLPSettings
from equiprog.models.registry import MODEL_KINDS
from equiprog.settings import Settings

LARGEST_GRID = 200


def read_grid(given: Any) -> ModelKind | tuple[ModelKind, ...]:
    """A list of models is a grid, and so is a model with a list of values for any of its settings."""
    models: dict[ModelKind, None] = {}
    for entry in given if isinstance(given, list | tuple) else [given]:
        models |= dict.fromkeys(_combinations(entry))
    _require_size(len(models))
    return tuple(models) if len(models) > 1 else next(iter(models))


def _combinations(entry: Any) -> Iterator[ModelKind]:
    settings = {"kind": entry} if isinstance(entry, str) else entry
    if not isinstance(settings, dict | Settings):
        raise ValueError("Write a kind, such as `mlp`, or settings, such as {kind: mlp, epochs: 25}.")
    options = {name: _options(name, value) for name, value in dict(settings).items()}
    _require_size(math.prod(map(len, options.values())))
    for values in product(*options.values()):
        chosen = dict(zip(options, values, strict=True))
        if (kind := str(chosen.get("kind", "mlp"))) not in MODEL_KINDS:
            raise ValueError(f"Unknown kind {kind!r}. {suggestion(kind, MODEL_KINDS)}")
        yield MODEL_KINDS[kind].model_validate(chosen)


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


def labelled(grid: Sequence[ModelKind]) -> dict[str, ModelKind]:
    """A label names what sets a model apart in its grid, such as "hidden 5×30, dropout 0.2"."""

    def label(model: ModelKind) -> str:
        alike = [other for other in grid if other.kind == model.kind]
        own = [f"{name} {_shown(value)}" for name, value in model if any(vars(one)[name] != value for one in alike)]
        return ", ".join(own if len(alike) == len(grid) else [model.kind, *own])

    return {label(model): model for model in grid}


def _shown(value: Any) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return f"{len(value)}×{value[0]}" if len(set(value)) == 1 else "-".join(map(str, value))


def paper_sweep(model: ModelKind | tuple[ModelKind, ...]) -> tuple[ModelKind, ...]:
    if not isinstance(model, MLPSettings):
        raise InputError("The sweep varies the layers of one `mlp`. Make `model` a single `mlp`, or run without it.")
    return tuple(
        model.model_copy(update={"hidden": (width,) * layers, "dropout": dropout})
        for layers, width, dropout in product((2, 5, 10), (20, 30, 50), (0.1, 0.2, 0.3))
    )
