"""Single cells: their tidy form, and the spellings that mean the same or mean nothing."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable
from typing import Any

import pandas as pd

from mprank._core.diagnostics import InputError, Option

SPREADSHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
# Letter case matters among text, where "Na" is an element and "Nan" a name.
MISSING = SPREADSHEET_ERRORS | {
    *("", "?", "-", "--", "---", "–", "—", ".", r"\N", "<NA>", "#N/A", "#NA", "NaT"),
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN"),
    *("NULL", "null", "Null", "(null)", "(blank)", "missing", "Missing", "MISSING"),
    "[not completed]",  # REDCap's, in place of the time of a survey
}
MISSING_IN_ANY_CASE = {spelling.casefold() for spelling in MISSING}
_INVISIBLE = dict.fromkeys(map(ord, "\x00\u200b\u200e\u200f\u2060\ufeff"))
_TYPOGRAPHIC = str.maketrans("‘’“”–—−", "''\"\"---")


def as_text(cell: Any) -> str:
    """A cell of any type as a person would write it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00")


def clean_text(cell: Any) -> str:
    """Drop stray and invisible spaces, and store accents in one way."""
    text = as_text(cell)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def normalize_text(cell: Any) -> str:
    """What the spellings of one word share, whatever their case, width or closing full stop."""
    text = unicodedata.normalize("NFKC", clean_text(cell)).translate(_TYPOGRAPHIC).casefold()
    return text.removesuffix(".") or text


def find_column(name: Any, columns: Iterable[Any], argument: str) -> str:
    """The column that a user means, whatever the letter case."""
    columns = list(columns)
    found = (
        [name]
        if name in columns
        else [c for c in columns if normalize_text(c) == normalize_text(name)]
    )
    if len(found) == 1:
        return found[0]
    close = difflib.get_close_matches(str(name), map(str, columns), n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise InputError(
        Option(argument) if argument.isidentifier() else argument,
        f" names {name!r}, which is not a column. {hint}"
        f"The columns are {format_list(columns, 30)}.",
    )


def format_list(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, for a message."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(format_cell(item) for item in items[:most]) + more


def format_cell(cell: Any) -> str:
    """A cell in quotes, cut to a length that suits a message."""
    return repr(shorten(cell))


def shorten(cell: Any) -> str:
    """A cell as text of at most 60 characters."""
    text = as_text(cell)
    return text if len(text) <= 60 else text[:57] + "..."
