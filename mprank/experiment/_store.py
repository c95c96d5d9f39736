"""The output folder of a run. The book's reference page on formats describes it."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mprank._core.files import as_json, locked, package_data_path, writable_folder, write_atomically
from mprank._core.migrations import migrate_record

FORMAT = 1
KEYS = ["dataset", "method", "repeat", "fold"]


class Store:
    """A folder of pieces (one method on one fold, a file each) and of finished runs' tables."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self._check_safe_to_write()
        writable_folder(folder)
        for name in ("pieces", "runs"):
            (self.folder / name).mkdir(exist_ok=True)

    def read_piece(self, key: str) -> dict[str, Any] | None:
        """Return a piece, or None if it is absent or damaged."""
        path = self.folder / "pieces" / f"{key}.json"
        try:
            piece = json.loads(path.read_bytes())
            checksum = piece.pop("checksum")
            if checksum == _checksum(piece) and piece["key"] == key:
                return piece
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError, AttributeError):
            pass  # not the JSON of a piece
        warnings.warn(f"The piece {path} is damaged and will be computed again.", stacklevel=2)
        return None

    def write_piece(self, key: str, content: Mapping[str, object]) -> None:
        """Store a piece with its checksum."""
        piece = {"format": FORMAT, "key": key, **content}
        piece["checksum"] = _checksum(piece)
        write_atomically(self.folder / "pieces" / f"{key}.json", json.dumps(piece))

    def write_table(self, results: pd.DataFrame, record: dict[str, object], name: str) -> None:
        """Store a run under its own name, and as the folder's current results."""
        table = results.to_csv(index=False, lineterminator="\n")
        record_text = as_json({"format": FORMAT, **record})
        with locked(self.folder):  # so that table and record are of the same run
            for stem in (f"runs/{name}", "results"):
                write_atomically(self.folder / f"{stem}.json", record_text)
                write_atomically(self.folder / f"{stem}.csv", table)

    def _check_safe_to_write(self) -> None:
        table = self.folder / "results.csv"
        record = self.folder / "results.json"
        is_ours = _read_record(record) is not None or (self.folder / "pieces").is_dir()
        if (table.exists() or record.exists()) and not is_ours:
            raise ValueError(
                f"{self.folder} holds results that mprank did not write and would overwrite. "
                "Choose another output folder."
            )


def read_results(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read the per-fold rows that a run left in its output folder.

    Parameters
    ----------
    path : str or path
        An output folder, for the last run that ended there; or one table, such as an earlier
        run's under ``runs/``. For the project's ``data/results`` it gives ``paper.csv``.

    Returns
    -------
    DataFrame
        As :func:`run` returned it. ``attrs["record"]`` holds the versions, seed and checksums.

    Examples
    --------
    >>> import tempfile
    >>> from mprank.experiment import read_results, run
    >>> with tempfile.TemporaryDirectory() as out:
    ...     _ = run("lev", "frank_hall", repeats=1, folds=2, out=out, n_jobs=1, progress=False)
    ...     read_results(out).attrs["record"]["protocol"]["folds"]
    2
    """
    table = _find_table(Path(path).expanduser())
    record = _read_record(table.with_suffix(".json"))
    results = pd.read_csv(
        table,
        dtype=dict.fromkeys(["dataset", "method", "member_c_index", "split", "best_params"], str),
        keep_default_na=False,  # a method may be called "None"
        na_values=[""],
    )
    if absent := [name for name in KEYS if name not in results]:
        raise ValueError(f"{table} is not a table of results: it lacks the columns {absent}.")
    if record is not None:
        expected_rows = record.get("rows", len(results))
        if len(results) != expected_rows:
            raise ValueError(
                f"{table} has {len(results)} rows and its record says {expected_rows}. "
                "Run the experiment into this folder again; finished pieces are reused."
            )
        results.attrs["record"] = record
    return results


def recorded(name: str = "paper") -> pd.DataFrame:
    """Read one of the runs that the book reports, from ``data/results``.

    Parameters
    ----------
    name : str, default="paper"
        A table's name without ``.csv``, such as "paper", "classifiers" or "beyond".

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from mprank.experiment import recorded
    >>> len(recorded("paper"))
    5000
    """
    path = _shipped_table("results", name)
    results = pd.read_csv(path, dtype={"split": str})
    record_path = path.with_suffix(".json")
    if record_path.exists():
        results.attrs["record"] = json.loads(record_path.read_bytes())
    return results


def published(name: str = "table3") -> pd.DataFrame:
    """Read one of the paper's printed tables, or ORCA's published errors.

    Parameters
    ----------
    name : {"table1", "table3", "table4", "orca"}, default="table3"

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from mprank.experiment import published
    >>> published("table3").iloc[2].tolist()[:2]
    ['abalone', 'frank_hall']
    """
    return pd.read_csv(_shipped_table("published", name))


def _shipped_table(folder: str, name: str) -> Path:
    tables = {path.stem: path for path in sorted(package_data_path(f"data/{folder}").glob("*.csv"))}
    if name not in tables:
        raise ValueError(f"There is no table {name!r}. Choose from: {', '.join(tables)}.")
    return tables[name]


def _find_table(path: Path) -> Path:
    for table in (path, path / "results.csv", path / "paper.csv"):
        if table.is_file():
            return table
    if (path / "pieces").is_dir():
        raise ValueError(f"The run in {path} has not finished. Start it again and it will resume.")
    raise FileNotFoundError(f"There are no results in {path}. Give the out= folder of a run.")


def _read_record(path: Path) -> dict[str, Any] | None:
    """Return the record of a run, or None if the file is absent or is not mprank's."""
    try:
        record = json.loads(path.read_bytes())
        version = record["format"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if not isinstance(version, int):
        return None
    if version > FORMAT:
        raise ValueError(
            f"{path} has format {version}, and this mprank reads up to {FORMAT}. Upgrade mprank."
        )
    return migrate_record(record)


def _checksum(piece: Mapping[str, object]) -> str:
    return hashlib.sha256(json.dumps(piece, sort_keys=True).encode()).hexdigest()
