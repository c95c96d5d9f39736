"""What reading a ranked list from the top would catch."""

from __future__ import annotations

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
from mprank.plots._rankings import check_few_classes, legend_text
from mprank.plots._style import axes, class_colors, escape_mathtext

_LIFT_AT = np.linspace(0.01, 1, 199)  # above the first hundredth, a row or two decide it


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
    """Draw the cumulative gains chart: the share of a class caught against the share of rows read.

    The list is read from its top, and tied rows are read together. With more than two classes
    there is one curve for each cut of the scale: a class and all above it. The dotted line is a
    random order. To compare rankings, draw them on the same axes.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`mprank.metrics.c_index`.
    lift : bool, default=False
        Draw the lift instead: the share caught over the share read, from the top 1% on.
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
    >>> read, caught = gains([0, 0, 1, 1], [1, 3, 2, 4]).lines[-1].get_data()
    >>> read, caught
    (array([0.  , 0.25, 0.5 , 0.75, 1.  ]), array([0. , 0.5, 0.5, 1. , 1. ]))
    """
    names = check_sample(y_true, y_score, classes, sample_weight).classes.tolist()
    check_few_classes(len(names))
    curves = gains_curves(y_true, y_score, classes, sample_weight)
    ax = axes(ax, (4.6, 4.4))
    if not any(line.get_gid() == "chance" for line in ax.lines):
        ax.plot([0, 1], [int(lift), 1], color="0.5", linestyle=":", linewidth=1, gid="chance")
    for name, (read, caught) in curves.items():
        look, texts = (
            normalize_kwargs(style, Line2D),
            [] if label is None else [escape_mathtext(label)],
        )
        if len(names) > 2:
            look.setdefault("color", class_colors(len(names))[names.index(name)])
        if len(names) > 2 or not texts:
            texts.append(f"≥ {escape_mathtext(name)}")
        points = (
            (_LIFT_AT, np.interp(_LIFT_AT, read, caught) / _LIFT_AT) if lift else (read, caught)
        )
        ax.plot(*points, label=legend_text(", ".join(texts)), **look)
    ax.set(xlim=(-0.02, 1.02), xlabel="Share of the rows read, from the top")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("Lift over a random order" if lift else "Share of the class caught")
    if not lift:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper right" if lift else "lower right", fontsize="small")
    return ax


def gains_curves(
    y_true: ArrayLike, y_score: ArrayLike, classes: ArrayLike | None, weights: ArrayLike | None
) -> dict[Any, tuple[Floats, Floats]]:
    """For each class but the lowest: the shares read, and caught of it and those above."""
    sample, curves = check_sample(y_true, y_score, classes, weights), {}
    names = sample.classes.tolist()
    for cut in np.flatnonzero(sample.sizes)[1:]:
        fpr, tpr, _ = roc_curve(sample.codes >= cut, sample.score, sample_weight=sample.weights)
        high = sample.sizes[cut:].sum() / sample.sizes.sum()
        curves[names[cut]] = high * tpr + (1 - high) * fpr, tpr
    return curves
