"""Colours, labels and axes that all plots share."""

from __future__ import annotations

from collections.abc import Hashable

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from mprank.rankers import METHODS

_MAX_COLORS = 20

# Okabe and Ito's colours for the paper's methods, and darker or paler ones for the rest.
_METHOD_COLORS = {
    "lpc_u": "#0072B2",
    "lpc_w": "#56B4E9",
    "lpc_coupled": "#003F66",
    "frank_hall": "#D55E00",
    "expected_class": "#EE7766",
    "rank_svm": "#009E73",
    "lpc_classifier": "#332288",
    "frank_hall_classifier": "#E69F00",
    "rank_boost": "#CC79A7",
    "p_norm_push": "#882255",
    "prank": "#999933",
    "proportional_odds": "#44AA99",
    "all_thresholds": "#117733",
    "listwise": "#AA4499",
    "structured_svm": "#8C510A",
    "kernel_rank_svm": "#005A41",
    "support_vector": "#5A7D2A",
    "lambdamart": "#B2182B",
    "stacked": "#000000",
    "gaussian_process": "#6A51A3",
}


def class_colors(n_classes: int) -> list[str]:
    """Return an ordered, colour-blind-safe palette: dark for the lowest class, light for the top.

    Parameters
    ----------
    n_classes : int

    Returns
    -------
    list of str

    Examples
    --------
    >>> from mprank.plots import class_colors
    >>> len(class_colors(5))
    5
    """
    shades = mpl.colormaps["viridis"](np.linspace(0.05, 0.9, n_classes))
    return [mpl.colors.to_hex(shade) for shade in shades]


def check_few_classes(n_classes: int) -> None:
    """Raise if there are more classes than colours and a legend can distinguish."""
    if n_classes > _MAX_COLORS:
        raise ValueError(
            f"y_true has {n_classes} classes, and at most {_MAX_COLORS} can be drawn. "
            "Bin it first, for instance with mprank.datasets.equal_frequency."
        )


def method_label(name: Hashable) -> str:
    """Return the display name of one of the experiment's methods, or any other name as text."""
    return METHODS[name].label if isinstance(name, str) and name in METHODS else str(name)


def method_color(name: Hashable) -> str:
    """Return the colour of a method, given its name or its label, or grey for any other name."""
    for key, method in METHODS.items():
        if name in (key, method.label) and key in _METHOD_COLORS:
            return _METHOD_COLORS[key]
    return "#666666"


def escape_mathtext(text: object) -> str:
    """Escape dollar signs, which matplotlib would read as delimiters of a formula."""
    return str(text).replace("$", r"\$")


def legend_text(text: str) -> str:
    """Pad text that starts with an underscore, which matplotlib would leave out of the legend."""
    return f" {text}" if text.startswith("_") else text


def get_axes(ax: Axes | None, figsize: tuple[float, float]) -> Axes:
    """Return the given axes, or those of a new figure."""
    if ax is None:
        _, ax = plt.subplots(figsize=figsize, layout="constrained")
    return ax


def draw_chance_level(ax: Axes, y: list[float], color: str) -> None:
    """Draw the line of a random ranking from x = 0 to 1, unless the axes already have it."""
    if not any(line.get_gid() == "chance" for line in ax.lines):
        ax.plot([0, 1], y, color=color, linestyle=":", linewidth=1, gid="chance")
