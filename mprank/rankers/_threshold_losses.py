"""Losses of a score and ordered thresholds: proportional odds, and the all-thresholds hinge."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from mprank._core import Floats, Ints


class LossValue(NamedTuple):
    """A mean loss and its gradients."""

    loss: float
    score_gradient: Floats
    parameter_gradient: Floats
    duality_gap: float  # caused by smoothing a hinge


class ThresholdLoss:
    """A mean loss of the scores and of unconstrained parameters that define the thresholds.

    Every class must have rows, and the weights must sum to 1.
    """

    ftol: float  # L-BFGS's tolerance on the decrease of the objective, as a multiple of tol

    def __init__(self, codes: Ints, weights: Floats) -> None:
        self.codes = codes
        self.weights = weights
        self.class_prior = np.bincount(codes, weights)

    def initial_parameters(self) -> Floats:
        """Return parameters whose thresholds are the cumulative log odds of the classes."""
        below = self.class_prior.cumsum()[:-1]
        above = _reverse_cumsum(self.class_prior)[1:]
        return np.log(below / above)

    def thresholds(self, parameters: Floats) -> Floats:
        """Return the thresholds, in increasing order."""
        raise NotImplementedError

    def __call__(self, scores: Floats, parameters: Floats, width: float) -> LossValue:
        raise NotImplementedError


class ProportionalOddsLoss(ThresholdLoss):
    """The parameters are the first threshold, and the inverse softplus of each increment."""

    ftol = 1e-9

    def initial_parameters(self) -> Floats:
        thresholds = super().initial_parameters()
        increments = np.diff(thresholds).clip(1e-12, 30)
        return np.r_[thresholds[0], logit(-np.expm1(-increments))]

    def thresholds(self, parameters: Floats) -> Floats:
        increments = np.logaddexp(0, parameters[1:])
        return np.r_[parameters[0], increments].cumsum()

    def __call__(self, scores: Floats, parameters: Floats, width: float) -> LossValue:
        # A class's probability is expit(upper - s) * expit(s - lower) * (1 - exp(lower - upper)),
        # and the last factor is expit(parameter). This avoids subtracting two probabilities.
        edges = np.r_[-np.inf, self.thresholds(parameters), np.inf]
        above_upper = scores - edges[self.codes + 1]
        below_lower = edges[self.codes] - scores
        inner_prior = self.class_prior[1:-1]
        loss = self.weights @ (np.logaddexp(0, above_upper) + np.logaddexp(0, below_lower))
        loss += inner_prior @ np.logaddexp(0, -parameters[1:])

        upper_slopes = self.weights * expit(above_upper)
        lower_slopes = self.weights * expit(below_lower)
        as_lower_edge = np.bincount(self.codes, lower_slopes)[1:]
        as_upper_edge = np.bincount(self.codes, upper_slopes)[:-1]
        gradient = _reverse_cumsum(as_lower_edge - as_upper_edge)
        gradient[1:] = gradient[1:] * expit(parameters[1:]) - inner_prior * expit(-parameters[1:])
        return LossValue(loss, upper_slopes - lower_slopes, gradient, duality_gap=0.0)


class AllThresholdsLoss(ThresholdLoss):
    """The parameters are the thresholds themselves, since sorting them never increases the loss."""

    ftol = 1e-4

    def __init__(self, codes: Ints, weights: Floats) -> None:
        super().__init__(codes, weights)
        self.signs = np.where(codes > np.arange(len(self.class_prior) - 1)[:, None], 1.0, -1.0)

    def thresholds(self, parameters: Floats) -> Floats:
        return np.sort(parameters)

    def __call__(self, scores: Floats, parameters: Floats, width: float) -> LossValue:
        loss = duality_gap = 0.0
        score_gradient = np.zeros(len(scores))
        parameter_gradient = np.empty(len(parameters))
        for k, signs in enumerate(self.signs):
            violation = 1 - signs * (scores - parameters[k])
            slope = np.clip(violation / width, 0, 1)
            weighted_slope = self.weights * slope
            loss += weighted_slope @ violation - width / 2 * (weighted_slope @ slope)
            duality_gap += width * (weighted_slope @ (1 - slope))
            weighted_slope *= signs
            score_gradient -= weighted_slope
            parameter_gradient[k] = weighted_slope.sum()
        return LossValue(loss, score_gradient, parameter_gradient, duality_gap)


def _reverse_cumsum(values: np.ndarray) -> Floats:
    return values[::-1].cumsum()[::-1]
