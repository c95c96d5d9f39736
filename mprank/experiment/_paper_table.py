"""One measure of a run as a table for a paper: means, standard deviations and tests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mprank._core import Floats
from mprank._core.checks import check_count, check_positive
from mprank._core.text import format_list
from mprank.experiment._markup import LATEX, MARKDOWN, Markup, TextTable
from mprank.experiment._summary import summarize
from mprank.metrics import scorer

_LOSSES = {
    "fit_seconds",
    "solver_warnings",
    "misranking_loss",
    "fpr_at_tpr",
    "ranked_probability_score",
    "mae",
    "macro_mae",
}
_TITLES = {
    "c_index": "C-index",
    "u_index": "U-index",
    "w_index": "W-index",
    "accuracy": "Accuracy",
    "fit_seconds": "Seconds to fit",
    "mae": "Mean absolute error",
    "ranked_probability_score": "Ranked probability score",
}


class PaperTable(NamedTuple):
    """The result of :func:`paper_table`.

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
        The direction of the measure.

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
    """Format one measure as a table in LaTeX and in Markdown, with a caption that explains it.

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
        The column to show.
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
    if higher_is_better is None:
        higher_is_better = _is_higher_better(results, measure)
    signed_means = means if higher_is_better else -means
    folds = results.pivot(index=["dataset", "repeat", "fold"], columns="method", values=measure)
    pvalues = pd.DataFrame(
        [_pvalues(name, folds.loc[name], row, reference) for name, row in signed_means.iterrows()],
        index=means.index,
        columns=means.columns,
        dtype=float,
    )
    baseline = signed_means.max(axis=1) if reference is None else signed_means[reference]
    directions = np.sign(signed_means.sub(baseline, axis=0))
    formatter = _Formatter(
        means=means,
        stds=folds.groupby("dataset").std(),
        signed_means=signed_means,
        marks=directions.where(pvalues < alpha, 0),
        title=_TITLES.get(measure, measure) if label(measure) == measure else label(measure),
        higher_is_better=higher_is_better,
        design=_describe_folds(results),
        reference=reference,
        alpha=alpha,
        digits=digits,
        label=label,
    )
    latex = formatter.format(LATEX)
    markdown = formatter.format(MARKDOWN)
    return PaperTable(latex, markdown, pvalues, bool(higher_is_better))


def _check_settings(means: pd.DataFrame, reference: str | None, alpha: float, digits: int) -> None:
    check_count(digits, "digits", minimum=0)
    if check_positive(alpha, "alpha") >= 1:
        raise ValueError(f"alpha must be between 0 and 1, such as 0.05; got {alpha!r}.")
    if reference is not None and reference not in means:
        raise ValueError(
            f"reference={reference!r} is none of the methods: {format_list(means, 30)}."
        )


def _is_higher_better(results: pd.DataFrame, measure: str) -> bool:
    """Look up the column's metric in the run's record, or else go by the column's name."""
    metric = results.attrs.get("record", {}).get("metrics", {}).get(measure, measure)
    if metric == "<lambda>":
        metric = measure
    if metric.lower() in _LOSSES:
        return False
    try:
        scorer(metric)
    except ValueError:
        raise ValueError(
            f"The measure {measure!r} is not one of mprank's, so its direction is unknown. "
            "Pass higher_is_better=True or False."
        ) from None
    return True


def _pvalues(
    dataset: str, folds: pd.DataFrame, signed_means: pd.Series, reference: str | None
) -> dict[str, float]:
    """Each method's corrected p-value against the reference, or else against the best."""
    n_folds = folds.index.get_level_values("fold").nunique()
    if n_folds < 2:
        raise ValueError(f"The results hold one fold of {dataset!r}. A test needs all its folds.")
    pairs = list(combinations(signed_means.index, 2))
    if reference is None:
        reference = signed_means.idxmax()
    else:
        pairs = [pair for pair in pairs if reference in pair]
    uncorrected = np.array([_corrected_t_test(folds[a] - folds[b], n_folds) for a, b in pairs])
    pvalues = {}
    for (first, second), pvalue in zip(pairs, _holm(uncorrected), strict=True):
        if first == reference:
            pvalues[second] = pvalue
        elif second == reference:
            pvalues[first] = pvalue
    return pvalues


def _corrected_t_test(differences: pd.Series, n_folds: int) -> float:
    """The two-sided p-value of Nadeau and Bengio's test."""
    n = len(differences)
    effect = abs(differences.mean())
    if effect < 1e-12:
        return 1.0
    std_error = np.sqrt(differences.var() * (1 / n + 1 / (n_folds - 1)))
    if std_error == 0:
        return 0.0
    return float(2 * stats.t.sf(effect / std_error, n - 1))


def _holm(pvalues: Floats) -> Floats:
    order = np.argsort(pvalues)
    multipliers = np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(pvalues[order] * multipliers)
    return np.minimum(adjusted, 1)[np.argsort(order)]


def _describe_folds(results: pd.DataFrame) -> str:
    """The words that follow "the folds of" in the caption."""
    designs = results.groupby("dataset")[["repeat", "fold"]].nunique().drop_duplicates()
    if len(designs) > 1:
        return "each data set"
    n_repeats, n_folds = designs.iloc[0]
    if n_repeats == 1:
        return f"{n_folds}-fold cross-validation"
    return f"{n_folds}-fold cross-validation repeated {n_repeats} times"


@dataclass(frozen=True)
class _Formatter:
    """The numbers of a table, by data set and method, and the facts for its caption."""

    means: pd.DataFrame
    stds: pd.DataFrame
    signed_means: pd.DataFrame  # negated for a loss, so that higher is better
    marks: pd.DataFrame  # 1 for significantly better, -1 for worse, else 0
    title: str
    higher_is_better: bool
    design: str
    reference: str | None
    alpha: float
    digits: int
    label: Callable[[str], str]

    def format(self, markup: Markup) -> str:
        """Write the table and its caption."""
        header = ["Data set", *(markup.escape(self.label(method)) for method in self.means)]
        body = []
        for dataset in self.means.index:
            cells = [self._cell(dataset, method, markup) for method in self.means]
            body.append([markup.escape(self.label(dataset)), *cells])
        footer = []
        if min(self.means.shape) > 1:
            ranks = self.signed_means.round(12).rank(axis=1, ascending=False).mean()
            footer.append(["Average rank", *(f"{rank:.2f}" for rank in ranks)])
        return markup.render(TextTable(header, body, footer, self._caption(markup)))

    def _cell(self, dataset: str, method: str, markup: Markup) -> str:
        means = self.means.loc[dataset]
        best_method = self.signed_means.loc[dataset].idxmax()
        mean = self._number(means[method], markup)
        if len(means) > 1 and mean == self._number(means[best_method], markup):
            mean = markup.bold % mean
        std = self._number(self.stds.loc[dataset, method], markup)
        mark = {1: markup.better, -1: markup.worse}.get(self.marks.loc[dataset, method], "")
        return f"{mean} {markup.plus_minus} {std} {mark}".rstrip()

    def _number(self, value: float, markup: Markup) -> str:
        return f"{value:z.{self.digits}f}".replace("-", markup.minus)

    def _caption(self, markup: Markup) -> str:
        direction = "higher" if self.higher_is_better else "lower"
        text = (
            f"{markup.escape(self.title)} ({direction} is better): mean and standard deviation "
            f"over the folds of {self.design}."
        )
        if len(self.means.columns) == 1:
            return text
        if self.reference is None:
            marks = f"{markup.worse} marks a method significantly worse than the best"
            family = "all pairs of methods"
        else:
            reference = markup.escape(self.label(self.reference))
            marks = (
                f"{markup.better} marks a method significantly better than {reference} and "
                f"{markup.worse} one significantly worse"
            )
            family = "the comparisons"
        return (
            f"{text} The best mean of each row is bold, and {marks}, by Nadeau and Bengio's "
            f"corrected resampled t-test (two-sided, level {self.alpha:g}) with Holm's correction "
            f"for {family} on each data set."
        )
