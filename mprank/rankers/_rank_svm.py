"""RankSVM, and its hinge loss summed over pairs.

A pair's shortfall is ``t = 1 - (s_high - s_low)``, and its hinge is ``max(t, 0)``. The solver
rounds the corner: the loss is ``t**2 / (2 * width)`` for t in (0, width), and ``t - width / 2``
beyond.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms

from mprank._core import Floats, Ints
from mprank._core.checks import (
    check_positive,
)
from mprank._core.sorting import run_starts, sort_scores, stable_order
from mprank._core.wrapping import Data
from mprank.rankers._base import atomic
from mprank.rankers._linear import LinearRanker, descend, even_basis

_BATCH, _SHARD = 4_096, 32_768  # rows
_WIDTHS = 10.0 ** -np.arange(0, 7)  # of the hinge's rounded corner, tried in turn
_SAMPLED_PAIRS = 20_000  # to estimate SVMlight's C; the loss itself takes every pair


class Hinge(NamedTuple):
    """The smoothed loss at one vector of scores."""

    loss: float
    gradient: Floats  # by each row's score
    slack: float  # the duality gap that the smoothing leaves


class StatedPairs:
    """The loss over a list of (preferred row, other row)."""

    def __init__(self, pairs: Ints, weights: Floats) -> None:
        self.high, self.low = pairs.T
        self.weights = weights
        self.count = float(weights.sum())

    def __call__(self, scores: Floats, width: float) -> Hinge:
        shortfall = 1 - (scores[self.high] - scores[self.low])
        slope = np.clip(shortfall / width, 0, 1)
        pull, n = self.weights * slope, len(scores)
        return Hinge(
            loss=pull @ (shortfall - slope * width / 2),
            gradient=np.subtract(np.bincount(self.low, pull, n), np.bincount(self.high, pull, n)),
            slack=pull @ ((1 - slope) * width),
        )

    def sample(self, size: int, random: np.random.RandomState) -> tuple[Ints, Ints]:
        """Draw pairs by weight, as (high rows, low rows)."""
        drawn = random.choice(len(self.high), size, p=self.weights / self.count)
        return self.high[drawn], self.low[drawn]


class ClassPairs:
    """The loss over all pairs of different classes within a group, without forming them.

    Two classes first differ at one bit of their codes, so each bit gives a set of two-class
    blocks, and every pair falls in exactly one block.
    """

    def __init__(
        self, codes: Ints, weights: Floats, groups: Ints | None = None, n_jobs: int | None = None
    ) -> None:
        n_bits = int(codes.max()).bit_length()
        keys = codes if groups is None else (groups << n_bits) | codes
        parts = (
            (rows, _Blocks(keys[rows] >> bit, weights[rows]))
            for rows in _shards(groups)
            for bit in range(n_bits)
        )
        self.parts = [(rows, blocks) for rows, blocks in parts if blocks.count]
        self.count = sum(blocks.count for _, blocks in self.parts)
        self.n_rows = len(codes)
        threads = effective_n_jobs(n_jobs)
        self.pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.pool:
            self.pool.shutdown()

    def __call__(self, scores: Floats, width: float) -> Hinge:
        scores = scores - scores.mean()  # small running sums lose fewer digits
        each = self.pool.map if self.pool else map
        loss, gradient, slack = 0.0, np.zeros(len(scores)), 0.0
        found = each(lambda part: part[1].hinge(scores[part[0]], width), self.parts)
        for (rows, _), share in zip(self.parts, found, strict=True):
            loss, slack = loss + share.loss, slack + share.slack
            gradient[rows] += share.gradient
        return Hinge(loss, gradient, slack)

    def sample(self, size: int, random: np.random.RandomState) -> tuple[Ints, Ints]:
        """Draw pairs by weight, as (high rows, low rows)."""
        counts = random.multinomial(size, [blocks.count / self.count for _, blocks in self.parts])
        every_row = np.arange(self.n_rows)
        drawn = [
            every_row[rows].take(blocks.sample(n, random))
            for (rows, blocks), n in zip(self.parts, counts, strict=True)
        ]
        high, low = np.concatenate(drawn, axis=1)
        return high, low


def _shards(groups: Ints | None) -> Sequence[Ints | slice]:
    """No pair crosses a group, so sets of whole groups that fit the cache are summed apart."""
    if groups is None:
        return [slice(None)]
    order = stable_order(groups)
    ids = groups[order]
    return np.split(order, np.unique(ids.searchsorted(ids[::_SHARD]))[1:])


class _Blocks:
    """Two-class problems side by side: the last bit of a key is the side, the rest the block."""

    def __init__(self, keys: Ints, weights: Floats) -> None:
        order = stable_order(keys)
        block = np.cumsum(run_starts(keys[order] >> 1)) - 1
        is_high = keys[order] & 1 == 1
        low_weight = np.bincount(block, weights[order] * ~is_high)
        high_weight = np.bincount(block, weights[order] * is_high)
        self.count = float(low_weight @ high_weight)
        useful = (low_weight * high_weight > 0)[block] & (weights[order] > 0)
        self.low, self.low_block = order[useful & ~is_high], block[useful & ~is_high]
        self.high, self.high_block = order[useful & is_high], block[useful & is_high]
        self.block_end = np.searchsorted(self.low_block, self.high_block, side="right")
        self.weights, self.unweighted = weights, bool((weights == 1).all())

    def hinge(self, scores: Floats, width: float) -> Hinge:
        """The loss over these blocks' pairs, from two sorts and a few running sums."""
        low, s = _by_score(self.low, self.low_block, scores)
        high, edge = _by_score(self.high, self.high_block, scores)
        edge -= 1  # a pair's shortfall is s - edge
        w_low, w_high = self._weights_of(low), self._weights_of(high)

        # Each high row meets the sorted low rows of its block in three stretches: no loss before
        # `start`, the rounded corner up to `stop`, the straight part up to `end`. NumPy orders
        # complex numbers by real part first, so one search serves all blocks.
        if self.low_block[0] == self.low_block[-1]:
            start, stop = _search(s, edge), _search(s, edge + width)
        else:
            ladder, rung = self.low_block + 1j * s, self.high_block + 1j * edge
            start, stop = _search(ladder, rung), _search(ladder, rung + 1j * width)
        end = self.block_end
        running = np.zeros((3, len(s) + 1))  # sums of the low rows' weights, times 1, s and s**2
        for total, terms in zip(running, (w_low, w_low * s, w_low * (s * s)), strict=True):
            terms.cumsum(out=total[1:])
        at_stop = running.take(stop, axis=1)
        n_corner, s_corner, s2_corner = at_stop - running.take(start, axis=1)
        n_straight, s_straight = running[:2].take(end, axis=1) - at_stop[:2]

        t_corner = s_corner - edge * n_corner
        t2_corner = s2_corner - edge * (s_corner + t_corner)
        gradient = np.zeros(len(scores))
        gradient[high] = -w_high * (t_corner / width + n_straight)
        pull_corner = s * _cover(start, stop, w_high, len(s))
        pull_corner -= _cover(start, stop, w_high * edge, len(s))
        gradient[low] = w_low * (pull_corner / width + _cover(stop, end, w_high, len(s)))
        loss = t2_corner / (2 * width) + s_straight - (edge + width / 2) * n_straight
        return Hinge(w_high @ loss, gradient, w_high @ (t_corner - t2_corner / width))

    def _weights_of(self, rows: Ints) -> Floats:
        """Jumping about in a long array is slow, so avoid it where all weights are 1."""
        return self.weights[: len(rows)] if self.unweighted else self.weights.take(rows)

    def sample(self, size: int, random: np.random.RandomState) -> tuple[Ints, Ints]:
        """Draw a high row by the weight of its pairs, then a low row of its block."""
        running = np.append(0, np.cumsum(self.weights[self.low]))
        first = running[np.searchsorted(self.low_block, self.high_block)]
        partners = running[self.block_end] - first
        chance = self.weights[self.high] * partners
        drawn = random.choice(len(chance), size, p=chance / chance.sum())
        point = first[drawn] + random.uniform(size=size) * partners[drawn]
        return self.high[drawn], self.low[np.searchsorted(running[:-1], point, side="right") - 1]


def _by_score(rows: Ints, block: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """Sort rows, which stand block by block, by score within each block. Also give the scores."""
    own = scores.take(rows)
    order = np.empty(len(rows), dtype=np.intp)
    # Whole blocks, a batch at a time, so that many small ones are sorted within the cache.
    cuts = np.unique(block.searchsorted(block[::_BATCH]))
    for first, last in pairwise([*cuts, len(rows)]):
        part = sort_scores(own[first:last])[0] if last - first > 2000 else own[first:last].argsort()
        if block[first] != block[last - 1]:
            part = part.take(stable_order(block[first:last].take(part)))
        order[first:last] = part + first
    return rows.take(order), own.take(order)


def _search(ladder: NDArray[Any], rungs: NDArray[Any]) -> Ints:
    """``searchsorted`` for sorted rungs: each batch needs only its own stretch of the ladder."""
    found = np.empty(len(rungs), dtype=np.intp)
    bounds = [*ladder.searchsorted(rungs[::_BATCH]), len(ladder)]
    for batch, (first, last) in zip(range(0, len(rungs), _BATCH), pairwise(bounds), strict=True):
        here = slice(batch, batch + _BATCH)
        found[here] = first + ladder[first:last].searchsorted(rungs[here])
    return found


def _cover(start: Ints, stop: Ints, values: Floats, length: int) -> Floats:
    """For each position, the sum of the values whose stretch [start, stop) covers it."""
    steps = np.bincount(start, values, length + 1) - np.bincount(stop, values, length + 1)
    return steps[:-1].cumsum()


class RankSVM(LinearRanker):
    """A linear score that minimises the hinge loss over all pairs of different classes.

    The objective is ``|w|**2 / 2 + C * sum(max(0, 1 - w @ (x_high - x_low)))``, with each pair
    once and no intercept. The pairs are neither formed nor sampled: a step costs O(n log n).

    Parameters
    ----------
    C : float, "auto" or "svmlight", default="auto"
        The price of a pair's hinge. "auto" is rows / pairs, so the loss grows with the rows as
        in an ordinary SVM. "svmlight" is ``1 / mean(|x_high - x_low|)**2``, the paper's setting,
        with the mean estimated from a sample of pairs.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-5
        The hinge is smoothed less and less, until smoothing accounts for at most this share of
        the objective.
    max_iter : int, default=10000
        The most L-BFGS steps in all.
    n_jobs : int, optional
        Threads for the loss, which has about log2(n_classes) independent parts.
    random_state : int, default=0
        Seeds the sample behind ``C="svmlight"``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    C_ : float
        The value of C that was used.
    classes_ : ndarray of shape (n_classes,)
        Lowest first. Not set by ``fit_pairs``.
    n_iter_ : int
        The steps taken.

    Notes
    -----
    On separable classes a very large ``C`` needs thousands of steps, and rounding can leave the
    objective up to a percent above its minimum.

    References
    ----------
    Herbrich, Graepel and Obermayer (2000). Large margin rank boundaries for ordinal regression.
    Advances in Large Margin Classifiers, 115-132.

    Joachims (2002). Optimizing search engines using clickthrough data. KDD, 133-142.

    Examples
    --------
    >>> from mprank import RankSVM
    >>> X = [[1, 0], [2, 1], [3, 0], [4, 1]]
    >>> RankSVM().fit(X, [0, 0, 1, 2]).score(X, [0, 0, 1, 2])
    1.0
    >>> RankSVM().fit_pairs(X, [(0, 1), (1, 2), (2, 3)]).predict(X).argsort()
    array([3, 2, 1, 0])
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-5,
        max_iter: int = 10_000,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from ordered classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels, of any number of classes.
        groups : array-like of shape (n_rows,), optional
            One query id a row, in any order. Only pairs within a group count.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        X, codes, weights, ids, _ = self._weighted(self._read(X, y, sample_weight, groups))
        weights = np.ones(len(codes)) if weights is None else weights
        features = self._encode(Data(X, codes, weights, ids))
        with ClassPairs(codes, weights, ids, self.n_jobs) as hinge:
            if not hinge.count:
                raise ValueError("No group holds two different classes, so there is no pair.")
            return self._solve(features, hinge, weights)

    @atomic
    def fit_pairs(self, X: Any, pairs: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from stated preferences, with no classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        pairs : array-like of shape (n_pairs, 2)
            Positions of (preferred row, other row). Cycles and repeats are allowed.
        sample_weight : array-like of shape (n_pairs,), optional
            Acts like repeating pairs.

        Returns
        -------
        self
        """
        hinge = StatedPairs(*self._read_pairs(X, pairs, sample_weight))
        features = self._fit_features(X, None, self.standardize)
        return self._solve(features, hinge, np.ones(features.shape[0]))

    def _weighted(self, data: Data) -> Data:
        """The rows with the weights that they have in the loss."""
        return data

    def _encode(self, data: Data) -> Any:
        return self._fit_features(data.X, data.weights, self.standardize)

    def _solve(self, X: Any, hinge: ClassPairs | StatedPairs, weights: Floats) -> Self:
        self.C_ = C = self._choose_c(X, hinge, weights)
        shares = weights / weights.sum()
        if not sparse.issparse(X):
            X -= shares @ X  # differences ignore a shift, and centred scores keep their digits
        basis = even_basis(X, shares, C * hinge.count)

        def objective(v: Floats, width: float) -> tuple[float, Floats, float]:
            w = basis @ v
            loss, by_score, slack = hinge(X @ w, width)
            value = w @ w / 2 + C * loss
            # The logarithm makes L-BFGS's stopping rule relative, however small the objective.
            return np.log(value), basis.T @ (w + C * (by_score @ X)) / value, C * slack / value

        start = np.zeros(X.shape[1])
        points, width, self.n_iter_ = descend(self, objective, start, widths=_WIDTHS, ftol=1e-5)
        solutions = [basis @ v for v in points]
        self.coef_ = solutions[-1] if width > 1e-4 else _clear_the_margin(solutions, X, hinge, C)
        return self

    def _choose_c(self, X: Any, hinge: ClassPairs | StatedPairs, weights: Floats) -> float:
        if self.C == "auto":
            return float(weights.sum() / hinge.count)
        if self.C == "svmlight":
            high, low = hinge.sample(_SAMPLED_PAIRS, check_random_state(self.random_state))
            return 1 / (_mean_distance(X, high, low) or 1.0) ** 2
        return check_positive(self.C, "C, unless it is 'auto' or 'svmlight',")


def _clear_the_margin(
    solutions: list[Floats], X: Any, hinge: ClassPairs | StatedPairs, C: float
) -> Floats:
    """Pick, by the exact objective, among the solutions and slightly longer copies of them.

    On separable classes the smoothed optimum leaves pairs just short of the margin, which a
    large C makes costly, and very narrow corners drown in rounding error.
    """
    stretches = [1, *(1 + 10.0 ** -np.arange(3, 8.5, 0.5))]
    candidates = (w * stretch for w in solutions for stretch in stretches)
    return min(candidates, key=lambda w: w @ w / 2 + C * hinge(X @ w, 1e-100).loss)


def _mean_distance(X: Any, high: Ints, low: Ints) -> float:
    chunks = zip(np.array_split(high, 20), np.array_split(low, 20), strict=True)
    return float(np.concatenate([row_norms(X[a] - X[b]) for a, b in chunks]).mean())
