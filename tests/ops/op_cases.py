"""How to call each operation on random inputs. A new operation needs one line in CASES."""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse, special

import autograd_lite as al
from autograd_lite.extend import OPS
from autograd_lite.ops.indexing import split_key
from tests.ops import complex_cases, linalg_cases, special_cases
from tests.ops.strategies import (
    ALIKE,
    ARRAY,
    ARRAY_AND_NUMBER,
    MATRICES,
    MAYBE_EMPTY,
    axes,
    axis,
    case,
    key,
    mask,
    reduces,
)


def assign(x, new, key):
    x = x.copy()
    shape = x[key].shape
    x[key] = new * np.arange(1, 1 + np.prod(shape), dtype=x.dtype).reshape(shape)
    x[-1] *= new
    x[..., :1] += x[..., -1:]
    x[(0,) * (x.ndim - 1) + (slice(1, 2),)] = new
    return x


def scatter(x, key):
    return OPS["scatter"](x[key], x.shape, *split_key(key))


def band(x):
    return np.eye(x.shape[-1], 3, dtype=x.dtype) - 2 * np.eye(x.shape[-1], 3, 1, x.dtype)


def add_at(x, key):
    total = np.zeros_like(x)
    np.add.at(total, key, x[key])
    return total


# "name" or "name/variant", where the name is that of an operation in the table.
CASES = {
    "add": case(np.add, 2),
    "subtract": case(np.subtract, 2),
    "multiply": case(np.multiply, 2),
    "multiply/numbers": case(lambda x: (2 - x) * (x + 1.5) / 3 + 2 / x, MAYBE_EMPTY),
    "divide": case(np.divide, 2),
    "negative": case(np.negative),
    "absolute": case(np.abs),
    "exp": case(np.exp),
    "log": case(np.log, positive=True),
    "log1p": case(np.log1p, positive=True),
    "sqrt": case(np.sqrt, positive=True),
    "tanh": case(np.tanh),
    "tanh_slope": case(OPS["tanh_slope"], reference=lambda x: 1 - np.tanh(x) ** 2),
    "power": case(np.power, 2, positive=True),
    "power/fixed exponent": case(lambda x, p: x**p, 1, lambda _: st.sampled_from([-2, 0, 1, 2, 3, 2.0])),
    "power/fixed base": case(lambda p: 2.5**p),
    "maximum": case(np.maximum, 2),
    "minimum": case(np.minimum, 2),
    "keep": case(OPS["keep"], 1, mask, reference=lambda x, m: np.where(m, x, 0)),
    "where": case(lambda a, b, m: np.where(m, a, b), 2, mask),
    "cast": case(lambda x: x.astype(np.longdouble).astype(float)),
    "identity": case(OPS["identity"]),
    "copy": case(np.copy),
    "relu": case(al.relu, reference=lambda x: np.maximum(x, 0)),
    "sigmoid": case(al.sigmoid, reference=special.expit),
    "sigmoid_slope": case(OPS["sigmoid_slope"], reference=lambda x: special.expit(x) * special.expit(-x)),
    "softplus": case(al.softplus, reference=lambda x: np.logaddexp(0, x)),
    "softmax": case(al.softmax, ARRAY, axes, reference=special.softmax),
    "log_softmax": case(al.log_softmax, ARRAY, axes, reference=special.log_softmax),
    "logsumexp": reduces(al.logsumexp, lambda x, **where: np.log(np.sum(np.exp(x), **where))),
    "sum": reduces(np.sum),
    "sum/empty": case(np.sum, MAYBE_EMPTY, axes),
    "mean": reduces(np.mean),
    "max": reduces(np.max),
    "min": reduces(np.min),
    "matmul": case(np.matmul, MATRICES.map(lambda s: s.input_shapes)),
    "reshape": case(np.reshape, 1, lambda s: st.sampled_from([-1, s[::-1], (1, -1)])),
    "reshape/columns first": case(lambda x: x.reshape(x.shape[::-1], order="F")),
    "reshape/squeeze": case(lambda x: np.squeeze(np.expand_dims(x, -1))),
    "transpose": case(np.transpose, MAYBE_EMPTY, lambda s: st.none() | st.permutations(range(len(s)))),
    "transpose/swapaxes": case(lambda x, a: x.swapaxes(0, a), ARRAY, axis),
    "broadcast": case(lambda a, b: np.broadcast_to(a, (2, *(a + b).shape)), 2),
    "concatenate": case(lambda a, b, axis: np.concatenate([a, b, a], axis), ALIKE, axis),
    "concatenate/stack": case(lambda a, b, axis: np.stack([a, b], axis), ALIKE, axis),
    "fill": case(lambda x, number: np.full_like(x, number) + np.ones_like(x), ARRAY_AND_NUMBER),
    "index": case(lambda x, key: x[key], ARRAY, key),
    "sparse_matvec": case(
        lambda x: x @ al.as_array(sparse.csr_array(band(x))), ARRAY, reference=lambda x: x @ band(x)
    ),
    "scatter": case(scatter, ARRAY, key, reference=add_at),
    "assign": case(assign, ARRAY_AND_NUMBER, key),
    "sgn": case(OPS["sgn"], reference=np.sign),
    "root": case(OPS["root"], positive=True, reference=np.sqrt),
    "round": case(lambda x: x * np.round(x, 1)),
    "ldexp": case(lambda x: np.ldexp(x, 2)),
    "arccosh": case(lambda x: np.arccosh(1 + x), positive=True),
    "heaviside": case(lambda a, b: np.heaviside(np.maximum(a, 0), b), 2),
    "prod": reduces(np.prod),
    "cumsum": case(np.cumsum, ARRAY, axis),
    "cumprod": case(np.cumprod, ARRAY, axis),
    "bessel_i": case(np.i0),
    "sort": case(np.sort, ARRAY, axis),
}


def named(module, names, inputs=1, scale=1, **options):
    """Cases for ufuncs that differ only in name. `scale` shrinks the inputs into their domain."""

    def scaled(function):
        return lambda *xs: function(*(x * scale for x in xs))

    return {name: case(scaled(getattr(module, name)), inputs, **options) for name in names.split()}


CASES |= linalg_cases.CASES | complex_cases.CASES
CASES |= named(np, "square reciprocal cbrt exp2 expm1 sin cos arctan sinh cosh arcsinh deg2rad")
CASES |= named(np, "sign floor ceil trunc rint")
CASES |= named(np, "rad2deg", scale=0.1)
CASES |= named(np, "tan arcsin arccos arctanh", scale=0.4)
CASES |= named(np, "log2 log10", positive=True)
CASES |= named(np, "arctan2 hypot logaddexp logaddexp2 floor_divide remainder fmod copysign nextafter", 2)
CASES |= named(special, "expit log_expit erf erfc ndtr log_ndtr")
CASES |= named(special, "logit erfinv erfcinv ndtri entr", scale=0.4, positive=True)
CASES |= named(special, "psi gammaln gamma", positive=True)
CASES |= named(special, "beta betaln xlogy xlog1py rel_entr", 2, positive=True)
CASES |= named(special, "erfcx erfi dawsn j0 j1 i0 i1 i0e i1e rgamma exprel expi cosm1 wrightomega")
CASES |= named(special, "y0 y1 k0 k1 k0e k1e loggamma gammasgn exp1", positive=True)
CASES |= named(special, "exp10 ellipk ellipe", scale=0.4)
CASES |= named(special, "ndtri_exp", scale=-1, positive=True)
CASES |= named(special, "owens_t", 2)
CASES |= named(special, "poch binom kl_div gammainc gammaincc chdtr chdtrc pdtr pdtrc", 2, positive=True)
CASES |= named(special, "boxcox boxcox1p inv_boxcox inv_boxcox1p", 2, positive=True)
CASES |= special_cases.CASES


def central_differences(function, arrays, step=1e-6):
    """The gradient of a function that returns one number, for each of its arrays."""
    arrays = [np.array(array) for array in arrays]
    gradients = [np.zeros_like(array) for array in arrays]
    for array, gradient in zip(arrays, gradients):
        for at in np.ndindex(array.shape):
            middle = array[at]
            array[at] = middle + step
            above = function(*arrays)
            array[at] = middle - step
            gradient[at] = (above - function(*arrays)) / (2 * step)
            array[at] = middle
    return gradients
