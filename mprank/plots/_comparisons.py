"""Plots that compare methods: intervals, and Demšar's critical-difference diagram."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mprank._core import Floats
from mprank.plots._style import escape_mathtext, get_axes, method_color, method_label
from mprank.stats import Comparison, FriedmanResult, Interval, friedman


def intervals(
    results: Mapping[str, Interval | Comparison],
    *,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's estimate with its interval, from the top down in the order given.

    Overlapping intervals do not show that two methods perform equally. To compare two, draw the
    results of :func:`mprank.stats.compare`, which get a reference line at zero.

    Parameters
    ----------
    results : mapping from name to Interval or Comparison
        As returned by ``c_index_interval``, ``bootstrap``, ``compare`` and the like.
    label : str, optional
        What was measured, for the axis. By default "Estimate" or "Difference".
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mprank.plots import intervals
    >>> from mprank.stats import c_index_interval
    >>> result = c_index_interval([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> intervals({"mine": result}, label="C-index").get_xlabel()
    'C-index, with 95% interval'
    """
    results = dict(results.items()) if hasattr(results, "items") else {}
    if not results or not all(isinstance(item, Interval | Comparison) for item in results.values()):
        raise ValueError(
            "results must map each name to an interval, as in {'mine': c_index_interval(y, score)}."
        )
    ax = get_axes(ax, (7, 1 + 0.4 * len(results)))
    for y, (name, result) in enumerate(results.items()):
        centre = result.difference if isinstance(result, Comparison) else result.estimate
        ax.plot([result.low, result.high], [y, y], "|-", color=method_color(name), linewidth=2)
        ax.plot([centre], [y], "o", color=method_color(name))
    has_differences = any(isinstance(result, Comparison) for result in results.values())
    if has_differences:
        ax.axvline(0, color="black", linewidth=0.8, linestyle=":")
    levels = {result.confidence for result in results.values()}
    level = f"{100 * levels.pop():g}% " if len(levels) == 1 else ""
    label = label or ("Difference" if has_differences else "Estimate")
    ax.set_yticks(range(len(results)), [escape_mathtext(method_label(name)) for name in results])
    ax.set_xlabel(f"{escape_mathtext(label)}, with {level}interval")
    ax.set_ylim(len(results) - 0.5, -0.5)
    return ax


def critical_difference(scores: FriedmanResult | ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the methods by average rank, joining those that Nemenyi's test cannot distinguish.

    Parameters
    ----------
    scores : FriedmanResult, or DataFrame of shape (n_datasets, n_methods)
        The result of :func:`mprank.stats.friedman`, or the table to test at level 0.05.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mprank.experiment import published
    >>> from mprank.plots import critical_difference
    >>> table = published().pivot(index="dataset", columns="method", values="c_index")
    >>> critical_difference(table).get_xlabel()
    'Average rank (1 is best)'
    """
    result = scores if isinstance(scores, FriedmanResult) else friedman(scores)
    ranks = result.ranks.sort_values(kind="stable")
    distance = result.critical_difference
    cliques = _cliques(ranks.to_numpy(), distance)

    # The y axis points down: first a bar for each clique, then the labels, then the scale.
    n_methods = len(ranks)
    n_left = (n_methods + 1) // 2
    first_label_y = 1 + 0.5 * len(cliques)
    height = first_label_y + n_left + 0.8
    x_min = 1 - 0.04 * n_methods
    x_max = n_methods + 0.04 * n_methods
    ax = get_axes(ax, (7, 0.9 + 0.3 * height))
    for position, (name, rank) in enumerate(ranks.items()):
        on_left = position < n_left
        x = x_min if on_left else x_max
        y = first_label_y + (position if on_left else n_methods - 1 - position)
        ax.plot([rank, rank, x], [0, y, y], color=method_color(name), clip_on=False)
        label = f" {escape_mathtext(method_label(name))} ({rank:.2f}) "
        ax.text(x, y, label, ha="right" if on_left else "left", va="center")
    for level, (first, last) in enumerate(cliques):
        span = [ranks.iloc[first] - 0.02, ranks.iloc[last] + 0.02]
        ax.plot(span, [0.6 + 0.5 * level] * 2, color="black", linewidth=4, gid="clique")
    ax.plot([1, min(1 + distance, n_methods)], [height - 0.8] * 2, color="black", marker="|")
    caption = f"critical difference {distance:.2f} at level {result.alpha:g}"
    ax.text(1, height - 0.5, caption, va="top", fontsize="small")
    ax.set(xlim=(x_min, x_max), ylim=(height, 0), xticks=range(1, n_methods + 1), yticks=[])
    ax.set_xlabel("Average rank (1 is best)")
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.spines[:].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, n_methods))
    ax.grid(False)
    return ax


def _cliques(ranks: Floats, distance: float) -> list[tuple[int, int]]:
    """The first and last index of each maximal run of sorted ranks less than ``distance`` apart."""
    cliques: list[tuple[int, int]] = []
    for first, last in enumerate(np.searchsorted(ranks, ranks + distance) - 1):
        is_contained = bool(cliques) and last <= cliques[-1][1]
        if last > first and not is_contained:
            cliques.append((first, int(last)))
    return cliques
