"""Writing CSV files and workbooks in which a user's text cannot become a formula."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Collection
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from mprank._core.files import write_atomically
from mprank._core.text import MISSING, as_text, clean_text
from mprank._readers import parse_number

_FORMULA = re.compile(r"[\t\r]|[\s\x00\u200b\ufeff]*[-=+@＝＋－＠]")
# A spreadsheet may split at any of these separators, or be told to split at spaces too.
_NEEDS_QUOTES = re.compile(r'[,;|"\t\r\n]| [-=+@]')
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_ISO_DATE = re.compile(r"(19|[2-9]\d)\d\d-\d\d-\d\d( \d\d:\d\d:\d\d)?")
# What XML cannot hold, and text that Excel would take for the escape of such a character.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MAX_DIGITS = 15  # that a spreadsheet keeps
_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT_LENGTH = 1_048_575, 16_384, 32_767


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the cells as they are, with an apostrophe before text that would start a formula."""
    header = [_quote(_guard(name)) for name in table]
    columns = [map(_quote, _guarded_cells(column)) for _, column in table.items()]
    text = "".join(",".join(row) + "\r\n" for row in [header, *zip(*columns, strict=True)])
    byte_order_mark = "" if text.isascii() else "\ufeff"  # without it Excel does not assume UTF-8
    write_atomically(path, byte_order_mark + text)


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _guard(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def _guarded_cells(column: pd.Series) -> list[str]:
    cells = [as_text(cell) for cell in column.array]
    if column.dtype.kind in "iuf" or not any(map(_FORMULA.match, cells)):
        return cells
    distinct = set(cells)
    plain_numbers = set(filter(_PLAIN_NUMBER.fullmatch, distinct))  # these need no slow parsing
    others = {cell for cell in distinct - plain_numbers if clean_text(cell) not in MISSING}
    numbers = plain_numbers | set(filter(_is_number, others))
    n_known = len(plain_numbers) + len(others)
    # In a column of numbers, -3 is a number and a lone dash a missing value. Among text, both
    # are text.
    harmless = numbers | MISSING if 2 * len(numbers) >= n_known else set()
    return [cell if cell in harmless else _guard(cell) for cell in cells]


def _is_number(cell: str) -> bool:
    is_phone_number = re.match(r"\+(?![0-9.,]+$)", cell)
    return parse_number(clean_text(cell)) is not None and not is_phone_number


def fits_workbook(table: pd.DataFrame) -> bool:
    """Whether a sheet can hold the whole table."""
    if len(table) > _MAX_ROWS or table.shape[1] > _MAX_COLUMNS:
        return False
    texts = (column for _, column in table.items() if column.dtype.kind not in "iufbmM")
    return all(len(as_text(cell)) <= _MAX_TEXT_LENGTH for column in texts for cell in column)


def write_workbook(table: pd.DataFrame, path: Path, text_columns: Collection[str]) -> None:
    """Write one sheet with a frozen header.

    A column of text becomes numbers or dates only if that changes none of its cells, and never if
    it is one of ``text_columns``.
    """
    if not fits_workbook(table):
        raise ValueError(
            f"A workbook holds at most {_MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns and "
            f"{_MAX_TEXT_LENGTH:,} characters in a cell. Write a CSV file instead."
        )
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("ranked")
    sheet.freeze_panes = "A2"
    columns = []
    for number, (name, column) in enumerate(table.items(), 1):
        values = column.tolist() if name in text_columns else _restore_types(column.tolist())
        columns.append(values)
        width = max(len(as_text(value)) for value in [name, *values[:100]])
        sheet.column_dimensions[get_column_letter(number)].width = min(width + 2, 50)
    header = [_text_cell(sheet, name) for name in table]
    for cell in header:
        cell.font = Font(bold=True)
    sheet.append(header)
    for row in zip(*columns, strict=True):
        sheet.append([_workbook_value(sheet, value) for value in row])
    buffer = io.BytesIO()
    workbook.save(buffer)
    write_atomically(path, buffer.getvalue())


def _restore_types(cells: list[object]) -> list[object]:
    """Convert text to numbers or dates, if all of it is written in the standard way."""
    texts = {cell for cell in cells if isinstance(cell, str) and cell not in MISSING}
    values: dict[object, object] = {}
    if all(_PLAIN_NUMBER.fullmatch(text) and len(text) <= _MAX_DIGITS for text in texts):
        values = {text: float(text) for text in texts}
    elif all(_ISO_DATE.fullmatch(text) for text in texts):
        try:
            values = {text: _parse_iso(text) for text in texts}
        except ValueError:  # such as 2024-13-45
            return cells
    return [values.get(cell, cell) for cell in cells]


def _parse_iso(text: str) -> date:
    return datetime.fromisoformat(text) if " " in text else date.fromisoformat(text)


def _workbook_value(sheet: Worksheet, value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if not as_text(value):
        return None
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, int) and abs(value) < 10**_MAX_DIGITS:
        return value
    if isinstance(value, date) and value.year >= 1900 and getattr(value, "tzinfo", None) is None:
        return value
    return _text_cell(sheet, as_text(value))


def _text_cell(sheet: Worksheet, text: str) -> Cell:
    cell = WriteOnlyCell(sheet, _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text))
    cell.data_type = "s"  # openpyxl would take "=1+1" for a formula, and "#N/A" for an error
    if _FORMULA.match(text) or text[:1].isdigit():
        cell.quotePrefix = True  # so that it stays text when it is edited
    return cell
