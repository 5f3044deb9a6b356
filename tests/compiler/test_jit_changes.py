"""Whatever a function can reach may change between calls, and only what matters makes it recompile."""

import argparse
import contextvars
import dataclasses
import functools
import io
import logging
import os
import types
import warnings
from collections import deque

import numpy as np
import pytest
from tqdm import tqdm

import autograd_lite as al
from autograd_lite import nn
from tests.compiler.twins import X, as_eager, variants, warm

RATE = 2.0


@dataclasses.dataclass
class Config:
    rate: float = 2.0


class Slotted:
    __slots__ = ("rate",)


class Computed:
    rate = property(lambda self: self._rate * 1, lambda self, rate: setattr(self, "_rate", rate))


class Delegating:
    def __init__(self):
        vars(self)["values"] = {}

    def __getattr__(self, name):
        try:
            return self.values[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name, value):
        self.values[name] = value


HOLDERS = [Config, Slotted, Computed, Delegating, types.SimpleNamespace, argparse.Namespace]
HOLDERS += [lambda: types.ModuleType("settings"), lambda: type("Settings", (), {}), lambda: lambda: None]


@pytest.mark.parametrize("passed", [False, True])
@pytest.mark.parametrize("make", HOLDERS)
def test_an_attribute_changes(make, passed):
    @as_eager
    def check(jit):
        config = make()
        f = jit(lambda x, c: 1 / (x * c.rate)) if passed else jit(lambda x, c: 1 / (x * config.rate))
        for config.rate in (2.0, 0.0, -0.0, float("nan"), 2):
            with np.errstate(all="ignore"):
                yield from warm(f, X, config if passed else None)

    check()


@pytest.mark.parametrize("make", [list, deque, np.array, lambda x: dict(enumerate(x))])
@pytest.mark.parametrize("size", [2, 100])
def test_a_container_is_refilled(make, size):
    @as_eager
    def check(jit):
        box = make([1.0] * size)
        f = jit(lambda x: x * (box[1] * 2))
        for box[1] in (3.0, 4.0, 3.0):
            yield from warm(f, X)

    check()


@as_eager
def test_globals_closures_defaults_and_code_change(jit):
    global RATE
    RATE, shift = 2.0, 1.0

    def inner(x, power=2):
        return x**power * RATE + shift

    f = jit(functools.partial(lambda x, k: (lambda: inner(x))() * k, k=3))
    yield from warm(f, X)
    RATE = 5.0
    yield from warm(f, X)
    shift = 7.0
    yield from warm(f, X)
    inner.__defaults__ = (3,)
    yield from warm(f, X)
    inner.__code__ = (lambda x, power: x - shift).__code__
    yield from warm(f, X)


@as_eager
def test_classes_change(jit):
    class Base:
        rate = 2.0

        def apply(self, x):
            return x * self.rate

    class Child(Base):
        pass

    class Other(Base):
        rate = 9.0

    thing = Child()
    f = jit(lambda x: thing.apply(x))
    changes = [(Base, "rate", 3.0), (Child, "rate", 4.0), (thing, "__class__", Other), (thing, "rate", 5.0)]
    for change in [*changes, (Base, "apply", lambda self, x: -x)]:
        yield from warm(f, X)
        setattr(*change)
    yield f(X)


@as_eager
def test_context_variables_and_the_environment_change(jit):
    rate = contextvars.ContextVar("rate", default=1.0)
    f = jit(lambda x: x * rate.get() * float(os.getenv("AUTOGRAD_LITE_TEST_RATE", "1")))
    yield from warm(f, X)
    rate.set(3.0)
    yield from warm(f, X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTOGRAD_LITE_TEST_RATE", "5")
        yield f(X)


@as_eager
def test_a_dataframe_changes(jit):
    frame = pytest.importorskip("pandas").DataFrame({"a": X, "b": X * 2})
    f, g = jit(lambda x: x * frame["a"].to_numpy()), jit(lambda table: table.std().to_numpy())
    yield from warm(f, X)
    frame.loc[0, "a"] = 9.0
    yield from warm(f, X)
    frame.columns = ["b", "a"]
    yield from warm(f, X)
    yield from warm(g, frame)


def test_a_memmap_changes(tmp_path):
    data = np.memmap(tmp_path / "data", float, "w+", shape=3)
    f = al.jit(lambda x: x + np.asarray(data) * 2)
    for value in (1, 1, 1, 2, 2, 2):
        data[:] = value
        assert f(data).tolist() == [3 * value] * 3


def test_endless_change_is_named_once_and_then_mostly_runs_eagerly():
    batch = np.zeros(3)
    f = al.jit(lambda x: x + batch * 2)
    with pytest.warns(UserWarning, match="`batch` keeps changing") as caught:
        for i in range(200):
            batch[:] = i
            assert f(X)[0] == 1 + 2 * i
    assert len(caught) == 1 and caught[0].filename == __file__ and variants(f) < 20
    for _ in range(300):
        f(X)
    assert "eagerly" not in f.kernels()


def test_unrelated_changes_do_not_recompile():
    words = [f"word{i}" for i in range(5000)]
    options = argparse.Namespace(verbose=False, epoch=0)
    logger, bar = logging.getLogger("training"), tqdm(file=io.StringIO())

    class Model(nn.Module):
        def __init__(self):
            self.layer, self.history = nn.Linear(3, 1, rng=0), [{"loss": 0.0}]

        @al.jit
        def step(self, x):
            self.zero_grad()
            loss = self.layer(x).sum() / len(words)
            loss.backward()
            logger.debug("a step")
            if options.verbose:
                print(loss)
                bar.update()
            return loss

    model = Model()
    with warnings.catch_warnings(action="error"):
        for options.epoch in range(12):
            model.history.append({"loss": model.step(X[None])})
            bar.update()
    assert variants(Model.step) == 1
    options.verbose = True
    with pytest.raises(al.compiler.JitError, match="prints"):
        model.step(X[None])


@pytest.mark.parametrize("factor", ["eval('rate')", "sum(values)"])
def test_what_is_reached_indirectly(factor):
    settings = {"rate": 1.0}
    names = {"rate": 1.0, "values": settings.values(), "__builtins__": {"eval": eval, "sum": sum}}
    f = al.jit(eval(f"lambda x: x * {factor}", names))
    assert [f(np.ones(1))[0] for _ in range(3)] == [1, 1, 1]
    names["rate"] = settings["rate"] = 2.0
    assert f(np.ones(1))[0] == 2
