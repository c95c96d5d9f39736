"""Inside scikit-learn's own tools, our estimators give the right figures or say why not."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import (
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import graded_rows

from mprank import (
    FrankHallClassifier,
    FrankHallRanker,
    RankSVM,
    Reranker,
    ThresholdClassifier,
)
from mprank import metrics as measures
from mprank.experiment import run
from mprank.metrics import auc, misranking_loss, ndcg, scorer
from mprank.rankers import METHODS

X, y = graded_rows(60, n_classes=3)
query, weights = np.arange(60) % 6, 1.0 + np.arange(60) % 3
ORDER = ["low", "mid", "high"]
WORDS = np.array(ORDER)[y]
FOLDS = list(StratifiedKFold(3).split(X, y))
takes_regressors = pytest.mark.skipif(
    [*map(int, sklearn.__version__.split(".")[:2])] < [1, 9],
    reason="before 1.9, scikit-learn's roc_auc scorer refuses every regressor",
)


def test_tools_that_recode_text_grades_are_told():
    model = FrankHallClassifier(classes=ORDER)
    with pytest.raises(ValueError, match="sorted the grades by alphabet"):
        cross_val_predict(model, X, WORDS, method="predict_proba")
    with pytest.raises(ValueError, match="sorted the grades by alphabet"):
        VotingClassifier([("ours", model)]).fit(X, WORDS)


def test_a_scorer_finds_the_order_inside_any_estimator():
    model = RFE(RankSVM(classes=[3, 2, 1]), n_features_to_select=2)
    found = cross_val_score(model, X, 3 - y, cv=FOLDS, scoring=scorer("c_index"))
    np.testing.assert_allclose(found, cross_val_score(model, X, 3 - y, cv=FOLDS))


def test_scikit_learns_measures_keep_numbers_and_take_margins():
    grades = pd.Series(pd.Categorical(10 * y + 10, ordered=True))
    ridge = Ridge().fit(X, grades)
    assert scorer("r2")(ridge, X, grades) == ridge.score(X, grades)
    svm = LinearSVC().fit(X, words := np.where(y > 1, "high", "low"))
    found = scorer("roc_auc", classes=["low", "high"])(svm, X, words)
    assert found == pytest.approx(auc(y > 1, -svm.decision_function(X)))


def test_a_subclass_that_passes_its_arguments_on_gets_the_queries():
    class Mine(RankSVM):
        def fit(self, X, y, **given):
            return super().fit(X, y, **given)

    first = Reranker(Mine(), cutoff=0.9).fit(X, y, groups=query).first_
    np.testing.assert_allclose(first.coef_, RankSVM().fit(X, y, groups=query).coef_)


def test_the_recipe_for_tuning_by_query_agrees_with_a_loop():
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler(), RankSVM().set_fit_request(groups=True))
        scoring = {"top": scorer("ndcg", k=3), "loss": scorer("misranking_loss")}
        search = GridSearchCV(
            model, {"ranksvm__C": [0.1]}, cv=GroupKFold(3), scoring=scoring, refit="top"
        )
        search.fit(X, y, groups=query)
    for k, (train, test) in enumerate(GroupKFold(3).split(X, y, query)):
        model = make_pipeline(StandardScaler(), RankSVM(0.1))
        scores = model.fit(X[train], y[train], ranksvm__groups=query[train]).predict(X[test])
        found = {name: search.cv_results_[f"split{k}_test_{name}"][0] for name in scoring}
        assert found["top"] == ndcg(y[test], scores, k=3, groups=query[test])
        assert found["loss"] == -misranking_loss(y[test], scores, groups=query[test])


def test_a_scorer_gives_a_reranker_its_queries_and_can_decline_them():
    model = Reranker(cutoff=0.9).fit(X, y, groups=query)
    assert scorer("c_index")(model, X, y, groups=query) == model.score(X, y, groups=query)
    pooled = scorer("c_index").set_score_request(groups=False)
    with config_context(enable_metadata_routing=True):
        found = cross_val_score(
            FrankHallRanker(), X, y, cv=GroupKFold(3), scoring=pooled, params={"groups": query}
        )
    plain = cross_val_score(FrankHallRanker(), X, y, cv=GroupKFold(3), groups=query)
    np.testing.assert_allclose(found, plain)


@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.skipif(sklearn.__version__.startswith("1.6"), reason="its searches weigh no scorer")
def test_a_search_hands_its_weights_to_a_scorer(as_dict):
    scoring = {"score": scorer("c_index")} if as_dict else scorer("c_index")
    search = GridSearchCV(RankSVM(), {"C": [1]}, cv=FOLDS, scoring=scoring, refit=False)
    train, test = FOLDS[0]
    model = RankSVM(1).fit(X[train], y[train], sample_weight=weights[train])
    found = search.fit(X, y, sample_weight=weights).cv_results_["split0_test_score"][0]
    assert found == pytest.approx(model.score(X[test], y[test], sample_weight=weights[test]))


def test_every_metric_of_labels_and_scores_is_a_scorer():
    model, no_scorer = RankSVM().fit(X, y > 1), {"pairwise_auc", "preference_loss", "roc_curve"}
    for name in set(measures.__all__) - no_scorer:
        metric = getattr(measures, name)
        if name.islower() and "y_score" in metric.__code__.co_varnames[:2]:
            options = {"tpr": 0.9} if name == "fpr_at_tpr" else {}
            found = pickle.loads(pickle.dumps(scorer(name, **options)))(model, X, y > 1)
            assert abs(found) == metric(y > 1, model.predict(X), **options), name


@pytest.mark.parametrize(
    ("name", "options"), [("ndgc", {}), ("ndcg@ten", {}), ("ndcg", {"kk": 3}), ("fpr_at_tpr", {})]
)
def test_a_scorer_that_cannot_work_is_refused_at_once(name, options):
    with pytest.raises(ValueError, match="Unknown metric|do not fit"):
        scorer(name, **options)


def wrappers():
    learner = make_pipeline(StandardScaler(), LogisticRegression())
    first = make_pipeline(StandardScaler(), RankSVM())
    return [
        FrankHallRanker(learner),
        Reranker(first, first, cutoff=0.9),
        ThresholdClassifier(first),
    ]


@pytest.mark.parametrize(
    "model",
    [*{m.kind: m.for_table(0) for m in METHODS.values()}.values(), *wrappers()],
    ids=lambda model: type(model).__name__,
)
def test_global_settings_change_no_score(model):
    table = pd.DataFrame(X, columns=list("abc"))
    given = {"sample_weight": weights} | ({"groups": query} if isinstance(model, Reranker) else {})
    expected = clone(model).fit(table, y, **given).predict(table)
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        np.testing.assert_allclose(
            clone(model).fit(table, y, **given).predict(table), expected, atol=1e-9
        )


def test_global_settings_change_no_figure_of_a_run():
    settings = {"repeats": 1, "folds": 2, "n_jobs": 1, "progress": False}
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        found = run("lev", "frank_hall", base_learner="splines", **settings)
    assert found["c_index"].equals(
        run("lev", "frank_hall", base_learner="splines", **settings)["c_index"]
    )


def test_a_ranker_serves_where_a_regressor_does():
    members = [("a", RankSVM(standardize=False)), ("b", FrankHallRanker())]
    each = [clone(model).fit(X, y) for _, model in members]
    voted = VotingRegressor(members).fit(X, y).predict(X)
    np.testing.assert_allclose(voted, np.mean([model.predict(X) for model in each], axis=0))
    assert measures.c_index(y, StackingRegressor(members).fit(X, y).predict(X)) > 0.85
    found = partial_dependence(each[0], X, [0], grid_resolution=3)
    slopes = np.diff(found["average"][0]) / np.diff(found["grid_values"][0])
    np.testing.assert_allclose(slopes, each[0].coef_[0])


@takes_regressors
def test_roc_auc_takes_a_ranker():
    train, test = FOLDS[0]
    found = cross_val_score(RankSVM(), X, y // 2, scoring="roc_auc", cv=FOLDS)[0]
    scores = RankSVM().fit(X[train], y[train] // 2).predict(X[test])
    assert found == pytest.approx(auc(y[test] // 2, scores))
