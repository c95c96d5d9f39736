"""Sums over the rows of lower or higher classes in a group, in linear time and in logarithms."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mprank._core import Floats, Ints
from mprank._core.sorting import run_starts, stable_order


class Cells:
    """The rows that are in some pair, sorted into cells: one for each class of each group.

    Methods take one value for each of ``rows``, in that order, or one value a cell.
    """

    def __init__(self, codes: Ints, weights: Floats | None, groups: Ints | None) -> None:
        n_classes = int(codes.max()) + 1
        keys = codes if groups is None else groups * n_classes + codes
        rows = stable_order(keys)
        if weights is not None:
            rows = rows[weights[rows] > 0]
        group = keys[rows] // n_classes
        n_cells = np.bincount(group, run_starts(keys[rows]))
        self.rows = rows = rows[n_cells[group] > 1]
        if not len(rows):
            raise ValueError("No group holds two different classes, so there is no pair.")
        self.weights = np.ones(len(rows)) if weights is None else weights[rows]
        self.starts = np.flatnonzero(run_starts(keys[rows]))
        self.sizes = np.diff(self.starts, append=len(rows))
        self.is_lowest = run_starts(keys[rows[self.starts]] // n_classes)
        self.is_highest = np.roll(self.is_lowest, -1)
        self._tables = _tables(np.flatnonzero(self.is_lowest), len(self.starts))

    def total(self, values: Floats) -> Floats:
        """Sum the rows' values in each cell."""
        return np.add.reduceat(values, self.starts)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each row its cell's value."""
        return np.repeat(values, self.sizes)

    def softmax(self, logs: Floats) -> tuple[Floats, Floats]:
        """Return the log of each cell's sum of ``exp(logs)``, and each row's share of that sum."""
        largest = np.maximum.reduceat(logs, self.starts)
        shares = logs - self.spread(largest)
        np.exp(shares, out=shares)
        sums = self.total(shares)
        shares /= self.spread(sums)
        return largest + np.log(sums), shares

    def below(self, logs: Floats) -> Floats:
        """For each cell, the log of the sum of ``exp(logs)`` over its group's lower cells."""
        return _running(logs, self._tables)

    def above(self, logs: Floats) -> Floats:
        """For each cell, the log of the sum of ``exp(logs)`` over its group's higher cells."""
        return _running(logs, [table[::-1] for table in self._tables])


def _tables(firsts: Ints, n_cells: int) -> list[Ints]:
    """Lay the cells out with a column for each group, padded with ``n_cells``.

    Groups of like length share a table, so there are few tables and at most half is padding.
    One running sum over all cells would be shorter, but would lose small groups to rounding.
    """
    lengths = np.diff(firsts, append=n_cells)
    scales = np.frexp(lengths)[1]
    tables = []
    for scale in np.unique(scales):
        first, length = firsts[scales == scale], lengths[scales == scale]
        depth = np.arange(length.max())[:, None]
        tables.append(np.where(depth < length, first + depth, n_cells))
    return tables


def _running(logs: Floats, tables: list[Ints]) -> Floats:
    padded = np.append(logs, -np.inf)
    sums = np.full(len(padded), -np.inf)
    for table in tables:
        sums[table[1:]] = np.logaddexp.accumulate(padded[table[:-1]], axis=0)
    return sums[:-1]
