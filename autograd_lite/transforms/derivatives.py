"""Functions that turn a function into its derivative. They nest, and follow JAX's conventions."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import tree
from ..core.buffer import read
from ..core.op import Array, as_array
from ..core.tensor import COMPLEX_RESULT
from ..ops.elementwise import astype
from .batched import BATCHES, Batched, among, inside, new_batch, one_by_one, opened
from .masks import has_nan, is_plain
from .passes import Argnums, Pass


def value_and_grad(
    function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the new function returns `(value, gradient)`, or `((value, aux), gradient)`."""

    @functools.wraps(function, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        run, gradient = _gradient(function, args, kwargs, argnums, has_aux)
        value = run.export(run.outputs[0])
        return ((value, run.aux) if has_aux else value), gradient

    return evaluate


def grad(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The gradient of a function that returns one number, as a function of the same arguments.

    `argnums` picks the argument to differentiate, or a tuple of them. Each may be a number, an array, or
    nested lists, tuples and dicts of those, and its gradient has the same form. With `has_aux` the function
    returns `(number, aux)`, and the new one `(gradient, aux)`.
    """

    @functools.wraps(function, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        run, gradient = _gradient(function, args, kwargs, argnums, has_aux)
        return (gradient, run.aux) if has_aux else gradient

    return evaluate


def _gradient(
    function: Callable[..., Any], args: Any, kwargs: Any, argnums: Argnums, has_aux: bool
) -> tuple[Pass, Any]:
    run = Pass(function, args, kwargs, argnums, has_aux)
    if run.output_structure is not None:
        raise TypeError(
            f"grad needs a function that returns one number, but this returned a "
            f"{type(run.output).__name__}. To return (number, anything else), pass has_aux=True."
        )
    (output,) = run.outputs
    shape, dtype = output.shape, output.dtype
    if dtype.kind == "c":
        raise TypeError(COMPLEX_RESULT)
    if shape and output.size != 1:
        raise TypeError(
            f"grad needs a function that returns one number, but this returned shape {output.shape}. "
            "Sum the result, or use al.jacobian."
        )
    seed = np.ones(shape, dtype) if shape else dtype.type(1)
    return run, tree.unflatten(run.structure, map(run.export, run.pull([seed])))


def vjp(function: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`(function(*primals), pull)`, where `pull(v)` gives v times the Jacobian, one entry per primal.

    With `has_aux` the function returns `(result, aux)`, and `aux` comes third.
    """
    run = Pass(function, primals, {}, range(len(primals)), has_aux)

    def pull(cotangent: Any) -> Any:
        seeds = _matching(
            cotangent, run.output_structure, [(x.shape, x.dtype) for x in run.outputs], "result"
        )
        now = run.as_of_now(seeds)
        return tree.unflatten(run.structure, map(now.export, now.pull(now.admit(seeds))))

    value = tree.unflatten(run.output_structure, map(run.export, run.outputs))
    return (value, pull, run.aux) if has_aux else (value, pull)


def jvp(
    function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`function(*primals)`, and how it changes along `tangents`: the Jacobian times a vector.

    With `has_aux` the function returns `(result, aux)`, and `aux` comes third.
    """
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise TypeError("jvp takes a tuple of arguments and a tuple of directions: jvp(f, (x,), (v,)).")
    run = Pass(function, primals, {}, range(len(primals)), has_aux)
    seeds = _matching(tuple(tangents), run.structure, [kind for _, *kind in run.inputs], "arguments")
    run = run.as_of_now(seeds)
    changes = run.transposed().pull(run.admit(seeds))
    results = [tree.unflatten(run.output_structure, map(run.export, each)) for each in (run.outputs, changes)]
    return (*results, run.aux) if has_aux else tuple(results)


def _matching(vector: Any, structure: tree.Structure, kinds: list[Any], what: str) -> list[Array]:
    """The leaves of `vector`, which must have the form of a function's arguments or result."""
    leaves = tree.flatten_like(vector, structure)
    if leaves is None:
        raise ValueError(
            f"The vector must be nested in tuples, lists and dicts just as the function's {what}."
        )
    arrays = []
    for leaf, (shape, dtype) in zip(map(as_array, leaves), kinds):
        if leaf.shape != shape:
            raise ValueError(
                f"The vector has shape {leaf.shape}, but must match the function's {what}: {shape}."
            )
        arrays.append(astype(leaf, dtype if dtype.kind in "fc" else float))
    return arrays


def jacobian(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Every partial derivative, as an array of shape `result.shape + argument.shape`.

    It maps one pass over the entries of the argument or of the result, whichever has fewer. Nested results
    and arguments give the result's nesting outside, and the argument's inside.
    """

    @functools.wraps(function, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        run = Pass(function, args, kwargs, argnums, has_aux)
        if _goes_forward(run):
            blocks = list(zip(*_all_pulls(run.transposed(), axis=-1)))
        else:
            blocks = _all_pulls(run, axis=0)
        rows = []
        for output, row in zip(run.outputs, blocks):
            shaped = [block.reshape(output.shape + shape) for block, (_, shape, _) in zip(row, run.inputs)]
            number = 1j if output.dtype.kind == "c" else 1.0
            dtypes = [np.result_type(dtype, number) for _, _, dtype in run.inputs]
            exported = list(map(run.export, shaped, dtypes, strict=True))
            rows.append(tree.unflatten(run.structure, exported))
        result = tree.unflatten(run.output_structure, rows)
        return (result, run.aux) if has_aux else result

    return evaluate


_PASSES_TO_TRANSPOSE = 4  # what it costs to set up a forward-mode pass
_MOST_ENTRIES = 2**16  # in one array of a batched pass, so that it stays in cache
_MOST_COMPILED = 2**21  # the compiler cuts its own blocks


def _goes_forward(run: Pass) -> bool:
    """Whether to make a pass for each entry of the inputs, and not of the outputs. Those must be real."""
    takes_complex = any(dtype.kind == "c" for _, _, dtype in run.inputs)
    gives_complex = any(output.dtype.kind == "c" for output in run.outputs)
    if takes_complex and gives_complex:
        raise TypeError(
            "A complex result, such as the gradient in a complex argument, has two derivatives for each "
            "complex entry, which one matrix cannot hold. Take its .real and .imag in turn, pass the parts "
            "of the argument as real numbers, or use al.jvp, al.vjp or al.hvp."
        )
    if takes_complex or gives_complex:
        return gives_complex
    inputs = sum(math.prod(shape) for _, shape, _ in run.inputs)
    return inputs + _PASSES_TO_TRANSPOSE < sum(output.size for output in run.outputs)


def _all_pulls(run: Pass, axis: int) -> list[Any]:
    """For each output and input, the gradients of every entry of that output, stacked along `axis`."""
    run.prune()
    blocks = []
    for position in range(len(run.outputs)):
        # As in the walk itself, only a NaN shows that it matters which entry was chosen.
        tries_plain = not run.builds_graph and is_plain(None)
        stacks = _pull_each_entry(run, position, selects=not tries_plain)
        if tries_plain and any(map(has_nan, stacks)):
            stacks = _pull_each_entry(run, position, selects=True)
        blocks.append([np.moveaxis(x, 0, -1) for x in stacks] if axis else stacks)
    return blocks


def _pull_each_entry(run: Pass, position: int, selects: bool) -> list[Array]:
    output = run.outputs[position]
    if not output.size:
        return [np.zeros((0, *shape), dtype) for _, shape, dtype in run.inputs]
    dtype = output.dtype if output.dtype.kind in "fc" else float

    def pull(seed: Array) -> list[Array]:
        return run.pull([seed if i == position else None for i in range(len(run.outputs))], selects)

    def pull_rows(start: int, count: int, at_once: bool) -> Any:
        batch = new_batch(count)
        seeds = Batched(np.eye(count, output.size, start, dtype).reshape(count, *output.shape), batch)
        if at_once and count > 2:
            return [inside(read, opened(x, batch)) for x in among((*BATCHES.get(), batch), pull, seeds)]
        return one_by_one(pull, batch, [seeds])

    largest = max([output.size, *(x.size for node in run.nodes for x in tree.flatten(node.out)[0])])
    rows = max(1, (_MOST_ENTRIES if is_plain(None) else _MOST_COMPILED) // largest)
    chunks = [(start, min(rows, output.size - start)) for start in range(0, output.size, rows)]
    try:
        parts = [pull_rows(*chunk, at_once=True) for chunk in chunks]
    except TypeError, AttributeError:  # a user's rule needs plain arrays
        parts = [pull_rows(*chunk, at_once=False) for chunk in chunks]
    return list(parts[0]) if len(parts) == 1 else [np.concatenate(column) for column in zip(*parts)]


def hessian(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Every second derivative, as an array of shape `result.shape + argument.shape + argument.shape`."""
    return jacobian(jacobian(function, argnums, has_aux), argnums, has_aux)


def hvp(function: Callable[..., Any], primals: Any = None, tangents: Any = None) -> Any:
    """The Hessian times a vector, at the cost of a few gradients and without forming the Hessian.

    `hvp(f)` is a function `(x, v, *args)`, which is what SciPy's `hessp` takes. `hvp(f, x, v)` calls it.
    As for `jvp`, tuples hold several arguments: in `hvp(f, (x, y), (v, w))` the result is a tuple too.
    """

    def times(x: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
        # The Hessian is symmetric, so pulling v back through the gradient gives the same product.
        return vjp(lambda x: grad(function)(x, *args, **kwargs), x)[1](v)[0]

    if primals is None:
        return times
    if type(primals) is not tuple:
        return times(primals, tangents)
    products = hvp(lambda arguments: function(*arguments))(primals, tangents)
    return products[0] if len(products) == 1 else products
