"""Putting rows in order of score, exactly, at little more than the price of ``np.sort``."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mprank._core import Ints


class SortedRows(NamedTuple):
    """Rows from the lowest score up: group by group, and by class where scores tie."""

    order: Ints  # the original row at each position
    codes: NDArray[Any]  # the class at each position
    groups: Ints | None  # the group at each position
    tied: Ints  # the positions whose score is shared within their group
    block: Ints  # for each of those, a number that names the shared score


def sort_rows(codes: NDArray[Any], score: NDArray[Any], groups: Ints | None = None) -> SortedRows:
    """Sort by (group, score, class), and note where the scores tie."""
    order, repeats = sort_scores(score)
    if groups is not None:
        by_group = stable_order(groups.take(order))
        order, rank = order.take(by_group), np.cumsum(~repeats).take(by_group)
        groups = groups.take(order)
        repeats = ~(run_starts(rank) | run_starts(groups))
    codes = codes.take(order)
    tied = _with_predecessors(repeats)
    block = np.cumsum(~repeats.take(tied), dtype=np.intp)
    if len(tied):
        by_class = tied.take(stable_order(block * (int(codes.max()) + 1) + codes.take(tied)))
        order[tied], codes[tied] = order.take(by_class), codes.take(by_class)
    return SortedRows(order, codes, groups, tied, block)


def sort_scores(score: NDArray[Any]) -> tuple[Ints, NDArray[np.bool_]]:
    """Return the stable ascending order, and whether each sorted score repeats the one before.

    Sorting values is several times faster than ``argsort``. So each score becomes an integer
    of the same order, and its row number overwrites the last bits. The few neighbours that
    only those bits could tell apart are then ordered by their full scores.
    """
    row_bits = len(score).bit_length()
    keys = np.add(score, 0.0, dtype=np.float64, casting="unsafe").view(np.int64)  # -0.0 becomes 0.0
    order = keys >> 63
    order &= np.iinfo(np.int64).max
    keys ^= order  # as integers, negative floats run backwards
    keys &= -1 << row_bits
    keys |= np.arange(len(score))
    keys.sort()
    np.bitwise_and(keys, (1 << row_bits) - 1, out=order)
    keys >>= row_bits

    close = _with_predecessors(~run_starts(keys))
    exact = score.take(order.take(close))
    if (exact[1:] < exact[:-1]).any():
        mended = np.argsort(exact, kind="stable")
        order[close], exact = order.take(close.take(mended)), exact.take(mended)
    repeats = np.zeros(len(score), dtype=bool)
    repeats[close] = ~run_starts(exact)
    return order, repeats


def stable_order(keys: NDArray[Any]) -> Ints:
    """Stable ``argsort`` of non-negative integers, by the same trick where the bits suffice."""
    row_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + row_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys.astype(np.int64) << row_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def run_starts(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark each position whose value differs from the one before it."""
    starts = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def _with_predecessors(marked: NDArray[np.bool_]) -> Ints:
    both = marked.copy()
    both[:-1] |= marked[1:]
    return np.flatnonzero(both)
