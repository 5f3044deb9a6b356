"""Compiled training gives eager's results, step for step."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite import nn
from tests.ops.op_cases import CASES


def trainer(compiled, sizes, activation, dtype, make_optimizer):
    model = nn.MLP(sizes, activation, dtype=dtype, rng=0)
    optimizer = make_optimizer(model.parameters())

    def step(X, y):
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(X), y)
        loss.backward()
        optimizer.step()
        return loss

    return model, al.jit(step) if compiled else step


@pytest.mark.parametrize(
    ("sizes", "rows", "activation", "dtype", "make_optimizer"),
    [
        ([2, 16, 16, 2], 100, "relu", np.float32, lambda p: nn.Adam(p, lr=1e-2)),
        ([7, 33, 5], 19, "tanh", np.float64, lambda p: nn.SGD(p, lr=0.1, momentum=0.9)),
        ([300, 130, 70, 10], 257, "sigmoid", np.float64, nn.Adam),
        ([20, 3], 30_011, "relu", np.float32, lambda p: nn.SGD(p, lr=0.1)),
    ],
)
def test_compiled_and_eager_training_agree(sizes, rows, activation, dtype, make_optimizer):
    (model, step), (twin, eager) = (
        trainer(c, sizes, activation, dtype, make_optimizer) for c in (True, False)
    )
    rng, tolerance = np.random.default_rng(0), 200 * float(np.finfo(dtype).eps)
    for _ in range(8):
        X, y = rng.normal(size=(rows, sizes[0])).astype(dtype), rng.integers(sizes[-1], size=rows)
        loss, expected = step(X, y), eager(X, y)
        assert type(loss) is type(expected) and loss.dtype == expected.dtype
        assert loss.item() == pytest.approx(expected.item(), rel=tolerance)
        for p, q in zip(model.parameters(), twin.parameters()):
            np.testing.assert_allclose(p.grad, q.grad, atol=tolerance)
            np.testing.assert_allclose(p.data, q.data, atol=tolerance)
    assert "python" not in step.kernels()


def test_a_micrograd_style_step_compiles():
    def train(wrap):
        w, b = al.Value(0.5), al.Value(-1.0)

        @wrap
        def step(lr):
            loss = sum(((w * x + b).relu() - y) ** 2 for x, y in [(3, 1), (4, 3)])
            w.grad = b.grad = 0
            loss.backward()
            for p in (w, b):
                p.data -= lr * p.grad
            return loss.data

        return [step(0.01 / k) for k in range(1, 6)] + [w.data, b.data, w.grad]

    assert train(al.jit) == pytest.approx(train(lambda step: step), rel=1e-14)


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=3)
@given(data=st.data())
def test_every_operation_and_its_gradient_compile(name, data):
    function, arrays, _ = data.draw(CASES[name])
    eager = al.value_and_grad(lambda *xs: np.sum(np.tanh(function(*xs) / 4)), tuple(range(len(arrays))))
    compiled = al.jit(eager)
    for scale in (1, 0.999, 0.998):  # recorded, recorded again, and from the cache
        inputs = [np.array(array * scale) for array in arrays]
        (value, gradients), (expected, expected_gradients) = compiled(*inputs), eager(*inputs)
        for found, wanted in zip([value, *gradients], [expected, *expected_gradients]):
            np.testing.assert_allclose(found, wanted, rtol=1e-10, atol=1e-12, strict=True)
