"""Recurrent layers, attention and convolutions: against their definitions, differences, `jit` and PyTorch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.arrays import tree

RNG = np.random.default_rng(0)
PADDING = np.arange(5) >= np.array([5, 3, 1])[:, None]
LATER = ~np.tri(5, dtype=bool)

# The class, its arguments, the shapes of the inputs, and further arguments of the call.
CASES = [
    ("RNN", (4, 3), {}, [(5, 2, 4), (1, 2, 3)], {}),
    ("RNN", (4, 3, 2, "relu", False), {"bidirectional": True}, [(5, 4)], {}),
    ("GRU", (4, 3, 2), {"bidirectional": True, "batch_first": True}, [(2, 5, 4), (4, 2, 3)], {}),
    ("LSTM", (4, 3), {}, [(5, 2, 4)], {}),
    ("LSTM", (4, 3, 2), {"bidirectional": True, "proj_size": 2}, [(5, 2, 4), [(4, 2, 2), (4, 2, 3)]], {}),
    ("MultiheadAttention", (4, 2), {}, [(5, 3, 4)] * 3, {"key_padding_mask": PADDING, "attn_mask": LATER}),
    (
        "MultiheadAttention",
        (4, 2),
        {"kdim": 3, "vdim": 2, "batch_first": True, "bias": False},
        [(3, 2, 4), (3, 5, 3), (3, 5, 2)],
        {"attn_mask": RNG.normal(size=(6, 2, 5)), "average_attn_weights": False},
    ),
    ("MultiheadAttention", (4, 4), {}, [(2, 4), (5, 4), (5, 4)], {"key_padding_mask": PADDING[1]}),
    ("TransformerEncoderLayer", (4, 2, 6, 0.0), {}, [(5, 3, 4)], {"src_key_padding_mask": PADDING}),
    (
        "TransformerEncoderLayer",
        (4, 2, 6, 0.0, "gelu", 1e-5, True, True, False),
        {},
        [(3, 5, 4)],
        {"src_mask": LATER, "is_causal": True},
    ),
    ("RMSNorm", ([2, 3],), {}, [(4, 2, 3)], {}),
    ("Conv1d", (4, 6, 3, 2, 1, 2, 2), {}, [(2, 4, 9)], {}),
    ("Conv1d", (2, 3, 3), {"padding": "same", "dilation": 2}, [(2, 6)], {}),
    ("Conv2d", (4, 4, (2, 3)), {"groups": 4, "dilation": (3, 1), "padding": 1}, [(2, 4, 5, 4)], {}),
    ("Conv2d", (4, 2, 2, 2), {"groups": 2, "dilation": 2, "bias": False}, [(4, 6, 5)], {}),
]
IDS = [f"{case[0]}-{i}" for i, case in enumerate(CASES)]


def built(case, seed=0):
    name, args, options, shapes, call = case
    rng, layer = np.random.default_rng(seed), getattr(nn, name)(*args, **options)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, 0, 0.5, rng=rng)
    inputs = [tuple(rng.normal(size=s) for s in x) if type(x) is list else rng.normal(size=x) for x in shapes]
    return layer, inputs, call


def loss_of(result, sin=np.sin):
    return sum(sin(x).sum() for x in tree.flatten(result)[0])


@pytest.mark.parametrize("case", CASES, ids=IDS)
@settings(max_examples=2)
@given(seed=st.integers(0, 99))
def test_gradients_are_the_numerical_ones(case, seed):
    layer, (x, *others), call = built(case, seed)
    assert al.gradcheck(layer, lambda: loss_of(layer(x, *others, **call)), samples=4)
    assert al.gradcheck(lambda x: loss_of(layer(x, *others, **call)), x, samples=6)


@pytest.mark.parametrize("case", CASES, ids=IDS)
def test_a_compiled_step_is_the_eager_one(case):
    layer, inputs, call = built(case)

    def step(*inputs):
        layer.zero_grad()
        loss_of(layer(*inputs, **call)).backward()
        return np.concatenate([p.grad.ravel() for p in layer.parameters()])

    assert_allclose((compiled := al.jit(step))(*inputs), step(*inputs), 1e-9, 1e-12)
    assert "eager" not in compiled.kernels()
    assert ("turns" in compiled.kernels()) or case[0] not in ("RNN", "GRU", "LSTM")


@pytest.mark.parametrize("case", CASES, ids=IDS)
def test_pytorch_takes_the_weights_and_agrees(case):
    torch = pytest.importorskip("torch")
    layer, inputs, call = built(case)
    twin = getattr(torch.nn, case[0])(*case[1], **case[2], dtype=torch.float64)
    twin.load_state_dict({name: torch.tensor(x) for name, x in layer.state_dict().items()}, strict=True)
    args, kwargs = tree.map_leaves(lambda x: torch.tensor(x) if type(x) is np.ndarray else x, (inputs, call))
    found, expected = layer(*inputs, **call), twin(*args, **kwargs)
    for ours, theirs in zip(tree.flatten(found)[0], tree.flatten(expected)[0], strict=True):
        assert_allclose(ours.numpy(), theirs.detach().numpy(), 1e-10, 1e-12, strict=True)
    loss_of(found).backward()
    loss_of(expected, torch.sin).backward()
    for (name, ours), (their_name, theirs) in zip(layer.named_parameters(), twin.named_parameters()):
        assert name == their_name
        assert_allclose(ours.grad, theirs.grad.numpy(), 1e-9, 1e-11)


def test_an_lstm_is_its_equations():
    layer, xs = nn.LSTM(2, 1, rng=0), RNG.normal(size=(4, 2))
    w, u, b, d = layer.state_dict().values()
    h = c = np.zeros(1)
    for x in xs:
        i, f, g, o = w @ x + u @ h + b + d
        c = al.sigmoid(f) * c + al.sigmoid(i) * np.tanh(g)
        h = al.sigmoid(o) * np.tanh(c)
    assert_allclose([x.item() for x in layer(xs)[1]], [h[0], c[0]])


def test_a_dilated_convolution_is_its_sum():
    layer, x = nn.Conv1d(2, 2, 3, dilation=2, groups=2, bias=False, rng=0), RNG.normal(size=(2, 9))
    spread = np.insert(layer.weight.numpy()[:, 0], [1, 2], 0, axis=1)
    assert_allclose(layer(x).numpy(), list(map(np.correlate, x, spread, strict=True)))


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("as_floats", [False, True])
def test_a_query_that_may_look_nowhere_gives_zeros(wrap, dtype, as_floats):
    q, k, v = RNG.normal(size=(3, 3, 4)).astype(dtype)
    allowed = np.array([[0, 1, 1], [1, 1, 0], [0, 0, 0]], bool)  # the first is left nothing by causality

    def attend(q, k, v):
        mask = np.where(allowed, 0, -np.inf) if as_floats else allowed
        return nn.scaled_dot_product_attention(q, k, v, mask, is_causal=True)

    expected = np.zeros_like(v)
    expected[1] = al.softmax(k[:2] @ q[1] / 2) @ v[:2]
    assert_allclose(wrap(attend)(q, k, v), expected, 1e-5, strict=True)
    slopes = wrap(al.grad(lambda *xs: attend(*xs).sum(), (0, 1, 2)))(q, k, v)
    assert np.isfinite(slopes).all() and not slopes[0][[0, 2]].any() and slopes[0][1].any()


def test_attention_drops_afresh_when_compiled():
    x = RNG.normal(size=(6, 4))
    attend = al.jit(lambda x: nn.scaled_dot_product_attention(x, x, x, dropout_p=0.5))
    assert len({attend(x).tobytes() for _ in range(4)}) == 4 and "eager" not in attend.kernels()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.LSTM(3, 2)(np.ones((5, 4, 2))), r"\(steps, rows, 3\)"),
        (lambda: nn.LSTM(3, 2)(np.ones((5, 4, 3)), np.ones((1, 4, 2))), "a pair"),
        (lambda: nn.GRU(3, 2, batch_first=True)(np.ones((5, 4, 3)), np.ones((5, 1, 2))), "even with"),
        (lambda: nn.MultiheadAttention(5, 2), "must divide"),
        (lambda: nn.MultiheadAttention(4, 2)(*np.ones((3, 5, 3, 4)), np.ones((5, 3), bool)), "key_padding"),
        (lambda: nn.MultiheadAttention(4, 2)(np.ones((3, 2, 4)), *np.ones((2, 3, 5, 4))), "batch_first"),
        (lambda: nn.scaled_dot_product_attention(*np.ones((3, 2, 2)), np.eye(2, dtype=int)), "astype"),
        (lambda: nn.scaled_dot_product_attention(*np.ones((3, 2, 2)), np.ones((2, 5))), "must end in"),
        (lambda: nn.Conv1d(3, 4, 2, groups=2), "must divide"),
        (lambda: nn.Conv1d(1, 1, 3, dilation=3)(np.ones((1, 6))), "does not fit"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


def test_biases_are_not_penalised():
    for layer in (nn.GRU(2, 3, 2, bidirectional=True), nn.MultiheadAttention(2, 1)):
        weights = [x for x in layer.state_dict().values() if x.ndim == 2]
        assert_allclose(nn.l2_penalty(layer).item(), sum(np.sum(x**2) for x in weights))
