"""The highest-ranked rows, as the page lists them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mprank._core import Floats
from mprank._core.text import as_text, find_column
from mprank._readers import Source
from mprank.report._analysis import Analysis
from mprank.report._columns import Schema
from mprank.report._effects import Effects
from mprank.report._evaluation import median_grades
from mprank.report._table_ranker import (
    NewRows,
    ignore_unseen_levels,
    rank_within_queries,
    score_rows,
)
from mprank.report._training import Training
from mprank.report._wording import NOT_SHOWN

_N_ROWS = 10


@dataclass(frozen=True)
class TopList:
    """A few rows with their predictions and reasons."""

    # By row number in the file: rank, grade, probability, raised_by and lowered_by; truth if the
    # rows are graded; and label if one was named.
    rows: pd.DataFrame
    effects: list[Effects]  # that gave the reasons

    @property
    def exact(self) -> bool:
        """Whether all reasons are exact."""
        return all(effects.exact for effects in self.effects)

    @property
    def fidelity(self) -> float:
        """The smallest share of a score's variance that the reasons explain."""
        return min(effects.fidelity for effects in self.effects)


def top_of_new_rows(
    analysis: Analysis, new: NewRows, ranked: pd.DataFrame, cut: int, label: str
) -> TopList:
    """The top of the ranked file. ``cut`` is the lowest class that the probability counts."""
    top = ranked.head(_N_ROWS)
    X = new.X.loc[top.index]
    scores = score_rows(analysis.best.final, X)
    probabilities = analysis.calibrator.predict_proba(scores[:, None])
    rows = _predictions(top.iloc[:, 0], probabilities, analysis.held_out.rows.classes, cut)
    rows = rows.join(_reasons(analysis.effects, X, new.source, new.schema))
    return TopList(_with_label(rows, new.source, label), [analysis.effects])


def top_of_graded_rows(
    analysis: Analysis, training: Training, source: Source, cut: int, label: str, seed: int
) -> TopList:
    """The top of the test rows or else the held-out rows, which come from ``source``."""
    shown = analysis.shown
    row_numbers = shown.rows.X.index
    # A row of a frequency table has one score in each of its folds. Its first one is listed.
    positions = np.flatnonzero(~row_numbers.duplicated())
    ranks, order = rank_within_queries(shown.scores[positions], shown.rows.take(positions).queries)
    order = order[:_N_ROWS]
    positions = positions[order]
    top = shown.rows.take(positions)
    ranks_by_row = pd.Series(ranks[order], top.X.index)
    rows = _predictions(ranks_by_row, shown.probabilities[positions], top.classes, cut)
    rows["truth"] = top.grades

    # The reasons must come from the fit that gave the row its score.
    explained = [(analysis.effects, top.X)]
    if analysis.tested is None:
        explained = []
        folds = training.folds
        for (train, test), fit in zip(folds.splits, analysis.best.by_split, strict=True):
            in_split = np.isin(folds.held_out[positions], test)
            if in_split.any():
                seen = folds.rows.take(train)
                with ignore_unseen_levels():
                    effects = Effects(fit.model, seen.X, seen.weights, seed)
                explained.append((effects, top.X[in_split]))
    reasons = [_reasons(effects, X, source, training.schema) for effects, X in explained]
    rows = _with_label(rows.join(pd.concat(reasons)), source, label)
    return TopList(rows, [effects for effects, _ in explained])


def _predictions(
    ranks: pd.Series, probabilities: Floats, classes: list[str], cut: int
) -> pd.DataFrame:
    grades = np.array(classes, dtype=object)[median_grades(probabilities)]
    probability = probabilities[:, cut:].sum(axis=1).clip(max=1)
    return pd.DataFrame({"rank": ranks, "grade": grades, "probability": probability})


def _reasons(effects: Effects, X: pd.DataFrame, source: Source, schema: Schema) -> pd.DataFrame:
    """Reasons that quote no text unless several graded rows have it."""
    cells = schema.cells(source).loc[X.index].astype(object).set_axis(X.columns, axis=1)
    for name, levels in schema.levels.items():
        cells[name] = cells[name].mask(X[name].notna() & ~X[name].isin(levels), NOT_SHOWN)
    with ignore_unseen_levels():
        return effects.reasons(X, cells)


def _with_label(rows: pd.DataFrame, source: Source, label: str) -> pd.DataFrame:
    if not label:
        return rows
    cells = source.cells[find_column(label, source.cells, "label")]
    return rows.assign(label=[as_text(cell) for cell in cells.loc[rows.index]])
