"""The output folder of a report. The book's page on stored formats describes its files."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from mprank._core.diagnostics import InputError, Option
from mprank._core.files import LOCK, as_json, atomic_folder_update, write_atomically

FORMAT = 1
PAGE = "report.html"
RANKER = "ranker.mprank"
RANKED_CSV = "ranked.csv"
RANKED_WORKBOOK = "ranked.xlsx"
COMPARISON = "rank_table.csv"
RECORD = "rank_table.json"


class OutputFolder:
    """A folder in which a report replaces only the unchanged files of an earlier report."""

    def __init__(
        self, folder: str | os.PathLike[str], inputs: list[Path], ranked_files: list[str]
    ) -> None:
        if not isinstance(folder, str | os.PathLike | int) or folder == "":
            raise InputError(Option("out"), f" must name a folder; got {folder!r}.")
        self.path = Path(str(folder)).expanduser()
        if self.path.suffix.lower() in (".csv", ".xlsx") and not self.path.is_dir():
            raise InputError(
                Option("out", str(folder)),
                " names a file and no folder. A report is a folder of several files; the ranked "
                "rows in it come from ",
                Option("rank"),
                ".",
            )
        self.ranked_files = ranked_files
        for name in (*self.names, LOCK):
            path = self.path / name
            if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
                raise _refusal(f"The output {path} would overwrite an input. Choose")
        self._check_replaceable()

    @property
    def names(self) -> list[str]:
        """The files that this report writes."""
        return [PAGE, RANKER, COMPARISON, RECORD, *self.ranked_files]

    def omit(self, name: str) -> None:
        """Do not write this ranked file after all."""
        self.ranked_files.remove(name)

    def warnings(self) -> list[str]:
        """What happens to the ranked files of an earlier report."""
        earlier = self._earlier_files()
        messages = [
            f"The {name} in this folder is from an earlier run."
            for name in (RANKED_CSV, RANKED_WORKBOOK)
            if name in earlier and name not in self.names
        ]
        backup = self._backup_name()
        if backup:
            messages.append(
                f"The earlier {RANKED_CSV} was kept as {backup}, since the version of mprank that "
                "wrote it recorded too little to tell whether it has been edited."
            )
        return messages

    @contextmanager
    def replacing(self, record: dict[str, object]) -> Iterator[Path]:
        """Yield a folder for the new files. Either all of them are put in place, or none is."""
        try:
            with atomic_folder_update(self.path) as drafts:
                yield drafts
                self._check_replaceable()  # a file may have been edited during the run
                digests = self._earlier_files()
                digests |= {path.name: _digest(path) for path in sorted(drafts.iterdir())}
                digests.pop(RECORD, None)
                files = {"format": FORMAT, "files": [*digests, RECORD], "sha256": digests}
                write_atomically(drafts / RECORD, as_json(files | record))
                backup = self._backup_name()
                if backup:
                    shutil.copy2(self.path / RANKED_CSV, drafts / backup)
        except OSError as error:
            name = Path(error.filename or "").name
            raise OSError(
                f"Could not write {name if name in self.names else 'the report'} in {self.path}: "
                f"{error.strerror or error}. The folder is as it was. Close any of its files that "
                "another program has open, make room on the disk, or choose another folder."
            ) from error

    def _check_replaceable(self) -> None:
        earlier = self._earlier_files()
        for name in self.names:
            path = self.path / name
            if not path.exists():
                continue
            if name not in earlier:
                raise _refusal(
                    f"{path} is not from an earlier report and would be overwritten. Choose"
                )
            if earlier[name] not in (None, _digest(path)):
                raise _refusal(
                    f"{path} has been edited since the earlier report wrote it, and would be "
                    "overwritten. Rename or delete it, or choose"
                )

    def _earlier_files(self) -> dict[str, str | None]:
        """The files of an earlier report, with their digests. Versions up to 0.2 recorded none."""
        try:
            record = json.loads((self.path / RECORD).read_bytes())
            digests = record.get("sha256", {})
            return {n: digests.get(n) for n in record["files"] if (self.path / n).is_file()}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}

    def _backup_name(self) -> str | None:
        """A free name for an earlier ranked file that will be replaced but has no digest."""
        earlier = self._earlier_files()
        if RANKED_CSV not in self.names or RANKED_CSV not in earlier or earlier[RANKED_CSV]:
            return None
        names = (f"ranked.earlier{number}.csv" for number in count(1))
        return next(name for name in names if not (self.path / name).exists())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _refusal(start: str) -> InputError:
    return InputError(start, " another ", Option("out"), ".")
