"""Random programs with views, aliases and writes mean what they mean in NumPy, however they are run."""

import random

import numpy as np
import pytest

from tests.arrays.three_ways import check_three_ways

VIEWS = [
    *("{}", "{}.T", "{}[::-1]", "{}[1:]", "{}[0]", "{}[-1]", "{}[..., 1]", "{}[..., ::2]", "{}[None]"),
    *("{}.reshape(-1)", "{}.ravel()", "{}.reshape(2, -1)", "{}.reshape(-1, 3, order='F')", "{}.ravel('K')"),
    *("{}.swapaxes(0, -1)", "np.squeeze({})", "np.flip({})", "{}.diagonal()", "{}[:2, :2]", "{}[1, 1]"),
    *("{}.copy()", "np.copy({})", "{}.flatten()", "{}[[1, 0]]", "np.tanh({})", "({} * 0.5)"),
]
KEYS = ["0", "-1", "...", "1:", "::2", "..., 0", "0, 1", "[0, 0]", "[1, 0]", ":1"]


def program(seed, shape):
    """Lines that NumPy accepts, chosen by trying them."""
    rng, lines, names = random.Random(seed), ["v0 = x * 1"], {"np": np, "x": np.ones(shape)}
    exec(lines[0], names)
    variables = ["v0"]
    while len(lines) < 12:
        a, b = (rng.choice(["{}", *VIEWS]).format(rng.choice(variables)) for _ in range(2))
        new, target, key = f"v{len(variables)}", rng.choice(variables), rng.choice(KEYS)
        value = rng.choice([f"np.sin({b})", b, f"np.sin({b}.mean())", "0.25"])
        change = rng.choice(["+=", "*=", "-="])
        line = rng.choice(
            [
                f"{new} = {a}",
                f"{a}[{key}] = {value}",
                f"{a}[{key}] {change} {value}",
                f"{target} {change} {value}",
            ]
        )
        try:
            exec(line, names)
        except ValueError, IndexError, TypeError:
            continue
        if line.startswith(f"{new} =") and not names[new].size:
            continue
        if all(np.size(eval(each, names)) for each in (b,) if "mean" in line):
            lines.append(line)
            variables += [new] * line.startswith(f"{new} =")
    weighed = (f"np.sum(np.sin({v}) * weights({v}.shape))" for v in variables)
    return "\n    ".join(["def f(x):", *lines, "return " + " + ".join(weighed)])


@pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:invalid value")
@pytest.mark.parametrize("seed", range(60))
def test_a_random_program(seed):
    shape, order = [(3, 4), (24, 18), (2, 3, 2), (18, 6, 18)][seed % 4], "CF"[seed // 4 % 2]
    names = {"np": np, "weights": lambda shape: np.random.default_rng(0).normal(size=shape)}
    print(source := program(seed, shape))
    exec(source, names)
    try:
        names["f"]((x := np.random.default_rng(seed).uniform(-1, 1, shape).copy(order)).copy(order))
    except ValueError:  # in this layout a reshape gave a view that is read-only
        x = x.copy("C")
    check_three_ways(names["f"], x)
