import numpy as np
import pandas as pd
import pytest
from support import graded_rows

from mprank import FrankHallRanker, LPCRanker, RankSVM
from mprank._encoding._encoder import MAX_LEVELS, FeatureEncoder

X, y = graded_rows()


def messy_table():
    table = pd.DataFrame({"huge": X[:, 0] * 1e200, "tiny": X[:, 1] * 1e-200, "same": 0.1})
    table["word"] = np.where(X[:, 2] > 0, "up", "down")
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(y)), unit="D")
    table["count"] = pd.array(np.arange(len(y)) % 7, dtype="Int64")
    table["empty"] = np.nan
    table.loc[::17] = None
    return table


@pytest.mark.parametrize("kind", [FrankHallRanker, LPCRanker, RankSVM])
def test_a_messy_table_simply_works(kind):
    table = messy_table()
    ranker = kind().fit(table, y)
    assert ranker.score(table, y) > 0.88
    assert np.isfinite(ranker.predict(table.assign(word="sideways", same=5))).all()
    pd.testing.assert_frame_equal(table, messy_table())


def test_means_and_levels_come_from_the_training_rows():
    encoder = FeatureEncoder(standardize=False)
    encoder.fit(pd.DataFrame({"a": [1, 3, None], "b": ["x", "y", "x"]}))
    new = encoder.transform(pd.DataFrame({"a": [None, 9], "b": ["y", "new"]}))
    assert new == pytest.approx(np.array([[2, 0, 1], [9, 0, 0]]))
    assert encoder.get_feature_names_out(["a", "b"]).tolist() == ["a", "b=x", "b=y"]


def test_dense_columns_are_standardised_and_rare_levels_are_not_blown_up():
    assert FeatureEncoder().fit_transform(X) == pytest.approx((X - X.mean(0)) / X.std(0))
    rare = pd.DataFrame({"word": ["rare"] + ["usual"] * 999})
    assert FeatureEncoder().fit_transform(rare)[0, 0] == pytest.approx(1, abs=0.01)


def test_bad_columns_are_named():
    with pytest.raises(ValueError, match="'a' needs a finite number but has 'inf' in row 1"):
        FeatureEncoder().fit(pd.DataFrame({"a": [1, np.inf]}))
    with pytest.raises(ValueError, match="'id' has 2,001"):
        FeatureEncoder(plain=True).fit(
            pd.DataFrame({"id": [f"r{i}" for i in range(MAX_LEVELS + 1)]})
        )
    with pytest.raises(ValueError, match="'a' holds numbers, apart from 'oops'"):
        FeatureEncoder().fit(pd.DataFrame({"a": [*map(str, range(30)), "oops"]}))
    with pytest.raises(ValueError, match="'a' needs a finite number but has 'two'"):
        FeatureEncoder().fit(pd.DataFrame({"a": [1, 2]})).transform(pd.DataFrame({"a": ["two"]}))
