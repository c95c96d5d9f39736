"""Graded rows with their weights, queries, groups and baseline scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core import Floats, Ints
from mprank._core.diagnostics import InputError, Option
from mprank._core.folds import independent_units
from mprank._core.tables import (
    ABSENT,
    NUMBER,
    TEXT,
    UNSEEN,
    as_numbers,
    kind_of,
    match_levels,
    take_rows,
)
from mprank._core.text import MISSING, clean_text, format_cell, normalize_text
from mprank._core.weights import WeightType, resolve_weights
from mprank._core.wrapping import Data
from mprank._readers import Source
from mprank.report._sources import read_column

MIN_UNITS = 10  # fewer independent groups or queries say little about new ones


@dataclass(frozen=True)
class Graded:
    """Rows that have a grade. The index of ``X`` and ``grades`` is the row number in the file."""

    X: pd.DataFrame
    grades: pd.Series
    weights: Floats | None = None
    weight_type: WeightType = "frequency"
    queries: Ints | None = None
    clusters: Ints | None = None  # groups and copies
    baseline: Floats | None = None

    @property
    def y(self) -> Ints:
        """Class indices, from 0 for the lowest."""
        return self.grades.cat.codes.to_numpy(np.intp)

    @property
    def classes(self) -> list[str]:
        """The grades, lowest first."""
        return self.grades.cat.categories.tolist()

    @property
    def row_weights(self) -> Floats:
        """The weights, or ones if there are none."""
        return np.ones(len(self.X)) if self.weights is None else self.weights

    @property
    def frequencies(self) -> Floats | None:
        """The weights if they count cases, and otherwise None."""
        return self.weights if self.weight_type == "frequency" else None

    @property
    def class_counts(self) -> pd.Series:
        """The number of cases in each class. A row with a sampling weight is one case."""
        return pd.Series(np.bincount(self.y, self.frequencies, len(self.classes)), self.classes)

    @property
    def units(self) -> Ints | None:
        """The sets of rows that the intervals treat as independent, if not the rows themselves."""
        units = self.clusters if self.queries is None else self.queries
        return units if units is not None and np.ptp(units) else None

    @property
    def interval_arguments(self) -> dict[str, Any]:
        """The keyword arguments that tell an interval which pairs count, and how much."""
        name = "clusters" if self.queries is None else "groups"
        return {"sample_weight": self.weights, "weight_type": self.weight_type, name: self.units}

    def for_fitting(self) -> Data:
        """The rows as an estimator takes them."""
        clusters = self.clusters
        if self.queries is not None and clusters is not None:
            units = independent_units(self.queries, clusters)
            if units is not None and effective_count(units) < MIN_UNITS:
                clusters = None  # they link most queries, so a model could make no inner folds
        return Data(self.X, self.y, self.weights, self.queries, clusters)

    def take(self, positions: Ints) -> Graded:
        """Select rows by position."""
        names = ("X", "grades", "weights", "queries", "clusters", "baseline")
        return replace(self, **{name: take_rows(getattr(self, name), positions) for name in names})

    def has_pair(self) -> bool:
        """Whether any two rows of one query differ in grade."""
        queries = np.zeros(len(self.X)) if self.queries is None else self.queries
        return bool(pd.Series(self.y).groupby(queries).nunique().gt(1).any())


def effective_count(ids: Ints, weights: Floats | None = None) -> float:
    """Kish's effective number of sets: their number if they are of equal size, and else less."""
    sizes = np.bincount(ids, weights).astype(float)
    return round(float(sizes.sum() ** 2 / (sizes @ sizes)), 6)


def read_rows(
    source: Source,
    grades: pd.Series,
    named: dict[str, str],
    weight_type: str | None,
    baseline_sign: int,
) -> Graded:
    """The rows that have a grade and a positive weight, as yet without features."""
    grades = grades.dropna()
    rows = Graded(pd.DataFrame(index=grades.index), grades)
    if "weight" in named:
        rows = _with_weights(rows, source, named["weight"], weight_type)
    if "baseline" in named:
        rows = replace(
            rows, baseline=baseline_sign * _read_baseline(rows, source, named["baseline"])
        )
    if "query" in named:
        rows = replace(rows, queries=read_ids(source, named["query"], "query", rows.X.index))
    if "group" in named:
        rows = replace(rows, clusters=read_ids(source, named["group"], "group", rows.X.index))
    return rows


def read_id_texts(source: Source, name: str, role: str) -> pd.Series:
    """The ids of groups or queries as text, in a form in which they can be compared.

    Letter case is ignored in groups, since merging two groups is harmless and splitting one would
    leak. It matters in queries, since merging two would compare rows that do not compete.
    """
    column = read_column(source, name, as_text=True)
    spelling = normalize_text if role == "group" else clean_text
    return column.mask(column.isin(MISSING)).map(spelling, na_action="ignore")


def read_ids(source: Source, name: str, role: str, row_numbers: pd.Index) -> Ints:
    """Number the groups or queries of these rows. A row that names none is one of its own."""
    ids = pd.factorize(read_id_texts(source, name, role).loc[row_numbers])[0]
    n_missing = np.count_nonzero(ids < 0)
    if n_missing:
        source.log.warnings.append(
            f"{n_missing:,} row(s) have no {name!r}; each is a {role} of its own."
        )
        ids[ids < 0] = ids.max() + 1 + np.arange(n_missing)
    return ids


def first_bad_cell(column: pd.Series, is_bad: NDArray[np.bool_]) -> str:
    """The column, value and row of the first bad cell, for an error."""
    position = int(np.argmax(is_bad))
    cell = format_cell(column.iloc[position])
    return f"{column.name!r} has {cell} in row {column.index[position]}"


def _with_weights(rows: Graded, source: Source, name: str, weight_type: str | None) -> Graded:
    column = read_column(source, name).loc[rows.X.index]
    with source.error_context():
        weights = as_numbers(column, NUMBER)
        is_bad = ~(weights >= 0)
        if is_bad.any():
            raise InputError(
                Option("weight"),
                " needs a number of 0 or more in each graded row, but "
                f"{first_bad_cell(column, is_bad)}. Correct the cell.",
            )
        is_fraction = np.abs(weights - weights.round()) > 1e-9
        if weight_type == "frequency" and is_fraction.any():
            raise InputError(
                f"Frequencies must be whole numbers, but {first_bad_cell(column, is_fraction)}. "
                "For survey or importance weights, pass ",
                Option("weight_type", "sampling"),
                ".",
            )
        rows = rows.take(np.flatnonzero(weights))
        if rows.grades.nunique() < 2:
            raise ValueError(f"Fewer than two classes have a {name!r} above 0.")
        resolved, resolved_type = resolve_weights(
            weights[weights > 0], weight_type, f"Column {name!r}"
        )
    if resolved is None or (resolved == 1).all():
        return rows
    if resolved_type == "frequency":
        resolved = resolved.round()
    return replace(rows, weights=resolved, weight_type=resolved_type)


def _read_baseline(rows: Graded, source: Source, name: str) -> Floats:
    """An existing score: numbers, ordered categories, or the target's own grades."""
    column = read_column(source, name).loc[rows.X.index]
    with source.error_context():
        if kind_of(column) != TEXT:
            scores = as_numbers(column, kind_of(column))
        else:
            is_ordered = column.dtype == "category" and column.cat.ordered
            order = column.cat.categories.tolist() if is_ordered else rows.classes
            codes = match_levels(column, order)
            if (codes == UNSEEN).any():
                raise InputError(
                    Option("baseline"),
                    " needs numbers or the target's grades, but "
                    f"{first_bad_cell(column, codes == UNSEEN)}.",
                )
            scores = np.where(codes == ABSENT, np.nan, codes)
    if rows.grades[~np.isnan(scores)].nunique() < 2:
        source.log.warnings.append(f"The baseline {name!r} is empty in too many rows to be tested.")
    return scores
