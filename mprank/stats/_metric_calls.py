"""Calling any metric on a resample, with every argument that has one value per row."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mprank._core import Ints
from mprank._core.checks import as_vector, check_scores
from mprank._core.labels import Labels
from mprank._core.tables import as_pandas, take_rows
from mprank.metrics import GRADES, PROBABILITIES, check_probabilities, grade_values, prediction_kind

Metric = Callable[..., float]
_ONE_PER_CLASS = ("classes", "labels")  # never per row, even if every label is distinct


class MetricCall:
    """A metric with the labels and one score vector, ready to be evaluated on any rows."""

    def __init__(
        self,
        metric: Metric,
        y_true: ArrayLike,
        labels: Labels,
        score: ArrayLike,
        name: str,
        retrieved: ArrayLike | None,
    ) -> None:
        self.n_rows = len(labels.codes)
        metric, retrieved = unbind(metric, "retrieved", retrieved)
        self.function = metric.func if isinstance(metric, partial) else metric
        self.keywords = bound_arguments(metric)
        if retrieved is not None:
            if not takes(metric, "retrieved", or_any=True):
                raise ValueError(
                    "This metric takes no retrieved. Choose one that does, such as "
                    "metric=average_precision or metric=ndcg."
                )
            self.keywords["retrieved"] = as_vector(retrieved, "retrieved", self.n_rows)
        if takes(metric, "retrieved") or retrieved is not None:
            score = _fill_unretrieved(score, self.keywords.get("retrieved"), name, self.n_rows)
        leading = metric.args if isinstance(metric, partial) else ()
        self.arguments = [*leading, *_labels_and_scores(metric, y_true, labels, score, name)]

    def estimate(self, extra: dict[str, np.ndarray]) -> float:
        """The metric on all rows, after checking that it can be evaluated on resamples."""
        value = float(self.function(*self.arguments, **self.keywords, **extra))
        if not np.isfinite(value):
            raise ValueError("The metric is undefined on these rows, so it has no interval.")
        # An array inside a lambda cannot be resampled. With one more row, its length is wrong.
        rows = np.append(np.arange(self.n_rows), 0)
        try:
            self._on_rows(rows, {name: column[rows] for name, column in extra.items()})
        except (ValueError, IndexError) as error:
            raise ValueError(
                "The metric fails when the number of rows changes, so it seems to hold an array "
                "with one value per row. Bind that array with functools.partial, as in "
                "partial(metric, retrieved=mask), so that it is resampled with the rows."
            ) from error
        return value

    def on_resample(self, rows: Ints, extra: dict[str, np.ndarray]) -> float:
        """The metric on these rows, or NaN if they lack something that it needs."""
        try:
            return self._on_rows(rows, extra)
        except ValueError:
            return np.nan

    def _on_rows(self, rows: Ints, extra: dict[str, np.ndarray]) -> float:
        arguments = [self._take(value, rows) for value in self.arguments]
        keywords = {
            name: value if name in _ONE_PER_CLASS else self._take(value, rows)
            for name, value in self.keywords.items()
        }
        return float(self.function(*arguments, **keywords, **extra))

    def _take(self, value: Any, rows: Ints) -> Any:
        """Select rows from an argument with one value per row. Return any other as it is."""
        if isinstance(value, str | bytes | Mapping):
            return value
        shape = (len(value),) if isinstance(value, list | tuple | range) else np.shape(value)
        if shape[:1] != (self.n_rows,):
            return value
        if isinstance(value, np.ndarray | pd.Categorical | pd.Index):
            return value[rows]
        if isinstance(value, list | tuple | range):
            return [value[row] for row in rows]
        return take_rows(as_pandas(value), rows)


def takes(metric: Metric, name: str, or_any: bool = False) -> bool:
    """Whether the metric has this parameter or, with ``or_any``, takes any keyword."""
    parameters = inspect.signature(metric).parameters
    if name in parameters:
        return True
    return or_any and any(p.kind == p.VAR_KEYWORD for p in parameters.values())


def bound_arguments(metric: Metric) -> dict[str, Any]:
    """The keyword arguments that ``functools.partial`` has bound to the metric."""
    return dict(metric.keywords) if isinstance(metric, partial) else {}


def unbind(metric: Metric, name: str, given: Any) -> tuple[Metric, Any]:
    """Take an argument out of a partial, to be treated as if it had been passed directly."""
    keywords = bound_arguments(metric)
    if not isinstance(metric, partial) or name not in keywords:
        return metric, given
    bound = keywords.pop(name)
    if given is not None and bound is not None and not np.array_equal(given, bound):
        raise ValueError(f"{name} is bound to the metric and also passed, with other values.")
    return partial(metric.func, *metric.args, **keywords), given if bound is None else bound


def _fill_unretrieved(
    score: ArrayLike, retrieved: ArrayLike | None, name: str, n_rows: int
) -> ArrayLike:
    """Replace the missing scores of rows that were not retrieved, which no metric reads."""
    values = as_vector(score, name, n_rows)
    missing = pd.isna(values)
    if not missing.any():
        return score
    if retrieved is None:
        raise ValueError(
            f"{name} is NaN in row {np.argmax(missing)}. If that document was not retrieved, say "
            "so: retrieved=(a.notna(), b.notna()) in compare, or "
            "partial(metric, retrieved=score.notna()) in bootstrap."
        )
    unretrieved = pd.Series(retrieved).isin([0, False]).to_numpy()
    return np.where(missing & unretrieved, 0, values)


def _labels_and_scores(
    metric: Metric, y_true: ArrayLike, labels: Labels, score: ArrayLike, name: str
) -> tuple[ArrayLike, ArrayLike]:
    """Labels and predictions whose rows can be drawn, and keep their scale in any resample."""
    if prediction_kind(metric) == PROBABILITIES:
        positions = range(len(labels.classes))  # the order of the checked columns
        y = pd.Categorical.from_codes(labels.codes, positions, ordered=True)
        return y, check_probabilities(score, labels, name)
    y = _labels_for(metric, y_true, labels)
    if prediction_kind(metric) == GRADES:
        grades = grade_values(score, labels, name)
        if labels.stated:
            return y, labels.classes[grades.astype(np.intp)]
        return y, grades
    return y, check_scores(score, len(labels.codes), name)


def _labels_for(metric: Metric, y_true: ArrayLike, labels: Labels) -> ArrayLike:
    """Labels that carry their order into any metric. Numbers stay, since they may be gains."""
    if not labels.stated:
        return labels.classes[labels.codes]
    if takes(metric, "classes"):
        return pd.Categorical.from_codes(labels.codes, labels.classes, ordered=True)
    rising = labels.classes.dtype.kind in "iuf" and pd.Index(labels.classes).is_monotonic_increasing
    return as_vector(y_true, "y_true") if rising else labels.codes.astype(np.intp)
