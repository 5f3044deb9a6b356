"""`np.einsum`, as one `matmul` for each pair of operands."""

import math
import sys
from collections import Counter
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from ..core.op import Array, as_array
from .elementwise import astype
from .operands import implements
from .shape import hollow, view

LETTERS = ascii_uppercase + ascii_lowercase  # in the order of NumPy's numbered subscripts
type Term = tuple[Array, str]  # an array, and a letter for each of its axes


def _spell(numbers: Any) -> str:
    if any(n is not ... and not 0 <= n < len(LETTERS) for n in numbers):
        raise ValueError(f"einsum's subscripts must be from 0 to {len(LETTERS) - 1}, but got {numbers}.")
    return "".join("..." if n is ... else LETTERS[n] for n in numbers)


def _parse(subscripts: str, arrays: list[Array]) -> tuple[list[Term], str]:
    """The terms and the output, with letters in place of each `...`."""
    # NumPy checks the subscripts, on one entry of each array.
    ndim = np.einsum(subscripts, *(hollow((1,) * a.ndim) for a in arrays)).ndim
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    spare = "".join(c for c in LETTERS if c not in subscripts)

    def expand(labels: str, ndim: int) -> str:
        return labels.replace("...", spare[: ndim - len(labels) + 3][::-1])

    if not arrow:
        output = "..." + "".join(sorted(c for c, n in Counter(inputs).items() if n == 1 and c in LETTERS))
    return [(a, expand(labels, a.ndim)) for a, labels in zip(arrays, inputs.split(","))], expand(output, ndim)


def _arrange(term: Term, order: str) -> Array:
    x, labels = term
    return x if labels == order else x.transpose([labels.index(c) for c in order])


def _diagonals(x: Array, labels: str) -> Term:
    """Where a letter repeats, keep the entries at which those axes agree."""
    for c in dict.fromkeys(labels):
        if labels.count(c) > 1:
            same = [i for i, label in enumerate(labels) if label == c]
            if len({x.shape[i] for i in same}) > 1:
                raise ValueError(f"einsum's {labels!r} repeats {c!r} on unequal axes of shape {x.shape}.")
            x = x.transpose(same + [i for i in range(x.ndim) if i not in same])
            x, labels = x[(np.arange(len(x)),) * len(same)], c + labels.replace(c, "")
    return x, labels


def _rearranged(x: Array, labels: str, output: str) -> Array:
    return (
        np.einsum(f"{labels}->{output}", x)
        if type(x) is np.ndarray
        else _arrange(_diagonals(x, labels), output)
    )


def _only(labels: str, wanted: str) -> str:
    return "".join(c for c in labels if c in wanted)


def _sum_out(term: Term, needed: str) -> Term:
    x, labels = term
    axes = tuple(i for i, c in enumerate(labels) if c not in needed)
    return (np.sum(x, axes, x.dtype), _only(labels, needed)) if axes else term


def _contract(a: Term, b: Term, needed: str, sizes: dict[str, int]) -> Term:
    a, b = _sum_out(a, needed + b[1]), _sum_out(b, needed + a[1])
    shared = _only(a[1], b[1])
    stack = _only(shared, needed)
    inner, rows, columns = (
        "".join(c for c in labels if c not in without)
        for labels, without in ((shared, stack), (a[1], shared), (b[1], shared))
    )

    def matrices(term: Term, down: str, across: str) -> Array:
        shape = [math.prod(sizes[c] for c in group) for group in (*stack, down, across)]
        return _arrange(term, stack + down + across).reshape(shape)

    left, right, labels = matrices(a, rows, inner), matrices(b, inner, columns), stack + rows + columns
    return (left @ right if inner else left * right).reshape([sizes[c] for c in labels]), labels


@implements(np.einsum)
def _einsum(
    *operands: Any, optimize: Any = False, dtype: Any = None, order: str = "K", casting: Any = "safe"
) -> Array:
    """Operands are paired in NumPy's greedy order, unless `optimize` names a search or gives a path."""
    if not isinstance(operands[0], str):  # array, subscripts, array, subscripts, ..., [output]
        arrow = "->" + _spell(operands[-1]) if len(operands) % 2 else ""
        operands = (",".join(map(_spell, operands[1::2])) + arrow, *operands[:-1:2])
    arrays = [as_array(x) for x in operands[1:]]
    dtype = np.result_type(*(x.dtype for x in arrays)) if dtype is None else np.dtype(dtype)
    if not all(np.can_cast(x.dtype, dtype, casting) for x in arrays):
        raise TypeError(f"einsum cannot cast its operands to {dtype} under casting={casting!r}.")
    parsed, output = _parse(operands[0], [x if x.dtype == dtype else astype(x, dtype) for x in arrays])
    if len(parsed) == 1 and parsed[0][0] is arrays[0] and output and set(parsed[0][1]) == set(output):
        return view(_rearranged, arrays[0], parsed[0][1], output)
    diagonals = [_diagonals(*term) for term in parsed]
    sizes: dict[str, int] = {}
    for x, labels in diagonals:
        for c, n in zip(labels, x.shape):
            if n != 1 and sizes.setdefault(c, n) != n:
                raise ValueError(f"einsum's operands do not broadcast: {c!r} has lengths {sizes[c]} and {n}.")
    terms = []
    for x, labels in diagonals:  # an axis of length 1 broadcasts, which is the same as not being there
        long = "".join(c for c, n in zip(labels, x.shape) if n != 1)
        terms.append((x if long == labels else x.reshape([sizes[c] for c in long]), long))
    for step in _path(terms, _only(output, "".join(sizes)), optimize):
        first, *others = [terms.pop(i) for i in sorted(step, reverse=True)][::-1]
        while others:
            second = others.pop(0)
            first = _contract(first, second, output + "".join(labels for _, labels in terms + others), sizes)
        terms.append(first)
    last = _sum_out(terms[0], output)
    return _arrange(last, _only(output, last[1])).reshape([sizes.get(c, 1) for c in output])[()].copy("K")


def _path(terms: list[Term], output: str, optimize: Any) -> list[Any]:
    if len(terms) <= 2:
        return [range(len(terms))]
    if not optimize or optimize is True or isinstance(optimize, str):
        optimize = (optimize if isinstance(optimize, str) else "greedy", sys.maxsize)
    subscripts = ",".join(labels for _, labels in terms) + "->" + output
    return np.einsum_path(subscripts, *(hollow(x.shape) for x, _ in terms), optimize=optimize)[0][1:]
