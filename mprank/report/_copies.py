"""Telling one case entered twice from two cases that happen to be equal.

``mprank._core.copies`` estimates how many copies are typical, which is enough to tune a model.
A report must find even a few copies, also if they differ in their grade or in one column, so
this module adds tests for those.
"""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd

from mprank._core import Floats, Ints
from mprank._core.copies import FEW_DISTINCT_ROWS, observation_ids, weight_per_observation
from mprank._core.wrapping import Data

_LARGE_COUNT = 20
_MIN_AGREEMENT = 0.85  # the share of copies that have the grade of their original


class Copies(NamedTuple):
    """The rows that are one case."""

    ids: Ints  # equal for copies
    differing_column: str | None = None  # such as the date of entry


def cell_hashes(X: pd.DataFrame) -> Ints:
    """A hash of each cell. Equal rows have equal sums, also after one column is subtracted."""
    salts = np.random.default_rng(0).integers(2**62, size=X.shape[1]) * 2 + 1
    hashes = [pd.util.hash_pandas_object(column, index=False) for _, column in X.items()]
    return np.column_stack(hashes).view(np.int64) * salts


def row_ids(X: pd.DataFrame) -> Ints:
    """Number the distinct rows."""
    return pd.factorize(cell_hashes(X).sum(axis=1))[0]


def count_repeats(keys: Ints) -> int:
    """How many keys equal an earlier one."""
    return len(keys) - len(pd.unique(keys))


def grades_agree(ids: Ints, y: Ints) -> bool:
    """Whether nearly all rows with an earlier row's id also have its grade."""
    return count_repeats(ids * (y.max() + 1) + y) > _MIN_AGREEMENT * count_repeats(ids)


def is_cross_tabulation(X: pd.DataFrame, y: Ints, frequencies: Floats) -> bool:
    """Whether the cases that a row counts are independent, and not copies of one case.

    Independent cases with equal features differ in grade. If some combinations of features have
    only one grade, there must also be small counts, since counts do not jump from 0 to hundreds.
    """
    pattern = row_ids(X)
    totals = np.bincount(pattern, frequencies)
    if len(totals) <= FEW_DISTINCT_ROWS:
        return True
    is_mixed = pd.Series(y).groupby(pattern).nunique().to_numpy() > 1
    if not is_mixed.all() and frequencies.min() >= _LARGE_COUNT:
        return False
    return bool(totals[is_mixed].sum() >= 0.75 * totals[totals > 1].sum())


def find_copies(X: pd.DataFrame, y: Ints, seed: int) -> Copies | None:
    """Return the copies among the rows, or None if equal rows look like different cases."""
    random = np.random.default_rng(seed)
    cells = cell_hashes(X)
    keys = cells.sum(axis=1)
    if X.shape[1] > 1:
        # A second entry often has its own date or number. Try without the likeliest such column.
        repeats_without = [count_repeats(keys - column) for column in cells.T]
        position = int(np.argmax(repeats_without))
        other_keys = keys - cells[:, position]
        are_many = repeats_without[position] > 2 * count_repeats(keys) + max(4, len(y) / 100)
        agree = count_repeats(other_keys + y) > 0.9 * repeats_without[position]
        if are_many and agree and _are_copies(np.delete(cells, position, axis=1), y, random, 0.05):
            return Copies(pd.factorize(other_keys)[0], X.columns[position])
    if _are_copies(cells, y, random):
        return Copies(pd.factorize(keys)[0])
    if weight_per_observation(Data(X, y)) >= 2:  # a table of coarse columns, repeated as a whole
        ids = observation_ids(Data(X, y))
        return None if ids is None else Copies(ids)
    return None


def _are_copies(cells: Ints, y: Ints, random: np.random.Generator, max_share: float = 1) -> bool:
    """Whether rows repeat more often than after shuffling each column within each grade.

    The shuffled table may have at most ``max_share`` of the observed repeats.
    """
    keys = cells.sum(axis=1)
    observed = count_repeats(keys)
    if observed < 2:
        return False
    shuffled = [random.permuted(cells[y == grade], axis=0) for grade in np.unique(y)]
    expected = count_repeats(np.vstack(shuffled).sum(axis=1))
    if expected > max_share * observed:
        return False
    agree = count_repeats(keys + y) > _MIN_AGREEMENT * observed
    far_more = expected < 0.01 * observed or (expected < 0.5 * observed and agree)
    if far_more and _have_few_neighbours(cells):
        return True
    is_significant = observed - expected > 2 * sqrt(observed)
    sets_are_small = observed < 0.6 * len(y) or expected < 0.1 * observed
    return is_significant and sets_are_small and _agree_more_than_neighbours(cells, y)


def _have_few_neighbours(cells: Ints) -> bool:
    """Whether the repeated rows lack neighbours, which are rows that differ in only one cell.

    Rows that repeat naturally, such as all top marks in a survey, have many.
    """
    keys, first, sizes = np.unique(cells.sum(axis=1), return_index=True, return_counts=True)
    n_columns_with_neighbours = np.zeros(len(keys), dtype=int)
    for column in cells[first].T:
        n_columns_with_neighbours += pd.Series(keys - column).duplicated(keep=False).to_numpy()
    # One column is allowed: in a table with one continuous column, every row has neighbours there.
    return bool(np.average(n_columns_with_neighbours > 1, weights=sizes - 1) < 0.4)


def _agree_more_than_neighbours(cells: Ints, y: Ints) -> bool:
    """Whether equal rows agree in grade clearly more often than rows that differ in one cell."""
    keys = cells.sum(axis=1)
    n_equal = _count_pairs(keys)
    n_agreeing = _count_pairs(keys + y)
    neighbour_agreement = []
    for column in cells.T:
        n_neighbours = _count_pairs(keys - column) - n_equal
        if n_neighbours >= 30:
            n_agreeing_neighbours = _count_pairs(keys - column + y) - n_agreeing
            neighbour_agreement.append(n_agreeing_neighbours / n_neighbours)
    if not neighbour_agreement:
        return False
    return n_agreeing / n_equal - max(neighbour_agreement) > max(0.12, 1.5 / sqrt(n_equal))


def _count_pairs(keys: Ints) -> int:
    sizes = np.unique(keys, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
