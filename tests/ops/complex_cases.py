"""Cases that go from real numbers through complex ones and back, in the form of op_cases.py."""

import numpy as np
from hypothesis import strategies as st

from autograd_lite.extend import OPS
from tests.ops.linalg_cases import SQUARE, joined, spread
from tests.ops.strategies import ALIKE, ARRAY, axis, case

NORMS = st.sampled_from([None, "backward", "ortho", "forward"])


def flat(z):
    """A real array that depends on both parts."""
    return z.real + z.imag / 2


def transform_settings(shape, *others):
    return st.fixed_dictionaries({"n": st.integers(1, 6), "axis": axis(shape), "norm": NORMS})


def spinning(a):
    """A matrix near `a` with a pair of complex eigenvalues, if it has room for one."""
    n = a.shape[-1]
    return spread(a) + (2 * np.eye(n, k=n - 1) - 3 * np.eye(n, k=1 - n)).astype(a.dtype)


def of_complex(function):
    return case(lambda a, b, options: flat(function(a + 1j * b, **options)) / 4, ALIKE, transform_settings)


CASES = {
    "real": case(lambda a, b: np.real(a * np.exp(1j * b)), 2),
    "imag": case(lambda a, b: np.imag(a * np.exp(1j * b)), 2),
    "conjugate": case(lambda a, b: flat(np.conj(a + 1j * b) * (b - 2j)), 2),
    "complex": case(lambda a, b: flat(OPS["complex"](a.real, b.real) ** 2), 2),
    "absolute/complex": case(lambda a, b: abs(a + 1j * b), 2),
    "sign/complex": case(lambda a, b: flat(np.sign(a + 1j * b)), 2),
    "arctan2/angle": case(lambda a, b: np.angle(a + 1j * b), 2),
    "fft": of_complex(np.fft.fft),
    "fft/inverse": of_complex(np.fft.ifft),
    "irfft": of_complex(np.fft.irfft),
    "irfft/hfft": of_complex(np.fft.hfft),
    "rfft": case(lambda x, options: flat(np.fft.rfft(x, **options)), ARRAY, transform_settings),
    "rfft/ihfft": case(lambda x, options: flat(np.fft.ihfft(x, **options)), ARRAY, transform_settings),
    "eig": case(lambda a: flat(joined(np.linalg.eig(spinning(a))) ** 2) / 8, SQUARE),
    "eig/values": case(lambda a: flat(np.linalg.eigvals(spinning(a))), SQUARE),
}
