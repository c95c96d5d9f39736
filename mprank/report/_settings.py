"""The parameters of a report, which may all come as text, checked before any work."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from mprank._core.checks import check_count, check_seed
from mprank._core.parsing import as_flag, as_list
from mprank._core.text import as_text, normalize_text
from mprank._readers import EVERY_COLUMN, ReadOptions
from mprank.rankers import MAX_CLASSES

ROLES = ("group", "time", "query", "weight", "baseline")  # parameters that name one column
_READING = [field.name for field in fields(ReadOptions)]
_SHARED = ("decimal", "day_first", "missing")  # what the other files take from the first
_SIGNS = {"1": 1, "+1": 1, "+": 1, "-1": -1, "-": -1, "0": 0}
_COLUMN_AND_VALUE = re.compile(r"(.+)[:=](?! )(.+)")  # not "Error: timeout"
_TIME = re.compile(r"([\d/.-]+[ T])?\d\d?(:\d\d)+")
_MOST_COMMAS = 8  # in one name


@dataclass
class Settings:
    """What to learn and how to test it. Empty text counts as not given."""

    target: str
    classes: list[str]
    bins: int | None
    leave_out: list[str]
    group: str
    folds: int
    seed: int
    time: str
    query: str
    weight: str
    baseline: str
    monotone: dict[str, int]
    baseline_sign: int = 1

    def __post_init__(self) -> None:
        for name in ("target", *ROLES):
            setattr(self, name, _column_name(getattr(self, name), name))
        self.classes = [as_text(name) for name in _items(self.classes)]
        self.leave_out = [as_text(name) for name in _items(self.leave_out)]
        self.folds = _count(self.folds, "folds", least=2)
        self.seed = check_seed(_count(self.seed, "seed", least=0))
        self.bins = _count(self.bins, "bins", least=2) if self.bins not in (None, "", 0) else None
        self.monotone = _signs(self.monotone)
        if found := re.fullmatch(r"(.+):\s*([-+]1)", self.baseline):
            self.baseline, self.baseline_sign = found[1], int(found[2])
        if not self.target:
            raise ValueError("target is empty. Name the column that holds the grades.")
        if self.query and self.weight:
            raise ValueError("Give query or weight, not both: a row takes one place in a list.")
        self._check_classes()

    def _check_classes(self) -> None:
        if self.classes and self.bins:
            raise ValueError("Give classes for graded rows or bins for a numeric target, not both.")
        if len(self.classes) == 1:
            raise ValueError(
                f"classes names only {self.classes[0]!r}. List at least two, lowest first and "
                "with commas between, as in low,medium,high."
            )
        if max(len(self.classes), self.bins or 0) > MAX_CLASSES:
            raise ValueError(f"classes and bins are limited to {MAX_CLASSES}.")


def rejoined(pieces: list[str], known: Iterable[Any]) -> list[str]:
    """Put together again the known names that a list has cut at their commas, as in $24,999."""
    with_commas = (as_text(name) for name in known if "," in as_text(name))
    whole = {tuple(map(normalize_text, name.split(","))): name for name in with_commas}
    folded, names, at = tuple(map(normalize_text, pieces)), [], 0
    while at < len(pieces):
        spans = range(min(len(pieces) - at, _MOST_COMMAS + 1), 1, -1)
        span = next((n for n in spans if folded[at : at + n] in whole), 1)
        names.append(whole.get(folded[at : at + span], pieces[at]))
        at += span
    return names


def reading_options(given: Mapping[str, Any]) -> dict[str, ReadOptions]:
    """The reader's options for each file. Those of the others begin with ``rank_`` or ``test_``."""
    stated: dict[str, dict[str, Any]] = {"path": {}, "rank": {}, "test": {}}
    for name, value in given.items():
        file, option = (name[:4], name[5:]) if name[:5] in ("rank_", "test_") else ("path", name)
        if option not in _READING or (option == "text" and file != "path"):
            raise ValueError(f"There is no parameter {name!r}. Check its spelling.")
        if value is not None and value != "":
            stated[file][option] = value
    shared = {name: value for name, value in stated["path"].items() if name in _SHARED}
    return {file: _options(shared | own) for file, own in stated.items()}


def _options(stated: dict[str, Any]) -> ReadOptions:
    readers: dict[str, Callable[[Any], Any]] = {
        "header_row": _header_rows,
        "day_first": lambda value: as_flag(value, "day_first"),
        "missing": _missing,
        "text": _items,
    }
    return ReadOptions(**{k: readers[k](v) if k in readers else v for k, v in stated.items()})


def _missing(value: Any) -> Any:
    """Read text such as ``tbc,health:9``, in which the 9 holds for one column."""
    if isinstance(value, Mapping):
        return value
    by_column: dict[str, list[str]] = {}
    for item in map(str, _items(value)):
        found = None if _TIME.fullmatch(item) else _COLUMN_AND_VALUE.fullmatch(item)
        column, spelling = found.groups() if found else (EVERY_COLUMN, item)
        by_column.setdefault(column, []).append(spelling)
    return by_column


def _header_rows(value: Any) -> Any:
    rows = [_count(row, "header_row", least=0) for row in _items(value)]
    return rows[0] if len(rows) == 1 else rows


def _items(value: Any) -> list[Any]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    return list(value) if is_several else as_list(value)


def _column_name(value: Any, parameter: str) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise ValueError(f"{parameter} must be the name of one column; got {type(value).__name__}.")
    return as_text(value)


def _signs(given: Any) -> dict[str, int]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        items = _items(given.strip().strip("{}") if isinstance(given, str) else given)
        pairs = [as_text(item).rpartition(":")[::2] for item in items]
    signs: dict[str, int] = {}
    for name, sign in pairs:
        name, sign = as_text(name).strip().strip("'\""), _SIGNS.get(as_text(sign).strip())
        if not name or sign is None or signs.setdefault(name, sign) != sign:
            raise ValueError(
                "monotone must give each column one sign, as in debt:-1,income:1, with 1 if the "
                f"grade may only rise with it and -1 if it may only fall; got {given!r}."
            )
    return {name: sign for name, sign in signs.items() if sign}


def _count(value: Any, name: str, least: int) -> int:
    is_digits = isinstance(value, str) and value.strip().isdecimal()
    return check_count(int(value) if is_digits else value, name, least)
