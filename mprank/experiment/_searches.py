"""What the searches inside a fitted method chose, as text that fits one cell of the results."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

# RidgeCV, LogisticRegressionCV and their kin search too, but have no best_params_.
_LINEAR_CHOICES = ("alpha_", "C_", "l1_ratio_", "n_nonzero_coefs_")


def chosen_parameters(model: Any) -> str:
    """A JSON object of each choice, named by where its search sits; empty if there is none."""
    chosen = {
        f"{place}.{name}".lstrip("."): _plain(value)
        for place, part in _estimators(model, "", set())
        for name, value in _choices(part).items()
    }
    return json.dumps(chosen, ensure_ascii=False) if chosen else ""


def _estimators(item: Any, place: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Each estimator that can be reached by public attributes, once."""
    if id(item) in seen or isinstance(item, type | FrozenEstimator):  # frozen: chosen elsewhere
        return
    if isinstance(item, list | tuple):
        inside = [_named(each, place, f"{place}[{i}]") for i, each in enumerate(item)]
    elif isinstance(item, dict):
        inside = [(f"{place}[{key}]", each) for key, each in item.items()]
    elif any(hasattr(type(item), name) for name in ("fit", "predict_proba")):
        yield place, item
        attributes = getattr(item, "__dict__", {}).items()
        inside = [(f"{place}.{name}", each) for name, each in attributes if name[0] != "_"]
    else:
        return
    seen.add(id(item))
    for inner_place, inner in inside:
        yield from _estimators(inner, inner_place, seen)


def _named(item: Any, of_list: str, by_position: str) -> tuple[str, Any]:
    """A step such as ("scale", estimator) goes by its own name, in place of its list's."""
    match item:
        case (str(name), step, *_) if hasattr(step, "fit"):
            return f"{of_list.rpartition('.')[0]}.{name}", step
    return by_position, item


def _choices(part: Any) -> Mapping[str, Any]:
    if isinstance(best := getattr(part, "best_params_", None), Mapping):
        return best
    kinds = type(part).__mro__
    if not any("linear_model" in k.__module__ and k.__name__.endswith("CV") for k in kinds):
        return {}
    found = {name[:-1]: vars(part).get(name) for name in _LINEAR_CHOICES}
    return {name: value for name, value in found.items() if set(np.ravel(value)) != {None}}


def _plain(value: Any) -> Any:
    """What JSON cannot hold becomes text, the same in every process, so that a run can resume."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    is_finite = isinstance(value, float) and math.isfinite(value)
    if is_finite or value is None or isinstance(value, str | int):
        return value
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))
