"""The paired test of two rankings of the same rows."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from mprank._core.checks import as_vector, check_row_order, check_scores
from mprank._core.labels import check_sample
from mprank._core.tables import as_pandas
from mprank._core.weights import WeightType
from mprank.metrics import auc, c_index, u_index
from mprank.stats._influence import ROUNDING, Influence, c_influence, find_units, u_influence
from mprank.stats._intervals import check_two_classes
from mprank.stats._metric_calls import Metric, unbind
from mprank.stats._resampling import Resamples, resample
from mprank.stats._units import check_clusters_or_groups, t_quantile, tail_probability


@dataclass(frozen=True)
class Comparison:
    """What :func:`compare` found.

    Attributes
    ----------
    difference : float
        The metric of ``score_a`` minus that of ``score_b``.
    variance : float
        The estimated variance of that difference, before the small-sample correction that the
        p-value and the interval include.
    statistic : float
        The difference in standard errors.
    pvalue : float
        Two-sided, for the hypothesis that the rankings are equally good.
    low, high : float
        The ends of the difference's confidence interval.
    confidence : float
    method : {"jackknife", "bound", "bootstrap"}
        As in :class:`Interval`.

    Examples
    --------
    >>> from mprank.stats import compare
    >>> compare([0, 0, 1, 1], [1, 3, 2, 4], [10, 30, 20, 40]).pvalue
    1.0
    """

    difference: float
    variance: float
    statistic: float
    pvalue: float
    low: float
    high: float
    confidence: float
    method: str


def compare(
    y_true: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike,
    *,
    metric: Metric = c_index,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: WeightType | None = None,
    groups: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    retrieved: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
    confidence: float = 0.95,
    stratify: bool | None = None,
    n_resamples: int = 1000,
    seed: int | None = 0,
) -> Comparison:
    """Test whether two rankings of the same rows are equally good.

    Rows that are hard for one ranking tend to be hard for the other, so this is far more
    sensitive than looking for overlap between two intervals. It compares these two score
    vectors, on rows that neither was fitted to, and not the methods that made them. For the
    AUC it is DeLong's test, with Student's distribution in place of the normal one.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Ordered labels.
    score_a, score_b : array-like of shape (n_rows,)
        Or grades or probabilities, as in :func:`bootstrap`. A positive difference favours
        ``score_a``, unless the metric is a loss.
    metric : callable, default=c_index
        ``c_index``, ``auc`` and ``u_index`` use the infinitesimal jackknife, in O(n log n) time.
        Any other function, such as ``w_index``, gets its variance from a paired bootstrap.
    classes, sample_weight, weight_type, groups, clusters, confidence
        As in :func:`c_index_interval`. For a metric without a ``groups`` parameter, groups act
        as clusters.
    retrieved : pair of array-like of bool of shape (n_rows,), optional
        For a metric such as ``average_precision`` or ``ndcg``: the rows that each ranking
        retrieved, as ``(mask_a, mask_b)`` or a DataFrame of two columns. A single mask serves
        both. A score may be NaN where its mask is False.
    stratify, n_resamples, seed
        As in :func:`bootstrap`. The jackknife does not use them.

    Returns
    -------
    Comparison

    Warns
    -----
    UserWarning
        If the bootstrap can give no p-value and no interval, as in :func:`bootstrap`.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves: a nonparametric approach. Biometrics 44, 837-845.

    Efron (1979). Bootstrap methods: another look at the jackknife. The Annals of Statistics 7,
    1-26.

    Examples
    --------
    >>> import numpy as np
    >>> from mprank.stats import compare
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(3, size=300)
    >>> result = compare(y, y + rng.normal(0, 1, 300), y + rng.normal(0, 3, 300))
    >>> result.low > 0, result.pvalue < 0.001
    (True, True)

    Two runs that retrieved different documents for three queries:

    >>> from mprank.metrics import average_precision
    >>> grade, query = [1, 0, 1] * 3, np.repeat(["q1", "q2", "q3"], 3)
    >>> a = np.array([3, 1, 2, 3, 2, np.nan, 3, 2, 1])
    >>> b = np.array([np.nan, 2, 1, 3, np.nan, 2, 1, 2, np.nan])
    >>> masks = ~np.isnan(a), ~np.isnan(b)
    >>> result = compare(grade, a, b, metric=average_precision, groups=query, retrieved=masks)
    >>> round(result.difference, 3)
    0.278
    """
    tail_probability(confidence)  # validates it before any resampling
    if metric not in (c_index, auc, u_index) or retrieved is not None:
        metric, retrieved = unbind(metric, "retrieved", retrieved)
        resamples = resample(
            metric,
            y_true,
            {"score_a": score_a, "score_b": score_b},
            retrieved=_one_mask_each(retrieved),
            classes=classes,
            sample_weight=sample_weight,
            weight_type=weight_type,
            groups=groups,
            clusters=clusters,
            stratify=stratify,
            n_resamples=n_resamples,
            seed=seed,
        )
        return _bootstrap_comparison(resamples, confidence)

    per_row = {"sample_weight": sample_weight, "groups": groups, "clusters": clusters}
    check_row_order(y_true=y_true, score_a=score_a, score_b=score_b, **per_row)
    n_rows = len(as_vector(y_true, "y_true"))
    score_a = check_scores(score_a, n_rows, "score_a")
    score_b = check_scores(score_b, n_rows, "score_b")
    check_clusters_or_groups(clusters, groups)
    if metric is not c_index and groups is not None:
        clusters, groups = groups, None
    sample_a = check_sample(y_true, score_a, classes, sample_weight)
    sample_a, units = find_units(sample_a, weight_type, clusters)
    sample_b = sample_a._replace(score=score_b)
    if metric is auc:
        check_two_classes(sample_a)
    if metric is u_index:
        sample_a.warn_if_absent("U is the mean over the pairs of classes that are present")
        influence_a = u_influence(sample_a, units)
        influence_b = u_influence(sample_b, units)
    else:
        influence_a = c_influence(sample_a, units, groups)
        influence_b = c_influence(sample_b, units, groups)
    return _jackknife_comparison(influence_a, influence_b, confidence)


def _one_mask_each(retrieved: Any) -> list[ArrayLike | None]:
    """Split a pair of masks, or use a single mask for both rankings."""
    retrieved = as_pandas(retrieved)
    if isinstance(retrieved, pd.DataFrame) and retrieved.shape[1] == 2:
        return [retrieved.iloc[:, 0], retrieved.iloc[:, 1]]
    is_sequence = isinstance(retrieved, tuple | list | np.ndarray)
    if is_sequence and len(retrieved) == 2 and any(np.ndim(mask) for mask in retrieved):
        return list(retrieved)
    return [retrieved, retrieved]


def _jackknife_comparison(a: Influence, b: Influence, confidence: float) -> Comparison:
    difference = a.estimate - b.estimate
    terms = a.terms - b.terms
    variance = float(terms @ terms)
    if variance <= ROUNDING**2 * (a.variance + b.variance):
        if abs(difference) < ROUNDING:
            return Comparison(0.0, 0.0, 0.0, 1.0, 0.0, 0.0, confidence, "jackknife")
        variance = 0.0
    if variance and not a.dominated:
        method = "jackknife"
        error = float(np.linalg.norm(a.corrected - b.corrected))
        pvalue, margin = _t_test(difference, error, a.df, confidence)
    else:
        # Hoeffding's bound, for 1 / leverage independent pairs that each differ by at most one.
        method = "bound"
        pvalue = min(1.0, float(2 * np.exp(-(difference**2) / (2 * a.leverage))))
        margin = np.sqrt(-2 * a.leverage * np.log(tail_probability(confidence)))
    low, high = np.clip([difference - margin, difference + margin], -1, 1).tolist()
    statistic = _standardise(difference, variance)
    return Comparison(difference, variance, statistic, pvalue, low, high, confidence, method)


def _bootstrap_comparison(resamples: Resamples, confidence: float) -> Comparison:
    difference = float(resamples.estimates[0] - resamples.estimates[1])
    values = resamples.values[:, 0] - resamples.values[:, 1]
    problem = resamples.problem
    if not problem and np.allclose(values, difference, rtol=1e-12, atol=0):
        if difference == 0:
            return Comparison(0.0, 0.0, 0.0, 1.0, 0.0, 0.0, confidence, "bootstrap")
        problem = f"Every resample gave a difference of {difference:.6g}"
    if problem:
        warnings.warn(
            f"{problem}. The bootstrap has no p-value and no interval; metric=c_index and "
            "metric=u_index give a bound in such cases.",
            stacklevel=3,
        )
        nan = float("nan")
        return Comparison(difference, nan, nan, nan, nan, nan, confidence, "bootstrap")
    variance = float(values.var(ddof=1))
    error = np.sqrt(variance * resamples.inflation)
    pvalue, margin = _t_test(difference, error, resamples.df, confidence)
    low, high = difference - margin, difference + margin
    statistic = _standardise(difference, variance)
    return Comparison(difference, variance, statistic, pvalue, low, high, confidence, "bootstrap")


def _t_test(difference: float, error: float, df: float, confidence: float) -> tuple[float, float]:
    """The two-sided p-value and the margin of error."""
    pvalue = 2 * special.stdtr(df, -abs(_standardise(difference, error**2)))
    return float(pvalue), float(t_quantile(tail_probability(confidence), df) * error)


def _standardise(difference: float, variance: float) -> float:
    if variance:
        return float(difference / np.sqrt(variance))
    return float(np.copysign(np.inf, difference)) if difference else 0.0
