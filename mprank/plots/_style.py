"""One colour for each class and each method, the same in every figure."""

from __future__ import annotations

from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from mprank.rankers import METHODS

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


def method_label(name: Any) -> str:
    """The printed name of one of the experiment's methods; any other name as it is."""
    return METHODS[name].label if name in METHODS else str(name)


def method_color(name: Any) -> str:
    """The colour of a method, by its name or its label; grey for any other."""
    names_by_label = {method.label: key for key, method in METHODS.items()}
    return _METHOD_COLORS.get(names_by_label.get(name, name), "#666666")


def escape_mathtext(text: Any) -> str:
    """Keep matplotlib from reading a user's dollar signs as maths."""
    return str(text).replace("$", r"\$")


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """The given axes, or those of a new figure."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax
