"""PRank, Crammer and Singer's perceptron for ordered classes."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_random_state

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_weights
from mprank._core.labels import encode_labels
from mprank._core.tables import count_rows
from mprank.rankers._base import MAX_CLASSES, atomic
from mprank.rankers._threshold_ranker import ThresholdModel

_MOST_REPEATS = 10_000_000  # visits in one pass that weights may add
_MIN_ROWS_TO_SCALE = 20  # in the first batch of partial_fit


class PRank(ThresholdModel):
    """A linear score and ordered thresholds, corrected one row at a time.

    After a wrong prediction, each threshold on the wrong side of the score moves by one towards
    it, and ``w`` moves by the signed count of those thresholds times the row.

    Parameters
    ----------
    n_epochs : int, default=10
        The passes that ``fit`` makes over the rows.
    average : bool, default=True
        Predict with the mean of the models after each visit. False uses the last model, as the
        original does; on noisy classes that one never settles.
    shuffle : bool, default=True
        Whether ``fit`` visits the rows in a new random order in each pass.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way. PRank learns slowly from columns of unlike scales.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    random_state : int, default=0
        Seeds the order of the rows and the rounding of fractional weights.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In rising order.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_mistakes_ : int
        The visits so far whose class was predicted wrongly.

    References
    ----------
    Crammer and Singer (2001). Pranking with ranking. NIPS 14, 641-647.

    Examples
    --------
    >>> from mprank import PRank
    >>> ranker = PRank(average=False).partial_fit([[2.0]], [0], classes=[0, 1, 2])
    >>> ranker.coef_, ranker.thresholds_
    (array([-4.]), array([1., 1.]))
    >>> X, y = [[-3], [-2], [0], [0.5], [2], [3]], [0, 0, 1, 1, 2, 2]
    >>> PRank().fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        n_epochs: int = 10,
        *,
        average: bool = True,
        shuffle: bool = True,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_epochs = n_epochs
        self.average = average
        self.shuffle = shuffle
        self.standardize = standardize
        self.classes = classes
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh and make ``n_epochs`` passes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        sample_weight : array-like of shape (n_rows,), optional
            How often a pass visits each row; a fraction is rounded at random. Weights that
            average less than 1, zeros aside, are first scaled up to that average.

        Returns
        -------
        self
        """
        n_epochs = check_count(self.n_epochs, "n_epochs")
        X, codes, weights, *_ = self._read(X, y, sample_weight, max_classes=MAX_CLASSES)
        features = self._start(X, weights, self.standardize)
        if weights is not None:
            weights /= min(1, weights[weights > 0].mean())
        for _ in range(n_epochs):
            visits = self._visits(len(codes), weights)
            self._learn(features, codes, self._rng.permutation(visits) if self.shuffle else visits)
        return self

    @atomic
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Visit these rows once, in their order, and keep what was learnt before.

        The first call fixes the classes, the text levels, and the means and scales of the
        columns. Make that batch a typical one. If it has fewer than 20 rows, which are too few to
        estimate a scale, the columns are not standardised.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels, which may all be of one class.
        classes : array-like, optional
            All classes, lowest first. Needed in the first call if that batch lacks some.
        sample_weight : array-like of shape (n_rows,), optional
            How often to visit each row; a fraction is rounded at random.

        Returns
        -------
        self
        """
        started = hasattr(self, "coef_")
        if started and classes is not None and not np.array_equal(classes, self.classes_):
            raise ValueError(
                f"classes={classes!r} differs from the first call's {self.classes_.tolist()}. "
                "Keep the classes, or start again with a new PRank."
            )
        stated = self.classes if classes is None else classes
        labels = encode_labels(y, self.classes_ if started else stated)
        if count_rows(X) != len(labels.codes):
            raise ValueError(f"Lengths differ: X has {count_rows(X)} rows, y {len(labels.codes)}.")
        if not 2 <= len(labels.classes) <= MAX_CLASSES:
            raise ValueError(
                f"PRank takes 2 to {MAX_CLASSES} classes and the first batch has "
                f"{len(labels.classes):,}. Name them all with classes=[...], lowest first."
            )
        weights = check_weights(sample_weight, len(labels.codes))
        if started:
            features = self._features(X)
        else:
            self.ordered_classes_, self._order_stated = labels.classes, labels.stated
            enough_rows = len(labels.codes) >= _MIN_ROWS_TO_SCALE
            features = self._start(X, weights, enough_rows and self.standardize)
        self._learn(features, labels.codes, self._visits(len(labels.codes), weights))
        return self

    def _start(self, X: Any, weights: Floats | None, standardize: bool | str) -> Any:
        features = self._fit_features(X, weights, standardize)
        self._rng = check_random_state(self.random_state)
        self._perceptron = _Perceptron(features.shape[1], len(self.classes_))
        return features

    def _visits(self, n_rows: int, weights: Floats | None) -> Ints:
        """Weights repeat rows: a step of any size but 1 could put the thresholds out of order."""
        if weights is None:
            return np.arange(n_rows)
        if weights.sum() > n_rows + _MOST_REPEATS:
            raise ValueError(
                f"sample_weight sums to {weights.sum():.3g}, and PRank visits a row once for each "
                "unit of weight. Divide the weights by their mean."
            )
        if (weights % 1).any():
            weights = weights + self._rng.random_sample(n_rows)
        return np.repeat(np.arange(n_rows), weights.astype(np.intp))

    def _learn(self, X: Any, codes: NDArray[Any], visits: Ints) -> None:
        self._perceptron = deepcopy(self._perceptron)  # an interrupted call keeps the old one
        self._perceptron.visit(X, codes, visits)
        self.coef_, self.thresholds_ = self._perceptron.model(self.average)
        self.n_mistakes_ = self._perceptron.mistakes


class _Perceptron:
    """The last model, and its lag: the sum of each change times the visits made before it.

    The mean of all the models so far is the last one less the lag over the number of visits.
    """

    def __init__(self, n_columns: int, n_classes: int) -> None:
        self.w, self.w_lag = np.zeros(n_columns), np.zeros(n_columns)
        self.cuts, self.cut_lag = [0] * (n_classes - 1), [0] * (n_classes - 1)
        self.clock = self.mistakes = 0

    def visit(self, X: Any, codes: NDArray[Any], visits: Ints) -> None:
        w, cuts, cut_lag = self.w, self.cuts, self.cut_lag
        if dense := not sparse.issparse(X):
            X = np.ascontiguousarray(X)
        else:
            X.sum_duplicates()
        lag, classes = [0] * len(codes), codes.tolist()
        for time, row in enumerate(visits.tolist(), self.clock):
            if dense:
                x, part = X[row], w
            else:
                span = slice(X.indptr[row], X.indptr[row + 1])
                x, part = X.data[span], w[X.indices[span]]
            score, true = float(x.dot(part)), classes[row]
            passed = bisect_right(cuts, score)
            if passed == true:
                continue
            too_high, too_low = range(bisect_left(cuts, score), true), range(true, passed)
            for k in too_high:
                cuts[k] -= 1
                cut_lag[k] -= time
            for k in too_low:
                cuts[k] += 1
                cut_lag[k] += time
            step = len(too_high) - len(too_low)
            part += float(step) * x
            if not dense:
                w[X.indices[span]] = part
            lag[row] += step * time
            self.mistakes += 1
        self.w_lag += np.array(lag, dtype=float) @ X
        self.clock += len(visits)

    def model(self, average: bool) -> tuple[Floats, Floats]:
        if not average or not self.clock:
            return self.w.copy(), np.array(self.cuts, dtype=float)
        pairs = zip(self.cuts, self.cut_lag, strict=True)
        cuts = [(cut * self.clock - lag) / self.clock for cut, lag in pairs]  # exact, so in order
        return self.w - self.w_lag / self.clock, np.array(cuts)
