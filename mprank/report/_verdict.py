"""The findings in a few plain sentences."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mprank.plots import method_label
from mprank.report._methods import SIMPLE
from mprank.report._rows import Graded
from mprank.report._training import Training

HELD_OUT, TEST = "held out", "test"
_FEW_UNITS = 10


def too_few_units(rows: Graded) -> str:
    """A caution if the intervals rest on a handful of groups, counting a large one as most."""
    if rows.units is None:
        return ""
    sizes = np.bincount(rows.units, rows.counts)
    n, kind = np.count_nonzero(sizes), "groups" if rows.queries is None else "queries"
    if sizes.sum() ** 2 >= _FEW_UNITS * (sizes @ sizes) * (1 - 1e-9):
        return ""
    few = f"There are only {n} {kind}" if n < _FEW_UNITS else f"A few {kind} hold most of the rows"
    return (
        f"{few}: too few to show how well new ones are ranked, however many rows they have. "
        "Add more, or name no such column if new rows will come from these same ones."
    )


def simpler_method(comparison: pd.DataFrame) -> str | None:
    """The best of the simplest methods that are not shown to be worse than a less simple best."""
    for kind in SIMPLE:
        level = [name for name in comparison.index[~comparison.really_behind] if name in kind]
        if level:
            return None if level[0] == comparison.index[0] else level[0]
    return None


def verdict(
    data: Training, comparison: pd.DataFrame, checks: pd.DataFrame, beats_chance: bool, few: str
) -> list[str]:
    """One paragraph for each finding."""
    best, c = method_label(comparison.index[0]), checks.loc[HELD_OUT]
    if beats_chance:
        opening = f"{best} ranks best, with" if len(comparison) > 1 else f"{best} has"
        pairs = "pairs of rows" if data.rows.queries is None else "pairs of one query's rows"
        when = " on later rows than it learnt from" if data.periods else ""
        said = [
            f"{opening} {_figure(c)}{when}: of 100 {pairs} with different grades, it puts about "
            f"{100 * c.c_index:.0f} in the right order, and chance would put 50.{_ndcg(c)}"
        ]
    elif few:
        said = [f"{few} Across them the best method, {best}, has {_figure(c)}."]
    else:
        picked = f" in the best of {len(comparison)}" * (len(comparison) > 1)
        said = [
            f"No method is shown to rank better than chance. The best, {best}, has {_figure(c)}, "
            f"which luck could explain{picked}. Do not rely on the ranking."
        ]
    if beats_chance and data.suspects:
        suspects = ", ".join(data.suspects[:5]) + " and others" * (len(data.suspects) > 5)
        said[0] += f" These figures may be too good: see the warnings on {suspects}."
    if TEST in checks.index:
        said.append(_on_test(checks.loc[TEST], c))
    if "lead" in checks and len(compared := checks.dropna(subset="lead")):
        said.append(_against_baseline(compared.iloc[-1], data.named["baseline"]))
    if beats_chance:
        said.append(_against_others(best, comparison.iloc[1:]))
    if beats_chance and (simpler := simpler_method(comparison)):
        row = comparison.loc[simpler]
        said.append(
            f"{method_label(simpler)} is simpler, gives exact reasons, and is not shown to be "
            f"worse: it is {row.behind:.3f} behind in C, and could be up to {row.behind_high:.3f}. "
            f"To rank with it, run again with methods={simpler}."
        )
    return said


def _figure(c: pd.Series) -> str:
    return f"C = {c.c_index:.3f} (95% interval {c.low:.3f} to {c.high:.3f})"


def _ndcg(c: pd.Series) -> str:
    return f" NDCG in the first 10 places is {c.ndcg:.3f}." if "ndcg" in c else ""


def _on_test(test: pd.Series, held: pd.Series) -> str:
    said = f"On the {test.rows:,.0f} rows of the test file it has {_figure(test)}"
    luck = np.hypot(test.high - test.c_index, held.c_index - held.low)
    if held.c_index - test.c_index > luck:
        said += ", which is lower than luck explains: expect this figure, not the one above"
    elif test.low <= 0.5:
        said += ", which chance could reach"
    return f"{said}.{_ndcg(test)}"


def _against_baseline(c: pd.Series, name: str) -> str:
    where = "test" if c.name == TEST else "held-out"
    rows = f"the {c.baseline_rows:,.0f} {where} rows" + " that have one" * bool(
        c.baseline_rows < c.rows
    )
    said = f"The baseline {name!r} has C = {c.baseline_c:.3f} on {rows}."
    gap = f"{c.lead:+.3f} in C (95% interval {c.lead_low:+.3f} to {c.lead_high:+.3f})"
    if c.baseline_c < 0.5 and c.c_index - c.low < 0.5 - c.baseline_c:  # by more than luck
        return (
            f"{said} That is below chance, so it may run the other way. Turned round it has "
            f"{1 - c.baseline_c:.3f}; to test against that, give baseline={name}:-1, or :1 if "
            "you gave :-1."
        )
    if c.lead_low > 0:
        return f"{said} The ranker really beats it, by {gap}."
    if c.lead_high < 0:
        return f"{said} The ranker is really worse, by {gap}: keep the baseline."
    return f"{said} The ranker is not shown to beat it: the difference is {gap}."


def _against_others(best: str, others: pd.DataFrame) -> str:
    if others.empty:
        return f"No other method was compared with {best}."
    if others.really_behind.all():
        return (
            f"{best} is really better than each of the other methods, even allowing for having "
            f"picked the best of {len(others) + 1}. Its lead over the next, "
            f"{method_label(others.index[0])}, is {others.behind.iloc[0]:.4f} in C."
        )
    level, behind = others.index[~others.really_behind], others.index[others.really_behind]
    sentence = f"{best} is not shown to be better than {_names(level, 'or')}: "
    sentence += "its lead could be luck."
    if len(behind):
        sentence += f" It is really better than {_names(behind, 'and')}."
    return sentence


def _names(methods: pd.Index, word: str) -> str:
    *first, last = map(method_label, methods)
    return f"{', '.join(first)} {word} {last}" if first else last
