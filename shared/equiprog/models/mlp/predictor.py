"""The trained multilayer perceptron."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from equiprog.arrays import Array, Floats
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.explain.explainers import Background, Explainer
from equiprog.models.base import Epoch, NetworkSettings, Predictor, TrainingData, pack_samples
from equiprog.models.mlp.explainer import network_explainer
from equiprog.models.mlp.network import DenseNetwork, Weights, initial_weights


@dataclass(frozen=True)
class MLP(Predictor):
    weights: Weights

    @classmethod
    def train(cls, settings: NetworkSettings, data: TrainingData) -> Iterator[Epoch]:
        inputs, samples = data.inputs.table, pack_samples(data.training)
        initial = initial_weights(inputs.columns, settings.hidden, data.init_random)
        network = DenseNetwork(initial, inputs, min(settings.batch, len(samples)))
        for _ in range(settings.epochs):
            samples["weight"] = data.training.weight  # which a method may have changed
            network.train_epoch(samples, settings.learning_rate, settings.dropout, data.random)
            yield Epoch(network.scores(data.validation_rows), lambda: cls(network.weights()))

    def scores(self, inputs: ModelInputs) -> Floats:
        return DenseNetwork(self.weights, inputs.table).scores(np.arange(len(inputs.table.numbers)))

    def arrays(self) -> dict[str, Array]:
        return {f"layer.{index}": layer for index, layer in enumerate(self.weights)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls([arrays[f"layer.{index}"] for index in range(len(arrays))])

    def explainer(self, background: Background) -> Explainer:
        return network_explainer(self.weights, background)
