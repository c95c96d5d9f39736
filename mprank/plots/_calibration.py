"""Whether chances come true as often as they say."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_groups
from mprank.metrics import check_forecast
from mprank.plots._rankings import check_few_classes
from mprank.plots._style import axes, class_colors, escape_mathtext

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

    For each cut, the rows are sorted by the chance given to lying above it, and put into bins of
    about equal size. A point is a bin's mean chance against the share of its rows that do lie
    above, with Wilson's 95% interval. Calibrated chances follow the diagonal.

    Parameters
    ----------
    y_true, probabilities, classes, sample_weight
        As in :func:`mprank.metrics.ranked_probability_score`. Use rows that the model never saw.
    clusters : array-like of shape (n_rows,), optional
        One id a row, for rows that are not independent. They widen the intervals.
    n_bins : int, default=8
        The most points on a curve. Rows with equal chances always share a bin.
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
    order, n_rows = forecast.labels.classes, len(forecast.chances)
    check_few_classes(len(order))
    n_bins, ids = check_count(n_bins, "n_bins"), check_groups(clusters, n_rows, "clusters")
    weights = np.ones(n_rows) if forecast.weights is None else forecast.weights
    used, (said, happened) = weights > 0, forecast.by_cut()
    rows = weights[used], None if ids is None else ids[used]
    ax = axes(ax, (4.6, 4.4))
    ax.plot([0, 1], [0, 1], color="0.5", linestyle=":", linewidth=1)
    for cut, color in enumerate(class_colors(len(order))[1:]):
        mean, share, size = _bins(said[used, cut], happened[used, cut], *rows, n_bins)
        ax.vlines(mean, *_wilson(share, size), color=color, linewidth=1, alpha=0.7)
        label = f"≥ {escape_mathtext(order[cut + 1])}"
        ax.plot(mean, share, color=color, marker="o", markersize=4, label=label)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.set(xlabel="Predicted chance", ylabel="Observed share")
    ax.legend(loc="upper left", fontsize="small")
    return ax


def _bins(
    said: Floats, happened: NDArray[np.bool_], weights: Floats, ids: Ints | None, n_bins: int
) -> tuple[Floats, Floats, Floats]:
    """Each bin's mean chance, its observed share, and how many independent rows it is worth."""
    place = np.unique(said, return_inverse=True)[1]
    tied = np.bincount(place, weights)
    slots = (tied.cumsum() - tied / 2) / tied.sum() * n_bins // 1
    bins = np.unique(slots, return_inverse=True)[1][place]
    size = np.bincount(bins, weights).astype(float)
    mean, share = (np.bincount(bins, weights * values) / size for values in (said, happened))
    if ids is None:
        return mean, share, size
    cells, cell = np.unique(ids * len(size) + bins, return_inverse=True)

    def spread(values: Floats) -> Floats:
        return np.bincount(cells % len(size), np.bincount(cell, values) ** 2) / size**2

    variance, worst = spread(weights * (happened - share[bins])), spread(weights)
    # Where a bin shows no spread, assume that the rows of each cluster are copies.
    worth = np.divide(share * (1 - share), variance, out=1 / worst, where=variance > 1e-20)
    return mean, share, np.minimum(worth, np.maximum(size, np.bincount(bins)))


def _wilson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    centre = (size * share + _Z**2 / 2) / (size + _Z**2)
    reach = _Z * np.sqrt(size * share * (1 - share) + _Z**2 / 4) / (size + _Z**2)
    return centre - reach, centre + reach
