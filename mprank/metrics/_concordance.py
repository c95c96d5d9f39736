"""Metrics that count pairs: AUC, C, Somers' D, U, W, pairwise AUCs and the misranking loss."""

from __future__ import annotations

from itertools import pairwise
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mprank._core import Floats, Ints
from mprank._core.checks import check_groups, check_pairs, check_scores, check_weights
from mprank._core.counting import count_by_group, count_concordant, count_in_table, count_pairs
from mprank._core.labels import Sample, check_sample
from mprank._core.sorting import sort_rows, sort_scores, stable_order

MAX_CLASSES = 5_000  # in pairwise_auc, whose table then takes 200 MB


def auc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The area under the ROC curve (AUC): the fraction of (low, high) pairs in the right order.

    A tie counts one half. A reversed ranking scores 0 and is never flipped.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Labels of exactly two classes. The higher class is the positive one.
    y_score : array-like of shape (n_rows,)
        A higher score means a higher class.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    sample_weight : array-like of shape (n_rows,), optional
        Acts like repeating rows.

    Returns
    -------
    float

    Raises
    ------
    ValueError
        If ``y_true`` does not hold exactly two classes, or a label or score is missing.

    References
    ----------
    Hanley and McNeil (1982). The meaning and use of the area under a receiver operating
    characteristic (ROC) curve. Radiology 143(1), 29-36.

    Examples
    --------
    >>> from mprank.metrics import auc
    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    sample = check_sample(y_true, y_score, classes, sample_weight)
    n_classes = np.count_nonzero(sample.sizes)
    if n_classes > 2:
        raise ValueError(
            f"auc needs two classes and y_true has {n_classes}. Use c_index or u_index."
        )
    return _concordance(sample)


def c_index(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> float:
    """The concordance index C: the fraction of pairs of different classes in the right order.

    A tie counts one half, so the chance level is 0.5. A reversed ranking scores 0. Takes
    O(n log n) time and O(n) memory for any number of classes. It is Harrell's C without censoring.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        Ordered labels.
    y_score : array-like of shape (n_rows,)
        A higher score means a higher class.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    sample_weight : array-like of shape (n_rows,), optional
        Acts like repeating rows.
    groups : array-like of shape (n_rows,), optional
        One query id per row, in any order. Only pairs within a group count, all equally,
        so a group's weight is its number of pairs.

    Returns
    -------
    float

    Raises
    ------
    ValueError
        If no two rows of different classes can be compared, or a label or score is missing.

    References
    ----------
    Harrell, Califf, Pryor, Lee and Rosati (1982). Evaluating the yield of medical tests. JAMA
    247(18), 2543-2546.

    Fürnkranz, Hüllermeier and Vanderlooy (2009). Binary decomposition methods for multipartite
    ranking. ECML PKDD, eq. 2.

    Examples
    --------
    >>> from mprank.metrics import c_index
    >>> c_index([0, 0, 1, 2], [1, 2, 2, 3])
    0.9
    >>> c_index(["low", "high", "mid"], [1, 3, 2], classes=["low", "mid", "high"])
    1.0
    >>> c_index([0, 1, 1, 2], [3, 4, 1, 2], groups=["a", "a", "b", "b"])
    1.0
    """
    sample = check_sample(y_true, y_score, classes, sample_weight, groups=groups)
    return _concordance(sample, check_groups(groups, len(sample.codes)))


def somers_d(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> float:
    """Somers' D: the fraction of concordant pairs minus the fraction of discordant pairs.

    It is 2C - 1, so it runs from -1 to 1 and the chance level is 0. Only pairs of different classes
    count, and a pair whose scores tie counts only in the denominator. With two classes it is the
    Gini coefficient, or accuracy ratio, of credit scoring. Takes O(n log n) time.

    D is not symmetric. This is D of the score given the class, which is also what
    ``scipy.stats.somersd(y_true, y_score)`` gives.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight, groups
        As in :func:`c_index`.

    Returns
    -------
    float
        For its interval, double each end of :func:`mprank.stats.c_index_interval` and subtract 1.

    References
    ----------
    Somers (1962). A new asymmetric measure of association for ordinal variables. American
    Sociological Review 27(6), 799-811.

    Examples
    --------
    >>> from mprank.metrics import somers_d
    >>> somers_d([0, 0, 1, 2], [1, 2, 2, 3])
    0.8
    >>> somers_d(["low", "high", "mid"], [3, 1, 2], classes=["low", "mid", "high"])
    -1.0
    """
    c = c_index(y_true, y_score, classes=classes, sample_weight=sample_weight, groups=groups)
    return 2 * c - 1


def u_index(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The U-index, or mean pairwise AUC: every pair of classes counts the same.

    A tie counts one half. If a stated class has no row, the mean is over the pairs of classes
    that are present, with a warning. Hand and Till's M is the same mean for one probability per
    class; U evaluates a single score, and depends on the order of the classes.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`c_index`.

    Returns
    -------
    float

    References
    ----------
    Hand and Till (2001). A simple generalisation of the area under the ROC curve for multiple class
    classification problems. Machine Learning 45(2), 171-186.

    Fürnkranz, Hüllermeier and Vanderlooy (2009). Binary decomposition methods for multipartite
    ranking. ECML PKDD, eq. 3.

    Examples
    --------
    >>> from mprank.metrics import u_index
    >>> round(u_index([0, 0, 1, 2], [1, 2, 2, 3]), 4)
    0.9167
    """
    sample = check_sample(y_true, y_score, classes, sample_weight)
    sample.warn_if_absent("U is the mean over the pairs of classes that are present")
    # U is C once every class has the same total weight.
    balanced = sample._replace(weights=sample.shares(), sizes=np.sign(sample.sizes))
    return _concordance(balanced)


def w_index(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The W-index: the fraction of tuples, one row per class, whose scores increase strictly.

    It is the volume under the ROC surface (VUS), for any number of classes. A tie counts as an
    error, and the chance level is 1/m! for m classes. If a stated class has no row there is no
    tuple: the result is NaN, with a warning.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`c_index`.

    Returns
    -------
    float

    References
    ----------
    Waegeman, De Baets and Boullart (2008). ROC analysis in ordinal regression learning. Pattern
    Recognition Letters 29(1), 1-9.

    Waegeman, De Baets and Boullart (2008). On the scalability of ordered multi-class ROC analysis.
    Computational Statistics & Data Analysis 52(7), 3371-3388.

    Examples
    --------
    >>> from mprank.metrics import w_index
    >>> w_index([0, 0, 1, 2], [1, 2, 2, 3])
    0.5
    """
    sample = check_sample(y_true, y_score, classes, sample_weight)
    if sample.absent:
        sample.warn_if_absent("W is undefined, so the result is NaN")
        return float("nan")
    ranks, shares, bounds = _sort_by_class(sample)
    return _rising_tuple_fraction(ranks, shares, bounds)


def pairwise_auc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> pd.DataFrame:
    """The AUC of every pair of classes.

    Takes one sort and then one pass over the rows for each class. Memory is O(n) besides the
    table itself, which is limited to 5,000 classes.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`c_index`.

    Returns
    -------
    DataFrame of shape (n_classes, n_classes)
        The probability that a row of the column's class outscores one of the index's class, ties
        counting half. So the AUCs that U averages are above the diagonal, their complements
        below it and 0.5 on it. A stated class with no row gives NaN, with a warning.

    References
    ----------
    Fürnkranz, Hüllermeier and Vanderlooy (2009). Binary decomposition methods for multipartite
    ranking. ECML PKDD, eq. 3.

    Examples
    --------
    >>> from mprank.metrics import pairwise_auc
    >>> pairwise_auc([0, 0, 1, 2], [1, 2, 2, 3])
          0     1    2
    0  0.50  0.75  1.0
    1  0.25  0.50  1.0
    2  0.00  0.00  0.5
    """
    sample = check_sample(y_true, y_score, classes, sample_weight)
    if len(sample.classes) > MAX_CLASSES:
        raise ValueError(
            f"y_true has {len(sample.classes):,} classes, and a table of their pairs takes at most "
            f"{MAX_CLASSES:,}. Bin it with mprank.datasets.equal_frequency, or use c_index."
        )
    sample.warn_if_absent("their AUCs are NaN")
    ranks, shares, bounds = _sort_by_class(sample)
    n_classes = len(sample.classes)
    n_ranks = int(ranks.max()) + 1
    with_weight = np.flatnonzero(sample.sizes)
    with_rows = np.flatnonzero(np.diff(bounds))
    table = np.full((n_classes, n_classes), np.nan)
    for low in with_weight:
        rows = slice(bounds[low], bounds[low + 1])
        share_at_rank = np.bincount(ranks[rows], shares[rows], minlength=n_ranks)
        share_below = np.cumsum(share_at_rank) - share_at_rank / 2
        table[low, with_rows] = np.add.reduceat(shares * share_below.take(ranks), bounds[with_rows])
    table[:, sample.sizes == 0] = np.nan
    table[with_weight, with_weight] = 0.5
    table.clip(0, 1, out=table)
    return pd.DataFrame(table, index=sample.classes, columns=sample.classes, copy=False)


def misranking_loss(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    tie_cost: float = 1.0,
    normalize: bool = False,
) -> float:
    """The number of pairs in which the row of the higher class does not score higher.

    With ``tie_cost=0.5``, or without ties, the loss of two classes is the number of pairs times
    1 - AUC, which is the Mann-Whitney statistic of the lower class. With more classes the C-index
    takes the place of the AUC. Takes O(n log n) time.

    Parameters
    ----------
    y_true, y_score, groups, classes, sample_weight
        As in :func:`c_index`.
    tie_cost : float, default=1.0
        What a tied pair costs, from 0 to 1. By default it is a full error.
    normalize : bool, default=False
        Divide by the number of pairs.

    Returns
    -------
    float

    See Also
    --------
    preference_loss : The same loss for any set of pairs.

    References
    ----------
    Freund, Iyer, Schapire and Singer (2003). An efficient boosting algorithm for combining
    preferences. Journal of Machine Learning Research 4, 933-969.

    Examples
    --------
    >>> from mprank.metrics import misranking_loss
    >>> misranking_loss([0, 0, 1, 1], [1, 3, 2, 3])
    2.0
    >>> misranking_loss([0, 0, 1, 1], [1, 3, 2, 3], tie_cost=0.5, normalize=True)
    0.375
    """
    _check_tie_cost(tie_cost)
    sample = check_sample(y_true, y_score, classes, sample_weight, groups=groups)
    n_rows = len(sample.codes)
    ids = check_groups(groups, n_rows)
    weights = np.ones(n_rows) if sample.weights is None else sample.weights
    if normalize:
        weights = weights / weights.max()  # keeps products of weights in range
    # A misranked pair is one that is concordant once the classes are reversed.
    reversed_codes = len(sample.classes) - 1 - sample.codes
    misranked, pairs = count_by_group(reversed_codes, sample.score, weights, ids, tie_cost)
    loss = np.clip(misranked.sum(), 0, pairs.sum())
    return float(loss / pairs.sum() if normalize else loss)


def preference_loss(
    pairs: ArrayLike,
    y_score: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    tie_cost: float = 1.0,
    normalize: bool = False,
) -> float:
    """The misranking loss of stated preferences: how many of them the scores violate.

    Parameters
    ----------
    pairs : array-like of shape (n_pairs, 2)
        Positions in ``y_score``: (preferred row, other row). A repeated pair counts each time.
        Cycles are allowed, and no scores can satisfy all pairs of a cycle.
    y_score : array-like of shape (n_rows,)
        A higher score means more preferred.
    sample_weight : array-like of shape (n_pairs,), optional
        Acts like repeating pairs.
    tie_cost, normalize
        As in :func:`misranking_loss`.

    Returns
    -------
    float

    References
    ----------
    Freund, Iyer, Schapire and Singer (2003). An efficient boosting algorithm for combining
    preferences. Journal of Machine Learning Research 4, 933-969.

    Examples
    --------
    >>> from mprank.metrics import preference_loss
    >>> preference_loss([(0, 1), (1, 2), (2, 0)], [3, 2, 1])
    1.0
    """
    _check_tie_cost(tie_cost)
    score = check_scores(y_score, None)
    rows = check_pairs(pairs, len(score))
    preferred, other = score[rows].T
    weights = check_weights(sample_weight, len(preferred))
    cost = (preferred < other) + float(tie_cost) * (preferred == other)
    if normalize:
        return float(np.average(cost, weights=weights))
    return float(cost.sum() if weights is None else cost @ weights)


def _check_tie_cost(tie_cost: float) -> None:
    if not isinstance(tie_cost, Real) or not 0 <= tie_cost <= 1:
        raise ValueError(f"tie_cost must be a number from 0 to 1, such as 0.5; got {tie_cost!r}.")


def _concordance(sample: Sample, groups: Ints | None = None) -> float:
    """Compute C with the fastest counter that applies."""
    codes, _, score, weights, sizes = sample
    if weights is not None:
        # Rescale to keep products of weights in range. Dividing by a power of two is exact.
        scale = 2.0 ** np.floor(np.log2(weights.max()))
        weights = weights / scale
        sizes = sizes / scale
    if groups is None:
        concordant = count_in_table(codes, score, weights, len(sizes))
        if concordant is None and weights is None:
            concordant = count_concordant(sort_rows(codes, score), sizes)
        if concordant is not None:
            return _clip_fraction(np.divide(concordant, count_pairs(sizes)))
    if weights is None:
        weights = np.ones(len(codes))
    concordant_by_group, pairs = count_by_group(codes, score, weights, groups)
    return _clip_fraction(concordant_by_group.sum() / pairs.sum())


def _sort_by_class(sample: Sample) -> tuple[Ints, Floats, Ints]:
    """Sort by (class, score), and return the score ranks, class shares and class boundaries."""
    order, is_repeat = sort_scores(sample.score)
    by_class = stable_order(sample.codes.take(order))
    ranks = np.cumsum(~is_repeat, dtype=np.intp).take(by_class)
    shares = sample.shares().take(order.take(by_class))
    counts = np.bincount(sample.codes, minlength=len(sample.classes))
    return ranks, shares, np.append(0, np.cumsum(counts))


def _rising_tuple_fraction(ranks: Ints, shares: Floats, bounds: Ints) -> float:
    """Extend the rising chains one class at a time. Shares, unlike counts, cannot overflow."""
    previous = slice(0, bounds[1])
    chains = shares[previous]  # the share of the chains so far that end at each row
    for start, stop in pairwise(bounds[1:]):
        rows_below = np.searchsorted(ranks[previous], ranks[start:stop], side="left")
        running_sum = np.append(0, np.cumsum(chains))
        chains = shares[start:stop] * running_sum.take(rows_below)
        previous = slice(start, stop)
        if not chains.any():
            break
    return _clip_fraction(chains.sum())


def _clip_fraction(value: float) -> float:
    """Remove rounding errors that take a fraction outside [0, 1]."""
    return float(np.clip(value, 0, 1))
