"""What rankers with one linear score share: the score, and the solver that finds it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from mprank._core import Floats
from mprank._core.checks import check_count, check_positive
from mprank.rankers._base import Ranker

_WHITEN_UP_TO = 500  # columns


class LinearRanker(Ranker):
    """A ranker whose score is the encoded row times ``coef_``."""

    coef_: Floats

    def predict(self, X: Any) -> Floats:
        """Return one score a row; a higher score means a higher class."""
        features = self._features(X)
        if sparse.issparse(features):
            return features @ self.coef_
        # BLAS may round a row differently by its position, which would split true ties.
        return np.einsum("ij,j->i", features, self.coef_)


def even_basis(X: Any, shares: Floats, price: float) -> Any:
    """Directions in which the objective curves about equally, so that L-BFGS needs few steps."""
    if sparse.issparse(X):
        variance = np.maximum(shares @ X.power(2) - (shares @ X) ** 2, 0)
    else:
        variance = np.einsum("i,ij,ij->j", shares, X, X)
    scale = 1 / np.sqrt(1 / price + variance)
    if sparse.issparse(X) or X.shape[1] > _WHITEN_UP_TO:
        return sparse.diags_array(scale)
    curvature = (X.T * shares) @ X + np.eye(X.shape[1]) / price
    values, vectors = np.linalg.eigh(scale[:, None] * curvature * scale)
    return scale[:, None] * vectors / np.sqrt(np.maximum(values, 1e-12))


class Descent(NamedTuple):
    """Where L-BFGS ended for each width that was tried, the last width, and the steps in all."""

    points: list[Floats]
    width: float
    n_iter: int


def descend(
    owner: Any,
    objective: Callable[[Floats, float], tuple[float, Floats, float]],
    start: Floats,
    *,
    widths: Iterable[float] = (0.0,),
    ftol: float = 0,
    gtol: float = 0,
) -> Descent:
    """Minimise by L-BFGS, rounding a hinge's corner over smaller and smaller ``widths``.

    ``objective(point, width)`` gives a value, its gradient, and the share of the value that is
    owed to the rounding; the search ends once that is within ``owner.tol``. ``ftol`` and ``gtol``
    are L-BFGS's own rules for each width, as multiples of ``owner.tol``.
    """
    tol, max_iter = check_positive(owner.tol, "tol"), check_count(owner.max_iter, "max_iter")
    rules = {"ftol": tol * ftol, "gtol": tol * gtol, "maxcor": 30, "maxls": 50, "maxfun": np.inf}
    points, n_iter, slack = [start], 0, np.inf

    def value_and_gradient(point: Floats, width: float) -> tuple[float, Floats]:
        nonlocal slack
        value, gradient, slack = objective(point, width)
        return value, gradient

    for width in widths:
        options = rules | {"maxiter": max_iter - n_iter}
        found = minimize(
            value_and_gradient, points[-1], (width,), "L-BFGS-B", True, options=options
        )
        points.append(found.x)
        n_iter += int(found.nit)
        if slack <= tol or n_iter >= max_iter:
            break
    if n_iter >= max_iter:
        message = f"{type(owner).__name__} stopped after max_iter={max_iter} steps."
        warnings.warn(f"{message} Raise it, or lower C.", ConvergenceWarning, stacklevel=4)
    return Descent(points[1:], width, n_iter)


def logistic_regression(C: float, **settings: Any) -> LogisticRegression:
    """scikit-learn 1.10 replaces ``C`` by its inverse, ``alpha``. Use the one that is current."""
    penalty = {"alpha": 1 / C} if hasattr(LogisticRegression(), "alpha") else {"C": C}
    return LogisticRegression(**penalty, **settings)
