"""The steps of a report, from reading the files to writing the results."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args

import pandas as pd
from sklearn.base import BaseEstimator
from tqdm import tqdm

from mprank._core.diagnostics import InputError
from mprank._core.files import versions, writable_folder, write_atomically
from mprank._core.weights import WeightType
from mprank.rankers import save_ranker
from mprank.report._analysis import Analysis, analyse
from mprank.report._inputs import Inputs, read_inputs
from mprank.report._methods import DEFAULT_METHODS, check_storable, read_methods
from mprank.report._outputs import (
    COMPARISON,
    PAGE,
    RANKED_CSV,
    RANKED_WORKBOOK,
    RANKER,
    OutputFolder,
)
from mprank.report._page import Page
from mprank.report._report import Report
from mprank.report._settings import Settings, reading_options
from mprank.report._sources import Table, is_workbook
from mprank.report._spreadsheets import fits_workbook, write_csv
from mprank.report._table_ranker import rank_rows
from mprank.report._wording import Interface, Redactor, word_for


def rank_table(
    path: Table,
    target: str,
    *,
    classes: Sequence[object] | str | None = None,
    bins: int | None = None,
    leave_out: Sequence[str] | str = (),
    keep: Sequence[str] | str = (),
    label: str | None = None,
    group: str | None = None,
    rank: Table | None = None,
    methods: Sequence[str] | Mapping[str, str | BaseEstimator] | str = DEFAULT_METHODS,
    folds: int = 5,
    seed: int = 0,
    out: str | os.PathLike[str] | None = "mprank_report",
    progress: bool = False,
    test: Table | None = None,
    time: str | None = None,
    query: str | None = None,
    weight: str | None = None,
    weight_type: WeightType | None = None,
    baseline: str | None = None,
    monotone: Mapping[str, int] | str | None = None,
    interface: Interface = "python",
    **reading: object,
) -> Report:
    """Compare rankers on a table of graded rows, and put a second table in order with the best.

    The parameters and all files are checked before anything is fitted. Lists may be given as text
    with commas between the items, and empty text counts as not given. A column that is named as
    ``group``, ``time``, ``query``, ``weight``, ``baseline`` or ``label`` is not learnt from.

    A column that looks like an id is left out. One that marks a subject with several rows, such as
    a patient, groups the folds. The warnings say so, and ``keep`` overrides both.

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
    keep : list of str, optional
        Columns to treat as ordinary ones, even if they look like an id or a subject.
    label : str, optional
        A column whose cells name the rows in the page. By default only row numbers are shown.
    group : str, optional
        A column that marks rows which belong together, such as one patient's. No row is scored by
        a fit that has seen its group, also with ``time``, so the figures hold for new groups.
    rank : str, path or DataFrame, optional
        More rows with the same columns, to put in order.
    methods : list of str, or mapping, optional
        Any of the named methods, which the book lists. By default six different ones. A mapping
        gives each a name, as in ``{"forest": RandomForestRegressor(), "stacked": "stacked"}``.
        Your own estimator gets the table, or only numbers if it refuses text or missing values.
    folds : int, default=5
    seed : int, default=0
    out : str, path or None, default="mprank_report"
        The folder for the HTML report, the ranked rows and the saved ranker; None writes nothing.
    progress : bool, default=False
        Show a progress bar on stderr.
    test : str, path or DataFrame, optional
        More graded rows, on which the final ranker is evaluated. They affect no choice. Rows and
        groups that are also in the first table are left out of the test.
    time : str, optional
        A column of dates, months, quarters or numbers. The rows are cut into at most
        ``folds + 1`` periods, and each but the first is scored by a fit on those before it.
    query : str, optional
        A column whose equal values make one list. Rows are compared and ranked within their
        query, queries are held out whole, and NDCG is reported.
    weight : str, optional
        A column of weights, which say how much each row counts.
    weight_type : {"frequency", "sampling"}, optional
        With "frequency", a row of weight 3 is three independent cases. With "sampling", each row is
        one case with a survey or importance weight. Fractions are sampling weights by default.
        Whole numbers above 1 can be either, so they need this argument.
    baseline : str, optional
        A column with an existing score or grade, for the ranker to beat in a paired test. If it
        falls as the grade rises, add ``:-1``, as in ``"credit_score:-1"``.
    monotone : mapping or str, optional
        Columns with which the score may only rise (1) or only fall (-1), as in
        ``"debt:-1,income:1"``. The default methods are then ``rank_boost`` and ``lambdamart``.
    interface : {"python", "shell", "notebook"}, default="python"
        How the page and the record word their advice.
    **reading
        Arguments of ``read_table`` for the first file. ``decimal``, ``day_first`` and ``missing``
        apply to the others too; their own are written ``rank_sheet``, ``test_encoding`` and so on.
        As text, ``missing="tbc,health:9"`` is tbc in every column and 9 in ``health``.

    Returns
    -------
    Report
        Its ``warnings`` are not raised as Python warnings, so look at them.

    Raises
    ------
    ValueError
        If a parameter or a file's content is wrong, or if an edited file would be overwritten.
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
    settings = Settings.parse(
        target=target,
        classes=classes,
        bins=bins,
        leave_out=leave_out,
        keep=keep,
        label=label,
        group=group,
        time=time,
        query=query,
        weight=weight,
        weight_type=weight_type,
        baseline=baseline,
        monotone=monotone,
        folds=folds,
        seed=seed,
    )
    if interface not in get_args(Interface):
        raise ValueError(f"interface must be one of {get_args(Interface)}; got {interface!r}.")
    models = read_methods(methods, settings.seed, monotone=bool(settings.monotone))
    tables = _given_tables(path=path, test=test, rank=rank)
    folder = None
    if out is not None:
        folder = _output_folder(out, tables)
        check_storable(models)

    inputs = read_inputs(tables, options, settings)
    if folder is not None:
        writable_folder(folder.path)

    with _progress_bar(len(models) + 2, progress) as start_step:
        analysis = analyse(
            inputs.training, inputs.test, "test" in tables, models, settings, start_step
        )
        start_step("results")
        report = analysis.report
        ranked = None if inputs.new_rows is None else rank_rows(report.ranker, inputs.new_rows)
        warnings = [*inputs.warnings(), *report.warnings]
        if folder is not None:
            warnings += _output_warnings(folder, ranked)
        report = replace(
            report,
            warnings=list(dict.fromkeys(warnings)),
            ranked=None if ranked is None else ranked.reset_index(drop=True),
        )
        if folder is None:
            return report
        analysis = replace(analysis, report=report)
        return _write(folder, analysis, inputs, ranked, models, settings, interface)


def _given_tables(**tables: Table | None) -> dict[str, Table]:
    given = {
        name: table
        for name, table in tables.items()
        if table is not None and not (isinstance(table, str) and not table)
    }
    if "path" not in given:
        raise InputError("path is empty. Give the file that holds the graded rows.")
    return given


def _output_folder(out: str | os.PathLike[str], tables: dict[str, Table]) -> OutputFolder:
    files = [Path(t).expanduser() for t in tables.values() if isinstance(t, str | os.PathLike)]
    ranked_files = []
    if "rank" in tables:
        ranked_files.append(RANKED_CSV)
        if is_workbook(tables["path"]) or is_workbook(tables["rank"]):
            ranked_files.append(RANKED_WORKBOOK)
    return OutputFolder(out, files, ranked_files)


def _output_warnings(folder: OutputFolder, ranked: pd.DataFrame | None) -> list[str]:
    if ranked is not None and RANKED_WORKBOOK in folder.ranked_files and not fits_workbook(ranked):
        folder.omit(RANKED_WORKBOOK)
        too_large = f"The ranked rows are too large for a workbook, and are only in {RANKED_CSV}."
        return [too_large, *folder.warnings()]
    return folder.warnings()


@contextmanager
def _progress_bar(n_steps: int, visible: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that ends the current step, if there is one, and names the next."""
    with tqdm(total=n_steps, unit="step", disable=not visible) as bar:

        def start_step(name: str) -> None:
            if visible and bar.desc:
                bar.update()
            bar.set_description(name)

        yield start_step
        bar.update()


def _write(
    folder: OutputFolder,
    analysis: Analysis,
    inputs: Inputs,
    ranked: pd.DataFrame | None,
    models: dict[str, BaseEstimator],
    settings: Settings,
    interface: Interface,
) -> Report:
    """Write the folder, and return the report with its HTML and its list of files."""
    report, sources = analysis.report, inputs.sources
    notes = [note for source in sources.values() for note in source.log.notes]
    redact = Redactor(sources.values(), inputs.training, [*report.warnings, *notes])

    def word(message: str) -> str:
        return word_for(interface, redact(message))

    page = Page(analysis, inputs, ranked, models, settings, folder, interface, word)
    fragment, whole_page = page.render()
    record: dict[str, object] = {
        "versions": versions(),
        "inputs": [
            {"name": source.path.name, "rows": len(source.cells), "given_as": name}
            for name, source in sources.items()
        ],
        "parameters": asdict(settings) | {"methods": list(models)},
        "reading": [asdict(source.reader.options) for source in sources.values()],
        "verdict": word(report.verdict),
        "warnings": [word(message) for message in report.warnings],
        "checks": {name: row.dropna().to_dict() for name, row in report.checks.iterrows()},
    }
    with folder.replacing(record) as drafts:
        write_atomically(drafts / PAGE, whole_page)
        write_csv(report.comparison.reset_index(), drafts / COMPARISON)
        save_ranker(report.ranker, drafts / RANKER)
        if inputs.new_rows is not None and ranked is not None:
            write_csv(ranked, drafts / RANKED_CSV)
            if RANKED_WORKBOOK in folder.ranked_files:
                inputs.new_rows.write_workbook(ranked, drafts / RANKED_WORKBOOK)
    return replace(report, files=[folder.path / name for name in folder.names], _html=fragment)
