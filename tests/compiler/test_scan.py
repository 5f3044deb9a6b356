"""`scan` is the loop that it stands for: eagerly, under every transform, and as a native loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn, viz
from autograd_lite.arrays import tree
from tests.compiler.twins import as_eager, warm

RNG = np.random.default_rng(0)
W, XS = RNG.normal(size=(3, 3)) / 2, RNG.normal(size=(7, 3))


def by_hand(f, init, xs=None, length=None, reverse=False):
    ys = []
    for i in range(length or len(tree.flatten(xs)[0][0]))[:: -1 if reverse else 1]:
        init, y = f(init, None if xs is None else tree.map_leaves(lambda x, i=i: x[i], xs))
        ys.insert(0 if reverse else len(ys), y)
    columns = zip(*(tree.flatten(y)[0] for y in ys))
    return init, tree.unflatten(
        tree.flatten(ys[0])[1], [x[0] if x[0] is None else np.stack(x) for x in columns]
    )


def recurrent(scan, w, reverse=False):
    return scan(lambda h, x: (h := np.tanh(w @ h + x), h * x), np.zeros(3), XS, reverse=reverse)


def trees(scan, w):
    def f(carry, x):
        a, b = carry["pair"]
        return {"pair": (b, np.sin(a + b * x["v"][0])), "count": carry["count"] + 1}, (
            a * carry["count"],
            None,
        )

    return scan(f, {"pair": (0.5, w[0, 1]), "count": 0}, {"v": w * XS[:3]})


def nested(scan, w):
    def outer(h, x):
        h, inner = scan(lambda g, row: (np.tanh(g * row + x), g @ row), h, w, reverse=True)
        return h, inner.sum() * w[0, 0]

    return scan(outer, w[0], XS)


def filling(scan, w):
    def f(carry, _):
        i, y = carry
        y[i + 1] = np.cos(y[i] * w[i % 3, 1])
        return (i + 1, y), None

    return scan(f, (0, np.ones_like(w, shape=80)), length=6)


def with_a_gradient_inside(scan, w):
    slope = al.grad(lambda q: np.sum(np.log1p((w @ q) ** 2)))
    return scan(lambda q, x: (q - 0.1 * slope(q + x), q), w[1], XS)


def with_a_branch(scan, w):
    return scan(lambda h, x: (h * w[0, 0] if x[0] + h > 0 else h + x[1], h), w[1, 1], XS)


def with_python_state(scan, w):
    seen = []

    def f(h, x):
        seen.append(h)
        return np.sin(h + x * len(seen)), seen[0]

    return scan(f, w[0], XS)


def with_deep_products(scan, w):
    wide = np.tile(w, (11, 1)) / 4
    return scan(lambda h, x: (np.tanh(np.sin(wide @ h) @ wide + x), (wide @ x) @ wide), w[0], XS)


PROGRAMS = [
    recurrent,
    with_deep_products,
    lambda scan, w: recurrent(scan, w, reverse=True),
    trees,
    nested,
    filling,
    with_a_gradient_inside,
    with_a_branch,
    with_python_state,
    lambda scan, w: scan(lambda c, x: (c + x.sum(), w), 0.0, XS * w[0]),
    lambda scan, w: scan(
        lambda c, x: (None, np.linalg.solve(w + 2 * np.eye(3), np.sort(x))), None, XS * w[0]
    ),
    lambda scan, w: scan(lambda c, x: (c, np.where(x > 0, np.sqrt(x), 0)), w, XS * w[0]),
    lambda scan, w: scan(lambda c, i: (c * np.cos(w[i]), None), w[0], np.array([0, 2, 2, 1])),
]
DERIVATIVES = {
    "value": lambda f: f,
    "grad": al.grad,
    "jvp": lambda f: lambda w: al.jvp(f, (w,), (W.T,))[1],
    "hvp": lambda f: lambda w: al.hvp(f)(w, W.T),
    "third": lambda f: al.grad(lambda w: np.sum(al.grad(lambda w: np.sum(al.grad(f)(w) ** 2))(w) * W)),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("derivative", DERIVATIVES)
@pytest.mark.parametrize("program", PROGRAMS)
def test_scan_is_the_loop(program, derivative):
    def loss(scan):
        return lambda w: sum(np.sum(np.sin(x)) for x in tree.flatten(program(scan, w))[0] if x is not None)

    eager, expected = (DERIVATIVES[derivative](loss(scan)) for scan in (al.scan, by_hand))
    compiled = al.jit(eager)
    for w in (W, W * 1.01):
        assert_allclose([eager(w), compiled(w)], [expected(w)] * 2, 1e-9, 1e-11, equal_nan=False)
    assert "eagerly" not in compiled.kernels()
    assert ("turns" in compiled.kernels()) or program in (with_a_branch, with_python_state)


@as_eager
def test_types_are_as_in_eager_code(jit):
    p = nn.Parameter(np.float32([0.5, 2]))
    f = jit(lambda xs: al.scan(lambda c, x: ((c[0] + x * p[0], c[1] * 2, c[2] + 0.5), x > 1), (0, 1, 0), xs))
    with al.no_grad():
        yield from warm(f, np.float32([1, 2, 3]))
    yield from warm(f, np.float32([1, 2, 3]))


@as_eager
def test_a_training_step_with_dropout_and_noise_in_its_loop(jit):
    cell, dropout, rng = nn.Linear(3, 3, rng=0), nn.Dropout(0.3, rng=1), al.default_rng(2)
    optimizer = nn.Adam(cell.parameters(), 0.05)

    @jit
    def step(xs):
        optimizer.zero_grad()
        _, ys = al.scan(
            lambda h, x: (h := dropout(np.tanh(cell(h) + x)) + rng.normal(size=3), h), np.zeros(3), xs
        )
        (loss := np.mean(ys**2)).backward()
        optimizer.step()
        return loss.item()

    yield from warm(step, XS)
    yield cell.weight.numpy(), rng.random()
    assert jit is not al.jit or step.kernels().count("for each of 7 turns") == 2


def test_a_long_loop_is_recorded_once():
    def f(rate):
        return al.scan(lambda x, _: (x + rate * (1 - x), None), 0.0, length=1_000_000)[0]

    value, slope = al.jit(al.value_and_grad(f))(1e-6)
    assert_allclose([value, slope], [1 - (1 - 1e-6) ** 1e6, 1e6 * (1 - 1e-6) ** (1e6 - 1)], 1e-8)


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
def test_no_turns_and_mistakes(wrap):
    carry, ys = wrap(lambda xs: al.scan(lambda c, x: (c + x, x[:2]), np.ones(3), xs))(XS[:0])
    assert carry.tolist() == [1, 1, 1] and ys.shape == (0, 2)
    assert wrap(lambda: al.scan(lambda c, x: (c + x, c), 0, [1, 2, 3])[1])().tolist() == [0, 1, 3]
    for error, message, mistake in [
        (TypeError, "pair", lambda xs: al.scan(lambda c, x: c, 0.0, xs)),
        (TypeError, "keep its form", lambda xs: al.scan(lambda c, x: (c + x, None), 0.0, xs)),
        (TypeError, "nested", lambda xs: al.scan(lambda c, x: ((c, c), None), 0.0, xs)),
        (ValueError, "one number of turns", lambda xs: al.scan(lambda c, x: (c, None), 0.0, xs, length=3)),
        (ValueError, "one number of turns", lambda xs: al.scan(lambda c, x: (c, None), 0.0)),
        (IndexError, "out of bounds", lambda xs: al.scan(lambda i, x: (i + 1, x[i]), 0, xs)),
    ]:
        with pytest.raises(error, match=message):
            wrap(mistake)(XS)


def test_a_scan_can_be_drawn():
    rate = al.Value(0.5, "rate")
    assert "∂output/∂rate" in viz.explain(al.scan(lambda x, _: (x * rate, None), 1.0, length=3)[0] * 1)


@as_eager
def test_a_python_number_at_the_start_does_not_widen_the_outputs(jit):
    yield from warm(jit(lambda xs: al.scan(lambda c, x: (c + x, c), 0.0, xs)), np.float32([1, 2, 3]))


@as_eager
def test_a_turn_that_adds_to_a_gradient_from_outside(jit):
    @jit
    def f(xs):
        w = al.Tensor(xs[0], requires_grad=True)
        al.scan(lambda c, x: (np.sum(w * w * x).backward(), None), None, xs)
        return w.grad

    yield from warm(f, XS)


@as_eager
def test_each_turn_draws_anew_from_a_generator_of_the_function(jit):
    @jit
    def f(xs):
        rng = np.random.default_rng(0)
        return al.scan(lambda c, x: (c + x * rng.normal(), c), np.zeros(3), xs)

    yield from warm(f, XS)


@as_eager
def test_a_carry_that_is_not_used_gives_no_nan(jit):
    def unused_at_the_end(xs):
        return al.scan(lambda c, x: (np.sqrt(c * x), c), xs[0], xs)[1].sum()

    def never_used(xs):
        return al.scan(lambda c, x: ((c[0] + x, np.sqrt(c[1] * x)), None), (0.0, xs[0]), xs)[0][0]

    fine, singular = np.array([1.0, 2, 3]), np.array([1.0, 2, 0])
    for loss in (unused_at_the_end, never_used):
        for first, second in [(fine, singular), (singular, fine)]:
            slope = jit(al.grad(loss))
            yield from warm(slope, first)
            assert np.isfinite(slope(second)).all()
            yield slope(second)


@as_eager
def test_ints_beyond_64_bits(jit):
    big = 1103515245 * 6364136223846793005
    for f in map(
        jit, [lambda n: XS * ((n * big + 12345) % 1000), lambda n: XS / 2**n, lambda n: XS * len(repr(n))]
    ):
        yield from map(f, [70, 71, 72, 3, 4, 100])
    yield from warm(jit(lambda xs: al.scan(lambda n, x: (n * big % 1001, x * n), 7, xs)), XS)
    yield from warm(jit(lambda xs: al.scan(lambda n, x: (n % 1001, x), big, xs)), XS)


@as_eager
def test_a_nan_that_is_dropped_after_the_loop(jit):
    slope = jit(al.grad(lambda xs: al.scan(lambda c, x: (c, np.sqrt(x)), 0.0, xs)[1][1:].sum()))
    yield from warm(slope, np.array([0.0, 1, 4]))
