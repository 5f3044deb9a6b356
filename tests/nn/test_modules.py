import copy
import pickle

import numpy as np
import pytest

from autograd_lite import Tensor, Value, nn


def test_parameters_are_found_once_in_containers():
    class Net(nn.Module):
        def __init__(self):
            self.blocks = [nn.Linear(2, 2), {"head": (nn.Linear(2, 2, bias=False),)}]
            self.tied, self.owner = self.blocks[0].weight, self
            self.scale, self.constant = Value(2), Tensor([1.0])
            self.activation = self.tied * 2

    net = Net()
    paths = [path for path, _ in net.named_parameters()]
    assert paths == ["blocks.0.weight", "blocks.0.bias", "blocks.1.head.0.weight", "scale"]
    assert not net.eval().blocks[1]["head"][0].training
    assert net.train().blocks[0].training


def test_sequential_has_pytorchs_paths_and_notes_its_layers():
    model = nn.MLP([2, 3, 2], rng=0)
    assert list(dict(model.named_parameters())) == ["0.weight", "0.bias", "2.weight", "2.bias"]
    scores = model([[1, 2]])
    assert [module() for module, _ in scores.node.notes["layers"]] == [model[2], model]
    scores.sum().backward()
    assert model[0].weight.grad is not None
    model.zero_grad()
    assert all(p.grad is None for p in model.parameters())


@pytest.mark.parametrize("dtype", [np.uint8, bool, np.float64])
def test_data_is_cast_to_the_layers_dtype(dtype):
    layer = nn.Linear(3, 2, dtype=np.float32, rng=0)
    out = layer(np.ones((4, 3), dtype))
    assert out.dtype == np.float32
    np.testing.assert_allclose(out.data[0], layer.weight.data.sum(axis=1) + layer.bias.data, atol=1e-6)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_model_and_its_optimiser_trains_on_alike(clone):
    def train(model, optimizer):
        optimizer.zero_grad()
        model.cost([[1, 2], [3, 1]], [0, 1]).backward()
        optimizer.step()
        return model[0].weight.numpy()

    model = nn.MLP([2, 3, 2], "tanh", rng=0)
    pair = model, nn.Adam(model.parameters(), lr=0.1)
    train(*pair)
    twin = clone(pair)
    np.testing.assert_array_equal(train(*pair), train(*twin))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Linear(0, 2), "positive integers"),
        (lambda: nn.Linear(3, 2)(np.ones((3, 2))), "3 features"),
        (lambda: nn.Sequential(nn.ReLU), "not a layer"),
        (lambda: nn.MLP([2]), "inputs and the outputs"),
        (lambda: nn.MLP([2, 2], "rleu"), "No activation"),
        (lambda: nn.SVM(1).cost([[1]], [1], C=-1), "C must"),
        (lambda: nn.SVM(1).predict([[np.nan]]), "NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
