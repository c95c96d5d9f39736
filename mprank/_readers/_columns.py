"""Deciding what each column holds.

Arrow converts a column of plain numbers or ISO times. Any other is judged by its distinct cells.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.text import clean_text, normalize_text
from mprank._readers import _strings
from mprank._readers._cells import (
    DAY_FIRST,
    MONTH_FIRST,
    Cell,
    Readings,
    are_codes,
    is_value,
    lists_choices,
    parse_date,
    parse_number,
    with_one_unit,
)
from mprank._readers._content import Keyword, Log, ReadOptions, missing_advice
from mprank._readers._distinct import Column

MARKS, ORDERS = (".", ","), (DAY_FIRST, MONTH_FIRST)
_SETTLED_BY = {
    ".": Option("decimal", "."),
    ",": Option("decimal", ","),
    DAY_FIRST: Option("day_first", True),
    MONTH_FIRST: Option("day_first", False),
}
_LONG = 1000  # rows from which Arrow is faster than Python
_FIRST = 200  # cells that are searched for the decimal mark of a long column
_MANY = 10  # with more different numbers than this, a column is no list of grades or codes


class _Ambiguous(ValueError):
    """A column that can be read in two ways, unless another column settles it."""


@dataclass
class ColumnReader:
    """Reads the columns of one file, and remembers the conventions that they show."""

    cells: pd.DataFrame
    options: ReadOptions
    log: Log
    separator: str | None = None
    shown: set[str] = field(default_factory=set)  # decimal marks and date orders
    expected: set[str] = field(default_factory=set)  # those of a related file

    def read(self, names: Collection[str], text: Collection[str]) -> dict[str, pd.Series]:
        """Return the typed columns; those in ``text`` stay as they are written."""
        columns = {}
        # An ambiguous column is read again once the others have shown the file's conventions.
        for last_try in (False, True):
            for name in names:
                if name not in columns:
                    attempt = _Attempt(self, self.cells[name], last_try)
                    with suppress(_Ambiguous):
                        columns[name] = attempt.text() if name in text else attempt.read()
        return columns

    def without_missing(self, column: pd.Series) -> pd.Series:
        """Take the values that the user calls missing out of a typed column."""
        missing = self.options.missing_in(str(column.name))
        if column.dtype == "category":
            gaps = [
                level for level in column.cat.categories if normalize_text(level) in missing.words
            ]
            return column.cat.remove_categories(gaps) if gaps else column
        if column.dtype.kind in "iuf" and missing.numbers:
            values = column.to_numpy(float, na_value=np.nan)
            return column.mask(np.isin(values, missing.numbers))
        if column.dtype.kind == "M" and missing.words:
            gaps = [
                date for date in column.dropna().unique() if normalize_text(date) in missing.words
            ]
            return column.mask(column.isin(gaps))
        return column

    @cached_property
    def marks_at_top(self) -> set[str]:
        """The decimal marks at the top of the file, whichever columns are asked for."""
        marks = set()
        for _, column in self.cells.head(1000).items():
            cells = [clean_text(cell) for cell in column.unique()[:20] if is_value(cell)]
            numbers = [] if lists_choices(cells) else list(map(parse_number, cells))
            if all(numbers):
                marks |= {mark for n in numbers if n and len(n.values) == 1 for mark in n.values}
        return marks


class _Attempt:
    """One attempt to read a column. Its messages are kept only if it succeeds."""

    def __init__(self, file: ColumnReader, cells: pd.Series, last_try: bool) -> None:
        self.file, self.cells, self.last_try = file, cells, last_try
        self.options, self.log = file.options, Log()
        self.missing = file.options.missing_in(str(cells.name)).words

    def text(self) -> pd.Series:
        """Return the column as it is written."""
        return Column(self.cells, self.missing).text()

    def read(self) -> pd.Series:
        """Return the typed column, or raise _Ambiguous if it must wait for the other columns."""
        values = self._read_plain()
        if values is None:
            values = self._read_distinct(Column(self.cells, self.missing))
        self.file.log.notes += self.log.notes
        self.file.log.warnings += self.log.warnings
        column = pd.Series(values, self.cells.index, name=self.cells.name, copy=False)
        return self.file.without_missing(column)

    def _read_plain(self) -> Any:
        """Convert a long column of plain numbers or ISO times, and return None for any other."""
        if len(self.cells) < _LONG or pd.api.types.infer_dtype(self.cells) != "string":
            return None
        strings = _strings.with_nulls(self.cells, self.missing)
        # The first cells choose a pattern, which every cell must then match.
        first = strings.drop_null()[:_FIRST].to_pylist()
        numbers = list(filter(None, map(parse_number, first)))
        if not numbers:
            return _strings.iso_times(strings) if first and parse_date(first[0], None) else None
        mark = next((way for n in numbers if len(n.values) == 1 for way in n.values), None)
        if lists_choices(first) or (mark and self.options.decimal not in (None, mark)):
            return None
        values = _strings.plain_numbers(strings, mark)
        if mark and values is not None:
            self.file.shown.add(mark)
        return values

    def _read_distinct(self, column: Column) -> pd.Series:
        if column.is_mostly_words():  # saves parsing each id or comment
            return column.words(self.log)
        known = column.known
        if known and all(str(cell).casefold() in ("true", "false") for cell in known):
            values = column.fill({cell: str(cell).casefold() == "true" for cell in known}, object)
            return values.astype("boolean" if values.isna().any() else bool)
        if known and all(isinstance(cell, timedelta) for cell in known):
            return column.fill({cell: cell for cell in known}, "timedelta64[us]")
        if self._are_codes(column) or self._are_choices(column):
            return column.text(gaps=column.counts.keys() - known)
        if (typed := self._numbers(column)) is None:
            typed = self._dates(column)
        if typed is None:
            return column.words(self.log)
        column.warn_of_errors(self.log)
        return typed

    def _are_codes(self, column: Column) -> bool:
        if found := are_codes(column.known):
            self.log.notes.append(
                f"Column {column.name!r} is text, since its digits have leading zeros or are too "
                "many for a number."
            )
        return found

    def _are_choices(self, column: Column) -> bool:
        """Whether 1,2 lists the boxes that were ticked, and is no number with a decimal comma."""
        texts = list(map(clean_text, column.known))
        if self.options.decimal == "," or not lists_choices(texts):
            return False
        lists = {text: list(map(int, text.split(","))) for text in texts if "," in text}
        rising = all(ticks == sorted(set(ticks)) for ticks in lists.values())
        # Hardly everyone ticks two boxes, and these separators go with decimal commas.
        likely = len(lists) < len(texts) and self.file.separator not in (";", " ")
        marks = self.file.marks_at_top or self.file.expected & set(MARKS)
        most = max(map(len, lists.values()))
        is_text = most > 2 or (marks == {"."} and (rising or likely))
        found = f"Column {column.name!r} has {column.place(next(iter(lists)))}, which was read as"
        if is_text:
            said = f"{found} text: a list of choices. If it is a number, write it with a point."
            sure = rising and (most > 2 or likely)
            (self.log.notes if sure else self.log.warnings).append(said)
        elif marks == {"."} or (rising and likely and marks != {","}):
            self.log.warnings.append(
                Message(
                    f"{found} a number. Pass ",
                    Option("text", [column.name]),
                    " if it lists choices, or ",
                    Option("decimal", ","),
                    " if it does not.",
                )
            )
        return is_text

    def _numbers(self, column: Column) -> pd.Series | None:
        unit, readings = with_one_unit(column.numbers, column.counts)
        if unit and len(readings) < len(column.numbers) <= _MANY:
            return None  # labels such as "1 star" and "2 stars"
        infinite = all(math.isinf(ways.get(".", 0)) for ways in readings.values())
        if infinite and len(readings) < len(column.known):
            return None  # INF is also a code
        if not self._may_skip_words(column, readings, "numbers"):
            return None
        mark = self._settle(column, readings, MARKS, self.options.decimal)
        if unit:
            scale = "as fractions, 50% as 0.5" if unit == "%" else f"without its unit {unit!r}"
            self.log.notes.append(f"Column {column.name!r} was read {scale}.")
        values = {cell: ways[mark] for cell, ways in readings.items()}
        whole = all(isinstance(v, int) and abs(v) < 2**63 for v in map(values.get, column.distinct))
        return column.fill(values, np.int64 if whole else float)

    def _dates(self, column: Column) -> pd.Series | None:
        stated = {None: None, True: DAY_FIRST, False: MONTH_FIRST}[self.options.day_first]
        readings = {cell: dates for cell in column.known if (dates := parse_date(cell, stated))}
        if not self._may_skip_words(column, readings, "dates"):
            return None
        order = self._settle(column, readings, ORDERS, stated)
        return column.fill({cell: ways[order] for cell, ways in readings.items()}, "datetime64[us]")

    def _may_skip_words(self, column: Column, read: Readings, kind: str) -> bool:
        """True if the other cells are missing, False for a text column; a stray word is refused."""
        words = [cell for cell in column.known if cell not in read]
        if words and not read:
            return False
        if all(re.fullmatch(r"\.[a-z]", str(word)) for word in words):
            return True  # none, or Stata's kinds of missing value
        only_none = all(normalize_text(word) == "none" for word in words)
        if only_none and not all(re.fullmatch("[0-9]|10", clean_text(cell)) for cell in read):
            return True  # Python's missing value; among small whole numbers it may be a grade
        n_words, n_read = (sum(column.counts[cell] for cell in part) for part in (words, read))
        few_words = len(words) <= 3 and len(read) > _MANY
        if n_words > n_read and not few_words and len(words) > 1:
            return False
        if n_words > n_read and len(read) == 1:
            return False
        found = f"Column {column.name!r} holds {kind}, but {column.place(words[0])} is not one"
        found += f" ({n_words:,} such cells in all)" if n_words > 1 else ""
        advice = Message(
            "pass ",
            missing_advice(column.name, words[0]),
            " if it means no value, or ",
            Option("text", [column.name]),
            " if the column is text",
        )
        if not only_none and (few_words or n_words <= max(1, n_read / 10)):
            if column.distinct.index(words[0]) == 0:
                advice = Message(
                    advice, ", or ", Keyword("header_row"), " if this row belongs to the header"
                )
            raise InputError(f"{found}. Correct the cell, or ", advice, ".")
        self.log.warnings.append(
            Message(f"{found}, so it was read as text. To settle it, ", advice, ".")
        )
        return False

    def _settle(
        self, column: Column, readings: Readings, both: tuple[str, str], stated: str | None
    ) -> str:
        """The one convention that fits all the cells."""
        misfits = {way: [cell for cell in readings if way not in readings[cell]] for way in both}
        fitting = [way for way in both if not misfits[way]]
        if stated is not None and stated not in fitting:
            raise InputError(
                f"Column {column.name!r} has {column.place(misfits[stated][0])}, which does not "
                "fit ",
                _SETTLED_BY[stated],
                ". Correct the cell or the argument.",
            )
        if not fitting:
            first, second = (column.place(misfits[way][0]) for way in both)
            raise InputError(
                f"Column {column.name!r} mixes two ways of writing: {first} and {second}. "
                "Write all its cells in one way, or pass ",
                Option("text", [column.name]),
                ".",
            )
        way = stated or fitting[0]
        if len(fitting) == 1:
            self.file.shown.add(way)
        elif stated is None:
            unclear = [cell for cell, ways in readings.items() if len(set(ways.values())) > 1]
            if unclear and not self.last_try:
                raise _Ambiguous
            if unclear:
                way = self._decide(column, unclear, readings[unclear[0]])
        return way

    def _decide(self, column: Column, unclear: list[Cell], ways: dict[str, Any]) -> str:
        """Follow the file's other columns, then what its kind implies; else ask."""
        if len(shown := self.file.shown & set(ways)) == 1:
            return shown.pop()
        points = "." in ways and not any("," in str(cell) for cell in unclear)
        # A 950 beside a 1.200 suggests that the point separates thousands.
        hundreds = any(re.fullmatch("[0-9]{2,3}", str(cell)) for cell in column.counts)
        if points and self.file.separator == "," and not hundreds:
            return "."  # plain CSV, rounded to three places
        options = [
            Message(f"{clean_text(value)} (", _SETTLED_BY[way], ")") for way, value in ways.items()
        ]
        doubt = Message(
            f"Column {column.name!r} is ambiguous: {column.place(unclear[0])} may be ",
            options[0],
            " or ",
            options[1],
            ".",
        )
        usual = self.file.separator == "," or (points and self.file.separator == "\t")
        likely = self.file.expected & set(ways) or ({"."} if usual else set())
        if len(likely := likely & set(ways)) != 1:
            raise InputError(doubt, " Pass the one that is right.")
        way = likely.pop()
        self.log.warnings.append(Message(doubt, " It was read with ", _SETTLED_BY[way], "."))
        return way
