"""The figures of the page, as SVG data URLs."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, TypeAlias

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from mprank import plots
from mprank._core.tables import DATE, FLAG, TEXT
from mprank.plots import MAX_CLASSES_DRAWN, MAX_LABELS, escape_mathtext
from mprank.report._analysis import Analysis
from mprank.report._columns import format_value
from mprank.report._evaluation import Evaluation
from mprank.report._grades import grade_range
from mprank.stats import Interval

_Corner: TypeAlias = Literal["upper left", "upper right", "lower right"]

MAX_IMPORTANCE_BARS = 15
_WIDTH = 4.4  # inches: two figures share a line on a desktop, and one is legible on a phone
_BLUE = "#0072B2"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, so that every script has a font
    "svg.hashsalt": "mprank",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def draw_figures(analysis: Analysis, kinds: dict[str, str]) -> dict[str | tuple[str, str], str]:
    """Return each figure by name, whatever matplotlib style the user has set."""
    report, held_out, shown = analysis.report, analysis.held_out, analysis.shown
    methods = {
        row.Index: Interval(row.c_index, np.nan, row.low, row.high, 0.95, "jackknife")
        for row in report.comparison.itertuples()
    }
    importance = report.importance.head(MAX_IMPORTANCE_BARS)
    figures: dict[str | tuple[str, str], str] = {
        "methods": _image(partial(plots.intervals, methods, label="C-index"), len(methods)),
        "importance": _image(
            partial(_bars, importance, "Fall in C when shuffled"), len(importance)
        ),
    }
    limits = effect_limits(report.effects.values())
    for name, terms in report.effects.items():
        if len(terms):
            figures["effect", name] = _image(partial(_effect, terms, kinds[name], limits), 5)
    n_classes = len(held_out.rows.classes)
    if n_classes <= MAX_CLASSES_DRAWN:
        grades, weights = _with_short_names(held_out), held_out.rows.weights
        heatmap = partial(plots.auc_heatmap, grades, held_out.scores, sample_weight=weights)
        figures["pairs"] = _image(heatmap, 9)
        if weights is None:
            figures["scores"] = _image(partial(plots.scores_by_class, grades, held_out.scores), 9)
    if n_classes <= MAX_LABELS:
        figures["calibration"] = _image(partial(_calibration, shown), 10)
        if shown.rows.queries is None:
            figures["gains"] = _image(partial(_gains, shown, lift=False), 8)
            figures["lift"] = _image(partial(_gains, shown, lift=True), 8)
    return figures


def effect_limits(curves: Iterable[pd.Series]) -> tuple[float, float]:
    """The range of one scale for all effects, so that they can be compared."""
    values = np.concatenate([[0.0], *(terms.to_numpy() for terms in curves)])
    margin = 0.05 * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


def describe_effect(terms: pd.Series, kind: str, scale: float) -> str:
    """The direction and shape of an effect, as it looks on an axis of length ``scale``."""
    if not len(terms):
        return "Each of its texts occurs once, so none is shown."
    values = terms.to_numpy()
    size = np.ptp(values)
    if size <= 0.02 * scale:
        return "Its usual values hardly move the score."
    if kind == TEXT:
        low, high = _short_names([terms.index[0], terms.index[-1]])
        return f"Of its commonest values, “{high}” gives the highest score and “{low}” the lowest."
    if kind == FLAG:
        return f"The score is {'higher' if values[-1] > values[0] else 'lower'} where it is true."
    # Movements of under a fifth of the whole effect are ignored.
    rises = (values - np.minimum.accumulate(values)).max() > size / 5
    falls = (np.maximum.accumulate(values) - values).max() > size / 5
    if rises != falls:
        return f"The score {'rises' if rises else 'falls'} as it grows."
    grid = np.linspace(terms.index[0], terms.index[-1], 100)
    trend = np.corrcoef(grid, np.interp(grid, terms.index, values))[0, 1]
    has_peak = values.max() - max(values[0], values[-1]) > size / 3
    has_trough = min(values[0], values[-1]) - values.min() > size / 3
    if has_peak != has_trough and abs(trend) < 0.8:
        turn = format_value(terms.idxmax() if has_peak else terms.idxmin(), kind)
        first, second = ("rises", "falls") if has_peak else ("falls", "rises")
        return f"The score {first} up to about {turn}, and then {second}."
    if abs(trend) < 0.5:
        trend = (values[-1] - values[0]) / size
    if abs(trend) >= 0.5:
        return f"On the whole the score {'rises' if trend > 0 else 'falls'} as it grows."
    return "The score has no clear direction as it grows."


def _with_short_names(evaluation: Evaluation) -> pd.Series:
    return evaluation.rows.grades.cat.rename_categories(_short_names(evaluation.rows.classes))


def _calibration(evaluation: Evaluation, ax: Axes) -> None:
    rows, grades = evaluation.rows, _with_short_names(evaluation)
    classes = grades.cat.categories.tolist()
    clusters = rows.units
    if clusters is None and rows.weight_type == "sampling":
        clusters = np.arange(len(grades))  # so that a heavy row does not count as many cases
    probabilities = pd.DataFrame(evaluation.probabilities, grades.index, classes)
    plots.calibration(grades, probabilities, sample_weight=rows.weights, clusters=clusters, ax=ax)
    _name_grade_ranges(ax, classes, classes[1:], "upper left")


def _gains(evaluation: Evaluation, ax: Axes, lift: bool) -> None:
    rows, grades = evaluation.rows, _with_short_names(evaluation)
    plots.gains(grades, evaluation.scores, sample_weight=rows.weights, lift=lift, ax=ax)
    present = grades.cat.remove_unused_categories().cat.categories.tolist()
    corner: _Corner = "upper right" if lift else "lower right"
    _name_grade_ranges(ax, grades.cat.categories.tolist(), present[1:], corner)


def _name_grade_ranges(ax: Axes, classes: list[str], cuts: list[str], corner: _Corner) -> None:
    """Replace the legend's "≥ 2", which misleads where the classes are 5, 4, 3, 2, 1."""
    lines = ax.get_legend_handles_labels()[0]
    labels = [f" {escape_mathtext(grade_range(classes, cut))}" for cut in cuts]
    ax.legend(lines, labels, loc=corner, fontsize="x-small", handletextpad=0.3)


def _effect(terms: pd.Series, kind: str, limits: tuple[float, float], ax: Axes) -> None:
    if kind in (TEXT, FLAG):
        bars = terms.rename(bool) if kind == FLAG else terms
        _bars(bars[::-1], "Added to the score", ax)
        ax.set_xlim(limits)
        return
    values = pd.to_datetime(terms.index, unit="D") if kind == DATE else terms.index
    ax.plot(values, terms, color=_BLUE, marker="o" if len(terms) <= 12 else "", markersize=4)
    ax.axhline(0, color="black", linewidth=0.8)
    name = escape_mathtext(_short_names([terms.name])[0])
    ax.set(xlabel=name, ylabel="Added to the score", ylim=limits)
    if kind == DATE:
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.locator_params(axis="x", nbins=5)


def _bars(lengths: pd.Series, label: str, ax: Axes) -> None:
    ax.barh(range(len(lengths)), lengths, color=_BLUE)
    ax.set_yticks(range(len(lengths)), map(escape_mathtext, _short_names(lengths.index)))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel=label, ylim=(len(lengths) - 0.4, -0.6))


def _short_names(names: Iterable[object]) -> list[str]:
    """Names that are short and printable, and numbered if they would otherwise be equal."""
    printable = ["".join(c if c.isprintable() else " " for c in str(name)) for name in names]
    short = [name if len(name) <= 24 else f"{name[:13]}…{name[-10:]}" for name in printable]
    if len(set(short)) == len(short):
        return short
    return [f"{number}. {name}" for number, name in enumerate(short, 1)]


def _image(draw: Callable[..., object], n_lines: float) -> str:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib warns of glyphs that its font lacks, but the browser draws the text.
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure((_WIDTH, 0.9 + 0.3 * n_lines), layout="constrained")
        draw(ax=figure.subplots())
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
