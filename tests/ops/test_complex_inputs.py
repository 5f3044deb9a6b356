"""The tables of cases again, on complex numbers: each call is right, or is among those that must raise."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite.extend import OPS
from tests.ops.complex_checks import check_complex
from tests.ops.op_cases import CASES
from tests.ops.test_functions import X, every_call, results

# Besides these, whatever NumPy refuses is refused, and so is all of scipy.special.
REAL_ONLY = ("cast", "relu", "sigmoid", "softplus", "softmax", "log_softmax", "logsumexp")
REAL_ONLY_CALLS = ("np.geomspace", "np.insert(PLAIN", "np.gradient(PLAIN", "aweights=x", "median")
DEPEND_ON_PHASE = ("eigh", "undefined", "svd", "svd/full")  # test_complex_linalg.py has those that do not
# Only rules that refuse complex numbers use the first three, and the cases of the others take abs first.
GET_NO_COMPLEX = ("sigmoid_slope", "gamma_moment", "beta_moment", "stdtr", "huber", "pseudo_huber")

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")


def off_the_axis(x, seed=0):
    rng = np.random.default_rng(seed)
    return x + 0.2j * rng.uniform(0.5, 1, np.shape(x)) * rng.choice([-1, 1], np.shape(x))


def is_refused_by(reference, arrays):
    try:
        reference(*arrays)
    except TypeError, ValueError:
        return True
    return False


def assert_refused(function, arrays):
    with pytest.raises(TypeError):
        al.grad(lambda xs: np.sum(abs(function(*xs))))(arrays)


@pytest.mark.parametrize("name", [name for name in CASES if name not in DEPEND_ON_PHASE + GET_NO_COMPLEX])
@settings(max_examples=3)
@given(data=st.data())
def test_operations(name, data):
    function, arrays, reference = data.draw(CASES[name])
    chosen = data.draw(st.sets(st.sampled_from(range(len(arrays))), min_size=1))  # the others stay real
    arrays = [off_the_axis(x, i) if i in chosen else x for i, x in enumerate(arrays)]
    is_scipys = "ops.special" in getattr(OPS[name.split("/")[0]].forward, "__module__", "")
    writes_into_reals = name in ("fill", "assign") and 0 not in chosen
    if name in REAL_ONLY or is_scipys or writes_into_reals or is_refused_by(reference, arrays):
        assert_refused(function, arrays)
    else:
        check_complex(function, *arrays, reference=reference)


@every_call
def test_compositions(call):
    def function(x):
        return tuple(results(call, x))

    z = off_the_axis(X)
    if any(part in call for part in REAL_ONLY_CALLS) or is_refused_by(function, [z]):
        assert_refused(lambda x: function(x)[0], [z])
    elif "real_if_close" in call:  # its dtype depends on the numbers, so it cannot be mapped
        assert [function(al.Tensor(x))[0].dtype for x in (z, X + 1e-17j)] == [complex, float]
    else:
        check_complex(function, z)
