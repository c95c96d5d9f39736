"""One fitted model of every kind that mprank saves, on a table with every kind of column."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mprank
from mprank.experiment import base_learners
from mprank.rankers import METHODS
from mprank.report import rank_table

GRADES = ["low", "mid", "high"]
N_ROWS = 120


def table():
    """Missing cells, a long tail, small and large categories, free text and dates."""
    random = np.random.RandomState(0)
    X = pd.DataFrame({"dose": random.normal(size=N_ROWS)})
    X["site"] = random.choice(["a", "b"], N_ROWS)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.randint(99, size=N_ROWS), "D")
    X["note"] = [f"room {room} bed {bed}" for room, bed in random.randint(9, size=(N_ROWS, 2))]
    X["shop"] = [f"s{row % 50}" for row in range(N_ROWS)]
    X["cost"] = random.lognormal(0, 3, N_ROWS)
    X["paid"] = random.rand(N_ROWS) < 0.5
    signal = X["dose"] + (X["site"] == "a") + random.normal(0, 0.5, N_ROWS)
    return X.assign(dose=X["dose"].mask(X.index % 9 == 0)), pd.qcut(signal, 3, GRADES)


def unusual_levels():
    """Categories whose levels are not text, which a ranker stores as they are."""
    days = pd.date_range("2024-01-01", periods=2)
    levels = {
        "naive": days,
        "utc": days.tz_localize("UTC"),
        "zone": days.tz_localize("Europe/Paris"),
        "offset": pd.to_datetime(["2024-01-01 09:00+02:00", "2024-01-02 09:00+02:00"]),
        "date": days.date,
        "time": [datetime.time(9), datetime.time(17)],
        "month": pd.period_range("2024-01", periods=2, freq="M"),
        "quarter": pd.period_range("2024-01", periods=2, freq="Q"),
        "year": pd.period_range("2024", periods=2, freq="Y"),
        "week": pd.period_range("2024-01-01", periods=2, freq="W"),
        "day": days.to_period("D"),
        "duration": pd.to_timedelta([1, 2], "h"),
        "band": pd.interval_range(0.0, 2.0),
        "price": [decimal.Decimal("1.5"), decimal.Decimal("2.5")],
        "raw": [b"a", b"b"],
        "key": [uuid.UUID(int=1), uuid.UUID(int=2)],
        "hour": pd.period_range("2024-01-01", periods=2, freq="h"),
        "dateutil": days.tz_localize("dateutil/UTC"),
    }
    codes = np.arange(N_ROWS) % 2
    return pd.DataFrame({name: pd.Categorical.from_codes(codes, v) for name, v in levels.items()})


def estimators():
    """Yield a name, a fitted estimator and rows that it can score."""
    X, y = table()
    for name, method in METHODS.items():
        model = method.for_table(0)
        if hasattr(model, "n_rounds"):
            model.set_params(n_rounds=5)
        yield name, model.fit(X, y), X
    for model in (mprank.LabelRanker(), mprank.Reranker(cutoff=0.6), mprank.ThresholdClassifier()):
        yield type(model).__name__, model.fit(X, y), X
    yield "queries", mprank.StackedRanker().fit(X, y, groups=X.index % 6), X
    yield "two classes", mprank.StackedRanker().fit(X, y == "high"), X
    yield "levels", mprank.RankSVM().fit(unusual_levels(), y), unusual_levels()
    yield "monotone", mprank.RankBoost(5, monotone={"dose": 1}).fit(X, y), X
    bands = pd.qcut(X["cost"], 3)
    yield "intervals", mprank.RankSVM(classes=bands.cat.categories).fit(X, bands), X
    nullable = X.convert_dtypes()
    yield "nullable", mprank.RankBoost(5).fit(nullable, y), nullable

    numbers, codes = X[["cost", "paid"]].to_numpy(float), y.cat.codes.to_numpy()
    yield "no row", mprank.LPCRanker(classes=range(4)).fit(numbers, codes), numbers
    yield "pairs", mprank.RankSVM().fit_pairs(numbers, [(0, 1), (2, 3)]), numbers
    for form in (sparse.csr_array, sparse.csr_matrix):
        for kind in (mprank.KernelRankSVM, mprank.GaussianProcessRanker):
            yield f"{kind.__name__} {form.__name__}", kind().fit(form(numbers), y), numbers
    with config_context(enable_metadata_routing=True):
        routed = mprank.RankSVM().set_fit_request(groups=True)
    yield "pipeline", make_pipeline(StandardScaler(), routed).fit(numbers, y), numbers
    frozen = FrozenEstimator(mprank.RankSVM().fit(numbers, codes))
    yield "frozen", mprank.ThresholdClassifier(frozen, cv=None).fit(numbers, y), numbers
    cost = pd.DataFrame(1 - np.eye(3), GRADES, GRADES)
    orders = y.cat.categories, y.unique().sort_values(), pd.Series(GRADES), np.array(GRADES)
    splitters = KFold(2), StratifiedKFold(2), GroupKFold(2), TimeSeriesSplit(2)
    for classes, cv in zip(orders, splitters, strict=True):
        model = mprank.ThresholdClassifier(cost=cost, cv=cv, classes=classes)
        clusters = X.index % 6 if isinstance(cv, GroupKFold) else None
        yield type(cv).__name__, model.fit(numbers, y, clusters=clusters), numbers


def with_base_learners():
    """The experiment's learners, whose pickles scikit-learn does not keep across its versions."""
    X, y = table()
    for name, learner in base_learners(["splines", "boosted_trees"]).items():
        for kind in (mprank.FrankHallRanker, mprank.ExpectedClassRanker):
            yield f"{kind.__name__} {name}", kind(learner).fit(X[["cost"]], y), X[["cost"]]


def table_rankers():
    """The same for the report, whose explanations differ for linear, stepped and other scores."""
    X, y = table()
    for method in ("rank_svm", "rank_boost", "lpc_u"):
        report = rank_table(X.assign(grade=y), "grade", methods=method, folds=2, out=None)
        yield f"report {method}", report.ranker, X
