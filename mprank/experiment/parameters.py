"""Parse notebook parameters, whose type papermill's ``-p`` guesses from their spelling."""

from __future__ import annotations

from typing import TypeVar

from mprank._core.parsing import as_flag, as_list
from mprank.datasets import check_name, names

__all__ = ["as_datasets", "as_flag", "as_list", "as_typed"]

T = TypeVar("T")


def as_datasets(value: str | list[str]) -> list[str]:
    """Parse names of data sets, expanding "all", "bundled", "ordinal" and "none".

    Parameters
    ----------
    value : str or list of str

    Returns
    -------
    list of str

    Examples
    --------
    >>> from mprank.experiment.parameters import as_datasets
    >>> as_datasets("bundled,stocks")
    ['abalone', 'era', 'esl', 'lev', 'stocks']
    """
    collections = {
        "all": names(),
        "bundled": names(bundled=True),
        "ordinal": names(suite="ordinal"),
        "none": [],
    }
    datasets = [name for item in as_list(value) for name in collections.get(item, [item])]
    for name in datasets:
        check_name(name)
    return datasets


def as_typed(value: T, name: str) -> T | str:
    """Return a text parameter as it was typed, or raise if papermill has lost its spelling.

    papermill's ``-p`` converts whatever looks like a number, so ``03``, ``1.10`` and ``2024_03``
    arrive as 3, 1.1 and 202403. These could name another sheet, column or folder, so numbers are
    refused. ``True``, ``False`` and negative integers, such as the missing-value code -999, have
    one usual spelling and are converted back to text.

    Parameters
    ----------
    value : object
        A parameter that should be text. Anything but a number or a bool is returned unchanged.
    name : str
        The parameter's name, for the error message.

    Returns
    -------
    str, or the value

    Raises
    ------
    ValueError
        If the value is a number with several spellings. papermill's ``-r`` passes it as text.

    Examples
    --------
    >>> from mprank.experiment.parameters import as_typed
    >>> as_typed("2024_03", "out"), as_typed(-999, "missing")
    ('2024_03', '-999')
    """
    if not isinstance(value, int | float):
        return value
    if isinstance(value, bool) or (isinstance(value, int) and value < 0):
        return str(value)
    raise ValueError(
        f"{name} must be text, but it arrived as the number {value}, and its spelling is lost: "
        f"papermill's -p reads 03 as 3 and 1.10 as 1.1. Use -r {name} VALUE in place of "
        f"-p {name} VALUE, or put the value in quotes in Python or YAML."
    )
