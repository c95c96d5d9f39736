"""Reading the target column as ordered classes."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.tables import NUMBER, as_numbers
from mprank._core.text import MISSING_IN_ANY_CASE, as_text, format_list, normalize_text
from mprank._readers import Source, is_no_answer_code, missing_advice, parse_number
from mprank.datasets import equal_frequency
from mprank.rankers import MAX_CLASSES
from mprank.report._settings import Settings, rejoin_names
from mprank.report._sources import read_column

MAX_UNSTATED_CLASSES = 20  # more different numbers than this are a measurement, not grades


def read_grades(source: Source, name: str, settings: Settings) -> pd.Series:
    """Return an ordered Categorical of text, which is missing where a row has no grade."""
    column = read_column(source, name, as_text=bool(settings.classes))
    log = source.log.warnings
    with source.error_context():
        if settings.classes:
            classes = rejoin_names(settings.classes, column.dropna().unique())
            _check_distinct(classes)
            grades = _in_stated_order(column, classes)
        elif settings.bins:
            grades = _binned(column, settings.bins, log)
        else:
            source.check_order(name)
            grades = _in_own_order(column)
            if _is_ordered(column) and not source.is_dataframe:
                order = format_list(grades.cat.categories, MAX_CLASSES)
                text = f"The order of the grades in {name!r} is the file's, lowest first: {order}."
                log.append(Message(text, " If it is wrong, give ", Option("classes"), "."))
        if not settings.classes:
            _warn_of_no_answer_codes(column, log)
        counts = grades.value_counts(sort=False)
        if np.count_nonzero(counts) < 2:
            raise ValueError(
                f"Column {name!r} has rows of fewer than two classes, so there is nothing to order."
            )
        if np.count_nonzero(counts) > MAX_CLASSES:
            raise ValueError(f"Column {name!r} has more classes than the limit of {MAX_CLASSES}.")
    if not counts.all():
        log.append(f"No row has the class {format_list(counts.index[counts == 0])}.")
    return grades.cat.remove_unused_categories().rename(name)


def read_test_grades(
    source: Source,
    name: str,
    settings: Settings,
    known_grades: pd.Series,
    binned_values: pd.Series | None,
) -> pd.Series:
    """Read a test file's grades on the scale of ``known_grades``.

    If those were made by binning, ``binned_values`` are the numbers that they were cut from.
    """
    classes = known_grades.cat.categories.tolist()
    column = read_column(source, name, as_text=bool(settings.classes))
    cells = column.dropna().unique()
    with source.error_context():
        if binned_values is not None:
            edges = binned_values.astype(float).groupby(known_grades.cat.codes).min().loc[1:]
            values = as_numbers(column, NUMBER)
            _warn_of_no_answer_codes(column, source.log.warnings)
            codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
            return _from_codes(codes, classes, column.index)
        if settings.classes:
            # This raises for a grade that was not stated, which is probably misspelt.
            _in_stated_order(column, rejoin_names(settings.classes, [*classes, *cells]))
    grades, unknown = _match_classes(column, classes)
    if unknown:
        source.log.warnings.append(
            f"{column.isin(unknown).sum():,} row(s) were set aside for having "
            f"{format_list(unknown)}, a grade that the ranker never saw and cannot predict."
        )
    return grades


def grade_range(classes: list[str], lowest: str) -> str:
    """Name the grades from ``lowest`` to the top of the list.

    "2 or above" would mislead where the classes are 5, 4, 3, 2, 1.
    """
    return lowest if lowest == classes[-1] else f"{lowest} to {classes[-1]}"


def _check_distinct(classes: list[str]) -> None:
    is_repeat = pd.Series([_class_key(name) for name in classes], dtype=object).duplicated()
    if is_repeat.any():
        raise InputError(
            Option("classes"),
            f" names {classes[is_repeat.idxmax()]!r} twice. Put a grade that holds a comma in "
            "quotes, as in '1,000','2,000'.",
        )


def _warn_of_no_answer_codes(column: pd.Series, log: list[str]) -> None:
    """Warn of numbers such as -99 or 9 that lie well apart from the others."""
    numbers = _as_numbers(column.dropna())
    if numbers is None or numbers.dtype.kind == "b":
        return
    values = np.unique(numbers.to_numpy(float))
    ordinary = [i for i, value in enumerate(values.tolist()) if not is_no_answer_code(value)]
    if not ordinary:
        return
    # Extend the scale outwards from its ordinary values, for as long as the steps stay small.
    low, high = ordinary[0], ordinary[-1]
    steps = np.diff(values)
    max_step = 9
    if high > low:
        max_step = max(np.median(steps[low:high]), (values[high] - values[low]) / 4)
    while low > 0 and steps[low - 1] <= max_step:
        low -= 1
    while high < len(steps) and steps[high] <= max_step:
        high += 1
    codes = [*values[:low].tolist(), *values[high + 1 :].tolist()]
    if codes:
        text = (
            f"Column {column.name!r} has {format_list(codes)}, far from its other values, and this "
            "was taken as a grade. If it is a code for no grade, pass "
        )
        log.append(Message(text, missing_advice(column.name, codes[0]), "."))


def _match_classes(column: pd.Series, classes: list[str]) -> tuple[pd.Series, list[object]]:
    """Return the grades, and the cells that are neither a class nor a missing value."""
    positions = {_class_key(name): i for i, name in enumerate(classes)}
    codes = {c: positions.get(_class_key(as_text(c)), -1) for c in column.dropna().unique()}
    unknown = [
        cell
        for cell, code in codes.items()
        if code < 0 and as_text(cell).casefold() not in MISSING_IN_ANY_CASE
    ]
    return _from_codes(column.astype(object).map(codes).fillna(-1), classes, column.index), unknown


def _in_stated_order(column: pd.Series, classes: list[str]) -> pd.Series:
    grades, unknown = _match_classes(column, classes)
    if unknown:
        raise InputError(
            f"Column {column.name!r} has {format_list(unknown)}, first in row "
            f"{column.isin(unknown).idxmax()}, which is not among the classes "
            f"{format_list(classes, 20)}. Correct it, add it to ",
            Option("classes"),
            ", or pass ",
            missing_advice(column.name, unknown[0]),
            " if it means no grade.",
        )
    return grades


def _class_key(cell: str) -> str | float:
    """A key that is equal for "Low" and "low", and for "2", "2.0" and "2,0"."""
    number = parse_number(cell)
    if number and not number.unit:
        return next(iter(number.values.values()))
    return normalize_text(cell)


def _binned(column: pd.Series, bins: int, log: list[str]) -> pd.Series:
    numbers = _as_numbers(column.dropna())
    if numbers is None or numbers.empty:
        content = format_list(column.dropna().unique()) or "nothing"
        raise InputError(
            Option("bins"),
            f" needs numbers, but column {column.name!r} holds {content}. For grades, give ",
            Option("classes"),
            " instead.",
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        codes = pd.Series(equal_frequency(numbers, bins), numbers.index)
    log += [str(warning.message) for warning in caught]
    ranges = numbers.groupby(codes).agg(["min", "max"]).to_numpy()
    names = [
        f"{i} ({low:.7g})" if low == high else f"{i} ({low:.7g} to {high:.7g})"
        for i, (low, high) in enumerate(ranges, 1)
    ]
    return _from_codes(codes.reindex(column.index, fill_value=-1), names, column.index)


def _in_own_order(column: pd.Series) -> pd.Series:
    if _is_ordered(column):
        return column.cat.rename_categories(as_text)
    numbers = _as_numbers(column.dropna())
    if numbers is None:
        raise InputError(
            f"Column {column.name!r} holds text with no stated order: "
            f"{format_list(column.dropna().unique(), 12)}. Give the grades, lowest first, as in ",
            Option("classes", "low,medium,high"),
            ".",
        )
    if numbers.nunique() > MAX_UNSTATED_CLASSES:
        raise InputError(
            f"Column {column.name!r} has {numbers.nunique():,} different numbers. Give ",
            Option("bins", 5),
            ", for example, to cut them into classes; or list them in ",
            Option("classes"),
            " if each is one.",
        )
    codes, values = pd.factorize(numbers.reindex(column.index), sort=True)
    return _from_codes(codes, [as_text(value) for value in values.tolist()], column.index)


def _is_ordered(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def _as_numbers(known: pd.Series) -> pd.Series | None:
    """The cells as numbers, or None if they are not. ARFF stores grades such as 1, 2, 3 as text."""
    if known.dtype.kind in "iufb":
        return known
    numbers = pd.to_numeric(known.astype(str), errors="coerce")
    return None if numbers.isna().any() else numbers


def _from_codes(codes: ArrayLike, classes: list[str], row_numbers: pd.Index) -> pd.Series:
    grades = pd.Categorical.from_codes(np.asarray(codes, int), classes, ordered=True)
    return pd.Series(grades, row_numbers)
