"""Which rows of a file are its header, and the names that they give.

The header is the first row that fills more than half the table's width, unless a fuller row below
it is unlike the data: it has words over numbers or dates, or none of its cells comes again in its
column. The next row belongs to the header if it completes or describes it. Wherever a row that
might be data is taken for the header or skipped, the log says so.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.text import MISSING, format_cell, format_list, normalize_text
from mprank._readers._cells import UNIT, parse_date
from mprank._readers._content import Keyword, Log

FIGURE = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/ -]*(?:[eE][-+]?\d+)?[%)]?")
_NO_DATE = re.compile(r"-?\d*+[.,]?\d*+|\D*")
_WHOLE = re.compile("[0-9]{1,9}")
_UNIT = re.compile(rf"{UNIT}|[(\[].{{1,15}}[)\]]")
_FILLERS = {"response", "open-ended response"}  # SurveyMonkey's, under a question without items
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")  # Qualtrics' last row of the header
_WORD, _QUESTION, _NUMBER, _DATE = "word", "question", "number", "date"


@dataclass
class Row:
    """A tidy row from the top or the foot of a file."""

    number: int
    cells: list[str]
    width: int | None  # how many cells it has in a text file

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @cached_property
    def kinds(self) -> list[str]:
        return list(map(_kind, self.cells))

    @property
    def label(self) -> str:
        return f"Row {self.number} ({format_cell(next(filter(None, self.cells), ''))})"

    @property
    def has_figures(self) -> bool:
        return _NUMBER in self.kinds or _DATE in self.kinds

    @property
    def repeats(self) -> bool:
        return len(set(self.cells) - {""}) < self.filled

    @property
    def is_units(self) -> bool:
        cells = [cell for cell in self.cells if cell not in MISSING]
        if all(len(cell) == 1 and cell.isalpha() for cell in cells):
            return False  # single letters are more often codes
        return all(_UNIT.fullmatch(cell) and not re.search(r"[(\[]\d", cell) for cell in cells)

    @property
    def counts_up(self) -> bool:
        """Years, or 0, 1, 2, make good column names."""
        numbers = [int(cell) for cell in self.cells if _WHOLE.fullmatch(cell)]
        least = 2 if min(numbers, default=0) > 1900 else 3
        return len(numbers) >= least and all(np.diff(numbers) == 1)


def _kind(cell: str) -> str:
    if cell in MISSING or cell.lower() == "none":
        return ""
    if not _NO_DATE.fullmatch(cell) and parse_date(cell, None):
        return _DATE
    return _NUMBER if FIGURE.fullmatch(cell) else _QUESTION if cell.endswith("?") else _WORD


class _Likeness:
    """In how many columns a row is like or unlike the rows below it."""

    def __init__(self, row: Row, below: list[Row]) -> None:
        below = [other for other in below if other.cells != row.cells] or below
        self.alike = self.unlike = self.recurring = self.new = self.asking = 0
        for i, (cell, kind) in enumerate(zip(row.cells, row.kinds, strict=True)):
            others = [other for other in below if kind and other.kinds[i]]
            values, kinds = [r.cells[i] for r in others], Counter(r.kinds[i] for r in others)
            usual = next((k for k, n in kinds.items() if 2 * n > len(values)), None)
            self.alike += usual in (_NUMBER, _DATE) and usual == kind
            self.unlike += usual in (_NUMBER, _DATE) and usual != kind
            self.asking += kind == _QUESTION and not kinds[kind]
            # A tick box that is exported as its own name is all that its column holds.
            self.recurring += 0 < values.count(cell) < len(values)
            self.new += cell not in values and 2 * len(set(values)) + 4 <= len(values)
        self.data = bool(self.alike and not self.unlike and not row.counts_up)
        self.proven = self.unlike > self.recurring
        self.names = self.proven or not (self.data or self.recurring)


def find_header(rows: list[Row], log: Log) -> list[Row]:
    """The rows of the header, among the first rows of a file."""
    filled = [row.filled for row in rows]
    if 2 * filled.count(1) > len(rows) > 10 and rows[0].width == 1 == rows[-1].width:
        return rows[:1]  # one column, with a separator in some of its cells
    typical, full = sorted(filled)[len(rows) // 2], max(_named([row]) for row in rows)
    steps = np.diff([row.number for row in rows]).tolist()  # some files are all double-spaced
    header: list[Row] = []
    passed: list[Row] = []  # rows of data, below the header so far
    for i, row in enumerate(rows):
        after_gap = 0 < i < len(steps) and steps[i - 1] > steps[i]
        if header and row.number <= header[-1].number:
            continue
        if header and _named(header) >= full and (passed or not after_gap):
            break
        group = _with_continuation(rows[i:])
        if len(group) == 1 and 2 * row.filled <= typical and _named(group) < full:
            continue
        may_follow = after_gap or not passed
        if not header or (may_follow and _displaces(group, rows[i + 1 :], header, after_gap)):
            header = group
        elif _named(group) == full:
            break
        else:
            passed.append(row)
    header = header or rows[:1]
    at = rows.index(header[0])
    _question_header(header, rows[at + len(header) :], log)
    _question_titles(rows[:at], passed, rows[at:], log)
    return header


def _named(header: list[Row]) -> int:
    """How many columns the rows name. An index column often has no name, and counts."""
    columns = zip(*(row.cells for row in header), strict=True)
    return sum(any(cells) or i == 0 for i, cells in enumerate(columns))


def _displaces(lower: list[Row], below: list[Row], upper: list[Row], after_gap: bool) -> bool:
    """Whether the lower rows are the header, and the upper ones only a title."""
    like, more = _Likeness(lower[0], below), _named(lower) - _named(upper)
    if not below or (lower[0].has_figures and not (lower[0].counts_up or upper[0].has_figures)):
        return False
    if like.proven:
        return more > 0 or (more == 0 and after_gap and not like.recurring)
    as_r_writes = (
        not after_gap and 1 < upper[0].filled == upper[0].width == (lower[0].width or 0) - 1
    )
    return like.names and more > 0 and bool(like.new or not as_r_writes)


def _question_header(header: list[Row], below: list[Row], log: Log) -> None:
    """Refuse a header that looks like data, and warn of one that may be, or may go on."""
    row, like = header[0], _Likeness(header[0], below)
    mend = Message(
        "Pass ",
        Option("header_row", 0),
        " if there is no header, or ",
        Option("header_row", row.number),
        " if this is it.",
    )
    if len(header) > 1:
        if not any(_is_from_survey(row, lower) for lower in header[1:]):
            log.warnings.append(
                Message(
                    f"{header[1].label} was taken as part of the header. Pass ",
                    Option("header_row", [r.number for r in header]),
                    f" to join the names, or {row.number} if it is data.",
                )
            )
    elif like.data or (not row.counts_up and like.recurring == row.filled > 1):
        raise InputError(
            f"Row {row.number} looks like data, not column names: {format_list(row.cells)}. ", mend
        )
    elif _is_among(row, below) if row.counts_up and not like.unlike else not like.names:
        log.warnings.append(
            Message(f"{row.label} was taken as the header, but may be data. ", mend)
        )
    elif len(below) > 2 and _lacks_id(below[0], below[1:], 0) and row.cells[0]:
        second = _Likeness(below[0], below[1:])
        if second.names and second.new and not second.alike:
            log.warnings.append(
                Message(
                    f"{below[0].label} has no id, and was read as data. If it belongs to the header, "
                    "pass ",
                    Option("header_row", [row.number, below[0].number]),
                    ".",
                )
            )


def _question_titles(above: list[Row], passed: list[Row], table: list[Row], log: Log) -> None:
    """Warn of the rows above the header that cannot be told from the table."""
    header, proven = table[0], _Likeness(table[0], table[1:]).proven
    for row in above:
        like_data = 2 * row.filled > header.filled and _Likeness(row, table[1:]).data
        like_names = row.filled >= header.filled and not row.has_figures
        is_title = row.filled == 1 and (proven or header.filled > 1)
        if not is_title and (not proven or like_data or like_names or row in passed):
            log.warnings.append(
                Message(
                    f"The header is row {header.number}; what stands above it was skipped. "
                    f"{row.label} may belong to the table: if so, pass ",
                    Keyword("header_row"),
                    ".",
                )
            )
            return


def _is_among(row: Row, below: list[Row]) -> bool:
    """Whether each whole number of a row has others near it in its column."""
    return bool(row.cells[0]) and all(
        any(_WHOLE.fullmatch(r.cells[i]) and abs(int(r.cells[i]) - int(cell)) < 50 for r in below)
        for i, cell in enumerate(row.cells)
        if _WHOLE.fullmatch(cell)
    )


def _lacks_id(row: Row, below: list[Row], column: int) -> bool:
    return not row.cells[column] and all(other.cells[column] for other in below)


def _with_continuation(rows: list[Row]) -> list[Row]:
    """The first row, with those below it that would belong to it if it were the header."""
    for end in (3, 2):
        if len(rows) >= end and any(map(_IMPORT_ID.match, rows[end - 1].cells)):
            return rows[: end if 2 * rows[0].filled > rows[end - 1].filled else 1]
    if len(rows) < 2 or rows[0].filled < 2 or not _continues(rows[0], rows[1], rows[2:]):
        return rows[:1]
    # pandas gives the names of the index a row of their own, below those of the columns.
    only_in_gaps = len(rows) > 3 and not any(
        third and (first or second)
        for first, second, third in zip(*(row.cells for row in rows[:3]), strict=True)
    )
    return rows[: 3 if only_in_gaps else 2]


def _continues(upper: Row, lower: Row, below: list[Row]) -> bool:
    """Whether the lower row names the items of the upper's questions, or describes its names."""
    if lower.is_units or _DATE in upper.kinds:
        return False
    fillers = [i for i, cell in enumerate(lower.cells) if normalize_text(cell) in _FILLERS]
    if _is_from_survey(upper, lower):
        return not any(row.cells[i] == lower.cells[i] for row in below for i in fillers)
    if lower.number > upper.number + 1 or _Likeness(upper, below).data:
        return False
    like, pairs = _Likeness(lower, below), list(zip(upper.cells, lower.cells, strict=True))
    first = next(i for i, cell in enumerate(upper.cells) if cell)
    if upper.repeats or any(item and not name for name, item in pairs[first:]):
        # Group names over a row that names every column by itself are only titles.
        needs_upper = lower.repeats or any(name and not item for name, item in pairs)
        items = lower.filled > 1 and _lacks_id(lower, below, first) and not upper.repeats
        return needs_upper and bool(below) and (like.proven or items)
    describes = lower.filled == upper.filled and not (lower.repeats or like.alike or like.recurring)
    return describes and bool(below) and max(like.unlike, like.asking) > 1


def _is_from_survey(upper: Row, lower: Row) -> bool:
    """Whether a further row of names has the marks of SurveyMonkey or Qualtrics."""
    cells = list(map(normalize_text, lower.cells))
    fillers = _FILLERS & set(cells) and (not cells[0] or set(cells) <= _FILLERS)
    pairs = zip(map(normalize_text, upper.cells), cells, strict=True)
    spelt_out = any(" " in text and name == text.replace(" ", "") for name, text in pairs)
    return bool(fillers or spelt_out or any(map(_IMPORT_ID.match, lower.cells)))


def header_names(rows: list[Row], stated: bool) -> list[str]:
    """One name for each column. Rows that only describe the names count if they are ``stated``."""
    first, last = rows[0], rows[-1]
    same_columns = list(map(bool, first.cells)) == list(map(bool, last.cells))
    describes = same_columns and not first.repeats
    if len(rows) == 1 or any(map(_IMPORT_ID.match, last.cells)) or (describes and not stated):
        return list(first.cells)
    names, above = [], [""] * len(rows)
    for cells in zip(*(row.cells for row in rows), strict=True):
        # A question or group is written only over the first of its columns.
        top = next((i for i, cell in enumerate(cells) if cell), 0)
        above = [*above[:top], *cells[top:]]
        parts = [part for part in dict.fromkeys(above) if part]
        names.append(
            " - ".join(parts[:1] + [p for p in parts[1:] if normalize_text(p) not in _FILLERS])
        )
    return names
