"""The columns of a Parquet file."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mprank._core.text import clean_text
from mprank._readers._content import check_bytes, check_cells, damage


def parquet_cells(content: bytes) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns, a named index among them, and those whose order the file has lost."""
    import pyarrow.parquet as pq  # slow to import, and most files do not need it

    with damage("Parquet file"):
        # In nanoseconds, Spark's INT96 times overflow after the year 2262.
        file = pq.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
        for field in file.schema_arrow:
            if pa.types.is_nested(field.type):
                raise ValueError(
                    f"Column {field.name!r} holds {field.type}, not one value a row. "
                    "Flatten or drop it."
                )
        _check_parquet_size(file, content)
        stored = file.read(use_threads=False)
        table = stored.to_pandas(integer_object_nulls=True, date_as_object=False)
    lost = _lost_orders(file)
    for name in lost & set(table.select_dtypes("category")):
        table[name] = table[name].cat.as_unordered()
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table, sorted(map(clean_text, lost))


def _lost_orders(file: Any) -> set[str]:
    """The ordered columns that are not stored with a dictionary of text, which holds the order."""
    saved = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    ordered = {c["field_name"] for c in saved if (c.get("metadata") or {}).get("ordered")}
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    lost = set()
    for i, field in enumerate(file.schema_arrow):
        if not pa.types.is_dictionary(field.type):
            lost |= ordered & {field.name}
        elif field.type.ordered and not all(g.column(i).has_dictionary_page for g in groups):
            lost.add(field.name)
    return lost


def _check_parquet_size(file: Any, content: bytes) -> None:
    """A repeated value is stored once, so add up the true size without spelling the text out."""
    import pyarrow.parquet as pq

    about = file.metadata
    check_cells(about.num_rows, about.num_columns)
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    check_bytes(sum(group.total_byte_size for group in groups))
    size, texts = 0, {}
    for i, field in enumerate(file.schema_arrow):
        if pa.types.is_dictionary(field.type) or pa.types.is_null(field.type):
            size += about.num_rows
        elif file.schema.column(i).physical_type == "BYTE_ARRAY" and not pa.types.is_decimal(
            field.type
        ):
            size += 4 * about.num_rows
            texts[field.name] = any("DELTA" in str(group.column(i).encodings) for group in groups)
        else:
            size += about.num_rows * field.type.bit_width // 8
    check_bytes(size)
    for name, as_differences in texts.items():  # Arrow cannot make a dictionary of differences
        coded = None if as_differences else [name]
        column = pq.ParquetFile(pa.BufferReader(content), metadata=about, read_dictionary=coded)
        for batch in column.iter_batches(64 if as_differences else 1 << 18, columns=[name]):
            cells = batch[0]
            if pa.types.is_dictionary(cells.type):
                size += pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
            else:
                size += cells.nbytes
            check_bytes(size)
