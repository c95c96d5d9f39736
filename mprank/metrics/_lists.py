"""The ranked lists of all queries, concatenated so that no metric has to loop over queries."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mprank._core import Bools, Floats, Ints
from mprank._core.checks import as_vector, check_groups, check_row_order, check_scores
from mprank._core.labels import Labels, encode_labels
from mprank._core.sorting import run_starts, sort_rows

Empty = Literal["zero", "one", "skip", "error"]
Gain = Literal["linear", "exponential"]
_Cutoff = int | Ints | None  # one for all lists, one per list, or none

_VALUE_IF_EMPTY = {"zero": 0.0, "one": 1.0, "skip": np.nan, "error": np.nan}
_MAX_EXPONENT = 960  # sums of gains up to 2**960 do not overflow


class Top(NamedTuple):
    """The first k positions of every list, from the highest score down.

    A block is a run of equal scores. Its size and gain include its rows beyond rank k.
    """

    query: Ints
    rank: Ints  # from 1
    offset: Ints  # within the block, from 0
    block_size: Ints
    block_gain: Floats  # the total gain of the block


class Queries(NamedTuple):
    """Validated input, in the user's row order."""

    codes: np.ndarray
    gains: Floats  # one per class, non-decreasing
    score: np.ndarray
    ids: Ints  # each row's query, from 0
    retrieved: Bools | None
    groups: ArrayLike | None  # as the user gave them
    n_relevant: np.ndarray  # each query's number of rows with a positive gain, retrieved or not

    def top(self, k: float | None) -> Top:
        """Sort all lists at once, and keep the first ``k`` positions of each."""
        n_queries = len(self.n_relevant)
        cutoff = self._check_k(k)
        # Rows that were not retrieved form one extra list, which is ignored.
        ids = self.ids if self.retrieved is None else np.where(self.retrieved, self.ids, n_queries)
        kept = _top_candidates(self.score, ids, n_queries + 1, cutoff)
        ids = ids[kept]
        rows = sort_rows(self.codes[kept], self.score[kept], ids if ids.any() else None)
        lengths = np.bincount(ids, minlength=n_queries)
        query, rank, position = _top_positions(lengths, n_queries, cutoff)
        if not len(rows.tied):
            return _top_without_ties(query, rank, self.gains.take(rows.codes.take(position)))

        block_starts = np.ones(len(ids) + 1, dtype=bool)
        block_starts[rows.tied] = run_starts(rows.block)
        bounds = np.flatnonzero(block_starts)
        block_gains = np.add.reduceat(self.gains.take(rows.codes), bounds[:-1])
        block = np.cumsum(block_starts).take(position) - 1
        end = bounds.take(block + 1)
        return Top(
            query,
            rank,
            offset=end - 1 - position,
            block_size=end - bounds.take(block),
            block_gain=block_gains.take(block),
        )

    def ideal_top(self, k: float | None) -> Top:
        """Like ``top``, for the best possible lists. These hold every row, retrieved or not."""
        n_classes, n_queries = len(self.gains), len(self.n_relevant)
        keys = self.ids * n_classes + self.codes
        if n_queries * n_classes < 2**31:
            keys = keys.astype(np.int32)  # sorts faster
        keys.sort()
        query, rank, position = _top_positions(np.bincount(self.ids), n_queries, self._check_k(k))
        codes = keys.take(position) % n_classes
        return _top_without_ties(query, rank, self.gains.take(codes))

    def sum_by_query(self, top: Top, terms: Floats) -> Floats:
        """Sum one term per position within each query."""
        return np.bincount(top.query, terms, minlength=len(self.n_relevant)).astype(float)

    def cutoffs(self, k: float | None) -> np.ndarray:
        """Return the number of positions that are evaluated: a scalar, or one per list."""
        if k is None:
            return np.bincount(self.ids, self.retrieved)
        return np.asarray(self._check_k(k), dtype=float)

    def aggregate(self, values: Floats, empty: Empty, per_query: bool) -> float | pd.Series:
        """Apply ``empty`` to queries with no relevant row, and return the mean or a Series."""
        if not isinstance(empty, str) or empty not in _VALUE_IF_EMPTY:
            raise ValueError(f"empty must be one of {list(_VALUE_IF_EMPTY)}; got {empty!r}.")
        has_relevant = self.n_relevant > 0
        if empty == "error" and not has_relevant.all():
            name = self._query_names()[~has_relevant].tolist()[0]
            where = "The list" if self.groups is None else f"Query {name!r}"
            raise ValueError(f"{where} has no relevant row. Drop it, or pass empty='zero'.")
        values = np.where(has_relevant, values, _VALUE_IF_EMPTY[empty])
        if per_query:
            return pd.Series(values, index=self._query_names())
        if empty == "skip":
            values = values[has_relevant]
        if not len(values):
            raise ValueError("No row is relevant, so every query was skipped. Pass empty='zero'.")
        # Sorting makes the rounding error of the mean independent of the order of the rows.
        return float(np.sort(values).mean())

    def _check_k(self, k: object) -> _Cutoff:
        """Return an integer ``k`` as it is, and a fraction as that much of each list."""
        if k is None:
            return None
        if isinstance(k, Integral) and not isinstance(k, bool) and int(k) >= 1:
            return int(k)
        if not isinstance(k, Real) or not 0 < float(k) < 1:
            raise ValueError(
                f"k must be a whole number of at least 1, or a fraction below 1; got {k!r}."
            )
        # Allow for rounding before rounding up: 0.07 * 100 is slightly above 7.
        positions = float(k) * self.cutoffs(None) * (1 - 1e-12)
        return np.ceil(positions).astype(np.intp).clip(min=1)

    def _query_names(self) -> pd.Index:
        names = [0] if self.groups is None else pd.unique(as_vector(self.groups, "groups"))
        return pd.Index(names, name="query")


def binary_queries(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike | None,
    classes: ArrayLike | None,
    retrieved: ArrayLike | None,
    relevant_from: object,
) -> Queries:
    """Validate the arguments of a metric for which a row is relevant (gain 1) or not (gain 0)."""
    check_row_order(y_true=y_true, y_score=y_score, groups=groups, retrieved=retrieved)
    labels = encode_labels(y_true, classes, "y_true")
    gains = _relevant_classes(labels, relevant_from).astype(float)
    return _make_queries(labels.codes, gains, y_score, groups, retrieved)


def _relevant_classes(labels: Labels, relevant_from: object) -> Bools:
    if relevant_from is None:
        relevant = _class_grades(labels) > 0
        if relevant.all() and not np.array_equal(labels.classes, [1]):
            raise ValueError(
                f"Every grade in y_true is above 0 (the lowest is {labels.classes[0]}), so every "
                "row would be relevant and any ranking perfect. Pass relevant_from, the lowest "
                f"grade that counts as relevant, as in relevant_from={labels.classes[-1]}."
            )
        return relevant
    if labels.stated:
        order = labels.classes.tolist()
        if relevant_from in order:
            return _class_grades(labels) >= order.index(relevant_from)
    elif isinstance(relevant_from, Real) and np.isfinite(float(relevant_from)):
        return labels.classes >= float(relevant_from)
    raise ValueError(
        f"relevant_from must be the lowest label that counts as relevant; got {relevant_from!r}, "
        f"and the labels start {labels.classes[:8].tolist()}."
    )


def graded_queries(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike | None,
    classes: ArrayLike | None,
    retrieved: ArrayLike | None,
    gain: Gain,
) -> Queries:
    """Validate the arguments of a metric that turns each grade into a gain."""
    if not isinstance(gain, str) or gain not in ("linear", "exponential"):
        raise ValueError(f"gain must be 'linear' or 'exponential'; got {gain!r}.")
    check_row_order(y_true=y_true, y_score=y_score, groups=groups, retrieved=retrieved)
    labels = encode_labels(y_true, classes, "y_true")
    gains = _class_grades(labels)
    if gain == "exponential":
        if gains[-1] > _MAX_EXPONENT:
            raise ValueError(f"2 ** {gains[-1]:g} is too large a gain. Use gain='linear'.")
        gains = np.exp2(gains) - 1
    return _make_queries(labels.codes, gains, y_score, groups, retrieved)


def _class_grades(labels: Labels) -> Floats:
    """Return each class's position in a stated order, or else its value, but at least 0."""
    if labels.stated:
        return np.arange(len(labels.classes), dtype=float)
    return labels.classes.astype(float).clip(min=0)


def _make_queries(
    codes: np.ndarray,
    gains: Floats,
    y_score: ArrayLike,
    groups: ArrayLike | None,
    retrieved: ArrayLike | None,
) -> Queries:
    n_rows = len(codes)
    mask = None
    if retrieved is not None:
        mask = _check_retrieved(retrieved, n_rows)
        raw_scores = as_vector(y_score, "y_score", n_rows)
        if pd.isna(raw_scores).any():
            y_score = np.where(mask, raw_scores, 0)  # rows that were not retrieved need no score
    score = check_scores(y_score, n_rows)
    ids = check_groups(groups, n_rows)
    if ids is None:
        ids = np.zeros(n_rows, dtype=np.intp)
    lowest_relevant = int(np.count_nonzero(gains == 0))
    n_relevant = np.bincount(ids, codes >= lowest_relevant)
    return Queries(codes, gains, score, ids, mask, groups, n_relevant)


def _check_retrieved(retrieved: ArrayLike, n_rows: int) -> Bools:
    mask = as_vector(retrieved, "retrieved", n_rows)
    if mask.dtype == bool:
        return mask
    valid = pd.Series(mask).isin([0, 1, False, True])
    if not valid.all():
        row = int(np.argmin(valid))
        raise ValueError(f"retrieved is {mask.tolist()[row]!r} in row {row}; use True or False.")
    return mask.astype(bool)


def _top_without_ties(query: Ints, rank: Ints, gains: Floats) -> Top:
    offset = np.broadcast_to(0, len(rank))
    block_size = np.broadcast_to(1, len(rank))
    return Top(query, rank, offset, block_size, gains)


def _top_candidates(score: np.ndarray, ids: Ints, n_lists: int, cutoff: _Cutoff) -> Ints | slice:
    """Select the rows that may be among the first k of their list, so that fewer are sorted.

    Split each list into k buckets. Their maxima belong to k different rows, so a row that scores
    below all of these maxima has a rank beyond k.
    """
    k = int(cutoff.max()) if isinstance(cutoff, np.ndarray) else cutoff
    if k is None or 4 * k * n_lists > len(score):
        return slice(None)
    score = score.astype(float, copy=False)
    bucket = np.tile(np.arange(k), len(ids) // k + 1)[: len(ids)]
    maxima = np.full(n_lists * k, -np.inf)
    np.maximum.at(maxima, ids * k + bucket, score)
    thresholds = maxima.reshape(n_lists, k).min(axis=1)
    return np.flatnonzero(score >= thresholds.take(ids))


def _top_positions(lengths: Ints, n_queries: int, cutoff: _Cutoff) -> tuple[Ints, Ints, Ints]:
    """Return the query, rank and position of the last k rows of each list in ascending order."""
    n_kept = lengths[:n_queries]
    if isinstance(cutoff, int):
        cutoff = min(cutoff, int(n_kept.max()))  # a huge k would overflow NumPy's integers
    if cutoff is not None:
        n_kept = n_kept.clip(max=cutoff)
    query = np.repeat(np.arange(n_queries), n_kept)
    rank = np.arange(1, len(query) + 1)
    rank -= (np.cumsum(n_kept) - n_kept).take(query)
    position = np.cumsum(lengths).take(query)
    position -= rank
    return query, rank, position
