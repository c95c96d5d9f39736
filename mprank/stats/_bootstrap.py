"""A bootstrap interval for any metric, from resamples of rows, clusters or groups."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import UndefinedMetricWarning

from mprank._core import Floats, Rows
from mprank._core.checks import (
    as_vector,
    check_count,
    check_row_order,
    check_scores,
    check_weights,
)
from mprank._core.labels import Labels, encode_labels
from mprank.metrics import (
    CHANCES,
    GRADES,
    check_chances,
    judged_by,
    mae,
    places,
    ranked_probability_score,
    unwrapped,
    weighted_kappa,
)
from mprank.stats._intervals import Interval, check_clusters, refuse_both, tail_of

Metric = Callable[..., float]
Draw = tuple[Rows, dict[str, Any]]  # the rows, and what else the metric gets
_DEPEND_ON_SHARES = (mae, ranked_probability_score, weighted_kappa)


def bootstrap(
    metric: Metric,
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    stratify: bool | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    seed: int | None = 0,
) -> Interval:
    """The percentile bootstrap interval of W or any other metric.

    To test two rankings against each other, give the metric to :func:`compare`.

    Parameters
    ----------
    metric : callable
        Called as ``metric(y_true, y_score)``. Fix other arguments with ``functools.partial``.
        Text labels reach a metric that has no ``classes`` parameter as 0, 1, ...
    y_true, y_score, classes, sample_weight, confidence
        As in :func:`c_index_interval`. For ``mae``, ``macro_mae`` and ``weighted_kappa``,
        ``y_score`` holds the predicted grades, and for ``ranked_probability_score`` the chances.
    groups : array-like of shape (n_rows,), optional
        Resample whole groups. A metric with a ``groups`` parameter, such as ``ndcg`` or
        ``c_index``, is given them, and so judges within groups.
    clusters : array-like of shape (n_rows,), optional
        Resample whole clusters, and never tell the metric of them.
    stratify : bool, optional
        Keep every class: rows are drawn within their class, and a resample of clusters that
        lacks a class is left out. Turn it off where most labels are distinct, or where the metric
        depends much on the classes' shares, as precision does. By default it is on, except for
        ``mae``, ``weighted_kappa`` and ``ranked_probability_score``.
    n_resamples : int, default=1000
    seed : int or None, default=0

    Returns
    -------
    Interval

    Warns
    -----
    UserWarning
        If a class has one row, if every resample gives the same value (as for a perfect
        ranking), or if more than 1% of the resamples had to be left out.

    References
    ----------
    Efron (1979). Bootstrap methods: another look at the jackknife. The Annals of Statistics 7,
    1-26.

    Examples
    --------
    >>> from mprank.metrics import w_index
    >>> result = bootstrap(w_index, [0, 0, 0, 1, 1, 1, 2, 2, 2], [1, 2, 5, 3, 4, 8, 6, 7, 9])
    >>> round(result.estimate, 3), result.low < result.estimate < result.high
    (0.556, True)
    >>> from mprank.metrics import mae
    >>> true, given, patient = [1, 1, 2, 2, 3, 3], [1, 1, 3, 3, 3, 2], list("aabbcc")
    >>> bootstrap(mae, true, given, clusters=patient, n_resamples=100).estimate
    0.5
    """
    tail = tail_of(confidence)
    check_row_order(y_true=y_true, y_score=y_score, groups=groups, clusters=clusters)
    (estimate,), values, _ = resample(
        metric,
        y_true,
        {"y_score": y_score},
        classes=classes,
        sample_weight=sample_weight,
        groups=groups,
        clusters=clusters,
        stratify=stratify,
        n_resamples=n_resamples,
        seed=seed,
    )
    if np.allclose(values, values[0], rtol=1e-12, atol=0):
        warnings.warn(
            f"Every resample gave {values[0, 0]:.6g}, so the bootstrap cannot show the "
            "uncertainty. c_index_interval gives a bound even for a perfect ranking.",
            stacklevel=2,
        )
    # The default rule pulls both ends inwards when the resamples are few.
    low, high = np.quantile(values, [tail, 1 - tail], method="weibull").tolist()
    return Interval(float(estimate), float(values.var(ddof=1)), low, high, confidence, "bootstrap")


def resample(
    metric: Metric,
    y_true: ArrayLike,
    scores: dict[str, ArrayLike],
    *,
    classes: ArrayLike | None,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    clusters: ArrayLike | None,
    stratify: bool | None,
    n_resamples: int,
    seed: int | None,
) -> tuple[Floats, Floats, float]:
    """Return each score's metric, its value on each resample, and the degrees of freedom."""
    if not callable(metric):
        raise ValueError(f"metric must be a function, such as w_index; got {metric!r}.")
    n_resamples = check_count(n_resamples, "n_resamples", 2)
    refuse_both(clusters, groups)
    if classes is None and isinstance(metric, partial):
        classes = metric.keywords.get("classes")
    labels = encode_labels(y_true, classes, "y_true")
    n_rows = len(labels.codes)
    y, columns = _arguments_for(metric, y_true, labels, scores)
    if stratify is None:
        stratify = unwrapped(metric) not in _DEPEND_ON_SHARES
    weights = check_weights(sample_weight, n_rows)
    if weights is not None and not _takes(metric, "sample_weight", or_any=True):
        raise ValueError("This metric takes no sample_weight. Repeat the rows instead.")
    given: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
    within = groups is not None and _takes(metric, "groups")

    if groups is None and clusters is None:
        draw, df = _row_sampler(labels, weights, stratify), np.inf
    else:
        name, units = ("clusters", clusters) if groups is None else ("groups", groups)
        ids = check_clusters(units, n_rows, name)  # type: ignore[arg-type]
        draw, df = _cluster_sampler(ids, weights, within), float(ids.max())
        given |= {"groups": ids} if within else {}
    estimates = np.array([float(metric(y, score, **given)) for score in columns])
    if not np.isfinite(estimates).all():
        raise ValueError("The metric is undefined on these rows, so it has no interval.")

    rng = np.random.default_rng(seed)
    values = np.full((n_resamples, len(columns)), np.nan)
    # Without one of its classes, U or W would silently be another metric.
    keep_classes = stratify and df < np.inf and not within
    n_classes = _count_classes(labels.codes, weights)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        for value in values:
            rows, extra = draw(rng)
            found = _count_classes(labels.codes[rows], extra.get("sample_weight"))
            if found == n_classes or not keep_classes:
                value[:] = [_or_nan(metric, y[rows], score[rows], extra) for score in columns]
    return estimates, _defined(values), df


def _takes(metric: Metric, name: str, or_any: bool = False) -> bool:
    parameters = inspect.signature(metric).parameters
    return name in parameters or (
        or_any and any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    )


def _arguments_for(
    metric: Metric, y_true: ArrayLike, labels: Labels, scores: dict[str, ArrayLike]
) -> tuple[Any, list[Any]]:
    """Labels and predictions whose rows can be drawn, and keep their scale in any resample."""
    if judged_by(metric) == CHANCES:
        y = pd.Categorical.from_codes(labels.codes, labels.classes, ordered=True)
        return y, [check_chances(chances, labels, name) for name, chances in scores.items()]
    y = _labels_for(metric, y_true, labels)
    if judged_by(metric) == GRADES:
        found = [places(grades, labels, name) for name, grades in scores.items()]
        return y, [labels.classes[f.astype(np.intp)] if labels.stated else f for f in found]
    return y, [check_scores(score, len(labels.codes), name) for name, score in scores.items()]


def _labels_for(metric: Metric, y_true: ArrayLike, labels: Labels) -> Any:
    """Labels that carry their order into any metric. Numbers stay, since they may be gains."""
    if not labels.stated:
        return labels.classes[labels.codes]
    if _takes(metric, "classes"):
        return pd.Categorical.from_codes(labels.codes, labels.classes, ordered=True)
    rising = labels.classes.dtype.kind in "iuf" and pd.Index(labels.classes).is_monotonic_increasing
    return as_vector(y_true, "y_true") if rising else labels.codes.astype(np.intp)


def _row_sampler(
    labels: Labels, weights: Floats | None, stratify: bool
) -> Callable[[np.random.Generator], Draw]:
    strata = labels.codes if stratify else np.zeros(len(labels.codes), dtype=int)
    order = np.argsort(strata, kind="stable")
    counts, sizes = np.bincount(strata), np.bincount(strata, weights)
    starts = np.cumsum(counts) - counts
    if len(single := np.flatnonzero((sizes > 0) & (sizes < 1.5))):
        warnings.warn(
            f"Class {labels.classes[single].tolist()[0]!r} counts as one row, which every resample "
            "repeats, so the interval is too narrow. If most labels are distinct, pass "
            "stratify=False.",
            stacklevel=4,
        )
    first, size = np.repeat(starts, counts), np.repeat(counts, counts)

    def draw(rng: np.random.Generator) -> Draw:
        if weights is None:
            return order[first + rng.integers(size)], {}
        drawn = np.zeros(len(weights))
        for start, count, total in zip(starts, counts, sizes, strict=True):
            if total > 0:  # draw as many rows as the weights stand for
                rows, n = order[start : start + count], max(1, round(total))
                drawn[rows] = rng.multinomial(n, weights[rows] / weights[rows].sum()) * total / n
        rows = np.flatnonzero(drawn)
        return rows, {"sample_weight": drawn[rows]}

    return draw


def _cluster_sampler(
    ids: Rows, weights: Floats | None, within: bool
) -> Callable[[np.random.Generator], Draw]:
    order, counts = np.argsort(ids, kind="stable"), np.bincount(ids)
    ends = np.cumsum(counts)

    def draw(rng: np.random.Generator) -> Draw:
        chosen = rng.integers(len(counts), size=len(counts))
        sizes = counts[chosen]
        rows = order[np.repeat(ends[chosen] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]
        extra: dict[str, Any] = {} if weights is None else {"sample_weight": weights[rows]}
        if within:  # a group drawn twice is two groups
            extra["groups"] = np.repeat(np.arange(len(chosen)), sizes)
        return rows, extra

    return draw


def _count_classes(codes: NDArray[Any], weights: Floats | None) -> int:
    return int(np.count_nonzero(np.bincount(codes, weights)))


def _or_nan(metric: Metric, y: Any, score: NDArray[Any], extra: dict[str, Any]) -> float:
    try:
        return float(metric(y, score, **extra))
    except ValueError:  # it worked on all rows, so this resample lacks something that it needs
        return np.nan


def _defined(values: Floats) -> Floats:
    kept = values[np.isfinite(values).all(axis=1)]
    message = (
        f"{len(values) - len(kept)} of {len(values)} resamples lacked a class or left the metric "
        "undefined"
    )
    if len(kept) < max(2, len(values) / 2):
        raise ValueError(
            f"{message}. Merge rare classes, or pass stratify=False if the metric can do "
            "without some of them."
        )
    if len(kept) < 0.99 * len(values):
        warnings.warn(f"{message}, and were left out.", stacklevel=4)
    return kept
