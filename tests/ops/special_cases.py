"""Cases for the functions of scipy.special whose arguments each have a domain of their own."""

import numpy as np
from hypothesis import strategies as st
from scipy import special

from autograd_lite.extend import OPS
from autograd_lite.scipy.special import polygamma
from tests.ops.strategies import case


def of_order(name, orders):
    function = getattr(special, name)
    return case(lambda x, v: function(v, 1 + x), 1, lambda _: st.sampled_from(orders), positive=True)


def ending_in(name, inputs, last):
    """Positive parameters, and then one argument that `last` moves into its domain."""
    function = getattr(special, name)
    return case(lambda *xs: function(*[1 + x for x in xs[:-1]], last(xs[-1])), inputs, positive=True)


def gamma_moment(a, x, setting):
    side, n = setting
    return OPS["gamma_moment"](a + 2 * (side < 0), x + 2 * (side > 0), x.dtype.type(side), n)


def beta_moment(a, b, odds, setting):
    side, m, n = setting
    return OPS["beta_moment"](1 + a, 1 + b, side * odds, a.dtype.type(side), m, n)


SIDES, ORDERS = st.sampled_from([-1, 1]), st.integers(0, 2)
CASES = {
    "zeta": case(lambda x: special.zeta(2, 1 + x), positive=True),
    "polygamma": case(
        lambda x, n: polygamma(n, 1 + x),
        1,
        lambda _: ORDERS,
        positive=True,
        reference=lambda x, n: special.polygamma(n, 1 + x),
    ),
    "hyp0f1": case(lambda x: special.hyp0f1(1.5, x)),
    "hyp1f1": case(lambda x: special.hyp1f1(0.5, 1.5, x)),
    "hyp2f1": case(lambda x: special.hyp2f1(0.5, 1.2, 1.5, 0.4 * x)),
    "gamma_moment": case(gamma_moment, 2, lambda *_: st.tuples(SIDES, ORDERS), positive=True),
    "beta_moment": case(beta_moment, 3, lambda *_: st.tuples(SIDES, ORDERS, ORDERS), positive=True),
    "stdtr": case(lambda df, t: special.stdtr(np.abs(df), t), 2),
}
CASES |= {n: case(lambda d, r, n=n: getattr(special, n)(np.abs(d), r), 2) for n in ["huber", "pseudo_huber"]}
CASES |= {n: of_order(n, [0, 1, 2.5, -0.5]) for n in ["jv", "jve", "yv", "yve", "iv", "ive", "kv", "kve"]}
CASES |= {n: of_order(n, [0, 1, 3]) for n in ["yn", "kn", "expn"]}
CASES |= {n: ending_in(n, 2, lambda p: 0.4 * p) for n in ["gammaincinv", "gammainccinv", "chdtri", "stdtrit"]}
CASES |= {n: ending_in(n, 3, lambda x: 0.4 * x) for n in ["betainc", "betaincc", "betaincinv", "betainccinv"]}
