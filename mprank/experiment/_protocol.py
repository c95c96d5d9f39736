"""The experiment's protocol: its data, folds, preparation, methods and measures."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from mprank import rankers
from mprank._core import Ints
from mprank._core.checks import check_groups, check_row_order
from mprank._core.folds import assign_folds, independent_units
from mprank._core.labels import Labels, encode_labels
from mprank._core.tables import as_rows, count_rows
from mprank._core.wrapping import Data, clone_estimator
from mprank._encoding import FeatureEncoder
from mprank.datasets import load
from mprank.experiment._identity import Identity, fingerprint
from mprank.metrics import Scorer, scorer
from mprank.rankers import METHODS, logistic_regression

PAPER_METHODS = ("lpc_u", "lpc_w", "frank_hall", "rank_svm")

BASE_LEARNERS: dict[str, Callable[[], Any]] = {
    # Next to no penalty, run to convergence: this is what reproduces the paper's Table 3.
    "logistic": lambda: logistic_regression(C=5e7, solver="newton-cholesky", tol=1e-8),
    "regularised_logistic": lambda: LogisticRegression(solver="newton-cholesky"),
    "splines": lambda: make_pipeline(
        SplineTransformer(), LogisticRegression(solver="newton-cholesky")
    ),
    "boosted_trees": HistGradientBoostingClassifier,
}

# Estimators of one family train the same members and differ only in how they combine them.
_FAMILIES = {
    **dict.fromkeys((rankers.LPCRanker, rankers.LPCClassifier), "lpc"),
    **dict.fromkeys((rankers.FrankHallRanker, rankers.FrankHallClassifier), "frank_hall"),
}
_PARTS = ("X", "y", "groups", "clusters")


class Problem(NamedTuple):
    """A data set: its rows with class indices that have no gaps, and its labels as given."""

    data: Data
    labels: Labels  # measures such as NDCG need the grades themselves


class Split(NamedTuple):
    """Which rows one fold holds out."""

    repeat: int
    fold: int
    test: Ints


@dataclass(frozen=True, eq=False)
class Fold:
    """One fold of the experiment, as :func:`iter_folds` yields it.

    Attributes
    ----------
    repeat, fold : int
        Counted from 0.
    raw_train, raw_test
        The rows as they were given.
    X_train, X_test : ndarray
        The rows after mean imputation, one indicator a level and standardising, all learnt from
        the training rows.
    y_train, y_test : ndarray
        Class indices, from 0 for the lowest class.
    groups_train, groups_test, clusters_train : ndarray or None
        The rows' query and cluster ids, as whole numbers, where the data have them.

    Examples
    --------
    >>> from mprank.experiment import iter_folds
    >>> fold = next(iter_folds("lev"))
    >>> fold.X_train.shape, fold.y_test.shape
    ((900, 4), (100,))
    """

    repeat: int
    fold: int
    raw_train: Any
    raw_test: Any
    y_train: Ints
    y_test: Ints
    groups_train: Ints | None = None
    groups_test: Ints | None = None
    clusters_train: Ints | None = None

    @cached_property
    def _prepared(self) -> tuple[Any, Any]:
        encoder = FeatureEncoder(standardize=False, plain=True)
        scaler = StandardScaler(with_mean=not sparse.issparse(self.raw_train), copy=False)
        scaler.set_output(transform="default")
        train = scaler.fit_transform(encoder.fit_transform(self.raw_train))
        return train, scaler.transform(encoder.transform(self.raw_test))

    # Copies, so that an estimator that writes into its input cannot spoil the next one's.
    @property
    def X_train(self) -> Any:
        return self._prepared[0].copy()

    @property
    def X_test(self) -> Any:
        return self._prepared[1].copy()


def iter_folds(
    dataset: Any, *, repeats: int = 1, folds: int = 10, seed: int = 0, bins: int | None = 5
) -> Iterator[Fold]:
    """Yield the very folds that :func:`run` uses, for studies that need more than one score.

    Parameters
    ----------
    dataset : str or (X, y)
        A name from :func:`mprank.datasets.names`, or the data in any form that :func:`run` takes.
    repeats, folds, seed, bins
        As in :func:`run`.

    Yields
    ------
    Fold

    Examples
    --------
    >>> from mprank.experiment import iter_folds
    >>> [len(fold.y_test) for fold in iter_folds("era", folds=4)]
    [250, 250, 250, 250]
    """
    name = dataset if isinstance(dataset, str) else "dataset"
    data = resolve_data(name, dataset, bins).data
    for split in plan_splits(name, data, repeats, folds, seed):
        yield make_fold(data, split)


def resolve_data(name: str, source: Any, bins: int | None, classes: Any = None) -> Problem:
    """Load a named set, or check a user's. ``classes`` orders labels that have no order."""
    X, y, groups, clusters = _parts(
        name, load(source, bins=bins) if isinstance(source, str) else source
    )
    try:
        X, labels = as_rows(X), _labels(y, classes)
        if count_rows(X) != (n_rows := len(labels.codes)):
            raise ValueError(f"X has {count_rows(X)} rows and y has {n_rows}.")
        ids = check_groups(groups, n_rows), check_groups(clusters, n_rows, "clusters")
    except ValueError as error:
        raise ValueError(f"Data set {name!r}: {error}") from error
    check_row_order(X=X, y=y, groups=groups, clusters=clusters)
    return Problem(Data(X, np.unique(labels.codes, return_inverse=True)[1], None, *ids), labels)


def _parts(name: str, source: Any) -> list[Any]:
    if isinstance(source, tuple | list) and len(source) in (2, 3):
        source = dict(zip(_PARTS, source, strict=False))
    elif hasattr(source, "X") and hasattr(source, "y"):
        source = {part: getattr(source, part, None) for part in _PARTS}
    if not isinstance(source, Mapping) or not {"X", "y"} <= set(source) <= set(_PARTS):
        raise ValueError(
            f"Data set {name!r} must be a name or (X, y); or (X, y, groups), a Dataset, a "
            f"QueryDataset or a dict of {', '.join(_PARTS)}. Got {type(source).__name__}."
        )
    return [source.get(part) for part in _PARTS]


def _labels(y: Any, classes: Any) -> Labels:
    try:
        return encode_labels(y)
    except ValueError as error:
        with suppress(ValueError):
            return encode_labels(y, classes)
        hint = "In run(), state an order with pd.Categorical(y, [...], ordered=True)."
        raise ValueError(f"{error} {hint}") from error


def sample_down(problem: Problem, max_rows: int | None, seed: int) -> Problem:
    """Draw whole queries and clusters, or else rows, for as long as they fit."""
    data, labels = problem
    if max_rows is None or len(data.y) <= max_rows:
        return problem
    units = independent_units(data.groups, data.clusters)
    units = np.arange(len(data.y)) if units is None else units
    order = np.random.RandomState(seed).permutation(units.max() + 1)
    drawn = order[np.bincount(units)[order].cumsum() <= max_rows]
    if not len(rows := np.flatnonzero(np.isin(units, drawn))):
        raise ValueError(f"max_rows={max_rows} is less than one query or cluster. Raise it.")
    X, *ids = data.take(rows)
    without_gaps: Any = (i if i is None else np.unique(i, return_inverse=True)[1] for i in ids)
    return Problem(Data(X, *without_gaps), labels._replace(codes=labels.codes[rows]))


def describe(data: Data) -> dict[str, Any]:
    """What the paper's Table 1 says of a data set, and the sizes of its classes."""
    facts: dict[str, Any] = {"rows": len(data.y), "class_sizes": np.bincount(data.y).tolist()}
    if isinstance(data.X, pd.DataFrame):
        numeric = data.X.select_dtypes("number").shape[1]
        missing = int(data.X.isna().to_numpy().sum())
        facts |= {"numeric": numeric, "nominal": data.X.shape[1] - numeric, "missing": missing}
    for name, ids in (("queries", data.groups), ("clusters", data.clusters)):
        facts |= {} if ids is None else {name: int(ids.max()) + 1}
    return facts


def plan_splits(name: str, data: Data, repeats: int, folds: int, seed: int) -> list[Split]:
    """Stratified folds of whole queries and clusters. More repeats leave the first unchanged."""
    units, random = independent_units(data.groups, data.clusters), np.random.RandomState(seed)
    if units is None:
        _check_class_sizes(name, np.bincount(data.y), folds)
    elif units.max() + 1 < folds:
        raise ValueError(
            f"Data set {name!r} has {units.max() + 1} separate queries or clusters, too few for "
            f"{folds} folds. Use fewer folds."
        )
    each = [assign_folds(data.y, folds, random, units) for _ in range(repeats)]
    return [Split(r, k, np.flatnonzero(each[r] == k)) for r, k in np.ndindex(repeats, folds)]


def _check_class_sizes(name: str, sizes: Ints, folds: int) -> None:
    if np.count_nonzero(sizes >= folds) < 2:
        raise ValueError(
            f"Data set {name!r} needs two classes of at least {folds} rows for {folds} folds; its "
            f"largest have {sorted(sizes.tolist())[::-1][:2]}. Use fewer folds, or bin the target."
        )
    if sizes.min() < folds:
        warnings.warn(
            f"Data set {name!r} has a class of {sizes.min()} row(s), fewer than the {folds} folds. "
            "In folds that lack a class, W is NaN and U covers the classes present.",
            stacklevel=2,
        )


def make_fold(data: Data, split: Split) -> Fold:
    """Cut the data in two."""
    train, test = data.take(np.delete(np.arange(len(data.y)), split.test)), data.take(split.test)
    ids = train.groups, test.groups, train.clusters
    return Fold(split.repeat, split.fold, train.X, test.X, train.y, test.y, *ids)


class Method(NamedTuple):
    """An unfitted, seeded estimator, and how the experiment treats it."""

    estimator: Any
    prepared: bool  # whether it gets the fold's prepared features, or the raw rows
    identity: Identity  # of all that its figures depend on, apart from the data
    packages: list[str]
    members: str  # equal for the decompositions that can share one fit; else empty


def base_learners(names: Any, seed: int = 0) -> dict[str, Any]:
    """Return the experiment's base learners by name, seeded and unfitted.

    Parameters
    ----------
    names : str or list of str
        Among "logistic" (the paper's, next to unpenalised), "regularised_logistic", "splines"
        and "boosted_trees".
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
    makers = {n: _look_up(n, BASE_LEARNERS, "base learner") for n in named(names, "learners")}
    return {name: clone_estimator(make(), seed=seed) for name, make in makers.items()}


def resolve_methods(
    methods: Any,
    base_learner: Any,
    seed: int,
    prepare: bool,
    measures: Any = None,
    raw: bool = False,
) -> dict[str, Method]:
    """Turn names and estimators into seeded estimators, refusing what cannot run."""
    if isinstance(base_learner, str):
        base_learner = base_learners(base_learner, seed)[base_learner]
    elif not hasattr(base_learner, "fit"):
        raise ValueError(f"base_learner must be a name or an estimator; got {base_learner!r}.")
    resolved = {}
    for name, given in named(methods, "methods").items():
        prepared = prepare and not raw
        if isinstance(given, str):
            known = _look_up(given, METHODS, "method")
            given = known.for_table(seed) if raw else known.for_experiment(base_learner)
            prepared = not (raw or known.raw)
        elif isinstance(given, type) or not all(
            hasattr(given, needed) for needed in ("fit", "predict", "get_params")
        ):
            raise ValueError(
                f"Method {name!r} must be a name, or a scikit-learn estimator object with fit, "
                f"predict and get_params; got {given!r}."
            )
        model = clone_estimator(given, seed=seed)
        identity = Identity([model, prepared, measures])
        members = ""
        if family := _FAMILIES.get(type(model)):
            # Two closures can look alike, so a user's own learners must be the very same object.
            same = id(given.estimator) if identity.own_code else None
            members = fingerprint([family, prepared, model.estimator, same])
        resolved[name] = Method(model, prepared, identity, identity.packages, members)
    return resolved


def resolve_measures(measures: Any, taken: tuple[str, ...]) -> dict[str, Scorer]:
    """The further measures, by the name of their column. ``taken`` are the standard columns."""
    if isinstance(measures, Scorer) or callable(measures):
        measures = [measures]
    if isinstance(measures, list | tuple) and any(map(callable, measures)):
        raise ValueError("Name each measure that is a function, as in measures={'mine': mine}.")
    resolved = {}
    for name, measure in (named(measures, "measures") if measures else {}).items():
        if name not in taken:
            resolved[name] = measure if isinstance(measure, Scorer) else scorer(measure)
        elif measure != name:
            raise ValueError(f"The results have a column {name!r} already. Choose another name.")
    return resolved


def named(items: Any, what: str) -> dict[str, Any]:
    """Read one name, a list of names, or a mapping, as a mapping."""
    if isinstance(items, str):
        items = [items]
    if not hasattr(items, "__iter__"):
        raise ValueError(f"{what} must be a list of names or a mapping by name; got {items!r}.")
    keys = list(items)
    if not keys:
        raise ValueError(f"{what} is empty; name at least one.")
    for key in keys:
        if not isinstance(key, str) or not key:
            raise ValueError(f"{what} must be names, or a mapping whose keys are; got {key!r}.")
        if keys.count(key) > 1:
            raise ValueError(f"{what} names {key!r} twice.")
    return dict(items) if isinstance(items, Mapping) else {key: key for key in keys}


def _look_up(name: str, known: Mapping[str, Any], what: str) -> Any:
    if name not in known:
        raise ValueError(f"Unknown {what} {name!r}. Choose from: {', '.join(known)}.")
    return known[name]
