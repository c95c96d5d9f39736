"""Graded rows with what is known of each: its count, query, group, time and existing score."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from mprank._core import Floats, Ints
from mprank._core.folds import Split, assign_folds, independent_units, splits_from_folds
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
from mprank._core.text import MISSING, as_text, clean_text, format_cell, normalize_text

_MONTHS = ("%b-%Y", "%b %Y", "%B %Y", "%B-%Y", "%b%Y", "%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%b-%y")


@dataclass
class Graded:
    """Rows that have a grade. The index of ``X`` and ``grades`` is the row in the file."""

    X: pd.DataFrame
    grades: pd.Series
    weights: Floats | None
    queries: Ints | None
    clusters: Ints | None
    baseline: Floats | None

    @property
    def y(self) -> Ints:
        """Class indices, from 0 for the lowest."""
        return self.grades.cat.codes.to_numpy(np.intp)

    @property
    def counts(self) -> Floats:
        """How many cases each row stands for."""
        return np.ones(len(self.X)) if self.weights is None else self.weights

    @property
    def sizes(self) -> pd.Series:
        """The number of cases in each class."""
        names = self.grades.cat.categories
        return pd.Series(np.bincount(self.y, self.counts, len(names)), names)

    @property
    def units(self) -> Ints | None:
        """The sets of rows that the intervals take as independent, if not the rows themselves."""
        units = self.clusters if self.queries is None else self.queries
        return units if units is not None and np.ptp(units) else None

    @property
    def pairing(self) -> dict[str, Any]:
        """The arguments that tell an interval or a test which pairs count, and how."""
        kind = "clusters" if self.queries is None else "groups"
        return {"sample_weight": self.weights, "weight_type": "frequency", kind: self.units}

    def take(self, rows: Any) -> Graded:
        """Pick rows by position."""
        return Graded(*(take_rows(getattr(self, part.name), rows) for part in fields(self)))

    def has_pair(self) -> bool:
        """Whether any two rows can be compared."""
        lists = np.zeros(len(self.X)) if self.queries is None else self.queries
        return bool(pd.Series(self.y).groupby(lists).nunique().gt(1).any())


def group_ids(column: pd.Series, doubts: list[str]) -> Ints:
    """Number the groups. A row that names none is a group of its own."""
    ids = pd.factorize(column.mask(column.isin(MISSING)).map(normalize_text, na_action="ignore"))[0]
    if n_lone := np.count_nonzero(ids < 0):
        doubts.append(f"{n_lone:,} row(s) have no {column.name!r}; each is a group of its own.")
        ids[ids < 0] = ids.max() + 1 + np.arange(n_lone)
    return ids


def read_weights(column: pd.Series) -> Floats:
    """How many cases each row stands for."""
    weights = as_numbers(column, NUMBER)
    if (bad := ~(weights >= 0)).any():
        at = np.argmax(bad)
        raise ValueError(
            f"weight needs a count of 0 or more in each graded row, but {column.name!r} has "
            f"{format_cell(column.iloc[at])} in row {column.index[at]}. Correct the cell."
        )
    return weights


def read_baseline(column: pd.Series, classes: list[str]) -> Floats:
    """An existing score: numbers, ordered categories, or the target's own grades."""
    if kind_of(column) != TEXT:
        return as_numbers(column, kind_of(column))
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    codes = match_levels(column, column.cat.categories.tolist() if is_ordered else classes)
    if (codes == UNSEEN).any():
        at = np.argmax(codes == UNSEEN)
        raise ValueError(
            f"baseline needs numbers or the target's grades, but {column.name!r} has "
            f"{format_cell(column.iloc[at])} in row {column.index[at]}."
        )
    return np.where(codes == ABSENT, np.nan, codes)


def read_times(column: pd.Series) -> Floats:
    """Numbers in the order of time, from numbers, dates, months or quarters."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        times = np.where(column.isna(), np.nan, column.cat.codes)
    elif kind_of(column) != TEXT:
        times = as_numbers(column, kind_of(column))
    else:
        cells = column.astype(object).map(clean_text)
        # A quarter is read as the month of its number, which keeps the order.
        cells = cells.str.replace(r"(?i)^(\d{4})[- ]?Q([1-4])$", r"\1-\2", regex=True)
        cells = cells.str.replace(r"(?i)^Q([1-4])[- /]?(\d{4})$", r"\2-\1", regex=True)
        tries = (
            pd.to_datetime(cells, format=f, errors="coerce", utc=True)
            for f in (*_MONTHS, "ISO8601")
        )
        times = max(tries, key=pd.Series.count).rank(method="dense").to_numpy()
    if np.isnan(times).any():
        at = np.argmax(np.isnan(times))
        raise ValueError(
            "time needs a number, date, month or quarter in each graded row, such as 2024-03-31, "
            f"Mar-2024 or 2024Q1, but {column.name!r} has {format_cell(column.iloc[at])} in row "
            f"{column.index[at]}."
        )
    return times


def random_folds(rows: Graded, n_folds: int, seed: int) -> tuple[Graded, Ints, list[Split]]:
    """Stratified folds that never split a group or a query. Counted cases are dealt one by one."""
    sizes = rows.sizes.sort_values(ascending=False).tolist()
    if sizes[1] < n_folds:
        raise ValueError(
            f"folds={n_folds} needs two classes of at least {n_folds} rows, and the largest have "
            f"{sizes[0]:g} and {sizes[1]:g}. Use fewer folds or classes, or more rows."
        )
    units = independent_units(rows.queries, rows.clusters)
    if units is not None and units.max() + 1 < n_folds:
        raise ValueError(
            f"folds={n_folds} needs as many groups or queries, and there are {units.max() + 1}, "
            "too few to show how new ones would be ranked. Name a column with more values, or "
            "none if new rows will come from these same ones."
        )
    if rows.weights is not None and units is None:
        # Holding out a whole line of a table of frequencies would hide one grade of its kind.
        random = np.random.default_rng(seed)
        dealt = random.multinomial(rows.weights.astype(int), np.full(n_folds, 1 / n_folds))
        lines, folds = np.nonzero(dealt)
        rows = rows.take(lines)
        rows.weights = dealt[lines, folds].astype(float)
    else:
        folds = assign_folds(rows.y, n_folds, seed, units)
    splits = splits_from_folds(folds)
    if not all(rows.take(train).has_pair() for train, _ in splits):
        raise ValueError(
            "Without one of its groups the table has no two grades to compare, so nothing can be "
            "tested. Use another group or query column, or more groups."
        )
    return rows, folds, splits


def forward_folds(rows: Graded, times: Floats, n_folds: int) -> tuple[Ints, list[Split]]:
    """Cut time into periods of about equal rows. Each is tested on a fit to all before it.

    The first period, fold -1, is never tested.
    """
    if rows.queries is not None:
        times = pd.Series(times).groupby(rows.queries).transform("max").to_numpy()
    place = np.unique(times, return_inverse=True)[1]
    sizes = np.bincount(place, rows.counts)
    slots = (sizes.cumsum() - sizes / 2) / sizes.sum() * (n_folds + 1) // 1
    folds = np.unique(slots, return_inverse=True)[1][place] - 1
    while folds.max() >= 0 and not rows.take(np.flatnonzero(folds < 0)).has_pair():
        folds = np.maximum(folds - 1, -1)
    if not rows.take(np.flatnonzero(folds >= 0)).has_pair():
        raise ValueError(
            "time needs earlier rows of two grades to learn from, and later rows of two grades to "
            f"test on; the column has {len(sizes):,} different value(s). Use a finer one, or none."
        )
    if any(
        ids is not None and not np.ptp(ids[folds >= 0]) for ids in (rows.queries, rows.clusters)
    ):
        raise ValueError(
            "The later rows are all of one group or query, too few to show how others would be "
            "ranked. Name a column with more values, or none."
        )
    return folds, [
        (np.flatnonzero(folds < k), np.flatnonzero(folds == k)) for k in range(folds.max() + 1)
    ]


def periods(column: pd.Series, times: Floats, folds: Ints) -> list[str]:
    """The first and last time of each period, as they are written."""
    order = np.argsort(times, kind="stable")
    ends = pd.Series(order).groupby(folds[order]).agg(["first", "last"]).to_numpy()
    return [" to ".join(dict.fromkeys(map(as_text, column.iloc[pair]))) for pair in ends]
