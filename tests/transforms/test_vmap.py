"""`vmap` gives what a loop over the examples gives, for every operation and inside every other transform."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.arrays import tree
from autograd_lite.scipy.integrate import odeint
from autograd_lite.transforms import batching
from tests.ops.op_cases import CASES

RNG = np.random.default_rng(0)
X, W, LABELS = RNG.normal(size=(5, 3)), RNG.normal(size=(3, 3)), np.array([0, 2, 1, 1, 0])


def loop(f, in_axes=0):
    def run(*args):
        axes = in_axes if type(in_axes) is tuple else (in_axes,) * len(args)
        count = next(x.shape[axis] for x, axis in zip(args, axes) if axis is not None)
        rows = [
            [x if a is None else np.moveaxis(x, a, 0)[i].copy() for x, a in zip(args, axes)]
            for i in range(count)
        ]
        results = [tree.flatten(f(*row)) for row in rows]
        return tree.unflatten(results[0][1], map(np.stack, zip(*(leaves for leaves, _ in results))))

    return run


def assert_same(found, expected):
    for ours, theirs in zip(*(tree.flatten(x)[0] for x in (found, expected)), strict=True):
        assert_allclose(al.Tensor(ours).numpy(), al.Tensor(theirs).numpy(), 1e-9, 1e-11, strict=True)


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=6)
@given(data=st.data())
def test_every_operation(name, data):
    call = data.draw(CASES[name])
    axes = data.draw(
        st.tuples(*[st.sampled_from([0, -1, None])] * len(call.arrays)).filter(lambda x: set(x) != {None})
    )
    if name in ("fill", "assign"):  # what the examples share cannot be written to
        axes = (axes[0] or 0, *axes[1:])
    args = [x if a is None else np.stack([x, x * 1.001, x * 0.999], a) for x, a in zip(call.arrays, axes)]
    everything = tuple(range(len(args)))

    def loss(*xs):
        return np.sum(np.sin(call.function(*xs)))

    for f in (call.function, al.grad(loss, everything)):
        assert_same(al.vmap(f, axes)(*args), loop(f, axes)(*map(al.Tensor, args)))
    assert_same(
        *(
            al.grad(lambda *xs, m=m: np.sum(m(loss, axes)(*xs) ** 2), everything)(*args)
            for m in (al.vmap, loop)
        )
    )


def test_no_built_in_operation_with_a_gradient_is_a_loop():
    ops = [op for op in batching.OPS.values() if op.rules or op.joint_rule]
    assert not [op for op in ops if op not in batching.BATCHING and op.family not in batching.BATCHING]


KEYS = [
    "i",
    ":, i",
    "i, :, j",
    "..., j",
    "i, j",
    "0, :, j",
    "None, :, i, j",
    "[0, 1], :, j[0]",
    "j[0], 1:",
    ":, MASK, i[0]",
]


@pytest.mark.parametrize("axes", [(0, 0, 0), (0, None, None), (None, 0, 0), (0, None, 0)])
@pytest.mark.parametrize("key", KEYS)
def test_indices(key, axes):
    names = {"np": np, "MASK": np.array([True, False, True, True])}
    exec(f"def f(x, i, j):\n y = x * (1 + 0 * j[0]); y[{key}] = np.sin(x[{key}]); return x[{key}], y", names)
    shapes = [(4, 3, 4, 5), (4, 2, 1), (4, 3)]
    args = [RNG.normal(size=shapes[0]), RNG.integers(-3, 3, shapes[1]), RNG.integers(0, 3, shapes[2])]
    x, *indices = (x[0] if axis is None else x for x, axis in zip(args, axes))

    def results(mapping):
        def loss(x):
            outs = mapping(names["f"], axes)(x, *indices)
            return sum(np.sum(y**3) for y in outs), outs

        return al.grad(loss, has_aux=True)(x)

    assert_same(results(al.vmap), results(loop))


def in_place(x, w):
    y = np.zeros_like(w @ x, shape=(2, 3))
    row = y[1]
    row += w @ x
    y[0][x < 0] = 2
    y *= x.max()
    return np.sum(row * y)


def scanned(x, w):
    return np.sum(al.scan(lambda h, row: (np.tanh(w @ h + row * x), h), np.zeros(3), w * x)[1] ** 2)


dawson = al.primitive(
    lambda x: np.asarray(np.cumsum(x**2)), lambda g, out, x: 2 * x * np.cumsum(g[::-1])[::-1]
)
FUNCTIONS = [
    in_place,
    scanned,
    lambda x, w: np.sum(dawson(x * w[0])),
    lambda x, w: nn.cross_entropy((w @ x)[None], np.argmax(x)[None]),
    lambda x, w: np.sum(al.vmap(lambda row: al.grad(lambda r: np.sin(r @ x))(row) @ row)(w)),
    lambda x, w: np.sum(al.hessian(lambda x: np.sum(np.tanh(w @ x)))(x) * al.jvp(np.sin, (x,), (w[0],))[1]),
    lambda x, w: np.sum(
        al.checkpoint(lambda x: np.sin(w @ x))(x)[np.argsort(x)] * np.interp(x, [-3, 0, 3], w[0])
    ),
    lambda x, w: np.nansum(np.sqrt(x * w[0])) + np.median(x) + np.sum(np.convolve(x, w[1])),
]
WAYS = [
    lambda m, f: m(f, (0, None)),
    lambda m, f: m(al.value_and_grad(f, (0, 1)), (0, None)),
    lambda m, f: al.grad(lambda x, w: np.sum(np.sin(m(f, (0, None))(x, w))), (0, 1)),
    lambda m, f: al.grad(lambda x, w: np.sum(m(al.grad(f, 1), (0, None))(x, w) ** 2), 1),
    lambda m, f: al.jacobian(m(f, (0, None)), 1),
    lambda m, f: lambda x, w: m(m(f, (None, 0)), (0, None))(x, np.stack([w, w.T])),
]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("f", FUNCTIONS)
def test_it_composes(f, way):
    expected, compiled = way(loop, f)(al.Tensor(X), al.Tensor(W)), al.jit(way(al.vmap, f))
    assert_same(way(al.vmap, f)(X, W), expected)
    assert_same(compiled(X, W), expected)
    assert "eagerly" not in compiled.kernels() and (f is not scanned or "turns" in compiled.kernels())


def test_a_model_is_trained_through_it():
    gradients = []
    for mapping in (al.vmap, loop):
        model = nn.MLP([3, 4, 3], dtype=np.float32, rng=0)
        mapping(al.jit(lambda x, y, model=model: nn.cross_entropy(model(x[None]), y[None])))(
            X, LABELS
        ).sum().backward()
        gradients.append(al.flatten([p.grad for p in model.parameters()])[0])
    assert_allclose(*gradients, atol=1e-6)


def test_axes_and_trees():
    f = al.vmap(
        lambda p, k, scale: {"y": p["w"] @ p["x"] * scale, "k": k},
        ({"x": 1, "w": None}, None),
        {"k": None, "y": -1},
    )
    out = f({"w": W, "x": X.T}, "text", scale=np.ones(5))
    assert out["k"] == "text" and type(out["y"]) is np.ndarray
    assert_allclose(out["y"], W @ X.T)
    assert al.vmap(lambda x: 1.5)(X).tolist() == [1.5] * 5 and al.vmap(np.sum)(X[:0]).shape == (0,)


def test_each_example_draws_its_own_numbers():
    ours, twin = al.default_rng(0), al.default_rng(0)
    assert_allclose(al.vmap(lambda x: x * ours.random(3))(X), X * twin.random((5, 3)))
    assert len(set(al.vmap(lambda x: ours.normal())(X))) == 5


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: al.vmap(np.add)(X, W), "lengths"),
        (lambda: al.vmap(np.add, (0,))(X, X), "nested"),
        (lambda: al.vmap(np.add)(X, 1.0), "give None"),
        (lambda: al.vmap(np.sin, None)(X), "nothing to map"),
        (lambda: al.vmap(np.sin, out_axes=None)(X), "differs"),
        (lambda: al.vmap(lambda x: x if x[0] > 0 else -x)(X), "np.where"),
        (lambda: al.vmap(lambda x: x[x > 0])(X), "np.where"),
        (lambda: al.vmap(al.Tensor(np.zeros(3)).__iadd__)(X), "Each example"),
        (lambda: al.vmap(lambda x: al.Tensor(np.zeros(3)).__setitem__(0, x[0]))(X), "Each example"),
        (lambda: al.vmap(nn.BatchNorm1d(1))(X[..., None]), "Each example|Inside vmap"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


@dataclass
class Point:
    x: object
    y: object


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
def test_records_sparse_matrices_and_arrays_of_scalars(wrap):
    matrix = sparse.csr_array(W * (W > 0))

    def energy(row):
        return np.sum(np.tanh(al.as_array(matrix) @ np.array([row[0] * row[1], np.sin(row[2]), 1.0])))

    for f in (energy, al.grad(energy)):
        assert_same(wrap(al.vmap(f))(X), loop(f)(X))
    found = wrap(al.vmap(lambda p, m: Point(p.x * m["k"], p.y), (0, None)))(
        Point(X, X[:, 0]), frozendict(k=2.0)
    )
    assert_same((found.x, found.y), (X * 2, X[:, 0]))


def test_differential_equations():
    def end(rate):
        return odeint(lambda y, t: -rate * y, np.ones(1), [0.0, 1.0], rtol=1e-10, atol=1e-10)[-1, 0]

    rates = np.array([0.5, 1.0, 2.0])
    assert_allclose(al.vmap(end)(rates), np.exp(-rates), 1e-7)
    assert_allclose(al.vmap(al.grad(end))(rates), -np.exp(-rates), 1e-7)
    assert_allclose(al.grad(lambda x: al.vmap(end)(x).sum())(rates), -np.exp(-rates), 1e-7)
    assert_allclose(al.jit(al.vmap(al.grad(end)))(rates), -np.exp(-rates), 1e-7)
