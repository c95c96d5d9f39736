"""Reading notebook parameters, which papermill's ``-p`` often delivers as text."""

from __future__ import annotations

import warnings
from typing import Any

from mprank._core.parsing import as_flag, as_list
from mprank.datasets import check_name, names

__all__ = ["as_datasets", "as_flag", "as_list", "as_typed"]


def as_datasets(value: Any) -> list[str]:
    """Read names of data sets. "all", "bundled", "ordinal" and "none" stand for several.

    Parameters
    ----------
    value : str or list

    Returns
    -------
    list of str

    Examples
    --------
    >>> from mprank.experiment.parameters import as_datasets
    >>> as_datasets("bundled,stocks")
    ['abalone', 'era', 'esl', 'lev', 'stocks']
    """
    several = {"all": names(), "bundled": names(bundled=True), "none": []}
    several["ordinal"] = names(suite="ordinal")
    found = [name for item in as_list(value) for name in several.get(item, [item])]
    for name in found:
        check_name(name)
    return found


def as_typed(value: Any, name: str) -> Any:
    """Undo papermill's reading of text as a number, which turns ``03`` into 3 and 1.10 into 1.1.

    The text is taken from the papermill command that started this notebook. Where there is none,
    the number stays, with a warning.

    Parameters
    ----------
    value
        A parameter that should be text. Anything but a number is returned as it is.
    name : str
        The parameter's name.

    Returns
    -------
    str, or the value

    Examples
    --------
    >>> from mprank.experiment.parameters import as_typed
    >>> as_typed("2024_03", "out")
    '2024_03'
    """
    if not isinstance(value, int | float):
        return value
    import psutil  # comes with the notebook kernel

    for process in psutil.Process().parents():
        words = process.as_dict(["cmdline"])["cmdline"] or []
        if any("papermill" in word for word in words[:3]):
            for flag, key, typed in zip(words, words[1:], words[2:], strict=False):
                if flag in ("-p", "--parameters") and key == name:
                    return typed
            break
    if not isinstance(value, bool):
        warnings.warn(
            f"{name} arrived as the number {value}. If it was written otherwise, as 03 or 1.10 "
            f"are, pass it as text: -r {name} VALUE.",
            stacklevel=2,
        )
    return str(value)
