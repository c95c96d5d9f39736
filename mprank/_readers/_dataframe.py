"""Preparing a DataFrame so that its columns are converted by the same rules as those of a file."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mprank._core.text import as_text, format_list
from mprank._readers._limits import check_cells


def read_dataframe(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy in which names, categories and columns of mixed types are text."""
    table = reset_named_index(table)
    check_cells(*table.shape)
    is_duplicate = table.columns.map(str).duplicated()
    if is_duplicate.any():
        duplicates = format_list(table.columns[is_duplicate])
        raise ValueError(f"The table has {duplicates} twice. Rename one.")
    return pd.DataFrame({str(name): _with_one_type(column) for name, column in table.items()})


def reset_named_index(table: pd.DataFrame) -> pd.DataFrame:
    """Turn the named levels of the index into columns, unless a column has the same name."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(levels) if levels else table


def check_not_nested(name: object, arrow_type: pa.DataType) -> None:
    """Refuse a column of lists or structures."""
    if pa.types.is_nested(arrow_type):
        raise ValueError(
            f"Column {name!r} holds {arrow_type}, not one value a row. Flatten or drop it."
        )


def _with_one_type(column: pd.Series) -> pd.Series:
    column = column.reset_index(drop=True).infer_objects()
    if isinstance(column.dtype, pd.ArrowDtype):
        check_not_nested(column.name, column.dtype.pyarrow_dtype)
        if pa.types.is_decimal(column.dtype.pyarrow_dtype):
            return pa.array(column).to_pandas()  # Decimal objects, as from a Parquet file
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.categories.empty:
            return column.astype(object)
        return column.cat.rename_categories(as_text)
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return column.astype(object).map(_object_as_text)
    return column


def _object_as_text(cell: Any) -> str:
    return as_text(cell) if np.ndim(cell) == 0 else str(cell)
