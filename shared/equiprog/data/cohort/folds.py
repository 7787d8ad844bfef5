"""Splitting patients into cross-validation folds, or into the training, validation and test sets of a holdout."""

import numpy as np

from equiprog.arrays import Array, Integers, Mask
from equiprog.data.partition import TEST, TRAIN, VALIDATION
from equiprog.data.settings import Holdout, KFold
from equiprog.errors import InputError
from equiprog.streams import random_stream

SPLIT_NAMES = ("train", "validation", "test")


def stratified_group_split(
    patient: Integers, event: Mask, labelled: Mask, attributes: list[Integers], protocol: KFold | Holdout, seed: int
) -> Array:
    """Each row's fold or set. Patients are sorted by stratum and assigned in turn, so every stratum splits evenly."""
    random = random_stream(seed, "folds")
    _, first_row, patient = np.unique(patient, return_index=True, return_inverse=True)
    groups = np.array([codes[first_row] for codes in attributes])
    # Of a patient's groups the rarest matters most: it has the fewest events to spread.
    rarest = np.array([np.bincount(codes)[codes] for codes in groups]).argmin(axis=0)
    events, known = np.bincount(patient, event), np.bincount(patient, labelled)
    rarest_group = groups[rarest, np.arange(len(first_row))]
    shuffled = np.argsort(random.random(len(first_row)))
    # Keys of one or two bytes are sorted in linear time.
    keys = [known, *groups[::-1], rarest_group, rarest, events, known > 0]
    order = shuffled[np.lexsort([key.astype(np.min_scalar_type(int(key.max())))[shuffled] for key in keys])]
    split = np.empty(len(order), np.uint8)
    if isinstance(protocol, KFold):
        split[order] = np.arange(len(order)) % protocol.folds
    else:
        training, validation, test = protocol.split
        tested = _systematic_sample(len(order), test, random.random())
        rest = order[~tested]
        split[order[tested]] = TEST
        validated = _systematic_sample(len(rest), validation / (training + validation), random.random())
        split[rest] = np.where(validated, VALIDATION, TRAIN)
    return split[patient]


def _systematic_sample(count: int, share: float, start: float) -> Mask:
    return np.diff(np.floor(start + np.arange(count + 1) * share)) > 0


def require_both_classes(split: Integers, outcome: Mask, protocol: KFold | Holdout) -> None:
    count = protocol.folds if isinstance(protocol, KFold) else len(SPLIT_NAMES)
    for kind, rows in ("events", outcome), ("non-events", ~outcome):
        empty = np.bincount(split[rows], minlength=count) == 0
        if empty.any() and isinstance(protocol, KFold):
            raise InputError(
                f"There are too few {kind} for {count} folds: only {count - empty.sum()} folds would get one, and "
                "each needs some. Lower `protocol.folds` (3 at least), or use more data."
            )
        if empty.any():
            raise InputError(
                f"There are too few {kind} for this split: the {SPLIT_NAMES[empty.argmax()]} part has no {kind}. "
                "Give it more patients, or use more data."
            )
