"""Counting pairs in a sorted list without forming them.

Two different classes first differ at exactly one bit of their codes. So the pairs fall into
log2(m) rounds, one a bit, and each round is a two-class problem that a running sum solves.
Between rounds the rows are split by that bit, keeping their order, which leaves the rows that
agree on all bits so far next to each other.

``count_by_group`` serves every case. ``count_concordant``, ``count_in_table`` and
``partners_in_order`` are faster for theirs, and the benchmarks race each against it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core import Floats, Ints
from mprank._core.sorting import SortedRows, run_starts, sort_rows, stable_order


def pairs_across(sizes: NDArray[Any]) -> float:
    """The number, or weight, of the pairs of different classes."""
    return float(sizes[1:] @ np.cumsum(sizes[:-1]))


def pairs_by_group(codes: NDArray[Any], weights: Floats, groups: Ints) -> Floats:
    """The weight of each group's pairs of different classes."""
    order = stable_order(groups * (int(codes.max()) + 1) + codes)
    groups, weights = groups.take(order), weights.take(order)
    return np.bincount(groups, weights * lower_in_run(groups, codes.take(order), weights)).astype(
        float
    )


def count_by_group(
    codes: NDArray[Any], score: NDArray[Any], weights: Floats, groups: Ints | None, tie: float = 0.5
) -> tuple[Floats, Floats]:
    """For each group, the weight of its pairs that are in order, and of all its pairs.

    A tied pair counts as the share ``tie`` of one in order. With no groups, all rows are one.
    """
    if groups is None:
        pairs = np.array([pairs_across(np.bincount(codes, weights))])
    elif not (pairs := pairs_by_group(codes, weights, groups)).any():
        raise ValueError("No group holds two different classes, so there is no pair to judge.")
    rows = sort_rows(codes, score, groups)
    weights = weights.take(rows.order)
    beaten = weight_beaten(rows, weights, tie)
    if rows.groups is None:
        return np.array([weights @ beaten]), pairs
    return np.bincount(rows.groups, weights * beaten).astype(float), pairs


def count_in_table(
    codes: NDArray[Any], score: NDArray[Any], weights: Floats | None, n_classes: int
) -> float | None:
    """The numerator of C from a table of score by class, or None unless scores tie heavily.

    Hashing the few distinct scores of a tree or a rating is far cheaper than sorting all rows.
    """
    if len(score) < 5_000 or score.dtype not in (np.float64, np.float32, np.int64, np.int32):
        return None
    seen = np.unique(score[:: len(score) // 4_000 | 1], return_counts=True)[1]
    # The share of a sample that occurs once estimates the share of rows with unseen scores.
    if np.count_nonzero(seen == 1) > 0.4 * seen.sum() or len(seen) * n_classes > len(score):
        return None
    cells, distinct = pd.factorize(score, size_hint=2 * len(seen))
    if len(distinct) * n_classes > 4 * len(score):
        return None
    cells *= n_classes
    cells += codes
    table = np.bincount(cells, weights, len(distinct) * n_classes).reshape(-1, n_classes)
    table = table[distinct.argsort()]
    lower = table[:, :-1].cumsum(axis=1)  # at each score, the rows below each class
    return float((table[:, 1:] * (2 * lower.cumsum(axis=0) - lower)).sum() / 2)


def count_rising_pairs(codes: NDArray[Any], sizes: Ints) -> int:
    """Count the pairs of positions in which the later row has the higher class."""
    n_bits = (len(sizes) - 1).bit_length()
    sizes = np.pad(sizes, (0, 2**n_bits - len(sizes)))
    runs = np.zeros(1, dtype=np.intp)  # the leading bits of each run of rows, in list order
    rising = 0
    for bit in reversed(range(n_bits)):
        is_high = (codes & (1 << bit)) != 0
        high = np.flatnonzero(is_high)
        # The k-th high row, at position p, has p - k low rows before it ...
        rising += int(high.sum()) - len(high) * (len(high) - 1) // 2
        # ... but those in earlier runs belong to earlier rounds.
        n_low, n_high = sizes.reshape(len(runs), 2, -1).sum(axis=2)[runs].T
        rising -= int(n_high @ (np.cumsum(n_low) - n_low))
        if bit:
            codes = np.concatenate([codes.compress(~is_high), codes.take(high)])
            runs = np.concatenate([2 * runs, 2 * runs + 1])
    return rising


def count_concordant(rows: SortedRows, sizes: Ints) -> float:
    """The numerator of C for rows with no weights and no groups."""
    # Tied rows stand in class order, so all their pairs were counted in full: take half back.
    same_score = run_starts(rows.block)
    same_class_too = same_score | run_starts(rows.codes.take(rows.tied))
    tied_pairs = _pairs_within_runs(same_score) - _pairs_within_runs(same_class_too)
    return count_rising_pairs(rows.codes, sizes) - tied_pairs / 2


def weight_beaten(rows: SortedRows, weights: Floats, tie: float = 0.5) -> Floats:
    """For each position, the weight of the lower-class rows of its group that score below it.

    A tied row counts ``tie``. ``weights`` is in sorted order, like the result.
    """
    n_bits = int(rows.codes.max()).bit_length()
    keys = rows.codes if rows.groups is None else (rows.groups << n_bits) | rows.codes
    beaten = _weight_before(keys, weights, n_bits)
    if len(rows.tied):
        tied = lower_in_run(rows.block, rows.codes[rows.tied], weights[rows.tied])
        beaten[rows.tied] -= (1 - tie) * tied
    return beaten


def lower_in_run(run: NDArray[Any], codes: NDArray[Any], weights: Floats) -> Floats:
    """For rows sorted by (run, class), the weight of the lower classes in each row's run."""
    before = _sum_before(weights)
    starts = run_starts(run)
    return _at_run_start(before, starts | run_starts(codes)) - _at_run_start(before, starts)


def _weight_before(keys: NDArray[Any], weights: Floats, n_bits: int) -> Floats:
    """The weight of earlier rows whose key is lower and differs only in the last ``n_bits``."""
    total, position = np.zeros(len(keys)), np.arange(len(keys))
    for bit in reversed(range(n_bits)):
        is_high = (keys & (1 << bit)) != 0
        before = _sum_before(weights * ~is_high)
        before -= _at_run_start(before, run_starts(keys >> (bit + 1)))
        before *= is_high
        total += before
        if bit:
            split = np.concatenate([np.flatnonzero(~is_high), np.flatnonzero(is_high)])
            keys, weights = keys.take(split), weights.take(split)
            total, position = total.take(split), position.take(split)
    in_list_order = np.empty(len(keys))
    in_list_order[position] = total
    return in_list_order


def _sum_before(weights: Floats) -> Floats:
    before = np.zeros(len(weights))
    np.cumsum(weights[:-1], out=before[1:])
    return before


def _at_run_start(values: Floats, starts: NDArray[np.bool_]) -> Floats:
    first = np.flatnonzero(starts)
    return np.repeat(values.take(first), np.diff(first, append=len(values)))


def _pairs_within_runs(starts: NDArray[np.bool_]) -> int:
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    return int(lengths @ (lengths - 1)) // 2


def partners_in_order(
    codes: NDArray[Any], score: NDArray[Any], weights: Floats | None, sizes: NDArray[Any]
) -> Floats:
    """The weight of lower classes below each row plus that of higher classes above it.

    A tied row counts half. ``sizes`` holds each class's total weight.
    """
    rows = sort_rows(codes, score)
    weights = None if weights is None else weights.take(rows.order)
    position, rising = _rising_partners(rows.codes, weights, sizes)
    partners = np.empty(len(codes))
    partners[rows.order.take(position)] = rising
    if len(rows.tied):
        # Tied rows stand in class order, so they were counted in full: take half back.
        same_score = run_starts(rows.block)
        same_class_too = same_score | run_starts(rows.codes.take(rows.tied))
        tied = np.ones(len(rows.tied)) if weights is None else weights.take(rows.tied)
        others = _run_totals(tied, same_score) - _run_totals(tied, same_class_too)
        partners[rows.order.take(rows.tied)] -= others / 2
    return partners


def _rising_partners(
    codes: NDArray[Any], weights: Floats | None, sizes: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the positions in a new order, and the weight of each one's rising partners."""
    n_bits = (len(sizes) - 1).bit_length()
    sizes = np.pad(sizes, (0, 2**n_bits - len(sizes)))
    place = np.arange(len(codes), dtype=np.min_scalar_type(-len(codes) * (n_bits + 1)))
    position, total = place, np.zeros(len(codes), place.dtype if weights is None else float)
    runs = np.zeros(1, dtype=np.intp)  # the leading bits of each run of rows, in list order
    offset = np.zeros(1)  # what every row of a run is still owed
    for bit in reversed(range(n_bits)):
        is_high = (codes & (1 << bit)) != 0
        low, high = np.flatnonzero(~is_high), np.flatnonzero(is_high)
        if weights is None:  # the k-th row of a kind, at position p, follows p - k of the other
            highs_before = np.subtract(low, place[: len(low)], dtype=place.dtype)
            lows_before = np.subtract(high, place[: len(high)], dtype=place.dtype)
        else:
            highs_before = np.cumsum(weights * is_high).take(low)
            lows_before = np.cumsum(weights * ~is_high).take(high)
        split = np.concatenate([low, high])
        codes, position, total = codes.take(split), position.take(split), total.take(split)
        weights = None if weights is None else weights.take(split)
        total[: len(low)] -= highs_before
        total[len(low) :] += lows_before
        # A low row wants the highs after it in its own run, a high row the lows before it there.
        n_low, n_high = sizes.reshape(len(runs), 2, -1).sum(axis=2)[runs].T
        offset = np.concatenate([offset + np.cumsum(n_high), offset + n_low - np.cumsum(n_low)])
        runs = np.concatenate([2 * runs, 2 * runs + 1])
    owed = np.empty(len(runs))
    owed[runs] = offset
    return position, total + owed.take(codes)


def _run_totals(values: Floats, starts: NDArray[np.bool_]) -> Floats:
    first = np.flatnonzero(starts)
    return np.repeat(np.add.reduceat(values, first), np.diff(first, append=len(values)))
