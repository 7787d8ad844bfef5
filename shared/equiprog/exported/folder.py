"""The model folder: JSON, safetensors and a card. Loading it runs no code from it."""

import hashlib
from collections import defaultdict
from os import PathLike
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from equiprog.arrays import Array
from equiprog.data.inputs.encoding import Encoder
from equiprog.data.inputs.scaling import Scaling
from equiprog.errors import InputError, listing
from equiprog.evaluation.calibration import Calibrator
from equiprog.exported.model import Model, ModelManifest
from equiprog.models.registry import MODEL_KINDS
from equiprog.store.versions import refuse_newer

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


def save_model(model: Model, card: str, folder: Path) -> None:
    holders = {"encoder": vars(model.encoder), "scaling": model.scaling._asdict() if model.scaling else {}}
    holders |= {f"predictor {place}": own.arrays() for place, own in enumerate(model.predictors)}
    holders |= {f"calibrator {place}": vars(own) for place, own in enumerate(model.calibrators)}
    weights = safetensors.numpy.save(
        {f"{holder}/{name}": np.ascontiguousarray(own) for holder in holders for name, own in holders[holder].items()}
    )
    saved = _Saved(**dict(model.manifest), weights_sha256=hashlib.sha256(weights).hexdigest())
    folder.mkdir(parents=True, exist_ok=True)
    # The weights come last: until they match the manifest the folder does not load, so no card is of another model.
    (folder / MANIFEST).write_text(saved.model_dump_json(indent=1), encoding="utf-8")
    (folder / CARD).write_text(card, encoding="utf-8")
    (folder / WEIGHTS).write_bytes(weights)


def load_model(folder: str | PathLike[str]) -> Model:
    """The model that `equiprog export` wrote to this folder."""
    try:
        manifest = Path(folder, MANIFEST).read_bytes()
        refuse_newer(manifest, f"The model {folder}")
        saved = _Saved.model_validate_json(manifest)
        weights = Path(folder, WEIGHTS).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Give a folder that `equiprog export` wrote."
        ) from None
    except ValidationError:
        raise InputError(f"{Path(folder, MANIFEST)} is damaged. Export it again.") from None
    if hashlib.sha256(weights).hexdigest() != saved.weights_sha256:
        raise InputError(f"{Path(folder, WEIGHTS)} is damaged, or of another model. Copy or export the folder again.")
    held: dict[str, dict[str, Array]] = defaultdict(dict)
    for key, array in safetensors.numpy.load(weights).items():
        holder, name = key.split("/", 1)
        held[holder][name] = array
    return Model(
        saved,
        Encoder(**held["encoder"]),
        Scaling(**held["scaling"]) if saved.layout.channels else None,
        [
            MODEL_KINDS[kind].predictor().from_arrays(held[f"predictor {place}"])
            for place, kind in enumerate(saved.kinds)
        ],
        [] if saved.mixture else [Calibrator(**held[f"calibrator {place}"]) for place in range(len(saved.routes))],
    )
