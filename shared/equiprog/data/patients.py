"""Counting patients, where one may have many rows. `patient` has each row's patient, numbered from 0."""

import numpy as np

from equiprog.arrays import Integers


def count_patients(patient: Integers) -> int:
    return int(np.count_nonzero(np.bincount(patient)))


def patients_by_code(patient: Integers, codes: Integers, count: int) -> Integers:
    """For each of `count` codes, the patients with a row that has it."""
    # With counts NumPy sorts, which is several times as fast as its hashing.
    pairs = np.unique(patient.astype(np.int64) * count + codes, return_counts=True)[0]
    return np.bincount(pairs % count, minlength=count)
