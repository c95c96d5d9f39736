"""The report as HTML, with its figures inside. The template escapes all that it is given."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mprank._core import Floats
from mprank._core.diagnostics import Message, Option
from mprank._core.files import versions
from mprank._core.text import as_text
from mprank.plots import MAX_LABELS, method_label
from mprank.rankers import METHODS, UntrustedNamesError, load_ranker, save_ranker
from mprank.report import _figures
from mprank.report._analysis import Analysis
from mprank.report._evaluation import FEW_CASES, Evaluation
from mprank.report._grades import grade_range
from mprank.report._inputs import Inputs
from mprank.report._methods import describe_method
from mprank.report._outputs import RANKED_WORKBOOK, RANKER, OutputFolder
from mprank.report._report import Report
from mprank.report._settings import Settings
from mprank.report._top_list import TopList, top_of_graded_rows, top_of_new_rows
from mprank.report._wording import Interface, format_count, format_interval, format_percent

_RECALL_TARGETS = (0.5, 0.8)


class _HardestPair(NamedTuple):
    lower: str
    higher: str
    auc: float
    n_lower: float
    n_higher: float


@dataclass(frozen=True)
class Page:
    """All that the page shows."""

    analysis: Analysis
    inputs: Inputs
    ranked: pd.DataFrame | None  # indexed by the row number in the file
    models: dict[str, BaseEstimator]
    settings: Settings
    folder: OutputFolder
    interface: Interface
    word: Callable[[str], str]  # words a message for the interface, without private cells

    def render(self) -> tuple[str, str]:
        """Return the report as a fragment for a notebook, and as a whole page."""
        analysis, training = self.analysis, self.inputs.training
        report, shown = analysis.report, analysis.shown
        focus = _focus_grade(report.gains)
        kinds = training.schema.kinds
        effect_scale = np.ptp(_figures.effect_limits(report.effects.values()))
        units = analysis.held_out.rows.units
        context = {
            "page": self,
            "report": report,
            "training": training,
            "shown": shown,
            "classes": training.rows.class_counts,
            "grade_range": partial(grade_range, training.rows.classes),
            "focus": focus,
            "top": self._top_list(cut=training.rows.classes.index(focus)),
            "depths": _reading_depths(shown, focus),
            "n_units": 0 if units is None else len(np.unique(units)),
            "descriptions": {name: describe_method(name, m) for name, m in self.models.items()},
            "hardest": _hardest_pair(report.pair_auc, analysis.held_out.rows.class_counts),
            "accuracy": _accuracy(report.confusion.to_numpy()),
            "expected": shown.rows.row_weights @ shown.probabilities,
            "shapes": {
                name: _figures.describe_effect(terms, kinds[name], effect_scale)
                for name, terms in report.effects.items()
            },
            "figures": _figures.draw_figures(analysis, kinds),
            "rank_again": self._rank_again(),
            "option": lambda name: self.word(Message(Option(name))),
            "few_cases": FEW_CASES,
            "max_bars": _figures.MAX_IMPORTANCE_BARS,
            "max_labels": MAX_LABELS,
            "versions": versions(),
        }
        template = _load_template()
        return template.render(context, whole=False), template.render(context, whole=True)

    def _top_list(self, cut: int) -> TopList:
        inputs, label = self.inputs, self.settings.label
        if inputs.new_rows is not None and self.ranked is not None:
            return top_of_new_rows(self.analysis, inputs.new_rows, self.ranked, cut, label)
        return top_of_graded_rows(
            self.analysis, inputs.training, inputs.listed, cut, label, self.settings.seed
        )

    def _rank_again(self) -> str:
        """The command or code that ranks another file, from the folder that the report ran in."""
        path = _relative_path(self.folder.path / RANKER)
        trusted = _names_to_trust(self.analysis.report)
        suffix = "xlsx" if RANKED_WORKBOOK in self.folder.ranked_files else "csv"
        new, out = f"more.{suffix}", f"more_ranked.{suffix}"
        if self.interface == "shell":
            path = f"./{path}" if path.startswith("-") else path
            quoted_path = Option("path", path).for_shell().partition(" ")[2]
            return f"mprank rank {quoted_path} {new} --out {out}"
        arguments = f"{path!r}, trusted={trusted!r}" if trusted else repr(path)
        return (
            "from mprank import load_ranker\n"
            f"ranker = load_ranker({arguments})\n"
            f"ranker.rank_file({new!r}, out={out!r})"
        )


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"cell": as_text, "method": method_label}
    environment.filters |= {"count": format_count, "percent": format_percent}
    environment.globals["interval"] = format_interval
    source = Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8")
    return environment.from_string(source)


def _relative_path(path: Path) -> str:
    """A path from the working folder, since an absolute one often holds the user's name."""
    try:
        return Path(os.path.relpath(path.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def _names_to_trust(report: Report) -> list[str]:
    """What ``load_ranker`` needs to be told to trust, if the best method is the user's own."""
    if report.comparison.index[0] in METHODS:
        return []
    with tempfile.TemporaryDirectory() as folder:
        save_ranker(report.ranker, Path(folder, RANKER))
        try:
            load_ranker(Path(folder, RANKER))
        except UntrustedNamesError as error:
            return error.names
    return []


def _focus_grade(gains: pd.DataFrame) -> str:
    """The highest grade that, with those above it, has enough cases for reliable percentages."""
    cases = gains["cases"].groupby(level="at_least", sort=False).first()
    enough = cases.index[cases >= FEW_CASES]
    return enough[0] if len(enough) else cases.index[-1]


def _reading_depths(shown: Evaluation, grade: str) -> pd.DataFrame:
    """The share of the list to read in order to find given shares of these grades."""
    depths = {}
    for name, scores in {"ranker": shown.scores, "baseline": shown.baseline_scores}.items():
        if scores is not None:
            read, found = shown.gains_curves(scores)[grade]
            depths[name] = [_first_crossing(read, found, target) for target in _RECALL_TARGETS]
    return pd.DataFrame(depths, _RECALL_TARGETS)


def _first_crossing(read: Floats, found: Floats, target: float) -> float:
    end = int(np.searchsorted(found, target))
    return float(np.interp(target, found[end - 1 : end + 1], read[end - 1 : end + 1]))


def _hardest_pair(pair_auc: pd.DataFrame, counts: pd.Series) -> _HardestPair:
    """The pair of grades with the lowest AUC, among those with enough cases if there are any."""
    pairs = [
        _HardestPair(lower, higher, pair_auc.loc[lower, higher], counts[lower], counts[higher])
        for position, lower in enumerate(pair_auc.index)
        for higher in pair_auc.columns[position + 1 :]
        if counts[lower] and counts[higher]
    ]
    reliable = [pair for pair in pairs if min(pair.n_lower, pair.n_higher) >= FEW_CASES]
    return min(reliable or pairs, key=lambda pair: pair.auc)


def _accuracy(confusion: Floats) -> dict[str, float]:
    shares = confusion / confusion.sum()
    return {
        "exact": np.trace(shares),
        "within_one": sum(np.trace(shares, offset) for offset in (-1, 0, 1)),
        "commonest": shares.sum(axis=1).max(),
    }
