"""Reading one's own table, as people really save it."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.text import find_column, format_list
from mprank._readers._arff import parse_arff
from mprank._readers._columns import ColumnReader
from mprank._readers._content import (
    EVERY_COLUMN,
    Log,
    ReadOptions,
    decode,
    error_context,
    existing,
    read_bytes,
)
from mprank._readers._dataframe import read_dataframe
from mprank._readers._delimited import split_cells
from mprank._readers._layout import column_names, lay_out
from mprank._readers._parquet import parquet_cells
from mprank._readers._survey import survey_cells
from mprank._readers._workbook import sheet_cells

_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_LABELLED = {"SPSS": rb"\$FL[23]@", "Stata": rb"<stata_dta>|[f-s][\x00-\x02]\x01\x00"}
_ARFF = re.compile(r"(?:\s|%[^\r\n]*+)*+@(relation|attribute)\s", re.I)
_OTHER_FORMATS = {
    rb"%PDF": "a PDF",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf": "an archive other than gzip, bzip2 or xz",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON",
}
_ORDER_LOST = "was saved as ordered categories, but the Parquet file does not hold their order"


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header_row: int | Sequence[int] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Collection[Any] | Mapping[str, Any] = (),
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, ods, Parquet, SPSS, Stata or ARFF file, compressed or not.

    The format, encoding, separator, header and way of writing numbers and dates are found from
    the content. The other arguments are for a file that leaves one of them open: the error then
    names the argument. A choice that deserves a look, such as leaving out a row of totals, comes
    with a warning.

    Parameters
    ----------
    path : str or path
        A local file of at most 500 MB, packed or unpacked, and 100 million cells.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    header_row : int or list of int, optional
        The row of the column names, counted from 1 as a spreadsheet does; 0 if there is none.
        Several rows, as in ``[1, 2]``, are joined into one name for each column.
    separator : str, optional
        The character between cells, or "tab".
    encoding : str, optional
        By default UTF-8, UTF-16 and UTF-32 are detected. Other text is read as Windows-1252,
        with a warning.
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February.
    missing : list or dict of lists, optional
        Further values that mean missing. A list holds for every column, and a dict such as
        ``{"health": [9]}`` for the columns that it names; its key ``"*"`` stands for every column.
        A number matches however it is written. In SPSS and Stata, give the code or the label.
    text : list of str, optional
        Columns to keep as they are written, apart from stray spaces. In SPSS and Stata they keep
        labels such as "Refused", which are otherwise missing.

    Returns
    -------
    DataFrame
        Columns of numbers, dates, durations, flags or text. The labelled answers of SPSS and Stata
        are Categoricals, ordered by code unless the variable is nominal or its labels are in
        alphabetical order. ARFF's nominal columns are unordered Categoricals.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ImportError
        For SPSS, Stata, xls, xlsb or ods without the extra ``mprank[files]``.
    ValueError
        If the file is ambiguous, damaged, without rows or too large, or if a column of numbers
        has a stray word.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from mprank.datasets import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "claims.csv")
    ...     _ = path.write_text("Claims\\n\\nid;cost;risk\\n007;1.250,5;none\\n008;n/a;high\\n")
    ...     read_table(path)
        id    cost  risk
    0  007  1250.5  none
    1  008     NaN  high
    """
    options = ReadOptions(sheet, header_row, separator, encoding, decimal, day_first, missing, text)
    source = Source(existing(path), options)
    source.check_missing()
    table = source.columns(list(source.cells), options.text)
    source.log.warn(source.path)
    table.index = pd.RangeIndex(len(table))
    return table


class Source:
    """An opened file: its cells as they are written, and its columns as they are understood.

    The index of ``cells`` holds the row numbers that messages use.
    """

    def __init__(
        self,
        data: str | os.PathLike[str] | pd.DataFrame,
        options: ReadOptions,
        name: str = "the table",
    ) -> None:
        self.is_dataframe = isinstance(data, pd.DataFrame)
        self.path = Path(name) if self.is_dataframe else existing(data)
        self.log = Log()
        self._unordered: dict[str, str] = {}  # why a column's categories have no order
        self._no_answers: dict[str, list[str]] = {}  # the labelled codes that were made missing
        self._is_arff = False  # which declares its text, as other formats do only their numbers
        self._separator: str | None = None
        with self.error_context():
            self.cells = self._copy(data, options) if self.is_dataframe else self._open(options)
            if len(self.cells) == 0:
                raise ValueError("There are no rows of data below the column names.")
        self.reader = ColumnReader(self.cells, options, self.log, self._separator)

    def error_context(self) -> AbstractContextManager[None]:
        """Name this file in any error about its content."""
        return error_context(self.path)

    def columns(self, names: Collection[str], text: Collection[str] = ()) -> pd.DataFrame:
        """Return these columns as numbers, dates, flags or text; ``text`` forces the last."""
        with self.error_context():
            text = {find_column(name, self.cells, "text") for name in text}
            stored = {n for n in names if self._is_arff or _is_typed(self.cells[n])} - text
            columns = self.reader.read([name for name in names if name not in stored], text)
        for name in (name for name in names if name in stored):
            column = self.cells[name]
            column = column.astype(float) if _is_boxed_number(column) else column.infer_objects()
            columns[name] = self.reader.without_missing(column)
            if self._unordered.get(name) == _ORDER_LOST:
                self.log.warnings.append(
                    Message(
                        f"Column {name!r} {_ORDER_LOST}. To use it as grades, give ",
                        Option("classes"),
                        "; or save its categories as text, with dictionary encoding.",
                    )
                )
        self._report_no_answers(names)
        return pd.DataFrame({name: columns[name] for name in names}, self.cells.index, copy=False)

    def check_missing(self) -> None:
        """Refuse a name in ``missing`` that is not a column."""
        with self.error_context():
            for name in self.reader.options.missing:
                if name != EVERY_COLUMN:
                    find_column(name, self.cells, "missing")

    def check_order(self, name: str) -> None:
        """Refuse to take the order of grades from a column for which the file gives none."""
        if name in self._unordered:
            raise InputError(
                f"Column {name!r} {self._unordered[name]}, so the order of "
                f"{format_list(self.cells[name].dropna().unique(), 12)} is not known. To use it as "
                "grades, give ",
                Option("classes"),
                ", lowest first.",
            )

    def _report_no_answers(self, names: Collection[str]) -> None:
        """Write one warning for all these columns, since a survey may have hundreds."""
        found = [name for name in names if name in self._no_answers]
        if not found:
            return
        examples = [
            f"{format_list(self._no_answers[name])} in column {name!r}" for name in found[:5]
        ]
        if len(found) > 5:
            examples.append(f"and such codes in {len(found) - 5:,} more columns")
        self.log.warnings.append(
            Message(
                f"Codes for no answer were read as missing: {'; '.join(examples)}. "
                "To keep a column's labels as they are, pass ",
                Option("text", [found[0]]),
                ".",
            )
        )
        for name in found:
            del self._no_answers[name]

    def _copy(self, table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
        if options.sheet is not None:
            raise InputError(Option("sheet", options.sheet), " was given, but this is no workbook.")
        cells = read_dataframe(table)
        cells.columns = column_names(list(cells.columns), self.log)
        cells.index = pd.RangeIndex(1, len(cells) + 1)
        return cells

    def _open(self, options: ReadOptions) -> pd.DataFrame:
        content = read_bytes(self.path)
        for signature, what in _OTHER_FORMATS.items():
            if re.match(signature, content[:1000]):
                raise ValueError(f"This is {what}. Save the table as CSV or xlsx.")
        if _WORKBOOK.match(content):
            grid = sheet_cells(content, options.sheet, self.log)
            return lay_out(grid, options.header_row, self.log)
        if options.sheet is not None:
            raise InputError(Option("sheet", options.sheet), " was given, but this is no workbook.")
        if content.startswith(b"PAR1") and b"\x00" in content:
            table, lost = parquet_cells(content)
            self._unordered = dict.fromkeys(lost, _ORDER_LOST)
            return self._typed(table, "A Parquet file.")
        for maker, signature in _LABELLED.items():
            if re.match(signature, content):
                survey = survey_cells(content, maker, options, self.log)
                table, self._unordered, self._no_answers = survey
                return self._typed(table, f"A file of {maker}.")
        text = decode(content, options.encoding, self.log)
        del content  # a large file should not be in memory three times
        if ".arff" in self.path.name.lower()[-9:] or _ARFF.match(text):
            self._is_arff = True
            return self._typed(parse_arff(text), "An ARFF file.")
        content = text.encode()  # Arrow parses UTF-8
        del text
        grid, self._separator = split_cells(content, options.separator, self.log)
        return lay_out(grid, options.header_row, self.log)

    def _typed(self, table: pd.DataFrame, note: str) -> pd.DataFrame:
        self.log.notes.append(note)
        table.columns = column_names(list(table.columns), self.log)
        table.index = pd.RangeIndex(1, len(table) + 1)
        return table


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind in "iufbmM" or column.dtype == "category" or _is_boxed_number(column)


def _is_boxed_number(column: pd.Series) -> bool:
    """Parquet's decimals, and integers with gaps, which ``cells`` keeps to the last digit."""
    return column.dtype == object and pd.api.types.infer_dtype(column) in ("decimal", "integer")
