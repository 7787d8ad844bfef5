"""Random streams, each named for what it decides."""

import json

import numpy as np


def random_stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """The same seed and purpose give the same stream, whichever worker asks and whatever ran before."""
    return np.random.default_rng(int.from_bytes(json.dumps([seed, *purpose]).encode()))
