import copy
import pickle
from collections import ChainMap, UserDict, UserList, UserString, deque, namedtuple
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest

from autograd_lite import Tensor, Value, jit, nn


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


@dataclass(frozen=True, slots=True)
class Slotted:
    a: object
    b: object


@dataclass
class Callable:
    a: object
    b: object

    def __call__(self, x):
        return self.b(self.a(x))


class OnDemand(Mapping):
    """Its values are temporaries, whose ids are reused."""

    def __init__(self, **layers):
        self.layers = layers

    def __getitem__(self, key):
        return [self.layers[key]]

    def __iter__(self):
        return iter(self.layers)

    def __len__(self):
        return len(self.layers)


class Holder(nn.Module):
    def __init__(self, held, pick=None):
        self.held, self.pick = held, pick

    def forward(self, x):
        a, b = self.pick(self.held)
        return b(a(x))


BY_KEY, BY_NAME = (lambda held: (held["a"], held["b"])), (lambda held: (held.a, held.b))
CONTAINERS = {
    "frozendict": (frozendict, BY_KEY, "a b"),
    "proxy": (lambda **layers: MappingProxyType(layers), BY_KEY, "a b"),
    "UserDict": (UserDict, BY_KEY, "a b"),
    "ChainMap": (lambda a, b: ChainMap({"b": b}, {"a": a}), BY_KEY, "a b"),
    "deque": (lambda a, b: deque([a, b]), tuple, "0 1"),
    "UserList": (lambda a, b: UserList([a, b]), tuple, "0 1"),
    "values": (lambda **layers: layers.values(), tuple, "0 1"),
    "array": (lambda a, b: np.array([a, b], object), tuple, "0 1"),
    "named tuple": (namedtuple("Pair", "a b"), BY_NAME, "0 1"),
    "dataclass": (Slotted, BY_NAME, "a b"),
    "callable dataclass": (Callable, BY_NAME, "a b"),
    "namespace": (SimpleNamespace, BY_NAME, "a b"),
}


@pytest.mark.parametrize(("make", "pick", "names"), CONTAINERS.values(), ids=CONTAINERS)
def test_layers_in_any_container_are_trained_saved_and_printed(tmp_path, make, pick, names):
    def build(make, pick, seed):
        return Holder(make(a=nn.Linear(2, 3, rng=seed), b=nn.Linear(3, 1, rng=seed)), pick)

    def train(model, wrap):
        optimizer = nn.SGD(model.parameters(), lr=0.1)

        @wrap
        def step(X):
            model.zero_grad()
            (model(X) ** 2).sum().backward()
            optimizer.update()

        for _ in range(3):
            step(np.eye(2))
        return model(np.eye(2)).data

    model, fresh, expected = (
        build(make, pick, 0),
        build(make, pick, 1),
        train(build(dict, BY_KEY, 0), lambda f: f),
    )
    assert list(model.state_dict()) == [f"held.{n}.{p}" for n in names.split() for p in ("weight", "bias")]
    assert all(f"held.{name}: Linear" in repr(model) for name in names.split())
    np.testing.assert_allclose(train(model, jit), expected, rtol=1e-12)
    nn.save(model, tmp_path / "run")
    nn.load(fresh, tmp_path / "run")
    np.testing.assert_equal(fresh.state_dict(), model.state_dict())
    assert not any(layer.training for layer in pick(model.eval().held))


@pytest.mark.parametrize("kind", [set, frozenset])
def test_a_set_may_only_single_out_layers_that_are_kept_elsewhere(kind):
    layer = nn.Linear(2, 2)
    assert list(Holder([kind([layer, layer.weight, "a"]), layer]).state_dict()) == [
        "held.1.weight",
        "held.1.bias",
    ]
    for member in layer, (layer,), layer.weight:
        with pytest.raises(TypeError, match="'held' is a set.*list or a dict"):
            Holder(kind([member])).parameters()


def test_members_that_are_made_on_demand_are_all_found():
    assert len(Holder(OnDemand(**{name: nn.Linear(1, 1) for name in "abcd"})).parameters()) == 8


def test_cycles_and_plain_data_are_passed_over(tmp_path):
    np.savez(tmp_path / "data.npz", x=[1])
    with np.load(tmp_path / "data.npz") as closed:
        space = SimpleNamespace(data=[range(10**12), UserString("a"), closed, Slotted], layer=nn.Linear(1, 1))
    space.itself = space
    assert list(Holder(space).state_dict()) == ["held.layer.weight", "held.layer.bias"]
    assert repr(Holder(space)).count("Linear") == 1


def test_a_refused_recording_leaves_no_trace_in_containers():
    class Counting(nn.Module):
        def __init__(self):
            self.layer, self.notes = nn.Linear(1, 1, rng=0), SimpleNamespace(calls=0, sizes=deque())

        def forward(self, x):
            self.notes.calls += 1
            self.notes.sizes.append(len(x))
            return self.layer(x)

    model = Counting()
    history = nn.fit(model, [[1.0]], [[1.0]], nn.mse_loss, epochs=500, progress=False)
    assert history.why_eager
    assert model.notes.calls == len(model.notes.sizes) == 500
