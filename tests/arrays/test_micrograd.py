"""Programs written for micrograd's Value, which they take as their argument."""

import math
import random

import numpy as np
import pytest

import autograd_lite as al


def expression(Value):
    p, q = Value(1.5), Value(-2)
    r = p / q - 3 / p + (2 - q) ** 3
    r += (r * p).relu() + (-r).relu()
    r *= q**-2
    r.backward()
    return [r.data, r.grad, p.grad, q.grad]


def training(Value):
    rng = random.Random(0)
    hidden = [[Value(rng.uniform(-1, 1)) for _ in range(3)] for _ in range(4)]
    last = [Value(rng.uniform(-1, 1)) for _ in range(5)]
    parameters = sum(hidden, last)

    def unit(weights, inputs):
        return sum((w * x for w, x in zip(weights[1:], inputs)), weights[0])

    for _ in range(5):
        loss = 1e-3 * sum(p * p for p in parameters)
        for row, label in zip(np.array([[0, 1.0], [1, 0], [1, 1]]), np.array([1, 1, -1])):
            score = unit(last, [unit(weights, map(Value, row)).relu() for weights in hidden])
            loss += (1 + -label * score).relu()
        for p in parameters:
            p.grad = 0
        loss.backward()
        for p in parameters:
            p.data -= 0.1 * p.grad
    return [loss.data] + [p.data for p in parameters]


def tracing(Value):
    x, w = Value(2.0), Value(3.0)
    x.label = "x"
    h = x * w
    y = (h + h * x).relu()
    y.backward()
    seen = [y]
    for value in seen:
        seen += [child for child in value._prev if id(child) not in map(id, seen)]
    assert h._prev == {x, w} and sorted(v._op for v in seen) == ["", "", "*", "*", "+", "ReLU"]
    return [number for pair in sorted((v.data, v.grad) for v in seen) for number in pair]


def own_operation(Value):
    def hypot(a, b):
        out = Value(math.hypot(a.data, b.data), (a, b), "hypot")

        def backward():
            a.grad += a.data / out.data * out.grad
            b.grad += b.data / out.data * out.grad

        out._backward = backward
        return out

    x, y = Value(3.0), Value(2.0)
    z = hypot(x, y * 2) * hypot(x, x) + y
    z.backward()
    return [z.data, x.grad, y.grad]


def stepping(Value):
    a, b = Value(2.0), Value(3.0)
    c = a * b
    d = c + a
    d.grad = 1.0
    for value in (d, c, a):
        value._backward()
    return [a.grad, b.grad, c.grad]


@pytest.mark.parametrize("program", [expression, training, tracing, own_operation, stepping])
def test_the_same_numbers_as_micrograd(program):
    found = program(al.Value)
    assert all(type(number) is float for number in found)
    assert found == pytest.approx(program(pytest.importorskip("micrograd.engine").Value), rel=1e-12)


def test_children_without_a_rule_are_an_error():
    with pytest.raises(TypeError, match="_backward"):
        al.Value(1.0, (al.Value(2.0),)).backward()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_complex_surprise():
    assert math.isnan((al.Value(-4) ** 0.5).data) and (1 / al.Value(0)).data == math.inf
