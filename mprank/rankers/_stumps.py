"""The search for the best decision stump, over columns that are binned once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mprank._core import Floats, Ints
from mprank._encoding import Matrix, is_sparse

_EDGE_TOLERANCE = 1e-12  # edges this close count as equal, and the first one is chosen
_MIN_EDGE = 1000 * _EDGE_TOLERANCE
_WEIGHT_RESOLUTION = 2.0**-36  # sums of its multiples are exact


class Stump(NamedTuple):
    """The rule ``X[:, column] > threshold``."""

    column: int
    threshold: float
    edge: float  # the rate at which the log loss falls with the rule's weight; from -1 to 1
    bin: int  # the bin that ends at the threshold, numbered across all columns


class StumpSearch:
    """All candidate stumps of a matrix in the layout of :func:`to_column_major`."""

    def __init__(self, X: Matrix, max_bins: int | None) -> None:
        n_rows, n_columns = X.shape
        if is_sparse(X):
            values, indptr = X.data, X.indptr
        else:
            values, indptr = X.ravel(order="F"), np.arange(n_columns + 1) * n_rows
        self.columns = np.flatnonzero(np.diff(indptr))  # those with stored values
        self.first_bins = np.empty(len(self.columns), dtype=np.intp)
        self.zero_bins = np.empty(len(self.columns), dtype=np.intp)  # the bins that contain 0
        dtype = np.int32 if len(values) < 2**30 else np.int64
        bins: NDArray[np.signedinteger] = np.empty(len(values), dtype=dtype)
        thresholds = []
        n_bins = 0
        for i, column in enumerate(self.columns):
            span = slice(indptr[column], indptr[column + 1])
            stored = values[span]
            has_implicit_zeros = len(stored) < n_rows
            upper_edges = bin_edges(
                np.append(stored, 0) if has_implicit_zeros else stored, max_bins
            )
            bins[span] = n_bins + upper_edges.searchsorted(stored)
            self.first_bins[i] = n_bins
            self.zero_bins[i] = n_bins + upper_edges.searchsorted(0)
            thresholds.append(upper_edges)
            n_bins += len(upper_edges)
        self.thresholds = np.concatenate([*thresholds, [np.inf]])
        self.membership = _membership_matrix(X, bins, len(self.thresholds))

    def best(self, gradient: Floats) -> Stump | None:
        """Return the stump with the largest edge, given a gradient that sums to zero."""
        sums = self.membership @ gradient
        # Each column's bins must sum to zero, so the remainder belongs to its implicit zeros.
        sums[self.zero_bins] -= np.add.reduceat(sums, self.first_bins)
        edges = np.cumsum(sums)  # returns to zero after each column, so one pass serves all
        gains = self._gains(edges)
        best = int(np.argmax(gains >= gains.max() - _EDGE_TOLERANCE))
        if gains[best] < _MIN_EDGE:
            return None
        column = self.columns[self.first_bins.searchsorted(best, side="right") - 1]
        return Stump(int(column), float(self.thresholds[best]), float(edges[best]), best)

    def accept(self, stump: Stump, step: float) -> float:
        """Return the weight that a chosen stump gets, given the result of the line search."""
        return step

    def _gains(self, edges: Floats) -> Floats:
        return np.abs(edges)


class MonotoneStumpSearch(StumpSearch):
    """A search in which each stump's total weight over the rounds has its column's sign.

    A round may remove weight that earlier rounds added. Otherwise the first steps, which are too
    large once other stumps have been added, could never be corrected.
    """

    def __init__(self, X: Matrix, max_bins: int | None, signs: Ints) -> None:
        super().__init__(X, max_bins)
        n_bins = np.diff(self.first_bins, append=len(self.thresholds))
        self.signs = np.repeat(signs[self.columns], n_bins) if len(n_bins) else np.zeros(1)
        self.total_weights = np.zeros(len(self.thresholds))

    def accept(self, stump: Stump, step: float) -> float:
        # With inexact sums, adding and removing a weight could leave a residue of the wrong sign.
        step = round(step / _WEIGHT_RESOLUTION) * _WEIGHT_RESOLUTION
        total = float(self.total_weights[stump.bin])
        if self.signs[stump.bin] * (total + step) < 0:
            step = -total
        self.total_weights[stump.bin] += step
        return step

    def _gains(self, edges: Floats) -> Floats:
        allowed = (self.signs * edges >= 0) | (self.total_weights != 0)
        return np.where(allowed, np.abs(edges), 0)


def to_column_major(X: Matrix) -> Matrix:
    """Return X in Fortran order or as a CSC matrix, so that its columns are fast to read."""
    if not is_sparse(X):
        return np.asfortranarray(X)
    by_column = sparse.csc_array(X)
    by_column.sum_duplicates()
    return by_column


def exceeds_threshold(X: Matrix, column: int, threshold: float) -> NDArray[np.bool_]:
    """Return whether each row's value in this column is above the threshold."""
    values = X[:, [column]].toarray()[:, 0] if is_sparse(X) else X[:, column]
    return values > threshold


def bin_edges(values: Floats, max_bins: int | None) -> Floats:
    """Return the upper edge of each bin.

    The bins hold equally many distinct values, so repeating a row does not move an edge.
    """
    distinct = np.unique(values)
    n_bins = len(distinct) if max_bins is None else min(len(distinct), max_bins)
    starts = np.arange(1, n_bins) * len(distinct) // n_bins
    low, high = distinct[starts - 1], distinct[starts]
    middle = low / 2 + high / 2
    edges = np.where(middle < high, middle, low)  # the midpoint can round up to `high`
    return np.append(edges, np.inf)


def _membership_matrix(X: Matrix, bins: NDArray[np.signedinteger], n_bins: int) -> sparse.csc_array:
    """Return a 0/1 matrix of shape (n_bins, n_rows), in CSC so a product reads rows in order."""
    if is_sparse(X):
        by_row = sparse.csc_array((bins, X.indices, X.indptr), shape=X.shape).tocsr()
        indices, indptr = by_row.data, by_row.indptr
    else:
        indices = bins.reshape(X.shape, order="F").ravel()
        indptr = np.arange(0, len(indices) + 1, X.shape[1], dtype=indices.dtype)
    return sparse.csc_array((np.ones(len(indices)), indices, indptr), shape=(n_bins, X.shape[0]))
