"""Reading relevance judgements and search results in the formats of trec_eval."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mprank._core.diagnostics import InputError, Option
from mprank._core.text import format_cell, format_list
from mprank._readers._files import FilePath, check_path, read_lines
from mprank._readers._limits import check_cells
from mprank._readers._messages import Log, error_context

_KEYS = ["query", "document"]


class _LineFormat(NamedTuple):
    value_name: str
    value_position: int
    n_fields: range
    example: str


_QRELS = _LineFormat("grade", 3, range(4, 5), "Judgements read like '301 0 DOC-17 1'")
_RUN = _LineFormat("score", 4, range(6, 1000), "A run reads like '301 Q0 DOC-17 1 12.5 bm25'")


def read_trec(
    qrels: FilePath,
    runs: Mapping[str, FilePath] | FilePath,
    *,
    complete: bool = True,
    break_ties: bool = True,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read TREC judgements and search results into one table.

    With ``groups=table["query"]`` and ``retrieved=table[run].notna()``, the measures of
    :mod:`mprank.metrics` give the figures of ``trec_eval -c``. Queries without judgements are left
    out, and a document without a judgement has grade 0.

    Parameters
    ----------
    qrels : str or path
        The judgements, in lines of ``query iteration document grade``.
    runs : dict of paths, or one path
        Each run by name, in lines of ``query Q0 document rank score tag``. The score decides the
        order, and the rank is ignored. A single path gets the name ``"score"``.
    complete : bool, default=True
        Keep every judged query, so that a run scores 0 on those that it omits. If False, keep only
        the queries that every run answers, as trec_eval does for one run without ``-c``.
    break_ties : bool, default=True
        Order scores that are equal in single precision by descending document id, as trec_eval
        does. To do so, they are lowered by the smallest amount that gives this order. If False,
        the scores stay as written, and the measures average over the orders of a tie.
    encoding : str, optional
        As in :func:`read_table`.

    Returns
    -------
    DataFrame
        One row for each query and document that is judged or retrieved. The columns are ``query``
        and ``document`` as text, ``grade``, and each run's score, which is NaN where the run did
        not retrieve the document.

    Raises
    ------
    ValueError
        If a line cannot be read, a document has two grades or scores for one query, or a run has
        no judged query.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from mprank.datasets import read_trec
    >>> from mprank.metrics import average_precision
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     qrels, run = pathlib.Path(folder, "qrels"), pathlib.Path(folder, "run")
    ...     _ = qrels.write_text("7 0 a 1\\n7 0 b 1\\n")
    ...     _ = run.write_text("7 Q0 c 1 2.5 bm25\\n7 Q0 a 2 1.5 bm25\\n")
    ...     table = read_trec(qrels, {"bm25": run})
    >>> table
      query document  grade  bm25
    0     7        a      1   1.5
    1     7        b      1   NaN
    2     7        c      0   2.5
    >>> score = table["bm25"]
    >>> average_precision(table["grade"], score, groups=table["query"], retrieved=score.notna())
    0.25
    """
    if isinstance(runs, str | os.PathLike):
        runs = {"score": runs}
    if not isinstance(runs, Mapping):
        raise ValueError("runs must give each file a name, as in {'bm25': 'bm25.run'}.")
    for name in runs:
        if name in (*_KEYS, "grade"):
            raise ValueError(f"A run cannot be named {name!r}, since another column has that name.")

    table = _read(check_path(qrels), _QRELS, encoding)
    judged = set(table["query"])
    kept = set(judged)
    for name, run_path in runs.items():
        path = check_path(run_path)
        run = _read(path, _RUN, encoding)
        run = _select_judged(run, judged, path)
        if break_ties:
            run = _break_ties(run)
        if not complete:
            kept &= set(run["query"])
        table = table.merge(run.rename(columns={"score": name}), on=_KEYS, how="outer")
        check_cells(*table.shape)
    if not kept:
        raise InputError(
            "The runs have no judged query in common. Pass ", Option("complete", True), "."
        )

    table = table[table["query"].isin(kept)].fillna({"grade": 0})
    if (table["grade"] % 1 == 0).all():
        table = table.astype({"grade": int})
    return table.sort_values(_KEYS, ignore_index=True)


def _read(path: Path, line_format: _LineFormat, encoding: str | None) -> pd.DataFrame:
    """Return the query, the document, and the grade or score of each line."""
    value_name, position, n_fields, example = line_format
    values: dict[tuple[str, str], float] = {}
    log = Log()
    with error_context(path):
        for number, line in read_lines(path, encoding, log):
            fields = line.split()
            value = _float_or_nan(fields[position]) if len(fields) in n_fields else math.nan
            if not math.isfinite(value):
                raise ValueError(f"Cannot read line {number}: {format_cell(line)}. {example}.")
            query, document = fields[0], fields[2]
            if values.setdefault((query, document), value) != value:
                raise ValueError(
                    f"Line {number} gives document {document!r} a second {value_name} for query "
                    f"{query!r}. Keep one of the two lines."
                )
        if not values:
            raise ValueError(f"The file holds no rows. {example}.")
    log.warn(path, stacklevel=4)
    rows = [(*key, value) for key, value in values.items()]
    return pd.DataFrame(rows, columns=[*_KEYS, value_name])


def _float_or_nan(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return math.nan


def _select_judged(run: pd.DataFrame, judged: set[str], path: Path) -> pd.DataFrame:
    is_judged = run["query"].isin(judged)
    if not is_judged.any():
        raise ValueError(
            f"{path.name}: None of its queries is judged. It has "
            f"{format_list(run['query'].unique())}, and the judgements have "
            f"{format_list(sorted(judged))}. Write the ids alike in both files."
        )
    return run[is_judged]


def _break_ties(run: pd.DataFrame) -> pd.DataFrame:
    """Make each query's scores strictly decreasing, in the order in which trec_eval ranks them."""
    run = run.assign(rounded=run["score"].astype("float32"))  # trec_eval's precision
    run = run.sort_values(["query", "rounded", "document"], ascending=False)
    queries = run["query"].tolist()
    scores = run["score"].tolist()
    for i in range(1, len(scores)):
        if scores[i] >= scores[i - 1] and queries[i] == queries[i - 1]:
            scores[i] = math.nextafter(scores[i - 1], -math.inf)
    return run[_KEYS].assign(score=scores)
