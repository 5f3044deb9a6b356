"""The autograd-lite command and its formula parser."""

import io
import math
import os
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest
from autograd_lite.viz.cli import main
from autograd_lite.viz.formula import evaluate, functions
from hypothesis import given, settings
from hypothesis import strategies as st

COMMAND = [sys.executable, "-m", "autograd_lite.viz", "y = x*x", "x=3"]
quick = settings(max_examples=150, deadline=None, derandomize=True)


def run(*words):
    """Whether it worked, and what it said. A failure must be one line, with status 2."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main(words)
        except SystemExit as stop:
            assert (stop.code, out.getvalue(), len(err.getvalue().splitlines())) == (2, "", 1)
            return False, err.getvalue()
    assert not err.getvalue()
    return True, out.getvalue()


def gradient(text, name):
    line = next(line for line in text.splitlines() if line.split(" = ")[0].endswith(f"/∂{name}"))
    return float(line.rpartition(" = ")[2].replace("−", "-"))


def test_prints_and_draws_with_the_formulas_names(tmp_path):
    _, text = run("u = b*c; J = 3*(a + u)", "a=5", "-o", str(tmp_path / "g.dot"), "b=3", "c=2")
    assert [gradient(text, name) for name in "abcu"] == [3, 6, 9, 3]
    source = (tmp_path / "g.dot").read_text(encoding="utf-8")
    assert "J = 3 × (a + u)" in source and not any(
        local in text + source for local in ("term", "stack", "scope")
    )


@pytest.mark.parametrize(
    "line, name, slope",
    [
        ("-x**2 x=-3", "x", 6),
        ("-o*h o=1e-3 h=1/2", "o", -0.5),
        ("'u = 2*x\ny = u*a' a = -5, x= 1", "x", -10),
        ("'x = x*x; x = x*x' x=2", "x", 32),
        ("'3×x² − x⁻¹' x=1", "x", 7),
        ("np.exp(x)+ln(e)*x x=0", "x", 2),
        ("lambda*e lambda=2 e=4", "lambda", 4),
        ("'k = 2; y = x; J = max(k*y, 0)' x=3", "x", 2),
        ("+".join("x" * 400) + " x=1", "x", 400),
    ],
    ids=lambda x: str(x)[:20],
)
def test_accepts(line, name, slope):
    assert gradient(run(*shlex.split(line))[1], name) == slope


@pytest.mark.parametrize(
    "line, advice",
    [
        ("", "empty"),
        ("a*b a=1", "b=1"),
        ("a a=1 b=2", "Remove b="),
        ("a a=1 a=2", "twice"),
        ("a a=five", "a=0.5"),
        ("y = a a=1", "quotes"),
        ("ab a=1 b=1", "a*b"),
        ("sigmod(x) x=1", "sigmoid("),
        ("max(x) x=1", "max(x, y)"),
        ("x^2 x=1", "x**2"),
        ("2x x=1", "2*x"),
        ("3(a+b) a=1 b=1", "3*("),
        ("2+3", "no variable"),
        ("'u = b; J = a' a=1 b=1", "does not depend"),
        ("x*9**9**9**9 x=1", "finite"),
        ("x+1/0 x=1", "finite"),
        ("(" * 900 + "x" + ")" * 900 + " x=1", "deeply"),
        ("x+" * 2000 + "x x=1", "2,000"),
        ("x x=1 -o g.txt", ".svg"),
        ("x x=1 -o absent/g.dot", "Cannot write"),
        ("x x=1 --mode forward", "-o"),
    ],
    ids=lambda x: x[:20],
)
def test_refuses(line, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worked, text = run(*shlex.split(line))
    assert not worked and advice in text and not list(tmp_path.iterdir())


def test_every_listed_function_runs():
    for name, (_, count) in functions().items():
        assert run(f"{name}({','.join('x' * count)})", "x=0.5")[0], name


def test_ascii_terminal():
    child = subprocess.run(COMMAND, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert child.returncode == 0 and b"dy/dx" in child.stdout


def test_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    child = subprocess.run(COMMAND, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (child.returncode, child.stderr) == (0, b"")


@quick
@given(st.lists(st.sampled_from([*"xxx02+-*/(),;=.² \n", "**", "log(", "y="]) | st.characters(), max_size=8))
def test_any_text_works_or_gets_one_line(pieces):
    assert run(" x" + "".join(pieces), "x=0")[1]


def compound(inner):
    forms = ["({}+{})", "({}-{})", "{}*{}", "{}/(2+sin({}))", "tanh({})**2*{}", "-log(2+cos({}))+{}"]
    return st.builds(str.format, st.sampled_from(forms), inner, inner)


@quick
@given(st.recursive(st.sampled_from(["x", "2", "0.5", "pi"]), compound, max_leaves=6), st.floats(-2, 2))
def test_gradients_match_central_differences(formula, x):
    formula = f"x + {formula}"
    assert evaluate(formula, {"x": x}).item() == pytest.approx(eval(formula, vars(math) | {"x": x}))
    above, below = (evaluate(formula, {"x": x + step}).item() for step in (1e-6, -1e-6))
    printed = gradient(run(formula, f"x={x}")[1], "x")  # rounded to a few digits
    assert printed == pytest.approx((above - below) / 2e-6, rel=1e-3, abs=1e-6)
