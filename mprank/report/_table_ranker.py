"""The report's fitted ranker, which reads new rows as it read the graded ones."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from mprank._core import Floats, Ints
from mprank._core.diagnostics import InputError, InputWarning, Option, UnseenLevelsWarning
from mprank._core.migrations import Migrated
from mprank._core.tables import NUMBER, as_pandas
from mprank._core.text import find_column, normalize_text
from mprank._core.wrapping import ranking_scores
from mprank._readers import EVERY_COLUMN, Source
from mprank.rankers import ThresholdClassifier
from mprank.report._columns import Schema, unit_of
from mprank.report._effects import Effects
from mprank.report._rows import read_ids
from mprank.report._settings import reading_options
from mprank.report._sources import Table, open_source, source_warnings
from mprank.report._spreadsheets import write_csv, write_workbook

_UNWRITTEN_FORMATS = (".xls", ".xlsm", ".xlsb", ".ods", ".parquet")
_SAVED_BY_0_1 = (
    "This ranker was saved by mprank 0.1, which kept neither probabilities nor the distribution of "
    "the columns. Make the report again to get probabilities, and a warning when a column shifts."
)


@contextmanager
def ignore_unseen_levels() -> Iterator[None]:
    """Silence the encoder's warning, since the schema reports new levels itself."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnseenLevelsWarning)
        yield


def score_rows(estimator: BaseEstimator, X: pd.DataFrame) -> Floats:
    """Score rows that a schema has conformed."""
    with ignore_unseen_levels():
        return ranking_scores(estimator, X)


@dataclass(frozen=True)
class NewRows:
    """A table to rank. The index of ``X`` is the row number in the file."""

    source: Source
    schema: Schema
    X: pd.DataFrame
    queries: Ints | None

    @classmethod
    def read(cls, source: Source, schema: Schema, query: str) -> NewRows:
        """Read the training columns, and the column of queries if ``query`` names one."""
        X = schema.read(source)
        queries = None
        if query:
            with source.error_context():
                name = find_column(query, source.cells, "query")
            queries = read_ids(source, name, "query", X.index)
        return cls(source, schema, X, queries)

    def write_workbook(self, ranked: pd.DataFrame, path: Path) -> None:
        """Write the result of :func:`rank_rows`, with features as the ranker read them."""
        cells = self.source.cells
        # A DataFrame has its types already. With decimal commas, "1.234" is no fraction.
        keeps_text = self.source.is_dataframe or "," in self.source.reader.shown
        text_columns = list(cells) if keeps_text else []
        ranked = ranked.copy()
        for name, found in self.schema.find(cells).items():
            if name in self.schema.levels:
                text_columns.append(found)
            elif self.schema.kinds[name] == NUMBER and not unit_of(cells[found]):
                numbers = self.X[name].astype(object)
                ranked[found] = numbers.where(numbers.notna(), cells[found].astype(object))
        write_workbook(ranked, path, text_columns)


class TableRanker(Migrated):
    """The best method of a report, fitted on all its graded rows. :func:`rank_table` makes it.

    It finds its columns by name, in any order and letter case, and ignores the others.

    Attributes
    ----------
    estimator_ : estimator
        The underlying ranker.
    feature_names_in_ : ndarray of str
        The columns that it needs.
    classes_ : ndarray of str
        The grades, lowest first.
    thresholds_ : ndarray of shape (n_classes - 1,)
        The scores at which the predicted grade goes up. That grade is the median of the predicted
        probabilities, so it has the smallest expected error in grades.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from mprank.report import rank_table
    >>> graded = pd.DataFrame({"wear": np.arange(30) / 4, "risk": ["low"] * 15 + ["high"] * 15})
    >>> report = rank_table(graded, "risk", classes="low,high", methods="frank_hall", out=None)
    >>> report.ranker.predict_class(pd.DataFrame({"Wear": [9, 1], "site": ["a", "b"]}))
    array(['high', 'low'], dtype=object)
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        schema: Schema,
        classes: list[str],
        thresholds: Floats,
        *,
        calibrator: ThresholdClassifier | None = None,
        effects: Effects | None = None,
        query: str = "",
        missing: dict[str, list[str]] | None = None,
    ) -> None:
        self.estimator_ = estimator
        self.feature_names_in_ = np.array(list(schema.kinds), dtype=object)
        self.classes_ = np.array(classes, dtype=object)
        self.thresholds_ = thresholds
        self._schema = schema
        self._calibrator = calibrator  # its only input column is the score
        self._effects = effects
        self._query = query
        # Later files need not have the unused columns, so only the others' codes are kept.
        used = {EVERY_COLUMN, *map(normalize_text, schema.kinds)}
        self._missing = {k: v for k, v in (missing or {}).items() if normalize_text(k) in used}

    def predict(self, X: pd.DataFrame) -> Floats:
        """Return one score a row; a higher score means a higher grade."""
        table = as_pandas(X)
        if not isinstance(table, pd.DataFrame):
            raise ValueError(
                f"X must be a DataFrame, as read_table gives; got {type(X).__name__}. "
                "For a file, use rank_file."
            )
        features = self._schema.conform(table)
        for message in self._schema.changes(features, units={}):
            warnings.warn(InputWarning(message), stacklevel=2)
        return score_rows(self.estimator_, features)

    def predict_class(self, X: pd.DataFrame) -> NDArray[np.object_]:
        """Return the predicted grade of each row."""
        return self._grades(self.predict(X))

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        """Return the probability of each of ``classes_``, calibrated on the held-out rows."""
        if self._calibrator is None:
            raise ValueError(_SAVED_BY_0_1)
        return self._calibrator.predict_proba(self.predict(X)[:, None])

    def class_probabilities(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the probability of each grade in a column named after it, lowest grade first."""
        probabilities = self.predict_proba(X)
        return pd.DataFrame(probabilities, index=as_pandas(X).index, columns=self.classes_)

    def rank_file(
        self, path: Table, out: str | os.PathLike[str] | None = None, **reading: object
    ) -> pd.DataFrame:
        """Put the rows of a file or table in order, highest score first.

        A warning names each column whose unit or distribution differs from that of the graded
        rows. If the report had a ``query``, the rows are ranked within each query.

        Parameters
        ----------
        path : str, path or DataFrame
        out : str or path, optional
            A file to write, which must not exist yet: a workbook if it ends in ``.xlsx``, and
            otherwise CSV.
        **reading
            Arguments of :func:`mprank.datasets.read_table`. Lists may be text with commas.
            The report's ``missing`` applies here too.

        Returns
        -------
        DataFrame
            ``rank``, ``score`` and ``predicted_grade``; the file's own cells as written;
            ``chance_GRADE``, the probability of each grade; and ``raised_by`` and ``lowered_by``,
            the cells that moved the score most, with ``reasons`` saying whether these are exact or
            approximate.
        """
        target = None if out is None else _check_new_file(out)
        options = reading_options(reading)["path"]
        for name, values in self._missing.items():
            options.missing.setdefault(name, []).extend(values)
        source = open_source(path, options, "rank")
        source.check_missing()
        rows = NewRows.read(source, self._schema, self._query)
        ranked = rank_rows(self, rows)
        for message in source_warnings(source):
            warnings.warn(InputWarning(message), stacklevel=2)
        if self._calibrator is None:
            warnings.warn(_SAVED_BY_0_1, stacklevel=2)
        if target is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.suffix.lower() == ".xlsx":
                rows.write_workbook(ranked, target)
            else:
                write_csv(ranked, target)
        return ranked.reset_index(drop=True)

    def _grades(self, scores: Floats) -> NDArray[np.object_]:
        return self.classes_[np.searchsorted(self.thresholds_, scores, side="right")]


def rank_rows(ranker: TableRanker, rows: NewRows) -> pd.DataFrame:
    """The table of ``TableRanker.rank_file``, indexed by the row number in the file."""
    cells = rows.source.cells
    scores = score_rows(ranker.estimator_, rows.X)
    ranks, order = rank_within_queries(scores, rows.queries)
    before = {"rank": ranks, "score": scores, "predicted_grade": ranker._grades(scores)}
    parts = [pd.DataFrame(before, cells.index)]
    if ranker._calibrator is not None:
        probabilities = ranker._calibrator.predict_proba(scores[:, None]).round(4)
        names = [f"chance_{grade}" for grade in ranker.classes_]
        parts.append(pd.DataFrame(probabilities, cells.index, names))
    with ignore_unseen_levels():
        effects = ranker._effects or Effects(ranker.estimator_, rows.X, None, seed=0)
        parts.append(effects.reasons(rows.X, rows.schema.cells(rows.source)))
    first, *last = (_avoid_names(part, cells) for part in parts)
    return pd.concat([first, cells, *last], axis=1).iloc[order]


def rank_within_queries(scores: Floats, queries: Ints | None) -> tuple[Ints, Ints]:
    """Return each row's rank, and the positions that list the rows by query and rank."""
    if queries is None:
        queries = np.zeros(len(scores), dtype=np.intp)
    ranks = pd.Series(scores).groupby(queries).rank(method="min", ascending=False).to_numpy(np.intp)
    return ranks, np.lexsort((ranks, queries))


def _check_new_file(out: str | os.PathLike[str]) -> Path:
    path = Path(out).expanduser()
    if not os.fspath(out) or path.suffix.lower() in _UNWRITTEN_FORMATS:
        raise InputError(Option("out"), f" must end in .csv or .xlsx; got {os.fspath(out)!r}.")
    if path.exists():
        raise FileExistsError(f"{path} exists and would be overwritten. Choose another name.")
    return path


def _avoid_names(added: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Prefix the added columns whose names the user's table already has."""
    taken = {normalize_text(name) for name in cells}
    names = []
    for name in added:
        while normalize_text(name) in taken:
            name = f"mprank_{name}"
        names.append(name)
    return added.set_axis(names, axis=1)
