"""The experiment's data sets, their folds, and the preprocessing within a fold."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from mprank._core import Ints
from mprank._core.checks import check_groups, check_row_order
from mprank._core.folds import assign_folds, independent_units
from mprank._core.labels import Labels, encode_labels
from mprank._core.tables import as_rows, count_rows
from mprank._core.wrapping import Data
from mprank._encoding import FeatureEncoder
from mprank.datasets import load

Features: TypeAlias = "np.ndarray | pd.DataFrame | sparse.csr_matrix"

_DATA_FIELDS = ("X", "y", "groups", "clusters")


# The stored digests depend on the fields of Problem and Split, and on their order.
class Problem(NamedTuple):
    """A data set with consecutive class indices as ``data.y``, and its original labels."""

    data: Data
    labels: Labels  # measures such as NDCG need the grades themselves


class Split(NamedTuple):
    """The rows that one fold holds out."""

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
        The rows without preprocessing.
    X_train, X_test : ndarray
        The rows after mean imputation, one-hot encoding and standardising, all fitted on the
        training rows.
    y_train, y_test : ndarray
        Class indices, from 0 for the lowest class.
    groups_train, groups_test, clusters_train : ndarray or None
        The rows' query and cluster ids, as integers, where the data have them.

    Examples
    --------
    >>> from mprank.experiment import iter_folds
    >>> fold = next(iter_folds("lev"))
    >>> fold.X_train.shape, fold.y_test.shape
    ((900, 4), (100,))
    """

    repeat: int
    fold: int
    raw_train: Features
    raw_test: Features
    y_train: Ints
    y_test: Ints
    groups_train: Ints | None = None
    groups_test: Ints | None = None
    clusters_train: Ints | None = None

    @cached_property
    def _prepared(self) -> tuple[Features, Features]:
        encoder = FeatureEncoder(standardize=False, plain=True)
        scaler = StandardScaler(with_mean=not sparse.issparse(self.raw_train), copy=False)
        scaler.set_output(transform="default")
        train = scaler.fit_transform(encoder.fit_transform(self.raw_train))
        test = scaler.transform(encoder.transform(self.raw_test))
        return train, test

    # These return copies, because an estimator may modify its input in place.
    @property
    def X_train(self) -> Features:
        return self._prepared[0].copy()

    @property
    def X_test(self) -> Features:
        return self._prepared[1].copy()


def iter_folds(
    dataset: object, *, repeats: int = 1, folds: int = 10, seed: int = 0, bins: int | None = 5
) -> Iterator[Fold]:
    """Yield the folds that :func:`run` uses, for studies that need more than its measures.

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
    data = load_problem(name, dataset, bins).data
    for split in plan_splits(name, data, repeats, folds, seed):
        yield make_fold(data, split)


def load_problem(
    name: str, source: object, bins: int | None, classes: ArrayLike | None = None
) -> Problem:
    """Load a named data set, or check a user's. ``classes`` orders labels that have no order."""
    if isinstance(source, str):
        source = load(source, bins=bins)
    fields = _data_fields(name, source)
    try:
        X = as_rows(fields["X"])
        labels = _encode_target(fields["y"], classes)
        n_rows = len(labels.codes)
        if count_rows(X) != n_rows:
            raise ValueError(f"X has {count_rows(X)} rows and y has {n_rows}.")
        groups = check_groups(fields["groups"], n_rows)
        clusters = check_groups(fields["clusters"], n_rows, "clusters")
    except ValueError as error:
        raise ValueError(f"Data set {name!r}: {error}") from error
    check_row_order(**fields | {"X": X})
    data = Data(X, _renumber(labels.codes), groups=groups, clusters=clusters)
    return Problem(data, labels)


def _data_fields(name: str, source: object) -> dict[str, Any]:
    """Read X, y, groups and clusters from a tuple, a mapping or an object's attributes."""
    if isinstance(source, tuple | list) and len(source) in (2, 3):
        source = dict(zip(_DATA_FIELDS, source, strict=False))
    elif hasattr(source, "X") and hasattr(source, "y"):
        source = {field: getattr(source, field, None) for field in _DATA_FIELDS}
    if not isinstance(source, Mapping) or not {"X", "y"} <= set(source) <= set(_DATA_FIELDS):
        raise ValueError(
            f"Data set {name!r} must be a name, (X, y), (X, y, groups), a Dataset, a QueryDataset "
            f"or a dict of {', '.join(_DATA_FIELDS)}; got {type(source).__name__}."
        )
    return {field: source.get(field) for field in _DATA_FIELDS}


def _encode_target(y: ArrayLike, classes: ArrayLike | None) -> Labels:
    """Use the order of ``y`` if it has one, and ``classes`` otherwise."""
    try:
        return encode_labels(y)
    except ValueError as error:
        with suppress(ValueError):
            return encode_labels(y, classes)
        hint = "In run(), state an order with pd.Categorical(y, [...], ordered=True)."
        raise ValueError(f"{error} {hint}") from error


def _renumber(ids: Ints) -> Ints:
    """Map ids to 0, 1, ... in the same order."""
    return np.unique(ids, return_inverse=True)[1]


def subsample(problem: Problem, max_rows: int | None, seed: int) -> Problem:
    """Draw at most ``max_rows`` rows at random, keeping queries and clusters whole."""
    data, labels = problem
    if max_rows is None or len(data.y) <= max_rows:
        return problem
    units = independent_units(data.groups, data.clusters)
    if units is None:
        units = np.arange(len(data.y))
    order = np.random.RandomState(seed).permutation(units.max() + 1)
    cumulative_rows = np.bincount(units)[order].cumsum()
    rows = np.flatnonzero(np.isin(units, order[cumulative_rows <= max_rows]))
    if len(rows) == 0:
        raise ValueError(f"max_rows={max_rows} is less than one query or cluster. Increase it.")
    sample = data.take(rows)
    sample = sample._replace(
        y=_renumber(sample.y),
        groups=None if sample.groups is None else _renumber(sample.groups),
        clusters=None if sample.clusters is None else _renumber(sample.clusters),
    )
    return Problem(sample, labels._replace(codes=labels.codes[rows]))


def describe_data(data: Data) -> dict[str, object]:
    """Return the counts of the paper's Table 1, and the class sizes."""
    counts = {"rows": len(data.y), "class_sizes": np.bincount(data.y).tolist()}
    if isinstance(data.X, pd.DataFrame):
        n_numeric = data.X.select_dtypes("number").shape[1]
        counts["numeric"] = n_numeric
        counts["nominal"] = data.X.shape[1] - n_numeric
        counts["missing"] = int(data.X.isna().to_numpy().sum())
    if data.groups is not None:
        counts["queries"] = int(data.groups.max()) + 1
    if data.clusters is not None:
        counts["clusters"] = int(data.clusters.max()) + 1
    return counts


def plan_splits(name: str, data: Data, repeats: int, folds: int, seed: int) -> list[Split]:
    """Make stratified folds of whole queries and clusters. More repeats keep the earlier ones."""
    units = independent_units(data.groups, data.clusters)
    if units is None:
        _check_class_sizes(name, np.bincount(data.y), folds)
    elif units.max() + 1 < folds:
        raise ValueError(
            f"Data set {name!r} has {units.max() + 1} separate queries or clusters, too few for "
            f"{folds} folds. Use fewer folds."
        )
    rng = np.random.RandomState(seed)
    splits = []
    for repeat in range(repeats):
        fold_of_row = assign_folds(data.y, folds, rng, units)
        for fold in range(folds):
            splits.append(Split(repeat, fold, np.flatnonzero(fold_of_row == fold)))
    return splits


def _check_class_sizes(name: str, sizes: Ints, folds: int) -> None:
    if np.count_nonzero(sizes >= folds) < 2:
        largest = sorted(sizes.tolist(), reverse=True)[:2]
        raise ValueError(
            f"Data set {name!r} needs two classes of at least {folds} rows for {folds} folds; its "
            f"largest have {largest}. Use fewer folds, or bin the target."
        )
    if sizes.min() < folds:
        warnings.warn(
            f"Data set {name!r} has a class of {sizes.min()} row(s), fewer than the {folds} folds. "
            "In folds that lack a class, W is NaN and U covers the classes present.",
            stacklevel=2,
        )


def make_fold(data: Data, split: Split) -> Fold:
    """Divide the data into training and test rows."""
    train = data.take(np.delete(np.arange(len(data.y)), split.test))
    test = data.take(split.test)
    return Fold(
        repeat=split.repeat,
        fold=split.fold,
        raw_train=train.X,
        raw_test=test.X,
        y_train=train.y,
        y_test=test.y,
        groups_train=train.groups,
        groups_test=test.groups,
        clusters_train=train.clusters,
    )
