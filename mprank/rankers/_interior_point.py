"""A primal-dual interior-point solver for the all-thresholds hinge loss.

There is one margin constraint for each threshold and row::

    sign * (features @ coef - threshold) + slack - surplus = 1,   slack >= 0, surplus >= 0

The objective is ``|coef|**2 / 2 + sum(cost * slack)``. The solver is Mehrotra's
predictor-corrector method. A kernel machine is tuned over many powers of C. Where L-BFGS then needs
a thousand iterations, this needs a few dozen, and the features are few enough for Newton's method.
"""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

from mprank._core import Floats, Ints

_BATCH_ROWS = 2_048
_MAX_STEP_TO_BOUNDARY = 0.995


class _Iterate(NamedTuple):
    """The variables, or a step in them. All but the first have shape (n_thresholds, n_rows)."""

    primal: Floats  # the coefficients, then the thresholds
    dual: Floats  # the margin constraint's dual variable, as a fraction of the row's cost
    slack_dual: Floats  # 1 - dual, stored since the subtraction would lose it as it nears 0
    surplus: Floats  # dual * surplus is 0 at the optimum
    slack: Floats  # the hinge loss; slack_dual * slack is 0 at the optimum

    def advance(self, step: _Iterate) -> _Iterate:
        """Take as much of the step as keeps the non-negative variables positive, at most all."""
        relative_decreases = [
            (-change / value).max() for value, change in zip(self[1:], step[1:], strict=True)
        ]
        size = _MAX_STEP_TO_BOUNDARY / max(_MAX_STEP_TO_BOUNDARY, *relative_decreases)
        return _Iterate(*(value + size * change for value, change in zip(self, step, strict=True)))


class AllThresholdsSolver:
    """The quadratic programme for dense features, class indices and a cost for each row."""

    def __init__(self, features: Floats, codes: Ints, costs: Floats) -> None:
        self.features = features
        self.n_features = features.shape[1]
        self.costs = costs
        self.signs = np.where(codes > np.arange(codes.max())[:, None], 1.0, -1.0)
        # Aiming at equal cost-weighted complementarity products keeps rows of low cost from
        # limiting the step size.
        relative_costs = costs / costs.max()
        self.centring_weights = relative_costs.mean() / relative_costs

    def solve(self, tol: float, max_iter: int) -> tuple[Floats, int]:
        """Return the coefficients and the number of iterations."""
        point = self._initial_point()
        gap = self._duality_gap(point)
        n_iter = 0
        while gap > tol and n_iter < max_iter:
            if self._complementarity(point) < 1e-30:  # only rounding error is left
                break
            point = self._iterate(point)
            gap = self._duality_gap(point)
            n_iter += 1
        if gap > tol:
            warnings.warn(
                f"SupportVectorRanker stopped after {n_iter} steps with a duality gap of "
                f"{gap:.1g}. Raise max_iter or tol, or lower C.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return point.primal[: self.n_features], n_iter

    def _initial_point(self) -> _Iterate:
        """Start dual feasible: each threshold's signed duals sum to 0. Steps preserve that."""
        cost_above = (self.signs > 0) @ self.costs[:, None]
        cost_below = (self.signs < 0) @ self.costs[:, None]
        cost_of_own_side = np.where(self.signs > 0, cost_above, cost_below)
        dual = np.minimum(cost_above, cost_below) / cost_of_own_side / 2
        primal = np.zeros(self.n_features + len(dual))
        ones = np.ones_like(dual)
        return _Iterate(primal, dual, slack_dual=1 - dual, surplus=ones, slack=2 * ones)

    def _margins(self, primal: Floats) -> Floats:
        coef, thresholds = primal[: self.n_features], primal[self.n_features :]
        return self.signs * (self.features @ coef - thresholds[:, None])

    def _dual_to_primal(self, dual: Floats) -> Floats:
        """Multiply the cost-weighted dual variables by the transposed constraint matrix."""
        signed = self.signs * self.costs * dual
        return np.concatenate([signed.sum(axis=0) @ self.features, -signed.sum(axis=1)])

    def _duality_gap(self, point: _Iterate) -> float:
        """Return the primal minus the dual objective, as a fraction of the primal."""
        coef = point.primal[: self.n_features]
        hinge = np.maximum(1 - self._margins(point.primal), 0)
        primal_objective = coef @ coef / 2 + hinge.sum(axis=0) @ self.costs
        dual_coef = self._dual_to_primal(point.dual)[: self.n_features]
        dual_objective = point.dual.sum(axis=0) @ self.costs - dual_coef @ dual_coef / 2
        return 1 - dual_objective / primal_objective

    def _complementarity(self, point: _Iterate) -> float:
        """Return the cost-weighted mean of the products that are 0 at the optimum."""
        products = point.dual * point.surplus + point.slack_dual * point.slack
        return products.mean(axis=0) @ self.costs / (2 * self.costs.sum())

    def _iterate(self, point: _Iterate) -> _Iterate:
        primal, dual, slack_dual, surplus, slack = point
        scaling = 1 / (surplus / dual + slack / slack_dual)
        factor = cho_factor(self._newton_matrix(scaling * self.costs), check_finite=False)
        penalty_gradient = primal.copy()
        penalty_gradient[self.n_features :] = 0  # the thresholds are not penalised
        violation = 1 - self._margins(primal)

        def newton_step(surplus_product: Floats | float, slack_product: Floats | float) -> _Iterate:
            """Return the step that aims at these values of the two complementarity products."""
            target_surplus = surplus_product / dual
            target_slack = slack_product / slack_dual
            residual = scaling * (violation + target_surplus - target_slack)
            right_hand_side = self._dual_to_primal(dual + residual) - penalty_gradient
            primal_step = cho_solve(factor, right_hand_side, check_finite=False)
            dual_step = residual - scaling * self._margins(primal_step)
            surplus_step = target_surplus - surplus * (1 + dual_step / dual)
            slack_step = target_slack - slack * (1 - dual_step / slack_dual)
            return _Iterate(primal_step, dual_step, -dual_step, surplus_step, slack_step)

        # The predictor aims at 0. It shows how far the products can fall, and gives the
        # second-order terms that the corrector subtracts.
        predictor = newton_step(0, 0)
        current = self._complementarity(point)
        predicted = self._complementarity(point.advance(predictor))
        target = current * (predicted / current) ** 3 * self.centring_weights
        corrector = newton_step(
            target - predictor.dual * predictor.surplus,
            target - predictor.slack_dual * predictor.slack,
        )
        return point.advance(corrector)

    def _newton_matrix(self, scaling: Floats) -> Floats:
        """Return the upper triangle of the matrix of the reduced Newton system."""
        n = self.n_features
        matrix = np.diag(np.concatenate([np.ones(n), scaling.sum(axis=1)]))
        row_scales = np.sqrt(scaling.sum(axis=0))[:, None]
        for rows in gen_batches(len(row_scales), _BATCH_ROWS):
            scaled = row_scales[rows] * self.features[rows]
            matrix[:n, :n] += scaled.T @ scaled
        matrix[:n, n:] = -(scaling @ self.features).T
        # Inflating the diagonal keeps the matrix positive definite despite rounding.
        matrix[np.diag_indices_from(matrix)] *= 1 + 1e-13
        return matrix
