"""Test rows with given risks, flagged from 0.3 up."""

import numpy as np

from equiprog.evaluation.bootstrap import patient_starts
from equiprog.evaluation.sample import Sample


def sample_of(outcome, risk, patient=None, weight=None, fold=None, cross_validated=True):
    outcome, risk, rows = np.array(outcome, bool), np.array(risk, float), len(outcome)
    start = patient_starts(rows)[np.arange(rows) if patient is None else patient]
    weight, fold = np.ones(rows) if weight is None else weight, np.zeros(rows, int) if fold is None else fold
    columns = start, outcome, weight, fold, risk, risk, risk >= 0.3
    return Sample(*columns, fold.max() + 1, cross_validated, 0.3, one_row_each=patient is None)
