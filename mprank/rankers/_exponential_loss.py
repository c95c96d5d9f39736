"""The exponential losses over pairs that RankBoost and the p-norm push minimise.

``evaluate(scores)`` returns the log of the loss and its gradient, and stores what
``line_search`` needs to find the best step from those scores.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from mprank._core import Floats, Ints
from mprank.rankers._cells import Cells

MAX_STEP = 4.0  # a stump that reverses no pair would otherwise get an infinite weight
_MAX_EXPONENT = 500.0  # exp of this does not overflow


class ClassLoss:
    """The p-norm, over rows, of ``sum(exp(f_row - f_higher))`` over the group's higher rows.

    At p = 1 this is RankBoost's sum over pairs. The pairs are not formed, since a cell's term is
    the product of a low factor, its sum of ``exp(p * f)``, and the p-th power of a high factor,
    the higher cells' sum of ``exp(-f)``.
    """

    def __init__(self, cells: Cells, p: float) -> None:
        self.cells = cells
        self.p = p
        self.log_weights = np.log(cells.weights)

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        """Return the log of the loss, and its gradient with respect to the scores."""
        cells, p = self.cells, self.p
        log_low_sums, self.low_softmax = cells.softmax(self.log_weights + p * scores)
        self.log_high_sums, self.high_softmax = cells.softmax(self.log_weights - scores)
        self.log_above = cells.logsumexp_above(self.log_high_sums)
        # The fraction of the loss on pairs whose lower row is in each cell.
        log_loss, self.low_fractions = _softmax(log_low_sums + p * self.log_above)

        # The same for pairs whose higher row is in each cell.
        log_above = np.where(cells.is_highest, 0, self.log_above)
        log_derivatives = log_low_sums + (p - 1) * log_above - log_loss
        high_fractions = np.exp(self.log_high_sums + cells.logsumexp_below(log_derivatives))

        as_low = self.low_softmax * cells.repeat_per_row(self.low_fractions)
        as_high = self.high_softmax * cells.repeat_per_row(high_fractions)
        return log_loss / p, as_low - as_high

    def line_search(self, selected: NDArray[np.bool_]) -> float:
        """Return the amount to add to the selected rows' scores that minimises the loss."""
        low_other, high_other = self._factors(~selected)
        low_selected, high_selected = self._factors(selected)
        p = self.p
        if p == 1:
            return _exact_step(float(low_other @ high_selected), float(low_selected @ high_other))

        def derivative(step: float) -> float:
            """The derivative of the log of the loss, which is convex in the step."""
            raised = low_selected * np.exp(p * step)
            lowered = high_selected * np.exp(-step)
            low = low_other + raised
            high = high_other + lowered
            return float((raised - low * lowered / high) @ high**p / (low @ high**p))

        direction = -np.sign(derivative(0.0))
        largest_step = direction * min(MAX_STEP, _MAX_EXPONENT / p)
        if direction * derivative(largest_step) <= 0:
            return float(largest_step)
        return brentq(derivative, 0, largest_step, xtol=1e-14)

    def _factors(self, rows: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Return these rows' part of the low and the high factor of each cell that has a loss."""
        cells = self.cells
        used = self.low_fractions > 0
        low = self.low_fractions * cells.sum_per_cell(self.low_softmax * rows)
        with np.errstate(divide="ignore"):
            log_fractions = np.log(cells.sum_per_cell(self.high_softmax * rows))
            log_above = cells.logsumexp_above(self.log_high_sums + log_fractions)
        return low[used], np.exp(log_above[used] - self.log_above[used])


class PairLoss:
    """The sum of ``exp(f_other - f_preferred)`` over a list of (preferred row, other row)."""

    def __init__(self, pairs: Ints, weights: Floats) -> None:
        self.high, self.low = np.ascontiguousarray(pairs[weights > 0].T)
        self.log_weights = np.log(weights[weights > 0])

    def evaluate(self, scores: Floats) -> tuple[float, Floats]:
        """Return the log of the loss, and its gradient with respect to the scores."""
        log_loss, self.fractions = _softmax(self.log_weights + scores[self.low] - scores[self.high])
        as_low = np.bincount(self.low, self.fractions, len(scores))
        as_high = np.bincount(self.high, self.fractions, len(scores))
        return log_loss, np.subtract(as_low, as_high, dtype=np.float64)

    def line_search(self, selected: NDArray[np.bool_]) -> float:
        """Return the amount to add to the selected rows' scores that minimises the loss."""
        high, low = selected[self.high], selected[self.low]
        return _exact_step(self.fractions @ (high & ~low), self.fractions @ (low & ~high))


def _softmax(logs: Floats) -> tuple[float, Floats]:
    """Return the log-sum-exp and the softmax."""
    largest = logs.max()
    terms = np.exp(logs - largest)
    total = terms.sum()
    return float(largest + np.log(total)), terms / total


def _exact_step(concordant: float, discordant: float) -> float:
    """Minimise ``concordant * exp(-step) + discordant * exp(step)``."""
    with np.errstate(divide="ignore"):
        step = (np.log(concordant) - np.log(discordant)) / 2
    return float(np.clip(step, -MAX_STEP, MAX_STEP))
