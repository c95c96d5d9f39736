"""A column as its distinct cells, and as text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mprank._core.diagnostics import Message, Option
from mprank._core.text import MISSING, SPREADSHEET_ERRORS, format_cell, format_list, normalize_text
from mprank._readers._cells import MAY_BE_VALUE, Cell, Number, is_value, parse_number
from mprank._readers._content import Log
from mprank._readers._strings import folded, is_in, tidied


class Column:
    """The distinct cells of a column, tidied, and where they stand. A stated gap becomes ""."""

    def __init__(self, cells: pd.Series, missing: Collection[str] = ()) -> None:
        self.name, self.rows = str(cells.name), cells.index
        self._codes, self._found = pd.factorize(cells, use_na_sentinel=False)
        self._texts = tidied(self._found, missing)  # in Arrow, since ids are too many for Python

    @cached_property
    def distinct(self) -> list[Cell]:
        """Text, or what a spreadsheet stored."""
        pairs = zip(self._found.tolist(), self._texts.to_pylist(), strict=True)
        return [c if text and isinstance(c, float | timedelta) else text for c, text in pairs]

    @cached_property
    def counts(self) -> Counter[Cell]:
        """How often each cell that is not empty occurs."""
        return _added(self.distinct, np.bincount(self._codes), {""})

    @cached_property
    def known(self) -> list[Cell]:
        """The cells that are no gaps among numbers or dates."""
        return list(filter(is_value, self.counts))

    @cached_property
    def numbers(self) -> dict[Cell, Number]:
        return {cell: number for cell in self.known if (number := parse_number(cell))}

    def is_mostly_words(self) -> bool:
        """Whether different words far outnumber the cells that could be numbers or dates."""
        may_be_value = np.asarray(pc.match_substring_regex(self._texts, MAY_BE_VALUE))
        n_words = np.count_nonzero(~may_be_value)
        # The margin allows for spellings of a missing value, which also count as words here.
        return bool(n_words > np.count_nonzero(may_be_value[self._codes]) + 100)

    def place(self, cell: Cell) -> str:
        """A cell and the first row that has it, for a message."""
        row = self.rows[np.argmax(self._codes == self.distinct.index(cell))]
        return f"{format_cell(cell)} in row {row}"

    def fill(self, values: dict[Any, Any], dtype: Any) -> pd.Series:
        """The column with each cell's value; a cell that has none is missing."""
        gap = np.nan if dtype in (float, object) else None
        filled = np.array([values.get(cell, gap) for cell in self.distinct], dtype=dtype)
        return pd.Series(filled[self._codes], self.rows, copy=False)

    def text(self, gaps: Collection[Any] = (), texts: Any = None) -> pd.Series:
        """The column as it is written, or with other ``texts`` for its distinct cells."""
        texts = self._texts if texts is None else texts
        at = np.where(np.asarray(is_in(texts, {"", *gaps})), -1, np.arange(len(texts)))
        if at.max() < 0:
            return pd.Series(np.nan, self.rows)
        return pd.Series(texts.to_pandas().array.take(at[self._codes], allow_fill=True), self.rows)

    def words(self, log: Log) -> pd.Series:
        """The column as text, with the usual gaps missing and one spelling for each word."""
        self.warn_of_errors(log)
        gaps = MISSING - ({"-", "--", "---"} if self._among({"+"}) else set())
        if usual := self._among(gaps - {""}):
            log.notes.append(f"In column {self.name!r}, {format_list(usual)} was read as missing.")
        used = ~np.asarray(is_in(self._texts, gaps))
        counts = np.bincount(self._codes)[used]
        if len(counts) > max(50, counts.sum() / 2):
            return self.text(gaps)  # among ids, letter case may be all that differs
        texts = self._texts.filter(used)
        if len(folded(texts).unique()) == len(texts.unique()):
            return self.text(gaps)
        changes = _respell(_added(texts.to_pylist(), counts))
        old, new = next(iter(changes.items()))
        log.warnings.append(
            Message(
                f"Column {self.name!r} spells a value in several ways: {format_cell(old)} was read as "
                f"{format_cell(new)} ({len(changes):,} spelling(s) changed). Pass ",
                Option("text", [self.name]),
                " to keep them apart.",
            )
        )
        return self.text(gaps, pa.array([changes.get(t, t) for t in self._texts.to_pylist()]))

    def warn_of_errors(self, log: Log) -> None:
        """Name the first #DIV/0! or the like."""
        if errors := self._among(SPREADSHEET_ERRORS):
            log.warnings.append(
                f"Column {self.name!r} has a spreadsheet error, {self.place(errors[0])}. "
                "Such cells were taken as missing."
            )

    def _among(self, words: Collection[str]) -> list[str]:
        return [cell for cell in self._signs if cell in words]

    @cached_property
    def _signs(self) -> list[str]:
        return self._texts.filter(is_in(self._texts, {*MISSING, "+"})).unique().to_pylist()


def _added(cells: list[Any], counts: Any, without: Collection[str] = ()) -> Counter[Any]:
    """Cells that were distinct may be the same once they are tidy."""
    total: Counter[Any] = Counter()
    for cell, count in zip(cells, counts.tolist(), strict=True):
        if cell not in without:
            total[cell] += count
    return total


def _respell(counts: Counter[str]) -> dict[str, str]:
    """Map each spelling that should change to the one that is kept."""
    words: defaultdict[str, Counter[str]] = defaultdict(Counter)
    styles: Counter[str] = Counter()
    for spelling, count in counts.items():
        words[normalize_text(spelling)][spelling] = count
        styles[_style(spelling)] += count
    usual = next((style for style, n in styles.items() if 2 * n > styles.total()), "lower")
    changes: dict[str, str] = {}
    for ways in words.values():
        # A clear favourite wins; else the column's own style, so that all its words match.
        merit = {
            s: (n >= 0.8 * ways.total(), _style(s) == usual, n, -len(s), -len(s.encode()))
            for s, n in sorted(ways.items())
        }
        kept = max(merit, key=merit.__getitem__)
        changes |= {spelling: kept for spelling in ways if spelling != kept}
    return changes


def _style(text: str) -> str:
    return "lower" if text.islower() else "upper" if text.isupper() else "mixed"
