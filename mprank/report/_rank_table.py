"""The steps of a report, from reading the files to writing the results."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from tqdm import tqdm

from mprank._core.files import versions, writable_folder
from mprank._core.folds import one_thread
from mprank.metrics import pairwise_auc
from mprank.report import _validation, _verdict
from mprank.report._columns import open_source
from mprank.report._effects import Effects
from mprank.report._judging import Judged, fit_grader, unreached_grades
from mprank.report._methods import DEFAULT_METHODS, check_storable, read_methods
from mprank.report._outputs import RANKED, Outputs
from mprank.report._page import load_template, render
from mprank.report._report import Report
from mprank.report._rows import Graded
from mprank.report._settings import Settings, reading_options
from mprank.report._table_ranker import TableRanker, levels_minded, read_queries
from mprank.report._training import Training, read_test, read_training

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame
_MAIN_COLUMNS = 6


def rank_table(
    path: Table,
    target: str,
    *,
    classes: Sequence[Any] | str | None = None,
    bins: int | None = None,
    leave_out: Sequence[str] | str = (),
    group: str | None = None,
    rank: Table | None = None,
    methods: Sequence[str] | Mapping[str, Any] | str = DEFAULT_METHODS,
    folds: int = 5,
    seed: int = 0,
    out: str | os.PathLike[str] | None = "mprank_report",
    progress: bool = False,
    test: Table | None = None,
    time: str | None = None,
    query: str | None = None,
    weight: str | None = None,
    baseline: str | None = None,
    monotone: Mapping[str, int] | str | None = None,
    **reading: Any,
) -> Report:
    """Compare rankers on a table of graded rows, and put a second table in order with the best.

    The parameters and all files are checked before anything is fitted. Lists may be given as text
    with commas between the items, and empty text counts as not given. A column that is named as
    ``group``, ``time``, ``query``, ``weight`` or ``baseline`` is not learnt from.

    Parameters
    ----------
    path : str, path or DataFrame
        The graded rows: a table, or any file that :func:`mprank.datasets.read_table` reads.
    target : str
        The column of grades. Rows that have none are set aside.
    classes : list, optional
        The grades, lowest first; the last goes to the top of the list. Needed for text.
    bins : int, optional
        Cut a numeric target into this many classes of about equal size.
    leave_out : list of str, optional
        Columns not to learn from.
    group : str, optional
        A column that marks rows which belong together, such as one patient's. A group is never
        split across folds, so the figures hold for new groups. With ``time`` a group may turn up
        in several periods, and only widens the intervals.
    rank : str, path or DataFrame, optional
        More rows with the same columns, to put in order.
    methods : list of str, or mapping, optional
        Any of the named methods, which the book lists. By default six unlike ones. A mapping
        gives each a name, as in ``{"forest": RandomForestRegressor(), "stacked": "stacked"}``.
        One's own estimator gets the table, or numbers alone if it refuses text or gaps.
    folds : int, default=5
    seed : int, default=0
    out : str, path or None, default="mprank_report"
        The folder for the HTML report, the ranked CSV and the saved ranker; None writes nothing.
    progress : bool, default=False
        Show a progress bar on stderr.
    test : str, path or DataFrame, optional
        More graded rows, on which the final ranker is judged. They choose nothing.
    time : str, optional
        A column of dates, months, quarters or numbers. The rows are cut into at most
        ``folds + 1`` periods, and each but the first is scored by a fit on those before it.
    query : str, optional
        A column whose equal values make one list. Rows are compared and ranked within their
        query, queries are held out whole, and NDCG is reported.
    weight : str, optional
        A column that says how many cases each row stands for.
    baseline : str, optional
        A column with an existing score or grade, for the ranker to beat in a paired test. If it
        falls as the grade rises, add ``:-1``, as in ``"credit_score:-1"``.
    monotone : mapping or str, optional
        Columns with which the score may only rise (1) or only fall (-1), as in
        ``"debt:-1,income:1"``. The default methods are then ``rank_boost`` and ``lambdamart``.
    **reading
        Arguments of ``read_table`` for the first file. ``decimal``, ``day_first`` and ``missing``
        hold for the others too; their own are written ``rank_sheet``, ``test_encoding`` and so on.
        As text, ``missing="tbc,health:9"`` is tbc in every column and 9 in ``health``.

    Returns
    -------
    Report
        Its ``warnings`` are not raised as Python warnings, so look at them.

    Raises
    ------
    ValueError
        If a parameter or a file's content is wrong.
    OSError
        If a file cannot be read or written. An earlier report in ``out`` stays whole.

    Examples
    --------
    >>> from mprank.datasets import load
    >>> from mprank.report import rank_table
    >>> data = load("lev")
    >>> lectures = data.X.assign(mark=data.y)
    >>> report = rank_table(lectures, "mark", methods="frank_hall,lpc_u", folds=2, out=None)
    >>> report.comparison["really_behind"].tolist()
    [False, False]
    """
    options = reading_options(reading)
    stated: Any = target, classes, bins, leave_out, group, folds, seed
    further: Any = time, query, weight, baseline, monotone
    settings = Settings(*stated, *further)
    models = read_methods(methods, settings.seed, bool(settings.monotone))
    tables = {"path": path, "rank": rank, "test": test}
    tables = {
        k: v for k, v in tables.items() if v is not None and not (isinstance(v, str) and not v)
    }
    if "path" not in tables:
        raise ValueError("path is empty. Give the file that holds the graded rows.")
    files = [Path(v).expanduser() for v in tables.values() if isinstance(v, str | os.PathLike)]
    outputs = None if out is None else Outputs(out, files, "rank" in tables)
    if outputs:
        template = load_template()
        check_storable(models)

    sources = {"path": open_source(path, options["path"])}
    sources["path"].check_missing()
    data, test_rows = read_training(sources["path"], settings), None
    if "test" in tables:
        with _prefixed("test"):
            sources["test"] = open_source(test, options["test"], "test")
            test_rows = read_test(sources["test"], settings, data, sources["path"])
    if "rank" in tables:
        with _prefixed("rank"):
            second = sources["rank"] = open_source(rank, options["rank"], "rank")
            new_rows = data.schema.read(second), read_queries(second, data.named.get("query", ""))
    doubts = [f"{s.path.name}: {text}" for s in sources.values() for text in s.log.warnings]
    if outputs:
        writable_folder(outputs.folder)
        if outputs.stale:
            doubts.append(f"The {RANKED} in this folder is from an earlier run.")

    with _steps(len(models) + 2, progress) as begin:
        with warnings.catch_warnings(record=True) as caught, one_thread():
            warnings.simplefilter("always", UserWarning)
            with levels_minded():
                report, judged = _analyse(data, test_rows, models, settings.seed, doubts, begin)
        raised = (str(w.message) for w in caught if issubclass(w.category, UserWarning))
        report.warnings = list(dict.fromkeys([*doubts, *raised]))
        report.ranker._keep_missing(options["path"].missing)
        begin("results")
        if "rank" in tables:
            report.ranked = report.ranker._rank(second, *new_rows)
        if outputs:
            record = {
                "versions": versions(),
                "inputs": [
                    {"name": s.path.name, "rows": len(s.cells), "given_as": name}
                    for name in tables
                    for s in [sources[name]]
                ],
                "parameters": asdict(settings) | {"methods": list(models)},
                "reading": [asdict(options[name]) for name in tables],
                "verdict": report.verdict,
                "warnings": report.warnings,
                "checks": {name: row.dropna().to_dict() for name, row in report.checks.iterrows()},
            }
            report._html, page = render(template, report, data, judged, sources, models, settings)
            outputs.write(report, page, record)
    return report


@contextmanager
def _prefixed(file: str) -> Iterator[None]:
    """Name this file's own reading options in an error."""
    try:
        yield
    except ValueError as error:
        own = r"\b(sheet|header_row|separator|encoding)="
        raise ValueError(re.sub(own, rf"{file}_\1=", str(error))) from None


@contextmanager
def _steps(total: int, shown: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that ends one step of the progress bar and names the next."""
    with tqdm(total=total, unit="step", disable=not shown) as bar:

        def begin(name: str) -> None:
            bar.update(bool(getattr(bar, "desc", "")))
            bar.set_description(name)

        yield begin
        bar.update()


def _analyse(
    data: Training,
    test: Graded | None,
    models: dict[str, Any],
    seed: int,
    doubts: list[str],
    begin: Callable[[str], None],
) -> tuple[Report, Judged]:
    """Return the report, and the rows that its gains and confusion are of."""
    scores, final, fits = _validation.cross_validate(data, models, doubts, begin)
    begin("reasons")
    rows, folds = data.rows.take(np.flatnonzero(data.folds >= 0)), data.folds[data.folds >= 0]
    comparison, score = _validation.compare_methods(rows, scores), scores.iloc[:, 0].to_numpy()
    grader, classes = fit_grader(rows, score, seed), rows.grades.cat.categories.tolist()
    effects = Effects(final, data.rows.X, data.rows.weights, seed)
    ranker = TableRanker(final, data.schema, classes, grader.thresholds_)
    ranker._grader, ranker._effects, ranker._query = grader, effects, data.named.get("query", "")

    held_out = judged = Judged.by(grader, rows, score)
    unreached = unreached_grades(rows, held_out.predicted)
    held_out.regrade(folds, seed)
    allowance = _validation.SHARED_TRAINING, len(comparison)
    figures = {_verdict.HELD_OUT: held_out.figures(*allowance)}
    if test is not None:
        judged = Judged.by(grader, test, ranker._scores(test.X))
        figures[_verdict.TEST] = judged.figures(stretch=1, tries=1)
        if few := _verdict.too_few_units(test):
            doubts.append(f"The test file: {few}")
    checks = pd.DataFrame.from_dict(figures, orient="index")
    beats_chance = bool(comparison["low"].iloc[0] > 0.5)
    few = _verdict.too_few_units(rows)
    doubts += [few] * bool(few) + unreached * beats_chance
    importance = _validation.importance(data, fits, effects.strength, seed)
    report = Report(
        verdict="\n".join(_verdict.verdict(data, comparison, checks, beats_chance, few)),
        warnings=doubts,
        columns=data.columns,
        set_aside=data.set_aside,
        comparison=comparison,
        held_out=held_out.table(fold=folds),
        pair_auc=pairwise_auc(rows.grades, score, sample_weight=rows.weights),
        importance=importance,
        ranker=ranker,
        ranked=None,
        checks=checks,
        tested=None if test is None else judged.table(),
        gains=judged.gains(),
        confusion=judged.confusion(),
        effects=effects.shapes(data.rows.X, importance.index[:_MAIN_COLUMNS]),
        simpler=_verdict.simpler_method(comparison) if beats_chance else None,
    )
    return report, judged
