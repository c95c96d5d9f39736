"""Calibration: class probabilities from scores on any scale, using only the scores' order."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from mprank._core import Floats, Ints
from mprank.rankers._threshold_ranker import ThresholdRanker

# A weak prior on the slope, so that a few perfectly ordered rows do not give probabilities of 1.
_SLOPE_PRIOR_VARIANCE = 25.0
_KNOTS_PER_STD = 50


class Calibration(NamedTuple):
    """The class probabilities at some scores, interpolated linearly between them."""

    scores: Floats
    probabilities: Floats

    def at(self, scores: Floats) -> Floats:
        """Return a row of probabilities for each score. They are constant beyond the ends."""
        return _interpolate(scores, self.scores, self.probabilities)


def calibrate(
    scores: Floats, codes: Ints, weights: Floats, folds: Ints, n_classes: int
) -> Calibration:
    """Blend an isotonic regression, which is flexible, with proportional odds, which is stable.

    The blend minimises the ranked probability score, cross-validated over ``folds``.
    """
    weights = weights / min(1, weights.mean())  # weights that sum to 1 still stand for many rows
    distinct, inverse, quantiles = _mid_quantiles(scores, weights)
    normal_scores = ndtri(quantiles)
    is_above = (codes[:, None] > np.arange(n_classes - 1)).astype(float)

    # Both fits give, for each distinct score, the probability of lying above each cut.
    smooth = _fit_proportional_odds(normal_scores, inverse, codes, weights, n_classes)
    _, isotonic = _fit_isotonic(inverse, is_above, weights)
    smooth_weight = _blend_weight(smooth[inverse], inverse, is_above, weights, folds)
    above = smooth_weight * smooth + (1 - smooth_weight) * isotonic
    # Rounding can make a difference slightly negative.
    probabilities = np.maximum(-np.diff(above, axis=1, prepend=1, append=0), 0)

    # Keep only the knots at a step of the isotonic fit, and a grid for the smooth one.
    changes = np.diff(isotonic, axis=0).any(axis=1)
    changes |= np.diff(normal_scores * _KNOTS_PER_STD // 1) > 0
    is_knot = np.r_[True, changes] | np.r_[changes, True]
    return Calibration(distinct[is_knot], probabilities[is_knot])


def match_quantiles(scores: Floats, source: Floats, target: Floats, weights: Floats) -> Floats:
    """Map scores from one model's scale to another's, given both models' scores of some rows."""
    source_values, _, source_quantiles = _mid_quantiles(source, weights)
    target_values, _, target_quantiles = _mid_quantiles(target, weights)
    quantiles = _interpolate(scores, source_values, source_quantiles)
    return _interpolate(quantiles, target_quantiles, target_values)


def _blend_weight(
    smooth: Floats, ranks: Ints, is_above: Floats, weights: Floats, folds: Ints
) -> float:
    """Return the least-squares weight of the smooth fit against out-of-fold isotonic fits."""
    isotonic = smooth.copy()
    for fold in np.unique(folds):
        train = folds != fold
        if train.any():
            knots, values = _fit_isotonic(ranks[train], is_above[train], weights[train])
            isotonic[~train] = _interpolate(ranks[~train], knots, values)
    difference = smooth - isotonic
    residual = is_above - isotonic
    denominator = weights @ (difference**2).sum(axis=1)
    weight = weights @ (difference * residual).sum(axis=1) / denominator if denominator else 1.0
    # The isotonic fit gives probability 0 where it saw no row of a class, so keep a little of
    # the smooth fit.
    return np.clip(weight, weights.sum() ** -0.5, 1)


def _mid_quantiles(scores: Floats, weights: Floats) -> tuple[Floats, Ints, Floats]:
    """Return the distinct scores, each row's index among them, and their mid-rank quantiles."""
    distinct, inverse = np.unique(scores, return_inverse=True)
    # BLAS may round copies of a row differently, and they must share a rank.
    is_new = np.r_[True, np.diff(distinct) > 1e-13 * np.abs(distinct[1:])]
    inverse = (is_new.cumsum() - 1)[inverse]
    totals = np.bincount(inverse, weights)
    quantiles = (totals.cumsum() - totals / 2) / totals.sum()
    return distinct[is_new], inverse, quantiles.clip(1e-15, 1 - 1e-15)


def _fit_isotonic(ranks: Ints, is_above: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Return the distinct ranks, and an isotonic regression for each cut. The fits never cross."""
    distinct, inverse = np.unique(ranks, return_inverse=True)
    totals = np.bincount(inverse, weights)
    fits = []
    for outcomes in is_above.T:
        means = np.bincount(inverse, weights * outcomes) / totals
        fits.append(isotonic_regression(means, weights=totals).x)
    return distinct, np.column_stack(fits)


def _fit_proportional_odds(
    normal_scores: Floats, inverse: Ints, codes: Ints, weights: Floats, n_classes: int
) -> Floats:
    """Return the probability of lying above each cut, at each of the distinct normal scores."""
    class_totals = np.bincount(codes, weights, minlength=n_classes)
    probabilities = np.tile(class_totals / class_totals.sum(), (len(normal_scores), 1))
    if np.count_nonzero(class_totals) > 1:
        model = ThresholdRanker(
            C=_SLOPE_PRIOR_VARIANCE, classes=range(n_classes), standardize=False
        )
        model.fit(normal_scores[inverse, None], codes, weights)
        if model.coef_[0] > 0:  # a ranking is never reversed
            probabilities = model.class_probabilities(normal_scores[:, None]).to_numpy()
    at_least = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1]
    return at_least[:, 1:] / at_least[:, :1]  # exactly 1 above a lowest class that has no rows


def _interpolate(points: Floats | Ints, knots: Floats | Ints, values: Floats) -> Floats:
    """``np.interp`` for rows of values, and for knots so close that a slope would overflow."""
    points = points.clip(knots[0], knots[-1])
    low = np.searchsorted(knots, points, side="right") - 1
    high = np.minimum(low + 1, len(knots) - 1)
    width = knots[high] - knots[low]
    fraction = (points - knots[low]) / np.where(width > 0, width, 1)
    return values[low] + (fraction * (values[high] - values[low]).T).T
