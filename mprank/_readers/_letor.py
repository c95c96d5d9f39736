"""Reading the SVMlight format, and LETOR, which adds query ids to it."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core.checks import check_count
from mprank._core.diagnostics import InputError, Message, Option
from mprank._readers._files import FilePath, check_path, read_lines
from mprank._readers._limits import check_cells
from mprank._readers._messages import Log, error_context

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_QUERY = re.compile(r"\sqid:(\S+)", re.I)
_EXAMPLE = "A line reads like '2 qid:7 1:0.5 4:1.25 # comment', with rising feature numbers."


@dataclass(frozen=True, eq=False)
class QueryDataset:
    """Rows with relevance grades, to be ranked within their queries.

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

    X: pd.DataFrame | csr_matrix
    y: NDArray[Any]
    groups: NDArray[Any] | None


class _Line(NamedTuple):
    number: int
    query: str | None
    text: bytes  # the grade and the features


def read_letor(
    path: FilePath,
    *,
    n_features: int | None = None,
    zero_based: bool | None = None,
    sparse: bool = False,
    query_file: FilePath | None = None,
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
        which may not contain the training file's last features.
    zero_based : bool, optional
        Whether features are numbered from 0. By default they are if feature 0 occurs. Give it
        with ``n_features``: a test file may not contain feature 0.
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
    path = check_path(path)
    log = Log()
    with error_context(path):
        lines = list(_split_off_queries(read_lines(path, encoding, log)))
    if not lines:
        raise ValueError(f"{path.name} holds no rows. {_EXAMPLE}")
    try:
        X, y = _parse(lines)
    except (ValueError, OverflowError):
        line = _first_invalid(lines)
        start = line.text[:60].decode(errors="replace")
        message = f"Cannot read line {line.number} of {path.name}: {start!r}. {_EXAMPLE}"
        raise ValueError(message) from None
    first_feature = _first_feature(X, zero_based, n_features, path)
    X = _resize(X[:, first_feature:], n_features, path)
    if (np.abs(y) < 2**53).all() and (y == y.round()).all():
        y = y.astype(int)
    groups = _queries_from_ids(lines, path)
    if groups is None:
        groups = _queries_from_sizes(path, query_file, len(lines))
    elif query_file is not None:
        raise InputError(
            f"{path.name} has a qid on each line. Leave out ", Option("query_file"), "."
        )
    log.warn(path)
    return QueryDataset(X if sparse else _to_dataframe(X, first_feature, path), y, groups)


def _split_off_queries(lines: Iterator[tuple[int, str]]) -> Iterator[_Line]:
    """Separate the query ids, since scikit-learn reads only numeric ones, in quadratic time."""
    for number, line in lines:
        line = line.partition("#")[0].replace("\xa0", " ")
        query = None
        if match := _QUERY.search(line):
            query = match[1]
            line = line[: match.start()] + line[match.end() :]
        yield _Line(number, query, line.replace(":NULL", ":nan").encode())


def _parse(lines: list[_Line]) -> tuple[csr_matrix, NDArray[Any]]:
    from sklearn.datasets import load_svmlight_file  # slow to import

    texts = [line.text for line in lines]
    X, y = load_svmlight_file(io.BytesIO(b"\n".join(texts)), zero_based=True)
    if len(y) != len(texts) or not np.isfinite(y).all() or any(b"qid" in text for text in texts):
        raise ValueError("A line has no grade, or a second query id.")
    return X, y


def _first_invalid(lines: list[_Line]) -> _Line:
    """Find the line by bisection, since scikit-learn's errors give no line number."""
    while len(lines) > 1:
        half = len(lines) // 2
        try:
            _parse(lines[:half])
            lines = lines[half:]
        except (ValueError, OverflowError):
            lines = lines[:half]
    return lines[0]


def _first_feature(
    X: csr_matrix, zero_based: bool | None, n_features: int | None, path: Path
) -> int:
    """The number of the first feature, 0 or 1."""
    uses_zero = bool((X.indices == 0).any())
    advice = Option("zero_based", True)
    if zero_based is None:
        if not uses_zero and n_features is not None and X.shape[1] <= n_features:
            raise InputError(
                f"{path.name} has neither feature 0 nor feature {n_features}, so its features may "
                "count from 0 or from 1. Pass ",
                advice,
                " or False, as for the training file.",
            )
        zero_based = uses_zero
    if uses_zero and not zero_based:
        raise InputError(f"{path.name} has a feature numbered 0. Pass ", advice, ".")
    return 0 if zero_based else 1


def _resize(X: csr_matrix, n_features: int | None, path: Path) -> csr_matrix:
    if n_features is not None:
        if n_features < X.shape[1]:
            raise InputError(
                f"{path.name} has {X.shape[1]} features, more than ",
                Option("n_features", int(n_features)),
                ". Read every file of the set with ",
                Option("n_features", X.shape[1]),
                ".",
            )
        X.resize(X.shape[0], n_features)
    if X.shape[1] == 0:
        raise ValueError(f"{path.name} holds no features. {_EXAMPLE}")
    return X


def _to_dataframe(X: csr_matrix, first_feature: int, path: Path) -> pd.DataFrame:
    with error_context(path):
        check_cells(X.shape[0], X.shape[1], Message("Pass ", Option("sparse", True), "."))
    names = [f"f{first_feature + j}" for j in range(X.shape[1])]
    return pd.DataFrame(X.toarray(), columns=names, copy=False)


def _queries_from_ids(lines: list[_Line], path: Path) -> NDArray[Any] | None:
    without_id = [line.number for line in lines if line.query is None]
    if len(without_id) == len(lines):
        return None
    if without_id:
        raise ValueError(
            f"Line {without_id[0]} of {path.name} has no qid, though other lines do. Give it one."
        )
    ids = np.array([line.query for line in lines], dtype=object)
    are_integers = all(re.fullmatch(r"-?[0-9]{1,18}", query) for query in set(ids))
    return ids.astype(np.int64) if are_integers else ids


def _queries_from_sizes(
    path: Path, query_file: FilePath | None, n_rows: int
) -> NDArray[np.intp] | None:
    """Number the queries from LightGBM's file of query sizes, if there is one."""
    if query_file is None:
        decompressed_name = re.sub(r"\.(gz|bz2|xz)$", "", path.name)
        candidates = [path.with_name(f"{name}.query") for name in (path.name, decompressed_name)]
        query_file = next(filter(Path.is_file, candidates), None)
    if query_file is None:
        return None
    query_file = check_path(query_file)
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
