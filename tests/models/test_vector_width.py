"""One store key must mean one model, whatever the processor's SIMD width."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from equiprog.kernels.simd import LANES
from equiprog.models.base import TrainingData
from equiprog.models.lstm.settings import LSTMSettings
from equiprog.models.mlp.settings import MLPSettings
from tests.helpers.simulated_series import simulated_ward, ward_cohort

# The first layers need several vectors, and a batch several micro-batches.
MODELS = [kind(hidden=(40, 6), dropout=0.3, batch=6, epochs=1) for kind in (MLPSettings, LSTMSettings)]
WITHOUT_AVX512 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def trained_weights():
    cohort, weights = ward_cohort(*simulated_ward(60, hours=9)), {}
    for model in MODELS:
        streams = np.random.default_rng(0), np.random.default_rng(1)
        data = TrainingData(cohort.inputs(0), cohort.training(0), cohort.validation(0).rows, *streams)
        arrays = next(model.predictor().train(model, data)).snapshot().arrays()
        weights[model.kind] = np.concatenate(list(arrays.values()), axis=None).tolist()
    return weights


@pytest.mark.skipif(LANES != 32, reason="Only a processor with AVX-512 runs both widths.")
def test_training_with_dropout_gives_the_same_weights_at_both_widths():
    command, root = [sys.executable, "-m", __name__], Path(__file__).parents[2]
    lanes, narrow = json.loads(subprocess.check_output(command, cwd=root, env=os.environ | WITHOUT_AVX512))
    assert lanes == 16
    # Sums are added in another order, so the last bits may differ.
    for kind, wide in trained_weights().items():
        np.testing.assert_allclose(narrow[kind], wide, atol=1e-5, rtol=0, err_msg=kind)


if __name__ == "__main__":
    print(json.dumps([LANES, trained_weights()]))
