"""The ROC curve, and the false-positive rate at a given true-positive rate."""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mprank._core import Bools, Floats
from mprank._core.labels import check_sample
from mprank._core.sorting import sort_scores


class RocCurve(NamedTuple):
    """The corners of a ROC curve, from (0, 0) to (1, 1). Straight lines join them.

    Attributes
    ----------
    fpr, tpr : ndarray
        The fractions of the lower and of the higher class that score at least the threshold.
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
    """The receiver operating characteristic (ROC) curve: TPR against FPR at every threshold.

    Tied rows give one diagonal segment, so the area under the curve is :func:`auc`.
    Every distinct score gives a corner, even on a straight part of the curve.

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
    return _binary_roc_curve(sample.codes == present[1], sample.score, sample.weights)


def fpr_at_tpr(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    tpr: float,
    interpolate: bool = False,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The lowest false-positive rate of any threshold whose true-positive rate reaches ``tpr``.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`auc`.
    tpr : float
        The required true-positive rate, from 0 to 1.
    interpolate : bool, default=False
        A threshold accepts tied rows all together. If True, interpolate along the tie instead,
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
        raise ValueError(f"tpr must be a fraction from 0 to 1, such as 0.9; got {tpr!r}.")
    curve = roc_curve(y_true, y_score, classes=classes, sample_weight=sample_weight)
    # Allow for rounding: 0.1 * 3 is slightly above 0.3, and 3 rows of 10 should reach it.
    corner = int(np.searchsorted(curve.tpr, tpr * (1 - 1e-12)))
    if not interpolate or corner == 0:
        return float(curve.fpr[corner])
    step = slice(corner - 1, corner + 1)
    return float(np.interp(tpr, curve.tpr[step], curve.fpr[step]))


def _binary_roc_curve(positive: Bools, score: np.ndarray, weights: Floats | None) -> RocCurve:
    if weights is not None:
        kept = weights > 0  # a row of weight zero must not add a corner
        positive, score, weights = positive[kept], score[kept], weights[kept]
    ascending, is_repeat = sort_scores(score)
    order = ascending[::-1]
    corners = np.flatnonzero(~is_repeat[::-1])  # the last row of each block of equal scores
    positive = positive[order]
    step = 1.0 if weights is None else weights[order]
    false_positives = np.append(0, np.cumsum(step * ~positive)[corners])
    true_positives = np.append(0, np.cumsum(step * positive)[corners])
    return RocCurve(
        fpr=false_positives / false_positives[-1],
        tpr=true_positives / true_positives[-1],
        thresholds=np.append(np.inf, score[order[corners]].astype(float)),
    )
