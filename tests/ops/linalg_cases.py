"""Gradient cases for products and `np.linalg`, in the form of op_cases.py."""

import numpy as np
from hypothesis import strategies as st
from numpy import linalg

from autograd_lite.extend import OPS
from tests.ops.strategies import ARRAY, axes, case

SIDE, STACK = st.integers(1, 3), st.sampled_from([(), (2,), (1, 2)])
SQUARE = st.builds(lambda stack, n: ((*stack, n, n),), STACK, SIDE)
SQUARES = SQUARE.map(lambda shapes: shapes * 2)
RECTANGLE = st.builds(lambda stack, m, n: ((*stack, m, n),), STACK, SIDE, SIDE)
SYSTEM = st.builds(
    lambda stack, n, right: ((*stack, n, n), [(n,), (n, 2), (2, 1, n, n)][right]),
    STACK,
    SIDE,
    st.integers(0, 2),
)
SIGNALS = st.tuples(st.tuples(st.integers(1, 5)), st.tuples(st.integers(1, 5)))


def one_of(*settings):
    return lambda *shapes: st.sampled_from(settings)


def spread(a):
    """A matrix near `a` whose eigenvalues and singular values are positive and well apart."""
    m, n = a.shape[-2:]
    return a / 16 + (np.eye(m, n) * np.arange(1, n + 1)).astype(a.dtype)


def joined(factors):
    return np.concatenate([factor.reshape(-1) for factor in factors])


def cofactors(a):
    return linalg.det(a)[..., None, None] * linalg.inv(a).mT


def cofactor_slope(a, direction):
    inverse = linalg.inv(a)
    trace = np.sum(inverse.mT * direction, (-2, -1), keepdims=True)
    return trace * cofactors(a) - cofactors(a) @ direction.mT @ inverse.mT


def in_double(function):
    one = np.float64(1)
    return lambda a, b: function(spread(a * one) / 2, b * one / 4).astype(np.result_type(a, b))


CASES = {
    "matmul/dot": case(np.dot, st.sampled_from([((3,), (3,)), ((3,), (2, 3, 2)), ((2, 1, 3), (3,))])),
    "matmul/einsum": case(
        lambda a, b: np.einsum("...ii,ij,kj->...k", a, b, b) / 8, st.just(((2, 3, 3), (3, 2)))
    ),
    "convolve": case(np.convolve, SIGNALS, one_of("full", "same", "valid")),
    "convolve/correlate": case(np.correlate, SIGNALS, one_of("full", "same", "valid")),
    "norm": case(lambda x, axis: linalg.vector_norm(x, axis=axis), ARRAY, axes),
    "norm/p": case(lambda x, p: linalg.norm(x, p, -1), ARRAY, one_of(3, 1.5, -2)),
    "tip": case(lambda x, p: linalg.norm(x, p, 0, True), ARRAY, one_of(1, np.inf, -np.inf)),
    "tip/matrices": case(
        lambda a, p: linalg.matrix_norm(spread(a), ord=p), RECTANGLE, one_of("nuc", 2, -2, 1)
    ),
    "inv": case(lambda a: linalg.inv(spread(a)), SQUARE),
    "solve": case(lambda a, b: linalg.solve(spread(a), b), SYSTEM),
    "pinv": case(lambda a: linalg.pinv(spread(a)), RECTANGLE),
    "pinv/truncated": case(lambda a: linalg.pinv(spread(a), 0.58), st.sampled_from([((2, 3),), ((4, 2),)])),
    "det": case(lambda a: linalg.det(spread(a)), SQUARE),
    "cofactors": case(
        lambda a: OPS["cofactors"](spread(a)), SQUARE, reference=lambda a: cofactors(spread(a))
    ),
    "cofactor_slope": case(in_double(OPS["cofactor_slope"]), SQUARES, reference=in_double(cofactor_slope)),
    "slogdet": case(lambda a: linalg.slogdet(-spread(a)).logabsdet, SQUARE),
    "cholesky": case(lambda a, upper: linalg.cholesky(spread(a), upper=upper), SQUARE, one_of(False, True)),
    # Squared, since the sign of a vector is arbitrary.
    "eigh": case(lambda a, half: joined(linalg.eigh(spread(a), half)) ** 2, SQUARE, one_of("L", "U")),
    "undefined": case(lambda a: linalg.eigh(spread(a)).eigenvectors[..., -1] ** 2, SQUARE),
    "svd": case(lambda a: joined(linalg.svd(spread(a), full_matrices=False)) ** 2, RECTANGLE),
    "svd/full": case(
        lambda a: joined(linalg.svd(spread(a))) ** 2, st.sampled_from([((2, 3),), ((2, 3, 2),)])
    ),
    "qr": case(lambda a: joined(linalg.qr(spread(a))), RECTANGLE),
}
