"""Writes by function, `.flat`, bins and polynomials, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.arrays.three_ways import compiled
from tests.ops.comparing import check, normal, parts
from tests.ops.strategies import key

MASK = np.array([[True, False, True], [True, True, False]])
POINTS = np.array([0.1, 0.9, 0.5, 1.0, 2.5, -1.0])


def after(write):
    def function(x, v):
        y = x + 0 * v.sum()
        write(y, v)
        return y

    return function


def set_flat(where):
    return after(lambda y, v: y.flat.__setitem__(where, v))


CALLS = {
    "add.at": (after(lambda y, v: np.add.at(y, ([0, 1, 0], [2, 0, 2]), v)), (2, 3), (3,)),
    "add.at a view": (after(lambda y, v: np.add.at(y.T[1:], [0, 0], v)), (2, 3), (2,)),
    "subtract.at": (after(lambda y, v: np.subtract.at(y, (slice(None), [1, 1]), v[0])), (2, 3), (3,)),
    "copyto": (after(np.copyto), (2, 3), (3,)),
    "copyto where": (after(lambda y, v: np.copyto(y, v, where=MASK)), (2, 3), (3,)),
    "put": (after(lambda y, v: np.put(y, [4, -1, 4], v)), (2, 3), (2,)),
    "put wrap": (after(lambda y, v: y.T.put([7, 2], v, mode="wrap")), (2, 3), (3,)),
    "putmask": (after(lambda y, v: np.putmask(y, y > 0, v)), (2, 3), (4,)),
    "place": (after(lambda y, v: np.place(y, y > 0, v)), (4, 3), (2,)),
    "flat slice": (set_flat(slice(None, None, 4)), (3, 3), (2,)),
    "flat list": (set_flat([5, 0]), (2, 3), (2,)),
    "flat mask": (set_flat(MASK.ravel()), (2, 3), (3,)),
    "flat one": (after(lambda y, v: y.T.flat.__setitem__(-2, v[0])), (2, 3), (1,)),
    "flat all": (after(lambda y, v: setattr(y, "flat", v)), (2, 3), (4,)),
    "flat read": (lambda x: x.T.flat[1:4] * x.flat[-1] + x.flat[[0, 0, 3]] + sum(x.flat), (2, 3)),
    "bincount": (lambda w: np.bincount([3, 0, 3, 1], w, minlength=6), (4,)),
    "histogram": (lambda w: np.histogram(POINTS, 4, (0, 1), weights=w)[0], (6,)),
    "histogram edges": (lambda w: np.histogram(POINTS, [0, 0.5, 3], density=True, weights=w**2)[0], (6,)),
    "histogram of all": (lambda x, w: np.histogram(x, 3, weights=w + 0 * x), (6,), (6,)),
    "choose": (lambda a, b: np.choose([[0, 2, 1], [1, 1, 0]], [a, b, 2.0]), (3,), (2, 1)),
    "choose clip": (lambda a: np.choose([5, -1, 1], a, mode="clip"), (2, 3)),
    "piecewise": (lambda x: np.piecewise(x, [x > 0.5, x < -0.5], [np.log, lambda x: x**2, 3.0]), (9,)),
    "piecewise of one": (lambda x: np.piecewise(x, x > 0, [np.sqrt]), (6,)),
    "vander": (lambda x: (np.vander(x), np.vander(x, 2, increasing=True)), (4,)),
    "polyfit": (lambda x, y: np.polyfit(x, y, 2), (6,), (6,)),
    "polyfit weights": (lambda x, y, w: np.polyfit(x, y, 1, w=w), (6,), (6, 2), (6,)),
    "polyadd": (lambda p, q: (np.polyadd(p, q), np.polysub(p, q), np.polymul(p, q)), (2,), (4,)),
    "polyder": (lambda p: (np.polyder(p, 2), np.polyint(p), np.polyint(p, 2, [1, 2])), (4,)),
    "unwrap": (lambda p: (np.unwrap(4 * p), np.unwrap(p, axis=0, period=1.5)), (3, 5)),
    "matvec": (lambda a, v: (np.matvec(a, v), np.vecmat(v, a.mT)), (2, 4, 3), (2, 3)),
    "indices_from": (lambda a: a[np.triu_indices_from(a, 1)] * a[np.diag_indices_from(a)], (3, 3)),
}


@pytest.mark.parametrize("name", CALLS)
def test_against_numpy(name):
    function, *shapes = CALLS[name]
    check(function, *shapes)

    def of_one(x):
        return parts(function(x, *(normal(*shape, seed=1) for shape in shapes[1:])))[0]

    x, v = normal(*shapes[0]), normal(*shapes[0], seed=2)
    assert_allclose(compiled(of_one)(x), of_one(x), atol=1e-12, strict=True)
    slope = (of_one(x + 1e-6 * v) - of_one(x - 1e-6 * v)) / 2e-6
    assert_allclose(al.jvp(of_one, (x,), (v,))[1], slope, 1e-6, 1e-6)


@given(key((3, 4)), st.sampled_from([np.add, np.subtract]))
def test_at_with_any_index(where, ufunc):
    shape = np.zeros((3, 4))[where].shape
    check(after(lambda y, v: ufunc.at(y, where, v)), (3, 4), shape)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=6), st.integers(0, 8))
def test_bincount_with_any_bins(bins, minlength):
    check(lambda w: np.bincount(bins, w, minlength), (len(bins),))


def test_bins_may_change_between_compiled_calls():
    count = al.jit(lambda bins, w: (np.bincount(bins, w, minlength=3), np.bincount(bins)))
    for bins in ([0, 1, 1], [2, 2, 0], [4, 0, 0]):
        sums, counts = count(np.array(bins), POINTS[:3])
        assert_allclose(sums, np.bincount(bins, POINTS[:3], 3), strict=True)
        assert_allclose(counts, np.bincount(bins), strict=True)
    with pytest.raises(ValueError, match="negative"):
        count(np.array([-1, 0, 4]), POINTS[:3])


@pytest.mark.parametrize(
    "write",
    [
        lambda a, t: np.add.at(a, [0, 0], t),
        np.copyto,
        lambda a, t: np.put(a, [0, 1], t),
        lambda a, t: np.place(a, [True, True], t),
        lambda a, t: np.putmask(a, [True, True], t),
    ],
)
def test_a_plain_array_takes_only_numbers_that_need_no_gradient(write):
    ours, theirs = np.zeros(2), np.zeros(2)
    with pytest.raises(TypeError, match="zeros_like"):
        write(ours, al.Tensor([1.0, 2.0], requires_grad=True))
    write(ours, al.Tensor([1.0, 2.0]))
    write(theirs, np.array([1.0, 2.0]))
    assert_allclose(ours, theirs)


def test_positions_out_of_range_raise():
    t = al.Tensor(np.zeros((2, 3)))
    for use in (lambda: t.flat[6], lambda: t.flat.__setitem__([6], 1), lambda: np.put(t, -7, 1)):
        with pytest.raises(IndexError):
            use()
    with pytest.raises(ValueError, match="invalid entry"):
        np.choose([-1, 0, 0], t)
