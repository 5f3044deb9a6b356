import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite import nn

# The class and its arguments, which are PyTorch's too, and the shape of an input.
LAYERS = [
    ("GELU", (), (4, 5)),
    ("GELU", ("tanh",), (4, 5)),
    ("BatchNorm1d", (3,), (5, 3)),
    ("BatchNorm1d", (3, 1e-3, None, False), (2, 3, 4)),
    ("LayerNorm", (5,), (2, 3, 5)),
    ("LayerNorm", ((3, 5), 1e-3, False), (2, 3, 5)),
    ("Conv2d", (2, 3, 3), (2, 2, 5, 6)),
    ("Conv2d", (2, 3, (3, 2), (2, 3), (1, 2)), (3, 2, 6, 7)),
    ("Conv2d", (1, 2, (2, 3), 1, "same"), (1, 4, 4)),
    ("MaxPool2d", (2,), (2, 3, 5, 6)),
    ("MaxPool2d", (3, (2, 1), 1), (2, 1, 5, 6)),
    ("Flatten", (), (2, 3, 4)),
]
every_layer = pytest.mark.parametrize(("name", "arguments", "shape"), LAYERS)


def build(name, arguments):
    layer, rng = getattr(nn, name)(*arguments), np.random.default_rng(0)
    for p in layer.parameters():
        p.data = rng.normal(size=p.shape)
    return layer


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@every_layer
def test_values_gradients_and_state_match_pytorch(name, arguments, shape):
    torch = pytest.importorskip("torch")
    ours, theirs = build(name, arguments), getattr(torch.nn, name)(*arguments).double()
    theirs.load_state_dict({key: torch.tensor(array) for key, array in ours.state_dict().items()})
    rng = np.random.default_rng(1)
    for training in (True, True, False):
        x = al.Tensor(rng.normal(size=shape).round(), requires_grad=True)  # rounded, for ties
        twin = torch.tensor(x.numpy(), requires_grad=True)
        out, expected = ours.train(training)(x), theirs.train(training)(twin)
        seed = rng.normal(size=out.shape)
        out.backward(seed)
        expected.backward(torch.tensor(seed))
        close(out.data, expected.detach())
        for p, q in zip([x, *ours.parameters()], [twin, *theirs.parameters()], strict=True):
            close(p.grad, q.grad)
    for key, array in ours.state_dict().items():
        close(array, theirs.state_dict()[key])


@every_layer
@settings(max_examples=2, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000))
def test_gradients_match_numerical_ones(name, arguments, shape, seed):
    model = nn.Sequential(build(name, arguments))
    model.x = nn.Parameter(np.random.default_rng(seed).normal(size=shape))
    assert al.gradcheck(model, lambda: np.sin(model(model.x)).sum(), samples=8)


@every_layer
def test_compiled_equals_eager_with_no_step_in_python(name, arguments, shape):
    def step(layer, x):
        layer.zero_grad()
        x.grad = None
        np.sin(layer(x)).sum().backward()
        return [x.grad, *(p.grad for p in layer.parameters())]

    compiled, first, second = al.jit(step), build(name, arguments), build(name, arguments)
    rng = np.random.default_rng(0)
    for _ in range(3):
        x = nn.Parameter(rng.normal(size=shape))
        for ours, expected in zip(compiled(first, x), step(second, x)):
            close(ours, expected)
    assert "python" not in str(compiled.kernels())
    for key, array in first.state_dict().items():
        close(array, second.state_dict()[key])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gelu_is_exact(dtype):
    x = np.linspace(-40, 40, 4001, dtype=dtype)
    out, eps = nn.GELU()(x), np.finfo(dtype).eps
    assert out.dtype == dtype
    expected = [v * math.erfc(-v / 2**0.5) / 2 for v in x.tolist()]
    np.testing.assert_allclose(out, expected, rtol=32 * eps, atol=32 * eps)


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
def test_an_embedding_adds_up_repeats_and_checks_its_range(wrap):
    layer = nn.Embedding(3, 2, rng=0)

    @wrap
    def step(items):
        layer.zero_grad()
        vectors = layer(items)
        vectors.sum().backward()
        return vectors

    for _ in range(3):
        close(step(np.array([[2, 2, 0]])).data, layer.weight.data[[[2, 2, 0]]])
    close(layer.weight.grad, [[1, 1], [0, 0], [2, 2]])
    for item in (-1, 3):
        with pytest.raises(IndexError, match="0 to 2"):
            step(np.array([[0, 1, item]]))


def test_dropout_is_fresh_seeded_and_the_same_compiled():
    layer, twin, x = nn.Dropout(0.3, rng=0), nn.Dropout(0.3, rng=0), np.ones((20, 10), np.float32)
    compiled = al.jit(layer)
    masks = [compiled(x) for _ in range(5)]
    assert "python" not in str(compiled.kernels())
    np.testing.assert_array_equal(masks, [twin(x) for _ in range(5)])
    assert len({mask.tobytes() for mask in masks}) == 5
    assert set(np.unique(masks)) == {0, np.float32(1 / 0.7)}
    layer.eval()
    np.testing.assert_array_equal(compiled(x), x)
    layer.train()
    np.testing.assert_array_equal(compiled(x), twin(x))
    assert not nn.Dropout(1)(x).any()


@pytest.mark.parametrize("p", [0.01, 0.5, 0.9])
def test_dropout_is_independent_across_entries_calls_and_seeds(p):
    n, layer = 2**18, nn.Dropout(p, rng=0)
    first, *others = (
        ((draw(np.ones(n)) == 0) - p) / math.sqrt(p * (1 - p))
        for draw in (layer, layer, nn.Dropout(p, rng=1))
    )
    others += [np.roll(first, lag) for lag in (1, 2, 3, 64, 1024)]
    assert max(abs(np.mean(first * other)) for other in [1, *others]) < 4 / math.sqrt(n)


def test_gradcheck_holds_masks_and_statistics_still():
    model = nn.Sequential(
        nn.Linear(3, 4, rng=0), nn.BatchNorm1d(4), nn.Dropout(rng=0), nn.Linear(4, 1, rng=1)
    )
    X, before = np.random.default_rng(0).normal(size=(8, 3)), model.state_dict()
    assert al.gradcheck(model, lambda: (model(X) ** 2).sum())
    np.testing.assert_equal(model.state_dict(), before)


def test_gains_are_not_penalised():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.LayerNorm(4))
    assert nn.l2_penalty(model).item() == pytest.approx((model[0].weight.data ** 2).sum())


def test_print_shows_layers_and_counts():
    assert str(nn.Sequential(nn.MLP([784, 2, 1], np.tanh), nn.Dropout())) == (
        "Sequential(\n"
        "  0: MLP(\n"
        "    output='softmax'\n"
        "    0: Linear(784, 2)  # 1,570 parameters\n"
        "    1: tanh\n"
        "    2: Linear(2, 1)  # 3 parameters\n"
        "  )  # 1,573 parameters\n"
        "  1: Dropout(p=0.5)\n"
        ")  # 1,573 parameters"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Dropout(1.5), "from 0 to 1"),
        (lambda: nn.BatchNorm1d(2)(np.ones((1, 2))), "eval"),
        (lambda: nn.BatchNorm1d(2)(np.ones((4, 1))), "takes shape"),
        (lambda: nn.LayerNorm(2)(np.ones((4, 1))), "ends in"),
        (lambda: nn.Embedding(2, 2)([0.5]), "integers"),
        (lambda: nn.Conv2d(3, 1, 3)(np.ones((1, 8, 8, 3))), "channels come last"),
        (lambda: nn.Conv2d(1, 1, 3)(np.ones((1, 1, 2, 8))), "does not fit"),
        (lambda: nn.Conv2d(1, 1, 3, stride=0), "stride must"),
        (lambda: nn.MaxPool2d(2)(np.ones((4, 4))), "Reshape"),
        (lambda: nn.MaxPool2d(2, padding=2), "at most half"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
