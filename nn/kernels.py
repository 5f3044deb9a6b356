"""The kernel SVM: a score that adds up a row's similarity to each of some landmarks."""

from numbers import Integral
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from autograd_lite import Tensor, as_array
from autograd_lite.op import Array
from autograd_lite.ops.elementwise import astype

from .models import SVM

Kernel: TypeAlias = Literal["gaussian", "polynomial", "linear"]


class KernelSVM(SVM):
    """f(x) = Σ a k(x, landmark) + b, with `.weight` holding each landmark's `a`, a row for each score.

    The kernel k(x, l) is "gaussian", exp(-|x - l|² / (2 sigma²)); "polynomial", (x·l + coef0) ** degree; or
    "linear", x·l. With every training row as a landmark, the minimum of `.cost` is the exact SVM.
    """

    landmarks: Tensor
    kernel: Kernel
    sigma: float
    degree: int
    coef0: float

    def __init__(
        self,
        landmarks: Any,
        kernel: Kernel = "gaussian",
        sigma: float = 1.0,
        *,
        degree: int = 3,
        coef0: float = 1.0,
        n_classes: int = 2,
        dtype: Any = float,
    ) -> None:
        landmarks = Tensor(landmarks, dtype=dtype).detach()
        if landmarks.ndim != 2 or not landmarks.size:
            raise ValueError(
                f"Give one landmark a row, such as X itself. These have shape {landmarks.shape}."
            )
        if kernel not in get_args(Kernel):
            raise ValueError(f"No kernel is called {kernel!r}. Use one of {get_args(Kernel)}.")
        if not (sigma > 0 and coef0 >= 0 and isinstance(degree, Integral) and degree > 0):
            raise ValueError(
                "A kernel needs sigma above 0, coef0 of 0 or more, and a whole degree of 1 or more, "
                f"but got {sigma}, {coef0} and {degree}."
            )
        super().__init__(len(landmarks), n_classes, dtype=dtype)
        self.landmarks = landmarks
        self.kernel, self.sigma, self.degree, self.coef0 = kernel, float(sigma), int(degree), float(coef0)

    def similarities(self, X: Any) -> Array:
        """The kernel of each row of X with each landmark."""
        X, landmarks = as_array(X), self.landmarks
        if X.shape[-1:] != landmarks.shape[1:]:
            raise ValueError(
                f"The landmarks have {landmarks.shape[1]} features, but X has shape {X.shape}. "
                "Give it one example a row."
            )
        X = X if X.dtype == landmarks.dtype else astype(X, landmarks.dtype)
        return self.kernel_of(X, landmarks)

    def kernel_of(self, A: Array, B: Array) -> Array:
        """The kernel of each row of A with each row of B."""
        if self.kernel != "gaussian":
            return A @ B.T if self.kernel == "linear" else (A @ B.T + self.coef0) ** self.degree
        # |a - b|² = |a|² + |b|² - 2 a·b takes one matrix product. Far from 0, its terms would cancel.
        centre = B.mean(axis=0)
        A, B = (A - centre) / self.sigma, (B - centre) / self.sigma
        return np.exp(A @ B.T - (A * A).sum(axis=-1, keepdims=True) / 2 - (B * B).sum(axis=-1) / 2)

    def forward(self, x: Any) -> Array:
        return super().forward(self.similarities(x))

    def squared_norm(self) -> Array:
        """aᵀKa, where K is the kernel among the landmarks: |w|² in the space that the kernel stands for."""
        return (self.weight @ self.similarities(self.landmarks) * self.weight).sum()
