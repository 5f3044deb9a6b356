"""Hypothesis strategies for calling an operation on random inputs.

A case is a strategy for a `Call`: a function of float arrays only, and arrays to call it with.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp


class Call(NamedTuple):
    function: Callable  # takes Tensors or arrays
    arrays: list
    reference: Callable  # the same in plain NumPy or SciPy


def shapes(min_dims=0, min_side=1):
    return hnp.array_shapes(min_dims=min_dims, max_dims=3, min_side=min_side, max_side=3)


def broadcasting(count):
    return hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, max_side=3).map(lambda s: s[0])


def numbers(rng, shapes, positive):
    """Entries that stay clear of zero and of each other, so that no difference straddles a kink."""
    sizes = [int(np.prod(shape)) for shape in shapes]
    pool = rng.permutation(np.linspace(0.4, 1.9, sum(sizes) + 2)[1:-1]) + rng.uniform(0, 0.1)
    pool = pool if positive else pool * rng.choice([-1, 1], pool.size)
    return [part.reshape(shape) for part, shape in zip(np.split(pool, np.cumsum(sizes)), shapes)]


@st.composite
def case(draw, function, inputs=1, setting=None, *, positive=False, reference=None):
    """`inputs` is how many arrays broadcast together, or a strategy for their shapes.

    `setting(*shapes)` is a strategy for one more argument, such as an axis.
    """
    drawn = draw(broadcasting(inputs) if isinstance(inputs, int) else inputs)
    extra = [draw(setting(*drawn))] if setting else []
    arrays = numbers(np.random.default_rng(draw(st.integers(0, 999))), drawn, positive)
    return Call(lambda *xs: function(*xs, *extra), arrays, lambda *xs: (reference or function)(*xs, *extra))


def axis(shape, *others):
    return st.integers(-len(shape), len(shape) - 1)


def axes(shape):
    return st.none() | axis(shape) | hnp.valid_tuple_axes(len(shape), min_size=1) if shape else st.none()


def mask(*shapes):
    return hnp.arrays(bool, np.broadcast_shapes(*shapes))


def key(shape, *others):
    rows = st.lists(st.integers(-shape[0], shape[0] - 1), max_size=4)
    return st.one_of(
        hnp.basic_indices(shape, allow_newaxis=True),
        hnp.integer_array_indices(shape, result_shape=shapes()),
        mask(shape),
        mask(shape[:1]),
        rows,
        st.tuples(rows, st.just(...), st.none()),
    )


def reduces(function, reference=None):
    def bind(f):
        return lambda x, setting: f(x, axis=setting[0], keepdims=setting[1])

    return case(
        bind(function), 1, lambda s: st.tuples(axes(s), st.booleans()), reference=bind(reference or function)
    )


ARRAY = st.tuples(shapes(min_dims=1))
MAYBE_EMPTY = st.tuples(shapes(min_side=0))
ARRAY_AND_NUMBER = st.tuples(shapes(min_dims=1), st.just(()))
ALIKE = shapes(min_dims=1).map(lambda shape: (shape, shape))
MATRICES = hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=3)
