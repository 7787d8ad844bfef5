"""The same network in plain torch and in scikit-learn. Torch is also the tests' reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

from equiprog.arrays import Array


class TorchNetwork:
    def __init__(self, weights: list[Array], rate: float = 0.001, dropout: float = 0.0, **adam_options: Any) -> None:
        self.layers = [torch.nn.Linear(len(layer) - 1, layer.shape[1]) for layer in weights]
        modules = []
        for linear, layer in zip(self.layers, weights, strict=True):
            linear.weight.data = torch.tensor(layer[:-1].T.copy())
            linear.bias.data = torch.tensor(layer[-1].copy())
            modules += [linear, torch.nn.ReLU(), torch.nn.Dropout(dropout)]
        self.model = torch.nn.Sequential(*modules[:-2])
        self.adam = torch.optim.Adam(self.model.parameters(), lr=rate, eps=1e-7, **adam_options)

    def train_in_order(self, matrix: Array, outcome: Array, weight: Array, batch: int) -> None:
        self.model.train()
        columns = (torch.as_tensor(np.ascontiguousarray(a, np.float32)) for a in (matrix, outcome, weight))
        for x, y, w in zip(*(column.split(batch) for column in columns), strict=True):
            self.adam.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(self.model(x)[:, 0], y, w).backward()
            self.adam.step()

    def scores(self, matrix: Array) -> Array:
        self.model.eval()
        with torch.no_grad():
            return torch.sigmoid(self.model(torch.as_tensor(matrix))[:, 0].double()).numpy()

    def weights(self) -> list[Array]:
        return [np.vstack([layer.weight.detach().T, layer.bias.detach()]) for layer in self.layers]


def sklearn_network(hidden: Sequence[int], batch: int, epochs: int) -> MLPClassifier:
    """MLPClassifier has no dropout, so it does less work than the others."""
    return MLPClassifier(
        hidden, alpha=0, batch_size=batch, epsilon=1e-7, max_iter=epochs, n_iter_no_change=epochs, random_state=0
    )
