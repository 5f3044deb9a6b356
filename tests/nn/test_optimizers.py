import numpy as np
import pytest

from autograd_lite import Tensor, Value, jit, nn


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "options"),
    [("SGD", {}), ("SGD", {"momentum": 0.9}), ("Adam", {}), ("AdamW", {"weight_decay": 0.3})],
)
def test_steps_match_pytorch_with_missing_gradients_and_a_new_rate(name, options, dtype):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    ours = [nn.Parameter(rng.normal(size=shape), dtype=dtype) for shape in [(2, 3), ()]]
    theirs = [torch.tensor(p.numpy(), requires_grad=True) for p in ours]
    optimizer, peer = getattr(nn, name)(ours, **options), getattr(torch.optim, name)(theirs, **options)
    for step in range(8):
        optimizer.lr = peer.param_groups[0]["lr"] = 0.1 / (1 + step)
        for i, (p, q) in enumerate(zip(ours, theirs)):
            p.grad = None if i and step % 3 == 0 else rng.normal(size=p.shape)
            q.grad = None if p.grad is None else torch.tensor(p.grad)
        optimizer.step()
        peer.step()
    for p, q in zip(ours, theirs):
        assert p.dtype == dtype
        np.testing.assert_allclose(p.data, q.detach().numpy(), atol=10 * np.finfo(dtype).eps, rtol=0)


@pytest.mark.parametrize(("optimizer", "expected"), [(nn.SGD, 2.4), (nn.Adam, 2.9)])
@pytest.mark.parametrize("make", [Value, nn.Parameter, lambda x: nn.Parameter([x], dtype=np.float16)])
def test_a_parameter_listed_twice_is_stepped_once(optimizer, expected, make):
    w = make(3.0)
    dtype = w.dtype
    (w * w).backward()
    optimizer([w, w], lr=0.1).step()
    assert w.dtype == dtype
    assert w.item() == pytest.approx(expected, rel=float(np.finfo(dtype).eps), abs=1e-9)


def test_denormals_are_flushed_and_nan_is_not():
    w = nn.Parameter([1, 1], dtype=np.float32)
    optimizer = nn.Adam([w])
    w.grad = [2e-38, np.nan]
    optimizer.step()
    np.testing.assert_array_equal(optimizer.means[0].data, [0, np.nan])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: nn.SGD(w), "list of Tensors"),
        (lambda w: nn.SGD([w * 2]), "computed from others"),
        (lambda w: nn.SGD([Tensor([1.0])]), "nothing to optimise"),
        (lambda w: nn.SGD([w], lr=-1), "lr must"),
        (lambda w: nn.Adam([w], betas=(0.9, 1)), "below 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(nn.Parameter([1.0]))


@pytest.mark.parametrize("wrap", [lambda f: f, jit])
def test_clipping_scales_all_gradients_together_and_only_down(wrap):
    a, b, unused = (nn.Parameter([0], dtype=np.float32) for _ in range(3))
    clip = wrap(lambda: nn.clip_grad_norm([a, b, a, unused], 5.0))
    for size in (0.0, 0.5, 2.0, 1e30):
        a.grad, b.grad = [3 * size], [4 * size]
        assert clip() == pytest.approx(5 * size)
        np.testing.assert_allclose([a.grad, b.grad], np.array([[3], [4]]) * min(size, 1), rtol=1e-6)
        assert a.grad.dtype == np.float32 and unused.grad is None


@pytest.mark.parametrize("wrap", [lambda f: f, jit])
@pytest.mark.parametrize(
    ("dtypes", "sizes", "limits"),
    [
        ("dd", [0, 5e-324, 1e-200, 1e-160, 1, 1e160, 4e307], [1e-300, 1e-170, 1.0, 1e300, np.inf]),
        ("ff", [0, 2.0**-120, 1, 2.0**125], [1e-30, 1.0, 1e300]),
        ("fd", [0, 2.0**-120, 1, 2.0**125], [1e-30, 1.0]),
        ("ee", [0, 2.0**-14, 2.0**13], [1e-3, 1.0]),
    ],
)
def test_clipping_gradients_whose_squares_are_out_of_range(wrap, dtypes, sizes, limits):
    a, b = (nn.Parameter([0], dtype=np.dtype(dtype)) for dtype in dtypes)
    empty, rtol = nn.Parameter([], dtype=a.dtype), 4 * float(np.finfo(a.dtype).eps)
    clip = wrap(lambda limit: nn.clip_grad_norm([a, empty, b], limit))
    for size in sizes:
        for limit in limits:
            a.grad, b.grad, empty.grad = [3.0 * size], [-4.0 * size], []
            np.testing.assert_allclose(clip(limit), 5.0 * size, rtol=1e-15)
            expected = np.array([[3], [-4]]) * min(size, limit / 5)
            np.testing.assert_allclose([a.grad, b.grad], expected, rtol=rtol)
            assert a.grad.dtype == a.dtype


@pytest.mark.parametrize("wrap", [lambda f: f, jit])
def test_clipping_passes_on_nan_and_takes_no_gradients(wrap):
    w = nn.Parameter([0.0, 0.0])
    clip = wrap(lambda: nn.clip_grad_norm(w, 1.0))
    assert clip() == 0
    w.grad = [np.nan, 1]
    assert np.isnan(clip()) and np.isnan(w.grad).all()
