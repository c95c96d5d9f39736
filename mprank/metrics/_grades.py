"""Measures of predicted grades, and of the chances given to them."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import cohen_kappa_score, mean_absolute_error

from mprank._core import Floats
from mprank._core.checks import check_row_order, check_weights
from mprank._core.labels import Labels, encode_labels, is_sorted
from mprank._core.tables import as_pandas

SCORES, GRADES, PROBABILITIES = "scores", "grades", "probabilities"  # what a metric judges
_SUM_TOLERANCE = 1e-3  # lets through chances that were rounded for a file
_MOST_STEPS = 1000


def ranked_probability_score(
    y_true: ArrayLike,
    probabilities: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The Brier score of "is the class above this cut?", as a mean over the m - 1 cuts (RPS).

    It runs from 0, for certainty of the right class, to 1. The true chances give the lowest
    expected value, and a chance put on a far class costs more than one put on a near class.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Ordered labels.
    probabilities : array-like of shape (n_rows, n_classes)
        One column a class; each row sums to 1. A DataFrame whose columns are named after the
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
    said, happened = forecast.by_cut()
    return float(np.average(((said - happened) ** 2).mean(axis=1), weights=forecast.weights))


def mae(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean absolute error (MAE): by how many grades a prediction misses, on average.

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
    true, predicted, weights = check_grades(y_true, y_pred, classes, sample_weight)
    return float(mean_absolute_error(true, predicted, sample_weight=weights))


def macro_mae(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The macro-averaged MAE: the mean, over the true classes that have rows, of each one's MAE.

    A rare class counts as much as a common one, so always naming the commonest does not pay.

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
    true, predicted, weights = check_grades(y_true, y_pred, classes, sample_weight)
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
    """Cohen's weighted kappa: one less the mean miss over that of the same grades shuffled.

    It is 1 for full agreement and 0 for that of chance. It is undefined, and an error, where all
    true and predicted grades are the same one. Unlike scikit-learn's ``cohen_kappa_score`` on its
    own, it never sorts text by alphabet, nor closes the gap of a grade that no row has.

    Parameters
    ----------
    y_true, y_pred, classes, sample_weight
        As in :func:`mae`.
    weights : {"quadratic", "linear"}, default="quadratic"
        Whether a miss counts as the square of its distance, or as the distance.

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
    true, predicted, counts = check_grades(y_true, y_pred, classes, sample_weight)
    steps = _even_steps(np.array([true, predicted]))
    scale = np.arange(steps.max() + 1)
    return float(cohen_kappa_score(*steps, labels=scale, weights=weights, sample_weight=counts))


def _even_steps(grades: Floats) -> NDArray[np.int64]:
    """Number the grades 0, 1, ... along the coarsest even scale that holds them all."""
    if grades.min() == grades.max():
        raise ValueError("Kappa is undefined: y_true and y_pred hold one and the same grade.")
    hundredths = 100 * (grades - grades.min())
    whole = hundredths.clip(max=2**62).round().astype(np.int64)
    steps = whole // max(np.gcd.reduce(whole, axis=None), 1)
    if abs(hundredths - whole).max() > 1e-3 or not 0 < steps.max() <= _MOST_STEPS:
        raise ValueError(
            "y_true and y_pred are not grades on an even scale. If they are grades, state them in "
            "classes=[...]; if y_pred holds scores, cut them with ThresholdClassifier."
        )
    return steps


def unwrapped(metric: Any) -> Any:
    """The function inside any ``functools.partial``."""
    return unwrapped(metric.func) if isinstance(metric, partial) else metric


def prediction_kind(metric: Any) -> str:
    """What a metric takes beside the labels. Any function but ours is taken to want scores."""
    if unwrapped(metric) is ranked_probability_score:
        return PROBABILITIES
    return GRADES if unwrapped(metric) in (mae, macro_mae, weighted_kappa) else SCORES


def places(y_pred: ArrayLike, labels: Labels, name: str) -> Floats:
    """Grades as points on a line: positions in a stated order, else the numbers themselves."""
    found = encode_labels(y_pred, labels.classes if labels.stated else None, name)
    if len(found.codes) != len(labels.codes):
        raise ValueError(
            f"Lengths differ: {name} has {len(found.codes)} rows, the labels {len(labels.codes)}."
        )
    if not labels.stated and found.classes.dtype.kind not in "iufb":
        raise ValueError(f"{name} holds text, and y_true numbers. Give both the same labels.")
    return (found.codes if labels.stated else found.classes[found.codes]).astype(float)


def check_grades(
    y_true: ArrayLike, y_pred: ArrayLike, classes: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """The true and predicted places, and the weights, of the rows that have weight."""
    check_row_order(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    labels = encode_labels(y_true, classes, "y_true")
    true = (labels.codes if labels.stated else labels.classes[labels.codes]).astype(float)
    predicted, weights = places(y_pred, labels, "y_pred"), check_weights(sample_weight, len(true))
    if weights is None:
        return true, predicted, np.ones(len(true))
    return true[weights > 0], predicted[weights > 0], weights[weights > 0]


class Forecast(NamedTuple):
    """Checked labels, with the chance that was given to each class."""

    labels: Labels
    chances: Floats
    weights: Floats | None

    def by_cut(self) -> tuple[Floats, NDArray[np.bool_]]:
        """For each row and cut, the chance given to lying above it, and whether the row does."""
        said = self.chances[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return said, self.labels.codes[:, None] > np.arange(said.shape[1])


def check_forecast(
    y_true: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None,
    sample_weight: ArrayLike | None,
    **ids: Any,
) -> Forecast:
    """Check the arguments of what judges chances. Of ``ids``, only the order of rows is seen."""
    check_row_order(y_true=y_true, probabilities=probabilities, sample_weight=sample_weight, **ids)
    labels = encode_labels(y_true, classes, "y_true")
    chances = check_probabilities(probabilities, labels, "probabilities")
    return Forecast(labels, chances, check_weights(sample_weight, len(chances)))


def check_probabilities(probabilities: Any, labels: Labels, name: str) -> Floats:
    """Return one row of chances for each label, with the lowest class first."""
    table, order = as_pandas(probabilities), labels.classes.tolist()
    if _has_class_names(table, order):
        table = table.reindex(columns=order, fill_value=0.0)
    elif not is_sorted(labels.classes):
        raise ValueError(
            f"The columns of {name} are not named after the classes {order[:12]}, so they may be "
            "in that order or, as predict_proba gives them, in sorted order. Pass "
            "model.class_probabilities(X), or pd.DataFrame(probabilities, columns=model.classes_)."
        )
    try:
        chances = np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a table of numbers, one column a class.") from None
    if chances.shape != (len(labels.codes), len(order)) or len(order) < 2:
        raise ValueError(
            f"{name} has shape {chances.shape}, but needs a row for each of the "
            f"{len(labels.codes)} labels and a column for each of at least two classes, here "
            f"{order[:12]}. If y_true lacks a class, state them all in classes=[...]."
        )
    fine = (chances >= -1e-12).all(axis=1) & (abs(chances.sum(axis=1) - 1) <= _SUM_TOLERANCE)
    if not fine.all():
        row = int(np.argmin(fine))
        raise ValueError(
            f"{name} is {chances[row].round(4).tolist()} in row {row}. The chances of the classes "
            "must be at least 0 and sum to 1; if they were rounded, divide each row by its sum."
        )
    return chances


def _has_class_names(table: Any, classes: list[Any]) -> bool:
    """Whether each column is named after a class. A model may lack some of the classes."""
    if not isinstance(table, pd.DataFrame) or table.columns.has_duplicates:
        return False
    columns = table.columns
    if isinstance(columns, pd.RangeIndex) and columns.equals(pd.RangeIndex(len(columns))):
        return False  # pandas' default names
    return set(columns) <= set(classes)
