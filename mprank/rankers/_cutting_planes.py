"""The cutting-plane solver for the one-slack structural SVM."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mprank._core import Floats, Ints
from mprank._encoding import Matrix
from mprank.rankers._constraints import Constraint

# The next plane is taken this far from the best point towards the minimum of the planes.
_STEP_FRACTION = 0.1
_MAX_INACTIVE_ROUNDS = 50  # after which a plane is dropped
_SLACK_TOLERANCE = 1e-12  # for rounding error


def cutting_planes(
    X: Matrix, most_violated: Callable[[Floats], Constraint], C: float, tol: float, max_iter: int
) -> tuple[Floats, int, bool]:
    """Minimise ``w @ w / 2 + C * slack``. Return ``w``, the rounds, and whether it converged."""
    working_set = _WorkingSet(X.shape[1], C)
    coef = best_coef = np.zeros(X.shape[1])
    # Bounds on the minimum of the objective divided by C.
    upper = np.inf
    lower = 0.0
    for n_iter in range(1, max_iter + 1):
        constraint = most_violated(X @ coef)
        normal = constraint.coefficients @ X
        value = float(coef @ coef / (2 * C) + constraint.loss - normal @ coef)
        if value <= upper:
            best_coef = coef
            upper = value
        if n_iter == 1:
            value_at_zero = value
        # With a small C little can be gained over w = 0, so the gap must be small beside that too.
        elif upper - lower <= tol * min(upper, value_at_zero - lower) + _SLACK_TOLERANCE:
            return best_coef, n_iter, True
        working_set.add(constraint.loss, normal)
        target, lower = working_set.solve()
        # The minimum of the planes oscillates, so a plane near the best point is more informative.
        coef = best_coef + _STEP_FRACTION * (target - best_coef)
    return best_coef, max_iter, False


class _WorkingSet:
    """The constraints found so far, as planes ``loss - normal @ w`` that bound the slack below."""

    def __init__(self, n_features: int, C: float) -> None:
        self.C = C
        # The first constraint is the correct ordering, which keeps the slack non-negative.
        self.losses = np.zeros(1)
        self.normals = np.zeros((1, n_features))
        self.gram = np.zeros((1, 1))  # C times the inner products of the normals
        self.dual = np.ones(1)
        self.inactive_rounds = np.zeros(1)

    def add(self, loss: float, normal: Floats) -> None:
        """Add a plane, and drop those that have been inactive for too long."""
        inactive_rounds = np.where(self.dual > 0, 0, self.inactive_rounds + 1)
        kept = inactive_rounds < _MAX_INACTIVE_ROUNDS
        self.inactive_rounds = np.append(inactive_rounds[kept], 0)
        self.losses = np.append(self.losses[kept], loss)
        self.normals = np.vstack([self.normals[kept], normal])
        self.dual = np.append(self.dual[kept], 0)
        gram = np.empty((len(self.normals), len(self.normals)))
        gram[:-1, :-1] = self.gram[kept][:, kept]
        gram[-1] = gram[:, -1] = self.C * (self.normals @ normal)
        self.gram = gram

    def solve(self) -> tuple[Floats, float]:
        """Return the best ``w`` under these constraints, and a lower bound on the objective / C."""
        self.dual = _solve_dual(self.gram, self.losses, self.dual)
        coef = self.C * (self.dual @ self.normals)
        return coef, float(self.dual @ self.losses - coef @ coef / (2 * self.C))


def _solve_dual(gram: Floats, losses: Floats, start: Floats) -> Floats:
    """Maximise ``dual @ losses - dual @ gram @ dual / 2`` over the probability simplex.

    This active-set method can start from the previous round's solution, which SciPy's cannot.
    """
    dual = start.copy()
    active = np.flatnonzero(dual)
    for _ in range(len(dual)):
        violations = losses - gram @ dual
        most_violated = violations.argmax()
        if violations[most_violated] <= violations[active].max() + _SLACK_TOLERANCE / 10:
            break
        active = np.append(active, most_violated)
        target = _solve_on_active_set(gram, losses, active)
        while target.min() < 0:
            # Move towards the target until a variable reaches zero, and make that one inactive.
            current = dual[active]
            negative = np.flatnonzero(target < 0)
            step_sizes = current[negative] / (current - target)[negative]
            blocking = negative[step_sizes.argmin()]
            dual[active] = np.maximum(current + step_sizes.min() * (target - current), 0)
            dual[active[blocking]] = 0
            active = np.delete(active, blocking)
            target = _solve_on_active_set(gram, losses, active)
        dual[active] = target / target.sum()
    return dual


def _solve_on_active_set(gram: Floats, losses: Floats, active: Ints) -> Floats:
    """Return dual variables of any sign, summing to 1, that violate all active planes equally."""
    gram = gram[active][:, active]
    system = np.ones((len(active) + 1, len(active) + 1))
    # The ridge term keeps the system solvable when the planes outnumber the features.
    system[:-1, :-1] = gram + np.diag(1e-14 * (1 + gram.diagonal()))
    system[-1, -1] = 0
    return np.linalg.solve(system, np.append(losses[active], 1))[:-1]
