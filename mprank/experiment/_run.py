"""Cross-validate methods on data sets under one protocol."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from numbers import Integral

import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from mprank._core.wrapping import stated_classes
from mprank.datasets import REGISTRY, check_name
from mprank.experiment._dask import DaskPool
from mprank.experiment._evaluate import Failure
from mprank.experiment._experiment import STANDARD_COLUMNS, Experiment
from mprank.experiment._folds import Problem, describe_data, load_problem, subsample
from mprank.experiment._identity import fingerprint
from mprank.experiment._protocol import Protocol, as_mapping, resolve_measures, resolve_methods
from mprank.experiment._store import Store
from mprank.experiment._workers import Pool, ProcessPool
from mprank.metrics import Scorer


class ExperimentError(RuntimeError):
    """Some methods failed on some data sets; all the rest has finished.

    Attributes
    ----------
    results : DataFrame
        Every row of the run. Failed rows have no measures, and their cause under ``error``.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from mprank.experiment import ExperimentError, run
    >>> try:
    ...     run("lev", {"bad": Ridge(alpha=-1)}, repeats=1, n_jobs=1, progress=False)
    ... except ExperimentError as error:
    ...     print(error.results["error"].count())
    10
    """

    def __init__(self, message: str, results: pd.DataFrame | None = None) -> None:
        super().__init__(message)
        self.results = results


def run(
    datasets: Iterable[str] | Mapping[str, object],
    methods: Iterable[str] | Mapping[str, str | BaseEstimator],
    *,
    repeats: int = 5,
    folds: int = 10,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    bins: int | None = 5,
    base_learner: str | BaseEstimator = "logistic",
    prepare: bool = True,
    scheduler: str | None = None,
    progress: bool = True,
    measures: Iterable[str] | Mapping[str, object] = (),
    raw: bool = False,
    max_rows: int | None = None,
) -> pd.DataFrame:
    """Evaluate every method on the same stratified folds of every data set.

    Within each fold, missing numbers are imputed by the training mean, nominal columns are one-hot
    encoded, and every column is standardised. Estimators get class indices as ``y``. A ranker or
    regressor is evaluated on its ``predict``, and a classifier on its expected class; only the
    paper's ``FrankHallClassifier`` and ``LPCClassifier`` are evaluated on their predicted labels.
    Queries and clusters stay whole in one fold, and are passed to each ``fit`` that takes them.
    With queries, every measure is computed within them.

    Parameters
    ----------
    datasets : list of str, or mapping
        Names from :func:`mprank.datasets.names`, or a mapping from a name to such a name, to
        ``(X, y)``, to ``(X, y, groups)``, to a ``Dataset`` or ``QueryDataset``, or to a dict of
        ``X``, ``y`` and ``groups`` or ``clusters``. ``y`` is numeric, an ordered Categorical, or
        text whose order a method states in ``classes``.
    methods : list of str, or mapping
        Names, or a mapping from name to an estimator or to such a name. The paper's are "lpc_u",
        "lpc_w", "frank_hall" and "rank_svm"; the book lists all the named methods.
    repeats, folds : int
        How often to cross-validate, and in how many folds.
    seed : int, default=0
        Seeds the folds, and every ``random_state`` that is None.
    out : str or path, optional
        A folder that keeps each finished piece. A run that was stopped resumes from it.
    n_jobs : int, optional
        Worker processes; by default one for each core. The measures do not depend on it.
    bins : int, default=5
        The number of classes for the data sets given by name.
    base_learner : str or estimator, default="logistic"
        For the decompositions given by name: "logistic" (the paper's, with almost no
        regularisation), "regularised_logistic", "splines", "boosted_trees" or an estimator.
    prepare : bool, default=True
        False passes the raw rows to the estimators given as objects, for pipelines that do their
        own preprocessing.
    scheduler : str, optional
        The address of a Dask scheduler, to run there and not on this machine.
    progress : bool, default=True
        Show a progress bar.
    measures : list of str, or mapping, optional
        Additional columns: names such as "ndcg@10", or a mapping from a column's name to such a
        name, to a metric, or to what :func:`mprank.metrics.scorer` returns. Losses stay positive.
        For "mae" or "ranked_probability_score", a ranker that predicts no classes or probabilities
        is calibrated on the training rows, as in ``ThresholdClassifier(cv=3)``. Those fits are not
        timed.
    raw : bool, default=False
        Evaluate every method as users call it: on the raw rows, and those given by name
        with the library's defaults in place of the paper's preprocessing and base learner.
    max_rows : int, optional
        Sample a larger data set down to this many rows, in whole queries and clusters.

    Returns
    -------
    DataFrame
        One row for each method and fold: ``dataset``, ``method``, ``repeat``, ``fold``,
        ``c_index``, ``u_index``, ``w_index``, ``fit_seconds``, ``accuracy`` (classifiers), the
        number of ``solver_warnings``, and ``member_c_index`` (decompositions; see
        :func:`summarize_members`). Then come ``n_classes``, a digest of the fold as ``split``, and
        the additional measures. If a method is or holds a search such as ``GridSearchCV``,
        ``best_params`` has what it chose in the fold, as JSON (see :func:`summarize_searches`).
        Time is processor time; methods that share their base models show the same. With queries, U
        and W are empty.

    Raises
    ------
    ValueError
        For a bad parameter, before any work starts.
    ExperimentError
        If a method failed, after all the others have finished.
    ConnectionError
        If the Dask scheduler, or its last worker, is lost. The finished pieces are kept.

    Examples
    --------
    >>> from mprank.experiment import run
    >>> results = run(["esl"], ["lpc_u", "frank_hall"], repeats=1, n_jobs=1, progress=False)
    >>> results.shape[0], float(results["c_index"].mean().round(2))
    (20, 0.96)
    """
    protocol = Protocol(repeats, folds, seed, bins, max_rows, raw)
    scorers = resolve_measures(measures, STANDARD_COLUMNS)
    given_methods = as_mapping(methods, "methods")
    resolved = resolve_methods(given_methods, base_learner, protocol.seed, prepare, scorers, raw)
    sources = _check_datasets(datasets)

    with closing(_open_pool(n_jobs, scheduler)) as pool:
        problems = _load_problems(sources, protocol, stated_classes(*given_methods.values()))
        _check_query_support(scorers, problems)
        experiment = Experiment(protocol, problems, resolved, scorers)
        store = None if out is None else Store(out)
        if store is not None:
            experiment.resume(pool, store)
        experiment.compute_remaining(pool, store, progress)

    results = experiment.table()
    if store is not None:
        record = _make_record(experiment, sources)
        store.write_table(results, record | {"rows": len(results)}, fingerprint(record)[:12])
    _raise_for_failures(results)
    return results


def _check_datasets(datasets: Iterable[str]) -> dict[str, object]:
    sources = as_mapping(datasets, "datasets")
    for source in sources.values():
        if isinstance(source, str):
            check_name(source)
    return sources


def _open_pool(n_jobs: int | None, scheduler: str | None) -> Pool:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of processes, -1 or None; got {n_jobs!r}.")
    if scheduler is None:
        return Pool() if n_jobs == 1 else ProcessPool(effective_n_jobs(n_jobs or -1))
    if not isinstance(scheduler, str) or not scheduler:
        raise ValueError(f"scheduler must be an address like 'tcp://host:8786'; got {scheduler!r}.")
    return DaskPool(scheduler)


def _load_problems(
    sources: dict[str, object], protocol: Protocol, classes: ArrayLike | None
) -> dict[str, Problem]:
    problems = {}
    for name, source in sources.items():
        problem = load_problem(name, source, protocol.bins, classes)
        problems[name] = subsample(problem, protocol.max_rows, protocol.seed)
    return problems


def _check_query_support(scorers: dict[str, Scorer], problems: dict[str, Problem]) -> None:
    with_queries = [name for name, problem in problems.items() if problem.data.groups is not None]
    for name, scorer in scorers.items():
        if with_queries and scorer.reads_scores and not scorer.takes("groups"):
            raise ValueError(
                f"Data set {with_queries[0]!r} has queries, and the measure {name!r} takes no "
                "groups. Leave it out, or give the ids as clusters."
            )


def _make_record(experiment: Experiment, sources: dict[str, object]) -> dict[str, object]:
    """Describe everything that the results depend on."""
    record = {"protocol": experiment.protocol.as_record(), **_versions_used(experiment)}
    record["datasets"] = {
        name: {
            "fingerprint": experiment.data_digests[name],
            "sha256": REGISTRY[source]["sha256"] if isinstance(source, str) else None,
            **describe_data(experiment.problems[name].data),
        }
        for name, source in sources.items()
    }
    record["methods"] = {
        name: {
            "fingerprint": method.identity.digest,
            "estimator": " ".join(repr(method.estimator).split()),
        }
        for name, method in experiment.methods.items()
    }
    if experiment.scorers:
        record["measures"] = {name: repr(scorer) for name, scorer in experiment.scorers.items()}
        record["metrics"] = {name: scorer.name for name, scorer in experiment.scorers.items()}
    return record


def _versions_used(experiment: Experiment) -> dict[str, object]:
    """The versions that computed the rows, and if they differ, the rows of each environment."""
    rows_by_environment = defaultdict(list)
    versions: dict[str, list[str]] = defaultdict(list)
    for position, row in enumerate(experiment.rows):
        outcome = experiment.outcomes[row]
        if isinstance(outcome, Failure):
            continue
        environment = tuple(outcome["origin"]["versions"].items())
        rows_by_environment[environment].append(position)
        for package, version in environment:
            if version not in versions[package]:
                versions[package].append(version)
    record: dict[str, object] = {
        "versions": {package: ", ".join(used) for package, used in versions.items()}
    }
    if any(len(used) > 1 for used in versions.values()):
        record["versions_by_row"] = [
            {"versions": dict(environment), "rows": rows}
            for environment, rows in rows_by_environment.items()
        ]
    return record


def _raise_for_failures(results: pd.DataFrame) -> None:
    if "error" not in results:
        return
    lines = ["These methods failed; the rest finished:"]
    failed = results.dropna(subset="error")
    for (method, dataset), errors in failed.groupby(["method", "dataset"], sort=False)["error"]:
        lines.append(f"- {method} on {dataset}, in {len(errors)} fold(s): {errors.iloc[0]}")
    raise ExperimentError("\n".join(lines), results)
