"""Scoring rows that lie beyond the training range, for models with a Gaussian kernel.

Such a model gives the same score to all rows that are far from its training rows, even if only
one column, such as a date, has moved. So each value is clipped to its training range before the
kernel sees it, and the part that was cut off adds to the score along the model's linear trend.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from mprank._core import Floats, Ints


class TrainingRange(NamedTuple):
    """Each column's lowest and highest training value, and the score's trend along it."""

    low: Floats
    high: Floats
    slopes: Floats  # the change in score over the whole range; 0 for a constant column

    @classmethod
    def fit(cls, X: Any, scores: Floats | Ints, weights: Floats) -> Self:
        """Learn from the encoded training rows and the model's scores of them."""
        low, high = X.min(axis=0), X.max(axis=0)
        if sparse.issparse(X):
            low, high = low.toarray().ravel(), high.toarray().ravel()
        scaled = X @ sparse.diags_array(_inverse_widths(low, high))
        trend = Ridge(alpha=1e-3).fit(scaled, scores, weights / weights.sum())
        return cls(low, high, trend.coef_)

    def clip(self, X: Any) -> Any:
        """Move each value to the nearest one within the training range."""
        return _clip(X, self.low, self.high)

    def reset_constant_columns(self, X: Any) -> Any:
        """Give the columns that were constant their training value, and leave the others."""
        constant = self.low == self.high
        return _clip(X, np.where(constant, self.low, -np.inf), np.where(constant, self.low, np.inf))

    def trend_beyond(self, X: Any) -> Floats:
        """What to add to the score of the clipped rows. It is 0 within the training range."""
        excess = (X - self.clip(X)) @ sparse.diags_array(_inverse_widths(self.low, self.high))
        # The arctangent keeps the order, and bounds the effect of one wild value.
        if sparse.issparse(excess):
            return excess.arctan() @ self.slopes
        # BLAS may round a row differently by its position, which would split true ties.
        return np.einsum("ij,j->i", np.arctan(excess, order="C"), self.slopes)


def _inverse_widths(low: Floats, high: Floats) -> Floats:
    return np.divide(1, high - low, out=np.zeros(len(low)), where=high > low)


def _clip(X: Any, low: Floats, high: Floats) -> Any:
    if not sparse.issparse(X):
        return X.clip(low, high)
    clipped = X.copy()
    clipped.data = X.data.clip(low[X.indices], high[X.indices])
    return clipped
