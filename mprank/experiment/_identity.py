"""Digests of data, estimators and functions, by which stored results are named."""

from __future__ import annotations

import dis
import hashlib
import inspect
import json
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mprank._core.files import distributions

_INSTALL_PATHS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Identity:
    """A digest of data or of an estimator's parameters, and where the code in it comes from.

    Attributes
    ----------
    digest : str
    has_user_code : bool
        Whether the value uses code that is not installed, and so has no version.
    has_interactive_code : bool
        Whether it uses a closure or a notebook's code, which no source file determines.
    """

    def __init__(self, value: object) -> None:
        self._modules: set[str] = set()
        self.has_user_code = False
        self.has_interactive_code = False
        try:
            self.digest = digest_bytes(json.dumps(self._describe(value, ())).encode())
        except Exception:
            # The value cannot be inspected. A random digest matches no stored result.
            self.digest = uuid.uuid4().hex
            self.has_user_code = True

    @property
    def packages(self) -> list[str]:
        """The installed distributions that the value uses, beyond those always recorded."""
        return distributions(self._modules)

    def _describe(self, value: object, ancestors: tuple[object, ...]) -> object:
        """Convert a value to nested lists of text. ``ancestors`` detects reference cycles."""
        if value is None or isinstance(value, str | bytes | int | float | np.generic):
            return repr(value)
        if any(value is ancestor for ancestor in ancestors):
            return "itself"
        if isinstance(value, list | tuple):
            return [self._describe(item, (*ancestors, value)) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [value.shape, str(value.dtype), digest_bytes(value.tobytes())]
        return self._describe(self._components(value), (*ancestors, value))

    def _components(self, value: Any) -> object:
        """Split an object into the simpler values that determine it."""
        if isinstance(value, Mapping):
            return sorted(value.items(), key=lambda item: repr(item[0]))
        if sparse.issparse(value):
            matrix = value.tocsr()
            return [matrix.shape, matrix.data, matrix.indices, matrix.indptr]
        if isinstance(value, pd.DataFrame | pd.Series | np.ndarray):
            return _table_components(pd.DataFrame(value))
        if inspect.ismethod(value):
            return [value.__self__, value.__func__]
        if inspect.ismodule(value):
            return self._describe_code(value.__name__, "")
        if hasattr(value, "__qualname__") or isinstance(value, np.ufunc):
            name = getattr(value, "__qualname__", value.__name__)
            module = getattr(value, "__module__", None) or "builtins"
            if not _is_library(module):
                self._modules |= _libraries_used_by(value, set())
            return self._describe_code(module, name)
        if hasattr(value, "get_params"):
            # Fitted attributes count, because they survive cloning inside a FrozenEstimator.
            fitted = {name: item for name, item in vars(value).items() if name.endswith("_")}
            requests = repr(vars(value).get("_metadata_request"))
            return [type(value), value.get_params(deep=False), fitted, requests]
        if hasattr(value, "get_n_splits") and hasattr(value, "__dict__"):
            public = {name: item for name, item in vars(value).items() if not name.startswith("_")}
            return [type(value), public]
        pickled = value.__reduce_ex__(4)
        return [list(part) if isinstance(part, Iterator) else part for part in pickled]

    def _describe_code(self, module: str, name: str) -> list[str]:
        """Identify code by its name. Edits to source files are detected in ``_origin.py``."""
        if _is_library(module):
            self._modules.add(module)
            return [module, name]
        self.has_user_code = True
        if module_file(module) is None:
            self.has_interactive_code = True
            return [module, name, *_notebook_definitions(module)]
        if "<" in name:  # <locals> or <lambda>
            self.has_interactive_code = True
        return [module, name]


def fingerprint(value: object) -> str:
    """Return a digest of data, or of an estimator with all its parameters."""
    return Identity(value).digest


def digest_bytes(content: bytes) -> str:
    """Return the first half of the SHA-256."""
    return hashlib.sha256(content).hexdigest()[:32]


def module_file(module: str) -> str | None:
    """Return the file of a module, if it is loaded and has one."""
    return getattr(sys.modules.get(module), "__file__", None)


def is_installed(file: str | None) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    return file is not None and (file.startswith(_INSTALL_PATHS) or "-packages" in file)


def _is_library(module: str) -> bool:
    """Whether the module is mprank, part of Python, or installed, and so has a version."""
    package = module.partition(".")[0]
    if package == "mprank" or package in sys.stdlib_module_names:
        return True
    return is_installed(module_file(module))


def _table_components(table: pd.DataFrame) -> list[object]:
    try:
        cells = pd.util.hash_pandas_object(table, index=False).to_numpy()
    except TypeError:  # unhashable cells, such as dicts
        cells = table.to_numpy().tolist()
    levels = [
        list(column.cat.categories) if column.dtype == "category" else None
        for _, column in table.items()
    ]
    names = [str(name) for name in table.columns]
    kinds = [dtype.kind for dtype in table.dtypes]
    return [names, kinds, levels, cells]


def _notebook_definitions(module: str) -> list[str]:
    """The source of the functions and methods that a module without a file defines."""
    definitions = [
        item
        for item in vars(sys.modules.get(module, object)).values()
        if callable(item) and getattr(item, "__module__", None) == module
    ]
    classes = filter(inspect.isclass, definitions)
    methods = [item for cls in classes for item in vars(cls).values()]
    sources = set()
    for item in (*definitions, *methods):
        with suppress(OSError, TypeError):
            sources.add(inspect.getsource(item))
    return sorted(sources)


def _libraries_used_by(item: object, seen: set[int]) -> set[str]:
    """The installed modules that a user's class or function refers to, at any depth."""
    if id(item) in seen:
        return set()
    seen.add(id(item))
    if inspect.ismodule(item):
        return {item.__name__} if _is_library(item.__name__) else set()
    if not (inspect.isclass(item) or inspect.isfunction(item)):
        return set()
    module = item.__module__ or "builtins"
    if _is_library(module):
        return {module}
    if inspect.isclass(item):
        libraries = set()
        referenced = [*item.__bases__, *vars(item).values()]
    else:
        libraries = _arguments_of("IMPORT_NAME", item.__code__)
        global_names = _arguments_of("LOAD_GLOBAL", item.__code__)
        referenced = [item.__globals__.get(name) for name in global_names]
    for other in referenced:
        libraries |= _libraries_used_by(other, seen)
    return libraries


def _arguments_of(opname: str, code: CodeType) -> set[str]:
    """The names that one kind of bytecode instruction takes in a function."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == opname}
    for nested in filter(inspect.iscode, code.co_consts):  # comprehensions and inner functions
        names |= _arguments_of(opname, nested)
    return names
