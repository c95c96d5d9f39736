"""Cleaning and converting whole columns with Arrow, which is much faster than a Python loop.

Each function gives the same result as the corresponding function for one cell.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mprank._core.text import MISSING, SPREADSHEET_ERRORS, as_text, clean_text, normalize_text

# Cells that clean_text may change: those with extra spaces or characters outside common scripts.
_NEEDS_CLEANING = "[^ -~¡-ſА-џ‐-…€一-龥]|^ | $|  "
_INTEGER = "-?(0|[1-9][0-9]{0,14})"  # with more digits or a leading zero, a cell is a code
_ISO_TIME = r"[1-9]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"


def is_in(strings: pa.Array, values: Collection[str]) -> NDArray[np.bool_]:
    """Return a mask of the cells that are among the values."""
    return np.asarray(pc.is_in(strings, pa.array(list(values), strings.type)))


def normalize(strings: pa.Array) -> pa.Array:
    """Apply ``normalize_text`` to cleaned cells."""
    return _map_matches(strings, r"[^ -~]|\.$", normalize_text, pc.ascii_lower(strings))


def clean(cells: pd.Series, missing: Collection[str]) -> pa.Array:
    """Apply ``clean_text``, and empty the cells whose normalised form is in ``missing``."""
    strings = _to_arrow(cells)
    strings = _map_matches(strings, _NEEDS_CLEANING, clean_text, strings)
    if not missing:
        return strings
    return pc.if_else(is_in(normalize(strings), missing), "", strings)


def trim_with_nulls(cells: pd.Series, missing: Collection[str]) -> pa.Array:
    """Trim the cells, and replace the default missing values and those in ``missing`` by null."""
    strings = pc.ascii_trim_whitespace(_to_arrow(cells))
    is_missing = is_in(strings, {*(MISSING - SPREADSHEET_ERRORS), *missing})
    return pc.if_else(is_missing, None, strings)


def to_numbers(strings: pa.Array, mark: str | None) -> NDArray[np.number] | None:
    """Convert numbers such as -12.5, or integers if ``mark`` is None. Return None on any other."""
    fraction = f"([{mark}][0-9]+)?([eE][-+]?[0-9]{{1,2}})?" if mark else ""
    if not _all_match(strings, _INTEGER + fraction):
        return None
    if mark == ",":
        strings = pc.replace_substring(strings, ",", ".")
    return np.array(strings.cast(pa.float64() if mark else pa.int64()))


def to_times(strings: pa.Array) -> NDArray[np.datetime64] | None:
    """Convert ISO times, to UTC if they have a zone. Return None if any cell is not one."""
    for suffix, zone in (("", None), (r"(Z|[-+]\d\d:\d\d)", "UTC")):
        if _all_match(strings, _ISO_TIME + suffix):
            try:
                return np.array(strings.cast(pa.timestamp("us", zone)))
            except pa.ArrowInvalid:  # a day such as 30 February
                return None
    return None


def _to_arrow(cells: pd.Series) -> pa.Array:
    """Return the cells as one contiguous array of text, with "" for an empty cell."""
    if cells.dtype == object or pd.api.types.infer_dtype(cells) != "string":
        return pa.array(list(map(as_text, cells.tolist())), pa.large_string())
    chunks = pa.chunked_array(pa.array(cells)).chunks
    return pa.concat_arrays(chunks).fill_null("")


def _map_matches(
    strings: pa.Array, pattern: str, function: Callable[[str], str], default: pa.Array
) -> pa.Array:
    """Apply a Python function to the few cells that match, and take the rest from ``default``."""
    matches = pc.match_substring_regex(strings, pattern)
    mapped = [function(cell) for cell in strings.filter(matches).to_pylist()]
    if not mapped:
        return default
    return pc.replace_with_mask(default, matches, pa.array(mapped, strings.type))


def _all_match(strings: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(strings, f"^{pattern}$")).as_py())
