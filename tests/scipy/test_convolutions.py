"""`autograd_lite.scipy.signal`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite.scipy import signal
from tests.ops.comparing import normal
from tests.scipy.solver_checks import check

every_mode = pytest.mark.parametrize("mode", ["full", "same", "valid"])
lengths = st.tuples(st.integers(1, 5), st.integers(1, 5))


def arrays(pairs, mode, swaps):
    shapes = list(zip(*(map(sorted, pairs) if mode == "valid" else pairs)))
    return [normal(*shape, seed=i) for i, shape in enumerate(shapes[::-1] if swaps else shapes)]


@every_mode
@pytest.mark.parametrize("function", [signal.convolve, signal.correlate])
@settings(max_examples=10)
@given(st.lists(lengths, min_size=1, max_size=3), st.booleans(), st.sampled_from(["auto", "direct", "fft"]))
def test_any_number_of_axes(function, mode, pairs, swaps, method):
    check(lambda a, v: function(a, v, mode, method), *arrays(pairs, mode, swaps))


@every_mode
@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
@pytest.mark.parametrize("function", [signal.convolve2d, signal.correlate2d])
@settings(max_examples=6)
@given(st.tuples(lengths, lengths), st.booleans())
def test_boundaries(function, mode, boundary, pairs, swaps):
    check(lambda a, v: function(a, v, mode, boundary, 0.5), *arrays(pairs, mode, swaps))


def test_the_fill_value_has_a_gradient():
    image, kernel = normal(3, 4), normal(2, 3)
    check(lambda fill: signal.convolve2d(image, kernel, "same", fillvalue=fill), normal())


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda a: signal.convolve(a, a[0]), "equally many axes"),
        (lambda a: signal.convolve(a, a.T, "valid"), "at least as large"),
        (lambda a: signal.correlate(a, a, "wide"), "'full', 'same' or 'valid'"),
        (lambda a: signal.convolve2d(a, a, boundary="edge"), "'fill', 'wrap' or 'symm'"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(ValueError, match=message):
        function(al.Tensor(normal(2, 3)))
