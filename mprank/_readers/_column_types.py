"""Inferring the type of each column of text, and converting it.

Arrow converts a long column of plain numbers or ISO times. Any other column is classified by its
unique cells. A *convention* is a decimal mark, or an order of day and month.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.text import clean_text, normalize_text
from mprank._readers._arrow_strings import to_numbers, to_times, trim_with_nulls
from mprank._readers._dates import DAY_FIRST, MONTH_FIRST, parse_date
from mprank._readers._factorized import FactorizedColumn, is_present
from mprank._readers._layout import Cell
from mprank._readers._messages import Keyword, Log, missing_advice
from mprank._readers._numbers import CURRENCY, DECIMAL_MARKS, Number, parse_number
from mprank._readers._options import ReadOptions

# Each parsed cell's value under every convention with which it is valid.
_Readings = Mapping[Cell, Mapping[str, float | datetime]]

_OPTION_FOR = {
    ".": Option("decimal", "."),
    ",": Option("decimal", ","),
    DAY_FIRST: Option("day_first", True),
    MONTH_FIRST: Option("day_first", False),
}
_MIN_ROWS_FOR_ARROW = 1000  # on fewer rows, Python is faster
_SAMPLE_SIZE = 200  # the cells of a long column that are searched for its decimal mark
_MAX_GRADES = 10  # a column with more unique numbers is not one of grades or codes
_CHOICE_LIST = re.compile("[0-9]{1,2}(?:,[1-9][0-9]?)*")


class _AmbiguousColumn(Exception):
    """The column is valid under two conventions, and another column may show which applies."""


@dataclass
class ColumnReader:
    """Converts the columns of one file, and records the conventions that they use."""

    cells: pd.DataFrame
    options: ReadOptions
    log: Log
    separator: str | None = None
    shown: set[str] = field(default_factory=set)  # the conventions found in this file
    expected: set[str] = field(default_factory=set)  # those of a related file, such as for training

    def read(self, names: Collection[str], text: Collection[str]) -> dict[str, pd.Series]:
        """Return the converted columns. Those in ``text`` stay as they are written."""
        columns = {}
        # Ambiguous columns are read in a second pass, when the others have shown the conventions.
        for is_last_pass in (False, True):
            for name in names:
                if name in columns:
                    continue
                if name in text:
                    missing = self.options.missing_in(name).spellings
                    columns[name] = FactorizedColumn(self.cells[name], missing).to_text()
                else:
                    with suppress(_AmbiguousColumn):
                        columns[name] = self._convert(name, is_last_pass)
        return columns

    def mask_missing(self, column: pd.Series) -> pd.Series:
        """Remove the user's declared missing values from a converted column."""
        missing = self.options.missing_in(str(column.name))

        def declared(values: Collection[object]) -> list[object]:
            return [value for value in values if normalize_text(value) in missing.spellings]

        if column.dtype == "category":
            levels = declared(column.cat.categories)
            return column.cat.remove_categories(levels) if levels else column
        if column.dtype.kind in "iuf" and missing.numbers:
            values = column.to_numpy(float, na_value=np.nan)
            return column.mask(np.isin(values, missing.numbers))
        if column.dtype.kind == "M" and missing.spellings:
            return column.mask(column.isin(declared(column.dropna().unique())))
        return column

    @cached_property
    def marks_in_first_rows(self) -> set[str]:
        """The decimal marks in the first rows of all columns, including those not asked for."""
        marks: set[str] = set()
        for _, column in self.cells.head(1000).items():
            cells = [clean_text(cell) for cell in column.unique()[:20] if is_present(cell)]
            numbers = list(filter(None, map(parse_number, cells)))
            if len(numbers) == len(cells) and not _may_be_choice_lists(cells):
                marks.update(_unambiguous_marks(numbers))
        return marks

    def _convert(self, name: str, is_last_pass: bool) -> pd.Series:
        cells = self.cells[name]
        missing = self.options.missing_in(name).spellings
        values = self._convert_with_arrow(cells, missing)
        if values is None:
            converter = _Converter(self, FactorizedColumn(cells, missing), is_last_pass)
            values = converter.convert()
            # The messages of a pass that raised _AmbiguousColumn are discarded.
            self.log.notes += converter.log.notes
            self.log.warnings += converter.log.warnings
        return self.mask_missing(pd.Series(values, cells.index, name=name, copy=False))

    def _convert_with_arrow(
        self, cells: pd.Series, missing: Collection[str]
    ) -> NDArray[np.generic] | None:
        """Convert a long column of plain numbers or ISO times. Return None for any other."""
        if len(cells) < _MIN_ROWS_FOR_ARROW or pd.api.types.infer_dtype(cells) != "string":
            return None
        strings = trim_with_nulls(cells, missing)
        # The first cells determine a pattern, which every cell must then match.
        sample = strings.drop_null()[:_SAMPLE_SIZE].to_pylist()
        numbers = list(filter(None, map(parse_number, sample)))
        if not numbers:
            return to_times(strings) if sample and parse_date(sample[0]) else None
        mark = next(iter(_unambiguous_marks(numbers)), None)
        if _may_be_choice_lists(sample) or (mark and self.options.decimal not in (None, mark)):
            return None
        values = to_numbers(strings, mark)
        if mark and values is not None:
            self.shown.add(mark)
        return values


@dataclass
class _Converter:
    """Converts one column by classifying its unique cells."""

    reader: ColumnReader
    column: FactorizedColumn
    is_last_pass: bool
    log: Log = field(default_factory=Log)

    def convert(self) -> pd.Series:
        """Return the converted column, or raise _AmbiguousColumn before the last pass."""
        column = self.column
        if column.is_mostly_words():  # avoids parsing every id or comment
            return column.to_standardised_text(self.log)
        present = column.present
        if present and all(str(cell).casefold() in ("true", "false") for cell in present):
            flags = column.map({cell: str(cell).casefold() == "true" for cell in present}, object)
            return flags.astype("boolean" if flags.isna().any() else bool)
        if present and all(isinstance(cell, timedelta) for cell in present):
            return column.map({cell: cell for cell in present}, "timedelta64[us]")
        if self._holds_codes() or self._holds_choice_lists():
            return column.to_text(missing=column.counts.keys() - present)
        for conversion in (self._to_numbers, self._to_dates):
            converted = conversion()
            if converted is not None:
                column.warn_of_spreadsheet_errors(self.log)
                return converted
        return column.to_standardised_text(self.log)

    def _holds_codes(self) -> bool:
        """Whether the cells are digits that conversion to a number would change, as in 00123."""
        cells = self.column.present
        if not all(isinstance(c, str) and re.fullmatch("[0-9]+|-[0-9]{19,}", c) for c in cells):
            return False
        if not any(len(text) > 15 or (text[0] == "0" and text != "0") for text in map(str, cells)):
            return False
        self.log.notes.append(
            f"Column {self.column.name!r} is text, since its digits have leading zeros or are too "
            "many for a number."
        )
        return True

    def _holds_choice_lists(self) -> bool:
        """Whether cells such as 1,2 list ticked boxes, and are not numbers with decimal commas."""
        column, reader = self.column, self.reader
        texts = list(map(clean_text, column.present))
        if reader.options.decimal == "," or not _may_be_choice_lists(texts):
            return False
        lists = {text: list(map(int, text.split(","))) for text in texts if "," in text}
        are_increasing = all(choices == sorted(set(choices)) for choices in lists.values())
        has_long_list = any(len(choices) > 2 for choices in lists.values())
        # Some respondents tick only one box. Semicolons and spaces go with decimal commas.
        is_plausible = len(lists) < len(texts) and reader.separator not in (";", " ")
        marks = reader.marks_in_first_rows or reader.expected & set(DECIMAL_MARKS)
        uses_points = marks == {"."}

        example = column.describe(next(iter(lists)))
        start = f"Column {column.name!r} has {example}, which was read as"
        if has_long_list or (uses_points and (are_increasing or is_plausible)):
            message = f"{start} text: a list of choices. If it is a number, write it with a point."
            if are_increasing and (has_long_list or is_plausible):
                self.log.notes.append(message)
            else:
                self.log.add_warning(message)
            return True
        if uses_points or (are_increasing and is_plausible and marks != {","}):
            self.log.add_warning(
                f"{start} a number. Pass ",
                Option("text", [column.name]),
                " if it lists choices, or ",
                Option("decimal", ","),
                " if it does not.",
            )
        return False

    def _to_numbers(self) -> pd.Series | None:
        column = self.column
        numbers = {cell: number for cell in column.present if (number := parse_number(cell))}
        unit, readings = _select_common_unit(numbers, column.counts)
        if unit and len(readings) < len(numbers) <= _MAX_GRADES:
            return None  # labels such as "1 star" and "2 stars"
        all_infinite = all(math.isinf(by_mark.get(".", 0)) for by_mark in readings.values())
        if all_infinite and len(readings) < len(column.present):
            return None  # among other words, INF is a code
        if not self._unparsed_are_missing(readings, "numbers"):
            return None
        mark = self._find_convention(readings, DECIMAL_MARKS, self.reader.options.decimal)
        if unit:
            how = "as fractions, 50% as 0.5" if unit == "%" else f"without its unit {unit!r}"
            self.log.notes.append(f"Column {column.name!r} was read {how}.")
        values = {cell: by_mark[mark] for cell, by_mark in readings.items()}
        fits_int64 = all(
            isinstance(value, int) and abs(value) < 2**63
            for value in map(values.get, column.uniques)
        )
        return column.map(values, np.int64 if fits_int64 else float)

    def _to_dates(self) -> pd.Series | None:
        column = self.column
        stated = {None: None, True: DAY_FIRST, False: MONTH_FIRST}[self.reader.options.day_first]
        readings = {cell: dates for cell in column.present if (dates := parse_date(cell, stated))}
        if not self._unparsed_are_missing(readings, "dates"):
            return None
        order = self._find_convention(readings, (DAY_FIRST, MONTH_FIRST), stated)
        values = {cell: by_order[order] for cell, by_order in readings.items()}
        return column.map(values, "datetime64[us]")

    def _unparsed_are_missing(self, parsed: Collection[Cell], kind: str) -> bool:
        """Return True if all other cells mean missing, and False if the column is text.

        Raise if the column has only a few words, since they are probably mistakes.
        """
        column = self.column
        words = [cell for cell in column.present if cell not in parsed]
        if not words:
            return True
        if not parsed:
            return False
        if all(re.fullmatch(r"\.[a-z]", str(word)) for word in words):
            return True  # Stata's missing values, .a to .z
        only_none = all(normalize_text(word) == "none" for word in words)
        if only_none and not all(re.fullmatch("[0-9]|10", clean_text(cell)) for cell in parsed):
            return True  # Python's None; among small whole numbers, "none" may be a grade

        n_word_rows = sum(column.counts[cell] for cell in words)
        n_parsed_rows = sum(column.counts[cell] for cell in parsed)
        few_unique_words = len(words) <= 3 and len(parsed) > _MAX_GRADES
        is_varied_text = len(words) > 1 and not few_unique_words
        if n_word_rows > n_parsed_rows and (is_varied_text or len(parsed) == 1):
            return False

        problem = f"Column {column.name!r} holds {kind}, but {column.describe(words[0])} is not one"
        if n_word_rows > 1:
            problem += f" ({n_word_rows:,} such cells in all)"
        advice: list[str | Option] = [
            "pass ",
            missing_advice(column.name, words[0]),
            " if it means no value, or ",
            Option("text", [column.name]),
            " if the column is text",
        ]
        if not only_none and (few_unique_words or n_word_rows <= max(1, n_parsed_rows / 10)):
            if column.uniques[0] == words[0]:
                advice += [", or ", Keyword("header_row"), " if this row belongs to the header"]
            raise InputError(f"{problem}. Correct the cell, or ", *advice, ".")
        self.log.add_warning(f"{problem}, so it was read as text. To settle it, ", *advice, ".")
        return False

    def _find_convention(
        self, readings: _Readings, candidates: tuple[str, str], stated: str | None
    ) -> str:
        """Return the convention under which all cells are valid."""
        column = self.column
        invalid = {
            convention: [cell for cell in readings if convention not in readings[cell]]
            for convention in candidates
        }
        valid = [convention for convention in candidates if not invalid[convention]]
        if stated is not None and stated not in valid:
            example = column.describe(invalid[stated][0])
            raise InputError(
                f"Column {column.name!r} has {example}, which does not fit ",
                _OPTION_FOR[stated],
                ". Correct the cell or the argument.",
            )
        if not valid:
            first, second = (column.describe(cells[0]) for cells in invalid.values())
            raise InputError(
                f"Column {column.name!r} mixes two ways of writing: {first} and {second}. "
                "Write all its cells in one way, or pass ",
                Option("text", [column.name]),
                ".",
            )
        if len(valid) == 1:
            self.reader.shown.add(valid[0])
            return valid[0]
        if stated is not None:
            return stated
        ambiguous = [cell for cell, values in readings.items() if len(set(values.values())) > 1]
        if not ambiguous:
            return valid[0]
        if not self.is_last_pass:
            raise _AmbiguousColumn
        return self._resolve_ambiguity(ambiguous, readings[ambiguous[0]])

    def _resolve_ambiguity(
        self, cells: list[Cell], candidates: Mapping[str, float | datetime]
    ) -> str:
        """Follow the other columns, then a related file, then the separator. Otherwise raise."""
        column, reader = self.column, self.reader
        shown = reader.shown.intersection(candidates)
        if len(shown) == 1:
            return shown.pop()
        only_points = "." in candidates and not any("," in str(cell) for cell in cells)
        # A 950 beside a 1.200 suggests that the point separates thousands.
        has_hundreds = any(re.fullmatch("[0-9]{2,3}", str(cell)) for cell in column.counts)
        if only_points and reader.separator == "," and not has_hundreds:
            return "."  # ordinary CSV, rounded to three decimals

        first, second = (
            Message(f"{clean_text(value)} (", _OPTION_FOR[convention], ")")
            for convention, value in candidates.items()
        )
        start = f"Column {column.name!r} is ambiguous: {column.describe(cells[0])} may be "
        problem = Message(start, first, " or ", second, ".")
        likely = reader.expected.intersection(candidates)
        point_is_usual = reader.separator == "," or (only_points and reader.separator == "\t")
        if not likely and point_is_usual and "." in candidates:
            likely = {"."}
        if len(likely) != 1:
            raise InputError(problem, " Pass the one that is right.")
        convention = likely.pop()
        self.log.add_warning(problem, " It was read with ", _OPTION_FOR[convention], ".")
        return convention


def _unambiguous_marks(numbers: list[Number]) -> list[str]:
    """The decimal marks of those numbers that are valid with only one."""
    return [mark for number in numbers if len(number.values) == 1 for mark in number.values]


def _may_be_choice_lists(cells: list[str]) -> bool:
    """Whether the cells have the form of ticked boxes, as in 2,10."""
    return all(map(_CHOICE_LIST.fullmatch, cells)) and any("," in cell for cell in cells)


def _select_common_unit(
    numbers: dict[Cell, Number], counts: Counter[Cell]
) -> tuple[str, dict[Cell, dict[str, float]]]:
    """Return the most frequent unit, and the values of the cells that have it."""
    rows_by_unit: Counter[str] = Counter()
    for cell, number in numbers.items():
        rows_by_unit[number.unit] += counts[cell]
    units = [unit for unit in rows_by_unit if unit]
    if len(units) == 1 and re.fullmatch(CURRENCY, units[0]):  # some cells may omit a currency
        return units[0], {cell: number.values for cell, number in numbers.items()}
    unit = max(rows_by_unit, key=rows_by_unit.__getitem__, default="")
    return unit, {cell: number.values for cell, number in numbers.items() if number.unit == unit}
