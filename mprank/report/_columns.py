"""The columns as training saw them: reading new rows likewise, and noticing what has changed."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mprank._core import Floats
from mprank._core.tables import (
    DATE,
    NUMBER,
    TEXT,
    UNSEEN,
    as_numbers,
    as_pandas,
    kind_of,
    match_levels,
)
from mprank._core.text import (
    as_text,
    clean_text,
    find_column,
    format_cell,
    format_list,
    normalize_text,
)
from mprank._readers import ReadOptions, Source, parse_number

_QUANTILES = np.linspace(0, 1, 101)
_DRIFT = 0.25  # the share of rows that must have moved, however many rows there are
_KOLMOGOROV = 2.2  # exceeded by luck in about 1 column of 8,000
_COMMON_LEVELS = 20
_FAR = 5  # times the whole range of the graded rows


def open_source(given: Any, options: ReadOptions, parameter: str = "path") -> Source:
    """Open a file, or a table as if it had been saved, so that both are read by the same rules."""
    if isinstance(given, str | os.PathLike):
        return Source(given, options)
    if not isinstance(table := as_pandas(given), pd.DataFrame):
        raise ValueError(f"{parameter} must be a file or a DataFrame; got {type(given).__name__}.")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    if (twice := table.columns.map(str).duplicated()).any():
        raise ValueError(f"The table has {format_list(table.columns[twice])} twice. Rename one.")
    stored = pd.DataFrame({str(name): _storable(column) for name, column in table.items()})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(
            folder,
            {"rank": "the table to rank", "test": "the test table"}.get(parameter, "the table"),
        )
        stored.to_parquet(path, index=False)
        source = Source(path, options)
    source.log.notes.remove("A Parquet file.")
    source.is_dataframe = True
    return source


def _storable(column: pd.Series) -> pd.Series:
    """Parquet takes no mixed cells, and keeps the order of text categories alone."""
    column = column.reset_index(drop=True).infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(as_text)
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return column.astype(object).map(lambda c: as_text(c if np.ndim(c) == 0 else str(c)))
    return column


def unit_of(cells: pd.Series) -> str:
    """The unit that most of a column's numbers are written with."""
    if cells.dtype.kind in "iufbmM":
        return ""
    numbers = filter(
        None, (parse_number(clean_text(cell)) for cell in cells.dropna().unique()[:30])
    )
    units = Counter(number.unit for number in numbers)
    return max(units, key=units.__getitem__, default="")


class Profile(NamedTuple):
    """How a column's cells were spread."""

    rows: int
    shares: pd.Series  # of the commonest texts, or of zero; and of empty cells, under ""
    quantiles: Floats  # of the numbers other than zero, which may be most of them
    open_ended: bool  # new texts are to be expected

    @classmethod
    def of(cls, column: pd.Series) -> Profile:
        """Describe a column that is already numbers or levels."""
        if column.dtype.kind == "f":
            values = column.to_numpy()
            shares = pd.Series({"": np.isnan(values).mean(), "0": (values == 0).mean()})
            values = values[np.abs(values) > 0]
            quantiles = (
                np.quantile(values, _QUANTILES, method="inverted_cdf") if len(values) else values
            )
            return cls(len(column), shares, quantiles, False)
        counts = column.astype(object).fillna("").value_counts()
        open_ended = len(counts) > _COMMON_LEVELS and (counts == 1).sum() > 0.02 * len(column)
        return cls(len(column), counts / len(column), np.empty(0), open_ended)

    def change(self, new: Profile, kind: str) -> str:
        """How the new rows differ, if by more than a little and more than luck explains."""
        if len(self.quantiles) and len(new.quantiles) and self._moved(new, kind):
            now, then = (_middle(each.quantiles, kind) for each in (new, self))
            return f"its usual values are {now}, against {then}"
        if kind == NUMBER and (stray := self._stray(new)) is not None:
            ends = " to ".join(shown(end, kind) for end in self.quantiles[[0, -1]])
            return f"it reaches {shown(stray, kind)}, against {ends}"
        common = ["", *self.shares.index[:_COMMON_LEVELS].drop("", errors="ignore")]
        then, now = (each.shares.reindex(common, fill_value=0) for each in (self, new))
        level = (now - then).abs().idxmax()
        if abs(now[level] - then[level]) <= _allowed(self.rows, new.rows):
            return ""
        what = format_cell(level) if level else "empty"
        return f"{now[level]:.0%} of its cells are {what}, against {then[level]:.0%}"

    def _moved(self, new: Profile, kind: str) -> bool:
        # A few rows show no shift of their spread, but they do show a change of scale.
        then, now = np.abs(self.quantiles), np.abs(new.quantiles)
        least, most = then[1:-1].min(), then[1:-1].max()
        sizes = [each.rows * (1 - each.shares.sum()) for each in (self, new)]
        shrunk = sizes[1] >= 2.5 and now.max() < np.quantile(then, 0.25) / 20
        if kind == NUMBER and (shrunk or not least / 20 <= np.median(now) <= most * 20):
            return True
        points = np.r_[self.quantiles, new.quantiles]
        below = [np.searchsorted(each.quantiles, points, "right") for each in (self, new)]
        return np.abs(below[0] - below[1]).max() / len(_QUANTILES) > _allowed(*sizes)

    def _stray(self, new: Profile) -> float | None:
        """A value far beyond all graded ones, as when only some rows have another unit."""
        if not len(self.quantiles) or not len(new.quantiles):
            return None
        (low, high), ends = self.quantiles[[0, -1]], new.quantiles[[0, -1]]
        beyond = np.array([low - ends[0], ends[1] - high])
        far = beyond.max() > _FAR * max(high - low, abs(low), abs(high))
        return ends[beyond.argmax()] if far else None


def _allowed(n_then: float, n_now: float) -> float:
    return max(_DRIFT, _KOLMOGOROV * np.sqrt(1 / n_then + 1 / n_now))


def _middle(quantiles: Floats, kind: str) -> str:
    return " to ".join(dict.fromkeys(shown(value, kind) for value in quantiles[[25, 75]]))


def shown(value: float, kind: str) -> str:
    """A number of a conformed column, as a person would write it."""
    if kind == DATE:
        return str(np.datetime64(int(value // 1), "D"))
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


@dataclass
class Schema:
    """The kind of each column, the levels of text columns, and the file's conventions."""

    kinds: dict[str, str]
    levels: dict[str, list[str]]
    conventions: set[str]
    units: dict[str, str] | None = None  # these two are None in what version 0.1 saved
    profiles: dict[str, Profile] | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, source: Source) -> Schema:
        """Describe the training columns."""
        kinds = {name: kind_of(table[name]) for name in table}
        texts = [name for name in table if kinds[name] == TEXT]
        levels = {
            name: sorted(set(map(clean_text, table[name].dropna().unique()))) for name in texts
        }
        units = {name: unit_of(source.cells[name]) for name in table if kinds[name] == NUMBER}
        schema = cls(kinds, levels, source.reader.shown, units)
        profiles = {name: Profile.of(column) for name, column in schema.conform(table, []).items()}
        schema.profiles = {
            name: profile._replace(shares=profile.shares.head(_COMMON_LEVELS))
            for name, profile in profiles.items()
        }
        return schema

    def read(self, source: Source) -> pd.DataFrame:
        """Return the training columns from another file, with a doubt for each that has changed."""
        with source.error_context():
            names = self._find(source.cells)
        source.reader.expected = self.conventions
        table = source.columns(list(names.values()), [names[name] for name in self.levels])
        with source.error_context():
            features = self.conform(table, source.log.warnings)
        if len(blank := features.index[features.isna().all(axis=1)]):
            source.log.warnings.append(
                f"{len(blank):,} row(s), the first being row {blank[0]}, are empty in every column "
                "that is used, so their score says nothing. Fill them in, or remove them."
            )
        units = {name: unit_of(source.cells[names[name]]) for name in self.units or ()}
        source.log.warnings += self.changes(features, units)
        return features

    def conform(self, table: pd.DataFrame, doubts: list[str]) -> pd.DataFrame:
        """Return the training columns in their order, with their types and spellings."""
        columns = {}
        for name, found in self._find(table).items():
            if self.kinds[name] == TEXT:
                expected = self.profiles and self.profiles[name].open_ended
                columns[name] = _as_levels(
                    table[found], self.levels[name], [] if expected else doubts
                )
            else:
                columns[name] = as_numbers(table[found], self.kinds[name])
            if pd.isna(columns[name]).all() and len(table) > 1:
                doubts.append(f"Column {found!r} is empty, so the rows are ranked without it.")
        return pd.DataFrame(columns, table.index)

    def changes(self, features: pd.DataFrame, units: dict[str, str]) -> list[str]:
        """A caution for each column whose unit or spread is not that of the graded rows."""
        cautions = []
        for name, profile in (self.profiles or {}).items():
            if features[name].isna().all():
                continue
            change = profile.change(Profile.of(features[name]), self.kinds[name])
            then = (self.units or {}).get(name, "")
            now = units.get(name, then)
            differs = normalize_text(now) != normalize_text(then) and (
                (now and then) or "%" in (now, then)
            )
            if differs or (change and now != then):
                now, then = (f"in {unit!r}" if unit else "with no unit" for unit in (now, then))
                cautions.append(
                    f"Column {name!r} is written {now}, but in the graded rows {then}. Units are "
                    "not converted, so write it as there, or the ranking may be wrong."
                )
            elif change:
                cautions.append(
                    f"Column {name!r} has shifted: {change} in the graded rows. Check its unit and "
                    "meaning; if the cases have really changed, the report's figures may not hold."
                )
        return cautions

    def cells(self, source: Source) -> pd.DataFrame:
        """The training columns of a file, as they are written there."""
        names = self._find(source.cells)
        return source.cells[list(names.values())]

    def _find(self, table: pd.DataFrame) -> dict[str, str]:
        present = {normalize_text(name) for name in table}
        if absent := [name for name in self.kinds if normalize_text(name) not in present]:
            raise ValueError(
                f"The rows to rank lack the column(s) {format_list(absent, 20)}; they have "
                f"{format_list(table, 20)}. Add or rename them, or train without them by naming them "
                "in leave_out."
            )
        return {name: find_column(name, table, "The ranker") for name in self.kinds}


def _as_levels(column: pd.Series, levels: list[str], doubts: list[str]) -> pd.Categorical:
    codes = match_levels(column, levels)
    spelt = np.array([*levels, None, None], dtype=object)[codes]
    spelt[codes == UNSEEN] = unseen = [clean_text(cell) for cell in column[codes == UNSEEN]]
    if unseen := list(dict.fromkeys(unseen)):
        doubts.append(
            f"Column {column.name!r} has {format_list(unseen)}, which the graded rows do not. "
            "Those rows are ranked by their other columns."
        )
    return pd.Categorical(spelt, list(dict.fromkeys(levels + unseen)))  # codes as in training
