"""The ROC curve of a ranked list, and the points that one reads from it."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mprank._core import Floats
from mprank._core.labels import check_sample
from mprank._core.sorting import sort_scores


class RocCurve(NamedTuple):
    """The corners of a ROC curve, from (0, 0) to (1, 1). Straight lines join them.

    Attributes
    ----------
    fpr, tpr : ndarray
        The shares of the lower and of the higher class that score at least the threshold.
    thresholds : ndarray
        Infinity for the corner that accepts nothing, then each distinct score, highest first.

    Examples
    --------
    >>> from mprank.metrics import roc_curve
    >>> fpr, tpr, thresholds = roc_curve([0, 1], [3, 7])
    >>> thresholds
    array([inf,  7.,  3.])
    """

    fpr: Floats
    tpr: Floats
    thresholds: Floats


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> RocCurve:
    """Walk down the ranked list: up for each positive row, right for each negative one.

    Rows that tie are taken in one diagonal step, so the area under the curve is :func:`auc`.
    Every distinct score gives a corner, even on a straight stretch.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`auc`. The higher of the two classes is the positive one.

    Returns
    -------
    RocCurve

    References
    ----------
    Fawcett (2006). An introduction to ROC analysis. Pattern Recognition Letters 27(8), 861-874.

    Examples
    --------
    >>> from mprank.metrics import roc_curve
    >>> curve = roc_curve([1, 0, 1, 0], [3, 2, 2, 1])
    >>> curve.fpr, curve.tpr
    (array([0. , 0. , 0.5, 1. ]), array([0. , 0.5, 1. , 1. ]))
    """
    sample = check_sample(y_true, y_score, classes, sample_weight)
    present = np.flatnonzero(sample.sizes)
    if len(present) > 2:
        raise ValueError(
            f"A ROC curve needs two classes and y_true has {len(present)}. Cut the scale in two, "
            f"as in y_true >= {sample.classes[present].tolist()[-1]!r}, or keep two classes."
        )
    return _walk(sample.codes == present[1], sample.score, sample.weights)


def fpr_at_tpr(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    tpr: float,
    interpolate: bool = False,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The lowest false-positive rate of any threshold that finds the share ``tpr`` of positives.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`auc`.
    tpr : float
        The demanded true-positive rate, from 0 to 1.
    interpolate : bool, default=False
        A threshold accepts tied rows all together. True reads the diagonal of the tie instead,
        which is what accepting a random part of those rows gives on average.

    Returns
    -------
    float

    References
    ----------
    Provost and Fawcett (2001). Robust classification for imprecise environments. Machine Learning
    42, 203-231.

    Examples
    --------
    >>> from mprank.metrics import fpr_at_tpr
    >>> fpr_at_tpr([1, 0, 1, 0], [3, 2, 2, 1], tpr=0.75)
    0.5
    >>> fpr_at_tpr([1, 0, 1, 0], [3, 2, 2, 1], tpr=0.75, interpolate=True)
    0.25
    """
    if isinstance(tpr, bool) or not isinstance(tpr, Real) or not 0 <= tpr <= 1:
        raise ValueError(f"tpr must be a share from 0 to 1, such as 0.9; got {tpr!r}.")
    curve = roc_curve(y_true, y_score, classes=classes, sample_weight=sample_weight)
    corner = int(np.searchsorted(curve.tpr, tpr * (1 - 1e-12)))  # 0.1 * 3 is met by 3 rows of 10
    if not interpolate or corner == 0:
        return float(curve.fpr[corner])
    step = slice(corner - 1, corner + 1)
    return float(np.interp(tpr, curve.tpr[step], curve.fpr[step]))


def _walk(positive: NDArray[np.bool_], score: NDArray[Any], weights: Floats | None) -> RocCurve:
    if weights is not None:  # a row of no weight is no row, and makes no corner
        positive, score, weights = positive[weights > 0], score[weights > 0], weights[weights > 0]
    order, repeats = sort_scores(score)
    order, corners = order[::-1], np.flatnonzero(~repeats[::-1])  # the last row of each tie
    positive, step = positive[order], 1.0 if weights is None else weights[order]
    right = np.append(0, np.cumsum(step * ~positive)[corners])
    up = np.append(0, np.cumsum(step * positive)[corners])
    thresholds = np.append(np.inf, score[order[corners]].astype(float))
    return RocCurve(right / right[-1], up / up[-1], thresholds)
