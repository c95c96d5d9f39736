"""Other libraries' estimators get the queries and weights that ours would."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mprank import FrankHallRanker, RankSVM, Reranker, ThresholdClassifier
from mprank._core.wrapping import Data, fit_model
from mprank.datasets import Dataset, QueryDataset, load_trec_news
from mprank.experiment import ExperimentError, iter_folds, read_results, run, summarize
from mprank.metrics import c_index, misranking_loss, ndcg, scorer

QUICK = {"repeats": 1, "folds": 3, "n_jobs": 1, "progress": False}


def shifted_queries(n_queries=12, size=10):
    """Within a query the grade rises with x, and across queries it falls. Rows are shuffled."""
    random = np.random.default_rng(0)
    query = random.permutation(np.repeat(np.arange(n_queries), size))
    step = random.integers(2, size=len(query))
    X = np.c_[step + random.normal(0, 0.1, len(query)) - 3.0 * (query % 3)]
    return X, step + 2 * (query % 3), query


X, y, query = shifted_queries()


def peer(name):
    """A ranker of another library, and how its own documentation fits it."""
    order = np.argsort(pd.factorize(query)[0], kind="stable")
    ids = pd.factorize(query)[0][order]
    if name == "lightgbm":
        settings = {"n_estimators": 5, "min_child_samples": 2, "verbose": -1, "n_jobs": 1}
        model, given = pytest.importorskip(name).LGBMRanker(**settings), {"group": np.bincount(ids)}
    elif name == "xgboost":
        model, given = pytest.importorskip(name).XGBRanker(n_estimators=5, n_jobs=1), {"qid": ids}
    else:
        settings = {"iterations": 5, "verbose": False, "allow_writing_files": False}
        model = pytest.importorskip(name).CatBoostRanker(**settings, thread_count=1, random_state=0)
        given = {"group_id": ids}
    by_hand = clone(model)
    by_hand.fit(X[order], y[order], **given)
    return model, by_hand


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_a_peers_ranker_works_wherever_ours_do(name):
    model, by_hand = peer(name)
    reranker = Reranker(model, model, cutoff=0.9).fit(X, y, groups=query)
    np.testing.assert_allclose(reranker.first_.predict(X), by_hand.predict(X))
    methods = {"bare": model, "piped": make_pipeline(StandardScaler(), model)}
    results = run({"d": (X, y, query)}, methods, measures="ndcg@3", **QUICK)
    assert results["ndcg@3"].notna().all()
    assert scorer("ndcg@3")(by_hand, X, y, groups=query) == ndcg(
        y, by_hand.predict(X), k=3, groups=query
    )
    twice = Reranker(model, cutoff=0.9).fit(X, y, groups=query, sample_weight=np.full(len(y), 2))
    assert twice.predict(X, query).shape == y.shape
    assert set(ThresholdClassifier(model, cv=2).fit(X, y).predict(X)) <= set(y)
    assert FrankHallRanker(model).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("argument", ["group", "qid", "group_id"])
def test_each_way_of_taking_queries_gets_them_together(argument):
    scope = {"BaseEstimator": BaseEstimator}
    exec(f"class Spy(BaseEstimator):\n def fit(s, X, y, {argument}): s.seen = X, {argument}", scope)
    spy = fit_model(
        scope["Spy"](), Data(np.arange(5), np.arange(5), groups=np.array([7, 2, 7, 2, 2]))
    )
    assert spy.seen[0].tolist() == [1, 3, 4, 0, 2]
    assert spy.seen[1].tolist() == ([3, 2] if argument == "group" else [0, 0, 0, 1, 1])


def test_run_splits_fits_and_measures_by_query(tmp_path):
    methods = {"svm": RankSVM(), "pooled": "frank_hall", "two": Reranker(RankSVM(), cutoff=0.9)}
    gain = scorer("ndcg", k=2, gain="exponential")
    measures = {"ndcg@10": "ndcg@10", "top": gain, "loss": misranking_loss}
    data = QueryDataset(X, 2 * y, query)  # the grades, not their indices, are the gains
    results = run({"d": data}, methods, measures=measures, out=tmp_path, **QUICK)
    assert summarize(results).loc["d", ["svm", "pooled"]].tolist() == [1, 0]
    assert summarize(results, "top").loc["d", "two"] > 0.95 and results["u_index"].isna().all()
    pooled = results[results["method"] == "pooled"].itertuples()
    for fold, row in zip(iter_folds(data, folds=3), pooled, strict=True):
        assert not set(fold.groups_train) & set(fold.groups_test)
        truth = 2 * fold.y_test, -fold.raw_test[:, 0]
        assert row.top == ndcg(*truth, k=2, gain="exponential", groups=fold.groups_test)
        assert row.loss == misranking_loss(*truth, groups=fold.groups_test) > 0
    assert read_results(tmp_path).attrs["record"]["datasets"]["d"]["queries"] == 12
    with pytest.raises(ValueError, match="'u' takes no groups"):
        run({"d": data}, methods, measures={"u": "u_index"}, **QUICK)
    with pytest.raises(ValueError, match="12 separate queries or clusters, too few for 20"):
        run({"d": data}, methods, **QUICK | {"folds": 20})


def test_run_takes_the_bundled_queries():
    results = run({"news": load_trec_news()}, "rank_svm", measures=["NDCG@10"], **QUICK)
    assert results["NDCG@10"].between(0.5, 1).all()


def test_clusters_stay_in_one_fold_and_all_pairs_count():
    data = Dataset(X, y, clusters=query)
    results = run({"d": data, "e": {"X": X, "y": y, "clusters": query}}, "frank_hall", **QUICK)
    assert results["u_index"].notna().all() and summarize(results).min(axis=None) > 0.7
    for fold in iter_folds(data, folds=3):
        assert len(set(fold.clusters_train)) == 8 and len(fold.y_test) == 40


def test_a_search_gets_the_queries_if_it_asks_and_is_refused_if_it_does_not_say():
    with config_context(enable_metadata_routing=True):
        asking = RankSVM().set_fit_request(groups=True)
    search = GridSearchCV(asking, {"C": [1, 10]}, cv=GroupKFold(2), scoring=scorer("c_index"))
    assert run({"d": (X, y, query)}, {"tuned": search}, **QUICK)["c_index"].min() == 1
    with pytest.raises(ExperimentError, match="queries do not reach the RankSVM in GridSearchCV"):
        run({"d": (X, y, query)}, {"tuned": GridSearchCV(RankSVM(), {"C": [1]})}, **QUICK)
    with config_context(enable_metadata_routing=True):
        pooling = GridSearchCV(RankSVM().set_fit_request(groups=False), {"C": [1]})
    assert len(run({"d": (X, y, query)}, {"tuned": pooling}, **QUICK))


@pytest.mark.parametrize("ordered", [False, True])
def test_classes_stated_inside_a_pipeline_count(ordered):
    order = ["low", "mid", "high"]
    words = np.array(order)[y // 2]
    words = pd.Categorical(words, order, ordered=True) if ordered else words
    pipeline = make_pipeline(StandardScaler(), RankSVM(classes=order))
    assert run({"d": (X, words)}, {"mine": pipeline}, **QUICK)["c_index"].min() == 1
    assert Reranker(pipeline, cutoff=0.9).fit(X, words).classes_.tolist() == order
    assert ThresholdClassifier(pipeline).fit(X, words).score(X, words) == 1


class Column(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)[:, None]


def test_predictions_in_one_column_are_one_a_row():
    methods = {"flat": LogisticRegression(), "column": Column()}
    accuracy = summarize(run({"d": (X, y // 2)}, methods, **QUICK), "accuracy")
    assert accuracy.loc["d"].tolist() == [1, 1]


def test_a_classifier_is_ranked_by_its_expected_class_in_the_stated_order():
    order = ["low", "mid", "high"]
    words = np.array(order)[y // 2]
    model = LogisticRegression().fit(X, words)
    expected = c_index(y // 2, model.predict_proba(X) @ [2, 0, 1])
    assert scorer("c_index", classes=order)(model, X, words) == expected == 1
