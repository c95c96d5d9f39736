"""Figures that set methods side by side: intervals, and Demšar's critical-difference diagram."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mprank._core import Floats
from mprank.plots._style import axes, escape_mathtext, method_color, method_label
from mprank.stats import Comparison, FriedmanResult, Interval, friedman


def intervals(
    results: Mapping[Any, Interval | Comparison],
    *,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's estimate with its interval, from the top down in the order given.

    Intervals that overlap do not show that two methods are alike. Draw the results of
    :func:`mprank.stats.compare` for that: they get a line at zero.

    Parameters
    ----------
    results : mapping from name to Interval or Comparison
        As returned by ``c_index_interval``, ``bootstrap``, ``compare`` and their kin.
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
    found = dict(results.items()) if hasattr(results, "items") else {}
    if not found or not all(isinstance(one, Interval | Comparison) for one in found.values()):
        raise ValueError(
            "results must map each name to an interval, as in {'mine': c_index_interval(y, score)}."
        )
    ax = axes(ax, (7, 1 + 0.4 * len(found)))
    for y, (name, result) in enumerate(found.items()):
        centre = result.difference if isinstance(result, Comparison) else result.estimate
        ax.plot([result.low, result.high], [y, y], "|-", color=method_color(name), linewidth=2)
        ax.plot([centre], [y], "o", color=method_color(name))
    differences = any(isinstance(result, Comparison) for result in found.values())
    if differences:
        ax.axvline(0, color="black", linewidth=0.8, linestyle=":")
    levels = {result.confidence for result in found.values()}
    level = f"{100 * levels.pop():g}% " if len(levels) == 1 else ""
    label = label or ("Difference" if differences else "Estimate")
    ax.set_yticks(range(len(found)), [escape_mathtext(method_label(name)) for name in found])
    ax.set(xlabel=f"{escape_mathtext(label)}, with {level}interval", ylim=(len(found) - 0.5, -0.5))
    return ax


def critical_difference(scores: FriedmanResult | ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the methods by average rank, joining those that Nemenyi's test cannot tell apart.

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
    ranks, distance = result.ranks.sort_values(kind="stable"), result.critical_difference
    k, bars = len(ranks), cliques(ranks.to_numpy(), distance)
    left = (k + 1) // 2
    first_label = 1 + 0.5 * len(bars)
    depth = first_label + left + 0.8
    ax = axes(ax, (7, 0.9 + 0.3 * depth))
    margin = 0.04 * k
    for place, (name, rank) in enumerate(ranks.items()):
        on_left = place < left
        y = first_label + (place if on_left else k - 1 - place)
        end = 1 - margin if on_left else k + margin
        ax.plot([rank, rank, end], [0, y, y], color=method_color(name), clip_on=False)
        label = f" {escape_mathtext(method_label(name))} ({rank:.2f}) "
        ax.text(end, y, label, ha="right" if on_left else "left", va="center")
    for level, (first, last) in enumerate(bars):
        span = [ranks.iloc[first] - 0.02, ranks.iloc[last] + 0.02]
        ax.plot(span, [0.6 + 0.5 * level] * 2, color="black", linewidth=4, gid="clique")
    ax.plot([1, min(1 + distance, k)], [depth - 0.8] * 2, color="black", marker="|")
    caption = f"critical difference {distance:.2f} at level {result.alpha:g}"
    ax.text(1, depth - 0.5, caption, va="top", fontsize="small")
    ax.set(xlim=(1 - margin, k + margin), ylim=(depth, 0), xticks=range(1, k + 1), yticks=[])
    ax.set_xlabel("Average rank (1 is best)")
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.spines[:].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, k))
    ax.grid(False)
    return ax


def cliques(ranks: Floats, distance: float) -> list[tuple[int, int]]:
    """The longest stretches of sorted ranks that span less than the critical difference."""
    found: list[tuple[int, int]] = []
    for first, last in enumerate(np.searchsorted(ranks, ranks + distance) - 1):
        if last > first and (not found or last > found[-1][1]):
            found.append((first, int(last)))
    return found
