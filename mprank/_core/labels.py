"""The one place that decides the order of classes, and checks labels beside scores."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mprank._core import Floats, Ints
from mprank._core.checks import as_vector, check_row_order, check_scores, check_weights
from mprank._core.tables import as_pandas

_RECODED = (
    " If scikit-learn made these numbers, as cross_val_predict and VotingClassifier do, it sorted "
    "the grades by alphabet: give it grades numbered in their true order, and no classes."
)


class Labels(NamedTuple):
    """Labels as positions in an ordered list of classes."""

    codes: NDArray[Any]  # 0 for the lowest class
    classes: NDArray[Any]  # lowest first; a stated class may have no row
    stated: bool  # whether the user gave the order, or the numbers did


def encode_labels(y: ArrayLike, classes: ArrayLike | None = None, name: str = "y") -> Labels:
    """Order by ``classes``, else by an ordered Categorical, else by number. Never by alphabet."""
    if isinstance(y := as_pandas(y), pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    dtype = getattr(y, "dtype", None)
    if classes is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        ordered = pd.Categorical(y)
        _refuse_missing(ordered.codes < 0, name)
        return Labels(
            _compact(ordered.codes, len(dtype.categories)), _array(dtype.categories), True
        )
    values = as_vector(y, name)
    if values.dtype.kind not in "iub":
        _refuse_missing(pd.isna(values), name)
    if classes is not None:
        return _by_stated_order(values, classes, name)
    codes, found = _by_number(_as_numbers(values, name))
    return Labels(_compact(codes, len(found)), found, False)


def _by_stated_order(values: NDArray[Any], classes: Any, name: str) -> Labels:
    if isinstance(classes, str | set | frozenset) or not np.iterable(classes):
        raise ValueError(f"classes must be a list, lowest class first; got {classes!r}.")
    order = pd.Index(list(classes))
    if order.has_duplicates:
        raise ValueError(f"classes names {order[order.duplicated()].tolist()[0]!r} twice.")
    # A dict, unlike an Index, takes True, 1 and 1.0 for the same label.
    position = {label: code for code, label in enumerate(order)}
    rows, distinct = pd.factorize(values)
    codes = np.array([position.get(label, -1) for label in distinct])[rows]
    if codes.min() < 0:
        row = int(np.argmin(codes))
        recoded = values.dtype.kind in "iu" and set(distinct) <= set(range(len(order)))
        raise ValueError(
            f"{name} has the label {values[row : row + 1].tolist()[0]!r} in row {row}, which is "
            f"not among classes={order.tolist()}. Add it to classes, or correct the label."
            + _RECODED
            * recoded
        )
    return Labels(_compact(codes, len(order)), _array(order), True)


def _as_numbers(values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.dtype.kind == "O":
        kind = pd.api.types.infer_dtype(values)
        if kind in ("integer", "boolean", "floating", "mixed-integer-float", "decimal"):
            values = values.astype({"integer": int, "boolean": bool}.get(kind, float))
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: the labels in {name} have no order.")
    if values.dtype.kind not in "iubf":
        raise ValueError(
            f"{name} holds labels with no stated order: {pd.unique(values)[:8].tolist()}. Pass "
            "classes=[...] with the lowest class first, as in classes=['low', 'mid', 'high'], "
            "or use an ordered pandas Categorical."
        )
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(
            f"{name} is infinity in row {np.argmax(np.isinf(values))}; mend the label."
        )
    return values


def _by_number(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """``np.unique`` with its inverse, without sorting all rows where the labels are few."""
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() <= len(values):
        present = np.bincount(values) > 0
        found = np.flatnonzero(present).astype(values.dtype)
        if present.all():
            return values, found
        return _compact(np.cumsum(present) - 1, len(found)).take(values), found
    if len(np.unique(values[:: max(1, len(values) // 1000)])) > 500:
        found, codes = np.unique(values, return_inverse=True)
        return codes, found
    rows, distinct = pd.factorize(values)
    found, codes = np.unique(distinct, return_inverse=True)
    return _compact(codes, len(found)).take(rows), found


def _compact(codes: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """Small codes make every later pass over the rows cheaper."""
    return codes.astype(np.min_scalar_type(-n_classes - 1))


def _array(index: pd.Index) -> NDArray[Any]:
    return index.infer_objects().to_numpy()


def _refuse_missing(missing: NDArray[np.bool_], name: str) -> None:
    if missing.any():
        raise ValueError(
            f"{name} is missing (NaN) in {missing.sum()} row(s), first in row "
            f"{np.argmax(missing)}. Drop those rows or give them a class."
        )


def sorting_order(classes: NDArray[Any]) -> Ints:
    """The positions that put the classes in scikit-learn's order: by number or by alphabet."""
    ranks = pd.factorize(classes, sort=True)[0]  # unlike NumPy, it sorts numbers beside text
    return ranks.argsort()


def is_sorted(classes: NDArray[Any]) -> bool:
    """Whether the classes' own order is also scikit-learn's."""
    return np.array_equal(sorting_order(classes), np.arange(len(classes)))


class Sample(NamedTuple):
    """Checked input with at least two classes present."""

    codes: NDArray[Any]
    classes: NDArray[Any]
    score: NDArray[Any]
    weights: Floats | None
    sizes: NDArray[Any]  # rows a class, or their total weight

    @property
    def absent(self) -> list[Any]:
        """The stated classes that have no row, or no weight."""
        return self.classes[self.sizes == 0].tolist()

    def shares(self) -> Floats:
        """Each row's share of its class."""
        sizes = np.where(self.sizes > 0, self.sizes, 1)
        if self.weights is None:
            return (1 / sizes).take(self.codes)
        return self.weights / sizes.take(self.codes)


def check_sample(
    y_true: ArrayLike,
    y_score: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    **ids: Any,
) -> Sample:
    """Check a metric's arguments, and refuse input that holds no pair to order.

    ``ids`` are its groups or clusters, of which only the order of rows is looked at.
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
            "A ranking can be judged only with at least two classes."
        )
    return Sample(codes, ordered, score, weights, sizes)
