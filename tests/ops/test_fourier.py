"""All of `np.fft`, with every setting, and `np.i0`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose
from scipy import special

import autograd_lite as al
from tests.ops.comparing import normal
from tests.ops.complex_cases import NORMS
from tests.ops.complex_checks import check_complex, complex_normal

SHAPES = hnp.array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=5)
ALONG_ONE = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
ALONG_SEVERAL = [name + end for name in ALONG_ONE[:4] for end in "2n"]


def signal(data, name):
    is_real = name.startswith(("rfft", "ihfft")) or data.draw(st.booleans())
    return (normal if is_real else complex_normal)(*data.draw(SHAPES))


@pytest.mark.parametrize("name", ALONG_ONE)
@settings(max_examples=10)
@given(data=st.data(), n=st.none() | st.integers(1, 7), axis=st.integers(-2, 1), norm=NORMS)
def test_along_one_axis(name, data, n, axis, norm):
    transform = getattr(np.fft, name)
    check_complex(lambda x: transform(x, n, axis, norm), signal(data, name))


@pytest.mark.parametrize("name", ALONG_SEVERAL)
@settings(max_examples=10)
@given(data=st.data(), norm=NORMS)
def test_along_several_axes(name, data, norm):
    transform, x, options = getattr(np.fft, name), signal(data, name), {"norm": norm}
    if axes := data.draw(
        st.lists(st.integers(-x.ndim, x.ndim - 1), max_size=3, unique_by=lambda i: i % x.ndim)
    ):
        lengths = st.tuples(*[st.sampled_from([-1, 1, 2, 3, 6, 7])] * len(axes))
        options |= {"axes": axes, "s": data.draw(st.none() | lengths)}
    check_complex(lambda x: transform(x, **options), x)


@pytest.mark.parametrize("shift", [np.fft.fftshift, np.fft.ifftshift])
@pytest.mark.parametrize("axes", [None, 0, (-1,), (1, 0)])
def test_shifts(shift, axes):
    check_complex(lambda x: shift(x, axes), (3, 4))


@pytest.mark.parametrize("frequencies", [np.fft.fftfreq, np.fft.rfftfreq])
def test_frequencies_have_a_gradient_in_the_spacing(frequencies):
    assert al.gradcheck(lambda d: frequencies(5, d), 0.3)


@pytest.mark.parametrize("name", ALONG_ONE + ALONG_SEVERAL)
def test_single_precision_stays(name):
    transform, x = getattr(np.fft, name), al.Tensor(normal(3, 4), requires_grad=True, dtype=np.float32)
    result = transform(x)
    assert_allclose(result.numpy(), transform(x.numpy()), 1e-5, 1e-6, strict=True)
    abs(result).sum().backward()
    assert x.grad.dtype == np.float32


def test_lengths_without_axes_are_deprecated_as_in_numpy():
    with pytest.deprecated_call():
        assert np.fft.fftn(al.Tensor(normal(2, 3, 4)), s=(5, 2)).shape == (2, 5, 2)


@pytest.mark.parametrize("options", [{"n": 0}, {"norm": "unit"}, {"axis": 2}])
def test_bad_settings_raise(options):
    with pytest.raises(ValueError):
        np.fft.hfft(al.Tensor(normal(2, 3)), **options)


def test_i0_has_accurate_slopes_far_from_zero():
    x, slope = np.array([-600, -30, 0, 1e-9, 8, 700]), np.i0
    for order in (1, 2, 3):
        slope = al.grad(lambda x, inner=slope: inner(x).sum())
        assert_allclose(slope(x), special.ivp(0, x, order), 1e-12)
