"""The distributions, against SciPy's values and against central differences."""

import itertools
import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.scipy import special, stats
from tests.scipy.derivatives import check_against

SEEDS, TAILS = st.integers(0, 999), ["cdf", "logcdf", "sf", "logsf"]
SHAPES = {"norm": 0, "expon": 0, "laplace": 0, "t": 1, "gamma": 1, "chi2": 1, "lognorm": 1, "beta": 2}
COUNTS = {"poisson": ([0, 2, 7], ()), "binom": ([0, 2, 5], (6,)), "bernoulli": ([0, 0, 0], ())}
CONTINUOUS = list(itertools.product(SHAPES, ["pdf", "logpdf", *TAILS]))
DISCRETE = list(itertools.product(COUNTS, ["pmf", "logpmf", *TAILS]))


def both(name, method):
    return [getattr(getattr(module, name), method) for module in (stats, scipy.stats)]


@pytest.mark.parametrize("name, method", CONTINUOUS)
@settings(max_examples=2)
@given(seed=SEEDS)
def test_continuous_distributions(name, method, seed):
    rng = np.random.default_rng(seed)
    x, loc, scale = rng.uniform(0.5, 1.5, 3), rng.uniform(-0.3, 0.3), rng.uniform(2, 3, (2, 1))
    shapes = rng.uniform(0.5, 4, (SHAPES[name], 3))
    x = x * [1, -1, 5] if name in ("norm", "laplace", "t") else x
    check_against(*both(name, method), x, *shapes, loc, scale, compiled=True)


@pytest.mark.parametrize("name, method", DISCRETE)
@settings(max_examples=2)
@given(seed=SEEDS)
def test_discrete_distributions(name, method, seed):
    k, fixed = COUNTS[name]
    ours, theirs = both(name, method)
    p = np.random.default_rng(seed).uniform(0.1, 0.9, (2, 1))
    check_against(lambda p: ours(k, *fixed, p), lambda p: theirs(k, *fixed, p), p, compiled=True)


def check_edges(name, method, *axes):
    """Every combination of the values on `axes`, with and without Tensors."""
    ours, theirs = both(name, method)
    arrays = np.meshgrid(*[np.array(axis, float) for axis in axes], indexing="ij", sparse=True)
    with np.errstate(all="ignore"):
        expected = theirs(*arrays)
        if method == "logcdf":  # above the support of a count, SciPy's overlooks an invalid parameter
            expected[np.isnan(both(name, "cdf")[1](*arrays))] = np.nan
    assert_allclose(ours(*arrays), expected, 1e-11, 1e-15, strict=True)
    assert_allclose(ours(*map(al.Tensor, arrays)).numpy(), expected, 1e-11, 1e-15, strict=True)


@pytest.mark.parametrize("name, method", CONTINUOUS)
def test_edges_and_invalid_parameters(name, method):
    x = [-np.inf, -1, 0, 0.3, 1, 2, np.nan, *[np.inf] * (method in TAILS)]
    shapes = [[-1, 0, 0.5, 1, 3, np.nan, *[np.inf] * (name == "t")]] * SHAPES[name]
    check_edges(name, method, x, *shapes, [0, np.nan], [-1, 0, 1, 2, np.nan])


@pytest.mark.parametrize("name, method", DISCRETE)
def test_edges_and_invalid_parameters_of_counts(name, method):
    trials = [[-1, 0, 1, 2.5, 4]] * (name == "binom")
    check_edges(name, method, [-1, 0, 0.5, 1, 4, 5, np.nan], *trials, [-0.1, 0, 0.3, 1, 1.5, np.nan], [0, 1])


@pytest.mark.parametrize("name, method", CONTINUOUS)
def test_entries_outside_the_support_add_nothing_to_a_gradient(name, method):
    function, parameters = both(name, method)[0], np.array([*[2.5] * SHAPES[name], 0.1, 1.2])
    outside = [-np.inf, np.inf] + [-1] * (name not in ("norm", "laplace", "t"))

    def loss(p, x):
        return np.sum(function(x, *p))

    for transform in (al.grad, al.hessian):
        expected = transform(loss)(parameters, np.array([0.5]))
        assert_allclose(transform(loss)(parameters, np.array([0.5, *outside])), expected, 1e-12, 1e-15, False)


@pytest.mark.parametrize(
    "ours, exact, x",
    [
        (lambda x: stats.gamma.logsf(x, 2), lambda x: np.log1p(x) - x, 2000),
        (lambda x: stats.gamma.logcdf(x, 2), lambda x: -(1 + x) * np.exp(-x), 100),
        (lambda x: stats.chi2.logsf(x, 2), lambda x: -x / 2, 1e5),
        (lambda a: stats.beta.logcdf(0.1, a, 1), lambda a: a * math.log(0.1), 1000),
        (lambda x: stats.beta.logsf(x, 1, 5000), lambda x: 5000 * np.log1p(-x), 0.5),
        (lambda x: stats.t.logsf(x, 1), lambda x: -np.log(np.pi * x), 1e120),
        (lambda x: stats.laplace.logcdf(x), lambda x: x - math.log(2), -1000),
        (lambda x: stats.expon.logcdf(x), np.log, 1e-30),
        (lambda mu: stats.poisson.logcdf(1, mu), lambda mu: np.log1p(mu) - mu, 1000),
        (lambda p: stats.binom.logsf(1999, 2000, p), lambda p: 2000 * np.log(p), 0.2),
        (
            lambda a: stats.gamma.logcdf(1e-20, a),
            lambda a: a * math.log(1e-20) - special.gammaln(a + 1),
            50,
        ),
        (lambda mu: stats.poisson.pmf(1, mu), lambda mu: mu * np.exp(-mu), 0),
        (lambda p: stats.binom.pmf(2, 3, p), lambda p: 3 * p**2 * (1 - p), 1),
        (lambda p: stats.bernoulli.pmf(1, p), lambda p: p, 0),
    ],
)
def test_far_tails_and_edges_of_parameters(ours, exact, x):
    for run in (al.value_and_grad(ours), al.jit(al.value_and_grad(ours))):
        assert_allclose(run(float(x)), al.value_and_grad(exact)(float(x)), 1e-10, equal_nan=False)
    assert_allclose(al.hessian(ours)(float(x)), al.hessian(exact)(float(x)), 1e-8, 1e-13, equal_nan=False)


def test_frozen_forms_and_keywords():
    check_against(
        lambda a, s: stats.gamma(a, scale=s).logsf(x=[1, 2]),
        lambda a, s: scipy.stats.gamma.logsf([1, 2], a=a, scale=s),
        2,
        3,
        compiled=True,
    )
    assert stats.norm(1, 2).ppf(0.5) == stats.poisson.mean(1) == 1
    frozen = stats.multivariate_normal([0, 1], 2, seed=0)
    assert_allclose(frozen.cov, 2 * np.eye(2))
    assert not np.allclose(frozen.rvs(), frozen.rvs())
    with pytest.raises(TypeError, match=r"gamma are \(a, loc=0, scale=1\)"):
        stats.gamma.pdf(1)


NORMALS = {
    "matrix": lambda d, x, m, a: d.logpdf(x, m, a @ a.T + np.eye(3)),
    "one point": lambda d, x, m, a: d.pdf(x[0], m, a @ a.T + np.eye(3)),
    "diagonal": lambda d, x, m, a: d.logpdf(x[None], m, 1 + a[0] ** 2),
    "variance": lambda d, x, m, a: d(m, 1 + a[0, 0] ** 2).logpdf(x),
    "defaults": lambda d, x, m, a: d.logpdf(m) + d.logpdf(x, cov=a @ a.T + np.eye(3))[0],
    "entropy": lambda d, x, m, a: d(m, a @ a.T + np.eye(3)).entropy(),
    "singular": lambda d, x, m, a: d.logpdf(
        m + x[:, :2] @ (b := a[:2] / 4 + np.eye(2, 3)), m, b.T @ b, allow_singular=True
    ),
}


@pytest.mark.parametrize("name", NORMALS)
@settings(max_examples=2)
@given(seed=SEEDS)
def test_multivariate_normal(name, seed):
    rng, call = np.random.default_rng(seed), NORMALS[name]
    check_against(
        lambda *xs: call(stats.multivariate_normal, *xs),
        lambda *xs: call(scipy.stats.multivariate_normal, *xs),
        *[rng.normal(size=shape) for shape in [(2, 3), 3, (3, 3)]],
        compiled=True,
    )


def test_a_singular_normal_has_no_density_off_its_plane():
    assert stats.multivariate_normal.logpdf([1, 0], cov=np.ones((2, 2)), allow_singular=True) == -np.inf


@pytest.mark.parametrize("method", ["pdf", "logpdf"])
@pytest.mark.parametrize("shape", [(2,), (2, 4), (2, 1)])
@settings(max_examples=2)
@given(seed=SEEDS)
def test_dirichlet(method, shape, seed):
    rng = np.random.default_rng(seed)
    arrays = rng.uniform(0.1, 0.4, shape), rng.uniform(0.5, 4, 3)
    check_against(*both("dirichlet", method), *arrays, compiled=True)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda s: s.dirichlet.pdf([0.5, 0.6], [1, 2]), "add up to 1"),
        (lambda s: s.dirichlet.pdf([0.5, 0.5], [1, 0]), "alpha"),
        (lambda s: s.dirichlet.pdf([1.5, -0.5], [1, 2]), "between"),
        (lambda s: s.dirichlet.pdf([0, 1], [0.5, 2]), "below 1"),
        (lambda s: s.dirichlet.pdf([1], [1, 2, 3]), "shape"),
        (lambda s: s.multivariate_normal.pdf([0, 0], [0, 0], np.eye(3)), "shape"),
        (lambda s: s.multivariate_normal.pdf([0, 0], cov=np.ones((2, 2))), "positive definite"),
    ],
)
def test_what_scipy_refuses_is_refused(call, words):
    with pytest.raises(ValueError):
        call(scipy.stats)
    with pytest.raises(ValueError, match=words):
        call(stats)
