"""Reading the graded file into rows to learn from, with an account of every column."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pandas as pd

from mprank._core.diagnostics import InputError, Option
from mprank._core.tables import TEXT
from mprank._core.text import find_column, format_list, normalize_text
from mprank._readers import Source
from mprank.report._columns import Schema, describe_column, pool_rare_levels
from mprank.report._folds import Folds, cut_into_periods, forward_folds, random_folds
from mprank.report._grades import read_grades
from mprank.report._rows import Graded, read_rows
from mprank.report._screening import FEATURE, LEFT_OUT, Screening
from mprank.report._settings import ROLES, Settings, rejoin_names
from mprank.report._times import describe_periods, read_times

_FEW_ROWS = 10


@dataclass(frozen=True)
class Training:
    """The graded file, ready for fitting."""

    source: Source
    rows: Graded  # one for each row of the file that is used
    features: pd.DataFrame  # rows.X before its rare levels were pooled
    folds: Folds
    periods: list[str]  # a description of each period, if the folds go by time
    named: dict[str, str]  # the column of the target, and of each of ROLES that has one
    monotone: dict[str, int]
    schema: Schema
    columns: pd.DataFrame  # how each column of the file was understood
    set_aside: list[int]  # the rows that have no grade
    suspects: list[str]  # the columns that may inflate the figures


def read_training(source: Source, settings: Settings) -> Training:
    """Read, screen and split the graded rows. Warnings go to the source's log."""
    with source.error_context():
        keep = _find_columns(settings.keep, source, "keep")
        named, uses = _stated_uses(source, settings, keep)
    grades = read_grades(source, named["target"], settings)
    rows = read_rows(source, grades, named, settings.weight_type, settings.baseline_sign)
    _warn_of_small_classes(rows, source)

    table = _read_other_columns(source, uses).loc[rows.X.index]
    screening = Screening(source, rows, uses, keep, settings)
    screening.screen(table)
    if screening.group:
        named["group"] = screening.group

    with source.error_context():
        _check_some_features(screening)
        schema = Schema.of(table[screening.features], source)
        monotone = _check_monotone(settings.monotone, screening.uses, schema)
        features = schema.conform(table[screening.features])
    rows = replace(screening.rows, X=pool_rare_levels(features))

    folds, periods = _split(source, rows, screening, named.get("time"), settings)
    screening.check_features(folds)
    return Training(
        source=source,
        rows=rows,
        features=features,
        folds=folds,
        periods=periods,
        named=named,
        monotone=monotone,
        schema=schema,
        columns=_describe_columns(source, table, grades, uses, screening.uses),
        set_aside=grades.index[grades.isna()].tolist(),
        suspects=list(dict.fromkeys(screening.suspects)),
    )


def _find_columns(names: list[str], source: Source, parameter: str) -> list[str]:
    return [
        find_column(name, source.cells, parameter) for name in rejoin_names(names, source.cells)
    ]


def _stated_uses(
    source: Source, settings: Settings, keep: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the column of each role, and the use of each column that the user named."""
    named = {}
    for role in ("target", *ROLES):
        if getattr(settings, role):
            named[role] = find_column(getattr(settings, role), source.cells, role)
    # The label may be a column that only the file to rank has.
    uses = {
        name: "label"
        for name in source.cells
        if settings.label
        and normalize_text(name) == normalize_text(settings.label)
        and name not in keep
    }
    uses |= dict.fromkeys(_find_columns(settings.leave_out, source, "leave_out"), LEFT_OUT)
    uses |= {name: role for role, name in named.items() if role != "target"}
    target = named["target"]
    if target in uses:
        option = Option("leave_out" if uses[target] == LEFT_OUT else uses[target])
        raise InputError(f"{target!r} is the target, so it cannot be named in ", option, ".")
    uses[target] = "target"
    for name in keep:
        if uses.get(name, LEFT_OUT) != LEFT_OUT:
            raise InputError(Option("keep"), f" names {name!r}, which is the {uses[name]}.")
    return named, uses


def _read_other_columns(source: Source, uses: dict[str, str]) -> pd.DataFrame:
    """The columns with no role. Those left out are read as text, so that no cell is refused."""
    unused = [name for name, use in uses.items() if use in (LEFT_OUT, "label")]
    table = source.columns([n for n in source.cells if n not in uses], source.reader.options.text)
    for name, column in source.columns(unused, unused).items():
        numbers = pd.to_numeric(column, errors="coerce").astype(float)
        table[name] = numbers if numbers.count() == column.count() else column
    return table


def _warn_of_small_classes(rows: Graded, source: Source) -> None:
    counts = rows.class_counts
    small = counts.index[counts < _FEW_ROWS]
    if len(small):
        source.log.warnings.append(
            f"Fewer than {_FEW_ROWS} rows have {format_list(small)}, so the figures on such a "
            "grade are rough."
        )


def _check_some_features(screening: Screening) -> None:
    if not screening.features:
        reasons = "; ".join(f"{name!r} is {use}" for name, use in screening.uses.items())
        raise InputError(
            f"No column is left to rank by: {reasons}. To learn from a column that was taken for "
            "an id or a group, name it in ",
            Option("keep"),
            ".",
        )


def _check_monotone(stated: dict[str, int], uses: dict[str, str], schema: Schema) -> dict[str, int]:
    signs = {find_column(name, uses, "monotone"): sign for name, sign in stated.items()}
    option = Option("monotone")
    for name in signs:
        if uses[name] != FEATURE:
            raise InputError(option, f" names {name!r}, which is not learnt from ({uses[name]}).")
        if schema.kinds[name] == TEXT:
            raise InputError(option, f" names {name!r}, which holds text. Write it as numbers.")
    return signs


def _split(
    source: Source, rows: Graded, screening: Screening, time: str | None, settings: Settings
) -> tuple[Folds, list[str]]:
    """Return the folds, and a description of each period if they go by time."""
    copies = screening.copies
    if time is None:
        with source.error_context():
            return random_folds(rows, copies, settings.folds, settings.seed), []
    times = read_times(source, time, rows.X.index)
    first_times = times
    if copies is not None and rows.queries is None:  # a copy belongs to its original's period
        first_times = pd.Series(times).groupby(copies).transform("min").to_numpy()
    period = cut_into_periods(rows, first_times, settings.folds)
    with source.error_context():
        folds = forward_folds(rows, period, copies, settings.seed)
    is_first = times == first_times
    cells = source.cells[time].loc[rows.X.index[is_first]]
    return folds, describe_periods(cells, times[is_first], period[is_first])


def _describe_columns(
    source: Source,
    table: pd.DataFrame,
    grades: pd.Series,
    stated_uses: dict[str, str],
    uses: dict[str, str],
) -> pd.DataFrame:
    records = []
    for name in source.cells:
        record: dict[str, object] = {"use": uses[name]}
        if uses[name] == "target":
            record |= describe_column(grades, show_values=True) | {"read as": "ordered classes"}
        elif name not in stated_uses:
            record |= describe_column(table[name], show_values=uses[name] == FEATURE)
        records.append(record)
    columns = pd.DataFrame(records, pd.Index(source.cells.columns, name="column"))
    return columns.astype({"missing": "Int64", "distinct": "Int64"})
