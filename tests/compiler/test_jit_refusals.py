"""What compiled code could not repeat is refused, with the user's line."""

import io
import logging
import random
import time
from datetime import datetime

import numpy as np
import pytest
from tqdm import tqdm

import autograd_lite as al
from autograd_lite.compiler import JitError
from tests.compiler.twins import X, warm

rng, history, batches, buffer = np.random.default_rng(0), [], iter(range(99)), np.zeros(3)
logger, bar = logging.getLogger("refusals"), tqdm(file=io.StringIO())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: float(x[0]), "plain float"),
        (lambda x: x[x > 0], "shape"),
        (lambda x: np.flatnonzero(x), "shape"),
        (lambda x: np.argwhere(x), "shape"),
        (lambda x: x * rng.random(), "drawn from"),
        (lambda x: x * np.random.rand(), "drawn from"),
        (lambda x: x * random.random(), "drawn from"),
        (lambda x: x * time.time(), "clock"),
        (lambda x: x * datetime.now().year, "clock"),
        (lambda x: x * next(batches), "something new"),
        (lambda x: history.append(1), "`history` is changed"),
        (lambda x: buffer.fill(buffer[0] + 1), "`buffer` is changed"),
        (lambda x: x.fill(0), "array argument"),
        (lambda x: print("step"), "prints"),
        (lambda x: logger.error("step"), "logs"),
        (lambda x: bar.update(), "progress bar"),
    ],
)
def test_refused(function, message):
    with pytest.raises(JitError, match=f"test_jit_refusals.py, line .*{message}"):
        al.jit(function)(X.copy())


def test_a_generator_with_no_seed():
    f = al.jit(lambda x: x * np.random.default_rng().random())
    assert len({y[0] for y in warm(f, X)}) == 4


def test_a_function_that_reaches_too_much_is_refused():
    many = [eval(f"lambda x: x + {i}", {}) for i in range(2500)]
    with pytest.raises(al.JitError, match="too many"):
        al.jit(lambda x: many[0](x))(np.ones(2))
