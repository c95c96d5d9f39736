"""Collecting the readers' notes and warnings, and wording their errors."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mprank._core.diagnostics import InputError, InputWarning, Message, Option, message_of
from mprank._core.text import shorten


class Keyword(Option):
    """An option that is advised without a value. In Python it is shown as ``header_row=``."""

    def for_python(self) -> str:
        return f"{self.name}="


def missing_advice(column: object, value: object) -> Option:
    """The option that treats this value as missing in this column only."""
    return Option("missing", {column: [shorten(value)]})


@dataclass
class Log:
    """Notes on what was detected in a file, and warnings about choices that need checking."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add_warning(self, *parts: str | Option) -> None:
        """Record a warning made of text and the options that it advises."""
        self.warnings.append(Message(*parts))

    def warn(self, path: Path, stacklevel: int = 3) -> None:
        """Issue the recorded warnings. By default they point at the caller of a public reader."""
        for message in self.warnings:
            warnings.warn(InputWarning(f"{path.name}: ", message), stacklevel=stacklevel)


@contextmanager
def error_context(path: Path) -> Iterator[None]:
    """Prefix the message of any ValueError with the file's name."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{path.name}: ", message_of(error)) from error.__cause__


@contextmanager
def translate_library_errors(what: str, *advice: str | Option) -> Iterator[None]:
    """Report the exceptions of a format's library as a damaged file."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        if type(error) is ValueError:  # raised by our own checks; the libraries use subclasses
            raise
        raise InputError(f"The {what} is damaged or cut short ({error}).", *advice) from error
