"""Each case: our call, a peer's call on the same input, and what it means for them to agree."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from inputs import feature_rows, scored_rows
from scipy.stats import kendalltau
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ndcg_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from mprank import FrankHallRanker, LambdaMART, LPCRanker, RankBoost, RankSVM
from mprank._core.counting import (
    concordant_partners,
    concordant_weight_below,
    count_by_group,
    count_concordant,
    count_in_table,
)
from mprank._core.sorting import sort_rows
from mprank.datasets import load, names
from mprank.experiment import run, summarize
from mprank.experiment._protocol import PAPER_METHODS, resolve_methods
from mprank.metrics import auc, c_index, ndcg, u_index, w_index
from mprank.stats import c_index_interval

MILLION = 1_000_000


class Race(NamedTuple):
    ours: Callable
    peer: Callable
    gap: Callable  # of the two answers
    tolerance: float = 1e-9
    scores: np.ndarray | None = None  # for metrics: what np.sort is timed on


def _distance(ours, theirs):
    return float(np.abs(np.subtract(ours, theirs)).max())


def c_and_kendall(n_rows, n_classes=5, digits=None):
    y, s = scored_rows(n_rows, n_classes)
    s = s if digits is None else s.round(digits)

    def untied_pairs(values):
        counts = np.unique(values, return_counts=True)[1].astype(float)
        return (n_rows**2 - counts @ counts) / 2

    def gap(c, tau):  # tau-b and 2C - 1 divide the same count by different numbers of pairs
        return abs(2 * c - 1 - tau.statistic * np.sqrt(untied_pairs(s) / untied_pairs(y)))

    return Race(partial(c_index, y, s), partial(kendalltau, y, s), gap, scores=s)


def c_and_lifelines():
    from lifelines.utils import concordance_index

    y, s = scored_rows(MILLION)
    return Race(partial(c_index, y, s), partial(concordance_index, y, s), _distance, scores=s)


def auc_and_sklearn():
    y, s = scored_rows(MILLION, 2)
    return Race(partial(auc, y, s), partial(roc_auc_score, y, s), _distance, scores=s)


def beside_c(metric):
    y, s = scored_rows(MILLION)
    by_class = [np.sort(s[y == k]) for k in range(5)]

    def gap(answer, c):  # U and W are other numbers than C, so each has a plain check of its own
        if metric is c_index_interval:
            return abs(answer.estimate - c)
        if metric is u_index:
            pairs = itertools.combinations(by_class, 2)
            return abs(answer - np.mean([np.searchsorted(a, b).mean() / len(a) for a, b in pairs]))
        chains = np.ones(len(by_class[0]))
        for low, high in itertools.pairwise(by_class):
            chains = np.r_[0, chains.cumsum()][np.searchsorted(low, high)] / len(low)
        return abs(answer - chains.mean())

    return Race(partial(metric, y, s), partial(c_index, y, s), gap, scores=s)


def beside_the_general_counter(kind):
    """A specialised way of counting pairs stays only while it beats the general one."""
    y, s = scored_rows(MILLION)
    y, s = y.astype(np.int8), s.round(1) if kind == "table" else s
    sizes, ones = np.bincount(y), np.ones(MILLION)

    def both_sides():
        partners = np.zeros(MILLION)
        for rows in (sort_rows(y, s), sort_rows(4 - y, -s)):
            partners[rows.order] += concordant_weight_below(rows, ones)
        return partners

    if kind == "partners":
        return Race(partial(concordant_partners, y, s, None, sizes), both_sides, _distance)
    ours = {
        "plain": lambda: count_concordant(sort_rows(y, s), sizes),
        "table": partial(count_in_table, y, s, None, 5),
    }
    return Race(ours[kind], lambda: count_by_group(y, s, ones, None)[0][0], _distance)


def ndcg_and_sklearn():
    y, s = scored_rows(MILLION)
    ours = partial(ndcg, y, s, k=10, groups=np.arange(MILLION) // 100, gain="linear")
    peer = partial(ndcg_score, y.reshape(-1, 100), s.reshape(-1, 100), k=10)
    return Race(ours, peer, _distance, scores=s)


def rank_svm_and_linear_svc():
    X, y = feature_rows(2000, 10)
    high, low = np.nonzero(y[:, None] > y)
    differences, signs = X[high] - X[low], np.resize([1, -1], len(high))
    signed = differences * signs[:, None]  # forming the pairs is not charged to the peer
    C = np.linalg.norm(differences, axis=1).mean() ** -2

    def gap(*models):
        ours, theirs = (
            w @ w / 2 + C * np.maximum(0, 1 - differences @ w).sum()
            for w in (model.coef_.ravel() for model in models)
        )
        return abs(ours / theirs - 1)

    peer = LinearSVC(C=C, loss="hinge", fit_intercept=False, random_state=0)
    ours = RankSVM(C, standardize=False)
    return Race(partial(ours.fit, X, y), partial(peer.fit, signed, signs), gap, 1e-4)


def _c_gap(X, y, scores_of_peer):
    """For related objectives: both must rank the training rows about equally well."""
    return lambda ours, peer: abs(ours.score(X, y) - c_index(y, scores_of_peer(peer)))


def rank_svm_and_survival_svm():
    from sksurv.svm import FastSurvivalSVM
    from sksurv.util import Surv

    data = load("friedman")
    X, y = StandardScaler().fit_transform(data.X), data.y.to_numpy(int)
    times = Surv.from_arrays(np.ones(len(y), dtype=bool), y + 1)
    peer = partial(FastSurvivalSVM(random_state=0).fit, X, times)
    gap = _c_gap(X, y, lambda model: -model.predict(X))
    return Race(partial(RankSVM("svmlight", standardize=False).fit, X, y), peer, gap, 0.01)


def decomposition_and_loop(kind):
    X, y = feature_rows(100_000)

    def loop():
        if kind is FrankHallRanker:
            return [LogisticRegression().fit(X, y > k) for k in range(4)]
        pairs = ((y == i) | (y == j) for i, j in itertools.combinations(range(5), 2))
        return [LogisticRegression().fit(X[rows], y[rows]) for rows in pairs]

    def gap(ranker, members):
        return _distance(ranker.predict(X), sum(m.predict_proba(X)[:, 1] for m in members))

    return Race(partial(kind(LogisticRegression()).fit, X, y), loop, gap)


def rank_boost_and_ada_boost():
    X, y = feature_rows(100_000, n_classes=2)
    peer = partial(AdaBoostClassifier(n_estimators=100, random_state=0).fit, X, y)
    gap = _c_gap(X, y, lambda model: model.decision_function(X))
    return Race(partial(RankBoost(n_rounds=100).fit, X, y), peer, gap, 0.01)


def lambdamart_and_lightgbm(times):
    """MSLR's queries, each taken this many times, with equal settings for the trees."""
    from lightgbm import LGBMRanker

    data = load("mslr")
    order = np.argsort(data.groups, kind="stable")
    X = np.tile(np.asarray(data.X)[order], (times, 1))
    y = np.tile(np.asarray(data.y)[order], times)
    sizes = np.tile(np.unique(data.groups, return_counts=True)[1], times)
    queries = np.repeat(np.arange(len(sizes)), sizes)
    ours = LambdaMART()
    peer = LGBMRanker(
        n_estimators=ours.n_rounds,
        learning_rate=ours.learning_rate,
        num_leaves=ours.max_leaves,
        min_child_samples=ours.min_leaf_rows,
        feature_fraction_bynode=ours.max_features,
        n_jobs=1,
        verbose=-1,
    )

    def gap(*models):
        first, second = (ndcg(y, model.predict(X), groups=queries) for model in models)
        return abs(first - second)

    fit_ours = partial(ours.fit, X, y, groups=queries)
    return Race(fit_ours, partial(peer.fit, X, y, group=sizes), gap, 0.05)


def experiment_and_loop():
    loaded = {name: load(name) for name in names()}
    data = {name: (each.X, each.y.cat.codes.to_numpy()) for name, each in loaded.items()}
    methods = resolve_methods(PAPER_METHODS, "logistic", seed=0, prepare=True)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encode = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")), remainder=SimpleImputer()
    )
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=1, random_state=0)

    def mean_c(method, X, y):
        pipeline = make_pipeline(encode, StandardScaler(), clone(method.estimator))
        return cross_validate(pipeline, X, y, cv=folds)["test_score"].mean()

    def loop():
        return [[mean_c(method, *rows) for method in methods.values()] for rows in data.values()]

    def gap(results, means):  # the median: on separable folds the order of columns moves a solver
        return float(np.median(np.abs(summarize(results).to_numpy() - means)))

    ours = partial(run, data, PAPER_METHODS, repeats=1, n_jobs=2, progress=False)
    return Race(ours, loop, gap, 1e-5)


# key: (case, peer, target for the ratio of the peer's time to ours, function that sets it up)
CASES = {
    "c": ("C, 5 classes, 1M rows", "kendalltau", 2, partial(c_and_kendall, MILLION)),
    "c_10m": ("C, 5 classes, 10M rows", "kendalltau", 2, partial(c_and_kendall, 10 * MILLION)),
    "c_lifelines": ("C, 1M rows", "lifelines", 100, c_and_lifelines),
    "c_distinct": (
        "C, 1M distinct labels",
        "kendalltau",
        1 / 1.5,
        partial(c_and_kendall, MILLION, None),
    ),
    "c_tied": (
        "C, 1M rows, all scores tied with some",
        "kendalltau",
        3,
        partial(c_and_kendall, MILLION, digits=1),
    ),
    "auc": ("AUC, 1M rows", "roc_auc_score", 5, auc_and_sklearn),
    "u": ("U, 1M rows", "our C", 1 / 5, partial(beside_c, u_index)),
    "w": ("W, 1M rows", "our C", 1 / 5, partial(beside_c, w_index)),
    "interval": (
        "C with its interval, 1M rows",
        "our C",
        1 / 5,
        partial(beside_c, c_index_interval),
    ),
    **{
        f"count_{kind}": (
            case,
            "the general counter",
            1.2,
            partial(beside_the_general_counter, kind),
        )
        for kind, case in {
            "plain": "Pairs with no weights",
            "table": "Pairs in a table of ties",
            "partners": "Pairs for the interval",
        }.items()
    },
    "ndcg": ("NDCG@10, 10,000 queries", "ndcg_score", 3, ndcg_and_sklearn),
    "svm_pairs": ("RankSVM, 2,000 rows", "LinearSVC on pairs", 100, rank_svm_and_linear_svc),
    "svm_friedman": ("RankSVM, Friedman", "FastSurvivalSVM", 10, rank_svm_and_survival_svm),
    "frank_hall": (
        "F&H, 100,000 rows",
        "bare loop",
        1 / 1.2,
        partial(decomposition_and_loop, FrankHallRanker),
    ),
    "lpc": ("LPC, 100,000 rows", "bare loop", 1 / 1.2, partial(decomposition_and_loop, LPCRanker)),
    "rank_boost": ("RankBoost, 100,000 rows", "AdaBoost", 5, rank_boost_and_ada_boost),
    "lambdamart": ("LambdaMART, MSLR", "LightGBM", 1 / 2.5, partial(lambdamart_and_lightgbm, 1)),
    "lambdamart_100k": (
        "LambdaMART, MSLR ten times",
        "LightGBM",
        1 / 2.5,
        partial(lambdamart_and_lightgbm, 10),
    ),
    "experiment": ("One repeat, two cores", "cross_validate, one core", 2, experiment_and_loop),
}
