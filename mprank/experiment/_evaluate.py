"""Fit and evaluate several methods on one fold. This is what a worker runs."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import process_time
from typing import Self, TypedDict

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

from mprank._core.folds import one_thread
from mprank._core.wrapping import (
    Data,
    fit_model,
    is_classifier,
    last_step,
    predictions,
    ranking_scores,
)
from mprank.experiment._folds import Features, Problem, Split, make_fold
from mprank.experiment._origin import Origin, environment, user_sources
from mprank.experiment._protocol import Method
from mprank.experiment._searches import chosen_parameters
from mprank.metrics import Scorer, c_index, u_index, w_index
from mprank.rankers import FrankHallClassifier, LPCClassifier, calibrate_fitted_ranker

STANDARD_MEASURES = ("c_index", "u_index", "w_index", "fit_seconds", "accuracy", "solver_warnings")
_CALIBRATION_FOLDS = 3
_SOLVER_WARNINGS = (ConvergenceWarning, LinAlgWarning)

Measures = dict[str, float | str]  # by column of the results


@dataclass(frozen=True)
class Task:
    """The methods to evaluate on one fold."""

    dataset: str
    split: Split
    methods: dict[str, Method]
    scorers: dict[str, Scorer]  # of the additional measures
    run_id: str
    is_retry: bool = False  # whether a worker has already failed on it


class Piece(TypedDict):
    """The result of one method on one fold, under the keys by which it is stored."""

    measures: Measures
    scores: list[float]  # the mean and standard deviation of the test scores
    origin: Origin


@dataclass(frozen=True)
class Failure:
    """The reason why a method has no result on a fold."""

    cause: str

    @classmethod
    def from_error(cls, error: BaseException) -> Self:
        """Describe an exception by its type and message."""
        return cls(f"{type(error).__name__}: {error}")


Outcomes = dict[str, Piece | Failure]  # by method


def evaluate(problem: Problem, task: Task) -> Outcomes:
    """Evaluate each method of a task. One that fails does not stop the others."""
    evaluator = _FoldEvaluator(problem, task)
    outcomes: Outcomes = {}
    with one_thread():
        for name, method in task.methods.items():
            try:
                outcomes[name] = evaluator.evaluate(method)
            except (Exception, SystemExit) as error:
                outcomes[name] = Failure.from_error(error)
    return outcomes


class _FoldEvaluator:
    """Holds what the methods share on one fold: its features, and fitted base models."""

    def __init__(self, problem: Problem, task: Task) -> None:
        labels = problem.labels
        self.task = task
        self.fold = make_fold(problem.data, task.split)
        self.test_labels = labels._replace(codes=labels.codes[task.split.test])
        self.label_of_index = labels.classes[np.unique(labels.codes)]
        self.shared_fits: dict[str, tuple[BaseEstimator, Measures]] = {}

    def evaluate(self, method: Method) -> Piece:
        """Fit a clone of the method's estimator, and evaluate it on the test rows."""
        fold = self.fold
        model = clone(method.estimator)
        X_test = fold.X_test if method.prepared else fold.raw_test.copy()
        fit_measures = self._fit_or_reuse(model, method, X_test)
        scores = _test_scores(model, X_test, fold.groups_test)
        measures = self._concordance_measures(scores) | fit_measures
        if is_classifier(model):
            measures["accuracy"] = float(np.mean(predictions(model, X_test) == fold.y_test))
        measures |= self._additional_measures(model, method, X_test, scores)
        # The scores can change while C does not, so a resumed run compares their moments too.
        finite_scores = np.nan_to_num(scores.astype(float), posinf=0, neginf=0)
        moments = [float(finite_scores.mean()), float(finite_scores.std())]
        return Piece(measures=measures, scores=moments, origin=self._origin(method))

    def _fit_or_reuse(self, model: BaseEstimator, method: Method, X_test: Features) -> Measures:
        """Fit the model, or give it the base models of an equivalent decomposition."""
        key = method.shared_fit_key
        if key in self.shared_fits:
            fitted, measures = self.shared_fits[key]
            model.reuse_members(fitted)
            return measures
        measures = _timed_fit(model, self._training_data(method))
        if key is not None:
            measures["member_c_index"] = self._member_c_index(model, X_test)
            self.shared_fits[key] = model, measures
        return measures

    def _training_data(self, method: Method) -> Data:
        fold = self.fold
        X = fold.X_train if method.prepared else fold.raw_train.copy()
        return Data(X, fold.y_train.copy(), groups=fold.groups_train, clusters=fold.clusters_train)

    def _member_c_index(self, model: BaseEstimator, X_test: Features) -> str:
        """The C-index of each base model over all classes, as text for one cell."""
        values = [
            c_index(self.fold.y_test, scores, groups=self.fold.groups_test)
            for scores in model.member_scores(X_test).T
        ]
        return " ".join(f"{value:.5f}" for value in values)

    def _concordance_measures(self, scores: np.ndarray) -> Measures:
        y, groups = self.fold.y_test, self.fold.groups_test
        measures: Measures = {"c_index": c_index(y, scores, groups=groups)}
        if groups is None:  # U and W are not defined within queries
            measures["u_index"] = u_index(y, scores)
            if np.isin(self.fold.y_train, y).all():  # W needs every class
                measures["w_index"] = w_index(y, scores)
        return measures

    def _additional_measures(
        self, model: BaseEstimator, method: Method, X_test: Features, scores: np.ndarray
    ) -> Measures:
        groups = self.fold.groups_test
        calibrated = None
        if groups is None and any(s.needs_calibration(model) for s in self.task.scorers.values()):
            with capture_solver_warnings():
                data = self._training_data(method)
                calibrated = calibrate_fitted_ranker(model, data, _CALIBRATION_FOLDS)
        measures: Measures = {}
        for name, scorer in self.task.scorers.items():
            if scorer.reads_scores:
                options = {} if groups is None else {"groups": groups}
                measures[name] = scorer.evaluate_scores(self.test_labels, scores, options)
            elif scorer.reads_grades:
                use_calibrated = calibrated is not None and scorer.needs_calibration(model)
                predictor = calibrated if use_calibrated else model
                measures[name] = scorer.evaluate_grades(
                    predictor, X_test, self.test_labels, {}, self.label_of_index
                )
            else:
                measures[name] = scorer.measure(model, X_test, self.fold.y_test)
        return measures

    def _origin(self, method: Method) -> Origin:
        run_id = self.task.run_id
        sources = user_sources(run_id) if method.identity.has_user_code else {}
        return Origin(run=run_id, versions=environment(method.packages), sources=sources)


def _timed_fit(model: BaseEstimator, data: Data) -> Measures:
    with capture_solver_warnings() as captured:
        start = process_time()  # processor time does not depend on the machine's load
        fit_model(model, data)
        seconds = process_time() - start
    measures: Measures = {"fit_seconds": seconds, "solver_warnings": len(captured)}
    if best_params := chosen_parameters(model):
        measures["best_params"] = best_params
    return measures


def _test_scores(model: BaseEstimator, X: Features, groups: np.ndarray | None) -> np.ndarray:
    """The paper's two classifiers rank by their labels, and any other by its expected class."""
    if isinstance(last_step(model), FrankHallClassifier | LPCClassifier):
        return predictions(model, X)
    return ranking_scores(model, X, groups)


@contextmanager
def capture_solver_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Yield a list that gets the solvers' warnings on exit. Other warnings are issued again.

    Unregularised base models warn on every separable or collinear fold, which is too often to show.
    """
    captured: list[warnings.WarningMessage] = []
    with warnings.catch_warnings(record=True) as caught:
        for category in _SOLVER_WARNINGS:
            warnings.simplefilter("always", category)
        yield captured
    for warning in caught:
        if issubclass(warning.category, _SOLVER_WARNINGS):
            captured.append(warning)
        else:
            warnings.warn(warning.message, stacklevel=2)
