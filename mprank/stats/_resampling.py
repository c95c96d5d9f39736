"""Bootstrap resamples of rows, clusters or groups, and a metric's value on each."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_row_order, check_weights
from mprank._core.labels import Labels, encode_labels
from mprank._core.weights import resolve_weights
from mprank.metrics import (
    auc,
    c_index,
    fpr_at_tpr,
    macro_mae,
    somers_d,
    u_index,
    unwrap_partial,
    w_index,
)
from mprank.stats._metric_calls import Metric, MetricCall, bound_arguments, takes, unbind
from mprank.stats._units import (
    check_clusters,
    check_clusters_or_groups,
    effective_size,
    reciprocal,
    split_into_cells,
    welch_df,
)

Draw = tuple[Ints, dict[str, np.ndarray]]  # the rows, and their weights or groups
Sampler = Callable[[np.random.Generator], Draw]

# These do not depend on the shares of the classes, and need every class.
_BALANCED = (auc, u_index, w_index, macro_mae, fpr_at_tpr, roc_auc_score, balanced_accuracy_score)


class Resamples(NamedTuple):
    """A metric of one or more score vectors, on the sample and on its resamples."""

    estimates: Floats  # one for each score vector
    values: Floats  # of shape (n_resamples, n_scores)
    inflation: float  # corrects the downward bias of the variance in small samples
    df: float
    problem: str  # why the resamples cannot show the uncertainty; empty if they can


def resample(
    metric: Metric,
    y_true: ArrayLike,
    scores: dict[str, ArrayLike],
    *,
    retrieved: list[ArrayLike | None],
    classes: ArrayLike | None,
    sample_weight: ArrayLike | None,
    weight_type: str | None,
    groups: ArrayLike | None,
    clusters: ArrayLike | None,
    stratify: bool | None,
    n_resamples: int,
    seed: int | None,
) -> Resamples:
    """Evaluate the metric for each score vector, with its ``retrieved``, on the same resamples."""
    if not callable(metric):
        raise ValueError(f"metric must be a function, such as w_index; got {metric!r}.")
    n_resamples = check_count(n_resamples, "n_resamples", 2)
    metric, sample_weight = unbind(metric, "sample_weight", sample_weight)
    groups_were_bound = "groups" in bound_arguments(metric)
    metric, groups = unbind(metric, "groups", groups)
    check_clusters_or_groups(clusters, groups)
    bound = bound_arguments(metric)
    labels = encode_labels(y_true, bound.get("classes") if classes is None else classes, "y_true")
    n_rows = len(labels.codes)
    per_row = {"sample_weight": sample_weight, "groups": groups, "clusters": clusters}
    per_row |= {f"retrieved[{index}]": mask for index, mask in enumerate(retrieved)}
    check_row_order(**{"y_true": y_true, **scores, **bound, **per_row})
    calls = [
        MetricCall(metric, y_true, labels, score, name, mask)
        for (name, score), mask in zip(scores.items(), retrieved, strict=True)
    ]
    weights = check_weights(sample_weight, n_rows)
    if weights is not None and not takes(metric, "sample_weight", or_any=True):
        raise ValueError("This metric takes no sample_weight. Repeat the rows instead.")
    # The metric gets the weights as given, since a total such as a loss depends on their scale.
    resolved, weight_type = resolve_weights(weights, weight_type)
    are_counts = weight_type == "frequency" and np.array_equal(resolved, weights)  # type: ignore[arg-type]

    units = None
    if groups is not None:
        units = check_clusters(groups, n_rows, "groups")
    elif clusters is not None:
        units = check_clusters(clusters, n_rows, "clusters")
    within_groups = groups is not None and (groups_were_bound or takes(metric, "groups"))
    given: dict[str, np.ndarray] = {} if weights is None else {"sample_weight": weights}
    if within_groups and units is not None:
        given["groups"] = units
    estimates = np.array([call.estimate(given) for call in calls])

    if stratify is None:
        stratify = _is_balanced(metric, _count_classes(labels.codes, weights))
    stratify = stratify and not within_groups
    strata = labels.codes if stratify else np.zeros(n_rows, dtype=np.intp)
    if units is not None:
        draw = _cluster_sampler(units, weights, within_groups)
    elif weights is not None and are_counts:
        draw = _frequency_sampler(strata, weights)
    else:
        draw = _row_sampler(strata, weights)
    values = _evaluate(calls, draw, strata, weights, n_resamples, seed)

    if within_groups and weights is None and takes(metric, "retrieved"):
        sizes = np.array([np.max(given["groups"]) + 1.0])  # a mean over the queries
        n_units = np.inf
    else:
        independent = np.arange(n_rows) if units is None and weight_type == "sampling" else units
        sizes, n_units = _effective_sizes(strata, resolved, independent)
    inflation = reciprocal(sizes - 1).sum() / reciprocal(sizes).sum()
    df = max(min(welch_df(sizes, np.sign(sizes)), n_units - 1), 1)
    return Resamples(estimates, values, float(inflation), df, _single_unit_problem(sizes, labels))


def _is_balanced(metric: Metric, n_classes: int) -> bool:
    """Whether the metric is independent of the class proportions."""
    function = unwrap_partial(metric)
    is_auc = n_classes == 2 and function in (c_index, somers_d)
    return is_auc or function in _BALANCED


def _effective_sizes(
    strata: np.ndarray, weights: Floats | None, units: Ints | None
) -> tuple[Floats, float]:
    """The effective number of independent units in each stratum, and in all."""
    if units is None:
        return np.bincount(strata, weights).astype(float), np.inf
    weights = np.ones(len(units)) if weights is None else weights
    cells = split_into_cells(strata, weights, units, int(strata.max()) + 1)
    return cells.sizes, effective_size(np.bincount(cells.unit, cells.share))


def _single_unit_problem(sizes: Floats, labels: Labels) -> str:
    single = np.flatnonzero((sizes > 0) & (sizes < 1 + 1e-9))
    if not len(single):
        return ""
    if len(sizes) == 1:
        return "The sample counts as one row or cluster, so its variance cannot be estimated"
    return (
        f"Class {labels.classes[single].tolist()[0]!r} has only one row or cluster, so its "
        "variance cannot be estimated (merge it with a neighbouring class)"
    )


def _row_sampler(strata: np.ndarray, weights: Floats | None) -> Sampler:
    """Draw rows within each stratum. A row keeps its sampling weight."""
    rows = np.arange(len(strata)) if weights is None else np.flatnonzero(weights)
    order = rows[np.argsort(strata[rows], kind="stable")]
    counts = np.bincount(strata[rows])
    stratum_start = np.repeat(np.cumsum(counts) - counts, counts)
    stratum_size = np.repeat(counts, counts)

    def draw(rng: np.random.Generator) -> Draw:
        drawn = order[stratum_start + rng.integers(stratum_size)]
        return drawn, {} if weights is None else {"sample_weight": weights[drawn]}

    return draw


def _frequency_sampler(strata: np.ndarray, weights: Floats) -> Sampler:
    """Draw as many observations within each stratum as its weights stand for."""
    present = np.flatnonzero(np.bincount(strata, weights))
    rows_by_stratum = [np.flatnonzero(strata == stratum) for stratum in present]

    def draw(rng: np.random.Generator) -> Draw:
        counts = np.zeros(len(weights))
        for rows in rows_by_stratum:
            total = weights[rows].sum()
            n = max(1, round(total))
            counts[rows] = rng.multinomial(n, weights[rows] / total) * total / n
        drawn = np.flatnonzero(counts)
        return drawn, {"sample_weight": counts[drawn]}

    return draw


def _cluster_sampler(ids: Ints, weights: Floats | None, within_groups: bool) -> Sampler:
    """Draw whole clusters or groups, among those that have any weight."""
    order = np.argsort(ids, kind="stable")
    counts = np.bincount(ids)
    ends = np.cumsum(counts)
    present = np.flatnonzero(np.bincount(ids, weights))

    def draw(rng: np.random.Generator) -> Draw:
        chosen = present[rng.integers(len(present), size=len(present))]
        sizes = counts[chosen]
        # The offset from each cluster's place in the resample to its place in ``order``.
        offsets = ends[chosen] - np.cumsum(sizes)
        rows = order[np.repeat(offsets, sizes) + np.arange(sizes.sum())]
        extra: dict[str, np.ndarray] = {} if weights is None else {"sample_weight": weights[rows]}
        if within_groups:  # a group drawn twice is two groups
            extra["groups"] = np.repeat(np.arange(len(chosen)), sizes)
        return rows, extra

    return draw


def _evaluate(
    calls: list[MetricCall],
    draw: Sampler,
    strata: np.ndarray,
    weights: Floats | None,
    n_resamples: int,
    seed: int | None,
) -> Floats:
    """The metric on each resample that has every stratum and on which it is defined."""
    rng = np.random.default_rng(seed)
    n_strata = _count_classes(strata, weights)
    evaluated = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        for _ in range(n_resamples):
            rows, extra = draw(rng)
            # Without one of its classes, U or W would silently be another metric.
            if _count_classes(strata[rows], extra.get("sample_weight")) == n_strata:
                evaluated.append([call.on_resample(rows, extra) for call in calls])
    values = np.reshape(evaluated, (-1, len(calls)))
    kept = values[np.isfinite(values).all(axis=1)]
    if len(kept) < max(2, n_resamples / 2):
        raise ValueError(
            f"{n_resamples - len(kept)} of {n_resamples} resamples lacked a class or left the "
            "metric undefined. Merge rare classes, or pass stratify=False if the metric can do "
            "without some of them."
        )
    if len(kept) < 0.99 * len(values):
        warnings.warn(
            f"The metric is undefined on {len(values) - len(kept)} of {n_resamples} resamples, "
            "which were left out. If it needs every class, pass stratify=True.",
            stacklevel=4,
        )
    return kept


def _count_classes(codes: np.ndarray, weights: Floats | None) -> int:
    return int(np.count_nonzero(np.bincount(codes, weights)))
