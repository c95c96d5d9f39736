"""Exact, stable sorting of rows by score, in little more time than ``np.sort``."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mprank._core import Bools, Ints


class SortedRows(NamedTuple):
    """Rows in ascending order of (group, score, class)."""

    order: Ints  # the original row at each position
    codes: np.ndarray  # the class at each position
    groups: Ints | None  # the group at each position
    tied: Ints  # the positions whose score is shared within their group
    block: Ints  # for each tied position, the id of its block of equal scores


def sort_rows(codes: np.ndarray, score: np.ndarray, groups: Ints | None = None) -> SortedRows:
    """Sort by (group, score, class), and find the tied scores."""
    order, is_repeat = sort_scores(score)
    if groups is not None:
        by_group = stable_order(groups.take(order))
        order = order.take(by_group)
        rank = np.cumsum(~is_repeat).take(by_group)
        groups = groups.take(order)
        is_repeat = ~(run_starts(rank) | run_starts(groups))
    codes = codes.take(order)
    tied = _with_predecessors(is_repeat)
    block = np.cumsum(~is_repeat.take(tied), dtype=np.intp)
    if len(tied):
        n_classes = int(codes.max()) + 1
        by_class = tied.take(stable_order(block * n_classes + codes.take(tied)))
        order[tied] = order.take(by_class)
        codes[tied] = codes.take(by_class)
    return SortedRows(order, codes, groups, tied, block)


def sort_scores(score: np.ndarray) -> tuple[Ints, Bools]:
    """Return the stable ascending order, and whether each sorted score repeats the one before.

    ``np.sort`` is several times faster than ``argsort``. So each score is mapped to an integer
    key with the same order, whose lowest bits are replaced by the row number. The few neighbours
    whose keys differed only in those bits are then sorted again by their exact scores.
    """
    row_bits = len(score).bit_length()
    # Adding 0.0 makes a float64 copy and turns -0.0 into 0.0.
    keys = np.add(score, 0.0, dtype=np.float64, casting="unsafe").view(np.int64)
    # Read as integers, negative floats are in reverse order: flip all their bits but the sign.
    flip = keys >> 63
    flip &= np.iinfo(np.int64).max
    keys ^= flip
    keys &= -1 << row_bits
    keys |= np.arange(len(score))
    keys.sort()
    order = np.bitwise_and(keys, (1 << row_bits) - 1, out=flip)  # reuses the buffer
    keys >>= row_bits

    close = _with_predecessors(~run_starts(keys))
    exact = score.take(order.take(close))
    if (exact[1:] < exact[:-1]).any():
        exact_order = np.argsort(exact, kind="stable")
        order[close] = order.take(close.take(exact_order))
        exact = exact.take(exact_order)
    is_repeat = np.zeros(len(score), dtype=bool)
    is_repeat[close] = ~run_starts(exact)
    return order, is_repeat


def stable_order(keys: np.ndarray) -> Ints:
    """Stable ``argsort`` of non-negative integers, packed as in ``sort_scores`` if they fit."""
    row_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + row_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys.astype(np.int64) << row_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def run_starts(values: np.ndarray) -> Bools:
    """Mark each position whose value differs from the one before it."""
    starts = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def _with_predecessors(marked: Bools) -> Ints:
    """Return the marked positions, and the position before each."""
    both = marked.copy()
    both[:-1] |= marked[1:]
    return np.flatnonzero(both)
