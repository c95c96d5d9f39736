"""Deciding what each column holds.

A column is judged by its distinct cells. Where those are many numbers or times, it is judged by one
cell of each shape, and Arrow converts the rest.
"""

import math
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import cpu_count

from mprank._core.text import fold, quoted, tidy
from mprank.datasets import _bulk
from mprank.datasets._cells import (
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
from mprank.datasets._content import Log, Options
from mprank.datasets._distinct import Column

MARKS, ORDERS = (".", ","), (DAY_FIRST, MONTH_FIRST)
_SETTLED_BY = {
    ".": "decimal='.'",
    ",": "decimal=','",
    DAY_FIRST: "day_first=True",
    MONTH_FIRST: "day_first=False",
}
_LONG, _MOST_THREADS = 20_000, 6  # the rows from which threads pay; each holds a column more
_MANY = 10  # with more different numbers than this, a column is no list of grades or codes


class _Ambiguous(ValueError):
    """A column that can be read in two ways, unless another column settles it."""


@dataclass
class ColumnReader:
    """Reads the columns of one file, and remembers the conventions that they show."""

    cells: pd.DataFrame
    options: Options
    log: Log
    separator: str | None = None
    shown: set[str] = field(default_factory=set)  # decimal marks and date orders
    expected: set[str] = field(default_factory=set)  # those of a related file

    def read(self, names: Collection[str], text: Collection[str]) -> dict[str, pd.Series]:
        """Return the typed columns; those in ``text`` stay as they are written."""
        gaps = self.options.missing_words
        columns = {name: Column(self.cells[name], gaps).text() for name in names if name in text}
        for last_try in (False, True):
            left = [_Attempt(self, self.cells[n], last_try) for n in names if n not in columns]
            for attempt, values in zip(left, self._side_by_side(left), strict=True):
                if values is not None:
                    columns[attempt.cells.name] = values
                    self.log.notes += attempt.log.notes
                    self.log.doubts += attempt.log.doubts
        return columns

    def _side_by_side(self, attempts: list["_Attempt"]) -> list[pd.Series | None]:
        """Arrow lets other threads run. The longest column goes first, so that none ends late."""
        if len(self.cells) < _LONG:
            return [attempt.read() for attempt in attempts]
        with ThreadPoolExecutor(min(_MOST_THREADS, cpu_count())) as pool:
            longest = sorted(attempts, key=lambda attempt: -attempt.cells.nbytes)
            started = {attempt: pool.submit(attempt.read) for attempt in longest}
            return [started[attempt].result() for attempt in attempts]

    def without_missing(self, column: pd.Series) -> pd.Series:
        """Take the values that the user calls missing out of numbers or categories."""
        if column.dtype == "category":
            gaps = [c for c in column.cat.categories if fold(c) in self.options.missing_words]
            return column.cat.remove_categories(gaps) if gaps else column
        if column.dtype.kind in "iuf" and self.options.missing_numbers:
            values = column.to_numpy(float, na_value=np.nan)
            return column.mask(np.isin(values, self.options.missing_numbers))
        return column

    @cached_property
    def marks_at_top(self) -> set[str]:
        """The decimal marks at the top of the file, whichever columns are asked for."""
        marks = set()
        for _, column in self.cells.head(1000).items():
            cells = [tidy(cell) for cell in column.unique()[:20] if is_value(cell)]
            numbers = [] if lists_choices(cells) else list(map(parse_number, cells))
            if all(numbers):
                marks |= {mark for n in numbers if n and len(n.values) == 1 for mark in n.values}
        return marks


class _Attempt:
    """The reading of one column. It has a log of its own, since others are read meanwhile."""

    def __init__(self, file: ColumnReader, cells: pd.Series, last_try: bool) -> None:
        self.file, self.cells, self.last_try = file, cells, last_try
        self.options, self.log = file.options, Log()

    def read(self) -> pd.Series | None:
        """The typed column, or None if it must wait for what the other columns show."""
        with suppress(_Ambiguous):
            return self.file.without_missing(self._read(self.cells))
        return None

    def _column(self, cells: pd.Series, ids: bool = False) -> Column:
        return Column(cells, self.options.missing_words, ids)

    def _read(self, cells: pd.Series) -> pd.Series:
        drawn, are_ids = _bulk.varied_sample(cells)
        if sample := list(filter(is_value, drawn)):
            if sum(bool(parse_number(c) or parse_date(c, None)) for c in sample) < len(sample) / 10:
                return self._column(cells, are_ids).words(self.log)
            with suppress(pa.ArrowInvalid):
                values = None if lists_choices(sample) else self._by_shape(cells)
                if values is not None:
                    return pd.Series(values, cells.index, copy=False)
        column = self._column(cells)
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

    def _by_shape(self, cells: pd.Series) -> Any:
        """The values of a column of many numbers or times, or None if it needs a closer look."""
        missing = {*self.options.missing, *self.options.missing_words}
        strings, examples = _bulk.shapes(cells, missing)
        column = Column(examples)
        written = list(map(tidy, column.counts))
        if self._are_codes(column) and column.known == written:
            codes = pd.Series(pd.arrays.ArrowExtensionArray(strings))
            return self._column(codes, ids=True).text().array
        unit, readings = with_one_unit(column.numbers, column.counts)
        if len(readings) == len(written) and unit.lower() != "e":
            mark = self._mark(column, readings, unit)
            whole = all(isinstance(ways[mark], int) for ways in readings.values())
            values = _bulk.numbers(strings, examples, unit, mark, whole)
            return None if np.isinf(values).any() else values
        if not all(parse_date(cell, None) for cell in written):
            return None
        if re.match(r"\d{4}-\d\d-\d\d", written[0]):
            return _bulk.iso_times(strings, written[0])
        days, clock = _bulk.days_and_clock(strings, written[0])
        column = Column(pd.Series(days, cells.index, name=cells.name))  # days repeat; times do not
        dates = self._dates(column, or_words=False)
        return None if dates is None else dates + clock

    def _are_codes(self, column: Column) -> bool:
        if found := are_codes(column.known):
            self.log.notes.append(
                f"Column {column.name!r} is text, since its digits have leading zeros or are too "
                "many for a number."
            )
        return found

    def _are_choices(self, column: Column) -> bool:
        """Whether 1,2 lists the boxes that were ticked, and is no number with a decimal comma."""
        texts = list(map(tidy, column.known))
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
            (self.log.notes if sure else self.log.doubts).append(said)
        elif marks == {"."} or (rising and likely and marks != {","}):
            self.log.doubts.append(
                f"{found} a number. Pass text=[{column.name!r}] if it lists choices, or "
                "decimal=',' if it does not."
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
        mark = self._mark(column, readings, unit)
        values = {cell: ways[mark] for cell, ways in readings.items()}
        whole = all(isinstance(v, int) and abs(v) < 2**63 for v in map(values.get, column.distinct))
        return column.fill(values, np.int64 if whole else float)

    def _mark(self, column: Column, readings: Readings, unit: str) -> str:
        mark = self._settle(column, readings, MARKS, self.options.decimal)
        if unit:
            scale = "as fractions, 50% as 0.5" if unit == "%" else f"without its unit {unit!r}"
            self.log.notes.append(f"Column {column.name!r} was read {scale}.")
        return mark

    def _dates(self, column: Column, or_words: bool = True) -> pd.Series | None:
        stated = {None: None, True: DAY_FIRST, False: MONTH_FIRST}[self.options.day_first]
        readings = {cell: dates for cell in column.known if (dates := parse_date(cell, stated))}
        if not or_words and len(readings) < len(column.counts):
            return None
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
        only_none = all(fold(word) == "none" for word in words)
        if only_none and not all(re.fullmatch("[0-9]|10", tidy(cell)) for cell in read):
            return True  # Python's missing value; among small whole numbers it may be a grade
        n_words, n_read = (sum(column.counts[cell] for cell in part) for part in (words, read))
        few_words = len(words) <= 3 and len(read) > _MANY
        if n_words > n_read and not few_words and len(words) > 1:
            return False
        if n_words > n_read and len(read) == 1:
            return False
        found = f"Column {column.name!r} holds {kind}, but {column.place(words[0])} is not one"
        found += f" ({n_words:,} such cells in all)" if n_words > 1 else ""
        mend = (
            f"pass missing=[{quoted(words[0])}] if it means no value, or "
            f"text=[{column.name!r}] if the column is text"
        )
        if not only_none and (few_words or n_words <= max(1, n_read / 10)):
            if column.distinct.index(words[0]) == 0:
                mend += ", or header_row= if this row belongs to the header"
            raise ValueError(f"{found}. Correct the cell, or {mend}.")
        self.log.doubts.append(f"{found}, so it was read as text. To settle it, {mend}.")
        return False

    def _settle(
        self, column: Column, readings: Readings, both: tuple[str, str], stated: str | None
    ) -> str:
        """The one convention that fits all the cells."""
        misfits = {way: [cell for cell in readings if way not in readings[cell]] for way in both}
        fitting = [way for way in both if not misfits[way]]
        if stated is not None and stated not in fitting:
            raise ValueError(
                f"Column {column.name!r} has {column.place(misfits[stated][0])}, which does not "
                f"fit {_SETTLED_BY[stated]}. Correct the cell or the argument."
            )
        if not fitting:
            first, second = (column.place(misfits[way][0]) for way in both)
            raise ValueError(
                f"Column {column.name!r} mixes two ways of writing: {first} and {second}. "
                f"Write all its cells in one way, or pass text=[{column.name!r}]."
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
        options = " or ".join(f"{tidy(value)} ({_SETTLED_BY[way]})" for way, value in ways.items())
        doubt = f"Column {column.name!r} is ambiguous: {column.place(unclear[0])} may be {options}."
        usual = self.file.separator == "," or (points and self.file.separator == "\t")
        likely = self.file.expected & set(ways) or ({"."} if usual else set())
        if len(likely := likely & set(ways)) != 1:
            raise ValueError(f"{doubt} Pass the one that is right.")
        way = likely.pop()
        self.log.doubts.append(f"{doubt} It was read with {_SETTLED_BY[way]}.")
        return way
