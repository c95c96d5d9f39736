"""Columns whose spread is owed to a few wild cells or a long tail, and how they are pulled in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mprank._core import Floats

_FEW = 10  # cells, too few to tell a wild one from the rest
_KNOTS = 499  # a prime, so that rounding seldom decides which step a share falls in
_DEVIATIONS_PER_MAD = 1.4826  # for normal values


class Bulk(NamedTuple):
    """Where a column's usual values lie: the median of its distinct values, and their MAD.

    Counting each value once finds them however many cells hold a code such as -9999, or 0.
    """

    centre: float
    spread: float

    def distances(self, values: Floats) -> Floats:
        """From the centre, in spreads."""
        with np.errstate(over="ignore"):
            return np.clip((values - self.centre) / self.spread, -1e100, 1e100)


class Quantiles(NamedTuple):
    """A quantile transform. Unlike scikit-learn's it takes weights, and keeps zeros and order."""

    bulk: Bulk
    knots: Floats
    shares: Floats  # of the rows below each knot

    def __call__(self, values: Floats) -> Floats:
        return self._share(values) - self._share(np.zeros(1))

    def _share(self, values: Floats) -> Floats:
        # The second term is under 0.01, and keeps the order of values beyond the last knots.
        far = np.arcsinh(np.arcsinh(self.bulk.distances(values)))
        return np.interp(values, self.knots, self.shares) + far / 1000


def heavy_tails(numbers: Any, weights: Floats) -> dict[int, Quantiles]:
    """The columns whose rows lie, in root mean square, over twice as far out as their bulk."""
    return {
        position: _quantiles(values, counts, bulk)
        for position, values, counts, bulk in _columns(numbers, weights)
        if np.average(bulk.distances(values) ** 2, weights=counts / counts.max()) > 4
    }


def _quantiles(values: Floats, counts: Floats, bulk: Bulk) -> Quantiles:
    distinct, place = np.unique(values, return_inverse=True)
    sizes = np.bincount(place, counts)
    shares = (sizes.cumsum() - sizes / 2) / sizes.sum()
    moves = np.diff(shares * _KNOTS // 1) > 0
    kept = np.r_[True, moves] | np.r_[moves, True]
    return Quantiles(bulk, distinct[kept], shares[kept])


def pull_in(numbers: Any, tails: dict[int, Quantiles]) -> Any:
    """Change these columns, in place if they are dense."""
    if not sparse.issparse(numbers):
        for position, transform in tails.items():
            numbers[:, position] = transform(numbers[:, position])
        return numbers
    columns = numbers.tocsc() if tails else numbers
    for position, transform in tails.items():
        cells = slice(*columns.indptr[position : position + 2])
        columns.data[cells] = transform(columns.data[cells])
    return columns.tocsr()


def _columns(numbers: Any, weights: Floats) -> Iterator[tuple[int, Floats, Floats, Bulk]]:
    """Each column's known cells, as values and weights. Unstored zeros are one last cell."""
    if stored := sparse.issparse(numbers):
        numbers = numbers.tocsc()
    every, total = np.arange(numbers.shape[0]), weights.sum()
    for position in range(numbers.shape[1]):
        if stored:
            cells = slice(*numbers.indptr[position : position + 2])
            rows, values = numbers.indices[cells], numbers.data[cells]
        else:
            rows, values = every, np.ascontiguousarray(numbers[:, position])
        if not (known := ~np.isnan(values) & (weights[rows] > 0)).all():
            rows, values = rows[known], values[known]
        counts = weights[rows]
        if counts[values != 0].sum() < _FEW * min(1, counts.min(initial=1)):
            continue
        if stored and (zeros := total - counts.sum()) > 1e-9 * total:
            values, counts = np.append(values, 0), np.append(counts, zeros)
        if len(distinct := np.unique(values)) > 2:
            centre = float(np.median(distinct))
            spread = _DEVIATIONS_PER_MAD * float(np.median(np.abs(distinct - centre)))
            yield position, values, counts, Bulk(centre, spread)
