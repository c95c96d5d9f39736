"""The cells of a CSV or TSV file, as text. Arrow parses; this settles the dialect for it."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mprank._core.diagnostics import Message, Option
from mprank._readers._cells import parse_date, parse_number
from mprank._readers._content import Log, check_cells
from mprank._readers._layout import Grid

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}  # a draw goes leftwards
_EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[,; \t]*(?=[\r\n])', re.I)
_HEAD = re.compile(rb"(?:[^\r\n]*+[\r\n]*+){,500}")
_QUOTED = r'"(?:[^"]++|"")*+"'


def split_cells(data: bytes, separator: str | None, log: Log) -> tuple[Grid, str]:
    """Return the rows of UTF-8 text that are not blank, and the separator."""
    if hint := _EXCEL_HINT.match(data):
        separator, data = separator or hint[1].decode(), data[hint.end() :]
    head = next(_HEAD.finditer(data, 0, 1 << 24))[0].decode(errors="ignore")
    separator = separator or _guess_separator(head, log)
    between = {**_SEPARATORS, " ": "spaces"}.get(separator, repr(separator))
    log.notes.append(f"It has {between} between the cells.")
    aligned = separator == " " and not _is_even(_widths(head, " ", runs=False))
    width = _commonest(_widths(head, separator, runs=aligned) or [1])
    mark = separator.encode() if separator.isascii() else b"\x1f"  # Arrow takes one byte
    if not separator.isascii():
        data = data.replace(separator.encode(), mark)
    columns, widths = _parse(_standardise(data, mark, aligned), mark.decode(), width)
    if not separator.isascii():
        columns = [pc.replace_substring(column, "\x1f", separator) for column in columns]
    rows = pd.RangeIndex(1, len(widths) + 1)
    if not (used := _not_blank(columns)).all():
        rows, widths = rows[used], widths[used]
        for i, column in enumerate(columns):
            columns[i] = column.filter(used)
    cells = {i: pd.arrays.ArrowExtensionArray(column) for i, column in enumerate(columns)}
    return Grid(pd.DataFrame(cells, rows, copy=False), widths), separator


def _widths(head: str, separator: str, runs: bool = True) -> list[int]:
    """The number of cells in each row that is not blank; ``runs`` of spaces count as one."""
    if separator.isspace():
        head = head.replace('\\"', "")  # as R's write.table escapes a quotation mark
    quoted = rf"(?<![^{re.escape(separator)}\r\n]){'' if separator == ' ' else ' *+'}{_QUOTED}"
    bare = re.sub(quoted, "q", head) if '"' in head else head
    lines = [line for line in bare.replace("\r", "\n").split("\n") if line.strip()]
    if separator == " " and runs:
        return [sum(map(bool, line.split(" "))) for line in lines]
    return [line.count(separator) + 1 for line in lines]


def _commonest(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _is_even(widths: list[int]) -> bool:
    """Rows of one width, below a header that R may have left one cell short."""
    return len(set(widths[1:])) == 1 and widths[1] > 1 and widths[1] - widths[0] in (0, 1)


def _guess_separator(head: str, log: Log) -> str:
    """The one that cuts the most rows into the same number of cells."""
    widths = {separator: _widths(head, separator) for separator in _SEPARATORS}
    best = max(widths, key=lambda separator: _support(widths[separator]))
    support, spaced = _support(widths[best]), _widths(head, " ")
    if head.startswith('"') and _is_even(single := _widths(head, " ", runs=False)):
        spaced = single  # two spaces have an empty cell between them
    # Spaces also stand inside cells, so they must fit every row, with no rival but decimal commas.
    titles = 0 if support else min(3, len(spaced) // 4)
    even = any(_is_even(spaced[top:]) for top in range(titles + 1))
    top, _, rest = (
        re.sub(_QUOTED, "", head.strip() if even else "").replace("\r", "\n").partition("\n")
    )
    rival = support and best in top + re.sub(r"(?<=\d),(?=\d+(?:\s|$))", "", rest)
    if even and not rival and _holds_columns(head, spaced, log):
        return " "
    return best if support else ","


def _support(widths: list[int]) -> int:
    split = [width for width in widths if width > 1]
    if not split or (len(split) == 1 and widths[0] == 1):
        return 0
    below_title = len(widths) - widths.index(split[0])
    return max(Counter(split).values()) if 2 * len(split) > below_title else 0


def _holds_columns(head: str, widths: list[int], log: Log) -> bool:
    """Whether rows of as many words are several cells, and not names, dates or "12 kg"."""
    if re.search(r'(?m)^"[^"\r\n]*" +[^\s,;|]', head):
        return True
    lines = [line.strip() for line in head.splitlines() if line.strip()][1:][-20:]
    units = {number and number.unit.removesuffix("s") for number in map(parse_number, lines)}
    one_value = (len(units) == 1 and all(units)) or all(parse_date(line, None) for line in lines)
    if one_value or (widths[0] == 1 and _is_even(widths)):
        return False
    columns = zip(*map(str.split, lines), strict=False)
    if widths[-1] > 2 or any(2 * sum(map(bool, map(parse_number, c))) > len(c) for c in columns):
        return True
    log.warnings.append(
        Message(
            "Every row has a space. If it separates two columns, pass ",
            Option("separator", " "),
            ".",
        )
    )
    return False


def _standardise(data: bytes, mark: bytes, aligned: bool) -> bytes:
    """Remove the padding and escapes that Arrow would keep, and refuse an open quotation mark."""
    if not aligned and b'"' not in data:
        return data
    sep, quoted = re.escape(mark), _QUOTED.encode()
    start = rb"(?<![^%b\r\n])" % sep
    if b'\\"' in data and _sound_until(data, sep, strict=True) < len(data):
        doubled = data.replace(b'\\"', b'""')  # as R's write.table escapes a quotation mark
        data = doubled if _sound_until(doubled, sep, strict=True) == len(data) else data
    if aligned:
        data = re.sub(rb"%b(?:(%b)| +)" % (start, quoted), rb"\1", data)
    elif mark != b" " and b' "' in data and re.search(sep + rb' ++"(?!")', data):
        data = re.sub(rb"%b *+(%b)" % (start, quoted), rb"\1", data)
    if (end := _sound_until(data, sep, strict=False)) < len(data):
        row = len((re.sub(start + quoted, b"", data[:end]) + b".").splitlines())
        raise ValueError(
            f"Row {row} opens a quotation mark that does not close. Close it, and double any "
            "quotation mark inside a quoted cell."
        )
    return data


def _sound_until(data: bytes, sep: bytes, strict: bool) -> int:
    """Where the first quoted cell begins that does not close, and would swallow further rows."""
    closed = _QUOTED.encode() + rb"(?= *+(?:[%b\r\n]|\Z)|%b)" % (sep, sep)
    inches = rb'(?<=[^%b\r\n])"' % sep
    within_line = b"" if strict else rb'|"(?:[^"\r\n]++|"")*+"'
    found = re.match(rb'(?:[^"]++|%b|%b%b)*+' % (inches, closed, within_line), data)
    return found.end() if found else 0


def _parse(data: bytes, mark: str, width: int) -> tuple[list[Any], Any]:
    """The columns, and how many cells each row has. Rows of another width are parsed apart."""
    check_cells(data.count(b"\n") or data.count(b"\r"), width)
    columns, odd = _read(data, mark, width)
    widths = np.full(len(columns[0]) + len(odd), width, dtype=np.int32)
    widest = max([width, *(row.actual_columns for row in odd)])
    check_cells(len(widths), widest)
    if odd:
        at = np.array([row.number - 1 for row in odd])
        widths[at] = [row.actual_columns for row in odd]
        padded = "".join(f"{row.text}{mark * (widest - row.actual_columns)}\n" for row in odd)
        order = np.argsort(np.concatenate([np.flatnonzero(widths == width), at]), kind="stable")
        columns += [pa.chunked_array([pa.repeat("", len(columns[0]))])] * (widest - width)
        for i, more in enumerate(_read(padded.encode(), mark, widest)[0]):
            columns[i] = pa.chunked_array(columns[i].chunks + more.chunks).take(order)
    return columns, widths


def _read(data: bytes, mark: str, width: int, block: int = 1 << 20) -> tuple[list[Any], list[Any]]:
    odd: list[Any] = []

    def set_aside(row: Any) -> str:
        odd.append(row)
        return "skip"

    names, block = [str(i) for i in range(width)], max(block, 2000 * width)
    try:
        table = csv.read_csv(
            pa.BufferReader(data or b"\n"),
            # With threads, Arrow does not number the rows.
            csv.ReadOptions(use_threads=False, column_names=names, block_size=min(block, 1 << 30)),
            csv.ParseOptions(
                delimiter=mark,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if block > len(data):
            raise
        return _read(data, mark, width, len(data) + 1)  # a row is longer than a block
    return table.columns, odd


def _not_blank(columns: list[Any]) -> Any:
    used = np.zeros(len(columns[0]), dtype=bool)
    for column in columns:
        if not used.all():
            cells = column.filter(~used) if used.any() else column
            used[~used] = pc.not_equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
    return used
