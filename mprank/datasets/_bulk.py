"""What Arrow does to all the cells of a column at once."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mprank._core.text import MISSING, SPREADSHEET_ERRORS, as_text, fold, tidy

# Anything but single spaces between the letters of common alphabets, which tidy leaves alone.
_UNTIDY = "[^ -~¡-ſА-џ‐-…€一-龥]|^ | $|  "
_SIGNS = "+-( $€£¥"
_GAPS = MISSING - SPREADSHEET_ERRORS | {"None"}


@contextmanager
def system_memory() -> Iterator[None]:
    """Arrow's own allocator takes tens of megabytes a thread, more than most tables need."""
    before = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(before)


def varied_sample(cells: pd.Series) -> tuple[list[str], bool]:
    """Distinct cells of a long text column with many values, and whether most occur once."""
    if len(cells) < 1000 or pd.api.types.infer_dtype(cells) != "string":
        return [], False
    size = 10 * math.isqrt(len(cells))  # so the repeats drawn do not depend on the length
    drawn = _strings(cells.iloc[np.random.default_rng(0).choice(len(cells), size, replace=False)])
    if len(drawn[:300].unique()) <= 60:
        return [], False
    filled = drawn.filter(pc.invert(is_in(drawn, MISSING)))
    n_repeats = len(filled) - len(distinct := filled.unique())
    # If each value came twice, about 50 repeats would be drawn, fewer in step with the gaps.
    # The bound stays far below that: a column wrongly taken for ids would not be respelled.
    are_ids = n_repeats < 20 * len(filled) / size - 5
    return list(map(tidy, distinct[:60].to_pylist())), are_ids


def _strings(cells: pd.Series) -> Any:
    if cells.dtype == object or pd.api.types.infer_dtype(cells) != "string":
        return pa.array(list(map(as_text, cells.tolist())), pa.large_string())
    # Joining also gives a slice buffers of its own, which start at its first cell.
    return pa.concat_arrays(pa.chunked_array(pa.array(cells)).chunks).fill_null("")


def _where(strings: Any, pattern: str, change: Callable[[str], str], others: Any) -> Any:
    """Change in Python the few cells that match; the rest come from ``others``."""
    odd = pc.match_substring_regex(strings, pattern)
    changed = pa.array(list(map(change, strings.filter(odd).to_pylist())), strings.type)
    return pc.replace_with_mask(others, odd, changed) if len(changed) else others


def _raised(strings: Any, low: str, high: str, new: str) -> Any:
    """Turn a range of bytes into a higher one, many times as fast as ``replace_substring``."""
    valid, offsets, data = strings.buffers()
    old = np.frombuffer(data, np.uint8)
    work = old - ord(low)
    np.less_equal(work, ord(high) - ord(low), out=work.view(bool))
    work *= ord(new)
    buffers = [valid, offsets, pa.py_buffer(np.maximum(old, work, out=work))]
    return pa.Array.from_buffers(strings.type, len(strings), buffers, offset=strings.offset)


def is_in(strings: Any, words: Collection[str]) -> Any:
    """Which cells are among the words."""
    return pc.is_in(strings, pa.array(list(words), strings.type))


def folded(strings: Any) -> Any:
    """``fold`` of each tidy cell."""
    return _where(strings, r"[^ -~]|\.$", fold, pc.ascii_lower(strings))


def tidied(cells: pd.Series, missing: Collection[str]) -> Any:
    """``tidy`` of each cell, or "" if it folds to one of ``missing``."""
    strings = _strings(cells)
    strings = _where(strings, _UNTIDY, tidy, strings)
    return pc.if_else(is_in(folded(strings), missing), "", strings) if missing else strings


def shapes(cells: pd.Series, missing: Collection[str]) -> tuple[Any, pd.Series]:
    """The cells with their gaps null, and the first cell of each shape, such as 99.9 or -0.99."""
    strings = _strings(cells)
    coded = _shaped(strings).dictionary_encode()
    forms, codes = coded.dictionary, coded.indices.to_numpy().astype(np.intp)
    gaps = np.asarray(is_in(pc.ascii_trim_whitespace(forms), _GAPS))[codes]
    if missing:  # only cells of a missing value's shape need be looked up
        like = np.asarray(pc.is_in(forms, _shaped(pa.array(list(missing), strings.type))))[codes]
        gaps[like] |= np.asarray(is_in(strings.filter(like), missing))
    signs = np.asarray(pc.binary_length(forms)) - pc.binary_length(pc.ascii_ltrim(forms, _SIGNS))
    kinds = np.where(gaps, -1, 2 * codes + (_bytes_at(strings, signs[codes]) == ord("0")))
    first = np.full(2 * len(forms) + 1, len(cells))
    np.minimum.at(first, kinds, np.arange(len(cells)))
    rows = np.sort(first[first < len(cells)])
    valid = pa.py_buffer(np.packbits(~gaps, bitorder="little"))  # spares a copy of the text
    strings = pa.Array.from_buffers(strings.type, len(cells), [valid, *strings.buffers()[1:]])
    return strings, pd.Series(strings.take(rows).to_pylist(), cells.index[rows], name=cells.name)


def _shaped(strings: Any) -> Any:
    return _raised(strings, "0", "8", "9")


def _bytes_at(strings: Any, places: Any) -> Any:
    """One byte of each cell. Arrow would copy the whole column to find it."""
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, "i8" if strings.type == pa.large_string() else "i4")
    return np.frombuffer(data, np.uint8).take(starts[: len(places)] + places, mode="clip")


def numbers(strings: Any, examples: pd.Series, unit: str, mark: str, whole: bool) -> Any:
    """Strip the cells of their unit and of what groups their digits, and let Arrow read them."""
    written = "".join(examples.dropna())
    for sign in [unit, *"+' \xa0\u202f", ",."[mark == ","]]:
        if sign and sign in written:
            strings = pc.replace_substring(strings, sign, "e-2" if sign == "%" else "")
    strings = _raised(strings, ",", ",", ".") if mark == "," else strings
    return np.array(strings.cast(pa.int64() if whole else pa.float64()))


def iso_times(strings: Any, example: str) -> Any:
    """Times such as 2024-01-31 09:30:00; those with a zone become UTC."""
    has_zone = any(sign in example[10:] for sign in "Z+-")
    kind = pa.timestamp("us", "UTC" if has_zone else None)
    return np.array(pc.ascii_trim_whitespace(strings).cast(kind))


def days_and_clock(strings: Any, example: str) -> tuple[Any, Any]:
    """Cut times such as 1/31/24 9:30 PM into the day, as text, and the time since midnight."""
    form = "%I:%M:%S %p" if example.upper().endswith("M") else "%H:%M:%S"
    form = form if example.count(":") == 2 else form.replace(":%S", "")
    parts = pc.split_pattern(pc.ascii_trim_whitespace(strings), " ", max_splits=1)
    clock = np.array(pc.strptime(pc.list_element(parts, 1), form, "s"))
    return pd.arrays.ArrowExtensionArray(pc.list_element(parts, 0)), clock - clock.astype("M8[D]")
