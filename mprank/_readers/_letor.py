"""Reading the SVMlight format and LETOR, its form with query ids."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core.checks import check_count
from mprank._core.diagnostics import InputError, Message, Option
from mprank._readers._content import Log, check_cells, error_context, existing, read_lines

_QUERY = re.compile(r"\sqid:(\S+)", re.I)
_FORM = "A line reads like '2 qid:7 1:0.5 4:1.25 # comment', with rising feature numbers."


@dataclass(frozen=True, eq=False)
class QueryDataset:
    """Rows with a grade of relevance each, to be ranked within their queries.

    Attributes
    ----------
    X : DataFrame or sparse matrix
        The features.
    y : ndarray of shape (n_rows,)
        The grades; higher is more relevant.
    groups : ndarray of shape (n_rows,), or None
        Each row's query id. None if the file names no queries.

    Examples
    --------
    >>> from mprank.datasets import load_trec_news
    >>> data = load_trec_news()
    >>> data.y[:4], data.groups[:4]
    (array([1, 1, 1, 0]), array([321, 321, 321, 321]))
    """

    X: Any
    y: NDArray[Any]
    groups: NDArray[Any] | None


class _Row(NamedTuple):
    line: int
    query: str | None
    text: bytes  # the grade and the features


def read_letor(
    path: str | os.PathLike[str],
    *,
    n_features: int | None = None,
    zero_based: bool | None = None,
    sparse: bool = False,
    query_file: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> QueryDataset:
    """Read a file in the SVMlight or LETOR format.

    A line reads ``2 qid:7 1:0.5 4:1.25 # comment``: the grade, the query, and the features that
    are not zero. Query ids may be text and may come in any order. ``NULL`` and ``nan`` mark a
    missing feature. The file may be compressed with gzip, bzip2 or xz, and may hold 500 MB.

    Parameters
    ----------
    path : str or path
    n_features : int, optional
        The number of columns; by default as many as the file uses. Give it for a test file,
        which may never mention the training file's last features.
    zero_based : bool, optional
        Whether features are numbered from 0. By default they are if feature 0 occurs. Give it
        with ``n_features``: a test file may never mention feature 0.
    sparse : bool, default=False
        Give ``X`` as a CSR matrix, not as a DataFrame with the columns ``f1``, ``f2``, ...
    query_file : str or path, optional
        For lines without ``qid``: LightGBM's file with the number of rows of each query, one a
        line. By default ``FILE.query`` is used if it lies beside ``FILE``. Its queries are
        numbered from 0.
    encoding : str, optional
        As in :func:`read_table`.

    Returns
    -------
    QueryDataset

    Raises
    ------
    ValueError
        If a line cannot be read, if the query sizes do not add up to the number of rows, or if
        ``n_features`` is given alone and the features could count from 0 or from 1.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from mprank.datasets import read_letor
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "train.txt")
    ...     _ = path.write_text("2 qid:7 1:0.5 3:1\\n0 qid:7 2:4 # a comment")
    ...     data = read_letor(path)
    >>> data.X
        f1   f2   f3
    0  0.5  0.0  1.0
    1  0.0  4.0  0.0
    >>> data.y, data.groups
    (array([2, 0]), array([7, 7]))
    """
    if n_features is not None:
        check_count(n_features, "n_features")
    path, log = existing(path), Log()
    with error_context(path):
        rows = list(_rows(read_lines(path, encoding, log)))
    if not rows:
        raise ValueError(f"{path.name} holds no rows. {_FORM}")
    try:
        X, y = _parse(rows)
    except (ValueError, OverflowError):
        bad = _first_unreadable(rows)
        start = bad.text[:60].decode(errors="replace")
        raise ValueError(
            f"Cannot read line {bad.line} of {path.name}: {start!r}. {_FORM}"
        ) from None
    first = _first_feature(X, zero_based, n_features, path)
    X = _widen(X[:, first:], n_features, path)
    if (np.abs(y) < 2**53).all() and (y == y.round()).all():
        y = y.astype(int)
    groups = _queries(rows, path)
    if groups is None:
        groups = _queries_by_size(path, query_file, len(rows))
    elif query_file is not None:
        raise InputError(
            f"{path.name} has a qid on each line. Leave out ", Option("query_file"), "."
        )
    log.warn(path)
    return QueryDataset(X if sparse else _table(X, first, path), y, groups)


def _rows(lines: Iterator[tuple[int, str]]) -> Iterator[_Row]:
    """Take the query ids out here: scikit-learn reads only numeric ones, in quadratic time."""
    for number, line in lines:
        line = line.partition("#")[0].replace("\xa0", " ")
        if query := _QUERY.search(line):
            line = line[: query.start()] + line[query.end() :]
        yield _Row(number, query[1] if query else None, line.replace(":NULL", ":nan").encode())


def _parse(rows: list[_Row]) -> tuple[Any, NDArray[Any]]:
    from sklearn.datasets import load_svmlight_file  # slow to import

    X, y = load_svmlight_file(io.BytesIO(b"\n".join(row.text for row in rows)), zero_based=True)
    if len(y) != len(rows) or not np.isfinite(y).all() or any(b"qid" in row.text for row in rows):
        raise ValueError("a line has no grade, or a second query id")
    return X, y


def _first_unreadable(rows: list[_Row]) -> _Row:
    """Halve the rows until one is left, since scikit-learn's errors name no line."""
    while len(rows) > 1:
        half = len(rows) // 2
        try:
            _parse(rows[:half])
            rows = rows[half:]
        except (ValueError, OverflowError):
            rows = rows[:half]
    return rows[0]


def _first_feature(X: Any, zero_based: bool | None, n_features: int | None, path: Path) -> int:
    uses_zero = bool((X.indices == 0).any())
    if zero_based is None:
        if not uses_zero and n_features is not None and X.shape[1] <= n_features:
            raise InputError(
                f"{path.name} has neither feature 0 nor feature {n_features}, so its features may "
                "count from 0 or from 1. Pass ",
                Option("zero_based", True),
                " or False, as for the training file.",
            )
        return 0 if uses_zero else 1
    if uses_zero and not zero_based:
        raise InputError(
            f"{path.name} has a feature numbered 0. Pass ", Option("zero_based", True), "."
        )
    return 0 if zero_based else 1


def _widen(X: Any, n_features: int | None, path: Path) -> Any:
    if n_features is not None:
        if n_features < X.shape[1]:
            raise InputError(
                f"{path.name} has {X.shape[1]} features, more than ",
                Option("n_features", n_features),
                ". Read every file of the set with ",
                Option("n_features", X.shape[1]),
                ".",
            )
        X.resize(X.shape[0], n_features)
    if X.shape[1] == 0:
        raise ValueError(f"{path.name} holds no features. {_FORM}")
    return X


def _table(X: Any, first: int, path: Path) -> pd.DataFrame:
    with error_context(path):
        check_cells(X.shape[0], X.shape[1], Message("Pass ", Option("sparse", True), "."))
    return pd.DataFrame(
        X.toarray(), columns=[f"f{first + j}" for j in range(X.shape[1])], copy=False
    )


def _queries(rows: list[_Row], path: Path) -> NDArray[Any] | None:
    lacking = [row.line for row in rows if row.query is None]
    if len(lacking) == len(rows):
        return None
    if lacking:
        raise ValueError(
            f"Line {lacking[0]} of {path.name} has no qid, though other lines do. Give it one."
        )
    ids = np.array([row.query for row in rows], dtype=object)
    numeric = all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in set(ids))
    return ids.astype(np.int64) if numeric else ids


def _queries_by_size(
    path: Path, query_file: str | os.PathLike[str] | None, n_rows: int
) -> NDArray[Any] | None:
    """Number the queries by LightGBM's file of query sizes, if there is one."""
    if query_file is None:
        unpacked = re.sub(r"\.(gz|bz2|xz)$", "", path.name)
        beside = (path.with_name(f"{name}.query") for name in (path.name, unpacked))
        query_file = next(filter(Path.is_file, beside), None)
    if query_file is None:
        return None
    query_file = existing(query_file)
    sizes = []
    with error_context(query_file):
        for number, line in read_lines(query_file, None, Log()):
            if not re.fullmatch(r"[0-9]+(\.0*)?", line):
                raise ValueError(f"Line {number} should be the number of rows of one query.")
            sizes.append(int(line.partition(".")[0]))
        if sum(sizes) != n_rows:
            raise InputError(
                f"The query sizes add up to {sum(sizes):,}, but {path.name} has {n_rows:,} rows. "
                "Correct the file, or name the right one as ",
                Option("query_file"),
                ".",
            )
    return np.repeat(np.arange(len(sizes)), sizes)
