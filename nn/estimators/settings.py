"""What each setting may be. A name means the same in every estimator, so one table serves them all."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..models.kernels import KERNELS

type Rule = tuple[str, Callable[[Any], bool]]  # what is allowed, in words and as a test


def _or_none(rule: Rule) -> Rule:
    words, allows = rule
    return f"{words}, or None", lambda x: x is None or allows(x)


def _is_count(x: Any) -> bool:
    return isinstance(x, Integral) and int(x) >= 1


def _are_counts(x: Any) -> bool:
    return all(map(_is_count, x)) if isinstance(x, Sequence) or np.ndim(x) else _is_count(np.asarray(x)[()])


def _is_seed(x: Any) -> bool:
    return isinstance(x, np.random.RandomState) or (isinstance(x, Integral) and 0 <= int(x) < 2**32)


_COUNT: Rule = "an integer, 1 or more", _is_count
_POSITIVE: Rule = "a finite number above 0", lambda x: isinstance(x, Real) and 0 < float(x) < math.inf
_NOT_NEGATIVE: Rule = "a finite number, 0 or more", lambda x: isinstance(x, Real) and 0 <= float(x) < math.inf
_RULES: Mapping[str, Rule] = frozendict(
    C=_POSITIVE,
    activation=("a name or a function", lambda x: isinstance(x, str) or callable(x)),
    batch_size=_or_none(_COUNT),
    class_weight=_or_none(
        ('a dict, "balanced"', lambda x: x == "balanced" if isinstance(x, str) else isinstance(x, Mapping))
    ),
    coef0=_NOT_NEGATIVE,
    degree=_COUNT,
    epochs=_COUNT,
    hidden=("an integer, 1 or more, or a tuple of them", _are_counts),
    kernel=(f"one of {KERNELS}", lambda x: isinstance(x, str) and x in KERNELS),
    lam=_NOT_NEGATIVE,
    landmarks=_COUNT,
    loss=_or_none(("a function", callable)),
    lr=_POSITIVE,
    max_iter=_COUNT,
    module=("an nn.Module, or a function that builds one", callable),
    random_state=_or_none(("an integer from 0 to 2**32 - 1, a RandomState", _is_seed)),
    sigma=_or_none(_POSITIVE),
    standardize=("True or False", lambda x: isinstance(x, (bool, np.bool_))),
    tol=_POSITIVE,
)


def check_settings(estimator: Any) -> None:
    """Raise for the first setting that is not allowed. Those that a subclass adds are its own to check."""
    for name, value in estimator.get_params(deep=False).items():
        if name in _RULES:
            words, allows = _RULES[name]
            if not allows(value):
                raise ValueError(f"{type(estimator).__name__}'s {name} must be {words}, but got {value!r}.")
