"""What the compiler computes by itself, where eager code calls NumPy: exp, powers and linear systems."""

import enum
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as al
from autograd_lite.scipy import linalg

RNG = np.random.default_rng(0)
EDGES = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e-42, 1e-300, 1e22, -1e300, 2.0**30]
EDGES += [709.78, 709.79, -745.1, -745.2, -708.5, 88.72, 88.73, -103.9, -104.0, -87.5]
SPREAD = np.concatenate(
    [
        EDGES,
        RNG.normal(size=20_000) * 10.0 ** RNG.uniform(-3, 3, 20_000),
        10.0 ** RNG.uniform(-45, 39, 5000),
        1 + RNG.normal(size=2000) * 10.0 ** RNG.uniform(-9, 0, 2000),
        np.round(10 ** RNG.uniform(0, 9, 2000)) * (np.pi / 2),
    ]
)


def units_of_error(function, dtype, x=SPREAD):
    """Against a wider type. Infinities, NaNs and signs must be NumPy's."""
    with np.errstate(all="ignore"):
        x = x.astype(dtype)
        found, eager, exact = (
            (compiled := al.jit(function))(x),
            function(x),
            function(x.astype(np.longdouble)),
        )
        assert "python" not in compiled.kernels() and "eager" not in compiled.kernels()
        assert_array_equal(found[~np.isfinite(eager)], eager[~np.isfinite(eager)], strict=True)
        assert_array_equal(np.signbit(found[eager == eager]), np.signbit(eager[eager == eager]))
        return np.max((abs(found - exact) / np.spacing(abs(eager)))[np.isfinite(eager)])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("function", [np.exp, np.log, np.log1p, np.tanh, np.sin, np.cos])
def test_elementary_functions_are_as_accurate_as_numpys(function, dtype):
    assert units_of_error(lambda x: function(x), dtype) <= (3 if function is np.tanh else 2)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("p", [0, 1, 2, 3, 5, 7, 16, 17, -1, -2, -5, 0.5, 1.5, 2.5, -0.5, -1.5, 0.25])
def test_powers(p, dtype):
    assert (
        units_of_error(lambda x: x**p, dtype) <= 4 * abs(p) + 1
    )  # a rounding for each factor, and for its root


def positive(a):
    return a @ a.mT + np.eye(a.shape[-1], dtype=a.dtype)


SYSTEMS = {
    "solve": np.linalg.solve,
    "both ways": lambda a, b: np.linalg.solve(a, b) + np.linalg.solve(a.mT, b[..., ::-1, :]),
    "inv": lambda a, b: np.linalg.inv(a) @ b,
    "slogdet": lambda a, b: np.stack(np.linalg.slogdet(a)) * b.sum(),
    "cholesky": lambda a, b: np.linalg.solve(np.linalg.cholesky(positive(a) + np.triu(a, 1)), b),
    "lower": lambda a, b: linalg.solve_triangular(positive(a), b, lower=True),
    "unit upper": lambda a, b: linalg.solve_triangular(a / 8, b, unit_diagonal=True),
    "in a loop": lambda a, b: al.scan(lambda a, _: (a + 0.01, np.linalg.solve(positive(a), b)), a, length=3)[
        1
    ],
}
SHAPES = [((1, 1), (1, 1)), ((2, 2), (2, 3)), ((4, 4), (4, 1)), ((9, 3, 3), (3, 2)), ((3, 3), (2, 3, 3))]
SHAPES += [((5, 5), (5, 1)), ((2, 1, 7, 7), (3, 7, 2)), ((130, 130), (130, 141))]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("name", SYSTEMS)
def test_linear_systems_stay_out_of_python(name, shapes):
    def both(a, b):
        return SYSTEMS[name](a, b), *al.grad(lambda a, b: np.sum(SYSTEMS[name](a, b) ** 2), (0, 1))(a, b)

    compiled, rng = al.jit(both), np.random.default_rng(1)
    for _ in range(2):
        arrays = [rng.normal(size=shape) for shape in shapes]
        for found, expected in zip(compiled(*arrays), both(*arrays)):
            assert_allclose(found, expected, 1e-9, 1e-10 * abs(expected).max(), strict=True)
    assert "python" not in compiled.kernels() and "eager" not in compiled.kernels()


@pytest.mark.parametrize("n", [3, 6])
def test_singular_matrices_and_float32_are_as_in_numpy(n):
    a, singular = positive(RNG.normal(size=(n, n))), np.ones((n, n))
    for function in (np.linalg.inv, np.linalg.cholesky, lambda a: np.linalg.solve(a, a[0] + 1)):
        compiled = al.jit(lambda a, function=function: function(a))
        assert_allclose(compiled(a.astype("f4")), function(a.astype("f4")), 2e-7, strict=True)
        assert_allclose(compiled(a), function(a), 1e-10)
        with pytest.raises(np.linalg.LinAlgError):
            compiled(singular)
    compiled = al.jit(lambda a: tuple(np.linalg.slogdet(a)))
    assert compiled(a)[0] == 1 and compiled(singular) == (0, -np.inf)


@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.cholesky])
def test_numpy_decides_whether_a_tiny_matrix_is_singular(function):
    def outcome(f, a):
        try:
            return f(a).tolist()
        except np.linalg.LinAlgError:
            return "singular"

    compiled = al.jit(lambda a: function(a))
    compiled(np.eye(3))
    for rows in np.random.default_rng(0).integers(-9, 9, (30, 3, 2)) * 1.0:
        assert outcome(compiled, rows @ rows.T) == outcome(function, rows @ rows.T)


def test_without_scipy_numpy_factorises(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.linalg", None)
    compiled, a = al.jit(lambda a: np.linalg.inv(a)), RNG.normal(size=(6, 6))
    assert_allclose(compiled(a), np.linalg.inv(a))
    assert "python" in compiled.kernels()


def test_a_tiny_loop_is_one_step():
    def swing(p):
        def step(s, _):
            return s + 0.01 * np.stack([s[1], -p[0] * np.sin(s[0]) - p[1] * s[1]]), s

        return np.sum(al.scan(step, np.ones(2), length=50)[1] ** 2)

    compiled, p = al.jit(al.grad(swing)), np.array([9.8, 0.1])
    assert_allclose(compiled(p), al.grad(swing)(p), 1e-12)
    assert compiled.kernels().count("lines on") == 2


def test_a_number_of_a_subclass():
    three, x = enum.IntEnum("Count", "one two three").three, np.float32([1, 2])
    assert_array_equal(al.jit(lambda x: x * three)(x), x * three, strict=True)


def natively(function, *arrays):
    compiled = al.jit(function)
    found = compiled(*arrays)
    assert "python" not in compiled.kernels() and "eager" not in compiled.kernels()
    return found


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "?"])
@pytest.mark.parametrize("shape", [(1,), (9,), (3, 1, 21), (21, 3), (300, 200)], ids=str)
def test_running_totals(shape, dtype):
    def totals(x):
        views = [x, x.T, x[::-1] * 1, np.broadcast_to(x[..., :1], x.shape)]
        return [f(y, axis) for y in views for axis in (0, -1) for f in (np.cumsum, np.cumprod)]

    x = RNG.uniform(-1.2, 1.2, shape).round(1).astype(dtype)
    for found, expected in zip(natively(totals, x), totals(x), strict=True):
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("n", [2, 3, 4, 5, 16, 17, 40])
def test_searching_a_table(n, side):
    def search(table, x):
        return np.searchsorted(table, x, side=side)

    table = np.sort(RNG.integers(0, n, n)).astype(float)
    x = np.array([np.nan, np.inf, -np.inf, *np.arange(-2, 2 * n + 1) / 2]).reshape(2, -1)
    assert_array_equal(natively(search, table, x), search(table, x), strict=True)
    assert_array_equal(al.jit(search)(table[::-1], x), search(table[::-1], x))
