"""Whether weights are frequencies or sampling weights, which intervals and tests must know."""

from __future__ import annotations

from typing import Literal

import numpy as np

from mprank._core import Floats
from mprank._core.diagnostics import InputError, Message, Option

WeightType = Literal["frequency", "sampling"]
_MAX_TOTAL_FREQUENCY = 2**53  # floats represent every whole number up to this


class WeightTypeError(InputError):
    """The weights can be read in two ways, or ``weight_type`` names neither.

    Attributes
    ----------
    option : str
        The argument that resolves the error.
    values : tuple of str
        The values that it can take.
    meanings : dict
        One line of explanation for each value.
    """

    option = "weight_type"
    meanings = {
        "frequency": "a row with weight 3 stands for three independent observations.",
        "sampling": "each row is one observation, with a survey or importance weight.",
    }
    values = tuple(meanings)


def resolve_weights(
    weights: Floats | None, weight_type: str | None, name: str = "sample_weight"
) -> tuple[Floats | None, WeightType]:
    """Return weights that passed ``check_weights``, and their type.

    Sampling weights are rescaled so that the positive ones have a mean of 1. If those are all
    equal, the sample is unweighted, and they are returned as frequencies of 0 and 1.
    ``name`` is what an error calls the weights.
    """
    if weight_type not in (None, *WeightTypeError.values):
        raise _error(Message(Option("weight_type"), f" is {weight_type!r}."))
    if weights is None:
        return None, "frequency"
    if weight_type == "frequency":
        _check_total_frequency(weights, name)
        return weights, "frequency"
    if weight_type is None and weights.max() > 1 and _are_whole(weights):
        raise _error(
            f"{name} holds whole numbers, which can be frequencies or sampling weights. "
            "The uncertainty depends on which they are."
        )
    relative = weights / weights.max()
    positive = relative[relative > 0]
    if positive.min() == 1:
        return relative, "frequency"
    return relative / positive.mean(), "sampling"


def _check_total_frequency(weights: Floats, name: str) -> None:
    # The maximum is tested first because the sum could overflow.
    if weights.max() > _MAX_TOTAL_FREQUENCY or weights.sum() > _MAX_TOTAL_FREQUENCY:
        raise InputError(
            f"{name} sums to more than {_MAX_TOTAL_FREQUENCY:.0e}, which is too many observations "
            "to count or resample. If the weights are not frequencies, pass ",
            Option("weight_type", "sampling"),
            ".",
        )


def _are_whole(weights: Floats) -> bool:
    # Counts that were computed, as share * total, can be off by a rounding error.
    return bool(np.allclose(weights, weights.round(), rtol=1e-14, atol=0))


def _error(cause: str) -> WeightTypeError:
    choices = [
        Message("\n  ", Option(WeightTypeError.option, value), f": {meaning}")
        for value, meaning in WeightTypeError.meanings.items()
    ]
    return WeightTypeError(cause, " Pass one of these:", *choices)
