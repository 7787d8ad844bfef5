"""The `model` of a study: one model's settings, or a grid of them."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, get_origin

from equiprog.errors import InputError, suggestion
from equiprog.models.estimator.settings import from_object
from equiprog.models.kind import NO_SWEEP, ModelKind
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
    if hasattr(entry, "fit"):
        entry = from_object(entry)
    settings = {"kind": entry} if isinstance(entry, str) else entry
    if not isinstance(settings, dict | Settings):
        raise ValueError("Write a kind, such as `mlp`, or settings, such as {kind: mlp, epochs: 25}.")
    options = {name: _options(name, value) for name, value in dict(settings).items()}
    _require_size(math.prod(map(len, options.values())))
    for values in product(*options.values()):
        chosen = dict(zip(options, values, strict=True))
        kind = str(chosen.get("kind", next(iter(MODEL_KINDS))))
        if kind not in MODEL_KINDS:
            raise ValueError(f"Unknown kind {kind!r}. {suggestion(kind, MODEL_KINDS)}")
        yield MODEL_KINDS[kind].model_validate(chosen)


def _options(name: str, value: Any) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        return [value]
    # Where one value is itself a list, such as a network's layer widths, only a list of lists is a grid.
    fields = [kind.model_fields[name] for kind in MODEL_KINDS.values() if name in kind.model_fields]
    takes_list = any(get_origin(field.annotation) is tuple for field in fields)
    return [value] if takes_list and not any(isinstance(item, list | tuple) for item in value) else value


def _require_size(models: int) -> None:
    if not models:
        raise ValueError("A list here is empty. Give it a value, or leave it out.")
    if models > LARGEST_GRID:
        raise ValueError(f"A grid may hold {LARGEST_GRID} models at most. List fewer values.")


def labelled(grid: Sequence[ModelKind]) -> dict[str, ModelKind]:
    """A label names what sets a model apart in its grid, such as "hidden 5×30, dropout 0.2"."""

    def label(model: ModelKind) -> str:
        alike = [other for other in grid if other.kind == model.kind]
        shown = {name: value for name, value in model if type(model).model_fields[name].repr}
        varied = [name for name, value in shown.items() if any(getattr(other, name) != value for other in alike)]
        parts = [f"{name} {_shown(getattr(model, name))}" for name in varied]
        return ", ".join(parts if len(alike) == len(grid) else [model.kind, *parts])

    return {label(model): model for model in grid}


def _shown(value: Any) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return f"{len(value)}×{value[0]}" if len(set(value)) == 1 else "-".join(map(str, value))


def paper_sweep(model: ModelKind | tuple[ModelKind, ...]) -> tuple[ModelKind, ...]:
    if isinstance(model, tuple):
        raise InputError(NO_SWEEP)
    return model.sweep()
