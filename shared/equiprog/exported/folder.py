"""The model folder: JSON, safetensors and a card. Loading it runs no code but what the user trusts by name."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from equiprog.arrays import Array
from equiprog.data.groups import EVERYONE
from equiprog.data.inputs.encoding import Encoder, Scaling
from equiprog.errors import InputError, listing
from equiprog.evaluation.calibration import Calibrator, calibrator_from
from equiprog.evaluation.fitted import CalibratedModel, RoutedModel
from equiprog.evaluation.selection import Decision
from equiprog.exported.model import FORMAT_VERSION, Model, ModelManifest
from equiprog.files import replace_files
from equiprog.methods.crossfit.mixture import Mixture
from equiprog.models.base import Predictor
from equiprog.models.estimator.factories import search_folders
from equiprog.models.estimator.storage import require_trust
from equiprog.models.formula import Formula
from equiprog.models.registry import MODEL_KINDS
from equiprog.store import records

MANIFEST, WEIGHTS, CARD = "model.json", "weights.safetensors", "MODEL_CARD.md"


class _Saved(ModelManifest, frozen=True):
    weights_sha256: str


def check_writable(folder: Path) -> None:
    """An earlier model may be replaced, and nothing else."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a model is a folder. Choose another `--out`.")
    taken = [name for name in (MANIFEST, WEIGHTS, CARD) if (folder / name).exists()]
    if taken and not (MANIFEST in taken and b'"equiprog":' in (folder / MANIFEST).read_bytes()):
        raise InputError(
            f"{folder} holds {listing(taken)}, which equiprog did not write and would replace. "
            "Move them, or choose another `--out`."
        )


def stored_parts(fitted: RoutedModel) -> tuple[list[Predictor], list[Calibrator], Mixture | None]:
    """The folder holds one ensemble for everyone, or a calibrated predictor for each route. Formulas need neither."""
    models: list[Any] = [model for _, model in fitted.routes]
    if isinstance(models[0], Formula):
        return [], [], None
    if isinstance(models[0], CalibratedModel):
        return [model.predictor for model in models], [model.decision.calibrator for model in models], None
    return list(models[0].predictors), [], getattr(models[0], "mixture", None)


def save_model(model: Model, card: str, folder: Path) -> None:
    holders = {"encoder": vars(model.encoder), "scaling": model.scaling._asdict() if model.scaling else {}}
    predictors, calibrators, _ = stored_parts(model.fitted)
    holders |= {f"predictor {place}": predictor.arrays() for place, predictor in enumerate(predictors)}
    holders |= {f"calibrator {place}": vars(calibrator) for place, calibrator in enumerate(calibrators)}
    named = {f"{holder}/{name}": array for holder, arrays in holders.items() for name, array in arrays.items()}
    weights = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in named.items()})
    saved = _Saved(**dict(model.manifest), weights_sha256=hashlib.sha256(weights).hexdigest())
    files = {MANIFEST: records.dump(saved, indent=1), CARD: card.encode(), WEIGHTS: weights}
    # The weights come last: until they match the manifest the folder does not load, so no card is of another model.
    replace_files({folder / name: content for name, content in files.items()})


def load_model(folder: str | PathLike[str], trusted: Collection[str] = ()) -> Model:
    """Open the model that `export` wrote to `folder`. Raises InputError if it is damaged or of a later format.

    Args:
        folder: a model folder.
        trusted: the types to trust, if it holds your own estimator. Without them, the error lists them.

    After the example of `export`:

    >>> equiprog.load_model("model").predict(simulate_cohort(5, seed=1)).columns
    ['row', 'risk', 'flagged', 'model', 'outside']
    """
    try:
        saved = records.parse(_Saved, Path(folder, MANIFEST).read_bytes(), f"The model {folder}", FORMAT_VERSION)
        weights = Path(folder, WEIGHTS).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Give a folder that `equiprog export` wrote."
        ) from None
    except records.DamagedRecord:
        raise InputError(f"{Path(folder, MANIFEST)} is damaged. Export it again.") from None
    if hashlib.sha256(weights).hexdigest() != saved.weights_sha256:
        raise InputError(f"{Path(folder, WEIGHTS)} is damaged, or of another model. Copy or export the folder again.")
    held: dict[str, dict[str, Array]] = defaultdict(dict)
    for key, array in safetensors.numpy.load(weights).items():
        holder, name = key.split("/", 1)
        held[holder][name] = array
    scaling = Scaling(**held["scaling"]) if saved.layout.channels else None
    return Model(saved, Encoder(**held["encoder"]), scaling, _restored(saved, held, trusted))


def _restored(manifest: ModelManifest, held: dict[str, dict[str, Array]], trusted: Collection[str]) -> RoutedModel:
    stored = [(MODEL_KINDS[name].predictor(), held[f"predictor {place}"]) for place, name in enumerate(manifest.kinds)]
    if types := {name for kind, arrays in stored for name in kind.types_to_trust(arrays)}:
        require_trust(types, trusted, "This model")
        search_folders(Path())
    predictors = [kind.from_export(arrays, trusted) for kind, arrays in stored]
    if formulas := [(route.group, route.formula) for route in manifest.routes if route.formula]:
        return RoutedModel(formulas)
    if manifest.boosting:
        from equiprog.methods.repairs.boosted import BoostedScore  # brings SciPy

        return RoutedModel([(EVERYONE, BoostedScore(predictors, manifest.boosting))])
    if manifest.mixture:
        from equiprog.methods.crossfit.ensemble import Ensemble  # brings SciPy

        return RoutedModel([(EVERYONE, Ensemble(predictors, manifest.mixture))])
    routes = []
    for place, route in enumerate(manifest.routes):
        decision = Decision(calibrator_from(held[f"calibrator {place}"]), route.threshold)
        routes.append((route.group, CalibratedModel(predictors[place], decision)))
    return RoutedModel(routes)
