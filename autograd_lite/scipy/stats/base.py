"""What distributions share: SciPy's arguments, frozen forms, and the values outside the support.

A formula is fed harmless numbers in place of those that it is not meant for, and its result is replaced
afterwards. That way no NaN is made, in a value or in a gradient.
"""

from collections.abc import Callable
from functools import partial, reduce
from inspect import Parameter, Signature
from typing import Any

import numpy as np
import scipy.stats

from ...core.op import Array, Operand, as_array
from ...ops.elementwise import astype

_METHODS = frozenset(("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf"))


def as_doubles(x: Any) -> Array:
    """SciPy's distributions compute in float64, whatever they are given."""
    x = as_array(x)
    return x if x.dtype == np.float64 else astype(x, np.float64)


def replace(x: Array, where: Array, by: Array) -> Array:
    """`x`, with some entries replaced. Usually there are none, and then the graph does not grow."""
    if not isinstance(where, Operand) and not where.any() and where.shape in ((), x.shape):
        return x
    return np.where(where, by, x)


def log_of(chance: Array, rest: Array) -> Array:
    """log(chance), where chance + rest is 1. Near 1, only the rest still has its digits."""
    large = chance > 0.5
    return np.where(large, np.log1p(-np.where(large, rest, 0)), np.log(np.where(large, 1, chance)))


def exp_of(log: Array) -> Array:
    """A density from its log. Where it is 0 it is flat, though the slope of its log may be infinite."""
    return replace(np.exp(log), log == -np.inf, 0)[()]


class Distribution:
    """Stands in for SciPy's distribution of this name, and leaves to it what we lack, such as `rvs`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(getattr(scipy.stats, self.name), name)

    def __repr__(self) -> str:
        return f"autograd_lite.scipy.stats.{self.name}"


class Frozen:
    """A distribution with its parameters filled in, such as `norm(0, 2)`."""

    def __init__(self, dist: Distribution, parameters: dict[str, Any], **for_scipy: Any) -> None:
        self._dist, self._parameters, self._for_scipy = dist, parameters, for_scipy
        self._theirs: Any = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _METHODS and hasattr(type(self._dist), name):
            return partial(getattr(self._dist, name), **self._parameters)
        make = partial(getattr(scipy.stats, self._dist.name), **self._parameters, **self._for_scipy)
        if self._for_scipy.get("seed") is None:  # made afresh, since training changes parameters in place
            return getattr(make(), name)
        self._theirs = self._theirs or make()  # kept, or every draw would repeat the first
        return getattr(self._theirs, name)


class Univariate(Distribution):
    """A subclass gives formulas for the standard form, in which `loc` is 0 and `scale` is 1."""

    shape_names: tuple[str, ...] = ()
    defaults: frozendict[str, int] = frozendict(loc=0, scale=1)
    harmless = 0.5  # a point that every formula can take, if all parameters are 1
    _log_density: Callable[..., Array]  # of (z, *shapes)
    _tail: Callable[..., Array]  # of (upper, z, *shapes): the chance above z if `upper`, or else up to z
    _has_nothing_below: Callable[..., Array]  # of (z)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        parameter = partial(Parameter, kind=Parameter.POSITIONAL_OR_KEYWORD)
        optional = [parameter(name, default=value) for name, value in self.defaults.items()]
        self._signature = Signature([*map(parameter, self.shape_names), *optional])

    def __call__(self, *args: Any, **kwds: Any) -> Frozen:
        """The distribution with these parameters filled in."""
        return Frozen(self, self._bind(args, kwds))

    def _are_valid(self, *shapes: Array) -> list[Array]:
        return [shape > 0 for shape in shapes]

    def _high(self, *shapes: Array) -> Array:
        """Where the support ends."""
        return np.inf

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        return log_of(self._tail(upper, z, *shapes), self._tail(not upper, z, *shapes))

    def _bind(self, args: tuple[Any, ...], kwds: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self.defaults) | self._signature.bind(*args, **kwds).arguments
        except TypeError as error:
            raise TypeError(f"The parameters of {self.name} are {self._signature}: {error}.") from None

    def _standardize(
        self, x: Any, args: tuple[Any, ...], kwds: dict[str, Any]
    ) -> tuple[Array, list[Array], Array, Array]:
        """(x - loc) / scale, the shapes, the scale, and where a parameter is out of range."""
        given = {name: as_doubles(value) for name, value in self._bind(args, kwds).items()}
        shapes, scale = [given[name] for name in self.shape_names], given.get("scale", np.float64(1))
        checks = [scale > 0, *self._are_valid(*shapes)]
        scale, *shapes = [replace(value, ~is_valid, 1) for value, is_valid in zip([scale, *shapes], checks)]
        return (as_doubles(x) - given["loc"]) / scale, shapes, scale, ~reduce(np.logical_and, checks)

    @np.errstate(all="ignore")
    def _chance(self, x: Any, args: tuple[Any, ...], kwds: dict[str, Any], upper: bool, log: bool) -> Array:
        z, shapes, _, invalid = self._standardize(x, args, kwds)
        below, above = self._has_nothing_below(z), z >= self._high(*shapes)
        result = (self._log_tail if log else self._tail)(
            upper, replace(z, below | above, self.harmless), *shapes
        )
        never, always = (-np.inf, 0) if log else (0, 1)
        result = replace(
            replace(result, below, always if upper else never), above, never if upper else always
        )
        return replace(result, invalid, np.nan)[()]


class Continuous(Univariate):
    """A distribution with a density."""

    low = -np.inf  # where the support starts

    def _has_nothing_below(self, z: Array) -> Array:
        return z <= self.low

    def _is_outside(self, z: Array, *shapes: Array) -> Array:
        return (z < self.low) | (z > self._high(*shapes)) | np.isinf(z)

    @np.errstate(all="ignore")
    def logpdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The log of the density."""
        z, shapes, scale, invalid = self._standardize(x, args, kwds)
        outside = self._is_outside(z, *shapes)
        result = self._log_density(replace(z, outside, self.harmless), *shapes) - np.log(scale)
        return replace(replace(result, outside, -np.inf), invalid, np.nan)[()]

    def pdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The density."""
        return exp_of(self.logpdf(x, *args, **kwds))

    def cdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The chance of a value up to `x`."""
        return self._chance(x, args, kwds, upper=False, log=False)

    def logcdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The log of `cdf`, accurate in both tails."""
        return self._chance(x, args, kwds, upper=False, log=True)

    def sf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The chance of a value above `x`."""
        return self._chance(x, args, kwds, upper=True, log=False)

    def logsf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The log of `sf`, accurate in both tails."""
        return self._chance(x, args, kwds, upper=True, log=True)


class Discrete(Univariate):
    """A distribution on 0, 1, 2 ..., shifted by `loc`."""

    defaults = frozendict(loc=0)
    harmless = 0
    _mass: Callable[..., Array]  # of (k, *shapes)

    def _has_nothing_below(self, z: Array) -> Array:
        return z < 0

    @np.errstate(all="ignore")
    def _at(self, k: Any, args: tuple[Any, ...], kwds: dict[str, Any], log: bool) -> Array:
        k, shapes, _, invalid = self._standardize(k, args, kwds)
        outside = (k < 0) | (k > self._high(*shapes)) | (np.floor(k) < k) | np.isinf(k)
        result = (self._log_density if log else self._mass)(replace(k, outside, self.harmless), *shapes)
        return replace(replace(result, outside, -np.inf if log else 0), invalid | np.isnan(k), np.nan)[()]

    def logpmf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The log of the chance of exactly `k`."""
        return self._at(k, args, kwds, log=True)

    def pmf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The chance of exactly `k`."""
        return self._at(k, args, kwds, log=False)

    def cdf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The chance of a value up to `k`."""
        return self._chance(k, args, kwds, upper=False, log=False)

    def logcdf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The log of `cdf`, accurate in both tails."""
        return self._chance(k, args, kwds, upper=False, log=True)

    def sf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The chance of a value above `k`."""
        return self._chance(k, args, kwds, upper=True, log=False)

    def logsf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The log of `sf`, accurate in both tails."""
        return self._chance(k, args, kwds, upper=True, log=True)
