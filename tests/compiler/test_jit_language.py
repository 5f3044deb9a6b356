"""Lazy imports, deferred annotations and frozendict mean the same with and without jit."""

import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import autograd_lite as al
from tests.compiler.twins import X, as_eager, variants, warm


def run(folder, code, *options):
    (folder / "settings.py").write_text("RATE = 2.0")
    start = f"import sys; sys.path.append({str(Path(al.__file__).parents[1])!r})\n"
    start += "import numpy as np, autograd_lite as al\n"
    (folder / "main.py").write_text(start + textwrap.dedent(code))
    done = subprocess.run([sys.executable, *options, folder / "main.py"], capture_output=True, text=True)
    assert not done.returncode, done.stderr


def test_a_lazy_module_is_guarded(tmp_path):
    code = """
        lazy import settings
        lazy import missing
        f = al.jit(lambda x, other=False: x * (missing.RATE if other else settings.RATE))
        assert [f(np.ones(1))[0] for _ in range(3)] == [2] * 3
        settings.RATE = 3.0
        assert f(np.ones(1))[0] == 3 and "eagerly" not in f.kernels()
    """
    run(tmp_path, code)


def test_everything_lazy(tmp_path):
    code = """
        import settings
        f = al.jit(al.grad(lambda x: settings.RATE * np.sum(np.sort(np.linalg.inv(np.diag(np.sin(x)))))))
        for settings.RATE in 2.0, 2.0, 2.0, 3.0:
            assert np.allclose(f(np.ones(2)), -settings.RATE * np.cos(1) / np.sin(1) ** 2)
    """
    run(tmp_path, code, "-X", "lazy_imports=all")


@pytest.mark.parametrize("when", ["inside", "between"])
def test_reading_annotations_is_no_change(when):
    class Settings:
        rate: float = 2.0

    @dataclass
    class Box:
        size: float

    def f(x):
        count = len(Settings.__annotations__) if when == "inside" else 1
        return x * Settings.rate * Box(3.0).size * count

    compiled = al.jit(f)
    for _ in range(4):
        assert compiled(X)[0] == 6
        assert Settings.__annotations__ and Box.__annotations__
    assert variants(compiled) == 1


@as_eager
def test_a_frozendict_is_a_dict(jit):
    scaled = al.primitive(lambda x, by: x * by["k"], lambda g, out, x, by: g * by["k"])
    f = jit(al.grad(lambda p: np.sum(scaled(p["w"], by=frozendict(k=p["w"].shape[0])) * p["b"])))
    yield from warm(f, frozendict(w=X, b=2.0))
    assert f(frozendict(w=X, b=2.0))["w"].tolist() == [6, 6, 6]
