"""The Jonckheere-Terpstra test: do scores tend to rise with the class at all?"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mprank._core import Floats, Ints
from mprank._core.counting import count_pairs
from mprank._core.labels import Sample, check_sample
from mprank._core.weights import WeightType
from mprank.metrics import c_index
from mprank.stats._influence import c_influence, find_units
from mprank.stats._intervals import divergence

AUTO_EXACT_ROWS = 100
AUTO_EXACT_STATES = 2_500
MAX_EXACT_ROWS = 300
MAX_TIED_STATES = 10_000


@dataclass(frozen=True)
class JonckheereResult:
    """What :func:`jonckheere_terpstra` found.

    Attributes
    ----------
    statistic : float
        J, the number of concordant pairs, ties counting half: the numerator of C.
    mean, variance : float
        Of J, if scores and classes are independent. The variance allows for ties.
        With sampling weights, which are scaled to a mean of 1, it is the jackknife's.
    pvalue : float
    method : {"exact", "asymptotic"}

    Examples
    --------
    >>> from mprank.stats import jonckheere_terpstra
    >>> jonckheere_terpstra([0, 0, 1, 2], [1, 2, 2, 3]).statistic
    4.5
    """

    statistic: float
    mean: float
    variance: float
    pvalue: float
    method: str


def jonckheere_terpstra(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: WeightType | None = None,
    alternative: str = "two-sided",
    method: str = "auto",
) -> JonckheereResult:
    """Test for a trend in the scores, against all classes having one distribution of scores.

    This is the classical test, whose statistic is the numerator of C, and not the U-index to
    which the paper gives the name. With two classes it is the Mann-Whitney test.

    Parameters
    ----------
    y_true, y_score, classes
        As in :func:`c_index_interval`.
    sample_weight, weight_type
        As in :func:`c_index_interval`. Frequencies must be whole numbers. Sampling weights rule
        out permuting the labels, so the test is then that of C = 0.5 which matches the interval.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        "greater" means that scores rise with the class. A two-sided p-value is the probability
        of a J at least as far from its mean.
    method : {"auto", "exact", "asymptotic"}, default="auto"
        "exact" counts all assignments of labels to the scores. It takes up to 300 rows, or with
        tied scores about 60 rows in three classes or 25 in five. "asymptotic" is the normal
        approximation, corrected for ties and not for continuity. "auto" is exact for up to 100
        rows with no tied scores, and for smaller or very unbalanced samples with ties (about 36
        rows in three equal classes).

    Returns
    -------
    JonckheereResult

    References
    ----------
    Terpstra (1952). The asymptotic normality and consistency of Kendall's test against trend, when
    ties are present in one ranking. Indagationes Mathematicae 14, 327-333.

    Jonckheere (1954). A distribution-free k-sample test against ordered alternatives. Biometrika
    41, 133-145.

    Examples
    --------
    >>> from mprank.stats import jonckheere_terpstra
    >>> result = jonckheere_terpstra([0, 0, 1, 1, 2, 2], range(6), alternative="greater")
    >>> result.statistic, round(1 / result.pvalue), result.method
    (12.0, 90, 'exact')
    """
    _check_choice("alternative", alternative, ("two-sided", "greater", "less"))
    _check_choice("method", method, ("auto", "exact", "asymptotic"))
    sample = check_sample(y_true, y_score, classes, sample_weight)
    sample, units = find_units(sample, weight_type, None)
    if units is not None:
        if method == "exact":
            raise ValueError("There is no exact test with sampling weights. Use method='auto'.")
        return _with_sampling_weights(sample, units, alternative)
    if sample.weights is not None and (sample.weights % 1).any():
        row = np.flatnonzero(sample.weights % 1)[0]
        raise ValueError(
            f"sample_weight is {sample.weights[row]} in row {row}; "
            "in this test, frequency weights must be whole numbers."
        )
    _, score_ids = np.unique(sample.score, return_inverse=True)
    ties = np.bincount(score_ids, sample.weights)  # the number of rows at each score
    ties = ties[ties > 0].astype(float)
    sizes = sample.sizes[sample.sizes > 0].astype(float)
    pairs = count_pairs(sizes)
    twice_j = round(2 * pairs * c_index(sample.codes, sample.score, sample_weight=sample.weights))
    variance = _null_variance(sizes, ties)
    if method == "auto":
        method = "exact" if _exact_is_quick(sizes, ties) else "asymptotic"

    if method == "exact":
        mass = _null_distribution(sizes.astype(int).tolist(), ties.astype(int).tolist())
        excess = np.arange(len(mass)) - pairs  # of 2J over its mean
        observed = twice_j - pairs
        as_extreme = {
            "greater": excess >= observed,
            "less": excess <= observed,
            "two-sided": np.abs(excess) >= abs(observed),
        }
        pvalue = mass[as_extreme[alternative]].sum()
    elif len(ties) == 1:  # one score for all rows: J cannot be anything else
        pvalue = 1.0
    else:
        z = (twice_j - pairs) / 2 / np.sqrt(variance)
        tails = {"greater": special.ndtr(-z), "less": special.ndtr(z)}
        pvalue = tails.get(alternative, 2 * special.ndtr(-abs(z)))
    return JonckheereResult(twice_j / 2, pairs / 2, variance, min(float(pvalue), 1.0), method)


def _exact_is_quick(sizes: np.ndarray, ties: np.ndarray) -> bool:
    if sizes.sum() <= AUTO_EXACT_ROWS and ties.max() == 1:
        return True
    return bool(sizes.sum() <= MAX_EXACT_ROWS and np.prod(sizes + 1) <= AUTO_EXACT_STATES)


def _with_sampling_weights(sample: Sample, units: Ints, alternative: str) -> JonckheereResult:
    """Test C = 0.5 by inverting the interval of ``c_index_interval``."""
    influence = c_influence(sample, units)
    c = influence.estimate
    pairs = count_pairs(sample.sizes)
    if influence.needs_bound:
        bound = np.exp(-divergence(c, 0.5) / influence.leverage)
        greater, less = (bound, 1.0) if c > 0.5 else (1.0, bound)
    else:
        t = special.logit(c) / influence.logit_error
        greater, less = special.stdtr(influence.df, [-t, t])
    pvalue = {"greater": greater, "less": less}.get(alternative, 2 * min(greater, less))
    variance = pairs**2 * influence.variance
    return JonckheereResult(c * pairs, pairs / 2, variance, min(float(pvalue), 1.0), "asymptotic")


def _null_distribution(sizes: list[int], ties: list[int]) -> Floats:
    """The probability of 2J = 0, 1, ..., given the class sizes and the rows at each score."""
    tied = max(ties) > 1
    too_many_states = tied and math.prod(size + 1 for size in sizes) > MAX_TIED_STATES
    if sum(sizes) > MAX_EXACT_ROWS or too_many_states:
        raise ValueError(
            f"{sum(sizes)} rows in {len(sizes)} classes{' with tied scores' if tied else ''} are "
            "too many for method='exact'. Use method='asymptotic'."
        )
    return _with_ties(sizes, ties) if tied else _without_ties(sizes)


def _without_ties(sizes: list[int]) -> Floats:
    """The counts are the coefficients of a q-multinomial, kept as Python's exact integers."""
    pairs = (sum(sizes) ** 2 - sum(size**2 for size in sizes)) // 2
    counts = np.zeros(pairs + 1, dtype=object)
    counts[0] = 1
    n = sizes[0]
    for size in sizes[1:]:
        for k in range(1, size + 1):  # the k-th row of a class: times (1 - q^n) / (1 - q^k)
            n += 1
            counts[n:] = counts[n:] - counts[:-n]
            for start in range(k):
                counts[start::k] = np.cumsum(counts[start::k])
    mass = np.zeros(2 * pairs + 1)
    mass[::2] = counts / counts.sum()
    return mass


def _with_ties(sizes: list[int], ties: list[int]) -> Floats:
    """Assign labels from the lowest score up. A state is the number used of each class."""
    length = sum(sizes) ** 2 - sum(size**2 for size in sizes) + 1
    states = np.array(list(itertools.product(*(range(size + 1) for size in sizes))))
    current: list[tuple[np.ndarray, Floats]] = [(states[0], np.eye(1, length)[0])]
    for block, n_assigned in zip(ties, itertools.accumulate(ties), strict=True):
        targets = states[states.sum(axis=1) == n_assigned]
        after = np.zeros((len(targets), length))
        for used, mass in current:
            reachable = np.flatnonzero((targets >= used).all(axis=1))
            taken = targets[reachable] - used
            ways = special.comb(sizes - used, taken).prod(axis=1)
            # 2J gains 2 for each earlier row of a lower class, and 1 for each pair in the block.
            tied_pairs = (block**2 - (taken**2).sum(axis=1)) // 2
            gains = 2 * taken @ (np.cumsum(used) - used) + tied_pairs
            for target, gain, share in zip(reachable, gains, ways / ways.sum(), strict=True):
                after[target, gain:] += share * mass[: length - gain]
        current = list(zip(targets, after, strict=True))
    return current[0][1]


def _null_variance(sizes: np.ndarray, ties: np.ndarray) -> float:
    """Kendall's variance for ties in both rankings, in a form whose terms do not cancel."""
    n = sizes.sum()
    pairs = [counts @ (n - counts) for counts in (sizes, ties)]
    variance = pairs[0] * pairs[1] / (8 * n * (n - 1))
    if n > 2:
        triples = [counts @ ((n - counts) * (n + counts - 3)) for counts in (sizes, ties)]
        variance += triples[0] * triples[1] / (36 * n * (n - 1) * (n - 2))
    return float(variance)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")
