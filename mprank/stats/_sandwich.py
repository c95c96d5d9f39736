"""The sandwich variance of an ordinal regression, for clusters and sampling weights."""

from __future__ import annotations

import warnings

import numpy as np

from mprank._core import Bools, Floats
from mprank._core.text import format_list
from mprank.stats._design import Design
from mprank.stats._ordinal_fit import Fit
from mprank.stats._units import effective_size

_SMALL_LEVERAGE = 0.02  # below this, 1 + h is within 0.05% of 1 / (1 - h)
_SINGULAR = 1e-6


def unit_influences(design: Design, fit: Fit) -> Floats:
    """How far each slope moves when one unit is left out. The squares sum to the variance.

    The plain sandwich uses ``inv(H) @ u`` for a unit with gradient u, and is too small when some
    units have high leverage. This takes one Newton step without the unit, ``inv(H - H_unit) @ u``.
    A term that cannot be estimated without some unit gets NaN.
    """
    units = np.asarray(design.units)
    # In these coordinates H is the identity, and a unit's own information is its leverage.
    factors = fit.factors @ fit.root
    to_terms = fit.to_terms @ fit.root
    gradients = design.sum_by_unit(fit.gradients) @ fit.root
    projections = np.einsum("snp,np->sn", factors, gradients[units])
    first_order = np.einsum("sn,snp->np", projections / design.weights, factors)
    steps = gradients + design.sum_by_unit(first_order)
    undetermined = np.zeros(len(to_terms), dtype=bool)
    limit = np.sqrt(_SINGULAR) * np.linalg.norm(to_terms, axis=1)
    leverages = np.bincount(units, np.einsum("snp,snp->n", factors, factors))
    for unit in np.flatnonzero(leverages > _SMALL_LEVERAGE):
        unit_factors = factors[:, units == unit].reshape(-1, factors.shape[2])
        steps[unit], singular = _step_without(unit_factors, gradients[unit])
        undetermined |= np.linalg.norm(to_terms @ singular.T, axis=1) > limit
    influences = steps @ to_terms.T * np.sqrt(1 - 1 / len(steps))  # the jackknife's factor
    influences[:, undetermined] = np.nan
    return influences


def _step_without(factors: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    """Solve ``(I - factors.T @ factors) @ step = gradient``, and give the singular directions."""
    _, singular_values, directions = np.linalg.svd(factors, full_matrices=False)
    remaining = 1 - singular_values**2
    regular = remaining > _SINGULAR
    kept = directions[regular]
    step = gradient + (kept @ gradient * (1 / remaining[regular] - 1)) @ kept
    return step, directions[~regular]


def effective_units(design: Design) -> Floats:
    """For each term, the effective number of units, by their shares of its information."""
    sizes = abs(design.to_terms).max(axis=1, keepdims=True)
    to_terms = np.divide(design.to_terms, sizes, out=np.ones_like(design.to_terms), where=sizes > 0)
    # Each column is what remains of a term after adjusting for the others.
    residuals = design.rows @ to_terms.T
    return effective_size(design.sum_by_unit(residuals**2))


def warn_of_single_units(design: Design, terms: Bools, stacklevel: int = 3) -> None:
    if terms.any():
        warnings.warn(
            f"The estimate for {format_list(design.terms[terms], 10)} depends entirely on one "
            "cluster or row, so its variance cannot be estimated and no p-value is given for it. "
            "Merge rare levels, or leave out the column.",
            stacklevel=stacklevel,
        )
