"""The Gaussian process's prior, in the form of a Nyström basis.

The kernel matrix is written as ``basis @ basis.T``, so the scores are ``basis @ coef`` with a
standard normal ``coef``. With every distinct row as a landmark that is the full process, and with
fewer it is Nyström's approximation, so one solver serves both.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg import blas, cholesky, lapack
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from mprank._core import Floats
from mprank._core.migrations import Migrated
from mprank._encoding import Matrix, is_sparse


class NystromPrior(Migrated):
    """A linear or Gaussian kernel, and the basis that its landmarks define."""

    def __init__(
        self, linear: bool, amplitude: float, length_scales: Floats, landmarks: Matrix
    ) -> None:
        self.linear = linear
        self.amplitude = amplitude
        self.length_scales = length_scales
        self.landmarks = self._scale(landmarks)
        gram = self.kernel(landmarks)
        # Close landmarks make the matrix singular, and its rounding error grows with their norms.
        self.jitter = 1e-8 + 1e-13 * row_norms(self.landmarks, squared=True).max()
        factor = cholesky(gram + self.jitter * np.eye(len(gram)), lower=True)
        self.inverse_cholesky = lapack.dtrtri(factor, lower=True)[0]

    def kernel(self, X: Matrix, row_by_row: bool = False) -> Floats:
        """Return the kernel between the rows and the landmarks, at an amplitude of 1.

        ``row_by_row`` is slower, but gives exactly equal results for equal rows.
        """
        scaled = self._scale(X)
        if row_by_row and not is_sparse(scaled):
            products = np.einsum("ik,jk->ij", scaled, self.landmarks)
        else:
            products = safe_sparse_dot(scaled, self.landmarks.T, dense_output=True)
        if self.linear:
            return products
        products -= row_norms(scaled, squared=True)[:, None] / 2
        products -= row_norms(self.landmarks, squared=True) / 2
        # Products of still smaller numbers would be subnormal, which is very slow.
        products.clip(-100, 0, out=products)
        return np.exp(products, out=products)

    def basis(self, kernel: Floats) -> Floats:
        """Return the basis functions' values, given the output of :meth:`kernel`."""
        return blas.dtrmm(self.amplitude, self.inverse_cholesky, kernel.T, lower=True).T

    def dual_coef(self, coef: Floats) -> Floats:
        """Return the vector for which ``kernel @ dual_coef`` equals ``basis @ coef``."""
        return self.amplitude * (coef @ self.inverse_cholesky)

    def variance(self, X: Matrix) -> Floats | float:
        """Return the prior variance of the scores, less the part that the jitter removes.

        Under a large amplitude that part would otherwise be reported as uncertainty.
        """
        diagonal = row_norms(self._scale(X), squared=True) if self.linear else 1
        return self.amplitude**2 * diagonal / (1 + self.jitter)

    def log_length_gradient(
        self, X: Matrix, kernel: Floats, basis_gradient: Floats, projected_gradient: Floats
    ) -> Floats:
        """Convert a gradient with respect to the basis to one for the log length scales.

        ``projected_gradient`` is ``basis.T @ basis_gradient``.
        """
        landmarks, inverse = self.landmarks, self.inverse_cholesky
        # The gradients for the log kernel between rows and landmarks, and among the landmarks.
        cross = blas.dtrmm(self.amplitude, inverse, basis_gradient.T, lower=True, trans_a=True).T
        cross *= kernel
        gram = inverse.T @ projected_gradient @ inverse / -2
        gram *= self.kernel(landmarks * self.length_scales)
        from_cross = _weighted_squared_differences(self._scale(X), landmarks, cross)
        return from_cross + _weighted_squared_differences(landmarks, landmarks, gram)

    def _scale(self, X: Matrix) -> Matrix:
        if is_sparse(X):
            return X @ sparse.diags_array(1 / self.length_scales)
        return np.clip(
            X / self.length_scales, -1e100, 1e100, order="C"
        )  # squares must not overflow


def _weighted_squared_differences(U: Matrix, V: Matrix, weights: Floats) -> Floats:
    """For each column, return the sum of ``weights[i, j] * (U[i] - V[j])**2``."""
    cross = (V * (weights.T @ U)).sum(axis=0)
    return weights.sum(axis=1) @ U**2 + weights.sum(axis=0) @ V**2 - 2 * cross


def rms_distance(X: Matrix) -> float:
    """Return the root mean square distance of the rows from their mean, or 1 if that is 0."""
    mean = X.mean(axis=0)
    variance = row_norms(X, squared=True).mean() - mean @ mean
    return float(np.sqrt(variance)) if variance > 0 else 1.0
