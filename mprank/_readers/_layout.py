"""From the rows of a CSV file or a sheet to a table: its names, and which rows are data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.text import clean_text, format_list, normalize_text
from mprank._readers._content import Keyword, Log
from mprank._readers._header import FIGURE, Row, find_header, header_names

_SAMPLE = 100  # rows that are searched for the header
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|totale|totaal|average|mean")

Span = tuple[int, int, int, int]  # first and last row, from 1; first and last column, from 0


@dataclass
class Grid:
    """The rows that are not blank, under their numbers in the file. An empty cell is ""."""

    cells: pd.DataFrame
    widths: Any = None  # how many cells each row of a text file has
    merged: list[Span] = field(default_factory=list)

    def rows(self, start: int, stop: int | None = None) -> list[Row]:
        """A few rows, tidied."""
        part = self.cells.iloc[start:stop]
        widths = [None] * len(part) if self.widths is None else self.widths[start:stop]
        rows = zip(part.index, part.to_numpy(object).tolist(), widths, strict=True)
        return [Row(number, list(map(clean_text, cells)), width) for number, cells, width in rows]


def lay_out(grid: Grid, header_row: int | Sequence[int] | None, log: Log) -> pd.DataFrame:
    """Return the cells as written, under their column names and beside their row numbers."""
    if grid.cells.empty:
        raise ValueError("The file is empty: it has only blank rows.")
    if header_row is None:
        rows = find_header(grid.rows(0, max(10, min(_SAMPLE, 10**5 // grid.cells.shape[1]))), log)
    else:
        rows = _stated(grid, header_row)
    start = int(grid.cells.index.searchsorted(rows[-1].number, "right")) if rows else 0
    if start > len(rows):
        log.notes.append(f"The header is row {rows[0].number}; what stands above it was skipped.")
    if len(rows) > 1:
        log.notes.append(f"Rows {rows[0].number} to {rows[-1].number} are the header.")
    header = header_names(rows, header_row is not None) if rows else [""] * grid.cells.shape[1]
    keep = _without_extras(grid, start, rows, log)
    at = np.flatnonzero(keep)
    in_one_piece = at.size and at[-1] - at[0] + 1 == at.size  # then nothing need be copied
    body = grid.cells.iloc[slice(at[0], at[-1] + 1) if in_one_piece else at]
    if grid.widths is not None and at.size:
        width = max(row.width or 0 for row in rows) if rows else grid.widths[at[0]]
        header = _fit_header(header, width, body, grid.widths[at], log)
    used = [i for i, name in enumerate(header) if name or any(map(clean_text, body[i].unique()))]
    body = _unmerge(body, grid.merged) if grid.merged else body
    body = body if len(used) == len(header) else body[used]
    body.columns = pd.Index(column_names([header[i] for i in used], log))
    return body


def column_names(header: list[Any], log: Log) -> list[str]:
    """Tidy names, one for each column; a repeat is numbered."""
    names = [clean_text(name) or f"column {i}" for i, name in enumerate(header, 1)]
    taken, seen, renamed = set(names), Counter[str](), []
    for i, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[i] = f"{name} ({seen[name]})"
            renamed.append(names[i])
    if renamed:
        log.warnings.append(
            Message(
                f"The header has a name more than once, so its repeats are {format_list(renamed)}. Rename "
                "the columns, or pass ",
                Keyword("header_row"),
                " if the names are in other rows.",
            )
        )
    return names


def _stated(grid: Grid, header_row: int | Sequence[int]) -> list[Row]:
    numbers = list(header_row) if isinstance(header_row, Sequence) else [header_row]
    if numbers == [0]:
        return []
    places = grid.cells.index.get_indexer(numbers)
    if (places < 0).any():
        raise InputError(
            Option("header_row", header_row), " is blank or past the end. Rows count from 1."
        )
    if places[-1] - places[0] >= len(places):
        raise InputError(
            Option("header_row", header_row), " skips a row. List every row of the header."
        )
    return grid.rows(places[0], places[-1] + 1)


def _without_extras(grid: Grid, start: int, header: list[Row], log: Log) -> Any:
    """Which rows are data, and not units, notes, totals, comments or the header again."""
    keep = np.arange(len(grid.cells)) >= start

    def drop(row: Row, what: str) -> None:
        keep[grid.cells.index.get_loc(row.number)] = False
        log.warnings.append(f"{row.label} was left out as {what}.")

    width = (header[0].width or _last_filled(header[0].cells)) if header else 0
    if width < 2 or not keep.any():
        return keep
    if (first := grid.rows(start, start + 1)[0]).is_units:
        drop(first, "a row of units")
        start += 1
    foot = grid.rows(max(start, len(keep) - 20))
    end = len(foot)
    while end > 1 and len(foot) - end < 10 and _is_lone(foot[end - 1], width):
        end -= 1
    # A lone cell may be a row with nothing but its id, unless a gap or its form sets it apart.
    if end < len(foot) and (foot[end].width == 1 or foot[end].number > foot[end - 1].number + 1):
        while len(foot) > end:
            drop(foot.pop(), "a note below the table")
    while len(foot) > 2 and _is_total(foot[-1], grid.cells, keep, width):
        drop(foot.pop(), "a row of totals")
    for row in header:
        same = keep.copy()
        for i in [i for i, cell in enumerate(row.cells) if cell][:3]:
            same &= _holds(grid.cells[i], row.cells[i]) if same.any() else False
        for again in (grid.rows(at, at + 1)[0] for at in np.flatnonzero(same).tolist()):
            if again.cells == row.cells:
                drop(again, "a repeat of the header")
    if grid.widths is not None:
        lone = grid.cells[0][keep & (grid.widths == 1)]
        for number, cell in lone[lone.str.startswith("#")].items():
            drop(Row(number, [cell], 1), "a comment")
    return keep


def _holds(column: pd.Series, name: str) -> Any:
    """The rows that have this name, whatever the spaces or byte-order mark round it."""
    text = column.astype(str) if column.dtype == object else column
    return (text.str.strip(" \t\xa0\ufeff") == name).to_numpy(bool)


def _last_filled(cells: list[str]) -> int:
    return max((i for i, cell in enumerate(cells, 1) if cell), default=0)


def _is_lone(row: Row, width: int) -> bool:
    return row.width == 1 or (width > 2 and row.filled == 1)


def _is_total(row: Row, cells: pd.DataFrame, keep: Any, width: int) -> bool:
    """A label such as "Total" that is no value of its column, followed by figures alone."""
    (at, label), *rest = [(i, c) for i, c in enumerate(map(normalize_text, row.cells)) if c] or [
        (0, "")
    ]
    if not _TOTAL.fullmatch(label) or not rest:
        return False
    if not all(FIGURE.match(cell) or cell.startswith("=") for _, cell in rest):
        return False
    if label in ("average", "mean") and len(rest) + 1 >= width:
        return False  # a full row, and "average" is a common grade
    return label not in map(normalize_text, cells[at][keep & (cells.index < row.number)].unique())


def _fit_header(
    header: list[str], width: int, body: pd.DataFrame, widths: Any, log: Log
) -> list[str]:
    """Hold the rows of a text file against the ``width`` of its header."""
    beyond = body.iloc[np.flatnonzero(widths > width), width:]
    filled = [(column.str.strip() != "").to_numpy(bool) for _, column in beyond.items()]
    if filled and len(long := beyond.index[np.any(filled, axis=0)]):
        one_short = len(body) > 1 and (widths == width + 1).all() and all(header[:width])
        if one_short and body[0].is_unique:
            names = list(map(clean_text, body[0].iloc[:_SAMPLE]))
            as_r = names == [str(i + 1) for i in range(len(names))] or not FIGURE.match(names[0])
            (log.notes if as_r else log.warnings).append(
                "The header is one cell short, so the first column was taken for row names, as R "
                "writes them. If it holds none, add the name that is missing."
            )
            return ["", *header[:-1]]
        raise InputError(
            f"Row {long[0]} has {widths[body.index.get_loc(long[0])]} cells and the header "
            f"{width}. Put quotation marks round a cell that holds the separator, or correct the "
            "reading with ",
            Keyword("separator"),
            " or ",
            Keyword("header_row"),
            ".",
        )
    if len(short := body.index[widths < (_last_filled(header) or width)]):
        log.warnings.append(
            f"{len(short):,} row(s) have fewer cells than the header, first row {short[0]}. "
            "Their last cells were taken as missing; check that the file is complete."
        )
    return header


def _unmerge(body: pd.DataFrame, merged: list[Span]) -> pd.DataFrame:
    """Give every cell of a merged range its value. Merged titles and names are not data."""
    cells = body.to_numpy(object, copy=True)
    for top, bottom, left, right in sorted(merged, reverse=True):  # in ods, pandas overstates them
        if top in body.index and left < cells.shape[1]:
            block = cells[body.index.slice_indexer(top, bottom), left : right + 1]
            block[block == ""] = block[0, 0]
    return pd.DataFrame(cells, body.index, dtype=object)
