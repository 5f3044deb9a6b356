"""Zeros, ties, kinks, infinities, small integers and empty axes: eager and compiled."""

import subprocess
import sys

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose
from scipy import special

import autograd_lite as al

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, al.jit], ids=["eager", "compiled"])
BYTES = np.array([200, 3], np.uint8)


@both_ways
@pytest.mark.parametrize(
    "function, x, expected",
    [
        (np.prod, [2, 0, 5], [0, 10, 0]),
        (np.prod, [0, 0, 5], [0, 0, 0]),
        (np.prod, [], []),
        (np.cumprod, [2, 0, 5], [1, 12, 0]),
        (np.cumprod, [], []),
        (np.sort, [], []),
        (np.std, [3, 3], [0, 0]),
        (lambda x: np.hypot(*x), [0, 0], [0, 0]),
        (lambda x: np.logaddexp(np.logaddexp(x[0], x[1]), x[2]), [-inf, -inf, 1], [0, 0, 1]),
        (lambda x: np.logaddexp2(*x), [inf, 1], [1, 0]),
        (lambda x: np.sort(x)[-1], [2, 1, 2], [0.5, 0, 0.5]),
        (lambda x: np.sort(np.sqrt(x))[0], [4, -1], [0.25, 0]),
        (np.median, [1, 1, 1], [1 / 3] * 3),
        (np.median, [1, 2, inf], [0, 1, 0]),
        (lambda x: np.clip([0.5, 3, 4], 0, x), 1, 2),
        (lambda x: np.clip(x, x, x), 1, 1),
        (lambda x: np.clip(x, 1, 1), [0, 1, 2], [0, 0, 0]),
        (lambda x: x.clip(min=[1, 0], max=1), [1, 1], [0, 0.5]),
        (lambda x: np.clip(1, x, x), 1, 1),
        (lambda x: np.clip(x[0], x[1], x[1]), [1, 1], [0, 1]),
        (lambda x: np.top_k(x, 1)[0], [2, nan, 2], [0.5, 0, 0.5]),
        (lambda x: np.fmax(x[0], x[1]), [nan, 1], [0, 1]),
        (np.sinc, 0, 0),
        (lambda x: special.xlogy(0, x), 0, 0),
        (lambda x: special.xlogy(x, BYTES), [1, 1], np.log([200, 3])),
        (lambda x: np.arctan2(BYTES, x), [0, 0], [-1 / 200, -1 / 3]),
        (lambda x: np.logaddexp(x, np.array([True])), [1], [0.5]),
        (lambda x: x % BYTES, [-1, 7], [1, 1]),
        (lambda x: np.sqrt(np.floor(x)), 0.5, 0),
        (lambda w: np.nanmean((w - np.array([1, nan])) ** 2), 3, 4),
        (lambda w: np.nansum(w * np.array([2, nan])), 3, 2),
        (lambda w: np.nanstd(w * np.array([1, nan, 3])), 3, 1),
        (lambda w: np.nanmax(w * np.array([1, nan, 3])), 3, 3),
        (lambda w: np.nanmedian(w * np.array([1, nan, 3])), 3, 2),
        (lambda x: np.select([x > 0], [np.sqrt(x)]), [-1, 4], [0, 0.25]),
        (np.trace, np.ones((5, 2)), np.eye(5, 2)),
    ],
)
@np.errstate(invalid="ignore")  # some cases take the root of a negative number
def test_slopes(wrap, function, x, expected):
    assert_allclose(wrap(al.grad(lambda x: np.sum(function(x))))(np.array(x, float)), expected)


@both_ways
@pytest.mark.parametrize(
    "function, x, expected",
    [
        (np.prod, [2, 0, 5], [[0, 5, 0], [5, 0, 2], [0, 2, 0]]),
        (np.prod, [0, 0, 5], [[0, 5, 0], [5, 0, 0], [0, 0, 0]]),
        (np.cumprod, [0, 0, 5], [[0, 6, 0], [6, 0, 0], [0, 0, 0]]),
        (lambda z: np.logaddexp(0, z), 0, 0.25),
        (lambda z: np.logaddexp(-inf, z), 0, 0),
        (np.sinc, 0, -(np.pi**2) / 3),
        (np.sinc, 1e-9, -(np.pi**2) / 3),
        (lambda x: np.where(abs(x) < 1, x**2 / 2, abs(x) - 0.5), 0, 1),
        (lambda x: x ** np.arange(4), 0, 2),
        (lambda x: x ** np.arange(4, dtype=np.uint8), 0, 2),
        (lambda x: x ** np.arange(4), 1e-200, 2),
        (lambda x: x ** np.float64(1), 0, 0),
        (lambda x: x[0] ** x[1], [2, 0], [[0, 0.5], [0.5, np.log(2) ** 2]]),
        (np.std, 3, 0),
        (lambda x: np.std(x) ** 2, [3], [[0]]),
        (lambda x: np.std(x[:, None], 1, keepdims=True), [3, 4], np.zeros((2, 2))),
        (lambda x: np.std(x, where=[True, False]), [3, 4], np.zeros((2, 2))),
        (np.nanstd, [3, nan], np.zeros((2, 2))),
        (lambda x: np.clip(x, 1, 1) ** 2, 1, 0),
        (lambda x: abs(x) ** 2, 0, nan),
        (lambda x: np.hypot(x, 0) ** 2, 0, nan),
        (lambda x: np.std(x * np.array([1, -1])) ** 2, 0, nan),
        (lambda x: np.sort(x * np.array([1, -1])) ** 2, 0, nan),
    ],
)
def test_curvature_is_right_or_nan(wrap, function, x, expected):
    assert_allclose(wrap(al.hessian(lambda x: np.sum(function(x))))(np.array(x, float)), expected)


@both_ways
@pytest.mark.parametrize("kind", [int, np.int64, np.float64, np.array])
@pytest.mark.parametrize("p", range(4))
def test_every_derivative_of_a_power_at_zero(wrap, kind, p):
    def function(x):
        return x ** kind(p)

    for order in range(1, 5):
        function = al.grad(function)
        assert wrap(function)(0.0) == (special.factorial(p) if order == p else 0)


@pytest.mark.parametrize("dtype", [np.uint8, bool, int])
@pytest.mark.parametrize(
    "function",
    [np.prod, np.cumsum, np.cumprod, np.var, np.std, np.median, np.average, np.diff, np.sort, np.nanmean]
    + [np.nansum, np.nanmax, np.trace, np.tril, np.fabs, np.sin, np.cov, np.nan_to_num, np.trapezoid]
    + [lambda x: np.clip(x, -1, 300), lambda x: np.pad(x, 1), lambda x: np.sum(x, where=x > 0)],
)
def test_integers_and_bools_give_numpys_results(function, dtype):
    x = np.array([[200, 0, 3], [1, 255, 7]]).astype(dtype)
    assert_allclose(np.asarray(function(al.Tensor(x))), np.asarray(function(x)), strict=True)


@both_ways
def test_questions_give_plain_answers(wrap):
    def ask(x):
        return np.allclose(x, x + 1e-12), np.array_equal(x, x), np.searchsorted(x, 1.5), np.isclose(x, 1)[1]

    assert wrap(ask)(al.Tensor([1, 2], requires_grad=True)) == (True, True, 1, False)


@both_ways
@pytest.mark.parametrize(
    "function", [lambda x: np.roll(x, 0), lambda x: np.tile(x, 1), lambda x: x.repeat(1), np.sort, np.floor]
)
def test_a_new_array_can_be_written_to_alone(wrap, function):
    def change(x):
        y = function(x)
        y[0] = 3 * x[1]
        return y[0] + x[0]

    assert_allclose(wrap(al.grad(change))(np.array([1.0, 2.0])), [1, 3])
    assert wrap(change)(np.array([1.0, 2.0])) == 7


@pytest.mark.parametrize(
    "function, word",
    [
        (lambda x: np.median(x, overwrite_input=True), "overwrite_input"),
        (lambda x: np.sum(x, None, None, np.zeros(())), "out"),
        (lambda x: x.cumsum(out=np.zeros(2)), "out"),
        (lambda x: np.pad(x, 1, "median"), "median"),
        (lambda x: np.quantile(x, 0.5, method="hazen"), "hazen"),
        (lambda x: np.sin(x, where=x > 0), "where"),
        (np.unique, "unique"),
        (special.spence, "spence"),
    ],
)
def test_what_is_not_supported_is_named(function, word):
    with pytest.raises(TypeError, match=word):
        function(al.Tensor([1, 2], requires_grad=True))


def test_a_shape_that_depends_on_values_does_not_compile():
    with pytest.raises(al.JitError, match="shape"):
        al.jit(lambda x: np.extract(x > 0, x))(np.ones(2))


def test_scipy_is_not_imported():
    subprocess.run(
        [sys.executable, "-c", "import sys, autograd_lite; assert 'scipy' not in sys.modules"], check=True
    )


def test_no_rule_is_lost_when_every_import_is_lazy():
    script = (
        "import autograd_lite as al; al.Tensor(1.0); from autograd_lite.extend import NUMPY, OPS; "
        "print(len(NUMPY), sorted(OPS))"
    )
    eager, lazy = (
        subprocess.check_output([sys.executable, *flags, "-c", script])
        for flags in ([], ["-X", "lazy_imports=all"])
    )
    assert lazy == eager


@both_ways
@pytest.mark.parametrize("x", [[1, nan, 3, -inf, nan, 2], BYTES, [True, False, True], [-128, 127, 0]])
def test_descending_order_puts_nan_last(wrap, x):
    x = np.array(x)
    for function in (lambda x: np.sort(x, descending=True), lambda x: np.top_k(x, len(x))[0]):
        assert_allclose(wrap(function)(al.Tensor(x)).numpy(), function(x), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.cross(x, x),
        lambda x: np.top_k(x, 3),
        lambda x: np.top_k(x, -1),
        lambda x: np.top_k(x, 1, mode="best"),
        lambda x: np.sort(x, kind="stable", descending=True),
        lambda x: np.size(x, (0, 0)),
        lambda x: np.linalg.outer(x, x[None]),
        lambda x: np.linalg.tensorinv(x, 0),
        lambda x: np.linalg.tensorsolve(x[None], x[:1]),
        np.linalg.cond,
    ],
)
def test_what_numpy_refuses_is_refused(function):
    for x in (np.ones(2), al.Tensor(np.ones(2))):
        with pytest.raises(ValueError):
            function(x)


@pytest.mark.parametrize(
    "function, category",
    [
        (np.fix, DeprecationWarning),
        (lambda x: np.dot(x, x), DeprecationWarning),
        (lambda x: np.rot90(x, 1.0), DeprecationWarning),
        (lambda x: np.append(x, 0.5), FutureWarning),
    ],
)
def test_what_numpy_deprecates_still_works_and_warns_at_the_users_line(function, category):
    x = np.arange(8, dtype=np.float32).reshape(2, 2, 2) / 2
    with pytest.warns(category):
        expected = function(x)
    with pytest.warns(category) as caught:
        assert_allclose(function(al.Tensor(x)).numpy(), expected, strict=True)
    assert [warning.filename for warning in caught] == [__file__]
