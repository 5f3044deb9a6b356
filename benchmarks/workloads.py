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
    activation: Literal["relu", "tanh", "sigmoid"] = "relu"
    dtype: Literal["float32", "float64"] = "float32"
    optimizer: Literal["Adam", "SGD"] = "Adam"
    lr: float = 1e-3
    momentum: float = 0.0  # for SGD

    def settings(self) -> dict[str, float]:
        """The optimiser's arguments besides the learning rate."""
        return {"momentum": self.momentum} if self.momentum else {}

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


MAIN = {
    "moons": Workload((2, 16, 16, 2), 100),
    "digits": Workload((64, 64, 10), 32),
    "mnist": Workload((784, 128, 10), 64),
    "mnist-deep": Workload((784, 256, 256, 10), 128),
    "wide": Workload((784, 1024, 1024, 10), 512),
    "cat": Workload((12288, 2), 209),
    "tall": Workload((20, 2), 100_000),
}
OTHER = {
    "tanh": Workload((100, 200, 200, 5), 256, "tanh"),
    "sigmoid": Workload((30, 50, 3), 500, "sigmoid", optimizer="SGD", lr=0.1),
    "float64": Workload((200, 300, 100, 10), 100, dtype="float64"),
    "iris": Workload((4, 10, 3), 150, "tanh", "float64", "SGD", lr=0.05, momentum=0.9),
    "momentum": Workload((512, 512, 256, 20), 64, optimizer="SGD", lr=0.01, momentum=0.9),
    "odd": Workload((37, 101, 53, 7), 77),
    "8-layers": Workload((*[64] * 8, 10), 128),
    "1000-classes": Workload((128, 256, 1000), 256),
}
SETS = {"main": MAIN, "other": OTHER}
WORKLOADS = MAIN | OTHER
