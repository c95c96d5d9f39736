"""Figures of one ranking: the list itself, its ROC curves, and the classes that it separates."""

from __future__ import annotations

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
from mprank.plots._style import axes, class_colors, escape_mathtext, method_label

_MOST_CLASSES = 20
_MOST_CELLS = 200
_MOST_RULED_CELLS = 60
MAX_LABELS = 12  # beyond this, numbers in cells and a tick for every class would collide
MAX_CLASSES_DRAWN = 200
MOST_DOTS = 300


def ranked_list(
    y_true: ArrayLike,
    y_score: ArrayLike | Mapping[Any, ArrayLike] | pd.DataFrame,
    *,
    classes: ArrayLike | None = None,
    k: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a ranking as a strip of cells in the colours of the classes, its top on the left.

    Rows that tie share their cells, which show the mix of their classes. So do neighbouring
    rows when there are more than 200 places to draw.

    Parameters
    ----------
    y_true, classes
        As in :func:`mprank.metrics.c_index`.
    y_score : array-like of shape (n_rows,), mapping or DataFrame
        One ranking, or several by name: each gets a strip.
    k : int, optional
        Draw only the first ``k`` places.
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
    codes, ordered, _ = encode_labels(y_true, classes, "y_true")
    check_few_classes(len(ordered))
    scores = _named_scores(y_score, len(codes))
    places = len(codes) if k is None else min(check_count(k, "k"), len(codes))
    edges = np.linspace(0, places, min(places, _MOST_CELLS) + 1).round()
    ax = axes(ax, (7, 1.1 + 0.5 * len(scores)))
    colors = class_colors(len(ordered))
    for strip, (_, score) in enumerate(scores):
        shares = _class_shares(codes, len(ordered), score, edges)
        levels = strip + 0.4 - 0.8 * np.vstack([np.zeros(len(edges) - 1), shares.cumsum(axis=0)])
        for code, name in enumerate(ordered):
            band = ax.stairs(levels[code + 1], edges + 0.5, baseline=levels[code], fill=True)
            band.set(
                facecolor=colors[code], label=None if strip else legend_text(escape_mathtext(name))
            )
    if places <= _MOST_RULED_CELLS:
        ax.vlines(edges + 0.5, -0.5, len(scores) - 0.5, color="white", linewidth=1)
    _annotate(ax, [name for name, _ in scores], places, len(ordered))
    return ax


def check_few_classes(n_classes: int) -> None:
    """Refuse more classes than colours and a legend can tell apart."""
    if n_classes > _MOST_CLASSES:
        raise ValueError(
            f"y_true has {n_classes} classes, and at most {_MOST_CLASSES} can be drawn. "
            "Bin it first, for instance with mprank.datasets.equal_frequency."
        )


def legend_text(text: str) -> str:
    """Keep matplotlib from hiding an entry that starts with an underscore."""
    return f" {text}" if text.startswith("_") else text


def _named_scores(y_score: Any, n_rows: int) -> list[tuple[Any, NDArray[Any]]]:
    if not isinstance(y_score, Mapping | pd.DataFrame):
        return [("", check_scores(y_score, n_rows))]
    named = [(name, check_scores(s, n_rows, f"y_score[{name!r}]")) for name, s in y_score.items()]
    if not named:
        raise ValueError("y_score holds no ranking. Give it at least one.")
    return named


def _class_shares(
    codes: NDArray[Any], n_classes: int, score: NDArray[Any], edges: Floats
) -> Floats:
    """Each class's share of each cell. A class's running count rises evenly through a tie."""
    order, repeats = sort_scores(score)
    ranked, ends = codes[order[::-1]], np.append(0, np.flatnonzero(~repeats[::-1]) + 1)
    counts = [
        np.interp(edges, ends, np.append(0, np.cumsum(ranked == code))[ends])
        for code in range(n_classes)
    ]
    return np.diff(counts) / np.diff(edges)


def _annotate(ax: Axes, names: list[Any], places: int, n_classes: int) -> None:
    ax.set(xlim=(0.5, places + 0.5), ylim=(len(names) - 0.5, -0.5), xlabel="Rank (1 is the top)")
    ax.set_yticks(range(len(names)), [escape_mathtext(method_label(name)) for name in names])
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    look = {"ncols": min(n_classes, 6), "frameon": False, "fontsize": "small"}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, reverse=True, **look)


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
    ax = axes(ax, (4.6, 4.4))
    if not any(line.get_gid() == "chance" for line in ax.lines):
        ax.plot([0, 1], [0, 1], color="0.7", linestyle=":", linewidth=1, gid="chance")
    colors = class_colors(len(sample.classes))
    for cut in cuts:
        fpr, tpr, _ = roc_curve(sample.codes >= cut, sample.score, sample_weight=sample.weights)
        names = [] if label is None else [escape_mathtext(label)]
        look = normalize_kwargs(style, Line2D)
        if len(cuts) > 1:
            names.append(f"≥ {escape_mathtext(sample.classes[cut])}")
            look.setdefault("color", colors[cut])
        area = f"AUC {np.trapezoid(tpr, fpr):.3f}"
        text = f"{', '.join(names)} ({area})" if names else area
        ax.plot(fpr, tpr, label=legend_text(text), **look)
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
    """Draw the AUC of every pair of classes: blue above chance, white at it and red below.

    U is the mean of the cells. The colours always run from 0 to 1, so that figures compare.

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
    names = _names(check_sample(y_true, y_score, classes, sample_weight).classes)
    table = pairwise_auc(y_true, y_score, classes=classes, sample_weight=sample_weight)
    cells = table.to_numpy()[:-1, 1:].copy()
    cells[np.tril_indices(len(cells), -1)] = np.nan
    ax = axes(ax, (5, 4))
    image = ax.imshow(cells, cmap="RdBu", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="AUC")
    if len(names) <= MAX_LABELS:
        size = "medium" if len(names) <= 7 else "x-small"
        for low, high in np.argwhere(~np.isnan(cells)):
            value = cells[low, high]
            ink = "white" if abs(value - 0.5) > 0.3 else "black"
            ax.text(high, low, f"{value:.2f}", ha="center", va="center", color=ink, size=size)
    crowded = sum(len(name) for name in _ticks(names[1:])[1]) > 24
    angle, anchor = (35, "right") if crowded else (0, "center")
    ax.set_xticks(*_ticks(names[1:]), rotation=angle, ha=anchor, rotation_mode="anchor")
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

    A good ranking is a staircase that climbs to the right.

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
    names, score = _names(sample.classes), sample.score.astype(float)
    if np.isinf(score).any():
        raise ValueError(
            f"y_score is infinite in row {np.argmax(np.isinf(score))}, which no axis can show. "
            "Clip the scores, or draw their ranks."
        )
    ax = axes(ax, (7, 1.2 + 0.45 * min(len(names), MAX_LABELS)))
    rng = np.random.default_rng(seed)
    for code, color in enumerate(class_colors(len(names))):
        own = score[sample.codes == code]
        if len(own):
            dots = rng.choice(own, min(len(own), MOST_DOTS), replace=False)
            height = code + rng.uniform(-0.25, 0.25, len(dots))
            few = len(dots) < 30
            ax.scatter(dots, height, 28 if few else 10, color, alpha=1 if few else 0.6, lw=0)
            _box(ax, own, code)
    ax.set_yticks(*_ticks([f"{a} ({b:,})" for a, b in zip(names, sample.sizes, strict=True)]))
    ax.set(xlabel="Score", ylabel="Class (rows)", ylim=(-0.6, len(names) - 0.4))
    return ax


def _box(ax: Axes, scores: Floats, y: int) -> None:
    least, left, median, right, most = np.quantile(scores, [0, 0.25, 0.5, 0.75, 1])
    ax.hlines([y, y], [least, right], [left, most], color="black", linewidth=0.6)
    corners = [left, right, right, left, left], y + 0.32 * np.array([-1, -1, 1, 1, -1])
    ax.plot(*corners, color="black", linewidth=0.8)
    ax.plot([median] * 2, [y - 0.32, y + 0.32], color="black", linewidth=2, gid="median")


def _names(classes: NDArray[np.generic]) -> list[str]:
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
    step = -(-len(names) // MAX_LABELS)
    return range(0, len(names), step), names[::step]
