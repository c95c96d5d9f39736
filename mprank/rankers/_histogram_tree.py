"""Regression trees for gradient boosting, grown from histograms of binned columns.

Each row has a negative gradient and a second derivative (its hessian). With their sums G and H
over a leaf, Newton's step is G / H, and it lowers the loss by G**2 / (2 * H). A node's histogram
holds these sums for each bin of each column, so the best split needs no sorting. The histogram
of the larger child is its parent's minus the smaller child's.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mprank._core import Floats, Ints
from mprank._encoding import Matrix
from mprank.rankers._stumps import exceeds_threshold

_SMALL = 50_000  # stored values; with fewer, selecting rows costs more than summing zeros
_ROUNDING = 1e-10  # a sum below this share of its total is taken for rounding error


class Tree(NamedTuple):
    """A fitted tree, with one entry for each node. Node 0 is the root."""

    column: Ints
    threshold: Floats  # rows above it go to the right
    left: Ints  # -1 at a leaf
    right: Ints
    value: Floats

    def predict(self, X: Matrix) -> Floats:
        """The value of each row's leaf, given binned columns."""
        values = np.empty(X.shape[0])
        pending = [(0, np.arange(X.shape[0]))]
        while pending:
            node, rows = pending.pop()
            if self.left[node] < 0:
                values[rows] = self.value[node]
                continue
            goes_right = exceeds_threshold(X, self.column[node], self.threshold[node])[rows]
            pending.append((self.left[node], rows[~goes_right]))
            pending.append((self.right[node], rows[goes_right]))
        return values


class _Split(NamedTuple):
    gain: float
    column: int
    threshold: float
    left_value: float
    right_value: float


@dataclass
class _Leaf:
    """A leaf of the tree that is being grown."""

    node: int
    rows: Ints
    histogram: Floats  # of shape (2, n_bins): the sums of the gradients and of the hessians
    value: float
    bounds: tuple[float, float]  # that monotone constraints put on the values below this node
    split: _Split | None = None


class TreeGrower:
    """Grows trees on fixed binned rows, always splitting the leaf that lowers the loss most.

    Parameters
    ----------
    X : ndarray or CSC matrix
        Whole-number bins. Bin 0 of each column is the one that sparse input does not store.
    max_leaves : int
    min_leaf_share : float
        The least share of the sum of all hessians that a leaf must hold.
    columns_per_split : int
        The number of columns, drawn at random, among which each split is sought.
    signs : ndarray or None
        For each column, 1 if the prediction may only rise with it, -1 if only fall, else 0.
    """

    def __init__(
        self,
        X: Matrix,
        max_leaves: int,
        min_leaf_share: float,
        columns_per_split: int,
        signs: Ints | None,
    ) -> None:
        self.X = X
        self.max_leaves = max_leaves
        self.min_leaf_share = min_leaf_share
        self.columns_per_split = columns_per_split
        self.signs = signs

        # The bins of all columns are numbered in one sequence, column after column.
        stored = sparse.csr_array(X, copy=True)
        stored.eliminate_zeros()
        lowest = np.minimum(stored.min(axis=0).toarray().ravel(), 0).astype(np.intp)
        highest = np.maximum(stored.max(axis=0).toarray().ravel(), 0).astype(np.intp)
        n_bins = highest - lowest + 1
        self.first_bins = np.cumsum(n_bins) - n_bins
        self.zero_bins = self.first_bins - lowest
        self.column_of_bin = np.repeat(np.arange(X.shape[1]), n_bins)
        bins = (self.zero_bins[stored.indices] + stored.data.astype(np.intp)).astype(np.int32)
        self.indicators = sparse.csc_array(  # bins by rows, with a 1 where the row is in the bin
            (np.ones(len(bins)), bins, stored.indptr), shape=(n_bins.sum(), X.shape[0])
        )

    def grow(
        self, gradients: Floats, hessians: Floats, random: np.random.Generator
    ) -> tuple[Tree, Floats]:
        """Return a tree of Newton steps for the negative gradients, and its value for each row."""
        terms = np.array([gradients, hessians])
        min_hessian = self.min_leaf_share * hessians.sum()
        rows = np.arange(len(gradients))
        step = gradients.sum() / hessians.sum()
        root = _Leaf(0, rows, self._histogram(terms, rows), step, (-np.inf, np.inf))
        leaves, new_leaves = [root], [root]
        splits: dict[int, tuple[_Split, int]] = {}  # by node, with its left child
        while len(leaves) < self.max_leaves:
            for leaf in new_leaves:
                leaf.split = self._best_split(leaf, min_hessian, random)
            gains = [leaf.split.gain if leaf.split else 0 for leaf in leaves]
            if max(gains) == 0:
                break
            parent = leaves.pop(int(np.argmax(gains)))
            assert parent.split is not None
            left_node = 2 * len(splits) + 1
            splits[parent.node] = parent.split, left_node
            new_leaves = self._children(parent, parent.split, left_node, terms)
            leaves += new_leaves

        values = np.empty(len(rows))
        for leaf in leaves:
            values[leaf.rows] = leaf.value
        return _as_tree(splits, leaves), values

    def _histogram(self, terms: Floats, rows: Ints) -> Floats:
        """Sum the gradients and the hessians of these rows in each bin."""
        selected = terms.take(rows, axis=1)
        if len(rows) == terms.shape[1] or self.indicators.nnz < _SMALL:
            indicators, summed = self.indicators, np.zeros_like(terms)
            summed[:, rows] = selected
        else:
            indicators, summed = self.indicators[:, rows], selected
        histogram = np.array([indicators @ summed[0], indicators @ summed[1]])
        in_other_bins = np.add.reduceat(histogram, self.first_bins, axis=1)
        histogram[:, self.zero_bins] = selected.sum(axis=1, keepdims=True) - in_other_bins
        return histogram

    def _children(self, parent: _Leaf, split: _Split, left_node: int, terms: Floats) -> list[_Leaf]:
        goes_right = exceeds_threshold(self.X, split.column, split.threshold)[parent.rows]
        left_rows, right_rows = parent.rows[~goes_right], parent.rows[goes_right]
        if len(left_rows) < len(right_rows):
            left_histogram = self._histogram(terms, left_rows)
            right_histogram = parent.histogram - left_histogram
        else:
            right_histogram = self._histogram(terms, right_rows)
            left_histogram = parent.histogram - right_histogram

        # After a split on a constrained column, no later leaf may cross the children's midpoint.
        left_bounds = right_bounds = low, high = parent.bounds
        middle = (split.left_value + split.right_value) / 2
        sign = 0 if self.signs is None else self.signs[split.column]
        if sign > 0:
            left_bounds, right_bounds = (low, middle), (middle, high)
        elif sign < 0:
            left_bounds, right_bounds = (middle, high), (low, middle)
        return [
            _Leaf(left_node, left_rows, left_histogram, split.left_value, left_bounds),
            _Leaf(left_node + 1, right_rows, right_histogram, split.right_value, right_bounds),
        ]

    def _best_split(
        self, leaf: _Leaf, min_hessian: float, random: np.random.Generator
    ) -> _Split | None:
        """The best split among random columns or, if they allow none, among the others."""
        drawn = random.permutation(self.X.shape[1]) < self.columns_per_split
        split = self._best_among(drawn, leaf, min_hessian)
        if split is None and not drawn.all():
            return self._best_among(~drawn, leaf, min_hessian)
        return split

    def _best_among(
        self, columns: NDArray[np.bool_], leaf: _Leaf, min_hessian: float
    ) -> _Split | None:
        end_of_first_column = self.column_of_bin.searchsorted(1)
        gradient, hessian = leaf.histogram[:, :end_of_first_column].sum(axis=1)
        if hessian < 2 * min_hessian:
            return None
        occupied = leaf.histogram[1] > _ROUNDING * hessian
        bins = np.flatnonzero(occupied & columns.take(self.column_of_bin))
        if len(bins) < 2:
            return None
        column = self.column_of_bin.take(bins)

        # One running sum serves all columns. Each column's bins add up to the leaf's totals, so
        # subtracting those at each column's first bin restarts it.
        sums = leaf.histogram.take(bins, axis=1)
        ends_column = column[1:] != column[:-1]
        sums[:, 1 + np.flatnonzero(ends_column)] -= [[gradient], [hessian]]
        left_sums = sums.cumsum(axis=1)[:, :-1]
        smaller_hessian = np.minimum(left_sums[1], hessian - left_sums[1])
        cuts = np.flatnonzero(~ends_column & (smaller_hessian >= min_hessian))
        if not len(cuts):
            return None

        left_gradient, left_hessian = left_sums.take(cuts, axis=1)
        left, left_gain = _newton_step(left_gradient, left_hessian, leaf.bounds)
        right, right_gain = _newton_step(
            gradient - left_gradient, hessian - left_hessian, leaf.bounds
        )
        gains = left_gain + right_gain
        if self.signs is not None:
            gains[self.signs[column[cuts]] * (right - left) < 0] = -np.inf
        # Of splits that differ only by rounding error take the first, whatever the row order.
        best = int(np.argmax(gains >= gains.max() - _ROUNDING * abs(gains.max())))
        gain = gains[best] - leaf.value * (2 * gradient - hessian * leaf.value)
        if not gain > _ROUNDING * abs(gains[best]):
            return None
        cut = cuts[best]
        threshold = (bins[cut] + bins[cut + 1]) / 2 - self.zero_bins[column[cut]]
        return _Split(gain, column[cut], threshold, left[best], right[best])


def _newton_step(
    gradient: Floats, hessian: Floats, bounds: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The best value within the bounds, and twice the amount by which it lowers the loss."""
    step = gradient / hessian
    if bounds == (-np.inf, np.inf):
        return step, step * gradient
    step = step.clip(*bounds)
    return step, step * (2 * gradient - hessian * step)


def _as_tree(splits: dict[int, tuple[_Split, int]], leaves: list[_Leaf]) -> Tree:
    n_nodes = len(splits) + len(leaves)
    column, left, right = np.full((3, n_nodes), -1)
    threshold, value = np.zeros((2, n_nodes))
    for node, (split, left_node) in splits.items():
        column[node], threshold[node] = split.column, split.threshold
        left[node], right[node] = left_node, left_node + 1
    for leaf in leaves:
        value[leaf.node] = leaf.value
    return Tree(column, threshold, left, right, value)
