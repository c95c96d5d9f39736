"""Laplace's approximation for an ordinal probit model with standard normal coefficients."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.special import log_ndtr

from mprank._core import Floats, Ints
from mprank._encoding import Matrix


class Sample(NamedTuple):
    """Encoded rows, their classes as 0, 1, ... with none absent, and positive weights."""

    X: Matrix
    codes: Ints
    weights: Floats


def reflect_to_lower_tail(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Return the (lower, upper) ends of each interval or of its mirror image, whichever is lower.

    Both have the same normal probability, and the normal CDF is more precise in the lower tail.
    """
    return np.minimum(lower, -upper), np.minimum(upper, -lower)


class ProbitLikelihood:
    """Each row's log-likelihood, and its derivatives.

    Attributes
    ----------
    log_probability, gradient, curvature : ndarray of shape (n_rows,)
        The log-likelihood, its derivative with respect to the score, and minus the second one.
    edge_gradient : ndarray of shape (2, n_rows)
        Its derivatives with respect to the lower and the upper threshold of the row's class.
    """

    def __init__(self, scores: Floats, codes: Ints, thresholds: Floats) -> None:
        edges = np.r_[-np.inf, thresholds, np.inf]
        z = np.array([edges[codes] - scores, edges[codes + 1] - scores])
        lower, upper = reflect_to_lower_tail(z[0], z[1])
        log_upper_cdf = log_ndtr(upper)
        self.log_probability = log_upper_cdf + np.log(-np.expm1(log_ndtr(lower) - log_upper_cdf))
        log_density = -(z**2 + np.log(2 * np.pi)) / 2
        self.edge_gradient = np.exp(log_density - self.log_probability) * [[-1], [1]]
        self.gradient = -self.edge_gradient.sum(axis=0)
        self._z = np.where(np.isinf(z), 0, z)  # the density is zero there in any case
        self._moment = (self._z * self.edge_gradient).sum(axis=0)
        self.curvature = (self.gradient**2 + self._moment).clip(0, 1)  # only rounding exceeds this

    def edge_derivatives(self) -> tuple[Floats, Floats]:
        """Return the derivatives of ``gradient`` and of ``curvature`` by the two thresholds."""
        of_gradient = self.edge_gradient * (self._z - self.gradient)
        of_moment = self.edge_gradient * (1 - self._z**2 - self._moment)
        return of_gradient, 2 * self.gradient * of_gradient + of_moment


class Posterior(NamedTuple):
    """The normal approximation at the mode of the posterior."""

    coef: Floats
    scores: Floats
    likelihood: ProbitLikelihood
    precision_cholesky: Floats  # the lower Cholesky factor of the precision of coef
    log_evidence: float


class EvidenceGradient(NamedTuple):
    """The gradients of the log evidence."""

    basis: Floats
    projected: Floats  # basis.T times the gradient with respect to the basis
    thresholds: Floats


def fit_posterior(
    basis: Floats, sample: Sample, thresholds: Floats, initial_scores: Floats, tol: float
) -> Posterior:
    """Find the mode by Newton's method with step halving. The log posterior is concave."""
    weights = sample.weights

    def evaluate(coef: Floats) -> tuple[float, ProbitLikelihood]:
        likelihood = ProbitLikelihood(basis @ coef, sample.codes, thresholds)
        return float(weights @ likelihood.log_probability - coef @ coef / 2), likelihood

    # The first step starts from scores, which need not lie in the span of the basis.
    likelihood = ProbitLikelihood(initial_scores, sample.codes, thresholds)
    factor = _precision_cholesky(basis, weights * likelihood.curvature)
    response = weights * (likelihood.curvature * initial_scores + likelihood.gradient)
    coef = cho_solve((factor, True), response @ basis)
    log_posterior, likelihood = evaluate(coef)
    while True:
        factor = _precision_cholesky(basis, weights * likelihood.curvature)
        gradient = (weights * likelihood.gradient) @ basis - coef
        step = cho_solve((factor, True), gradient)
        # tol is squared because the log determinant's error is about the root of this decrement.
        if gradient @ step < tol**2 * (1 - log_posterior):
            break
        for step_size in 0.5 ** np.arange(30):
            candidate = coef + step_size * step
            new_log_posterior, new_likelihood = evaluate(candidate)
            if new_log_posterior > log_posterior:
                break
        else:
            break  # rounding error hides any further improvement
        coef, log_posterior, likelihood = candidate, new_log_posterior, new_likelihood
    log_evidence = log_posterior - float(np.log(factor.diagonal()).sum())
    return Posterior(coef, basis @ coef, likelihood, factor, log_evidence)


def _precision_cholesky(basis: Floats, curvature: Floats) -> Floats:
    used = curvature > 1e-20  # a row far from its thresholds adds nothing but time
    weighted = basis[used]
    weighted *= np.sqrt(curvature[used])[:, None]
    precision = weighted.T @ weighted
    # The relative term is for enormous weights, beside which the prior's 1 is lost to rounding.
    np.fill_diagonal(precision, precision.diagonal() * (1 + 1e-13) + 1)
    return cholesky(precision, lower=True)


def evidence_gradient(basis: Floats, sample: Sample, posterior: Posterior) -> EvidenceGradient:
    """Differentiate the log evidence with respect to the basis and the thresholds."""
    coef, likelihood, weights = posterior.coef, posterior.likelihood, sample.weights
    identity = np.eye(len(coef))
    covariance = cho_solve((posterior.precision_cholesky, True), identity)
    basis_covariance = basis @ covariance
    score_variances = np.einsum("ij,ij->i", basis_covariance, basis)
    curvature_gradient = -weights * score_variances / 2
    gradient_by_edge, curvature_by_edge = likelihood.edge_derivatives()

    # The mode depends on the hyperparameters. The log posterior is stationary there, but the log
    # determinant is not, which adds the terms in `adjoint`.
    determinant_gradient = -curvature_gradient * curvature_by_edge.sum(axis=0)
    adjoint = determinant_gradient @ basis_covariance
    adjoint_scores = weights * (basis @ adjoint)

    likelihood_gradient = weights * likelihood.gradient
    score_gradient = likelihood_gradient + determinant_gradient
    score_gradient -= adjoint_scores * likelihood.curvature
    basis_gradient = basis_covariance  # reused in place, since it is large
    basis_gradient *= -(weights * likelihood.curvature)[:, None]
    basis_gradient += np.c_[score_gradient, likelihood_gradient] @ np.array([coef, adjoint])
    projected = np.outer(coef + adjoint, coef) + np.outer(coef, adjoint) + covariance - identity

    lower, upper = (
        weights * likelihood.edge_gradient
        + curvature_gradient * curvature_by_edge
        + adjoint_scores * gradient_by_edge
    )
    thresholds = np.bincount(sample.codes, lower)[1:] + np.bincount(sample.codes, upper)[:-1]
    return EvidenceGradient(basis_gradient, projected, thresholds.astype(float))
