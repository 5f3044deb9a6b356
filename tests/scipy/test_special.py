"""scipy.special beyond the usual inputs, which tests/ops/op_cases.py covers."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.special
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
import autograd_lite.scipy as sp
from autograd_lite.scipy import special
from tests.scipy.derivatives import check_against

SEEDS = st.integers(0, 999)
WEIGHTS = np.array([1, 0, 2.5])
MENDED = {
    "logsumexp": lambda s, x, y: s.logsumexp(x * y),
    "logsumexp, axis": lambda s, x, y: s.logsumexp(x * y, 1, keepdims=True),
    "logsumexp, b": lambda s, x, y: s.logsumexp(x, axis=0, b=y),
    "logsumexp, b of 0": lambda s, x, y: s.logsumexp(x, -1, y * WEIGHTS),
    "logsumexp, sign": lambda s, x, y: math.prod(s.logsumexp(x, 1, -y, return_sign=True)),
    "logsumexp, list": lambda s, x, y: s.logsumexp([x[0], y], axis=0),
    "softmax": lambda s, x, y: s.softmax(x * y) + s.softmax(x, axis=0),
    "log_softmax": lambda s, x, y: s.log_softmax(x * y) + s.log_softmax(x, 1),
    "polygamma": lambda s, x, y: s.polygamma([0, 1, 3], x) + s.polygamma(2, y),
    "multigammaln": lambda s, x, y: s.multigammaln(1 + x * y, 3),
    "factorial": lambda s, x, y: s.factorial(x) + s.factorial(-y),
    "comb": lambda s, x, y: s.comb(2 + x, y) + s.comb(x, 3) + s.comb(1 + x, y, repetition=True),
    "perm": lambda s, x, y: s.perm(2 + x, y) + s.perm(x, 3),
    "handed over by SciPy": lambda s, x, y: s.softplus(x) + s.zeta(3, y) + s.jvp(1, x) + s.jn(2, y),
}


@pytest.mark.parametrize("name", MENDED)
@settings(max_examples=2)
@given(seed=SEEDS)
def test_functions_that_are_not_ufuncs(name, seed):
    rng, call = np.random.default_rng(seed), MENDED[name]
    arrays = rng.uniform(0.5, 2, (2, 3)), rng.uniform(0.5, 2, 3)
    check_against(
        lambda *xs: call(special, *xs), lambda *xs: call(scipy.special, *xs), *arrays, compiled=True
    )


@pytest.mark.parametrize("return_sign", [False, True])
@pytest.mark.parametrize(
    "a, b",
    [
        ([1000, 1], [0, 1]),
        ([np.inf, 1], [0, 2]),
        ([np.inf, 1], [-1, 2]),
        ([-np.inf, -np.inf], [1, 1]),
        ([1, 1], [1, -1]),
        ([1, 2], [1, -1]),
        ([1, 2], [0, 0]),
        (3, 2),
    ],
)
def test_logsumexp_at_the_edges(a, b, return_sign):
    found = special.logsumexp(al.Tensor(np.array(a, float)), b=b, return_sign=return_sign)
    expected = scipy.special.logsumexp(np.array(a, float), b=b, return_sign=return_sign)
    assert_allclose([x.item() for x in found] if return_sign else found.item(), expected)


def test_a_weight_of_zero_has_a_slope():
    slope = al.grad(lambda b: special.logsumexp([1.0, 0.0], b=b))(np.array([0.0, 1.0]))
    assert_allclose(slope, [math.e, 1])


def derivative(function, order):
    return derivative(al.grad(function), order - 1) if order else function


@pytest.mark.parametrize(
    "function, x, order, expected",
    [
        (special.j0, 0, 4, 3 / 8),
        (special.j1, 0, 3, -3 / 8),
        (special.i1, 0, 1, 0.5),
        (special.i1e, 0, 1, 0.5),
        (lambda x: special.jv(2, x), 0, 2, 0.25),
        (special.exprel, 0, 3, 0.25),
        (special.exprel, -1e9, 1, 1e-18),
        (special.rgamma, 0, 2, 2 * np.euler_gamma),
        (special.rgamma, -3, 1, -6),
        (lambda n: special.binom(n, 3), 1, 1, -1 / 6),
        (lambda n: special.binom(n, 3), 1, 3, 1),
        (lambda n: special.binom(n, 2), -3.5, 1, -4),
        (special.erfcx, 1e8, 1, -1e-16 / math.sqrt(math.pi)),
        (special.dawsn, -1e8, 1, -0.5e-16),
        (lambda p: special.boxcox(math.e, p), 0, 2, 1 / 3),
        (lambda p: special.boxcox(0, p), 2, 1, 0.25),
        (special.ellipk, 0, 1, math.pi / 8),
        (lambda a: special.gammainc(a, 0), 2, 2, 0),
        (lambda a: special.gammainc(a, np.inf), 2, 1, 0),
        (lambda x: special.gammainc(2, x), np.inf, 1, 0),
        (lambda a: special.betainc(a, 2, 1), 2, 1, 0),
        (lambda df: special.stdtr(df, 0), 3, 1, 0),
        (lambda t: special.stdtr(np.inf, t), 0, 1, 1 / math.sqrt(2 * math.pi)),
    ],
)
def test_where_the_textbook_formula_fails(function, x, order, expected):
    assert_allclose(derivative(function, order)(float(x)), expected, 1e-12)


def test_stdtr_has_a_mixed_derivative_at_zero():
    found = al.grad(lambda t: al.grad(special.stdtr)(3.0, t))(0.0)
    assert_allclose(found, al.grad(lambda df: sp.stats.t.pdf(0, df))(3.0), 1e-12)


@given(power=st.floats(-3, 3), x=st.floats(0.01, 0.99), order=st.integers(1, 4))
def test_betainc_in_its_parameters_at_any_order(power, x, order):
    a = 10**power  # betainc(a, 1, x) is x ** a
    found = [
        derivative(lambda a: special.betainc(a, 1, x), order)(a),
        derivative(lambda b: special.betaincc(1, b, 1 - x), order)(a),
    ]
    # The product rule adds terms of size 1 / a ** order.
    assert_allclose(found, x**a * math.log(x) ** order, 1e-9, 1e-13 * x**a / min(a, 1) ** order + 1e-300)


@given(power=st.floats(-3, 5), log_chance=st.floats(-40, -0.5), upper=st.booleans())
def test_gammainc_in_its_parameter_obeys_the_recurrence(power, log_chance, upper):
    a = 10**power
    x = max((special.gammainccinv if upper else special.gammaincinv)(a, math.exp(log_chance)), 1e-100)
    here, above = (al.grad(special.gammainc)(b, x) for b in (a, a + 1))
    step = math.exp(a * math.log(x) - x - special.gammaln(a + 1)) * (math.log(x) - special.psi(a + 1))
    assert_allclose(here, above + step, 1e-9)


@pytest.mark.parametrize(
    "function, words",
    [
        (special.jv, r"jv\(v, x\) with respect to v"),
        (special.polygamma, r"polygamma\(n, x\) with respect to n"),
        (special.kve, r"kve\(v, x\) with respect to v"),
        (lambda s, q: special.zeta(s, q), r"zeta\(x, q\) with respect to x"),
        (lambda s, q: special.zeta(s) * q, r"zeta\(x\) with respect to x"),
        (lambda b, x: special.hyp1f1(1, b, x), "with respect to b"),
    ],
)
def test_a_missing_derivative_is_named_only_when_needed(function, words):
    for run in (al.grad(function), al.jit(al.grad(function))):
        with pytest.raises(TypeError, match=words):
            run(2.0, 1.5)
    expected = (function(2.0, 1.5 + 1e-6) - function(2.0, 1.5 - 1e-6)) / 2e-6
    with al.no_grad():
        assert function(al.Tensor(2.0, requires_grad=True), 1.5).item() == function(2.0, 1.5)
    assert_allclose(al.grad(function, 1)(2.0, 1.5), expected, 1e-7)


@pytest.mark.parametrize(
    "function, name",
    [(scipy.special.logsumexp, "logsumexp"), (scipy.stats.norm.logpdf, "logpdf")],
)
def test_scipys_own_function_points_to_ours(function, name):
    with pytest.raises(TypeError, match=f"SciPy's {name}.*autograd_lite.scipy") as caught:
        al.grad(function)(1.0)
    assert "np.stack" not in str(caught.value)


def test_a_conversion_in_a_callback_is_the_users_own():
    x = al.Tensor(1.0, requires_grad=True)
    with pytest.raises(TypeError, match=r"np\.exp, not math\.exp"):
        scipy.stats.bootstrap(([1.0, 2.0],), lambda sample: math.exp(x))


def test_the_modules_have_scipys_other_names():
    assert special.roots_legendre is scipy.special.roots_legendre
    assert sp.stats.ttest_ind is scipy.stats.ttest_ind
    assert special.comb(5, 2, exact=True) == 10
    assert not any(hasattr(module, "nothing") for module in (sp, special, sp.stats))


def test_bad_arguments_are_refused():
    x = al.Tensor(0.5)
    with pytest.raises(ValueError, match="a > 1"):
        special.multigammaln(x, 3)
    with pytest.raises(TypeError, match="exact"):
        special.factorial(x, exact=True)


IN_ARRAY_API_MODE = """
import numpy as np, scipy.special, autograd_lite as al
from autograd_lite.extend import NUMPY
from autograd_lite.scipy import stats

assert not isinstance(scipy.special.erf, np.ufunc)
for name in [name for name in scipy.special.__all__ if isinstance(NUMPY.get(name), al.Op)]:
    function, fixed = getattr(scipy.special, name), [np.array([2.0, 3.0])] * (len(NUMPY[name].rules) - 1)
    x = -0.3 if name == "ndtri_exp" else 0.3
    loss = lambda x: np.sum(function(*fixed, x))
    assert np.isclose(al.grad(loss)(x), (loss(x + 1e-6) - loss(x - 1e-6)) / 2e-6), name

slope = al.grad(lambda a: stats.gamma.logcdf(1.0, a) + scipy.special.zeta(2, a) + scipy.special.j0(a))
compiled = al.jit(slope)
assert np.allclose([compiled(np.array(2.0)) for _ in range(3)], slope(2.0))
"""


def test_every_ufunc_works_in_scipys_array_api_mode():
    variables = os.environ | {"SCIPY_ARRAY_API": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        [sys.executable, "-c", IN_ARRAY_API_MODE], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
