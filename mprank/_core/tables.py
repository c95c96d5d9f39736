"""Conversion of input tables, and of new columns to the kinds that they had in training."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mprank._core import Floats, Ints
from mprank._core.text import MISSING, clean_text, format_cell, normalize_text

NUMBER, FLAG, DATE, TEXT = "number", "true or false", "date", "text"  # saved rankers hold these
UNSEEN, ABSENT = -1, -2  # the codes of match_levels for a new level and a missing value
_KIND_BY_DTYPE = {"i": NUMBER, "u": NUMBER, "f": NUMBER, "m": NUMBER, "b": FLAG, "M": DATE}
_KIND_BY_INFERRED_TYPE = {
    "integer": NUMBER,
    "floating": NUMBER,
    "mixed-integer-float": NUMBER,
    "decimal": NUMBER,
    "timedelta": NUMBER,
    "empty": NUMBER,
    "boolean": FLAG,
    "date": DATE,
    "datetime": DATE,
}
_EXPECTED = {NUMBER: "a finite number", FLAG: FLAG, DATE: "a date, such as 2024-01-31,"}

_Normalizer = Callable[[object], Hashable]


def as_pandas(data: Any) -> Any:
    """Convert a table or column of polars or pyarrow to pandas. Return anything else as it is."""
    if type(data).__module__.partition(".")[0] not in ("polars", "pyarrow"):
        return data
    if hasattr(data, "collect"):  # a lazy frame
        data = data.collect()
    converted = data.to_pandas()
    if (
        type(getattr(data, "dtype", None)).__name__ == "Enum"
    ):  # older versions of polars lose its order
        return converted.cat.set_categories(data.dtype.categories.to_list(), ordered=True)
    return converted


def as_rows(X: object) -> Any:
    """Return X in a form that can be indexed by row, with as little conversion as possible."""
    X = as_pandas(X)
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray):
        return X
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | dict):
        return np.array(X, dtype=object)
    return np.asarray(X)


def take_rows(X: Any, rows: Any) -> Any:
    """Select rows by position from anything that ``as_rows`` returns. None stays None."""
    if X is None:
        return None
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows]


def count_rows(X: Any) -> int:
    """Return the number of rows of an array, table, sparse matrix or list."""
    shape = X.shape if hasattr(X, "shape") else as_rows(X).shape
    if not shape:
        raise ValueError(f"X must hold one row for each case; got {X!r}.")
    return int(shape[0])


def kind_of(column: pd.Series) -> str:
    """Return NUMBER, FLAG, DATE or TEXT. A Categorical counts as text."""
    if column.dtype.kind in _KIND_BY_DTYPE:
        return _KIND_BY_DTYPE[column.dtype.kind]
    return _KIND_BY_INFERRED_TYPE.get(pd.api.types.infer_dtype(column), TEXT)


def check_no_nested_cells(table: pd.DataFrame) -> None:
    """Raise if a column holds vectors, lists or dicts, which are neither numbers nor categories."""
    for name, column in table.items():
        if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        if pd.api.types.infer_dtype(column) == "string":
            continue
        nested = next(filter(pd.api.types.is_list_like, column), None)
        if nested is not None:
            raise ValueError(
                f"Column {name!r} holds several values in one cell ({type(nested).__name__}). "
                f"Give each its own column, as pd.DataFrame(X[{name!r}].tolist()) does, or leave "
                "the column out."
            )


def as_numbers(column: pd.Series, kind: str) -> Floats:
    """Convert a column that had this kind in training. Dates become days since 1970."""
    actual_kind = kind_of(column)
    if actual_kind == TEXT:
        cells = column.astype(object)
        column = cells.mask(cells.map(_is_missing_text))
    if column.dtype.kind not in "iuf" and column.isna().all():
        values = np.full(len(column), np.nan)
    elif actual_kind != TEXT and (actual_kind == DATE) != (kind == DATE):
        # Dates and numbers are not converted into each other. Infinity marks a cell as invalid.
        values = np.where(column.isna(), np.nan, np.inf)
    else:
        values = _convert(column, kind).to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isfinite(values).all():
        return values
    invalid = ~np.isfinite(values) & column.notna()
    if invalid.any():
        row = int(np.argmax(invalid))
        raise ValueError(
            f"Column {column.name!r} needs {_EXPECTED[kind]} but has "
            f"{format_cell(column.iloc[row])} in row {column.index[row]}. "
            "Correct or empty the cell, or leave the column out."
        )
    return values


def _is_missing_text(cell: object) -> bool:
    return clean_text(cell) in MISSING or normalize_text(cell) == "none"


def _convert(column: pd.Series, kind: str) -> pd.Series:
    """Convert to numbers. Cells that cannot be converted become NaN."""
    if kind == DATE:
        dates = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
        return (dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    if column.dtype.kind in "iufb":
        return column
    if column.dtype.kind == "m" or pd.api.types.infer_dtype(column) == "timedelta":
        return pd.to_timedelta(column) / pd.Timedelta(days=1)
    if kind == FLAG:
        column = column.map(lambda cell: {"true": 1, "false": 0}.get(normalize_text(cell), cell))
    return pd.to_numeric(column, errors="coerce")


def match_levels(column: pd.Series, levels: Sequence[Hashable]) -> Ints:
    """Return each cell's position among the training levels, or else UNSEEN or ABSENT.

    An exact match is preferred. Otherwise letter case and stray spaces are ignored, and 1, 1.0 and
    "1" are one level, since a column's type depends on which rows it happens to hold.
    """
    inverse, distinct = pd.factorize(column)
    exact = {level: position for position, level in enumerate(levels)}
    positions = [exact.get(cell, UNSEEN) for cell in distinct]
    if UNSEEN in positions:
        normalizers: list[_Normalizer] = [clean_text, _normalize_level, _float_or_nan]
        lookups = {normalize: _unambiguous_levels(levels, normalize) for normalize in normalizers}
        positions = [
            _match_normalized(cell, lookups) if position == UNSEEN else position
            for cell, position in zip(distinct, positions, strict=True)
        ]
    # factorize codes a missing value as -1, which selects the last entry.
    return np.array([*positions, ABSENT], dtype=np.intp)[inverse]


def _match_normalized(cell: object, lookups: dict[_Normalizer, dict[Hashable, int]]) -> int:
    """Try the normalisers in order, from the strictest to the loosest."""
    for normalize, positions in lookups.items():
        if normalize is _float_or_nan and not isinstance(cell, Real):
            break  # as text, 1.10 and 1.1 may be different codes
        key = normalize(cell)
        if key in positions:
            return positions[key]
        if clean_text(cell) in MISSING:
            return ABSENT
    return UNSEEN


def _unambiguous_levels(levels: Sequence[Hashable], normalize: _Normalizer) -> dict[Hashable, int]:
    """Map normalised levels to their positions, leaving out those that coincide."""
    keys = pd.Series([normalize(level) for level in levels], dtype=object)
    return {key: int(position) for position, key in keys.drop_duplicates(keep=False).items()}


def _normalize_level(cell: object) -> str:
    """Normalise the text, and write a whole number such as "1.0" as "1"."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", normalize_text(cell))


def _float_or_nan(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan
