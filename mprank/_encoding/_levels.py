"""Deciding which columns are categorical, and matching their values to the training levels."""

from __future__ import annotations

import warnings

import pandas as pd

from mprank._core import Ints
from mprank._core.diagnostics import InputWarning, UnseenLevelsWarning
from mprank._core.tables import ABSENT, NUMBER, TEXT, UNSEEN, kind_of, match_levels
from mprank._core.text import MISSING, clean_text, format_list

MISSING_LEVEL = "(missing)"
_MAX_ALWAYS_CATEGORICAL = 10  # distinct values; so few lose little as levels, even if numeric


def infer_kind(column: pd.Series) -> str:
    """Return the column's kind, counting measurements that are stored as text as numbers.

    One value such as "?" makes pandas read a whole column as text. Whole numbers without such a
    value are text by the user's choice, and stay categorical, as do codes with leading zeros.
    """
    kind = kind_of(column)
    if kind != TEXT or isinstance(column.dtype, pd.CategoricalDtype):
        return kind
    values = pd.Series(column.dropna().unique(), dtype=object)
    if len(values) <= _MAX_ALWAYS_CATEGORICAL:
        return TEXT
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if numbers.isna().mean() > 0.5:
        return TEXT

    texts = values.map(clean_text)
    is_missing_marker = texts.isin(MISSING)
    words = values[numbers.isna() & ~is_missing_marker]
    has_leading_zeros = texts.str.match(r"0\d").any()
    if len(words) > len(values) / 10 or has_leading_zeros:
        return TEXT
    if len(words):
        raise ValueError(
            f"Column {column.name!r} holds numbers, apart from {format_list(words, 3)}. Correct or "
            "empty those cells; or, if the numbers are codes, make the column a Categorical."
        )
    if is_missing_marker.any() or (numbers % 1).any():
        return NUMBER
    warnings.warn(
        f"Column {column.name!r} holds whole numbers as text, so each value becomes a level. "
        "Convert it with pd.to_numeric if they are quantities, or else to a Categorical.",
        InputWarning,
        stacklevel=2,
    )
    return TEXT


def find_levels(column: pd.Series) -> pd.Index:
    """Return the sorted distinct values. Missing values form a level of their own."""
    values = column.astype(object).where(column.notna(), MISSING_LEVEL)
    return pd.Index(sorted(values.unique(), key=str), dtype=object)


def level_codes(column: pd.Series, levels: pd.Index) -> Ints:
    """Return each value's position in ``levels``, or a negative number if it has none."""
    known = levels.tolist()
    codes = match_levels(column, known)
    if MISSING_LEVEL in known:
        codes[codes == ABSENT] = known.index(MISSING_LEVEL)
    return codes


def warn_if_all_unseen(
    column: pd.Series, codes: Ints, levels: pd.Index, repeated_only: bool = False
) -> None:
    """Warn if the column varies, but none of its values is among ``levels``.

    ``repeated_only`` says that ``levels`` omits those that occurred in one training row only.
    """
    if (codes != UNSEEN).any() or column.nunique() <= 1:
        return
    if repeated_only and levels.tolist() == [MISSING_LEVEL]:
        message = (
            f"Column {column.name!r} does not affect these rows: none of its training levels "
            "occurred in more than one row. Leave it out if it is an id."
        )
    else:
        which = " that occurred in more than one row" if repeated_only else ""
        message = (
            f"Column {column.name!r} has {format_list(column.unique(), 3)} and none of its "
            f"training levels{which}, {format_list(levels, 3)}, so it does not affect these rows. "
            "Write it as in training, or leave it out if it is an id."
        )
    warnings.warn(message, UnseenLevelsWarning, stacklevel=3)
