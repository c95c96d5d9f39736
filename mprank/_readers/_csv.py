"""Reading the cells of a CSV or TSV file as text. The dialect is detected here, and Arrow parses.

The *width* of a row is its number of cells.
"""

from __future__ import annotations

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from mprank._core.diagnostics import Option
from mprank._readers._dates import parse_date
from mprank._readers._layout import Grid
from mprank._readers._limits import check_cells
from mprank._readers._messages import Log
from mprank._readers._numbers import parse_number

_SEPARATORS = "\t;|,"  # in order of preference, for ties
_SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ASCII_SEPARATOR = "\x1f"  # replaces a multi-byte separator, since Arrow takes a single byte
_EXCEL_SEP_LINE = re.compile(rb'"?sep=([ -~\t])"?[,; \t]*(?=[\r\n])', re.I)
_FIRST_LINES = re.compile(rb"(?:[^\r\n]*+[\r\n]*+){,500}")
_MAX_SAMPLE_BYTES = 1 << 24
_QUOTED = r'"(?:[^"]++|"")*+"'


def read_csv(data: bytes, separator: str | None, log: Log) -> tuple[Grid, str]:
    """Return the non-blank rows of UTF-8 text, and the separator."""
    sep_line = _EXCEL_SEP_LINE.match(data)
    if sep_line:
        separator = separator or sep_line[1].decode()
        data = data[sep_line.end() :]
    sample = next(_FIRST_LINES.finditer(data, 0, _MAX_SAMPLE_BYTES))[0].decode(errors="ignore")
    separator = separator or _detect_separator(sample, log)
    name = _SEPARATOR_NAMES.get(separator, repr(separator))
    log.notes.append(f"It has {name} between the cells.")

    is_aligned = separator == " " and not _is_rectangular(_widths(sample, " ", merge_spaces=False))
    width_counts = Counter(_widths(sample, separator, merge_spaces=is_aligned))
    usual_width = max(width_counts, key=lambda width: (width_counts[width], width), default=1)
    delimiter = separator if separator.isascii() else _ASCII_SEPARATOR
    if delimiter != separator:
        data = data.replace(separator.encode(), delimiter.encode())
    data = _standardise_quoting(data, delimiter.encode(), is_aligned)
    columns, widths = _parse(data, delimiter, usual_width)
    if delimiter != separator:
        columns = [pc.replace_substring(column, delimiter, separator) for column in columns]

    row_numbers = pd.RangeIndex(1, len(widths) + 1)
    keep = _non_blank_rows(columns)
    if not keep.all():
        row_numbers = row_numbers[keep]
        widths = widths[keep]
        for i, column in enumerate(columns):  # in place, to hold only one column twice
            columns[i] = column.filter(keep)
    cells = {i: pd.arrays.ArrowExtensionArray(column) for i, column in enumerate(columns)}
    return Grid(pd.DataFrame(cells, row_numbers, copy=False), widths), separator


def _widths(sample: str, separator: str, merge_spaces: bool = True) -> list[int]:
    """The width of each non-blank row. With ``merge_spaces``, a run of spaces is one separator."""
    if separator.isspace():
        sample = sample.replace('\\"', "")  # R's write.table escapes quotation marks like this
    if '"' in sample:
        cell_start = rf"(?<![^{re.escape(separator)}\r\n])"
        padding = "" if separator == " " else " *+"
        sample = re.sub(cell_start + padding + _QUOTED, "q", sample)
    lines = [line for line in sample.replace("\r", "\n").split("\n") if line.strip()]
    if separator == " " and merge_spaces:
        return [sum(map(bool, line.split(" "))) for line in lines]
    return [line.count(separator) + 1 for line in lines]


def _is_rectangular(widths: list[int]) -> bool:
    """Whether all rows have one width above 1. The header may be one short, as R writes it."""
    return len(set(widths[1:])) == 1 and widths[1] > 1 and widths[1] - widths[0] in (0, 1)


def _detect_separator(sample: str, log: Log) -> str:
    """Return the separator that splits the most rows into the same number of cells."""
    scores = {separator: _count_consistent(_widths(sample, separator)) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] == 0:
        return " " if _is_space_separated(sample, None, log) else ","
    return " " if _is_space_separated(sample, best, log) else best


def _count_consistent(widths: list[int]) -> int:
    """The number of rows with the usual width, or 0 if the separator splits too few rows."""
    split = [width for width in widths if width > 1]
    if not split or (len(split) == 1 and widths[0] == 1):
        return 0
    n_below_title = len(widths) - widths.index(split[0])
    return max(Counter(split).values()) if 2 * len(split) > n_below_title else 0


def _is_space_separated(sample: str, alternative: str | None, log: Log) -> bool:
    """Whether spaces separate the cells.

    Spaces also occur inside cells. So they must give every row the same width, and the
    ``alternative`` separator may occur only in quoted cells or as a decimal comma.
    """
    widths = _widths(sample, " ")
    if sample.startswith('"'):  # then two spaces may enclose an empty cell
        unmerged = _widths(sample, " ", merge_spaces=False)
        if _is_rectangular(unmerged):
            widths = unmerged
    max_titles = 0 if alternative else min(3, len(widths) // 4)
    if not any(_is_rectangular(widths[n_titles:]) for n_titles in range(max_titles + 1)):
        return False
    if alternative:
        unquoted = re.sub(_QUOTED, "", sample.strip()).replace("\r", "\n")
        header, _, body = unquoted.partition("\n")
        without_decimal_commas = re.sub(r"(?<=\d),(?=\d+(?:\s|$))", "", body)
        if alternative in header or alternative in without_decimal_commas:
            return False
    return _words_are_columns(sample, widths, log)


def _words_are_columns(sample: str, widths: list[int], log: Log) -> bool:
    """Whether rows of equally many words are several cells, and not names, dates or "12 kg"."""
    if re.search(r'(?m)^"[^"\r\n]*" +[^\s,;|]', sample):  # a quoted cell, then another cell
        return True
    lines = [line.strip() for line in sample.splitlines() if line.strip()]
    lines = lines[1:][-20:]
    units = {number.unit.removesuffix("s") if number else "" for number in map(parse_number, lines)}
    has_one_unit = len(units) == 1 and all(units)
    has_one_name = widths[0] == 1 and _is_rectangular(widths)
    if has_one_unit or has_one_name or all(map(parse_date, lines)):
        return False
    if widths[-1] > 2:
        return True
    for column in zip(*map(str.split, lines), strict=False):
        n_numbers = sum(parse_number(cell) is not None for cell in column)
        if 2 * n_numbers > len(column):
            return True
    log.add_warning(
        "Every row has a space. If it separates two columns, pass ", Option("separator", " "), "."
    )
    return False


def _standardise_quoting(data: bytes, delimiter: bytes, is_aligned: bool) -> bytes:
    """Remove the padding and escapes that Arrow would keep, and raise on an unclosed quote."""
    if not is_aligned and b'"' not in data:
        return data
    sep = re.escape(delimiter)
    quoted = _QUOTED.encode()
    cell_start = rb"(?<![^%b\r\n])" % sep
    if b'\\"' in data and _find_unclosed_quote(data, sep, strict=True) is not None:
        doubled = data.replace(b'\\"', b'""')  # R's write.table escapes with a backslash
        if _find_unclosed_quote(doubled, sep, strict=True) is None:
            data = doubled
    if is_aligned:
        data = re.sub(rb"%b(?:(%b)| +)" % (cell_start, quoted), rb"\1", data)
    elif delimiter != b" " and b' "' in data and re.search(sep + rb' ++"(?!")', data):
        data = re.sub(rb"%b *+(%b)" % (cell_start, quoted), rb"\1", data)
    position = _find_unclosed_quote(data, sep, strict=False)
    if position is not None:
        before = re.sub(cell_start + quoted, b"", data[:position])
        row = len((before + b'"').splitlines())
        raise ValueError(
            f"Row {row} opens a quotation mark that does not close. Close it, and double any "
            "quotation mark inside a quoted cell."
        )
    return data


def _find_unclosed_quote(data: bytes, sep: bytes, strict: bool) -> int | None:
    """The position of the first quoted cell that is not closed, and would absorb further rows.

    Unless ``strict``, text may follow a closing quotation mark on the line of the opening one.
    """
    unquoted = rb'[^"]++'
    quote_inside_cell = rb'(?<=[^%b\r\n])"' % sep  # such as the inches in 5'11"
    quoted_cell = _QUOTED.encode() + rb"(?= *+(?:[%b\r\n]|\Z)|%b)" % (sep, sep)
    allowed = [unquoted, quote_inside_cell, quoted_cell]
    if not strict:
        allowed.append(rb'"(?:[^"\r\n]++|"")*+"')
    match = re.match(rb"(?:%b)*+" % b"|".join(allowed), data)
    end = match.end() if match else 0
    return end if end < len(data) else None


def _parse(
    data: bytes, delimiter: str, width: int
) -> tuple[list[pa.ChunkedArray], NDArray[np.int32]]:
    """Return the columns, and the width of each row."""
    check_cells(data.count(b"\n") or data.count(b"\r"), width)
    columns, ragged = _parse_with_arrow(data, delimiter, width)
    n_regular = len(columns[0])
    widths = np.full(n_regular + len(ragged), width, dtype=np.int32)
    max_width = max([width, *(row.actual_columns for row in ragged)])
    check_cells(len(widths), max_width)
    if not ragged:
        return columns, widths

    # Pad the rows of other widths, parse them separately, and insert them at their positions.
    positions = np.array([row.number - 1 for row in ragged])
    widths[positions] = [row.actual_columns for row in ragged]
    padded = "".join(
        f"{row.text}{delimiter * (max_width - row.actual_columns)}\n" for row in ragged
    )
    ragged_columns, _ = _parse_with_arrow(padded.encode(), delimiter, max_width)
    order = np.argsort(np.concatenate([np.flatnonzero(widths == width), positions]), kind="stable")
    columns += [pa.chunked_array([pa.repeat("", n_regular)])] * (max_width - width)
    for i, column in enumerate(ragged_columns):
        columns[i] = pa.chunked_array(columns[i].chunks + column.chunks).take(order)
    return columns, widths


def _parse_with_arrow(
    data: bytes, delimiter: str, width: int, block_size: int = 1 << 20
) -> tuple[list[pa.ChunkedArray], list[csv.InvalidRow]]:
    """Return the columns of the rows that have this width, and the other rows unparsed."""
    ragged: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    names = [str(i) for i in range(width)]
    block_size = max(block_size, 2000 * width)
    try:
        table = csv.read_csv(
            pa.BufferReader(data or b"\n"),
            csv.ReadOptions(
                use_threads=False,  # with threads, Arrow does not number the rows
                column_names=names,
                block_size=min(block_size, 1 << 30),
            ),
            csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if block_size > len(data):
            raise
        # A row is longer than a block, so use a single block.
        return _parse_with_arrow(data, delimiter, width, len(data) + 1)
    return table.columns, ragged


def _non_blank_rows(columns: list[pa.ChunkedArray]) -> NDArray[np.bool_]:
    has_text = np.zeros(len(columns[0]), dtype=bool)
    for column in columns:
        if has_text.all():
            break
        cells = column.filter(~has_text) if has_text.any() else column
        has_text[~has_text] = pc.not_equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
    return has_text
