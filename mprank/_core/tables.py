"""Taking in a user's table, and reading new rows as the training rows were read."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mprank._core import Floats, Ints
from mprank._core.text import MISSING, clean_text, format_cell, normalize_text

NUMBER, FLAG, DATE, TEXT = "number", "true or false", "date", "text"  # saved rankers hold these
UNSEEN, ABSENT = -1, -2  # what match_levels gives for a new level, and for a missing cell
_KINDS = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal", "empty"), NUMBER),
    **{"timedelta": NUMBER, "boolean": FLAG, "date": DATE, "datetime": DATE},
    **{"b": FLAG, "M": DATE, **dict.fromkeys("iufm", NUMBER)},
}
_NEEDS = {NUMBER: "a finite number", FLAG: FLAG, DATE: "a date, such as 2024-01-31,"}


def as_pandas(data: Any) -> Any:
    """Turn a table or column of polars or pyarrow into pandas; leave anything else alone."""
    if type(data).__module__.partition(".")[0] not in ("polars", "pyarrow"):
        return data
    converted = (data.collect() if hasattr(data, "collect") else data).to_pandas()
    if type(getattr(data, "dtype", None)).__name__ == "Enum":  # older polars drop its order
        return converted.cat.set_categories(data.dtype.categories.to_list(), ordered=True)
    return converted


def as_rows(X: Any) -> Any:
    """Return X in a form whose rows can be picked, changing as little as possible."""
    X = as_pandas(X)
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray):
        return X
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | dict):
        return np.array(X, dtype=object)
    return np.asarray(X)


def take_rows(X: Any, rows: Any) -> Any:
    """Pick rows by position from anything that ``as_rows`` returns. None stays None."""
    if X is None:
        return None
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows]


def count_rows(X: Any) -> int:
    """The number of rows of an array, table, sparse matrix or list."""
    shape = X.shape if hasattr(X, "shape") else as_rows(X).shape
    if not shape:
        raise ValueError(f"X must hold one row for each case; got {X!r}.")
    return int(shape[0])


def kind_of(column: pd.Series) -> str:
    """Whether a column holds numbers, flags, dates or text. Categories count as text."""
    return _KINDS.get(column.dtype.kind) or _KINDS.get(pd.api.types.infer_dtype(column), TEXT)


def refuse_nested_cells(table: pd.DataFrame) -> None:
    """Refuse a column of vectors, lists or dicts, which is neither a number nor a category."""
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
    """Read a column that was of this kind in training. Dates become days since 1970."""
    found = kind_of(column)
    if found == TEXT:
        cells = column.astype(object)
        column = cells.mask(
            cells.map(lambda cell: clean_text(cell) in MISSING or normalize_text(cell) == "none")
        )
    if column.dtype.kind not in "iuf" and column.isna().all():
        values = np.full(len(column), np.nan)
    elif found != TEXT and (found == DATE) != (kind == DATE):
        values = np.where(column.isna(), np.nan, np.inf)  # a number is no date, and the reverse
    else:
        values = _convert(column, kind).to_numpy(dtype=np.float64, na_value=np.nan)
    if not np.isfinite(values).all() and (bad := ~np.isfinite(values) & column.notna()).any():
        at = int(np.argmax(bad))
        raise ValueError(
            f"Column {column.name!r} needs {_NEEDS[kind]} but has {format_cell(column.iloc[at])} in "
            f"row {column.index[at]}. Correct or empty the cell, or leave the column out."
        )
    return values


def _convert(column: pd.Series, kind: str) -> pd.Series:
    """Cells that do not fit become NaN."""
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


def match_levels(column: pd.Series, levels: Sequence[Any]) -> Ints:
    """Each cell's position among the training levels, or else UNSEEN or ABSENT.

    An equal level wins. Failing that, letter case and stray spaces are ignored, and 1, 1.0 and
    "1" are one level, since a column's type depends on which rows it happens to hold.
    """
    rows, cells = pd.factorize(column)
    exact = {level: position for position, level in enumerate(levels)}
    found = [exact.get(cell, UNSEEN) for cell in cells]
    if UNSEEN in found:
        lookups = [(key, _unambiguous(levels, key)) for key in (clean_text, _spelling, _value)]
        found = [
            _match_loosely(cell, lookups) if position == UNSEEN else position
            for cell, position in zip(cells, found, strict=True)
        ]
    return np.array([*found, ABSENT], dtype=np.intp)[rows]


def _match_loosely(
    cell: Any, lookups: Sequence[tuple[Callable[[Any], Any], dict[Any, int]]]
) -> int:
    for key, positions in lookups:
        if key is _value and not isinstance(cell, Real):
            break  # as text, 1.10 and 1.1 may be different codes
        if key(cell) in positions:
            return positions[key(cell)]
        if clean_text(cell) in MISSING:
            return ABSENT
    return UNSEEN


def _unambiguous(levels: Sequence[Any], key: Callable[[Any], Any]) -> dict[Any, int]:
    keys = pd.Series([key(level) for level in levels], dtype=object)
    return {name: int(at) for at, name in keys.drop_duplicates(keep=False).items()}


def _spelling(cell: Any) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", normalize_text(cell))


def _value(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan
