"""Reading a second graded file, without the rows that the ranker has already seen."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._core.diagnostics import Message, Option
from mprank._core.folds import independent_units
from mprank._core.text import as_text, find_column, normalize_text
from mprank._readers import Source
from mprank.report._copies import find_copies, is_cross_tabulation, row_ids
from mprank.report._detection import is_id
from mprank.report._grades import read_test_grades
from mprank.report._rows import Graded, read_id_texts, read_rows
from mprank.report._screening import find_dependent_rows
from mprank.report._settings import Settings
from mprank.report._sources import read_column
from mprank.report._training import Training

_REQUIRED_ROLES = ("target", "query", "baseline")


def read_test(source: Source, settings: Settings, training: Training) -> Graded | None:
    """Return the rows to test on, or None if the ranker has seen too many of them."""
    named = _find_roles(source, training)
    rows = _read_graded(source, named, settings, training)
    if not rows.has_pair():
        raise ValueError(
            f"{source.path.name}: No two rows differ in grade, so nothing can be tested."
        )
    is_seen = _find_training_rows(source, rows, training, settings.seed)
    if is_seen.any():
        source.log.warnings.append(
            f"{is_seen.sum():,} of its rows are also among the graded rows, so they were left out "
            "of the test."
        )
    is_seen |= _find_training_groups(source, rows, named, training, settings)
    rows = rows.take(np.flatnonzero(~is_seen))
    if not rows.has_pair():
        return None
    for role, ids in (("group", rows.clusters), ("query", rows.queries)):
        if ids is not None and not np.ptp(ids):
            source.log.warnings.append(
                f"Its rows are of one {role}, so the test holds for that {role} alone."
            )
    copies = find_dependent_rows(rows.X, rows, settings.seed)
    if copies is None:
        return rows
    return replace(rows, clusters=independent_units(copies.ids, rows.clusters))


def _find_roles(source: Source, training: Training) -> dict[str, str]:
    present = {normalize_text(name) for name in source.cells}
    named = {}
    for role, name in training.named.items():
        if role in _REQUIRED_ROLES or normalize_text(name) in present:
            with source.error_context():
                named[role] = find_column(name, source.cells, role)
        elif role != "time":
            source.log.warnings.append(f"It has no column {name!r}, so it has no {role}.")
    return named


def _read_graded(
    source: Source, named: dict[str, str], settings: Settings, training: Training
) -> Graded:
    X = training.schema.read(source)
    known_grades = training.rows.grades
    binned_values = None
    if settings.bins:
        target = read_column(training.source, training.named["target"])
        binned_values = target.loc[known_grades.index]
    grades = read_test_grades(source, named["target"], settings, known_grades, binned_values)
    weight_type = settings.weight_type
    if weight_type is None and training.rows.weight_type == "sampling":
        weight_type = "sampling"
    rows = read_rows(source, grades, named, weight_type, settings.baseline_sign)
    return replace(rows, X=X.loc[rows.X.index])


def _find_training_rows(
    source: Source, rows: Graded, training: Training, seed: int
) -> NDArray[np.bool_]:
    """Mark the test rows that are copies of training rows."""
    known = training.rows
    n_known = len(known.X)
    y = np.r_[known.y, rows.y]
    as_objects = dict.fromkeys(training.schema.levels, object)
    X = pd.concat([training.features.astype(as_objects), rows.X.astype(as_objects)])
    X = X.reset_index(drop=True)
    # Coarse features can be equal by coincidence, but hardly together with a weight or an id.
    with_unused = X.join(_shared_unused_columns(source, rows, training))

    if known.frequencies is not None and is_cross_tabulation(known.X, known.y, known.frequencies):
        # Independent tables have the same rows, and differ only in their counts.
        ids = row_ids(with_unused.set_axis(range(with_unused.shape[1]), axis=1).assign(grade=y))
        is_equal = np.isin(ids[n_known:], ids[:n_known])
        return is_equal & (is_equal.mean() > 0.9)

    not_ids = [name for name in X if not is_id(training.features[name])]
    is_seen = np.zeros(len(rows.X), dtype=bool)
    for table in (X[not_ids or list(X)], with_unused):
        copies = find_copies(table, y, seed)
        if copies is not None:
            is_seen |= np.isin(copies.ids[n_known:], copies.ids[:n_known])
    return is_seen


def _shared_unused_columns(source: Source, rows: Graded, training: Training) -> pd.DataFrame:
    """The other columns that both files have, as text, with the training rows first."""
    test_names = {normalize_text(name): name for name in source.cells}
    columns = {}
    for name, cells in training.source.cells.items():
        is_used = name in training.features or name == training.named["target"]
        if not is_used and normalize_text(name) in test_names:
            known = cells.loc[training.rows.X.index]
            new = source.cells[test_names[normalize_text(name)]].loc[rows.X.index]
            columns[name] = [as_text(cell) for cell in (*known, *new)]
    return pd.DataFrame(columns)


def _find_training_groups(
    source: Source, rows: Graded, named: dict[str, str], training: Training, settings: Settings
) -> NDArray[np.bool_]:
    """Mark the test rows of groups that were trained on, and warn of shared query ids."""

    def is_shared(role: str) -> NDArray[np.bool_]:
        if role not in named:
            return np.zeros(len(rows.X), dtype=bool)
        known = read_id_texts(training.source, training.named[role], role)
        new = read_id_texts(source, named[role], role)
        return new.loc[rows.X.index].isin(known.loc[training.rows.X.index].dropna()).to_numpy()

    # Each file may number its queries from 1, so equal ids alone do not show an overlap.
    n_in_known_queries = is_shared("query").sum()
    if n_in_known_queries:
        source.log.warnings.append(
            f"{n_in_known_queries:,} of its rows have a {named['query']!r} that the graded rows "
            "have too. If these are the same queries, the test does not show how new ones are "
            "ranked."
        )
    in_known_group = is_shared("group")
    if in_known_group.any():
        if settings.group:
            advice = Message("omit ", Option("group"), " and pass ")
        else:
            advice = Message("pass ")
        source.log.warnings.append(
            Message(
                f"{in_known_group.sum():,} of its rows have a {named['group']!r} that the graded "
                "rows have too, so they were left out of the test. To test on known groups, ",
                advice,
                Option("keep", [*settings.keep, training.named["group"]]),
                ".",
            )
        )
    return in_known_group
