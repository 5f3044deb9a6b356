"""`default_rng` has the distributions that it names, and draws the same numbers eagerly and compiled."""

import collections
import pickle

import numpy as np
import pytest
from scipy import stats

import autograd_lite as al
from autograd_lite import nn
from tests.compiler.twins import X, warm

N, P = 100_000, np.array([0.1, 0.0, 0.6, 0.3])


@pytest.mark.parametrize(
    "draw, expected",
    [
        (lambda rng: rng.random(N), stats.uniform()),
        (lambda rng: rng.random(N, np.float32), stats.uniform()),
        (lambda rng: rng.uniform(-1, 3, N), stats.uniform(-1, 4)),
        (lambda rng: rng.standard_normal(N + 1), stats.norm()),
        (lambda rng: rng.normal(2, np.full(N, 3)), stats.norm(2, 3)),
        (lambda rng: np.array([rng.normal() for _ in range(3000)]), stats.norm()),
        (lambda rng: np.sum(rng.standard_normal((2, N)) ** 2, 0), stats.chi2(2)),
        (lambda rng: np.sum(rng.standard_normal((N, 3)) ** 2, 1), stats.chi2(3)),
    ],
)
def test_continuous_distributions(draw, expected):
    x = draw(al.default_rng(0))
    assert stats.kstest(x, expected.cdf).pvalue > 1e-3 and stats.pearsonr(x[1:], x[:-1]).pvalue > 1e-3


@pytest.mark.parametrize(
    "draw, chances",
    [
        (lambda rng: rng.integers(-2, 2, N), dict.fromkeys(range(-2, 2), 1 / 4)),
        (lambda rng: rng.integers(2, size=N, dtype=np.uint8, endpoint=True), dict.fromkeys(range(3), 1 / 3)),
        (lambda rng: rng.choice(["a", "b"], N), {"a": 0.5, "b": 0.5}),
        (lambda rng: rng.choice(4, N, p=P), {0: 0.1, 2: 0.6, 3: 0.3}),
        (
            lambda rng: [rng.choice(4, 2, False, P)[1] for _ in range(2000)],
            {0: 27 / 140, 2: 34 / 105, 3: 29 / 60},
        ),
        (
            lambda rng: [rng.permutation(3) @ [0, 1, 3] for _ in range(3000)],
            dict.fromkeys([1, 2, 3, 5, 6, 7], 1 / 6),
        ),
    ],
)
def test_discrete_distributions(draw, chances):
    counts = collections.Counter(np.array(draw(al.default_rng(0))).tolist())
    assert counts.keys() == chances.keys()
    assert (
        stats.chisquare([counts[k] for k in chances], np.array([*chances.values()]) * counts.total()).pvalue
        > 1e-3
    )


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, x: rng.random(),
        lambda rng, x: rng.random((2, 3), np.float32),
        lambda rng, x: rng.normal(x, 2),
        lambda rng, x: rng.uniform(x, 9, (2, 3)),
        lambda rng, x: rng.integers(1000),
        lambda rng, x: rng.choice(x, 5),
        lambda rng, x: rng.choice(P, p=P),
        lambda rng, x: rng.choice(3, 2, replace=False, p=al.softmax(x / 9)),
        lambda rng, x: rng.permutation(x),
    ],
)
def test_compiled_draws_are_eager_ones(draw):
    ours, twin = al.default_rng(7), al.default_rng(7)
    f = al.jit(lambda x: draw(ours, x))
    found, like = [*warm(f, X), *warm(f, X)], draw(np.random.default_rng(0), X)
    for x in found:
        np.testing.assert_array_equal(x, draw(twin, X), strict=True)
        assert type(x) is type(like) and np.shape(x) == np.shape(like)
    assert len({np.asarray(x).tobytes() for x in found}) > 1 and "eagerly" not in f.kernels()


def test_gradients_reach_the_parameters():
    noise = al.default_rng(0).standard_normal(3)
    found = al.grad(lambda mean, scale: al.default_rng(0).normal(mean, scale).sum(), (0, 1))(X, abs(X))
    np.testing.assert_array_equal(found, [np.ones(3), noise])


def test_its_place_is_kept_by_checkpoints_and_pickles(tmp_path):
    model, other = nn.Module(), nn.Module()
    model.rng, other.rng = al.default_rng(0), al.default_rng(1)
    model.rng.random(5)
    nn.save(model, tmp_path / "file")
    nn.load(other, tmp_path / "file")
    assert pickle.loads(pickle.dumps(model.rng)).random() == other.rng.random() == model.rng.random()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda rng: rng.normal(0, -1),
        lambda rng: rng.normal(X, size=2),
        lambda rng: rng.uniform(1, 0),
        lambda rng: rng.integers(0),
        lambda rng: rng.integers(300, dtype=np.uint8),
        lambda rng: rng.choice(3, 4, replace=False),
        lambda rng: rng.choice(4, 4, replace=False, p=P),
        lambda rng: rng.choice(4, p=P * 2),
        lambda rng: rng.choice(3, p=P),
    ],
)
def test_a_mistake_draws_nothing(mistake):
    with pytest.raises(ValueError):
        mistake(rng := al.default_rng(0))
    assert rng.random() == al.default_rng(0).random()
