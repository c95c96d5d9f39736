"""Readers for users' files. :mod:`mprank.datasets` exports the public ones.

``read_table`` opens a ``Source``, which works in three steps:

1. A module for each format (``_csv``, ``_workbook``, ``_parquet``, ``_spss_stata``, ``_arff``,
   ``_dataframe``) extracts the cells.
2. For CSV files and workbooks, ``_layout`` and ``_header`` find the names and the rows of data.
3. ``_column_types`` converts columns of text, using the parsers in ``_numbers`` and ``_dates``.

``_letor`` and ``_trec`` are separate readers. All share ``_files``, ``_limits`` and ``_messages``.
"""

from mprank._readers._arff import parse_arff
from mprank._readers._letor import QueryDataset, read_letor
from mprank._readers._limits import MAX_BYTES, MAX_CELLS, MAX_COLUMNS
from mprank._readers._messages import missing_advice
from mprank._readers._numbers import parse_number
from mprank._readers._options import EVERY_COLUMN, ReadOptions
from mprank._readers._table import Source, read_table
from mprank._readers._trec import read_trec
from mprank._readers._value_labels import is_no_answer_code

__all__ = [
    "EVERY_COLUMN",
    "MAX_BYTES",
    "MAX_CELLS",
    "MAX_COLUMNS",
    "QueryDataset",
    "ReadOptions",
    "Source",
    "is_no_answer_code",
    "missing_advice",
    "parse_arff",
    "parse_number",
    "read_letor",
    "read_table",
    "read_trec",
]
