"""Odds ratios from the proportional-odds model."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from mprank._core.text import format_list
from mprank._core.weights import WeightType
from mprank.stats._design import read_design
from mprank.stats._ordinal_fit import fit_model
from mprank.stats._sandwich import effective_units, unit_influences, warn_of_single_units
from mprank.stats._units import t_quantile, tail_probability


def odds_ratios(
    X: ArrayLike,
    y: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: WeightType | None = None,
    reference: Mapping[Any, object] | None = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Each column's effect on the odds of a higher class, by ordinal logistic regression.

    The model is ``ThresholdRanker``'s proportional odds, without a penalty. An odds ratio is the
    factor by which one more unit of the column multiplies the odds of lying above any cut, with
    the other columns held fixed. Intervals and p-values are Wald's.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        Numbers count in their own units, and dates in days. Each level of a text or Categorical
        column is compared with a reference level. An array's columns are named x0, x1, ...
    y : array-like of shape (n_rows,)
        Ordered labels. With two classes this is logistic regression.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    clusters : array-like of shape (n_rows,), optional
        One id per row, for rows that are not independent, such as visits of one patient. The odds
        ratios stay the same. The variance is then the cluster-robust (sandwich) one, corrected
        for the leverage of each cluster. The quantile is Student's, with degrees of freedom from
        the effective number of clusters that inform the term.
    sample_weight, weight_type
        As in :func:`c_index_interval`. Sampling weights get the sandwich variance too.
    reference : dict, optional
        The reference level of text columns, as in ``{"arm": "placebo"}``. By default it is a
        Categorical's first category, else the first level by alphabet.
    confidence : float, default=0.95

    Returns
    -------
    DataFrame
        ``odds_ratio``, ``low``, ``high`` and the two-sided ``pvalue``. A row is named as its
        column, or as in "arm=drug vs placebo". ``attrs`` holds the ``n_rows`` and ``n_clusters``
        that were used, and the ``log_likelihood``.

    Warns
    -----
    UserWarning
        If rows with a missing value in ``X``, ``y``, ``clusters`` or ``sample_weight`` were left
        out. If a term's result is NaN, because it follows from other terms (collinearity), or
        because it sorts some rows perfectly and so has no finite estimate (separation); the other
        terms' results still hold. If a term's interval is NaN, because one cluster determines it.

    See Also
    --------
    proportional_odds_test : Whether one odds ratio serves all cuts.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical
    Society B 42(2), 109-142.

    Cameron and Miller (2015). A practitioner's guide to cluster-robust inference. Journal of
    Human Resources 50(2), 317-372.

    Examples
    --------
    >>> import pandas as pd
    >>> from mprank.stats import odds_ratios
    >>> X = pd.DataFrame({"arm": ["control"] * 3 + ["drug"] * 3})
    >>> counts = [20, 20, 10, 10, 15, 25]
    >>> odds_ratios(X, [1, 2, 3] * 2, sample_weight=counts, weight_type="frequency").round(3)
                         odds_ratio    low   high  pvalue
    arm=drug vs control       3.315  1.555  7.065   0.002
    """
    tail = tail_probability(confidence)
    design = read_design(X, y, classes, clusters, sample_weight, weight_type, reference)
    fit = fit_model(design, design.codes)
    separated = ~fit.finite & ~design.collinear
    if separated.any():
        warnings.warn(
            f"No finite odds ratio fits {format_list(design.terms[separated], 10)}: some rows are "
            "sorted perfectly (separation), so the result is NaN. Merge rare levels, or leave out "
            "a column that determines the class.",
            stacklevel=2,
        )
    if design.units is None:
        error = np.linalg.norm(fit.to_terms @ fit.root, axis=1)
        df = np.full(len(error), np.inf)
        critical = -special.ndtri(tail)
    else:
        error = np.linalg.norm(unit_influences(design, fit), axis=0)
        warn_of_single_units(design, fit.finite & np.isnan(error))
        df = np.maximum(effective_units(design) - 1, 1)
        critical = t_quantile(tail, df)
    slope = np.where(fit.finite, fit.slopes, np.nan)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        ratios = np.exp([slope, slope - critical * error, slope + critical * error])
        pvalue = 2 * special.stdtr(df, -abs(slope) / error)
    columns = ["odds_ratio", "low", "high", "pvalue"]
    table = pd.DataFrame(np.column_stack([*ratios, pvalue]), index=design.terms, columns=columns)
    table.attrs = design.summary | {"log_likelihood": fit.log_likelihood}
    return table
