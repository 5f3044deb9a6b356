"""The SVM as an estimator: solve its dual, and put the solution into an `SVM` or `KernelSVM` layer."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, gen_batches

from autograd_lite.extend import Array, Sparse

from ..models.classic import SVM
from ..models.kernels import Kernel, KernelSVM
from ..training.storage import in_memory, is_dask, is_sparse, take
from .base import Classifier, LinearCoefficients
from .duals import Solution
from .interior import by_interior_points
from .scaling import matrix_and_centre, unstandardised
from .solvers import solve_kernel, solve_linear, solve_sparse
lazy from .chunked_similarities import ChunkedFeatures

LARGEST_MATRIX = 10_000  # rows and columns, which take 800 MB
_BATCH, _TILE = 512, 192


class SVMClassifier(LinearCoefficients, Classifier):
    """Minimises |w|² / 2 + C times the sum of the hinge losses. Of several classes, each faces the rest.

    `kernel` is "gaussian", "polynomial" or "linear", as in `nn.KernelSVM`. By default 2 sigma² is the sum of
    the features' variances. Beyond 10,000 rows, a kernel uses at most `landmarks` rows, drawn at random.

    Fitting stops when `duality_gap_`, which bounds how far `cost_` is above the best, is `tol` times the
    cost. `support_` numbers the rows that hold the solution, `support_vectors_` are those rows, and
    `dual_coef_` their weights. `margin_` is 1 / |w|, among the standardised features.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: Kernel = "gaussian",
        sigma: float | None = None,
        *,
        degree: int = 3,
        coef0: float = 1.0,
        standardize: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        landmarks: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.C, self.kernel, self.sigma, self.degree, self.coef0 = C, kernel, sigma, degree, coef0
        self.standardize, self.class_weight, self.tol = standardize, class_weight, tol
        self.landmarks, self.random_state = landmarks, random_state

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        if is_dask(X) and (self.kernel != "linear" or X.shape[-1] > LARGEST_MATRIX):
            warnings.warn(
                f"With a kernel, or over {LARGEST_MATRIX:,} features, X is gathered into this process. Use "
                'kernel="linear" on fewer to leave it in its chunks, or pass X.compute() if it fits.',
                stacklevel=3,
            )
            X = X.compute()
        rows = super()._rows(X, y, sample_weight)
        weighs = True if sample_weight is None else np.asarray(sample_weight) > 0
        self.support_ = np.flatnonzero(np.isin(np.asarray(y).ravel(), self.classes_) & weighs)  # so far
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.kernel == "linear"
        return tags

    def _check_rows(self, X: Array) -> None:
        if is_sparse(X) and self.kernel != "linear":
            raise TypeError(
                f"The {self.kernel} kernel keeps rows as dense landmarks, so it takes no sparse X. Use "
                'kernel="linear", or call X.toarray() if it is small.'
            )
        if self.kernel == "linear" and not is_sparse(X) and min(X.shape) > LARGEST_MATRIX:
            raise ValueError(
                f"The exact solver takes at most {LARGEST_MATRIX:,} rows or as many features, but X has "
                f"shape {X.shape}. Train nn.SVM with nn.fit, pass a sparse X, or keep fewer features."
            )

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[SVM, float]:
        classes, y, weights = len(self.classes_), in_memory(y), in_memory(weights)
        problems = np.where(y == np.arange(int(classes == 2), classes)[:, None], 1.0, -1.0)
        solve = self._linear if self.kernel == "linear" else self._with_kernel
        model, solutions = solve(X, problems, self.C * weights)
        weights = np.array([solution.weights for solution in solutions])
        support = weights.any(axis=0)
        self.support_, self.dual_coef_ = self.support_[support], weights[:, support]
        if not is_dask(X):  # they may be much of X
            self.support_vectors_ = unstandardised(take(X, support), self.mean_, self.scale_)
        with np.errstate(divide="ignore"):
            margins = 1 / np.sqrt([solution.squared_norm for solution in solutions])
        self.margin_ = margins if classes > 2 else float(margins[0])
        self.duality_gap_ = sum(solution.gap for solution in solutions)
        cost = sum(solution.cost for solution in solutions)
        self.converged_ = bool(self.duality_gap_ <= self.tol * cost)
        if not self.converged_:
            warnings.warn(
                f"The solver stopped at a cost of {cost:.6g}, which may be {self.duality_gap_:.2g} above the "
                "best. Rounding limits it when C or the features are huge: lower C, or use standardize=True.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return model, cost

    def _linear(self, X: Array, problems: Array, prices: Array) -> tuple[SVM, list[Solution]]:
        columns = X.shape[1]
        if type(X) is Sparse:
            X, shift = matrix_and_centre(X)  # the bias makes up for leaving the rows where they are
            centre, solutions = -shift, solve_sparse(X, problems, prices, self.tol)
        elif is_dask(X):
            X = ChunkedFeatures(X)
            centre, solutions = X.mean, [by_interior_points(X, signs, prices, self.tol) for signs in problems]
        else:
            # Far from 0, the rows' products would cancel. Near it, centring would only fill in X's zeros.
            centre = X.mean(axis=0)
            centre *= centre @ centre > 0.9 * np.vecdot(X, X).mean()
            X = X - centre if centre.any() else X  # the bias makes up for it
            solutions = solve_linear(X, problems, prices, self.tol)
        model = SVM(columns, len(self.classes_))
        model.weight.data = w = np.array([solution.weights for solution in solutions]) @ X
        _set_bias(model, solutions, w @ centre)
        return model, solutions

    def _with_kernel(self, X: Array, problems: Array, prices: Array) -> tuple[SVM, list[Solution]]:
        self.sigma_ = self.sigma or _typical_sigma(X, prices / prices.sum())
        if len(X) <= LARGEST_MATRIX:
            # Rounding K to float32 halves its memory, and moves the cost by about 1e-7 C of itself.
            is_tolerant = self.kernel == "gaussian" and 1e-7 * prices.max() <= self.tol / 100
            K = _kernel_matrix(self._layer(X[:1]), X, np.float32 if is_tolerant and len(X) > 500 else float)
            solutions = solve_kernel(K, problems, prices, self.tol)
            weights = np.array([solution.weights for solution in solutions])
            used = weights.any(axis=0)
            model, weights = self._layer(X[used]), weights[:, used]
        else:
            # In these coordinates (Nyström's), the SVM on the landmarks is a linear one.
            count = max(1, min(self.landmarks, LARGEST_MATRIX // 2, LARGEST_MATRIX**2 // len(X)))
            model = self._layer(X[check_random_state(self.random_state).choice(len(X), count, replace=False)])
            sizes, directions = np.linalg.eigh(_kernel_matrix(model, model.landmarks.numpy()))
            kept = sizes > 1e-10 * sizes[-1]
            basis = directions[:, kept] / np.sqrt(sizes[kept])
            features = np.empty((len(X), basis.shape[1]))
            for rows in gen_batches(len(X), _BATCH):
                features[rows] = model.similarities(X[rows]).numpy() @ basis
            solutions = solve_linear(features, problems, prices, self.tol)
            weights = np.array([solution.weights for solution in solutions]) @ features @ basis.T
        model.weight.data = weights
        _set_bias(model, solutions, 0)
        return model, solutions

    def _layer(self, landmarks: Array) -> KernelSVM:
        settings: dict[str, Any] = {"degree": self.degree, "coef0": self.coef0}
        return KernelSVM(landmarks, self.kernel, self.sigma_, n_classes=len(self.classes_), **settings)


def _set_bias(model: SVM, solutions: list[Solution], shift: Array) -> None:
    assert model.bias is not None
    model.bias.data = np.array([solution.bias for solution in solutions]) - shift


def _typical_sigma(X: Array, shares: Array) -> float:
    offsets = X - shares @ X
    return float(np.sqrt(shares @ np.vecdot(offsets, offsets) / 2)) or 1.0


@np.errstate(over="ignore", invalid="ignore")
def _kernel_matrix(layer: KernelSVM, X: Array, dtype: Any = float) -> Array:
    """K in tiles that stay in the cache, each computed once for both halves."""
    K, batches = np.empty((len(X), len(X)), dtype), [slice(i, i + _TILE) for i in range(0, len(X), _TILE)]
    left, right = layer.factors(X, X)
    for count, rows in enumerate(batches, 1):
        for columns in batches[:count]:
            tile = layer.kernel_of((left[rows] @ right[columns].T).astype(dtype, copy=False))
            K[rows, columns], K[columns, rows] = tile, tile.T
    if not np.isfinite(K.diagonal().sum()):  # no entry is larger than those of the diagonal
        raise ValueError("The kernel overflows. Use standardize=True, a lower degree or a larger sigma.")
    return K
