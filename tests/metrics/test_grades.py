from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, cohen_kappa_score, mean_absolute_error
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import graded_rows

from mprank import PRank, RankSVM, ThresholdClassifier, ThresholdRanker
from mprank.experiment import iter_folds, run
from mprank.metrics import macro_mae, mae, ranked_probability_score, scorer, weighted_kappa

ORDER = ["poor", "fair", "good", "best"]
WORDS = np.array(ORDER)
RPS = "ranked_probability_score"
X, Y = graded_rows(noise=1)


def sample(seed):
    random = np.random.default_rng(seed)
    true, given = random.integers(4, size=(2, 40))
    return true, given, random.dirichlet(np.ones(4), 40), random.integers(4, size=40)


@pytest.mark.parametrize("seed", range(5))
def test_text_grades_with_weights_agree_with_scikit_learn_on_repeated_numbers(seed):
    true, given, probabilities, counts = sample(seed)
    t, g, p = (np.repeat(part, counts, axis=0) for part in (true, given, probabilities))

    def ours(metric, predicted, **options):
        return metric(WORDS[true], predicted, classes=ORDER, sample_weight=counts, **options)

    briers = [brier_score_loss(t > k, p[:, k + 1 :].sum(axis=1)) for k in range(3)]
    table = pd.DataFrame(probabilities, columns=ORDER)
    assert ours(ranked_probability_score, table) == pytest.approx(np.mean(briers))
    assert ours(mae, WORDS[given]) == pytest.approx(mean_absolute_error(t, g))
    by_class = pd.Series(abs(t - g)).groupby(t).mean()
    assert ours(macro_mae, WORDS[given]) == pytest.approx(by_class.mean())
    for kind in ("linear", "quadratic"):
        expected = cohen_kappa_score(t, g, weights=kind)
        assert ours(weighted_kappa, WORDS[given], weights=kind) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [[1, 2, 5], [0.5, 1, 4.5], [-1000, 0, 3000]])
def test_plain_numbers_keep_the_gap_of_a_grade_that_no_row_has(scale):
    true, given = np.random.default_rng(0).choice(scale, (2, 30))
    shuffled = np.mean(np.subtract.outer(true, given) ** 2)
    assert weighted_kappa(true, given) == pytest.approx(1 - np.mean((true - given) ** 2) / shuffled)
    assert mae(true, given) == pytest.approx(abs(true - given).mean())
    assert mae(scale[:1], scale[2:], classes=scale) == 2


def test_certain_forecasts_make_the_rps_a_scaled_mae():
    true, given, *_ = sample(0)
    assert ranked_probability_score(true, np.eye(4)[given]) == pytest.approx(mae(true, given) / 3)


def test_columns_named_as_the_classes_are_read_by_name():
    true, _, probabilities, _ = sample(0)
    labels = pd.Categorical.from_codes(true, ORDER, ordered=True)
    by_alphabet = pd.DataFrame(probabilities, columns=ORDER).sort_index(axis=1)
    assert ranked_probability_score(labels, by_alphabet) == pytest.approx(
        ranked_probability_score(true, probabilities)
    )


@pytest.mark.parametrize(
    ("metric", "true", "given", "message"),
    [
        (mae, ["a", "b"], ["a", "a"], "no stated order"),
        (partial(mae, classes=ORDER), ["poor"], ["bad"], "y_pred has the label 'bad'"),
        (macro_mae, [1, 2], [1], "Lengths differ"),
        (mae, [1, 2], [1, np.nan], "y_pred is missing"),
        (mae, [1, 2], pd.Categorical(["a", "b"], ordered=True), "same labels"),
        (weighted_kappa, [1, 2], [1.2345, 2], "ThresholdClassifier"),
        (weighted_kappa, [2, 2], [2, 2], "undefined"),
        (partial(weighted_kappa, weights=np.ones(2)), [1, 2], [1, 2], "go in sample_weight"),
        (ranked_probability_score, [1, 3], [[0.2, 0.3, 0.5]] * 2, "state them all in classes"),
        (ranked_probability_score, [1, 3], [0.2, 0.8], "has shape"),
        (ranked_probability_score, [1, 3], [[0.5, 0.5], [0.5, 0.6]], "in row 1"),
        (ranked_probability_score, [1, 3], [[0.5, 0.5], [1.5, -0.5]], "in row 1"),
        (ranked_probability_score, [1, 3], [[0.5, 0.5], [np.nan, 1]], "in row 1"),
        (ranked_probability_score, [1, 3], [["a", "b"]] * 2, "table of numbers"),
    ],
)
def test_bad_input_names_its_cause(metric, true, given, message):
    with pytest.raises(ValueError, match=message):
        metric(true, given)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "grade", "probabilities"),
    [
        (
            ThresholdClassifier(ThresholdRanker(), cv=2, classes=ORDER),
            "predict",
            "class_probabilities",
        ),
        (ThresholdRanker(classes=ORDER), "predict_class", "class_probabilities"),
    ],
)
def test_scorers_read_grades_and_probabilities_and_negate_losses(model, grade, probabilities):
    labels = WORDS[Y]
    given, said = getattr(model.fit(X, labels), grade)(X), getattr(model, probabilities)(X)
    for metric, sign in [(mae, -1), (macro_mae, -1), (weighted_kappa, 1)]:
        expected = sign * metric(labels, given, classes=ORDER)
        assert scorer(metric.__name__)(model, X, labels) == expected
        assert scorer(partial(metric))(model, X, labels) == expected
    expected = ranked_probability_score(Y, said, sample_weight=Y + 1)
    assert scorer(RPS)(model, X, labels, sample_weight=Y + 1) == pytest.approx(-expected)


def test_a_classifier_that_sorts_by_alphabet_or_lacks_a_class():
    text, plain = (LogisticRegression().fit(X[Y != 1], y[Y != 1]) for y in (WORDS[Y], Y))
    expected = ranked_probability_score(Y, np.insert(plain.predict_proba(X), 1, 0, axis=1))
    assert scorer(RPS)(plain, X, Y) == pytest.approx(-expected)
    assert scorer(RPS, classes=ORDER)(text, X, WORDS[Y]) == pytest.approx(-expected, abs=1e-4)
    stated = partial(mae, classes=ORDER)
    assert scorer(stated)(text, X, WORDS[Y]) == -stated(WORDS[Y], text.predict(X))
    rows = Y == 0
    expected = ranked_probability_score(Y[rows], plain.predict_proba(X[rows]), classes=[0, 2, 3])
    assert scorer(RPS)(plain, X[rows], Y[rows]) == pytest.approx(-expected)


@pytest.mark.parametrize("name", ["mae", RPS])
@pytest.mark.parametrize("routing", [False, True])
def test_a_rankers_own_methods_are_found_inside_pipelines_and_searches(name, routing):
    scaled = StandardScaler().fit_transform(wide := X * 100)
    expected = scorer(name)(ThresholdRanker().fit(scaled, Y), scaled, Y)
    pipeline = make_pipeline(StandardScaler(), "passthrough", ThresholdRanker())
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, {}, scoring=scorer(name), cv=2).fit(wide, Y)
        assert scorer(name)(FrozenEstimator(search), wide, Y) == pytest.approx(expected)
        assert (cross_val_score(pipeline, wide, Y, scoring=scorer(name), cv=2) < 0).all()


def test_a_ranker_with_only_probabilities_is_graded_by_their_median():
    class OnlyChances(BaseEstimator):
        classes_ = np.array([1, 2, 3])

        def class_probabilities(self, X):
            return np.array([[0.45, 0.15, 0.4]])

    assert scorer("mae")(OnlyChances(), [[0]], [2]) == 0


@pytest.mark.parametrize(("model", "name"), [(RankSVM(), "mae"), (RankSVM(), RPS), (PRank(), RPS)])
def test_a_ranker_without_the_method_gets_an_error_with_the_fix(model, name):
    with pytest.raises(ValueError, match="Wrap it in ThresholdClassifier"):
        scorer(name)(model.fit(X, Y), X, Y)


@pytest.mark.parametrize("stated", [False, True])
def test_run_keeps_losses_positive_and_the_gap_of_an_empty_class(stated):
    scale, places = np.array(list("edcba")), np.array([0, 1, 2, 4])
    y = pd.Categorical(scale[places[Y]], scale, ordered=True) if stated else places[Y]
    options = {"repeats": 1, "folds": 2, "n_jobs": 1, "progress": False}
    measures = ["mae", "macro_mae", "weighted_kappa", RPS]
    row = run({"d": (X, y)}, {"m": ThresholdRanker()}, measures=measures, **options).iloc[0]
    fold = next(iter_folds((X, y), folds=2))
    model = ThresholdRanker().fit(fold.X_train, fold.y_train)
    true, given = places[fold.y_test], places[model.predict_class(fold.X_test)]
    for metric in (mae, macro_mae, weighted_kappa):
        assert row[metric.__name__] == pytest.approx(metric(true, given))
    probabilities = model.class_probabilities(fold.X_test)
    probabilities, classes = (
        (np.insert(probabilities, 3, 0, axis=1), range(5)) if stated else (probabilities, None)
    )
    assert row[RPS] == pytest.approx(ranked_probability_score(true, probabilities, classes=classes))


def test_run_grades_a_bare_ranker_as_a_threshold_classifier_would():
    methods = {"bare": Ridge(), "wrapped": ThresholdClassifier(Ridge(), cv=3)}
    options = {"repeats": 1, "folds": 2, "n_jobs": 1, "progress": False}
    results = run({"d": (X, Y)}, methods, measures=["mae", RPS], **options).set_index("method")
    assert results.loc["bare", ["mae", RPS]].to_numpy() == pytest.approx(
        results.loc["wrapped", ["mae", RPS]].to_numpy()
    )
