"""Metrics for the top of a list. Each is the exact mean over all orders of tied rows."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mprank._core import Floats
from mprank._core.checks import check_positive
from mprank.metrics._lists import Empty, Gain, Queries, Top, binary_queries, graded_queries


def precision_at(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: object = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """Precision at k: the fraction of the first ``k`` positions that hold a relevant row.

    Tied rows give the mean over their orders, so the order of the rows never matters. A list
    shorter than ``k`` is still divided by ``k``, as in trec_eval.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Grades of relevance. A number is its own grade. With ``classes`` or an ordered
        Categorical the grade is the position in that order, from 0.
    y_score : array-like of shape (n_rows,)
        The highest score is at the top of the list.
    k : int or float, optional
        The number of positions to evaluate; by default the whole list. A fraction below 1, such as
        0.05, takes that much of each list, rounded up.
    groups : array-like of shape (n_rows,), optional
        One query id per row, in any order. Each query is a list, and all have equal weight.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    relevant_from : label, optional
        The lowest label that counts as relevant. By default every grade above 0 does. It is
        required if that would be all of them, as with ratings from 1 to 5.
    retrieved : array-like of bool of shape (n_rows,), optional
        False for a row that was judged but is not in the list. It has no rank and its score
        may be NaN, but it counts among the relevant rows of its query.
    empty : {"zero", "one", "skip", "error"}, default="zero"
        What a query with no relevant row counts as: 0 (as in scikit-learn), 1, nothing, or a
        ``ValueError``.
    per_query : bool, default=False
        Return each query's value in place of their mean. A skipped query has NaN.

    Returns
    -------
    float or Series

    References
    ----------
    McSherry and Najork (2008). Computing information retrieval performance measures efficiently in
    the presence of tied scores. ECIR, 414-421.

    Examples
    --------
    >>> from mprank.metrics import precision_at
    >>> precision_at([1, 0, 1, 1, 0], [5, 4, 3, 2, 1], k=4)
    0.75
    >>> precision_at([1, 0, 1, 0], [2, 1, 3, 3], k=1, groups=list("aabb"), per_query=True).to_dict()
    {'a': 1.0, 'b': 0.5}
    """
    queries = binary_queries(y_true, y_score, groups, classes, retrieved, relevant_from)
    values = _safe_divide(_expected_hits(queries, k), queries.cutoffs(k))
    return queries.aggregate(values, empty, per_query)


def recall_at(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: object = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """Recall at k: the fraction of the relevant rows that are in the first ``k`` positions.

    Parameters
    ----------
    y_true, y_score, k, groups, classes, relevant_from, retrieved, empty, per_query
        As in :func:`precision_at`.

    Returns
    -------
    float or Series

    References
    ----------
    McSherry and Najork (2008). Computing information retrieval performance measures efficiently in
    the presence of tied scores. ECIR, 414-421.

    Examples
    --------
    >>> import numpy as np
    >>> from mprank.metrics import recall_at
    >>> recall_at([1, 0, 1], [3, 2, 1], k=2)
    0.5
    >>> recall_at([1, 0, 1, 1, 1, 0, 0, 0], range(8, 0, -1), k=0.25)  # the top quarter
    0.25
    >>> recall_at([1, 0, 1], [3, 2, np.nan], retrieved=[True, True, False])
    0.5
    """
    queries = binary_queries(y_true, y_score, groups, classes, retrieved, relevant_from)
    values = _safe_divide(_expected_hits(queries, k), queries.n_relevant)
    return queries.aggregate(values, empty, per_query)


def f1_at(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: object = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """F1 at k: the harmonic mean of precision and recall at ``k``, taken within each query.

    Parameters
    ----------
    y_true, y_score, k, groups, classes, relevant_from, retrieved, empty, per_query
        As in :func:`precision_at`.

    Returns
    -------
    float or Series

    References
    ----------
    McSherry and Najork (2008). Computing information retrieval performance measures efficiently in
    the presence of tied scores. ECIR, 414-421.

    Examples
    --------
    >>> from mprank.metrics import f1_at
    >>> f1_at([1, 0, 1, 0], [4, 3, 2, 1], k=3)
    0.8
    """
    queries = binary_queries(y_true, y_score, groups, classes, retrieved, relevant_from)
    values = _safe_divide(2 * _expected_hits(queries, k), queries.cutoffs(k) + queries.n_relevant)
    return queries.aggregate(values, empty, per_query)


def average_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: object = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """Average precision: the mean, over the relevant rows, of the precision at their ranks.

    A relevant row that is past rank ``k`` or was not retrieved counts as 0, as in trec_eval.
    With ``groups`` the result is the mean average precision (MAP). Without ties it equals
    scikit-learn's ``average_precision_score``, which does not average over the orders of a tie.

    Parameters
    ----------
    y_true, y_score, k, groups, classes, relevant_from, retrieved, empty, per_query
        As in :func:`precision_at`.

    Returns
    -------
    float or Series

    References
    ----------
    McSherry and Najork (2008). Computing information retrieval performance measures efficiently in
    the presence of tied scores. ECIR, 414-421.

    Examples
    --------
    >>> from mprank.metrics import average_precision
    >>> round(average_precision([1, 0, 1, 1, 0, 0, 1, 0, 0], range(9, 0, -1)), 6)
    0.747024
    """
    queries = binary_queries(y_true, y_score, groups, classes, retrieved, relevant_from)
    top = queries.top(k)
    values = _safe_divide(queries.sum_by_query(top, _expected_precision(top)), queries.n_relevant)
    return queries.aggregate(values, empty, per_query)


def inverse_rank_sum(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: object = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """The sum of 1 / rank over all relevant rows in the first ``k`` positions.

    Some texts call this the mean inverse rank. It can exceed 1, and is not
    :func:`reciprocal_rank`, which stops at the first relevant row.

    Parameters
    ----------
    y_true, y_score, k, groups, classes, relevant_from, retrieved, empty, per_query
        As in :func:`precision_at`.

    Returns
    -------
    float or Series

    Examples
    --------
    >>> from mprank.metrics import inverse_rank_sum
    >>> inverse_rank_sum([1, 0, 0, 1], [4, 3, 2, 1])
    1.25
    """
    queries = binary_queries(y_true, y_score, groups, classes, retrieved, relevant_from)
    top = queries.top(k)
    values = queries.sum_by_query(top, top.block_gain / top.block_size / top.rank)
    return queries.aggregate(values, empty, per_query)


def reciprocal_rank(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: object = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """One over the rank of the first relevant row, or 0 if it is beyond rank ``k``.

    With ``groups`` the result is the mean reciprocal rank (MRR).

    Parameters
    ----------
    y_true, y_score, k, groups, classes, relevant_from, retrieved, empty, per_query
        As in :func:`precision_at`.

    Returns
    -------
    float or Series

    References
    ----------
    McSherry and Najork (2008). Computing information retrieval performance measures efficiently in
    the presence of tied scores. ECIR, 414-421.

    Examples
    --------
    >>> from mprank.metrics import reciprocal_rank
    >>> reciprocal_rank([0, 1, 1], [3, 2, 1])
    0.5
    """
    queries = binary_queries(y_true, y_score, groups, classes, retrieved, relevant_from)
    top = queries.top(k)
    values = queries.sum_by_query(top, _first_hit_probability(top) / top.rank)
    return queries.aggregate(values, empty, per_query)


def dcg(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    gain: Gain = "linear",
    base: float = 2,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """Discounted cumulative gain: the sum of gain / log(1 + rank) over the first ``k`` positions.

    Parameters
    ----------
    y_true, y_score, k, groups, classes, retrieved, empty, per_query
        As in :func:`precision_at`. A grade of 0 or less is not relevant and has no gain.
    gain : {"linear", "exponential"}, default="linear"
        The grade itself, or ``2 ** grade - 1``. For any other gains, pass them as ``y_true``.
    base : float, default=2
        The base of the logarithm. In base 2 the first position is not discounted.

    Returns
    -------
    float or Series

    References
    ----------
    Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques. ACM
    Transactions on Information Systems 20(4), 422-446.

    McSherry and Najork (2008). Computing information retrieval performance measures efficiently in
    the presence of tied scores. ECIR, 414-421.

    Examples
    --------
    >>> from mprank.metrics import dcg
    >>> dcg([1, 0, 2], [3, 2, 1])
    2.0
    >>> dcg([1, 0, 2], [3, 2, 1], gain="exponential")
    2.5
    """
    scale = np.log2(_check_base(base))
    queries = graded_queries(y_true, y_score, groups, classes, retrieved, gain)
    values = scale * _discounted_gain(queries, queries.top(k))
    return queries.aggregate(values, empty, per_query)


def ndcg(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    gain: Gain = "linear",
    base: float = 2,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """Normalised DCG: a list's :func:`dcg` divided by that of the best possible list, at ``k``.

    The best list is made of all the query's rows, whether retrieved or not.

    Parameters
    ----------
    y_true, y_score, k, groups, classes, gain, base, retrieved, empty, per_query
        As in :func:`dcg`. The base cancels, so every base gives the same result.

    Returns
    -------
    float or Series

    References
    ----------
    Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques. ACM
    Transactions on Information Systems 20(4), 422-446.

    McSherry and Najork (2008). Computing information retrieval performance measures efficiently in
    the presence of tied scores. ECIR, 414-421.

    Examples
    --------
    >>> from mprank.metrics import ndcg
    >>> round(ndcg([1, 3, 0], [3, 2, 1]), 5)
    0.79671
    >>> ndcg([1, 0, 0, 0], [2, 1, 2, 1], groups=["a", "a", "b", "b"], empty="skip")
    1.0
    """
    _check_base(base)
    queries = graded_queries(y_true, y_score, groups, classes, retrieved, gain)
    actual = _discounted_gain(queries, queries.top(k))
    ideal = _discounted_gain(queries, queries.ideal_top(k))
    values = _safe_divide(actual, ideal).clip(max=1)
    return queries.aggregate(values, empty, per_query)


def _expected_hits(queries: Queries, k: float | None) -> Floats:
    """Return each query's expected number of relevant rows in the first k positions."""
    top = queries.top(k)
    # Each block is counted once, at its first position, for the part of it that lies within k.
    positions_left = np.bincount(top.query).take(top.query) - top.rank + 1
    hits = top.block_gain * np.minimum(positions_left, top.block_size) / top.block_size
    return queries.sum_by_query(top, hits * (top.offset == 0))


def _discounted_gain(queries: Queries, top: Top) -> Floats:
    """Return each query's DCG. The expected gain of a position is the mean gain of its block."""
    mean_gain = top.block_gain / top.block_size
    return queries.sum_by_query(top, mean_gain / np.log2(1 + top.rank))


def _expected_precision(top: Top) -> Floats:
    """Return each position's precision if its row is relevant and 0 if not, averaged over ties."""
    # Operations are in place where possible: on long lists, allocation costs more than arithmetic.
    cumulative_gain = np.zeros(len(top.rank) + 1)
    np.cumsum(top.block_gain * (top.offset == 0), out=cumulative_gain[1:])

    # Given that a row is relevant, the hits are the row itself and those in earlier blocks ...
    hits = cumulative_gain[:-1] + 1
    tied = np.flatnonzero(top.offset)
    hits[tied] = hits[tied - top.offset[tied]]
    # ... of the same list ...
    list_starts = np.flatnonzero(top.rank == 1)
    hits -= np.repeat(cumulative_gain[list_starts], np.diff(list_starts, append=len(hits)))
    # ... and the expected number of its block's other relevant rows that come before it.
    hits[tied] += top.offset[tied] * (top.block_gain[tied] - 1) / (top.block_size[tied] - 1)

    # Multiply by the probability that the row is relevant.
    hits *= top.block_gain
    hits /= top.block_size
    hits /= top.rank
    return hits


def _first_hit_probability(top: Top) -> Floats:
    """Return the probability, over tie orders, that each position has the first relevant row."""
    hit = np.minimum(top.block_gain / (top.block_size - top.offset), 1)  # given no earlier hit
    no_hit_so_far = pd.Series(1 - hit).groupby(top.query).cumprod().to_numpy()
    no_earlier_hit = np.where(top.rank == 1, 1, np.roll(no_hit_so_far, 1))
    return hit * no_earlier_hit


def _safe_divide(numerator: Floats, denominator: np.ndarray) -> Floats:
    """Divide, with 0 where the denominator is 0."""
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0)


def _check_base(base: float) -> float:
    if check_positive(base, "base") <= 1:
        raise ValueError(f"base must be above 1; got {base!r}.")
    return float(base)
