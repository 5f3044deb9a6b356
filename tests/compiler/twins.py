"""Run one program twice, with and without jit, and compare all that it sees."""

import numpy as np

import autograd_lite as al
from autograd_lite.arrays import tree

X = np.array([1.0, -2.0, 3.0])


def frozen(x):
    """A copy of a result, with its type."""
    if isinstance(x, al.Tensor):
        return type(x), x.requires_grad, x.numpy()
    return type(x), None, np.array(x)


def as_eager(program):
    """Make a test of `program(jit)`, a generator of whatever it observes."""

    def observe(jit):
        return [
            (structure, list(map(frozen, leaves))) for leaves, structure in map(tree.flatten, program(jit))
        ]

    def test():
        found, expected = observe(al.jit), observe(lambda function: function)
        assert expected
        for (structure, leaves), (wanted_structure, wanted) in zip(found, expected, strict=True):
            assert structure == wanted_structure
            for (*kind, a), (*wanted_kind, b) in zip(leaves, wanted):
                assert kind == wanted_kind
                if b.dtype.kind == "f":
                    np.testing.assert_allclose(a, b, rtol=1e-11, atol=1e-14, strict=True)
                else:
                    np.testing.assert_array_equal(a, b, strict=True)

    return test


def warm(function, *args, **kwargs):
    """Recorded, recorded again, and twice from the cache."""
    for _ in range(4):
        yield function(*args, **kwargs)


def variants(compiled):
    return sum(map(len, compiled._variants.values()))
