"""The body of one fused loop: expressions as lines of loads and arithmetic."""

from ..native.steps import Access, Line, Step
from ..native.types import Index, Shape
from .ir import Expr, compose, uniform

_LITERALS = ("0", "1", "0.0", "1.0", "False", "True")


class LoopBody:
    """Writes the lines of one loop, each distinct line once."""

    def __init__(self, places: dict[Expr, Access], shape: Shape, step: Step | None = None) -> None:
        self.places, self.step = places, step or Step("loop", shape)
        self._lines = {line: number for number, line in enumerate(self.step.body)}

    def add(self, line: Line) -> int:
        number = self._lines.setdefault(line, len(self.step.body))
        if number == len(self.step.body):
            self.step.body.append(line)
        return number

    def load(
        self, read: Access, positions: tuple[int, ...] = (), axes: tuple[tuple[int, int], ...] = ()
    ) -> int:
        if read not in self.step.reads:
            self.step.reads.append(read)
        return self.add(Line("load", read.buffer.dtype, positions, (self.step.reads.index(read), axes)))

    def evaluate(self, x: Expr, index: Index) -> int:
        # Other numbers are loaded, so that kernels which differ only in their constants are one kernel.
        if x.kind == "constant" and not x.shape and x.dtype.char in "?fdlq" and str(uniform(x)) in _LITERALS:
            return self.add(Line("literal", x.dtype, (), int(uniform(x))))
        if x in self.places:
            return self.load(self.places[x].at(index, len(self.step.shape)))
        if x.kind == "view":
            return self.evaluate(x.inputs[0], compose(x.detail, index))
        if x.kind == "take":
            source, *positions = x.inputs
            place = self.places.get(source) or self.places[source.inputs[0]].at(
                source.detail, len(source.shape)
            )
            return self.load(*self.locate(place, source.shape, positions, index))
        return self.add(Line(x.detail, x.dtype, tuple([self.evaluate(y, index) for y in x.inputs])))

    def locate(
        self, place: Access, shape: Shape, positions: list[Expr], index: Index
    ) -> tuple[Access, tuple[int, ...], tuple[tuple[int, int], ...]]:
        """`place[positions]` at `index`: the fixed part, the lines of the positions, and their axes."""
        count, lead = len(positions), len(positions[0].shape) if positions else 0
        lines = tuple(self.evaluate(x, index[:lead]) for x in positions)
        rest = place._replace(strides=place.strides[count:]).at(index[lead:], len(self.step.shape))
        return rest, lines, tuple(zip(shape[:count], place.strides))


def absorb(host: Step, step: Step, known: dict[Access, int]) -> None:
    body = LoopBody({}, host.shape, host)
    moved: list[int] = []
    for line in step.body:
        if line.name == "load":
            read = step.reads[line.detail[0]]
            moved.append(known[read] if read in known else body.load(read))
        else:
            moved.append(body.add(line._replace(inputs=tuple(moved[i] for i in line.inputs))))
    host.writes += step.writes
    host.stores += [store._replace(line=moved[store.line]) for store in step.stores]
