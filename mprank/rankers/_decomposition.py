"""Binary decompositions: Frank and Hall's, and learning by pairwise comparison (LPC)."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import gen_batches
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from mprank._core import Floats, Ints
from mprank._core.tables import as_rows, count_rows, take_rows
from mprank._core.wrapping import Data, decision_values, fit_model, positive_probability
from mprank._encoding import MatrixLike
from mprank.rankers._base import MAX_CLASSES, BaseLearnerWrapper, OrdinalClassifier, Ranker, atomic
from mprank.rankers._coupling import couple

_AGGREGATIONS = ("unweighted", "weighted", "coupled")
_MAX_BATCH_VOTES = 4_000_000  # in memory at once


class Decomposition(BaseLearnerWrapper):
    """Fits one binary classifier, called a member, for each row of a coding matrix.

    The coding matrix has a column for each class: 1 if the class is positive for that member, -1
    if it is negative, and 0 if the member is not trained on it.
    """

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        classes: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.classes = classes
        self.n_jobs = n_jobs

    def _coding_matrix(self, n_classes: int) -> NDArray[np.int8]:
        raise NotImplementedError

    @property
    def _n_classes(self) -> int:
        return len(self.ordered_classes_)

    @atomic
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a clone of the base learner on each binary problem.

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
        data = self._validate_fit_data(X, y, sample_weight, max_classes=MAX_CLASSES)
        class_totals = np.bincount(data.y, data.weights, minlength=self._n_classes)
        self.class_prior_ = class_totals / class_totals.sum()
        targets = (signs[data.y] for signs in self._coding_matrix(self._n_classes))
        self._fit_members(data.X, targets, data.weights)
        return self

    def _fit_members(
        self, X: MatrixLike, targets: Iterable[NDArray[np.int8]], weights: Floats | None
    ) -> None:
        """Fit a member on each target, which holds 1, -1 or 0 (left out) for each row."""
        learner, X = self._prepare_fit(X, weights)
        self.estimators_ = Parallel(n_jobs=self.n_jobs)(
            delayed(_fit_binary)(learner, X, target, weights) for target in targets
        )

    def reuse_members(self, fitted: Decomposition) -> Self:
        """Take over the binary classifiers of a fitted decomposition, instead of fitting again.

        The classifiers, the classes and the encoder are shared with ``fitted``, not copied. This
        estimator keeps its own parameters, such as ``aggregation``.

        Parameters
        ----------
        fitted : estimator
            A fitted ranker or classifier with the same coding matrix (both F&H, or both LPC) and
            the same base learner.

        Returns
        -------
        self

        Examples
        --------
        >>> from mprank import LPCClassifier, LPCRanker
        >>> ranker = LPCRanker().fit([[1], [2], [3], [4], [5], [6]], [1, 1, 3, 3, 5, 5])
        >>> LPCClassifier().reuse_members(ranker).predict([[0], [3.5], [7]])
        array([1, 3, 5])
        """
        check_is_fitted(fitted)
        name, fitted_name = type(self).__name__, type(fitted).__name__
        if not self._has_same_coding(fitted):
            raise ValueError(
                f"{name} cannot reuse the members of {fitted_name}, which solve other binary "
                "problems. Call fit instead."
            )
        if (self.estimator is None) != (fitted.estimator is None):
            raise ValueError(
                f"{name} has estimator={self.estimator!r}, but {fitted_name} was fitted with "
                f"estimator={fitted.estimator!r}. Give both the same base learner."
            )
        parameters = fitted.get_params(deep=False)
        for attribute, value in vars(fitted).items():
            if attribute not in parameters:
                setattr(self, attribute, value)
        return self

    def _has_same_coding(self, other: object) -> bool:
        if not isinstance(other, Decomposition):
            return False
        # A label ranker has LPC's coding matrix, but its labels have no order.
        if self.__sklearn_tags__().target_tags != other.__sklearn_tags__().target_tags:
            return False
        n_classes = other._n_classes
        return np.array_equal(self._coding_matrix(n_classes), other._coding_matrix(n_classes))

    def member_probabilities(self, X: MatrixLike) -> Floats:
        """Return each binary classifier's probability of its higher classes, one column each."""
        return self._member_outputs(positive_probability, X)

    def member_scores(self, X: MatrixLike) -> Floats:
        """Return each binary classifier's decision value, one column each.

        Use these to evaluate a single classifier: probabilities round to 0 or 1 and then tie.
        """
        return self._member_outputs(decision_values, X)

    def _member_outputs(
        self, output: Callable[[BaseEstimator, MatrixLike], Floats], X: MatrixLike
    ) -> Floats:
        X = self._prepare_predict(X)
        columns = [output(member, X) for member in self.estimators_]
        return np.stack(columns, axis=1, dtype=np.float64)


def _fit_binary(
    learner: BaseEstimator, X: MatrixLike, target: NDArray[np.int8], weights: Floats | None
) -> BaseEstimator:
    used = target != 0
    if weights is not None:
        used &= weights > 0
    data = Data(X, (target > 0).astype(np.intp), weights)
    if not used.all():
        data = data.take(np.flatnonzero(used))
    if data.y.all() or not data.y.any():
        # A stated class has no rows. Always predict the side that has rows, or 1/2 if neither has.
        probability = data.y.mean() if len(data.y) else 0.5
        prior = [1 - probability, probability]
        return DummyClassifier().fit([[0], [0]], [0, 1], sample_weight=prior)
    return fit_model(clone(learner), data)


class _FrankHall(Decomposition):
    def _coding_matrix(self, n_classes: int) -> NDArray[np.int8]:
        """Member i learns whether the class is above class i."""
        above = np.arange(n_classes) > np.arange(n_classes - 1)[:, None]
        return np.where(above, 1, -1).astype(np.int8)


class FrankHallRanker(Ranker, _FrankHall):
    """Rank by the sum of the probabilities of lying above each class (eq. 7).

    The score estimates the expected class index, counted from 0.

    Parameters
    ----------
    estimator : estimator, optional
        The base learner, which gets ``X`` untouched. Without ``predict_proba``, its decision value
        goes through the logistic function, and a regressor's output is clipped to [0, 1]. The
        default is a regularised logistic regression after imputing missing values, encoding text
        and standardising.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    n_jobs : int, optional
        How many binary classifiers to fit in parallel; -1 uses every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's share of the training rows.
    estimators_ : list of n_classes - 1 estimators
        The binary classifiers, or members. Member i estimates the probability of a class above
        ``classes_[i]``. Query them through ``member_probabilities`` and ``member_scores``, which
        encode ``X`` as in training.

    References
    ----------
    Frank and Hall (2001). A simple approach to ordinal classification. ECML, 145-156.

    Fürnkranz, Hüllermeier and Vanderlooy (2009). Binary decomposition methods for multipartite
    ranking. ECML PKDD, eq. 7.

    Examples
    --------
    >>> from mprank import FrankHallRanker
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 1, 1, 2, 2]
    >>> ranker = FrankHallRanker().fit(X, y)
    >>> ranker.predict([[1], [3.5], [6]]).round(1)
    array([0.4, 1. , 1.6])
    >>> ranker.score(X, y)
    1.0
    """

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row; a higher score means a higher class."""
        return self.member_probabilities(X).sum(axis=1)


class FrankHallClassifier(OrdinalClassifier, _FrankHall):
    """Predict the class with the largest difference of neighbouring members (eq. 6).

    The probabilities are those differences, clipped at zero and scaled to sum to 1.

    Parameters
    ----------
    estimator, classes, n_jobs
        As in :class:`FrankHallRanker`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted by number or by alphabet, like the columns of ``predict_proba``.
    ordered_classes_ : ndarray of shape (n_classes,)
        Lowest first, like the columns of ``class_probabilities``.
    class_prior_, estimators_
        As in :class:`FrankHallRanker`, in the order of ``ordered_classes_``.

    References
    ----------
    Frank and Hall (2001). A simple approach to ordinal classification. ECML, 145-156.

    Examples
    --------
    >>> from mprank import FrankHallClassifier
    >>> X, y = [[1], [2], [3], [4], [5], [6]], ["low", "low", "mid", "mid", "high", "high"]
    >>> FrankHallClassifier(classes=["low", "mid", "high"]).fit(X, y).predict([[0], [7]])
    array(['low', 'high'], dtype=object)
    """

    def _probabilities(self, X: MatrixLike) -> Floats:
        above = self.member_probabilities(X)
        # The members are fitted independently, so a difference can be negative.
        differences = np.maximum(-np.diff(above, axis=1, prepend=1, append=0), 0)
        return differences / differences.sum(axis=1, keepdims=True)


class PairwiseDecomposition(Decomposition):
    """A decomposition with one binary classifier for each pair of classes."""

    def _coding_matrix(self, n_classes: int) -> NDArray[np.int8]:
        """Member (i, j) learns class j against the lower class i, from those two classes alone."""
        low, high = np.triu_indices(n_classes, k=1)
        identity = np.eye(n_classes, dtype=np.int8)
        return identity[high] - identity[low]

    def _combine_votes(self, combine: Callable[[Floats], Floats], X: MatrixLike) -> Floats:
        """Apply ``combine`` in batches, since the votes grow with the square of the classes."""
        check_is_fitted(self)
        X = as_rows(X)
        n_rows = count_rows(X)
        batch_size = max(1_000, _MAX_BATCH_VOTES // len(self.estimators_))
        if n_rows <= batch_size:
            return combine(self.member_probabilities(X))
        batches = (take_rows(X, rows) for rows in gen_batches(n_rows, batch_size))
        return np.concatenate([combine(self.member_probabilities(batch)) for batch in batches])

    @property
    def pairs_(self) -> Ints:
        """The (lower, higher) class that each member was trained on, counted from the lowest."""
        return np.column_stack(np.triu_indices(self._n_classes, k=1))


class LPCRanker(Ranker, PairwiseDecomposition):
    """Rank by the members' votes for the higher class of their pair (eqs. 8 and 9).

    Parameters
    ----------
    estimator, classes, n_jobs
        As in :class:`FrankHallRanker`.
    aggregation : {"unweighted", "weighted", "coupled"}, default="unweighted"
        Sum the votes as they are (eq. 8, LPC-U), or each times the training shares of its two
        classes (eq. 9, LPC-W). "coupled" is not in the paper, and usually ranks better: it finds
        the class probabilities that agree best with a row's votes, and scores by their expected
        class index. It can be changed after fitting.

    Attributes
    ----------
    classes_, class_prior_
        As in :class:`FrankHallRanker`.
    estimators_ : list of n_classes * (n_classes - 1) / 2 estimators
        In the order of ``pairs_``.
    pairs_ : ndarray of shape (n_members, 2)
        The (lower, higher) positions in ``classes_`` that each member was trained on.

    References
    ----------
    Fürnkranz, Hüllermeier and Vanderlooy (2009). Binary decomposition methods for multipartite
    ranking. ECML PKDD, eqs. 8 and 9.

    Examples
    --------
    >>> from mprank import LPCRanker
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 1, 1, 2, 2]
    >>> ranker = LPCRanker(aggregation="weighted").fit(X, y)
    >>> ranker.pairs_.tolist()
    [[0, 1], [0, 2], [1, 2]]
    >>> ranker.score(X, y)
    1.0
    """

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        aggregation: str = "unweighted",
        classes: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(estimator, classes=classes, n_jobs=n_jobs)
        self.aggregation = aggregation

    @atomic
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a binary classifier for each pair of classes; see :meth:`FrankHallRanker.fit`."""
        self._check_aggregation()
        return super().fit(X, y, sample_weight)

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row; a higher score means a higher class."""
        self._check_aggregation()
        return self._combine_votes(self._aggregate, X)

    def _aggregate(self, votes: Floats) -> Floats:
        if self.aggregation == "coupled":
            present = self.class_prior_ > 0  # a class without rows must get probability 0
            both_present = present[self.pairs_].all(axis=1)
            pairs = np.column_stack(np.triu_indices(present.sum(), k=1))
            probabilities = couple(votes[:, both_present], pairs)
            return (probabilities * np.flatnonzero(present)).sum(axis=1)
        if self.aggregation == "weighted":
            votes *= self.class_prior_[self.pairs_].prod(axis=1)
        return votes.sum(axis=1)

    def _check_aggregation(self) -> None:
        if self.aggregation not in _AGGREGATIONS:
            raise ValueError(
                f"aggregation must be one of {_AGGREGATIONS}; got {self.aggregation!r}."
            )


class LPCClassifier(OrdinalClassifier, PairwiseDecomposition):
    """Predict the class that collects the most votes, each weighted by its probability.

    Its probabilities are the classes' shares of the votes, which are not calibrated.

    Parameters
    ----------
    estimator, classes, n_jobs
        As in :class:`FrankHallRanker`.

    Attributes
    ----------
    classes_, ordered_classes_
        As in :class:`FrankHallClassifier`.
    class_prior_, estimators_, pairs_
        As in :class:`LPCRanker`, in the order of ``ordered_classes_``.

    References
    ----------
    Fürnkranz (2002). Round robin classification. Journal of Machine Learning Research 2, 721-747.

    Examples
    --------
    >>> from mprank import LPCClassifier
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [1, 1, 3, 3, 5, 5]
    >>> LPCClassifier().fit(X, y).predict([[0], [3.5], [7]])
    array([1, 3, 5])
    """

    def _probabilities(self, X: MatrixLike) -> Floats:
        totals = self._combine_votes(self._total_votes, X)
        totals[:, self.class_prior_ == 0] = 0
        return totals / totals.sum(axis=1, keepdims=True)

    def _total_votes(self, votes: Floats) -> Floats:
        coding = self._coding_matrix(self._n_classes)
        return votes @ (coding > 0) + (1 - votes) @ (coding < 0)
