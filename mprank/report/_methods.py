"""The methods that a report compares, and what it says about each."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import Any

from mprank._core.parsing import as_list
from mprank._core.text import format_list
from mprank._core.wrapping import clone_estimator
from mprank.rankers import METHODS

DEFAULT_METHODS = ("frank_hall", "lpc_u", "rank_svm", "proportional_odds", "rank_boost", "stacked")
_MONOTONE_METHODS = ("rank_boost", "lambdamart")
# Those whose score is a sum of one term a column: straight lines first, then steps.
SIMPLE = (
    ("proportional_odds", "all_thresholds", "rank_svm", "listwise", "structured_svm", "prank"),
    ("rank_boost", "p_norm_push"),
)
_BY_PAIRS = "a logistic regression for each pair of grades"
_BY_CUTS = "a logistic regression for each cut of the scale"
_POINTS = "One weight a column, chosen"
_STEPS = "A scorecard of steps in single columns"
IN_A_LINE = {
    "lpc_u": f"Learning by pairwise comparison: {_BY_PAIRS}, with the votes added up.",
    "lpc_w": f"Learning by pairwise comparison: {_BY_PAIRS}, with votes weighted by class size.",
    "lpc_coupled": f"The expected grade that best fits {_BY_PAIRS}.",
    "frank_hall": f"Frank and Hall's method: {_BY_CUTS}, added up to an expected grade.",
    "lpc_classifier": f"The grade that wins the vote of {_BY_PAIRS}.",
    "frank_hall_classifier": f"The expected grade under the differences of {_BY_CUTS}.",
    "rank_svm": f"{_POINTS} to put pairs of rows in order with a margin to spare.",
    "proportional_odds": f"Ordinal logistic regression. {_POINTS} to make the grades likeliest.",
    "all_thresholds": f"{_POINTS} to keep each row on the right side of every cut.",
    "prank": "One weight a column, corrected row by row wherever the grade is missed.",
    "listwise": f"{_POINTS} to make the order of whole lists likely.",
    "structured_svm": f"{_POINTS} for a measure of the whole list.",
    "rank_boost": f"{_STEPS}, added one by one to mend the pairs still out of order.",
    "p_norm_push": f"{_STEPS}, which works hardest at the top of the list.",
    "kernel_rank_svm": "RankSVM with a curved score, built from likeness to graded rows.",
    "support_vector": "A curved score with a margin at every cut of the scale.",
    "gaussian_process": "A smooth curved score, in which like rows get like grades.",
    "lambdamart": "Many small decision trees, trained to get the top of each list right.",
    "expected_class": "The expected grade, from one logistic model of all the grades.",
    "stacked": "A blend of a linear model, a kernel model, decision trees and a neural network.",
}


def read_methods(given: Any, seed: int, monotone: bool) -> dict[str, Any]:
    """Return an unfitted estimator for each name."""
    if isinstance(given, Mapping):
        pairs = [(str(name), method) for name, method in given.items()]
    else:
        names = as_list(given)
        names = list(_MONOTONE_METHODS) if monotone and names == list(DEFAULT_METHODS) else names
        pairs = [(name if isinstance(name, str) else type(name).__name__, name) for name in names]
    unknown = [method for _, method in pairs if isinstance(method, str) and method not in METHODS]
    if unknown or not pairs:
        raise ValueError(f"methods must be among {', '.join(METHODS)}; got {unknown}.")
    models = {}
    for name, method in pairs:
        named = isinstance(method, str)
        if name in models:
            raise ValueError(f"methods names {name!r} twice.")
        if name in METHODS and not (named and method == name):
            raise ValueError(f"{name!r} is one of the named methods. Give yours another name.")
        own = f"methods[{name!r}]"
        models[name] = (
            METHODS[method].for_table(seed) if named else clone_estimator(method, own, seed)
        )
    if monotone and (free := [name for name in models if not hasattr(models[name], "monotone")]):
        raise ValueError(
            f"{format_list(free)} cannot keep to monotone. Take them out of methods; "
            f"{' and '.join(_MONOTONE_METHODS)} can."
        )
    return models


def check_storable(models: dict[str, Any]) -> None:
    """Find out before the work that the winner could not be saved."""
    for name, model in models.items():
        try:
            pickle.dumps(model)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ValueError(
                f"methods[{name!r}] cannot be saved ({error}). Define its functions and classes "
                "at the top of a module, or pass out=None."
            ) from None


def in_a_line(name: str, model: Any) -> str:
    """What a method is, for someone who has not read the book."""
    return IN_A_LINE.get(name) or f"A {type(model).__name__}, given in the call."
