"""From users' files to tables. :mod:`mprank.datasets` exports the public readers."""

from mprank._readers._arff import parse_arff
from mprank._readers._cells import parse_number
from mprank._readers._content import (
    EVERY_COLUMN,
    MAX_BYTES,
    MAX_CELLS,
    MAX_COLUMNS,
    ReadOptions,
    missing_advice,
)
from mprank._readers._letor import QueryDataset, read_letor
from mprank._readers._table import Source, read_table
from mprank._readers._trec import read_trec
from mprank._readers._value_labels import is_no_answer_code

__all__ = [
    "EVERY_COLUMN",
    "MAX_BYTES",
    "MAX_CELLS",
    "MAX_COLUMNS",
    "ReadOptions",
    "QueryDataset",
    "Source",
    "is_no_answer_code",
    "missing_advice",
    "parse_arff",
    "parse_number",
    "read_letor",
    "read_table",
    "read_trec",
]
