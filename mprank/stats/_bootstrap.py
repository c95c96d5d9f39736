"""A bootstrap interval for any metric, from resamples of rows, clusters or groups."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mprank._core.weights import WeightType
from mprank.stats._intervals import Interval
from mprank.stats._metric_calls import Metric
from mprank.stats._resampling import resample
from mprank.stats._units import t_quantile, tail_probability


def bootstrap(
    metric: Metric,
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: WeightType | None = None,
    groups: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    stratify: bool | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    seed: int | None = 0,
) -> Interval:
    """The percentile bootstrap interval of W or any other metric.

    The percentiles are widened by using Student's quantile in place of the normal one, which
    matters with small classes, few clusters or very unequal weights. To test two rankings against
    each other, give the metric to :func:`compare`.

    Parameters
    ----------
    metric : callable
        Called as ``metric(y_true, y_score)``. Fix other arguments with ``functools.partial``;
        those with one value per row, such as ``retrieved``, are resampled with the rows.
        Text labels reach a metric that has no ``classes`` parameter as 0, 1, ...
    y_true, y_score, classes, sample_weight, weight_type, confidence
        As in :func:`c_index_interval`. For ``mae``, ``macro_mae`` and ``weighted_kappa``,
        ``y_score`` holds the predicted grades, and for ``ranked_probability_score`` the
        probabilities.
    groups : array-like of shape (n_rows,), optional
        Resample whole groups. A metric with a ``groups`` parameter, such as ``ndcg`` or
        ``c_index``, is given them, and so is evaluated within groups.
    clusters : array-like of shape (n_rows,), optional
        Resample whole clusters, without passing them to the metric.
    stratify : bool, optional
        Keep every class: rows are drawn within their class, and a resample of clusters that
        lacks a class is left out. That suits only metrics that do not depend on the shares of the
        classes, so by default it is on for the AUC, ``u_index``, ``w_index``, ``macro_mae``,
        ``fpr_at_tpr`` and balanced accuracy, and off for all others.
    n_resamples : int, default=1000
    seed : int or None, default=0

    Returns
    -------
    Interval

    Raises
    ------
    ValueError
        If frequency weights sum to more than 2**53, which is too many to resample.

    Warns
    -----
    UserWarning
        If the ends are NaN, because every resample gives the same value (as for a perfect
        ranking) or a class that must be kept has one row or cluster. If the metric is undefined
        on more than 1% of the resamples.

    References
    ----------
    Efron (1979). Bootstrap methods: another look at the jackknife. The Annals of Statistics 7,
    1-26.

    Examples
    --------
    >>> from mprank.metrics import w_index
    >>> from mprank.stats import bootstrap
    >>> result = bootstrap(w_index, [0, 0, 0, 1, 1, 1, 2, 2, 2], [1, 2, 5, 3, 4, 8, 6, 7, 9])
    >>> round(result.estimate, 3), result.low < result.estimate < result.high
    (0.556, True)
    >>> from mprank.metrics import mae
    >>> true, given, patient = [1, 1, 2, 2, 3, 3], [1, 1, 3, 3, 3, 2], list("aabbcc")
    >>> bootstrap(mae, true, given, clusters=patient, n_resamples=100).estimate
    0.5
    """
    tail = tail_probability(confidence)
    resamples = resample(
        metric,
        y_true,
        {"y_score": y_score},
        retrieved=[None],
        classes=classes,
        sample_weight=sample_weight,
        weight_type=weight_type,
        groups=groups,
        clusters=clusters,
        stratify=stratify,
        n_resamples=n_resamples,
        seed=seed,
    )
    estimate = float(resamples.estimates[0])
    values = resamples.values[:, 0]
    problem = resamples.problem
    if not problem and np.allclose(values, values[0], rtol=1e-12, atol=0):
        problem = f"Every resample gave {values[0]:.6g}"
    if problem:
        warnings.warn(
            f"{problem}. The bootstrap interval is NaN; c_index_interval and u_index_interval "
            "give a bound in such cases.",
            stacklevel=2,
        )
        return Interval(estimate, np.nan, np.nan, np.nan, confidence, "bootstrap")
    tail = special.ndtr(-t_quantile(tail, resamples.df) * np.sqrt(resamples.inflation))
    # NumPy's default method gives too narrow an interval when there are few resamples.
    low, high = np.quantile(values, [tail, 1 - tail], method="weibull").tolist()
    return Interval(estimate, float(values.var(ddof=1)), low, high, confidence, "bootstrap")
