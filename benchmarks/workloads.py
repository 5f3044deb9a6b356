"""The networks to train, and the weights and data that every engine starts from."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Workload:
    """One training step of a fully connected network with softmax cross-entropy."""

    sizes: tuple[int, ...]
    batch: int
    activation: Literal["relu", "tanh"] = "relu"
    dtype: Literal["float32", "float64"] = "float32"
    optimizer: Literal["Adam", "SGD"] = "Adam"
    lr: float = 1e-3

    def weights(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weight, of shape (n_out, n_in), and bias."""
        rng = np.random.default_rng(0)
        return [
            (rng.normal(0, n_in**-0.5, (n_out, n_in)).astype(self.dtype), np.zeros(n_out, self.dtype))
            for n_in, n_out in pairwise(self.sizes)
        ]

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """Random rows, labelled by a noisy linear rule so that there is something to learn."""
        rng = np.random.default_rng(1)
        features, classes = self.sizes[0], self.sizes[-1]
        X = rng.standard_normal((self.batch, features), self.dtype)
        scores = X[:, :classes] + rng.standard_normal((self.batch, min(features, classes)))
        return X, scores.argmax(axis=1)


WORKLOADS = {
    "moons": Workload((2, 16, 16, 2), 100),
    "digits": Workload((64, 64, 10), 32),
    "mnist": Workload((784, 128, 10), 64),
    "mnist-deep": Workload((784, 256, 256, 10), 128),
    "wide": Workload((784, 1024, 1024, 10), 512),
    "cat": Workload((12288, 2), 209),
    "tall": Workload((20, 2), 100_000),
}
