"""Cross-validating the methods, comparing them, and measuring the importance of columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import comb, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from mprank._core import Floats, Ints
from mprank._core.folds import Aligned, cross_fit
from mprank._core.wrapping import fit_model
from mprank._encoding import FeatureEncoder
from mprank.metrics import c_index
from mprank.rankers import METHODS
from mprank.report._columns import pool_rare_levels
from mprank.report._folds import Folds
from mprank.report._rows import Graded
from mprank.report._training import Training
from mprank.stats import c_index_interval, compare

ALPHA = 0.05
# Each row is scored once, but also trains the fits that score the others. Where methods are alike,
# or have nothing to learn, every pair of rows thus counts twice, and the variance doubles.
CROSS_VALIDATION_WIDENING = sqrt(2)
_MAX_SHUFFLED_COLUMNS = 30  # each costs a scoring of all the columns
_MIN_SHUFFLED_ROWS, _MAX_SHUFFLED_ROWS = 1000, 3000


class Estimate(NamedTuple):
    """A value with its confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Fitted:
    """One method after cross-validation."""

    final: BaseEstimator  # fitted on all rows
    by_split: list[Aligned]
    scores: Floats  # of the held-out rows, in their order


def cross_validate(
    training: Training,
    models: dict[str, BaseEstimator],
    log: list[str],
    start_step: Callable[[str], None],
) -> tuple[pd.DataFrame, Fitted]:
    """Return the held-out scores of each method, best first, and the best method's fits."""
    held_out = training.folds.rows.take(training.folds.held_out)
    scores, c_indexes = {}, {}
    best = last_error = None
    for name, model in models.items():
        start_step(name)
        try:
            fitted = _fit_method(name, model, training, log)
            c_indexes[name] = c_index_of(held_out, fitted.scores)
        except Exception as error:  # a user's estimator may raise anything
            last_error = error
            log.append(f"The method {name} failed and is not in the comparison: {_summary(error)}")
            continue
        scores[name] = fitted.scores
        if max(c_indexes, key=c_indexes.__getitem__) == name:
            best = fitted
    if best is None:
        assert last_error is not None
        raise ValueError(
            f"Every method failed, the last with {_summary(last_error)}"
        ) from last_error
    order = sorted(c_indexes, key=lambda name: -c_indexes[name])
    return pd.DataFrame(scores)[order], best


def _fit_method(name: str, model: BaseEstimator, training: Training, log: list[str]) -> Fitted:
    rows = training.rows
    if training.monotone:
        model.set_params(monotone=training.monotone)
    try:
        return _cross_fit(model, rows, training.folds)
    except (ValueError, TypeError) as error:
        if name in METHODS or not (training.schema.levels or rows.X.isna().any(axis=None)):
            raise
        takes_sparse = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.sparse
        if not takes_sparse:  # a plain encoder gives dense columns, and stores every level
            rows = replace(rows, X=pool_rare_levels(rows.X, max_levels=np.inf))
        pipeline = make_pipeline(FeatureEncoder(plain=not takes_sparse), model)
        fitted = _cross_fit(pipeline, rows, training.folds)
        log.append(
            f"The method {name} could not take the table as it is ({_summary(error)}), so it got "
            "standardised numbers, with text encoded and missing values filled in."
        )
        return fitted


def _cross_fit(model: BaseEstimator, rows: Graded, folds: Folds) -> Fitted:
    final = fit_model(clone(model), rows.for_fitting())
    final, held_out = cross_fit(final, folds.rows.for_fitting(), folds.splits, fitted=True)
    return Fitted(final, held_out.models, held_out.scores[np.argsort(held_out.rows)])


def _summary(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def c_index_of(rows: Graded, scores: Floats) -> float:
    """The C-index, within queries if there are any."""
    return c_index(rows.y, scores, sample_weight=rows.weights, groups=rows.queries)


def estimate_c(rows: Graded, scores: Floats, widening: float, n_tried: int = 1) -> Estimate:
    """The C-index. The lower limit allows for having picked the best of ``n_tried`` methods."""
    arguments = rows.interval_arguments
    plain = adjusted = c_index_interval(rows.grades.array, scores, **arguments)
    if n_tried > 1:
        confidence = 1 - ALPHA / n_tried
        adjusted = c_index_interval(rows.grades.array, scores, confidence=confidence, **arguments)
    if plain.estimate == 1:
        widening = 1  # the interval of a perfect ranking is already a worst-case bound
    widening *= _cluster_widening(rows, scores)
    return _widen(Estimate(plain.estimate, adjusted.low, plain.high), widening, minimum=0)


def estimate_lead(
    rows: Graded, first: Floats, second: Floats, widening: float, n_tried: int = 1
) -> Estimate:
    """How far the C-index of the first scores is above that of the second, as a paired estimate."""
    confidence = 1 - ALPHA / n_tried
    lead = compare(
        rows.grades.array, first, second, confidence=confidence, **rows.interval_arguments
    )
    widening *= _cluster_widening(rows, first, second)
    return _widen(Estimate(lead.difference, lead.low, lead.high), widening, minimum=-1)


def _widen(estimate: Estimate, factor: float, minimum: float) -> Estimate:
    value, low, high = estimate
    low = value - factor * (value - low)
    high = value + factor * (high - value)
    return Estimate(value, max(low, minimum), min(high, 1))


def _cluster_widening(rows: Graded, scores: Floats, minus: Floats | None = None) -> float:
    """The square root of the design effect of clusters that span several queries.

    The intervals treat queries as independent. A row's contribution to C is approximated by the
    product of its centred ranks in grade and in score, and is summed by cluster and by query.
    """
    if rows.queries is None or rows.clusters is None:
        return 1.0
    sizes = np.bincount(rows.queries)[rows.queries]

    def centred_ranks(values: Floats | Ints) -> Floats:
        return pd.Series(values).groupby(rows.queries).rank().to_numpy() - (sizes + 1) / 2

    score_ranks = centred_ranks(scores)
    if minus is not None:
        score_ranks = score_ranks - centred_ranks(minus)
    contributions = centred_ranks(rows.y) * score_ranks / sizes
    contributions -= sizes * contributions.sum() / sizes.sum()
    by_cluster = np.square(np.bincount(rows.clusters, contributions)).sum()
    by_query = np.square(np.bincount(rows.queries, contributions)).sum()
    return sqrt(max(1, by_cluster / by_query)) if by_query > 1e-12 else 1.0


def compare_methods(rows: Graded, scores: pd.DataFrame) -> pd.DataFrame:
    """One row a method, best first: C with its interval, and how far it is behind the best."""
    n_methods = scores.shape[1]
    # The best was picked after looking, so any pair of methods could have been the one tested.
    n_pairs = comb(n_methods, 2)
    best, *others = scores.to_numpy().T
    widening = CROSS_VALIDATION_WIDENING
    records = [(*estimate_c(rows, best, widening, n_methods), 0.0, 0.0, 0.0)]
    for other in others:
        behind = estimate_lead(rows, best, other, widening, n_pairs)
        records.append((*estimate_c(rows, other, widening), *behind))
    columns = ["c_index", "low", "high", "behind", "behind_low", "behind_high"]
    comparison = pd.DataFrame(records, scores.columns.rename("method"), columns)
    return comparison.assign(really_behind=comparison["behind_low"] > 0)


def permutation_importance(
    folds: Folds, fits: list[Aligned], strength: pd.Series, seed: int
) -> pd.Series:
    """The fall in held-out C when one column is shuffled among the rows, largest first.

    Only the columns of greatest ``strength`` are shuffled; the others get NaN.
    """
    random = np.random.default_rng(seed)
    sample = _sample_held_out(folds, random)
    rows = folds.rows.take(sample)
    names = strength.nlargest(_MAX_SHUFFLED_COLUMNS).index
    donors = random.permutation(len(sample))
    if rows.weights is not None:
        donors = random.choice(len(sample), len(sample), p=rows.weights / rows.weights.sum())
    n_tables = len(names) + 1  # the intact table, and one for each shuffled column
    scores = np.empty((n_tables, len(sample)))
    for (_, test), fit in zip(folds.splits, fits, strict=True):
        own = np.flatnonzero(np.isin(sample, test))
        if not len(own):
            continue
        # All tables are scored in one call, since a call costs much more than a row.
        tables = rows.X.iloc[np.tile(own, n_tables)].reset_index(drop=True)
        for table, name in enumerate(names, 1):
            positions = np.tile(own, (n_tables, 1))
            positions[table] = donors[own]
            tables[name] = rows.X[name].array[positions.ravel()]
        scores[:, own] = fit.scores(tables).reshape(n_tables, -1)
    intact, *shuffled = (c_index_of(rows, table_scores) for table_scores in scores)
    falls = pd.Series(intact - np.array(shuffled), names, name="fall in C")
    return falls.reindex(strength.index).sort_values(ascending=False, kind="stable")


def _sample_held_out(folds: Folds, random: np.random.Generator) -> Ints:
    """Sample whole queries, or else rows of each class so that no rare class is missed."""
    positions = folds.held_out
    rows = folds.rows.take(positions)
    if rows.queries is None:
        by_class = pd.Series(random.random(len(positions))).groupby(rows.y)
        quota = by_class.transform("size") * _MAX_SHUFFLED_ROWS / len(positions)
        is_sampled = (by_class.rank() <= np.maximum(quota, 20)).to_numpy()
    else:
        has_pair = pd.Series(rows.y).groupby(rows.queries).transform("nunique").to_numpy() > 1
        priority = random.random(rows.queries.max() + 1)[rows.queries]
        last = np.sort(priority[has_pair])[:_MAX_SHUFFLED_ROWS][-1]
        is_sampled = has_pair & (priority <= last)
    n_repeats = np.clip(
        _MIN_SHUFFLED_ROWS // is_sampled.sum(), 1, 10
    )  # few rows need more shuffles
    return np.tile(positions[is_sampled], n_repeats)
