"""The findings in a few plain sentences, with the worst news first."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from mprank._core.diagnostics import Message, Option
from mprank._core.text import format_list
from mprank.plots import method_label
from mprank.rankers import MAX_CLASSES
from mprank.report._methods import SIMPLE_METHODS
from mprank.report._rows import MIN_UNITS, Graded, effective_count
from mprank.report._training import Training
from mprank.report._wording import format_interval, join_lines

HELD_OUT, TEST = "held out", "test"


class _Priority(IntEnum):
    """The order of the findings."""

    FAILED_TEST = auto()
    NO_SIGNAL = auto()
    UNRELIABLE = auto()
    BASELINE_NOT_BEATEN = auto()
    RESULT = auto()


class _Finding(NamedTuple):
    priority: _Priority
    text: str


def too_few_units(rows: Graded) -> str:
    """A warning if the intervals rest on few groups or queries, or on a few large ones."""
    if rows.units is None or effective_count(rows.units, rows.frequencies) >= MIN_UNITS:
        return ""
    n_units = len(np.unique(rows.units))
    kind = "groups" if rows.queries is None else "queries"
    cause = f"A few {kind} hold most of the rows"
    if n_units < MIN_UNITS:
        cause = f"There are only {n_units} {kind}"
    return (
        f"{cause}: too few to show how well new ones are ranked, however many rows they have. "
        "Add more, or name no such column if new rows will come from these same ones."
    )


def beats_chance(comparison: pd.DataFrame) -> bool:
    """Whether the best method's interval lies above chance level."""
    return bool(comparison["low"].iloc[0] > 0.5)


def simpler_method(comparison: pd.DataFrame) -> str | None:
    """The best of the simplest methods that are not shown to be worse, unless it is the winner."""
    if not beats_chance(comparison):
        return None
    not_behind = comparison.index[~comparison["really_behind"]]
    for family in SIMPLE_METHODS:
        names = [name for name in not_behind if name in family]
        if names:
            return None if names[0] == comparison.index[0] else names[0]
    return None


def write_verdict(
    training: Training,
    comparison: pd.DataFrame,
    checks: pd.DataFrame,
    few_units: str,
    test_unusable: bool,
    baseline_sign: int,
) -> Message:
    """One line for each finding, and a last one on the order of the grades."""
    held_out = checks.loc[HELD_OUT]
    findings = [_on_held_out(training, comparison, held_out, few_units)]
    if TEST in checks.index:
        findings.append(_on_test(checks.loc[TEST], held_out))
    if test_unusable:
        text = (
            "The test file tested nothing: its rows or their groups are also among the graded "
            "rows. The figures below come from the graded file alone."
        )
        findings.append(_Finding(_Priority.UNRELIABLE, text))
    if "lead" in checks and checks["lead"].notna().any():
        check = checks.dropna(subset="lead").iloc[-1]
        findings.append(_on_baseline(check, training.named["baseline"], baseline_sign))
    if beats_chance(comparison):
        if training.suspects:
            suspects = format_list(training.suspects)
            text = f"The figures in this report may be too good: see the warnings on {suspects}."
            findings.append(_Finding(_Priority.UNRELIABLE, text))
        findings += [_Finding(_Priority.RESULT, text) for text in _on_methods(comparison)]
    findings.sort(key=lambda finding: finding.priority)
    classes = training.rows.classes
    order = (
        f"The grades, lowest first: {format_list(classes, MAX_CLASSES)}. "
        f"Rows most like {classes[-1]!r} go to the top of the list."
    )
    return join_lines([*(finding.text for finding in findings), order])


def _c_with_interval(check: pd.Series) -> str:
    return f"C = {check.c_index:.3f} (95% interval {format_interval(check.low, check.high, 0.5)})"


def _ndcg(check: pd.Series) -> str:
    return f" NDCG in the first 10 positions is {check.ndcg:.3f}." if "ndcg" in check else ""


def _on_held_out(
    training: Training, comparison: pd.DataFrame, check: pd.Series, few_units: str
) -> _Finding:
    best, c = method_label(comparison.index[0]), _c_with_interval(check)
    if beats_chance(comparison):
        opening = f"{best} ranks best, with" if len(comparison) > 1 else f"{best} has"
        where = "later rows than it learnt from" if training.periods else "held-out rows"
        pairs = "pairs of rows" if training.rows.queries is None else "pairs of one query's rows"
        text = (
            f"{opening} {c} on {where}: of 100 {pairs} with different grades, it puts about "
            f"{100 * check.c_index:.0f} in the right order, and a random order would put 50."
        )
        return _Finding(_Priority.RESULT, text + _ndcg(check))
    if few_units:
        return _Finding(_Priority.NO_SIGNAL, f"{few_units} The best method, {best}, has {c}.")
    selection = f" in the best of {len(comparison)}" if len(comparison) > 1 else ""
    text = (
        f"No method is shown to rank better than chance. The best, {best}, has {c}, which luck "
        f"could explain{selection}. Do not rely on the ranking."
    )
    return _Finding(_Priority.NO_SIGNAL, text)


def _on_test(test: pd.Series, held_out: pd.Series) -> _Finding:
    result = f"{test.rows:,.0f} rows of the test file it has {_c_with_interval(test)}"
    margin = np.hypot(test.high - test.c_index, held_out.c_index - held_out.low)
    is_lower = held_out.c_index - test.c_index > margin
    if is_lower:
        result += ", which is lower than luck explains"
    if test.low > 0.5 and not is_lower:
        return _Finding(_Priority.RESULT, f"On the {result}.{_ndcg(test)}")
    if test.low > 0.5:
        text = (
            f"The ranker did worse in the test than on held-out rows. On the {result}. Expect "
            f"this figure, not the one below.{_ndcg(test)}"
        )
    elif test.c_index >= held_out.low > 0.5:
        text = (
            f"The test does not show that the ranker beats chance. On the {result}, so it may be "
            "no better than chance. Test it on more rows."
        )
    else:
        text = (
            f"The ranker failed the test, in which it was no better than chance. On the {result}. "
            "Do not rely on the ranking."
        )
    return _Finding(_Priority.FAILED_TEST, text)


def _on_baseline(check: pd.Series, name: str, sign: int) -> _Finding:
    rows = f"the {check.baseline_rows:,.0f} {'test' if check.name == TEST else 'held-out'} rows"
    if check.baseline_rows < check.rows:
        rows += " that have one"
    result = f"The baseline {name!r} has C = {check.baseline_c:.3f} on {rows}."
    interval = format_interval(check.lead_low, check.lead_high, sign="+")
    lead = f"{check.lead:+.3f} in C (95% interval {interval})"
    if 0.5 - check.baseline_c > check.c_index - check.low:  # below 0.5 by more than the margin
        text: str = Message(
            f"{result} That is below chance level, so it may run the other way. Reversed it has "
            f"{1 - check.baseline_c:.3f}; to test against that, give ",
            Option("baseline", f"{name}:-1" if sign > 0 else name),
            " instead.",
        )
    elif check.lead_low > 0:
        return _Finding(_Priority.RESULT, f"{result} The ranker really beats it, by {lead}.")
    elif check.lead_high < 0:
        text = (
            f"The ranker is really worse than the baseline, by {lead}: keep the baseline. {result}"
        )
    else:
        text = f"{result} The ranker is not shown to beat it: the difference is {lead}."
    return _Finding(_Priority.BASELINE_NOT_BEATEN, text)


def _on_methods(comparison: pd.DataFrame) -> list[str]:
    best, others = method_label(comparison.index[0]), comparison.iloc[1:]
    if others.empty:
        return [f"No other method was compared with {best}."]
    is_behind = others["really_behind"]
    if is_behind.all():
        return [
            f"{best} is really better than each of the other methods, even allowing for having "
            f"picked the best of {len(comparison)}. Its lead over the next, "
            f"{method_label(others.index[0])}, is {others['behind'].iloc[0]:.2g} in C."
        ]
    close = _list_methods(others.index[~is_behind], "or")
    lines = [f"{best} is not shown to be better than {close}: its lead could be luck."]
    if is_behind.any():
        lines[0] += f" It is really better than {_list_methods(others.index[is_behind], 'and')}."
    simpler = simpler_method(comparison)
    if simpler:
        row = comparison.loc[simpler]
        text = (
            f"{method_label(simpler)} is simpler, gives exact reasons, and is not shown to be "
            f"worse: it is {row.behind:.3f} behind in C, and could be up to {row.behind_high:.3f}. "
            "To rank with it, run again with "
        )
        lines.append(Message(text, Option("methods", simpler), " in place of the present methods."))
    return lines


def _list_methods(methods: pd.Index, conjunction: str) -> str:
    *first, last = map(method_label, methods)
    return f"{', '.join(first)} {conjunction} {last}" if first else last
