"""The most violated constraint of the structural SVM, for AUC and for average precision.

Every wrong ordering of a list is a constraint: the score differences of the pairs that it
reverses, summed and divided by the number of all pairs, must be at least its loss. The slack is
the largest violation of any constraint.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mprank._core import Floats, Ints
from mprank._core.sorting import run_starts, sort_scores, stable_order
from mprank.rankers._pairwise_hinge import UNSMOOTHED, ClassPairs

# Whole-number weights act exactly like copies up to this total, or up to ten per row.
_MAX_POSITIONS = 100_000


class Constraint(NamedTuple):
    """One ordering of every list. Its violation is ``loss - coefficients @ scores``."""

    loss: float
    # For each row, the fraction of all pairs in which it is wrongly placed lower, minus the
    # fraction in which it is wrongly placed higher.
    coefficients: Floats


def most_violated_for_auc(pairs: ClassPairs, scores: Floats) -> Constraint:
    """Reverse each pair whose scores differ by less than 1, that is, each with a hinge loss."""
    hinge = pairs(scores, UNSMOOTHED)
    coefficients = -hinge.gradient / pairs.total_weight
    loss = hinge.loss / pairs.total_weight + coefficients @ scores
    return Constraint(float(loss), coefficients)


class _Positions:
    """The relevant rows of all lists, or the irrelevant rows, as consecutive positions per list.

    A row with a whole-number weight fills that many positions, as its copies would. Rows with
    other weights share positions, and a position has the mean score of the rows that fill it.
    """

    def __init__(self, rows: Ints, lists: Ints, weights: Floats) -> None:
        self.rows = rows
        self.lists = lists
        unit = max(1.0, weights.sum() / max(_MAX_POSITIONS, 10 * len(rows)))
        # For each list: its number of positions, the first of them, and the weight of one.
        self.sizes = np.bincount(lists, np.ceil(weights / unit)).astype(np.intp)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.position_weight = np.bincount(lists, weights) / self.sizes
        # For each row, the number of positions that it fills.
        self.spans = weights / self.position_weight[lists]
        # For each position, its list and its rank within the list, from 0.
        self.list_of, self.rank_of = _expand_runs(self.sizes)

    def sort(self, scores: Floats) -> tuple[Ints, Floats]:
        """Sort each list by decreasing score. Return the order, and the score of each position."""
        row_scores = scores.take(self.rows)
        order = sort_scores(-row_scores)[0]
        order = order.take(stable_order(self.lists.take(order)))
        spans = self.spans.take(order)
        cumulative_scores = _cumsum_from_zero(spans * row_scores.take(order))
        boundaries = np.arange(len(self.list_of) + 1)
        return order, np.diff(np.interp(boundaries, _cumsum_from_zero(spans), cumulative_scores))

    def to_rows(self, order: Ints, values: Floats, n_rows: int) -> Floats:
        """Distribute each position's value over the rows that fill it."""
        row_boundaries = _cumsum_from_zero(self.spans.take(order))
        totals = np.interp(row_boundaries, np.arange(len(values) + 1), _cumsum_from_zero(values))
        return np.bincount(self.rows.take(order), np.diff(totals), n_rows).astype(float)


class MostViolatedForPrecision:
    """The most violated constraint for the mean, over lists, of one minus average precision.

    Each cut between two classes that occur in a query defines one list, whose relevant rows are
    those above the cut. All queries have equal weight, and so do the lists of one query.
    """

    def __init__(self, codes: Ints, weights: Floats, groups: Ints) -> None:
        order = stable_order(groups * (codes.max() + 1) + codes)
        order = order[weights[order] > 0]
        starts_query = run_starts(groups[order])
        cuts = np.flatnonzero(run_starts(codes[order]) & ~starts_query)
        query_of_cut = np.cumsum(starts_query)[cuts] - 1
        query_bounds = np.append(np.flatnonzero(starts_query), len(order))

        def positions(starts: Ints, stops: Ints) -> _Positions:
            lists, offsets = _expand_runs(stops - starts)
            rows = order[starts[lists] + offsets]
            return _Positions(rows, lists, weights[rows])

        self.relevant = positions(cuts, query_bounds[query_of_cut + 1])
        self.irrelevant = positions(query_bounds[query_of_cut], cuts)
        lists_per_query = np.bincount(query_of_cut)
        self.list_weights = 1 / (lists_per_query[query_of_cut] * np.count_nonzero(lists_per_query))

    def __call__(self, scores: Floats) -> Constraint:
        high, low = self.relevant, self.irrelevant
        high_order, high_scores = high.sort(scores)
        low_order, low_scores = low.sort(scores)
        insertions = self._interleave(high_scores, low_scores)

        # The number of relevant positions below each irrelevant one, and of irrelevant positions
        # above each relevant one. The insertion points are sorted, so a search counts the latter.
        n_relevant_below = (high.starts + high.sizes)[low.list_of] - insertions
        n_inserted = insertions.searchsorted(np.arange(len(high_scores)), "right")
        n_irrelevant_above = np.minimum(
            n_inserted - low.starts[high.list_of], low.sizes[high.list_of]
        )

        true_positives = (high.rank_of + 1) * high.position_weight[high.list_of]
        false_positives = n_irrelevant_above * low.position_weight[high.list_of]
        precision_loss = false_positives / (true_positives + false_positives)
        loss = (self.list_weights / high.sizes)[high.list_of] @ precision_loss

        pair_weights = self.list_weights / (high.sizes * low.sizes)
        n_rows = len(scores)
        too_low = high.to_rows(high_order, n_irrelevant_above * pair_weights[high.list_of], n_rows)
        too_high = low.to_rows(low_order, n_relevant_below * pair_weights[low.list_of], n_rows)
        return Constraint(float(loss), too_low - too_high)

    def _interleave(self, high_scores: Floats, low_scores: Floats) -> Ints:
        """For each irrelevant position, find the first relevant one below it in the worst ordering.

        Each insertion point can be optimised separately, and they never decrease along a list. So
        find the middle one first, then the two quartiles between it and the ends, and so on, in
        log n passes.
        """
        high, low = self.relevant, self.irrelevant
        n_low = len(low_scores)
        list_start = high.starts[low.list_of]
        list_stop = (high.starts + high.sizes)[low.list_of]
        weight_ratio = (low.position_weight / high.position_weight)[low.list_of]
        loss_scale = low.sizes[low.list_of] * weight_ratio
        # The insertion point of position j is at index j + 1, with sentinels on both sides.
        insertions = np.full(2 * n_low + 1, len(high_scores))
        insertions[0] = 0
        for bit in reversed(range(n_low.bit_length())):
            stride = 1 << bit
            current = np.arange(stride - 1, n_low, 2 * stride)
            start = np.maximum(insertions[current + 1 - stride], list_start[current])
            stop = np.minimum(insertions[current + 1 + stride], list_stop[current])
            insertions[current + 1] = start
            has_choice = stop > start
            if not has_choice.any():
                continue
            current, start, stop = current[has_choice], start[has_choice], stop[has_choice]

            # The increase in the violation, times the number of pairs, if the irrelevant position
            # j moves above the relevant position i.
            run, offsets = _expand_runs(stop - start)
            i = start[run] + offsets
            j = current[run]
            n_relevant = high.rank_of[i] + 1
            depth = n_relevant + low.rank_of[j] * weight_ratio[j]
            loss_increase = loss_scale[j] * n_relevant / (depth * (depth + weight_ratio[j]))
            gain = loss_increase - high_scores[i] + low_scores[j]
            insertions[current + 1] += _min_prefix_lengths(gain, run, stop - start)
        return insertions[1 : n_low + 1]


def _expand_runs(sizes: Ints) -> tuple[Ints, Ints]:
    """For consecutive runs of these sizes, return each element's run and its offset in that run."""
    run = np.repeat(np.arange(len(sizes)), sizes)
    starts = np.cumsum(sizes) - sizes
    return run, np.arange(len(run)) - starts[run]


def _cumsum_from_zero(values: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(values)])


def _min_prefix_lengths(values: Floats, run: Ints, sizes: Ints) -> Ints:
    """For each run, return the length of the prefix with the smallest sum. It may be empty."""
    totals = _cumsum_from_zero(values)
    starts = np.cumsum(sizes) - sizes
    minima = np.minimum.reduceat(totals[1:], starts)
    at_minimum = np.flatnonzero(totals[1:] == minima[run])
    lengths = at_minimum[at_minimum.searchsorted(starts)] + 1 - starts
    return np.where(minima < totals[starts], lengths, 0)
