"""Equal-frequency binning that never splits equal values."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mprank._core.checks import check_count, check_scores


def equal_frequency(values: ArrayLike, bins: int = 5) -> NDArray[np.intp]:
    """Cut numbers into ordered classes of about equal size, as Weka does.

    Equal values always share a class. After each cut the target size is worked out again from
    the rows and bins that remain, so one very common value does not swallow a bin, as it does
    with ``pandas.qcut``. Where ties leave room for fewer classes, a warning says so.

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
    bins = check_count(bins, "bins", least=2)
    numbers = check_scores(values, None, "values")
    _, position, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    cuts = _cuts(np.cumsum(counts).tolist(), bins)
    if len(cuts) + 1 < bins:
        message = f"Equal values leave only {len(cuts) + 1} of the {bins} bins asked for."
        warnings.warn(message, stacklevel=2)
    return np.searchsorted(cuts, position)


def _cuts(rows_up_to: list[int], bins: int) -> list[int]:
    """The distinct values, by position, that end a bin."""
    cuts: list[int] = []
    binned = 0
    for here, rows in enumerate(rows_up_to[:-1]):
        target = binned + (rows_up_to[-1] - binned) / (bins - len(cuts))
        if rows < target:
            continue
        before = rows_up_to[here - 1] if here else 0
        step_back = before > binned and target - before < rows - target
        cuts.append(here - 1 if step_back else here)
        binned = rows_up_to[cuts[-1]]
    last = len(rows_up_to) - 2
    if len(cuts) < bins - 1 and last >= 0 and last not in cuts:
        cuts.append(last)
    return cuts
