"""RankBoost and the p-norm push: sums of threshold stumps that lower an exponential loss."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.optimize import brentq

from mprank._core import Floats, Ints
from mprank._core.checks import (
    check_count,
    check_positive,
)
from mprank._core.wrapping import Data
from mprank.rankers._base import atomic
from mprank.rankers._cells import Cells
from mprank.rankers._monotone import MonotoneRanker

MAX_STEP = 4.0  # a stump that reverses no pair would otherwise get an infinite weight
_MAX_EXPONENT = 500.0  # exp of this is still a float
_ROUNDING = 1e-12  # edges this close are equal, and the first wins
_GRID = 2.0**-36  # sums of its multiples are exact
_RECORD = {"column": int, "threshold": float, "edge": float, "weight": float}


class ClassLoss:
    """The p-norm, over rows, of ``sum(exp(f_row - f_higher))`` over the group's higher rows.

    At p = 1 this is RankBoost's sum over pairs. No pair is formed, since a cell's part is its
    sum of ``exp(p * f)`` times the p-th power of the higher cells' sum of ``exp(-f)``.
    """

    def __init__(self, cells: Cells, p: float) -> None:
        self.cells, self.p = cells, p
        self.log_weights = np.log(cells.weights)

    def move_to(self, scores: Floats) -> tuple[float, Floats]:
        """Return the log of the loss and its gradient by each score, and stay at these scores."""
        cells, p = self.cells, self.p
        log_a, self.a = cells.softmax(self.log_weights + p * scores)
        self.log_b, self.b = cells.softmax(self.log_weights - scores)
        self.log_above = cells.above(self.log_b)
        log_loss, self.as_low = _softmax(log_a + p * self.log_above)  # each cell's share
        # The same loss, shared out among the cells that hold the pairs' higher rows.
        per_b = log_a + (p - 1) * np.where(cells.is_highest, 0, self.log_above) - log_loss
        as_high = np.exp(self.log_b + cells.below(per_b))
        return log_loss / p, self.a * cells.spread(self.as_low) - self.b * cells.spread(as_high)

    def step(self, fired: NDArray[np.bool_]) -> float:
        """Return the amount to add to the marked rows' scores that lowers the loss most."""
        cells, used = self.cells, self.as_low > 0
        low, high = [], []  # the shares of each cell's two factors on unmarked and marked rows
        for side in (~fired, fired):
            low.append((self.as_low * cells.total(self.a * side))[used])
            with np.errstate(divide="ignore"):
                log_above = cells.above(self.log_b + np.log(cells.total(self.b * side)))
            high.append(np.exp(log_above[used] - self.log_above[used]))
        if self.p == 1:
            return _exact_step(right=float(low[0] @ high[1]), wrong=float(low[1] @ high[0]))
        return _pushed_step(low, high, self.p)


class PairLoss:
    """The sum of ``exp(f_other - f_preferred)`` over a list of (preferred row, other row)."""

    def __init__(self, pairs: Ints, weights: Floats) -> None:
        self.high, self.low = np.ascontiguousarray(pairs[weights > 0].T)
        self.log_weights = np.log(weights[weights > 0])

    def move_to(self, scores: Floats) -> tuple[float, Floats]:
        """Return the log of the loss and its gradient by each score, and stay at these scores."""
        log_loss, self.shares = _softmax(self.log_weights + scores[self.low] - scores[self.high])
        as_low, as_high = (np.bincount(i, self.shares, len(scores)) for i in (self.low, self.high))
        return log_loss, np.subtract(as_low, as_high, dtype=np.float64)

    def step(self, fired: NDArray[np.bool_]) -> float:
        """Return the amount to add to the marked rows' scores that lowers the loss most."""
        high, low = fired[self.high], fired[self.low]
        return _exact_step(right=self.shares @ (high & ~low), wrong=self.shares @ (low & ~high))


def _softmax(logs: Floats) -> tuple[float, Floats]:
    largest = logs.max()
    terms = np.exp(logs - largest)
    return float(largest + np.log(terms.sum())), terms / terms.sum()


def _exact_step(right: float, wrong: float) -> float:
    """Minimise ``right * exp(-step) + wrong * exp(step)``."""
    with np.errstate(divide="ignore"):
        return float(np.clip((np.log(right) - np.log(wrong)) / 2, -MAX_STEP, MAX_STEP))


def _pushed_step(low: list[Floats], high: list[Floats], p: float) -> float:
    """Find where the slope of the loss's logarithm, which is convex, crosses zero."""

    def slope(step: float) -> float:
        raised, lowered = low[1] * np.exp(p * step), high[1] * np.exp(-step)
        a, b = low[0] + raised, high[0] + lowered
        return float((raised - a * lowered / b) @ b**p / (a @ b**p))

    limit = min(MAX_STEP, _MAX_EXPONENT / p)
    downhill = -np.sign(slope(0.0))
    if downhill * slope(downhill * limit) <= 0:
        return float(downhill * limit)
    return brentq(slope, 0, downhill * limit, xtol=1e-14)


class Stump(NamedTuple):
    """The rule ``X[:, column] > threshold``."""

    column: int
    threshold: float
    edge: float  # how fast the loss falls as the rule's weight grows; from -1 to 1


class StumpSearch:
    """Every candidate stump, with the cells of X binned once between their thresholds."""

    def __init__(self, X: Any, max_bins: int | None) -> None:
        """Take X as ``by_columns`` returns it."""
        n_rows, n_columns = X.shape
        if sparse.issparse(X):
            values, ends = X.data, X.indptr
        else:
            values, ends = X.ravel(order="F"), np.arange(n_columns + 1) * n_rows
        bins = np.empty(len(values), dtype=np.int32 if len(values) < 2**30 else np.int64)
        self.columns = np.flatnonzero(np.diff(ends))
        thresholds, firsts, zeros = [], [0], []
        for start, stop in zip(ends[self.columns], ends[self.columns + 1], strict=True):
            stored = values[start:stop]
            cuts = _thresholds(stored if len(stored) == n_rows else np.append(stored, 0), max_bins)
            bins[start:stop] = firsts[-1] + cuts.searchsorted(stored)
            zeros.append(firsts[-1] + cuts.searchsorted(0))
            firsts.append(firsts[-1] + len(cuts))
            thresholds.append(cuts)
        self.thresholds = np.concatenate([*thresholds, [np.inf]])
        self.firsts, self.zeros = np.array(firsts[:-1], np.intp), np.array(zeros, np.intp)
        self.members = _members(X, bins, len(self.thresholds))

    def best(self, gradient: Floats) -> Stump | None:
        """Return the stump of largest edge, given a gradient by row that sums to zero."""
        sums = self.members @ gradient
        # Each column's bins must sum to zero: what is lacking belongs to its unstored zeros.
        sums[self.zeros] -= np.add.reduceat(sums, self.firsts)
        edges = np.cumsum(sums)  # back at zero after each column, so one pass serves all
        sizes = self._sizes(edges)
        self.chosen = best = np.argmax(sizes >= sizes.max() - _ROUNDING)
        if sizes[best] < 1000 * _ROUNDING:
            return None
        column = self.columns[self.firsts.searchsorted(best, side="right") - 1]
        return Stump(int(column), float(self.thresholds[best]), float(edges[best]))

    def take(self, step: float) -> float:
        """Return the weight that the stump just chosen gets, given the best step along it."""
        return step

    def _sizes(self, edges: Floats) -> Floats:
        return np.abs(edges)


class MonotoneSearch(StumpSearch):
    """A search in which each stump's weights, summed over the rounds, keep its column's sign.

    A round may take back weight that earlier ones gave. Otherwise the first steps, which are
    too large once other stumps have joined, could never be corrected.
    """

    def __init__(self, X: Any, max_bins: int | None, signs: Ints) -> None:
        super().__init__(X, max_bins)
        n_bins = np.diff(self.firsts, append=len(self.thresholds))
        self.signs = np.repeat(signs[self.columns], n_bins) if len(n_bins) else np.zeros(1)
        self.totals = np.zeros(len(self.thresholds))

    def take(self, step: float) -> float:
        # Were sums rounded, a weight given and taken back could leave a trace of the wrong sign.
        step, total = round(step / _GRID) * _GRID, float(self.totals[self.chosen])
        if self.signs[self.chosen] * (total + step) < 0:
            step = -total
        self.totals[self.chosen] += step
        return step

    def _sizes(self, edges: Floats) -> Floats:
        return np.abs(edges) * ((self.signs * edges >= 0) | (self.totals != 0))


def by_columns(X: Any) -> Any:
    """Return the matrix in a layout whose columns are quick to read."""
    if not sparse.issparse(X):
        return np.asfortranarray(X)
    X = sparse.csc_array(X)
    X.sum_duplicates()
    return X


def fires(X: Any, column: int, threshold: float) -> NDArray[np.bool_]:
    """Mark the rows above a stump's threshold."""
    values = X[:, [column]].toarray()[:, 0] if sparse.issparse(X) else X[:, column]
    return values > threshold


def _thresholds(values: Floats, max_bins: int | None) -> Floats:
    """The upper end of each bin. Bins hold equally many distinct values, so repeats move none."""
    distinct = np.unique(values)
    n_bins = min(len(distinct), max_bins or len(distinct))
    firsts = np.arange(1, n_bins) * len(distinct) // n_bins
    low, high = distinct[firsts - 1], distinct[firsts]
    middle = low / 2 + high / 2
    return np.append(np.where(middle < high, middle, low), np.inf)  # it can round up to `high`


def _members(X: Any, bins: NDArray[Any], n_bins: int) -> Any:
    """A 0/1 matrix of bins by rows, stored row after row so that a product reads it in order."""
    if sparse.issparse(X):
        by_row = sparse.csc_array((bins, X.indices, X.indptr), shape=X.shape).tocsr()
        bins, ends = by_row.data, by_row.indptr
    else:
        bins = bins.reshape(X.shape, order="F").ravel()
        ends = np.arange(0, len(bins) + 1, X.shape[1], dtype=bins.dtype)
    return sparse.csc_array((np.ones(len(bins)), bins, ends), shape=(n_bins, X.shape[0]))


class StumpRanker(MonotoneRanker):
    """A ranker that adds, each round, the stump along which its loss falls fastest."""

    n_rounds: int
    max_bins: int | None

    def _power(self) -> float:
        return 1.0

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from ordered classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels, of any number of classes.
        groups : array-like of shape (n_rows,), optional
            One query id a row, in any order. Only pairs within a group count.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        X, codes, weights, ids, _ = self._read(X, y, sample_weight, groups)
        cells = Cells(codes, weights, ids)
        features = self._fit_condensed(Data(self._with_order(X), codes, weights, ids), False)
        return self._boost(by_columns(features[cells.rows]), ClassLoss(cells, self._power()))

    def _boost(self, X: Any, loss: ClassLoss | PairLoss) -> Self:
        n_rounds = check_count(self.n_rounds, "n_rounds")
        max_bins = None if self.max_bins is None else check_count(self.max_bins, "max_bins", 2)
        signs, scores = self._signs(), np.zeros(X.shape[0])
        search = StumpSearch(X, max_bins) if signs is None else MonotoneSearch(X, max_bins, signs)
        log_start, gradient = loss.move_to(scores)
        stumps: list[tuple[int, float, float, float]] = []
        log_losses = []
        while len(stumps) < n_rounds and (stump := search.best(gradient)):
            fired = fires(X, stump.column, stump.threshold)
            weight = search.take(loss.step(fired))
            scores += weight * fired
            log_loss, gradient = loss.move_to(scores)
            stumps.append((*stump, weight))
            log_losses.append(log_loss)
        self.loss_ = np.exp(np.array(log_losses) - log_start)
        self.stumps_ = self._describe(stumps)
        return self

    def _describe(self, stumps: list[tuple[int, float, float, float]]) -> pd.DataFrame:
        table = pd.DataFrame(stumps, columns=list(_RECORD)).astype(_RECORD)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        table.insert(0, "feature", self.encoder_.get_feature_names_out(names)[table["column"]])
        return table

    def predict(self, X: Any) -> Floats:
        """Return one score a row; a higher score means a higher class."""
        features = by_columns(self._features(X))
        return sum(self._terms(features), np.zeros(features.shape[0]))

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Yield the scores after each round, to follow any measure or to choose ``n_rounds``."""
        features = by_columns(self._features(X))
        scores = np.zeros(features.shape[0])
        for term in self._terms(features):
            scores = scores + term
            yield scores

    def _terms(self, X: Any) -> Iterator[Floats]:
        for stump in self.stumps_.itertuples():
            yield stump.weight * fires(X, stump.column, stump.threshold)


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
        columns hold numbers, flags, dates or ordered Categoricals. A missing cell is scored like
        some value of its column.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.

    Attributes
    ----------
    stumps_ : DataFrame
        One row a round. Rows whose ``feature`` (encoded column number ``column``) is above
        ``threshold`` gain ``weight``, the best step up to a size of 4. The ``edge`` is the share
        of the loss on pairs that the stump orders rightly, less that on pairs that it reverses.
        An ordered Categorical that ``monotone`` names is numbered from 0.
    loss_ : ndarray
        The training loss after each round; it is 1 before the first. It bounds the misranking
        loss, which needs a sort and can be had from ``staged_predict``.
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
        monotone: Mapping[Any, int] | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.max_bins = max_bins
        self.monotone = monotone
        self.classes = classes

    @atomic
    def fit_pairs(self, X: Any, pairs: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from stated preferences, with no classes.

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
        loss = PairLoss(*self._read_pairs(X, pairs, sample_weight))
        features = by_columns(self._fit_features(self._with_order(X), None, standardize=False))
        return self._boost(features, loss)

    @property
    def bound_(self) -> Floats:
        """The bound on ``loss_`` after each round."""
        edges = np.abs(self.stumps_["edge"].to_numpy())
        steps = np.arctanh(np.minimum(edges, np.tanh(MAX_STEP)))
        steps = np.minimum(steps, np.abs(self.stumps_["weight"].to_numpy()))
        return np.cumprod(np.cosh(steps) - edges * np.sinh(steps))


class PNormPush(StumpRanker):
    """RankBoost with a price that grows with how high a low row stands.

    A row's height is the sum of ``exp(f(row) - f(x_high))`` over the rows of higher classes in
    its group. The objective is the sum of ``height**p`` over the rows, so p = 1 is RankBoost's
    and a large p cares mostly for the worst-placed rows. With many classes those are mostly
    rows of the lowest, which have the most rows above them. All sums are kept as logarithms.

    Parameters
    ----------
    p : float, default=4
        The strength of the push, at least 1. A larger p takes smaller steps and so needs more
        rounds, and gives more say to a wrongly labelled low row.
    n_rounds : int, default=100
        The number of stumps. There are fewer only if no stump lowers the loss any more.
    max_bins : int or None, default=1024
        A column with more distinct values is cut into this many bins, and only thresholds
        between bins are tried. None tries every threshold.
    monotone : dict, optional
        Columns in which the score may only rise (1) or only fall (-1), all else being equal, such
        as ``{"debt": -1, "income": 1}``. The keys are names, or positions if X is an array. The
        columns hold numbers, flags, dates or ordered Categoricals. A missing cell is scored like
        some value of its column.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.

    Attributes
    ----------
    stumps_ : DataFrame
        One row a round, as in :class:`RankBoost`.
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
        monotone: Mapping[Any, int] | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        self.p = p
        self.n_rounds = n_rounds
        self.max_bins = max_bins
        self.monotone = monotone
        self.classes = classes

    def _power(self) -> float:
        if check_positive(self.p, "p") < 1:
            raise ValueError(f"p must be at least 1, which is RankBoost; got {self.p!r}.")
        return float(self.p)
