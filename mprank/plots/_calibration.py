"""The calibration plot of predicted class probabilities."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_groups
from mprank.metrics import check_forecast
from mprank.plots._style import check_few_classes, class_colors, escape_mathtext, get_axes

_Z = ndtri(0.975)


def calibration(
    y_true: ArrayLike,
    probabilities: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    n_bins: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Draw a calibration plot (reliability diagram), with one curve for each cut of the scale.

    For each cut, the rows are sorted by the predicted probability of a class above it, and put into
    bins of about equal size. A point shows a bin's mean probability against the observed frequency,
    with Wilson's 95% interval. Calibrated probabilities follow the diagonal.

    Parameters
    ----------
    y_true, probabilities, classes, sample_weight
        As in :func:`mprank.metrics.ranked_probability_score`. Use held-out rows.
    clusters : array-like of shape (n_rows,), optional
        One id for each row, for rows that are not independent. They widen the intervals.
    n_bins : int, default=8
        The maximum number of points on a curve. Equal probabilities always share a bin.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mprank.plots import calibration
    >>> ax = calibration([1, 2, 3, 3], [[0.25, 0.25, 0.5]] * 4)
    >>> [entry.get_text() for entry in ax.get_legend().get_texts()]
    ['≥ 2', '≥ 3']
    """
    forecast = check_forecast(y_true, probabilities, classes, sample_weight, clusters=clusters)
    names = forecast.labels.classes
    n_rows = len(forecast.labels.codes)
    check_few_classes(len(names))
    n_bins = check_count(n_bins, "n_bins")
    cluster_ids = check_groups(clusters, n_rows, "clusters")
    weights = np.ones(n_rows) if forecast.weights is None else forecast.weights
    predicted, observed = forecast.by_cut()
    used = weights > 0
    if cluster_ids is not None:
        cluster_ids = cluster_ids[used]

    ax = get_axes(ax, (4.6, 4.4))
    ax.plot([0, 1], [0, 1], color="0.5", linestyle=":", linewidth=1)
    for cut, color in enumerate(class_colors(len(names))[1:]):
        mean, frequency, size = _summarize_bins(
            predicted[used, cut], observed[used, cut], weights[used], cluster_ids, n_bins
        )
        low, high = _wilson_interval(frequency, size)
        ax.vlines(mean, low, high, color=color, linewidth=1, alpha=0.7)
        label = f"≥ {escape_mathtext(names[cut + 1])}"
        ax.plot(mean, frequency, color=color, marker="o", markersize=4, label=label)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.set(xlabel="Predicted probability", ylabel="Observed frequency")
    ax.legend(loc="upper left", fontsize="small")
    return ax


def _summarize_bins(
    predicted: Floats,
    observed: NDArray[np.bool_],
    weights: Floats,
    clusters: Ints | None,
    n_bins: int,
) -> tuple[Floats, Floats, Floats]:
    """Each bin's mean probability, observed frequency and effective sample size."""
    bins = _quantile_bins(predicted, weights, n_bins)
    size = np.bincount(bins, weights).astype(float)
    mean = np.bincount(bins, weights * predicted) / size
    frequency = np.bincount(bins, weights * observed) / size
    if clusters is None:
        return mean, frequency, size

    # A cell is the rows of one cluster in one bin.
    cells, cell_of_row = np.unique(clusters * len(size) + bins, return_inverse=True)
    bin_of_cell = cells % len(size)
    cell_residuals = np.bincount(cell_of_row, weights * (observed - frequency[bins]))
    cell_weights = np.bincount(cell_of_row, weights)
    variance = np.bincount(bin_of_cell, cell_residuals**2) / size**2
    # Where a bin's variance is zero, assume that the rows of each cluster are copies.
    size_if_copies = size**2 / np.bincount(bin_of_cell, cell_weights**2)
    effective_size = np.divide(
        frequency * (1 - frequency), variance, out=size_if_copies, where=variance > 1e-20
    )
    max_size = np.maximum(size, np.bincount(bins))
    return mean, frequency, np.minimum(effective_size, max_size)


def _quantile_bins(values: Floats, weights: Floats, n_bins: int) -> Ints:
    """Number the bins of about equal weight from 0, keeping equal values together."""
    value_index = np.unique(values, return_inverse=True)[1]
    value_weights = np.bincount(value_index, weights)
    quantiles = (value_weights.cumsum() - value_weights / 2) / value_weights.sum()
    bin_of_value = np.unique(np.floor(quantiles * n_bins), return_inverse=True)[1]
    return bin_of_value[value_index]


def _wilson_interval(frequency: Floats, size: Floats) -> tuple[Floats, Floats]:
    centre = (size * frequency + _Z**2 / 2) / (size + _Z**2)
    half_width = _Z * np.sqrt(size * frequency * (1 - frequency) + _Z**2 / 4) / (size + _Z**2)
    return centre - half_width, centre + half_width
