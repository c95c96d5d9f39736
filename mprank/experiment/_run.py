"""Cross-validating methods on data sets, under one protocol."""

from __future__ import annotations

import os
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import pandas as pd
from tqdm import tqdm

from mprank._core.checks import check_count, check_seed
from mprank._core.migrations import has_pieces_without_origin
from mprank._core.wrapping import stated_classes
from mprank.datasets import REGISTRY, check_name
from mprank.experiment._evaluate import MEASURES, Outcome, Task
from mprank.experiment._identity import (
    differences,
    environment,
    fingerprint,
    own_sources,
    same_figures,
    what_changed,
)
from mprank.experiment._protocol import (
    Method,
    Problem,
    Split,
    describe,
    named,
    plan_splits,
    resolve_data,
    resolve_measures,
    resolve_methods,
    sample_down,
)
from mprank.experiment._store import KEYS, Store
from mprank.experiment._workers import Workers, workers
from mprank.metrics import Scorer

Place = tuple[str, str, int, int]  # data set, method, repeat, fold
_COLUMNS = (*KEYS, *MEASURES, "member_c_index", "n_classes", "split", "best_params", "error")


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

    results: pd.DataFrame


def run(
    datasets: Any,
    methods: Any,
    *,
    repeats: int = 5,
    folds: int = 10,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    bins: int | None = 5,
    base_learner: Any = "logistic",
    prepare: bool = True,
    scheduler: str | None = None,
    progress: bool = True,
    measures: Any = (),
    raw: bool = False,
    max_rows: int | None = None,
) -> pd.DataFrame:
    """Measure every method on the same stratified folds of every data set.

    Inside each fold, missing numbers get the training mean, each nominal level an indicator,
    and every column is standardised. Estimators get class indices as ``y``. A ranker or
    regressor is judged by its ``predict``, and a classifier by its expected class; only the
    paper's ``FrankHallClassifier`` and ``LPCClassifier`` are judged by their predicted labels.
    Queries and clusters stay whole in one fold, and go to each ``fit`` that takes them. With
    queries, every measure is taken within them.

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
        Worker processes; by default one a core. The measures do not depend on it.
    bins : int, default=5
        The number of classes for the data sets given by name.
    base_learner : str or estimator, default="logistic"
        For the decompositions given by name: "logistic" (the paper's, next to unpenalised),
        "regularised_logistic", "splines", "boosted_trees" or an estimator.
    prepare : bool, default=True
        False hands the raw rows to the estimators given as objects, for pipelines that do their
        own preprocessing.
    scheduler : str, optional
        The address of a Dask scheduler, to run there and not on this machine.
    progress : bool, default=True
        Show a progress bar.
    measures : list of str, or mapping, optional
        Further columns: names such as "ndcg@10", or a mapping from a column's name to such a
        name, to a metric, or to what :func:`mprank.metrics.scorer` returns. Losses stay positive.
        For "mae" or "ranked_probability_score", a ranker that has no grades or chances gets them
        as in ``ThresholdClassifier(cv=3)``, from the training rows. Those fits are not timed.
    raw : bool, default=False
        Measure every method as users call it: on the rows as they are, and those given by name
        with the library's defaults in place of the paper's preparation and base learner.
    max_rows : int, optional
        Sample a larger data set down to this many rows, in whole queries and clusters.

    Returns
    -------
    DataFrame
        One row a fold: ``dataset``, ``method``, ``repeat``, ``fold``, ``c_index``, ``u_index``,
        ``w_index``, ``fit_seconds``, ``accuracy`` (classifiers), the number of
        ``solver_warnings``, and ``member_c_index`` (decompositions; see
        :func:`summarize_members`). Then come ``n_classes``, a digest of the fold as ``split``, and
        the further measures. If a method is or holds a search such as ``GridSearchCV``,
        ``best_params`` has what it chose in the fold, as JSON (see :func:`summarize_searches`).
        Time is processor time; methods that share their members show the same. With queries, U and
        W are empty.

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
    protocol = _check_protocol(repeats, folds, seed, bins, n_jobs, scheduler)
    further = resolve_measures(measures, _COLUMNS)
    chosen = resolve_methods(methods, base_learner, protocol["seed"], prepare, further, raw)
    if raw and not (isinstance(base_learner, str) and base_learner == "logistic"):
        raise ValueError("raw=True uses no base_learner. Pass the estimator as a method.")
    if max_rows is not None:
        protocol["max_rows"] = check_count(max_rows, "max_rows")
    protocol |= {"raw": True} if raw else {}
    classes = stated_classes(*named(methods, "methods").values())
    sources = named(datasets, "datasets")
    for source in sources.values():
        if isinstance(source, str):
            check_name(source)
    with workers(n_jobs, scheduler) as pool:
        problems = {name: resolve_data(name, data, bins, classes) for name, data in sources.items()}
        problems = {name: sample_down(p, max_rows, seed) for name, p in problems.items()}
        splits = {n: plan_splits(n, p.data, repeats, folds, seed) for n, p in problems.items()}
        _check_measures(further, problems)
        work = _Work(problems, splits, chosen, further, None if out is None else Store(out))
        work.resume(pool)
        work.finish(pool, progress)
    results = work.table()
    if work.store:
        record = _record(protocol, sources, work)
        work.store.write_table(results, record | {"rows": len(results)}, fingerprint(record)[:12])
    _raise_failures(results)
    return results


class _Work:
    """The pieces of one run: which are stored and still hold, and computing the rest."""

    def __init__(
        self,
        problems: dict[str, Problem],
        splits: dict[str, list[Split]],
        methods: dict[str, Method],
        measures: dict[str, Scorer],
        store: Store | None,
    ) -> None:
        self.problems, self.methods, self.measures, self.store = problems, methods, measures, store
        self.splits = {(name, *split[:2]): split for name in splits for split in splits[name]}
        self.places = [(d, m, *split[:2]) for d in splits for m in methods for split in splits[d]]
        self.digests = {name: fingerprint(problem) for name, problem in problems.items()}
        self.held_out: dict[Any, str] = {
            at: fingerprint([problems[at[0]].data.y, split]) for at, split in self.splits.items()
        }
        self.run = uuid.uuid4().hex
        self.sources = own_sources(self.run)  # a worker does not load the caller's script
        self.done: dict[Place, Outcome] = {}
        self.told: set[str] = set()

    def key(self, place: Place) -> str:
        """Name a piece by its data, its held-out rows and its method's parameters."""
        dataset, name, *fold = place
        method = self.methods[name].identity
        parts = [self.digests[dataset], self.held_out[dataset, *fold], method.digest]
        return fingerprint([*parts, name if method.own_code else None])  # closures look alike

    def resume(self, pool: Workers) -> None:
        """Take over the stored pieces that computing them again would not change."""
        if self.store is None:
            return
        if has_pieces_without_origin(self.store.folder):
            self.tell(
                "The stored pieces are from mprank 0.1, which did not record the code behind them, "
                "so all are computed again."
            )
        now = {name: pool.environments(method.packages) for name, method in self.methods.items()}
        batches: dict[Any, dict[Place, Outcome]] = defaultdict(dict)
        for place in self.places:
            dataset, name, *_ = place
            if not (piece := self.store.read(self.key(place))):
                continue
            if reason := what_changed(piece["origin"], now[name], self.run):
                self.tell(f"What is stored for {name!r} is computed again: {reason}.")
                continue
            apart = dataset if self.methods[name].identity.unfiled_code else None
            batches[name, piece["origin"]["run"], apart][place] = piece
        self._recheck(list(batches.values()), pool)

    def _recheck(self, batches: list[dict[Place, Outcome]], pool: Workers) -> None:
        """Compute each batch's cheapest piece again, and keep the batch if it agrees."""
        probes = {min(b, key=lambda p: b[p]["measures"]["fit_seconds"]): b for b in batches}
        for task, outcomes in pool.execute(self.tasks(probes), self.problems):
            for name, again in outcomes.items():
                batch = probes[place := (task.dataset, name, *task.split[:2])]
                if all(same_figures(batch[place][k], again.get(k)) for k in ("measures", "scores")):
                    self.done |= batch
                    continue
                self.tell(
                    f"What is stored for {name!r} is computed again: a stored fold now gives other "
                    "figures, so its code has changed or it has no fixed seed."
                )
                self.keep(place, again)

    def finish(self, pool: Workers, progress: bool) -> None:
        """Compute whatever is not done."""
        tasks = self.tasks(place for place in self.places if place not in self.done)
        total, width = len(self.splits), len(self.methods)
        with tqdm(
            total=total, initial=total - len(tasks), unit="fold", disable=not progress
        ) as bar:
            for task, outcomes in pool.execute(tasks, self.problems):
                places = {name: (task.dataset, name, *task.split[:2]) for name in self.methods}
                for name, outcome in outcomes.items():
                    self.keep(places[name], outcome)
                bar.update(sum(place in self.done for place in places.values()) // width)

    def tasks(self, places: Iterable[Place]) -> list[Task]:
        """One task a fold, large sets first so that no core idles at the end."""
        by_fold: dict[Any, dict[str, Method]] = defaultdict(dict)
        for dataset, name, *fold in places:
            by_fold[dataset, *fold][name] = self.methods[name]
        order = sorted(by_fold, key=lambda at: (-len(self.problems[at[0]].data.y), at))
        return [Task(at[0], self.splits[at], by_fold[at], self.measures, self.run) for at in order]

    def keep(self, place: Place, outcome: Outcome) -> None:
        """Note an outcome, and store it unless it is a failure."""
        self.done[place], method = outcome, self.methods[place[1]]
        if "error" in outcome:
            return
        origin, here = outcome["origin"], environment(method.packages)
        if origin["versions"] != here:
            self.tell(f"A worker has {differences(origin['versions'], here)}. The record says so.")
        if method.identity.own_code:
            origin["sources"] |= self.sources
        if self.store:
            about = dict(zip(KEYS, place, strict=True), scores=outcome["scores"], origin=origin)
            self.store.write_piece(self.key(place), about, outcome["measures"])

    def tell(self, message: str) -> None:
        """Warn, once."""
        if message not in self.told:
            self.told.add(message)
            warnings.warn(message, stacklevel=4)

    def table(self) -> pd.DataFrame:
        """One row a piece."""
        outcomes = [self.done[place] for place in self.places]
        found = pd.DataFrame([outcome.get("measures", outcome) for outcome in outcomes])
        places = pd.DataFrame(self.places, columns=KEYS)
        n_classes = {name: int(p.data.y.max()) + 1 for name, p in self.problems.items()}
        folds = {
            "n_classes": places["dataset"].map(n_classes),
            "split": [self.held_out[dataset, *fold][:8] for dataset, _, *fold in self.places],
        }
        parts = [
            places,
            found.reindex(columns=list(MEASURES)).astype(float),
            found.reindex(columns=["member_c_index"]).assign(**folds),
            found.reindex(columns=list(self.measures)).astype(float),
            found.filter(["best_params", "error"]),
        ]
        return pd.concat(parts, axis=1)


def _check_measures(measures: dict[str, Scorer], problems: dict[str, Problem]) -> None:
    by_query = [name for name, problem in problems.items() if problem.data.groups is not None]
    for name, measure in measures.items():
        if by_query and measure.reads_scores and not measure.takes("groups"):
            raise ValueError(
                f"Data set {by_query[0]!r} has queries, and the measure {name!r} takes no groups. "
                "Leave it out, or give the ids as clusters."
            )


def _check_protocol(
    repeats: Any, folds: Any, seed: Any, bins: Any, n_jobs: Any, scheduler: Any
) -> dict[str, Any]:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of processes, -1 or None; got {n_jobs!r}.")
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler):
        raise ValueError(f"scheduler must be an address like 'tcp://host:8786'; got {scheduler!r}.")
    return {
        "repeats": check_count(repeats, "repeats"),
        "folds": check_count(folds, "folds", least=2),
        "seed": check_seed(seed),
        "bins": None if bins is None else check_count(bins, "bins", least=2),
    }


def _record(protocol: dict[str, Any], sources: dict[str, Any], work: _Work) -> dict[str, Any]:
    """Everything that the results depend on."""
    record = {
        "protocol": protocol,
        **_versions_behind([work.done[place] for place in work.places]),
        "datasets": {
            name: {
                "fingerprint": work.digests[name],
                "sha256": REGISTRY[source]["sha256"] if isinstance(source, str) else None,
                **describe(work.problems[name].data),
            }
            for name, source in sources.items()
        },
        "methods": {
            name: {
                "fingerprint": method.identity.digest,
                "estimator": " ".join(repr(method.estimator).split()),
            }
            for name, method in work.methods.items()
        },
    }
    measures = {name: repr(measure) for name, measure in work.measures.items()}
    return record | ({"measures": measures} if measures else {})


def _versions_behind(outcomes: list[Outcome]) -> dict[str, Any]:
    """The versions that computed the rows; row by row too, if they were not all the same."""
    rows: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for row, outcome in enumerate(outcomes):
        if "origin" in outcome:
            rows[tuple(outcome["origin"]["versions"].items())].append(row)
    used: dict[str, list[str]] = defaultdict(list)
    for name, version in dict.fromkeys(item for each in rows for item in each):
        used[name].append(version)
    found: dict[str, Any] = {"versions": {name: ", ".join(each) for name, each in used.items()}}
    if any(len(each) > 1 for each in used.values()):
        found["versions_by_row"] = [{"versions": dict(k), "rows": v} for k, v in rows.items()]
    return found


def _raise_failures(results: pd.DataFrame) -> None:
    if "error" not in results:
        return
    causes = results.dropna(subset="error").groupby(["method", "dataset"], sort=False)["error"]
    lines = [
        f"- {method} on {dataset}, in {len(errors)} fold(s): {errors.iloc[0]}"
        for (method, dataset), errors in causes
    ]
    error = ExperimentError("\n".join(["These methods failed; the rest finished:", *lines]))
    error.results = results
    raise error
