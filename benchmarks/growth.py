"""How time and memory grow from 100,000 rows to a million, and a fit on sparse text."""

import tracemalloc
from functools import partial

import numpy as np
from inputs import feature_rows, scored_rows, text_rows
from measure import median_seconds, watched

import mprank
from mprank import metrics
from mprank.stats import c_index_interval

SMALL, LARGE = 100_000, 1_000_000


def _metric(function, n_rows, n_classes=5, query_size=None, **options):
    if query_size:
        options["groups"] = np.random.default_rng(0).permutation(n_rows) // query_size
    return partial(function, *scored_rows(n_rows, n_classes), **options)


def _preference_loss(n_rows):
    """As many random pairs as rows."""
    rng = np.random.default_rng(0)
    first = rng.integers(n_rows, size=n_rows)
    other = (first + rng.integers(1, n_rows, size=n_rows)) % n_rows
    return partial(metrics.preference_loss, np.c_[first, other], rng.normal(size=n_rows))


def _fit(ranker_class, n_rows, query_size=None):
    options = {"groups": np.arange(n_rows) // query_size} if query_size else {}
    return partial(ranker_class().fit, *feature_rows(n_rows), **options)


def _by_query(function, **options):
    return partial(_metric, function, query_size=10, **options)


GROWING = {
    "AUC": partial(_metric, metrics.auc, n_classes=2),
    "C": partial(_metric, metrics.c_index),
    "C by query": _by_query(metrics.c_index),
    "C with its interval": partial(_metric, c_index_interval),
    "U": partial(_metric, metrics.u_index),
    "W": partial(_metric, metrics.w_index),
    "Class-pair AUCs": partial(_metric, metrics.pairwise_auc),
    "Misranking loss": partial(_metric, metrics.misranking_loss, n_classes=2),
    "Preference loss": _preference_loss,
    "ROC curve": partial(_metric, metrics.roc_curve, n_classes=2),
    "FPR at a TPR": partial(_metric, metrics.fpr_at_tpr, n_classes=2, tpr=0.9),
    "NDCG by query": _by_query(metrics.ndcg, k=5),
    "DCG by query": _by_query(metrics.dcg, k=5),
    "Precision by query": _by_query(metrics.precision_at, k=5),
    "Recall by query": _by_query(metrics.recall_at, k=5),
    "F1 by query": _by_query(metrics.f1_at, k=5),
    "AP by query": _by_query(metrics.average_precision),
    "Reciprocal rank by query": _by_query(metrics.reciprocal_rank),
    "Inverse-rank sum by query": _by_query(metrics.inverse_rank_sum),
    "F&H": partial(_fit, mprank.FrankHallRanker),
    "LPC": partial(_fit, mprank.LPCRanker),
    "RankSVM": partial(_fit, mprank.RankSVM),
    "RankSVM by query": partial(_fit, mprank.RankSVM, query_size=10),
    "RankBoost": partial(_fit, mprank.RankBoost),
}
ON_TEXT = {"F&H on sparse text": mprank.FrankHallRanker, "RankSVM on sparse text": mprank.RankSVM}


def measure_growth(name):
    """Run this in a process of its own: `process_mb` is that process's peak memory."""
    if name in ON_TEXT:
        _, seconds, _, peak = watched(partial(ON_TEXT[name]().fit, *text_rows(SMALL, 50_000)))
        return {"case": name, "seconds_small": seconds, "process_mb": peak}
    row = {"case": name}
    calls = {"small": GROWING[name](SMALL), "large": GROWING[name](LARGE)}
    first_seconds = []
    for size, call in calls.items():
        tracemalloc.start()
        _, seconds, _, row["process_mb"] = watched(call)
        row[f"mb_{size}"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        first_seconds.append(seconds)
    # Tracing slows a call, so the first run must never count as its time.
    small, large = median_seconds(calls.values(), first_seconds, least_runs=2)
    row["seconds_small"] = small[0]
    row["seconds_large"] = large[0]
    return row
