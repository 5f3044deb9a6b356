"""`autograd_lite.scipy.spatial.distance`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.scipy.spatial import distance
from autograd_lite.scipy.spatial._metrics import METRICS
from tests.ops.comparing import normal
from tests.scipy.solver_checks import check


@pytest.mark.parametrize("metric", METRICS)
@settings(max_examples=3)
@given(st.integers(1, 3), st.integers(6, 7), st.integers(3, 4))
def test_every_metric(metric, m, n, d):
    check(lambda a, b: distance.cdist(a, b, metric), normal(m, d), normal(n, d))
    check(lambda x: distance.pdist(x, metric), normal(n, d))


@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"seuclidean", "mahalanobis"}))
def test_weights(metric):
    options = {"p": 3} if metric == "minkowski" else {}
    a, b, w = normal(2, 3), normal(4, 3), np.array([0.5, 1, 2])
    if metric == "chebyshev":  # which asks only whether a weight is zero
        check(lambda a: distance.cdist(a, b, metric, w=w - 0.5), a)
    else:
        check(lambda a, w: distance.cdist(a, b, metric, w=w, **options), a, w)


@pytest.mark.parametrize("metric", METRICS)
def test_a_points_distance_from_itself_adds_nothing_to_the_gradient(metric):
    x, options = normal(4, 3), {"seuclidean": {"V": np.ones(3)}, "mahalanobis": {"VI": np.eye(3)}}
    both = al.grad(lambda x: distance.cdist(x, x, metric, **options.get(metric, {})).sum())
    once = al.grad(lambda x: distance.pdist(x, metric, **options.get(metric, {})).sum())
    for run in (both, al.jit(both)):
        assert_allclose(run(x), 2 * once(x), atol=1e-12, equal_nan=False)


def test_many_points_go_in_blocks(monkeypatch):
    monkeypatch.setattr(distance, "_MOST_DIFFERENCES", 12)
    check(distance.cdist, normal(5, 2), normal(3, 2))
    check(distance.pdist, normal(5, 2))


def test_squareform():
    check(distance.squareform, normal(6))
    check(lambda x: distance.squareform(x, checks=False), normal(4, 4))
    check(lambda x: distance.squareform(distance.squareform(x)), normal(3))


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: distance.cdist(x, x, "hamming"), "no derivative"),
        (lambda x: distance.cdist(x, x[:, :1]), "equally many"),
        (lambda x: distance.pdist(x[0]), "each row"),
        (lambda x: distance.squareform(x), "symmetric"),
        (lambda x: distance.squareform(x[0]), "n points"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(ValueError, match=message):
        function(al.Tensor(normal(2, 2)))
