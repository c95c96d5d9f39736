"""What all readers share: the arguments, the limits, and reading a file as bytes or text."""

from __future__ import annotations

import bz2
import gzip
import importlib
import io
import lzma
import os
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mprank._core.checks import check_count
from mprank._core.diagnostics import InputError, InputWarning, Message, Option, message_of
from mprank._core.text import clean_text, format_cell, normalize_text, shorten
from mprank._readers._cells import parse_number

MAX_BYTES = 500_000_000  # on disk, and again unpacked
MAX_CELLS = 100_000_000  # a sparse or repetitive table is far larger in memory than on disk
MAX_COLUMNS = 1_000_000  # a column costs far more than a cell

EVERY_COLUMN = "*"  # as a key of missing

_BLOCK = 1 << 18
_PACKED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
# Given every encoding to choose from, a detector misreads short Western tables.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@dataclass
class ReadOptions:
    """What the user has settled; None leaves a choice to the reader."""

    sheet: str | int | None = None
    header_row: int | Sequence[int] | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    missing: Any = ()  # a list or a mapping; stored as lists of text by column name
    text: Collection[str] = ()

    def __post_init__(self) -> None:
        by_column = self.missing
        if not isinstance(by_column, Mapping):
            by_column = {EVERY_COLUMN: by_column}
        self.missing = {str(name): _texts(values) for name, values in by_column.items()}
        self.text = _texts(self.text)
        if isinstance(self.header_row, list | tuple | range) and self.header_row:
            rows = {_row_number(row, 1, "Each of ") for row in self.header_row}
            self.header_row = sorted(rows)
        elif self.header_row is not None:
            self.header_row = _row_number(self.header_row, 0)
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        separator = "," if self.separator is None else self.separator
        if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
            raise InputError(
                Option("separator"), f" must be one character, or 'tab'; got {separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(Option("decimal"), f" must be '.' or ','; got {self.decimal!r}.")
        if self.day_first not in (None, True, False):
            raise InputError(
                Option("day_first"), f" must be True or False; got {self.day_first!r}."
            )
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError):
            raise InputError(
                Option("encoding"),
                f" must be a name such as 'utf-8' or 'cp1250'; got {self.encoding!r}.",
            ) from None

    def missing_in(self, column: str) -> Missing:
        """The values that the user calls missing in this column."""
        keys = (EVERY_COLUMN, normalize_text(column))
        lists = [values for name, values in self.missing.items() if normalize_text(name) in keys]
        return Missing([value for values in lists for value in values])


class Missing:
    """Missing values as numbers, and as the folded spellings that match them in text."""

    def __init__(self, values: list[str]) -> None:
        self.numbers: list[float] = []
        self.words = set(map(normalize_text, values))
        for number in filter(None, (parse_number(clean_text(value)) for value in values)):
            readings = set(number.values.values())
            if len(readings) == 1 and not number.unit:  # 9,999 has two, so it is only a spelling
                self._add_number(readings.pop())

    def _add_number(self, number: float) -> None:
        self.numbers.append(number)
        for places in (0, 1, 2, *range(4, 16)):  # three places may be thousands
            if round(number, places) == number:
                spelling = f"{number:.{places}f}"
                self.words |= {spelling, spelling.replace(".", ",")}


class Keyword(Option):
    """An option advised without a value, which Python's wording shows as ``header_row=``."""

    def for_python(self) -> str:
        return f"{self.name}="


def _row_number(value: Any, least: int, prefix: str = "") -> int:
    try:
        return check_count(value, "header_row", least)
    except ValueError:
        raise InputError(
            prefix,
            Option("header_row"),
            f" must be a whole number of at least {least}; got {value!r}.",
        ) from None


def missing_advice(column: Any, value: Any) -> Option:
    """The argument that makes this value missing in this column, and in no other."""
    return Option("missing", {column: [shorten(value)]})


def _texts(value: object) -> list[str]:
    if isinstance(value, Collection) and not isinstance(value, str):
        return [str(item) for item in value]
    return [] if value is None else [str(value)]


@dataclass
class Log:
    """Notes state what was found. Warnings are choices that a person should check."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def warn(self, path: Path, stacklevel: int = 3) -> None:
        """Issue each warning, by default at the caller of a public reader."""
        for message in self.warnings:
            warnings.warn(InputWarning(f"{path.name}: ", message), stacklevel=stacklevel)


def check_bytes(size: int, what: str = "Unpacked, the file") -> None:
    """Refuse a file that is too large."""
    if size > MAX_BYTES:
        raise ValueError(
            f"{what} is over the size limit of {MAX_BYTES / 1e6:,g} MB. Use a sample of the rows, "
            "or read it with pandas and pass the DataFrame to a ranker."
        )


def check_cells(n_rows: int, n_columns: int, advice: str = "Use fewer rows or columns.") -> None:
    """Refuse a table that is too large."""
    if n_rows * n_columns > MAX_CELLS:
        size = f"{n_rows:,} rows of {n_columns:,} columns"
        raise InputError(f"{size} are over the limit of {MAX_CELLS:,} cells. ", advice)
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{n_columns:,} columns are over the limit of {MAX_COLUMNS:,}. ", advice)


@contextmanager
def error_context(path: Path) -> Iterator[None]:
    """Name the file in any error about its content."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{path.name}: ", message_of(error)) from error.__cause__


@contextmanager
def damage(what: str, advice: str = "") -> Iterator[None]:
    """Turn the errors of a format's library into a ValueError about the file."""
    try:
        yield
    except Exception as error:
        if type(error) in (ValueError, InputError) or isinstance(error, ImportError | MemoryError):
            raise
        raise InputError(f"The {what} is damaged or cut short ({error}).", advice) from error


def optional(module: str, what: str) -> Any:
    """Import a library of the extra ``files``."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(
            f"Reading {what} needs {module}, of the extra mprank[files]. In a checkout, run "
            'pip install ".[files]".'
        ) from None


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unpacked. It is measured first, and nothing is kept meanwhile."""
    if not path.is_file():
        raise ValueError("This is not a file. Give the path of the table itself.")
    check_bytes(path.stat().st_size, "The file")
    with path.open("rb") as file:
        start = file.read(8)
    module = next((m for signature, m in _PACKED.items() if re.match(signature, start)), io)
    what = "file" if module is io else f"{module.__name__} file"
    with damage(what), module.open(path, "rb") as stream:
        size = _measure(stream) if module is not io or path.stat().st_size > MAX_CELLS else -1
        stream.seek(0)
        content = stream.read(size)
    if not content:
        raise ValueError("The file is empty: it holds no rows.")
    return content


def _measure(stream: Any) -> int:
    """Count the bytes, and the cells by the commonest separator; a stated size may be wrong."""
    separators, lines = np.zeros(5, dtype=np.int64), 0
    header = stream.readline(_BLOCK)  # short rows are filled up to its width
    width = 1 if re.search(rb'["\0]|\r.', header.strip()) else 1 + max(map(header.count, b",;\t|"))
    stream.seek(0)
    while (chunk := np.frombuffer(stream.read(_BLOCK), np.uint8)).size:
        check_bytes(stream.tell())
        spaces = chunk == ord(" ")
        marks = [*(chunk == byte for byte in b",;\t|"), spaces[1:] > spaces[:-1]]
        separators += [np.count_nonzero(found) for found in marks]
        lines += max(int(np.count_nonzero(chunk == byte)) for byte in b"\n\r")
        if max(lines + separators.max(), lines * width) > MAX_CELLS:
            raise ValueError(
                f"The file is over the limit of {MAX_CELLS:,} cells. Use fewer rows or columns."
            )
    return stream.tell()


def decode(content: bytes, encoding: str | None, log: Log) -> str:
    """Return the text of a file, in the given encoding or else the detected one."""
    import chardet  # slow to import

    advice = Message(
        "Name its encoding, as in ", Option("encoding", "cp1251"), ", or save it again as UTF-8."
    )
    found = encoding
    if found is None:
        result = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content))
        found = result["encoding"]
    if found is None:
        raise InputError("This is not text in a known encoding, nor a known format. ", advice)
    try:
        text = content.decode(found)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not valid {found}. ", advice) from None
    log.notes.append(f"Its text is in {found.lower()}.")
    if encoding is None and found == "Windows-1252":
        log.warnings.append(
            Message(
                "The text is not Unicode, so it was read as Windows-1252, which is a guess. It gives "
                f"{format_cell(_first_non_ascii_cell(text))}. If that is right, pass ",
                Option("encoding", "cp1252"),
                "; if not, name the file's own encoding.",
            )
        )
    return text.lstrip("\ufeff").rstrip("\x1a")  # a byte-order mark, and DOS's end of file


def _first_non_ascii_cell(text: str) -> str:
    found = re.search(r"[^\0-\x7f]", text)
    start = max(0, found.start() - 30) if found else 0
    cells = re.split(r'[,;|"\t\r\n]', text[start : start + 90])
    return next((cell.strip() for cell in cells if not cell.isascii()), "")


def read_lines(path: Path, encoding: str | None, log: Log) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that is neither blank nor a ``#`` comment."""
    text = decode(read_bytes(path), ReadOptions(encoding=encoding).encoding, log)
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        line = line.lstrip("\ufeff").strip()  # joined files have several byte-order marks
        if line and not line.startswith("#"):
            yield number, line


def existing(path: str | os.PathLike[str]) -> Path:
    """The path that a user gave, which must exist."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be the path of a file; got {type(path).__name__}.")
    if not (found := Path(path).expanduser()).exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    return found
