"""A linear score and ordered thresholds, fitted together."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.metaestimators import available_if

from mprank._core import Floats
from mprank._core.checks import check_positive
from mprank._encoding import Matrix, MatrixLike, is_sparse
from mprank.rankers._base import MAX_CLASSES, ThresholdModel, atomic, weights_or_ones
from mprank.rankers._linear import LinearRanker, minimize_lbfgs, preconditioner
from mprank.rankers._threshold_losses import AllThresholdsLoss, ProportionalOddsLoss, ThresholdLoss

_LOSSES = {"proportional_odds": ProportionalOddsLoss, "all_thresholds": AllThresholdsLoss}
_SMOOTHING_WIDTHS = 10.0 ** -np.arange(9)  # of the hinge, tried in turn


class ThresholdRanker(LinearRanker, ThresholdModel):
    """A linear score with one threshold between each two neighbouring classes.

    The objective is ``|w|**2 / 2 + C * sum(loss)`` over the rows; thresholds are not penalised.

    The score is linear in the encoded columns. By default a column with a heavy tail is replaced
    by its quantiles, so the score is monotone in that column but not linear. For the textbook
    model on the columns as they are, pass ``standardize=False``.

    Parameters
    ----------
    loss : {"proportional_odds", "all_thresholds"}, default="proportional_odds"
        The negative log-likelihood of ``P(class above k) = expit(score - thresholds_[k])``; or a
        hinge for each threshold that the score does not clear by 1 on the correct side.
    C : float, default=1.0
        The inverse strength of the regularisation. A large value, such as 1e10, removes the
        penalty.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-5
        Roughly the fraction by which the objective may exceed its minimum.
    max_iter : int, default=10000
        The maximum total number of L-BFGS iterations.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In increasing order. A stated class without training rows gets an empty interval.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The number of iterations run.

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
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the coefficients and the thresholds.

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
        data = self._validate_fit_data(X, y, sample_weight, max_classes=MAX_CLASSES)
        weights = weights_or_ones(data)
        features = self._fit_encoder(data.X, weights, self.standardize)
        codes = data.y
        if not weights.all():
            used = np.flatnonzero(weights)
            features, codes, weights = features[used], codes[used], weights[used]
        present_classes, codes = np.unique(codes, return_inverse=True)
        loss = _LOSSES[self.loss](codes, weights / weights.sum())
        thresholds = self._solve(features, loss, check_positive(self.C, "C") * weights.sum())
        self._set_thresholds(thresholds, present_classes)
        return self

    @available_if(lambda self: self.loss == "proportional_odds")
    def class_probabilities(self, X: MatrixLike) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first.

        Only proportional odds has this method.
        """
        scores = self.predict(X)
        at_most = expit(self.thresholds_ - scores[:, None])
        return self._probability_table(np.diff(at_most, axis=1, prepend=0, append=1), X)

    def _solve(self, X: Matrix, loss: ThresholdLoss, total_C: float) -> Floats:
        """Set ``coef_``, and return the thresholds between the classes that have rows."""
        # Centring decouples the coefficients from the thresholds. A sparse X must stay sparse, so
        # its mean is subtracted from the scores instead.
        mean = loss.weights @ X
        if is_sparse(X):
            offset = mean
        else:
            X = X - mean
            offset = np.zeros_like(mean)
        basis = preconditioner(X, loss.weights, total_C)
        n_features = X.shape[1]

        def objective(point: Floats, width: float) -> tuple[float, Floats, float]:
            coef = basis @ point[:n_features]
            scores = X @ coef - offset @ coef
            value, score_gradient, parameter_gradient, gap = loss(scores, point[n_features:], width)
            value += float(coef @ coef) / (2 * total_C)
            coef_gradient = coef / total_C + score_gradient @ X - score_gradient.sum() * offset
            gradient = np.r_[basis.T @ coef_gradient, parameter_gradient]
            # The logarithm makes L-BFGS's stopping rule relative, however small the objective.
            return np.log(value), gradient / value, gap / value

        start = np.r_[np.zeros(n_features), loss.initial_parameters()]
        result = minimize_lbfgs(self, objective, start, widths=_SMOOTHING_WIDTHS, ftol=loss.ftol)
        solution = result.solutions[-1]
        self.coef_ = basis @ solution[:n_features]
        self.n_iter_ = result.n_iter
        return loss.thresholds(solution[n_features:]) + mean @ self.coef_
