"""LambdaRank's gradients (the lambdas) and their second derivatives, for lists of any length."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mprank._core import Floats, Ints
from mprank._core.sorting import run_starts, sort_rows
from mprank.rankers._cells import Cells

EXACT_RANKS = 256  # below these, neighbouring ranks share a band and count as tied
BAND_GROWTH = 1 + 1 / 32  # each band ends this many times deeper than the one before
_PAIRS_AT_ONCE = 2**16
_LOWEST_EXPONENT = -600  # keeps exp(score - the query's highest score) above zero


class Discounts:
    """NDCG's discount as a step function of the depth in a list.

    A row's depth is the weight of the rows above it, so a row of weight 3 covers three ranks.
    """

    def __init__(self, length: float, k: int | None) -> None:
        n_bands = np.log(max(length, EXACT_RANKS) / EXACT_RANKS) / np.log(BAND_GROWTH)
        band_edges = np.floor(EXACT_RANKS * BAND_GROWTH ** np.arange(n_bands + 2))
        cutoff = min(k or 0, band_edges[-1])
        edges = np.unique(np.r_[np.arange(EXACT_RANKS), band_edges, cutoff])
        widths = np.diff(edges)
        middles = (edges[:-1] + edges[1:]) / 2
        self.edges = edges[:-1]
        self.values = (middles < (k or np.inf)) / np.log2(1.5 + middles)
        # The integrals of the discount, and of depth times discount, up to each edge.
        self.integrals = np.r_[0, np.cumsum(self.values * widths)]
        self.moments = np.r_[0, np.cumsum(self.values * widths * middles)]

    def band(self, depth: Floats) -> Ints:
        """The rank, or the band of ranks, that contains each depth."""
        return self.edges.searchsorted(depth, side="right") - 1

    def between(self, top: Floats, bottom: Floats) -> tuple[Floats, Floats]:
        """The mean discount between two depths, and the mean difference between two ranks there."""
        depths = np.array([top, bottom])
        band = self.band(depths)
        edge = self.edges[band]
        within_band = self.values[band] * (depths - edge)
        integrals = self.integrals[band] + within_band
        moments = self.moments[band] + within_band * (depths + edge) / 2
        total = integrals[1] - integrals[0]
        size = np.maximum(bottom - top, 1e-9)
        differences = np.maximum((top + bottom) * total - 2 * (moments[1] - moments[0]), 0)
        return total / size, 2 * differences / np.maximum(size * (size - 1), 2)


class MergedRows(NamedTuple):
    """Rows merged by query, class and block of tied scores, and sorted in that order."""

    weight: Floats
    odds: Floats  # exp(score), relative to the query's highest
    gain: Floats  # divided by the query's ideal DCG
    discount: Floats  # the mean over the block
    tied_difference: Floats  # the mean difference between the discounts of two ranks in the block
    first: Ints  # the first merged row of the same query
    n_lower: Ints  # how many merged rows of the same query have a lower class


class Lambdas:
    """The lambdas of all lists, as a function of the scores of ``rows``.

    Tied rows get the mean over their orders. Those of one class then have the same lambda, so
    they are merged before pairs are formed. Rows that start in one band count as tied, which
    leaves a list of n rows with O(log n) merged rows in each class.
    """

    def __init__(
        self, codes: Ints, gains: Floats, weights: Floats | None, groups: Ints | None, k: int | None
    ) -> None:
        cells = Cells(codes, weights, groups)
        self.rows = cells.rows
        self.codes = codes[cells.rows]
        # Weights that sum to 1 would put a whole list within its first rank.
        self.weights = cells.weights / min(cells.weights.mean(), 1)
        self.cell = cells.repeat_per_row(np.arange(len(cells.starts)))
        self.query = cells.repeat_per_row(np.cumsum(cells.is_lowest) - 1)
        self.query_starts = cells.starts[cells.is_lowest]
        lengths = np.bincount(self.query, self.weights)
        self.discounts = Discounts(lengths.max(), k)

        # The rows are sorted lowest class first, so each query is its ideal list in reverse.
        ideal_depth = np.maximum(lengths[self.query] - self._depths(self.weights) - self.weights, 0)
        ideal_discount, _ = self.discounts.between(ideal_depth, ideal_depth + self.weights)
        ideal_dcg = np.bincount(self.query, gains[self.codes] * self.weights * ideal_discount)
        self.gains = gains[self.codes] / ideal_dcg.clip(1e-9)[self.query]

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return each row's lambda and its second derivative, for one unit of its weight."""
        merged, merged_index = self._merge(scores)
        lambdas, hessians = np.zeros((2, len(merged.weight)))
        for high, span, low, ends in _pair_batches(merged):
            pair_lambdas, pair_hessians = _pair_terms(merged, high, span, low)
            # As matrices with a row for each higher row, they are summed by two products each.
            shape = len(high), span.stop - span.start
            by_pair = sparse.csr_array((pair_lambdas, low, ends), shape=shape)
            lambdas[high] += by_pair @ merged.weight[span]
            lambdas[span] -= by_pair.T @ merged.weight[high]
            by_pair.data = pair_hessians
            hessians[high] += by_pair @ merged.weight[span]
            hessians[span] += by_pair.T @ merged.weight[high]
        return lambdas[merged_index], hessians[merged_index]

    def _depths(self, weights: Floats) -> Floats:
        """The weight before each position within its query."""
        before = np.cumsum(weights) - weights
        return np.maximum(before - before[self.query_starts][self.query], 0)

    def _merge(self, scores: Floats) -> tuple[MergedRows, Ints]:
        """Return the merged rows, and each row's position among them."""
        order = sort_rows(self.codes, -scores, self.query).order
        weights = self.weights[order]
        depths = self._depths(weights)
        new_query = run_starts(self.query)
        starts = np.flatnonzero(new_query | run_starts(scores[order]))
        starts = starts[new_query[starts] | run_starts(self.discounts.band(depths[starts]))]
        bottoms = depths[starts] + np.add.reduceat(weights, starts)
        discount, tied_difference = self.discounts.between(depths[starts], bottoms)
        block = np.empty_like(order)
        block[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))

        keys = self.cell * len(starts) + block
        _, row, merged_index = np.unique(keys, return_index=True, return_inverse=True)
        weight = np.bincount(merged_index, self.weights).astype(float)
        below_highest = scores - scores[order[self.query_starts]][self.query]
        mean_score = np.bincount(merged_index, self.weights * below_highest) / weight
        first_of_query = _first_of_run(self.query[row])
        merged = MergedRows(
            weight=weight,
            odds=np.exp(mean_score.clip(_LOWEST_EXPONENT)),
            gain=self.gains[row],
            discount=discount[block[row]],
            tied_difference=tied_difference[block[row]],
            first=first_of_query,
            n_lower=_first_of_run(self.cell[row]) - first_of_query,
        )
        return merged, merged_index


def _first_of_run(ids: Ints) -> Ints:
    """For sorted ids, the position at which each one's run starts."""
    return np.maximum.accumulate(np.arange(len(ids)) * run_starts(ids))


def _pair_batches(merged: MergedRows) -> Iterator[tuple[Ints, slice, Ints, Ints]]:
    """Yield the pairs of different classes within each query, a batch at a time.

    A batch is its higher rows; a slice that covers their lower rows; the positions in that slice
    of each higher row's partners, one row after the other; and where each row's partners start.
    """
    higher = np.flatnonzero(merged.n_lower)
    batch = np.cumsum(merged.n_lower[higher]) // _PAIRS_AT_ONCE
    for high in np.split(higher, np.flatnonzero(run_starts(batch))[1:]):
        first, counts = merged.first[high], merged.n_lower[high]
        ends = np.r_[0, np.cumsum(counts)]
        low = np.repeat(first - first[0] - ends[:-1], counts)
        low += np.arange(ends[-1])
        yield high, slice(first[0], high[-1]), low, ends


def _pair_terms(merged: MergedRows, high: Ints, span: slice, low: Ints) -> tuple[Floats, Floats]:
    """Each pair's lambda and its second derivative. Arrays are reused, which halves the time."""
    counts = merged.n_lower[high]

    # The change in NDCG if the two rows swapped ranks.
    change = merged.discount[high].repeat(counts)
    change -= merged.discount[span].take(low)
    np.abs(change, out=change)
    tied = np.flatnonzero(change == 0)
    change[tied] = merged.tied_difference[span][low[tied]]
    gain_difference = merged.gain[high].repeat(counts)
    gain_difference -= merged.gain[span].take(low)
    change *= gain_difference

    # RankNet's probability of the wrong order, 1 / (1 + exp(high score - low score)).
    wrong = merged.odds[span].take(low)
    total_odds = merged.odds[high].repeat(counts)
    total_odds += wrong
    wrong /= total_odds

    lambdas = np.multiply(change, wrong, out=change)
    right = np.subtract(1, wrong, out=wrong)
    return lambdas, np.multiply(lambdas, right, out=right)
