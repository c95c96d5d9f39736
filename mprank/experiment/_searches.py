"""Find the parameters that the searches inside a fitted estimator chose."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

# RidgeCV, LogisticRegressionCV and the like have these attributes in place of best_params_.
_LINEAR_CV_ATTRIBUTES = ("alpha_", "C_", "l1_ratio_", "n_nonzero_coefs_")


def chosen_parameters(model: BaseEstimator) -> str:
    """Return the parameters as JSON, prefixed by the path of their search; or "" if none."""
    chosen = {
        f"{path}.{name}".lstrip("."): _to_json_value(value)
        for path, estimator in _walk_estimators(model, "", set())
        for name, value in _best_params(estimator).items()
    }
    return json.dumps(chosen, ensure_ascii=False) if chosen else ""


def _walk_estimators(item: object, path: str, seen: set[int]) -> Iterator[tuple[str, object]]:
    """Yield each estimator that public attributes lead to, once, with its path."""
    # A frozen estimator's parameters were not chosen on this fold.
    if id(item) in seen or isinstance(item, type | FrozenEstimator):
        return
    if isinstance(item, list | tuple):
        children = [_list_child(path, index, child) for index, child in enumerate(item)]
    elif isinstance(item, dict):
        children = [(f"{path}[{key}]", child) for key, child in item.items()]
    elif hasattr(type(item), "fit") or hasattr(type(item), "predict_proba"):
        yield path, item
        attributes = getattr(item, "__dict__", {})
        children = [
            (f"{path}.{name}", child)
            for name, child in attributes.items()
            if not name.startswith("_")
        ]
    else:
        return
    seen.add(id(item))
    for child_path, child in children:
        yield from _walk_estimators(child, child_path, seen)


def _list_child(list_path: str, index: int, item: object) -> tuple[str, object]:
    """A step such as ("scale", estimator) gets the path "scale", in place of "steps[0]"."""
    match item:
        case (str(name), step, *_) if hasattr(step, "fit"):
            parent_path = list_path.rpartition(".")[0]
            return f"{parent_path}.{name}", step
    return f"{list_path}[{index}]", item


def _best_params(estimator: object) -> Mapping[str, object]:
    best_params = getattr(estimator, "best_params_", None)
    if isinstance(best_params, Mapping):
        return best_params
    is_linear_cv = any(
        "linear_model" in cls.__module__ and cls.__name__.endswith("CV")
        for cls in type(estimator).__mro__
    )
    if not is_linear_cv:
        return {}
    values = {name.removesuffix("_"): vars(estimator).get(name) for name in _LINEAR_CV_ATTRIBUTES}
    return {name: value for name, value in values.items() if set(np.asarray(value).flat) != {None}}


def _to_json_value(value: object) -> object:
    """Convert a value for JSON, with the same result in every process, so that runs can resume."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_to_json_value, value), key=str)
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    is_finite = isinstance(value, float) and math.isfinite(value)
    if is_finite or value is None or isinstance(value, str | int):
        return value
    text = " ".join(repr(value).split())
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)  # memory addresses differ between processes
