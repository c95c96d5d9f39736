"""Turning the rows of a CSV file or a sheet into a table with column names and rows of data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core.diagnostics import InputError, Option
from mprank._core.text import clean_text, format_list, normalize_text
from mprank._readers._header import NUMERIC, Row, find_header, header_names
from mprank._readers._messages import Keyword, Log

Cell = str | float | timedelta  # text, unless a spreadsheet stored a number or a duration

_SAMPLE_ROWS = 100  # the rows that are searched for the header
_SAMPLE_CELLS = 100_000  # in a wide table fewer rows are searched, but at least 10
_MAX_NOTES = 10  # below the table
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|totale|totaal|average|mean")


class MergedRange(NamedTuple):
    """Merged cells, with inclusive bounds. Rows count from 1 and columns from 0."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Grid:
    """The non-blank rows of a file, indexed by their row numbers. An empty cell is ""."""

    cells: pd.DataFrame
    widths: NDArray[np.int32] | None = None  # the number of cells in each row of a text file
    merged: list[MergedRange] = field(default_factory=list)

    def rows(self, start: int, stop: int | None = None) -> list[Row]:
        """Return the cleaned rows between two positions."""
        part = self.cells.iloc[start:stop]
        widths = [None] * len(part) if self.widths is None else self.widths[start:stop].tolist()
        rows = zip(part.index, part.to_numpy(object).tolist(), widths, strict=True)
        return [Row(number, list(map(clean_text, cells)), width) for number, cells, width in rows]

    def row(self, position: int) -> Row:
        """Return the cleaned row at one position."""
        return self.rows(position, position + 1)[0]


def extract_table(grid: Grid, header_row: int | Sequence[int] | None, log: Log) -> pd.DataFrame:
    """Return the unconverted rows of data, with column names and indexed by row number."""
    if grid.cells.empty:
        raise ValueError("The file is empty: it has only blank rows.")
    n_columns = grid.cells.shape[1]
    if header_row is None:
        n_sampled = max(10, min(_SAMPLE_ROWS, _SAMPLE_CELLS // n_columns))
        header = find_header(grid.rows(0, n_sampled), log)
    else:
        header = _stated_header(grid, header_row)
    start = grid.cells.index.get_loc(header[-1].number) + 1 if header else 0
    if start > len(header):
        log.notes.append(f"The header is row {header[0].number}; what stands above it was skipped.")
    if len(header) > 1:
        log.notes.append(f"Rows {header[0].number} to {header[-1].number} are the header.")
    names = header_names(header, stated=header_row is not None) if header else [""] * n_columns

    positions = np.flatnonzero(_select_data_rows(grid, start, header, log))
    if positions.size and positions[-1] - positions[0] + 1 == positions.size:
        body = grid.cells.iloc[positions[0] : positions[-1] + 1]  # a slice is not copied
    else:
        body = grid.cells.iloc[positions]
    if grid.widths is not None and positions.size:
        widths = grid.widths[positions]
        header_width = max(row.width or 0 for row in header) if header else widths[0]
        names = _check_widths(names, header_width, body, widths, log)

    used = [i for i, name in enumerate(names) if name or any(map(clean_text, body[i].unique()))]
    if grid.merged:
        body = _fill_merged(body, grid.merged)
    if len(used) < len(names):
        body = body[used]
    body.columns = pd.Index(unique_names([names[i] for i in used], log))
    return body


def unique_names(header: Iterable[object], log: Log) -> list[str]:
    """Clean the column names, name unnamed columns by position, and number duplicates."""
    names = [clean_text(name) or f"column {i}" for i, name in enumerate(header, 1)]
    taken = set(names)
    counts: Counter[str] = Counter()
    renamed = []
    for i, name in enumerate(names):
        counts[name] += 1
        if counts[name] > 1:
            while f"{name} ({counts[name]})" in taken:
                counts[name] += 1
            names[i] = f"{name} ({counts[name]})"
            renamed.append(names[i])
    if renamed:
        log.add_warning(
            f"The header has a name more than once, so its repeats are {format_list(renamed)}. "
            "Rename the columns, or pass ",
            Keyword("header_row"),
            " if the names are in other rows.",
        )
    return names


def _stated_header(grid: Grid, header_row: int | Sequence[int]) -> list[Row]:
    numbers = list(header_row) if isinstance(header_row, Sequence) else [header_row]
    if numbers == [0]:
        return []
    positions = grid.cells.index.get_indexer(numbers)
    option = Option("header_row", header_row)
    if (positions < 0).any():
        raise InputError(option, " is blank or past the end. Rows count from 1.")
    if positions[-1] - positions[0] >= len(positions):
        raise InputError(option, " skips a row. List every row of the header.")
    return grid.rows(positions[0], positions[-1] + 1)


def _select_data_rows(grid: Grid, start: int, header: list[Row], log: Log) -> NDArray[np.bool_]:
    """A mask of the rows from ``start`` on, without units, notes, totals, headers or comments."""
    keep = np.arange(len(grid.cells)) >= start
    if not header or not keep.any():
        return keep
    width = header[0].width or _width_without_padding(header[0].cells)
    if width < 2:
        return keep

    def drop(row: Row, reason: str) -> None:
        keep[grid.cells.index.get_loc(row.number)] = False
        log.add_warning(f"{row.label} was left out as {reason}.")

    first = grid.row(start)
    if first.is_units:
        drop(first, "a row of units")
        start += 1
    last_rows = grid.rows(max(start, len(keep) - 2 * _MAX_NOTES))
    for _ in range(_count_notes(last_rows, width)):
        drop(last_rows.pop(), "a note below the table")
    while len(last_rows) > 2 and _is_total(last_rows[-1], grid.cells, keep, width):
        drop(last_rows.pop(), "a row of totals")
    for header_row in header:
        for row in _find_repeats(header_row, grid, keep):
            drop(row, "a repeat of the header")
    if grid.widths is not None:
        single_cells = grid.cells[0][keep & (grid.widths == 1)]
        for number, cell in single_cells[single_cells.str.startswith("#")].items():
            drop(Row(number, [cell], 1), "a comment")
    return keep


def _width_without_padding(cells: list[str]) -> int:
    return max((i for i, cell in enumerate(cells, 1) if cell), default=0)


def _count_notes(rows: list[Row], width: int) -> int:
    """The number of rows at the end that are notes of a single cell."""
    n_notes = 0
    for row in reversed(rows[1:][-_MAX_NOTES:]):
        is_single_cell = row.width == 1 or (width > 2 and row.n_filled == 1)
        if not is_single_cell:
            break
        n_notes += 1
    if n_notes == 0:
        return 0
    # A single cell may be a record with only an id. A note has no separators or follows a blank.
    first_note, previous = rows[-n_notes], rows[-n_notes - 1]
    return n_notes if first_note.width == 1 or first_note.number > previous.number + 1 else 0


def _is_total(row: Row, cells: pd.DataFrame, keep: NDArray[np.bool_], width: int) -> bool:
    """Whether the row is a label such as "Total", new to its column, followed only by numbers."""
    filled = {i: cell for i, cell in enumerate(map(normalize_text, row.cells)) if cell}
    if len(filled) < 2:
        return False
    label, *values = filled.values()
    if not _TOTAL.fullmatch(label):
        return False
    if not all(NUMERIC.match(value) or value.startswith("=") for value in values):
        return False
    if label in ("average", "mean") and len(filled) >= width:
        return False  # a complete row, and "average" is a common grade
    above = cells[min(filled)][keep & (cells.index < row.number)]
    return label not in map(normalize_text, above.unique())


def _find_repeats(header_row: Row, grid: Grid, keep: NDArray[np.bool_]) -> Iterator[Row]:
    """Yield the kept rows that equal a row of the header."""
    # Comparing three whole columns first leaves few rows to clean and compare in Python.
    candidates = keep.copy()
    for i in [i for i, cell in enumerate(header_row.cells) if cell][:3]:
        if not candidates.any():
            return
        column = grid.cells[i]
        if column.dtype == object:
            column = column.astype(str)
        stripped = column.str.strip(" \t\xa0\ufeff")  # spaces and byte-order marks
        candidates &= (stripped == header_row.cells[i]).to_numpy(bool)
    for position in np.flatnonzero(candidates).tolist():
        row = grid.row(position)
        if row.cells == header_row.cells:
            yield row


def _check_widths(
    names: list[str], header_width: int, body: pd.DataFrame, widths: NDArray[np.int32], log: Log
) -> list[str]:
    """Check a text file's rows against its header. Return the names, shifted for R's row names."""
    excess = body.iloc[np.flatnonzero(widths > header_width), header_width:]
    has_excess = np.zeros(len(excess), dtype=bool)
    for _, column in excess.items():
        has_excess |= (column.str.strip() != "").to_numpy(bool)
    if has_excess.any():
        all_one_longer = len(body) > 1 and (widths == header_width + 1).all()
        if all_one_longer and all(names[:header_width]) and body[0].is_unique:
            _log_row_names(body[0], log)
            return ["", *names[:-1]]
        number = excess.index[has_excess][0]
        raise InputError(
            f"Row {number} has {widths[body.index.get_loc(number)]} cells and the header "
            f"{header_width}. Put quotation marks round a cell that holds the separator, or "
            "correct the reading with ",
            Keyword("separator"),
            " or ",
            Keyword("header_row"),
            ".",
        )
    short_rows = body.index[widths < (_width_without_padding(names) or header_width)]
    if len(short_rows):
        log.add_warning(
            f"{len(short_rows):,} row(s) have fewer cells than the header, first row "
            f"{short_rows[0]}. Their last cells were taken as missing; check that the file is "
            "complete."
        )
    return names


def _log_row_names(column: pd.Series, log: Log) -> None:
    """Note that a column was taken for row names. Warn if it has numbers other than 1, 2, 3, ..."""
    cells = list(map(clean_text, column.iloc[:_SAMPLE_ROWS]))
    message = (
        "The header is one cell short, so the first column was taken for row names, as R "
        "writes them. If it holds none, add the name that is missing."
    )
    if NUMERIC.match(cells[0]) and cells != [str(i + 1) for i in range(len(cells))]:
        log.add_warning(message)
    else:
        log.notes.append(message)


def _fill_merged(body: pd.DataFrame, merged: list[MergedRange]) -> pd.DataFrame:
    """Copy the value of each merged range to all its cells. Ranges above the data are ignored."""
    cells = body.to_numpy(object, copy=True)
    # Last range first, because pandas writes ods ranges that are too large and so overlap.
    for top, bottom, left, right in sorted(merged, reverse=True):
        if top in body.index and left < cells.shape[1]:
            block = cells[body.index.slice_indexer(top, bottom), left : right + 1]
            block[block == ""] = block[0, 0]
    return pd.DataFrame(cells, body.index, dtype=object)
