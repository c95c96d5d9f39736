"""The proportional-odds model by maximum likelihood, with detection of separation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from mprank._core import Bools, Floats, Ints
from mprank.rankers import ThresholdRanker
from mprank.stats._design import NEGLIGIBLE, Design

_NO_PENALTY = 1e12  # times the mean loss


class Fit(NamedTuple):
    """A fit by maximum likelihood. Its parameters are the design's slopes, then the thresholds."""

    slopes: Floats  # of the terms
    finite: Bools  # the terms that have an estimate
    to_terms: Floats  # from the parameters
    inverse: Floats  # of the observed information
    root: Floats  # root @ root.T is that inverse
    factors: Floats  # three vectors a row, whose outer products sum to its information
    gradients: Floats  # of each row's log-likelihood
    margins: Floats  # each row's distance to the threshold above it, and to the one below
    log_likelihood: float


def fit_model(design: Design, codes: Ints) -> Fit:
    """Fit the model, and take the limit in which the margins of separated rows are infinite."""
    weights = design.weights
    n_classes = int(codes.max()) + 1
    model = ThresholdRanker(C=_NO_PENALTY / weights.sum(), standardize=False, tol=1e-7)
    model.fit(design.rows, codes, sample_weight=weights)
    params = np.r_[model.coef_, model.thresholds_]

    # Both margins of a row are linear in the parameters.
    threshold_indicators = np.eye(n_classes + 1)[:, 1:-1]
    upper = np.c_[-design.rows, threshold_indicators[codes + 1]]
    lower = np.c_[design.rows, -threshold_indicators[codes]]
    jacobian = np.stack([upper, lower])
    margins = jacobian @ params
    # The highest class has no threshold above it, and the lowest none below.
    bounded = np.stack([codes < n_classes - 1, codes > 0])
    bounded[bounded] = ~_separated(jacobian[bounded], margins[bounded])
    margins[~bounded] = np.inf

    # A term has an estimate only if it is orthogonal to every unidentified direction.
    identified, unidentified = _split_directions(jacobian[bounded])
    to_terms = np.c_[design.to_terms, np.zeros((len(design.terms), n_classes - 1))]
    scaled = to_terms / abs(to_terms).max(axis=1, keepdims=True).clip(min=1e-300)
    overlap = abs(scaled @ unidentified).max(axis=1, initial=0)
    finite = ~design.collinear & (overlap < 10 * NEGLIGIBLE)

    log_likelihood, gradients, factors = _derivatives(jacobian, margins, weights)
    flat = factors.reshape(-1, len(params))
    information = identified.T @ (flat.T @ flat) @ identified
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    eigenvalues = eigenvalues.clip(min=1e-16 * eigenvalues.max(initial=0))
    root = identified @ eigenvectors / np.sqrt(eigenvalues)
    return Fit(
        slopes=to_terms @ params,
        finite=finite,
        to_terms=to_terms,
        inverse=root @ root.T,
        root=root,
        factors=factors,
        gradients=gradients,
        margins=margins,
        log_likelihood=log_likelihood,
    )


def _derivatives(
    jacobian: Floats, margins: Floats, weights: Floats
) -> tuple[float, Floats, Floats]:
    """The log-likelihood, each row's gradient, and the factors of each row's information.

    With margins a and b, a row's probability is ``expit(a) * expit(b) * (1 - exp(-a - b))``.
    """
    inside = -np.expm1(-margins.sum(axis=0))
    beyond = special.expit(-margins)  # the probability of lying beyond each threshold
    value = weights @ (special.log_expit(margins).sum(axis=0) + np.log(inside))
    odds_outside = 1 / inside - 1
    gradients = np.einsum("sn,snp->np", beyond + odds_outside, jacobian)
    curvatures = np.vstack([beyond * (1 - beyond), odds_outside / inside])
    factors = np.concatenate([jacobian, jacobian.sum(axis=0, keepdims=True)])
    factors *= np.sqrt(weights * curvatures)[:, :, None]
    return float(value), gradients, factors


def _split_directions(jacobian: Floats) -> tuple[Floats, Floats]:
    """Bases of the directions that move some of these margins, and of those that move none."""
    if not len(jacobian):
        return np.empty((jacobian.shape[1], 0)), np.eye(jacobian.shape[1])
    _, singular_values, directions = np.linalg.svd(np.linalg.qr(jacobian, mode="r"))
    rank = np.count_nonzero(singular_values > 1e-10 * singular_values[0])
    return directions[:rank].T, directions[rank:].T


def _separated(jacobian: Floats, margins: Floats) -> Bools:
    """The margins that some direction widens while it narrows none, by a linear programme."""
    # Such a direction cannot change a margin that is negative at the optimum. That usually rules
    # out every direction, so that no programme has to be solved.
    positive = margins > NEGLIGIBLE
    if positive.all():
        return positive
    _, free_directions = _split_directions(jacobian[~positive])
    changes = jacobian[positive] @ free_directions
    norms = np.linalg.norm(changes, axis=1)
    movable = norms > NEGLIGIBLE
    changes = changes[movable] / norms[movable, None]
    rows = np.flatnonzero(positive)[movable]
    separated = np.zeros(len(margins), dtype=bool)
    while len(rows):  # each round finds one direction, among the margins that remain
        solution = optimize.linprog(
            -changes.sum(axis=0), A_ub=-changes, b_ub=np.zeros(len(rows)), bounds=(-1, 1)
        )
        widened = changes @ solution.x > 10 * NEGLIGIBLE
        if not widened.any():
            break
        separated[rows[widened]] = True
        changes, rows = changes[~widened], rows[~widened]
    return separated
