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


def from_the_checkpoint():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.25), nn.Linear(4, 2))
    optimizer = nn.SGD(model.parameters(), momentum=0.1, weight_decay=0.5, nesterov=True)
    nn.load(model, STORED / "0.1.0-sgd.safetensors", optimizer)
    return model, optimizer


def from_the_pickle():
    return pickle.loads((STORED / "0.1.0-sgd.pickle").read_bytes())


@pytest.mark.parametrize("restore", [from_the_checkpoint, from_the_pickle])
def test_training_goes_on_as_it_did_in_that_version(restore):
    model, optimizer = restore()
    assert model.classes_ == ("ham", "spam")
    assert (optimizer.lr, optimizer.momentum) == (0.05, 0.8)
    assert (optimizer.weight_decay, optimizer.nesterov) == (0, False)
    for expected in [0.21022565750984035, 0.1875575943340469, 0.19467543014318112]:
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(np.sin(np.arange(24.0)).reshape(8, 3)), np.arange(8) % 2)
        loss.backward()
        optimizer.step()
        assert loss.item() == pytest.approx(expected, rel=1e-12)
