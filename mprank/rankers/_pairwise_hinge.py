"""The hinge loss summed over pairs of rows, smoothed so that L-BFGS can minimise it.

A pair's margin violation is ``t = 1 - (s_high - s_low)``, and its hinge loss is ``max(t, 0)``.
The smoothed (Huber) loss is quadratic, ``t**2 / (2 * width)``, for t in (0, width), and linear,
``t - width / 2``, beyond.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from mprank._core import Floats, Ints
from mprank._core.sorting import run_starts, sort_scores, stable_order

# Rows are processed in pieces of about these sizes, which fit in the processor's caches.
_BATCH_ROWS = 4_096
_SHARD_ROWS = 32_768
UNSMOOTHED = 1e-100  # a width that gives the exact hinge


class HingeLoss(NamedTuple):
    """The smoothed loss at one vector of scores."""

    loss: float
    gradient: Floats  # with respect to the scores
    duality_gap: float  # caused by the smoothing


class ExplicitPairs:
    """The loss over a list of (preferred row, other row)."""

    def __init__(self, pairs: Ints, weights: Floats) -> None:
        self.high, self.low = pairs.T
        self.weights = weights
        self.total_weight = float(weights.sum())

    def __call__(self, scores: Floats, width: float) -> HingeLoss:
        violation = 1 - (scores[self.high] - scores[self.low])
        slope = np.clip(violation / width, 0, 1)
        weighted_slope = self.weights * slope
        as_low = np.bincount(self.low, weighted_slope, len(scores))
        as_high = np.bincount(self.high, weighted_slope, len(scores))
        return HingeLoss(
            loss=weighted_slope @ (violation - slope * width / 2),
            gradient=np.subtract(as_low, as_high),
            duality_gap=weighted_slope @ ((1 - slope) * width),
        )

    def sample(self, size: int, random: np.random.RandomState) -> tuple[Ints, Ints]:
        """Draw pairs in proportion to their weights, as (high rows, low rows)."""
        drawn = random.choice(len(self.high), size, p=self.weights / self.total_weight)
        return self.high[drawn], self.low[drawn]


class ClassPairs:
    """The loss over all pairs of different classes within a group, without forming the pairs.

    The codes of two classes first differ at exactly one bit. So each bit defines a set of binary
    problems, or blocks, and every pair belongs to exactly one block.

    With ``n_jobs``, use it as a context manager, which shuts down its threads.
    """

    def __init__(
        self, codes: Ints, weights: Floats, groups: Ints | None = None, n_jobs: int | None = None
    ) -> None:
        n_bits = int(codes.max()).bit_length()
        keys = codes if groups is None else (groups << n_bits) | codes
        self.parts: list[tuple[Ints | slice, _BinaryBlocks]] = []
        for rows in _shards(groups):
            for bit in range(n_bits):
                blocks = _BinaryBlocks(keys[rows] >> bit, weights[rows])
                if blocks.total_weight:
                    self.parts.append((rows, blocks))
        self.total_weight = sum(blocks.total_weight for _, blocks in self.parts)
        self.n_rows = len(codes)
        n_threads = effective_n_jobs(n_jobs)
        self.pool = ThreadPoolExecutor(n_threads) if n_threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.pool:
            self.pool.shutdown()

    def __call__(self, scores: Floats, width: float) -> HingeLoss:
        scores = scores - scores.mean()  # smaller cumulative sums have less rounding error

        def evaluate(part: tuple[Ints | slice, _BinaryBlocks]) -> HingeLoss:
            rows, blocks = part
            return blocks.hinge(scores[rows], width)

        results = self.pool.map(evaluate, self.parts) if self.pool else map(evaluate, self.parts)
        loss = duality_gap = 0.0
        gradient = np.zeros(len(scores))
        for (rows, _), result in zip(self.parts, results, strict=True):
            loss += result.loss
            duality_gap += result.duality_gap
            gradient[rows] += result.gradient
        return HingeLoss(loss, gradient, duality_gap)

    def sample(self, size: int, random: np.random.RandomState) -> tuple[Ints, Ints]:
        """Draw pairs in proportion to their weights, as (high rows, low rows)."""
        probabilities = [blocks.total_weight / self.total_weight for _, blocks in self.parts]
        counts = random.multinomial(size, probabilities)
        all_rows = np.arange(self.n_rows)
        drawn = [
            all_rows[rows].take(blocks.sample(count, random))
            for (rows, blocks), count in zip(self.parts, counts, strict=True)
        ]
        high, low = np.concatenate(drawn, axis=1)
        return high, low


def _shards(groups: Ints | None) -> Sequence[Ints | slice]:
    """Split the rows into sets of whole groups, which can be summed separately."""
    if groups is None:
        return [slice(None)]
    order = stable_order(groups)
    sorted_groups = groups[order]
    starts = np.unique(sorted_groups.searchsorted(sorted_groups[::_SHARD_ROWS]))
    return np.split(order, starts[1:])


class _BinaryBlocks:
    """Several binary problems. A key's last bit is 1 for a high row, and the rest is its block."""

    def __init__(self, keys: Ints, weights: Floats) -> None:
        order = stable_order(keys)
        block = np.cumsum(run_starts(keys[order] >> 1)) - 1
        is_high = (keys[order] & 1) == 1
        low_weight = np.bincount(block, weights[order] * ~is_high)
        high_weight = np.bincount(block, weights[order] * is_high)
        self.total_weight = float(low_weight @ high_weight)  # of all pairs

        in_a_pair = (low_weight * high_weight > 0)[block] & (weights[order] > 0)
        self.low = order[in_a_pair & ~is_high]
        self.low_block = block[in_a_pair & ~is_high]
        self.high = order[in_a_pair & is_high]
        self.high_block = block[in_a_pair & is_high]
        # For each high row, the end of its block among the low rows.
        self.block_end = np.searchsorted(self.low_block, self.high_block, side="right")
        self.weights = weights
        self.unweighted = bool((weights == 1).all())

    def hinge(self, scores: Floats, width: float) -> HingeLoss:
        """Compute the loss over these blocks' pairs from two sorts and a few cumulative sums."""
        low, low_scores = _sort_within_blocks(self.low, self.low_block, scores)
        high, cutoffs = _sort_within_blocks(self.high, self.high_block, scores)
        cutoffs -= 1  # a pair's violation t is the low row's score minus the high row's cutoff
        low_weights = self._weights_of(low)
        high_weights = self._weights_of(high)

        # For each high row, the sorted low rows of its block have no loss before `start`, a
        # quadratic loss from there to `stop`, and a linear loss from there to `end`.
        start, stop = self._quadratic_ranges(low_scores, cutoffs, width)
        end = self.block_end

        # For each range, the sums over its low rows of the weight (n), the weight times the score
        # (s), and the weight times the squared score (s2). Then the same for t.
        cumulative = np.zeros((3, len(low) + 1))
        low_weights.cumsum(out=cumulative[0, 1:])
        (low_weights * low_scores).cumsum(out=cumulative[1, 1:])
        (low_weights * (low_scores * low_scores)).cumsum(out=cumulative[2, 1:])
        at_stop = cumulative.take(stop, axis=1)
        n_quadratic, s_quadratic, s2_quadratic = at_stop - cumulative.take(start, axis=1)
        n_linear, s_linear = cumulative[:2].take(end, axis=1) - at_stop[:2]
        t_quadratic = s_quadratic - cutoffs * n_quadratic
        t2_quadratic = s2_quadratic - cutoffs * (s_quadratic + t_quadratic)

        gradient = np.zeros(len(scores))
        gradient[high] = -high_weights * (t_quadratic / width + n_linear)
        low_t_quadratic = low_scores * _sum_over_ranges(start, stop, high_weights, len(low))
        low_t_quadratic -= _sum_over_ranges(start, stop, high_weights * cutoffs, len(low))
        low_n_linear = _sum_over_ranges(stop, end, high_weights, len(low))
        gradient[low] = low_weights * (low_t_quadratic / width + low_n_linear)

        losses = t2_quadratic / (2 * width) + s_linear - (cutoffs + width / 2) * n_linear
        duality_gap = high_weights @ (t_quadratic - t2_quadratic / width)
        return HingeLoss(high_weights @ losses, gradient, duality_gap)

    def _quadratic_ranges(
        self, low_scores: Floats, cutoffs: Floats, width: float
    ) -> tuple[Ints, Ints]:
        if self.low_block[0] == self.low_block[-1]:
            return _search_sorted(low_scores, cutoffs), _search_sorted(low_scores, cutoffs + width)
        # NumPy orders complex numbers by their real part first, so one search serves all blocks.
        low_keys = self.low_block + 1j * low_scores
        high_keys = self.high_block + 1j * cutoffs
        return _search_sorted(low_keys, high_keys), _search_sorted(low_keys, high_keys + 1j * width)

    def _weights_of(self, rows: Ints) -> Floats:
        """Random access into a long array is slow, so avoid it if all weights are 1."""
        return self.weights[: len(rows)] if self.unweighted else self.weights.take(rows)

    def sample(self, size: int, random: np.random.RandomState) -> tuple[Ints, Ints]:
        """Draw high rows by the total weight of their pairs, then a low row of each one's block."""
        cumulative = np.append(0, np.cumsum(self.weights[self.low]))
        weight_before_block = cumulative[np.searchsorted(self.low_block, self.high_block)]
        block_weight = cumulative[self.block_end] - weight_before_block
        pair_weight = self.weights[self.high] * block_weight
        high = random.choice(len(pair_weight), size, p=pair_weight / pair_weight.sum())
        points = weight_before_block[high] + random.uniform(size=size) * block_weight[high]
        low = np.searchsorted(cumulative[:-1], points, side="right") - 1
        return self.high[high], self.low[low]


def _sort_within_blocks(rows: Ints, block: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """Sort rows, already grouped by block, by score within each block. Also return the scores."""
    values = scores.take(rows)
    order = np.empty(len(rows), dtype=np.intp)
    # Each batch holds whole blocks, so that many small blocks are sorted within the cache.
    batch_starts = np.unique(block.searchsorted(block[::_BATCH_ROWS]))
    for start, stop in pairwise([*batch_starts, len(rows)]):
        batch = values[start:stop]
        batch_order = sort_scores(batch)[0] if len(batch) > 2000 else batch.argsort()
        if block[start] != block[stop - 1]:
            batch_order = batch_order.take(stable_order(block[start:stop].take(batch_order)))
        order[start:stop] = batch_order + start
    return rows.take(order), values.take(order)


def _search_sorted(values: NDArray[np.inexact], keys: NDArray[np.inexact]) -> Ints:
    """``values.searchsorted(keys)`` for sorted keys. Each batch searches only its own range."""
    positions = np.empty(len(keys), dtype=np.intp)
    bounds = [*values.searchsorted(keys[::_BATCH_ROWS]), len(values)]
    for i, (start, stop) in enumerate(pairwise(bounds)):
        batch = slice(i * _BATCH_ROWS, (i + 1) * _BATCH_ROWS)
        positions[batch] = start + values[start:stop].searchsorted(keys[batch])
    return positions


def _sum_over_ranges(start: Ints, stop: Ints, values: Floats, length: int) -> Floats:
    """For each position, sum the values whose range [start, stop) contains it."""
    changes = np.bincount(start, values, length + 1) - np.bincount(stop, values, length + 1)
    return changes[:-1].cumsum()
