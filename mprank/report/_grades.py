"""The target column as ordered classes."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from mprank._core.tables import NUMBER, as_numbers
from mprank._core.text import MISSING_IN_ANY_CASE, as_text, format_list, normalize_text
from mprank._readers import Source, missing_advice, parse_number
from mprank.datasets import equal_frequency
from mprank.rankers import MAX_CLASSES
from mprank.report._settings import Settings, rejoined

MAX_UNSTATED_CLASSES = 20  # more different numbers than this are a measurement, not grades
_NO_ANSWER = re.compile(r"-\d+|9*[6-9]|77+|88+")  # the codes that files keep for "not known"


def read_grades(source: Source, name: str, settings: Settings) -> pd.Series:
    """Return an ordered Categorical of text, missing where a row has no grade."""
    column = source.columns([name], [name] if settings.classes else [])[name]
    with source.error_context():
        if settings.classes:
            grades = _stated(column, _checked(rejoined(settings.classes, column.dropna().unique())))
        elif settings.bins:
            grades = _binned(column, settings.bins, source.log.warnings)
        else:
            source.check_order(name)
            grades = _in_own_order(column)
            if column.dtype == "category" and column.cat.ordered and not source.is_dataframe:
                source.log.warnings.append(
                    f"The order of the grades in {name!r} is the file's, lowest first: "
                    f"{format_list(grades.cat.categories, MAX_CLASSES)}. If it is wrong, give classes."
                )
        if not settings.classes:
            _warn_of_codes(column, source.log.warnings)
        counts = grades.value_counts(sort=False)
        if np.count_nonzero(counts) < 2:
            raise ValueError(
                f"Column {name!r} has rows of fewer than two classes, so there is nothing to order."
            )
        if np.count_nonzero(counts) > MAX_CLASSES:
            raise ValueError(f"Column {name!r} has more classes than the limit of {MAX_CLASSES}.")
    if not counts.all():
        source.log.warnings.append(
            f"No row has the class {format_list(counts.index[counts == 0])}."
        )
    return grades.cat.remove_unused_categories().rename(name)


def read_test_grades(
    source: Source, name: str, settings: Settings, trained: pd.Series, numbers: pd.Series | None
) -> pd.Series:
    """The grades of a test file, on the scale of ``trained``, which were cut from ``numbers``."""
    classes = trained.cat.categories.tolist()
    column = source.columns([name], [name] if settings.classes else [])[name]
    with source.error_context():
        if numbers is not None:
            lowest = numbers.astype(float).groupby(trained.cat.codes).min().loc[1:]
            values = as_numbers(column, NUMBER)
            _warn_of_codes(column, source.log.warnings)
            codes = np.where(np.isnan(values), -1, np.searchsorted(lowest, values, side="right"))
            return _ordered(codes, classes, column.index)
        cells = column.dropna().unique()
        if settings.classes:
            _stated(column, rejoined(settings.classes, [*classes, *cells]))  # refuses a slip
    position = {_meaning(name): i for i, name in enumerate(classes)}
    found = {cell: position.get(_meaning(as_text(cell)), -1) for cell in cells}
    if new := [
        c for c in cells if found[c] < 0 and as_text(c).casefold() not in MISSING_IN_ANY_CASE
    ]:
        source.log.warnings.append(
            f"{column.isin(new).sum():,} row(s) were set aside for having {format_list(new)}, a grade "
            "that the ranker never saw and cannot give."
        )
    return _ordered(column.astype(object).map(found).fillna(-1), classes, column.index)


def _checked(classes: list[str]) -> list[str]:
    meanings = [_meaning(name) for name in classes]
    for i, name in enumerate(classes):
        if meanings[i] in meanings[:i]:
            raise ValueError(
                f"classes names {name!r} twice. Put a grade that holds a comma in quotes, as in "
                "'1,000','2,000'."
            )
    return classes


def _warn_of_codes(column: pd.Series, doubts: list[str]) -> None:
    """Numbers such as -99 or 9 that lie well apart from the others."""
    numbers = _as_numbers(column.dropna())
    if numbers is None or numbers.dtype.kind == "b":
        return
    values = np.unique(numbers.to_numpy(float))
    like_code = np.array([bool(_NO_ANSWER.fullmatch(as_text(v))) for v in values.tolist()])
    if not (~like_code).any():
        return
    # Grow the scale outwards from its plain values, for as long as the steps stay ordinary.
    low, high = np.flatnonzero(~like_code)[[0, -1]]
    steps = np.diff(values)
    usual = max(np.median(steps[low:high]), (values[high] - values[low]) / 4) if high > low else 9
    while low > 0 and steps[low - 1] <= usual:
        low -= 1
    while high < len(steps) and steps[high] <= usual:
        high += 1
    if codes := [*values[:low].tolist(), *values[high + 1 :].tolist()]:
        doubts.append(
            f"Column {column.name!r} has {format_list(codes)}, far from its other values, and this was "
            "taken as a grade. If it is a code for no grade, pass "
            f"{missing_advice(column.name, codes[0]).for_python()}."
        )


def _stated(column: pd.Series, classes: list[str]) -> pd.Series:
    position = {_meaning(name): i for i, name in enumerate(classes)}
    codes = {cell: position.get(_meaning(cell), -1) for cell in column.dropna().unique()}
    unknown = [c for c in codes if codes[c] < 0 and c.casefold() not in MISSING_IN_ANY_CASE]
    if unknown:
        raise ValueError(
            f"Column {column.name!r} has {format_list(unknown)}, first in row "
            f"{column.isin(unknown).idxmax()}, which is not among the classes "
            f"{format_list(classes, 20)}. Correct it, add it to classes, or pass "
            f"{missing_advice(column.name, unknown[0]).for_python()} if it means no grade."
        )
    return _ordered(column.map(codes).fillna(-1), classes, column.index)


def _meaning(cell: str) -> Any:
    """The same for Low and low, and for 2, 2.0 and 2,0."""
    number = parse_number(cell)
    return (
        next(iter(number.values.values())) if number and not number.unit else normalize_text(cell)
    )


def _binned(column: pd.Series, bins: int, doubts: list[str]) -> pd.Series:
    known = _as_numbers(column.dropna())
    if known is None or known.empty:
        raise ValueError(
            f"bins needs numbers, but column {column.name!r} holds "
            f"{format_list(column.dropna().unique()) or 'nothing'}. For grades, give classes instead."
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        codes = pd.Series(equal_frequency(known, bins), known.index)
    doubts += [str(warning.message) for warning in caught]
    spans = known.groupby(codes).agg(["min", "max"]).to_numpy()
    names = [
        f"{i} ({low:.7g})" if low == high else f"{i} ({low:.7g} to {high:.7g})"
        for i, (low, high) in enumerate(spans, 1)
    ]
    return _ordered(codes.reindex(column.index, fill_value=-1), names, column.index)


def _in_own_order(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.cat.rename_categories(as_text)
    known = _as_numbers(column.dropna())
    if known is None:
        raise ValueError(
            f"Column {column.name!r} holds text with no stated order: "
            f"{format_list(column.dropna().unique(), 12)}. Give classes, lowest first, as in "
            "classes='low,medium,high'."
        )
    if known.nunique() > MAX_UNSTATED_CLASSES:
        raise ValueError(
            f"Column {column.name!r} has {known.nunique():,} different numbers. Give bins, as in "
            "bins=5, to cut them into classes; or list them in classes if each is one."
        )
    codes, found = pd.factorize(known.reindex(column.index), sort=True)
    return _ordered(codes, [as_text(value) for value in found.tolist()], column.index)


def _as_numbers(known: pd.Series) -> pd.Series | None:
    """ARFF stores grades such as {1, 2, 3} as text."""
    if known.dtype.kind in "iufb":
        return known
    numbers = pd.to_numeric(known.astype(str), errors="coerce")
    return None if numbers.isna().any() else numbers


def _ordered(codes: Any, names: list[str], rows: pd.Index) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(np.asarray(codes, int), names, ordered=True), rows)
