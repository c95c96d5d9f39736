"""Cleaning, comparing and formatting the text of single cells and column names."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable
from typing import Any

import pandas as pd

from mprank._core.diagnostics import InputError, Option

SPREADSHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
# The default missing values. In text columns case matters: "Na" is an element and "Nan" a name.
MISSING = SPREADSHEET_ERRORS | {
    *("", "?", "-", "--", "---", "–", "—", ".", r"\N", "<NA>", "#N/A", "#NA", "NaT"),
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN"),
    *("NULL", "null", "Null", "(null)", "(blank)", "missing", "Missing", "MISSING"),
    "[not completed]",  # REDCap's timestamp of an unfinished survey
}
MISSING_IN_ANY_CASE = {spelling.casefold() for spelling in MISSING}
_INVISIBLE = dict.fromkeys(map(ord, "\x00\u200b\u200e\u200f\u2060\ufeff"))
_TYPOGRAPHIC = str.maketrans("‘’“”–—−", "''\"\"---")


def as_text(cell: object) -> str:
    """Convert a cell to text, without a trailing ".0" or midnight. Missing values give ""."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00")


def clean_text(cell: object) -> str:
    """Collapse whitespace, remove invisible characters, and compose accents (NFC)."""
    text = as_text(cell)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def normalize_text(cell: object) -> str:
    """Return a key for comparing text that ignores case, width and a final full stop."""
    text = unicodedata.normalize("NFKC", clean_text(cell)).translate(_TYPOGRAPHIC).casefold()
    return text.removesuffix(".") or text


def find_column(name: object, columns: Iterable[Any], argument: str) -> str:
    """Return the column with this name, or else the only one that matches it after normalising.

    ``argument`` is the option that gave the name, or a phrase such as "The ranker", for the error.
    """
    columns = list(columns)
    matches: list[Any] = [name]
    if name not in columns:
        matches = [column for column in columns if normalize_text(column) == normalize_text(name)]
    if len(matches) == 1:
        return matches[0]
    close = difflib.get_close_matches(str(name), map(str, columns), n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise InputError(
        Option(argument) if argument.isidentifier() else argument,
        f" names {name!r}, which is not a column. {hint}"
        f"The columns are {format_list(columns, 30)}.",
    )


def format_list(items: Iterable[object], most: int = 5) -> str:
    """Format the first items and the number of the others, for a message."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(format_cell(item) for item in items[:most]) + more


def format_cell(cell: object) -> str:
    """Quote and shorten a cell, for a message."""
    return repr(shorten(cell))


def shorten(cell: object) -> str:
    """Convert a cell to text of at most 60 characters."""
    text = as_text(cell)
    return text if len(text) <= 60 else text[:57] + "..."
