"""Check the settings, methods and measures of an experiment."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from mprank import rankers
from mprank._core.checks import check_count, check_seed
from mprank._core.wrapping import clone_estimator
from mprank.experiment._identity import Identity, fingerprint
from mprank.metrics import Scorer, scorer
from mprank.rankers import METHODS, logistic_regression

T = TypeVar("T")

PAPER_METHODS = ("lpc_u", "lpc_w", "frank_hall", "rank_svm")

_BASE_LEARNERS: dict[str, Callable[[], BaseEstimator]] = {
    # Almost no regularisation, run to convergence: this reproduces the paper's Table 3.
    "logistic": lambda: logistic_regression(C=5e7, solver="newton-cholesky", tol=1e-8),
    "regularised_logistic": lambda: LogisticRegression(solver="newton-cholesky"),
    "splines": lambda: make_pipeline(
        SplineTransformer(), LogisticRegression(solver="newton-cholesky")
    ),
    "boosted_trees": HistGradientBoostingClassifier,
}

# Estimators of one family fit the same base models, and differ only in how they combine them.
_FAMILIES = {
    rankers.LPCRanker: "lpc",
    rankers.LPCClassifier: "lpc",
    rankers.FrankHallRanker: "frank_hall",
    rankers.FrankHallClassifier: "frank_hall",
}


@dataclass
class Protocol:
    """The settings of :func:`run` that apply to every data set and method, checked."""

    repeats: int
    folds: int
    seed: int
    bins: int | None
    max_rows: int | None
    raw: bool

    def __post_init__(self) -> None:
        self.repeats = check_count(self.repeats, "repeats")
        self.folds = check_count(self.folds, "folds", minimum=2)
        self.seed = check_seed(self.seed)
        if self.bins is not None:
            self.bins = check_count(self.bins, "bins", minimum=2)
        if self.max_rows is not None:
            self.max_rows = check_count(self.max_rows, "max_rows")

    def as_record(self) -> dict[str, int | None]:
        """Return the settings as they are stored: ``max_rows`` and ``raw`` only if set."""
        record = dict(repeats=self.repeats, folds=self.folds, seed=self.seed, bins=self.bins)
        if self.max_rows is not None:
            record["max_rows"] = self.max_rows
        if self.raw:
            record["raw"] = True
        return record


@dataclass(frozen=True)
class Method:
    """An unfitted, seeded estimator, and how the experiment treats it."""

    estimator: BaseEstimator
    prepared: bool  # whether it gets the fold's preprocessed features, or the raw rows
    identity: Identity  # of everything that its results depend on, apart from the data
    packages: list[str]
    shared_fit_key: str | None  # equal for decompositions that can share their base models


def base_learners(names: str | Iterable[str], seed: int = 0) -> dict[str, BaseEstimator]:
    """Return the experiment's base learners by name, seeded and unfitted.

    Parameters
    ----------
    names : str or list of str
        Among "logistic" (the paper's, with almost no regularisation), "regularised_logistic",
        "splines" and "boosted_trees".
    seed : int, default=0

    Returns
    -------
    dict

    Examples
    --------
    >>> from mprank.experiment import base_learners
    >>> base_learners(["boosted_trees"])
    {'boosted_trees': HistGradientBoostingClassifier(random_state=0)}
    """
    learners = {}
    for name in as_mapping(names, "learners"):
        make_learner = _look_up(name, _BASE_LEARNERS, "base learner")
        learners[name] = clone_estimator(make_learner(), seed=seed)
    return learners


def resolve_methods(
    methods: str | Iterable[str],
    base_learner: str | BaseEstimator,
    seed: int,
    prepare: bool,
    measures: dict[str, Scorer] | None = None,
    raw: bool = False,
) -> dict[str, Method]:
    """Turn names and estimators into seeded estimators, and check them."""
    if raw and not (isinstance(base_learner, str) and base_learner == "logistic"):
        raise ValueError("raw=True uses no base_learner. Pass the estimator as a method.")
    if isinstance(base_learner, str):
        base_learner = base_learners(base_learner, seed)[base_learner]
    elif not hasattr(base_learner, "fit"):
        raise ValueError(f"base_learner must be a name or an estimator; got {base_learner!r}.")
    resolved = {}
    for name, method in as_mapping(methods, "methods").items():
        if isinstance(method, str):
            entry = _look_up(method, METHODS, "method")
            estimator = entry.for_table(seed) if raw else entry.for_experiment(base_learner)
            prepared = not raw and not entry.raw
        else:
            _check_estimator(name, method)
            estimator = method
            prepared = not raw and prepare
        resolved[name] = _make_method(estimator, prepared, seed, measures)
    return resolved


def _check_estimator(name: str, estimator: object) -> None:
    has_methods = all(hasattr(estimator, method) for method in ("fit", "predict", "get_params"))
    if isinstance(estimator, type) or not has_methods:
        raise ValueError(
            f"Method {name!r} must be a name, or a scikit-learn estimator object with fit, "
            f"predict and get_params; got {estimator!r}."
        )


def _make_method(
    estimator: BaseEstimator, prepared: bool, seed: int, measures: dict[str, Scorer] | None
) -> Method:
    model = clone_estimator(estimator, seed=seed)
    identity = Identity([model, prepared, measures])
    shared_fit_key = None
    if type(model) in _FAMILIES:
        # Two closures can have one digest, so a user's base learners must be the same object.
        learner_id = id(estimator.estimator) if identity.has_user_code else None
        family = _FAMILIES[type(model)]
        shared_fit_key = fingerprint([family, prepared, model.estimator, learner_id])
    return Method(model, prepared, identity, identity.packages, shared_fit_key)


def resolve_measures(measures: object, standard_columns: tuple[str, ...]) -> dict[str, Scorer]:
    """Return a scorer for each additional measure, by the name of its column."""
    items = measures if isinstance(measures, list | tuple) else [measures]
    if any(callable(item) for item in items):
        raise ValueError("Name each measure that is a function, as in measures={'mine': mine}.")
    if not measures:
        return {}
    resolved = {}
    for name, measure in as_mapping(measures, "measures").items():
        if name not in standard_columns:
            resolved[name] = measure if isinstance(measure, Scorer) else scorer(measure)
        elif measure != name:
            raise ValueError(f"The results have a column {name!r} already. Choose another name.")
    return resolved


def as_mapping(items: object, parameter: str) -> dict[str, Any]:
    """Read one name, a list of names or a mapping as a dict. A name maps to itself."""
    if isinstance(items, str):
        items = [items]
    if not isinstance(items, Iterable):
        raise ValueError(f"{parameter} must be a list of names or a mapping; got {items!r}.")
    names = list(items)
    if not names:
        raise ValueError(f"{parameter} is empty; name at least one.")
    for name in names:
        if not isinstance(name, str) or not name:
            raise ValueError(f"{parameter} must be names, or a mapping by name; got {name!r}.")
        if names.count(name) > 1:
            raise ValueError(f"{parameter} names {name!r} twice.")
    return dict(items) if isinstance(items, Mapping) else {name: name for name in names}


def _look_up(name: str, choices: Mapping[str, T], kind: str) -> T:
    if name not in choices:
        raise ValueError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices)}.")
    return choices[name]
