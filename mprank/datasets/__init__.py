"""The paper's data sets, a few more that ship with the package, and readers for users' files."""

from mprank._readers import QueryDataset, read_letor, read_table, read_trec
from mprank.datasets._binning import equal_frequency
from mprank.datasets._examples import (
    PreferenceDataset,
    load_diamonds,
    load_train_choices,
    load_trec_news,
)
from mprank.datasets._registry import Dataset, load, names

# isort: split
# For mprank's other packages and the book's table of limits; not public.
from mprank._readers import MAX_BYTES as MAX_BYTES
from mprank._readers import MAX_CELLS as MAX_CELLS
from mprank._readers import MAX_COLUMNS as MAX_COLUMNS
from mprank.datasets._registry import REGISTRY as REGISTRY
from mprank.datasets._registry import check_name as check_name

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
