"""Boosted trees that follow the lambdas, the forces that NDCG puts on the rows of a list."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_random_state

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_positive
from mprank._core.sorting import run_starts, sort_rows
from mprank._core.wrapping import Data
from mprank.rankers._base import MAX_CLASSES, atomic
from mprank.rankers._cells import Cells
from mprank.rankers._monotone import MonotoneRanker
from mprank.rankers._stumps import bin_edges, exceeds_threshold, to_column_major

EXACT = 256  # places; further down, neighbours are taken in bands
GROWTH = 1 + 1 / 32  # each band ends this much deeper than the one before
MAX_BINS = 255
MAX_STEP = 10  # Newton's step grows without bound for a pair that is far out of order
_PAIRS_AT_ONCE = 2**15


class Places:
    """The discount as a step function of the depth in a list, so that weights can fill places."""

    def __init__(self, length: float, k: int | None) -> None:
        n_bands = np.log(max(length, EXACT) / EXACT) / np.log(GROWTH)
        deep = np.floor(EXACT * GROWTH ** np.arange(n_bands + 2))
        edges = np.unique(np.r_[np.arange(EXACT), deep, min(k or 0, deep[-1])])
        self.edges, widths, middles = edges[:-1], np.diff(edges), (edges[:-1] + edges[1:]) / 2
        self.discount = (middles < (k or np.inf)) / np.log2(1.5 + middles)
        self.sums = np.r_[0, np.cumsum(self.discount * widths)]
        self.moments = np.r_[0, np.cumsum(self.discount * widths * middles)]

    def band(self, depth: Floats) -> Ints:
        """The place, or the band of places, that starts at each depth or spans it."""
        return self.edges.searchsorted(depth, side="right") - 1

    def between(self, top: Floats, bottom: Floats) -> tuple[Floats, Floats]:
        """The mean discount between two depths, and its mean gap between two places there."""
        depth = np.array([top, bottom])
        band = self.band(depth)
        edge = self.edges[band]
        rest = self.discount[band] * (depth - edge)
        sums, moments = self.sums[band] + rest, self.moments[band] + rest * (depth + edge) / 2
        total, size = sums[1] - sums[0], np.maximum(bottom - top, 1e-9)
        gaps = np.maximum((top + bottom) * total - 2 * (moments[1] - moments[0]), 0)
        return total / size, 2 * gaps / np.maximum(size * (size - 1), 2)


class Alike(NamedTuple):
    """Sets of rows that share a query, a class and a block of ties, in that order."""

    weight: Floats
    score: Floats
    gain: Floats  # over the query's ideal DCG
    discount: Floats  # the mean over the block
    gap: Floats  # between the discounts of two places in the block, on average
    block: Ints
    first: Ints  # the query's first set
    n_lower: Ints  # how many sets of the query have a lower class


class Lambdas:
    """The lambdas of all lists, as a function of the scores of ``rows``.

    Tied rows get the mean over their orders. Those of one class then have the same lambda, so
    pairs are formed between such sets and not between rows. Rows that start in one band count as
    tied, which leaves a list of n rows with O(log n) sets a class.
    """

    def __init__(
        self, codes: Ints, gains: Floats, weights: Floats | None, groups: Ints | None, k: int | None
    ) -> None:
        cells = Cells(codes, weights, groups)
        self.rows, self.codes = cells.rows, codes[cells.rows]
        # Weights that sum to 1 would squeeze a whole list into its first place.
        self.weights = cells.weights / min(cells.weights.mean(), 1)
        self.cell = cells.repeat_per_row(np.arange(len(cells.starts)))
        self.query = cells.repeat_per_row(np.cumsum(cells.is_lowest) - 1)
        self.heads = cells.starts[cells.is_lowest]  # each query's first row
        lengths = np.bincount(self.query, self.weights)
        self.places = Places(lengths.max(), k)
        # The rows stand lowest class first, so each query is its own ideal list, upside down.
        top = np.maximum(lengths[self.query] - self._depths(self.weights) - self.weights, 0)
        worth = gains[self.codes] * self.weights * self.places.between(top, top + self.weights)[0]
        self.gains = gains[self.codes] / np.bincount(self.query, worth).clip(1e-9)[self.query]

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the upward force on each row and its curvature, for one unit of its weight."""
        sets, of_row = self._gather(scores)
        force, curvature = np.zeros((2, len(sets.weight)))
        for own, counts, low in _pairs(sets):
            high, starts = own.repeat(counts), counts.cumsum() - counts
            gap = np.abs(sets.discount[high] - sets.discount[low])
            tied = np.flatnonzero(sets.block[high] == sets.block[low])
            gap[tied] = sets.gap[high[tied]]
            wrong = 1 / (1 + np.exp(np.minimum(sets.score[high] - sets.score[low], 50)))
            pull, right = (sets.gain[high] - sets.gain[low]) * gap * wrong, 1 - wrong
            # A higher set's pairs stand together, and runs add up far faster than bins do.
            up, down = pull * sets.weight[low], pull * sets.weight[high]
            force[own] += np.add.reduceat(up, starts)
            curvature[own] += np.add.reduceat(up * right, starts)
            part = slice(sets.first[own[0]], low.max() + 1)
            low -= part.start
            force[part] -= np.bincount(low, down)
            curvature[part] += np.bincount(low, down * right)
        return force[of_row], curvature[of_row]

    def _depths(self, weights: Floats) -> Floats:
        """The weight before each position of its query."""
        before = np.cumsum(weights) - weights
        return np.maximum(before - before[self.heads][self.query], 0)

    def _gather(self, scores: Floats) -> tuple[Alike, Ints]:
        order = sort_rows(self.codes, -scores, self.query).order
        weights, new_query = self.weights[order], run_starts(self.query)
        depths = self._depths(weights)
        starts = np.flatnonzero(new_query | run_starts(scores[order]))
        starts = starts[new_query[starts] | run_starts(self.places.band(depths[starts]))]
        top = depths[starts]
        discount, gap = self.places.between(top, top + np.add.reduceat(weights, starts))
        block = np.empty_like(order)
        block[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))

        keys = self.cell * len(starts) + block
        _, row, of_row = np.unique(keys, return_index=True, return_inverse=True)
        weight, block = np.bincount(of_row, self.weights).astype(float), block[row]
        score = np.bincount(of_row, self.weights * scores) / weight
        first, own_class = (ids[row].searchsorted(ids[row]) for ids in (self.query, self.cell))
        about = self.gains[row], discount[block], gap[block], block, first, own_class - first
        return Alike(weight, score, *about), of_row


def _pairs(sets: Alike) -> Iterator[tuple[Ints, Ints, Ints]]:
    """A batch of sets, how many sets of their query lie below each, and those sets in turn."""
    higher = np.flatnonzero(sets.n_lower)
    batches = np.cumsum(sets.n_lower[higher]) // _PAIRS_AT_ONCE
    for own in np.split(higher, np.flatnonzero(run_starts(batches))[1:]):
        counts = sets.n_lower[own]
        shift = sets.first[own] - (np.cumsum(counts) - counts)
        yield own, counts, np.repeat(shift, counts) + np.arange(counts.sum())


class Tree(NamedTuple):
    """A grown tree as plain arrays: scikit-learn's own do not load across its versions."""

    column: Ints
    threshold: Floats
    left: Ints  # -1 at a leaf
    right: Ints
    value: Floats

    @classmethod
    def of(cls, grown: DecisionTreeRegressor) -> Tree:
        nodes = grown.tree_
        parts = nodes.feature, nodes.threshold, nodes.children_left, nodes.children_right
        return cls._make(np.array(part) for part in (*parts, nodes.value[:, 0, 0]))

    def predict(self, X: Any) -> Floats:
        """The value of each row's leaf, given X as ``to_column_major`` returns it."""
        values, waiting = np.empty(X.shape[0]), [(0, np.arange(X.shape[0]))]
        while waiting:
            node, rows = waiting.pop()
            if self.left[node] < 0:
                values[rows] = self.value[node]
            else:
                above = exceeds_threshold(X, self.column[node], self.threshold[node])[rows]
                waiting += [(self.left[node], rows[~above]), (self.right[node], rows[above])]
        return values


class LambdaMART(MonotoneRanker):
    """Boosted regression trees that aim at the NDCG of each query's list.

    Two rows of different classes in one query pull each other into order. The pull is RankNet's
    gradient, ``1 / (1 + exp(higher row's score - lower row's score))``, times the change in NDCG
    if the two swapped places. A row's *lambda* is the sum of its pulls. Each round fits a tree to
    the lambdas, and takes a share of Newton's step in each leaf.

    Parameters
    ----------
    n_rounds : int, default=200
        The number of trees.
    learning_rate : float, default=0.05
        The share of each tree's step that is taken.
    max_leaves : int, default=10
        The most leaves in a tree.
    min_leaf_rows : float, default=20
        A leaf must hold as much of the loss's curvature as this many average rows do, or a
        twentieth of all the curvature if that is less.
    max_features : float, default=0.3
        The share of the columns, drawn afresh, among which each split is sought.
    k : int, optional
        Aim at NDCG@k; by default at the NDCG of the whole list. A small ``k`` leaves few pairs
        to learn from, so it need not win even by NDCG@k.
    gain : {"exponential", "linear"}, default="exponential"
        A class is worth ``2 ** grade - 1``, or its grade. Whole numbers that span at most ten
        steps keep their distances, counted from the lowest, so labels 0, 1 and 3 are those
        grades. Any other class has its position as its grade. With more than a handful of
        classes, the exponential gain heeds only the highest few.
    monotone : dict, optional
        Columns in which the score may only rise (1) or only fall (-1), all else being equal, such
        as ``{"debt": -1, "income": 1}``. The keys are names, or positions if X is an array. The
        columns hold numbers, flags, dates or ordered Categoricals. A missing cell is scored like
        some value of its column.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    random_state : int, RandomState or None, default=0
        Seeds the draws of columns.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Lowest first.

    Notes
    -----
    Tied rows get the mean lambda over their orders. The lambdas are exact for lists of up to 256
    rows. Further down, rows within about 3% of each other's rank count as tied, so a list of any
    length takes linear memory and little more than a sort. Columns are cut into 255 bins.

    References
    ----------
    Burges (2010). From RankNet to LambdaRank to LambdaMART: an overview. Microsoft Research,
    MSR-TR-2010-82.

    Examples
    --------
    >>> import numpy as np
    >>> from mprank import LambdaMART
    >>> from mprank.datasets import load
    >>> from mprank.metrics import ndcg
    >>> news = load("trec_news")
    >>> seen = news.groups < np.median(news.groups)
    >>> ranker = LambdaMART().fit(news.X[seen], news.y[seen], groups=news.groups[seen])
    >>> y, query = news.y[~seen], news.groups[~seen]
    >>> chance = ndcg(y, np.zeros(len(y)), k=5, groups=query)
    >>> ndcg(y, ranker.predict(news.X[~seen]), k=5, groups=query) > chance + 0.1
    True
    """

    def __init__(
        self,
        n_rounds: int = 200,
        *,
        learning_rate: float = 0.05,
        max_leaves: int = 10,
        min_leaf_rows: float = 20,
        max_features: float = 0.3,
        k: int | None = None,
        gain: str = "exponential",
        monotone: Mapping[Any, int] | None = None,
        classes: ArrayLike | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_rounds = n_rounds
        self.learning_rate = learning_rate
        self.max_leaves = max_leaves
        self.min_leaf_rows = min_leaf_rows
        self.max_features = max_features
        self.k = k
        self.gain = gain
        self.monotone = monotone
        self.classes = classes
        self.random_state = random_state

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from lists of graded rows.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        groups : array-like of shape (n_rows,), optional
            One query id a row, in any order. Without it all rows are one list.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows: a row of weight 3 fills three places of its list. Weights
            that average less than 1 are scaled up to average 1.

        Returns
        -------
        self
        """
        self._check_settings()
        X, codes, weights, ids, _ = self._validate_fit_data(
            X, y, sample_weight, groups, max_classes=MAX_CLASSES
        )
        grades = self._grades()
        gains = grades if self.gain == "linear" else 2**grades - 1
        lambdas = Lambdas(codes, gains, weights, ids, self.k)
        features = self._fit_target_encoder(Data(self._fit_monotone(X), codes, weights, ids), False)
        features = to_column_major(features[lambdas.rows])
        self._cuts = _cuts_of(features)
        # Checking a tree's settings takes longer than growing it on a small table.
        with config_context(skip_parameter_validation=True):
            self._trees = list(self._grow(_binned(features, self._cuts), lambdas))
        return self

    def predict(self, X: Any) -> Floats:
        """Return one score a row; a higher score means a higher class within a query."""
        return deque(self.staged_predict(X), maxlen=1)[0]

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Yield the scores after each round, to choose ``n_rounds`` on held-out queries."""
        rows = _binned(to_column_major(self._encode(X)), self._cuts)
        scores = np.zeros(rows.shape[0])
        for tree in self._trees:
            scores = scores + tree.predict(rows)
            yield scores

    def _grades(self) -> Floats:
        """The grade of each class. A short numeric scale may have grades that no row has."""
        if not self._order_stated:
            steps = self.classes_.astype(float) - float(self.classes_[0])
            if steps[-1] <= 10 and not (steps % 1).any():
                return steps
        return np.arange(len(self.classes_), dtype=float)

    def _grow(self, X: Any, lambdas: Lambdas) -> Iterator[Tree]:
        rows, scores, signs = _by_rows(X), np.zeros(X.shape[0]), self._monotone_signs()
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_rounds)
        for seed in seeds:
            force, curvature = lambdas(scores.round(10))  # rounding errors must not break ties
            curvature = np.maximum(curvature, np.abs(force) / MAX_STEP).clip(1e-100)
            tree = DecisionTreeRegressor(
                max_leaf_nodes=self.max_leaves,
                min_weight_fraction_leaf=min(self.min_leaf_rows / lambdas.weights.sum(), 0.05),
                max_features=int(np.ceil(round(self.max_features * X.shape[1], 9))),
                monotonic_cst=signs,
                random_state=seed,
            )
            # A leaf's weighted mean is then the sum of its forces over that of its curvatures.
            weights = curvature * lambdas.weights
            tree.fit(X, self.learning_rate * force / curvature, weights, check_input=False)
            scores += tree.predict(rows, check_input=False)
            yield Tree.of(tree)

    def _check_settings(self) -> None:
        check_count(self.n_rounds, "n_rounds")
        check_count(self.max_leaves, "max_leaves", least=2)
        check_positive(self.learning_rate, "learning_rate")
        check_positive(self.min_leaf_rows, "min_leaf_rows")
        if check_positive(self.max_features, "max_features") > 1:
            raise ValueError(f"max_features is a share, at most 1; got {self.max_features!r}.")
        if self.k is not None:
            check_count(self.k, "k")
        if self.gain not in ("exponential", "linear"):
            raise ValueError(f"gain must be 'exponential' or 'linear'; got {self.gain!r}.")


def _stored(X: Any) -> list[Any]:
    """A view of each column's stored values, given X as ``to_column_major`` returns it."""
    return [X.data[a:b] for a, b in pairwise(X.indptr)] if sparse.issparse(X) else list(X.T)


def _cuts_of(X: Any) -> list[Floats]:
    columns = (v if len(v) == X.shape[0] else np.append(v, 0) for v in _stored(X))
    return [bin_edges(values, MAX_BINS) for values in columns]


def _binned(X: Any, cuts: list[Floats]) -> Any:
    """Bin numbers, which sort fast and survive the trees' single precision. Zero stays zero."""
    X = X.copy() if sparse.issparse(X) else X.copy(order="F")
    for values, own in zip(_stored(X), cuts, strict=True):
        values[:] = own.searchsorted(values) - own.searchsorted(0)
    if sparse.issparse(X):
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X.astype(np.float32)


def _by_rows(X: Any) -> Any:
    return X.tocsr() if sparse.issparse(X) else X
