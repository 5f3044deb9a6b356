"""The kernel SVM: a score that adds up a row's similarity to each of some landmarks."""

from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from autograd_lite import Tensor, as_array
from autograd_lite.extend import Array, Sparse, astype, constant

from .classic import SVM

type Kernel = Literal["gaussian", "polynomial", "linear"]
KERNELS = get_args(Kernel.__value__)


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
        if kernel not in KERNELS:
            raise ValueError(f"No kernel is called {kernel!r}. Use one of {KERNELS}.")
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
        if type(X) is Sparse:
            raise TypeError(
                "KernelSVM keeps its landmarks dense, so it takes no sparse rows. Use nn.SVM, or call "
                ".toarray() if X is small."
            )
        if X.shape[-1:] != landmarks.shape[1:]:
            raise ValueError(
                f"The landmarks have {landmarks.shape[1]} features, but X has shape {X.shape}. "
                "Give it one example a row."
            )
        X = X if X.dtype == landmarks.dtype else astype(X, landmarks.dtype)
        if landmarks.requires_grad or self.kernel != "gaussian":
            left, right = self.factors(X, landmarks)
        else:  # the many small operations on the landmarks are quicker on a plain array
            left, right = self.factors(X, constant(landmarks))
            right = Tensor(right)
        return self.kernel_of(left @ right.T)

    def factors(self, A: Array, B: Array) -> tuple[Array, Array]:
        """The rows of A and of B, in a form whose products are what `kernel_of` takes."""
        if self.kernel != "gaussian":
            return A, B
        centre = B.mean(axis=0)  # only distances matter, and far from 0 their terms would cancel
        A, B = (A - centre) / self.sigma, (B - centre) / self.sigma
        # -|a - b|² / 2 = a·b - |a|² / 2 - |b|² / 2, so two more columns put it all into one product.
        a, b = -np.vecdot(A, A)[..., None] / 2, -np.vecdot(B, B)[..., None] / 2
        return np.concatenate([A, a, np.ones_like(a)], -1), np.concatenate([B, np.ones_like(b), b], -1)

    def kernel_of(self, products: Array) -> Array:
        """The kernel of pairs of rows, from the products of their `factors`."""
        if self.kernel == "gaussian":
            return np.exp(products)
        return products if self.kernel == "linear" else (products + self.coef0) ** self.degree

    def extra_repr(self) -> str:
        settings = {
            "gaussian": f", sigma={self.sigma:g}",
            "polynomial": f", degree={self.degree}, coef0={self.coef0:g}",
        }
        kernel = repr(self.kernel) + settings.get(self.kernel, "")
        return f"{len(self.landmarks)} landmarks, {kernel}, n_classes={self.n_classes}"

    def forward(self, x: Any) -> Array:
        return super().forward(self.similarities(x))

    def squared_norm(self) -> Array:
        """aᵀKa, where K is the kernel among the landmarks: |w|² in the space that the kernel stands for."""
        return (self.weight @ self.similarities(self.landmarks) * self.weight).sum()
