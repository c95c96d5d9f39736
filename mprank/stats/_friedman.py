"""Comparing several methods over several data sets, as in Demšar (2006)."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from mprank._core import Floats

MIN_ASYMPTOTIC_DATASETS = 20  # data sets on which the methods are not all tied
MAX_STATES = 300_000  # in one step of the exact distribution
N_PERMUTATIONS = 19_999


@dataclass(frozen=True, eq=False)
class FriedmanResult:
    """What :func:`friedman` found.

    Attributes
    ----------
    ranks : Series
        Each method's average rank; 1 is best.
    statistic : float
        Friedman's chi-squared, corrected for ties.
    f_statistic : float
        Iman and Davenport's less conservative form of it.
    pvalue : float
        For the hypothesis that all methods are alike.
    critical_difference : float
        Nemenyi's test separates two methods whose average ranks are at least this far apart.
        It is a large-sample value that ignores ties. Use it only if ``pvalue`` is below ``alpha``.
    alpha : float
        The level of that test.
    method : {"exact", "permutation", "asymptotic"}
        How the p-value was found.

    Examples
    --------
    >>> from mprank.stats import friedman
    >>> friedman([[0.9, 0.8], [0.7, 0.6], [0.5, 0.6]]).ranks.round(2).tolist()
    [1.33, 1.67]
    """

    ranks: pd.Series
    statistic: float
    f_statistic: float
    pvalue: float
    critical_difference: float
    alpha: float
    method: str = "asymptotic"


def friedman(scores: ArrayLike, *, alpha: float = 0.05, seed: int | None = 0) -> FriedmanResult:
    """Friedman's test of whether methods differ, and Nemenyi's of which do.

    Tied methods share their ranks, and the statistic is corrected for ties, as SciPy's is. A data
    set on which all methods tie has no effect on the statistics or the p-value.

    For two methods this is the exact sign test. For more methods and fewer than 20 data sets, the
    p-value comes from permuting the ranks within each data set: in all ways if that is quick, and
    otherwise in 19,999 random ways. From 20 data sets on it is that of ``f_statistic``.

    Parameters
    ----------
    scores : DataFrame or array-like of shape (n_datasets, n_methods)
        Higher is better. Negate a loss.
    alpha : float, default=0.05
        The level of Nemenyi's test.
    seed : int or None, default=0
        Of the random permutations.

    Returns
    -------
    FriedmanResult

    References
    ----------
    Friedman (1937). The use of ranks to avoid the assumption of normality implicit in the analysis
    of variance. Journal of the American Statistical Association 32, 675-701.

    Iman and Davenport (1980). Approximations of the critical region of the Friedman statistic.
    Communications in Statistics - Theory and Methods 9, 571-595.

    Demšar (2006). Statistical comparisons of classifiers over multiple data sets. Journal of
    Machine Learning Research 7, 1-30.

    Examples
    --------
    >>> from mprank.stats import friedman
    >>> result = friedman([[0.9, 0.8, 0.7]] * 20)
    >>> result.ranks.tolist(), round(result.critical_difference, 3)
    ([1.0, 2.0, 3.0], 0.741)
    """
    table = pd.DataFrame(scores).astype(float)
    n, k = table.shape
    if n < 2 or k < 2:
        raise ValueError(f"The test needs two data sets and two methods; got {n} and {k}.")
    if table.isna().any(axis=None):
        row, column = np.argwhere(table.isna())[0]
        raise ValueError(
            f"Method {table.columns[column]!r} has no score on {table.index[row]!r}. "
            "Leave out that method or that data set."
        )
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1; got {alpha!r}.")
    ranks = table.rank(axis=1, ascending=False)
    # Doubled and centred, all ranks are whole numbers, so sums can be compared exactly.
    centred = (2 * ranks.to_numpy() - (k + 1)).round().astype(np.int64)
    centred = centred[centred.any(axis=1)]
    chi2, f = _statistics(centred)
    pvalue, method = _pvalue(centred, f, seed)
    q = stats.studentized_range.ppf(1 - alpha, k, np.inf)
    critical_difference = float(q * np.sqrt(k * (k + 1) / (12 * n)))
    return FriedmanResult(ranks.mean(), chi2, f, pvalue, critical_difference, alpha, method)


def _statistics(centred: NDArray[np.int64]) -> tuple[float, float]:
    """Friedman's chi-squared and Iman and Davenport's F."""
    n, k = centred.shape
    between = float(np.square(centred.sum(axis=0), dtype=float).sum())
    if between == 0:
        return 0.0, 0.0
    chi2 = (k - 1) * between / float(np.square(centred).sum())
    residual = n * (k - 1) - chi2
    return chi2, (n - 1) * chi2 / residual if residual > 1e-9 else np.inf


def _pvalue(centred: NDArray[np.int64], f: float, seed: int | None) -> tuple[float, str]:
    n, k = centred.shape
    if n < 2:
        return 1.0, "exact"
    if k == 2:
        wins = np.count_nonzero(centred[:, 0] > 0)
        return float(stats.binomtest(wins, n).pvalue), "exact"
    if n >= MIN_ASYMPTOTIC_DATASETS:
        # F grows without limit as the data sets agree, but even full agreement has a probability.
        pvalue = special.fdtrc(k - 1, (k - 1) * (n - 1), f)
        return max(float(pvalue), _full_agreement(centred)), "asymptotic"
    observed = np.square(centred.sum(axis=0)).sum()
    exact = _exact_sums(centred)
    if exact is not None:
        sums, probabilities = exact
        pvalue = probabilities[np.square(sums).sum(axis=1) >= observed].sum()
        return min(float(pvalue), 1.0), "exact"
    rng = np.random.default_rng(seed)
    sums = np.zeros((N_PERMUTATIONS, k), dtype=np.int64)
    for row in centred:
        sums += rng.permuted(np.broadcast_to(row, sums.shape), axis=1)
    as_extreme = np.count_nonzero(np.square(sums).sum(axis=1) >= observed)
    return float(as_extreme + 1) / (N_PERMUTATIONS + 1), "permutation"


def _exact_sums(centred: NDArray[np.int64]) -> tuple[NDArray[np.int64], Floats] | None:
    """The possible rank sums with their probabilities, or None if there are too many.

    The statistic does not depend on the order of the methods, so the sums are kept sorted.
    """
    n, k = centred.shape
    if math.factorial(k) > MAX_STATES:
        return None
    orders = np.array(list(itertools.permutations(range(k))))
    sums = centred[:1]
    probabilities: Floats = np.ones(1)
    for row in centred[1:]:
        steps = np.unique(row[orders], axis=0)
        if len(sums) * len(steps) > MAX_STATES:
            return None
        sums = np.sort((sums[:, None] + steps).reshape(-1, k), axis=1)
        # The sums add up to zero, so all but the last identify a state.
        keys = np.ravel_multi_index(tuple(sums[:, :-1].T + n * k), (2 * n * k,) * (k - 1))
        _, first, state = np.unique(keys, return_index=True, return_inverse=True)
        sums = sums[first]
        shares = np.repeat(probabilities / len(steps), len(steps))
        probabilities = np.bincount(state, shares).astype(float)
    return sums, probabilities


def _full_agreement(centred: NDArray[np.int64]) -> float:
    """The probability that all data sets follow the order of the one with the fewest ties."""
    log_orders = np.zeros(len(centred))
    for index, row in enumerate(centred):
        ties = np.unique(row, return_counts=True)[1]
        log_orders[index] = special.gammaln(len(row) + 1) - special.gammaln(ties + 1).sum()
    return float(np.exp(log_orders.max() - log_orders.sum()))
