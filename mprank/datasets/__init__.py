"""The paper's data sets, a few more that ship with the package, and readers for one's own."""

from mprank.datasets._binning import equal_frequency
from mprank.datasets._examples import (
    PreferenceDataset,
    load_diamonds,
    load_train_choices,
    load_trec_news,
)
from mprank.datasets._letor import QueryDataset, read_letor
from mprank.datasets._registry import Dataset, load, names
from mprank.datasets._table import read_table
from mprank.datasets._trec import read_trec

# isort: split
# For mprank's other packages; not public.
from mprank.datasets._cells import parse_number as parse_number
from mprank.datasets._content import EVERY_COLUMN as EVERY_COLUMN
from mprank.datasets._content import MAX_BYTES as MAX_BYTES
from mprank.datasets._content import MAX_CELLS as MAX_CELLS
from mprank.datasets._content import MAX_COLUMNS as MAX_COLUMNS
from mprank.datasets._content import Options as Options
from mprank.datasets._content import missing_advice as missing_advice
from mprank.datasets._registry import REGISTRY as REGISTRY
from mprank.datasets._registry import check_name as check_name
from mprank.datasets._table import Source as Source

__all__ = [
    "Dataset",
    "PreferenceDataset",
    "QueryDataset",
    "equal_frequency",
    "load",
    "load_diamonds",
    "load_train_choices",
    "load_trec_news",
    "names",
    "read_letor",
    "read_table",
    "read_trec",
]
