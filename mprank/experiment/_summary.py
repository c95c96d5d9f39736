"""Summaries of per-fold results. A missing fold is an error, and is never averaged over."""

from __future__ import annotations

import json
import warnings

import pandas as pd

from mprank.experiment._store import KEYS


def summarize(results: pd.DataFrame, measure: str = "c_index") -> pd.DataFrame:
    """Average one measure over the folds, for each data set and method.

    Parameters
    ----------
    results : DataFrame
        Rows as :func:`run` returns them.
    measure : str, default="c_index"
        The column to average.

    Returns
    -------
    DataFrame
        A row for each data set and a column for each method, in order of first appearance.

    Raises
    ------
    ValueError
        If a method lacks a fold that another has, has one twice, or has no value in one; or if
        runs with different numbers of classes were joined.

    Examples
    --------
    >>> from mprank.experiment import recorded, summarize
    >>> summarize(recorded("paper")).columns.tolist()
    ['lpc_u', 'lpc_w', 'frank_hall', 'rank_svm']
    """
    if absent := [name for name in [*KEYS, measure] if name not in results]:
        raise ValueError(f"The results have no column {absent[0]!r}; they have {list(results)}.")
    _check_comparable(results)
    duplicates = results.loc[results.duplicated(KEYS), KEYS]
    if len(duplicates):
        raise ValueError(f"The results hold {tuple(duplicates.iloc[0])} twice.")
    by_fold = results.pivot(index=["dataset", "repeat", "fold"], columns="method", values=measure)
    missing = by_fold.isna().groupby("dataset").sum().stack()
    if missing.any():
        where = [f"{method} on {name} ({n} folds)" for (name, method), n in missing.items() if n]
        raise ValueError(
            f"{measure} is missing for {', '.join(where)}. Fix and rerun these, or leave the "
            "method or the data set out of the summary."
        )
    means = by_fold.groupby("dataset").mean()
    return means.loc[results["dataset"].unique(), results["method"].unique()]


def _check_comparable(results: pd.DataFrame) -> None:
    """Joined runs must have the same classes, and should have the same folds."""
    if "n_classes" in results:
        for name, counts in results.groupby("dataset")["n_classes"]:
            if counts.nunique() > 1:
                raise ValueError(
                    f"The results for {name!r} join runs with {sorted(set(counts.dropna()))} "
                    "classes, whose measures are not comparable. Summarise each run on its own."
                )
    if "split" in results:
        n_splits = results.groupby(["dataset", "repeat", "fold"])["split"].nunique()
        if n_splits.max() > 1:
            dataset = n_splits.idxmax()[0]
            warnings.warn(
                f"The results for {dataset!r} join runs with different folds or labels, "
                "so the methods were not measured on the same rows. Use one seed for all.",
                stacklevel=3,
            )


def summarize_members(results: pd.DataFrame, method: str) -> pd.DataFrame:
    """Summarise how well each base model of a decomposition ranks alone (the paper's Table 4).

    Each base model's C-index is averaged over the folds first. Taking the best one in every fold
    would select on the test rows, and bias the maximum upwards.

    Parameters
    ----------
    results : DataFrame
        Rows as :func:`run` returns them.
    method : str
        A decomposition among the results, such as "frank_hall" or "lpc_u".

    Returns
    -------
    DataFrame
        For each data set the ``min``, ``mean``, ``median`` and ``max`` over the base models, and
        the C-index of the whole ensemble as ``overall``.

    Examples
    --------
    >>> from mprank.experiment import recorded, summarize_members
    >>> summarize_members(recorded("paper"), "frank_hall").columns.tolist()
    ['min', 'mean', 'median', 'max', 'overall']
    """
    rows = results[results["method"] == method]
    if rows["member_c_index"].isna().all():
        raise ValueError(f"The results hold no decomposition called {method!r}.")
    overall = summarize(rows)[method]
    by_member = rows["member_c_index"].str.split(expand=True).astype(float)
    means = by_member.groupby(rows["dataset"], sort=False).mean()
    return means.agg(["min", "mean", "median", "max"], axis=1).assign(overall=overall)


def summarize_searches(results: pd.DataFrame) -> pd.DataFrame:
    """Count the folds in which a search chose each value of each parameter.

    A search is an estimator with ``best_params_``, such as ``GridSearchCV``, or a linear model that
    tunes itself, such as ``RidgeCV``. Inside a pipeline or a wrapper, its parameters are named by
    where it sits, as in ``estimators_[0].C`` for the first base model of a decomposition.

    Parameters
    ----------
    results : DataFrame
        Rows as :func:`run` returns them. Their ``best_params`` has each fold's own choice.

    Returns
    -------
    DataFrame
        ``dataset``, ``method``, ``parameter``, the ``value`` as text, and the number of ``folds``,
        with each parameter's most frequent value first. It is empty if no method searched.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from mprank.experiment import run, summarize_searches
    >>> search = GridSearchCV(Ridge(), {"alpha": [1, 1e6]})
    >>> results = run("esl", {"tuned": search}, repeats=1, folds=3, n_jobs=1, progress=False)
    >>> summarize_searches(results)
      dataset method parameter value  folds
    0     esl  tuned     alpha     1      3
    """
    keys = ["dataset", "method", "parameter"]
    searched = results.reindex(columns=["dataset", "method", "best_params"]).dropna()
    choices = [
        (dataset, method, name, str(value))
        for dataset, method, text in searched.itertuples(index=False)
        for name, value in json.loads(text).items()
    ]
    groups = pd.DataFrame(choices, columns=[*keys, "value"]).groupby(keys, sort=False)["value"]
    counts = [
        (*key, value, n_folds)
        for key, values in groups
        for value, n_folds in values.value_counts().items()
    ]
    return pd.DataFrame(counts, columns=[*keys, "value", "folds"])
