"""Unpickling that can import only an exact list of classes and functions."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterable

from mprank._core.migrations import current_name
from mprank.rankers._allowed import ALLOWED_NAMES


class UntrustedNamesError(ValueError):
    """A saved ranker uses classes or functions that are neither allowed nor trusted.

    Attributes
    ----------
    file_name : str
    names : list of str
        The full names that would have to be trusted.
    """

    def __init__(self, file_name: str, names: list[str]) -> None:
        super().__init__(file_name, names)
        self.file_name = file_name
        self.names = names

    def __str__(self) -> str:
        return self.explain(f"trusted={self.names!r}")

    def explain(self, option: str) -> str:
        """The message, with the option written as the caller's interface takes it."""
        return (
            f"{self.file_name} was not loaded, because it uses classes or functions that could "
            "run any code. If you know where the file comes from, and these are the parts of "
            f"your own model, pass {option}."
        )


def full_names(trusted: object) -> set[str]:
    """Return the full name of each class, function or string such as ``"module.Class"``."""
    if isinstance(trusted, str) or callable(trusted):
        trusted = [trusted]
    if not isinstance(trusted, Iterable):
        raise ValueError(f"trusted must be a list of classes, functions or names; got {trusted!r}.")
    return {_full_name(item) for item in trusted}


def _full_name(item: object) -> str:
    if isinstance(item, str):
        return item
    if not hasattr(item, "__qualname__"):
        raise ValueError(f"trusted must hold classes, functions or their names; got {item!r}.")
    return f"{item.__module__}.{item.__qualname__}"


def untrusted_names(content: bytes, trusted: set[str]) -> list[str]:
    """The names in a pickle that may not be loaded. Nothing is imported or called."""
    unpickler = _ListingUnpickler(content, trusted)
    unpickler.load()
    return sorted(unpickler.untrusted)


class RestrictedUnpickler(pickle.Unpickler):
    """Loads a pickle, and refuses any name that is neither allowed nor trusted."""

    def __init__(self, content: bytes, trusted: set[str]) -> None:
        super().__init__(io.BytesIO(content))
        self.trusted = trusted

    def find_class(self, module: str, name: str) -> object:
        if not self.is_permitted(module, name):
            raise pickle.UnpicklingError(f"{module}.{name} is not trusted")
        return super().find_class(*current_name(module, name))

    def is_permitted(self, module: str, name: str) -> bool:
        """Whether this exact name may be imported."""
        if f"{module}.{name}" in self.trusted:
            return True
        module, name = current_name(module, name)
        return name in ALLOWED_NAMES.get(module, ())


class _ListingUnpickler(RestrictedUnpickler):
    """Reads a whole pickle with placeholders, so that one error can list every refused name."""

    def __init__(self, content: bytes, trusted: set[str]) -> None:
        super().__init__(content, trusted)
        self.untrusted: set[str] = set()

    def find_class(self, module: str, name: str) -> object:
        if not self.is_permitted(module, name):
            self.untrusted.add(f"{module}.{name}")
        return _Placeholder


class _Placeholder:
    """Accepts whatever unpickling does to an object, and does nothing."""

    def _ignore(self, *args: object, **kwargs: object) -> None:
        pass

    __init__ = __setstate__ = __setitem__ = append = extend = add = _ignore

    def __call__(self, *args: object, **kwargs: object) -> _Placeholder:
        return self
