"""The baseline without a decomposition: rank by the expected class of one multiclass model."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from mprank._core import Floats
from mprank._core.wrapping import fit_model
from mprank._encoding import MatrixLike
from mprank.rankers._base import MAX_CLASSES, BaseLearnerWrapper, Ranker, atomic


class ExpectedClassRanker(Ranker, BaseLearnerWrapper):
    """Rank by the expected class index under a multiclass model, as McRank does.

    The model treats the classes as unordered. Their order enters only through the expectation.

    Parameters
    ----------
    estimator : classifier, optional
        Any classifier with ``predict_proba``. It gets ``X`` untouched. The default is a regularised
        multinomial logistic regression after imputing missing values, encoding text and
        standardising.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    estimator_ : classifier
        The fitted model.

    References
    ----------
    Li, Wu and Burges (2007). McRank: learning to rank using multiple classification and gradient
    boosting. NIPS 20, 897-904.

    Examples
    --------
    >>> from mprank import ExpectedClassRanker
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 1, 1, 2, 2]
    >>> ExpectedClassRanker().fit(X, y).predict([[1], [3.5], [6]]).round(1)
    array([0.3, 1. , 1.7])
    """

    def __init__(
        self, estimator: BaseEstimator | None = None, *, classes: ArrayLike | None = None
    ) -> None:
        self.estimator = estimator
        self.classes = classes

    @atomic
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the multiclass model.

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
        data = self._validate_fit_data(
            X, y, sample_weight, max_classes=MAX_CLASSES, wraps=(self.estimator,)
        )
        model, X = self._prepare_fit(data.X, data.weights)
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"estimator must be a classifier with predict_proba; got {self.estimator!r}. "
                "A regressor estimates the expected class by itself and needs no wrapper."
            )
        data = data._replace(X=X)
        if data.weights is not None:
            data = data.take(np.flatnonzero(data.weights))
        # Some libraries need consecutive labels, and a stated class may have no rows.
        self._present_classes, labels = np.unique(data.y, return_inverse=True)
        self.estimator_ = fit_model(model, data._replace(y=labels))
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row, the expected class index counted from 0."""
        return (self._probabilities(X) * np.arange(len(self.classes_))).sum(axis=1)

    def class_probabilities(self, X: MatrixLike) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first.

        A stated class that had no training row has probability 0.
        """
        return self._probability_table(self._probabilities(X), X)

    def _probabilities(self, X: MatrixLike) -> Floats:
        X = self._prepare_predict(X)
        to_all_classes = np.eye(len(self.classes_))[self._present_classes]
        return self.estimator_.predict_proba(X) @ to_all_classes
