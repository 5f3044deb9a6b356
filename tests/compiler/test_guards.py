"""A change that shows in no plain attribute or global is seen too, and pure code still compiles."""

import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import importlib
import io
import logging
import os
import sys
import threading
import types
from os import getenv as ge

import numpy as np
import pandas as pd
import pytest
import scipy.spatial

import autograd_lite as al
from autograd_lite import nn
from tests.compiler.twins import X, as_eager, variants, warm

RATE = 1.0
FORMAT = "{0.rate}"
NAME = "rate"


def follows(read, *changes, compiles=True):
    """Check that `read()` is the same under jit after each change, and that each change alters it."""
    f, seen = al.jit(lambda x: x * read()), []
    for change in (lambda: None, *changes):
        change()
        assert [y[0] for y in warm(f, X)] == [read()] * 4
        assert ("eagerly" not in f.kernels()) == compiles, f.kernels()
        seen.append(read())
    assert all(a != b for a, b in zip(seen, seen[1:]))


def setting(x, name, value):
    return lambda: setattr(x, name, value)


@pytest.mark.parametrize(
    "grow",
    [
        lambda model: setattr(model, "extra", nn.Parameter([3.0])),
        lambda model: setattr(model, "extra", nn.Linear(2, 2, rng=0)),
        lambda model: model.blocks.append(nn.Linear(2, 2, rng=0)),
        lambda model: model.notes["all"].append(nn.Parameter([3.0])),
        lambda model: setattr(model.frozen, "requires_grad", True),
    ],
)
def test_a_module_gains_parameters(grow):
    model = nn.Module()
    model.weight, model.frozen = nn.Parameter([1.0]), al.Tensor([2.0])
    model.extra, model.blocks, model.notes = None, [], {"all": [0.5]}
    follows(lambda: len(model.parameters()), lambda: grow(model))


def test_a_module_gains_a_buffer():
    model = nn.Module()
    model.mean = None
    follows(lambda: len(model.named_tensors()), setting(model, "mean", al.Tensor(1.0)))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.PCG64, np.random.SeedSequence])
def test_spawning_is_drawing(make):
    parent = make(0)
    with pytest.raises(al.JitError, match="test_guards.py, line .*drawn from"):
        al.jit(lambda x: x * np.random.default_rng(parent.spawn(1)[0]).random())(X)


class Slotted:
    __slots__ = ("rate",)


class Plain:
    pass


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return np.ones(2)


class Tagged(np.ndarray):
    pass


class Number(float):
    pass


HOLDERS = {
    "module": lambda: types.ModuleType("settings"),
    "function": lambda: lambda: None,
    "Parameter": lambda: nn.Parameter(1.0),
    "slot": Slotted,
    "__array__": Wrapper,
    "array subclass": lambda: np.ones(2).view(Tagged),
    "masked array": lambda: np.ma.array([1.0]),
    "DataFrame": lambda: pd.DataFrame({"a": X}),
    "float subclass": lambda: Number(2),
    "IntEnum": lambda: enum.IntEnum("Level", "LOW").LOW,
}


def or_else(x):
    try:
        return x.rate
    except AttributeError:
        return 1.0


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    "read", [or_else, lambda x: getattr(x, NAME, 1.0), lambda x: x.rate if hasattr(x, NAME) else 1.0]
)
def test_an_attribute_comes_changes_and_goes(holder, read):
    x = HOLDERS[holder]()
    follows(lambda: read(x), setting(x, "rate", 2.0), setting(x, "rate", 3.0), lambda: delattr(x, "rate"))


def test_one_attribute_takes_the_place_of_another():
    x = Plain()
    x.other = 2.0
    follows(lambda: or_else(x), lambda: vars(x).update(rate=vars(x).pop("other")))


def test_a_module_may_gain_names_that_nothing_asks_for():
    settings = types.ModuleType("settings")
    settings.rate = 2.0
    f = al.jit(lambda x: x * settings.rate)
    for name in "abc":
        setattr(settings, name, 0)
        assert f(X)[0] == 2
    assert variants(f) == 1


@as_eager
def test_an_argument_of_a_float_subclass(jit):
    f, a, b = jit(lambda x, number: x * number.rate), Number(1), Number(1)
    for a.rate, b.rate in [(1.0, 2.0), (3.0, 4.0)]:
        yield from (*warm(f, X, a), *warm(f, X, b))


def test_a_metaclass():
    meta = type("Meta", (type,), {"rate": 1.0})
    kind = meta("Settings", (), {})
    follows(lambda: kind.rate, setting(meta, "rate", 2.0))


def test_the_labels_of_arrays():
    frame, series, masked = pd.DataFrame({"a": X}), pd.Series(X, name="a"), np.ma.array(X, mask=[1, 0, 0])
    frame.attrs["rates"] = [1.0]
    follows(
        lambda: sum(frame.attrs["rates"]),
        lambda: frame.attrs["rates"].append(2.0),
        lambda: frame.attrs.update(rates=[5.0]),
    )
    follows(lambda: frame["a"].sum(), lambda: frame.__setitem__("a", 2))
    follows(lambda: len(series.name), setting(series, "name", "abc"))
    follows(lambda: len(frame.index.name or ""), setting(frame.index, "name", "abc"))
    follows(lambda: masked.filled()[0], setting(masked, "fill_value", 5.0), setting(masked, "mask", False))


def test_a_data_array():
    data = pytest.importorskip("xarray").DataArray(X.copy(), {"t": [1, 2, 3]}, attrs={"rate": 1.0})
    data.coords["word"] = "t", pd.Index(["ab", "cd", "ef"])
    follows(
        lambda: data.values[0] * data.attrs["rate"] * data.t.values[0],
        lambda: data.values.fill(2),
        lambda: data.attrs.update(rate=3.0),
        lambda: data.coords.update({"t": [4, 5, 6]}),
    )


def test_a_kd_tree():
    points = np.eye(3)
    search = scipy.spatial.KDTree(points)
    follows(lambda: search.query(X)[0], lambda: points.fill(0))


@pytest.mark.parametrize("now", [lambda: pd.Timestamp.now(), lambda: datetime.date.today()])
def test_a_clock_is_refused(now):
    with pytest.raises(al.JitError, match="test_guards.py, line .*clock"):
        al.jit(lambda x: x * now().year)(X)


@pytest.mark.parametrize(
    "now",
    [
        lambda: np.datetime64("now"),
        lambda: np.array(["today"], "M8[D]"),
        lambda: pd.Timestamp("now"),
        lambda: pd.to_datetime("now"),
    ],
)
def test_a_text_for_the_present_runs_eagerly(now):
    f = al.jit(lambda x: x * (now() is not None))
    assert f(X)[0] == 1 and "present time" in f.kernels()


def test_the_environment(monkeypatch):
    change = functools.partial(monkeypatch.setenv, "AUTOGRAD_LITE_RATE")
    follows(lambda: float(ge("AUTOGRAD_LITE_RATE", "1")), lambda: change("2"), lambda: change("3"))
    follows(lambda: len(os.environ), lambda: monkeypatch.setenv("AUTOGRAD_LITE_MORE", "1"), compiles=False)


@pytest.mark.parametrize(
    "read", [lambda: sys.modules[__name__].RATE, lambda: importlib.import_module(__name__).RATE]
)
def test_a_module_that_is_found_by_name(read, monkeypatch):
    follows(read, lambda: monkeypatch.setitem(globals(), "RATE", 2.0), compiles=False)


def test_a_format_string_from_elsewhere():
    config = Plain()
    config.rate = 1.0
    follows(lambda: float(FORMAT.format(config)), setting(config, "rate", 2.0))


@pytest.mark.parametrize("cache", [functools.cache, functools.lru_cache, functools.lru_cache(1)])
@pytest.mark.parametrize("arguments", [(), (2,), (2, 3)])
def test_a_cache_is_cleared_or_edited(arguments, cache):
    @as_eager
    def check(jit):
        rate = 1.0
        cached = cache([lambda: [rate], lambda a: [rate], lambda a, b: [rate]][len(arguments)])
        f = jit(lambda x: x * cached(*arguments)[0])
        yield from warm(f, X)
        rate = 2.0
        yield from warm(f, X)
        cached.cache_clear()
        yield from warm(f, X)
        cached(*arguments)[0] = 3.0
        yield from warm(f, X)
        assert jit is not al.jit or "eagerly" not in f.kernels()

    check()


@as_eager
def test_a_cache_that_is_too_small(jit):
    cached = functools.lru_cache(1)(lambda n: np.arange(n))
    yield from warm(jit(lambda x: x * cached(3) + cached(2).sum()), X)


def test_logging_is_switched_on_again():
    f = al.jit(lambda x: logging.getLogger("guards").error("a step") or x * 2)
    logging.disable()
    try:
        assert [y[0] for y in warm(f, X)] == [2] * 4
    finally:
        logging.disable(logging.NOTSET)
    with pytest.raises(al.JitError, match="logs"):
        f(X)


def test_the_decimal_context():
    one, three = decimal.Decimal(1), decimal.Decimal(3)
    with decimal.localcontext() as context:
        follows(lambda: float(one / three), setting(context, "prec", 2))
        follows(lambda: float(decimal.Decimal(1) / 3), setting(context, "prec", 3))


def test_cleaning_up_happens_once():
    log, lock = io.StringIO(), threading.Lock()

    @contextlib.contextmanager
    def section():
        try:
            yield
        finally:
            log.write("exit ")

    def f(x):
        with section(), lock:
            try:
                log.write("body ")
            finally:
                log.write("finally ")
        return x

    al.jit(f)(X)
    assert log.getvalue() == "body finally exit " and not lock.locked()


def test_an_exit_that_is_stopped_leaves_no_trace():
    log = io.StringIO()

    class Section:
        depth, stack = 0, []

        def __enter__(self):
            self.depth += 1
            self.stack.append("section")

        def __exit__(self, *_):
            log.write(self.stack[-1])
            self.depth -= 1
            self.stack.pop()

    def f(x):
        with section:
            return x * os.getpid()

    section = Section()
    al.jit(f)(X)
    assert (log.getvalue(), section.depth, section.stack) == ("section", 0, [])


def test_an_enum_member_that_is_not_named():
    kind = enum.Enum("Kind", "A")
    follows(lambda: or_else(kind(1)), setting(kind.A, "rate", 2.0))


class Mode(enum.Enum):
    FAST = 2

    def rate(self):
        return self.value * 1.5


class Level(enum.IntEnum):
    LOW = 1

    def rate(self):
        return self * 2.5


def with_a_dataclass():
    @dataclasses.dataclass
    class Point:
        x: float
        y: float = 2.0

    return Point(1.0).y


@pytest.mark.parametrize(
    "constant",
    [
        lambda: np.random.RandomState(0).rand(),
        lambda: Mode.FAST.rate() + Mode(2).rate() + Mode["FAST"].rate(),
        lambda low=Level.LOW: low.rate(),
        lambda: (datetime.date(2020, 3, 1) - datetime.timedelta(days=1)).day,
        lambda: datetime.timedelta(hours=1).total_seconds(),
        lambda: float(decimal.Decimal("1.5").sqrt() * 2),
        lambda: len(os.path.join("a", "b")),
        lambda: np.ma.masked.ndim + 1,
        with_a_dataclass,
    ],
)
def test_pure_code_compiles(constant):
    follows(constant)


def test_a_random_state_with_no_seed():
    f = al.jit(lambda x: x * [np.random.RandomState(seed).rand() for seed in (0, None)][1])
    assert len({y[0] for y in warm(f, X)}) == 4


@pytest.mark.parametrize("make", [np.array, pd.Series, list, lambda x: dict(enumerate(x))])
def test_reading_little_of_much_runs_eagerly(make):
    table = make([1.0] * 200_000)
    f = al.jit(lambda x: x * table[5])
    for table[5] in (2.0, 2.0, 3.0):
        assert f(X)[0] == table[5]
    assert "eagerly" in f.kernels() and "`table`" in f.kernels() and variants(f) == 1
    table = make([4.0] * 6)
    assert f(X)[0] == 4 and "eagerly" not in f.kernels()


def test_reading_all_of_much_compiles():
    data = np.ones((2000, 100))
    f = al.jit(al.grad(lambda w: np.tanh(data @ w).sum()))
    assert f(np.zeros((100, 4)))[0, 0] == 2000 and "eagerly" not in f.kernels()
