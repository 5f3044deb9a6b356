"""Random programs, run compiled and eagerly. long_run.py tries many more than the tests do.

Every value holds whole numbers (or NaN or infinity), with a known bound that its dtype holds exactly. So
sums and products come out the same in any order, and results are compared for equality. The few results
that do round are only returned, never used, and may differ in their last bits.
"""

import math
import random
import re
import traceback

import numpy as np

import autograd_lite as al
from tests.compiler.ingredients import (
    BINARY,
    CALLS,
    COMPARISONS,
    COPIES,
    DTYPES,
    FLAT,
    FLOATS,
    INNER,
    INTEGER,
    LAYOUTS,
    MOST_ENTRIES,
    MOST_STEPS,
    SMALL,
    SMOOTH,
    STATE_BOUND,
    UNARY,
    WIDTHS,
    Array,
    Unfit,
    Value,
    compare,
    largest_exact,
    new_scope,
)


class Program:
    """The program of a seed. Each step is tried on NumPy arrays as it is written, to learn its shape."""

    def __init__(self, seed):
        self.seed, self.random, self.rng = seed, random.Random(seed), np.random.default_rng(seed)
        self.arguments, self.states, self.scope = {}, {}, new_scope()
        self.lines, self.pool, self.rounded, self.unused = [], [], [], {}
        self.large, self.special, self.float = seed % 2 == 1, self.chance(0.25), self.pick(FLOATS)
        self.argument(self.first_shape(), self.float)
        steps = [self.unary, self.binary, self.product, self.reduce, self.matmul] * 3
        steps += [self.smooth, self.gradient, self.state, self.slice] * 2
        steps += [self.where, self.cast, self.integer, self.reshape, self.transpose, self.broadcast]
        steps += [self.take, self.assign, self.concatenate, self.through_python, self.rounding]
        steps += [self.constants, self.constants, self.write_after_copy, self.scalar]
        for _ in range(self.random.randint(3, MOST_STEPS)):
            try:
                self.pick(steps)(self.pick(self.pool[-2:] if self.chance(0.7) else self.pool))
            except Unfit:
                continue
        self.outputs = [*self.unused, *self.random.choices([x.name for x in self.pool], k=2), *self.rounded]

    @property
    def source(self):
        lines = [f"# {name}: {array}" for name, array in (self.arguments | self.states).items()]
        lines.append(f"def program({', '.join(self.arguments)}):")
        return "\n".join(lines) + "\n    ".join(["", *self.lines, f"return [{', '.join(self.outputs)}]"])

    # Choices

    def pick(self, options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def width(self):
        return self.pick(WIDTHS if self.large or self.chance(0.3) else [1, 2, 3, 4, 5, 8, 9])

    def first_shape(self):
        if not self.large:
            lengths = [0] + [1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17] * 2
            return tuple(self.random.choices(lengths, k=self.pick([0, 1, 2, 2, 2, 3, 3, 4])))
        between, width = self.random.randint, self.width()
        rows, side = between(50_000, 150_000) // width, self.pick([256, between(225, 400)])
        wide, stack = (between(60, 200), between(513, 1100)), (between(2, 40), between(30, 70), 65)
        return self.pick(
            [(rows, width)] * 3 + [(side, side)] * 2 + [(width, rows), (rows * width,), wide, stack]
        )

    def axis(self, x):
        if not x.shape:
            raise Unfit
        return self.random.randrange(len(x.shape))

    def key(self, x):
        parts = [":", ":", ":", "1:", ":-1", "::2", "::-1", "1::3", "-2::-2", ":2", "0", "-1"]
        return ", ".join(self.random.choices(parts, k=self.axis(x) + 1))

    def fancy_key(self, x):
        """A key with positions that change from call to call, and how many there are."""
        shape = self.pick([(), (self.width(),), x.shape[:1], (2, 3)])
        axes = {self.axis(x) for _ in range(self.pick([1, 1, 2]))}
        rest = [n for axis, n in enumerate(x.shape) if axis not in axes]
        if 0 in x.shape or math.prod([*shape, *rest]) > MOST_ENTRIES:
            raise Unfit
        parts = [":"] * len(x.shape)
        for axis in axes:
            n = x.shape[axis]
            parts[axis] = self.declare(Array(shape, self.pick(["int32", "int64"]), low=-n, high=n - 1))
        return ", ".join(parts), math.prod(shape)

    # Values

    def declare(self, array):
        if math.prod(array.shape) > MOST_ENTRIES:
            raise Unfit
        name = f"a{len(self.arguments)}"
        self.arguments[name], self.scope[name] = array, array.draw(self.rng)
        return name

    def argument(self, shape, dtype=None):
        dtype = dtype or (self.float if self.chance(0.85) else self.pick(DTYPES))
        name = self.declare(Array(shape, str(dtype), self.pick(LAYOUTS), self.special and self.chance(0.5)))
        self.pool.append(Value(name, shape, np.dtype(dtype), SMALL))
        return self.pool[-1]

    def shaped(self, shape, dtype=None):
        known = [x for x in self.pool if x.shape == shape and (dtype is None or x.dtype == dtype)]
        return self.pick(known) if known and self.chance(0.8) else self.argument(shape, dtype)

    def partner(self, shape, dtype=None):
        """A value that broadcasts to `shape`."""
        if self.chance(0.5):
            shape = tuple(self.pick([1, n]) for n in shape)[self.pick([0, 0, 1]) :]
        return self.shaped(shape, dtype)

    def operand(self, x):
        number = self.pick([0, 1, 2, -1, 3, 0.0, 1.0, -2.0, True])
        return Value(f"({number})", (), None, SMALL) if self.chance(0.2) else self.partner(x.shape)

    def evaluate(self, code):
        try:
            with np.errstate(all="ignore"):
                return eval(code, self.scope)
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise Unfit from error

    def let(self, code, bound, exact=True):
        result = self.evaluate(code)
        if result.size > MOST_ENTRIES:
            raise Unfit
        if result.dtype.kind in "bu":  # these wrap around
            bound = 256**result.dtype.itemsize - 1 if result.dtype.kind == "u" else 1
        elif bound > largest_exact(result.dtype):
            raise Unfit
        value = Value(f"v{len(self.lines)}", result.shape, result.dtype, bound)
        self.lines.append(f"{value} = {code}  # {value.dtype}{list(value.shape)}")
        if exact:
            assert not np.any(np.isfinite(result) & (abs(result.astype(float)) > bound)), self.lines[-1]
            used = re.findall(r"v\d+", code)
            self.unused = {name: None for name in [*self.unused, value.name] if name not in used}
            self.scope[value.name] = result
            self.pool.append(value)
        return value

    def within(self, x, bound):
        """`x`, folded into the bound. A remainder, unlike clipping, still depends on every large entry."""
        if x.bound <= bound:
            return x
        return self.let(f"{x} % 3" if x.dtype.kind != "f" else f"{x} - np.floor({x} / 4) * 4", SMALL)

    def floating(self, x):
        return x if x.dtype.name in FLOATS else self.let(f"{x}.astype('{self.float}')", x.bound)

    def converted(self, x, dtype):
        if x.dtype == dtype:
            return x
        if x.dtype.kind == "f" and np.dtype(dtype).kind in "iu":  # C leaves what does not fit undefined
            x = self.within(x, 255) if dtype == "uint8" else x
            x = self.let(f"np.where(np.isfinite({x}), {f'abs({x})' if dtype == 'uint8' else x}, 0)", x.bound)
        return self.let(f"{x}.astype('{dtype}')", x.bound)

    # Steps

    def unary(self, x):
        self.let(self.pick(UNARY).format(x), x.bound + 1)

    def binary(self, x):
        a, b = self.random.sample([x, self.operand(x)], 2)
        self.let(self.pick(BINARY * 3 + COMPARISONS).format(a, b), a.bound + b.bound)

    def product(self, x):
        x = self.within(x, 1000)
        y, power = self.operand(x), self.pick([2, 2, 3])
        self.let(*self.pick([(f"{x} * {y}", x.bound * y.bound)] * 3 + [(f"{x} ** {power}", x.bound**power)]))

    def integer(self, x):
        x = self.converted(x, self.pick(DTYPES[1:4]))
        y = self.partner(x.shape, self.pick(DTYPES[:4]))
        self.let(self.pick(INTEGER).format(x, y), 8 * max(x.bound, y.bound))

    def smooth(self, x):
        x = self.within(self.floating(x), SMALL)
        self.let(f"np.rint({self.pick(SMOOTH).format(x)} * 4)", 81)

    def rounding(self, x):
        x = self.within(self.floating(x), SMALL)
        code = self.pick([*SMOOTH, "al.sigmoid({})", "{} / 7", "{0} / (abs({0}) + 2)"]).format(x)
        self.rounded.append(self.let(code, 0, exact=False).name)

    def where(self, x):
        y = self.operand(x)
        self.let(f"np.where({self.partner(x.shape)} > 0, {x}, {y})", max(x.bound, y.bound))

    def cast(self, x):
        self.converted(x, self.pick(DTYPES))

    def reduce(self, x):
        axes = self.pick([None, self.axis(x), self.axis(x), tuple({self.axis(x), self.axis(x)})])
        name, x = self.pick(["sum"] * 6 + ["max", "max", "min", "any", "all"]), self.within(x, 1000)
        count = int(np.prod(x.shape if axes is None else np.take(x.shape, axes))) if name == "sum" else 1
        y = self.let(f"np.{name}({x}, axis={axes}, keepdims={self.chance(0.6)})", x.bound * max(count, 1))
        if self.chance(0.4) and len(y.shape) in (0, len(x.shape)):
            self.let(f"{x} - {y}", x.bound + y.bound)

    def matmul(self, x):
        self.axis(x)
        x, n = self.within(x, 100), self.pick([self.width(), self.width(), x.shape[-1]])
        code, shape = f"{x}", x.shape
        if len(shape) > 1 and self.chance(0.3):
            code, shape = f"np.swapaxes({x}, -1, -2)", (*shape[:-2], shape[-1], shape[-2])
        k, stack = shape[-1], self.pick([(), (), shape[:-2], shape[:-2] or (2,)])
        if math.prod(shape[:-1]) * n > MOST_ENTRIES:
            n = 2
        forms = [((*stack, k, n), "{} @ {}")] * 3 + [((n, k), "{} @ {}.T"), ((k,), "{} @ {}")]
        if len(shape) == 2:
            forms += [((n, k), "{1} @ {0}.T"), ((k, n), "{1}.T @ {0}.T")]
        other, form = self.pick(forms)
        y = self.within(self.shaped(other), 100)
        self.let(form.format(code, y), x.bound * y.bound * max(k, 1))

    def reshape(self, x):
        split = (self.pick([1, 2, 3, 5]), -1)
        shape = self.pick([(-1,), split, split[::-1], x.shape[::-1], (*x.shape, 1), (-1, *x.shape[-1:])])
        self.let(f"{x}.reshape({shape})", x.bound)

    def transpose(self, x):
        self.let(f"np.transpose({x}, {self.random.sample(range(len(x.shape)), len(x.shape))})", x.bound)

    def broadcast(self, x):
        shape = (*self.pick([(), (2,), (3,)]), *(self.width() if n == 1 else n for n in x.shape))
        self.let(f"np.broadcast_to({x}, {shape})", x.bound)

    def slice(self, x):
        shifted = (f"{x}[1:] - {x}[:-1]", 2 * x.bound)
        plain = (f"{x}[{self.key(x)}{self.pick(['', '', ', None'])}]", x.bound)
        self.let(*self.pick([plain, plain, shifted, (f"{x} + {x}[::-1]", 2 * x.bound)]))

    def take(self, x):
        self.let(f"{x}[{self.fancy_key(x)[0]}]", x.bound)

    def assign(self, x):
        key = self.key(x) if self.chance(0.7) else self.fancy_key(x)[0]
        new = self.partner(self.evaluate(f"{x}[{key}]").shape, x.dtype)
        self.let(f"assigned({x}, np.s_[{key}], {new}, adds={self.chance(0.5)})", x.bound + new.bound)

    def constants(self, x):
        """Two constants with the same bytes and other strides. Each is freed once it is used."""
        x, terms = self.within(x, 1000), []
        for _ in range(2):
            shape = tuple(self.pick([1, n, n]) for n in x.shape)
            numbers = f"(np.arange({math.prod(shape)}) % 4).astype('{self.float}')"
            forms = [f"{numbers}.reshape({shape})", f"{numbers}.reshape({shape[::-1]}).T"]
            forms.append(f"np.repeat({numbers}, 2)[::-2].reshape({shape})")
            terms.append(f"{x} * np.broadcast_to({self.pick(forms)}, {x.shape})")
        self.let(" - ".join(terms), 6 * x.bound)

    def write_after_copy(self, x):
        self.axis(x)
        self.let(f"changed({self.pick(COPIES).format(x)}, lambda c: {self.pick(FLAT)})", x.bound)

    def scalar(self, x):
        x = self.within(self.floating(x), 10)
        self.let(f"bumped({self.pick(INNER).format(f'{x}.ravel()[:9]')})", 18 * x.bound**2 + 2)

    def concatenate(self, x):
        axis = self.axis(x)
        y = self.shaped((*x.shape[:axis], self.pick([0, 1, 3, x.shape[axis]]), *x.shape[axis + 1 :]))
        parts = ", ".join(map(str, self.pick([(x, y), (y, x), (y, x, y)])))
        self.let(f"np.concatenate([{parts}], {axis})", max(x.bound, y.bound))

    def through_python(self, x):
        axis = self.axis(x)
        name, growth = self.pick([("sort", 1), ("cumsum", max(1, x.shape[axis]))])
        self.let(f"np.{name}({x}, axis={axis})", x.bound * growth)

    def gradient(self, x):
        """Differentiate a chain of links. Each bounds its result, and its gain on the gradient."""
        x = self.within(self.floating(x), 10)
        code, bound, gain = "u", x.bound, 1
        self.scope["u"] = self.scope[x.name]
        for _ in range(self.random.randint(1, 4)):
            link, bound, factor = self.link(Value(code, self.evaluate(code).shape, x.dtype, bound))
            code, gain = f"({link})", gain * factor
            if max(bound, gain * SMALL) > largest_exact(x.dtype) or self.evaluate(code).size > MOST_ENTRIES:
                raise Unfit
        weights = self.argument(self.evaluate(code).shape, x.dtype)
        self.let(f"al.grad(lambda u: ({code} * {weights}).sum())({x})", gain * SMALL)

    def link(self, u):
        kind = self.pick(
            ["scale", "square", "relu"] + ["matmul", "left", "slice", "take", "sum"] * bool(u.shape)
        )
        if kind == "scale":
            y = self.within(self.partner(u.shape, u.dtype), 10)
            return f"{u} * {y} + 1", u.bound * y.bound + 1, y.bound
        if kind == "square":
            return f"{u} ** 2", u.bound**2, 2 * u.bound
        if kind == "relu":
            return f"al.relu({u}){self.pick(['', '.T'])}", u.bound, 1
        if kind == "slice":
            return f"{u}[{self.key(u)}]", u.bound, 1
        if kind == "take":
            key, count = self.fancy_key(u)
            return f"{u}[{key}]", u.bound, max(count, 1)
        if kind == "sum":
            axis = self.axis(u)
            count = u.shape[axis] + 1
            return f"{u} - {u}.sum({axis}, keepdims=True)", u.bound * count, count
        left = kind == "left"
        k, n = u.shape[-2:][0] if left else u.shape[-1], self.width()
        y = self.within(self.shaped((n, k) if left else (k, n), u.dtype), 10)
        gain = y.bound * n
        return f"{y} @ {u}" if left else f"{u} @ {y}", u.bound * y.bound * max(k, 1), gain

    def state(self, x):
        """Read a captured Tensor, whose old value stays in the pool, and perhaps change it."""
        x = self.within(self.floating(x), SMALL)
        array = Array(x.shape, x.dtype.name)
        alike = [name for name, other in self.states.items() if other == array]
        if not alike or self.chance(0.4):
            alike.append(name := f"s{len(self.states)}")
            self.states[name], self.scope[name] = array, al.Tensor(array.draw(self.rng))
        s, other = alike[-1], self.pick(alike)
        old = self.let(f"{s}.data.copy()", STATE_BOUND)
        changes = [f"{s}.data = {x}", f"{s}.data -= {x}", f"{s}.data = {old} + {x}", f"{s}.data = -{old}"]
        changes += [f"{s}.data, {other}.data = {other}.data.copy(), {old}"] * (3 if other != s else 0)
        if x.shape:
            key = self.key(x)
            self.evaluate(f"{x}[{key}]")
            changes += [f"{s}.data = {old}[::-1] - {x}", f"{s}[{key}] = {x}[{key}]", f"{s}.data[{key}] += 1"]
        if x.shape == x.shape[::-1]:
            changes.append(f"{s}.data = {old}.T + {x}")
        self.lines.append(self.pick(changes))
        if self.chance(0.5):  # then the old value is only read if a later step picks it
            del self.unused[old.name]

    # Running

    def instance(self):
        """The function, and states of its own."""
        rng, scope = np.random.default_rng(self.seed), new_scope()
        states = {name: al.Tensor(array.draw(rng)) for name, array in self.states.items()}
        scope.update(states)
        exec(self.source, scope)
        return scope["program"], states

    def inputs(self, call):
        rng = np.random.default_rng([self.seed, call])
        return [array.draw(rng) for array in self.arguments.values()]

    def check(self):
        (eager, eager_states), (function, states) = self.instance(), self.instance()
        compiled, results = al.jit(function), []
        for call in range(CALLS):
            arguments, originals = self.inputs(call), self.inputs(call)
            with np.errstate(all="ignore"):
                results.append((compiled(*arguments), eager(*self.inputs(call))))
            for name, got, expected in zip(self.arguments, arguments, originals):
                compare(got, expected, f"argument {name} after call {call}")
            for name, state in states.items():
                compare(state.numpy(), eager_states[name].numpy(), f"state {name} after call {call}")
        for call, (outputs, references) in enumerate(results):  # last, in case a later call wrote over one
            for name, got, expected in zip(self.outputs, outputs, references, strict=True):
                compare(got, expected, f"{name} in call {call}", rounds=name in self.rounded)


def failure(seed):
    """What went wrong with this seed's program, or None."""
    program = Program(seed)
    try:
        program.check()
    except Exception:
        return f"Seed {seed} failed:\n{program.source}\n{traceback.format_exc(-3)}"
    return None
