"""Files that version 0.1.0 wrote still open."""

import pickle
import types
from pathlib import Path

import numpy as np
import pytest

from autograd_lite import nn

STORED = Path(__file__).parents[1] / "stored"


def test_a_pickle():
    stored = pickle.loads((STORED / "0.1.0.pickle").read_bytes())
    np.testing.assert_allclose(stored["model"](stored["X"]).numpy(), stored["scores"])
    assert (stored["value"].data, stored["value"].name) == (2, "a")
    assert type(stored["history"]) is nn.History and stored["svm"] is nn.KernelSVM


def test_a_checkpoint_without_the_layers_that_were_then_overlooked(tmp_path):
    model = nn.Module()
    model.first = nn.Linear(2, 2, rng=0)
    nn.save(model, tmp_path / "new")
    model.parts = types.SimpleNamespace(last=nn.Linear(2, 1, rng=0))
    nn.load(model, STORED / "0.1.0-namespace.safetensors")
    np.testing.assert_array_equal(model.first.weight.data, nn.Linear(2, 2, rng=1).weight.data)
    with pytest.raises(ValueError, match="missing"):
        nn.load(model, tmp_path / "new")
