"""What the best ranker does with rows that it never saw: its grades, chances and gains."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mprank._core import Floats, Ints
from mprank._core.folds import assign_folds, splits_from_folds
from mprank._core.text import format_list
from mprank.metrics import ndcg
from mprank.plots import gains_curves
from mprank.rankers import ThresholdClassifier
from mprank.report._rows import Graded
from mprank.report._validation import c_of, interval, lead

SHARES = (0.01, 0.05, 0.1)
PLACES = (1, 3, 5, 10)
FEW_CASES = 30  # a share of fewer can be off by 20 points


class ScoreItself(BaseEstimator):
    """A ranker whose one column is its score, so that scores already made can be cut."""

    def fit(self, X: Floats, y: Any, sample_weight: Any = None) -> Self:
        return self

    def predict(self, X: Floats) -> Floats:
        return X[:, 0]


def fit_grader(rows: Graded, score: Floats, seed: int) -> ThresholdClassifier:
    """From a score to a grade and to the chance of each, learnt from held-out scores."""
    classes = np.arange(len(rows.sizes))
    grader = ThresholdClassifier(ScoreItself(), cv=None, classes=classes, random_state=seed)
    return grader.fit(score[:, None], rows.y, rows.weights, rows.units)


@dataclass
class Judged:
    """Graded rows beside what a ranker that never saw them said."""

    rows: Graded
    score: Floats
    predicted: Ints
    chances: Floats

    @classmethod
    def by(cls, grader: ThresholdClassifier, rows: Graded, score: Floats) -> Judged:
        """With the grades and chances that this grader gives."""
        return cls(
            rows, score, grader.predict(score[:, None]), grader.predict_proba(score[:, None])
        )

    def regrade(self, folds: Ints, seed: int) -> None:
        """Grade each fold by the other folds' scores, so that no row helps to set its own cuts."""
        if not np.ptp(folds):
            folds = assign_folds(self.rows.y, 2, seed, self.rows.units)
        for others, own in splits_from_folds(folds):
            if len(np.unique(self.rows.y[others])) > 1:
                grader = fit_grader(self.rows.take(others), self.score[others], seed)
                self.predicted[own] = grader.predict(self.score[own, None])
                self.chances[own] = grader.predict_proba(self.score[own, None])

    def table(self, **more: Any) -> pd.DataFrame:
        """One row for each row of the file."""
        grades = self.rows.grades
        columns = {"grade": grades.array, **more, "score": self.score}
        columns["predicted_grade"] = pd.Categorical.from_codes(self.predicted, dtype=grades.dtype)
        columns |= {f"chance_{n}": self.chances[:, i] for i, n in enumerate(grades.cat.categories)}
        columns |= {} if self.rows.weights is None else {"weight": self.rows.weights}
        return pd.DataFrame(columns, grades.index.rename("row"))

    def figures(self, stretch: float, tries: int) -> dict[str, float]:
        """C with its interval; NDCG, if there are queries; the lead over any baseline."""
        rows = self.rows
        found: dict[str, Any] = {"rows": len(rows.grades.index.unique())}
        found |= dict(
            zip(("c_index", "low", "high"), interval(rows, self.score, stretch, tries), strict=True)
        )
        if rows.queries is not None:
            found["ndcg"] = ndcg(rows.y, self.score, k=10, groups=rows.queries, empty="skip")
        if rows.baseline is None:
            return found
        scored = rows.take(known := np.flatnonzero(~np.isnan(rows.baseline)))
        if scored.has_pair():
            gap = lead(scored, self.score[known], scored.baseline, stretch, tries)
            found["baseline_rows"] = len(scored.grades.index.unique())
            found["baseline_c"] = c_of(scored, rows.baseline[known])
            found |= dict(zip(("lead", "lead_low", "lead_high"), gap, strict=True))
        return found

    def confusion(self) -> pd.DataFrame:
        """The cases of each true grade, by predicted grade."""
        names, m = self.rows.sizes.index, len(self.rows.sizes)
        cells = np.bincount(self.rows.y * m + self.predicted, self.rows.weights, m * m)
        return pd.DataFrame(cells.reshape(m, m), names.rename("grade"), names.rename("predicted"))

    def gains(self) -> pd.DataFrame:
        """What the top of the list holds of each grade and those above it, highest first."""
        rows, found = self.rows, []
        at_least, total = rows.sizes[::-1].cumsum(), rows.sizes.sum()
        for grade, (read, caught) in reversed(
            gains_curves(rows.grades, self.score, None, rows.weights).items()
        ):
            for top, share in zip(SHARES, np.interp(SHARES, read, caught), strict=True):
                cases = at_least[grade]
                rough = min(cases, top * total) < FEW_CASES
                found.append(
                    (grade, top, cases, share, share * cases / (top * total), share / top, rough)
                )
        columns = ["at_least", "top", "cases", "recall", "precision", "lift", "rough"]
        return pd.DataFrame(found, columns=columns).set_index(columns[:2])

    def by_place(self) -> pd.DataFrame:
        """NDCG in the first places of each query, beside that of a random order."""
        rows, scores = self.rows, {"ranker": self.score, "random": np.zeros(len(self.score))}
        if rows.baseline is not None:
            scores["baseline"] = np.nan_to_num(rows.baseline, nan=-np.inf)
        return pd.DataFrame(
            {
                name: {
                    k: ndcg(rows.y, score, k=k, groups=rows.queries, empty="skip") for k in PLACES
                }
                for name, score in scores.items()
            }
        )


def unreached_grades(rows: Graded, predicted: Ints) -> list[str]:
    """A caution if some grade is never predicted, or for under a tenth as many as have it."""
    sizes = rows.sizes
    counts = np.bincount(predicted, rows.counts, len(sizes))
    rare = {"never": counts == 0, "hardly ever": (counts > 0) & (counts < sizes / 10)}
    said = [f"{how} {format_list(sizes.index[at], 10)}" for how, at in rare.items() if at.any()]
    if not said:
        return []
    return [
        f"The predicted grade is {', and '.join(said)}: another grade is the safer guess. "
        "To find such rows, go by the rank or the chances, not by the predicted grade."
    ]
