"""Random programs with branches, Python loops and scans, nested in each other, compiled and eager."""

import os
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.compiler.plan import rolling

TERMS = ["a", "b", "w[0]", "w @ a", "b @ w", "a[::-1]", "np.sort(b)", "a[0]", "b.max()", "0.3", "TABLE[1]"]
IN_A_LOOP = ["x{0}", "w[i{0} % 3]", "i{0} / 7", "TABLE[-i{0}]", "np.where(x{0} > 0, a, b)"]
STEPS = ["{v} = np.tanh({t} + {v} * {u})", "{v} = np.sin({v}) * np.cos({t}) + b / 4", "a, b = b, a"]
STEPS += ["{v} = {v} + 0 * w[0]; {v}[1] = np.tanh(np.sum({t}))", "{v} = al.softmax({v} + {t})"]


def block(rng, depth, terms):
    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["step", "if", "for", "scan", "while"] if depth < 2 else ["step"])
        if kind == "step":
            lines.append(
                rng.choice(STEPS).format(v=rng.choice("ab"), t=rng.choice(terms), u=rng.choice(terms))
            )
            continue
        turns, inner = rng.choice([2, 9, 12]), [x.format(depth) for x in IN_A_LOOP]
        more = {"for": inner, "scan": [x for x in inner if "TABLE" not in x]}.get(kind, [])
        body = [f"    {line}" for line in block(rng, depth + 1, terms + more * 2)]
        i, x, ys = f"i{depth}", f"x{depth}", f"ys{depth}"
        if kind == "if":
            lines += [f"if np.sum({rng.choice(terms)}) > a[0]:", *body]
        elif kind == "while":
            lines += [f"{i} = 0", f"while {i} < 3 and a[0] < b[1]:", *body, f"    {i} += 1"]
        elif kind == "for":
            lines += [
                f"{ys} = []",
                f"for {i} in range({turns}):",
                f"    {x} = xs[{i}]",
                *body,
                f"    {ys}.append(a)",
            ]
            lines.append(f"b = b / 2 + {rng.choice([f'np.stack({ys}).mean(0)', f'{ys}[1]', f'{ys}[-2]'])}")
        else:
            lines += [f"def turn{depth}(carry, {x}):", f"    a, b, {i} = carry", *body]
            lines += [f"    return (a, b, {i} + 1), a * b"]
            lines += [f"(a, b, _), {ys} = al.scan(turn{depth}, (a, b, 0), xs[:{turns}], None, {turns > 9})"]
            lines.append(f"b = b / 2 + {rng.choice([f'{ys}.mean(0)', f'{ys}[1]', '0.1'])}")
    return lines


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROGRAMS", 40))))
def test_a_random_program(seed, monkeypatch):
    monkeypatch.setattr(rolling, "_SHORT", 0)
    numbers = np.random.default_rng(seed)
    names = {"np": np, "al": al, "TABLE": numbers.normal(size=(12, 3))}
    lines = [
        "def f(w, xs):",
        "a, b = w[1], xs[0]",
        *block(random.Random(seed), 0, TERMS),
        "return a @ np.sin(b)",
    ]
    print(source := "\n    ".join(lines))
    exec(source, names)
    eager = al.value_and_grad(names["f"], (0, 1) if seed % 2 else (0,))
    compiled = al.jit(eager)
    w, xs = numbers.normal(size=(3, 3)) / 2, numbers.normal(size=(12, 3))
    for scale in (1, 1.001, -1, 1):
        (value, gradients), (expected, references) = compiled(w * scale, xs), eager(w * scale, xs)
        for ours, theirs in zip([value, *gradients], [expected, *references], strict=True):
            assert_allclose(ours, theirs, 1e-7, 1e-9)
    assert "eagerly" not in compiled.kernels()
