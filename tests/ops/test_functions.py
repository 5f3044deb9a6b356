"""The functions that are compositions: NumPy's values and dtypes, two derivatives, and the same compiled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.ops.comparing import check_sharing
from tests.ops.op_cases import central_differences

X = np.random.default_rng(0).uniform(0.2, 1.8, (2, 3, 4))
PLAIN = np.random.default_rng(1).uniform(0.2, 1.8, (2, 3, 4))
MASK = np.arange(24).reshape(2, 3, 4) % 5 != 1


def holes(x):
    return np.where(MASK, x, np.nan)


def written(write):
    def function(x):
        y = x[0].copy()
        write(y, x[1])
        return y

    return function


# Each is an expression in x, of shape (2, 3, 4). Those with PLAIN have a Tensor as a secondary argument only.
CALLS = """
np.fabs(x - 1); np.float_power(x, 2); np.radians(x); np.degrees(x / 50); x.conj() + x.real + x.imag
np.fmax(holes(x), x[0, 0, 0] / 2); np.fmin(1, holes(x)); np.nan_to_num(holes(x), nan=2); np.sinc(x - 1)
np.clip(x, 0.5, 1.5); x.clip(max=1); np.clip(PLAIN, x[0] / 2, x[1, 0] + 1); PLAIN.clip(0, x)
np.select([x > 1.5, x > 1], [x, 2 * x], -1); np.select([MASK], [PLAIN], 0) * x
np.real_if_close(x); np.angle(x - 1) * x
x % 0.7; 2 % x; divmod(x, 0.7); divmod(2, x); np.divmod(x, 0.7); np.modf(x); np.trunc(x) * x; x.round(1) * x
np.sum(x, 1, where=MASK, initial=2); np.mean(x, (0, 2), where=MASK); np.prod(x, -1, where=MASK, initial=2)
np.max(x, 1, where=MASK, initial=1); np.min(x[:0], 0, initial=1) + x[0]; np.ptp(x, (0, -1), keepdims=True)
x.var(); x.var(-1, ddof=1, keepdims=True); x.std((0, 2), ddof=1); np.std(x, 2, where=MASK); x.prod((0, 2))
np.average(x, 1, returned=True); np.average(PLAIN, (2, 0), x[:, 0].T, True); np.average(x, -1, [1, 2, 3, 4])
np.cov(x[0]); np.cov(x[0, 0]); np.cov(x[0], x[1], rowvar=False, bias=True); np.corrcoef(x[0])
np.cov(PLAIN[0], fweights=[1, 2, 3, 1], aweights=x[0, 0]); np.corrcoef(x[0, 0], PLAIN[0, 0])
np.nansum(holes(x), 1); np.nanprod(holes(x), 1); np.nanmean(holes(x), -1); np.nanvar(holes(x), ddof=1)
np.nanstd(holes(x), 2); np.nanmax(holes(x), 0); np.nanmin(holes(x)); np.nancumsum(holes(x), 1)
np.nancumprod(holes(x), 1); np.nanmedian(holes(x), 2); np.nanpercentile(holes(x), [10, 75], 1)
np.median(x); np.median(x, 1, keepdims=True); np.quantile(x, [0, 0.3, 1], (0, 2), keepdims=True)
np.percentile(x, 30, -1); np.quantile(PLAIN, x[0, 0] / 2); np.quantile(x, 0.4, 2, method="midpoint")
np.quantile(x, 0.4, method="nearest"); np.sort(x, None); np.partition(x, 1)[..., 1]
np.sort(x, 1, descending=True); np.sort(holes(x), None, descending=True)[:9]; np.sort(x, descending=False)
np.partition(x, 1, descending=True)[..., 1]; x * x.argsort(descending=True); x * np.size(x, (0, -1)) / 8
x[0, 0] * np.argpartition(x[0, 0], 1, descending=True)[1]; written(lambda y, z: y.sort(descending=True))(x)
np.top_k(x, 2); np.top_k(x, 1, axis=1, mode="smallest"); np.top_k(holes(x), 3, axis=None); np.top_k(x, 0)
np.minmax(x); np.minmax(x, (0, 2), keepdims=True); np.minmax(x, 1, initial=(0.9, 1.1), where=MASK)
x.cumsum(); x.cumprod(); np.cumulative_sum(x, axis=-1, include_initial=True); np.cumulative_prod(x[0, 0])
np.diff(x, 2); np.diff(PLAIN, axis=1, prepend=x[0, 0, 0], append=x); np.ediff1d(x, to_begin=x[0, 0])
np.trapezoid(x, dx=0.1, axis=0); np.trapezoid(PLAIN, x[0, :, 0], axis=1); np.trapezoid(x, x**2)
np.gradient(x); np.gradient(x, 0.5, axis=1, edge_order=2)
np.gradient(PLAIN, x[0, 0].cumsum(), axis=-1, edge_order=2)
np.add.reduce(x); np.multiply.reduce(x, 1); np.maximum.reduce(x, axis=None); np.logaddexp.reduce(x, -1)
np.add.accumulate(x); np.multiply.accumulate(x, 2); np.maximum.accumulate(x, -1)
np.logaddexp.accumulate(x, 1)
np.subtract.outer(x[0], x[1, 0]); np.hypot.outer([1, 2], x[0])
np.moveaxis(x, (0, 1), (-1, 0)); np.rollaxis(x, 2); np.matrix_transpose(x); np.atleast_3d(x[0], x[0, 0, 0])
np.atleast_1d(x[0, 0, 0]); np.atleast_2d(x[0, 0]); np.broadcast_arrays(x[0, 0], x[:, :, :1])
np.split(x, 2, -1); np.array_split(x, 3, 2); np.split(x, [1, 9], 1); np.hsplit(x, 3); np.vsplit(x, 2)
np.dsplit(x, [3]); np.unstack(x, axis=1); np.hstack([x[0, 0], 1]); np.hstack([x, PLAIN]); np.hstack(x)
np.vstack([x[0], x[1, 0]]); np.dstack([x[0], x[1]]); np.column_stack([x[0], x[1, :, 0]]); np.append([1], x)
np.block([[x[0], PLAIN[0]], [np.ones((1, 7)), x[0, 0, 0]]]); np.stack([x, x], dtype=float)
np.flip(x); np.flip(x, (0, -1)); np.flipud(x); np.fliplr(x); np.rot90(x); np.rot90(x, -1, (2, 1))
np.roll(x, 5); np.roll(x, (1, -6), (1, -1)); np.tile(x, 2); np.tile(x[0], (2, 1, 2)); np.tile(x, (0, 1))
x.repeat(2); np.repeat(x, 2, -2); np.repeat(x, [2, 0, 1], 1); np.resize(x, (5, 7))
np.pad(x, 1); np.pad(x[0], ((0, 2), (1, 0)), constant_values=(1, 2)); np.pad(x[0], 5, "reflect")
np.pad(x[0], (1, 2), "edge"); np.pad(x[0], 4, "wrap"); np.pad(x[0], 2, mode="symmetric")
np.meshgrid(x[0, 0], x[1, :, 0], x[:, 0, 0]); np.meshgrid(x[0, 0], [1, 2], indexing="ij", sparse=True)
np.linspace(0, x[0, 0, 0], 5); np.linspace(x[0, 0], x[1], 4, False, True, axis=-1); np.linspace(x[0], 1, 1)
np.logspace(x[0, 0] / 9, 1, 3, base=2); np.geomspace(x[0, 0], 3, 4)
x.take([5, 5, -1]); np.take(x, [[7], [-9]], 1, mode="wrap"); np.take(x, 9, -1, mode="clip")
np.take_along_axis(x, np.argsort(x, 1), 1); np.compress([True, False, True], x, 1); np.extract(MASK, x)
np.delete(x, [0, 2], -1); np.delete(x, slice(3, 9)); np.insert(x, 1, 5, 1)
np.insert(PLAIN, [1, 3], x[0, 0, :2])
x.diagonal(1, -1, 1); x.trace(); np.trace(x[0].T, -1); np.diag(x[0], 9); np.diag(x[0, 0], -1)
np.diagflat(x[0], 1)
np.tril(x, -1); np.triu(x, 1); np.triu(x[0, 0]); np.apply_along_axis(lambda r: r[:2] * r[2], 1, x)
np.lib.stride_tricks.sliding_window_view(x, 2, -1)
np.lib.stride_tricks.sliding_window_view(x[0], (2, 3))
written(lambda y, z: np.fill_diagonal(y, z[0, :2]))(x); written(lambda y, z: y.sort(0))(x)
written(lambda y, z: np.put_along_axis(y, np.argmax(z, 1, keepdims=True), z[:, :1], 1))(x)
"""
every_call = pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))


def results(call, x):
    result = eval(call, {"x": x, "np": np, "PLAIN": PLAIN, "MASK": MASK, "holes": holes, "written": written})
    return result if isinstance(result, (list, tuple)) else [result]


def loss(call):
    def weighted(part):
        return np.sum(np.sin(part) * np.cos(np.arange(np.size(part))).reshape(np.shape(part)))

    return lambda x: sum(map(weighted, results(call, x)))


@every_call
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_and_dtypes_are_numpys(call, dtype):
    x, tolerance = X.astype(dtype), 40 * np.finfo(dtype).eps
    for found, wanted in zip(results(call, al.Tensor(x, requires_grad=True)), results(call, x), strict=True):
        assert_allclose(al.Tensor(found).numpy(), np.asarray(wanted), tolerance, tolerance, strict=True)


@every_call
@pytest.mark.parametrize("order", "CF")
def test_views_are_numpys(call, order):
    check_sharing(lambda x: tuple(results(call, x)), [X.copy(order)])


@every_call
def test_first_and_second_derivatives(call):
    slope = al.grad(loss(call))
    assert_allclose(slope(X), central_differences(loss(call), [X])[0], 1e-6, 1e-6)
    curvature = al.grad(lambda x: np.sum(slope(x) * PLAIN))(X)
    assert_allclose(curvature, (slope(X + 1e-6 * PLAIN) - slope(X - 1e-6 * PLAIN)) / 2e-6, 1e-6, 1e-6)


@every_call
def test_compiled_as_eager(call):
    eager = al.value_and_grad(loss(call))
    compiled = al.jit(eager)
    for x in (X, X * 0.99, X[::-1, ::-1, ::-1].copy()):
        for found, wanted in zip(compiled(x), eager(x)):
            assert_allclose(found, wanted, 1e-10, 1e-12)
