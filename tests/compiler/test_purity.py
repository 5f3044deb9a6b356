"""A recording is replayed only if all that it called is pure and all that it read is guarded."""

import collections
import contextlib
import cProfile
import ctypes
import dataclasses
import enum
import functools
import io
import itertools
import math
import multiprocessing
import operator
import queue
import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.stats

import autograd_lite as al
from autograd_lite import nn
from tests.compiler.twins import X, warm


@dataclasses.dataclass
class Config:
    rate: float = 1.0


class Scaled(nn.Parameter):
    _scale = 1.0

    def effective(self):
        return self._scale * self.item()


def matching(config):
    match config:
        case Config(rate=rate):
            return rate


rate_of = operator.attrgetter("rate")
SOURCES = {
    "a method of a Tensor": (
        lambda: Scaled(1.0),
        lambda p: p.effective(),
        lambda p, n: setattr(p, "_scale", n),
    ),
    "attrgetter": (Config, lambda c: rate_of(c), None),
    "format": (Config, lambda c: float(str.format("{0.rate}", c)), None),
    "match": (Config, matching, None),
    "astuple": (Config, lambda c: dataclasses.astuple(c)[0], None),
    "replace": (Config, lambda c: max(vars(dataclasses.replace(c)).values()), None),
    "shared memory": (
        lambda: multiprocessing.Value("d", 1),
        lambda v: v.value,
        lambda v, n: setattr(v, "value", n),
    ),
    "ctypes": (lambda: ctypes.c_double(1), lambda v: v.value, lambda v, n: setattr(v, "value", n)),
    "a memoryview": (
        lambda: memoryview(bytearray([1])),
        lambda v: v[0],
        lambda v, n: v.__setitem__(0, int(n)),
    ),
}


@pytest.mark.parametrize("is_passed", [False, True])
@pytest.mark.parametrize("name", SOURCES)
def test_a_change_is_seen(name, is_passed):
    make, read, write = SOURCES[name]
    source = make()
    f = al.jit((lambda x, s: x * read(s)) if is_passed else (lambda x, s: x * read(source)))
    for number in (1.0, 1.0, 1.0, 2.0, 2.0, 3.0):
        (write or (lambda c, n: setattr(c, "rate", n)))(source, number)
        assert f(X, source if is_passed else None)[0] == number


def test_the_outside_world_runs_eagerly(tmp_path, monkeypatch):
    path = tmp_path / "x.npy"
    exists, loads = al.jit(lambda x: x * path.exists()), al.jit(lambda x: x * np.load(path))
    argv = al.jit(lambda x: x * float(sys.argv[-1]))
    assert [y[0] for y in warm(exists, X)] == [0] * 4
    for number in (1, 1, 1, 2):
        np.save(path, number)
        monkeypatch.setattr(sys, "argv", [str(number)])
        assert (exists(X)[0], loads(X)[0], argv(X)[0]) == (1, number, number)
    assert "test_purity.py, line" in loads.kernels() and "not known to be pure" in loads.kernels()


@pytest.mark.parametrize(
    "read", [lambda s: s.read(1), lambda s: next(map(s.read, [1])), operator.methodcaller("read", 1)]
)
def test_a_source_that_is_used_up(read):
    stream = io.BytesIO(bytes([1, 1, 1, 2, 3]))
    f = al.jit(lambda x: x * read(stream)[0])
    assert [f(X)[0] for _ in range(5)] == [1, 1, 1, 2, 3]


def test_a_queue_loses_nothing():
    items = queue.SimpleQueue()
    f = al.jit(lambda x: x * items.get_nowait())
    for number in (1, 1, 1, 2):
        items.put(number)
        assert f(X)[0] == number


def test_a_rare_random_event():
    with pytest.raises(al.JitError, match="test_purity.py, line .*al.default_rng"):
        al.jit(lambda x: x * scipy.stats.bernoulli.rvs(0.05))(X)


def test_printing_is_refused_beside_a_profiler(capsys):
    with cProfile.Profile(), pytest.raises(al.JitError, match="prints"):
        al.jit(lambda x: print("step"))(X)
    assert not capsys.readouterr().out


def test_an_effect_cannot_hide_behind_except():
    def f(x):
        with contextlib.suppress(BaseException):
            print("step")

    with pytest.raises(al.JitError, match="prints"):
        al.jit(f)(X)


def test_numpys_error_state():
    def strict(x):
        with np.errstate(divide="raise"):
            return 1 / x

    outside, inside = al.jit(lambda x: 1 / x), al.jit(strict)
    list(warm(outside, X)), list(warm(inside, X))
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        outside(X * 0)
    with pytest.raises(FloatingPointError):
        inside(X * 0)


class Colour(enum.Enum):
    RED = 1.0


Pair = collections.namedtuple("Pair", "a b")
factorial = functools.cache(math.factorial)


@pytest.mark.parametrize(
    "constant",
    [
        lambda: math.exp(1) + factorial(3) + functools.reduce(operator.mul, range(1, 4)),
        lambda: sum(a * b for a, b in itertools.product([1, 2], [3])),
        lambda: (
            Config(2.0).rate + dataclasses.replace(Config(), rate=3).rate + Colour(1.0).value + Pair(1, 2).a
        ),
        lambda: scipy.stats.norm(0, 2).cdf(1.0) + scipy.linalg.expm(np.eye(2)).sum(),
        lambda: np.random.default_rng(0).normal() + np.fft.fftfreq(4)[1],
    ],
)
def test_pure_code_compiles(constant):
    f = al.jit(lambda x: x * constant())
    assert [y[0] for y in warm(f, X)] == [constant()] * 4 and "eagerly" not in f.kernels()
