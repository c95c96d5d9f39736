"""Strong baselines for raw ordinal tables, set up as a careful user would. Needs the bench extra.

``make ordinal`` passes them to the experiment's notebook, as ``benchmarks.rivals:catboost``.
The bagged ones hold out rows as StackedRanker does, with clusters whole, and get their
probabilities from the same calibration.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor, early_stopping
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from skordinal.classifiers import NNPOM, SVOR, LogisticAT, ORBoost

from mprank._core.folds import independent_units
from mprank._core.tables import take_rows
from mprank._core.wrapping import Data
from mprank._encoding import FeatureEncoder
from mprank.metrics import c_index
from mprank.rankers import calibrate
from mprank.rankers._stacked import held_out_rows, held_out_units


class Trial(NamedTuple):
    """One candidate, fitted on every split."""

    c_index: float
    models: list
    held_out_scores: np.ndarray


class Bagged(BaseEstimator):
    """Fit each candidate on every split, and average the fits of the best by held-out C."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, clusters=None):
        self.classes_, y = np.unique(y, return_inverse=True)
        X = self.fit_encode(Data(X, y, clusters=clusters))
        random = np.random.RandomState(self.random_state)
        if clusters is None:
            parts = held_out_rows(y, random)
        else:
            parts = held_out_units(y, None, independent_units(None, clusters), random)
        splits = [(np.delete(np.arange(len(y)), part), part) for part in parts]
        trials = [self.evaluate(model, X, y, splits) for model in self.candidates(X, y, splits)]
        best = max(trials, key=lambda trial: trial.c_index)
        self.models_ = best.models
        scores = best.held_out_scores
        held_out = y[np.concatenate(parts)]
        rounds = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        weights = np.ones(len(scores))
        self.calibration_ = calibrate(scores, held_out, weights, rounds, len(self.classes_))
        return self

    def evaluate(self, candidate, X, y, splits):
        models = []
        scores = []
        for train, test in splits:
            X_test = take_rows(X, test)
            model = self.fit_one(candidate, take_rows(X, train), y[train], (X_test, y[test]))
            models.append(model)
            scores.append(self.score_one(model, X_test))
        scores = np.concatenate(scores)
        held_out = np.concatenate([test for _, test in splits])
        return Trial(c_index(y[held_out], scores), models, scores)

    def predict(self, X):
        X = self.encode(X)
        return np.mean([self.score_one(model, X) for model in self.models_], axis=0).round(9)

    def class_probabilities(self, X):
        return self.calibration_.at(self.predict(X))

    def fit_encode(self, data):
        return self.encode(data.X)

    def score_one(self, model, X):
        return model.predict(X)


class CatBoost(Bagged):
    """Regression on the class index, with CatBoost's own categories and early stopping."""

    def encode(self, X):
        text_columns = X.select_dtypes(exclude="number")
        return X.assign(
            **{name: text_columns[name].astype(object).map(str) for name in text_columns}
        )

    def candidates(self, X, y, splits):
        return [{"learning_rate": 0.07, "iterations": 600, "early_stopping_rounds": 40}]

    def fit_one(self, settings, X, y, held_out):
        quiet = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        model = CatBoostRegressor(**settings, **quiet, random_seed=self.random_state)
        text_columns = list(X.select_dtypes(exclude="number"))
        return model.fit(X, y, cat_features=text_columns, eval_set=held_out)

    def score_one(self, model, X):
        return model.predict(X, thread_count=1)


class TunedLightGBM(Bagged):
    """Regression on the class index: the best of twelve settings, each stopped early."""

    def encode(self, X):
        # LightGBM rejects some column names.
        return X.set_axis([f"x{i}" for i in range(X.shape[1])], axis=1)

    def candidates(self, X, y, splits):
        # The default of 20 rows in a leaf would allow almost no splits on a small table.
        leaf = int(np.clip(len(y) // 50, 2, 20))
        fixed = {"n_estimators": 1000, "learning_rate": 0.07, "n_jobs": 1, "verbose": -1}
        fixed |= {"min_child_samples": leaf, "min_data_per_group": leaf, "reg_lambda": 1.0}
        fixed |= {"subsample": 0.8, "subsample_freq": 1, "random_state": self.random_state}
        return [
            LGBMRegressor(num_leaves=leaves, colsample_bytree=share, extra_trees=extra, **fixed)
            for leaves, share, extra in product((4, 12, 36), (0.4, 0.9), (False, True))
        ]

    def fit_one(self, model, X, y, held_out):
        stop = [early_stopping(40, verbose=False)]
        return clone(model).fit(X, y, eval_X=held_out[0], eval_y=held_out[1], callbacks=stop)


class Encoded:
    """For libraries that need numbers: the table as mprank's own kernel machines get it."""

    def fit_encode(self, data):
        self.encoder_ = FeatureEncoder()
        return self.encoder_.condense(data._replace(X=self.encoder_.fit_transform(data.X)))

    def encode(self, X):
        return self.encoder_.transform(X)


class BestOfSkordinal(Encoded, Bagged):
    """The best of skordinal's kernel, linear, boosted and neural models, by their latent score.

    Its kernel machine is slow, so on a larger table the model is selected on 1,000 rows.
    """

    def candidates(self, X, y, splits):
        network = NNPOM(n_hidden=20, max_iter=200, random_state=self.random_state)
        models = [SVOR(C=0.3), SVOR(C=3), LogisticAT(), ORBoost(), network]
        if len(y) <= 1000:
            return models
        rng = np.random.default_rng(self.random_state)
        subsampled = [(rng.permutation(train)[:1000], test) for train, test in splits]
        return [max(models, key=lambda model: self.evaluate(model, X, y, subsampled).c_index)]

    def fit_one(self, model, X, y, held_out):
        model = clone(model).fit(X, y)
        # The scale of a latent score is arbitrary, so standardise it before averaging.
        scores = model.predict_projection(X)
        return model, scores.mean(), scores.std() or 1.0

    def score_one(self, fitted, X):
        model, mean, std = fitted
        return (np.ravel(model.predict_projection(X)) - mean) / std


class RandomForest(Encoded, BaseEstimator):
    """Breiman's settings for regression: leaves of five rows, and max_features of one third."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, clusters=None):
        settings = {"min_samples_leaf": 5, "max_features": 1 / 3, "random_state": self.random_state}
        X = self.fit_encode(Data(X, y, clusters=clusters))
        self.forest_ = RandomForestRegressor(200, **settings).fit(X, y)
        return self

    def predict(self, X):
        return self.forest_.predict(self.encode(X))


class RidgeOnClassIndex(BaseEstimator):
    """The simplest baseline: linear regression on the class index, on the table as mprank's own
    linear rankers get it. Leave-one-out error chooses the penalty."""

    def fit(self, X, y):
        self.encoder_ = FeatureEncoder()
        features = self.encoder_.fit_transform(X)
        self.ridge_ = RidgeCV(alphas=np.logspace(-2, 4, 13)).fit(features, y)
        return self

    def predict(self, X):
        # Rounding errors must not split the ties between equal rows.
        return self.ridge_.predict(self.encoder_.transform(X)).round(9)


ridge = RidgeOnClassIndex()
catboost, lightgbm_tuned = CatBoost(), TunedLightGBM()
random_forest, skordinal = RandomForest(), BestOfSkordinal()
