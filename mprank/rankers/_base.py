"""What all estimators share: how they read labels and rows, and how they are scored."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from mprank._core import Floats, Ints
from mprank._core.checks import (
    as_vector,
    check_groups,
    check_pairs,
    check_row_order,
    check_weights,
)
from mprank._core.copies import observation_ids, weight_per_observation
from mprank._core.folds import independent_units
from mprank._core.labels import encode_labels, is_sorted, sorting_order
from mprank._core.migrations import Migrated
from mprank._core.tables import as_pandas, as_rows, count_rows
from mprank._core.wrapping import Data, predictions, stated_classes
from mprank._encoding import FeatureEncoder
from mprank.metrics import c_index

MAX_CLASSES = 256  # for methods that keep a model or a threshold for each class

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


class OrdinalEstimator(Migrated, BaseEstimator):
    """An estimator that learns from ordered classes. Subclasses have a ``classes`` parameter."""

    classes: ArrayLike | None

    def _read(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        *,
        max_classes: int | None = None,
        wraps: tuple[Any, ...] = (),
    ) -> Data:
        """Check the arguments of ``fit``, and set ``ordered_classes_``.

        If this estimator states no classes, those of the estimators in ``wraps`` count.
        """
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        X, y = as_rows(X), as_pandas(y)
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        check_row_order(X=X, y=y, sample_weight=sample_weight, groups=groups, clusters=clusters)
        classes = stated_classes(*wraps) if self.classes is None else self.classes
        codes, self.ordered_classes_, self._order_stated = encode_labels(y, classes)
        if count_rows(X) != len(codes):
            raise ValueError(f"Lengths differ: X has {count_rows(X)} rows, y has {len(codes)}.")
        weights = check_weights(sample_weight, len(codes))
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise ValueError(f"y has only one class; {name} needs rows of at least two classes.")
        if max_classes is not None:
            self._refuse_many_classes(max_classes, len(codes))
        ids = check_groups(groups, len(codes)), check_groups(clusters, len(codes), "clusters")
        return Data(X, codes.astype(np.intp), weights, *ids)

    def _read_pairs(
        self, X: Any, pairs: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Ints, Floats]:
        """Check the arguments of ``fit_pairs``, and drop the classes of any earlier fit."""
        checked = check_pairs(pairs, count_rows(X))
        weights = check_weights(sample_weight, len(checked))
        if hasattr(self, "ordered_classes_"):
            del self.ordered_classes_
        self._order_stated = False
        return checked, np.ones(len(checked)) if weights is None else weights

    def _refuse_many_classes(self, max_classes: int, n_rows: int) -> None:
        classes = self.ordered_classes_
        found, name = len(classes), type(self).__name__
        mend = "bin it with mprank.datasets.equal_frequency, or use RankSVM."
        if found > max_classes:
            raise ValueError(
                f"y has {found:,} classes and {name} takes at most {max_classes}. "
                f"If y is continuous, {mend}"
            )
        if not self._order_stated and found > max(50, n_rows / 2) and (classes % 0.5).any():
            raise ValueError(f"y looks continuous, with {found} values in {n_rows} rows: {mend}")

    def _check_columns(self, X: Any, *, reset: bool) -> None:
        """Record the number and names of the columns, or compare them with the record."""
        if not reset:
            check_is_fitted(self)
        if getattr(X, "ndim", 2) != 1:  # one text a row is for the base learner to judge
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _fit_features(
        self, X: Any, weights: Floats | None = None, standardize: bool | str = True
    ) -> Any:
        """Set ``encoder_`` and return X as numbers. "auto" standardises all but sparse input."""
        if standardize not in (True, False, "auto"):
            raise ValueError(f"standardize must be True, False or 'auto'; got {standardize!r}.")
        X = as_rows(X)
        self._check_columns(X, reset=True)
        wanted = not sparse.issparse(X) if standardize == "auto" else bool(standardize)
        self.encoder_ = FeatureEncoder(standardize=wanted)
        return self.encoder_.fit_transform(X, sample_weight=weights)

    def _fit_condensed(self, data: Data, standardize: bool | str) -> Any:
        """The same for trees and kernels, which need one number for a large category or a text."""
        features = self._fit_features(data.X, data.weights, standardize)
        if not self.encoder_.wide_:
            return features
        clusters = independent_units(data.clusters, observation_ids(data))
        return self.encoder_.condense(data._replace(X=features, clusters=clusters))

    def _per_observation(self, data: Data) -> Data:
        """Rescale the weights so that an independent observation counts once, copies and all."""
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        return data._replace(weights=weights / weight_per_observation(data))

    def _features(self, X: Any) -> Any:
        """Return new rows as numbers, encoded like the training rows."""
        X = as_rows(X)
        self._check_columns(X, reset=False)
        return self.encoder_.transform(X)

    def _probability_table(self, probabilities: Floats, X: Any) -> pd.DataFrame:
        """Name the columns of probabilities that are in class order, and keep the index of X."""
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(probabilities, index=index, columns=self.ordered_classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags


class Ranker(OrdinalEstimator):
    """An estimator whose ``predict`` gives one real score a row."""

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, lowest first: the same as ``ordered_classes_``."""
        return self.ordered_classes_

    def score(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """Return the C-index of ``predict(X)``, within ``groups`` if they are given."""
        scores = predictions(self, X, groups)
        # Plain numbers carry their own order, and may include some that training lacked.
        classes = self.classes_ if getattr(self, "_order_stated", False) else self.classes
        return c_index(y, scores, classes=classes, sample_weight=sample_weight, groups=groups)

    def _classes_are_sorted(self) -> bool:
        """scikit-learn takes a decision value to favour the class that sorts last."""
        if hasattr(self, "ordered_classes_"):
            return is_sorted(self.ordered_classes_)
        return self.classes is None or is_sorted(np.array(self.classes, dtype=object))

    @available_if(_classes_are_sorted)
    def decision_function(self, X: Any) -> Floats:
        """Return ``predict(X)``, under the name that scikit-learn's "roc_auc" scorer looks for.

        A ranker whose classes are not in sorted order, such as "low" < "high", has no such
        method, because scikit-learn would read it upside down. Use ``scorer("auc")`` there.
        """
        return self.predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Of scikit-learn's kinds, only a regressor predicts one real number a row.
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags(poor_score=True)
        return tags


class OrdinalClassifier(ClassifierMixin, OrdinalEstimator):
    """An estimator whose ``predict`` gives the user's own labels."""

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, sorted by number or by alphabet as scikit-learn expects."""
        return self.ordered_classes_[sorting_order(self.ordered_classes_)]

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, with the columns in the order of ``classes_``.

        For text grades that is alphabetical order. :meth:`class_probabilities` gives the same
        numbers with named columns, lowest class first.
        """
        probabilities = self._probabilities(X)
        return probabilities[:, sorting_order(self.ordered_classes_)]

    def class_probabilities(self, X: Any) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first."""
        return self._probability_table(self._probabilities(X), X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row, as the user's own label."""
        most_probable = self._probabilities(X).argmax(axis=1)
        return self.ordered_classes_[most_probable]

    def _probabilities(self, X: Any) -> Floats:
        """The probabilities in class order, lowest first."""
        raise NotImplementedError

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. Unlike scikit-learn's, it takes labels such as 2.5."""
        predicted = self.predict(X)
        right = predicted == as_vector(y, "y", len(predicted))
        return float(np.average(right, weights=check_weights(sample_weight, len(right))))
