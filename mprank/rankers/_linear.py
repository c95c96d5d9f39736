"""The base class of linear rankers, and the L-BFGS solver that they share."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from mprank._core import Floats
from mprank._core.checks import check_count, check_positive
from mprank._encoding import Matrix, MatrixLike, dot_rows, is_sparse
from mprank.rankers._base import Ranker

_MAX_WHITENED_COLUMNS = 500


class LinearRanker(Ranker):
    """A ranker whose score is the encoded row times ``coef_``."""

    coef_: Floats

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row; a higher score means a higher class."""
        return dot_rows(self._encode(X), self.coef_)


def preconditioner(X: Matrix, weights: Floats, total_C: float) -> Matrix:
    """Return a basis in which the Hessian is near the identity, so that L-BFGS converges fast.

    The objective is ``|w|**2 / (2 * total_C)`` plus a mean loss. The weights sum to 1, and a dense
    X is centred. For sparse or very wide input the basis is diagonal.
    """
    if is_sparse(X):
        variance = np.maximum(weights @ X.power(2) - (weights @ X) ** 2, 0)
    else:
        variance = np.einsum("i,ij,ij->j", weights, X, X)
    scale = 1 / np.sqrt(1 / total_C + variance)
    if is_sparse(X) or X.shape[1] > _MAX_WHITENED_COLUMNS:
        return sparse.diags_array(scale)
    hessian = (X.T * weights) @ X + np.eye(X.shape[1]) / total_C
    eigenvalues, eigenvectors = np.linalg.eigh(scale[:, None] * hessian * scale)
    return scale[:, None] * eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-12))


class LBFGSResult(NamedTuple):
    """The result of :func:`minimize_lbfgs`."""

    solutions: list[Floats]  # one for each smoothing width that was tried
    last_width: float
    n_iter: int  # in total


def minimize_lbfgs(
    estimator: BaseEstimator,
    objective: Callable[[Floats, float], tuple[float, Floats, float]],
    start: Floats,
    *,
    widths: Iterable[float] = (0.0,),
    ftol: float = 0,
    gtol: float = 0,
) -> LBFGSResult:
    """Minimise by L-BFGS, smoothing a hinge over each of the decreasing ``widths`` in turn.

    ``objective(point, width)`` returns a value, its gradient, and the relative duality gap that
    the smoothing causes. The search ends once that gap is within ``estimator.tol``, or after
    ``estimator.max_iter`` iterations. ``ftol`` and ``gtol`` are L-BFGS's own tolerances for each
    width, as multiples of ``estimator.tol``.
    """
    tol = check_positive(estimator.tol, "tol")
    max_iter = check_count(estimator.max_iter, "max_iter")
    options = {"ftol": tol * ftol, "gtol": tol * gtol, "maxcor": 30, "maxls": 50, "maxfun": np.inf}
    solutions: list[Floats] = []
    n_iter = 0
    gap = np.inf

    def value_and_gradient(point: Floats, width: float) -> tuple[float, Floats]:
        nonlocal gap
        value, gradient, gap = objective(point, width)
        return value, gradient

    for width in widths:
        result = minimize(
            value_and_gradient,
            solutions[-1] if solutions else start,
            args=(width,),
            method="L-BFGS-B",
            jac=True,
            options=options | {"maxiter": max_iter - n_iter},
        )
        solutions.append(result.x)
        n_iter += int(result.nit)
        if gap <= tol or n_iter >= max_iter:
            break
    if n_iter >= max_iter:
        message = f"{type(estimator).__name__} stopped after max_iter={max_iter} steps."
        warnings.warn(f"{message} Raise it, or lower C.", ConvergenceWarning, stacklevel=4)
    return LBFGSResult(solutions, width, n_iter)


def logistic_regression(C: float, **settings: object) -> LogisticRegression:
    """Return a logistic regression with this ``C``, under any version of scikit-learn.

    scikit-learn 1.10 replaces ``C`` by its inverse, ``alpha``.
    """
    penalty = {"alpha": 1 / C} if hasattr(LogisticRegression(), "alpha") else {"C": C}
    return LogisticRegression(**penalty, **settings)
