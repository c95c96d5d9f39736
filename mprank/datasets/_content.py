"""The way in that all readers share: the arguments, the limits, a file's bytes, and their text."""

import bz2
import gzip
import importlib
import io
import lzma
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mprank._core.checks import check_count
from mprank._core.text import fold, tidy
from mprank.datasets._cells import parse_number

MAX_BYTES = 500_000_000  # on disk, and again unpacked
MAX_CELLS = 100_000_000  # a sparse or repetitive table is far larger in memory than on disk
MAX_COLUMNS = 1_000_000  # a column costs far more than a cell

_BLOCK = 1 << 18
_PACKED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
# Given every encoding to choose from, a detector misreads short Western tables.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# To chardet a few control characters mean a binary file. Bytes 0 and 1 are how it knows UTF-32.
_CONTROLS_AS_DEL = bytes.maketrans(bytes([*range(2, 9), *range(14, 32)]), b"\x7f" * 25)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")


@dataclass
class Options:
    """What the user has settled; None leaves a choice to the reader."""

    sheet: str | int | None = None
    header_row: int | Sequence[int] | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    missing: Collection[str] = ()
    text: Collection[str] = ()

    def __post_init__(self) -> None:
        self.missing = _texts(self.missing)
        self.text = _texts(self.text)
        if isinstance(self.header_row, list | tuple | range) and self.header_row:
            rows = {check_count(row, "Each of header_row", least=1) for row in self.header_row}
            self.header_row = sorted(rows)
        elif self.header_row is not None:
            self.header_row = check_count(self.header_row, "header_row", least=0)
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        separator = "," if self.separator is None else self.separator
        if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"separator must be one character, or 'tab'; got {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ','; got {self.decimal!r}.")
        if self.day_first not in (None, True, False):
            raise ValueError(f"day_first must be True or False; got {self.day_first!r}.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError):
            raise ValueError(
                f"encoding must be a name such as 'utf-8' or 'cp1250'; got {self.encoding!r}."
            ) from None

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The numbers in ``missing``. 9,999 could be either, so it counts only as a spelling."""
        numbers = filter(None, (parse_number(tidy(word)) for word in self.missing))
        meanings = (set(number.values.values()) for number in numbers if not number.unit)
        return [values.pop() for values in meanings if len(values) == 1]

    @cached_property
    def missing_words(self) -> set[str]:
        """The spellings in ``missing``, folded, and its numbers with other decimal places."""
        places = (0, 1, 2, *range(4, 16))  # three may be thousands
        ways = {f"{x:.{n}f}" for x in self.missing_numbers for n in places if round(x, n) == x}
        return {*map(fold, self.missing), *ways, *(way.replace(".", ",") for way in ways)}


def _texts(value: object) -> list[str]:
    if isinstance(value, Collection) and not isinstance(value, str):
        return [str(item) for item in value]
    return [] if value is None else [str(value)]


@dataclass
class Log:
    """Notes state what was found. Doubts are choices that a person should check."""

    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def check_bytes(size: int, what: str = "Unpacked, the file") -> None:
    """Refuse a file that is too large."""
    if size > MAX_BYTES:
        raise ValueError(
            f"{what} is over the size limit of {MAX_BYTES / 1e6:,g} MB. Use a sample of the rows, "
            "or read it with pandas and pass the DataFrame to a ranker."
        )


def check_cells(n_rows: int, n_columns: int, mend: str = "Use fewer rows or columns.") -> None:
    """Refuse a table that is too large."""
    if n_rows * n_columns > MAX_CELLS:
        size = f"{n_rows:,} rows of {n_columns:,} columns"
        raise ValueError(f"{size} are over the limit of {MAX_CELLS:,} cells. {mend}")
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{n_columns:,} columns are over the limit of {MAX_COLUMNS:,}. {mend}")


@contextmanager
def blame(path: Path) -> Iterator[None]:
    """Name the file in any error about its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error.__cause__


@contextmanager
def damage(what: str) -> Iterator[None]:
    """Blame the file for what a library raises; each has errors of its own."""
    try:
        yield
    except Exception as error:
        if type(error) is ValueError or isinstance(error, ImportError | MemoryError):
            raise
        raise ValueError(f"The {what} is damaged or cut short ({error}).") from error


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


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return the text in UTF-8, which the parsers take, and the name of the file's encoding."""
    import chardet

    mend = "Name its encoding, as in encoding='cp1251', or save it again as UTF-8."
    not_text = ValueError(f"This is not text in a known encoding, nor a known format. {mend}")
    if encoding is None:
        sample = _excerpt(content).translate(_CONTROLS_AS_DEL)
        found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=2 * _BLOCK)
        if (encoding := found["encoding"]) is None:
            raise not_text
    if (encoding := encoding.lower()) != "ascii" or not content.isascii():
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ValueError(f"Line {line} is not valid {encoding}. {mend}") from None
        if encoding != "utf-8" or text.startswith("\ufeff"):
            content = text.lstrip("\ufeff").encode()
    start = content[:4096].decode(errors="ignore")
    if not re.search("[\t-~]", start) or len(_BINARY.findall(start)) > max(4, len(start) / 20):
        raise not_text
    return content.rstrip(b"\x1a"), encoding


def _excerpt(content: bytes) -> bytes:
    """The start of a file, and what follows its first accent, however late that comes."""
    accents = () if content.isascii() else places(content, 128, 255)
    accent = next((at[0] for at in accents if at.size), 0)
    start = max(_BLOCK, accent - accent % 4)
    return content[:_BLOCK] + content[start : start + _BLOCK + 1]  # one more shows the cut


def places(data: bytes, low: int, high: int) -> Iterator[Any]:
    """Where the bytes of a range stand, a block at a time; many times as fast as ``count``."""
    view = np.frombuffer(data, np.uint8)
    for start in range(0, len(view), _BLOCK):
        yield start + np.flatnonzero(view[start : start + _BLOCK] - low <= high - low)


def existing(path: str | os.PathLike[str]) -> Path:
    """The path that a user gave, which must exist."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be the path of a file; got {type(path).__name__}.")
    if not (found := Path(path).expanduser()).exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    return found
