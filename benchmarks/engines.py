"""The same training step in each engine, with the data already in that engine's own arrays.

Each function imports its engine and returns `step()`, which trains once and gives the loss before the update.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from workloads import Workload

Step = Callable[[], Any]


def _scores(layers: Any, x: Any, activation: Callable[[Any], Any]) -> Any:
    """The network, for the engines that have no layers. Weights have shape (n_in, n_out)."""
    for weight, bias in layers[:-1]:
        x = activation(x @ weight + bias)
    weight, bias = layers[-1]
    return x @ weight + bias


def _transposed(work: Workload) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(weight.T.copy(), bias) for weight, bias in work.weights()]


def autograd_lite(work: Workload, compiled: bool) -> Step:
    import autograd_lite as al
    from autograd_lite import nn

    model = nn.MLP(work.sizes, work.activation, dtype=work.dtype)
    for layer, (weight, bias) in zip(model[::2], work.weights()):
        layer.weight.data, layer.bias.data = weight, bias
    optimizer = getattr(nn, work.optimizer)(model.parameters(), lr=work.lr, **work.settings())

    def step(X: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(X), y)
        loss.backward()
        optimizer.step()
        return loss

    X, y = work.data()
    return partial(al.jit(step), X, y) if compiled else partial(step, al.Tensor(X), y)


def jax_jit(work: Workload) -> Step:
    import jax
    import optax

    jax.config.update("jax_enable_x64", work.dtype == "float64")
    optimizer = getattr(optax, work.optimizer.lower())(work.lr, **work.settings())

    def cost(layers: Any, X: Any, y: Any) -> Any:
        scores = _scores(layers, X, getattr(jax.nn, work.activation))
        return optax.softmax_cross_entropy_with_integer_labels(scores, y).mean()

    @partial(jax.jit, donate_argnums=(0, 1))
    def update(layers: Any, state: Any, X: Any, y: Any) -> Any:
        loss, gradients = jax.value_and_grad(cost)(layers, X, y)
        changes, state = optimizer.update(gradients, state)
        return optax.apply_updates(layers, changes), state, loss

    layers, (X, y) = jax.tree.map(jax.numpy.array, (_transposed(work), work.data()))
    state = optimizer.init(layers)

    def step() -> Any:
        nonlocal layers, state
        layers, state, loss = update(layers, state, X, y)
        return loss

    return step


def pytorch(work: Workload, compiled: bool) -> Step:
    import torch

    torch.set_flush_denormal(True)  # or a long run on one batch would slow it down
    activations = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh, "sigmoid": torch.nn.Sigmoid}
    layers: list[Any] = []
    for weight, bias in work.weights():
        layer = torch.nn.Linear(*weight.shape[::-1])
        layer.weight.data, layer.bias.data = torch.tensor(weight), torch.tensor(bias)
        layers += [layer, activations[work.activation]()]
    model = torch.nn.Sequential(*layers[:-1])
    # The fused update is PyTorch's fastest on a CPU, and has nothing left to compile.
    optimizer = getattr(torch.optim, work.optimizer)(
        model.parameters(), lr=work.lr, fused=True, **work.settings()
    )
    for p in model.parameters():  # a step that moves nothing: the others make their state in set-up too
        p.grad = torch.zeros_like(p)
    optimizer.step()
    optimizer.zero_grad()
    for state in optimizer.state.values():
        for tensor in state.values():
            tensor.zero_()
    X, y = map(torch.tensor, work.data())

    def cost(X: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(model(X), y)

    forward = torch.compile(cost) if compiled else cost

    def step() -> Any:
        optimizer.zero_grad()
        loss = forward(X, y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def hips_autograd(work: Workload) -> Step:
    import autograd
    import autograd.numpy as anp
    from autograd.scipy.special import expit

    X, y = work.data()
    one_hot = np.eye(work.sizes[-1], dtype=work.dtype)[y]
    activation = {"relu": lambda x: anp.maximum(x, 0), "tanh": anp.tanh, "sigmoid": expit}[work.activation]

    @autograd.value_and_grad
    def cost(params: list[Any]) -> Any:
        scores = _scores([params[i : i + 2] for i in range(0, len(params), 2)], X, activation)
        scores = scores - autograd.tracer.getval(scores).max(axis=1, keepdims=True)
        return (anp.sum(anp.log(anp.sum(anp.exp(scores), axis=1))) - anp.sum(scores * one_hot)) / len(X)

    params = [p for layer in _transposed(work) for p in layer]
    moments = [(np.zeros_like(p), np.zeros_like(p)) for p in params]
    steps = 0

    def step() -> Any:  # its own optimisers run a whole loop, and copy every parameter on each step
        nonlocal steps
        steps += 1
        loss, gradients = cost(params)
        for p, g, (m, v) in zip(params, gradients, moments):
            if work.optimizer == "Adam":
                m += 0.1 * (g - m)
                v += 0.001 * (g * g - v)
                g = m / (1 - 0.9**steps) / (np.sqrt(v / (1 - 0.999**steps)) + 1e-8)
            elif work.momentum:
                m *= work.momentum
                m += g
                g = m
            p -= work.lr * g
        return loss

    return step


def products_alone(work: Workload) -> Step:
    """Only the step's matrix products, called from Python. There is no loss, so it gives NaN."""
    x, _ = work.data()
    products = []
    for depth, (weight, _) in enumerate(work.weights()):
        out = x @ weight.T
        products += [(x, weight.T), (out.T, x)] + ([(out, weight)] if depth else [])
        x = out
    calls = [(a, b, a @ b) for a, b in products]

    def step() -> Any:
        for a, b, out in calls:
            np.matmul(a, b, out)
        return np.float64("nan")

    return step


ENGINES: dict[str, Callable[[Workload], Step]] = {
    "compiled": partial(autograd_lite, compiled=True),
    "eager": partial(autograd_lite, compiled=False),
    "jax": jax_jit,
    "torch": partial(pytorch, compiled=False),
    "torch.compile": partial(pytorch, compiled=True),
    "autograd": hips_autograd,
    "matmuls": products_alone,
}
PEERS = ("jax", "torch", "torch.compile", "autograd")
