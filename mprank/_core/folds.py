"""Splitting rows into folds, and scoring each row by a model that never saw it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from mprank._core import Floats, Ints
from mprank._core.tables import take_rows
from mprank._core.wrapping import Data, fit_model, ranking_scores

Split = tuple[Ints, Ints]  # the rows to train on, and the rows held out


def independent_units(groups: Ints | None, clusters: Ints | None) -> Ints | None:
    """Number the sets of rows that must stay together: those linked by a query or a cluster."""
    if groups is None or clusters is None:
        ids = clusters if groups is None else groups
        return None if ids is None else pd.factorize(ids)[0]
    size = groups.max() + clusters.max() + 2
    links = np.ones(len(groups)), (groups, groups.max() + 1 + clusters)
    parts = connected_components(sparse.coo_array(links, shape=(size, size)), directed=False)[1]
    return pd.factorize(parts[groups])[0]


def assign_folds(y: Ints, n_folds: int, seed: Any, units: Ints | None = None) -> Ints:
    """The fold that holds each row out: stratified by class, and never splitting a unit.

    Without units these are the folds of a shuffled ``StratifiedKFold``, which however refuses
    classes that are all smaller than ``n_folds``. With too few rows or units, some folds are empty.
    """
    random = check_random_state(seed)
    codes = pd.factorize(y)[0]
    if units is not None:
        return _fold_of_each_unit(codes, units, n_folds, random)[units]
    turns = np.arange(len(y)) % n_folds
    by_class = np.split(turns, np.cumsum(np.bincount(codes))[:-1])
    shuffled = [random.permutation(np.sort(own)) for own in by_class]
    folds = np.empty(len(y), dtype=np.intp)
    folds[np.argsort(codes, kind="stable")] = np.concatenate(shuffled)
    return folds


def _fold_of_each_unit(codes: Ints, units: Ints, n_folds: int, random: Any) -> Ints:
    """Give each unit, large ones first, to the fold that has least of its classes.

    ``StratifiedGroupKFold`` does much the same, but in an order that the seed hardly changes.
    """
    codes = codes * min(codes.max() + 1, 20) // (codes.max() + 1)  # a continuous y has no strata
    shares = np.zeros((units.max() + 1, codes.max() + 1))
    np.add.at(shares, (units, codes), 1 / np.bincount(codes)[codes])
    sizes = np.bincount(units)
    order = np.argsort(-sizes * random.uniform(1, 4, len(sizes)), kind="stable")
    held, folds = np.zeros((n_folds, shares.shape[1])), np.empty(len(sizes), dtype=np.intp)
    for turn, unit in enumerate(order):
        folds[unit] = fold = turn if turn < n_folds else np.argmin(held @ shares[unit])
        held[fold] += shares[unit]
    return folds


def splits_from_folds(folds: Ints) -> list[Split]:
    """The training and held-out rows of each fold. Rows of fold -1 are never held out."""
    held_out = np.unique(folds[folds >= 0])
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in held_out]


class OutOfFold(NamedTuple):
    """A model for each fold, and their scores of the rows that they did not see."""

    models: list[Any]
    rows: Ints
    scores: Floats  # in the order of rows


def out_of_fold(
    fit_and_score: Callable[[int, Split], tuple[Any, Floats]],
    splits: list[Split],
    n_jobs: int | None = None,
    after_each: Callable[[], Any] = lambda: None,
) -> OutOfFold:
    """Call ``fit_and_score(number, split)`` for each split, and gather what comes back."""
    jobs = (delayed(fit_and_score)(number, split) for number, split in enumerate(splits))
    models, scores = [], []
    for model, own in Parallel(n_jobs, return_as="generator")(jobs):
        models.append(model)
        scores.append(own)
        after_each()
    return OutOfFold(models, np.concatenate([test for _, test in splits]), np.concatenate(scores))


class Aligned(NamedTuple):
    """A fold's model, whose scores are shifted and stretched to the final model's scale."""

    model: Any
    stretch: float = 1.0
    shift: float = 0.0

    def scores(self, X: Any, groups: Ints | None = None) -> Floats:
        """Score rows on the common scale."""
        return self.stretch * finite_scores(self.model, X, groups) + self.shift


def cross_fit(
    model: Any, data: Data, splits: list[Split], n_jobs: int | None = None, fitted: bool = False
) -> tuple[Any, OutOfFold]:
    """Fit on all rows, and give out-of-fold scores on that final model's scale.

    A ranker owes an order and no scale, so the folds' scores cannot be pooled as they are.
    With no splits, the scores are the final model's own. A ``fitted`` model is the final one.
    """
    final = model if fitted else fit_model(clone(model), data)
    scores = finite_scores(final, data.X, data.groups)
    if not splits:
        return final, OutOfFold([], np.arange(len(scores)), scores)
    return final, out_of_fold(partial(_fit_aligned, final, scores, data), splits, n_jobs)


def _fit_aligned(
    final: Any, final_scores: Floats, data: Data, _: int, split: Split
) -> tuple[Aligned, Floats]:
    train, test = split
    weights = take_rows(data.weights, train)
    if np.count_nonzero(np.bincount(data.y[train], weights)) < 2:
        return Aligned(final), final_scores[test]  # nothing can be learnt without these rows
    model = fit_model(clone(final), data.take(train))
    scores = finite_scores(model, data.X, data.groups)
    # Compare the two fits on rows that both have seen.
    mean, spread = _mean_and_spread(scores[train], weights)
    final_mean, final_spread = _mean_and_spread(final_scores[train], weights)
    stretch = final_spread / spread if spread > 1e-12 * abs(mean) else 1.0
    shift = final_mean - stretch * mean
    return Aligned(model, stretch, shift), stretch * scores[test] + shift


def _mean_and_spread(scores: Floats, weights: Floats | None) -> tuple[float, float]:
    mean = np.average(scores, weights=weights)
    return mean, np.sqrt(np.average((scores - mean) ** 2, weights=weights))


def finite_scores(model: Any, X: Any, groups: Ints | None = None) -> Floats:
    """A model's ranking scores, fit to be averaged and cut."""
    scores = ranking_scores(model, X, groups).astype(float)
    if np.isinf(scores).any():
        raise ValueError(
            f"The ranker's score is infinite in row {np.argmax(np.isinf(scores))}. "
            "Use a ranker with finite scores."
        )
    return scores


def one_thread() -> Any:
    """For work that runs side by side: more threads would fight, and round differently."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the thread pools takes as long as a small fit, so do it once a process."""
    return ThreadpoolController()
