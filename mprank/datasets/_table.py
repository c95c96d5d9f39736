"""Reading one's own table, as people really save it."""

import os
import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager

import pandas as pd
import pyarrow.compute as pc

from mprank._core.text import find_column
from mprank.datasets._arff import parse_arff
from mprank.datasets._bulk import system_memory
from mprank.datasets._columns import ColumnReader
from mprank.datasets._content import Log, Options, as_utf8, blame, existing, read_bytes
from mprank.datasets._delimited import split_cells
from mprank.datasets._layout import column_names, lay_out
from mprank.datasets._stored import labelled_cells, parquet_cells
from mprank.datasets._workbook import sheet_cells

_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_LABELLED = {"SPSS": rb"\$FL[23]@", "Stata": rb"<stata_dta>|[f-s][\x00-\x02]\x01\x00"}
_ARFF = re.compile(rb"(?:\s|%[^\r\n]*+)*+@(relation|attribute)\s", re.I)
_OTHER_FORMATS = {
    rb"%PDF": "a PDF",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf": "an archive other than gzip, bzip2 or xz",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON",
}
# Another alphabet, or UTF-8 with a broken byte, as Windows-1252 shows it. No Western word is so.
_GARBLED = r"[\xa1-\xff]{5}|\xc3[\xa1-\xbf]|\xe2\x80|\A\xef\xbb\xbf"


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header_row: int | Sequence[int] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Collection[str] = (),
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, xls, ods, Parquet, SPSS, Stata or ARFF file, packed or not.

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
        Needed for text that is not UTF-8, UTF-16, UTF-32 or Windows-1252.
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February.
    missing : list of str, optional
        Further spellings of a missing value. A number matches however it is written.
    text : list of str, optional
        Columns to keep as they are written, apart from stray spaces.

    Returns
    -------
    DataFrame
        Columns of numbers, dates, durations, flags or text. The labelled answers of SPSS and Stata
        are ordered Categoricals, and ARFF's nominal columns unordered ones.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ImportError
        For SPSS, Stata, xls or ods without the extra ``mprank[files]``.
    ValueError
        If the file is ambiguous, damaged, without rows or too large, or if a column of numbers
        has a stray word.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "claims.csv")
    ...     _ = path.write_text("Claims\\n\\nid;cost;risk\\n007;1.250,5;none\\n008;n/a;high\\n")
    ...     read_table(path)
        id    cost  risk
    0  007  1250.5  none
    1  008     NaN  high
    """
    options = Options(sheet, header_row, separator, encoding, decimal, day_first, missing, text)
    source = Source(path, options)
    table = source.columns(list(source.cells), options.text)
    for doubt in source.log.doubts:
        warnings.warn(f"{source.path.name}: {doubt}", stacklevel=2)
    table.index = pd.RangeIndex(len(table))
    return table


class Source:
    """An opened file: its cells as they are written, and its columns as they are understood.

    The index of ``cells`` holds the row numbers that messages use.
    """

    def __init__(self, path: str | os.PathLike[str], options: Options) -> None:
        self.path, self.log = existing(path), Log()
        self._order_lost: set[str] = set()
        self._is_arff = False  # which declares its text, as other formats do only their numbers
        self._separator: str | None = None
        with self.blame(), system_memory():
            self.cells = self._open(options)
            if len(self.cells) == 0:
                raise ValueError("There are no rows of data below the column names.")
        self.reader = ColumnReader(self.cells, options, self.log, self._separator)

    def blame(self) -> AbstractContextManager[None]:
        """Name this file in any error about its content."""
        return blame(self.path)

    def columns(self, names: Collection[str], text: Collection[str] = ()) -> pd.DataFrame:
        """Return these columns as numbers, dates, flags or text; ``text`` forces the last."""
        with self.blame(), system_memory():
            text = {find_column(name, self.cells, "text") for name in text}
            stored = {n for n in names if self._is_arff or _is_typed(self.cells[n])} - text
            columns = self.reader.read([name for name in names if name not in stored], text)
        for name in (name for name in names if name in stored):
            column = self.cells[name]
            column = column.astype(float) if _is_boxed_number(column) else column.infer_objects()
            columns[name] = self.reader.without_missing(column)
            if name in self._order_lost:
                self.log.doubts.append(_order_lost(name))
        return pd.DataFrame({name: columns[name] for name in names}, self.cells.index, copy=False)

    def check_order(self, name: str) -> None:
        """Refuse to take grades in their own order from a column whose order the file has lost."""
        if name in self._order_lost:
            raise ValueError(_order_lost(name))

    def _open(self, options: Options) -> pd.DataFrame:
        content = read_bytes(self.path)
        for signature, what in _OTHER_FORMATS.items():
            if re.match(signature, content[:1000]):
                raise ValueError(f"This is {what}. Save the table as CSV or xlsx.")
        if _WORKBOOK.match(content):
            grid = sheet_cells(content, options.sheet, self.log)
            return lay_out(grid, options.header_row, self.log)
        if options.sheet is not None:
            raise ValueError(f"sheet={options.sheet!r} was given, but this is no workbook.")
        if content.startswith(b"PAR1") and b"\x00" in content:
            table, self._order_lost = parquet_cells(content)
            return self._typed(table, "A Parquet file.")
        for maker, signature in _LABELLED.items():
            if re.match(signature, content):
                table = labelled_cells(content, maker, options, self.log)
                return self._typed(table, f"A file of {maker}.")
        text, encoding = as_utf8(content, options.encoding)
        if options.encoding is None and encoding == "windows-1252":
            _check_western(content)
        del content  # a large file should not be in memory three times
        if ".arff" in self.path.name.lower()[-9:] or _ARFF.match(text):
            self._is_arff = True
            return self._typed(parse_arff(text.decode()), f"An ARFF file in {encoding}.")
        self.log.notes.append(f"A text file in {encoding}.")
        grid, self._separator = split_cells(text, options.separator, self.log)
        del text
        return lay_out(grid, options.header_row, self.log)

    def _typed(self, table: pd.DataFrame, note: str) -> pd.DataFrame:
        self.log.notes.append(note)
        table.columns = column_names(list(table.columns), self.log)
        table.index = pd.RangeIndex(1, len(table) + 1)
        return table


def _check_western(content: bytes) -> None:
    """Nearly any bytes pass for Windows-1252, so refuse those that would give wrong letters."""
    text = content.decode(errors="replace")
    not_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    garbled = pc.match_substring_regex(content, _GARBLED).as_py()  # ten times as fast as re
    if 0 < 2 * text.count("\ufffd") <= not_ascii or garbled:
        line = text.partition("\ufffd")[0].count("\n") + 1
        raise ValueError(
            f"Line {line} is not valid utf-8, and the file does not look like Windows-1252. "
            "Name its encoding, as in encoding='cp1251', or save it again as UTF-8."
        )


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind in "iufbmM" or column.dtype == "category" or _is_boxed_number(column)


def _is_boxed_number(column: pd.Series) -> bool:
    """Parquet's decimals, and integers with gaps, which ``cells`` keeps to the last digit."""
    return column.dtype == object and pd.api.types.infer_dtype(column) in ("decimal", "integer")


def _order_lost(name: str) -> str:
    return (
        f"Column {name!r} was saved as ordered categories, but Parquet keeps no order of numbers. "
        "To use it as grades, give classes, lowest first; or save the categories as text."
    )
