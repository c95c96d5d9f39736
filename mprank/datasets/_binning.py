"""Equal-frequency binning that never splits equal values."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mprank._core.checks import check_count, check_scores
from mprank._core.diagnostics import InputWarning


def equal_frequency(values: ArrayLike, bins: int = 5) -> NDArray[np.intp]:
    """Cut numbers into ordered classes of about equal size, as Weka does.

    Equal values always share a class. After each cut the target size is recomputed from
    the rows and bins that remain, so one very common value does not eliminate a bin, as it does
    with ``pandas.qcut``. A warning is raised if ties allow fewer classes than ``bins``.

    Parameters
    ----------
    values : array-like of shape (n_rows,)
        Numbers, none missing.
    bins : int, default=5
        The number of classes, at least 2.

    Returns
    -------
    ndarray of shape (n_rows,)
        Each row's class, from 0 for the lowest values.

    Examples
    --------
    >>> from mprank.datasets import equal_frequency
    >>> equal_frequency([1, 1, 1, 1, 1, 1, 2, 3, 4, 5], bins=3)
    array([0, 0, 0, 0, 0, 0, 1, 1, 2, 2])
    """
    bins = check_count(bins, "bins", minimum=2)
    numbers = check_scores(values, None, "values")
    _, positions, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    cuts = _find_cuts(np.cumsum(counts).tolist(), bins)
    if len(cuts) + 1 < bins:
        message = f"Equal values leave only {len(cuts) + 1} of the {bins} bins asked for."
        warnings.warn(InputWarning(message), stacklevel=2)
    return np.searchsorted(cuts, positions)


def _find_cuts(cumulative_counts: list[int], bins: int) -> list[int]:
    """Return the positions of the unique values at which a bin ends, except for the last bin."""
    cuts: list[int] = []
    n_binned = 0
    for i, count in enumerate(cumulative_counts[:-1]):
        n_remaining = cumulative_counts[-1] - n_binned
        target = n_binned + n_remaining / (bins - len(cuts))
        if count < target:
            continue
        previous = cumulative_counts[i - 1] if i else 0
        previous_is_closer = previous > n_binned and target - previous < count - target
        cuts.append(i - 1 if previous_is_closer else i)
        n_binned = cumulative_counts[cuts[-1]]
    # If a bin is left over, the highest value gets a bin of its own.
    last_cut = len(cumulative_counts) - 2
    if len(cuts) < bins - 1 and last_cut >= 0 and last_cut not in cuts:
        cuts.append(last_cut)
    return cuts
