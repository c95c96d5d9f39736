"""A column stored as its unique cells, so that each is parsed once, and its conversion to text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import timedelta
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from mprank._core.diagnostics import Option
from mprank._core.text import (
    MISSING,
    MISSING_IN_ANY_CASE,
    SPREADSHEET_ERRORS,
    clean_text,
    format_cell,
    format_list,
    normalize_text,
)
from mprank._readers._arrow_strings import clean, is_in, normalize
from mprank._readers._layout import Cell
from mprank._readers._messages import Log
from mprank._readers._numbers import CURRENCY

_T = TypeVar("_T")

# Matches every finite number and every date, and few ids. The syntax is that of Arrow (RE2).
_MAY_BE_NUMBER_OR_DATE = (
    rf"(?i)^(\PL*({CURRENCY})|[a-z]{{3,9}}\.? )?[^\pL\pN]*\pN+(e\d+)?(\pL+\pN*)?([^\pL\pN]|$)"
)


def is_present(cell: object) -> bool:
    """Whether a cell in a column of numbers or dates is not a missing value."""
    return clean_text(cell).casefold() not in MISSING_IN_ANY_CASE


class FactorizedColumn:
    """The cleaned unique cells of a column, and each row's position among them.

    Cells whose normalised form is in ``missing`` become empty.
    """

    def __init__(self, cells: pd.Series, missing: Collection[str] = ()) -> None:
        self.name = str(cells.name)
        self._index = cells.index
        self._codes, self._raw_uniques = pd.factorize(cells, use_na_sentinel=False)
        self._texts = clean(self._raw_uniques, missing)  # in Arrow, since there may be many ids

    @cached_property
    def uniques(self) -> list[Cell]:
        """The unique cells as text, except for a spreadsheet's floats and durations."""
        pairs = zip(self._raw_uniques.tolist(), self._texts.to_pylist(), strict=True)
        return [raw if text and isinstance(raw, float | timedelta) else text for raw, text in pairs]

    @cached_property
    def counts(self) -> Counter[Cell]:
        """The number of rows with each non-empty cell."""
        counts = _sum_counts(self.uniques, np.bincount(self._codes))
        del counts[""]
        return counts

    @cached_property
    def present(self) -> list[Cell]:
        """The unique cells that would not be missing in a column of numbers or dates."""
        return list(filter(is_present, self.counts))

    def is_mostly_words(self) -> bool:
        """Whether unique words far outnumber the rows that could be numbers or dates."""
        may_parse = np.asarray(pc.match_substring_regex(self._texts, _MAY_BE_NUMBER_OR_DATE))
        n_words = np.count_nonzero(~may_parse)
        # The margin allows for spellings of a missing value, which also count as words here.
        return bool(n_words > np.count_nonzero(may_parse[self._codes]) + 100)

    def describe(self, cell: Cell) -> str:
        """A cell and the first row that has it, for a message."""
        row = self._index[np.argmax(self._codes == self.uniques.index(cell))]
        return f"{format_cell(cell)} in row {row}"

    def map(self, values: Mapping[Cell, object], dtype: DTypeLike) -> pd.Series:
        """Replace each cell by its value. Cells that are not in ``values`` become missing."""
        default = np.nan if dtype in (float, object) else None
        mapped = np.array([values.get(cell, default) for cell in self.uniques], dtype=dtype)
        return pd.Series(mapped[self._codes], self._index, copy=False)

    def to_text(self, missing: Collection[Cell] = ()) -> pd.Series:
        """Return the column as it is written. Empty cells and those in ``missing`` become NaN."""
        return self._expand(self._texts, missing)

    def to_standardised_text(self, log: Log) -> pd.Series:
        """Return the column as text, with the default missing values and one spelling a word."""
        self.warn_of_spreadsheet_errors(log)
        missing = MISSING
        if "+" in self._markers:  # then dashes are values, as in the grades -, + and ++
            missing = MISSING - {"-", "--", "---"}
        found = [cell for cell in self._markers if cell and cell in missing]
        if found:
            log.notes.append(f"In column {self.name!r}, {format_list(found)} was read as missing.")

        changes = self._spelling_changes(missing)
        if not changes:
            return self.to_text(missing)
        old, new = next(iter(changes.items()))
        log.add_warning(
            f"Column {self.name!r} spells a value in several ways: {format_cell(old)} was read as "
            f"{format_cell(new)} ({len(changes):,} spelling(s) changed). Pass ",
            Option("text", [self.name]),
            " to keep them apart.",
        )
        texts = pa.array([changes.get(text, text) for text in self._texts.to_pylist()])
        return self._expand(texts, missing)

    def warn_of_spreadsheet_errors(self, log: Log) -> None:
        """Warn about the first error such as #DIV/0!."""
        errors = [cell for cell in self._markers if cell in SPREADSHEET_ERRORS]
        if errors:
            log.add_warning(
                f"Column {self.name!r} has a spreadsheet error, {self.describe(errors[0])}. "
                "Such cells were taken as missing."
            )

    @cached_property
    def _markers(self) -> list[str]:
        """The default missing values that occur in the column, and "+" if it occurs."""
        return self._texts.filter(is_in(self._texts, {*MISSING, "+"})).unique().to_pylist()

    def _spelling_changes(self, missing: Collection[str]) -> dict[str, str]:
        is_value = ~is_in(self._texts, missing)
        counts = np.bincount(self._codes)[is_value]
        if len(counts) > max(50, counts.sum() / 2):
            return {}  # probably ids, which may differ only in letter case
        texts = self._texts.filter(is_value)
        if len(normalize(texts).unique()) == len(texts.unique()):
            return {}
        return _choose_spellings(_sum_counts(texts.to_pylist(), counts))

    def _expand(self, texts: pa.Array, missing: Collection[Cell]) -> pd.Series:
        """Build the full column from one text for each unique cell."""
        is_missing = is_in(texts, {"", *map(str, missing)})
        if is_missing.all():
            return pd.Series(np.nan, self._index)
        positions = np.where(is_missing, -1, np.arange(len(texts)))
        values = texts.to_pandas().array.take(positions[self._codes], allow_fill=True)
        return pd.Series(values, self._index)


def _sum_counts(cells: list[_T], counts: NDArray[np.intp]) -> Counter[_T]:
    """Add up the counts of cells that have become equal through cleaning."""
    total: Counter[_T] = Counter()
    for cell, count in zip(cells, counts.tolist(), strict=True):
        total[cell] += count
    return total


def _choose_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each variant spelling to the preferred spelling of the same word."""
    variants_by_word: defaultdict[str, Counter[str]] = defaultdict(Counter)
    cases: Counter[str] = Counter()
    for spelling, count in counts.items():
        variants_by_word[normalize_text(spelling)][spelling] = count
        cases[_letter_case(spelling)] += count
    usual_case = next((case for case, n in cases.items() if 2 * n > cases.total()), "lower")

    changes: dict[str, str] = {}
    for variants in variants_by_word.values():
        preferred = _preferred_spelling(variants, usual_case)
        changes |= {spelling: preferred for spelling in variants if spelling != preferred}
    return changes


def _preferred_spelling(variants: Counter[str], usual_case: str) -> str:
    """Prefer a dominant spelling, then the column's usual case, then frequency, then brevity."""

    def priority(spelling: str) -> tuple[bool, bool, int, int, int]:
        count = variants[spelling]
        is_dominant = count >= 0.8 * variants.total()
        has_usual_case = _letter_case(spelling) == usual_case
        return is_dominant, has_usual_case, count, -len(spelling), -len(spelling.encode())

    return max(sorted(variants), key=priority)


def _letter_case(text: str) -> str:
    if text.islower():
        return "lower"
    return "upper" if text.isupper() else "mixed"
