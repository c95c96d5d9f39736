"""From any ranker to an ordinal classifier: the cheapest thresholds (section 2.5), and chances."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from mprank._core import Floats, Ints
from mprank._core.checks import check_count
from mprank._core.copies import observation_ids
from mprank._core.folds import (
    Split,
    assign_folds,
    cross_fit,
    finite_scores,
    independent_units,
    splits_from_folds,
)
from mprank._core.tables import as_rows
from mprank._core.wrapping import Data, clone_estimator, intersect_tags, predictions
from mprank.rankers._base import MAX_CLASSES, OrdinalClassifier, atomic
from mprank.rankers._calibration import Calibration, calibrate, match_ranks
from mprank.rankers._decomposition import FrankHallRanker

_BLEND_FOLDS = 5


class ThresholdClassifier(OrdinalClassifier):
    """Cut a ranker's scores into classes, at the thresholds that cost least on held-out rows.

    No other thresholds cost less on the out-of-fold scores. Each fold's scores are first shifted
    and stretched to the scale of the final ranker, which is fitted on all rows.

    The same held-out rows calibrate the probabilities. The probability of lying above each cut
    is a blend of an isotonic regression on the held-out scores and a proportional-odds fit on
    their ranks, in the shares that predict held-out rows best. A stated class that has no held-out
    row has probability 0. ``predict`` gives the cheapest class under ``cost``, which need not be
    the most probable.

    The calibration uses only the order of the scores. Their scale can matter to the thresholds:
    scores that span many powers of ten are better given as logarithms.

    Parameters
    ----------
    estimator : estimator, optional
        Any ranker or regressor, or a classifier, which is read as its expected class. It gets
        ``X`` untouched, and class indices as ``y``. The default is ``FrankHallRanker()``.
    cost : {"absolute", "zero_one"} or array-like of shape (n_classes, n_classes)
        What a prediction costs: the number of classes by which it misses (the default), one for
        any miss, or ``cost[true][predicted]`` with the classes lowest first.
    cv : int, splitter, iterable of (train, test) or None, default=5
        A number gives stratified folds that keep exact copies of a row together, and a class may
        have fewer rows than that. None uses the scores of the training rows, which suits a
        ``FrozenEstimator`` fitted on other rows.
    classes : array-like, optional
        The classes, lowest first; by default the estimator's own ``classes``, if it states them.
    n_jobs : int, optional
        How many folds to fit at once; -1 uses every core.
    random_state : int, default=0
        Seeds the folds.

    Attributes
    ----------
    estimator_ : estimator
        The ranker, fitted on all rows.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In rising order; a score on a threshold goes up. A class that is never worth predicting
        lies between two equal thresholds, or beyond an infinite one.
    cost_ : float
        The mean cost on the scores that chose the thresholds, and so a little optimistic.
    classes_ : ndarray of shape (n_classes,)
        Sorted by number or by alphabet, like the columns of ``predict_proba``.
    ordered_classes_ : ndarray of shape (n_classes,)
        Lowest first, like the columns of ``class_probabilities``.

    References
    ----------
    Henzi, Ziegel and Gneiting (2021). Isotonic distributional regression. Journal of the Royal
    Statistical Society B 83(5), 963-993.

    Examples
    --------
    >>> from mprank import ThresholdClassifier
    >>> X, y = [[x] for x in range(12)], ["low"] * 4 + ["mid"] * 4 + ["high"] * 4
    >>> grader = ThresholdClassifier(classes=["low", "mid", "high"]).fit(X, y)
    >>> grader.predict([[0], [5.5], [11]])
    array(['low', 'mid', 'high'], dtype=object)
    >>> grader.class_probabilities([[4]]).round(1)
       low  mid  high
    0  0.3  0.7   0.0
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cost: str | ArrayLike = "absolute",
        cv: Any = 5,
        classes: ArrayLike | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.cost = cost
        self.cv = cv
        self.classes = classes
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit the ranker on all rows, and the thresholds and chances on out-of-fold scores.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows, with the copies of a row kept in one fold.
        clusters : array-like of shape (n_rows,), optional
            One id a row, for rows that are not independent, such as one patient's. They stay in
            one fold; a splitter given as ``cv`` gets them as its groups.

        Returns
        -------
        self
        """
        ranker = clone_estimator(FrankHallRanker() if self.estimator is None else self.estimator)
        data = self._read(
            X, y, sample_weight, clusters=clusters, max_classes=MAX_CLASSES, wraps=(self.estimator,)
        )
        return self._fit(ranker, data)

    def _fit(self, ranker: Any, data: Data, fitted: bool = False) -> Self:
        costs, codes = _cost_matrix(self.cost, self.ordered_classes_), data.y
        self._check_columns(data.X, reset=True)
        counts = np.ones(len(codes)) if data.weights is None else data.weights
        splits = self._splits(data, np.flatnonzero(counts))
        self.estimator_, held_out = cross_fit(ranker, data, splits, self.n_jobs, fitted)
        aligned, rows, scores = held_out
        self._cuts_predictions = False  # True only in files saved by 0.1; see migrations.py
        used = counts[rows] > 0
        rows, scores = rows[used], scores[used]
        self.thresholds_ = cheapest_thresholds(scores, costs[codes[rows]] * counts[rows, None])
        predicted = np.searchsorted(self.thresholds_, scores, side="right")
        self.cost_ = float(np.average(costs[codes[rows], predicted], weights=counts[rows]))
        if splits:
            scores = self._matched_scores([a.model for a in aligned], splits, data.X, counts)[used]
        if len(splits) > 1:  # many small folds are merged, since each costs an isotonic fit
            sizes = [len(test) for _, test in splits]
            folds = np.repeat(np.arange(len(splits)) % _BLEND_FOLDS, sizes)[used]
        else:
            folds = _folds(data, rows, _BLEND_FOLDS, self.random_state)
        self._calibration: Calibration | None = calibrate(
            scores, codes[rows], counts[rows], folds, len(self.ordered_classes_)
        )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row, as the user's own label."""
        X = as_rows(X)
        self._check_columns(X, reset=False)
        scores = (predictions if self._cuts_predictions else finite_scores)(self.estimator_, X)
        return self.ordered_classes_[np.searchsorted(self.thresholds_, scores, side="right")]

    def _is_calibrated(self) -> bool:
        """False only if saved by 0.1. A wrapper must then still rank by ``predict``."""
        return getattr(self, "_calibration", True) is not None

    predict_proba = available_if(_is_calibrated)(OrdinalClassifier.predict_proba)

    def _probabilities(self, X: Any) -> Floats:
        X = as_rows(X)
        self._check_columns(X, reset=False)
        if self._calibration is None:
            raise ValueError(
                "This ThresholdClassifier was saved by mprank 0.1, which kept no calibration. "
                "predict works as before; fit it again to get probabilities."
            )
        return self._calibration.at(finite_scores(self.estimator_, X))

    def _matched_scores(
        self, models: list[Any], splits: list[Split], X: Any, counts: Floats
    ) -> Floats:
        """Held-out scores on the final scale, by rank: one wild score upsets a mean and spread."""
        final, matched = finite_scores(self.estimator_, X), []
        for model, (train, test) in zip(models, splits, strict=True):
            own, seen = finite_scores(model, X), np.flatnonzero(counts)
            if model is not self.estimator_:
                seen = np.intersect1d(seen, np.arange(len(counts))[train])
            matched.append(match_ranks(own[test], own[seen], final[seen], counts[seen]))
        return np.concatenate(matched)

    def _splits(self, data: Data, used: Ints) -> list[Split]:
        if self.cv is None:
            return []
        if not isinstance(self.cv, Integral):
            return list(check_cv(self.cv).split(data.X, data.y, data.clusters))
        n_folds, folds = check_count(self.cv, "cv", least=2), np.full(len(data.y), -1)
        if data.clusters is not None and not np.ptp(data.clusters[used]):
            raise ValueError("clusters holds only one id, so no row can be held out.")
        folds[used] = _folds(data, used, n_folds, self.random_state)
        return splits_from_folds(folds)

    def __sklearn_tags__(self) -> Tags:
        return intersect_tags(super().__sklearn_tags__(), self.estimator)


def calibrate_fitted_ranker(fitted: Any, data: Data, cv: int) -> ThresholdClassifier:
    """A classifier from a ranker that is already fitted on these rows, and is not fitted again."""
    grader = ThresholdClassifier(fitted, cv=cv)
    read = grader._read(data.X, data.y, data.weights, clusters=data.clusters)
    return grader._fit(fitted, read, fitted=True)


def _folds(data: Data, rows: Ints, n_folds: int, seed: int | None) -> Ints:
    data = data.take(rows)
    units = independent_units(data.clusters, observation_ids(data))
    return assign_folds(data.y, n_folds, seed, units)


def cheapest_thresholds(scores: Floats, costs: Floats) -> Floats:
    """The ordered thresholds of least total cost; ``costs[r, k]`` is that of class k for row r."""
    values, group = np.unique(scores, return_inverse=True)  # tied rows share a class
    best, gains = None, []
    for column in costs.T:
        # alone[g]: the cost of giving this class to all of the g lowest values.
        alone = np.r_[0, np.bincount(group, column).cumsum()]
        if best is None:
            best = alone
        else:
            gains.append(best - alone)  # from leaving the g lowest values to the classes below
            best = alone + np.minimum.accumulate(gains[-1])
    cuts = [len(values)]
    for gain in reversed(gains):
        cuts.append(int(gain[: cuts[-1] + 1].argmin()))
    return _gaps(values)[cuts[:0:-1]]


def _gaps(values: Floats) -> Floats:
    """A threshold below all the values, between each two, and above all."""
    middle = values[:-1] / 2 + values[1:] / 2
    return np.r_[-np.inf, np.where(middle > values[:-1], middle, values[1:]), np.inf]


def _cost_matrix(cost: Any, classes: NDArray[Any]) -> Floats:
    m = len(classes)
    distance = np.abs(np.subtract.outer(np.arange(m), np.arange(m))).astype(float)
    if isinstance(cost, str) and cost in ("absolute", "zero_one"):
        return distance if cost == "absolute" else np.minimum(distance, 1)
    if isinstance(cost, pd.DataFrame) and set(cost.index) == set(cost.columns) == set(classes):
        cost = cost.reindex(index=classes, columns=classes)
    try:
        matrix = np.asarray(cost, dtype=float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (m, m) or not np.isfinite(matrix).all():
        raise ValueError(
            f"cost must be 'absolute', 'zero_one' or a {m} by {m} matrix of finite numbers, "
            f"cost[true][predicted], for the classes {classes.tolist()}; got {cost!r}."
        )
    return matrix
