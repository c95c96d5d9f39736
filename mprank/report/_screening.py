"""Acting on what is detected: leaving out ids, and grouping subjects and copies."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from mprank._core import Ints
from mprank._core.diagnostics import Message, Option
from mprank._core.folds import independent_units
from mprank._core.tables import TEXT, kind_of
from mprank._readers import Source
from mprank.report import _detection
from mprank.report._copies import (
    Copies,
    count_repeats,
    find_copies,
    grades_agree,
    is_cross_tabulation,
    row_ids,
)
from mprank.report._folds import Folds
from mprank.report._rows import Graded, read_ids
from mprank.report._settings import Settings

FEATURE, LEFT_OUT, LIKE_AN_ID = "feature", "left out", "left out: like an id"


class Screening:
    """Decides which columns are learnt from, and which rows are held out together.

    Each decision is logged as a warning of the source.

    Attributes
    ----------
    rows : Graded
        With the clusters that were found.
    uses : dict
        The use of each column of the file.
    group : str
        The column that groups the rows, whether stated or detected, or "".
    copies : array or None
        One id a row, which is equal for copies.
    suspects : list of str
        The columns that may still inflate the figures.
    """

    def __init__(
        self,
        source: Source,
        rows: Graded,
        uses: dict[str, str],
        keep: list[str],
        settings: Settings,
    ) -> None:
        self.rows = rows
        self.uses = dict(uses)
        self.group = next((name for name, use in uses.items() if use == "group"), "")
        self.copies: Ints | None = None
        self.suspects: list[str] = []
        self._source = source
        self._keep = keep
        self._settings = settings

    @property
    def features(self) -> list[str]:
        """The columns to learn from, in the order of the file."""
        return [name for name in self._source.cells if self.uses[name] == FEATURE]

    def screen(self, table: pd.DataFrame) -> None:
        """Examine the columns that have no stated role, including those that were left out."""
        for name in table:
            self.uses.setdefault(name, _default_use(table[name]))
        ids = [name for name in table if _detection.is_id(table[name])]
        candidates = table.drop(columns=self._keep, errors="ignore")
        self._handle_ids(candidates[[name for name in ids if name in candidates]])
        X = table[[name for name in self.features if name not in ids]]
        if X.shape[1]:
            self._handle_copies(X)
            self._handle_subjects(candidates.drop(columns=ids, errors="ignore"), X)
        clusters = self.rows.clusters
        for name in self.features:
            if name in self._keep:
                continue
            column = table[name]
            if (
                self.group
                and clusters is not None
                and _detection.is_id_of_clusters(column, clusters)
            ):
                self._leave_out_id(name)
            elif _detection.may_be_names(column):
                self._warn(
                    f"Column {name!r} differs in nearly every row, so it was used by its words. "
                    "If it holds names or ids, pass ",
                    self._leave_out_option(name),
                    ".",
                )

    def check_features(self, folds: Folds) -> None:
        """Warn of columns that may be leaks or counts, which only the user can tell."""
        rows = folds.rows
        for name, column in rows.X.items():
            c_alone = _detection.c_alone(column, rows.y, folds.fold, rows.weights)
            if c_alone >= _detection.LEAK_C:
                self.suspects.append(name)
                self._warn(
                    f"Column {name!r} may give the grade away: alone it reaches C = {c_alone:.3f}. "
                    "If it is derived from the grade, or known only afterwards, pass ",
                    self._leave_out_option(name),
                    ".",
                )
        if not self._settings.weight and not self._settings.query:
            for name in _detection.count_columns(rows.X, rows.y):
                self._warn(
                    f"Each row was taken as one case. If {name!r} says how many cases a row "
                    "stands for, pass ",
                    Option("weight", name),
                    " and ",
                    Option("weight_type", "frequency"),
                    ".",
                )

    def _handle_ids(self, ids: pd.DataFrame) -> None:
        units = self._units()
        correlations = {
            name: _detection.intraclass_correlation(
                self.rows.y, _detection.value_codes(column), 0.05
            )
            for name, column in ids.items()
            if _detection.can_group(column, units)
        }
        if self._settings.time or self._settings.query:
            # Separating groups across periods or queries costs training rows, so it needs a reason.
            correlations = {name: value for name, value in correlations.items() if value > 0}
        if correlations and not self.group:
            self._group_by(max(correlations, key=correlations.__getitem__), learn_from=False)
        for name in ids:
            if self.uses[name] == FEATURE:
                self._leave_out_id(name)
            if name != self.group and _detection.marks_subjects(
                ids[name], self.rows.y, self._units()
            ):
                self._advise_group(name, is_suspect=True)

    def _leave_out_id(self, name: str) -> None:
        self.uses[name] = LIKE_AN_ID
        text = f"Column {name!r} looks like an id, so it was left out. To use it, pass "
        self._warn(text, self._keep_option(name), ".")

    def _handle_copies(self, X: pd.DataFrame) -> None:
        rows = self.rows
        copies = find_dependent_rows(X, rows, self._settings.seed)
        if copies is None or copies.ids.max() + 1 < self._settings.folds:
            return
        self.copies = copies.ids
        if not self._join_clusters(copies.ids):
            return
        n_repeats = count_repeats(copies.ids)
        if rows.frequencies is not None:
            self._warn(
                "Cases with equal features nearly always have the same grade, as copies of one "
                "case would. So they were held out together, and count as one case in the "
                "intervals."
            )
        elif rows.queries is not None:
            self._warn(
                f"{n_repeats:,} rows repeat a row of another query, grade included, so they were "
                "taken as copies: no row was scored by a fit that had seen its copy."
            )
        else:
            exception = f" but {copies.differing_column!r}" if copies.differing_column else ""
            self._warn(
                f"{n_repeats:,} rows repeat an earlier row in every used column{exception}, "
                "so they were taken as copies: they were held out together, and count as one case "
                "in the intervals. If they were entered twice by mistake, remove them."
            )

    def _handle_subjects(self, candidates: pd.DataFrame, X: pd.DataFrame) -> None:
        """Find subjects from the data, in columns whose names do not reveal them."""
        # Text first, and then the finest: a patient's age may also mark her, but less exactly.
        names = sorted(
            candidates,
            key=lambda name: (kind_of(candidates[name]) != TEXT, -candidates[name].nunique()),
        )
        for name in names:
            column = candidates[name]
            if not _detection.marks_subjects(column, self.rows.y, self._units()):
                continue
            is_feature = name in X
            if not is_feature and not _detection.is_revealed_by(column, X):
                continue
            if _detection.is_named_category(column):
                if is_feature:
                    self._advise_group(name, is_suspect=False)
            elif (
                not self.group
                and _detection.has_values_like_subjects(column)
                and _detection.can_group(column, self._units())
            ):
                # A number may be a real predictor that is constant within a subject.
                self._group_by(name, learn_from=is_feature and kind_of(column) != TEXT)
            elif kind_of(column) == TEXT:
                self._advise_group(name, is_suspect=True)

    def _group_by(self, name: str, learn_from: bool) -> None:
        was_feature = self.uses[name] == FEATURE
        self.group = name
        ids = read_ids(self._source, name, "group", self.rows.X.index)
        if not self._join_clusters(ids):
            self.rows = replace(self.rows, clusters=ids)  # copies link most of the groups
        if not learn_from:
            self.uses[name] = "group"
        dropped = ", and it was not learnt from" if was_feature and not learn_from else ""
        self._warn(
            f"Column {name!r} marks rows that belong together, so the folds were grouped by it"
            f"{dropped}. The figures are for new values of {name!r}. If the rows to rank will have "
            "the same values as these, pass ",
            self._keep_option(name),
            ".",
        )

    def _join_clusters(self, ids: Ints) -> bool:
        """Link these rows, unless too few clusters would remain. Return whether a link is new."""
        before = self.rows.clusters
        joined = independent_units(ids, before)
        assert joined is not None
        if before is not None and not self._settings.folds <= joined.max() + 1 <= before.max():
            return False
        self.rows = replace(self.rows, clusters=joined)
        return True

    def _advise_group(self, name: str, is_suspect: bool) -> None:
        if is_suspect:
            self.suspects.append(name)
        self._warn(
            f"Rows with the same {name!r} have similar grades, so the figures hold only for values "
            "of it that are in this file. For figures that hold for new ones, pass ",
            Option("group", name),
            " in place of the present group." if self._settings.group else ".",
        )

    def _units(self) -> Ints:
        """The sets of rows that are held out together so far."""
        rows = self.rows
        if rows.clusters is None:
            return np.arange(len(rows.X)) if rows.queries is None else rows.queries
        units = independent_units(rows.queries, rows.clusters)
        assert units is not None
        return units

    def _leave_out_option(self, name: str) -> Option:
        return Option("leave_out", [*self._settings.leave_out, name])

    def _keep_option(self, name: str) -> Option:
        return Option("keep", [*self._keep, name])

    def _warn(self, *parts: str | Option) -> None:
        self._source.log.warnings.append(Message(*parts))


def find_dependent_rows(X: pd.DataFrame, rows: Graded, seed: int) -> Copies | None:
    """The rows that are copies of one case, whether they are repeated or counted by a weight."""
    if rows.frequencies is not None and is_cross_tabulation(X, rows.y, rows.frequencies):
        return None
    copies = find_copies(X, rows.y, seed)
    if rows.frequencies is not None:
        return copies or Copies(row_ids(X))
    if copies is None or rows.queries is None:
        return copies
    # One item may be graded independently in several queries.
    entries = pd.DataFrame({"id": copies.ids, "y": rows.y, "query": rows.queries})
    entries = entries.drop_duplicates()
    return copies if grades_agree(entries["id"].to_numpy(), entries["y"].to_numpy()) else None


def _default_use(column: pd.Series) -> str:
    if column.nunique(dropna=kind_of(column) != TEXT) >= 2:
        return FEATURE
    return "left out: constant" if column.count() else "left out: empty"
