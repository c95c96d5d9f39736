"""Count concordant pairs in a sorted list without forming the pairs.

A pair of rows of different classes is concordant if the higher class has the higher score.

The codes of two different classes have exactly one highest bit in which they differ. So the pairs
can be counted in log2(m) rounds, one per bit, each a two-class problem that a cumulative sum
solves. After each round the rows are partitioned stably by that bit, so that the rows that agree
on all bits so far form a contiguous run.

``count_by_group`` handles every case. ``count_concordant``, ``count_in_table`` and
``concordant_partners`` are faster in special cases, and the benchmarks time each against it.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from mprank._core import Bools, Floats, Ints
from mprank._core.sorting import SortedRows, run_starts, sort_rows, stable_order


def count_pairs(sizes: np.ndarray) -> float:
    """Return the number, or weight, of the pairs of different classes, from the class sizes."""
    return float(sizes[1:] @ np.cumsum(sizes[:-1]))


def pairs_by_group(codes: np.ndarray, weights: Floats, groups: Ints) -> Floats:
    """Return the weight of each group's pairs of different classes."""
    n_classes = int(codes.max()) + 1
    order = stable_order(groups * n_classes + codes)
    groups = groups.take(order)
    weights = weights.take(order)
    lower_weight = _lower_class_weight(groups, codes.take(order), weights)
    return np.bincount(groups, weights * lower_weight).astype(float)


def count_by_group(
    codes: np.ndarray, score: np.ndarray, weights: Floats, groups: Ints | None, tie: float = 0.5
) -> tuple[Floats, Floats]:
    """Return the weight of each group's concordant pairs, and of all its pairs.

    A tied pair counts as ``tie`` concordant pairs. Without groups, all rows form one group.
    """
    if groups is None:
        pairs = np.array([count_pairs(np.bincount(codes, weights))])
    else:
        pairs = pairs_by_group(codes, weights, groups)
        if not pairs.any():
            raise ValueError(
                "No group holds two different classes, so there is no pair to compare."
            )
    rows = sort_rows(codes, score, groups)
    weights = weights.take(rows.order)
    weight_below = concordant_weight_below(rows, weights, tie)
    if rows.groups is None:
        return np.array([weights @ weight_below]), pairs
    return np.bincount(rows.groups, weights * weight_below).astype(float), pairs


def count_in_table(
    codes: np.ndarray, score: np.ndarray, weights: Floats | None, n_classes: int
) -> float | None:
    """Return the numerator of C from a table of score by class, or None if ties are too few.

    Hashing the few distinct scores of a tree or a rating is much faster than sorting all rows.
    """
    n_rows = len(score)
    if n_rows < 5_000 or score.dtype not in (np.float64, np.float32, np.int64, np.int32):
        return None
    stride = (n_rows // 4_000) | 1  # odd, so that the sample covers alternating rows
    sample_counts = np.unique(score[::stride], return_counts=True)[1]
    # The fraction of the sample that occurs once estimates the fraction of unseen scores.
    n_singletons = np.count_nonzero(sample_counts == 1)
    if n_singletons > 0.4 * sample_counts.sum() or len(sample_counts) * n_classes > n_rows:
        return None
    cells, distinct = pd.factorize(score, size_hint=2 * len(sample_counts))
    if len(distinct) * n_classes > 4 * n_rows:
        return None
    cells *= n_classes
    cells += codes
    table = np.bincount(cells, weights, minlength=len(distinct) * n_classes)
    table = table.reshape(-1, n_classes)[distinct.argsort()]
    lower_tied = table[:, :-1].cumsum(axis=1)  # rows of a lower class with the same score
    twice_concordant = table[:, 1:] * (2 * lower_tied.cumsum(axis=0) - lower_tied)
    return float(twice_concordant.sum() / 2)


def count_rising_pairs(codes: np.ndarray, sizes: Ints) -> int:
    """Count the pairs of positions in which the later row has the higher class."""
    n_bits = (len(sizes) - 1).bit_length()
    sizes = np.pad(sizes, (0, 2**n_bits - len(sizes)))
    runs = np.zeros(1, dtype=np.intp)  # the leading bits of each run of rows, in list order
    rising = 0
    for bit in reversed(range(n_bits)):
        is_high = (codes & (1 << bit)) != 0
        high = np.flatnonzero(is_high)
        # The k-th high row, at position p, has p - k low rows before it.
        rising += int(high.sum()) - len(high) * (len(high) - 1) // 2
        # Subtract the low rows of earlier runs: earlier rounds dealt with those pairs.
        n_low, n_high = _low_and_high_sizes(sizes, runs)
        rising -= int(n_high @ (np.cumsum(n_low) - n_low))
        if bit:
            codes = np.concatenate([codes.compress(~is_high), codes.take(high)])
            runs = np.concatenate([2 * runs, 2 * runs + 1])
    return rising


def count_concordant(rows: SortedRows, sizes: Ints) -> float:
    """Return the numerator of C for rows without weights or groups."""
    # Tied rows are sorted by class, so their pairs count as rising. Subtract half of them.
    score_starts = run_starts(rows.block)
    class_starts = score_starts | run_starts(rows.codes.take(rows.tied))
    tied_pairs = _pairs_within_runs(score_starts) - _pairs_within_runs(class_starts)
    return count_rising_pairs(rows.codes, sizes) - tied_pairs / 2


def concordant_weight_below(rows: SortedRows, weights: Floats, tie: float = 0.5) -> Floats:
    """For each position, sum the weights of the group's rows with a lower class and score.

    A tied row's weight is multiplied by ``tie``. ``weights`` and the result are in sorted order.
    """
    n_bits = int(rows.codes.max()).bit_length()
    keys = rows.codes if rows.groups is None else (rows.groups << n_bits) | rows.codes
    weight_below = _earlier_lower_weight(keys, weights, n_bits)
    if len(rows.tied):
        tied = _lower_class_weight(rows.block, rows.codes[rows.tied], weights[rows.tied])
        weight_below[rows.tied] -= (1 - tie) * tied
    return weight_below


def concordant_partners(
    codes: np.ndarray, score: np.ndarray, weights: Floats | None, sizes: np.ndarray
) -> Floats:
    """For each row, sum the weights of the rows with which it forms a concordant pair.

    A tied row counts half. ``sizes`` holds each class's total weight.
    """
    rows = sort_rows(codes, score)
    if weights is not None:
        weights = weights.take(rows.order)
    position, rising = _rising_partners(rows.codes, weights, sizes)
    partners = np.empty(len(codes))
    partners[rows.order.take(position)] = rising
    if len(rows.tied):
        # Tied rows are sorted by class, so their pairs count as rising. Subtract half of them.
        score_starts = run_starts(rows.block)
        class_starts = score_starts | run_starts(rows.codes.take(rows.tied))
        tied = np.ones(len(rows.tied)) if weights is None else weights.take(rows.tied)
        other_classes = _run_totals(tied, score_starts) - _run_totals(tied, class_starts)
        partners[rows.order.take(rows.tied)] -= other_classes / 2
    return partners


def _rising_partners(
    codes: np.ndarray, weights: Floats | None, sizes: np.ndarray
) -> tuple[np.ndarray, Floats]:
    """Return the permuted positions, and the weight of the rows that form rising pairs with each.

    A low row pairs with the later high rows of its run, and a high row with the earlier low rows.
    The sums are taken over the whole list, and then corrected by a constant for each run.
    """
    n_bits = (len(sizes) - 1).bit_length()
    sizes = np.pad(sizes, (0, 2**n_bits - len(sizes)))
    count_dtype = np.min_scalar_type(-len(codes) * (n_bits + 1))
    index = np.arange(len(codes), dtype=count_dtype)
    position = index
    total = np.zeros(len(codes), count_dtype if weights is None else float)
    runs = np.zeros(1, dtype=np.intp)  # the leading bits of each run of rows, in list order
    run_offset = np.zeros(1)
    for bit in reversed(range(n_bits)):
        is_high = (codes & (1 << bit)) != 0
        low, high = np.flatnonzero(~is_high), np.flatnonzero(is_high)
        partition = np.concatenate([low, high])
        if weights is None:
            # The k-th low row, at position p, has p - k high rows before it, and vice versa.
            highs_before = np.subtract(low, index[: len(low)], dtype=count_dtype)
            lows_before = np.subtract(high, index[: len(high)], dtype=count_dtype)
        else:
            highs_before = np.cumsum(weights * is_high).take(low)
            lows_before = np.cumsum(weights * ~is_high).take(high)
            weights = weights.take(partition)
        codes = codes.take(partition)
        position = position.take(partition)
        total = total.take(partition)
        total[: len(low)] -= highs_before
        total[len(low) :] += lows_before

        n_low, n_high = _low_and_high_sizes(sizes, runs)
        low_offset = run_offset + np.cumsum(n_high)
        high_offset = run_offset + n_low - np.cumsum(n_low)
        run_offset = np.concatenate([low_offset, high_offset])
        runs = np.concatenate([2 * runs, 2 * runs + 1])
    class_offset = np.empty(len(runs))
    class_offset[runs] = run_offset  # after the last round, each run is one class
    return position, total + class_offset.take(codes)


def _low_and_high_sizes(sizes: np.ndarray, runs: Ints) -> np.ndarray:
    """Return the size of each run's classes whose next bit is 0, and of those where it is 1."""
    halves = sizes.reshape(len(runs), 2, -1).sum(axis=2)
    return halves[runs].T


def _lower_class_weight(run: np.ndarray, codes: np.ndarray, weights: Floats) -> Floats:
    """For rows sorted by (run, class), return the weight of the lower classes in each row's run."""
    before = _exclusive_cumsum(weights)
    starts = run_starts(run)
    class_starts = starts | run_starts(codes)
    return _at_run_start(before, class_starts) - _at_run_start(before, starts)


def _earlier_lower_weight(keys: np.ndarray, weights: Floats, n_bits: int) -> Floats:
    """Sum the weights of earlier rows whose key is lower and differs only in the last bits."""
    total = np.zeros(len(keys))
    position = np.arange(len(keys))
    for bit in reversed(range(n_bits)):
        is_high = (keys & (1 << bit)) != 0
        lows_before = _exclusive_cumsum(weights * ~is_high)
        lows_before -= _at_run_start(lows_before, run_starts(keys >> (bit + 1)))
        lows_before *= is_high
        total += lows_before
        if bit:
            partition = np.concatenate([np.flatnonzero(~is_high), np.flatnonzero(is_high)])
            keys = keys.take(partition)
            weights = weights.take(partition)
            total = total.take(partition)
            position = position.take(partition)
    in_original_order = np.empty(len(keys))
    in_original_order[position] = total
    return in_original_order


def _exclusive_cumsum(weights: Floats) -> Floats:
    before = np.zeros(len(weights))
    np.cumsum(weights[:-1], out=before[1:])
    return before


def _at_run_start(values: Floats, starts: Bools) -> Floats:
    """Replace each value by the first value of its run."""
    first = np.flatnonzero(starts)
    return np.repeat(values.take(first), np.diff(first, append=len(values)))


def _run_totals(values: Floats, starts: Bools) -> Floats:
    """Replace each value by the sum of its run."""
    first = np.flatnonzero(starts)
    return np.repeat(np.add.reduceat(values, first), np.diff(first, append=len(values)))


def _pairs_within_runs(starts: Bools) -> int:
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    return int(lengths @ (lengths - 1)) // 2
