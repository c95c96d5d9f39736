"""Arrow's string functions applied to a whole column, which is much faster than a Python loop.

Each function gives the same result as the rules for single cells in ``_cells.py``.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mprank._core.text import MISSING, SPREADSHEET_ERRORS, as_text, clean_text, normalize_text

# Cells that tidy may change: those with stray spaces, or characters outside common alphabets.
_UNTIDY = "[^ -~¡-ſА-џ‐-…€一-龥]|^ | $|  "
_INTEGER = "-?(0|[1-9][0-9]{0,14})"  # more digits, or a leading zero, make a code
_ISO_TIME = r"[1-9]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"


def as_strings(cells: pd.Series) -> Any:
    """Return the cells as one Arrow array of text, with "" for an empty cell."""
    if cells.dtype == object or pd.api.types.infer_dtype(cells) != "string":
        return pa.array(list(map(as_text, cells.tolist())), pa.large_string())
    return pa.concat_arrays(pa.chunked_array(pa.array(cells)).chunks).fill_null("")


def is_in(strings: Any, words: Collection[str]) -> Any:
    """Return a mask of the cells that are among the words."""
    return pc.is_in(strings, pa.array(list(words), strings.type))


def folded(strings: Any) -> Any:
    """Apply ``fold`` to each tidy cell."""
    return _replace_matches(strings, r"[^ -~]|\.$", normalize_text, pc.ascii_lower(strings))


def tidied(cells: pd.Series, missing: Collection[str]) -> Any:
    """Apply ``tidy`` to each cell, and empty those that fold to one of ``missing``."""
    strings = as_strings(cells)
    strings = _replace_matches(strings, _UNTIDY, clean_text, strings)
    return pc.if_else(is_in(folded(strings), missing), "", strings) if missing else strings


def _replace_matches(strings: Any, pattern: str, change: Callable[[str], str], others: Any) -> Any:
    """Change in Python the few cells that match, and take the rest from ``others``."""
    matches = pc.match_substring_regex(strings, pattern)
    changed = pa.array(list(map(change, strings.filter(matches).to_pylist())), strings.type)
    return pc.replace_with_mask(others, matches, changed) if len(changed) else others


def with_nulls(cells: pd.Series, missing: Collection[str]) -> Any:
    """Return the trimmed cells, with null for the usual spellings of a gap and for ``missing``."""
    strings = pc.ascii_trim_whitespace(as_strings(cells))
    is_gap = is_in(strings, {*(MISSING - SPREADSHEET_ERRORS), *missing})
    return pc.if_else(is_gap, None, strings)


def plain_numbers(strings: Any, mark: str | None) -> Any:
    """Convert numbers such as -12.5, or integers if ``mark`` is None; else return None."""
    fraction = f"([{mark}][0-9]+)?([eE][-+]?[0-9]{{1,2}})?" if mark else ""
    if not _all_match(strings, _INTEGER + fraction):
        return None
    if mark == ",":
        strings = pc.replace_substring(strings, ",", ".")
    return np.array(strings.cast(pa.float64() if mark else pa.int64()))


def iso_times(strings: Any) -> Any:
    """Convert times such as 2024-01-31 09:30:00, to UTC if they have a zone; else return None."""
    for suffix, zone in (("", None), (r"(Z|[-+]\d\d:\d\d)", "UTC")):
        if _all_match(strings, _ISO_TIME + suffix):
            try:
                return np.array(strings.cast(pa.timestamp("us", zone)))
            except pa.ArrowInvalid:  # a day such as 30 February
                return None
    return None


def _all_match(strings: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(strings, f"^{pattern}$")).as_py())
