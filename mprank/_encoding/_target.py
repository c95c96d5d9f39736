"""Target encoding: one dense column for each large category or column of free text."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from mprank._core import Floats, Ints
from mprank._core.folds import assign_folds, independent_units, splits_from_folds
from mprank._core.migrations import Migrated
from mprank._core.wrapping import Data

# Ridge penalties to try. A level with this many rows is shrunk halfway to the overall mean.
_ALPHAS = (2.0, 8.0, 32.0)
_N_FOLDS = 5


class RidgeTargetEncoder(Migrated):
    """Replace each sparse block by its ridge prediction of the class index, standardised.

    For a category this is the level's mean class, shrunk towards the overall mean. Training rows
    get out-of-fold predictions, so that a row's own class does not leak into its features.
    scikit-learn's ``TargetEncoder`` supports no weights, clusters or TF-IDF terms.
    """

    def __init__(self, widths: list[int]) -> None:
        self.widths = widths  # of the blocks, which are the last columns of X

    def fit_transform(self, data: Data) -> Floats:
        """Fit a regression for each block, and return the training rows as a dense array."""
        other_columns, blocks = self._split_columns(data.X)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        weights = weights / min(1, weights[weights > 0].mean())
        y = data.y - np.average(data.y, weights=weights)
        folds = _assign_folds(data, np.flatnonzero(weights))

        self.coefs = []
        encoded = []
        for block in blocks:
            candidates = [_cross_val_predict(block, y, weights, folds, alpha) for alpha in _ALPHAS]
            best = int(np.argmin([weights @ (predicted - y) ** 2 for predicted in candidates]))
            std = np.sqrt(np.average(candidates[best] ** 2, weights=weights))
            # The predictions are all zero if held-out rows share no level with the other rows.
            factor = 1 / std if std > 1e-9 else 0.0
            self.coefs.append(factor * _ridge_coef(block, y, weights, _ALPHAS[best]))
            encoded.append(factor * candidates[best])
        return np.column_stack([other_columns, *encoded])

    def transform(self, X: sparse.csr_array) -> Floats:
        """Return new rows as a dense array."""
        other_columns, blocks = self._split_columns(X)
        encoded = [block @ coef for block, coef in zip(blocks, self.coefs, strict=True)]
        return np.column_stack([other_columns, *encoded])

    def _split_columns(self, X: sparse.csr_array) -> tuple[Floats, list[sparse.csr_array]]:
        n_other = X.shape[1] - sum(self.widths)
        edges = np.cumsum([n_other, *self.widths])
        blocks = [X[:, start:stop] for start, stop in pairwise(edges)]
        return X[:, :n_other].toarray(), blocks


def _assign_folds(data: Data, rows: Ints) -> Ints:
    """Give each of ``rows`` a fold, keeping queries and clusters whole. Other rows get -1."""
    subset = data._replace(X=None).take(rows)
    units = independent_units(subset.groups, subset.clusters)
    if units is not None and not units.any():
        units = None  # a single unit cannot be split, so split its rows
    folds = np.full(len(data.y), -1)
    folds[rows] = assign_folds(subset.y, _N_FOLDS, 0, units)
    return folds


def _cross_val_predict(
    X: sparse.csr_array, y: Floats, weights: Floats, folds: Ints, alpha: float
) -> Floats:
    predicted = np.zeros(len(y))
    for train, test in splits_from_folds(folds):
        predicted[test] = X[test] @ _ridge_coef(X[train], y[train], weights[train], alpha)
    return predicted


def _ridge_coef(X: sparse.csr_array, y: Floats, weights: Floats, alpha: float) -> Floats:
    return Ridge(alpha, fit_intercept=False, solver="lsqr").fit(X, y, weights).coef_
