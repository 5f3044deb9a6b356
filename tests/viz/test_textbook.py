"""The pictures show some rules in a textbook's form. Each must be the rule that the engine really uses."""

import numpy as np
import pytest
from autograd_lite.viz import chain, symbols
from scipy import special

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.extend import ancestors

CALLS = {
    "tanh": np.tanh,
    "arctan": np.arctan,
    "sigmoid": al.sigmoid,
    "expit": special.expit,
    "relu": al.relu,
    "softmax": al.softmax,
    "log_softmax": al.log_softmax,
    "cross_entropy": lambda x: nn.cross_entropy(x, [0, 2, 1, 1]),
    "logistic_loss": lambda x: nn.logistic_loss(x, np.eye(4, 3)),
}


@pytest.mark.parametrize("name", symbols._TEXTBOOK)
def test_a_textbook_rule_gives_the_real_gradient(name):
    rng = np.random.default_rng(0)
    result = CALLS[name](al.Tensor(rng.normal(size=(4, 3)), requires_grad=True))
    [node] = [node for node in ancestors(result.node) if node.op and node.op.name == name]
    shown, real = symbols.textbook_rule(node.op, 0), chain.rule_of(node.op, 0)
    given = rng.normal(size=node.out.shape), node.out, *node.values
    assert shown is not real
    np.testing.assert_allclose(shown(*given), real(*given), 1e-12, 1e-15, strict=True)
