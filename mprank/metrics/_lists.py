"""Ranked lists, one a query, laid end to end so that no measure loops over the queries."""

from __future__ import annotations

from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mprank._core import Floats, Ints
from mprank._core.checks import (
    as_vector,
    check_count,
    check_groups,
    check_row_order,
    check_scores,
)
from mprank._core.labels import Labels, encode_labels
from mprank._core.sorting import run_starts, sort_rows

Empty = Literal["zero", "one", "skip", "error"]
Gain = Literal["linear", "exponential"]
_IF_EMPTY = {"zero": 0.0, "one": 1.0, "skip": np.nan, "error": np.nan}


class Top(NamedTuple):
    """The first k positions of every list, each list from its top down.

    A block is a run of equal scores. Its figures cover all its rows, also those past rank k.
    """

    query: Ints
    rank: Ints  # from 1
    offset: Ints  # within the block, from 0
    size: Ints  # of the block
    total: Floats  # the block's gain


class Queries(NamedTuple):
    """Checked input, in the user's row order."""

    codes: NDArray[Any]
    gains: Floats  # one a class, never falling
    score: NDArray[Any]
    ids: Ints  # each row's query, from 0
    retrieved: NDArray[np.bool_] | None
    groups: Any  # as the user gave them
    relevant: NDArray[Any]  # each query's number of rows with any gain, retrieved or not

    def top(self, k: float | None) -> Top:
        """Sort all lists at once, and keep the first ``k`` positions of each."""
        n_queries, places = len(self.relevant), self._places(k)
        # Rows that were not retrieved make up one more list, which is never read.
        ids = self.ids if self.retrieved is None else np.where(self.retrieved, self.ids, n_queries)
        kept = _contenders(self.score, ids, n_queries + 1, places)
        ids = ids[kept]
        rows = sort_rows(self.codes[kept], self.score[kept], ids if ids.any() else None)
        query, rank, position = _heads(np.bincount(ids, minlength=n_queries), n_queries, places)
        if not len(rows.tied):
            return _untied(query, rank, self.gains.take(rows.codes.take(position)))
        starts = np.ones(len(ids) + 1, dtype=bool)
        starts[rows.tied] = run_starts(rows.block)
        bounds = np.flatnonzero(starts)
        block = np.cumsum(starts).take(position) - 1
        end = bounds.take(block + 1)
        total = np.add.reduceat(self.gains.take(rows.codes), bounds[:-1]).take(block)
        return Top(query, rank, end - 1 - position, end - bounds.take(block), total)

    def ideal(self, k: float | None) -> Top:
        """The same for the best possible lists, which hold every row, retrieved or not."""
        n_classes, n_queries = len(self.gains), len(self.relevant)
        keys = self.ids * n_classes + self.codes
        keys = np.sort(keys.astype(np.int32) if n_queries * n_classes < 2**31 else keys)
        query, rank, position = _heads(np.bincount(self.ids), n_queries, self._places(k))
        return _untied(query, rank, self.gains.take(keys.take(position) % n_classes))

    def add_up(self, top: Top, terms: Floats) -> Floats:
        """Sum one term a position within each query."""
        return np.bincount(top.query, terms, minlength=len(self.relevant)).astype(float)

    def cutoffs(self, k: float | None) -> Any:
        """How many places of each list are read."""
        return np.bincount(self.ids, self.retrieved) if k is None else 1.0 * self._places(k)

    def _places(self, k: float | None) -> Any:
        """``k`` as it is, or for a share, that of each list's length, rounded up."""
        if k is None:
            return None
        if not isinstance(k, Real) or not 0 < k < 1:
            try:
                return check_count(k, "k")
            except ValueError:
                raise ValueError(
                    f"k must be a whole number of at least 1, or a share below 1; got {k!r}."
                ) from None
        # 0.07 * 100 is a hair above 7.
        return np.ceil(float(k) * self.cutoffs(None) * (1 - 1e-12)).astype(np.intp).clip(min=1)

    def report(self, values: Floats, empty: Empty, per_query: bool) -> float | pd.Series:
        """Apply the policy for queries with nothing relevant, then average or label."""
        if not isinstance(empty, str) or empty not in _IF_EMPTY:
            raise ValueError(f"empty must be one of {list(_IF_EMPTY)}; got {empty!r}.")
        judged = self.relevant > 0
        if empty == "error" and not judged.all():
            name = self._names()[~judged].tolist()[0]
            where = "The list" if self.groups is None else f"Query {name!r}"
            raise ValueError(f"{where} has no relevant row. Drop it, or pass empty='zero'.")
        values = np.where(judged, values, _IF_EMPTY[empty])
        if per_query:
            return pd.Series(values, index=self._names())
        if empty == "skip":
            values = values[judged]
        if not len(values):
            raise ValueError("No row is relevant, so every query was skipped. Pass empty='zero'.")
        return float(np.sort(values).mean())  # sorted, so that even rounding ignores row order

    def _names(self) -> pd.Index:
        names = [0] if self.groups is None else pd.unique(as_vector(self.groups, "groups"))
        return pd.Index(names, name="query")


def binary_queries(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike | None,
    classes: ArrayLike | None,
    retrieved: ArrayLike | None,
    relevant_from: Any,
) -> Queries:
    """Check the arguments of a measure for which a row is relevant (gain 1) or not (gain 0)."""
    check_row_order(y_true=y_true, y_score=y_score, groups=groups, retrieved=retrieved)
    labels = encode_labels(y_true, classes, "y_true")
    if relevant_from is None:
        relevant = _grades(labels) > 0
        if relevant.all() and not np.array_equal(labels.classes, [1]):
            raise ValueError(
                f"Every grade in y_true is above 0 (the lowest is {labels.classes[0]}), so every "
                "row would be relevant and any ranking perfect. Pass relevant_from, the lowest "
                f"grade that counts as relevant, as in relevant_from={labels.classes[-1]}."
            )
    elif labels.stated and relevant_from in (order := labels.classes.tolist()):
        relevant = _grades(labels) >= order.index(relevant_from)
    elif (
        not labels.stated and isinstance(relevant_from, Real) and np.isfinite(float(relevant_from))
    ):
        relevant = labels.classes >= float(relevant_from)
    else:
        raise ValueError(
            f"relevant_from must be the lowest label that counts as relevant; got "
            f"{relevant_from!r}, and the labels start {labels.classes[:8].tolist()}."
        )
    return _queries(labels.codes, relevant.astype(float), y_score, groups, retrieved)


def graded_queries(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike | None,
    classes: ArrayLike | None,
    retrieved: ArrayLike | None,
    gain: Gain,
) -> Queries:
    """Check the arguments of a measure that turns each grade into a gain."""
    if not isinstance(gain, str) or gain not in ("linear", "exponential"):
        raise ValueError(f"gain must be 'linear' or 'exponential'; got {gain!r}.")
    check_row_order(y_true=y_true, y_score=y_score, groups=groups, retrieved=retrieved)
    labels = encode_labels(y_true, classes, "y_true")
    gains = _grades(labels)
    if gain == "exponential":
        if gains[-1] > 960:  # leaves room to add them up
            raise ValueError(f"2 ** {gains[-1]:g} is too large a gain. Use gain='linear'.")
        gains = np.exp2(gains) - 1
    return _queries(labels.codes, gains, y_score, groups, retrieved)


def _grades(labels: Labels) -> Floats:
    """A number is its own grade, and a class in a stated order has its position."""
    if labels.stated:
        return np.arange(len(labels.classes), dtype=float)
    return labels.classes.astype(float).clip(min=0)


def _queries(
    codes: NDArray[Any],
    gains: Floats,
    y_score: ArrayLike,
    groups: ArrayLike | None,
    retrieved: ArrayLike | None,
) -> Queries:
    n_rows = len(codes)
    mask = None if retrieved is None else _check_retrieved(retrieved, n_rows)
    if mask is not None and pd.isna(raw := as_vector(y_score, "y_score", n_rows)).any():
        y_score = np.where(mask, raw, 0)
    score = check_scores(y_score, n_rows)
    ids = check_groups(groups, n_rows)
    if ids is None:
        ids = np.zeros(n_rows, dtype=np.intp)
    relevant = np.bincount(ids, codes >= int(np.count_nonzero(gains == 0)))
    return Queries(codes, gains, score, ids, mask, groups, relevant)


def _check_retrieved(retrieved: ArrayLike, n_rows: int) -> NDArray[np.bool_]:
    mask = as_vector(retrieved, "retrieved", n_rows)
    if mask.dtype != bool and not (valid := pd.Series(mask).isin([0, 1, False, True])).all():
        row = int(np.argmin(valid))
        raise ValueError(f"retrieved is {mask.tolist()[row]!r} in row {row}; use True or False.")
    return mask.astype(bool)


def _untied(query: Ints, rank: Ints, gains: Floats) -> Top:
    """Every block is one row."""
    return Top(query, rank, np.broadcast_to(0, len(rank)), np.broadcast_to(1, len(rank)), gains)


def _contenders(score: NDArray[Any], ids: Ints, n_lists: int, places: Any) -> Any:
    """Index the rows that may reach the first ``k`` places, so that the rest need no sorting.

    Deal each list into k piles. The piles' best rows are k different rows, so any row that
    scores below all of them is past rank k.
    """
    k = int(places.max()) if isinstance(places, np.ndarray) else places
    if k is None or 4 * k * n_lists > len(score):
        return slice(None)
    score = score.astype(float, copy=False)
    pile = np.tile(np.arange(k), len(ids) // k + 1)[: len(ids)]
    best = np.full(n_lists * k, -np.inf)
    np.maximum.at(best, ids * k + pile, score)
    return np.flatnonzero(score >= best.reshape(n_lists, k).min(axis=1).take(ids))


def _heads(lengths: Ints, n_queries: int, k: Any) -> tuple[Ints, Ints, Ints]:
    """The query, rank and position of the last ``k`` rows of lists that are sorted upwards."""
    kept = lengths[:n_queries]
    if k is not None:
        kept = kept.clip(max=k if np.ndim(k) else min(k, kept.max()))
    query = np.repeat(np.arange(n_queries), kept)
    rank, position = np.arange(1, len(query) + 1), np.cumsum(lengths).take(query)
    rank -= (np.cumsum(kept) - kept).take(query)
    position -= rank
    return query, rank, position
