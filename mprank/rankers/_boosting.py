"""RankBoost and the p-norm push: sums of decision stumps that minimise an exponential loss."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mprank._core import Floats
from mprank._core.checks import check_count, check_positive
from mprank._encoding import Matrix, MatrixLike
from mprank.rankers._base import atomic
from mprank.rankers._cells import Cells
from mprank.rankers._exponential_loss import MAX_STEP, ClassLoss, PairLoss
from mprank.rankers._monotone import MonotoneRanker
from mprank.rankers._stumps import (
    MonotoneStumpSearch,
    StumpSearch,
    exceeds_threshold,
    to_column_major,
)

_STUMP_DTYPES = {"column": int, "threshold": float, "edge": float, "weight": float}


class StumpRanker(MonotoneRanker):
    """A ranker that adds, in each round, the stump along which its loss decreases fastest."""

    n_rounds: int
    max_bins: int | None

    def _norm_order(self) -> float:
        """The p of the loss's p-norm."""
        return 1.0

    @atomic
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit on ordered classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels, of any number of classes.
        groups : array-like of shape (n_rows,), optional
            One query id per row, in any order. Only pairs within a group count.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        data = self._validate_fit_data(X, y, sample_weight, groups)
        cells = Cells(data.y, data.weights, data.groups)
        data = data._replace(X=self._fit_monotone(data.X))
        features = self._fit_target_encoder(data, standardize=False)
        self._boost(to_column_major(features[cells.rows]), ClassLoss(cells, self._norm_order()))
        return self

    def _boost(self, X: Matrix, loss: ClassLoss | PairLoss) -> None:
        n_rounds = check_count(self.n_rounds, "n_rounds")
        search = self._make_search(X)
        scores = np.zeros(X.shape[0])
        initial_log_loss, gradient = loss.evaluate(scores)
        records = []
        log_losses = []
        for _ in range(n_rounds):
            stump = search.best(gradient)
            if stump is None:
                break
            selected = exceeds_threshold(X, stump.column, stump.threshold)
            weight = search.accept(stump, loss.line_search(selected))
            scores += weight * selected
            log_loss, gradient = loss.evaluate(scores)
            records.append((stump.column, stump.threshold, stump.edge, weight))
            log_losses.append(log_loss)
        self.loss_ = np.exp(np.array(log_losses) - initial_log_loss)
        self.stumps_ = pd.DataFrame(records, columns=list(_STUMP_DTYPES)).astype(_STUMP_DTYPES)
        self.stumps_.insert(0, "feature", self._encoded_names()[self.stumps_["column"]])

    def _make_search(self, X: Matrix) -> StumpSearch:
        max_bins = None if self.max_bins is None else check_count(self.max_bins, "max_bins", 2)
        signs = self._monotone_signs()
        if signs is None:
            return StumpSearch(X, max_bins)
        return MonotoneStumpSearch(X, max_bins, signs)

    def _encoded_names(self) -> NDArray[np.object_]:
        default_names = [f"x{i}" for i in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", default_names)
        return self.encoder_.get_feature_names_out(names)

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row; a higher score means a higher class."""
        features = to_column_major(self._encode(X))
        return sum(self._stump_scores(features), np.zeros(features.shape[0]))

    def staged_predict(self, X: MatrixLike) -> Iterator[Floats]:
        """Yield the scores after each round, to track any metric or to choose ``n_rounds``."""
        features = to_column_major(self._encode(X))
        scores = np.zeros(features.shape[0])
        for stump_scores in self._stump_scores(features):
            scores = scores + stump_scores
            yield scores

    def _stump_scores(self, X: Matrix) -> Iterator[Floats]:
        for stump in self.stumps_.itertuples():
            yield stump.weight * exceeds_threshold(X, stump.column, stump.threshold)


class RankBoost(StumpRanker):
    """A sum of threshold stumps that minimises the exponential loss over pairs.

    The loss is the mean of ``exp(f(x_low) - f(x_high))`` over all pairs of different classes,
    which is at least the share of pairs that are reversed or tied. The pairs are never formed:
    a round takes time linear in the rows, for any number of classes and groups.

    Parameters
    ----------
    n_rounds : int, default=100
        The number of stumps. There are fewer only if no stump lowers the loss any more.
    max_bins : int or None, default=1024
        A column with more distinct values is cut into this many bins, and only thresholds
        between bins are tried. None tries every threshold.
    monotone : dict, optional
        Columns in which the score may only rise (1) or only fall (-1), all else being equal, such
        as ``{"debt": -1, "income": 1}``. The keys are names, or positions if X is an array. The
        columns hold numbers, flags, dates or ordered Categoricals. A missing value is scored like
        some value of its column.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.

    Attributes
    ----------
    stumps_ : DataFrame
        One row per round. Rows whose ``feature`` (encoded column number ``column``) is above
        ``threshold`` gain ``weight``, the best step up to a size of 4. The ``edge`` is the share of
        the loss on pairs that the stump orders correctly, minus that on pairs that it reverses. An
        ordered Categorical that ``monotone`` names is numbered from 0.
    loss_ : ndarray
        The training loss after each round; it is 1 before the first. It bounds the misranking loss,
        which needs a sort and can be computed from ``staged_predict``.
    bound_ : ndarray
        The bound on ``loss_`` after each round: the running product of ``sqrt(1 - edge**2)``,
        with a slightly larger factor for an edge above ``tanh(4)`` or a step that
        ``monotone`` cut short.
    classes_ : ndarray of shape (n_classes,)
        Lowest first. Not set by ``fit_pairs``.

    References
    ----------
    Freund, Iyer, Schapire and Singer (2003). An efficient boosting algorithm for combining
    preferences. Journal of Machine Learning Research 4, 933-969.

    Examples
    --------
    >>> import numpy as np
    >>> from mprank import RankBoost
    >>> X, y = [[1], [2], [3], [4], [5]], [0, 1, 2, 1, 0]
    >>> model = RankBoost(n_rounds=10).fit(X, y)
    >>> model.score(X, y), bool((model.loss_ <= model.bound_).all())
    (1.0, True)
    >>> RankBoost().fit_pairs(X[:3], [(1, 0), (0, 2)]).predict(X[:3]).argsort()
    array([2, 0, 1])
    >>> rising = RankBoost(monotone={0: 1}).fit(X, y)
    >>> bool((np.diff(rising.predict(X)) >= 0).all())
    True
    """

    def __init__(
        self,
        n_rounds: int = 100,
        *,
        max_bins: int | None = 1024,
        monotone: Mapping[Hashable, int] | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.max_bins = max_bins
        self.monotone = monotone
        self.classes = classes

    @atomic
    def fit_pairs(
        self, X: MatrixLike, pairs: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit on explicit pairwise preferences, without classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        pairs : array-like of shape (n_pairs, 2)
            Positions of (preferred row, other row). Cycles and repeats are allowed.
        sample_weight : array-like of shape (n_pairs,), optional
            Acts like repeating pairs.

        Returns
        -------
        self
        """
        pairs, weights = self._validate_pairs(X, pairs, sample_weight)
        features = self._fit_encoder(self._fit_monotone(X), standardize=False)
        self._boost(to_column_major(features), PairLoss(pairs, weights))
        return self

    @property
    def bound_(self) -> Floats:
        """The bound on ``loss_`` after each round."""
        edges = np.abs(self.stumps_["edge"].to_numpy())
        steps = np.arctanh(np.minimum(edges, np.tanh(MAX_STEP)))
        steps = np.minimum(steps, np.abs(self.stumps_["weight"].to_numpy()))
        return np.cumprod(np.cosh(steps) - edges * np.sinh(steps))


class PNormPush(StumpRanker):
    """A variant of RankBoost that concentrates on the top of the list.

    A row's height is the sum of ``exp(f(row) - f(x_high))`` over the rows of higher classes in its
    group. The objective is the sum of ``height**p`` over the rows, so p = 1 is RankBoost's and a
    large p emphasises the worst-placed rows. With many classes those are mostly rows of the lowest,
    which have the most rows above them. All sums are kept as logarithms.

    Parameters
    ----------
    p : float, default=4
        The order of the norm, at least 1. A larger p takes smaller steps and so needs more rounds,
        and is more sensitive to a mislabelled low row.
    n_rounds : int, default=100
        The number of stumps. There are fewer only if no stump lowers the loss any more.
    max_bins : int or None, default=1024
        A column with more distinct values is cut into this many bins, and only thresholds
        between bins are tried. None tries every threshold.
    monotone : dict, optional
        Columns in which the score may only rise (1) or only fall (-1), all else being equal, such
        as ``{"debt": -1, "income": 1}``. The keys are names, or positions if X is an array. The
        columns hold numbers, flags, dates or ordered Categoricals. A missing value is scored like
        some value of its column.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.

    Attributes
    ----------
    stumps_ : DataFrame
        One row per round, as in :class:`RankBoost`.
    loss_ : ndarray
        The p-th root of the objective after each round, as a share of its value at the start.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.

    References
    ----------
    Rudin (2009). The p-norm push: a simple convex ranking algorithm that concentrates at the top of
    the list. Journal of Machine Learning Research 10, 2233-2271.

    Examples
    --------
    >>> from mprank import PNormPush, RankBoost
    >>> X, y = [[1], [2], [3], [4], [5]], [0, 1, 2, 1, 0]
    >>> PNormPush(p=64).fit(X, y).score(X, y)
    1.0
    >>> bool((PNormPush(p=1).fit(X, y).loss_ == RankBoost().fit(X, y).loss_).all())
    True
    """

    def __init__(
        self,
        p: float = 4,
        *,
        n_rounds: int = 100,
        max_bins: int | None = 1024,
        monotone: Mapping[Hashable, int] | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        self.p = p
        self.n_rounds = n_rounds
        self.max_bins = max_bins
        self.monotone = monotone
        self.classes = classes

    def _norm_order(self) -> float:
        if check_positive(self.p, "p") < 1:
            raise ValueError(f"p must be at least 1, which is RankBoost; got {self.p!r}.")
        return float(self.p)
