"""ThresholdClassifier.predict_proba, against the true probabilities of simulated rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from mprank import ThresholdClassifier, load_ranker, save_ranker
from mprank.metrics import scorer

RELEASED = Path(__file__).parents[1] / "released" / "edcf97a"
CUTS = np.array([-2, 0, 2.5])
BENDS = {
    "tiny": lambda s: 1e-100 * s,
    "far": lambda s: 1e6 + s,
    "cubed": lambda s: (s - 1) ** 3,
    "exploding": lambda s: np.exp(30 * s),
    "squashed": lambda s: expit(5 * s),
}


class Bent(BaseEstimator):
    def __init__(self, bend=None):
        self.bend = bend

    def fit(self, X, y, sample_weight=None):
        self.model_ = Ridge().fit(X, y, sample_weight)
        return self

    def predict(self, X):
        return BENDS.get(self.bend, np.asarray)(self.model_.predict(X))


def draw(n_rows, seed, parallel=True):
    """Rows, classes, and each row's true chance of lying above each cut."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 2))
    margins = (X @ [2, 1])[:, None] - CUTS
    above = expit(margins) if parallel else [0.3, 0.2, 0] + 0.5 * (margins > 0)
    return X, (random.random((n_rows, 1)) < above).sum(axis=1), above


def probabilities_above(model, X):
    return 1 - model.predict_proba(X).cumsum(axis=1)[:, :-1]


@pytest.mark.parametrize("bend", BENDS)
def test_the_scale_and_shape_of_the_scores_do_not_matter(bend):
    (X, y, _), (new, _, truth) = draw(1500, 0), draw(500, 1)
    plain, bent = (
        probabilities_above(ThresholdClassifier(Bent(b)).fit(X, y), new) for b in (None, bend)
    )
    assert abs(bent - truth).mean() < 0.02
    assert abs(bent - plain).mean() < 0.001


def test_it_follows_probabilities_that_no_smooth_curve_fits():
    (X, y, _), (new, _, truth) = draw(6000, 0, parallel=False), draw(500, 1, parallel=False)
    assert (
        abs(probabilities_above(ThresholdClassifier(Bent()).fit(X, y), new) - truth).mean() < 0.025
    )


def test_a_ranker_that_memorises_is_calibrated_on_new_rows():
    (X, y, _), (new, _, truth) = draw(3000, 0), draw(3000, 1)
    model = ThresholdClassifier(KNeighborsRegressor(1)).fit(X, y)
    means = pd.DataFrame(probabilities_above(model, new) - truth).groupby(
        model.estimator_.predict(new)
    )
    assert means.mean().abs().to_numpy().max() < 0.06


def test_clusters_and_copies_are_kept_from_vouching_for_each_other():
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(200), 4)
    X, y = random.normal(size=(200, 2))[ids], random.integers(2, size=200)[ids]
    model, new = ThresholdClassifier(KNeighborsRegressor(1)), random.normal(size=(50, 2))
    assert model.fit(X, y).predict_proba(new).max() < 0.65
    X = X + random.normal(0, 1e-6, X.shape)  # no longer exact copies
    assert model.fit(X, y).predict_proba(new).max() > 0.95
    assert model.fit(X, y, clusters=ids).predict_proba(new).max() < 0.65


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_probabilities_are_probabilities_and_rise_with_the_score(seed):
    random = np.random.default_rng(seed)
    n_rows, present = random.integers(8, 60), np.sort(random.choice(7, 3, replace=False))
    X = random.integers(6, size=(n_rows, 1)) * 1.0
    y = present[np.r_[0, 1, 2, random.integers(3, size=n_rows - 3)]]
    cv = [5, None, LeaveOneOut(), ShuffleSplit(1, test_size=0.5, random_state=0)][seed % 4]
    weights = random.uniform(0.1, 3, n_rows) if seed % 3 else None
    model = ThresholdClassifier(Bent(), cv=cv, classes=range(7)).fit(X, y, weights)
    new = np.linspace(-20, 20, 200)[:, None]
    new = new[np.argsort(model.estimator_.predict(new))]
    probabilities = model.predict_proba(new)
    assert probabilities.min() >= 0 and not np.delete(probabilities, present, axis=1).any()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-12)
    assert np.diff(probabilities_above(model, new), axis=0).min() > -1e-12
    np.testing.assert_array_equal(model.predict_proba(new[[100]])[0], probabilities[100])


def test_no_class_that_has_rows_is_called_impossible():
    X, y, _ = draw(200, 0)
    assert ThresholdClassifier(Bent()).fit(X, y).predict_proba(draw(500, 1)[0] * 3).min() > 0


def test_a_ranker_that_knows_nothing_gives_the_shares_of_the_classes():
    X, y, _ = draw(100, 0)
    probabilities = ThresholdClassifier(DummyRegressor()).fit(X, y).predict_proba(X[:1])
    np.testing.assert_allclose(probabilities[0], np.bincount(y) / 100)


def test_weights_act_like_repeated_rows():
    X, y, _ = draw(90, 0)
    counts = np.random.default_rng(0).integers(4, size=90)
    rows, splits = np.repeat(np.arange(90), counts), list(KFold(3).split(X))
    copies = [[np.flatnonzero(np.isin(rows, part)) for part in split] for split in splits]
    weighted = ThresholdClassifier(Bent(), cv=splits).fit(X, y, counts)
    repeated = ThresholdClassifier(Bent(), cv=copies).fit(X[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


def test_frozen_rankers_time_splits_and_weights_that_sum_to_one():
    (X, y, _), (new, _, truth) = draw(1000, 0), draw(300, 1)
    frozen = FrozenEstimator(Ridge().fit(*draw(500, 2)[:2]))
    for ranker, cv in [(frozen, None), (frozen, 5), (Ridge(), TimeSeriesSplit(3))]:
        model = ThresholdClassifier(ranker, cv=cv).fit(X, y, np.full(1000, 1e-3))
        assert abs(probabilities_above(model, new) - truth).mean() < 0.035


def test_a_raw_table_with_text_grades_survives_saving(tmp_path):
    X, y, _ = draw(150, 0)
    order = ["poor", "fair", "good", "best"]
    table = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "yes", None)})
    labels = np.array(order)[y]
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        model = ThresholdClassifier(classes=order).fit(table, labels, clusters=np.arange(150) // 2)
    save_ranker(model, tmp_path / "model.mprank")
    probabilities = load_ranker(tmp_path / "model.mprank").class_probabilities(table).to_numpy()
    np.testing.assert_array_equal(probabilities, model.class_probabilities(table))
    assert (
        probabilities[X[:, 0].argmin()].argmax() == 0
        and probabilities[X[:, 0].argmax()].argmax() == 3
    )
    assert model.score(table, labels) > 0.45


@pytest.mark.filterwarnings("error:.*saved under other versions.*scikit-learn")
def test_a_classifier_of_version_0_1_predicts_and_asks_to_be_fitted_again():
    try:
        model = load_ranker(RELEASED / "rankers" / "ThresholdClassifier.mprank")
    except UserWarning:
        pytest.skip("the saved file needs the scikit-learn that made it")
    X = pd.read_csv(RELEASED / "table.csv")[model.feature_names_in_]
    y = model.predict(X)
    assert y.tolist() == pd.read_csv(RELEASED / "predictions.csv")["ThresholdClassifier"].tolist()
    assert not hasattr(model, "predict_proba")
    with pytest.raises(ValueError, match=r"saved by mprank 0\.1.*fit it again"):
        model.class_probabilities(X)
    assert scorer("c_index")(model, X, y) == 1
    with pytest.raises(ValueError, match="fit it again"):
        scorer("ranked_probability_score")(model, X, y)
    assert model.fit(X, y).predict_proba(X).shape == (len(X), len(model.classes_))


def test_an_unfitted_classifier_says_so():
    with pytest.raises(NotFittedError, match="not fitted"):
        ThresholdClassifier().predict_proba([[1]])
