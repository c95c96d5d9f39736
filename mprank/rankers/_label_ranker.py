"""Label ranking: for each row, an order of a fixed set of labels."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed

from mprank._core import Floats
from mprank._core.checks import as_vector, check_row_order, check_weights
from mprank._core.counting import count_by_group
from mprank._core.labels import encode_labels
from mprank._core.tables import NUMBER, as_numbers, as_pandas, as_rows, count_rows
from mprank._core.text import format_list
from mprank._core.wrapping import clone_estimator
from mprank.rankers._base import MAX_CLASSES, atomic
from mprank.rankers._decomposition import _fit_member, _Pairwise

_FORMS = (
    "y must be one true label a row, or a table of numbers with a column for each label, in which "
    "a higher number means more preferred."
)


class LabelRanker(_Pairwise):
    """Rank a fixed set of labels for each row, by pairwise comparison of the labels.

    One member for each pair of labels learns which of the two is preferred, from the rows that
    say so. A label's score is the sum of its chances against the others. The other rankers order
    rows; this one orders labels, which have no order of their own.

    Parameters
    ----------
    estimator : estimator, optional
        The base learner, as in :class:`FrankHallRanker`. The default is a regularised logistic
        regression that takes raw tables and sparse matrices.
    classes : array-like, optional
        The labels, in the order that the columns of ``predict`` should have. It says nothing of
        preference, and names the columns of a ``y`` that is a plain array. By default they are
        the columns of a table ``y``, or the sorted values of any other.
    n_jobs : int, optional
        How many members to fit at once; -1 uses every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The labels.
    estimators_ : list of n_labels * (n_labels - 1) / 2 estimators
        In the order of ``pairs_``. A pair that no row compares gets half a vote each way.
    pairs_ : ndarray of shape (n_members, 2)
        Each member's two positions in ``classes_``. ``member_probabilities`` gives its chance
        that the second is preferred.

    References
    ----------
    Hüllermeier, Fürnkranz, Cheng and Brinker (2008). Label ranking by learning pairwise
    preferences. Artificial Intelligence 172, 1897-1917.

    Examples
    --------
    From one true label a row:

    >>> import pandas as pd
    >>> from mprank import LabelRanker
    >>> X = pd.DataFrame({"degrees": [2, 5, 14, 17, 28, 31]})
    >>> ranker = LabelRanker().fit(X, ["tea", "tea", "juice", "juice", "ice", "ice"])
    >>> ranker.rank(X.iloc[[0, 5]]).tolist()
    [['tea', 'juice', 'ice'], ['ice', 'juice', 'tea']]

    From places, some of them unknown. The best is 1 and higher must mean better, so negate them:

    >>> places = pd.DataFrame(
    ...     [[1, 2, 3], [1, None, 2], [2, 1, 3], [3, 1, 2], [None, 2, 1], [3, 2, 1]],
    ...     columns=["tea", "juice", "ice"],
    ... )
    >>> ranker = LabelRanker().fit(X, -places)
    >>> ranker.classes_.tolist(), ranker.predict(X.iloc[[5]]).round(1)
    (['tea', 'juice', 'ice'], array([[0.3, 1.2, 1.4]]))
    """

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one member for each pair of labels.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            Either each row's true label, which is preferred to all others, or a table with a
            column for each label. In a table **a higher number means more preferred**, so negate
            places that count from 1 for the best. Only the order within a row matters: ratings,
            and 0 and 1 for sets of labels, will do. Equal cells state no preference, and a
            missing cell is compared with nothing. So where a row names its first few labels, give
            the others one low number and do not leave them empty.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        X, labels, table, weights = _read(X, y, sample_weight, self.classes)
        if not _states_a_preference(table, weights):
            raise ValueError(
                "No row of y prefers one label to another: it has only one class, or its cells "
                f"are equal or missing. {_FORMS}"
            )
        if self.estimator is None:
            learner, X = LogisticRegression(max_iter=1000), self._fit_features(X, weights)
        else:
            learner = clone_estimator(self.estimator)
            self._check_columns(X, reset=True)
        self.classes_ = labels
        self.estimators_ = Parallel(n_jobs=self.n_jobs)(
            delayed(_fit_member)(learner, X, _sides(table[:, first], table[:, second]), weights)
            for first, second in self.pairs_
        )
        return self

    def predict(self, X: Any) -> Floats:
        """Return a score for each row and each of ``classes_``; higher means more preferred.

        A score lies between 0 and ``n_labels - 1``. After training on full rankings, it estimates
        how many labels this one beats.
        """
        return self._in_batches(self._add_votes, X)

    def rank(self, X: Any) -> NDArray[Any]:
        """Return each row's labels, the best first. Ties keep the order of ``classes_``."""
        order = np.argsort(-self.predict(X), axis=1, kind="stable")
        return self.classes_[order]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of a row's preferences that ``predict`` keeps, averaged over the rows.

        ``y`` takes either form of ``fit``, and a tied score counts one half. For full rankings
        this is (1 + Kendall's tau) / 2. Rows that state no preference are left out, and a label
        that training never saw is ranked last.
        """
        scores = self.predict(X)
        _, labels, table, weights = _read(X, y, sample_weight, self.classes_, extend=True)
        if not _states_a_preference(table, weights):
            raise ValueError("No row of y prefers one label to another, so none can be judged.")
        scores = np.pad(scores, [(0, 0), (0, len(labels) - scores.shape[1])], constant_values=-1)
        row, label = np.nonzero(~np.isnan(table))
        grades = np.unique(table[row, label], return_inverse=True)[1]
        kept, stated = count_by_group(grades, scores[row, label], np.ones(len(row)), row)
        judged = np.flatnonzero(stated)
        shares = kept[judged] / stated[judged]
        return float(np.average(shares, weights=None if weights is None else weights[judged]))

    @property
    def _n_classes(self) -> int:
        return len(self.classes_)

    def _add_votes(self, votes: Floats) -> Floats:
        totals = np.zeros((len(votes), len(self.classes_)))
        for (first, second), vote in zip(self.pairs_, votes.T, strict=True):
            totals[:, first] += 1 - vote
            totals[:, second] += vote
        return totals

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _sides(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.int8]:
    """1 where the second label is preferred, -1 where the first is, and 0 where neither is."""
    return (second > first).astype(np.int8) - (first > second)


def _states_a_preference(table: NDArray[Any], weights: Floats | None) -> bool:
    differ = np.fmax.reduce(table, axis=1) > np.fmin.reduce(table, axis=1)
    return bool(differ.any() if weights is None else weights[differ].any())


def _read(
    X: Any, y: Any, sample_weight: ArrayLike | None, classes: Any, extend: bool = False
) -> tuple[Any, NDArray[Any], NDArray[Any], Floats | None]:
    """Give the rows, the labels, either form of ``y`` as a table, and the weights.

    With ``extend``, labels that are not among ``classes`` come after them, and are no error.
    """
    if y is None:
        raise ValueError("LabelRanker requires y to be passed, but the target y is None.")
    X, y = as_rows(X), as_pandas(y)
    check_row_order(X=X, y=y, sample_weight=sample_weight)
    if sparse.issparse(y):
        y = y.toarray()
    elif not isinstance(y, pd.DataFrame | pd.Series | pd.Categorical | np.ndarray):
        y = np.asarray(y, dtype=object)
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    read = _from_table if y.ndim == 2 and y.shape[1] > 1 else _from_labels
    labels, table = read(y, classes, extend)
    if count_rows(X) != len(table):
        raise ValueError(f"Lengths differ: X has {count_rows(X)} rows, y has {len(table)}.")
    return X, labels, table, check_weights(sample_weight, len(table))


def _from_labels(y: Any, classes: Any, extend: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    values = as_vector(y, "y")
    if values.dtype.kind == "O" and any(map(pd.api.types.is_list_like, values)):
        raise ValueError(f"y holds lists. {_FORMS}")
    found = pd.factorize(values, sort=True)[1]
    if any(isinstance(label, float | np.floating) and np.isinf(label) for label in found):
        raise ValueError(f"y holds infinity. {_FORMS}")
    if found.dtype.kind == "f" and len(found) > max(50, len(values) / 2) and (found % 1).any():
        raise ValueError(f"y looks continuous, with {len(found):,} different values. {_FORMS}")
    codes, labels = _positions(values, found, classes, extend, "y")
    return labels, codes[:, None] == np.arange(len(labels))


def _from_table(y: Any, classes: Any, extend: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    if not isinstance(y, pd.DataFrame):
        if classes is not None and len(classes) != y.shape[1]:
            raise ValueError(f"y has {y.shape[1]} columns for {len(classes)} labels. {_FORMS}")
        y = pd.DataFrame(y, columns=None if classes is None else list(classes))
    if y.columns.has_duplicates:
        raise ValueError(
            f"The label {format_list(y.columns[y.columns.duplicated()], 1)} comes twice."
        )
    codes, labels = _positions(y.columns.to_numpy(), y.columns, classes, extend, "The header of y")
    table = np.full((len(y), len(labels)), np.nan)
    for code, (_, column) in zip(codes, y.items(), strict=True):
        try:
            table[:, code] = as_numbers(column, NUMBER)
        except ValueError as error:
            raise ValueError(f"{_FORMS} {error}") from None
    return labels, table


def _positions(
    values: NDArray[Any], found: Any, classes: Any, extend: bool, name: str
) -> tuple[NDArray[Any], NDArray[Any]]:
    if extend:
        classes = list(dict.fromkeys([*classes, *found]))
    codes, labels, _ = encode_labels(values, found if classes is None else classes, name)
    if len(labels) > MAX_CLASSES and not extend:
        raise ValueError(
            f"y has {len(labels):,} labels, and LabelRanker, which fits a model for each pair, "
            f"takes at most {MAX_CLASSES}. Merge the rare ones."
        )
    return codes, labels
