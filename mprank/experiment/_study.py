"""The loop over folds and the record that the study notebooks share."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from mprank._core.checks import check_count
from mprank._core.files import as_json, versions, write_atomically
from mprank.experiment._evaluate import capture_solver_warnings
from mprank.experiment._folds import Fold, iter_folds
from mprank.experiment._identity import Identity, fingerprint
from mprank.experiment._origin import Origin, environment, results_agree, stale_reason, user_sources
from mprank.experiment._protocol import as_mapping
from mprank.experiment._store import Store

Learner = TypeVar("Learner")
Row = dict[str, object]


class Study:
    """A study that needs more from a fold than :func:`run` records.

    The constructor prints the parameters, since papermill only warns of a misspelt one.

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
    ...     results = study.over_folds(count, ["lev"], {"none": None})
    ...     study.save(results)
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
        self.name = name
        self.parameters = dict(parameters)
        self.folder = Path(out).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._store = None if cache is None else Store(cache)
        self._run_id = uuid.uuid4().hex
        # By learner and earlier run: whether its first stored fold gave the same rows again.
        self._reproduced: dict[tuple[object, str], bool] = {}
        shown = self.parameters | {"out": out}
        if cache is not None:
            shown["cache"] = cache
        for key, value in shown.items():
            print(f"{key}: {value}")

    def over_folds(
        self,
        measure: Callable[[Fold, Learner], list[Row]],
        datasets: Iterable[str] | Mapping[str, object],
        learners: Mapping[str, Learner],
        *,
        test_rows: int | None = None,
        max_folds: int | None = None,
    ) -> pd.DataFrame:
        """Call ``measure(fold, learner)`` on the experiment's folds, and collect its rows.

        Parameters
        ----------
        measure : callable
            Returns a list of dicts. Its solvers' warnings are silenced.
        datasets : list of str, or mapping
            As in :func:`run`.
        learners : mapping
            The second arguments of ``measure``, by name.
        test_rows, max_folds : int, optional
            Stop on a data set once this many rows have been held out, or after this many folds.

        Returns
        -------
        DataFrame
            ``dataset``, ``learner``, ``repeat`` and ``fold``, then the columns from ``measure``.
        """
        for name, limit in {"test_rows": test_rows, "max_folds": max_folds}.items():
            if limit is not None:
                check_count(limit, name)
        rows = []
        for dataset, source in as_mapping(datasets, "datasets").items():
            print(dataset, flush=True)
            for fold in islice(self._folds(source, test_rows), max_folds):
                for name, learner in learners.items():
                    keys = dict(dataset=dataset, learner=name, repeat=fold.repeat, fold=fold.fold)
                    rows += [keys | row for row in self._evaluate(measure, fold, learner, keys)]
        return pd.DataFrame(rows)

    def save(self, results: pd.DataFrame, *, packages: Iterable[str] = (), **facts: object) -> None:
        """Write the results and their record, with the versions of any additional ``packages``."""
        record = {
            "versions": versions(packages),
            **facts,
            "seed": self.parameters.get("seed"),
            "parameters": self.parameters,
        }
        table = results.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_atomically(self.folder / f"{self.name}.csv", table)
        write_atomically(self.folder / f"{self.name}.json", as_json(record))

    def _folds(self, source: object, test_rows: int | None) -> Iterator[Fold]:
        protocol = {k: v for k, v in self.parameters.items() if k in ("repeats", "folds", "seed")}
        n_held_out = 0
        for fold in iter_folds(source, **protocol):
            yield fold
            n_held_out += len(fold.y_test)
            if test_rows is not None and n_held_out >= test_rows:
                return

    def _evaluate(
        self, measure: Callable[[Fold, Learner], list[Row]], fold: Fold, learner: Learner, keys: Row
    ) -> list[Row]:
        """Compute a fold's rows, or reuse stored ones under the same three checks as ``run``."""

        def compute() -> list[Row]:
            with capture_solver_warnings():
                return measure(fold, learner)

        if self._store is None:
            return compute()
        code = Identity([measure, learner])
        data = [fold.raw_train, fold.raw_test, fold.y_train]
        key = fingerprint([code.digest, data, fold.y_test, keys, self.parameters.get("seed")])
        current = environment(code.packages)
        piece = self._store.read_piece(key)
        if piece is None or stale_reason(piece["origin"], [current], self._run_id):
            rows = compute()
        else:
            batch = keys["learner"], piece["origin"]["run"]
            if self._reproduced.get(batch):
                return piece["measures"]
            rows = compute()
            if batch not in self._reproduced:
                self._reproduced[batch] = results_agree(piece["measures"], rows)
            if self._reproduced[batch]:
                return piece["measures"]
        origin = Origin(run=self._run_id, versions=current, sources=user_sources(self._run_id))
        self._store.write_piece(key, keys | {"origin": origin, "measures": rows})
        return rows
