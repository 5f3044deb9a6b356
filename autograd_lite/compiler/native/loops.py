"""Loop order: which axis goes in the vector registers, and how results are laid out to suit."""

from . import machine
from .steps import Access, Step
from .types import DType, Shape


def lanes(step: Step) -> int:
    """How many of the step's widest floats fill a vector register."""
    floats = [min(line.dtype.itemsize, 8) for line in step.body if line.dtype.kind == "f"] or [8]
    return machine.vector_bytes() // max(4, *floats)


def axis_order(ndim: int, accesses: list[Access]) -> list[int]:
    """The axes from outermost to innermost, as the largest buffer that spans them has them."""
    fullest = max(accesses, key=lambda x: (sum(map(bool, x.strides)), x.buffer.size), default=None)
    if fullest is None or sum(map(bool, fullest.strides)) < 2:
        return list(range(ndim))
    return sorted(range(ndim), key=lambda axis: -abs(fullest.strides[axis]) or -fullest.buffer.size)


def vector_axis(step: Step, reduced: tuple[int, ...] | None = None) -> int | None:
    """The axis along which the loop is cheapest to vectorise, or None to go one entry at a time."""
    if step.size == 1:
        return None
    reduced = step.reduced if reduced is None else reduced
    width, accesses = lanes(step), step.reads + step.writes
    count = 1
    for axis in reduced:
        count *= step.shape[axis]

    def cost(axis: int) -> float:
        # Inner axes that continue this one in every buffer will be merged with it.
        length = step.shape[axis]
        for outer in reversed(range(axis)):
            if (outer in reduced) == (axis in reduced) and all(
                x.strides[outer] == x.strides[axis] * length for x in accesses
            ):
                length *= step.shape[outer]
        used = length / -(-length // width)  # lanes that do useful work
        memory = sum(
            1 if x.strides[axis] in (0, 1) else 3 if x.strides[axis] == -1 else 2 * used for x in accesses
        )
        return (len(step.body) + memory) / used + (axis in reduced) * 12 / count

    # Two lanes must never write to one place, as they could if their positions were found at run time.
    scatters = any(store.positions for store in step.stores)
    axes = [i for i, n in enumerate(step.shape) if n > 1 and (not scatters or step.writes[0].strides[i])]
    return min(reversed(axes), key=cost, default=None)


def result_order(step: Step, reduced: tuple[int, ...]) -> list[int] | None:
    """The layout for a loop's result that lets it store whole vectors."""
    if len(step.shape) < 2:
        return None
    inner = vector_axis(step, reduced)
    return sorted(axis_order(len(step.shape), step.reads), key=lambda axis: axis == inner)


def product_order(shape: Shape, dtype: DType) -> list[int]:
    """Rows too short to fill a register, such as the scores of two classes, are stored as columns."""
    *stack, rows, columns = range(len(shape))
    short = shape[columns] * dtype.itemsize < machine.vector_bytes() and shape[rows] > shape[columns]
    return [*stack, columns, rows] if short else [*stack, rows, columns]


def coalesce(shape: Shape, order: list[int], strides: list[tuple[int, ...]]) -> tuple[Shape, list[Shape]]:
    """Put the axes in `order`, without those of length 1, merging each with the next where memory allows."""
    lengths: list[int] = []
    columns: list[list[int]] = []
    for axis in order:
        column = [each[axis] for each in strides]
        if shape[axis] == 1:
            continue
        if columns and columns[-1] == [stride * shape[axis] for stride in column]:
            lengths[-1] *= shape[axis]
            columns[-1] = column
        else:
            lengths.append(shape[axis])
            columns.append(column)
    return tuple(lengths), [tuple([column[i] for column in columns]) for i in range(len(strides))]
