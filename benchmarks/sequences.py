"""Time a GPT's and an LSTM's training step, and sampling from the GPT, beside PyTorch and JAX.

All start from the same float32 weights, and train with Adam. PyTorch has its fused attention, LSTM and
optimiser. Needs the `bench` extra. Prints Markdown, and fails if the engines' first results disagree.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from harness import best_time, in_own_process, table, timed

ALPHABET, HEADS = 96, 4


class Case(NamedTuple):
    is_gpt: bool
    rows: int  # 0 for one step of sampling: the scores that follow a single window
    length: int
    width: int
    layers: int


CASES = {
    "GPT: 16 x 64, 64 wide, 3 layers": Case(True, 16, 64, 64, 3),
    "GPT: 8 x 128, 128 wide, 2 layers": Case(True, 8, 128, 128, 2),
    "LSTM: 16 x 50, 32 wide, 2 layers": Case(False, 16, 50, 32, 2),
    "LSTM: 32 x 64, 128 wide": Case(False, 32, 64, 128, 1),
    "sampling from the first GPT": Case(True, 0, 64, 64, 3),
}


def model_of(nn: Any, case: Case, **options: Any) -> Any:
    """The same code builds it in autograd-lite and in PyTorch."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embed = nn.Embedding(ALPHABET, n := case.width, **options)
            if case.is_gpt:
                block = partial(nn.TransformerEncoderLayer, batch_first=True, norm_first=True, **options)
                self.body = nn.Sequential(*[block(n, HEADS, 4 * n, 0.0) for _ in range(case.layers)])
            else:
                self.body = nn.LSTM(n, n, case.layers, batch_first=True, **options)
            self.head = nn.Linear(n, ALPHABET, **options)

        def forward(self, tokens: Any, mask: Any = None) -> Any:
            x = self.embed(tokens)
            for block in self.body if case.is_gpt else ():
                x = block(x, mask, is_causal=True)
            return self.head(x if case.is_gpt else self.body(x)[0])

    return Model()


def ours(case: Case, weights: Any, x: Any, y: Any) -> Callable[[], Any]:
    al, nn = import_module("autograd_lite"), import_module("autograd_lite.nn")
    (model := model_of(nn, case, dtype=np.float32)).load_state_dict(weights)
    optimizer = nn.Adam(model.parameters())

    def step(x: Any, y: Any) -> Any:
        if not case.rows:
            with al.no_grad():
                return model(x)[0, -1].max()
        optimizer.zero_grad()
        (loss := nn.cross_entropy(model(x), y)).backward()
        optimizer.step()
        return loss

    return partial(al.jit(step), x, y)


def pytorch(case: Case, weights: Any, x: Any, y: Any) -> Callable[[], Any]:
    torch = import_module("torch")
    (model := model_of(torch.nn, case)).load_state_dict({k: torch.tensor(v) for k, v in weights.items()})
    optimizer, x, y = torch.optim.Adam(model.parameters(), fused=True), torch.tensor(x), torch.tensor(y)
    mask = torch.nn.Transformer.generate_square_subsequent_mask(case.length)
    model.train(bool(case.rows))

    def step() -> Any:
        if not case.rows:
            with torch.inference_mode():
                return model(x, mask)[0, -1].max()
        optimizer.zero_grad()
        (loss := torch.nn.functional.cross_entropy(model(x, mask).flatten(0, 1), y.flatten())).backward()
        optimizer.step()
        return loss

    return step


def xla(case: Case, weights: Any, x: Any, y: Any) -> Callable[[], Any]:
    jax, xp, optax = map(import_module, ["jax", "jax.numpy", "optax"])

    def block(w: Any, x: Any) -> Any:
        def dense(x: Any, name: str) -> Any:
            return x @ w[f"{name}weight"].T + w[f"{name}bias"]

        def norm(x: Any, name: str) -> Any:
            return jax.nn.standardize(x, epsilon=1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]

        heads = dense(norm(x, "norm1"), "self_attn.in_proj_").reshape(*x.shape[:2], 3 * HEADS, -1)
        seen = jax.nn.dot_product_attention(*xp.split(heads, 3, 2), is_causal=True)
        x = x + dense(seen.reshape(x.shape), "self_attn.out_proj.")
        return x + dense(jax.nn.relu(dense(norm(x, "norm2"), "linear1.")), "linear2.")

    def lstm(w: Any, x: Any, layer: int) -> Any:
        w_ih, w_hh, b_ih, b_hh = (
            w[f"body.{a}_{b}_l{layer}"] for a in ("weight", "bias") for b in ("ih", "hh")
        )

        def turn(state: Any, x: Any) -> Any:
            i, f, g, o = xp.split(x + state[0] @ w_hh.T, 4, -1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * xp.tanh(g)
            return (h := jax.nn.sigmoid(o) * xp.tanh(c), c), h

        return jax.lax.scan(turn, (0 * x[:, 0],) * 2, x.swapaxes(0, 1) @ w_ih.T + b_ih + b_hh)[1].swapaxes(
            0, 1
        )

    def scores(w: Any, tokens: Any) -> Any:
        x = w["embed.weight"][tokens]
        for i in range(case.layers):
            x = block({k.removeprefix(f"body.{i}."): w[k] for k in w}, x) if case.is_gpt else lstm(w, x, i)
        return x @ w["head.weight"].T + w["head.bias"]

    def cost(w: Any, x: Any, y: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(scores(w, x), y).mean()

    @partial(jax.jit, donate_argnums=(0, 1))
    def update(w: Any, moments: Any, x: Any, y: Any) -> Any:
        loss, slopes = jax.value_and_grad(cost)(w, x, y)
        changes, moments = adam.update(slopes, moments)
        return optax.apply_updates(w, changes), moments, loss

    adam, (w, x, y) = optax.adam(1e-3), jax.tree.map(xp.asarray, (weights, x, y))
    state = [w, adam.init(w)]

    def step() -> Any:
        *state[:], loss = update(*state, x, y)
        return loss

    return step if case.rows else partial(jax.jit(lambda w, x: scores(w, x)[0, -1].max()), w, x)


ENGINES = {"compiled": ours, "PyTorch": pytorch, "JAX": xla}


def measure(engine: str, case: Case) -> tuple[list[float], float, float]:
    """The first three results, the seconds that they took, and the seconds for a later call."""
    weights = model_of(import_module("autograd_lite.nn"), case, dtype=np.float32, rng=0).state_dict()
    tokens = np.random.default_rng(0).integers(ALPHABET, size=(2, case.rows or 1, case.length))
    step = ENGINES[engine](case, weights, *tokens)
    results, start = timed(lambda: [step().item() for _ in range(3)])
    return results, start, best_time(step, 2.0, wait=lambda loss: loss.item())


def main() -> None:
    rows = {}
    for name, case in CASES.items():
        runs = {engine: in_own_process(measure, engine, case) for engine in ENGINES}
        results, start, seconds = runs["compiled"]
        if not all(np.allclose(run[0], results, 1e-3) for run in runs.values()):
            sys.exit(f"{name}: the results differ: {runs}")
        rows[name] = {f"{engine}, ms": run[2] * 1e3 for engine, run in runs.items()} | {
            "against the fastest peer": min(runs["PyTorch"][2], runs["JAX"][2]) / seconds,
            "first three calls, s": start,
        }
    print(table("Sequence models", rows))


if __name__ == "__main__":
    main()
