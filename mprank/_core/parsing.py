"""Parse lists and flags that were typed as text, in a notebook parameter or an option."""

from __future__ import annotations

import re
from typing import Any

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_ITEM = re.compile(rf"\s*(?:{_QUOTED.pattern})\s*(?=,|$)|[^,]+")  # quoted items may hold commas


def as_list(value: object) -> list[Any]:
    """Parse a list that may have been typed as ``a,b`` or ``[a, b]``.

    Parameters
    ----------
    value : str, list, number or None
        Items read from text stay text. None and empty text give an empty list.

    Returns
    -------
    list

    Examples
    --------
    >>> from mprank.experiment.parameters import as_list
    >>> as_list("era,esl"), as_list("[era, 'esl']"), as_list(5)
    (['era', 'esl'], ['era', 'esl'], [5])
    """
    if value is None:
        return []
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    text = value.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = (match.strip() for match in _ITEM.findall(text))
    return [item[1:-1] if _QUOTED.fullmatch(item) else item for item in items if item]


def as_flag(value: object, name: str = "flag") -> bool:
    """Parse a boolean that may have been typed as true or false, yes or no, or 1 or 0.

    Parameters
    ----------
    value : bool, int or str
    name : str
        The parameter's name, for the error.

    Returns
    -------
    bool

    Examples
    --------
    >>> from mprank.experiment.parameters import as_flag
    >>> as_flag("false"), as_flag("Yes")
    (False, True)
    """
    text = str(value).strip().lower()
    if text not in _FLAGS:
        raise ValueError(f"{name} must be true or false; got {value!r}.")
    return _FLAGS[text]
