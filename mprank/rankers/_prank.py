"""PRank, Crammer and Singer's perceptron for ordered classes."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from copy import deepcopy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_weights
from mprank._core.labels import encode_labels
from mprank._core.migrations import Migrated
from mprank._core.tables import count_rows
from mprank._encoding import Matrix, MatrixLike, is_sparse
from mprank.rankers._base import MAX_CLASSES, ThresholdModel, atomic
from mprank.rankers._linear import LinearRanker

_MAX_EXTRA_VISITS = 10_000_000  # that weights may add to one pass
_MIN_ROWS_TO_SCALE = 20  # in the first batch of partial_fit


class PRank(LinearRanker, ThresholdModel):
    """A linear score and ordered thresholds, updated one row at a time.

    After a wrong prediction, each threshold on the wrong side of the score moves by one towards
    it, and ``w`` moves by the signed count of those thresholds times the row.

    Parameters
    ----------
    n_epochs : int, default=10
        The passes that ``fit`` makes over the rows.
    average : bool, default=True
        Predict with the mean of the models after each visit. False uses the last model, as the
        original does; on noisy classes that one never converges.
    shuffle : bool, default=True
        Whether ``fit`` visits the rows in a new random order in each pass.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way. PRank learns slowly from columns of different scales.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    random_state : int, default=0
        Seeds the order of the rows and the rounding of fractional weights.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In increasing order.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_mistakes_ : int
        The number of wrong predictions during training so far.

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
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Reset the model, and make ``n_epochs`` passes over the rows.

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
        data = self._validate_fit_data(X, y, sample_weight, max_classes=MAX_CLASSES)
        weights = data.weights
        features = self._initialize(data.X, weights, self.standardize)
        if weights is not None:
            weights = weights / min(1, weights[weights > 0].mean())
        for _ in range(n_epochs):
            visits = self._rows_to_visit(len(data.y), weights)
            if self.shuffle:
                visits = self._rng.permutation(visits)
            self._run_pass(features, data.y, visits)
        return self

    @atomic
    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Continue training with one pass over these rows, in their order.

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
        is_fitted = hasattr(self, "coef_")
        if is_fitted:
            if classes is not None and not np.array_equal(classes, self.classes_):
                raise ValueError(
                    f"classes={classes!r} differs from the first call's {self.classes_.tolist()}. "
                    "Keep the classes, or start again with a new PRank."
                )
            classes = self.classes_
        elif classes is None:
            classes = self.classes
        labels = encode_labels(y, classes)
        n_rows = len(labels.codes)
        if count_rows(X) != n_rows:
            raise ValueError(f"Lengths differ: X has {count_rows(X)} rows, y has {n_rows}.")
        if not 2 <= len(labels.classes) <= MAX_CLASSES:
            raise ValueError(
                f"PRank takes 2 to {MAX_CLASSES} classes and the first batch has "
                f"{len(labels.classes):,}. Name them all with classes=[...], lowest first."
            )
        weights = check_weights(sample_weight, n_rows)

        if is_fitted:
            features = self._encode(X)
        else:
            self.ordered_classes_ = labels.classes
            self._order_stated = labels.stated
            standardize = self.standardize if n_rows >= _MIN_ROWS_TO_SCALE else False
            features = self._initialize(X, weights, standardize)
        self._run_pass(features, labels.codes, self._rows_to_visit(n_rows, weights))
        return self

    def _initialize(self, X: MatrixLike, weights: Floats | None, standardize: bool | str) -> Matrix:
        """Fit the encoder, reset the model, and return the encoded rows."""
        features = self._fit_encoder(X, weights, standardize)
        self._rng = check_random_state(self.random_state)
        self._perceptron = _Perceptron(features.shape[1], len(self.classes_))
        return features

    def _rows_to_visit(self, n_rows: int, weights: Floats | None) -> Ints:
        """Repeat rows by their weights. A step size other than 1 could disorder the thresholds."""
        if weights is None:
            return np.arange(n_rows)
        if weights.sum() > n_rows + _MAX_EXTRA_VISITS:
            raise ValueError(
                f"sample_weight sums to {weights.sum():.3g}, and PRank visits a row once for each "
                "unit of weight. Divide the weights by their mean."
            )
        if (weights % 1).any():
            weights = weights + self._rng.random_sample(n_rows)  # rounds at random
        return np.repeat(np.arange(n_rows), weights.astype(np.intp))

    def _run_pass(self, X: Matrix, codes: Ints, visits: Ints) -> None:
        # Update a copy, so that an interrupted call leaves the model as it was.
        self._perceptron = deepcopy(self._perceptron)
        self._perceptron.update(X, codes, visits)
        self.coef_, self.thresholds_ = self._perceptron.parameters(self.average)
        self.n_mistakes_ = self._perceptron.n_mistakes


class _Perceptron(Migrated):
    """The state of an averaged perceptron with thresholds.

    A parameter's lag is the sum of its updates, each times the number of visits before it. The
    parameter's mean over all visits is its current value minus the lag over the number of visits.
    """

    def __init__(self, n_features: int, n_classes: int) -> None:
        self.coef = np.zeros(n_features)
        self.coef_lag = np.zeros(n_features)
        self.thresholds = [0] * (n_classes - 1)
        self.threshold_lags = [0] * (n_classes - 1)
        self.n_visits = 0
        self.n_mistakes = 0

    def update(self, X: Matrix, codes: Ints, visits: Ints) -> None:
        """Apply PRank's update for each row in ``visits``, in that order."""
        # Local names and Python lists keep this loop fast.
        coef, thresholds, threshold_lags = self.coef, self.thresholds, self.threshold_lags
        is_dense = not is_sparse(X)
        rows: sparse.csr_array = np.ascontiguousarray(X) if is_dense else X
        if not is_dense:
            rows.sum_duplicates()
        row_lags = [0] * len(codes)
        true_classes = codes.tolist()
        for time, row in enumerate(visits.tolist(), self.n_visits):
            if is_dense:
                values, active_coef = rows[row], coef
            else:
                stored = slice(rows.indptr[row], rows.indptr[row + 1])
                values, active_coef = rows.data[stored], coef[rows.indices[stored]]
            score = float(values.dot(active_coef))
            predicted_class = bisect_right(thresholds, score)
            true_class = true_classes[row]
            if predicted_class == true_class:
                continue

            too_high = range(bisect_left(thresholds, score), true_class)
            too_low = range(true_class, predicted_class)
            for k in too_high:
                thresholds[k] -= 1
                threshold_lags[k] -= time
            for k in too_low:
                thresholds[k] += 1
                threshold_lags[k] += time
            step = len(too_high) - len(too_low)
            active_coef += float(step) * values
            if not is_dense:
                coef[rows.indices[stored]] = active_coef
            row_lags[row] += step * time
            self.n_mistakes += 1
        self.coef_lag += np.array(row_lags, dtype=float) @ rows
        self.n_visits += len(visits)

    def parameters(self, average: bool) -> tuple[Floats, Floats]:
        """Return the coefficients and thresholds: the current ones, or their means."""
        if not average or not self.n_visits:
            return self.coef.copy(), np.array(self.thresholds, dtype=float)
        # The numerators are exact integers, so rounding cannot disorder the thresholds.
        thresholds = [
            (threshold * self.n_visits - lag) / self.n_visits
            for threshold, lag in zip(self.thresholds, self.threshold_lags, strict=True)
        ]
        return self.coef - self.coef_lag / self.n_visits, np.array(thresholds)
