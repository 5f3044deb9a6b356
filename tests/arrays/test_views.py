"""Views are NumPy's: a write through one reaches its base, and it sees later writes to its base."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as al
from tests.arrays.three_ways import check_three_ways

X = np.arange(1.0, 10.0).reshape(3, 3)
PROGRAMS = [
    "row = A[0]; row += 1",
    "for row in A: row *= 2",
    "r = A[1:]; A[1:] = A[:-1]",
    "r = A.T; A *= 2",
    "r = A.ravel()[2:]; A[0, 2] = 0",
    "r = A[:, 0]; A[1] += 1",
    "A[0], A[1] = A[1], A[0]",
    "row = A[0]; row += 1; A[1] = row",
    "row = x[0]; row *= 2",
    "B = np.zeros_like(x); row = B[0]; row += x[0]; r = B",
    "r = A[0, 0, ...]; r += 1",
    "A[0] += x[1]; A[:, 1] *= A[:, 2]; A[1, 1] -= 1",
    "A[1:] += A[:-1]",
    "r = A[0]; A[1] = r * 2; A[2] += r",
    "old = A[1:]; A[1:] = old * old",
    "r = A[1:].copy(); A[1:] = 0",
    "r = A[[0, 1]]; r += 1; A[0] = 0",
    "r = A[0, 0]; r += 1; A[0] = 0",
    "A[[0, 1]] = A[[1, 0]]; A[[0, 2]] += 1",
    "r = (x * 2).reshape(9); r[1:] *= 2; r += 1",
    "row = A[0]; row *= x[1]; A[0] = row",
    "for i, row in enumerate(A): A[i] = row * row",
    "r = A[0]; A[A.real > 2] = 0",
    "q = x * 2; r, q = q.T, q[0]; q *= 2",
    "r = np.diag(A); A[0, 0] = 7",
    "r = sliding_window_view(A, 2, axis=0); A[1] *= x[0]",
    "r = sliding_window_view(A, 2, axis=0).reshape(-1); A[1] = 0; r[0] = 3",
    "r = np.broadcast_to(A[0], (4, 3)); A += x",
    "r = np.einsum('ii->i', A); r *= x[0]",
    "r = np.einsum('ij->ji', A); r[0] = 0",
    "r = A.astype(A.dtype, copy=False); r *= 2",
    "r = np.squeeze(A); r[0] = 0",
    "r = A.T.reshape(-1); r[0] = 0; A[1] = 0",
    "r = A.T.ravel('K'); r[1] = 0",
    "r = A[:, 0].ravel(); r[1] = 0",
    "r = A[:, 0].reshape(-1); r[1] = 0",
    "B = A.T * 1; r = B.reshape(-1); r[1] = 0; r = B",
    "B = A.T * 1; B += A; r = B.reshape(-1); r[1] = 0; r = B",
    "B = A.T.copy(); r = B.reshape(-1); r[1] = 0; r = B",
    "B = np.zeros_like(A.T); r = B.reshape(-1); r += A.ravel(); r = B",
    "r = A[np.argmax(x.real[0])]; r *= x[0]",
    "a, r, c = np.split(A, 3, 1); r += a * c",
    "A.T[0][1:] = x[0, :2]",
    "r = np.linalg.matrix_power(A, 1); r[0] = 0",
]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("code", PROGRAMS)
def test_a_program_has_numpys_meaning(code, order):
    names = {"np": np, "sliding_window_view": sliding_window_view}
    exec(f"def f(x):\n A = x * x\n r = 0\n {code}\n return (A * x).sum() + np.sum(r * r)", names)
    check_three_ways(names["f"], X.copy(order))


@pytest.mark.parametrize("view", [np.diag, lambda y: np.broadcast_to(y, (2, 3, 3))[0]])
def test_numpys_read_only_views_are_read_only(view):
    y = al.Tensor(X)
    with pytest.raises(ValueError, match="read-only"):
        view(y)[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        view(y).data[0] = 1
    assert_array_equal(y.numpy(), X)


@pytest.mark.parametrize("size", [3, 100])
def test_a_leaf_is_written_through_a_view_only_under_no_grad(size):
    w = al.Tensor(np.ones((size, size)), requires_grad=True)
    row = w[0]
    with pytest.raises(RuntimeError, match="no_grad"):
        row += 1
    with al.no_grad():
        row += 1
        w[1][0] = 5
    w.data[0, 0] = 3
    row.data[1] = 4
    assert w.is_leaf and w[:2, :3].numpy().tolist() == [[3, 4, 2], [5, 1, 1]]
    (row * row).sum().backward()
    assert w.grad[:2, :3].tolist() == [[6, 8, 4], [0, 0, 0]]


def test_a_view_keeps_its_gradient_when_it_is_next_read_under_no_grad():
    x, y = al.Tensor([1.0, 2.0], requires_grad=True), al.Tensor(np.zeros(2))
    part = y[:1]
    y += x * 3
    with al.no_grad():
        assert part.item() == 3
    part.sum().backward()
    assert x.grad.tolist() == [3, 0] and part.grad.tolist() == [1]


def test_the_result_of_a_transform_sees_the_last_write():
    def f(x):
        row = x[0]
        x *= 2
        return row

    assert_array_equal(al.jacobian(f)(np.ones((1, 2)))[:, 0], 2 * np.eye(2))


def test_a_compiled_function_returns_views_as_eager_code_does():
    w = al.Tensor(np.zeros(4))

    @al.jit
    def parts(x):
        y = x * 2
        return x[1:], y.T, y[0], w[:2], w.data

    for _ in range(3):
        x = X.copy()
        of_argument, transposed, row, of_tensor, data = parts(x)
        of_argument[0, 0], row[1] = -1, -2
        of_tensor += 1
        data[3] += 1
        assert x[1, 0] == -1 and transposed[1, 0] == -2
    assert w.numpy().tolist() == [3, 3, 0, 3] and "eagerly" not in parts.kernels()


@pytest.mark.parametrize("is_passed", [False, True])
def test_a_compiled_function_takes_views_that_were_made_outside(is_passed):
    def run(wrap):
        whole, other = al.Tensor(X), al.Tensor(X)
        row, results = whole[0], []

        def read(part):
            return ((part if is_passed else row) * 2).sum()

        def write_then_read(part):
            whole.data += 1
            return read(part)

        def write_through(part):
            (part if is_passed else row)[0] += 1
            return whole.sum()

        for function in map(wrap, (read, write_then_read, write_through)):
            for part in (other[0], other[1], other[2], row, whole[1], row):
                results.append(function(part).item())
                whole.data[0] *= 1.5
        return [*results, *whole.numpy().flat, *other.numpy().flat]

    assert_allclose(run(al.jit), run(lambda f: f))


def large(how):
    """Over 256 entries, which lie in a Buffer after a write to `.data`, and in a Draft after a small one."""
    whole = al.Tensor(np.arange(400.0).reshape(20, 20), requires_grad=how == "buffer")
    if how == "buffer":
        whole.data *= 1
    else:
        whole[0, 0] = 0
    return whole


@pytest.mark.parametrize("how", ["buffer", "draft"])
def test_a_compiled_function_sees_which_row_it_was_passed(how):
    whole, entry, part = large(how), al.jit(lambda row: row[1] * 1), al.jit(lambda row: row[1:3])
    with al.no_grad():
        assert [entry(whole[i]).item() for i in (0, 0, 1, 2)] == [1, 1, 21, 41]
        assert [part(whole[i]).numpy()[0] for i in (0, 0, 1, 2)] == [1, 1, 21, 41]


def test_the_gradient_of_a_view_of_a_large_parameter():
    whole = large("buffer")
    transposed, row = whole.T, whole[3]
    (transposed.sum() + 5 * transposed[0].sum()).backward()
    assert transposed.grad[0, 0] == 6
    step = al.jit(lambda x: (row @ x).backward())
    for _ in range(3):
        whole.grad = None
        step(np.ones(20))
        assert whole.grad.sum() == whole.grad[3].sum() == 20


def test_a_compiled_result_keeps_its_order_in_memory():
    assert al.jit(lambda x: (x * 1).T)(X).flags.f_contiguous
