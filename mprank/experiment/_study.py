"""What the study notebooks share: their loop over folds, and their record."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from mprank._core.checks import check_count
from mprank._core.files import as_json, versions, write_atomically
from mprank.experiment._evaluate import counted_solver_warnings
from mprank.experiment._identity import (
    Identity,
    environment,
    fingerprint,
    own_sources,
    same_figures,
    what_changed,
)
from mprank.experiment._protocol import Fold, iter_folds, named
from mprank.experiment._store import Store

Measure = Callable[[Fold, Any], list[dict[str, Any]]]


class Study:
    """A study that needs more from a fold than :func:`run` records.

    Making one prints its parameters, since papermill only warns of a misspelt one.

    Parameters
    ----------
    name : str
        The results go to ``NAME.csv``, and their versions and parameters to ``NAME.json``.
    parameters : mapping
        The values in effect. ``repeats``, ``folds`` and ``seed`` set the folds, as in ``run``.
    out : str or path
        The folder for both files.
    cache : str or path, optional
        A folder that keeps each finished fold, so that a stopped study resumes.

    Examples
    --------
    >>> import tempfile
    >>> from mprank.experiment import Study
    >>> def count(fold, learner):
    ...     return [{"rows": len(fold.y_test)}]
    >>> with tempfile.TemporaryDirectory() as out:
    ...     study = Study("sizes", {"folds": 2}, out)
    ...     study.save(results := study.over_folds(count, ["lev"], {"none": None}))
    folds: 2
    out: ...
    lev
    >>> results["rows"].tolist()
    [500, 500]
    """

    def __init__(
        self,
        name: str,
        parameters: Mapping[str, Any],
        out: str | os.PathLike[str],
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.name, self.parameters, self.folder = name, dict(parameters), Path(out).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._store = None if cache is None else Store(cache)
        self._run, self._agreed = uuid.uuid4().hex, dict[tuple[str, str], bool]()
        shown = self.parameters | {"out": out} | ({} if cache is None else {"cache": cache})
        for key, value in shown.items():
            print(f"{key}: {value}")

    def over_folds(
        self,
        measure: Measure,
        datasets: Any,
        learners: Mapping[str, Any],
        *,
        test_rows: int | None = None,
        max_folds: int | None = None,
    ) -> pd.DataFrame:
        """Call ``measure(fold, learner)`` on the experiment's folds, and gather its rows.

        Parameters
        ----------
        measure : callable
            Returns a list of dicts. Its solvers' warnings are silenced.
        datasets : list of str, or mapping
            As in :func:`run`.
        learners : mapping
            By name, whatever ``measure`` takes.
        test_rows, max_folds : int, optional
            Leave a data set once so many rows have been held out, or after so many folds.

        Returns
        -------
        DataFrame
            ``dataset``, ``learner``, ``repeat`` and ``fold``, then what ``measure`` gave.
        """
        for name, limit in {"test_rows": test_rows, "max_folds": max_folds}.items():
            if limit is not None:
                check_count(limit, name)
        rows = []
        for dataset, source in named(datasets, "datasets").items():
            print(dataset, flush=True)
            for fold in islice(self._folds(source, test_rows), max_folds):
                for name, learner in learners.items():
                    place = dict(dataset=dataset, learner=name, repeat=fold.repeat, fold=fold.fold)
                    rows += [place | row for row in self._piece(measure, fold, learner, place)]
        return pd.DataFrame(rows)

    def save(self, results: pd.DataFrame, *, packages: Any = (), **facts: Any) -> None:
        """Write the results and their record, with the versions of any further ``packages``."""
        record = {"versions": versions(packages), **facts, "seed": self.parameters.get("seed")}
        table = results.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_atomically(self.folder / f"{self.name}.csv", table)
        record["parameters"] = self.parameters
        write_atomically(self.folder / f"{self.name}.json", as_json(record))

    def _folds(self, source: Any, test_rows: int | None) -> Iterator[Fold]:
        protocol = {k: v for k, v in self.parameters.items() if k in ("repeats", "folds", "seed")}
        held_out = 0
        for fold in iter_folds(source, **protocol):
            yield fold
            held_out += len(fold.y_test)
            if test_rows is not None and held_out >= test_rows:
                return

    def _piece(self, measure: Measure, fold: Fold, learner: Any, place: dict[str, Any]) -> Any:
        """Reuse a stored fold as ``run`` does: once one of its batch has come out again."""

        def compute() -> Any:
            with counted_solver_warnings():
                return measure(fold, learner)

        if self._store is None:
            return compute()
        code, rows = Identity([measure, learner]), [fold.raw_train, fold.raw_test, fold.y_train]
        key = fingerprint([code.digest, rows, fold.y_test, place, self.parameters.get("seed")])
        now, piece = environment(code.packages), self._store.read(key)
        if not piece or what_changed(piece["origin"], [now], self._run):
            found = compute()
        elif self._agreed.get(batch := (place["learner"], piece["origin"]["run"])):
            return piece["measures"]
        else:
            found = compute()
            if self._agreed.setdefault(batch, same_figures(piece["measures"], found)):
                return piece["measures"]
        origin = {"run": self._run, "versions": now, "sources": own_sources(self._run)}
        self._store.write_piece(key, place | {"origin": origin}, found)
        return found
