"""Binary decompositions: Frank and Hall's, and learning by pairwise comparison (LPC)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, gen_batches
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from mprank._core import Floats, Ints
from mprank._core.tables import as_rows, count_rows, take_rows
from mprank._core.wrapping import (
    Data,
    clone_estimator,
    decision_values,
    fit_model,
    intersect_tags,
    positive_probability,
)
from mprank.rankers._base import MAX_CLASSES, OrdinalClassifier, OrdinalEstimator, Ranker, atomic

_AGGREGATIONS = ("unweighted", "weighted", "coupled")
_CELLS = 4_000_000  # of the votes, or the linear systems, that are held at once


class Decomposition(OrdinalEstimator):
    """One two-class member for each row of a code book.

    A code book has a column for each class: 1 if the member takes the class as high, -1 if as
    low, and 0 if it never sees it.
    """

    def __init__(
        self, estimator: Any = None, *, classes: ArrayLike | None = None, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.classes = classes
        self.n_jobs = n_jobs

    def _code_book(self, n_classes: int) -> NDArray[np.int8]:
        raise NotImplementedError

    @property
    def _n_classes(self) -> int:
        return len(self.ordered_classes_)

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one member for each two-class problem.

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
        X, codes, weights, *_ = self._read(X, y, sample_weight, max_classes=MAX_CLASSES)
        if self.estimator is None:
            learner, X = LogisticRegression(max_iter=1000), self._fit_features(X, weights)
        else:
            learner = clone_estimator(self.estimator)
            self._check_columns(X, reset=True)
        sizes = np.bincount(codes, weights, minlength=self._n_classes)
        self.class_prior_ = sizes / sizes.sum()
        self.estimators_ = Parallel(n_jobs=self.n_jobs)(
            delayed(_fit_member)(learner, X, sides[codes], weights)
            for sides in self._code_book(self._n_classes)
        )
        return self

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
        # A label ranker compares labels that have no order, and shares with no other estimator.
        if self.__sklearn_tags__().target_tags != other.__sklearn_tags__().target_tags:
            return False
        n_classes = other._n_classes
        return np.array_equal(self._code_book(n_classes), other._code_book(n_classes))

    def member_probabilities(self, X: Any) -> Floats:
        """Return each member's probability of its high side, one column a member."""
        return self._ask_members(positive_probability, X)

    def member_scores(self, X: Any) -> Floats:
        """Return each member's decision value, one column a member.

        Rank by these to judge a single member: probabilities round to 0 or 1 and then tie.
        """
        return self._ask_members(decision_values, X)

    def _ask_members(self, question: Callable[[Any, Any], Floats], X: Any) -> Floats:
        if self.estimator is None:
            X = self._features(X)
        else:
            X = as_rows(X)
            self._check_columns(X, reset=False)
        answers = [question(member, X) for member in self.estimators_]
        return np.stack(answers, axis=1, dtype=np.float64)

    def __sklearn_tags__(self) -> Tags:
        return intersect_tags(super().__sklearn_tags__(), self.estimator)


def _fit_member(learner: Any, X: Any, side: NDArray[np.int8], weights: Floats | None) -> Any:
    used = side != 0 if weights is None else (side != 0) & (weights > 0)
    data = Data(X, (side > 0).astype(np.intp), weights)
    data = data if used.all() else data.take(np.flatnonzero(used))
    high = data.y
    if high.all() or not high.any():
        # A stated class has no row here: vote for the side that has, or half for each.
        chance = high.mean() if len(high) else 0.5
        return DummyClassifier().fit([[0], [0]], [0, 1], sample_weight=[1 - chance, chance])
    return fit_model(clone(learner), data)


class _FrankHall(Decomposition):
    def _code_book(self, n_classes: int) -> NDArray[np.int8]:
        """Member i learns whether the class is above class i."""
        above = np.arange(n_classes) > np.arange(n_classes - 1)[:, None]
        return np.where(above, 1, -1).astype(np.int8)


class FrankHallRanker(Ranker, _FrankHall):
    """Rank by the sum of the chances of lying above each class (eq. 7).

    The score estimates the expected class index, counted from 0.

    Parameters
    ----------
    estimator : estimator, optional
        The base learner, which gets ``X`` untouched. Without ``predict_proba``, its decision
        value goes through the logistic function, and a regressor's output is clipped to [0, 1].
        The default is a regularised logistic regression after filling missing cells, encoding
        text and standardising.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    n_jobs : int, optional
        How many members to fit at once; -1 uses every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's share of the training rows.
    estimators_ : list of n_classes - 1 estimators
        Member i estimates the chance of a class above ``classes_[i]``. Query them through
        ``member_probabilities`` and ``member_scores``, which encode ``X`` as in training.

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

    def predict(self, X: Any) -> Floats:
        """Return one score a row; a higher score means a higher class."""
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

    def _probabilities(self, X: Any) -> Floats:
        above = self.member_probabilities(X)
        # Members are fitted apart and may contradict each other, hence the clipping at zero.
        differences = np.maximum(-np.diff(above, axis=1, prepend=1, append=0), 0)
        return differences / differences.sum(axis=1, keepdims=True)


class _Pairwise(Decomposition):
    def _code_book(self, n_classes: int) -> NDArray[np.int8]:
        """Member (i, j) learns class j against the lower class i, and sees no other."""
        low, high = np.triu_indices(n_classes, k=1)
        one_class = np.eye(n_classes, dtype=np.int8)
        return one_class[high] - one_class[low]

    def _in_batches(self, combine: Callable[[Floats], Floats], X: Any) -> Floats:
        """The votes of all members on all rows would grow with the square of the classes."""
        check_is_fitted(self)
        X, size = as_rows(X), max(1_000, _CELLS // len(self.estimators_))
        n_rows = count_rows(X)
        parts = (
            [X] if n_rows <= size else (take_rows(X, rows) for rows in gen_batches(n_rows, size))
        )
        return np.concatenate([combine(self.member_probabilities(part)) for part in parts])

    @property
    def pairs_(self) -> Ints:
        """The (lower, higher) class that each member was trained on, counted from the lowest."""
        return np.column_stack(np.triu_indices(self._n_classes, k=1))


class LPCRanker(Ranker, _Pairwise):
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
        estimator: Any = None,
        *,
        aggregation: str = "unweighted",
        classes: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(estimator, classes=classes, n_jobs=n_jobs)
        self.aggregation = aggregation

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one member for each pair of classes; see :meth:`FrankHallRanker.fit`."""
        self._check_aggregation()
        return super().fit(X, y, sample_weight)

    def predict(self, X: Any) -> Floats:
        """Return one score a row; a higher score means a higher class."""
        self._check_aggregation()
        return self._in_batches(self._aggregate, X)

    def _aggregate(self, votes: Floats) -> Floats:
        if self.aggregation == "coupled":
            present = self.class_prior_ > 0  # a class with no row must get no probability
            pairs = np.column_stack(np.triu_indices(present.sum(), k=1))
            chances = couple(votes[:, present[self.pairs_].all(axis=1)], pairs)
            return (chances * np.flatnonzero(present)).sum(axis=1)
        if self.aggregation == "weighted":
            votes *= self.class_prior_[self.pairs_].prod(axis=1)
        return votes.sum(axis=1)

    def _check_aggregation(self) -> None:
        if self.aggregation not in _AGGREGATIONS:
            raise ValueError(
                f"aggregation must be one of {_AGGREGATIONS}; got {self.aggregation!r}."
            )


class LPCClassifier(OrdinalClassifier, _Pairwise):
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

    def _probabilities(self, X: Any) -> Floats:
        check_is_fitted(self)
        sides = self._code_book(self._n_classes)
        votes = self._in_batches(lambda high: high @ (sides > 0) + (1 - high) @ (sides < 0), X)
        votes[:, self.class_prior_ == 0] = 0
        return votes / votes.sum(axis=1, keepdims=True)


def couple(votes: ArrayLike, pairs: ArrayLike) -> Floats:
    """Class probabilities from pairwise votes, by the second method of Wu, Lin and Weng (2004).

    For each row, the p that sums to 1 and minimises ``sum((v * p_low - (1 - v) * p_high)**2)``.

    Parameters
    ----------
    votes : array-like of shape (n_rows, n_members)
        Each member's probability of its higher class, as ``member_probabilities`` gives.
    pairs : array-like of shape (n_members, 2)
        Each member's (lower, higher) class, counted from 0, as in ``LPCRanker.pairs_``.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)

    References
    ----------
    Wu, Lin and Weng (2004). Probability estimates for multi-class classification by pairwise
    coupling. Journal of Machine Learning Research 5, 975-1005.

    Examples
    --------
    >>> from mprank import couple
    >>> couple([[0.5, 2 / 3, 2 / 3]], [(0, 1), (0, 2), (1, 2)]).round(2)
    array([[0.25, 0.25, 0.5 ]])
    """
    votes, pairs = np.asarray(votes, dtype=float), np.asarray(pairs)
    if votes.ndim != 2 or pairs.shape != (votes.shape[1], 2):
        raise ValueError(
            f"votes needs a column for each of pairs; got shapes {votes.shape} and {pairs.shape}."
        )
    m, (low, high) = int(pairs.max()) + 1, pairs.T
    chances = []
    for part in np.array_split(votes, 1 + len(votes) * m * m // _CELLS):
        beats = np.zeros((len(part), m, m))  # [row, i, j]: the vote for j against i
        beats[:, low, high], beats[:, high, low] = part, 1 - part
        system = np.ones((len(part), m + 1, m + 1))  # the border makes the chances sum to 1
        system[:, :m, :m], system[:, m, m] = -beats * beats.transpose(0, 2, 1), 0
        system[:, range(m), range(m)] = (beats**2).sum(axis=2)
        chances.append(np.linalg.solve(system, np.eye(m + 1)[m])[:, :m])
    return np.concatenate(chances).clip(0, 1)
