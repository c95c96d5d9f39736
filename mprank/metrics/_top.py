"""Measures of the top of a list. Each is the exact mean over the orders of tied rows."""

from __future__ import annotations

from typing import Any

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
    relevant_from: Any = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """Precision at k: the share of the first ``k`` places that hold a relevant row.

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
        How many places to read; by default the whole list. A share below 1, such as 0.05, reads
        that much of each list, rounded up.
    groups : array-like of shape (n_rows,), optional
        One query id a row, in any order. Each query is a list, and all weigh the same.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    relevant_from : label, optional
        The lowest label that counts as relevant. By default every grade above 0 does. It is
        required if that would be all of them, as with ratings from 1 to 5.
    retrieved : array-like of bool of shape (n_rows,), optional
        False for a row that was judged but is not in the list. It takes no place and its score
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
    return queries.report(_ratio(_hits(queries, k), queries.cutoffs(k)), empty, per_query)


def recall_at(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: Any = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """Recall at k: the share of the relevant rows that are in the first ``k`` places.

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
    return queries.report(_ratio(_hits(queries, k), queries.relevant), empty, per_query)


def f1_at(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: Any = None,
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
    values = _ratio(2 * _hits(queries, k), queries.cutoffs(k) + queries.relevant)
    return queries.report(values, empty, per_query)


def average_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: Any = None,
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
    values = _ratio(queries.add_up(top, _expected_precision(top)), queries.relevant)
    return queries.report(values, empty, per_query)


def inverse_rank_sum(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: Any = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """The sum of 1 / rank over all relevant rows in the first ``k`` places.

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
    return queries.report(queries.add_up(top, top.total / top.size / top.rank), empty, per_query)


def reciprocal_rank(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: float | None = None,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    relevant_from: Any = None,
    retrieved: ArrayLike | None = None,
    empty: Empty = "zero",
    per_query: bool = False,
) -> float | pd.Series:
    """One over the rank of the first relevant row, or 0 if the first ``k`` places hold none.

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
    return queries.report(queries.add_up(top, _chance_of_first(top) / top.rank), empty, per_query)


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
    """Discounted cumulative gain: the sum of gain / log(1 + rank) over the first ``k`` places.

    Parameters
    ----------
    y_true, y_score, k, groups, classes, retrieved, empty, per_query
        As in :func:`precision_at`. A grade of 0 or less is not relevant and has no gain.
    gain : {"linear", "exponential"}, default="linear"
        The grade itself, or ``2 ** grade - 1``. For any other gains, pass them as ``y_true``.
    base : float, default=2
        The base of the logarithm. In base 2 the first place is not discounted.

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
    return queries.report(scale * _discounted(queries, queries.top(k)), empty, per_query)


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
    """Normalised DCG: a list's :func:`dcg` over that of the best possible list, both at ``k``.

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
    values = _ratio(_discounted(queries, queries.top(k)), _discounted(queries, queries.ideal(k)))
    return queries.report(values.clip(max=1), empty, per_query)


def _hits(queries: Queries, k: float | None) -> Floats:
    top = queries.top(k)
    # Each block is counted once, at its first place, for the share of it that lies within k.
    places = np.bincount(top.query).take(top.query) - top.rank + 1
    hits = top.total * np.minimum(places, top.size) / top.size
    return queries.add_up(top, hits * (top.offset == 0))


def _discounted(queries: Queries, top: Top) -> Floats:
    """Over the orders of a block, each of its places holds the block's mean gain."""
    return queries.add_up(top, top.total / top.size / np.log2(1 + top.rank))


def _expected_precision(top: Top) -> Floats:
    """Each place's precision if its row is relevant and 0 if not, averaged over tie orders."""
    # In place where possible: on long lists, fresh arrays cost more than the arithmetic.
    whole_blocks = np.zeros(len(top.rank) + 1)
    np.cumsum(top.total * (top.offset == 0), out=whole_blocks[1:])
    hits = whole_blocks[:-1] + 1
    tied = np.flatnonzero(top.offset)
    offset, total, size = top.offset[tied], top.total[tied], top.size[tied]
    # Given a relevant row here, the block's other relevant rows spread over its other places.
    in_block = offset * (total - 1) / (size - 1)
    hits[tied] = hits[tied - offset]
    heads = np.flatnonzero(top.rank == 1)
    hits -= np.repeat(whole_blocks[heads], np.diff(heads, append=len(hits)))  # earlier lists
    hits[tied] += in_block
    hits *= top.total
    hits /= top.size
    hits /= top.rank
    return hits


def _chance_of_first(top: Top) -> Floats:
    """The chance, over the orders of ties, that each place holds the first relevant row."""
    hit = np.minimum(top.total / (top.size - top.offset), 1)  # given no hit so far
    no_hit_yet = pd.Series(1 - hit).groupby(top.query).cumprod().to_numpy()
    return hit * np.where(top.rank == 1, 1, np.roll(no_hit_yet, 1))


def _ratio(part: Floats, whole: Any) -> Floats:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)


def _check_base(base: float) -> float:
    if check_positive(base, "base") <= 1:
        raise ValueError(f"base must be above 1; got {base!r}.")
    return float(base)
