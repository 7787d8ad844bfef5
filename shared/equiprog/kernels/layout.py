"""Arrays as the kernels read them: aligned, padded, and cut into SIMD vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from equiprog.arrays import Float32Array
from equiprog.kernels.simd import CACHE_LINE


def aligned_zeros(*shape: int) -> Float32Array:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + CACHE_LINE // 4, np.float32)
    start = -spare.ctypes.data % CACHE_LINE // 4
    return spare[start : start + size].reshape(shape)


def padded(count: Any, multiple: int) -> Any:
    return -(-count // multiple) * multiple


def row_pitch(floats: Any) -> Any:
    """A row length for so many. Rows that lie an odd number of cache lines apart spread over the whole cache."""
    return padded(floats, CACHE_LINE // 4) | CACHE_LINE // 4


def to_vectors(matrix: Float32Array, lanes: int) -> Float32Array:
    """row × unit as row × vector × lane, padded with zeros. A padded unit never fires, so it stays zero."""
    rows, width = matrix.shape
    vectors = np.zeros((rows, -(-width // lanes), lanes), np.float32)
    vectors.reshape(rows, padded(width, lanes))[:, :width] = matrix
    return vectors


def pack(layers: Sequence[Float32Array], output: Float32Array, lanes: int) -> list[Float32Array]:
    """Each layer flat, vector by vector. Then the output's weights, with its bias in a last vector of its own."""
    last = np.hstack([to_vectors(output[None, :-1], lanes), to_vectors(output[None, -1:], lanes)])
    return [*(to_vectors(layer, lanes).swapaxes(0, 1).ravel() for layer in layers), last.ravel()]


def unpack(
    packed: Float32Array, shapes: Sequence[tuple[int, int]], fan_in: int, lanes: int
) -> tuple[list[Float32Array], Float32Array]:
    """Copies of the layers, and of the output over `fan_in` units, from what `pack` gave, end to end."""
    layers, start = [], 0
    for rows, width in shapes:
        end = start + rows * padded(width, lanes)
        layers.append(packed[start:end].reshape(-1, rows, lanes).swapaxes(0, 1).reshape(rows, -1)[:, :width].copy())
        start = end
    return layers, np.append(packed[start : start + fan_in], packed[-lanes])
