"""One measure of a run as a table for a paper: means, deviations and significance marks."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mprank._core import Floats
from mprank._core.checks import check_count, check_positive
from mprank._core.text import format_list
from mprank.experiment._summary import summarize
from mprank.metrics import scorer

_LOSSES = {
    *("fit_seconds", "solver_warnings", "misranking_loss", "fpr_at_tpr"),
    *("ranked_probability_score", "mae", "macro_mae"),
}
_TITLES = {
    **{"c_index": "C-index", "u_index": "U-index", "w_index": "W-index", "accuracy": "Accuracy"},
    **{"fit_seconds": "Seconds to fit", "mae": "Mean absolute error"},
    "ranked_probability_score": "Ranked probability score",
}
_IN_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[*!?"},  # else read as part of \\ or of a ligature
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


class PaperTable(NamedTuple):
    """What :func:`paper_table` returns.

    Attributes
    ----------
    latex : str
        A ``table`` with its caption. It needs the packages ``booktabs`` and ``graphicx``.
    markdown : str
        The same table, followed by its caption.
    pvalues : DataFrame
        By data set and method, the corrected p-value behind each mark. The method that the others
        are compared with has none.
    higher_is_better : bool
        How the measure was read.

    Examples
    --------
    >>> from mprank.experiment import paper_table, recorded
    >>> paper_table(recorded("paper"), "fit_seconds").higher_is_better
    False
    """

    latex: str
    markdown: str
    pvalues: pd.DataFrame
    higher_is_better: bool


def paper_table(
    results: pd.DataFrame,
    measure: str = "c_index",
    *,
    reference: str | None = None,
    alpha: float = 0.05,
    digits: int = 3,
    higher_is_better: bool | None = None,
    label: Callable[[str], str] = str,
) -> PaperTable:
    """Set one measure as a table in LaTeX and in Markdown, with a caption that explains it.

    A cell holds the mean and standard deviation over the folds, the best mean of a row is bold,
    and a mark shows a significant difference. Folds share training rows, so the plain paired
    t-test finds differences that are not there. The corrected test multiplies the variance of
    the differences by ``1 / n + 1 / (k - 1)`` in place of ``1 / n``, for n folds of k-fold
    cross-validation. Holm's correction then covers the comparisons of one data set, not those of
    the whole table; :func:`mprank.stats.friedman` tests across data sets.

    Parameters
    ----------
    results : DataFrame
        Rows as :func:`run` returns them.
    measure : str, default="c_index"
        The column to set.
    reference : str, optional
        The method that all others are tested against, named before seeing the results. By
        default it is the best of each row. That is a choice made from the data, so the correction
        is then for all pairs of methods.
    alpha : float, default=0.05
        The level of the two-sided tests.
    digits : int, default=3
        The number of decimals.
    higher_is_better : bool, optional
        Needed only for a measure of your own.
    label : callable, default=str
        Gives the printed name of a data set, method or measure, as ``mprank.book.label`` does.

    Returns
    -------
    PaperTable

    References
    ----------
    Nadeau, C. and Bengio, Y. (2003). Inference for the Generalization Error. Machine Learning
    52, 239-281.

    Bouckaert, R. R. and Frank, E. (2004). Evaluating the Replicability of Significance Tests for
    Comparing Learning Algorithms. PAKDD.

    Holm, S. (1979). A Simple Sequentially Rejective Multiple Test Procedure. Scandinavian Journal
    of Statistics 6, 65-70.

    Examples
    --------
    >>> from mprank.experiment import paper_table, recorded
    >>> table = paper_table(recorded("paper"), reference="frank_hall")
    >>> table.markdown.splitlines()[2]
    '| abalone | 0.840 ± 0.011 | 0.840 ± 0.011 | **0.841** ± 0.011 | 0.837 ± 0.011 • |'
    >>> table.pvalues.shape
    (25, 4)
    """
    means = summarize(results, measure)
    _check_settings(means, reference, alpha, digits)
    higher = _rises(results, measure) if higher_is_better is None else bool(higher_is_better)
    merits = means if higher else -means
    folds = results.pivot(index=["dataset", "repeat", "fold"], columns="method", values=measure)
    pvalues = pd.DataFrame(
        [_pvalues(name, folds.loc[name], row, reference) for name, row in merits.iterrows()],
        index=means.index,
        columns=means.columns,
        dtype=float,
    )
    anchors = merits.max(axis=1) if reference is None else merits[reference]
    marks = np.sign(merits.sub(anchors, axis=0)) * (pvalues < alpha)
    content = _Content(means, folds.groupby("dataset").std(), merits, marks, digits, label)
    title = _TITLES.get(measure, measure) if label(measure) == measure else label(measure)
    caption = _caption(results, title, higher, means.shape[1], reference, alpha, label)
    return PaperTable(_latex(content, caption), _markdown(content, caption), pvalues, higher)


def _check_settings(means: pd.DataFrame, reference: Any, alpha: Any, digits: Any) -> None:
    check_count(digits, "digits", least=0)
    if check_positive(alpha, "alpha") >= 1:
        raise ValueError(f"alpha must be between 0 and 1, such as 0.05; got {alpha!r}.")
    if reference is not None and reference not in means:
        raise ValueError(
            f"reference={reference!r} is none of the methods: {format_list(means, 30)}."
        )


def _rises(results: pd.DataFrame, measure: str) -> bool:
    """Whether higher is better. A stored run's record names the metric behind each column."""
    recorded = results.attrs.get("record", {}).get("measures", {}).get(measure, "")
    name = found[1] if (found := re.match(r"scorer\('(\w+)'", recorded)) else measure
    if name.lower() in _LOSSES:
        return False
    try:
        scorer(name)
    except ValueError:
        raise ValueError(
            f"The measure {measure!r} is not one of mprank's, so its direction is unknown. "
            "Pass higher_is_better=True or False."
        ) from None
    return True


def _pvalues(
    dataset: Any, folds: pd.DataFrame, merits: pd.Series, reference: str | None
) -> dict[str, float]:
    """Each method's p-value against the reference, or else against the best."""
    k = folds.index.get_level_values("fold").nunique()
    if k < 2:
        raise ValueError(f"The results hold one fold of {dataset!r}. A test needs all its folds.")
    anchor = merits.idxmax() if reference is None else reference
    pairs = [pair for pair in combinations(merits.index, 2) if reference in (None, *pair)]
    corrected = _holm(np.array([_corrected_t_test(folds[a] - folds[b], k) for a, b in pairs]))
    found = zip(pairs, corrected, strict=True)
    return {b if a == anchor else a: p for (a, b), p in found if anchor in (a, b)}


def _corrected_t_test(differences: pd.Series, k: int) -> float:
    n, size = len(differences), abs(differences.mean())
    if size < 1e-12:
        return 1.0
    error = np.sqrt(differences.var() * (1 / n + 1 / (k - 1)))
    return float(2 * stats.t.sf(size / error, n - 1)) if error else 0.0


def _holm(pvalues: Floats) -> Floats:
    order = np.argsort(pvalues)
    raised = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(raised, 1)[np.argsort(order)]


def _caption(
    results: pd.DataFrame,
    measure: str,
    higher: bool,
    n_methods: int,
    reference: str | None,
    alpha: float,
    label: Callable[[str], str],
) -> Callable[[_Markup], str]:
    plans = results.groupby("dataset")[["repeat", "fold"]].nunique().drop_duplicates()
    repeats, k = plans.iloc[0]
    plan = f"{k}-fold cross-validation" + (f" repeated {repeats} times" if repeats > 1 else "")
    family = "all pairs of methods" if reference is None else "the comparisons"

    def written(markup: _Markup) -> str:
        text = (
            f"{markup.escape(measure)} ({'higher' if higher else 'lower'} is better): mean and "
            f"standard deviation over the folds of {plan if len(plans) == 1 else 'each data set'}."
        )
        if n_methods == 1:
            return text
        marks = f"{markup.worse} marks a method significantly worse than the best"
        if reference is not None:
            marks = (
                f"{markup.better} marks a method significantly better than "
                f"{markup.escape(label(reference))} and {markup.worse} one significantly worse"
            )
        return (
            f"{text} The best mean of each row is bold, and {marks}, by Nadeau and Bengio's "
            f"corrected resampled t-test (two-sided, level {alpha:g}) with Holm's correction for "
            f"{family} on each data set."
        )

    return written


class _Markup(NamedTuple):
    escape: Callable[[str], str]
    bold: str
    plus_minus: str
    minus: str
    better: str
    worse: str


class _Content(NamedTuple):
    means: pd.DataFrame
    deviations: pd.DataFrame
    merits: pd.DataFrame  # the means, signed so that higher is better
    marks: pd.DataFrame  # 1 for significantly better, -1 for worse, else 0
    digits: int
    label: Callable[[str], str]

    def rows(self, markup: _Markup) -> tuple[list[str], list[list[str]], list[list[str]]]:
        """The header, a row for each data set, and the rows that sum up."""
        names = [markup.escape(self.label(method)) for method in self.means]
        body = [
            [markup.escape(self.label(name)), *(self._cell(name, m, markup) for m in self.means)]
            for name in self.means.index
        ]
        ranks = self.merits.round(12).rank(axis=1, ascending=False).mean()
        foot = [["Average rank", *(f"{rank:.2f}" for rank in ranks)]]
        return ["Data set", *names], body, foot if min(self.means.shape) > 1 else []

    def _cell(self, dataset: str, method: str, markup: _Markup) -> str:
        row = self.means.loc[dataset]
        shown = row[method], row[self.merits.loc[dataset].idxmax()]
        mean, best = (f"{x:z.{self.digits}f}".replace("-", markup.minus) for x in shown)
        mean = markup.bold % mean if mean == best and len(row) > 1 else mean
        mark = {1: markup.better, -1: markup.worse}.get(self.marks.loc[dataset, method], "")
        deviation = f"{self.deviations.loc[dataset, method]:.{self.digits}f}"
        return f"{mean} {markup.plus_minus} {deviation} {mark}".rstrip()


def _latex(content: _Content, caption: Callable[[_Markup], str]) -> str:
    def escape(name: str) -> str:
        text = " ".join(str(name).split()).translate(str.maketrans(_IN_LATEX))
        return re.sub(r"-(?=-)", "-{}", text)

    markup = _Markup(escape, r"\textbf{%s}", r"$\pm$", "$-$", r"$\circ$", r"$\bullet$")
    head, body, foot = content.rows(markup)
    blocks = ["\n".join(" & ".join(row) + r" \\" for row in rows) for rows in ([head], body, foot)]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption(markup)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(head)}}}",
        r"\toprule",
        "\n\\midrule\n".join(filter(None, blocks)),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _markdown(content: _Content, caption: Callable[[_Markup], str]) -> str:
    def escape(name: str) -> str:
        return re.sub(r"[\\`*_{}\[\]<>|#&$~]", r"\\\g<0>", " ".join(str(name).split()))

    markup = _Markup(escape, "**%s**", "±", "−", "◦", "•")
    head, body, foot = content.rows(markup)
    lines = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body, *foot)]
    return "\n".join([*lines, "", caption(markup), ""])
