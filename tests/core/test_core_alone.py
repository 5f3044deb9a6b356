"""The core works with nothing but NumPy, and its operations may have several inputs and results."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import viz


def test_the_core_works_alone(tmp_path):
    shutil.copytree(Path(al.__file__).parent / "core", tmp_path / "core")
    code = """if True:
        import sys, numpy as np
        from core.rules import total
        from core.tensor import Tensor
        from core.value import Value
        a, b, c = Value(5), Value(3), Value(2)
        (3 * (a + b * c)).backward()
        w = Tensor([1.0, 2.0], requires_grad=True)
        total(np.log(np.exp(w * np.ones((3, 2)))) * w, (0, 1), False).backward()
        w.data -= w.grad
        print(a.grad, b.grad, c.grad, *w.data.round(9), "autograd_lite" in sys.modules)
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["3.0", "6.0", "9.0", "-5.0", "-10.0", "False"], done.stderr


def _rule(g, out, *xs):
    return [g[0] + g[1] * out[1] / x for x in xs]


sum_and_product = al.Op("both", lambda *xs: (sum(xs), np.prod(xs, 0)), joint_rule=_rule)


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize("use", [lambda s, p: s * p, lambda s, p: p * p, lambda s, p: s])
def test_several_inputs_and_results(use, wrap):
    def ours(x):
        return use(*sum_and_product(x, x * x, np.exp(x))).sum()

    def plain(x):
        return use(x + x * x + np.exp(x), x**3 * np.exp(x)).sum()

    for transform in (al.grad, al.hessian):
        run = wrap(transform(ours))
        for x in np.arange(1.0, 7).reshape(3, 2) / 4:
            assert_allclose(run(x), transform(plain)(x))


def test_a_result_among_several_is_drawn_and_keeps_its_graph_when_compiled():
    x = al.Tensor([[2.0, 1.0], [1.0, 3.0]], requires_grad=True)
    trace = al.jit(lambda x: np.linalg.eigh(x)[0].sum())
    for _ in range(3):
        x.grad = None
        trace(x).backward()
        assert_allclose(x.grad, np.eye(2), atol=1e-12)
    assert "eagerly" not in trace.kernels() and "eigh[0](x" in viz.explain(trace(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: al.Op("mine", np.add, (lambda g, *_: g,)),
        lambda: al.Op("mine", np.add, lambda g, *_: g),
        lambda: al.Op("mine", np.add, joint_rule=lambda g, *_: [g]),
        lambda: al.Op("mine", np.add, (None, None), family="elementwize"),
    ],
)
def test_a_mistake_in_an_operation_is_named(make):
    with pytest.raises((TypeError, ValueError), match="mine"):
        al.grad(lambda x: make()(x, x))(1.0)
