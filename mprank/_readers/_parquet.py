"""Reading Parquet files."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mprank._core.text import clean_text
from mprank._readers._dataframe import check_not_nested, reset_named_index
from mprank._readers._limits import check_bytes, check_cells
from mprank._readers._messages import translate_library_errors

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


def read_parquet(content: bytes) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and the ordered categorical columns whose order the file does not hold."""
    from pyarrow.parquet import ParquetFile  # slow to import, and most files do not need it

    with translate_library_errors("Parquet file"):
        # In nanoseconds, Spark's INT96 times overflow after the year 2262.
        file = ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
        for field in file.schema_arrow:
            check_not_nested(field.name, field.type)
        _check_size(file, content)
        stored = file.read(use_threads=False)
        table = stored.to_pandas(integer_object_nulls=True, date_as_object=False)
    without_order = _columns_without_order(file)
    for name in without_order & set(table.select_dtypes("category")):
        table[name] = table[name].cat.as_unordered()
    return reset_named_index(table), sorted(map(clean_text, without_order))


def _columns_without_order(file: ParquetFile) -> set[str]:
    """The ordered columns that lack a dictionary of text, which is where the order is stored."""
    columns = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    ordered = {c["field_name"] for c in columns if (c.get("metadata") or {}).get("ordered")}
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    names = set()
    for i, field in enumerate(file.schema_arrow):
        if not pa.types.is_dictionary(field.type):
            if field.name in ordered:
                names.add(field.name)
        elif field.type.ordered and not all(g.column(i).has_dictionary_page for g in groups):
            names.add(field.name)
    return names


def _check_size(file: ParquetFile, content: bytes) -> None:
    """Check the size in memory without expanding the text. A repeated value is stored only once."""
    from pyarrow.parquet import ParquetFile

    metadata = file.metadata
    check_cells(metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    check_bytes(sum(group.total_byte_size for group in groups))

    size = 0
    text_columns = {}
    for i, field in enumerate(file.schema_arrow):
        is_bytes = file.schema.column(i).physical_type == "BYTE_ARRAY"
        if pa.types.is_dictionary(field.type) or pa.types.is_null(field.type):
            size += metadata.num_rows
        elif is_bytes and not pa.types.is_decimal(field.type):
            size += 4 * metadata.num_rows  # the offsets; the text itself is added below
            text_columns[i] = field.name
        else:
            size += metadata.num_rows * field.type.bit_width // 8
    check_bytes(size)

    for i, name in text_columns.items():
        # Arrow cannot read delta-encoded text as a dictionary, so that is read in small batches.
        is_delta = any("DELTA" in str(group.column(i).encodings) for group in groups)
        as_dictionary = None if is_delta else [name]
        reader = ParquetFile(
            pa.BufferReader(content), metadata=metadata, read_dictionary=as_dictionary
        )
        for batch in reader.iter_batches(64 if is_delta else 1 << 18, columns=[name]):
            size += _expanded_size(batch[0])
            check_bytes(size)


def _expanded_size(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return cells.nbytes
    lengths = pc.binary_length(cells.dictionary).take(cells.indices)
    return pc.sum(lengths).as_py() or 0
