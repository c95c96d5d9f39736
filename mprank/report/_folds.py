"""Splitting the graded rows so that no observation is in both the training and the test part."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mprank._core import Floats, Ints
from mprank._core.diagnostics import InputError, Option
from mprank._core.folds import Split, assign_folds, independent_units, splits_from_folds
from mprank.report._rows import Graded

_MAX_DROPPED = 0.25  # the share of training rows that one split may lose to the test rows' groups


@dataclass(frozen=True)
class Folds:
    """The rows to cross-validate, and how they are split."""

    rows: Graded  # a row of a frequency table occurs once for each fold that has some of its cases
    fold: Ints  # of each row, or -1 if the row is never held out
    splits: list[Split]  # one or more for each fold

    @property
    def held_out(self) -> Ints:
        """The positions of the rows that get a held-out score."""
        return np.flatnonzero(self.fold >= 0)


def random_folds(rows: Graded, copies: Ints | None, n_folds: int, seed: int) -> Folds:
    """Stratified folds that keep each query, group and set of copies together."""
    counts = rows.class_counts.sort_values(ascending=False).tolist()
    if counts[1] < n_folds:
        raise InputError(
            Option("folds", n_folds),
            f" needs two classes of at least {n_folds} rows, and the largest have {counts[0]:g} "
            f"and {counts[1]:g}. Use fewer folds or classes, or more rows.",
        )
    units = _units_of_folds(rows, n_folds)
    if units is None and rows.frequencies is not None:
        rows, fold = _deal_cases(rows, n_folds, seed)
    else:
        fold = assign_folds(rows.y, n_folds, seed, units)
    splits = _separate(splits_from_folds(fold), [rows.clusters, copies], seed)
    if not all(rows.take(train).has_pair() for train, _ in splits):
        raise ValueError(
            "Without one of its groups the table has no two grades to compare, so nothing can be "
            "tested. Use another group or query column, or more groups."
        )
    return Folds(rows, fold, splits)


def cut_into_periods(rows: Graded, times: Floats, n_folds: int) -> Ints:
    """Number periods of about equal size from -1, which is the one that is only trained on."""
    if rows.queries is not None:
        times = pd.Series(times).groupby(rows.queries).transform("max").to_numpy()
    time_index = np.unique(times, return_inverse=True)[1]
    sizes = np.bincount(time_index, rows.frequencies)
    midpoints = (sizes.cumsum() - sizes / 2) / sizes.sum()
    slots = np.floor(midpoints * (n_folds + 1))
    period = np.unique(slots, return_inverse=True)[1][time_index] - 1
    while period.max() >= 0 and not rows.take(np.flatnonzero(period < 0)).has_pair():
        period = np.maximum(period - 1, -1)
    return period


def forward_folds(rows: Graded, period: Ints, copies: Ints | None, seed: int) -> Folds:
    """Test each period on a fit to the earlier rows of other groups."""
    for ids in (rows.queries, rows.clusters):
        if ids is not None and len(np.unique(ids[period >= 0])) == 1:
            raise ValueError(
                "The later rows are all of one group or query, too few to show how others would "
                "be ranked. Name a column with more values, or none."
            )
    by_period = [
        (np.flatnonzero(period < k), np.flatnonzero(period == k)) for k in range(period.max() + 1)
    ]
    fold = np.full(len(period), -1)
    splits = []
    for train, test in _separate(by_period, [rows.clusters, copies], seed):
        if rows.take(train).has_pair():
            splits.append((train, test))
            fold[test] = period[test]
    if not rows.take(np.flatnonzero(fold >= 0)).has_pair():
        raise InputError(
            Option("time"),
            " needs earlier rows of two grades to learn from, and later rows of two grades to test "
            "on. Use a column with more different times, or none.",
        )
    return Folds(rows, fold, splits)


def _units_of_folds(rows: Graded, n_folds: int) -> Ints | None:
    units = independent_units(rows.queries, rows.clusters)
    if units is None:
        return None
    sizes = np.bincount(units)
    if rows.queries is not None and (len(sizes) < n_folds or sizes.max() > len(units) / 2):
        units = pd.factorize(rows.queries)[0]  # clusters link most queries; see _separate
    n_units = units.max() + 1
    if n_units < n_folds:
        raise InputError(
            Option("folds", n_folds),
            f" needs as many groups or queries, and there are {n_units}, too few to show how new "
            "ones would be ranked. Name a column with more values, or none if new rows will come "
            "from these same ones.",
        )
    return units


def _deal_cases(rows: Graded, n_folds: int, seed: int) -> tuple[Graded, Ints]:
    """Assign each case of a frequency table to a fold.

    Holding out a whole row would remove all cases of one grade with those features from training.
    """
    random = np.random.default_rng(seed)
    counts = random.multinomial(rows.row_weights.astype(np.int64), np.full(n_folds, 1 / n_folds))
    positions, fold = np.nonzero(counts)
    return replace(rows.take(positions), weights=counts[positions, fold].astype(float)), fold


def _separate(splits: list[Split], links: list[Ints | None], seed: int) -> list[Split]:
    """Drop the training rows that share an id in any of ``links`` with a test row.

    This is needed where groups or copies run across periods or queries. If much of the training
    part would be dropped, as when every customer occurs in every month, the ids are halved at
    random, and each half is tested on a fit to the other.
    """
    random = np.random.default_rng(seed)
    for ids in links:
        if ids is None:
            continue
        half = (random.permutation(ids.max() + 1) % 2)[ids]
        separated = []
        for train, test in splits:
            parts = [test]
            if np.isin(ids[train], ids[test]).sum() > _MAX_DROPPED * len(train):
                parts = [test[half[test] == side] for side in np.unique(half[test])]
            separated += [(train[~np.isin(ids[train], ids[part])], part) for part in parts]
        splits = separated
    return splits
