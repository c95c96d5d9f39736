"""Opening, decompressing and decoding a file."""

from __future__ import annotations

import bz2
import gzip
import importlib
import io
import lzma
import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from mprank._core.diagnostics import InputError, Message, Option
from mprank._core.text import format_cell
from mprank._readers._limits import MAX_CELLS, check_bytes, check_stream
from mprank._readers._messages import Log, translate_library_errors
from mprank._readers._options import check_encoding

FilePath = str | os.PathLike[str]

_COMPRESSION_SIGNATURES = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
# If chardet may choose among all encodings, it misreads short Western European tables.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ENCODING_ADVICE = Message(
    "Name its encoding, as in ", Option("encoding", "cp1251"), ", or save it again as UTF-8."
)


def check_path(path: object) -> Path:
    """Return the path with ``~`` expanded, or raise if it does not exist."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be the path of a file; got {type(path).__name__}.")
    expanded = Path(path).expanduser()
    if not expanded.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    return expanded


def import_optional(module: str, what: str) -> ModuleType:
    """Import a library that comes with the extra ``mprank[files]``."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(
            f"Reading {what} needs {module}, of the extra mprank[files]. In a checkout, run "
            'pip install ".[files]".'
        ) from None


def read_bytes(path: Path) -> bytes:
    """Return a file's decompressed content, after checking its size without loading it."""
    if not path.is_file():
        raise ValueError("This is not a file. Give the path of the table itself.")
    size = path.stat().st_size
    check_bytes(size, "The file")
    compression = _detect_compression(path)
    what = f"{compression.__name__} file" if compression else "file"
    open_file = compression.open if compression else open
    with translate_library_errors(what), open_file(path, "rb") as stream:
        if compression or size > MAX_CELLS:  # a smaller plain file is checked while it is parsed
            size = check_stream(stream)
            stream.seek(0)
        content = stream.read(size)
    if not content:
        raise ValueError("The file is empty: it holds no rows.")
    return content


def _detect_compression(path: Path) -> ModuleType | None:
    with path.open("rb") as file:
        start = file.read(8)
    for signature, module in _COMPRESSION_SIGNATURES.items():
        if re.match(signature, start):
            return module
    return None


def decode(content: bytes, encoding: str | None, log: Log) -> str:
    """Decode a file with the given encoding, or else with the detected one."""
    import chardet  # slow to import

    is_detected = encoding is None
    if encoding is None:
        result = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content))
        encoding = result["encoding"]
    if encoding is None:
        raise InputError(
            "This is not text in a known encoding, nor a known format. ", _ENCODING_ADVICE
        )
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not valid {encoding}. ", _ENCODING_ADVICE) from None
    log.notes.append(f"Its text is in {encoding.lower()}.")
    if is_detected and encoding == "Windows-1252":
        log.add_warning(
            "The text is not Unicode, so it was read as Windows-1252, which is a guess. It gives "
            f"{format_cell(_first_non_ascii_cell(text))}. If that is right, pass ",
            Option("encoding", "cp1252"),
            "; if not, name the file's own encoding.",
        )
    return text.lstrip("\ufeff").rstrip("\x1a")  # a byte-order mark, and DOS's end-of-file mark


def _first_non_ascii_cell(text: str) -> str:
    match = re.search(r"[^\0-\x7f]", text)
    start = max(0, match.start() - 30) if match else 0
    cells = re.split(r'[,;|"\t\r\n]', text[start : start + 90])
    return next((cell.strip() for cell in cells if not cell.isascii()), "")


def read_lines(path: Path, encoding: str | None, log: Log) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that is neither blank nor a ``#`` comment."""
    check_encoding(encoding)
    text = decode(read_bytes(path), encoding, log)
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        line = line.lstrip("\ufeff").strip()  # concatenated files have several byte-order marks
        if line and not line.startswith("#"):
            yield number, line
