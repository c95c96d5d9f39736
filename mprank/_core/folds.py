"""Cross-validation folds and out-of-fold scores."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from mprank._core import Floats, Ints
from mprank._core.tables import take_rows
from mprank._core.wrapping import Data, fit_model, ranking_scores

Split = tuple[Ints, Ints]  # the rows to train on, and the rows held out
_MAX_STRATA = 20  # the classes of a continuous y are pooled into this many


def independent_units(groups: Ints | None, clusters: Ints | None) -> Ints | None:
    """Number the sets of rows that must stay together: those linked by a query or a cluster."""
    if groups is None or clusters is None:
        ids = clusters if groups is None else groups
        return None if ids is None else pd.factorize(ids)[0]
    # In a bipartite graph of queries and clusters, each row is an edge.
    cluster_nodes = groups.max() + 1 + clusters
    n_nodes = cluster_nodes.max() + 1
    edges = (np.ones(len(groups)), (groups, cluster_nodes))
    graph = sparse.coo_array(edges, shape=(n_nodes, n_nodes))
    _, components = connected_components(graph, directed=False)
    return pd.factorize(components[groups])[0]


def assign_folds(
    y: Ints, n_folds: int, seed: int | np.random.RandomState | None, units: Ints | None = None
) -> Ints:
    """Return each row's test fold, stratified by class. The rows of a unit share a fold.

    Without units these are the folds of a shuffled ``StratifiedKFold``, but that class raises if
    every class is smaller than ``n_folds``. With too few rows or units, some folds are empty.
    """
    rng = check_random_state(seed)
    codes = pd.factorize(y)[0]
    if units is not None:
        return _assign_units(codes, units, n_folds, rng)[units]
    round_robin = np.arange(len(y)) % n_folds
    by_class = np.split(round_robin, np.cumsum(np.bincount(codes))[:-1])
    shuffled = [rng.permutation(np.sort(class_folds)) for class_folds in by_class]
    folds = np.empty(len(y), dtype=np.intp)
    folds[np.argsort(codes, kind="stable")] = np.concatenate(shuffled)
    return folds


def _assign_units(codes: Ints, units: Ints, n_folds: int, rng: np.random.RandomState) -> Ints:
    """Assign each unit, roughly the largest first, to the fold that has least of its classes.

    ``StratifiedGroupKFold`` is similar, but its seed has hardly any effect on the folds.
    """
    n_classes = codes.max() + 1
    strata = codes * min(n_classes, _MAX_STRATA) // n_classes
    unit_shares = np.zeros((units.max() + 1, strata.max() + 1))
    np.add.at(unit_shares, (units, strata), 1 / np.bincount(strata)[strata])
    sizes = np.bincount(units)
    order = np.argsort(-sizes * rng.uniform(1, 4, len(sizes)), kind="stable")
    fold_shares = np.zeros((n_folds, unit_shares.shape[1]))
    folds = np.empty(len(sizes), dtype=np.intp)
    for step, unit in enumerate(order):
        fold = step if step < n_folds else np.argmin(fold_shares @ unit_shares[unit])
        folds[unit] = fold
        fold_shares[fold] += unit_shares[unit]
    return folds


def splits_from_folds(folds: Ints) -> list[Split]:
    """Return the training and test rows of each fold. Rows of fold -1 are never held out."""
    held_out = np.unique(folds[folds >= 0])
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in held_out]


class OutOfFold(NamedTuple):
    """Each fold's model, and the scores of the held-out rows."""

    models: list[BaseEstimator]
    rows: Ints
    scores: Floats  # in the order of rows


def out_of_fold(
    fit_and_score: Callable[[int, Split], tuple[BaseEstimator, Floats]],
    splits: list[Split],
    n_jobs: int | None = None,
    after_each: Callable[[], object] = lambda: None,
) -> OutOfFold:
    """Call ``fit_and_score(number, split)`` for each split, and collect the models and scores."""
    jobs = (delayed(fit_and_score)(number, split) for number, split in enumerate(splits))
    models, scores = [], []
    for model, fold_scores in Parallel(n_jobs, return_as="generator")(jobs):
        models.append(model)
        scores.append(fold_scores)
        after_each()
    rows = np.concatenate([test for _, test in splits])
    return OutOfFold(models, rows, np.concatenate(scores))


class Aligned(NamedTuple):
    """A fold's model, whose scores are mapped linearly to the final model's scale."""

    model: BaseEstimator
    scale: float = 1.0
    shift: float = 0.0

    def scores(self, X: Any, groups: Ints | None = None) -> Floats:
        """Score rows on the common scale."""
        return self.scale * finite_scores(self.model, X, groups) + self.shift


def cross_fit(
    model: BaseEstimator,
    data: Data,
    splits: list[Split],
    n_jobs: int | None = None,
    fitted: bool = False,
) -> tuple[BaseEstimator, OutOfFold]:
    """Fit on all rows, and give out-of-fold scores on that final model's scale.

    The scale of a ranker's scores is arbitrary, so those of different folds must be aligned before
    they are pooled. Without splits, the final model's in-sample scores are returned. With
    ``fitted=True``, ``model`` is used as the final model and is not refitted.
    """
    final = model if fitted else fit_model(clone(model), data)
    scores = finite_scores(final, data.X, data.groups)
    if not splits:
        return final, OutOfFold([], np.arange(len(scores)), scores)
    return final, out_of_fold(partial(_fit_aligned, final, scores, data), splits, n_jobs)


def _fit_aligned(
    final: BaseEstimator, final_scores: Floats, data: Data, _: int, split: Split
) -> tuple[Aligned, Floats]:
    train, test = split
    weights = take_rows(data.weights, train)
    if np.count_nonzero(np.bincount(data.y[train], weights)) < 2:
        return Aligned(final), final_scores[test]  # no model can be fitted to a single class
    model = fit_model(clone(final), data.take(train))
    scores = finite_scores(model, data.X, data.groups)
    # Match the mean and standard deviation on the rows that both models were trained on.
    mean, std = _mean_and_std(scores[train], weights)
    final_mean, final_std = _mean_and_std(final_scores[train], weights)
    scale = final_std / std if std > 1e-12 * abs(mean) else 1.0
    shift = final_mean - scale * mean
    return Aligned(model, scale, shift), scale * scores[test] + shift


def _mean_and_std(scores: Floats, weights: Floats | None) -> tuple[float, float]:
    mean = np.average(scores, weights=weights)
    variance = np.average((scores - mean) ** 2, weights=weights)
    return mean, np.sqrt(variance)


def finite_scores(model: BaseEstimator, X: Any, groups: Ints | None = None) -> Floats:
    """Return a model's ranking scores as finite floats, which can be averaged and thresholded."""
    scores = ranking_scores(model, X, groups).astype(float)
    if np.isinf(scores).any():
        raise ValueError(
            f"The ranker's score is infinite in row {np.argmax(np.isinf(scores))}. "
            "Use a ranker with finite scores."
        )
    return scores


def one_thread() -> AbstractContextManager[object]:
    """Limit native thread pools to one thread.

    In parallel jobs, more threads would compete for the cores and change the rounding of results.
    """
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    """Cached, because finding the thread pools takes as long as a small fit."""
    return ThreadpoolController()
