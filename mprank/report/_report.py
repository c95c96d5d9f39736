"""The result of a report."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mprank.report._table_ranker import TableRanker


@dataclass(eq=False, repr=False)
class Report:
    """The result of :func:`rank_table`. A notebook shows it as the HTML report.

    Attributes
    ----------
    verdict : str
        Which method is best, and whether it is really better than chance, the baseline and the
        others. Each finding has a line, with the worst news first. The last line gives the order
        of the grades.
    warnings : list of str
        What was done about ids, subjects and copies, and what you should check.
    columns : DataFrame
        The use, kind and missing values of each column of the graded file, and the range or the
        commonest values of those that are learnt from.
    set_aside : list of int
        The file's rows that have no grade.
    comparison : DataFrame
        One row a method, best first: ``c_index`` with its 95% interval ``low`` to ``high``; how
        far it is ``behind`` the best, with ``behind_low`` and ``behind_high``; ``really_behind``.
    held_out : DataFrame
        By row of the file: its ``grade``, its ``fold``, and the best method's ``score``,
        ``predicted_grade`` and probabilities ``chance_GRADE`` from a fit that did not see it. With
        ``time`` it lacks the first period. A row of frequencies occurs once for each fold that
        holds some of its cases, with their number as ``weight``.
    pair_auc : DataFrame
        The best method's held-out AUC for every two classes.
    importance : Series
        The fall in its held-out C when a column is shuffled, largest first. Of more than 30
        columns, the 30 that move the score most are shuffled, and the others have NaN.
    ranker : TableRanker
        The best method, fitted on all graded rows.
    ranked : DataFrame or None
        The file to rank in order, as :meth:`TableRanker.rank_file` gives it.
    checks : DataFrame
        The best method on the rows "held out" and on any "test" file: ``rows``, and ``c_index``
        from ``low`` to ``high``. With a query, ``ndcg`` at 10. With a baseline, its ``baseline_c``
        on ``baseline_rows``, and the ranker's paired ``lead``, ``lead_low`` to ``lead_high``.
    tested : DataFrame or None
        Like ``held_out``, for the rows of the test file.
    gains : DataFrame
        For the grade ``at_least`` and the ``top`` 1, 5, 10, 20, 30, 50, 75 and 100% of the list:
        the ``cases`` of that grade or above, the ``recall``, ``precision`` and ``lift``, whether
        these are ``rough`` because they rest on under 30 cases, and any ``baseline_recall``. They
        are of the test file if there is one, and otherwise of the held-out rows.
    confusion : DataFrame
        The same cases by true grade (rows) and predicted grade (columns).
    effects : dict of Series
        For each main column, what its values add to the score, relative to the average row.
    simpler : str or None
        A simpler method than the best that is not shown to be worse.
    files : list of Path
        The files that were written.

    Examples
    --------
    >>> from mprank.datasets import load
    >>> from mprank.report import rank_table
    >>> data = load("esl")
    >>> table = data.X.assign(fit=data.y)
    >>> report = rank_table(table, "fit", methods="frank_hall", folds=2, out=None)
    >>> report.pair_auc.shape, len(report.held_out), report.set_aside
    ((5, 5), 488, [])
    """

    verdict: str
    warnings: list[str]
    columns: pd.DataFrame
    set_aside: list[int]
    comparison: pd.DataFrame
    held_out: pd.DataFrame
    pair_auc: pd.DataFrame
    importance: pd.Series
    ranker: TableRanker
    ranked: pd.DataFrame | None
    checks: pd.DataFrame = field(default_factory=pd.DataFrame)
    tested: pd.DataFrame | None = None
    gains: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    effects: dict[str, pd.Series] = field(default_factory=dict)
    simpler: str | None = None
    files: list[Path] = field(default_factory=list)
    _html: str | None = None

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *(f"Warning: {text}" for text in self.warnings)])

    def _repr_html_(self) -> str | None:
        return self._html
