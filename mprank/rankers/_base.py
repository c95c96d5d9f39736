"""Base classes of the estimators: input validation, feature encoding and scoring."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from mprank._core import Floats, Ints
from mprank._core.checks import as_vector, check_groups, check_pairs, check_row_order, check_weights
from mprank._core.copies import observation_ids, weight_per_observation
from mprank._core.folds import independent_units
from mprank._core.labels import encode_labels, is_sorted, sorting_order
from mprank._core.migrations import Migrated
from mprank._core.tables import as_pandas, as_rows, count_rows
from mprank._core.wrapping import Data, clone_estimator, intersect_tags, predictions, stated_classes
from mprank._encoding import FeatureEncoder, Matrix, MatrixLike, is_sparse
from mprank.metrics import c_index

MAX_CLASSES = 256  # for methods that keep a model or a threshold for each class
NO_PAIR_MESSAGE = "No group holds two different classes, so there is no pair."

Arguments = ParamSpec("Arguments")
Estimator = TypeVar("Estimator")


def atomic(
    fit: Callable[Concatenate[Estimator, Arguments], Estimator],
) -> Callable[Concatenate[Estimator, Arguments], Estimator]:
    """Make a fit that fails or is interrupted leave the estimator as it was before.

    The fit must replace the estimator's attributes, and not change them in place.
    """

    @wraps(fit)
    def atomic_fit(
        self: Estimator, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Estimator:
        before = self.__dict__.copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return atomic_fit


def weights_or_ones(data: Data) -> Floats:
    """Return the rows' weights, or ones if they have none."""
    return np.ones(len(data.y)) if data.weights is None else data.weights


def warn_if_column_vector(y: object) -> None:
    """Give scikit-learn's warning for a ``y`` of shape (n_rows, 1)."""
    if getattr(y, "shape", ())[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)


class OrdinalEstimator(Migrated, BaseEstimator):
    """An estimator that learns from ordered classes. Subclasses have a ``classes`` parameter."""

    classes: ArrayLike | None

    def _validate_fit_data(
        self,
        X: MatrixLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        *,
        max_classes: int | None = None,
        wraps: tuple[BaseEstimator | None, ...] = (),
    ) -> Data:
        """Check the arguments of ``fit``, and set ``ordered_classes_``.

        If this estimator states no classes, those of the estimators in ``wraps`` are used.
        """
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        X = as_rows(X)
        target = as_pandas(y)
        warn_if_column_vector(target)
        check_row_order(
            X=X, y=target, sample_weight=sample_weight, groups=groups, clusters=clusters
        )
        classes = stated_classes(*wraps) if self.classes is None else self.classes
        codes, self.ordered_classes_, self._order_stated = encode_labels(target, classes)
        n_rows = len(codes)
        if count_rows(X) != n_rows:
            raise ValueError(f"Lengths differ: X has {count_rows(X)} rows, y has {n_rows}.")
        weights = check_weights(sample_weight, n_rows)
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise ValueError(f"y has only one class; {name} needs rows of at least two classes.")
        if max_classes is not None:
            self._check_class_count(max_classes, n_rows)
        group_ids = check_groups(groups, n_rows)
        cluster_ids = check_groups(clusters, n_rows, "clusters")
        return Data(X, codes.astype(np.intp), weights, group_ids, cluster_ids)

    def _validate_pairs(
        self, X: MatrixLike, pairs: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Ints, Floats]:
        """Check the arguments of ``fit_pairs``, and drop the classes of any earlier fit."""
        checked = check_pairs(pairs, count_rows(X))
        weights = check_weights(sample_weight, len(checked))
        if hasattr(self, "ordered_classes_"):
            del self.ordered_classes_
        self._order_stated = False
        return checked, np.ones(len(checked)) if weights is None else weights

    def _check_class_count(self, max_classes: int, n_rows: int) -> None:
        classes = self.ordered_classes_
        n_classes = len(classes)
        fix = "bin it with mprank.datasets.equal_frequency, or use RankSVM."
        if n_classes > max_classes:
            raise ValueError(
                f"y has {n_classes:,} classes and {type(self).__name__} takes at most "
                f"{max_classes}. If y is continuous, {fix}"
            )
        if not self._order_stated and n_classes > max(50, n_rows / 2) and (classes % 0.5).any():
            raise ValueError(f"y looks continuous, with {n_classes} values in {n_rows} rows: {fix}")

    def _validate_X(self, X: MatrixLike, *, reset: bool) -> Matrix | pd.DataFrame:
        """Return X with indexable rows. Record its columns if ``reset``, or else check them."""
        rows = as_rows(X)
        if not reset:
            check_is_fitted(self)
        if rows.ndim != 1:  # a vector, such as one text per row, is left to the base learner
            validate_data(self, rows, reset=reset, skip_check_array=True)
        return rows

    def _fit_encoder(
        self, X: MatrixLike, weights: Floats | None = None, standardize: bool | str = True
    ) -> Matrix:
        """Set ``encoder_`` and return the encoded rows. "auto" standardises unless X is sparse."""
        if standardize not in (True, False, "auto"):
            raise ValueError(f"standardize must be True, False or 'auto'; got {standardize!r}.")
        X = self._validate_X(X, reset=True)
        if standardize == "auto":
            standardize = not is_sparse(X)
        self.encoder_ = FeatureEncoder(standardize=bool(standardize))
        return self.encoder_.fit_transform(X, sample_weight=weights)

    def _fit_target_encoder(self, data: Data, standardize: bool | str) -> Matrix:
        """Like ``_fit_encoder``, but target-encode large categories and free text.

        Trees and kernels need a single column for each of those.
        """
        features = self._fit_encoder(data.X, data.weights, standardize)
        if not self.encoder_.high_cardinality_:
            return features
        clusters = independent_units(data.clusters, observation_ids(data))
        return self.encoder_.condense(data._replace(X=features, clusters=clusters))

    def _encode(self, X: MatrixLike) -> Matrix:
        """Check new rows, and encode them like the training rows."""
        X = self._validate_X(X, reset=False)
        return self.encoder_.transform(X)

    def _normalize_weights(self, data: Data) -> Data:
        """Rescale the weights so that an independent observation and its copies weigh about 1."""
        return data._replace(weights=weights_or_ones(data) / weight_per_observation(data))

    def _probability_table(self, probabilities: Floats, X: MatrixLike) -> pd.DataFrame:
        """Name the columns of probabilities that are in class order, and keep the index of X."""
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(probabilities, index=index, columns=self.ordered_classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags


class BaseLearnerWrapper(OrdinalEstimator):
    """An estimator that fits clones of its ``estimator`` parameter, which get X untouched.

    The default base learner is a logistic regression on the encoded rows.
    """

    estimator: BaseEstimator | None

    def _prepare_fit(
        self, X: MatrixLike, weights: Floats | None
    ) -> tuple[BaseEstimator, MatrixLike]:
        """Return an unfitted base learner, and the training rows in the form that it takes."""
        if self.estimator is None:
            return LogisticRegression(max_iter=1000), self._fit_encoder(X, weights)
        return clone_estimator(self.estimator), self._validate_X(X, reset=True)

    def _prepare_predict(self, X: MatrixLike) -> MatrixLike:
        """Return new rows in the form that the base learner takes."""
        if self.estimator is None:
            return self._encode(X)
        return self._validate_X(X, reset=False)

    def __sklearn_tags__(self) -> Tags:
        return intersect_tags(super().__sklearn_tags__(), self.estimator)


class Ranker(OrdinalEstimator):
    """An estimator whose ``predict`` returns one real score per row."""

    @property
    def classes_(self) -> np.ndarray:
        """The classes, lowest first: the same as ``ordered_classes_``."""
        return self.ordered_classes_

    def score(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """Return the C-index of ``predict(X)``, within ``groups`` if they are given."""
        scores = predictions(self, X, groups)
        # Numeric labels have their own order, and may include values that training lacked.
        classes = self.classes_ if getattr(self, "_order_stated", False) else self.classes
        return c_index(y, scores, classes=classes, sample_weight=sample_weight, groups=groups)

    def _classes_are_sorted(self) -> bool:
        """scikit-learn assumes that a high decision value means the class that sorts last."""
        if hasattr(self, "ordered_classes_"):
            return is_sorted(self.ordered_classes_)
        return self.classes is None or is_sorted(np.array(self.classes, dtype=object))

    @available_if(_classes_are_sorted)
    def decision_function(self, X: MatrixLike) -> Floats:
        """Return ``predict(X)``, under the name that scikit-learn's "roc_auc" scorer looks for.

        A ranker whose classes are not in sorted order, such as "low" < "high", has no such method,
        because scikit-learn would reverse its meaning. Use ``scorer("auc")`` there.
        """
        return self.predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Of scikit-learn's estimator types, only a regressor predicts one real number per row.
        tags.estimator_type = "regressor"
        tags.regressor_tags = RegressorTags(poor_score=True)
        return tags


class ThresholdModel(Ranker):
    """A ranker whose ``thresholds_`` cut the scores into classes."""

    thresholds_: Floats

    def predict_class(self, X: MatrixLike) -> np.ndarray:
        """Return each row's class label. A score equal to a threshold gets the higher class."""
        scores = self.predict(X)
        return self.classes_[np.searchsorted(self.thresholds_, scores, side="right")]

    def _set_thresholds(self, thresholds: ArrayLike, present_classes: Ints) -> None:
        """Set ``thresholds_`` from those between the classes that have training rows.

        Any other class gets an empty interval.
        """
        n_present_below = np.searchsorted(present_classes, np.arange(1, len(self.classes_)))
        self.thresholds_ = np.r_[-np.inf, thresholds, np.inf][n_present_below]


class OrdinalClassifier(ClassifierMixin, OrdinalEstimator):
    """An estimator whose ``predict`` returns class labels."""

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted by number or by alphabet as scikit-learn expects."""
        return self.ordered_classes_[sorting_order(self.ordered_classes_)]

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Return the probability of each class, with the columns in the order of ``classes_``.

        For text grades that is alphabetical order. :meth:`class_probabilities` gives the same
        numbers with named columns, lowest class first.
        """
        probabilities = self._probabilities(X)
        return probabilities[:, sorting_order(self.ordered_classes_)]

    def class_probabilities(self, X: MatrixLike) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first."""
        return self._probability_table(self._probabilities(X), X)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the label of each row's most probable class."""
        most_probable = self._probabilities(X).argmax(axis=1)
        return self.ordered_classes_[most_probable]

    def _probabilities(self, X: MatrixLike) -> Floats:
        """The probabilities in class order, lowest first."""
        raise NotImplementedError

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. Unlike scikit-learn's, it accepts labels such as 2.5."""
        predicted = self.predict(X)
        is_correct = predicted == as_vector(y, "y", len(predicted))
        weights = check_weights(sample_weight, len(predicted))
        return float(np.average(is_correct, weights=weights))
