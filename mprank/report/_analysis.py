"""Fitting and evaluating the methods: everything in a report but its input and output."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from sklearn.base import BaseEstimator

from mprank._core.diagnostics import message_of
from mprank._core.folds import one_thread
from mprank._core.text import format_list
from mprank.metrics import pairwise_auc
from mprank.rankers import ThresholdClassifier
from mprank.report import _validation, _verdict
from mprank.report._effects import Effects
from mprank.report._evaluation import Evaluation, cross_calibrate, fit_calibrator, median_thresholds
from mprank.report._report import Report
from mprank.report._rows import Graded
from mprank.report._settings import Settings
from mprank.report._table_ranker import TableRanker, ignore_unseen_levels, score_rows
from mprank.report._training import Training

_N_EFFECTS = 6  # the most important columns, whose effects are shown


@dataclass(frozen=True)
class Analysis:
    """A report without its ranked file, and the further results that its page needs."""

    report: Report
    best: _validation.Fitted
    calibrator: ThresholdClassifier
    effects: Effects
    held_out: Evaluation
    tested: Evaluation | None

    @property
    def shown(self) -> Evaluation:
        """The rows of the gains and the confusion table."""
        return self.tested or self.held_out


def analyse(
    training: Training,
    test: Graded | None,
    has_test_file: bool,
    models: dict[str, BaseEstimator],
    settings: Settings,
    start_step: Callable[[str], None],
) -> Analysis:
    """Cross-validate the methods, and evaluate the best. Warnings go into the report."""
    seed, folds = settings.seed, training.folds
    rows, fold = folds.rows.take(folds.held_out), folds.fold[folds.held_out]
    log: list[str] = []
    with warnings.catch_warnings(record=True) as caught, one_thread():
        warnings.simplefilter("always", UserWarning)
        with ignore_unseen_levels():
            scores, best = _validation.cross_validate(training, models, log, start_step)
            start_step("reasons")
            comparison = _validation.compare_methods(rows, scores)
            calibrator = fit_calibrator(rows, best.scores, seed)
            effects = Effects(best.final, training.rows.X, training.rows.weights, seed)
            importance = _validation.permutation_importance(
                folds, best.by_split, effects.strength, seed
            )
            curves = effects.curves(training.rows.X, importance.index[:_N_EFFECTS])
        held_out = Evaluation(rows, best.scores, cross_calibrate(rows, best.scores, fold, seed))
        tested = None if test is None else _evaluate(test, best.final, calibrator)
        checks = _checks(held_out, tested, n_methods=len(comparison))
    log += [message_of(w.message) for w in caught if issubclass(w.category, UserWarning)]

    shown = tested or held_out
    few_units = _verdict.too_few_units(rows)
    log.append(few_units)
    if test is not None and _verdict.too_few_units(test):
        log.append(f"The test file: {_verdict.too_few_units(test)}")
    if _verdict.beats_chance(comparison):
        log.append(_rarely_predicted(shown.confusion(), "test" if tested else "held-out"))
    ranker = TableRanker(
        best.final,
        training.schema,
        rows.classes,
        median_thresholds(calibrator, best.scores),
        calibrator=calibrator,
        effects=effects,
        query=training.named.get("query", ""),
        missing=training.source.reader.options.missing,
    )
    test_unusable = has_test_file and test is None
    report = Report(
        verdict=_verdict.write_verdict(
            training, comparison, checks, few_units, test_unusable, settings.baseline_sign
        ),
        warnings=[message for message in log if message],
        columns=training.columns,
        set_aside=training.set_aside,
        comparison=comparison,
        held_out=held_out.table(fold),
        pair_auc=pairwise_auc(rows.grades, best.scores, sample_weight=rows.weights),
        importance=importance,
        ranker=ranker,
        ranked=None,
        checks=checks,
        tested=None if tested is None else tested.table(),
        gains=shown.gains(),
        confusion=shown.confusion(),
        effects=curves,
        simpler=_verdict.simpler_method(comparison),
    )
    return Analysis(report, best, calibrator, effects, held_out, tested)


def _evaluate(rows: Graded, model: BaseEstimator, calibrator: ThresholdClassifier) -> Evaluation:
    scores = score_rows(model, rows.X)
    return Evaluation(rows, scores, calibrator.predict_proba(scores[:, None]))


def _checks(held_out: Evaluation, tested: Evaluation | None, n_methods: int) -> pd.DataFrame:
    checks = {
        _verdict.HELD_OUT: held_out.measures(_validation.CROSS_VALIDATION_WIDENING, n_methods)
    }
    if tested is not None:
        checks[_verdict.TEST] = tested.measures()
    return pd.DataFrame.from_dict(checks, orient="index")


def _rarely_predicted(confusion: pd.DataFrame, rows: str) -> str:
    """A warning if a grade is predicted never, or for under a tenth as many cases as have it."""
    n_true, n_predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    masks = {
        "never": n_predicted == 0,
        "hardly ever": (n_predicted > 0) & (n_predicted < n_true / 10),
    }
    phrases = [
        f"{how_often} {format_list(mask.index[mask], 10)}"
        for how_often, mask in masks.items()
        if mask.any()
    ]
    if not phrases:
        return ""
    return (
        f"Among the {rows} rows, the predicted grade is {', and '.join(phrases)}, because another "
        "grade is the safer guess. To find such rows, use the rank or the probabilities."
    )
