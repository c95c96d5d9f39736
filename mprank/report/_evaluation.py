"""The grades, probabilities and gains of the best ranker, on rows that it was not fitted on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mprank._core import Floats, Ints
from mprank._core.folds import assign_folds, splits_from_folds
from mprank.metrics import ndcg
from mprank.plots import gains_curves
from mprank.rankers import ThresholdClassifier
from mprank.report._rows import Graded
from mprank.report._validation import c_index_of, estimate_c, estimate_lead

TOP_SHARES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
NDCG_POSITIONS = (1, 3, 5, 10)
FEW_CASES = 30  # a percentage of fewer cases can be off by 20 points


class ScoreItself(BaseEstimator):
    """A ranker that returns its only column, so that existing scores can be calibrated."""

    def fit(self, X: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        return self

    def predict(self, X: Floats) -> Floats:
        return X[:, 0]


def fit_calibrator(rows: Graded, scores: Floats, seed: int) -> ThresholdClassifier:
    """Learn the probability of each grade from held-out scores."""
    classes = np.arange(len(rows.classes))
    calibrator = ThresholdClassifier(ScoreItself(), cv=None, classes=classes, random_state=seed)
    return calibrator.fit(scores[:, None], rows.y, sample_weight=rows.weights, clusters=rows.units)


def median_grades(probabilities: Floats) -> Ints:
    """The median class of each row, which has the smallest expected absolute error."""
    return (probabilities.cumsum(axis=1)[:, :-1] < 0.5).sum(axis=1)


def median_thresholds(calibrator: ThresholdClassifier, scores: Floats) -> Floats:
    """The lowest score at which the median grade exceeds each class, found by bisection.

    ``scores`` are those that the calibrator was fitted on. Beyond them its output is constant.
    """

    def median_at(points: Floats) -> Ints:
        return median_grades(calibrator.predict_proba(points[:, None]))

    cuts = np.arange(len(calibrator.classes_) - 1)
    low = np.full(len(cuts), scores.min())
    high = np.full(len(cuts), scores.max())
    always_above = median_at(low) > cuts
    never_above = median_at(high) <= cuts
    for _ in range(64):
        middle = low / 2 + high / 2
        is_above = median_at(middle) > cuts
        low = np.where(is_above, low, middle)
        high = np.where(is_above, middle, high)
    return np.select([always_above, never_above], [-np.inf, np.inf], high)


def cross_calibrate(rows: Graded, scores: Floats, fold: Ints, seed: int) -> Floats:
    """The probabilities of each fold, calibrated on the other folds where that is possible."""
    if not np.ptp(fold):
        fold = assign_folds(rows.y, 2, seed, rows.units)
    probabilities = np.empty((len(scores), len(rows.classes)))
    for others, own in splits_from_folds(fold):
        if len(np.unique(rows.y[others])) < 2:
            others = np.arange(len(scores))
        calibrator = fit_calibrator(rows.take(others), scores[others], seed)
        probabilities[own] = calibrator.predict_proba(scores[own, None])
    return probabilities


@dataclass(frozen=True)
class Evaluation:
    """Graded rows, with the predictions of a ranker that was not fitted on them."""

    rows: Graded
    scores: Floats
    probabilities: Floats

    @property
    def predicted(self) -> Ints:
        """The predicted class of each row."""
        return median_grades(self.probabilities)

    @property
    def baseline_scores(self) -> Floats | None:
        """The baseline as a complete ranking, in which the rows that lack it come last."""
        baseline = self.rows.baseline
        if baseline is None or np.isnan(baseline).all():
            return None
        return pd.Series(baseline).rank(method="dense").fillna(0).to_numpy()

    def table(self, fold: Ints | None = None) -> pd.DataFrame:
        """The grades and predictions, indexed by the row number in the file."""
        grades = self.rows.grades
        table = pd.DataFrame({"grade": grades.array}, grades.index.rename("row"))
        if fold is not None:
            table["fold"] = fold
        table["score"] = self.scores
        table["predicted_grade"] = pd.Categorical.from_codes(self.predicted, dtype=grades.dtype)
        names = [f"chance_{name}" for name in self.rows.classes]
        table = pd.concat([table, pd.DataFrame(self.probabilities, table.index, names)], axis=1)
        return table if self.rows.weights is None else table.assign(weight=self.rows.weights)

    def measures(self, widening: float = 1, n_tried: int = 1) -> dict[str, float]:
        """One row of ``Report.checks``."""
        rows = self.rows
        c = estimate_c(rows, self.scores, widening, n_tried)
        result = {"rows": rows.X.index.nunique(), "c_index": c.value, "low": c.low, "high": c.high}
        if rows.queries is not None:
            result["ndcg"] = self._ndcg(self.scores, k=10)
        if rows.baseline is None:
            return result
        known = np.flatnonzero(~np.isnan(rows.baseline))
        compared, baseline = rows.take(known), rows.baseline[known]
        if not compared.has_pair():
            return result
        lead = estimate_lead(compared, self.scores[known], baseline, widening, n_tried)
        return result | {
            "baseline_rows": compared.X.index.nunique(),
            "baseline_c": c_index_of(compared, baseline),
            "lead": lead.value,
            "lead_low": lead.low,
            "lead_high": lead.high,
        }

    def confusion(self) -> pd.DataFrame:
        """The cases of each true grade, by predicted grade."""
        n = len(self.rows.classes)
        counts = np.bincount(self.rows.y * n + self.predicted, self.rows.weights, n * n)
        names = pd.Index(self.rows.classes)
        return pd.DataFrame(counts.reshape(n, n), names.rename("grade"), names.rename("predicted"))

    def gains_curves(self, scores: Floats) -> dict[str, tuple[Floats, Floats]]:
        """For each grade but the lowest: the share read, and the share found of it and above."""
        curves = gains_curves(self.rows.grades, scores, None, self.rows.weights)
        return {str(grade): curve for grade, curve in curves.items()}

    def gains(self) -> pd.DataFrame:
        """What each share of the list holds of each grade and those above it, highest first."""
        rows, shares = self.rows, np.array(TOP_SHARES)
        counts, baseline = rows.class_counts, self.baseline_scores
        baseline_curves = {} if baseline is None else self.gains_curves(baseline)
        tables = {}
        for grade, curve in reversed(self.gains_curves(self.scores).items()):
            cut = rows.classes.index(grade)
            cases = counts.iloc[cut:].sum()
            prevalence = np.average(rows.y >= cut, weights=rows.weights)
            recall = np.interp(shares, *curve)
            table = {
                "cases": cases,
                "recall": recall,
                "precision": recall * prevalence / shares,
                "lift": recall / shares,
                "rough": np.minimum(cases, shares * counts.sum()) < FEW_CASES,
            }
            if baseline_curves:
                table["baseline_recall"] = np.interp(shares, *baseline_curves[grade])
            tables[grade] = pd.DataFrame(table, shares)
        return pd.concat(tables, names=["at_least", "top"])

    def ndcg_by_position(self) -> pd.DataFrame:
        """NDCG at the top of each query, for the ranker, a random order and any baseline."""
        rankings = {"ranker": self.scores, "random": np.zeros(len(self.scores))}
        if self.baseline_scores is not None:
            rankings["baseline"] = self.baseline_scores
        values = {
            name: [self._ndcg(scores, k) for k in NDCG_POSITIONS]
            for name, scores in rankings.items()
        }
        return pd.DataFrame(values, NDCG_POSITIONS)

    def _ndcg(self, scores: Floats, k: int) -> float:
        return ndcg(self.rows.y, scores, k=k, groups=self.rows.queries, empty="skip")
