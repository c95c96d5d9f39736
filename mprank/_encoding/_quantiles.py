"""A quantile transform for columns whose variance is dominated by outliers or a heavy tail."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mprank._core import Floats
from mprank._encoding._matrix import Matrix, is_sparse

_MIN_NONZERO_VALUES = 10  # with fewer, an outlier cannot be told from the other values
_N_QUANTILES = 499  # a prime, so that rounding seldom decides which interval a value falls in
_MAD_TO_STD = 1.4826  # for normally distributed values
_MAX_MEAN_SQUARED_Z = 4  # above this, a column counts as heavy-tailed


class RobustScale(NamedTuple):
    """The median of a column's distinct values, and their scaled median absolute deviation.

    Counting each value once makes both robust to a frequent code such as -9999, or to zeros.
    """

    median: float
    scale: float

    def z_scores(self, values: Floats) -> Floats:
        """Standardise the values, clipping them so that their squares do not overflow."""
        with np.errstate(over="ignore"):
            return np.clip((values - self.median) / self.scale, -1e100, 1e100)


class QuantileTransform(NamedTuple):
    """Unlike scikit-learn's, this takes weights, maps 0 to 0 and is strictly increasing."""

    robust_scale: RobustScale
    knots: Floats
    fractions: Floats  # of the training rows below each knot

    def __call__(self, values: Floats) -> Floats:
        return self._cdf(values) - self._cdf(np.zeros(1))

    def _cdf(self, values: Floats) -> Floats:
        # This term is under 0.01, and preserves the order of values beyond the outer knots.
        tie_breaker = np.arcsinh(np.arcsinh(self.robust_scale.z_scores(values))) / 1000
        return np.interp(values, self.knots, self.fractions) + tie_breaker


def fit_quantile_transforms(X: Matrix, weights: Floats) -> dict[int, QuantileTransform]:
    """Fit a transform for each column whose robust z-scores have a root mean square above 2."""
    transforms = {}
    for position, values, value_weights in _weighted_columns(X, weights):
        distinct = np.unique(values)
        if len(distinct) <= 2:
            continue
        median = float(np.median(distinct))
        mad = float(np.median(np.abs(distinct - median)))
        robust_scale = RobustScale(median, _MAD_TO_STD * mad)
        squares = robust_scale.z_scores(values) ** 2
        if np.average(squares, weights=value_weights / value_weights.max()) > _MAX_MEAN_SQUARED_Z:
            transforms[position] = _fit_transform(values, value_weights, robust_scale)
    return transforms


def apply_quantile_transforms(X: Matrix, transforms: dict[int, QuantileTransform]) -> Matrix:
    """Transform the given columns, in place if X is dense."""
    if not transforms:
        return X
    if is_sparse(X):
        by_column = X.tocsc()
        for position, transform in transforms.items():
            stored = slice(by_column.indptr[position], by_column.indptr[position + 1])
            by_column.data[stored] = transform(by_column.data[stored])
        return by_column.tocsr()
    for position, transform in transforms.items():
        X[:, position] = transform(X[:, position])
    return X


def _fit_transform(values: Floats, weights: Floats, robust_scale: RobustScale) -> QuantileTransform:
    distinct, inverse = np.unique(values, return_inverse=True)
    totals = np.bincount(inverse, weights)
    fractions = (totals.cumsum() - totals / 2) / totals.sum()
    # Keep the first and the last value of each quantile interval as knots.
    changes = np.diff(fractions * _N_QUANTILES // 1) > 0
    is_knot = np.r_[True, changes] | np.r_[changes, True]
    return QuantileTransform(robust_scale, distinct[is_knot], fractions[is_knot])


def _weighted_columns(X: Matrix, weights: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    """Yield the position, non-missing values and their weights of each column with enough data.

    The implicit zeros of a sparse column are given as one last value with their total weight.
    """
    if is_sparse(X):
        X = X.tocsc()
    all_rows = np.arange(X.shape[0])
    total_weight = weights.sum()
    for position in range(X.shape[1]):
        if is_sparse(X):
            stored = slice(X.indptr[position], X.indptr[position + 1])
            rows, values = X.indices[stored], X.data[stored]
        else:
            rows, values = all_rows, np.ascontiguousarray(X[:, position])
        usable = ~np.isnan(values) & (weights[rows] > 0)
        if not usable.all():
            rows, values = rows[usable], values[usable]
        value_weights = weights[rows]
        unit_weight = value_weights.min(initial=1)
        if value_weights[values != 0].sum() < _MIN_NONZERO_VALUES * unit_weight:
            continue
        if is_sparse(X):
            weight_of_zeros = total_weight - value_weights.sum()
            if weight_of_zeros > 1e-9 * total_weight:
                values = np.append(values, 0)
                value_weights = np.append(value_weights, weight_of_zeros)
        yield position, values, value_weights
