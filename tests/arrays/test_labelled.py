"""With pandas and xarray operands, a function gives their answer or an error, and never another one."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import autograd_lite as al

FRAME = pd.DataFrame({"x": [1.0, 2.0, 4.0], "y": [0.5, -1.0, 3.0]}, index=[2, 0, 1])
NAMES = {"np": np, "pd": pd, "df": FRAME, "s": FRAME.x, "gaps": FRAME.x.where(FRAME.x > 1)}
NAMES |= {"a": xr.DataArray([1.0, 2.0, 4.0], dims="i"), "b": xr.DataArray([3.0, 1.0, 2.0], dims="j")}
W = np.array([0.5, -1.0, 2.0])


@pytest.mark.parametrize(
    "code",
    [
        "np.mean((w[0] * df.x + w[1] - df.y) ** 2)",
        "((w[:2] @ df.T - df.y) ** 2).mean()",
        "(w * s).std()",
        "np.std(w * s)",
        "np.exp(s * w).var()",
        "(w * s).var(ddof=0)",
        "(w * s)[0]",
        "(w * s)[1:].sum()",
        "(w * s)[s > 1].std()",
        "(w * s).cumsum()[0]",
        "np.where(s > 1, w * s, 0).std()",
        "np.clip(w * s, 0, 5).std()",
        "(df * w[:2]).sum().std()",
        "(df * w[:2]).mean(axis=1)[0]",
        "(df * w[:2])['y'].std()",
        "np.sum(df * w[:2])",
        "(df * w[:2] > 1.2).sum().max() * w[0]",
        "np.where(w * s > 1, w, 0).sum()",
        "(w * a + a).std()",
    ],
)
def test_their_answer(code):
    f = eval(f"lambda w: {code}", NAMES)
    expected = [(f(W + step) - f(W - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    for run in (al.value_and_grad(f), al.jit(al.value_and_grad(f))):
        value, gradient = run(W)
        assert_allclose([value, *gradient], [f(W), *expected], 1e-6, 1e-6)
    assert_allclose(al.jit(f)(W), f(W))
    assert type(al.jit(f)(W)) is type(f(W))


@pytest.mark.parametrize(
    "code",
    [
        "(w * s + s.sort_index()).sum()",
        "(w[:2] @ df.T - s.reset_index(drop=True)).sum()",
        "((w * s)[1:] - (w * s)[:-1]).sum()",
        "(w * s)[[0, 1]].sum()",
        "(w * gaps).sum()",
        "np.mean(w * gaps)",
        "(w * a * b).sum()",
        "((a * w) * (w * b)).sum()",
        "(w * s).dot(s.sort_index())",
        "(w * s).clip(0, s.sort_index()).sum()",
        "(w * s.sort_index())[w * s > 1.5].sum()",
        "np.flip(w * s).std()",
    ],
)
def test_or_an_error(code):
    with pytest.raises((TypeError, ValueError), match="to_numpy"):
        al.grad(eval(f"lambda w: {code}", NAMES))(W)


def test_xarray_may_wrap_a_tensor():
    assert_allclose(al.grad(eval("lambda w: (a * w * b).sum()", NAMES))(W), [6, 12, 24])


def test_a_labelled_argument():
    assert_allclose(al.value_and_grad(lambda s: s.std() * s[0])(FRAME.x)[0], FRAME.x.std() * 2)
