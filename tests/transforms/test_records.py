"""Mappings, named tuples and dataclasses as trees."""

from collections import ChainMap, UserDict, defaultdict, namedtuple
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn

W = np.array([1.0, -2.0])


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    w: Any
    b: Any
    name: str = "line"
    squash: Any = np.tanh
    repeats: int = field(default=2, metadata={"static": True})


class ByKeyword(Mapping):
    def __init__(self, **items):
        self.inside = items

    def __getitem__(self, key):
        return self.inside[key]

    def __iter__(self):
        return iter(self.inside)

    def __len__(self):
        return len(self.inside)


KINDS = [
    Line,
    SimpleNamespace,
    namedtuple("Pair", "w b"),
    ByKeyword,
    UserDict,
    lambda **items: defaultdict(list, items),
    lambda **items: ChainMap(items),
]


def parts(p):
    return (p["w"], p["b"]) if isinstance(p, Mapping) else (p.w, p.b)


def loss(p):
    w, b = parts(p)
    return np.sum(w**2) * b


def assert_holds(found, like, w, b):
    assert type(found) is type(like)
    assert_allclose(np.append(*parts(found)), np.append(w, b))


@pytest.mark.parametrize("make", KINDS)
def test_transforms_keep_the_container(make):
    p, ones = make(w=W, b=3.0), make(w=np.ones(2), b=1.0)
    for run in (al.grad(loss), al.jit(al.grad(loss))):
        assert_holds(run(p), p, 6 * W, 5)
    assert al.jvp(loss, (p,), (ones,))[1] == -1
    assert_holds(al.hvp(loss)(p, ones), p, 6 + 2 * W, -2)
    assert_holds(al.jacobian(lambda s: make(w=s * W, b=s**2))(3.0), p, W, 6)
    assert_holds(al.grad(lambda s: (s, make(w=s * W, b=s)), has_aux=True)(3.0)[1], p, 3 * W, 3)
    vector, restore = al.flatten(p)
    assert_holds(restore(2 * vector), p, 2 * W, 6)
    assert al.gradcheck(loss, p)


@pytest.mark.parametrize("make", KINDS)
def test_scan_carries_and_stacks_them(make):
    def function(w):
        def turn(p, x):
            w, b = parts(p)
            return make(w=w * x, b=b + w[0]), p

        last, all_ = al.scan(turn, make(w=w, b=0.0), np.array([2.0, 3.0]))
        return loss(last) + parts(all_)[0].sum()

    assert function(W) == 180 * 3 - 3
    assert al.gradcheck(function, W)
    assert_allclose(al.jit(al.grad(function))(W), al.grad(function)(W))


def test_settings_pass_through_and_a_carry_must_keep_them():
    gradient = al.grad(lambda p: sum(p.squash(p.b) for _ in range(p.repeats)))(Line(w=None, b=0.0))
    assert gradient == Line(w=None, b=2.0)
    with pytest.raises(TypeError, match="nested just as"):
        al.scan(lambda p, _: (replace(p, name="other"), None), Line(w=W, b=0.0), length=2)


def test_checks_are_not_run_on_a_gradient_and_caches_are_not_copied():
    @dataclass
    class Noise:
        scale: float

        def __post_init__(self):
            assert self.scale > 0

        @cached_property
        def variance(self):
            return self.scale**2

    noise = Noise(3.0)
    assert noise.variance == 9
    assert al.grad(lambda p: -p.variance)(noise).scale == -6


@pytest.mark.parametrize("leaf", ["text", None, al.default_rng(0), nn.Linear(1, 1)])
def test_another_leaf_is_named(leaf):
    with pytest.raises(TypeError, match=f"holds a {type(leaf).__name__}"):
        al.grad(lambda p: p["w"])({"w": 1.0, "other": leaf})


def test_a_mapping_that_cannot_be_made_again_says_so():
    class Fixed(ByKeyword):
        def __init__(self):
            super().__init__(w=W, b=1.0)

    with pytest.raises(TypeError, match=r"dict\(x\)"):
        al.grad(loss)(Fixed())


def test_jit_takes_a_config_and_a_generator_as_objects():
    @dataclass
    class Config:
        mask: Any
        rng: Any

    def function(config, x):
        return x[config.mask] + config.rng.normal(), config

    ours, theirs = (Config(np.array([True, False]), al.default_rng(0)) for _ in range(2))
    compiled = al.jit(function)
    for mask in ([True, False], [True, False], [True, True]):
        ours.mask[:] = theirs.mask[:] = mask
        found, config = compiled(ours, W)
        assert config is ours and "eagerly" not in compiled.kernels()
        assert_allclose(found, function(theirs, W)[0])
