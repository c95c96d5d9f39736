"""The training columns: reading new rows in the same way, and detecting what has changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mprank._core import Floats
from mprank._core.diagnostics import InputError, Option
from mprank._core.tables import DATE, NUMBER, TEXT, UNSEEN, as_numbers, kind_of, match_levels
from mprank._core.text import (
    as_text,
    clean_text,
    find_column,
    format_cell,
    format_list,
    normalize_text,
)
from mprank._encoding import MAX_SMALL_CATEGORY
from mprank._readers import Source, parse_number

RARE_LEVEL = "(rare)"  # replaces the texts that occur in only one training row
_QUANTILES = np.linspace(0, 1, 101)
_MIN_DRIFT = 0.25  # the share of rows that must have moved, however many rows there are
_KOLMOGOROV = 2.2  # the scaled statistic that about 1 unchanged column in 8,000 exceeds
_COMMON_LEVELS = 20
_OUTLIER_DISTANCE = 5  # in multiples of the whole range of the graded rows
_MAX_OUTLIER_SHARE = 0.05  # more outliers than this are reported as a shift
_SCALE_CHANGE = 20  # a factor that suggests another unit


def unit_of(cells: pd.Series) -> str:
    """The unit that most of a column's numbers are written with."""
    if cells.dtype.kind in "iufbmM":
        return ""
    numbers = [parse_number(clean_text(cell)) for cell in cells.dropna().unique()[:30]]
    units = Counter(number.unit for number in numbers if number)
    return max(units, key=units.__getitem__, default="")


def format_value(value: float, kind: str) -> str:
    """Format a value of a conformed column, in which dates are days since 1970."""
    if kind == DATE:
        return str(np.datetime64(int(value // 1), "D"))
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def pool_rare_levels(X: pd.DataFrame, max_levels: float = MAX_SMALL_CATEGORY) -> pd.DataFrame:
    """Replace the texts that occur once, so that no model can store them.

    Columns of more than ``max_levels`` texts are left to the encoder, which drops their rare texts
    after learning from their words.
    """
    columns = {}
    for name, column in X.items():
        if column.dtype == "category" and column.nunique() <= max_levels:
            is_rare = column.notna() & ~column.duplicated(keep=False)
            if is_rare.any():
                column = column.astype(object).mask(is_rare, RARE_LEVEL).astype("category")
        columns[name] = column
    return pd.DataFrame(columns)


class Profile(NamedTuple):
    """A summary of a column's distribution."""

    rows: int
    shares: pd.Series  # of each text, or of zero; and of missing values, under ""
    quantiles: Floats  # of the numbers other than zero, since most may be zero
    open_ended: bool  # whether new texts are to be expected

    @classmethod
    def of(cls, column: pd.Series) -> Profile:
        """Summarise a conformed column."""
        if column.dtype.kind == "f":
            values = column.to_numpy()
            shares = pd.Series({"": np.isnan(values).mean(), "0": (values == 0).mean()})
            values = values[np.abs(values) > 0]
            if len(values):
                values = np.quantile(values, _QUANTILES, method="inverted_cdf")
            return cls(len(column), shares, values, False)
        counts = column.astype(object).fillna("").value_counts()
        open_ended = len(counts) > _COMMON_LEVELS and (counts == 1).sum() > 0.02 * len(column)
        return cls(len(column), counts / len(column), np.empty(0), bool(open_ended))

    def describe_shift(self, column: pd.Series, kind: str) -> str:
        """Describe how a new column differs, if the difference is both large and significant."""
        new = Profile.of(column)
        if len(self.quantiles) and len(new.quantiles) and self._has_moved(new, kind):
            return f"its usual values are {new._quartiles(kind)}, against {self._quartiles(kind)}"
        n_outliers = len(self.outliers(column, kind))
        if n_outliers > max(2, _MAX_OUTLIER_SHARE * len(column)):
            return f"{n_outliers:,} values lie far outside the range of {self.range_text()}"
        levels = ["", *self.shares.index[:_COMMON_LEVELS].drop("", errors="ignore")]
        old_shares = self.shares.reindex(levels, fill_value=0)
        new_shares = new.shares.reindex(levels, fill_value=0)
        differences = (new_shares - old_shares).abs()
        if differences.max() <= _drift_threshold(self.rows, new.rows):
            return ""
        level = differences.idxmax()
        what = format_cell(level) if level else "empty"
        return f"{new_shares[level]:.0%} of its cells are {what}, against {old_shares[level]:.0%}"

    def outliers(self, column: pd.Series, kind: str) -> pd.Series:
        """The numbers far beyond all graded ones, as when some rows have another unit."""
        if kind != NUMBER or not len(self.quantiles):
            return column.iloc[:0]
        low, high = self.quantiles[[0, -1]]
        margin = _OUTLIER_DISTANCE * max(high - low, abs(low), abs(high))
        return column[(column < low - margin) | (column > high + margin)]

    def range_text(self) -> str:
        """The smallest and the largest number."""
        return " to ".join(format_value(end, NUMBER) for end in self.quantiles[[0, -1]])

    def _quartiles(self, kind: str) -> str:
        ends = [format_value(value, kind) for value in self.quantiles[[25, 75]]]
        return " to ".join(dict.fromkeys(ends))

    def _has_moved(self, new: Profile, kind: str) -> bool:
        n_old = self.rows * (1 - self.shares.sum())
        n_new = new.rows * (1 - new.shares.sum())
        if kind == NUMBER:
            # A few rows are too few for the test below, but they do show a change of scale.
            old_sizes, new_sizes = np.abs(self.quantiles), np.abs(new.quantiles)
            lowest = old_sizes[1:-1].min() / _SCALE_CHANGE
            highest = old_sizes[1:-1].max() * _SCALE_CHANGE
            all_small = new_sizes.max() < np.quantile(old_sizes, 0.25) / _SCALE_CHANGE
            if (n_new >= 2.5 and all_small) or not lowest <= np.median(new_sizes) <= highest:
                return True
        # The Kolmogorov-Smirnov distance, from the quantiles.
        points = np.r_[self.quantiles, new.quantiles]
        old_below = np.searchsorted(self.quantiles, points, "right")
        new_below = np.searchsorted(new.quantiles, points, "right")
        distance = np.abs(old_below - new_below).max() / len(_QUANTILES)
        return distance > _drift_threshold(n_old, n_new)


def _drift_threshold(n_old: float, n_new: float) -> float:
    return max(_MIN_DRIFT, _KOLMOGOROV * np.sqrt(1 / n_old + 1 / n_new))


@dataclass
class Schema:
    """The kind of each column, the levels of text columns, and the file's conventions.

    It is saved with the ranker, so it holds no text that occurs in only one training row.
    """

    kinds: dict[str, str]
    levels: dict[str, list[str]]
    conventions: set[str]
    units: dict[str, str] | None = None  # units and profiles are None if saved by version 0.1
    profiles: dict[str, Profile] | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, source: Source) -> Schema:
        """Describe the training columns."""
        kinds = {name: kind_of(table[name]) for name in table}
        levels, units, profiles = {}, {}, {}
        for name, kind in kinds.items():
            if kind == TEXT:
                profile = Profile.of(table[name].astype(object).map(clean_text))
                repeated = profile.shares[profile.shares > 1 / len(table)]
                levels[name] = sorted(repeated.index.drop("", errors="ignore"))
                shares = repeated.head(_COMMON_LEVELS)
                # A new index, since a slice of an Arrow array would keep all its texts.
                shares.index = pd.Index(shares.index.tolist(), dtype=object)
                profiles[name] = profile._replace(shares=shares)
            else:
                profiles[name] = Profile.of(pd.Series(as_numbers(table[name], kind)))
            if kind == NUMBER:
                units[name] = unit_of(source.cells[name])
        return cls(kinds, levels, source.reader.shown, units, profiles)

    def read(self, source: Source) -> pd.DataFrame:
        """Read the training columns from another file, and log a warning for each change."""
        with source.error_context():
            names = self.find(source.cells)
        source.reader.expected = self.conventions
        table = source.columns(list(names.values()), [names[name] for name in self.levels])
        with source.error_context():
            X = self.conform(table)
        units = {name: unit_of(source.cells[names[name]]) for name in self.units or ()}
        source.log.warnings += self.changes(X, units)
        empty_rows = X.index[X.isna().all(axis=1)]
        if len(empty_rows):
            source.log.warnings.append(
                f"{len(empty_rows):,} row(s), the first being row {empty_rows[0]}, are empty in "
                "every column that is used, so their score means nothing. Fill them in or remove "
                "them."
            )
        return X

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the training columns in their order, with their types and spellings."""
        columns = {}
        for name, found in self.find(table).items():
            if self.kinds[name] == TEXT:
                columns[name] = _as_levels(table[found], self.levels[name])
            else:
                columns[name] = as_numbers(table[found], self.kinds[name])
        return pd.DataFrame(columns, table.index)

    def changes(self, X: pd.DataFrame, units: dict[str, str]) -> list[str]:
        """Warnings on the conformed columns that are empty or unlike the graded rows."""
        messages = []
        for name in self.kinds:
            column = X[name]
            if column.notna().any():
                messages.append(self._unknown_levels(name, column))
                messages.append(self._drift(name, column, units.get(name)))
            elif len(X) > 1:
                messages.append(f"Column {name!r} is empty, so the rows are ranked without it.")
        return [message for message in messages if message]

    def cells(self, source: Source) -> pd.DataFrame:
        """The training columns of a file, as they are written there."""
        return source.cells[list(self.find(source.cells).values())]

    def find(self, table: pd.DataFrame) -> dict[str, str]:
        """The name that each training column has in this table."""
        columns = table.columns.tolist()
        present = set(map(normalize_text, columns))
        absent = [name for name in self.kinds if normalize_text(name) not in present]
        if absent:
            raise InputError(
                f"The rows to rank lack the column(s) {format_list(absent, 20)}; they have "
                f"{format_list(table, 20)}. Add or rename them, or make the report again with ",
                Option("leave_out", absent),
                ".",
            )
        return {name: find_column(name, columns, "The ranker") for name in self.kinds}

    def _unknown_levels(self, name: str, column: pd.Series) -> str:
        if name not in self.levels or (self.profiles and self.profiles[name].open_ended):
            return ""
        unknown = column[column.notna() & ~column.isin(self.levels[name])]
        if unknown.empty:
            return ""
        return (
            f"Column {name!r} has {format_list(unknown.unique())}, first in row "
            f"{unknown.index[0]}, which fewer than two graded rows have. Those rows are ranked by "
            "their other columns."
        )

    def _drift(self, name: str, column: pd.Series, unit: str | None) -> str:
        if self.profiles is None or self.units is None:
            return ""
        profile, kind = self.profiles[name], self.kinds[name]
        shift = profile.describe_shift(column, kind)
        old_unit = self.units.get(name, "")
        unit = old_unit if unit is None else unit
        # A unit that is only omitted is harmless, unless it is % or the values have shifted.
        unit_matters = shift or (unit and old_unit) or "%" in (unit, old_unit)
        if unit_matters and normalize_text(unit) != normalize_text(old_unit):
            return (
                f"Column {name!r} is written {_unit_text(unit)}, but in the graded rows "
                f"{_unit_text(old_unit)}. Units are not converted, so use the unit of the graded "
                "rows, or the ranking may be wrong."
            )
        if shift:
            return (
                f"Column {name!r} has shifted: {shift} in the graded rows. Check its unit and "
                "meaning. If the cases have really changed, the report's figures may not apply."
            )
        outliers = profile.outliers(column, kind)
        if outliers.empty:
            return ""
        return (
            f"Column {name!r} has {len(outliers):,} outlier(s), such as "
            f"{format_value(outliers.iloc[0], kind)} in row {outliers.index[0]}, where the graded "
            f"rows have {profile.range_text()}. Check the cell, since it may decide the rank."
        )


def _unit_text(unit: str) -> str:
    return f"in {unit!r}" if unit else "with no unit"


def _as_levels(column: pd.Series, levels: list[str]) -> pd.Categorical:
    """Spell known texts as in training. Others are kept, since their words may be known."""
    codes = match_levels(column, levels)
    cells = np.array([*levels, None, None], dtype=object)[codes]  # UNSEEN is -1 and ABSENT is -2
    unseen = [clean_text(cell) for cell in column[codes == UNSEEN]]
    cells[codes == UNSEEN] = unseen
    return pd.Categorical(cells, list(dict.fromkeys(levels + unseen)))


def describe_column(column: pd.Series, show_values: bool) -> dict[str, object]:
    """One row of ``Report.columns``. A text that occurs once is never shown."""
    kind, known = kind_of(column), column.dropna()
    if not show_values or known.empty:
        values = ""
    elif kind in (NUMBER, DATE):
        ends = known.min(), known.max()
        values = " to ".join(f"{v:.7g}" if isinstance(v, float) else as_text(v) for v in ends)
    else:
        counts = known.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        values = format_list(counts.index[counts > 1], 3)
    missing = len(column) - len(known)
    return {"read as": kind, "missing": missing, "distinct": known.nunique(), "values": values}
