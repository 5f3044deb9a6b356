"""Views that are easy to miss: of an array that has no name left, and NumPy's read-only ones."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import autograd_lite as al


def two_parts_of_a_temporary(x):
    q = x * 2
    p, q = q.T, q[0]
    q *= 2
    return p.sum()


def written_under(view):
    def function(x):
        y = x * 2
        shown = view(y)
        y[0, 0] = 7
        return (shown * shown).sum()

    return function


FUNCTIONS = [
    two_parts_of_a_temporary,
    *map(written_under, [np.diag, lambda y: y.diagonal(), lambda y: sliding_window_view(y, 2, axis=0)]),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_grad_refuses_and_jit_follows_numpy(function):
    x = np.arange(1.0, 10).reshape(3, 3)
    with pytest.raises(RuntimeError, match="through a view"):
        al.grad(function)(x)
    assert al.jit(function)(x) == function(x)


def test_the_only_part_of_a_temporary_can_be_written_to():
    def function(x):
        y = (x * 2).reshape(2, 2)
        y[0, 0] = 7
        y += 1
        y[1] *= 3
        return y.sum()

    np.testing.assert_array_equal(al.grad(function)(np.ones(4)), [0, 2, 6, 6])
