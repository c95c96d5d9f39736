"""Scoring rows that lie beyond the training range, for models with a Gaussian kernel.

Such a model gives the same score to all rows that are far from its training rows, even if only
one column, such as a date, has moved. So each value is clipped to its training range before the
kernel is evaluated, and the excess adds to the score along the model's linear trend.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from mprank._core import Floats, Ints
from mprank._encoding import Matrix, dot_rows, is_sparse, to_dense


class TrainingRange(NamedTuple):
    """Each column's lowest and highest training value, and the score's trend along it."""

    low: Floats
    high: Floats
    slopes: Floats  # the change in score over the whole range; 0 for a constant column

    @classmethod
    def fit(cls, X: Matrix, scores: Floats | Ints, weights: Floats) -> Self:
        """Fit on the encoded training rows and the model's scores of them."""
        low = to_dense(X.min(axis=0)).ravel()
        high = to_dense(X.max(axis=0)).ravel()
        trend = Ridge(alpha=1e-3).fit(_scale(X, low, high), scores, weights / weights.sum())
        return cls(low, high, trend.coef_)

    def extrapolate(self, predict: Callable[[Matrix], Floats], X: Matrix) -> Floats:
        """Score the clipped rows with ``predict``, and add the trend beyond the range."""
        return predict(self.clip(X)) + self.trend_beyond(X)

    def clip(self, X: Matrix) -> Matrix:
        """Clip each value to its column's training range."""
        return _clip(X, self.low, self.high)

    def reset_constant_columns(self, X: Matrix) -> Matrix:
        """Set the columns that were constant in training to their training value."""
        constant = self.low == self.high
        return _clip(X, np.where(constant, self.low, -np.inf), np.where(constant, self.low, np.inf))

    def trend_beyond(self, X: Matrix) -> Floats:
        """Return what to add to the score of the clipped rows. It is 0 within the range."""
        excess = _scale(X - self.clip(X), self.low, self.high)
        # The arctangent preserves the order, and bounds the effect of an outlier.
        bounded = excess.arctan() if is_sparse(excess) else np.arctan(excess, order="C")
        return dot_rows(bounded, self.slopes)


def _scale(X: Matrix, low: Floats, high: Floats) -> Matrix:
    """Divide each column by its range. A constant column becomes 0."""
    inverse_ranges = np.divide(1, high - low, out=np.zeros(len(low)), where=high > low)
    return X @ sparse.diags_array(inverse_ranges)


def _clip(X: Matrix, low: Floats, high: Floats) -> Matrix:
    if not is_sparse(X):
        return X.clip(low, high)
    clipped = X.copy()
    clipped.data = X.data.clip(low[X.indices], high[X.indices])
    return clipped
