"""Size limits, which the readers check before they parse a file."""

from __future__ import annotations

import re
from typing import BinaryIO

import numpy as np

from mprank._core.diagnostics import InputError

MAX_BYTES = 500_000_000  # applies on disk and after decompression
MAX_CELLS = 100_000_000  # a sparse or repetitive table is far larger in memory than on disk
MAX_COLUMNS = 1_000_000  # a column takes far more memory than a cell

_BLOCK_SIZE = 1 << 18
_SEPARATORS = b",;\t|"
_USE_FEWER = "Use fewer rows or columns."


def check_bytes(size: int, what: str = "Unpacked, the file") -> None:
    """Raise if the size exceeds ``MAX_BYTES``."""
    if size > MAX_BYTES:
        raise ValueError(
            f"{what} is over the size limit of {MAX_BYTES / 1e6:,g} MB. Use a sample of the rows, "
            "or read it with pandas and pass the DataFrame to a ranker."
        )


def check_cells(n_rows: int, n_columns: int, advice: str = _USE_FEWER) -> None:
    """Raise if the shape exceeds ``MAX_CELLS`` or ``MAX_COLUMNS``."""
    if n_rows * n_columns > MAX_CELLS:
        shape = f"{n_rows:,} rows of {n_columns:,} columns"
        raise InputError(f"{shape} are over the limit of {MAX_CELLS:,} cells. ", advice)
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{n_columns:,} columns are over the limit of {MAX_COLUMNS:,}. ", advice)


def check_stream(stream: BinaryIO) -> int:
    """Check a stream against the limits, one block at a time, and return its size in bytes.

    The bytes are counted because the size that an archive states may be wrong. The number of
    cells is estimated from the most frequent separator.
    """
    header_width = _header_width(stream.readline(_BLOCK_SIZE))  # short rows get padded to it
    stream.seek(0)
    n_lines = 0
    n_separators = np.zeros(len(_SEPARATORS) + 1, dtype=np.int64)
    while data := stream.read(_BLOCK_SIZE):
        check_bytes(stream.tell())
        block = np.frombuffer(data, np.uint8)
        is_space = block == ord(" ")
        starts_space_run = is_space[1:] > is_space[:-1]
        masks = [block == byte for byte in _SEPARATORS] + [starts_space_run]
        n_separators += [np.count_nonzero(mask) for mask in masks]
        n_lines += max(int(np.count_nonzero(block == byte)) for byte in b"\n\r")
        if max(n_lines + n_separators.max(), n_lines * header_width) > MAX_CELLS:
            raise ValueError(f"The file is over the limit of {MAX_CELLS:,} cells. {_USE_FEWER}")
    return stream.tell()


def _header_width(line: bytes) -> int:
    """The number of cells in a line, or 1 if quotes, binary data or line ends make it unclear."""
    if re.search(rb'["\0]|\r.', line.strip()):
        return 1
    return 1 + max(map(line.count, _SEPARATORS))
