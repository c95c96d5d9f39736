"""The search for the Gaussian process's hyperparameters, by maximising the evidence."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri
from sklearn.exceptions import ConvergenceWarning

from mprank._core import Floats
from mprank._encoding import Matrix
from mprank.rankers._laplace import Sample, evidence_gradient, fit_posterior
from mprank.rankers._nystrom import NystromPrior, rms_distance

_MAX_FACTOR = 1e3  # by which the amplitude, a length scale or a threshold increment may change
_MAX_AMPLITUDE = 30.0  # beyond it the classes are nearly separable, and Newton's method is slow
_MAX_THRESHOLD_SHIFT = 100


class _Parameters(NamedTuple):
    """The unconstrained form of the hyperparameters, in the order of the parameter vector."""

    log_amplitude: Floats  # one value
    log_length: Floats  # one value, common to all columns
    log_length_offsets: Floats  # one for each column, with a standard normal prior
    threshold_mean: Floats  # one value, in the unit of EvidenceSearch._threshold_unit
    log_increments: Floats  # between neighbouring thresholds


class EvidenceSearch:
    """Maximises the log evidence by L-BFGS.

    A point of the search holds the free parameters' offsets from their initial values, in units
    that make the curvature about equal. A given ``amplitude`` or ``length_scale`` stays fixed.
    """

    def __init__(
        self,
        sample: Sample,
        landmarks: Matrix,
        kernel: str,
        amplitude: float | None,
        length_scale: float | None,
        tol: float,
    ) -> None:
        self.sample = sample
        self.landmarks = landmarks
        self.linear = kernel == "linear"
        self.tol = tol
        n_columns = sample.X.shape[1]
        class_totals = np.bincount(sample.codes, sample.weights)
        cumulative = class_totals.cumsum()[:-1] / class_totals.sum()
        thresholds = ndtri(cumulative.clip(1e-12, 1 - 1e-12))
        increments = (np.sqrt(2) * np.diff(thresholds)).clip(1e-4)

        self.section_ends = np.cumsum([1, 1, n_columns, 1])
        self.initial = np.r_[
            np.log([amplitude or 1.0, length_scale or rms_distance(sample.X)]),
            np.zeros(n_columns),
            thresholds.mean(),
            np.log(increments),
        ]
        self.units = np.r_[np.ones(n_columns + 3), np.sqrt(10 / (10 + class_totals[1:-1]))]
        self.fits_length = length_scale is None and not self.linear
        fits_each_length = self.fits_length and kernel == "ard" and n_columns > 1
        self.is_free = np.r_[
            amplitude is None,
            self.fits_length,
            np.full(n_columns, fits_each_length),
            np.full(len(thresholds), True),
        ]
        self._scores = np.zeros(len(sample.codes))

    def run(self, max_iter: int) -> tuple[Floats, int]:
        """Return the best point, and the number of iterations."""
        start = np.zeros(self.is_free.sum())
        # With bounds, L-BFGS-B's first step is the whole gradient, so scale that to length 1.
        _, gradient = self.loss(start)
        self.units /= np.sqrt(np.linalg.norm(gradient)) or 1
        bounds = np.tile(np.log([1 / _MAX_FACTOR, _MAX_FACTOR]), (len(self.is_free), 1))
        sections = self._split(bounds)  # views
        sections.log_amplitude[:, 1] = np.log(_MAX_AMPLITUDE)
        sections.threshold_mean[:] = (-_MAX_THRESHOLD_SHIFT, _MAX_THRESHOLD_SHIFT)
        result = minimize(
            self.loss,
            start,
            method="L-BFGS-B",
            jac=True,
            bounds=(bounds / self.units[:, None])[self.is_free],
            options={"ftol": self.tol, "gtol": 0, "maxiter": max_iter, "maxcor": 30},
        )
        if result.nit >= max_iter:
            message = f"GaussianProcessRanker stopped after max_iter={max_iter} steps. Raise it."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return result.x, int(result.nit)

    def hyperparameters(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Return the amplitude, the length scales and the thresholds."""
        parameters = self._parameters(point)
        amplitude = float(np.exp(parameters.log_amplitude[0]))
        length_scales = np.exp(parameters.log_length + parameters.log_length_offsets)
        offsets = np.r_[0, np.exp(parameters.log_increments).cumsum()]
        mean = parameters.threshold_mean * self._threshold_unit(amplitude)
        return amplitude, length_scales, offsets - offsets.mean() + mean

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Return minus the log evidence and the length scales' log prior, and its gradient."""
        parameters = self._parameters(point)
        amplitude, length_scales, thresholds = self.hyperparameters(point)
        prior = NystromPrior(self.linear, amplitude, length_scales, self.landmarks)
        kernel = prior.kernel(self.sample.X)
        basis = prior.basis(kernel)
        posterior = fit_posterior(basis, self.sample, thresholds, self._scores, self.tol)
        self._scores = posterior.scores  # a warm start for the next point
        self._last_prior = prior
        self._last_dual_coef = prior.dual_coef(posterior.coef)

        partials = evidence_gradient(basis, self.sample, posterior)
        length_gradient = np.zeros(len(length_scales))
        if self.fits_length:
            length_gradient = prior.log_length_gradient(
                self.sample.X, kernel, partials.basis, partials.projected
            )
        shift_gradient = partials.thresholds.sum()
        centred_gradient = partials.thresholds - partials.thresholds.mean()
        unit = self._threshold_unit(amplitude)
        through_unit = shift_gradient * parameters.threshold_mean * (unit - 1 / unit)
        length_offsets = parameters.log_length_offsets
        gradient = np.r_[  # in the order of _Parameters
            partials.projected.trace() + through_unit,
            length_gradient.sum(),
            length_gradient - length_offsets,
            shift_gradient * unit,
            -np.exp(parameters.log_increments) * centred_gradient.cumsum()[:-1],
        ]
        loss = float(length_offsets @ length_offsets) / 2 - posterior.log_evidence
        return loss, -(self.units * gradient)[self.is_free]

    def last_scores(self, X: Matrix) -> Floats:
        """Score any rows with the model that was evaluated last."""
        return self._last_prior.kernel(X) @ self._last_dual_coef

    def _parameters(self, point: Floats) -> _Parameters:
        values = self.initial.copy()
        values[self.is_free] += self.units[self.is_free] * point
        return self._split(values)

    def _split(self, values: Floats) -> _Parameters:
        return _Parameters(*np.split(values, self.section_ends))

    def _threshold_unit(self, amplitude: float) -> float:
        """The unit of the thresholds' mean. Only a non-linear score can absorb a common shift."""
        return 1.0 if self.linear else float(np.hypot(1, amplitude))
