"""The methods that a report compares, and a description of each."""

from __future__ import annotations

import pickle
from collections.abc import Mapping

from sklearn.base import BaseEstimator

from mprank._core.diagnostics import InputError, Option
from mprank._core.parsing import as_list
from mprank._core.text import format_list
from mprank._core.wrapping import clone_estimator
from mprank.rankers import METHODS

DEFAULT_METHODS = ("frank_hall", "lpc_u", "rank_svm", "proportional_odds", "rank_boost", "stacked")
_MONOTONE_METHODS = ("rank_boost", "lambdamart")
# The methods whose score is a sum of one term a column: first the linear ones, then the stepped.
SIMPLE_METHODS = (
    ("proportional_odds", "all_thresholds", "rank_svm", "listwise", "structured_svm", "prank"),
    ("rank_boost", "p_norm_push"),
)
_BY_PAIRS = "a logistic regression for each pair of grades"
_BY_CUTS = "a logistic regression for each cut of the scale"
_LINEAR = "A weighted sum of the columns, fitted"
_STEPS = "A scorecard of steps in single columns"
DESCRIPTIONS = {
    "lpc_u": f"Learning by pairwise comparison: {_BY_PAIRS}, with the votes added up.",
    "lpc_w": f"Learning by pairwise comparison: {_BY_PAIRS}, with votes weighted by class size.",
    "lpc_coupled": f"The expected grade that best fits {_BY_PAIRS}.",
    "frank_hall": f"Frank and Hall's method: {_BY_CUTS}, added up to an expected grade.",
    "lpc_classifier": f"The grade that wins the vote of {_BY_PAIRS}.",
    "frank_hall_classifier": f"The expected grade under the differences of {_BY_CUTS}.",
    "rank_svm": f"{_LINEAR} to put pairs of rows in order with a margin.",
    "proportional_odds": f"Ordinal logistic regression. {_LINEAR} by maximum likelihood.",
    "all_thresholds": f"{_LINEAR} to keep each row on the correct side of every threshold.",
    "prank": "A weighted sum of the columns, updated after each row whose grade it misses.",
    "listwise": f"{_LINEAR} to make the order of whole lists likely.",
    "structured_svm": f"{_LINEAR} to optimise a measure of the whole list.",
    "rank_boost": f"{_STEPS}, added one by one to correct the pairs that are still out of order.",
    "p_norm_push": f"{_STEPS}, with most weight on errors at the top of the list.",
    "kernel_rank_svm": "RankSVM with a non-linear score, based on similarity to graded rows.",
    "support_vector": "A non-linear score with a margin at every threshold between two grades.",
    "gaussian_process": "A smooth non-linear score, in which similar rows get similar grades.",
    "lambdamart": "Many small decision trees, trained to get the top of each list right.",
    "expected_class": "The expected grade, from one logistic model of all the grades.",
    "stacked": "A blend of a linear model, a kernel model, decision trees and a neural network.",
}


def read_methods(given: object, seed: int, monotone: bool) -> dict[str, BaseEstimator]:
    """Return an unfitted estimator for each name."""
    option = Option("methods")
    methods = _with_names(given, monotone)
    unknown = [m for _, m in methods if isinstance(m, str) and m not in METHODS]
    if unknown or not methods:
        raise InputError(option, f" must be among {', '.join(METHODS)}; got {unknown}.")
    models = {}
    for name, method in methods:
        if name in models:
            raise InputError(option, f" names {name!r} twice.")
        if name in METHODS and method != name:
            raise ValueError(f"{name!r} is one of the named methods. Give yours another name.")
        if isinstance(method, str):
            models[name] = METHODS[method].for_table(seed)
        else:
            models[name] = clone_estimator(method, f"methods[{name!r}]", seed)
    unconstrained = [name for name, model in models.items() if not hasattr(model, "monotone")]
    if monotone and unconstrained:
        raise InputError(
            f"{format_list(unconstrained)} cannot keep to monotone constraints. Remove them from ",
            option,
            f"; {' and '.join(_MONOTONE_METHODS)} can.",
        )
    return models


def _with_names(given: object, monotone: bool) -> list[tuple[str, object]]:
    if isinstance(given, Mapping):
        return [(str(name), method) for name, method in given.items()]
    methods = as_list(given)
    if monotone and methods == list(DEFAULT_METHODS):
        methods = list(_MONOTONE_METHODS)
    return [(m if isinstance(m, str) else type(m).__name__, m) for m in methods]


def check_storable(models: dict[str, BaseEstimator]) -> None:
    """Raise before any fitting if a method could not be saved."""
    for name, model in models.items():
        try:
            pickle.dumps(model)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ValueError(
                f"methods[{name!r}] cannot be saved ({error}). Define its functions and classes "
                "at the top of a module, or pass out=None."
            ) from None


def describe_method(name: str, model: BaseEstimator) -> str:
    """One line on a method, for a reader who does not know the book."""
    return DESCRIPTIONS.get(name) or f"A {type(model).__name__}, given in the call."
