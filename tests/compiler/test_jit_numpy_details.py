"""Layouts, scalars and errors: where NumPy's behaviour is easy to miss, compiled code has it too."""

import itertools
import re

import numpy as np
import pytest

import autograd_lite as al
from tests.compiler.twins import as_eager, warm

SQUARE = np.array([[1.0, 2.0], [3.0, 4.0]])


@pytest.mark.parametrize("attempt", range(5))  # it depends on which freed ids are used again
def test_constants_that_differ_only_in_their_strides(attempt):
    def f(x):
        across = x * np.broadcast_to(np.array([1.0, 2.0]), (2, 2))
        return across - x * np.broadcast_to(np.array([[1.0], [2.0]]), (2, 2))

    for result in warm(al.jit(f), np.ones((2, 2))):
        assert result.tolist() == [[0, 1], [-1, 0]]


COPIES = ["x.T.copy()", "np.copy(x.T)", "x.T.copy('K')", "x.T.astype(float)", "x.T * 1", "x.copy('F')"]


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("flat", ["c.reshape(-1)", "c.ravel()", "c.T.reshape(-1)", "c.flatten()"])
def test_a_write_after_a_copy_follows_its_layout(copy, flat):
    names = {"np": np}
    exec(f"def f(x):\n c = {copy}\n {flat}[::3] = 0\n return c.sum()", names)
    as_eager(lambda jit: warm(jit(names["f"]), SQUARE))()


SCALARS = [np.inner, np.dot, np.vdot, np.vecdot, np.matmul, lambda a, b: np.einsum("i,i", a, b)]


@pytest.mark.parametrize("product", [*SCALARS, lambda a, b: np.tensordot(a, b, 1)])
@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
def test_a_scalar_result_is_replaced_and_an_array_is_changed(product, wrap):
    def f(x):
        a = b = product(x, x)
        b += 1
        return a * b

    x = np.array([1.0, 2.0])
    assert wrap(f)(x) == wrap(al.value_and_grad(f))(x)[0] == f(x)


def into_integers(x):
    whole = x.astype(int)
    whole[0] = x[0] / x[1]
    return whole


def into_an_ndarray(x):
    x = x * 1
    x[:] = al.Tensor(x, requires_grad=True) * 2
    return x


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.max(x[0], axis=0),
        lambda x: np.sum(x[0], axis=1),
        into_integers,
        lambda x: x.astype(int)[0].item() // x.astype(int)[1].item(),
        lambda x: x[0].item() / x[1].item(),
        into_an_ndarray,
    ],
)
def test_the_same_errors_as_eager_code(function):
    compiled = al.jit(function)
    for x in [np.ones(2)] * 3 + [np.zeros(2)]:
        try:
            expected = function(x)
        except Exception as error:
            with pytest.raises(type(error), match=re.escape(str(error))):
                compiled(x)
        else:
            np.testing.assert_array_equal(compiled(x), expected, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("function", [np.maximum, np.minimum])
def test_the_sign_of_a_tie_between_zeros(function, dtype):
    a, b = np.array(list(itertools.product([0.0, -0.0], repeat=2)) * 9, dtype).T.copy()
    assert al.jit(function)(a, b).tobytes() == function(a, b).tobytes()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_a_cast_of_floats_that_do_not_fit(dtype):
    x = np.array([1e30, -1e30, np.nan, np.inf, -np.inf, 2.5] * 7)
    assert al.jit(lambda x: x.astype(dtype))(x).tolist() == x.astype(dtype).tolist()
