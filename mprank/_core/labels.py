"""The order of the classes, and validation of labels together with scores."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from mprank._core import Bools, Floats, Ints
from mprank._core.checks import as_vector, check_row_order, check_scores, check_weights
from mprank._core.diagnostics import InputError, Option
from mprank._core.tables import as_pandas

_RECODED_HINT = (
    " If scikit-learn made these numbers, as cross_val_predict and VotingClassifier do, it sorted "
    "the grades by alphabet: give it grades numbered in their true order, and no classes."
)


class _Placeholder:
    """Prints as ``...`` in the value of an ``Option``."""

    def __repr__(self) -> str:
        return "..."


class Labels(NamedTuple):
    """Labels as positions in an ordered list of classes."""

    codes: np.ndarray  # 0 for the lowest class
    classes: np.ndarray  # lowest first; a stated class may have no row
    stated: bool  # True if the user gave the order, False if it is the numeric order

    def numeric_values(self) -> np.ndarray:
        """Return each label's position in a stated order, or else the label itself."""
        return self.codes if self.stated else self.classes[self.codes]


def encode_labels(y: ArrayLike, classes: ArrayLike | None = None, name: str = "y") -> Labels:
    """Order by ``classes``, else by an ordered Categorical, else by number; never by alphabet."""
    y = as_pandas(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    dtype = getattr(y, "dtype", None)
    if classes is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        codes = pd.Categorical(y).codes
        _check_not_missing(codes < 0, name)
        return _stated_labels(codes, dtype.categories)
    values = as_vector(y, name)
    if values.dtype.kind not in "iub":
        _check_not_missing(pd.isna(values), name)
    if classes is not None:
        return _encode_in_stated_order(values, classes, name)
    codes, distinct = _encode_numbers(_as_numeric_labels(values, name))
    return Labels(_downcast(codes, len(distinct)), distinct, stated=False)


def _encode_in_stated_order(values: np.ndarray, classes: object, name: str) -> Labels:
    if isinstance(classes, str | set | frozenset) or not np.iterable(classes):
        raise InputError(
            Option("classes"), f" must be a list, lowest class first; got {classes!r}."
        )
    order = pd.Index(list(classes))
    if order.has_duplicates:
        duplicate = order[order.duplicated()].tolist()[0]
        raise InputError(Option("classes"), f" names {duplicate!r} twice.")
    # A dict, unlike an Index, treats True, 1 and 1.0 as the same label.
    code_of = {label: code for code, label in enumerate(order)}
    inverse, distinct = pd.factorize(values)
    codes = np.array([code_of.get(label, -1) for label in distinct])[inverse]
    if codes.min() < 0:
        row = int(np.argmin(codes))
        label = values[[row]].tolist()[0]
        looks_recoded = values.dtype.kind in "iu" and set(distinct) <= set(range(len(order)))
        raise InputError(
            f"{name} has the label {label!r} in row {row}, which is not among ",
            Option("classes", order.tolist()),
            ". Add it to ",
            Option("classes"),
            ", or correct the label.",
            _RECODED_HINT if looks_recoded else "",
        )
    return _stated_labels(codes, order)


def _stated_labels(codes: np.ndarray, order: pd.Index) -> Labels:
    return Labels(_downcast(codes, len(order)), order.infer_objects().to_numpy(), stated=True)


def _as_numeric_labels(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "O":
        inferred = pd.api.types.infer_dtype(values)
        if inferred == "integer":
            values = values.astype(int)
        elif inferred == "boolean":
            values = values.astype(bool)
        elif inferred in ("floating", "mixed-integer-float", "decimal"):
            values = values.astype(float)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: the labels in {name} have no order.")
    if values.dtype.kind not in "iubf":
        raise InputError(
            f"{name} holds labels with no stated order: {pd.unique(values)[:8].tolist()}. Pass ",
            Option("classes", [_Placeholder()]),
            " with the lowest class first, as in ",
            Option("classes", ["low", "mid", "high"]),
            ", or use an ordered pandas Categorical.",
        )
    if values.dtype.kind == "f" and np.isinf(values).any():
        row = np.argmax(np.isinf(values))
        raise ValueError(f"{name} is infinity in row {row}; correct the label.")
    return values


def _encode_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return codes and sorted distinct values. With few classes, this avoids sorting all rows."""
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() <= len(values):
        present = np.bincount(values) > 0
        classes = np.flatnonzero(present).astype(values.dtype)
        if present.all():
            return values, classes
        code_of_value = _downcast(np.cumsum(present) - 1, len(classes))
        return code_of_value.take(values), classes
    sample = values[:: max(1, len(values) // 1000)]
    if len(np.unique(sample)) > 500:  # with many classes, sorting is faster than hashing
        classes, codes = np.unique(values, return_inverse=True)
        return codes, classes
    inverse, distinct = pd.factorize(values)
    classes, codes = np.unique(distinct, return_inverse=True)
    return _downcast(codes, len(classes)).take(inverse), classes


def _downcast(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Use the smallest signed integer type, which speeds up every later pass over the rows."""
    return codes.astype(np.min_scalar_type(-n_classes - 1))


def _check_not_missing(missing: Bools, name: str) -> None:
    if missing.any():
        raise ValueError(
            f"{name} is missing (NaN) in {missing.sum()} row(s), first in row "
            f"{np.argmax(missing)}. Drop those rows or give them a class."
        )


def sorting_order(classes: np.ndarray) -> Ints:
    """Return the positions that sort the classes as scikit-learn does: by number or alphabet."""
    ranks = pd.factorize(classes, sort=True)[0]  # unlike NumPy, it sorts numbers beside text
    return ranks.argsort()


def is_sorted(classes: np.ndarray) -> bool:
    """Whether the classes' own order is also scikit-learn's."""
    return np.array_equal(sorting_order(classes), np.arange(len(classes)))


class Sample(NamedTuple):
    """Validated labels, scores and weights, with at least two classes present."""

    codes: np.ndarray
    classes: np.ndarray
    score: np.ndarray
    weights: Floats | None
    sizes: np.ndarray  # each class's number of rows, or total weight

    @property
    def absent(self) -> list[object]:
        """The stated classes that have no row, or no weight."""
        return self.classes[self.sizes == 0].tolist()

    def warn_if_absent(self, consequence: str) -> None:
        """Warn the caller of a public function if a stated class has no row."""
        if self.absent:
            message = f"y_true has no row of the classes {self.absent}: {consequence}."
            warnings.warn(message, UndefinedMetricWarning, stacklevel=3)

    def shares(self) -> Floats:
        """Return each row's fraction of the total weight of its class."""
        sizes = np.where(self.sizes > 0, self.sizes, 1)
        if self.weights is None:
            return (1 / sizes).take(self.codes)
        return self.weights / sizes.take(self.codes)


def check_sample(
    y_true: ArrayLike,
    y_score: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    **ids: object,
) -> Sample:
    """Validate a metric's arguments, and raise if fewer than two classes are present.

    ``ids`` are its groups or clusters. Only their index is checked, for the order of the rows.
    """
    check_row_order(y_true=y_true, y_score=y_score, sample_weight=sample_weight, **ids)
    codes, ordered, _ = encode_labels(y_true, classes, "y_true")
    score = check_scores(y_score, len(codes))
    weights = check_weights(sample_weight, len(codes))
    sizes = np.bincount(codes, weights, minlength=len(ordered))
    if np.count_nonzero(sizes) < 2:
        among = "" if weights is None else " among the rows that have weight"
        raise ValueError(
            f"y_true has only one class{among}, {ordered[sizes > 0].tolist()[0]!r}. "
            "A ranking can be evaluated only with at least two classes."
        )
    return Sample(codes, ordered, score, weights, sizes)
