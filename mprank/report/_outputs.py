"""The output folder of a report. The book's page on stored formats describes its files."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from mprank._core.files import LOCK, as_json, atomic_folder_update, write_atomically
from mprank._core.text import MISSING, as_text, clean_text
from mprank._readers import parse_number
from mprank.rankers import save_ranker

FORMAT = 1
PAGE, RANKED, RANKER = "report.html", "ranked.csv", "ranker.mprank"
COMPARISON, RECORD = "rank_table.csv", "rank_table.json"
_FORMULA = re.compile(r"[\t\r]|[\s\x00\u200b\ufeff]*[-=+@＝＋－＠]")


class Outputs:
    """A folder in which the report overwrites nothing but an earlier report."""

    def __init__(self, folder: str | os.PathLike[str], inputs: list[Path], ranks: bool) -> None:
        if not isinstance(folder, str | os.PathLike | int) or folder == "":
            raise ValueError(f"out must name a folder; got {folder!r}.")
        self.folder = Path(str(folder)).expanduser()
        self.earlier = self._earlier_files()
        names = [PAGE, RANKER, COMPARISON, RECORD, LOCK] + [RANKED] * ranks
        for name in names:
            if not (path := self.folder / name).exists():
                continue
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise ValueError(f"The output {path} would overwrite an input. Choose another out.")
            if name not in (*self.earlier, LOCK):
                raise ValueError(
                    f"{path} is not from an earlier report and would be overwritten. "
                    "Choose another out."
                )
        self.stale = RANKED not in names and RANKED in self.earlier

    def write(self, report: Any, page: str, record: dict[str, Any]) -> None:
        """Write all the files, or else leave the folder as it was."""
        files = [PAGE, RANKER, COMPARISON, RECORD]
        files += [RANKED] * (report.ranked is not None or self.stale)
        about = as_json({"format": FORMAT, "files": files, **record})
        try:
            with atomic_folder_update(self.folder) as drafts:
                write_atomically(drafts / RECORD, about)
                write_csv(report.comparison.reset_index(), drafts / COMPARISON)
                if report.ranked is not None:
                    write_csv(report.ranked, drafts / RANKED)
                write_atomically(drafts / PAGE, page)
                save_ranker(report.ranker, drafts / RANKER)
        except OSError as error:
            name = Path(error.filename or "").name
            raise OSError(
                f"Could not write {name if name in files else 'the report'} in {self.folder}: "
                f"{error.strerror or error}. The folder is as it was. Close any of its files that "
                "another program has open, make room on the disk, or choose another out."
            ) from error

    def _earlier_files(self) -> list[str]:
        try:
            record = json.loads((self.folder / RECORD).read_bytes())
            return [name for name in record["files"] if (self.folder / name).is_file()]
        except (OSError, ValueError, KeyError, TypeError):
            return []


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the cells as they are, with an apostrophe before text that would start a formula."""
    safe = pd.DataFrame({i: _safe_column(column) for i, (_, column) in enumerate(table.items())})
    text = safe.to_csv(index=False, header=list(map(_safe, table)), lineterminator="\r\n")
    write_atomically(path, text if text.isascii() else "\ufeff" + text)  # else Excel garbles it


def _safe_column(column: pd.Series) -> list[str]:
    cells = [as_text(cell) for cell in column.array]
    if column.dtype.kind in "iuf" or not any(map(_FORMULA.match, cells)):
        return cells
    known = {cell for cell in cells if clean_text(cell) not in MISSING}
    numbers = {cell for cell in known if _is_number(cell)}
    # In a column of numbers, -3 is a number and a lone dash a gap; among text they are text.
    left_alone = numbers | MISSING if 2 * len(numbers) >= len(known) else set()
    return [cell if cell in left_alone else _safe(cell) for cell in cells]


def _is_number(cell: str) -> bool:
    return parse_number(clean_text(cell)) is not None and not re.match(r"\+(?![0-9.,]+$)", cell)


def _safe(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text
