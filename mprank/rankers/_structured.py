"""The structural SVM for ranking: its most violated constraints, and the cutting-plane method.

Every wrong order of a list is a constraint. The scores of the pairs that it reverses must differ,
in sum and over the number of all pairs, by at least its loss. The slack is the largest shortfall.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_positive
from mprank._core.counting import pairs_by_group
from mprank._core.sorting import run_starts, sort_scores, stable_order
from mprank.rankers._base import MAX_CLASSES, atomic
from mprank.rankers._linear import LinearRanker
from mprank.rankers._rank_svm import ClassPairs

_LOSSES = ("average_precision", "auc")
# How far from the best point towards the planes' minimum the next plane is taken.
_STEP = 0.1
_IDLE = 50  # rounds that a plane is kept without being used
_PLACES = 100_000  # weights are exact copies up to so many in all, or up to ten a row
_ROUNDING = 1e-12  # of a slack


class Constraint(NamedTuple):
    """One order of every list. At any scores, it falls short by ``loss - push @ scores``."""

    loss: float
    push: Floats  # the share of the pairs that a row wrongly loses, less those it wrongly wins


def worst_for_auc(pairs: ClassPairs, scores: Floats) -> Constraint:
    """Reverse each pair whose scores differ by less than 1: those that RankSVM's hinge charges."""
    hinge = pairs(scores, 1e-100)
    push = -hinge.gradient / pairs.count
    return Constraint(float(hinge.loss / pairs.count + push @ scores), push)


class _Side:
    """The relevant rows of all lists, or the other rows, as a run of places for each list.

    A row of whole weight fills that many places, as its copies would. Other weights share places,
    and a place has the mean score of what fills it.
    """

    def __init__(self, rows: Ints, lists: Ints, weights: Floats) -> None:
        self.rows, self.lists = rows, lists
        unit = max(1.0, weights.sum() / max(_PLACES, 10 * len(rows)))
        self.sizes = np.bincount(lists, np.ceil(weights / unit)).astype(np.intp)
        self.mass = np.bincount(lists, weights) / self.sizes  # of one place, by list
        self.spans = weights / self.mass[lists]  # the places that each row fills
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.list_at, self.rank_at = _runs(self.sizes)

    def arrange(self, scores: Floats) -> tuple[Ints, Floats]:
        """Sort each list from its highest score down. Give the order, and the score by place."""
        own = scores.take(self.rows)
        order = sort_scores(-own)[0]
        order = order.take(stable_order(self.lists.take(order)))
        spans = self.spans.take(order)
        totals = _running(spans * own.take(order))
        return order, np.diff(np.interp(np.arange(len(self.list_at) + 1), _running(spans), totals))

    def to_rows(self, order: Ints, by_place: Floats, n_rows: int) -> Floats:
        """Hand each place's value to the rows that fill it."""
        edges = _running(self.spans.take(order))
        totals = np.interp(edges, np.arange(len(by_place) + 1), _running(by_place))
        return np.bincount(self.rows.take(order), np.diff(totals), n_rows).astype(float)


class WorstForPrecision:
    """The most violated constraint for the mean, over lists, of one minus average precision.

    Each cut between two classes that occur in a query makes one list, whose relevant rows are
    those above the cut. The queries weigh the same, and so do the lists of a query.
    """

    def __init__(self, codes: Ints, weights: Floats, groups: Ints) -> None:
        order = stable_order(groups * (codes.max() + 1) + codes)
        order = order[weights[order] > 0]
        new_query = run_starts(groups[order])
        cuts = np.flatnonzero(run_starts(codes[order]) & ~new_query)
        query = np.cumsum(new_query)[cuts] - 1
        bounds = np.append(np.flatnonzero(new_query), len(order))

        def side(first: Ints, last: Ints) -> _Side:
            lists, offsets = _runs(last - first)
            rows = order[first[lists] + offsets]
            return _Side(rows, lists, weights[rows])

        self.high, self.low = side(cuts, bounds[query + 1]), side(bounds[query], cuts)
        n_lists = np.bincount(query)
        self.shares = 1 / (n_lists[query] * np.count_nonzero(n_lists))

    def __call__(self, scores: Floats) -> Constraint:
        high, low = self.high, self.low
        high_order, high_scores = high.arrange(scores)
        low_order, low_scores = low.arrange(scores)
        slots = self._interleave(high_scores, low_scores)
        passed = (high.starts + high.sizes)[low.list_at] - slots
        # Slots never fall from one place to the next, so a search counts those above each row.
        passing = slots.searchsorted(np.arange(len(high_scores)), "right")
        passing = np.minimum(passing - low.starts[high.list_at], low.sizes[high.list_at])
        hits = (high.rank_at + 1) * high.mass[high.list_at]
        misses = passing * low.mass[high.list_at]
        loss = (self.shares / high.sizes)[high.list_at] @ (misses / (hits + misses))
        pair = self.shares / (high.sizes * low.sizes)
        up = high.to_rows(high_order, passing * pair[high.list_at], len(scores))
        down = low.to_rows(low_order, passed * pair[low.list_at], len(scores))
        return Constraint(float(loss), up - down)

    def _interleave(self, high_scores: Floats, low_scores: Floats) -> Ints:
        """For each irrelevant place, the first relevant place that the worst order puts below it.

        Each can be chosen alone, and the choices never fall along a list. So settle the middle
        one, then the quarters between its choice and the ends, and so on: log n passes in all.
        """
        high, low, n = self.high, self.low, len(low_scores)
        first, last = high.starts[low.list_at], (high.starts + high.sizes)[low.list_at]
        ratio = (low.mass / high.mass)[low.list_at]
        worth = low.sizes[low.list_at] * ratio
        slots = np.full(2 * n + 1, len(high_scores))  # place j is at j + 1, between two bounds
        slots[0] = 0
        for bit in reversed(range(n.bit_length())):
            stride = 1 << bit
            j = np.arange(stride - 1, n, 2 * stride)
            slots[j + 1] = start = np.maximum(slots[j + 1 - stride], first[j])
            choices = np.minimum(slots[j + 1 + stride], last[j]) - start
            j, start, choices = j[choices > 0], start[choices > 0], choices[choices > 0]
            if len(j):
                run, offsets = _runs(choices)
                i, k = start[run] + offsets, j[run]
                hits = high.rank_at[i] + 1
                read = hits + low.rank_at[k] * ratio[k]
                # What the violation gains, times the number of pairs, if k passes i.
                gain = worth[k] * hits / (read * (read + ratio[k])) - high_scores[i] + low_scores[k]
                slots[j + 1] += _cheapest_prefix(gain, run, choices)
        return slots[1 : n + 1]


def _runs(sizes: Ints) -> tuple[Ints, Ints]:
    """For runs of these sizes laid end to end, each position's run and its offset in that run."""
    run = np.repeat(np.arange(len(sizes)), sizes)
    return run, np.arange(len(run)) - (np.cumsum(sizes) - sizes)[run]


def _running(values: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(values)])


def _cheapest_prefix(values: Floats, run: Ints, sizes: Ints) -> Ints:
    """For each run, the length of the prefix that has the least sum. It may be empty."""
    totals, starts = _running(values), np.cumsum(sizes) - sizes
    least = np.minimum.reduceat(totals[1:], starts)
    ends = np.flatnonzero(totals[1:] == least[run])
    return np.where(least < totals[starts], ends[ends.searchsorted(starts)] + 1 - starts, 0)


class _Planes:
    """The constraints found so far, as planes ``loss - normal @ w`` that lie under the slack."""

    def __init__(self, n_features: int, C: float) -> None:
        self.C = C
        # The right order is the first constraint: it keeps the slack from being negative.
        self.losses, self.normals = np.zeros(1), np.zeros((1, n_features))
        self.gram, self.mix, self.idle = np.zeros((1, 1)), np.ones(1), np.zeros(1)

    def add(self, loss: float, normal: Floats) -> None:
        """Take in a plane, and forget those that have long been of no use."""
        self.idle = np.where(self.mix > 0, 0, self.idle + 1)
        kept = self.idle < _IDLE
        self.normals = np.vstack([self.normals[kept], normal])
        gram = np.empty((len(self.normals),) * 2)
        gram[:-1, :-1] = self.gram[kept][:, kept]
        gram[-1] = gram[:, -1] = self.C * (self.normals @ normal)
        self.gram, self.losses = gram, np.append(self.losses[kept], loss)
        self.mix, self.idle = np.append(self.mix[kept], 0), np.append(self.idle[kept], 0)

    def minimum(self) -> tuple[Floats, float]:
        """The best ``w`` under these constraints alone, and a lower bound on the objective / C."""
        self.mix = _best_mix(self.gram, self.losses, self.mix)
        w = self.C * (self.mix @ self.normals)
        return w, float(self.mix @ self.losses - w @ w / (2 * self.C))


def _best_mix(gram: Floats, losses: Floats, mix: Floats) -> Floats:
    """The dual: maximise ``mix @ losses - mix @ gram @ mix / 2`` over shares that sum to 1.

    An active-set method, since it can start from the last round's answer, as SciPy's cannot.
    """
    mix, used = mix.copy(), np.flatnonzero(mix)
    for _ in range(len(mix)):
        shortfall = losses - gram @ mix
        worst = shortfall.argmax()
        if shortfall[worst] <= shortfall[used].max() + _ROUNDING / 10:
            break
        used = np.append(used, worst)
        while (target := _level_mix(gram[used][:, used], losses[used])).min() < 0:
            now, falling = mix[used], np.flatnonzero(target < 0)
            reach = now[falling] / (now - target)[falling]
            mix[used] = np.maximum(now + reach.min() * (target - now), 0)
            mix[used[falling[reach.argmin()]]] = 0
            used = np.delete(used, falling[reach.argmin()])
        mix[used] = target / target.sum()
    return mix


def _level_mix(gram: Floats, losses: Floats) -> Floats:
    """The shares, of any sign, at which these planes all fall short by the same amount."""
    system = np.ones((len(gram) + 1,) * 2)
    # The ridge keeps the system solvable when the planes outnumber the features.
    system[:-1, :-1], system[-1, -1] = gram + np.diag(1e-14 * (1 + gram.diagonal())), 0
    return np.linalg.solve(system, np.append(losses, 1))[:-1]


def cutting_planes(
    X: Any, worst: Callable[[Floats], Constraint], C: float, tol: float, max_iter: int
) -> tuple[Floats, int, bool]:
    """Minimise ``w @ w / 2 + C * slack``. Give ``w``, the rounds, and whether ``tol`` was met."""
    planes, w = _Planes(X.shape[1], C), np.zeros(X.shape[1])
    best, upper, lower = w, np.inf, 0.0  # the bounds are on the objective / C
    for n_iter in range(1, max_iter + 1):
        loss, push = worst(X @ w)
        normal = push @ X
        if (value := w @ w / (2 * C) + loss - normal @ w) <= upper:
            best, upper = w, value
        if n_iter == 1:
            at_zero = value
        # With a small C all that can be gained is little, so the gap must be small beside that.
        elif upper - lower <= tol * min(upper, at_zero - lower) + _ROUNDING:
            return best, n_iter, True
        planes.add(loss, normal)
        target, lower = planes.minimum()
        # The planes' minimum leaps about, and a plane that is taken near the best point says more.
        w = best + _STEP * (target - best)
    return best, max_iter, False


class StructuredRankSVM(LinearRanker):
    """A linear score that minimises a convex bound on the loss of whole lists.

    The objective is ``|w|**2 / 2 + C * slack``. The slack is the largest shortfall among
    exponentially many constraints, one for each order of the lists, and is never below the
    training loss. The cutting-plane method visits few of them, at O(n log n) each. It keeps
    a dense vector for each, so on very many columns :class:`RankSVM` is the lighter choice.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The price of the slack, which is a mean and not a sum. "auto" is the number of rows.
    loss : {"average_precision", "auc"}, default="average_precision"
        "average_precision" is one minus the mean AP of the queries. With more than two classes,
        a query's AP is the mean over the cuts between its classes, taking the rows above a cut as
        relevant; for one cut alone, pass a ``y`` such as ``grades >= 3``. "auc" is one minus the
        C-index, in which all pairs weigh the same. Its objective is that of :class:`RankSVM`
        with ``C / n_pairs``, and "auto" means the same in both.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-3
        Stop once the objective is proved to be this near its minimum, as a share both of itself
        and of all that can be gained over ``w = 0``.
    max_iter : int, default=5000
        The most rounds, each of which finds one constraint.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    C_ : float
        The value of C that was used.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The rounds taken.

    References
    ----------
    Joachims (2006). Training linear SVMs in linear time. KDD, 217-226.

    Yue, Finley, Radlinski and Joachims (2007). A support vector method for optimizing average
    precision. SIGIR, 271-278.

    Mohapatra, Rolínek, Jawahar, Kolmogorov and Kumar (2018). Efficient optimization for rank-based
    loss functions. CVPR.

    Examples
    --------
    >>> from mprank import StructuredRankSVM
    >>> from mprank.metrics import average_precision
    >>> X, y, query = [[7], [8], [9], [1], [2], [3]], [0, 0, 1, 0, 1, 2], list("aaabbb")
    >>> ranker = StructuredRankSVM().fit(X, y, groups=query)
    >>> average_precision(y, ranker.predict(X), groups=query)
    1.0
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        loss: str = "average_precision",
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-3,
        max_iter: int = 5_000,
    ) -> None:
        self.C = C
        self.loss = loss
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter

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
            Ordered labels. For average precision, time and memory grow with their number.
        groups : array-like of shape (n_rows,), optional
            One query id a row, in any order; without it all rows are one list. A query with only
            one class is left out of the loss.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows within their query. For average precision, weights that add
            up to more than 100,000 and more than ten a row do so only approximately.

        Returns
        -------
        self
        """
        if self.loss not in _LOSSES:
            raise ValueError(f"loss must be one of {_LOSSES}; got {self.loss!r}.")
        tol, max_iter = check_positive(self.tol, "tol"), check_count(self.max_iter, "max_iter")
        limit = None if self.loss == "auc" else MAX_CLASSES
        X, codes, weights, ids, _ = self._read(X, y, sample_weight, groups, max_classes=limit)
        weights = np.ones(len(codes)) if weights is None else weights
        C = weights.sum() if self.C == "auto" else self.C
        self.C_ = check_positive(C, "C, unless it is 'auto',")
        worst = self._search(codes, weights, np.zeros_like(codes) if ids is None else ids)
        features = self._fit_features(X, weights, self.standardize)
        if not sparse.issparse(features):
            features -= weights @ features / weights.sum()  # centred scores keep their digits
        self.coef_, self.n_iter_, met = cutting_planes(features, worst, self.C_, tol, max_iter)
        if not met:
            warnings.warn(
                f"StructuredRankSVM stopped after max_iter={max_iter} rounds. Raise it, lower C, "
                "or standardise the columns.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _search(self, codes: Ints, weights: Floats, ids: Ints) -> Callable[[Floats], Constraint]:
        if not pairs_by_group(codes, weights, ids).any():
            raise ValueError("No group holds two different classes, so there is no list to learn.")
        if self.loss == "auc":
            return partial(worst_for_auc, ClassPairs(codes, weights, ids))
        return WorstForPrecision(codes, weights, ids)
