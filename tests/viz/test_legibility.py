"""Long chains, compiled models and notebooks are as readable as the small examples."""

import re

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import Value, nn, viz


@pytest.mark.parametrize("mode", ["both", "forward", "backward"])
def test_a_long_chain_runs_down_the_page(mode):
    y = Value(0.5)
    for _ in range(30):
        y = y.tanh()
    for picture in viz.draw(y, mode), viz.draw(y, mode, every_step=True):
        assert picture.svg.count("tanh(") >= 30
        assert int(re.search(r'width="(\d+)pt"', picture.svg)[1]) < 1000


def test_a_compiled_forward_pass_keeps_its_layers():
    model, X = nn.MLP([2, 4, 2], rng=0), np.ones((3, 2))
    compiled = al.jit(model)
    for depth in (0, 1, 2, 2):
        found, expected = (viz.draw(f(X), depth=depth).source for f in (compiled, model))
        assert "MLP" in found and found == expected


def test_a_notebook_shows_a_derivation_as_lines():
    pretty = pytest.importorskip("IPython.lib.pretty").pretty
    text = viz.explain(Value(3) ** 2)
    assert pretty(text) == text
