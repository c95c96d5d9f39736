"""The cumulative gains chart and the lift chart."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from mprank._core import Floats
from mprank._core.labels import check_sample
from mprank.metrics import roc_curve
from mprank.plots._style import (
    check_few_classes,
    class_colors,
    draw_chance_level,
    escape_mathtext,
    get_axes,
    legend_text,
)

# The lift is not drawn within the top 1%, where it depends on very few rows.
_LIFT_GRID = np.linspace(0.01, 1, 199)


def gains(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    lift: bool = False,
    label: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the cumulative gains chart: the recall of a class against the share of rows read.

    The list is read from its top, and tied rows are read together. With more than two classes
    there is one curve for each cut of the scale: a class and all above it. The dotted line is a
    random order. To compare rankings, draw them on the same axes.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`mprank.metrics.c_index`.
    lift : bool, default=False
        Draw the lift instead: the recall divided by the share read, from the top 1% on.
    label : str, optional
        The ranking's name in the legend.
    ax : Axes, optional
        Where to draw; by default a new figure.
    **style
        Passed to ``Axes.plot``, such as ``color`` or ``linestyle``.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mprank.plots import gains
    >>> share_read, recall = gains([0, 0, 1, 1], [1, 3, 2, 4]).lines[-1].get_data()
    >>> share_read, recall
    (array([0.  , 0.25, 0.5 , 0.75, 1.  ]), array([0. , 0.5, 0.5, 1. , 1. ]))
    """
    names = check_sample(y_true, y_score, classes, sample_weight).classes.tolist()
    check_few_classes(len(names))
    curves = gains_curves(y_true, y_score, classes, sample_weight)
    colors = class_colors(len(names))
    ax = get_axes(ax, (4.6, 4.4))
    draw_chance_level(ax, [1, 1] if lift else [0, 1], color="0.5")
    for name, (share_read, recall) in curves.items():
        line_style = normalize_kwargs(style, Line2D)
        label_parts = [] if label is None else [escape_mathtext(label)]
        if len(names) > 2:
            line_style.setdefault("color", colors[names.index(name)])
        if len(names) > 2 or label is None:
            label_parts.append(f"≥ {escape_mathtext(name)}")
        line_style["label"] = legend_text(", ".join(label_parts))
        if lift:
            lifts = np.interp(_LIFT_GRID, share_read, recall) / _LIFT_GRID
            ax.plot(_LIFT_GRID, lifts, **line_style)
        else:
            ax.plot(share_read, recall, **line_style)
    ax.set(xlim=(-0.02, 1.02), xlabel="Share of the rows read, from the top")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("Lift over a random order" if lift else "Share of the class caught")
    if not lift:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper right" if lift else "lower right", fontsize="small")
    return ax


def gains_curves(
    y_true: ArrayLike, y_score: ArrayLike, classes: ArrayLike | None, weights: ArrayLike | None
) -> dict[Hashable, tuple[Floats, Floats]]:
    """For each class but the lowest: the share of rows read, and the recall of it or higher."""
    sample = check_sample(y_true, y_score, classes, weights)
    names = sample.classes.tolist()
    curves = {}
    for cut in np.flatnonzero(sample.sizes)[1:]:
        fpr, tpr, _ = roc_curve(sample.codes >= cut, sample.score, sample_weight=sample.weights)
        prevalence = sample.sizes[cut:].sum() / sample.sizes.sum()
        share_read = prevalence * tpr + (1 - prevalence) * fpr
        curves[names[cut]] = share_read, tpr
    return curves
