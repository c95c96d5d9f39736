"""Ranking in two passes: a cheap one over every row, and a costly one over the top."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_groups
from mprank._core.counting import pairs_by_group
from mprank._core.diagnostics import InputWarning
from mprank._core.sorting import run_starts
from mprank._core.tables import count_rows, take_rows
from mprank._core.wrapping import (
    clone_estimator,
    fit_model,
    intersect_tags,
    ranking_scores,
    takes_queries,
)
from mprank._encoding import MatrixLike
from mprank.rankers._base import Ranker, atomic
from mprank.rankers._boosting import RankBoost
from mprank.rankers._listwise import ListwiseRanker


class Reranker(Ranker):
    """A cheap first pass picks the top of each list, and a costly ranker reorders that alone.

    The cut-off applies to the rows that are passed together, so a row's score depends on the
    rest of its list: predict whole lists at once, with their ``groups``. Pipelines and
    cross-validation pass no groups to ``predict`` or ``score`` unless metadata routing is set up.

    Parameters
    ----------
    first : estimator, optional
        Scores every row. The default is :class:`ListwiseRanker`. Either pass may be a ranker, a
        regressor, or a classifier (read as its expected class). Each gets X untouched, the class
        indices as y, and the queries if its ``fit`` takes them, as those of LightGBM's,
        XGBoost's and CatBoost's rankers do.
    second : estimator, optional
        Learns from, and later scores, only the rows that pass the cut-off. The default is
        :class:`RankBoost`.
    cutoff : int or float, default=0.25
        How many rows of each list pass: a whole number is a count, and a float is a share, rounded
        up. Rows tied with the last one also pass, so row order never matters.
    classes : array-like, optional
        The classes, lowest first; by default those that either pass states, if any.

    Attributes
    ----------
    first_ : estimator
    second_ : estimator or None
        None, with a warning from ``fit``, if the rows that passed held no pair to learn from. The
        order of the first pass is then kept.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.

    Examples
    --------
    The classes rise with x, except at the very top, which a straight line cannot follow.

    >>> from mprank import Reranker
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 1, 2, 4, 3]
    >>> model = Reranker(cutoff=3).fit(X, y)
    >>> model.shortlist(X)
    array([False, False, False,  True,  True,  True])
    >>> model.predict(X)
    array([-6., -5., -4., -3., -1., -2.])
    """

    _scores_whole_lists = True  # tells wrappers to pass the queries to predict

    def __init__(
        self,
        first: BaseEstimator | None = None,
        second: BaseEstimator | None = None,
        *,
        cutoff: float = 0.25,
        classes: ArrayLike | None = None,
    ) -> None:
        self.first = first
        self.second = second
        self.cutoff = cutoff
        self.classes = classes

    @atomic
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the first pass on all rows, and the second on the rows that it ranks highest.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        groups : array-like of shape (n_rows,), optional
            One query id per row, in any order. Without it all rows are one list.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows, so a row of weight 2 takes two places above the cut-off.

        Returns
        -------
        self
        """
        first = clone_estimator(ListwiseRanker() if self.first is None else self.first, "first")
        second = clone_estimator(RankBoost() if self.second is None else self.second, "second")
        data = self._validate_fit_data(X, y, sample_weight, groups, wraps=(self.first, self.second))
        _check_cutoff(self.cutoff)
        self._validate_X(data.X, reset=True)
        self.first_ = fit_model(first, data)

        scores = ranking_scores(self.first_, data.X, data.groups).astype(float)
        shortlisted = _within_cutoff(scores, data.groups, self.cutoff, data.weights)
        top = data.take(np.flatnonzero(shortlisted))
        if top.groups is not None and takes_queries(second):
            lists = top.groups
        else:
            lists = np.zeros_like(top.y)
        if pairs_by_group(top.y, np.ones(len(lists)), lists).any():
            self.second_ = fit_model(second, top)
        else:
            self.second_ = None
            warnings.warn(
                f"The rows above cutoff={self.cutoff} are of one class in each list, so the second "
                "pass has nothing to learn and the first pass's order stands. Raise cutoff.",
                InputWarning,
                stacklevel=2,
            )
        return self

    def shortlist(self, X: MatrixLike, groups: ArrayLike | None = None) -> NDArray[np.bool_]:
        """Return whether each row passes the cut-off. The others cannot reach the top."""
        _, group_ids, scores = self._first_pass(X, groups)
        return _within_cutoff(scores, group_ids, self.cutoff)

    def predict(self, X: MatrixLike, groups: ArrayLike | None = None) -> Floats:
        """Return minus each row's rank in its list: -1 for the best, and equal for ties.

        The two passes score on different scales, so only the order is kept: the shortlist in the
        second pass's order, then the rest in the first's. Ranks are comparable only within a group.
        """
        X, group_ids, scores = self._first_pass(X, groups)
        shortlisted = _within_cutoff(scores, group_ids, self.cutoff)
        if self.second_ is not None:
            top = np.flatnonzero(shortlisted)
            scores[top] = ranking_scores(self.second_, take_rows(X, top), take_rows(group_ids, top))
        return -_dense_ranks(scores, shortlisted, group_ids)

    def _first_pass(
        self, X: MatrixLike, groups: ArrayLike | None
    ) -> tuple[MatrixLike, Ints | None, Floats]:
        """Return the checked rows, their group ids, and the first pass's scores."""
        X = self._validate_X(X, reset=False)
        group_ids = check_groups(groups, count_rows(X))
        return X, group_ids, ranking_scores(self.first_, X, group_ids).astype(float)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "second_")

    def __sklearn_tags__(self) -> Tags:
        return intersect_tags(super().__sklearn_tags__(), self.first, self.second)


def _check_cutoff(cutoff: object) -> None:
    if isinstance(cutoff, Integral):
        check_count(cutoff, "cutoff")
    elif not (isinstance(cutoff, Real) and 0 < float(cutoff) <= 1):
        raise ValueError(
            f"cutoff must be a whole number of rows, or a share in (0, 1]; got {cutoff!r}."
        )


def _within_cutoff(
    scores: Floats, groups: Ints | None, cutoff: float, weights: Floats | None = None
) -> NDArray[np.bool_]:
    """Return whether each row has fewer than ``cutoff`` rows strictly above it in its list."""
    _check_cutoff(cutoff)
    groups = np.zeros(len(scores), np.intp) if groups is None else groups
    weights = np.ones(len(scores)) if weights is None else weights
    order = np.lexsort((-scores, groups))
    starts_list = run_starts(groups[order])
    starts_tie = starts_list | run_starts(scores[order])
    preceding = np.append(0, np.cumsum(weights[order])[:-1])
    weight_above = np.empty(len(scores))
    weight_above[order] = _first_of_run(preceding, starts_tie) - _first_of_run(
        preceding, starts_list
    )

    is_count = isinstance(cutoff, Integral)
    limit = cutoff if is_count else cutoff * np.bincount(groups, weights)[groups]
    # The tolerance is needed because 0.07 * 100 is above 7 in floating point.
    return (weight_above < limit * (1 - 1e-12)) & (weights > 0)


def _dense_ranks(scores: Floats, shortlisted: NDArray[np.bool_], groups: Ints | None) -> Floats:
    """Rank each list from 1, shortlisted rows first and then by score. Ties share a rank."""
    groups = np.zeros(len(scores), np.intp) if groups is None else groups
    order = np.lexsort((-scores, ~shortlisted, groups))
    n_distinct = np.cumsum(run_starts(scores[order]) | run_starts(shortlisted[order]))
    ranks = np.empty(len(scores))
    ranks[order] = n_distinct - _first_of_run(n_distinct, run_starts(groups[order])) + 1
    return ranks


def _first_of_run(values: np.ndarray, starts: NDArray[np.bool_]) -> np.ndarray:
    """Repeat the value at the start of each run over the whole run."""
    return values[starts][np.cumsum(starts) - 1]
