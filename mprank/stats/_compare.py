"""The paired test of two rankings of the same rows."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mprank._core import Floats
from mprank._core.checks import as_vector, check_row_order, check_scores
from mprank._core.labels import check_sample
from mprank.metrics import auc, c_index, u_index
from mprank.stats._bootstrap import Metric, resample
from mprank.stats._intervals import (
    ROUNDING,
    Influence,
    c_influence,
    check_two_classes,
    quantile,
    refuse_both,
    tail_of,
    u_influence,
    warn_if_absent,
    warn_of_doubt,
)


@dataclass(frozen=True)
class Comparison:
    """What :func:`compare` found.

    Attributes
    ----------
    difference : float
        The metric of ``score_a`` minus that of ``score_b``.
    variance : float
        The estimated variance of that difference.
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
    groups: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    confidence: float = 0.95,
    stratify: bool | None = None,
    n_resamples: int = 1000,
    seed: int | None = 0,
) -> Comparison:
    """Test whether two rankings of the same rows are equally good.

    Rows that are hard for one ranking tend to be hard for the other, so this is far more
    sensitive than looking for overlap between two intervals. It compares these two score
    vectors, on rows that neither was fitted to, and not the methods that made them. For the
    AUC it is DeLong's test, up to the divisor named in :func:`auc_interval`.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Ordered labels.
    score_a, score_b : array-like of shape (n_rows,)
        Or grades or chances, as in :func:`bootstrap`. A positive difference favours ``score_a``,
        unless the metric is a loss.
    metric : callable, default=c_index
        ``c_index``, ``auc`` and ``u_index`` use the infinitesimal jackknife, in O(n log n) time.
        Any other function, such as ``w_index``, gets its variance from a paired bootstrap.
    classes, sample_weight, groups, clusters, confidence
        As in :func:`c_index_interval`. For a metric without a ``groups`` parameter, groups act
        as clusters.
    stratify, n_resamples, seed
        As in :func:`bootstrap`. The jackknife does not use them.

    Returns
    -------
    Comparison

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves: a nonparametric approach. Biometrics 44, 837-845.

    Efron (1979). Bootstrap methods: another look at the jackknife. The Annals of Statistics 7,
    1-26.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(3, size=300)
    >>> result = compare(y, y + rng.normal(0, 1, 300), y + rng.normal(0, 3, 300))
    >>> result.low > 0, result.pvalue < 0.001
    (True, True)
    """
    tail_of(confidence)
    check_row_order(
        y_true=y_true, score_a=score_a, score_b=score_b, groups=groups, clusters=clusters
    )
    if metric not in (c_index, auc, u_index):
        estimates, values, df = resample(
            metric,
            y_true,
            {"score_a": score_a, "score_b": score_b},
            classes=classes,
            sample_weight=sample_weight,
            groups=groups,
            clusters=clusters,
            stratify=stratify,
            n_resamples=n_resamples,
            seed=seed,
        )
        return _by_bootstrap(
            estimates[0] - estimates[1], values[:, 0] - values[:, 1], df, confidence
        )

    n_rows = len(as_vector(y_true, "y_true"))
    a, b = check_scores(score_a, n_rows, "score_a"), check_scores(score_b, n_rows, "score_b")
    first = check_sample(y_true, a, classes, sample_weight)
    samples = first, first._replace(score=b)
    if metric is not c_index and clusters is None:
        clusters, groups = groups, None
    refuse_both(clusters, groups)
    if metric is auc:
        check_two_classes(first)
    if metric is u_index:
        warn_if_absent(first)
        one, other = (u_influence(sample, clusters) for sample in samples)
    else:
        one, other = (c_influence(sample, clusters, groups) for sample in samples)
    return _by_jackknife(one, other, confidence)


def _by_jackknife(a: Influence, b: Influence, confidence: float) -> Comparison:
    difference, terms = a.estimate - b.estimate, a.terms - b.terms
    variance = float(terms @ terms)
    if variance <= ROUNDING**2 * (a.variance + b.variance):
        if abs(difference) < ROUNDING:
            return _test(0.0, 0.0, a.df, confidence, "jackknife")
        variance = 0.0
    warn_of_doubt(a.doubt)
    if variance and not a.doubt:
        return _test(difference, variance, a.df, confidence, "jackknife", limit=1)
    # Hoeffding's bound, for 1 / leverage independent pairs that each differ by at most one.
    pvalue = min(1.0, float(2 * np.exp(-(difference**2) / (2 * a.leverage))))
    reach = np.sqrt(-2 * a.leverage * np.log(tail_of(confidence)))
    low, high = np.clip([difference - reach, difference + reach], -1, 1).tolist()
    statistic = _standardise(difference, variance)
    return Comparison(difference, variance, statistic, pvalue, low, high, confidence, "bound")


def _by_bootstrap(difference: float, values: Floats, df: float, confidence: float) -> Comparison:
    if not np.allclose(values, difference, rtol=1e-12, atol=0):
        return _test(float(difference), float(values.var(ddof=1)), df, confidence, "bootstrap")
    if difference == 0:
        return _test(0.0, 0.0, df, confidence, "bootstrap")
    warnings.warn(
        f"Every resample gave a difference of {difference:.6g}, so the bootstrap has no p-value. "
        "With metric=c_index there is a bound for this case.",
        stacklevel=3,
    )
    return replace(_test(float(difference), 0.0, df, confidence, "bootstrap"), pvalue=np.nan)


def _test(
    difference: float,
    variance: float,
    df: float,
    confidence: float,
    method: str,
    limit: float = np.inf,
) -> Comparison:
    statistic = _standardise(difference, variance)
    below = special.ndtr(-abs(statistic)) if np.isinf(df) else special.stdtr(df, -abs(statistic))
    reach = quantile(tail_of(confidence), df) * np.sqrt(variance) if variance else 0.0
    low, high = np.clip([difference - reach, difference + reach], -limit, limit).tolist()
    pvalue = float(2 * below) if difference else 1.0
    return Comparison(difference, variance, statistic, pvalue, low, high, confidence, method)


def _standardise(difference: float, variance: float) -> float:
    if variance:
        return float(difference / np.sqrt(variance))
    return float(np.copysign(np.inf, difference)) if difference else 0.0
