"""The picture: what it shows, and how it is rendered and saved."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from autograd_lite.viz import render

import autograd_lite as al
from autograd_lite import Tensor, Value, viz


def texts(picture):
    return [text.text for text in ElementTree.fromstring(picture.svg).findall(".//{*}text")]


def square(mode="both"):
    x = Value(3)
    y = x * x
    return viz.draw(y, mode)


def test_an_input_used_twice_has_two_edges_that_add_up():
    picture = square()
    shown = texts(picture)
    assert shown.count("local ∂y/∂x = x = 3") == shown.count("1 × 3 = 3") == 2
    assert {"y = x × x", "9"} <= set(shown) and "∂y/∂x = 2 × x = 3 + 3 = 6" in " ".join(shown)
    assert picture.source.count("step0:v:e ->") == 2
    assert picture._repr_svg_() == picture.svg


def test_modes():
    assert not any("∂" in text for text in texts(square("forward")))
    assert "1 × 3 = 3" in texts(square("backward"))
    assert "step0:v:e ->" not in square("backward").source


@pytest.mark.parametrize(
    ("name", "start"), [("g.svg", b"<?xml"), ("g.PNG", b"\x89PNG"), ("g.pdf", b"%PDF"), ("g.dot", b"digraph")]
)
def test_saving_needs_no_dot_program(name, start, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pygraphviz.py").write_text("raise SystemExit(1)")
    square().save(name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_names_stay_text():
    names = ["<lambda>", r"\nabla", r"\N", r"\G\\", "x[1:3]", "a|b", "\"q\" 'r'", "</script>", "기울기"]
    names += ["&lt;", "&alpha;", "a&b", "]]>", "<b>", "{x}", "]"]
    total = np.stack([Value(1, name=name) for name in names]).sum()
    assert set(names) <= set(texts(viz.draw(total)))


def test_odd_names_and_empty_arrays_render():
    total = Value(1, name="a\0\n\ud800") + Value(1, name=" ") + Value(1, name="w" * 100_000)
    shown = texts(viz.draw(total + Tensor(np.zeros((0, 3)), requires_grad=True).sum()))
    assert r"a\x00\n\ud800" in shown
    assert any(text.endswith("(0, 3)") for text in shown)


def test_a_long_chain_is_summarised_with_its_true_gradients():
    x, w = Value(0), Value(1)
    y = x
    for _ in range(2000):
        y = y + w
    shown = texts(viz.draw(y))
    assert len(shown) < 100
    assert {"1,996 steps left out", "∂y/∂x = 1"} <= set(shown)
    assert re.search(r"∂y/∂w =[\d +]+= 2000", " ".join(shown))
    assert "1,996 steps left out" in viz.explain(y)


def test_a_wide_graph_is_summarised():
    total = sum((Value(i) * 2).relu() for i in range(17_500))
    shown = texts(viz.draw(total))
    assert len(shown) < 150
    assert any(text.startswith("inputs left out: 17,4") for text in shown)


def test_a_slow_layout_is_stopped_and_spares_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "TIME_LIMIT", 0.001)
    (tmp_path / "g.svg").write_text("earlier")
    with pytest.raises(TimeoutError, match="viz.explain"):
        square().save(tmp_path / "g.svg")
    assert (tmp_path / "g.svg").read_text() == "earlier"


def test_missing_libraries_are_named(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libXrender.so.1: cannot open')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ImportError, match="(?s)libXrender.so.1.*apt install"):
        square().save(tmp_path / "g.svg")


def test_bad_input(tmp_path):
    with pytest.raises(ValueError, match="mode must be"):
        square("sideways")
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        square().save(tmp_path / "g.jpg")
    with pytest.raises(TypeError, match="type float"):
        viz.draw(3.0)
    with al.no_grad(), pytest.raises(ValueError, match="no graph"):
        viz.draw(Value(1) * 2)
    assert not list(tmp_path.iterdir())
