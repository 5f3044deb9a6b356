"""Products, `np.linalg` and `scipy.linalg` on complex numbers, and `eig` on real ones too."""

import numpy as np
import pytest
from numpy import linalg
from numpy.testing import assert_allclose
from scipy import sparse

import autograd_lite as al
from autograd_lite.scipy import linalg as sla
from autograd_lite.scipy import signal
from tests.ops.comparing import normal, parts
from tests.ops.complex_checks import along, check_complex, complex_normal
from tests.ops.linalg_cases import spread

SPARSE = sparse.csr_array(np.triu(complex_normal(3, 3)))


def projectors(vectors):
    """One matrix for each column, from which its phase cancels."""
    return vectors[..., :, None, :] * vectors.conj()[..., None, :, :]


def of_eigh(result):
    return result[0], projectors(result[1])


def of_svd(result):
    u, s, vh = result
    k = s.shape[-1]
    return projectors(u), s, projectors(vh.mT), u[..., :k] @ vh[..., :k, :]


def sparse_times(matrix, x):
    return matrix @ x if type(x) is np.ndarray else al.as_array(matrix) @ x


# Each is an expression in the complex a and b, of shape (3, 3), and the real r. `p` is positive definite.
CALLS = """
np.vdot(a, b); np.vecdot(a, b); np.vecdot(r, b, axis=0); np.vecmat(a[0], b); np.matvec(a, b[0])
np.inner(a, r); np.kron(a, b); np.cross(a, b); np.tensordot(a, b); np.outer(a, r); linalg.multi_dot([a, r, b])
a @ r; r @ b; np.einsum("ij,kj,k", a, b.conj(), r[0]); np.correlate(a[0], b[0], "full"); np.polyval(a[0], b)
np.vander(a[0]); np.polyfit(r[0], a[0], 1); np.corrcoef(a); np.cov(a, b); np.nan_to_num(a)
np.angle(a, deg=True); (-r) ** a; np.tile(a, (8, 8)) @ np.tile(b, (8, 8)) / 64; sparse_times(SPARSE, a)
sparse_times(SPARSE, r); sparse_times(SPARSE.real, a); np.arcsinh(3 * a); np.arccosh(3 * a); np.arcsin(3 * a)
np.arctan(3 * a); r ** 2j; linalg.norm(a); linalg.norm(a, "nuc"); linalg.norm(a, 2); linalg.norm(a[0], 0)
linalg.cond(p); linalg.cond(p, 1); linalg.slogdet(a); linalg.det(a); linalg.matrix_power(p, -3)
linalg.solve(p, r); linalg.solve(p.real, b); linalg.lstsq(a[:, :2], b); linalg.lstsq(r[:, :2], b[0])
linalg.lstsq(a[:2], r[0, :2]); linalg.pinv(a, hermitian=True); linalg.pinv(a[:2]); linalg.qr(a[:2])
linalg.qr(a[:, :2]); linalg.cholesky(p + a / 9, upper=True); of_eigh(linalg.eigh(a))
of_eigh(linalg.eigh(a, "U")); linalg.eigvalsh(np.stack([a, b])); linalg.svdvals(a); of_svd(linalg.svd(a))
of_svd(linalg.svd(a[:2])); of_svd(linalg.svd(a[:, :2])); of_svd(linalg.svd(a[:1], False))
of_svd(linalg.svd(np.vstack([a, b]), False)); of_svd(linalg.svd(a, hermitian=True)); linalg.eig(a)
linalg.eig(np.stack([a, b])); linalg.eig(r); linalg.eigvals(r); linalg.eig(r + r.T)[0]; sla.expm(1j * r)
sla.expm(a); sla.sqrtm(p + a / 9); sla.solve(p, b); sla.solve(p + a / 9, b, assume_a="her")
sla.solve(p + a / 9, b, assume_a="sym"); sla.solve(p + a / 9, r, lower=True, assume_a="sym")
sla.solve(p, b, lower=True, assume_a="pos"); sla.solve_triangular(p, b, "C")
sla.solve_triangular(p, r, "T", True); sla.solve_banded((1, 1), a + 3, b); sla.solve_sylvester(p, a, b)
sla.solve_continuous_lyapunov(p + a / 9, b); sla.cholesky(p + a / 9); sla.cho_solve(sla.cho_factor(p), b)
sla.cho_solve(sla.cho_factor(p, True), b); sla.block_diag(a, r); sla.toeplitz(a[0]); sla.hankel(a[0], r[0])
sla.circulant(a[0]); of_eigh(sla.eigh(a, p)); of_eigh(sla.eigh(a, lower=False)); signal.convolve(a, b)
signal.correlate(a, b, "same"); signal.correlate2d(r, b)
"""


def evaluate(call):
    def function(a, b, r):
        names = {"np": np, "linalg": linalg, "sla": sla, "signal": signal, "SPARSE": SPARSE}
        helpers = {"of_eigh": of_eigh, "of_svd": of_svd, "sparse_times": sparse_times}
        return eval(
            call, names | helpers, {"a": a, "b": b, "r": r, "p": a @ a.conj().T + np.eye(3, dtype=bool)}
        )

    return function


every_call = pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))


@every_call
def test_single_precision_stays(call):
    arrays = [x.astype(np.complex64) / 2 for x in (complex_normal(3, 3), complex_normal(3, 3, seed=1))]
    arrays.append(abs(normal(3, 3)).astype(np.float32))
    found = evaluate(call)(*map(al.Tensor, arrays))
    assert [x.dtype for x in parts(found)] == [x.dtype for x in parts(evaluate(call)(*arrays))]


@every_call
def test_calls(call):
    check_complex(
        evaluate(call), complex_normal(3, 3) / 2, complex_normal(3, 3, seed=1) / 2, abs(normal(3, 3))
    )


@pytest.mark.parametrize("decompose", [lambda a: linalg.eigh(a)[1], lambda a: linalg.svd(a)[0]])
def test_a_loss_that_depends_on_an_arbitrary_phase_is_refused(decompose):
    slope = al.grad(lambda a: decompose(a).real.sum())
    for run in (slope, al.jit(slope)):
        with pytest.raises(ValueError, match="phase"):
            run(complex_normal(3, 3))


def test_det_of_a_singular_matrix():
    a, change = np.outer(complex_normal(2), complex_normal(2, seed=1)), complex_normal(2, 2)
    a[1] = 2 * a[0]
    assert_allclose(al.jvp(linalg.det, [a], [change])[1], along(linalg.det, [a], [change])[0], 1e-6)


def test_repeated_eigenvalues():
    assert_allclose(al.grad(lambda a: np.sum(linalg.eigvals(a) ** 2).real)(np.eye(3)), 2 * np.eye(3))
    assert np.isnan(al.grad(lambda a: linalg.eig(a)[1].real.sum())(np.eye(3))).any()


@pytest.mark.parametrize("a", [[[1.0, 1], [0, 1]], np.eye(3, k=1)])
def test_a_defective_matrix_has_no_slope(a):
    assert np.isnan(al.grad(lambda a: abs(linalg.eigvals(a)).max())(np.array(a))).all()


def test_a_matrix_that_is_left_out_spreads_no_nan():
    stack = np.stack([spread(normal(2, 2)), [[1, 1], [0, 1]]])
    gradient = al.grad(lambda a: linalg.eigvals(a)[0].sum().real)(stack)
    assert_allclose(gradient, [np.eye(2), np.zeros((2, 2))], atol=1e-12)
