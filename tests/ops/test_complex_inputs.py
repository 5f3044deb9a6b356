"""Every table of cases again, on complex numbers: each call is right, or is among those that must raise."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from tests.ops import test_functions
from tests.ops.complex_checks import check_complex, complex_normal
from tests.ops.op_cases import CASES

REAL_ONLY = set()
REAL_ONLY_CALLS = ()


def off_the_axis(x, seed=0):
    return x + 0.2j * np.random.default_rng(seed).uniform(0.5, 1, np.shape(x)) * np.sign(np.sin(99 * x))


def assert_refused(function, arrays):
    with pytest.raises((TypeError, ValueError)):
        al.grad(lambda xs: np.sum(abs(function(*xs))))(arrays)


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=4)
@given(data=st.data())
def test_operations(name, data):
    function, arrays, reference = data.draw(CASES[name])
    chosen = data.draw(st.sets(st.sampled_from(range(len(arrays))), min_size=1))  # the others stay real
    arrays = [off_the_axis(x, i) if i in chosen else x for i, x in enumerate(arrays)]
    if name in REAL_ONLY:
        assert_refused(function, arrays)
    else:
        check_complex(function, *arrays, reference=reference)


@test_functions.every_call
def test_compositions(call):
    def function(x):
        return tuple(test_functions.results(call, x))

    z = off_the_axis(test_functions.X)
    if any(part in call for part in REAL_ONLY_CALLS):
        assert_refused(lambda x: function(x)[0], [z])
    else:
        check_complex(function, z)
