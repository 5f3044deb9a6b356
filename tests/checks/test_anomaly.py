"""detect_anomaly blames the right operation and line, and lets harmless NaNs be."""

import numpy as np
import pytest

import autograd_lite as al

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = np.array([-1.0, 0.0, 4.0])


def blame(function, x=X, **options):
    with pytest.raises(al.AnomalyError) as caught, al.detect_anomaly(**options):
        function(x)
    return str(caught.value)


def spoiled(x):
    root = np.sqrt(x)
    return (np.tanh(root) * 2).sum()


@pytest.mark.parametrize(
    "function", [al.grad(spoiled), al.jit(al.grad(spoiled)), lambda x: spoiled(al.Tensor(x))]
)
def test_forward(function):
    function(X), function(X)
    message = blame(function)
    assert "sqrt made NaN in the forward pass" in message and "root = np.sqrt(x)" in message
    assert "sqrt(-1)" in message and __file__ in message


@pytest.mark.parametrize("function", [al.grad(spoiled), al.grad(al.grad(spoiled))])
def test_backward_names_the_forward_line(function):
    message = blame(function, 0.0)
    assert "sqrt made inf in the backward pass" in message and "root = np.sqrt(x)" in message


def test_values_and_the_decorator():
    @al.detect_anomaly()
    def step(x):
        (1 / (x - 2) + 1).backward()

    x = al.Value(2)
    with pytest.raises(al.AnomalyError, match="divide made inf"):
        step(x)
    assert x.grad == 0
    step(al.Value(3))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x > 0, np.sqrt(x), 0).sum(),
        lambda x: al.softmax(x + np.array([0, -np.inf, 0]))[0],
        lambda x: al.log_softmax(np.where(x > -1, x, -np.inf))[2],
        lambda x: ((x - np.array([1, np.nan, 2])) ** 2)[[0, 2]].sum(),
    ],
)
def test_what_is_dropped_is_harmless(function):
    for derivative in (al.grad(function), al.grad(lambda x: al.grad(function)(x).sum())):
        with al.detect_anomaly():
            found = derivative(X)
        np.testing.assert_allclose(found, derivative(X))


def test_the_branch_that_was_taken_is_blamed():
    function = al.grad(lambda x: np.where(x > 0, np.sqrt(x), np.log(x)).sum())
    assert blame(function).startswith("log made NaN")
    assert blame(function, strict=True).startswith("sqrt made NaN")


def test_masks_and_missing_data():
    assert "multiply made NaN" in blame(al.grad(lambda x: ((x - np.inf) * 0).sum()))
    assert "was given NaN" in blame(al.grad(lambda x: (x * np.array([1, np.nan, 1])).sum()))


def test_another_error_is_kept_and_explained():
    with pytest.raises(ValueError) as caught, al.detect_anomaly():
        int(np.log(al.Tensor(-1.0)))
    assert "log made NaN" in caught.value.__notes__[0]
