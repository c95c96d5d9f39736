"""The unit of work: fit and measure several methods on one fold."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from time import process_time
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from mprank._core.folds import one_thread
from mprank._core.labels import Labels
from mprank._core.wrapping import (
    Data,
    fit_model,
    is_classifier,
    last_step,
    predictions,
    ranking_scores,
)
from mprank.experiment._identity import environment, own_sources
from mprank.experiment._protocol import Fold, Method, Problem, Split, make_fold
from mprank.experiment._searches import chosen_parameters
from mprank.metrics import Scorer, c_index, u_index, w_index
from mprank.rankers import FrankHallClassifier, LPCClassifier, calibrate_fitted_ranker

_GRADER_FOLDS = 3
MEASURES = ("c_index", "u_index", "w_index", "fit_seconds", "accuracy", "solver_warnings")
Outcome = dict[str, Any]  # "measures", "scores" and "origin", as a piece stores them; or "error"


class Task(NamedTuple):
    """The methods still to be measured on one fold."""

    dataset: str
    split: Split
    methods: dict[str, Method]
    measures: dict[str, Scorer]
    run: str  # tells this call of run from all others
    deaths: int = 0  # of workers that had taken it


class _Fit(NamedTuple):
    model: Any
    measures: dict[str, Any]  # those that do not depend on how members are combined


def evaluate(problem: Problem, task: Task) -> dict[str, Outcome]:
    """Return each method's outcome: one failure does not stop the others."""
    fold = make_fold(problem.data, task.split)
    labels = problem.labels._replace(codes=problem.labels.codes[task.split.test])
    meanings = labels.classes[np.unique(problem.labels.codes)]  # of the class indices
    fits: dict[str, _Fit] = {}
    outcomes = {}
    with one_thread():
        for name, method in task.methods.items():
            try:
                outcomes[name] = _measure(method, fold, fits, labels, meanings, task)
            except (Exception, SystemExit) as error:
                outcomes[name] = {"error": f"{type(error).__name__}: {error}"}
    return outcomes


def _measure(
    method: Method, fold: Fold, fits: dict[str, _Fit], labels: Labels, meanings: Any, task: Task
) -> Outcome:
    model = clone(method.estimator)
    X_test = fold.X_test if method.prepared else fold.raw_test.copy()
    if method.members:
        if method.members not in fits:
            fits[method.members] = fit = _fit(model, fold, method.prepared)
            fit.measures["member_c_index"] = _member_c_index(model, X_test, fold)
        fit = fits[method.members]
        vars(model).update(vars(fit.model) | model.get_params(deep=False))
    else:
        fit = _fit(model, fold, method.prepared)
    scores = _scores(model, X_test, fold.groups_test)
    measures = _standard_measures(fold, scores) | fit.measures
    if is_classifier(model):
        measures["accuracy"] = float(np.mean(predictions(model, X_test) == fold.y_test))
    given = {} if fold.groups_test is None else {"groups": fold.groups_test}
    grader = cache(partial(_grader, model, fold, method.prepared))
    for name, scorer in task.measures.items():
        if scorer.reads_scores:
            measures[name] = scorer.judge(labels, scores, given)
        elif scorer.reads_grades:
            judged = grader() if scorer.needs_grader(model) and not given else model
            measures[name] = scorer.judge_grades(judged, X_test, labels, {}, meanings)
        else:
            measures[name] = scorer.measure(model, X_test, fold.y_test)
    sources = own_sources(task.run) if method.identity.own_code else {}
    origin = {"run": task.run, "versions": environment(method.packages), "sources": sources}
    # C can stay the same on one fold while the scores change, so a recheck compares these too.
    finite = np.nan_to_num(scores.astype(float), posinf=0, neginf=0)
    moments = [float(finite.mean()), float(finite.std())]
    return {"measures": measures, "scores": moments, "origin": origin}


def _scores(model: Any, X: Any, groups: Any) -> Any:
    """A classifier ranks by its expected class, except the paper's two, which use their labels."""
    if isinstance(last_step(model), FrankHallClassifier | LPCClassifier):
        return predictions(model, X)
    return ranking_scores(model, X, groups)


def _standard_measures(fold: Fold, scores: Any) -> dict[str, Any]:
    y = fold.y_test
    measures = {"c_index": c_index(y, scores, groups=fold.groups_test)}
    if fold.groups_test is None:  # U and W have no form within queries
        measures["u_index"] = u_index(y, scores)
        if np.isin(fold.y_train, y).all():
            measures["w_index"] = w_index(y, scores)
    return measures


def _training_data(fold: Fold, prepared: bool) -> Data:
    X, y = fold.X_train if prepared else fold.raw_train.copy(), fold.y_train.copy()
    return Data(X, y, None, fold.groups_train, fold.clusters_train)


def _grader(model: Any, fold: Fold, prepared: bool) -> Any:
    with counted_solver_warnings():
        return calibrate_fitted_ranker(model, _training_data(fold, prepared), _GRADER_FOLDS)


def _fit(model: Any, fold: Fold, prepared: bool) -> _Fit:
    data = _training_data(fold, prepared)
    with counted_solver_warnings() as counted:
        start = process_time()  # unlike the clock, it ignores what else the machine is doing
        fit_model(model, data)
        seconds = process_time() - start
    measures: dict[str, Any] = {"fit_seconds": seconds, "solver_warnings": len(counted)}
    if chosen := chosen_parameters(model):
        measures["best_params"] = chosen
    return _Fit(model, measures)


@contextmanager
def counted_solver_warnings() -> Iterator[list[Any]]:
    """Unpenalised members warn on every separable or collinear fold: list that, don't print it."""
    solver, counted = (ConvergenceWarning, LinAlgWarning), list[Any]()
    with warnings.catch_warnings(record=True) as caught:
        for category in solver:
            warnings.simplefilter("always", category)
        yield counted
    for warning in caught:
        if issubclass(warning.category, solver):
            counted.append(warning)
        else:
            warnings.warn(warning.message, stacklevel=2)


def _member_c_index(model: Any, X_test: Any, fold: Fold) -> str:
    """How well each member ranks all classes on its own, as text that fits one cell."""
    each = (c_index(fold.y_test, s, groups=fold.groups_test) for s in model.member_scores(X_test).T)
    return " ".join(f"{c:.5f}" for c in each)
