"""Outliers, long tails, free text and large categories, through the encoder that all share."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.preprocessing import TargetEncoder
from support import graded_rows, shared_folder

from mprank import FrankHallRanker, LPCRanker, RankBoost, RankSVM, StackedRanker, ThresholdRanker
from mprank._core.diagnostics import UnseenLevelsWarning
from mprank._core.wrapping import Data
from mprank._encoding import FeatureEncoder
from mprank.datasets import load
from mprank.rankers import METHODS

RANKERS = [name for name in METHODS if "classifier" not in name]
LINEAR = ["frank_hall", "lpc_u", "expected_class", "rank_svm", "proportional_odds", "listwise"]


def quick(name):
    model = METHODS[name].for_table(seed=0)
    return model.set_params(n_rounds=20) if hasattr(model, "n_rounds") else model


def one_useful_column(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, np.digitize(X[:, 0] + 0.3 * random.normal(size=n_rows), [-0.5, 0.5])


def with_outliers(value, count=1):
    X, y = one_useful_column(300, seed=0)
    X[np.flatnonzero(y == (2 if value < 0 else 0))[:count], 0] = value
    return X, y


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize(("value", "count"), [(-9999, 1), (99, 3), (1e300, 1)])
def test_outliers_do_not_ruin_a_linear_ranker(name, value, count):
    (X, y), (X_new, y_new) = with_outliers(value, count), one_useful_column(500, seed=1)
    assert quick(name).fit(pd.DataFrame(X), y).score(pd.DataFrame(X_new), y_new) > 0.93


@pytest.mark.parametrize("kind", [RankSVM, ThresholdRanker])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_outlier_in_an_array_does_no_harm_either(kind, form):
    (X, y), (X_new, y_new) = with_outliers(-9999), one_useful_column(500, seed=1)
    assert kind().fit(form(X), y).score(form(X_new), y_new) > 0.93


@pytest.mark.parametrize("seed", range(5))
def test_a_long_tail_becomes_its_ranks_and_other_columns_stay(seed):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.lognormal(0, 2, 2000), random.exponential(size=2000)])
    encoder = FeatureEncoder()
    encoded = encoder.fit_transform(X)
    assert np.corrcoef(encoded[:, 0], rankdata(X[:, 0]))[0, 1] > 0.9999
    assert encoded[:, 1] == pytest.approx((X[:, 1] - X[:, 1].mean()) / X[:, 1].std())
    far_and_near = np.sort(np.r_[X[:, 0], -1e9, -1e3, 1e6, 1e9])
    assert (np.diff(encoder.transform(np.c_[far_and_near, far_and_near])[:, 0]) > 0).all()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_weights_act_like_repeated_rows_in_the_tails(form):
    random = np.random.default_rng(0)
    X, weights = random.lognormal(0, 2, (80, 2)), random.integers(0, 4, 80)
    X[random.random(X.shape) < [0.7, 0.2]] = 0
    weighted = FeatureEncoder().fit(form(X), sample_weight=weights.astype(float))
    repeated = FeatureEncoder().fit(form(X.repeat(weights, axis=0)))
    assert set(weighted.quantile_transforms_) == {0, 1}
    assert weighted.transform(X) == pytest.approx(repeated.transform(X))


def test_sparse_input_with_a_column_of_years_ranks_as_dense():
    X, y = graded_rows(400, 6)
    X[:, 1:] *= np.abs(X[:, 1:]) > 1
    X[:, 0] = np.round(2000 + 5 * X[:, 0])
    dense, thin = (LPCRanker().fit(form(X), y) for form in (np.array, sparse.csr_array))
    assert thin.predict(sparse.csr_array(X)) == pytest.approx(dense.predict(X), abs=0.02)
    assert thin.predict(X) == pytest.approx(thin.predict(sparse.csr_array(X)))


def shops_and_notes(n_rows, seed):
    """The grade rests half on one of 100 shops, and half on one word of a note."""
    random = np.random.default_rng(seed)
    shop, mood = random.integers(100, size=n_rows), random.integers(3, size=n_rows)
    words = zip(
        np.take(["awful", "fine", "superb"], mood), random.integers(9999, size=n_rows), strict=True
    )
    table = pd.DataFrame({"shop": [f"s{s}" for s in shop], "noise": random.normal(size=n_rows)})
    table["note"] = [f"Order {number} was {word}" for word, number in words]
    table.loc[::50, ["noise", "note"]] = None
    return table, mood + shop % 3


@pytest.mark.parametrize("name", RANKERS)
def test_every_ranker_uses_a_large_category_and_free_text(name):
    # Either column alone gives a C of about 0.83.
    assert quick(name).fit(*shops_and_notes(600, 0)).score(*shops_and_notes(300, 1)) > 0.88


def test_unspaced_text_is_read_sign_by_sign():
    y = np.arange(120) % 2
    table = pd.DataFrame({"评论": [f"第{i}次很{'差好'[g]}" for i, g in enumerate(y)]})
    assert FrankHallRanker().fit(table[:80], y[:80]).score(table[80:], y[80:]) == 1


def test_encoded_columns_are_named_and_traced_to_their_source():
    table, y = shops_and_notes(300, 0)
    encoder = FeatureEncoder()
    encoded, names = encoder.fit_transform(table), encoder.get_feature_names_out(table.columns)
    assert all(
        n.startswith(table.columns[at]) for n, at in zip(names, encoder.sources(), strict=True)
    )
    assert encoded.shape[1] == len(names) and "note has superb" in names
    assert encoder.condense(Data(encoded, y)).shape == encoder.transform(table).shape == (300, 3)
    assert encoder.sources().tolist() == [1, 0, 2]


def test_a_condensed_category_is_scikit_learns_target_encoding():
    table, y = shops_and_notes(600, 0)
    repeated = table["shop"].duplicated(keep=False).to_numpy()  # we store no level of one row
    table, y = table[repeated], y[repeated]
    encoder = FeatureEncoder()
    encoder.condense(Data(encoder.fit_transform(table[["shop"]]), y))
    theirs = TargetEncoder(target_type="continuous", smooth=2.0).fit(table[["shop"]], y)
    both = encoder.transform(table[["shop"]])[:, 0], theirs.transform(table[["shop"]])[:, 0]
    assert np.corrcoef(*both)[0, 1] == pytest.approx(1, abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*none of its training levels")
def test_an_id_gives_no_class_away():
    X, y = one_useful_column(200, seed=0)
    table = pd.DataFrame({"id": [f"r{i}" for i in range(200)], "x": X[:, 0]})
    assert set(RankBoost(20).fit(table, y).stumps_["feature"]) == {"x"}
    noise = np.random.default_rng(0).integers(3, size=60).repeat(4)
    firms = pd.DataFrame({"firm": [f"f{i // 4}" for i in range(240)]})
    assert StackedRanker().fit(firms, noise, clusters=firms["firm"]).held_out_c_["blend"] < 0.6


def table_with_markers():
    """Each text that holds "secret" occurs in one row only."""
    table, y = shops_and_notes(200, 0)
    table["id"] = pd.Categorical([f"secret{row}" for row in range(200)])
    table["email"] = [f"secret{row}@example.org" for row in range(200)]
    table.loc[[1, 2], "shop"] = "secretshop", "secretstall"
    table.loc[3, "note"] = "Order for secretname was fine"
    return table, y


@pytest.mark.parametrize("name", ["frank_hall", "rank_boost", "kernel_rank_svm", "stacked"])
def test_text_of_one_row_is_not_stored_whatever_its_weight(name):
    table, y = table_with_markers()
    model = quick(name).fit(table, y, sample_weight=np.where(table.index < 4, 5, 1))
    assert b"secret" not in pickle.dumps(model)
    assert b"superb" in pickle.dumps(model)


def test_a_level_of_one_row_is_encoded_like_an_unseen_level():
    table = table_with_markers()[0][["shop"]]
    encoder = FeatureEncoder()
    assert encoder.fit_transform(table)[[1, 2]].nnz == 0
    with pytest.warns(UnseenLevelsWarning, match="levels that occurred in more than one row, 's"):
        assert encoder.transform(table.iloc[[1, 2]]).nnz == 0
    assert "secretshop" in FeatureEncoder(plain=True).fit(table).levels_[0]
    assert "secretshop" in FeatureEncoder().fit(table[:40]).levels_[0]


@pytest.mark.parametrize("name", RANKERS)
def test_ids_alone_give_every_row_the_same_score(name):
    table, y = table_with_markers()
    model = quick(name).fit(table[["id"]][:60], y[:60])
    with pytest.warns(UnseenLevelsWarning, match="none of its training levels occurred in more"):
        assert np.ptp(model.predict(table[["id"]])) < 1e-9


def test_ten_large_categories_stay_sparse():
    random = np.random.default_rng(0)
    codes = random.integers(1999, size=(20_000, 10))
    table = pd.DataFrame(codes).astype("category")
    tracemalloc.start()
    ranker = FrankHallRanker().fit(table, codes[:, 0] % 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # dense indicators would take 3.2 GB
    assert ranker.score(table, codes[:, 0] % 3) > 0.99


def test_the_stacks_probabilities_are_calibrated():
    (X, y), (X_new, y_new) = one_useful_column(400, seed=0), one_useful_column(2000, seed=1)
    probabilities = StackedRanker().fit(X, y).class_probabilities(X_new).to_numpy()
    assert probabilities.min() >= 0 and probabilities.sum(axis=1) == pytest.approx(1)
    likely = probabilities[:, 2] > 0.5
    assert probabilities[likely, 2].mean() == pytest.approx((y_new[likely] == 2).mean(), abs=0.05)
    with pytest.raises(ValueError, match="too few rows to hold any out"):
        StackedRanker().fit([[0], [1]], [0, 1]).class_probabilities([[0]])


def test_financial_ratios_by_firm(monkeypatch):
    monkeypatch.setenv("MPRANK_DATA", str(shared_folder("datasets")))
    data = load("corporate_rating")
    ratios, folds = data.X.select_dtypes("number"), GroupKFold(5)
    found = cross_val_score(FrankHallRanker(), ratios, data.y, groups=data.clusters, cv=folds)
    assert found.mean() > 0.75


def test_real_reviews():
    table = pd.read_csv(shared_folder("samples/reviews") / "amazon_alexa.tsv", sep="\t")
    table = table.drop_duplicates("verified_reviews")
    X, folds = (
        table[["variation", "verified_reviews"]],
        StratifiedKFold(3, shuffle=True, random_state=0),
    )
    assert cross_val_score(FrankHallRanker(), X, table["rating"], cv=folds).mean() > 0.83
