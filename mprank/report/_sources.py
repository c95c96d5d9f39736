"""Opening the tables of a report, and naming the table that a message is about."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

import pandas as pd

from mprank._core.diagnostics import InputError, Message, Option, message_of
from mprank._core.tables import as_pandas
from mprank._readers import ReadOptions, Source

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_DATAFRAME_NAMES = {"path": "the table", "rank": "the table to rank", "test": "the test table"}
_PER_FILE_OPTIONS = ("sheet", "header_row", "separator", "encoding")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_source(table: Table, options: ReadOptions, parameter: str) -> Source:
    """Open the file or DataFrame that was given as "path", "rank" or "test"."""
    table = as_pandas(table)
    if not isinstance(table, str | os.PathLike | pd.DataFrame):
        raise ValueError(f"{parameter} must be a file or a DataFrame; got {type(table).__name__}.")
    return Source(table, options, _DATAFRAME_NAMES[parameter])


def is_workbook(table: Table) -> bool:
    """Whether this is the path of a spreadsheet workbook."""
    is_path = isinstance(table, str | os.PathLike)
    return is_path and os.fspath(table).lower().endswith(_WORKBOOK_SUFFIXES)


def read_column(source: Source, name: str, as_text: bool = False) -> pd.Series:
    """One column, either typed or as it is written."""
    return source.columns([name], [name] if as_text else [])[name]


def source_warnings(source: Source, parameter: str = "path") -> list[Message]:
    """The warnings about one table, each starting with the table's name."""
    prefix = f"{source.path.name}: "
    return [Message(prefix, _with_prefix(text, parameter)) for text in source.log.warnings]


@contextmanager
def options_of(parameter: str) -> Iterator[None]:
    """Make errors name this table's own options, such as ``rank_sheet`` for ``sheet``."""
    try:
        yield
    except InputError as error:
        raise InputError(_with_prefix(error.message, parameter)) from None


def _with_prefix(text: str, parameter: str) -> Message:
    parts = []
    for part in message_of(text).parts:
        if parameter != "path" and isinstance(part, Option) and part.name in _PER_FILE_OPTIONS:
            part = replace(part, name=f"{parameter}_{part.name}")
        parts.append(part)
    return Message(*parts)
