"""`objective`: a model's cost as a function of one vector, which is what SciPy minimises."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from autograd_lite import as_array, flatten
from autograd_lite.extend import Array, astype

from ..modules.module import Module
from ..modules.state import assign
from .batches import Rows
from .compiling import Runner
from .costs import Cost, Loss, batch_cost
from .passes import Evaluating, accumulating, backward, check_data
lazy from .remote import RemoteRunner

_USUAL_CALLS = 100  # of a solver, in deciding whether to compile from the start


class Objective(Mapping[str, Any]):
    """The arguments `fun`, `x0` and `jac` of `scipy.optimize.minimize`. Only `load` changes the model."""

    def __init__(self, model: Module, cost: Cost, data: Rows) -> None:
        self._params = params = [p for p in model.parameters() if p.requires_grad]
        if not params:
            raise ValueError("There is nothing to optimise: no parameter has requires_grad=True.")
        x0, unflatten = flatten([p.numpy() for p in params])
        self.x0: Array = x0.astype(float)
        self._data, self._unflatten, self._evaluating = data, unflatten, Evaluating(model)

        def at(x: Array, differentiate: Callable[[], float]) -> tuple[float, Array]:
            before = [(p, p.numpy()) for p in params]
            try:
                for p, new in zip(params, unflatten(x)):
                    p.data, p.grad = new, None
                value = differentiate()
                slopes = [np.zeros(p.shape) if p.grad is None else as_array(p.grad) for p in params]
                return value, np.concatenate([astype(slope, float).reshape(-1) for slope in slopes])
            finally:
                assign(before)
                for p in params:
                    p.grad = None

        def evaluate(X: Array, y: Array, weights: Array, x: Array) -> tuple[float, Array]:
            return at(x, lambda: backward(cost(X, y, weights)))

        expected = {rows: n * _USUAL_CALLS for rows, n in data.sizes().items()}
        self._at, self._runner = at, Runner(evaluate, model, expected)
        self._remote = None
        if data.is_remote:
            self._remote = RemoteRunner(accumulating(cost, len(data)), model, data, expected)

    def fun(self, x: Any) -> tuple[float, Array]:
        """The cost at the parameter vector `x`, and its gradient, in float64."""
        x, value, gradient = np.asarray(x, float), 0.0, 0.0
        with self._evaluating:  # a solver needs the same answer for the same x, so no dropout
            if self._remote is not None:
                return self._at(x, self._remote.run)
            for batch in self._data:
                cost, slope = self._runner(*batch, x)
                if not np.isfinite(cost):
                    check_data(batch)
                share = len(batch[0]) / len(self._data)
                value, gradient = value + share * cost, gradient + share * slope
        return value, gradient

    __call__ = fun

    def load(self, result: Any) -> None:
        """Put SciPy's result, or any parameter vector, into the model."""
        x = np.asarray(getattr(result, "x", result), float)
        if not np.isfinite(x).all():
            raise ValueError("The result holds NaN or infinity, so the model was left as it was.")
        assign(zip(self._params, self._unflatten(x)))

    def _arguments(self) -> dict[str, Any]:
        return {"fun": self.fun, "x0": self.x0, "jac": True}

    def __getitem__(self, name: str) -> Any:
        return self._arguments()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arguments())

    def __len__(self) -> int:
        return len(self._arguments())

    def __repr__(self) -> str:
        return f"Objective({self.x0.size} parameters, {len(self._data)} rows)"


def objective(
    model: Module,
    X: Any,
    y: Any,
    loss: Loss | None = None,
    *,
    lam: float = 0.0,
    sample_weight: Any = None,
    **cost_options: Any,
) -> Objective:
    """The cost that `fit` would minimise, ready for SciPy:

    problem = nn.objective(model, X, y)
    problem.load(minimize(**problem, method="L-BFGS-B"))
    """
    data = Rows.of(X, y, sample_weight).whole()
    return Objective(model, batch_cost(model, loss, data, lam, cost_options), data)
