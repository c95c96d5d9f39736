"""LambdaMART: gradient-boosted trees for the NDCG of each query's list."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from mprank._core import Floats
from mprank._core.checks import check_count, check_positive
from mprank._core.wrapping import Data
from mprank._encoding import Matrix, MatrixLike, is_sparse
from mprank.rankers._base import MAX_CLASSES, atomic
from mprank.rankers._histogram_tree import Tree, TreeGrower
from mprank.rankers._lambdas import Lambdas
from mprank.rankers._monotone import MonotoneRanker
from mprank.rankers._stumps import bin_edges, to_column_major

MAX_BINS = 255
MAX_STEP = 10  # Newton's step grows without bound for a pair that is far out of order


class LambdaMART(MonotoneRanker):
    """Boosted regression trees that aim at the NDCG of each query's list.

    Each pair of rows of different classes in one query has a gradient that favours the right
    order. It is RankNet's, ``1 / (1 + exp(higher row's score - lower row's score))``, times the
    change in NDCG if the two swapped ranks. A row's *lambda* is the sum over its pairs. Each round
    fits a tree to the lambdas, and takes a share of Newton's step in each leaf.

    Parameters
    ----------
    n_rounds : int, default=200
        The number of trees.
    learning_rate : float, default=0.05
        The share of each tree's step that is taken.
    max_leaves : int, default=10
        The most leaves in a tree.
    min_leaf_rows : float, default=20
        The second derivatives in a leaf must sum to as much as those of this many average rows,
        or to a twentieth of all rows' if that is less.
    max_features : float, default=0.3
        The share of the columns, drawn at random, among which each split is sought.
    k : int, optional
        Aim at NDCG@k; by default at the NDCG of the whole list. A small ``k`` leaves few pairs
        to learn from, so it need not win even by NDCG@k.
    gain : {"exponential", "linear"}, default="exponential"
        A class is worth ``2 ** grade - 1``, or its grade. Whole numbers that span at most ten
        steps keep their distances, counted from the lowest, so labels 0, 1 and 3 are those
        grades. Any other class has its position as its grade. With more than a handful of
        classes, the exponential gain attends only to the highest few.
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
    >>> chance_level = ndcg(y, np.zeros(len(y)), k=5, groups=query)
    >>> ndcg(y, ranker.predict(news.X[~seen]), k=5, groups=query) > chance_level + 0.1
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
        monotone: Mapping[Hashable, int] | None = None,
        classes: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = 0,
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
        X: MatrixLike,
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
            Acts like repeating rows: a row of weight 3 fills three ranks of its list. Weights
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
        self._cuts = _all_bin_edges(features)
        self._trees = list(self._grow(_binned(features, self._cuts), lambdas))
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score a row; a higher score means a higher class within a query."""
        return deque(self.staged_predict(X), maxlen=1)[0]

    def staged_predict(self, X: MatrixLike) -> Iterator[Floats]:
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

    def _grow(self, X: Matrix, lambdas: Lambdas) -> Iterator[Tree]:
        grower = TreeGrower(
            X,
            max_leaves=self.max_leaves,
            min_leaf_share=min(self.min_leaf_rows / lambdas.weights.sum(), 0.05),
            columns_per_split=int(np.ceil(round(self.max_features * X.shape[1], 9))),
            signs=self._monotone_signs(),
        )
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        scores = np.zeros(X.shape[0])
        for _ in range(self.n_rounds):
            gradients, hessians = lambdas(scores.round(10))  # rounding errors must not break ties
            hessians = np.maximum(hessians, np.abs(gradients) / MAX_STEP).clip(1e-100)
            tree, steps = grower.grow(
                self.learning_rate * gradients * lambdas.weights, hessians * lambdas.weights, random
            )
            scores += steps
            yield tree

    def _check_settings(self) -> None:
        check_count(self.n_rounds, "n_rounds")
        check_count(self.max_leaves, "max_leaves", minimum=2)
        check_positive(self.learning_rate, "learning_rate")
        check_positive(self.min_leaf_rows, "min_leaf_rows")
        if check_positive(self.max_features, "max_features") > 1:
            raise ValueError(f"max_features is a share, at most 1; got {self.max_features!r}.")
        if self.k is not None:
            check_count(self.k, "k")
        if self.gain not in ("exponential", "linear"):
            raise ValueError(f"gain must be 'exponential' or 'linear'; got {self.gain!r}.")


def _stored_values(X: Matrix) -> list[Floats]:
    """A view of each column's stored values, given X as ``to_column_major`` returns it."""
    if is_sparse(X):
        return [X.data[start:stop] for start, stop in pairwise(X.indptr)]
    return list(X.T)


def _all_bin_edges(X: Matrix) -> list[Floats]:
    """The upper edge of each bin of each column."""
    edges = []
    for values in _stored_values(X):
        has_unstored_zeros = len(values) < X.shape[0]
        edges.append(bin_edges(np.append(values, 0) if has_unstored_zeros else values, MAX_BINS))
    return edges


def _binned(X: Matrix, edges: list[Floats]) -> Matrix:
    """Replace values by their bins, counted from the bin of zero so that sparse input stays so."""
    X = X.copy() if is_sparse(X) else X.copy(order="F")
    for values, column_edges in zip(_stored_values(X), edges, strict=True):
        values[:] = column_edges.searchsorted(values) - column_edges.searchsorted(0)
    return X.astype(np.int16)
