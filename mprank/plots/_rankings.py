"""Plots of one ranking: the ranked list, ROC curves, pairwise AUCs and the scores by class."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from mprank._core import Floats
from mprank._core.checks import check_count, check_scores
from mprank._core.labels import check_sample, encode_labels
from mprank._core.sorting import sort_scores
from mprank.metrics import pairwise_auc, roc_curve
from mprank.plots._style import (
    check_few_classes,
    class_colors,
    draw_chance_level,
    escape_mathtext,
    get_axes,
    legend_text,
    method_label,
)

_MAX_CELLS = 200
_MAX_OUTLINED_CELLS = 60
MAX_LABELS = 12  # beyond this, numbers in cells and a tick for every class would overlap
MAX_CLASSES_DRAWN = 200
_MAX_DOTS = 300


def ranked_list(
    y_true: ArrayLike,
    y_score: ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame,
    *,
    classes: ArrayLike | None = None,
    k: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a ranking as a strip of cells in the colours of the classes, its top on the left.

    Rows that tie share their cells, which show the mix of their classes. So do neighbouring
    rows when there are more than 200 positions to draw.

    Parameters
    ----------
    y_true, classes
        As in :func:`mprank.metrics.c_index`.
    y_score : array-like of shape (n_rows,), mapping or DataFrame
        One ranking, or several by name: each gets a strip.
    k : int, optional
        Draw only the first ``k`` positions.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mprank.plots import ranked_list
    >>> ax = ranked_list([0, 1, 2], {"right": [1, 2, 3], "tied": [1, 1, 1]})
    >>> [name.get_text() for name in ax.get_yticklabels()]
    ['right', 'tied']
    """
    labels = encode_labels(y_true, classes, "y_true")
    n_rows = len(labels.codes)
    n_classes = len(labels.classes)
    check_few_classes(n_classes)
    rankings = _named_scores(y_score, n_rows)
    n_positions = n_rows if k is None else min(check_count(k, "k"), n_rows)
    n_cells = min(n_positions, _MAX_CELLS)
    edges = np.linspace(0, n_positions, n_cells + 1).round()

    ax = get_axes(ax, (7, 1.1 + 0.5 * len(rankings)))
    colors = class_colors(n_classes)
    for strip, (_, score) in enumerate(rankings):
        shares = _class_shares(labels.codes, n_classes, score, edges)
        cumulative_shares = np.vstack([np.zeros(n_cells), shares.cumsum(axis=0)])
        levels = strip + 0.4 - 0.8 * cumulative_shares
        for code, name in enumerate(labels.classes):
            band = ax.stairs(levels[code + 1], edges + 0.5, baseline=levels[code], fill=True)
            band.set_facecolor(colors[code])
            if strip == 0:
                band.set_label(legend_text(escape_mathtext(name)))
    if n_positions <= _MAX_OUTLINED_CELLS:
        ax.vlines(edges + 0.5, -0.5, len(rankings) - 0.5, color="white", linewidth=1)
    _label_strips(ax, [name for name, _ in rankings], n_positions, n_classes)
    return ax


def _named_scores(
    y_score: ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame, n_rows: int
) -> list[tuple[str, np.ndarray]]:
    if not isinstance(y_score, Mapping | pd.DataFrame):
        return [("", check_scores(y_score, n_rows))]
    rankings = [
        (name, check_scores(score, n_rows, f"y_score[{name!r}]")) for name, score in y_score.items()
    ]
    if not rankings:
        raise ValueError("y_score holds no ranking. Give it at least one.")
    return rankings


def _class_shares(codes: np.ndarray, n_classes: int, score: np.ndarray, edges: Floats) -> Floats:
    """Each class's share of each cell. Cumulative counts are interpolated within a tie."""
    order, is_repeat = sort_scores(score)
    ranked_codes = codes[order[::-1]]
    tie_ends = np.append(0, np.flatnonzero(~is_repeat[::-1]) + 1)
    counts_at_edges = []
    for code in range(n_classes):
        counts = np.append(0, np.cumsum(ranked_codes == code))
        counts_at_edges.append(np.interp(edges, tie_ends, counts[tie_ends]))
    return np.diff(counts_at_edges) / np.diff(edges)


def _label_strips(ax: Axes, names: list[str], n_positions: int, n_classes: int) -> None:
    ax.set(xlim=(0.5, n_positions + 0.5), ylim=(len(names) - 0.5, -0.5))
    ax.set_xlabel("Rank (1 is the top)")
    ax.set_yticks(range(len(names)), [escape_mathtext(method_label(name)) for name in names])
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    style = {"ncols": min(n_classes, 6), "frameon": False, "fontsize": "small"}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, reverse=True, **style)


def roc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the ROC curve of a ranking, with its AUC in the legend.

    With more than two classes there is one curve for each cut of the scale: a class and all
    above it, against the rest. To compare rankings, draw them on the same axes.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`mprank.metrics.c_index`.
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
    >>> from mprank.plots import roc
    >>> ax = roc([0, 0, 1, 1], [1, 3, 2, 4], label="Mine")
    >>> ax.get_legend().get_texts()[0].get_text()
    'Mine (AUC 0.750)'
    """
    sample = check_sample(y_true, y_score, classes, sample_weight)
    cuts = np.flatnonzero(sample.sizes)[1:]
    check_few_classes(len(cuts) + 1)
    ax = get_axes(ax, (4.6, 4.4))
    draw_chance_level(ax, [0, 1], color="0.7")
    colors = class_colors(len(sample.classes))
    for cut in cuts:
        fpr, tpr, _ = roc_curve(sample.codes >= cut, sample.score, sample_weight=sample.weights)
        names = [] if label is None else [escape_mathtext(label)]
        line_style = normalize_kwargs(style, Line2D)
        if len(cuts) > 1:
            names.append(f"≥ {escape_mathtext(sample.classes[cut])}")
            line_style.setdefault("color", colors[cut])
        area = f"AUC {np.trapezoid(tpr, fpr):.3f}"
        text = f"{', '.join(names)} ({area})" if names else area
        ax.plot(fpr, tpr, label=legend_text(text), **line_style)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.set(xlabel="False-positive rate", ylabel="True-positive rate")
    ax.legend(loc="lower right", fontsize="small")
    return ax


def auc_heatmap(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the AUC of every pair of classes: blue above 0.5, white at 0.5 and red below.

    U is the mean of the cells. The colours always run from 0 to 1, so that plots are comparable.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight
        As in :func:`mprank.metrics.pairwise_auc`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mprank.plots import auc_heatmap
    >>> [cell.get_text() for cell in auc_heatmap([0, 0, 1, 2], [1, 2, 2, 3]).texts]
    ['0.75', '1.00', '1.00']
    """
    names = _class_names(check_sample(y_true, y_score, classes, sample_weight).classes)
    table = pairwise_auc(y_true, y_score, classes=classes, sample_weight=sample_weight)
    cells = table.to_numpy()[:-1, 1:].copy()
    cells[np.tril_indices(len(cells), -1)] = np.nan
    ax = get_axes(ax, (5, 4))
    image = ax.imshow(cells, cmap="RdBu", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="AUC")
    if len(names) <= MAX_LABELS:
        size = "medium" if len(names) <= 7 else "x-small"
        for low, high in np.argwhere(~np.isnan(cells)):
            value = cells[low, high]
            color = "white" if abs(value - 0.5) > 0.3 else "black"
            ax.text(high, low, f"{value:.2f}", ha="center", va="center", color=color, size=size)
    positions, labels = _ticks(names[1:])
    is_crowded = sum(map(len, labels)) > 24
    rotation, alignment = (35, "right") if is_crowded else (0, "center")
    ax.set_xticks(positions, labels, rotation=rotation, ha=alignment, rotation_mode="anchor")
    ax.set_yticks(*_ticks(names[:-1]))
    ax.set(xlabel="Higher class", ylabel="Lower class")
    ax.grid(False)
    return ax


def scores_by_class(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    seed: int | None = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw each class's scores as a strip of dots, with a box for its quartiles.

    In a good ranking, the boxes of higher classes lie further to the right.

    Parameters
    ----------
    y_true, y_score, classes
        As in :func:`mprank.metrics.c_index`. The scores must be finite.
    seed : int or None, default=0
        For the dots' jitter, and for which 300 rows of a larger class are drawn. The boxes and
        the whiskers, which reach the lowest and highest score, use all rows.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mprank.plots import scores_by_class
    >>> ax = scores_by_class(["low", "high", "low"], [1, 3, 2], classes=["low", "high"])
    >>> [tick.get_text() for tick in ax.get_yticklabels()]
    ['low (2)', 'high (1)']
    """
    sample = check_sample(y_true, y_score, classes)
    names = _class_names(sample.classes)
    score = sample.score.astype(float)
    if np.isinf(score).any():
        raise ValueError(
            f"y_score is infinite in row {np.argmax(np.isinf(score))}, which no axis can show. "
            "Clip the scores, or draw their ranks."
        )
    ax = get_axes(ax, (7, 1.2 + 0.45 * min(len(names), MAX_LABELS)))
    rng = np.random.default_rng(seed)
    for code, color in enumerate(class_colors(len(names))):
        class_scores = score[sample.codes == code]
        if len(class_scores) == 0:
            continue
        x = rng.choice(class_scores, min(len(class_scores), _MAX_DOTS), replace=False)
        y = code + rng.uniform(-0.25, 0.25, len(x))
        size, alpha = (28, 1.0) if len(x) < 30 else (10, 0.6)
        ax.scatter(x, y, s=size, c=color, alpha=alpha, lw=0)
        _draw_box(ax, class_scores, code)
    labels = [f"{name} ({count:,})" for name, count in zip(names, sample.sizes, strict=True)]
    ax.set_yticks(*_ticks(labels))
    ax.set(xlabel="Score", ylabel="Class (rows)", ylim=(-0.6, len(names) - 0.4))
    return ax


def _draw_box(ax: Axes, scores: Floats, y: int) -> None:
    minimum, q1, median, q3, maximum = np.quantile(scores, [0, 0.25, 0.5, 0.75, 1])
    bottom, top = y - 0.32, y + 0.32
    ax.hlines([y, y], [minimum, q3], [q1, maximum], color="black", linewidth=0.6)
    ax.plot([q1, q3, q3, q1, q1], [bottom, bottom, top, top, bottom], color="black", linewidth=0.8)
    ax.plot([median, median], [bottom, top], color="black", linewidth=2, gid="median")


def _class_names(classes: NDArray[np.generic]) -> list[str]:
    if len(classes) > MAX_CLASSES_DRAWN:
        raise ValueError(
            f"y_true has {len(classes)} classes, and a figure can show {MAX_CLASSES_DRAWN}. "
            "Bin them first, as mprank.datasets.equal_frequency does."
        )
    return [
        escape_mathtext(f"{name:g}" if isinstance(name, float) else name)
        for name in classes.tolist()
    ]


def _ticks(names: list[str]) -> tuple[range, list[str]]:
    """The positions and labels of at most MAX_LABELS evenly spaced ticks."""
    step = math.ceil(len(names) / MAX_LABELS)
    return range(0, len(names), step), names[::step]
