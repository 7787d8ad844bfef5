"""The same networks in plain torch and in scikit-learn. Torch is also the tests' reference."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from equiprog.arrays import Array
from equiprog.models.lstm.network import LSTM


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


class TorchLstm:
    """One nn.LSTM to a layer, since their widths differ. Like Keras's, it has one bias to a gate."""

    def __init__(self, weights: LSTM, rate: float = 0.001, dropout: float = 0.0, **adam_options: Any) -> None:
        self.dropout, self.forwards, self.layers = dropout, weights.forwards, torch.nn.ModuleList()
        for matrix, border in zip(weights.layers, map(int, weights.forwards), strict=True):
            width = matrix.shape[2]
            layer = torch.nn.LSTM(len(matrix) - width - 1, border, batch_first=True, bidirectional=border < width)
            for parameter, part in self._parts(layer, matrix):
                parameter.data.copy_(torch.tensor(part).flatten(-2).t())
            for name, parameter in layer.named_parameters():
                if name.startswith("bias_hh"):
                    parameter.requires_grad_(False).zero_()
            self.layers.append(layer)
        self.output = torch.nn.Linear(len(weights.output) - 1, 1)
        self.output.weight.data, self.output.bias.data = (
            torch.tensor(weights.output[None, :-1]),
            torch.tensor(weights.output[-1:]),
        )
        parameters = *self.layers.parameters(), *self.output.parameters()
        self.trained = [parameter for parameter in parameters if parameter.requires_grad]
        self.adam = torch.optim.Adam(self.trained, lr=rate, eps=1e-7, **adam_options)

    @staticmethod
    def _parts(layer: torch.nn.LSTM, matrix: Array) -> Iterator[tuple[torch.Tensor, Array]]:
        """Each parameter, with the view of equiprog's matrix that it stands for."""
        for direction, suffix in enumerate(["_l0", "_l0_reverse"][: 1 + layer.bidirectional]):
            half = slice(direction * layer.hidden_size, (direction + 1) * layer.hidden_size)
            yield getattr(layer, f"weight_ih{suffix}"), matrix[: layer.input_size, :, half]
            yield getattr(layer, f"weight_hh{suffix}"), matrix[layer.input_size :][half, :, half]
            yield getattr(layer, f"bias_ih{suffix}"), matrix[-1, :, half]

    def logits(self, stays: torch.Tensor, dropout: float = 0.0) -> torch.Tensor:
        """stay × hour × column in; stay × hour out."""

        def dropped(values: torch.Tensor) -> torch.Tensor:
            return values * torch.nn.functional.dropout(torch.ones_like(values[:, :1]), dropout) if dropout else values

        for layer in self.layers:
            stays = layer(dropped(stays))[0]
        logits: torch.Tensor = self.output(dropped(stays))[..., 0]
        return logits

    def step(self, loss: torch.Tensor) -> None:
        self.adam.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.adam.step()

    def weights(self) -> LSTM:
        matrices = []
        for layer in self.layers:
            width = layer.hidden_size * (1 + layer.bidirectional)
            matrices.append(np.zeros((layer.input_size + width + 1, 4, width), np.float32))
            for parameter, part in self._parts(layer, matrices[-1]):
                part[:] = parameter.detach().t().reshape(part.shape)
        return LSTM(matrices, np.append(self.output.weight.detach(), self.output.bias.detach()), self.forwards)


def sklearn_network(hidden: Sequence[int], batch: int, epochs: int) -> Any:
    """MLPClassifier has no dropout, so it does less work than the others."""
    from sklearn.neural_network import MLPClassifier  # here, since gpu.py runs without it

    return MLPClassifier(
        hidden, alpha=0, batch_size=batch, epsilon=1e-7, max_iter=epochs, n_iter_no_change=epochs, random_state=0
    )
