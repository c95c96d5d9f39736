"""One direction and ordered thresholds, fitted together."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit, logit
from sklearn.utils.metaestimators import available_if

from mprank._core import Floats, Ints
from mprank._core.checks import check_positive
from mprank.rankers._base import MAX_CLASSES, atomic
from mprank.rankers._linear import LinearRanker, descend, even_basis


class ThresholdModel(LinearRanker):
    """A linear ranker whose ``thresholds_`` cut the scores into classes."""

    thresholds_: Floats

    def predict_class(self, X: Any) -> NDArray[Any]:
        """Return each row's class, as the user's own label. A score on a threshold goes up."""
        scores = self.predict(X)
        return self.classes_[np.searchsorted(self.thresholds_, scores, side="right")]


class ThresholdRanker(ThresholdModel):
    """A linear score with one threshold between each two neighbouring classes.

    The objective is ``|w|**2 / 2 + C * sum(loss)`` over the rows; thresholds are not penalised.

    The score is linear in the encoded columns. By default a column with a heavy tail is replaced
    by its quantiles, so the score is monotone in that column but not linear. For the textbook
    model on the columns as they are, pass ``standardize=False``.

    Parameters
    ----------
    loss : {"proportional_odds", "all_thresholds"}, default="proportional_odds"
        The negative log-likelihood of ``P(class above k) = expit(score - thresholds_[k])``; or
        a hinge for each threshold that the score does not clear by 1 on the proper side.
    C : float, default=1.0
        The price of the loss. A large value, such as 1e10, removes the penalty.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-5
        Roughly the share by which the objective may exceed its minimum.
    max_iter : int, default=10000
        The most L-BFGS steps in all.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In rising order. A stated class with no row gets an empty interval.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The steps taken.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical Society B
    42(2), 109-142.

    Rennie and Srebro (2005). Loss functions for preference levels: regression with discrete ordered
    labels. IJCAI Workshop on Advances in Preference Handling, 180-186.

    Examples
    --------
    >>> from mprank import ThresholdRanker
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [1, 1, 3, 3, 5, 5]
    >>> ranker = ThresholdRanker(loss="all_thresholds", C=10, standardize=False).fit(X, y)
    >>> ranker.coef_.round(2), ranker.thresholds_.round(2)
    (array([2.]), array([5., 9.]))
    >>> ranker.predict_class([[0], [3.5], [7]])
    array([1, 3, 5])
    """

    def __init__(
        self,
        loss: str = "proportional_odds",
        *,
        C: float = 1.0,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-5,
        max_iter: int = 10_000,
    ) -> None:
        self.loss = loss
        self.C = C
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the direction and the thresholds.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        if self.loss not in tuple(_LOSSES):
            raise ValueError(f"loss must be one of {tuple(_LOSSES)}; got {self.loss!r}.")
        X, codes, weights, *_ = self._read(X, y, sample_weight, max_classes=MAX_CLASSES)
        weights = np.ones(len(codes)) if weights is None else weights
        features = self._fit_features(X, weights, self.standardize)
        if not weights.all():
            rows = np.flatnonzero(weights)
            features, codes, weights = features[rows], codes[rows], weights[rows]
        present, codes = np.unique(codes, return_inverse=True)
        loss = _LOSSES[self.loss](codes, weights / weights.sum())
        found = self._solve(features, loss, check_positive(self.C, "C") * weights.sum())
        present_below = np.searchsorted(present, np.arange(1, len(self.classes_)))
        self.thresholds_ = np.r_[-np.inf, found, np.inf][present_below]
        return self

    @available_if(lambda self: self.loss == "proportional_odds")
    def class_probabilities(self, X: Any) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first.

        Only proportional odds has this method.
        """
        scores = self.predict(X)
        at_most = expit(self.thresholds_ - scores[:, None])
        return self._probability_table(np.diff(at_most, axis=1, prepend=0, append=1), X)

    def _solve(self, X: Any, loss: _Loss, price: float) -> Floats:
        """Set ``coef_`` and return the thresholds between the classes that have rows."""
        # Centred scores keep the direction from fighting the thresholds. Sparse rows stay sparse.
        mean = loss.shares @ X
        X, shift = (X, mean) if sparse.issparse(X) else (X - mean, np.zeros_like(mean))
        basis, n_columns = even_basis(X, loss.shares, price), X.shape[1]

        def objective(point: Floats, width: float) -> tuple[float, Floats, float]:
            w = basis @ point[:n_columns]
            value, by_score, by_free, slack = loss(X @ w - shift @ w, point[n_columns:], width)
            value += w @ w / (2 * price)
            by_w = w / price + by_score @ X - by_score.sum() * shift
            # The logarithm makes L-BFGS's stopping rule relative, however small the objective.
            return np.log(value), np.r_[basis.T @ by_w, by_free] / value, slack / value

        start, widths = np.r_[np.zeros(n_columns), loss.start()], 10.0 ** -np.arange(9)
        found = descend(self, objective, start, widths=widths, ftol=loss.step_tolerance)
        point, self.n_iter_ = found.points[-1], found.n_iter
        self.coef_ = basis @ point[:n_columns]
        return loss.thresholds(point[n_columns:]) + mean @ self.coef_


class _Loss:
    """A mean loss of the scores and of free numbers that stand for the thresholds.

    A call returns its value, its gradients by both, and how much of it is owed to smoothing.
    """

    step_tolerance: float  # the gain, as a share of tol, below which a step ends the search

    def __init__(self, codes: Ints, shares: Floats) -> None:
        self.codes, self.shares = codes, shares
        self.prior = np.bincount(codes, shares)

    def start(self) -> Floats:
        below, above = self.prior.cumsum()[:-1], self.prior[::-1].cumsum()[-2::-1]
        return np.log(below / above)

    def thresholds(self, free: Floats) -> Floats:
        raise NotImplementedError

    def __call__(self, scores: Floats, free: Floats, width: float) -> tuple[Any, ...]:
        raise NotImplementedError


class _ProportionalOdds(_Loss):
    """The free numbers are the first threshold, and gaps that softplus keeps above zero."""

    step_tolerance = 1e-9

    def start(self) -> Floats:
        best = super().start()
        return np.r_[best[0], logit(-np.expm1(-np.diff(best).clip(1e-12, 30)))]

    def thresholds(self, free: Floats) -> Floats:
        return np.r_[free[0], np.logaddexp(0, free[1:])].cumsum()

    def __call__(self, scores: Floats, free: Floats, width: float) -> tuple[Any, ...]:
        # A class's chance is expit(upper - s) * expit(s - lower) * (1 - exp(-gap)), and the last
        # factor is expit(free). No two probabilities are subtracted, so no digits are lost.
        edges, inner = np.r_[-np.inf, self.thresholds(free), np.inf], self.prior[1:-1]
        over, under = scores - edges[self.codes + 1], edges[self.codes] - scores
        value = self.shares @ (np.logaddexp(0, over) + np.logaddexp(0, under))
        value += inner @ np.logaddexp(0, -free[1:])
        down, up = self.shares * expit(over), self.shares * expit(under)
        by_threshold = np.bincount(self.codes, up)[1:] - np.bincount(self.codes, down)[:-1]
        by_free = by_threshold[::-1].cumsum()[::-1]
        by_free[1:] = by_free[1:] * expit(free[1:]) - inner * expit(-free[1:])
        return value, down - up, by_free, 0.0


class _AllThresholds(_Loss):
    """The free numbers are the thresholds, since putting them in order never raises the loss."""

    step_tolerance = 1e-4

    def __init__(self, codes: Ints, shares: Floats) -> None:
        super().__init__(codes, shares)
        self.sides = np.where(codes > np.arange(len(self.prior) - 1)[:, None], 1.0, -1.0)

    def thresholds(self, free: Floats) -> Floats:
        return np.sort(free)

    def __call__(self, scores: Floats, free: Floats, width: float) -> tuple[Any, ...]:
        value, slack, by_score, by_free = 0.0, 0.0, np.zeros(len(scores)), np.empty(len(free))
        for k, side in enumerate(self.sides):
            shortfall = 1 - side * (scores - free[k])
            slope = np.clip(shortfall / width, 0, 1)
            pull = self.shares * slope
            value += pull @ shortfall - width / 2 * (pull @ slope)
            slack += width * (pull @ (1 - slope))  # the duality gap of the true hinge
            pull *= side
            by_score -= pull
            by_free[k] = pull.sum()
        return value, by_score, by_free, slack


_LOSSES = {"proportional_odds": _ProportionalOdds, "all_thresholds": _AllThresholds}
