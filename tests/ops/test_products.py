"""Products, convolution and curves, against NumPy and central differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as al
from tests.ops.comparing import check, check_gradient, check_values, normal

KNOTS, POINTS = [-1, 0.2, 0.5, 2], [[-3, -0.4, 0.3], [0.9, 1.7, 4.1]]
CALLS = {
    "dot of a number": (np.dot, (), (2, 3)),
    "dot of stacks": (np.dot, (3,), (4, 3, 2)),
    "dot of nothing": (np.dot, (3, 2, 0), (0, 2)),
    "dot with a list": (lambda x: np.dot([1, 2], x), (2, 3)),
    "vdot": (np.vdot, (2, 3), (3, 2)),
    "vecdot": (np.vecdot, (2, 1, 3), (4, 3)),
    "vecdot along an axis": (lambda a, b: np.vecdot(a, b, axis=0), (3, 2), (3,)),
    "inner": (np.inner, (2, 3), (2, 4, 3)),
    "outer": (np.outer, (2, 2), (3,)),
    "tensordot": (np.tensordot, (2, 3, 4), (3, 4, 2)),
    "tensordot over pairs": (lambda a, b: np.tensordot(a, b, ([-1, 0], [0, 1])), (2, 3, 4), (4, 2)),
    "kron": (np.kron, (2, 3), (2, 1, 2)),
    "cross": (np.cross, (2, 1, 3), (4, 3)),
    "cross along axes": (lambda a, b: np.cross(a, b, axisa=0, axisc=0), (3, 2), (2, 3)),
    "multi_dot": (lambda *xs: np.linalg.multi_dot(xs), (3,), (3, 4), (4, 2), (2,)),
    "polyval": (np.polyval, (4,), (2, 3)),
    "interp": (np.interp, POINTS, KNOTS, (4,)),
    "interp of a number": (np.interp, 0.3, KNOTS, (4,)),
    "interp of one point": (np.interp, POINTS, [0.5], (1,)),
    "interp with ends": (lambda x, a, b: np.interp(x + 0 * a * b, KNOTS, KNOTS, a, b), POINTS, (), ()),
    "interp with a period": (lambda *xs: np.interp(*xs, period=2.37), POINTS, KNOTS, (4,)),
    "einsum interleaved": (lambda a, b: np.einsum(a, [..., 30, 1], b, [1, 2]), (2, 2, 3), (3, 4)),
    "einsum interleaved to": (lambda a, b: np.einsum(a, [0, 1], b, [1, 2], [2, 0]), (2, 3), (3, 4)),
    "einsum on a path": (
        lambda *xs: np.einsum("ij,jk,k", *xs, optimize=["einsum_path", (1, 2), (0, 1)]),
        *[(2, 3), (3, 4), (4,)],
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    check(*CALLS[name])


@pytest.mark.parametrize(
    "subscripts, shapes",
    [
        ("iji->ji", [(2, 3, 2)]),
        ("bA", [(2, 3)]),
        ("i...i", [(2, 3, 2)]),
        ("...ij, ...jk", [(2, 1, 2, 3), (4, 3, 2)]),
        ("ij,ij->j", [(1, 3), (2, 1)]),
        (",i->", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        ("ab,bc,cd,da,a->ca", [(2, 3), (3, 2), (2, 4), (4, 2), (2,)]),
    ],
)
def test_einsum(subscripts, shapes):
    check(lambda *xs: np.einsum(subscripts, *xs), *shapes)


@given(st.lists(st.text("ijkL", max_size=3), min_size=1, max_size=4), st.data())
def test_any_einsum_has_numpys_value(terms, data):
    sizes = {c: data.draw(st.integers(0, 3)) for c in "ijkL"}
    output = "".join(c for c in data.draw(st.permutations("ijkL")) if c in "".join(terms))
    subscripts = ",".join(terms) + data.draw(st.sampled_from(["", "->", "->" + output, "->" + output[:1]]))
    arrays = [normal(*(sizes[c] for c in term)) for term in terms]
    for cast in (arrays, [(4 * x).astype(np.int8) for x in arrays], [x > 0 for x in arrays]):
        check_values(lambda *xs: np.einsum(subscripts, *xs), cast, 1e-11)


@pytest.mark.parametrize("subscripts", ["ii", "i", "ij->k", "ij->ii", "...j->j", "i1", "ij,jk"])
def test_bad_subscripts_are_refused(subscripts):
    with pytest.raises(ValueError):
        np.einsum(subscripts, *[al.Tensor(np.ones((2, 3)))] * (1 + subscripts.count(",")))


@pytest.mark.parametrize("function", [np.convolve, np.correlate])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_sliding_products_line_up(function, mode):
    for m, n in np.ndindex(5, 5):
        check_values(lambda a, v: function(a, v, mode), [normal(m + 1), normal(n + 1, seed=1)], 1e-12)


def test_a_trace_by_einsum():
    check_gradient(lambda m: np.einsum("ii->", m), normal(3, 3), np.eye(3))


def test_interp_at_knots_and_outside():
    x = [-np.inf, -1, 0, 1, 3, 4]
    check_gradient(lambda x: np.interp(x, [0, 1, 3], [0, 2, 10]).sum(), x, [0, 0, 1, 3, 2, 0])
    check_gradient(lambda fp: np.interp(x, [0, 1, 3], fp).sum(), [0, 2, 10], [3, 1, 2])


@pytest.mark.parametrize("fp", [[1, 2, 5, 3], [1, np.nan, 5, 3], [np.inf, np.inf, 1, -np.inf]])
@pytest.mark.parametrize("xp", [[0, 1, 2, 3], [0, 1, 1, 3], [0, 0, 3, 3]])
def test_interp_with_jumps_and_missing_values(xp, fp):
    x = np.array([np.nan, np.inf, *np.arange(-1, 4, 0.5)])
    assert_allclose(np.interp(al.Tensor(x), xp, fp).numpy(), np.interp(x, xp, fp))


def test_interp_refuses_unsorted_points():
    with pytest.raises(ValueError, match="increasing"):
        np.interp(al.Tensor(0.5), [1, 0], [1, 2])


def test_integers_stay_integers():
    for function in (np.dot, np.kron, np.cross, np.convolve, np.polyval, np.outer):
        found = function(al.Tensor([1, 2, 3]), [4, 5, 7]).numpy()
        assert_array_equal(found, function([1, 2, 3], [4, 5, 7]), strict=True)
