"""From scores on any scale to the chance of each class, by the scores' order alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from mprank._core import Floats, Ints
from mprank.rankers._threshold_ranker import ThresholdRanker

_SLOPE_VARIANCE = 25.0  # a weak prior, so that a few rows in perfect order do not give certainty
_KNOTS_PER_DEVIATION = 50


class Calibration(NamedTuple):
    """The chances of the classes at some scores, with straight lines between them."""

    scores: Floats
    chances: Floats

    def at(self, scores: Floats) -> Floats:
        """One row of chances for each score. Beyond the ends they stay as they are."""
        return _interpolate(scores, self.scores, self.chances)


def calibrate(scores: Floats, codes: Ints, weights: Floats, folds: Ints, m: int) -> Calibration:
    """Blend an isotonic fit, which assumes nothing, with a smooth one, which needs few rows.

    The blend is the one whose ranked probability score is least over ``folds``.
    """
    weights = weights / min(1, weights.mean())  # shares that sum to 1 are still many rows
    values, place, ranks = _mid_ranks(scores, weights)
    normal, above = ndtri(ranks), (codes[:, None] > np.arange(m - 1)).astype(float)
    smooth = _smooth(normal, place, codes, weights, m)
    held_out = smooth[place]
    for fold in np.unique(folds):
        if (seen := folds != fold).any():
            steps = _isotonic(place[seen], above[seen], weights[seen])
            held_out[~seen] = _interpolate(place[~seen], *steps)
    gap, miss = smooth[place] - held_out, above - held_out
    size = weights @ (gap**2).sum(axis=1)
    share = weights @ (gap * miss).sum(axis=1) / size if size else 1.0
    # The steps call a class impossible where none was seen. Keep a little of the smooth fit.
    share = np.clip(share, weights.sum() ** -0.5, 1)
    stepped = _isotonic(place, above, weights)[1]
    blend = share * smooth + (1 - share) * stepped
    chances = np.maximum(-np.diff(blend, axis=1, prepend=1, append=0), 0)  # against rounding
    moves = np.diff(stepped, axis=0).any(axis=1) | (np.diff(normal * _KNOTS_PER_DEVIATION // 1) > 0)
    kept = np.r_[True, moves] | np.r_[moves, True]
    return Calibration(values[kept], chances[kept])


def match_ranks(scores: Floats, own: Floats, other: Floats, weights: Floats) -> Floats:
    """Carry scores to another model's scale, given both models' scores of the same rows."""
    values, _, ranks = _mid_ranks(own, weights)
    other_values, _, other_ranks = _mid_ranks(other, weights)
    return _interpolate(_interpolate(scores, values, ranks), other_ranks, other_values)


def _mid_ranks(scores: Floats, weights: Floats) -> tuple[Floats, Ints, Floats]:
    """The distinct scores, each row's place among them, and the share of rows below each."""
    values, place = np.unique(scores, return_inverse=True)
    # BLAS may round copies of a row differently, and they must share a rank.
    apart = np.r_[True, np.diff(values) > 1e-13 * np.abs(values[1:])]
    values, place = values[apart], (apart.cumsum() - 1)[place]
    sizes = np.bincount(place, weights)
    return values, place, ((sizes.cumsum() - sizes / 2) / sizes.sum()).clip(1e-15, 1 - 1e-15)


def _isotonic(place: Ints, above: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """For each cut, the rising chances that are nearest to the answers. They never cross."""
    places, at = np.unique(place, return_inverse=True)
    sizes = np.bincount(at, weights)
    shares = (np.bincount(at, weights * answers) / sizes for answers in above.T)
    return places, np.column_stack([isotonic_regression(s, weights=sizes).x for s in shares])


def _smooth(normal: Floats, place: Ints, codes: Ints, weights: Floats, m: int) -> Floats:
    """The chance of lying above each cut, by proportional odds on the ranks' normal scores."""
    sizes = np.bincount(codes, weights, minlength=m)
    chances = np.tile(sizes / sizes.sum(), (len(normal), 1))
    if np.count_nonzero(sizes) > 1:
        model = ThresholdRanker(C=_SLOPE_VARIANCE, classes=range(m), standardize=False)
        if model.fit(normal[place, None], codes, weights).coef_[0] > 0:  # never flip a ranking
            chances = model.class_probabilities(normal[:, None]).to_numpy()
    totals = chances[:, ::-1].cumsum(axis=1)[:, ::-1]
    return totals[:, 1:] / totals[:, :1]  # exactly 1 above a lowest class that has no rows


def _interpolate(points: Floats | Ints, knots: Floats | Ints, values: Floats) -> Floats:
    """``np.interp`` for rows of values, and for knots so close that a slope would overflow."""
    points = points.clip(knots[0], knots[-1])
    low = np.searchsorted(knots, points, side="right") - 1
    high = np.minimum(low + 1, len(knots) - 1)
    width = knots[high] - knots[low]
    part = (points - knots[low]) / np.where(width > 0, width, 1)
    return values[low] + (part * (values[high] - values[low]).T).T
