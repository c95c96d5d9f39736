"""The baseline with no decomposition: one multiclass model, ranked by its expected class."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags

from mprank._core import Floats
from mprank._core.tables import as_rows
from mprank._core.wrapping import Data, clone_estimator, fit_model, intersect_tags
from mprank.rankers._base import MAX_CLASSES, Ranker, atomic


class ExpectedClassRanker(Ranker):
    """Rank by the expected class index under a multiclass model, as McRank does.

    The model is told nothing of the classes' order, which enters only through the expectation.

    Parameters
    ----------
    estimator : classifier, optional
        Any classifier with ``predict_proba``. It gets ``X`` untouched. The default is a
        regularised multinomial logistic regression after filling missing cells, encoding text and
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

    def __init__(self, estimator: Any = None, *, classes: ArrayLike | None = None) -> None:
        self.estimator = estimator
        self.classes = classes

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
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
        X, codes, weights, *_ = self._read(
            X, y, sample_weight, max_classes=MAX_CLASSES, wraps=(self.estimator,)
        )
        if self.estimator is None:
            model, X = LogisticRegression(max_iter=1000), self._fit_features(X, weights)
        else:
            model = clone_estimator(self.estimator)
            self._check_columns(X, reset=True)
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"estimator must be a classifier with predict_proba; got {self.estimator!r}. "
                "A regressor estimates the expected class by itself and needs no wrapper."
            )
        data = Data(X, codes, weights)
        data = data if weights is None else data.take(np.flatnonzero(weights))
        # Some libraries refuse labels with gaps, which a stated class with no row would leave.
        self._present, labels = np.unique(data.y, return_inverse=True)
        self.estimator_ = fit_model(model, data._replace(y=labels))
        return self

    def class_probabilities(self, X: Any) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first.

        A stated class that had no training row has probability 0.
        """
        return self._probability_table(self._probabilities(X), X)

    def _probabilities(self, X: Any) -> Floats:
        if self.estimator is None:
            X = self._features(X)
        else:
            X = as_rows(X)
            self._check_columns(X, reset=False)
        return self.estimator_.predict_proba(X) @ np.eye(len(self.classes_))[self._present]

    def predict(self, X: Any) -> Floats:
        """Return one score a row, the expected class index counted from 0."""
        return (self._probabilities(X) * np.arange(len(self.classes_))).sum(axis=1)

    def __sklearn_tags__(self) -> Tags:
        return intersect_tags(super().__sklearn_tags__(), self.estimator)
