"""Layers that read a sequence a step at a time, and carry a state. Names and shapes are PyTorch's."""

from typing import Any, Literal

import numpy as np

from autograd_lite import relu, scan, sigmoid
from autograd_lite.extend import Array

from ..modules.module import Module, Parameter
from .basic import Seed, check_sizes, in_dtype, linear
from .dropout import Dropout

type State = tuple[Array, ...]


class _Recurrent(Module):
    """Stacks layers and directions. A subclass says what one step does."""

    gates = 1
    proj_size = 0

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: Any = float,
        rng: Seed = None,
    ) -> None:
        check_sizes(input_size, hidden_size, num_layers)
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.bidirectional = bias, batch_first, bidirectional
        rng, rows, width = np.random.default_rng(rng), self.gates * hidden_size, self._widths()[0]
        for layer in range(num_layers):
            n_in = width * len(self._suffixes(layer)) if layer else input_size
            shapes: dict[str, Any] = {"weight_ih": (rows, n_in), "weight_hh": (rows, width)}
            shapes |= {"bias_ih": rows, "bias_hh": rows} if bias else {}
            shapes |= {"weight_hr": (width, hidden_size)} if self.proj_size else {}
            for suffix in self._suffixes(layer):
                for name, shape in shapes.items():
                    numbers = rng.uniform(-1, 1, shape) / hidden_size**0.5
                    setattr(
                        self, name + suffix, Parameter(numbers, dtype=np.dtype(dtype), name=name + suffix)
                    )
        self.dropout = Dropout(dropout, rng=rng)

    def _widths(self) -> tuple[int, ...]:
        """Of each part of the state. The first part is also the output."""
        return (self.hidden_size,)

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def _step(self, x: Array, own: Array, state: State) -> State:
        """The next state, given what the weights make of the input and of the last output."""
        raise NotImplementedError

    def forward(self, input: Any, hx: Any = None) -> tuple[Array, Any]:
        """The last layer's output at each step, and every layer's last state. `hx` is the first, or zeros."""
        x = in_dtype(input, vars(self)["weight_ih_l0"])
        if x.ndim not in (2, 3) or x.shape[-1] != self.input_size:
            axes = "rows, steps" if self.batch_first else "steps, rows"
            raise ValueError(
                f"This layer takes shape ({axes}, {self.input_size}), or one sequence without the rows, "
                f"but got {x.shape}."
            )
        is_swapped = self.batch_first and x.ndim == 3
        x = x.swapaxes(0, 1) if is_swapped else x
        starts, lasts = self._first_states(hx, x), list[State]()
        for layer in range(self.num_layers):
            x, outputs = self.dropout(x) if layer else x, []
            for suffix in self._suffixes(layer):
                last, output = self._read(x, tuple(part[len(lasts)] for part in starts), suffix)
                lasts.append(last)
                outputs.append(output)
            x = np.concatenate(outputs, -1) if self.bidirectional else outputs[0]
        state = tuple(map(np.stack, zip(*lasts)))
        return x.swapaxes(0, 1) if is_swapped else x, state if len(state) > 1 else state[0]

    def _read(self, xs: Array, start: State, suffix: str) -> Any:
        """One layer, in one direction."""
        w_ih, w_hh, b_ih, b_hh, w_hr = (
            vars(self).get(name + suffix)
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
        )

        def step(state: State, x: Array) -> tuple[State, Array]:
            h, *others = self._step(x, linear(state[0], w_hh, b_hh), state)
            h = h if w_hr is None else linear(h, w_hr, None)
            return (h, *others), h

        # The inputs do not wait for the state, so one product serves all steps.
        return scan(step, start, linear(xs, w_ih, b_ih), reverse=suffix.endswith("reverse"))

    def _first_states(self, hx: Any, x: Array) -> State:
        count = self.num_layers * (1 + self.bidirectional)
        shapes = [(count, *x.shape[1:-1], width) for width in self._widths()]
        if hx is None:
            return tuple(np.zeros(shape, x.dtype) for shape in shapes)
        given = hx if len(shapes) > 1 and isinstance(hx, (tuple, list)) else [hx]
        parts = tuple(in_dtype(part, vars(self)["weight_ih_l0"]) for part in given)
        if [part.shape for part in parts] != shapes:
            wanted = f"a pair (h, c) of shapes {shapes}" if len(shapes) > 1 else f"of shape {shapes[0]}"
            raise ValueError(
                f"The first state must be {wanted}, but got {[part.shape for part in parts]}. Layers and "
                "directions come first there, even with batch_first."
            )
        return parts

    def extra_repr(self) -> str:
        flags = [f"{name}=True" for name in ("batch_first", "bidirectional") if vars(self)[name]]
        return ", ".join([f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}", *flags])


class RNN(_Recurrent):
    """h = tanh(W x + U h), or with "relu" in place of tanh."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: Literal["tanh", "relu"] = "tanh",
        *args: Any,
        **options: Any,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f'nonlinearity must be "tanh" or "relu", but got {nonlinearity!r}.')
        self.nonlinearity = nonlinearity
        super().__init__(input_size, hidden_size, num_layers, *args, **options)

    def _step(self, x: Array, own: Array, state: State) -> State:
        return (np.tanh(x + own) if self.nonlinearity == "tanh" else relu(x + own),)


class GRU(_Recurrent):
    """Gates decide how much of the state a new candidate may see, and how much of it is replaced."""

    gates = 3

    def _step(self, x: Array, own: Array, state: State) -> State:
        (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = np.split(x, 3, -1), np.split(own, 3, -1)
        new = np.tanh(x_new + sigmoid(x_reset + h_reset) * h_new)
        return (new + sigmoid(x_keep + h_keep) * (state[0] - new),)


class LSTM(_Recurrent):
    """Gates decide what a memory `c` takes in, keeps and shows as `h`. Its state is the pair `(h, c)`."""

    gates = 4

    def __init__(self, input_size: int, hidden_size: int, *args: Any, proj_size: int = 0, **options: Any):
        if proj_size and not 0 < proj_size < hidden_size:
            raise ValueError(f"proj_size must be 0, or less than hidden_size, but got {proj_size}.")
        self.proj_size = proj_size
        super().__init__(input_size, hidden_size, *args, **options)

    def _widths(self) -> tuple[int, ...]:
        return self.proj_size or self.hidden_size, self.hidden_size

    def _step(self, x: Array, own: Array, state: State) -> State:
        take, keep, new, show = np.split(x + own, 4, -1)
        c = sigmoid(keep) * state[1] + sigmoid(take) * np.tanh(new)
        return sigmoid(show) * np.tanh(c), c
