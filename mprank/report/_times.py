"""Putting the cells of a time column in order."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mprank._core import Floats, Ints
from mprank._core.diagnostics import InputError, Option
from mprank._core.tables import TEXT, as_numbers, kind_of
from mprank._core.text import clean_text
from mprank._readers import Source
from mprank.report._rows import first_bad_cell
from mprank.report._sources import read_column

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH = r"(?P<part>0?[1-9]|1[0-2])"
_WEEK = r"(?P<part>0?[1-9]|[1-4]\d|5[0-3])"  # also matches every month and quarter
_DAY = r"(?P<day>0?[1-9]|[12]\d|3[01])"
_PADDED_MONTH = r"(?P<part>0[1-9]|1[0-2])"
_PADDED_DAY = r"(?P<day>0[1-9]|[12]\d|3[01])"
# Periods and dates, many of which would otherwise be read as numbers in the wrong order.
_PATTERNS = (
    rf"(?:Q|K?W)?{_WEEK}[-./, ]{_YEAR}",  # 11.2023, Q1 2024
    rf"Q(?P<part>[1-4]){_YEAR}",
    rf"{_YEAR}(?:[- ]?[QMW]|[-/]){_WEEK}",  # 2023-11, 2024Q1, 2024-W05
    rf"{_YEAR}[.,]{_MONTH}",
    rf"{_YEAR}{_PADDED_MONTH}",
    rf"{_MONTH}{_YEAR}",
    rf"{_YEAR}{_PADDED_MONTH}{_PADDED_DAY}",
    rf"{_DAY}{_PADDED_MONTH}{_YEAR}",
    rf"{_MONTH}{_PADDED_DAY}{_YEAR}",
)
_SHORT_MONTH = rf"{_MONTH}[.,](?P<year>\d\d)"  # 11.23, which may as well be a number
_MAX_YEARS = 15  # between the first and the last such month
_NAMED_MONTHS = ("%b-%Y", "%b %Y", "%B %Y", "%B-%Y", "%b%Y", "%b-%y", "ISO8601")


def read_times(source: Source, name: str, row_numbers: pd.Index) -> Floats:
    """Return numbers in the order of time, from numbers, dates, weeks, months or quarters."""
    cells = source.cells[name]
    if cells.dtype == "category" and cells.cat.ordered:
        column = read_column(source, name).loc[row_numbers]
        times = np.where(column.isna(), np.nan, column.cat.codes)
    else:
        column = read_column(source, name, as_text=True).loc[row_numbers]
        with source.error_context():
            periods = _read_periods(column.astype(object).map(clean_text))
        times = _read_typed(source, name, row_numbers) if periods is None else periods
    if np.isnan(times).any():
        with source.error_context():
            raise InputError(
                Option("time"),
                " needs a number, date, month or quarter in each graded row, such as 2024-03-31, "
                f"Mar-2024 or 2024Q1, but {first_bad_cell(column, np.isnan(times))}.",
            )
    return times


def describe_periods(cells: pd.Series, times: Floats, folds: Ints) -> list[str]:
    """The first and last time of each fold, as they are written."""
    order = np.argsort(times, kind="stable")
    ends = pd.Series(order).groupby(folds[order]).agg(["first", "last"]).to_numpy()
    return [" to ".join(dict.fromkeys(map(clean_text, cells.iloc[pair]))) for pair in ends]


def _read_typed(source: Source, name: str, row_numbers: pd.Index) -> Floats:
    column = read_column(source, name).loc[row_numbers]
    if kind_of(column) != TEXT:
        with source.error_context():
            return as_numbers(column, kind_of(column))
    cells = column.astype(object).map(clean_text)
    readings = [pd.to_datetime(cells, format=f, errors="coerce", utc=True) for f in _NAMED_MONTHS]
    return max(readings, key=pd.Series.count).rank(method="dense").to_numpy()


def _read_periods(cells: pd.Series) -> Floats | None:
    """Return the order of the cells if all match a pattern, and raise if it is ambiguous."""
    codes, unique = pd.factorize(cells.mask(cells == ""))
    texts = pd.Series(unique, dtype=object)
    if texts.empty:
        return None
    # A program that took 10.2020 for a number has saved it as 10.202.
    restored = texts.str.replace(r"^(\d\d?[.,](?:19|20)\d)$", r"\g<1>0", regex=True)
    restored = restored.replace(r"^(\d\d?[.,]2)$", r"\g<1>000", regex=True)
    if texts.str.fullmatch(r"\d{4}[.,]0\d").any():  # beside 2023.09, 2023.1 is October
        restored = restored.str.replace(r"([.,]\d)$", r"\g<1>0", regex=True)
        texts = restored
    readings = [_order(restored, pattern) for pattern in _PATTERNS]
    orders = [order for order in readings if order is not None]
    if len({tuple(order) for order in orders}) > 1 or _is_ambiguous_decimal(texts):
        raise InputError(
            Option("time"),
            f" cannot put {cells.name!r} in order, since cells such as {texts.iloc[0]!r} can be "
            "read in two ways. Write dates as 2024-03-31, months as 2024-03, and other times as "
            "whole numbers.",
        )
    return np.append(orders[0], np.nan)[codes] if orders else None


def _parts(texts: pd.Series, pattern: str) -> pd.DataFrame | None:
    parts = texts.str.extract(f"(?i)^{pattern}$")
    return None if parts.isna().any(axis=None) else parts.astype(int)


def _order(texts: pd.Series, pattern: str) -> Floats | None:
    parts = _parts(texts, pattern)
    if parts is None:
        return None
    keys = 10_000 * parts["year"] + 100 * parts["part"] + parts.get("day", 0)
    return keys.rank(method="dense").to_numpy()


def _is_ambiguous_decimal(texts: pd.Series) -> bool:
    """Whether the cells may be months whose order differs from their order as numbers."""
    if not texts.str.fullmatch(r"\d+[.,]\d\d?").all():
        return False
    if _parts(texts, rf"{_YEAR}[.,]{_MONTH}") is not None:
        # Saved as a number, October's 2023.10 has become January's 2023.1.
        months = set(texts.str[5:])
        return "1" in months and "10" not in months and bool(months & {"11", "12"})
    parts = _parts(texts.str.replace(r"([.,]\d)$", r"\g<1>0", regex=True), _SHORT_MONTH)
    if parts is None or np.ptp(parts["year"].to_numpy()) > _MAX_YEARS:
        return False
    return not parts.sort_values(["part", "year"])["year"].is_monotonic_increasing
