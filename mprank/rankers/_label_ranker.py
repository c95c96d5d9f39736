"""Label ranking: for each row, an order of a fixed set of labels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from mprank._core import Floats, Ints
from mprank._core.checks import as_vector, check_row_order, check_weights
from mprank._core.counting import count_by_group
from mprank._core.labels import encode_labels
from mprank._core.tables import NUMBER, as_numbers, as_pandas, as_rows, count_rows, take_rows
from mprank._core.text import format_list
from mprank._encoding import MatrixLike, is_sparse
from mprank.rankers._base import MAX_CLASSES, atomic, warn_if_column_vector
from mprank.rankers._decomposition import PairwiseDecomposition

_ACCEPTED_TARGETS = (
    "y must be one true label a row, or a table of numbers with a column for each label, in which "
    "a higher number means more preferred."
)


class LabelRanker(PairwiseDecomposition):
    """Rank a fixed set of labels for each row, by pairwise comparison of the labels.

    A binary classifier for each pair of labels learns which of the two is preferred, from the rows
    that compare them. A label's score is the sum of its probabilities of being preferred to each
    other label. The other rankers order rows; this one orders labels, which have no order of their
    own.

    Parameters
    ----------
    estimator : estimator, optional
        The base learner, as in :class:`FrankHallRanker`. The default is a regularised logistic
        regression that takes raw tables and sparse matrices.
    classes : array-like, optional
        The labels, in the order that the columns of ``predict`` should have. It implies no
        preference, and names the columns of a ``y`` that is a plain array. By default they are the
        columns of a table ``y``, or the sorted values of any other.
    n_jobs : int, optional
        How many binary classifiers to fit in parallel; -1 uses every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The labels.
    estimators_ : list of n_labels * (n_labels - 1) / 2 estimators
        In the order of ``pairs_``. A pair that no row compares gets half a vote each way.
    pairs_ : ndarray of shape (n_members, 2)
        Each member's two positions in ``classes_``. ``member_probabilities`` gives its probability
        that the second is preferred.

    References
    ----------
    Hüllermeier, Fürnkranz, Cheng and Brinker (2008). Label ranking by learning pairwise
    preferences. Artificial Intelligence 172, 1897-1917.

    Examples
    --------
    From one true label per row:

    >>> import pandas as pd
    >>> from mprank import LabelRanker
    >>> X = pd.DataFrame({"degrees": [2, 5, 14, 17, 28, 31]})
    >>> ranker = LabelRanker().fit(X, ["tea", "tea", "juice", "juice", "ice", "ice"])
    >>> ranker.rank(X.iloc[[0, 5]]).tolist()
    [['tea', 'juice', 'ice'], ['ice', 'juice', 'tea']]

    From ranks, some of them unknown. The best is 1 and higher must mean better, so negate them:

    >>> places = pd.DataFrame(
    ...     [[1, 2, 3], [1, None, 2], [2, 1, 3], [3, 1, 2], [None, 2, 1], [3, 2, 1]],
    ...     columns=["tea", "juice", "ice"],
    ... )
    >>> ranker = LabelRanker().fit(X, -places)
    >>> ranker.classes_.tolist(), ranker.predict(X.iloc[[5]]).round(1)
    (['tea', 'juice', 'ice'], array([[0.3, 1.2, 1.4]]))
    """

    @atomic
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a binary classifier for each pair of labels.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            Either each row's true label, which is preferred to all others, or a table with a column
            for each label. In a table **a higher number means more preferred**, so negate ranks
            that count from 1 for the best. Only the order within a row matters: ratings, and 0 and
            1 for sets of labels, will do. Equal values state no preference, and a missing value is
            compared with nothing. So where a row names its first few labels, give the others one
            low number and do not leave them empty.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        X, labels, preferences, weights = _validate(X, y, sample_weight, self.classes)
        if not _has_preference(preferences, weights):
            raise ValueError(
                "No row of y prefers one label to another: it has only one class, or its cells "
                f"are equal or missing. {_ACCEPTED_TARGETS}"
            )
        self.classes_ = labels
        targets = (
            _compare(preferences[:, first], preferences[:, second]) for first, second in self.pairs_
        )
        self._fit_members(X, targets, weights)
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """Return a score for each row and each of ``classes_``; higher means more preferred.

        A score lies between 0 and ``n_labels - 1``. After training on full rankings, it estimates
        how many labels this one beats.
        """
        return self._combine_votes(self._total_votes, X)

    def rank(self, X: MatrixLike) -> np.ndarray:
        """Return each row's labels, the best first. Ties keep the order of ``classes_``."""
        order = np.argsort(-self.predict(X), axis=1, kind="stable")
        return self.classes_[order]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the fraction of a row's preferences that ``predict`` gets right, on average.

        ``y`` takes either form of ``fit``, and a tied score counts one half. For full rankings
        this is (1 + Kendall's tau) / 2. Rows that state no preference are left out, and a label
        that training never saw is ranked last.
        """
        scores = self.predict(X)
        _, labels, preferences, weights = _validate(
            X, y, sample_weight, self.classes_, allow_new=True
        )
        if not _has_preference(preferences, weights):
            raise ValueError("No row of y prefers one label to another, so none can be evaluated.")
        n_new_labels = len(labels) - scores.shape[1]
        scores = np.pad(scores, [(0, 0), (0, n_new_labels)], constant_values=-1)

        # Count concordant pairs of labels, treating each row as a group.
        row, label = np.nonzero(~np.isnan(preferences))
        _, grades = np.unique(preferences[row, label], return_inverse=True)
        concordant, n_pairs = count_by_group(grades, scores[row, label], np.ones(len(row)), row)
        evaluated = np.flatnonzero(n_pairs)
        fractions = concordant[evaluated] / n_pairs[evaluated]
        return float(np.average(fractions, weights=take_rows(weights, evaluated)))

    @property
    def _n_classes(self) -> int:
        return len(self.classes_)

    def _total_votes(self, votes: Floats) -> Floats:
        totals = np.zeros((len(votes), len(self.classes_)))
        for (first, second), vote in zip(self.pairs_, votes.T, strict=True):
            totals[:, first] += 1 - vote
            totals[:, second] += vote
        return totals

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _compare(first: np.ndarray, second: np.ndarray) -> NDArray[np.int8]:
    """1 where the second label is preferred, -1 where the first is, and 0 where neither is."""
    return (second > first).astype(np.int8) - (first > second)


def _has_preference(preferences: np.ndarray, weights: Floats | None) -> bool:
    differ = np.fmax.reduce(preferences, axis=1) > np.fmin.reduce(preferences, axis=1)
    return bool(differ.any() if weights is None else weights[differ].any())


def _validate(
    X: MatrixLike,
    y: MatrixLike | None,
    sample_weight: ArrayLike | None,
    classes: ArrayLike | None,
    allow_new: bool = False,
) -> tuple[MatrixLike, np.ndarray, np.ndarray, Floats | None]:
    """Return the rows, the labels, ``y`` as a matrix with a column per label, and the weights.

    With ``allow_new``, labels that are not among ``classes`` are appended instead of refused.
    """
    if y is None:
        raise ValueError("LabelRanker requires y to be passed, but the target y is None.")
    X = as_rows(X)
    target = as_pandas(y)
    check_row_order(X=X, y=target, sample_weight=sample_weight)
    if is_sparse(target):
        target = target.toarray()
    elif not isinstance(target, pd.DataFrame | pd.Series | pd.Categorical | np.ndarray):
        target = np.asarray(target, dtype=object)
    warn_if_column_vector(target)
    if target.ndim == 2 and target.shape[1] > 1:
        labels, preferences = _preferences_from_table(target, classes, allow_new)
    else:
        labels, preferences = _preferences_from_labels(target, classes, allow_new)
    if count_rows(X) != len(preferences):
        raise ValueError(f"Lengths differ: X has {count_rows(X)} rows, y has {len(preferences)}.")
    return X, labels, preferences, check_weights(sample_weight, len(preferences))


def _preferences_from_labels(
    y: ArrayLike, classes: pd.Index | Sequence[Hashable] | None, allow_new: bool
) -> tuple[np.ndarray, NDArray[np.bool_]]:
    values = as_vector(y, "y")
    if values.dtype.kind == "O" and any(map(pd.api.types.is_list_like, values)):
        raise ValueError(f"y holds lists. {_ACCEPTED_TARGETS}")
    _, distinct = pd.factorize(values, sort=True)
    if any(isinstance(label, float | np.floating) and np.isinf(label) for label in distinct):
        raise ValueError(f"y holds infinity. {_ACCEPTED_TARGETS}")
    has_fractions = distinct.dtype.kind == "f" and (distinct % 1).any()
    if has_fractions and len(distinct) > max(50, len(values) / 2):
        raise ValueError(
            f"y looks continuous, with {len(distinct):,} different values. {_ACCEPTED_TARGETS}"
        )
    codes, labels = _encode_labels(values, distinct, classes, allow_new, "y")
    return labels, codes[:, None] == np.arange(len(labels))


def _preferences_from_table(
    y: pd.DataFrame, classes: pd.Index | Sequence[Hashable] | None, allow_new: bool
) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(y, pd.DataFrame):
        if classes is not None and len(classes) != y.shape[1]:
            raise ValueError(
                f"y has {y.shape[1]} columns for {len(classes)} labels. {_ACCEPTED_TARGETS}"
            )
        y = pd.DataFrame(y, columns=None if classes is None else list(classes))
    header = y.columns
    if header.has_duplicates:
        raise ValueError(f"The label {format_list(header[header.duplicated()], 1)} comes twice.")
    codes, labels = _encode_labels(header.to_numpy(), header, classes, allow_new, "The header of y")
    preferences = np.full((len(y), len(labels)), np.nan)
    for code, (_, column) in zip(codes, y.items(), strict=True):
        try:
            preferences[:, code] = as_numbers(column, NUMBER)
        except ValueError as error:
            raise ValueError(f"{_ACCEPTED_TARGETS} {error}") from None
    return labels, preferences


def _encode_labels(
    values: np.ndarray,
    distinct: pd.Index,
    classes: pd.Index | Sequence[Hashable] | None,
    allow_new: bool,
    name: str,
) -> tuple[Ints, np.ndarray]:
    """Return each value's position among the labels, and the labels."""
    order: pd.Index = distinct if classes is None else classes
    if allow_new:
        order = list(dict.fromkeys([*order, *distinct]))
    codes, labels, _ = encode_labels(values, order, name)
    if len(labels) > MAX_CLASSES and not allow_new:
        raise ValueError(
            f"y has {len(labels):,} labels, and LabelRanker, which fits a model for each pair, "
            f"takes at most {MAX_CLASSES}. Merge the rare ones."
        )
    return codes, labels
