"""Log-sum-exp over the lower or higher classes of each group, in linear time."""

from __future__ import annotations

import numpy as np

from mprank._core import Floats, Ints
from mprank._core.sorting import run_starts, stable_order
from mprank.rankers._base import NO_PAIR_MESSAGE


class Cells:
    """The rows sorted into the cells of a group-by-class table.

    Rows of zero weight, and groups with a single class, are in no pair and are left out. The
    methods take either one value for each of ``rows``, in that order, or one value per cell.

    Attributes
    ----------
    rows : ndarray
        The positions of the rows that are kept, sorted by group and then by class.
    weights : ndarray
        The weight of each of ``rows``.
    starts, sizes : ndarray
        Each cell's first position in ``rows``, and its number of rows.
    is_lowest, is_highest : ndarray
        Whether each cell holds the lowest, or the highest, class of its group.
    """

    def __init__(self, codes: Ints, weights: Floats | None, groups: Ints | None) -> None:
        n_classes = int(codes.max()) + 1
        keys = codes if groups is None else groups * n_classes + codes
        rows = stable_order(keys)
        if weights is not None:
            rows = rows[weights[rows] > 0]
        group_of_row = keys[rows] // n_classes
        cells_per_group = np.bincount(group_of_row, run_starts(keys[rows]))
        rows = rows[cells_per_group[group_of_row] > 1]
        if not len(rows):
            raise ValueError(NO_PAIR_MESSAGE)

        self.rows = rows
        self.weights = np.ones(len(rows)) if weights is None else weights[rows]
        self.starts = np.flatnonzero(run_starts(keys[rows]))
        self.sizes = np.diff(self.starts, append=len(rows))
        self.is_lowest = run_starts(keys[rows[self.starts]] // n_classes)
        self.is_highest = np.roll(self.is_lowest, -1)
        self._layouts = _padded_layouts(np.flatnonzero(self.is_lowest), len(self.starts))

    def sum_per_cell(self, values: Floats) -> Floats:
        """Sum the rows' values in each cell."""
        return np.add.reduceat(values, self.starts)

    def repeat_per_row(self, values: np.ndarray) -> np.ndarray:
        """Give each row its cell's value."""
        return np.repeat(values, self.sizes)

    def softmax(self, logs: Floats) -> tuple[Floats, Floats]:
        """Return each cell's log-sum-exp, and each row's softmax within its cell."""
        largest = np.maximum.reduceat(logs, self.starts)
        terms = logs - self.repeat_per_row(largest)
        np.exp(terms, out=terms)
        sums = self.sum_per_cell(terms)
        terms /= self.repeat_per_row(sums)
        return largest + np.log(sums), terms

    def logsumexp_below(self, logs: Floats) -> Floats:
        """For each cell, return the log-sum-exp over the lower cells of its group."""
        return _preceding_logsumexp(logs, self._layouts)

    def logsumexp_above(self, logs: Floats) -> Floats:
        """For each cell, return the log-sum-exp over the higher cells of its group."""
        return _preceding_logsumexp(logs, [layout[::-1] for layout in self._layouts])


def _padded_layouts(first_cells: Ints, n_cells: int) -> list[Ints]:
    """Arrange the cell indices in matrices with a column per group, padded with ``n_cells``.

    Groups of similar length share a matrix, so there are few and at most half is padding. One
    cumulative sum over all cells would be simpler, but would lose small groups to rounding.
    """
    lengths = np.diff(first_cells, append=n_cells)
    _, exponents = np.frexp(lengths)
    layouts = []
    for exponent in np.unique(exponents):
        selected = exponents == exponent
        offsets = np.arange(lengths[selected].max())[:, None]
        indices = first_cells[selected] + offsets
        layouts.append(np.where(offsets < lengths[selected], indices, n_cells))
    return layouts


def _preceding_logsumexp(logs: Floats, layouts: list[Ints]) -> Floats:
    padded = np.append(logs, -np.inf)
    sums = np.full(len(padded), -np.inf)
    for layout in layouts:
        sums[layout[1:]] = np.logaddexp.accumulate(padded[layout[:-1]], axis=0)
    return sums[:-1]
