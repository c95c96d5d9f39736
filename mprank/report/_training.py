"""The graded files as rows to learn from and to test on, with an account of every column."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mprank._core import Ints
from mprank._core.folds import Split, independent_units
from mprank._core.tables import FLAG, TEXT, kind_of
from mprank._core.text import as_text, find_column, format_list, normalize_text
from mprank._readers import Source
from mprank.report import _rows, _suspicions
from mprank.report._columns import Schema
from mprank.report._copies import find_copies, repeats
from mprank.report._grades import read_grades, read_test_grades
from mprank.report._rows import Graded
from mprank.report._settings import ROLES, Settings, rejoined

_FEW_ROWS = 10


@dataclass
class Training:
    """The graded file, ready to be learnt from."""

    rows: Graded
    folds: Ints  # the one that holds each row out, or -1
    splits: list[Split]
    periods: list[str]  # of the folds, from -1, if they go by time
    named: dict[str, str]  # the target's column, and that of each of ROLES that has one
    monotone: dict[str, int]
    schema: Schema
    columns: pd.DataFrame  # how each column of the file was understood
    set_aside: list[int]
    suspects: list[str] = field(default_factory=list)  # what may flatter the result


def read_training(source: Source, settings: Settings) -> Training:
    """Read the graded rows. What deserves a warning goes to the source's log."""
    doubts = source.log.warnings
    with source.error_context():
        named, uses = _stated_uses(source.cells, settings)
    grades = read_grades(source, named["target"], settings)
    rows = _read_roles(source, grades, named, settings)
    if (few := rows.sizes.index[rows.sizes < _FEW_ROWS]).size:
        doubts.append(
            f"Fewer than {_FEW_ROWS} rows have {format_list(few)}, so figures on it are rough."
        )
    others = [name for name in source.cells if name not in uses]
    table = source.columns(others, source.reader.options.text).loc[rows.X.index]
    time = source.columns([named["time"]]).iloc[:, 0] if "time" in named else None
    with source.error_context():
        uses |= {name: _use(table[name], doubts) for name in table}
        features = table[[name for name in table if uses[name] == "feature"]]
        if features.shape[1] == 0:
            reasons = "; ".join(f"{name!r} is {use}" for name, use in uses.items())
            raise ValueError(f"No column is left to rank by: {reasons}.")
        schema = Schema.of(features, source)
        monotone = _monotone(settings.monotone, uses, schema)
        rows.X = schema.conform(features, doubts)
        ids = [name for name in features if _suspicions.looks_like_id(features[name])]
        copies = _join_copies(rows, ids, settings, doubts)
        periods: list[str] = []
        if time is None:
            rows, folds, splits = _rows.random_folds(rows, settings.folds, settings.seed)
        else:
            times = first = _rows.read_times(time := time.loc[rows.X.index])
            if copies is not None:  # or a later entry would be tested on a fit to the earlier
                first = pd.Series(times).groupby(copies).transform("min").to_numpy()
            folds, splits = _rows.forward_folds(rows, first, settings.folds)
            periods = _rows.periods(time[own := times == first], times[own], folds[own])
    described = {name: _describe(table[name]) for name in table}
    described[named["target"]] = _describe(grades) | {"read as": "ordered classes"}
    columns = pd.DataFrame(
        [{"use": uses[name], **described.get(name, {})} for name in source.cells],
        pd.Index(source.cells.columns, name="column"),
    ).astype({"missing": "Int64", "distinct": "Int64"})
    set_aside = grades.index[grades.isna()].tolist()
    data = Training(rows, folds, splits, periods, named, monotone, schema, columns, set_aside)
    _note_suspects(data, ids, doubts)
    _note_subjects(data, source)
    _note_shared_items(data, ids, settings.seed, doubts)
    return data


def read_test(source: Source, settings: Settings, data: Training, first: Source) -> Graded:
    """Read a second graded file as the first was read."""
    present = {normalize_text(name) for name in source.cells}
    needed = ("target", "query", "baseline")
    wanted = {r: n for r, n in data.named.items() if r in needed or normalize_text(n) in present}
    with source.error_context():
        named = {role: find_column(name, source.cells, role) for role, name in wanted.items()}
    X, trained = data.schema.read(source), data.rows.grades
    numbers = None
    if settings.bins:
        trained = trained[~trained.index.duplicated()]
        numbers = first.columns([data.named["target"]]).iloc[:, 0].loc[trained.index]
    grades = read_test_grades(source, named["target"], settings, trained, numbers)
    rows = _read_roles(source, grades, named, settings)
    rows.X = X.loc[rows.X.index]
    if not rows.has_pair():
        raise ValueError(
            f"{source.path.name}: No two rows differ in grade, so nothing can be tested."
        )
    for role in data.named.keys() - named.keys() - {"time"}:
        source.log.warnings.append(f"It has no column {data.named[role]!r}, so it has no {role}.")
    for role, ids in (("group", rows.clusters), ("query", rows.queries)):
        if role in named and ids is not None and not np.ptp(ids):
            source.log.warnings.append(
                f"Its rows are of one {role}, so the test holds for it alone."
            )
    _warn_of_overlap(source, rows, named, first, data, settings.seed)
    return rows


def _stated_uses(cells: pd.DataFrame, settings: Settings) -> tuple[dict[str, str], dict[str, str]]:
    stated = {role: getattr(settings, role) for role in ("target", *ROLES)}
    named = {role: find_column(name, cells, role) for role, name in stated.items() if name}
    left_out = rejoined(settings.leave_out, cells)
    uses = {find_column(name, cells, "leave_out"): "left out" for name in left_out}
    uses |= {name: role for role, name in named.items() if role != "target"}
    if (target := named["target"]) in uses:
        where = "in leave_out" if uses[target] == "left out" else f"the {uses[target]}"
        raise ValueError(f"{target!r} is the target, so it cannot be {where}.")
    return named, uses | {target: "target"}


def _read_roles(
    source: Source, grades: pd.Series, named: dict[str, str], settings: Settings
) -> Graded:
    """The rows that count, as yet with no column to learn from."""
    kept = grades.dropna().index

    def column(role: str, as_written: bool = False) -> pd.Series:
        name = named[role]
        return source.columns([name], [name] * as_written)[name].loc[kept]

    def ids(role: str) -> Ints | None:
        return _rows.group_ids(column(role, True), source.log.warnings) if role in named else None

    weights = baseline = None
    if "weight" in named:
        cells = column("weight")
        with source.error_context():
            weights = _rows.read_weights(cells)
            kept, weights = kept[weights > 0], weights[weights > 0]
            if grades.loc[kept].nunique() < 2:
                raise ValueError(f"Fewer than two classes have a {named['weight']!r} above 0.")
    if "baseline" in named:
        cells = column("baseline")
        with source.error_context():
            baseline = _rows.read_baseline(cells, grades.cat.categories.tolist())
        baseline = settings.baseline_sign * baseline
        if grades.loc[kept[~np.isnan(baseline)]].nunique() < 2:
            source.log.warnings.append(
                f"The baseline {named['baseline']!r} is empty in too many rows to be tested."
            )
    rows = Graded(
        pd.DataFrame(index=kept), grades.loc[kept], weights, ids("query"), ids("group"), baseline
    )
    if weights is not None and (weights % 1).any():
        source.log.warnings.append(
            f"Column {named['weight']!r} has fractions, so it was taken as each row's importance "
            "and not as a count: a row is still one case."
        )
        rows.weights = weights / weights.mean()
        rows.clusters = np.arange(len(kept)) if rows.clusters is None else rows.clusters
    return rows


def _use(column: pd.Series, doubts: list[str]) -> str:
    if column.nunique(dropna=kind_of(column) != TEXT) < 2:
        return "left out: constant" if column.count() else "left out: empty"
    if _suspicions.is_text_id(column):
        doubts.append(
            f"Column {column.name!r} looks like an id, since nearly every row differs. It was "
            "left out."
        )
        return "left out: like an id"
    if _suspicions.may_be_names(column):
        doubts.append(
            f"Column {column.name!r} differs in nearly every row, so it was used by its words. If "
            "it is a name or an id, name it in leave_out."
        )
    return "feature"


def _monotone(stated: dict[str, int], uses: dict[str, str], schema: Schema) -> dict[str, int]:
    signs = {find_column(name, uses, "monotone"): sign for name, sign in stated.items()}
    for name in signs:
        if uses[name] != "feature":
            raise ValueError(f"monotone names {name!r}, which is not learnt from ({uses[name]}).")
        if schema.kinds[name] == TEXT:
            raise ValueError(f"monotone names {name!r}, which holds text. Write it as numbers.")
    return signs


def _join_copies(
    rows: Graded, ids: list[str], settings: Settings, doubts: list[str]
) -> Ints | None:
    """Make each row a cluster with its copies, and return their numbers, if there are any."""
    X = rows.X.drop(columns=ids)
    if X.shape[1] == 0 or rows.queries is not None:
        return None
    if (found := find_copies(X, rows.y, rows.weights, settings.seed)) is None:
        return None
    keys, odd = found
    joined = independent_units(keys, rows.clusters)
    assert joined is not None
    within_groups = rows.clusters is not None and joined.max() == rows.clusters.max()
    if within_groups or joined.max() + 1 < settings.folds:
        return None
    rows.clusters = joined
    if repeats(keys):
        doubts.append(
            f"{repeats(keys):,} rows repeat an earlier row in every column that is used"
            f"{f' but {odd!r}' if odd else ''}, so they were taken as copies: they were held out "
            "together, and count as one case in the intervals. If they were entered twice by "
            "mistake, remove them."
        )
    else:
        doubts.append(
            "The cases that a row counts are more alike than chance explains, so they were held "
            "out together, and the intervals rest on the rows and not on their counts."
        )
    return keys


def _note_shared_items(data: Training, ids: list[str], seed: int, doubts: list[str]) -> None:
    """An item may rightly turn up in two queries, so its rows are told of but not joined."""
    rows, X = data.rows, data.rows.X.drop(columns=ids)
    if rows.queries is None or X.shape[1] == 0 or not (found := find_copies(X, rows.y, None, seed)):
        return
    entries = pd.DataFrame({"item": found[0], "y": rows.y, "fold": data.folds}).drop_duplicates()
    n_shared, n_alike = (entries.duplicated(by).sum() for by in ("item", ["item", "y"]))
    if n_alike > max(0.85 * n_shared, 0.02 * len(X)):
        data.suspects.append("repeated rows")
        doubts.append(
            f"{n_alike:,} rows repeat a row of another query, grade and all, so a method can score "
            "well by remembering them. Remove copies, unless new queries will hold the same items."
        )


def _note_suspects(data: Training, ids: list[str], doubts: list[str]) -> None:
    rows = data.rows
    for name, column in rows.X.items():
        n_doubts = len(doubts)
        if name in ids:
            doubts.append(
                f"Column {name!r} looks like an id, and was used. If it is one, name it in "
                "leave_out; if it marks rows that belong together, give it as the group."
            )
        alone = _suspicions.c_alone(column, rows.y, data.folds, rows.weights)
        if alone >= _suspicions.LEAK_C:
            doubts.append(
                f"Column {name!r} may give the grade away: alone it reaches C = {alone:.3f}. "
                "If it is made from the grade, or known only afterwards, name it in leave_out; "
                "if it marks rows that belong together, give it as the group."
            )
        data.suspects += [repr(name)] * (len(doubts) > n_doubts)
    for name in _suspicions.count_columns(rows.X, rows.y) if rows.weights is None else ():
        doubts.append(
            f"Each row was taken as one case. If {name!r} says how many cases a row stands "
            f"for, pass weight={name!r}."
        )


def _note_subjects(data: Training, source: Source) -> None:
    """Leaving a firm's name out hides it, but its other columns may still give it away."""
    once = ~data.rows.X.index.duplicated()  # a row of counts is in several folds
    X, y, folds = data.rows.X[once], data.rows.y[once], data.folds[once]
    left_out = data.columns.index[data.columns["use"] == "left out"].tolist()
    columns = X.join(source.columns(left_out, left_out))
    found = [
        name
        for name, column in columns.items()
        if _suspicions.marks_subjects(column, y, folds, None if name in X else X)
    ]
    if not found:
        return
    # A patient's age may mark her as well as her number does, but it is no group.
    name = max(found, key=lambda n: (columns[n].dtype.kind != "f", columns[n].nunique()))
    others = f" (or {format_list(n for n in found if n != name)})" if found[1:] else ""
    data.suspects += [repr(name)] * (repr(name) not in data.suspects)
    source.log.warnings.append(
        f"Rows with the same {name!r}{others} have much the same grade, so a method can score well "
        f"by remembering them. For figures that hold for new ones, pass group={name!r}."
    )


def _warn_of_overlap(
    source: Source, rows: Graded, named: dict[str, str], first: Source, data: Training, seed: int
) -> None:
    """A test on cases that the ranker has seen is no test."""
    trained = data.rows
    both = pd.concat([trained.X, rows.X]).astype(dict.fromkeys(data.schema.levels, object))
    ids = [name for name in both if _suspicions.looks_like_id(trained.X[name])]
    both = both.drop(columns=ids) if len(ids) < both.shape[1] else both
    keys, _ = find_copies(both, np.r_[trained.y, rows.y], None, seed) or (np.arange(len(both)), "")
    seen = np.isin(keys[len(trained.X) :], keys[: len(trained.X)])
    if seen.any() and rows.weights is None:
        source.log.warnings.append(
            f"{seen.sum():,} of its rows are also among the graded rows, so the test flatters the "
            "ranker. Remove them from one file."
        )
    for role in ("group", "query"):
        if role in named:
            known = set(first.cells[data.named[role]].dropna().map(normalize_text)) - {""}
            if shared := source.cells[named[role]].dropna().map(normalize_text).isin(known).sum():
                source.log.warnings.append(
                    f"{shared:,} of its rows have a {named[role]!r} that the graded rows have too, "
                    "so the test does not show how new ones are ranked."
                )


def _describe(column: pd.Series) -> dict[str, object]:
    kind, known = kind_of(column), column.dropna()
    if kind in (TEXT, FLAG) or known.empty:
        counts = known.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        values = format_list(counts.index[counts > 0], 3)
    else:
        ends = known.min(), known.max()
        values = " to ".join(f"{v:.7g}" if isinstance(v, float) else as_text(v) for v in ends)
    missing = len(column) - len(known)
    return {"read as": kind, "missing": missing, "distinct": known.nunique(), "values": values}
