"""The infinitesimal jackknife for AUC, C and U: derivatives with respect to the row weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mprank._core import Floats, Ints
from mprank._core.counting import concordant_partners, count_by_group
from mprank._core.labels import Sample
from mprank._core.weights import resolve_weights
from mprank.stats._units import (
    check_clusters,
    effective_size,
    reciprocal,
    split_into_cells,
    welch_df,
)

ROUNDING = 1e-9  # a share of pairs below this is the rounding error of a running sum


class ClassTerms(NamedTuple):
    """The corrected terms, split by class: one for each class that a unit holds."""

    terms: Floats
    code: np.ndarray  # the class of each term
    unit: Ints | None  # the unit of each term; None if each is a unit of its own
    sizes: Floats  # the effective number of units in each class


class Influence(NamedTuple):
    """An estimate, and what each independent unit (row, cluster or group) adds to its error."""

    estimate: float
    terms: Floats  # their squares sum to the variance
    corrected: Floats  # the same, corrected for the downward bias in small samples
    df: float  # degrees of freedom of the corrected variance
    leverage: float  # the largest share of all pairs that one unit takes part in
    dominated: bool  # whether one unit holds so many pairs that no variance can be estimated
    by_class: ClassTerms | None = None
    class_means: Floats | None = None  # for U: the mean AUC of each class with the others

    @property
    def variance(self) -> float:
        return float(self.terms @ self.terms)

    @property
    def needs_bound(self) -> bool:
        return self.dominated or self.estimate in (0, 1) or not self.terms.any()

    @property
    def logit_error(self) -> float:
        """The corrected standard error of the logit of the estimate."""
        return float(np.linalg.norm(self.corrected)) / (self.estimate * (1 - self.estimate))


def find_units(
    sample: Sample, weight_type: str | None, clusters: ArrayLike | None
) -> tuple[Sample, Ints | None]:
    """Return the sample with resolved weights, and the independent unit of each row.

    The units are None if every row, or every repeat of a row, is independent.
    """
    weights, weight_type = resolve_weights(sample.weights, weight_type)
    if weights is not None:
        sizes = np.bincount(sample.codes, weights, minlength=len(sample.classes))
        sample = sample._replace(weights=weights, sizes=sizes)
    if clusters is not None:
        return sample, check_clusters(clusters, len(sample.codes), "clusters")
    if weight_type == "sampling":
        return sample, np.arange(len(sample.codes))
    return sample, None


def c_influence(sample: Sample, units: Ints | None, groups: ArrayLike | None = None) -> Influence:
    """Differentiate C, the ratio of concordant pairs to all pairs, by the quotient rule."""
    if groups is not None:
        return _within_groups(sample, groups)
    weights = None if sample.weights is None else sample.weights / sample.sizes.sum()
    sizes = sample.sizes if weights is None else sample.sizes / sample.sizes.sum()
    concordant = concordant_partners(sample.codes, sample.score, weights, sizes)
    partners = sizes.sum() - sizes  # of one row of each class
    pairs = float(sizes @ partners) / 2
    estimate = float(concordant.sum() if weights is None else concordant @ weights) / (2 * pairs)
    concordant -= (estimate * partners).take(sample.codes)
    concordant /= pairs if weights is None else pairs * sample.sizes.sum()
    pair_shares = sizes * partners / pairs
    return _sum_by_unit(sample, units, estimate, concordant, pair_shares, centring=pair_shares)


def u_influence(sample: Sample, units: Ints | None) -> Influence:
    """Differentiate U. A row's derivative is proportional to its AUC minus its class's mean."""
    present = np.sign(sample.sizes)
    shares = sample.shares()
    m = int(present.sum())
    concordant = concordant_partners(sample.codes, sample.score, shares, present) / (m - 1)
    means = np.bincount(sample.codes, concordant * shares, minlength=len(present)).astype(float)
    derivatives = concordant - means.take(sample.codes)
    derivatives *= (2 / m * reciprocal(sample.sizes)).take(sample.codes)
    estimate = float(means.sum()) / m
    influence = _sum_by_unit(
        sample, units, estimate, derivatives, 2 / m * present, centring=present
    )
    # With two classes U is the AUC, and gets the same interval.
    return influence._replace(class_means=means) if m > 2 else influence


def _sum_by_unit(
    sample: Sample,
    units: Ints | None,
    estimate: float,
    derivatives: Floats,
    pair_shares: Floats,
    centring: Floats,
) -> Influence:
    """Sum the derivatives of the rows within each unit.

    For each class, ``pair_shares`` is the share of all pairs that it takes part in, and
    ``centring`` is its share of the mean from which its own rows are measured.
    """
    weights = sample.weights
    if units is None:
        sizes = sample.sizes.astype(float)
        unit_share = centring * reciprocal(sizes)
        terms = derivatives if weights is None else derivatives * np.sqrt(weights)
        corrected = terms * _bias_correction(unit_share, unit_share).take(sample.codes)
        leverage = float((pair_shares * reciprocal(sizes)).max())
        df = welch_df(sizes, pair_shares)
        by_class = ClassTerms(corrected, sample.codes, None, sizes)
    else:
        weights = np.ones(len(units)) if weights is None else weights
        cells = split_into_cells(sample.codes, weights, units, len(sample.classes))
        unit_share = centring[cells.code] * cells.share
        mean_share = (centring * reciprocal(cells.sizes))[cells.code]
        by_cell = np.bincount(cells.cell_of_row, derivatives * weights).astype(float)
        terms = np.bincount(cells.unit, by_cell).astype(float)
        by_cell = by_cell * _bias_correction(unit_share, mean_share)
        by_class = ClassTerms(by_cell, cells.code, cells.unit, cells.sizes)
        corrected = np.bincount(cells.unit, by_cell).astype(float)
        leverages = np.bincount(cells.unit, pair_shares[cells.code] * cells.share)
        leverage = min(float(leverages.max()), 1)
        # A cluster that holds several classes is still one unit.
        df = min(welch_df(cells.sizes, pair_shares), effective_size(leverages) - 1)
    # A unit that holds a whole class equals that class's mean, so its term is always zero.
    dominated = leverage > 0.5 + ROUNDING or unit_share.max() > 1 - ROUNDING
    influence = Influence(estimate, terms, corrected, df, leverage, dominated, by_class)
    return _remove_rounding_error(influence)


def _within_groups(sample: Sample, groups: ArrayLike) -> Influence:
    """No pair crosses groups, so each group adds its own count to each side of the ratio."""
    ids = check_clusters(groups, len(sample.codes), "groups")
    weights = np.ones(len(ids)) if sample.weights is None else sample.weights / sample.weights.max()
    concordant, pairs = count_by_group(sample.codes, sample.score, weights, ids)
    estimate = float(concordant.sum() / pairs.sum())
    terms = (concordant - estimate * pairs) / pairs.sum()
    shares = pairs / pairs.sum()
    size = effective_size(pairs)
    corrected = terms * _bias_correction(shares, 1 / size)
    leverage = float(shares.max())
    dominated = leverage > 0.5 + ROUNDING
    return _remove_rounding_error(
        Influence(estimate, terms, corrected, size - 1, leverage, dominated)
    )


def _bias_correction(unit_share: Floats, mean_share: Floats) -> Floats:
    """The factor that restores the size of a deviation from a weighted mean.

    For independent values of variance 1 and shares ``a``, a value minus the mean has variance
    ``1 - 2 * a + sum(a**2)``. With n equal shares that is the familiar (n - 1) / n.
    """
    return 1 / np.sqrt(np.maximum(1 - 2 * unit_share + mean_share, ROUNDING))


def _remove_rounding_error(influence: Influence) -> Influence:
    """Set the variance to zero if it is only rounding error, as for a perfect ranking."""
    estimate = min(max(influence.estimate, 0.0), 1.0)
    influence = influence._replace(estimate=estimate, df=max(influence.df, 1))
    largest_term = max(influence.terms.max(), -influence.terms.min())
    if largest_term >= ROUNDING * influence.leverage:
        return influence
    zeros = np.zeros(len(influence.terms))
    return influence._replace(estimate=round(estimate, 9), terms=zeros, corrected=zeros)
