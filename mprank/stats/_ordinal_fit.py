"""The proportional-odds model by maximum likelihood, with detection of separation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from mprank._core import Floats, Ints
from mprank.rankers import ThresholdRanker
from mprank.stats._design import NEGLIGIBLE, Design

_NO_PENALTY = 1e12  # times the mean loss


class Fit(NamedTuple):
    """A fit by maximum likelihood. Its parameters are the design's slopes, then the thresholds."""

    slopes: Floats  # of the terms
    finite: NDArray[np.bool_]  # the terms that have an estimate
    to_terms: Floats  # from the parameters
    inverse: Floats  # of the observed information
    root: Floats  # root @ root.T is that inverse
    factors: Floats  # three vectors a row, whose outer products sum to its information
    gradients: Floats  # of each row's log-likelihood
    margins: Floats  # by which each row clears the threshold above it, and the one below
    log_likelihood: float


def fit_model(design: Design, codes: Ints) -> Fit:
    """Fit, and take the limit in which separated rows clear their thresholds by infinity."""
    weights, m = design.weights, int(codes.max()) + 1
    model = ThresholdRanker(C=_NO_PENALTY / weights.sum(), standardize=False, tol=1e-7)
    model.fit(design.rows, codes, sample_weight=weights)
    point, edges = np.r_[model.coef_, model.thresholds_], np.eye(m + 1)[:, 1:-1]
    # Both margins of a row are linear in the parameters.
    sides = np.stack([np.c_[-design.rows, edges[codes + 1]], np.c_[design.rows, -edges[codes]]])
    margins, real = sides @ point, np.stack([codes < m - 1, codes > 0])
    real[real] = ~_separated(sides[real], margins[real])
    margins[~real] = np.inf
    known, free = _split_directions(sides[real])
    to_terms = np.c_[design.to_terms, np.zeros((len(design.terms), m - 1))]
    scaled = to_terms / abs(to_terms).max(axis=1, keepdims=True).clip(min=1e-300)
    finite = ~design.collinear & (abs(scaled @ free).max(axis=1, initial=0) < 10 * NEGLIGIBLE)
    value, gradients, factors = _derivatives(sides, margins, weights)
    flat = factors.reshape(-1, len(point))
    sizes, directions = np.linalg.eigh(known.T @ (flat.T @ flat) @ known)
    root = known @ directions / np.sqrt(sizes.clip(min=1e-16 * sizes.max(initial=0)))
    slopes = to_terms @ point
    return Fit(slopes, finite, to_terms, root @ root.T, root, factors, gradients, margins, value)


def _derivatives(sides: Floats, margins: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
    """The log-likelihood, each row's gradient, and the factors of each row's information.

    With margins a and b, a row's probability is ``expit(a) * expit(b) * (1 - exp(-a - b))``.
    """
    inside, past = -np.expm1(-margins.sum(axis=0)), special.expit(-margins)
    value = weights @ (special.log_expit(margins).sum(axis=0) + np.log(inside))
    odds_outside = 1 / inside - 1
    gradients = np.einsum("sn,snp->np", past + odds_outside, sides)
    curvatures = np.vstack([past * (1 - past), odds_outside / inside])
    factors = np.concatenate([sides, sides.sum(axis=0, keepdims=True)])
    factors *= np.sqrt(weights * curvatures)[:, :, None]
    return float(value), gradients, factors


def _split_directions(sides: Floats) -> tuple[Floats, Floats]:
    """Bases of the directions that move some of these margins, and of those that move none."""
    if not len(sides):
        return np.empty((sides.shape[1], 0)), np.eye(sides.shape[1])
    _, sizes, directions = np.linalg.svd(np.linalg.qr(sides, mode="r"))
    rank = np.count_nonzero(sizes > 1e-10 * sizes[0])
    return directions[:rank].T, directions[rank:].T


def _separated(sides: Floats, margins: Floats) -> NDArray[np.bool_]:
    """The margins that some direction widens while it narrows none, by a linear programme."""
    # Such a direction cannot move a margin that the best fit leaves negative. That usually rules
    # out every direction, and spares the programme.
    sure, found = margins > NEGLIGIBLE, np.zeros(len(margins), dtype=bool)
    if sure.all():
        return sure
    moves = sides[sure] @ _split_directions(sides[~sure])[1]
    sizes = np.linalg.norm(moves, axis=1)
    if not (movable := sizes > NEGLIGIBLE).any():
        return found
    moves, rows = moves[movable] / sizes[movable, None], np.flatnonzero(sure)[movable]
    while len(rows):  # each round finds a direction, and the next looks among what it left
        limits = {"A_ub": -moves, "b_ub": np.zeros(len(rows)), "bounds": (-1, 1)}
        widened = moves @ optimize.linprog(-moves.sum(axis=0), **limits).x > 10 * NEGLIGIBLE
        if not widened.any():
            break
        found[rows[widened]] = True
        moves, rows = moves[~widened], rows[~widened]
    return found
