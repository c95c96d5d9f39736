"""The report as HTML, with its figures inside. The template escapes all that it is given."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from mprank import plots
from mprank._core.files import versions
from mprank._core.tables import DATE, FLAG, TEXT
from mprank._core.text import as_text
from mprank._readers import Source
from mprank.plots import MAX_CLASSES_DRAWN, MAX_LABELS, escape_mathtext, method_label
from mprank.report._columns import shown
from mprank.report._judging import FEW_CASES, Judged
from mprank.report._methods import in_a_line
from mprank.report._report import Report
from mprank.report._settings import Settings
from mprank.report._table_ranker import levels_minded
from mprank.report._training import Training
from mprank.stats import Interval

MOST_COLUMNS = 15
_TOP_ROWS = 10
_WIDTH = 4.4  # inches: two figures share a line on a desktop, and one is legible on a phone
_BLUE = "#0072B2"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, so that every script has a font
    "svg.hashsalt": "mprank",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def load_template() -> jinja2.Template:
    """Return the page's template."""
    pages = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"cell": as_text, "method": method_label, "thousands": "{:,.0f}".format}
    pages.filters["percent"] = _percent
    return pages.from_string(Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8"))


def render(
    template: Any,
    report: Report,
    data: Training,
    judged: Judged,
    sources: dict[str, Source],
    models: dict[str, Any],
    settings: Settings,
) -> tuple[str, str]:
    """Return the report as a fragment for a notebook, and as a whole page."""
    rows, kinds = data.rows, data.schema.kinds
    facts = {
        "report": report,
        "data": data,
        "sources": sources,
        "settings": settings,
        "classes": rows.sizes,
        "n_units": 0 if rows.units is None else len(np.unique(rows.units[data.folds >= 0])),
        "best": method_label(report.comparison.index[0]),
        "in_a_line": {name: in_a_line(name, model) for name, model in models.items()},
        "top": _top_rows(report, data, judged, sources),
        "by_place": None if rows.queries is None else judged.by_place(),
        "hardest": _hardest_pair(report.pair_auc),
        "grading": _grading(report.confusion.to_numpy()),
        "expected": judged.rows.counts @ judged.chances,
        "effects": report.ranker._effects,
        "shapes": {name: _in_words(t, kinds[name]) for name, t in report.effects.items()},
        "figures": draw_figures(report, judged, kinds),
        "few_cases": FEW_CASES,
        "most_columns": MOST_COLUMNS,
        "most_labels": MAX_LABELS,
        "versions": versions(),
    }
    return template.render(facts, whole=False), template.render(facts, whole=True)


def _percent(share: float) -> str:
    """No rounding makes a chance look certain or impossible."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def _top_rows(
    report: Report, data: Training, judged: Judged, sources: dict[str, Source]
) -> list[dict[str, Any]]:
    """The head of the ranked file, or else that of the judged rows, with their true grades."""
    if report.ranked is not None:
        source, ranked, truth = sources["rank"], report.ranked.head(_TOP_ROWS), None
        cells = ranked.iloc[:, 3 : 3 + source.cells.shape[1]]
        chances = ranked.iloc[:, 3 + cells.shape[1] : -3].to_numpy()
        ranks, grades = ranked.iloc[:, 0].tolist(), ranked.iloc[:, 2].tolist()
        raised, lowered = ranked.iloc[:, -3].tolist(), ranked.iloc[:, -2].tolist()
    else:
        source, score = sources.get("test", sources["path"]), pd.Series(judged.score)
        lists = np.zeros(len(score)) if judged.rows.queries is None else judged.rows.queries
        order = np.lexsort((-score, lists))
        order = order[~judged.rows.X.index[order].duplicated()][:_TOP_ROWS]
        rows = judged.rows.take(order)
        cells, chances, truth = source.cells.loc[rows.X.index], judged.chances[order], rows.grades
        ranks = score.groupby(lists).rank(method="min", ascending=False)[order].tolist()
        grades = report.ranker.classes_[judged.predicted[order]].tolist()
        assert report.ranker._effects is not None
        with levels_minded():
            reasons = report.ranker._effects.reasons(
                rows.X, data.schema.cells(source).loc[rows.X.index]
            )
        raised, lowered = reasons["raised_by"], reasons["lowered_by"]
    naming = data.columns.index[
        data.columns["use"].isin(["query", "group", "left out: like an id"])
    ]
    naming = [name for name in cells if name in naming or name not in data.columns.index][:2]
    # The lowest grade or above is certain, so its rows show the chance of the next.
    classes = report.ranker.classes_.tolist()
    cuts = [max(1, classes.index(grade)) for grade in grades]
    return [
        {
            "rank": int(ranks[i]),
            "names": {name: cells[name].iloc[i] for name in naming or cells.columns[:1]},
            "grade": grades[i],
            "truth": None if truth is None else truth.iloc[i],
            "cut": classes[cuts[i]],
            "chance": min(1, chances[i, cuts[i] :].sum()),
            "raised": raised[i],
            "lowered": lowered[i],
        }
        for i in range(len(cells))
    ]


def _hardest_pair(pair_auc: pd.DataFrame) -> tuple[str, str, float]:
    lows, highs = np.triu_indices(len(pair_auc), 1)
    aucs = pair_auc.to_numpy()[lows, highs]
    at = np.nanargmin(aucs)
    return pair_auc.index[lows[at]], pair_auc.columns[highs[at]], float(aucs[at])


def _grading(confusion: Any) -> dict[str, float]:
    shares = confusion / confusion.sum()
    return {
        "right": np.trace(shares),
        "near": sum(np.trace(shares, offset) for offset in (-1, 0, 1)),
        "commonest": shares.sum(axis=1).max(),
    }


def _in_words(terms: pd.Series, kind: str) -> str:
    """The direction and shape of one column's effect. Small ripples are ignored."""
    values = terms.to_numpy()
    if len(values) < 2 or not (size := np.ptp(values)) > 1e-12:
        return "Its usual values do not move the score."
    if kind == TEXT:
        low, high = _labels([terms.index[0], terms.index[-1]])
        return f"Of its commonest values, “{high}” raises the score most and “{low}” least."
    if kind == FLAG:
        return f"The score is {'higher' if values[-1] > values[0] else 'lower'} where it is true."
    up, down = ((v - np.minimum.accumulate(v)).max() > size / 5 for v in (values, -values))
    if up != down:
        return f"The score {'rises' if up else 'falls'} as it grows."
    peak, trough = (min(v.max() - v[0], v.max() - v[-1]) > size / 5 for v in (values, -values))
    if peak == trough:
        return "The score goes up and down with it."
    turn = shown(terms.idxmax() if peak else terms.idxmin(), kind)
    return f"The score {'rises' if peak else 'falls'} up to about {turn}, and then turns back."


def draw_figures(report: Report, judged: Judged, kinds: dict[str, str]) -> dict[Any, str]:
    """Return each figure as a data address, whatever matplotlib style the user has set."""
    methods = {
        row.Index: Interval(row.c_index, np.nan, row.low, row.high, 0.95, "jackknife")
        for row in report.comparison.itertuples()
    }
    top = report.importance.head(MOST_COLUMNS)
    figures: dict[Any, str] = {
        "methods": _image(partial(plots.intervals, methods, label="C-index"), len(methods)),
        "importance": _image(partial(_bars, top, "Fall in C when shuffled"), len(top)),
    }
    every_term = pd.concat([pd.Series(t.to_numpy()) for t in report.effects.values()])
    for name, terms in report.effects.items():
        span = every_term.min(), every_term.max()
        figures["effect", name] = _image(partial(_effect, terms, kinds[name], span), 5)
    names, rows, held = report.ranker.classes_.tolist(), judged.rows, report.held_out
    if len(names) <= MAX_CLASSES_DRAWN:
        grades = held["grade"].cat.rename_categories(_labels(names))
        heatmap = partial(
            plots.auc_heatmap, grades, held["score"], sample_weight=held.get("weight")
        )
        figures["pairs"] = _image(heatmap, 9)
        if rows.weights is None:
            figures["scores"] = _image(partial(plots.scores_by_class, grades, held["score"]), 9)
    if len(names) <= MAX_LABELS:
        grades = rows.grades.cat.rename_categories(_labels(names))
        given: dict[str, Any] = {"sample_weight": rows.weights}
        probabilities = pd.DataFrame(judged.chances, grades.index, grades.cat.categories)
        calibration = partial(
            plots.calibration, grades, probabilities, clusters=rows.units, **given
        )
        figures["calibration"] = _image(calibration, 10)
        if rows.queries is None:
            figures["gains"] = _image(partial(plots.gains, grades, judged.score, **given), 8)
            figures["lift"] = _image(
                partial(plots.gains, grades, judged.score, lift=True, **given), 8
            )
    return figures


def _effect(terms: pd.Series, kind: str, span: tuple[float, float], ax: Axes) -> None:
    """All columns share one scale, so that their effects compare."""
    margin = 0.05 * (span[1] - span[0]) or 1
    limits = min(span[0], 0) - margin, max(span[1], 0) + margin
    if kind in (TEXT, FLAG):
        _bars((terms.rename(bool) if kind == FLAG else terms)[::-1], "Added to the score", ax)
        ax.set_xlim(limits)
        return
    values = pd.to_datetime(terms.index, unit="D") if kind == DATE else terms.index
    ax.plot(values, terms, color=_BLUE, marker="o" if len(terms) <= 12 else "", markersize=4)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(
        xlabel=escape_mathtext(_labels([terms.name])[0]), ylabel="Added to the score", ylim=limits
    )
    if kind == DATE:
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.locator_params(axis="x", nbins=5)


def _bars(lengths: pd.Series, label: str, ax: Axes) -> None:
    ax.barh(range(len(lengths)), lengths, color=_BLUE)
    ax.set_yticks(range(len(lengths)), map(escape_mathtext, _labels(lengths.index.tolist())))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel=label, ylim=(len(lengths) - 0.4, -0.6))


def _labels(names: list[Any]) -> list[str]:
    """Short, printable and still distinct."""
    names = ["".join(c if c.isprintable() else " " for c in str(name)) for name in names]
    short = [name if len(name) <= 24 else f"{name[:13]}…{name[-10:]}" for name in names]
    return short if len(set(short)) == len(short) else [f"{i}. {s}" for i, s in enumerate(short, 1)]


def _image(draw: Callable[..., object], n_lines: float) -> str:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((_WIDTH, 0.9 + 0.3 * n_lines), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
