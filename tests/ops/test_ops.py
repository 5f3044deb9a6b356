"""Every operation in the table, against NumPy and against central differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.core.graph import ancestors
from autograd_lite.extend import OPS
from tests.ops.op_cases import CASES, central_differences

every_case = pytest.mark.parametrize("name", CASES)


def weights(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_every_operation_with_rules_has_a_case():
    assert {name for name, op in OPS.items() if op.rules or op.joint_rule} == {
        name.split("/")[0] for name in CASES
    }


@every_case
@given(data=st.data(), dtype=st.sampled_from([np.float64, np.float32]))
def test_values_and_dtypes_are_numpys(name, data, dtype):
    function, arrays, reference = data.draw(CASES[name])
    arrays = [array.astype(dtype) for array in arrays]
    tensors = [al.Tensor(array, requires_grad=True) for array in arrays]
    result, tolerance = function(*tensors), 16 * np.finfo(dtype).eps
    assert_allclose(result.numpy(), np.asarray(reference(*arrays)), tolerance, tolerance, strict=True)
    op = OPS[name.split("/")[0]]
    assert not any(op.rules) or op in [node.op for node in ancestors(result.node)]
    result.sum().backward()
    assert (tensors[-1].grad is not None) or (tensors[0].grad is not None)
    assert all(t.grad.dtype == dtype and t.grad.shape == t.shape for t in tensors if t.grad is not None)


@every_case
@given(data=st.data())
def test_first_derivatives(name, data):
    function, arrays, reference = data.draw(CASES[name])
    tensors = [al.Tensor(array, requires_grad=True) for array in arrays]
    result = function(*tensors)
    upstream = weights(result.shape)
    result.backward(upstream)
    expected = central_differences(lambda *xs: np.sum(reference(*xs) * upstream), arrays)
    for tensor, gradient in zip(tensors, expected):
        assert_allclose(0 if tensor.grad is None else tensor.grad, gradient, rtol=1e-6, atol=1e-6)


@every_case
@given(data=st.data())
def test_second_derivatives(name, data):
    function, arrays, reference = data.draw(CASES[name])
    upstream, everything = weights(np.shape(reference(*arrays))), tuple(range(len(arrays)))
    directions = [weights(array.shape, seed + 1) for seed, array in enumerate(arrays)]
    # Through tanh, the gradient that reaches each rule depends on the inputs too.
    gradient = al.grad(lambda *xs: np.sum(np.tanh(function(*xs) / 4) * upstream), everything)
    found = al.grad(lambda *xs: sum(np.sum(g * d) for g, d in zip(gradient(*xs), directions)), everything)
    above, below = (gradient(*(x + h * d for x, d in zip(arrays, directions))) for h in (1e-6, -1e-6))
    for curvature, a, b in zip(found(*arrays), above, below):
        assert_allclose(curvature, (a - b) / 2e-6, rtol=1e-6, atol=1e-6)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "function, x, expected",
    [
        (lambda x: x[[1, 1, 1]].sum(), [0, 0], [0, 3]),
        (lambda x: np.where(x > 0, np.sqrt(x), 0).sum(), [-1, 4], [0, 0.25]),
        (lambda w: ((w - np.array([1, np.nan])) ** 2)[[True, False]].sum(), 3, 4),
        (lambda x: np.sqrt(x) ** 2, 0, np.nan),
        (lambda x: x**0.0 + x**1.0 + x**2.0, 0, 1),
        (lambda x: np.maximum(x, x), 2, 1),
        (lambda x: x.max(), [2, 2, 1], [0.5, 0.5, 0]),
        (lambda x: x.max(), [2, np.nan], [0, 1]),
        (lambda x: abs(x) + al.relu(x), 0, 0),
        (lambda x: al.softplus(x).sum(), [-1000, 0, 1000], [0, 0.5, 1]),
        (al.logsumexp, [-np.inf, 1000], [0, 1]),
        (lambda x: np.stack([x[0] * i for i in range(200)]).sum(), [1], [19900]),
    ],
)
def test_edges_of_the_domain(function, x, expected):
    assert_allclose(al.grad(function)(np.array(x)), expected)
