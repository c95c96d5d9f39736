"""Metrics for predicted grades and class probabilities."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import cohen_kappa_score, mean_absolute_error

from mprank._core import Bools, Floats
from mprank._core.checks import check_row_order, check_weights
from mprank._core.labels import Labels, encode_labels, is_sorted
from mprank._core.tables import as_pandas

SCORES, GRADES, PROBABILITIES = "scores", "grades", "probabilities"  # what a metric evaluates
_SUM_TOLERANCE = 1e-3  # accepts probabilities that were rounded for a file
_MAX_STEPS = 1000  # on the scale of weighted_kappa


def ranked_probability_score(
    y_true: ArrayLike,
    probabilities: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The Brier score of "is the class above this cut?", as a mean over the m - 1 cuts (RPS).

    It runs from 0, for certainty of the right class, to 1. The true probabilities give the
    lowest expected value, and probability on a distant class costs more than on a nearby one.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Ordered labels.
    probabilities : array-like of shape (n_rows, n_classes)
        One column per class; each row sums to 1. A DataFrame whose columns are named after the
        classes, as ``class_probabilities`` returns, is read by those names. Unnamed columns are
        read lowest class first. They are refused if the classes are not in sorted order, because
        ``predict_proba`` then gives another order: pass
        ``DataFrame(model.predict_proba(X), columns=model.classes_)``.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical, and where
        ``y_true`` lacks a class.
    sample_weight : array-like of shape (n_rows,), optional
        Acts like repeating rows.

    Returns
    -------
    float
        Lower is better. :func:`mprank.stats.bootstrap` gives its interval.

    References
    ----------
    Epstein (1969). A scoring system for probability forecasts of ranked categories. Journal of
    Applied Meteorology 8, 985-987.

    Examples
    --------
    >>> from mprank.metrics import ranked_probability_score
    >>> round(ranked_probability_score([1], [[0.2, 0.5, 0.3]], classes=[1, 2, 3]), 3)
    0.365
    """
    forecast = check_forecast(y_true, probabilities, classes, sample_weight)
    predicted, observed = forecast.by_cut()
    row_losses = ((predicted - observed) ** 2).mean(axis=1)
    return float(np.average(row_losses, weights=forecast.weights))


def mae(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean absolute error (MAE): the mean distance between true and predicted grades.

    With a stated order, neighbouring classes are one apart. Plain numbers are as far apart as
    their values, so that a grade which no row has still counts.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
        The true and the predicted grades.
    classes : array-like, optional
        The classes, lowest first. Needed for text, unless ``y_true`` is an ordered Categorical.
    sample_weight : array-like of shape (n_rows,), optional
        Acts like repeating rows.

    Returns
    -------
    float
        Lower is better. :func:`mprank.stats.bootstrap` gives its interval.

    References
    ----------
    Baccianella, Esuli and Sebastiani (2009). Evaluation measures for ordinal regression.
    Intelligent Systems Design and Applications (ISDA), 283-287.

    Examples
    --------
    >>> from mprank.metrics import mae
    >>> mae(["low", "high"], ["mid", "low"], classes=["low", "mid", "high"])
    1.5
    """
    true, predicted, weights = _check_grades(y_true, y_pred, classes, sample_weight)
    return float(mean_absolute_error(true, predicted, sample_weight=weights))


def macro_mae(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The macro-averaged MAE: the mean of the MAEs within the true classes that have rows.

    A rare class counts as much as a common one, so predicting the majority class scores badly.

    Parameters
    ----------
    y_true, y_pred, classes, sample_weight
        As in :func:`mae`.

    Returns
    -------
    float
        Lower is better. :func:`mprank.stats.bootstrap` gives its interval.

    References
    ----------
    Baccianella, Esuli and Sebastiani (2009). Evaluation measures for ordinal regression.
    Intelligent Systems Design and Applications (ISDA), 283-287.

    Examples
    --------
    >>> from mprank.metrics import macro_mae, mae
    >>> mae([1, 1, 1, 3], [1, 1, 1, 1]), macro_mae([1, 1, 1, 3], [1, 1, 1, 1])
    (0.5, 1.0)
    """
    true, predicted, weights = _check_grades(y_true, y_pred, classes, sample_weight)
    codes = np.unique(true, return_inverse=True)[1]
    shares = weights / np.bincount(codes, weights)[codes]
    return float(mean_absolute_error(true, predicted, sample_weight=shares))


def weighted_kappa(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    weights: str = "quadratic",
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Cohen's weighted kappa: one minus the ratio of observed to expected disagreement.

    It is 1 for full agreement and 0 at the chance level. It is undefined, and raises an error, if
    all true and predicted grades are equal. Unlike scikit-learn's ``cohen_kappa_score``, it never
    sorts text alphabetically, and a grade that no row has keeps its place on the scale.

    Parameters
    ----------
    y_true, y_pred, classes, sample_weight
        As in :func:`mae`.
    weights : {"quadratic", "linear"}, default="quadratic"
        Whether an error counts as the square of its distance, or as the distance.

    Returns
    -------
    float
        Higher is better. :func:`mprank.stats.bootstrap` gives its interval.

    References
    ----------
    Cohen (1968). Weighted kappa: nominal scale agreement with provision for scaled disagreement
    or partial credit. Psychological Bulletin 70(4), 213-220.

    Examples
    --------
    >>> from mprank.metrics import weighted_kappa
    >>> round(weighted_kappa([1, 2, 3, 3], [1, 3, 3, 2]), 3)
    0.636
    """
    if not isinstance(weights, str) or weights not in ("quadratic", "linear"):
        raise ValueError(
            f"weights must be 'quadratic' or 'linear'; got {weights!r}. "
            "Weights of rows go in sample_weight."
        )
    true, predicted, row_weights = _check_grades(y_true, y_pred, classes, sample_weight)
    steps = _even_steps(np.array([true, predicted]))
    scale = np.arange(steps.max() + 1)
    kappa = cohen_kappa_score(*steps, labels=scale, weights=weights, sample_weight=row_weights)
    return float(kappa)


def _even_steps(grades: Floats) -> NDArray[np.int64]:
    """Number the grades 0, 1, ... on the coarsest evenly spaced scale that contains them all."""
    if grades.min() == grades.max():
        raise ValueError("Kappa is undefined: y_true and y_pred hold only one grade.")
    hundredths = 100 * (grades - grades.min())
    rounded = hundredths.clip(max=2**62).round().astype(np.int64)
    step_size = max(np.gcd.reduce(rounded, axis=None), 1)
    steps = rounded // step_size
    if abs(hundredths - rounded).max() > 1e-3 or not 0 < steps.max() <= _MAX_STEPS:
        raise ValueError(
            "y_true and y_pred are not grades on an evenly spaced scale. If they are grades, state "
            "them in classes=[...]; if y_pred holds scores, use ThresholdClassifier."
        )
    return steps


def unwrap_partial(metric: str | Callable[..., object]) -> str | Callable[..., object]:
    """Return the function inside any ``functools.partial``."""
    return unwrap_partial(metric.func) if isinstance(metric, partial) else metric


def prediction_kind(metric: str | Callable[..., object]) -> str:
    """Return what a metric evaluates. Functions from outside mprank are assumed to take scores."""
    function = unwrap_partial(metric)
    if function is ranked_probability_score:
        return PROBABILITIES
    if function in (mae, macro_mae, weighted_kappa):
        return GRADES
    return SCORES


def grade_values(y_pred: ArrayLike, labels: Labels, name: str) -> Floats:
    """Convert predicted grades to numbers on the scale of the true labels."""
    predicted = encode_labels(y_pred, labels.classes if labels.stated else None, name)
    n_predicted, n_true = len(predicted.codes), len(labels.codes)
    if n_predicted != n_true:
        raise ValueError(f"Lengths differ: {name} has {n_predicted} rows, the labels {n_true}.")
    if labels.stated:
        return predicted.codes.astype(float)
    if predicted.classes.dtype.kind not in "iufb":
        raise ValueError(f"{name} holds text, and y_true numbers. Give both the same labels.")
    return predicted.classes[predicted.codes].astype(float)


def _check_grades(
    y_true: ArrayLike, y_pred: ArrayLike, classes: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """Return the true and predicted grades as numbers, and the weights, where these are not 0."""
    check_row_order(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    labels = encode_labels(y_true, classes, "y_true")
    true = labels.numeric_values().astype(float)
    predicted = grade_values(y_pred, labels, "y_pred")
    weights = check_weights(sample_weight, len(true))
    if weights is None:
        return true, predicted, np.ones(len(true))
    kept = weights > 0
    return true[kept], predicted[kept], weights[kept]


class Forecast(NamedTuple):
    """Validated labels, with the predicted probability of each class."""

    labels: Labels
    probabilities: Floats
    weights: Floats | None

    def by_cut(self) -> tuple[Floats, Bools]:
        """For each row and cut, return the probability of being above it, and whether it is."""
        highest_first = self.probabilities[:, :0:-1]  # without the lowest class
        predicted = highest_first.cumsum(axis=1)[:, ::-1]
        observed = self.labels.codes[:, None] > np.arange(predicted.shape[1])
        return predicted, observed


def check_forecast(
    y_true: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None,
    sample_weight: ArrayLike | None,
    **ids: object,
) -> Forecast:
    """Validate labels, probabilities and weights. Of ``ids``, only the row order is checked."""
    check_row_order(y_true=y_true, probabilities=probabilities, sample_weight=sample_weight, **ids)
    labels = encode_labels(y_true, classes, "y_true")
    checked = check_probabilities(probabilities, labels, "probabilities")
    return Forecast(labels, checked, check_weights(sample_weight, len(checked)))


def check_probabilities(probabilities: ArrayLike, labels: Labels, name: str) -> Floats:
    """Return one row of probabilities for each label, with the lowest class first."""
    table = as_pandas(probabilities)
    order = labels.classes.tolist()
    if _has_class_names(table, order):
        table = table.reindex(columns=order, fill_value=0.0)
    elif not is_sorted(labels.classes):
        raise ValueError(
            f"The columns of {name} are not named after the classes {order[:12]}, so they may be "
            "in that order or, as predict_proba gives them, in sorted order. Pass "
            "model.class_probabilities(X), or pd.DataFrame(probabilities, columns=model.classes_)."
        )
    try:
        values = np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a table of numbers, one column per class.") from None
    if values.shape != (len(labels.codes), len(order)) or len(order) < 2:
        raise ValueError(
            f"{name} has shape {values.shape}, but needs a row for each of the "
            f"{len(labels.codes)} labels and a column for each of at least two classes, here "
            f"{order[:12]}. If y_true lacks a class, state them all in classes=[...]."
        )
    non_negative = (values >= -1e-12).all(axis=1)
    sums_to_one = abs(values.sum(axis=1) - 1) <= _SUM_TOLERANCE
    valid = non_negative & sums_to_one
    if not valid.all():
        row = int(np.argmin(valid))
        raise ValueError(
            f"{name} is {values[row].round(4).tolist()} in row {row}. Class probabilities "
            "must be at least 0 and sum to 1; if they were rounded, divide each row by its sum."
        )
    return values


def _has_class_names(table: object, classes: list[object]) -> bool:
    """Whether each column is named after a class. A model may lack some of the classes."""
    if not isinstance(table, pd.DataFrame) or table.columns.has_duplicates:
        return False
    columns = table.columns
    if isinstance(columns, pd.RangeIndex) and columns.equals(pd.RangeIndex(len(columns))):
        return False  # pandas' default names
    return set(columns) <= set(classes)
