"""Warnings and errors that carry the options they advise, so that no code parses a message.

A message is built from text and :class:`Option` parts. As a string it is worded for Python, and
``for_shell`` words it for the command line::

    message = Message("Column 'zip' may hold codes. Pass ", Option("text", ["zip"]), ".")
    str(message)        # Column 'zip' may hold codes. Pass text=['zip'].
    for_shell(message)  # Column 'zip' may hold codes. Pass --text zip.

Join messages with ``Message(first, " ", second)``. An f-string or ``+`` keeps only the text.
"""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Option:
    """An argument that a message names, with the value that it advises, if any."""

    name: str
    value: Any = None

    def for_python(self) -> str:
        """As a keyword argument."""
        return self.name if self.value is None else f"{self.name}={self.value!r}"

    def for_shell(self) -> str:
        """As an option of the command line."""
        flag = "--" + self.name.replace("_", "-")
        return flag if self.value is None else f"{flag} {_shell_word(_as_typed(self.value))}"


class Message(str):
    """Text that remembers which of its parts are options."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        flat = [piece for part in parts for piece in getattr(part, "parts", [part])]
        text = "".join(part.for_python() if isinstance(part, Option) else part for part in flat)
        message = super().__new__(cls, text)
        message.parts = tuple(flat)
        return message

    @property
    def options(self) -> list[Option]:
        """The options that the message names."""
        return [part for part in self.parts if isinstance(part, Option)]


class InputError(ValueError):
    """Bad or ambiguous input. It takes the parts of a :class:`Message`."""

    def __init__(self, *parts: str | Option) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class InputWarning(UserWarning):
    """Input that was used, but that the user should check. It takes the parts of a Message."""

    def __init__(self, *parts: str | Option) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class UnseenLevelsWarning(InputWarning):
    """None of a column's values is among the levels that were learnt from the training rows."""


def message_of(problem: str | BaseException) -> Message:
    """The message of any text, warning or error, with its options if it has them."""
    if isinstance(problem, InputError | InputWarning):
        return problem.message
    return Message(problem if isinstance(problem, str) else str(problem))


def for_shell(problem: str | BaseException) -> str:
    """Word a text, warning or error for the command line."""
    parts = message_of(problem).parts
    return "".join(part.for_shell() if isinstance(part, Option) else part for part in parts)


def _as_typed(value: Any) -> str:
    """A value as the command line reads it: ``true``, ``a,b`` or ``column:a,column:b``."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        lists = {key: each if isinstance(each, list) else [each] for key, each in value.items()}
        value = [f"{key}:{item}" for key, items in lists.items() for item in items]
    if not isinstance(value, list | tuple):
        return str(value)
    return ",".join(f"'{item}'" if "," in str(item) else str(item) for item in value)


def _shell_word(text: str) -> str:
    """Quote text if it needs it. Double quotes also work on Windows, so they are preferred."""
    if re.fullmatch(r"-?\w[\w,.:-]*", text):
        return text
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'
