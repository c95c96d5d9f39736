"""Telling one case entered twice from two cases that are alike by nature."""

from __future__ import annotations

from math import sqrt

import numpy as np
import pandas as pd

from mprank._core import Floats, Ints

_MOST_CASES = 100_000  # drawn from a table of counts


def cell_hashes(X: pd.DataFrame) -> Ints:
    """A number for each cell. Equal rows have equal sums, also with some column taken off."""
    salts = np.random.default_rng(0).integers(2**62, size=X.shape[1]) * 2 + 1
    hashes = [pd.util.hash_pandas_object(column, index=False) for _, column in X.items()]
    return np.column_stack(hashes).view(np.int64) * salts


def repeats(keys: Ints) -> int:
    """How many keys repeat an earlier one."""
    return len(keys) - len(pd.unique(keys))


def find_copies(
    X: pd.DataFrame, y: Ints, weights: Floats | None, seed: int
) -> tuple[Ints, str | None] | None:
    """If rows are copies: one number for each case, and any column in which its copies differ."""
    random, cells = np.random.default_rng(seed), cell_hashes(X)
    keys = cells.sum(axis=1)
    if weights is not None:
        counts = weights.astype(int)
        if counts.sum() > _MOST_CASES:
            counts = random.multinomial(_MOST_CASES, counts / counts.sum())
        cells, y = np.repeat(cells, counts, axis=0), np.repeat(y, counts)
    elif X.shape[1] > 1:
        # A second entry often has a date or a number of its own.
        found = [repeats(keys - column) for column in cells.T]
        odd = int(np.argmax(found))
        near = keys - cells[:, odd]
        many = found[odd] > 2 * repeats(keys) + max(4, len(y) / 100)
        agree = repeats(near + y) > 0.9 * found[odd]
        if many and agree and _are_copies(np.delete(cells, odd, axis=1), y, random, luck=0.05):
            return pd.factorize(near)[0], X.columns[odd]
    return (pd.factorize(keys)[0], None) if _are_copies(cells, y, random) else None


def _are_copies(cells: Ints, y: Ints, random: np.random.Generator, luck: float = 1) -> bool:
    """Copies are more common than shuffling each column within a grade explains, and agree.

    Shuffling may explain the share ``luck`` of the repeats at most.
    """
    keys = cells.sum(axis=1)
    if (found := repeats(keys)) < 2:
        return False
    shuffled = [random.permuted(cells[y == grade], axis=0) for grade in np.unique(y)]
    if (by_chance := repeats(np.vstack(shuffled).sum(axis=1))) > luck * found:
        return False
    agree = repeats(keys + y) > 0.85 * found
    if (by_chance < 0.01 * found or (by_chance < 0.5 * found and agree)) and _stand_apart(cells):
        return True
    more_than_luck = found - by_chance > 2 * sqrt(found)
    small_sets = found < 0.6 * len(y) or by_chance < 0.1 * found
    return more_than_luck and small_sets and _agree_beyond_neighbours(cells, y)


def _stand_apart(cells: Ints) -> bool:
    """Rows alike by nature, such as a survey's top marks, have others that differ in one cell."""
    keys, first, sizes = np.unique(cells.sum(axis=1), return_index=True, return_counts=True)
    crowded = np.zeros(len(keys), dtype=int)
    for column in cells[first].T:
        crowded += pd.Series(keys - column).duplicated(keep=False).to_numpy()
    # Without its one fine column, any row has neighbours.
    return bool(np.average(crowded > 1, weights=sizes - 1) < 0.4)


def _agree_beyond_neighbours(cells: Ints, y: Ints) -> bool:
    """Rows alike by nature agree hardly more than those that differ in some minor column."""
    keys = cells.sum(axis=1)
    pairs, agreeing = _pairs(keys), _pairs(keys + y)
    shares = [
        (_pairs(keys - column + y) - agreeing) / near
        for column in cells.T
        if (near := _pairs(keys - column) - pairs) >= 30
    ]
    return bool(shares) and agreeing / pairs - max(shares) > max(0.12, 1.5 / sqrt(pairs))


def _pairs(keys: Ints) -> int:
    sizes = np.unique(keys, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
