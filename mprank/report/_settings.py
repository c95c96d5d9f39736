"""Parsing and checking the parameters of a report, all of which may be given as text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from mprank._core.checks import check_count, check_seed
from mprank._core.diagnostics import InputError, Option
from mprank._core.parsing import as_flag, as_list
from mprank._core.text import as_text, normalize_text
from mprank._core.weights import resolve_weights
from mprank._readers import EVERY_COLUMN, ReadOptions
from mprank.rankers import MAX_CLASSES

ROLES = ("group", "time", "query", "weight", "baseline")  # parameters that name one column
_READING_OPTIONS = [field.name for field in fields(ReadOptions)]
_SHARED_OPTIONS = ("decimal", "day_first", "missing")  # these apply to all files
_SIGNS = {"1": 1, "+1": 1, "+": 1, "-1": -1, "-": -1, "0": 0}
_COLUMN_AND_VALUE = re.compile(r"(.+)[:=](?! )(.+)")  # not "Error: timeout"
_TIME_OF_DAY = re.compile(r"([\d/.-]+[ T])?\d\d?(:\d\d)+")
_MAX_COMMAS = 8  # in one name


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to learn and how to test it. A column that was not named is the empty string."""

    target: str
    classes: list[str]
    bins: int | None
    leave_out: list[str]
    keep: list[str]
    label: str
    group: str
    time: str
    query: str
    weight: str
    weight_type: str | None
    baseline: str
    baseline_sign: int
    monotone: dict[str, int]
    folds: int
    seed: int

    @classmethod
    def parse(cls, **given: object) -> Settings:
        """Convert the arguments of ``rank_table``. Empty text counts as not given."""
        columns = {name: _column_name(given[name], name) for name in ("target", "label", *ROLES)}
        baseline_sign = 1
        signed = re.fullmatch(r"(.+):\s*([-+]1)", columns["baseline"])
        if signed:
            columns["baseline"] = signed[1]
            baseline_sign = int(signed[2])
        has_bins = given["bins"] not in (None, "", 0)
        return cls(
            classes=_texts(given["classes"]),
            bins=_count(given["bins"], "bins", minimum=2) if has_bins else None,
            leave_out=_texts(given["leave_out"]),
            keep=_texts(given["keep"]),
            weight_type=as_text(given["weight_type"]) or None,
            baseline_sign=baseline_sign,
            monotone=_monotone_signs(given["monotone"]),
            folds=_count(given["folds"], "folds", minimum=2),
            seed=check_seed(_count(given["seed"], "seed", minimum=0)),
            **columns,
        )

    def __post_init__(self) -> None:
        classes, bins, weight = Option("classes"), Option("bins"), Option("weight")
        if not self.target:
            raise InputError(Option("target"), " is empty. Name the column that holds the grades.")
        if self.query and self.weight:
            reason = ", not both: a row takes one position in a list."
            raise InputError("Give ", Option("query"), " or ", weight, reason)
        if self.weight_type and not self.weight:
            raise InputError(
                Option("weight_type"), " needs a column of weights. Give ", weight, "."
            )
        resolve_weights(None, self.weight_type)  # raises for an unknown type
        if self.classes and self.bins:
            raise InputError(
                "Give ", classes, " for grades or ", bins, " for a numeric target, not both."
            )
        if len(self.classes) == 1:
            raise InputError(
                classes,
                f" names only {self.classes[0]!r}. List at least two, lowest first and separated "
                "by commas, as in low,medium,high.",
            )
        if max(len(self.classes), self.bins or 0) > MAX_CLASSES:
            raise InputError(classes, " and ", bins, f" are limited to {MAX_CLASSES}.")


def rejoin_names(pieces: list[str], known: Iterable[object]) -> list[str]:
    """Restore the known names that were split at their commas, such as "$24,999"."""
    by_pieces = {
        tuple(map(normalize_text, name.split(","))): name
        for name in map(as_text, known)
        if "," in name
    }
    normalized = tuple(map(normalize_text, pieces))
    names = []
    start = 0
    while start < len(pieces):
        ends = range(min(len(pieces), start + _MAX_COMMAS + 1), start + 1, -1)
        end = next((end for end in ends if normalized[start:end] in by_pieces), start + 1)
        names.append(by_pieces.get(normalized[start:end], pieces[start]))
        start = end
    return names


def reading_options(given: Mapping[str, object]) -> dict[str, ReadOptions]:
    """The reader's options for the files "path", "rank" and "test".

    An option for one of the last two has the prefix ``rank_`` or ``test_``.
    """
    by_file: dict[str, dict[str, object]] = {"path": {}, "rank": {}, "test": {}}
    for name, value in given.items():
        file, option = "path", name
        if name.startswith(("rank_", "test_")):
            file, option = name.split("_", 1)
        if option not in _READING_OPTIONS or (option == "text" and file != "path"):
            raise ValueError(f"There is no parameter {name!r}. Check its spelling.")
        if value is not None and value != "":
            by_file[file][option] = _reading_value(option, value)
    shared = {name: value for name, value in by_file["path"].items() if name in _SHARED_OPTIONS}
    arguments: dict[str, dict[str, Any]] = {file: shared | own for file, own in by_file.items()}
    return {file: ReadOptions(**own) for file, own in arguments.items()}


def _reading_value(option: str, value: object) -> object:
    if option == "header_row":
        rows = [_count(row, option, minimum=0) for row in _items(value)]
        return rows[0] if len(rows) == 1 else rows
    if option == "day_first":
        return as_flag(value, option)
    if option == "missing" and not isinstance(value, Mapping):
        return _missing_by_column(value)
    return _items(value) if option == "text" else value


def _missing_by_column(value: object) -> dict[str, list[str]]:
    """Parse text such as ``tbc,health:9``, in which the 9 applies to one column."""
    by_column: dict[str, list[str]] = {}
    for item in map(str, _items(value)):
        match = None if _TIME_OF_DAY.fullmatch(item) else _COLUMN_AND_VALUE.fullmatch(item)
        column, spelling = match.groups() if match else (EVERY_COLUMN, item)
        by_column.setdefault(column, []).append(spelling)
    return by_column


def _items(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return list(as_list(value))


def _texts(value: object) -> list[str]:
    return [as_text(item) for item in _items(value)]


def _column_name(value: object, parameter: str) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        kind = type(value).__name__
        raise InputError(Option(parameter), f" must be the name of one column; got {kind}.")
    return as_text(value)


def _monotone_signs(given: object) -> dict[str, int]:
    if isinstance(given, Mapping):
        pairs = [(as_text(name), as_text(sign)) for name, sign in given.items()]
    else:
        items = _texts(given.strip().strip("{}") if isinstance(given, str) else given)
        pairs = [(name, sign) for name, _, sign in (item.rpartition(":") for item in items)]
    signs: dict[str, int] = {}
    for typed_name, typed_sign in pairs:
        name = typed_name.strip().strip("'\"")
        sign = _SIGNS.get(typed_sign.strip())
        if not name or sign is None or signs.get(name, sign) != sign:
            raise InputError(
                Option("monotone"),
                " must give each column one sign, as in debt:-1,income:1, with 1 if the grade may "
                f"only rise with it and -1 if it may only fall; got {given!r}.",
            )
        signs[name] = sign
    return {name: sign for name, sign in signs.items() if sign}


def _count(value: object, name: str, minimum: int) -> int:
    if isinstance(value, str) and value.strip().isdecimal():
        value = int(value)
    return check_count(value, name, minimum)
