"""The report's fitted ranker, which reads new rows as it read the graded ones."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core import Floats
from mprank._core.migrations import Migrated
from mprank._core.tables import as_pandas
from mprank._core.text import find_column, normalize_text
from mprank._core.wrapping import ranking_scores
from mprank._readers import EVERY_COLUMN, Source
from mprank.report._columns import Schema, open_source
from mprank.report._effects import Effects
from mprank.report._outputs import write_csv
from mprank.report._rows import group_ids
from mprank.report._settings import reading_options

_TOO_OLD = (
    "This ranker was saved by mprank 0.1, which kept neither chances nor the spread of the "
    "columns. Make the report again to get chances, and a caution when a column shifts."
)


@contextmanager
def levels_minded() -> Iterator[None]:
    """Silence the encoder on new levels, of which the schema has told, or which one fold lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*none of its training levels")
        yield


class TableRanker(Migrated):
    """The best method of a report, fitted on all its graded rows. :func:`rank_table` makes it.

    It finds its columns by name, in any order and letter case, and ignores the others.

    Attributes
    ----------
    estimator_ : estimator
        The ranker underneath.
    feature_names_in_ : ndarray of str
        The columns that it needs.
    classes_ : ndarray of str
        The grades, lowest first.
    thresholds_ : ndarray of shape (n_classes - 1,)
        The scores at which the predicted grade goes up. They minimise the number of grades by
        which held-out rows are missed.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import pandas as pd
    >>> from mprank.report import rank_table
    >>> graded = pd.DataFrame({"wear": np.arange(30) / 4, "risk": ["low"] * 15 + ["high"] * 15})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     graded.to_csv(path := f"{folder}/pumps.csv", index=False)
    ...     report = rank_table(path, "risk", classes="low,high", methods="frank_hall", out=None)
    >>> report.ranker.predict_class(pd.DataFrame({"Wear": [9, 1], "site": ["a", "b"]}))
    array(['high', 'low'], dtype=object)
    """

    def __init__(
        self, estimator: Any, schema: Schema, classes: list[str], thresholds: Floats
    ) -> None:
        self.estimator_ = estimator
        self.feature_names_in_ = np.array(list(schema.kinds), dtype=object)
        self.classes_ = np.array(classes, dtype=object)
        self.thresholds_ = thresholds
        self._schema = schema
        self._grader: Any = None  # a ThresholdClassifier whose one column is the score
        self._effects: Effects | None = None
        self._query = ""
        self._missing: dict[str, list[str]] = {}  # the report's argument, by column

    def predict(self, X: pd.DataFrame) -> Floats:
        """Return one score a row; a higher score means a higher grade."""
        if not isinstance(X := as_pandas(X), pd.DataFrame):
            raise ValueError(
                f"X must be a DataFrame, as read_table gives; got {type(X).__name__}. "
                "For a file, use rank_file."
            )
        doubts: list[str] = []
        features = self._schema.conform(X, doubts)
        for doubt in doubts + self._schema.changes(features, {}):
            warnings.warn(doubt, stacklevel=2)
        return self._scores(features)

    def predict_class(self, X: pd.DataFrame) -> NDArray[Any]:
        """Return the predicted grade of each row."""
        return self._grades(self.predict(X))

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        """Return the chance of each of ``classes_``, calibrated on the report's held-out rows."""
        if self._grader is None:
            raise ValueError(_TOO_OLD)
        return self._grader.predict_proba(self.predict(X)[:, None])

    def class_probabilities(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the probability of each grade in a column named after it, lowest grade first."""
        probabilities = self.predict_proba(X)
        return pd.DataFrame(probabilities, index=as_pandas(X).index, columns=self.classes_)

    def rank_file(
        self,
        path: str | os.PathLike[str] | pd.DataFrame,
        out: str | os.PathLike[str] | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Put the rows of a file or table in order, highest score first.

        A warning names each column whose unit or spread is not that of the graded rows. If the
        report had a ``query``, the rows are ranked within each query.

        Parameters
        ----------
        path : str, path or DataFrame
        out : str or path, optional
            A CSV file to write, which must not exist yet.
        **reading
            Arguments of :func:`mprank.datasets.read_table`. Lists may be text with commas.
            The report's ``missing`` holds here too.

        Returns
        -------
        DataFrame
            ``rank``, ``score`` and ``predicted_grade``; the file's own cells as written;
            ``chance_GRADE`` for each grade; and ``raised_by`` and ``lowered_by``, the cells that
            moved the score most, with ``reasons`` saying whether they are exact or approximate.
        """
        if out is not None and (out := Path(out).expanduser()).exists():
            raise FileExistsError(f"{out} exists and would be overwritten. Choose another name.")
        options = reading_options(reading)["path"]
        for name, values in self._missing.items():
            options.missing.setdefault(name, []).extend(values)
        source = open_source(path, options, "rank")
        source.check_missing()
        queries = read_queries(source, self._query)
        ranked = self._rank(source, self._schema.read(source), queries)
        for doubt in source.log.warnings:
            warnings.warn(f"{source.path.name}: {doubt}", stacklevel=2)
        if self._grader is None:
            warnings.warn(_TOO_OLD, stacklevel=2)
        if out is not None:
            Path(out).parent.mkdir(parents=True, exist_ok=True)
            write_csv(ranked, Path(out))
        return ranked

    def _keep_missing(self, missing: dict[str, list[str]]) -> None:
        """Remember the missing values of the columns in use, to read later files alike."""
        used = {EVERY_COLUMN, *map(normalize_text, self.feature_names_in_)}
        self._missing = {
            name: values for name, values in missing.items() if normalize_text(name) in used
        }

    def _scores(self, features: pd.DataFrame) -> Floats:
        with levels_minded():
            return ranking_scores(self.estimator_, features)

    def _grades(self, scores: Floats) -> NDArray[Any]:
        return self.classes_[np.searchsorted(self.thresholds_, scores, side="right")]

    def _rank(self, source: Source, features: pd.DataFrame, queries: Any) -> pd.DataFrame:
        cells, scores = source.cells, self._scores(features)
        queries = np.zeros(len(scores)) if queries is None else queries
        ranks = pd.Series(scores).groupby(queries).rank(method="min", ascending=False)
        first = {
            "rank": ranks.to_numpy(int),
            "score": scores,
            "predicted_grade": self._grades(scores),
        }
        last = {}
        if self._grader is not None:
            chances = self._grader.predict_proba(scores[:, None]).round(4)
            last = {f"chance_{name}": chances[:, i] for i, name in enumerate(self.classes_)}
        with levels_minded():
            effects = self._effects or Effects(self.estimator_, features, None, seed=0)
            last |= effects.reasons(features, self._schema.cells(source))
        parts = [_beside(cells, first), cells, _beside(cells, last)]
        order = np.lexsort((first["rank"], queries))
        return pd.concat(parts, axis=1).iloc[order].reset_index(drop=True)


def read_queries(source: Source, query: str) -> Any:
    """Number the queries of a file to rank, if there are any."""
    if not query:
        return None
    with source.error_context():
        name = find_column(query, source.cells, "query")
    return group_ids(source.columns([name], [name])[name], source.log.warnings)


def _beside(cells: pd.DataFrame, added: dict[str, Any]) -> pd.DataFrame:
    """The user's columns keep their names, so ours give way."""
    taken, columns = {normalize_text(name) for name in cells}, {}
    for name, values in added.items():
        while normalize_text(name) in taken:
            name = f"mprank_{name}"
        columns[name] = values
    return pd.DataFrame(columns, cells.index)
