"""Finding the header rows of a CSV file or a sheet, and building column names from them.

The header is the first row that fills more than half the table's width, unless a fuller row below
it is unlike the data: it has words over numbers or dates, or none of its cells recurs in its
column. The next row belongs to the header if it completes or describes it. A warning is logged
whenever a row that might be data is skipped or taken for the header.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.text import MISSING, format_cell, format_list, normalize_text
from mprank._readers._dates import parse_date
from mprank._readers._messages import Keyword, Log
from mprank._readers._numbers import UNIT

NUMERIC = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/ -]*(?:[eE][-+]?\d+)?[%)]?")
_NOT_A_DATE = re.compile(r"-?\d*+[.,]?\d*+|\D*")  # a quick test, which saves calls of parse_date
_INTEGER = re.compile("[0-9]{1,9}")
_UNIT = re.compile(rf"{UNIT}|[(\[].{{1,15}}[)\]]")
# SurveyMonkey writes these under a question that has no items.
_PLACEHOLDERS = {"response", "open-ended response"}
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")  # in the last header row of Qualtrics
_WORD, _QUESTION, _NUMBER, _DATE = "word", "question", "number", "date"


@dataclass
class Row:
    """A row of cleaned cells, with its number in the file."""

    number: int
    cells: list[str]
    width: int | None  # the number of cells written in a text file; None in a workbook

    @cached_property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))

    @cached_property
    def kinds(self) -> list[str | None]:
        return list(map(_cell_kind, self.cells))

    @property
    def label(self) -> str:
        """The row's number and first non-empty cell, for a message."""
        first_cell = next(filter(None, self.cells), "")
        return f"Row {self.number} ({format_cell(first_cell)})"

    @property
    def has_numbers_or_dates(self) -> bool:
        return _NUMBER in self.kinds or _DATE in self.kinds

    @property
    def has_duplicates(self) -> bool:
        return len(set(self.cells) - {""}) < self.n_filled

    @property
    def has_import_ids(self) -> bool:
        return any(map(_IMPORT_ID.match, self.cells))

    @property
    def is_units(self) -> bool:
        cells = [cell for cell in self.cells if cell not in MISSING]
        if all(len(cell) == 1 and cell.isalpha() for cell in cells):
            return False  # single letters are more often codes than units
        return all(_UNIT.fullmatch(cell) and not re.search(r"[(\[]\d", cell) for cell in cells)

    @property
    def is_consecutive(self) -> bool:
        """Whether the integers are consecutive. Years, or 0, 1, 2, are common column names."""
        numbers = [int(cell) for cell in self.cells if _INTEGER.fullmatch(cell)]
        min_length = 2 if min(numbers, default=0) > 1900 else 3
        return len(numbers) >= min_length and all(np.diff(numbers) == 1)


def _cell_kind(cell: str) -> str | None:
    if cell in MISSING or cell.lower() == "none":
        return None
    if not _NOT_A_DATE.fullmatch(cell) and parse_date(cell):
        return _DATE
    if NUMERIC.fullmatch(cell):
        return _NUMBER
    return _QUESTION if cell.endswith("?") else _WORD


class _Comparison:
    """A row compared with the rows below it. Each count is a number of columns."""

    def __init__(self, row: Row, below: list[Row]) -> None:
        self.n_same_kind = 0  # a number over numbers, or a date over dates
        self.n_other_kind = 0  # anything else over numbers or dates
        self.n_questions = 0  # a question over a column without any
        self.n_recurring = 0  # the cell also occurs below
        self.n_novel = 0  # the cell does not occur below, although the values there repeat
        below = [other for other in below if other.cells != row.cells] or below
        for i, kind in enumerate(row.kinds):
            if kind:
                others = [other for other in below if other.kinds[i]]
                kinds = Counter(other.kinds[i] for other in others)
                self._count(row.cells[i], kind, [other.cells[i] for other in others], kinds)
        self.is_data = self.n_same_kind > 0 and self.n_other_kind == 0 and not row.is_consecutive
        self.is_header = self.n_other_kind > self.n_recurring
        self.may_be_header = self.is_header or not (self.is_data or self.n_recurring)

    def _count(self, cell: str, kind: str, values: list[str], kinds: Counter[str | None]) -> None:
        if 2 * max(kinds[_NUMBER], kinds[_DATE]) > len(values):
            if 2 * kinds[kind] > len(values):
                self.n_same_kind += 1
            else:
                self.n_other_kind += 1
        if kind == _QUESTION and not kinds[_QUESTION]:
            self.n_questions += 1
        # A column that holds nothing but its own name is an exported tick box, and does not count.
        if 0 < values.count(cell) < len(values):
            self.n_recurring += 1
        if cell not in values and 2 * len(set(values)) + 4 <= len(values):
            self.n_novel += 1


def find_header(rows: list[Row], log: Log) -> list[Row]:
    """Return the header rows among the first rows of a file."""
    n_filled = [row.n_filled for row in rows]
    is_mostly_single_cells = len(rows) > 10 and 2 * n_filled.count(1) > len(rows)
    if is_mostly_single_cells and rows[0].width == 1 and rows[-1].width == 1:
        return rows[:1]  # one column, with a separator in some of its cells
    median_filled = sorted(n_filled)[len(rows) // 2]
    max_named = max(_count_named([row]) for row in rows)

    header: list[Row] = []
    data_rows: list[Row] = []  # rows that were taken for data under an earlier candidate
    for i, row in enumerate(rows):
        after_blank = _follows_blank_row(rows, i)
        if header and row.number <= header[-1].number:
            continue
        if header and _count_named(header) >= max_named and (data_rows or not after_blank):
            break
        candidate = _with_continuation(rows[i:])
        is_sparse = len(candidate) == 1 and 2 * row.n_filled <= median_filled
        if is_sparse and _count_named(candidate) < max_named:
            continue
        may_replace = after_blank or not data_rows
        if not header or (
            may_replace and _is_better(candidate, header, rows[i + 1 :], after_blank)
        ):
            header = candidate
        elif _count_named(candidate) == max_named:
            break
        else:
            data_rows.append(row)

    header = header or rows[:1]
    start = rows.index(header[0])
    _check_header(header, rows[start + len(header) :], log)
    _warn_of_skipped_rows(rows[:start], data_rows, rows[start:], log)
    return header


def _follows_blank_row(rows: list[Row], i: int) -> bool:
    """Whether more blank rows lie above a row than below it. Some files are all double-spaced."""
    if not 0 < i < len(rows) - 1:
        return False
    return rows[i].number - rows[i - 1].number > rows[i + 1].number - rows[i].number


def _count_named(header: list[Row]) -> int:
    """The number of columns with a name. The first always counts: an index often has no name."""
    columns = zip(*(row.cells for row in header), strict=True)
    return sum(any(cells) or i == 0 for i, cells in enumerate(columns))


def _is_better(
    candidate: list[Row], header: list[Row], below: list[Row], after_blank: bool
) -> bool:
    """Whether the candidate is the real header, so that the earlier ``header`` is a title."""
    upper, lower = header[0], candidate[0]
    if not below:
        return False
    if lower.has_numbers_or_dates and not (lower.is_consecutive or upper.has_numbers_or_dates):
        return False
    comparison = _Comparison(lower, below)
    n_extra_names = _count_named(candidate) - _count_named(header)
    if comparison.is_header and n_extra_names == 0:
        return after_blank and not comparison.n_recurring
    if n_extra_names <= 0 or not comparison.may_be_header:
        return False
    # R's write.table gives the row names no column name, so its header is one cell short.
    is_one_short = 1 < upper.n_filled == upper.width and lower.width == upper.n_filled + 1
    return comparison.is_header or comparison.n_novel > 0 or after_blank or not is_one_short


def _check_header(header: list[Row], below: list[Row], log: Log) -> None:
    """Raise if the header looks like data. Warn if it may be data, or may have another row."""
    row = header[0]
    if len(header) > 1:
        if not any(_is_survey_header(row, lower) for lower in header[1:]):
            log.add_warning(
                f"{header[1].label} was taken as part of the header. Pass ",
                Option("header_row", [each.number for each in header]),
                f" to join the names, or {row.number} if it is data.",
            )
        return

    comparison = _Comparison(row, below)
    advice = Message(
        "Pass ",
        Option("header_row", 0),
        " if there is no header, or ",
        Option("header_row", row.number),
        " if this is it.",
    )
    all_cells_recur = row.n_filled > 1 and comparison.n_recurring == row.n_filled
    if comparison.is_data or (all_cells_recur and not row.is_consecutive):
        cells = format_list(row.cells)
        raise InputError(f"Row {row.number} looks like data, not column names: {cells}. ", advice)
    if row.is_consecutive and not comparison.n_other_kind:
        may_be_data = _has_similar_integers_below(row, below)
    else:
        may_be_data = not comparison.may_be_header
    if may_be_data:
        log.add_warning(f"{row.label} was taken as the header, but may be data. ", advice)
    elif len(below) > 2 and row.cells[0] and _lacks_id(below[0], below[1:], column=0):
        second = _Comparison(below[0], below[1:])
        if second.may_be_header and second.n_novel and not second.n_same_kind:
            log.add_warning(
                f"{below[0].label} has no id, and was read as data. If it belongs to the header, "
                "pass ",
                Option("header_row", [row.number, below[0].number]),
                ".",
            )


def _warn_of_skipped_rows(
    skipped: list[Row], data_rows: list[Row], table: list[Row], log: Log
) -> None:
    """Warn about the first row above the header that may belong to the table."""
    header, body = table[0], table[1:]
    is_certain = _Comparison(header, body).is_header
    for row in skipped:
        if row.n_filled == 1 and (is_certain or header.n_filled > 1):
            continue  # a title
        may_be_data = 2 * row.n_filled > header.n_filled and _Comparison(row, body).is_data
        may_be_names = row.n_filled >= header.n_filled and not row.has_numbers_or_dates
        if not is_certain or may_be_data or may_be_names or row in data_rows:
            log.add_warning(
                f"The header is row {header.number}; what stands above it was skipped. "
                f"{row.label} may belong to the table: if so, pass ",
                Keyword("header_row"),
                ".",
            )
            return


def _has_similar_integers_below(row: Row, below: list[Row]) -> bool:
    """Whether the first cell is filled, and each integer has a close one in its column."""
    for i, cell in enumerate(row.cells):
        if _INTEGER.fullmatch(cell):
            others = [int(other.cells[i]) for other in below if _INTEGER.fullmatch(other.cells[i])]
            if not any(abs(other - int(cell)) < 50 for other in others):
                return False
    return bool(row.cells[0])


def _lacks_id(row: Row, below: list[Row], column: int) -> bool:
    """Whether the row is empty in a column that is filled in all rows below."""
    return not row.cells[column] and all(other.cells[column] for other in below)


def _with_continuation(rows: list[Row]) -> list[Row]:
    """The first row, with the following rows that would be part of a header that starts there."""
    first = rows[0]
    for length in (3, 2):
        if len(rows) >= length and rows[length - 1].has_import_ids:
            return rows[:length] if 2 * first.n_filled > rows[length - 1].n_filled else [first]
    if len(rows) < 2 or first.n_filled < 2 or not _continues_header(first, rows[1], rows[2:]):
        return [first]
    if len(rows) > 3:
        # pandas writes the names of the index in a row of their own, below the column names.
        columns = zip(*(row.cells for row in rows[:3]), strict=True)
        if not any(bottom and (top or middle) for top, middle, bottom in columns):
            return rows[:3]
    return rows[:2]


def _continues_header(upper: Row, lower: Row, below: list[Row]) -> bool:
    """Whether the lower row names the items of the upper's questions, or describes its names."""
    if lower.is_units or _DATE in upper.kinds:
        return False
    if _is_survey_header(upper, lower):
        # A placeholder that recurs below is an ordinary answer.
        columns = [i for i, cell in enumerate(lower.cells) if normalize_text(cell) in _PLACEHOLDERS]
        return not any(row.cells[i] == lower.cells[i] for row in below for i in columns)
    if not below or lower.number > upper.number + 1 or _Comparison(upper, below).is_data:
        return False

    comparison = _Comparison(lower, below)
    pairs = list(zip(upper.cells, lower.cells, strict=True))
    first_named = next(i for i, cell in enumerate(upper.cells) if cell)
    has_groups = upper.has_duplicates or any(
        item and not name for name, item in pairs[first_named:]
    )
    if has_groups:
        # If the lower row names every column by itself, the group names are only titles.
        needs_upper = lower.has_duplicates or any(name and not item for name, item in pairs)
        lists_items = (
            lower.n_filled > 1 and _lacks_id(lower, below, first_named) and not upper.has_duplicates
        )
        return needs_upper and (comparison.is_header or lists_items)
    if lower.has_duplicates or comparison.n_same_kind or comparison.n_recurring:
        return False
    n_unlike_data = max(comparison.n_other_kind, comparison.n_questions)
    return lower.n_filled == upper.n_filled and n_unlike_data > 1


def _is_survey_header(upper: Row, lower: Row) -> bool:
    """Whether the lower row is a further header row as SurveyMonkey or Qualtrics writes it."""
    cells = list(map(normalize_text, lower.cells))
    if _PLACEHOLDERS & set(cells) and (not cells[0] or set(cells) <= _PLACEHOLDERS):
        return True
    # Qualtrics writes "Start Date" under "StartDate".
    pairs = zip(map(normalize_text, upper.cells), cells, strict=True)
    spells_out_name = any(" " in text and name == text.replace(" ", "") for name, text in pairs)
    return spells_out_name or lower.has_import_ids


def header_names(rows: list[Row], stated: bool) -> list[str]:
    """Return one name for each column. Rows of descriptions are joined only if ``stated``."""
    first, last = rows[0], rows[-1]
    fill_same_columns = list(map(bool, first.cells)) == list(map(bool, last.cells))
    is_description = fill_same_columns and not first.has_duplicates
    if len(rows) == 1 or last.has_import_ids or (is_description and not stated):
        return list(first.cells)
    names = []
    levels = [""] * len(rows)
    for cells in zip(*(row.cells for row in rows), strict=True):
        # A question or group is written only over its first column, so carry it to the right.
        top = next((i for i, cell in enumerate(cells) if cell), 0)
        levels[top:] = cells[top:]
        parts = [part for part in dict.fromkeys(levels) if part]
        items = [part for part in parts[1:] if normalize_text(part) not in _PLACEHOLDERS]
        names.append(" - ".join(parts[:1] + items))
    return names
