"""Deciding whether a stored piece is what computing it again would give.

Three guards work together. A piece's name is a digest of its data and parameters. Its origin lists
the versions and source files that computed it. And since no list of inputs is complete, one cheap
piece of each method and each earlier run is computed again and compared.
"""

from __future__ import annotations

import dis
import hashlib
import inspect
import json
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mprank._core.files import PACKAGE, distributions, versions

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_NOT_FIGURES = ("fit_seconds", "cpu_seconds", "solver_warnings")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


# Taken on import, so that it is of the code that runs, whatever its version number says.
_SOURCE = _digest(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))))


class Identity:
    """A digest of data or of an estimator's parameters, and where the code in it comes from."""

    def __init__(self, value: Any) -> None:
        self._modules: set[str] = set()
        self.own_code = False  # it uses code that is not installed, and so has no version
        self.unfiled_code = False  # a closure, or a notebook's code, which no file pins down
        try:
            self.digest = _digest(json.dumps(self._describe(value, ())).encode())
        except Exception:  # it cannot be taken apart, so it matches nothing
            self.digest, self.own_code = uuid.uuid4().hex, True

    @property
    def packages(self) -> list[str]:
        """The installed distributions that it uses, beyond those that are always recorded."""
        return distributions(self._modules)

    def _describe(self, value: Any, within: tuple[Any, ...]) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | np.generic):
            return repr(value)
        if any(value is outer for outer in within):
            return "itself"
        if isinstance(value, list | tuple):
            return [self._describe(item, (*within, value)) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [value.shape, str(value.dtype), _digest(value.tobytes())]
        return self._describe(self._parts(value), (*within, value))

    def _parts(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return sorted(value.items(), key=lambda item: repr(item[0]))
        if sparse.issparse(value):
            rows = value.tocsr()
            return [rows.shape, rows.data, rows.indices, rows.indptr]
        if isinstance(value, pd.DataFrame | pd.Series | np.ndarray):
            return _table_parts(pd.DataFrame(value))
        if inspect.ismethod(value):
            return [value.__self__, value.__func__]
        if inspect.ismodule(value):
            return self._code(value.__name__, "")
        if hasattr(value, "__qualname__") or isinstance(value, np.ufunc):
            name = getattr(value, "__qualname__", value.__name__)
            module = getattr(value, "__module__", None) or "builtins"
            if not _is_library(module):
                self._modules |= _libraries_used_by(value, set())
            return self._code(module, name)
        if hasattr(value, "get_params"):  # what was learnt survives cloning in a FrozenEstimator
            learnt = {name: item for name, item in vars(value).items() if name.endswith("_")}
            requests = repr(vars(value).get("_metadata_request"))
            return [type(value), value.get_params(deep=False), learnt, requests]
        if hasattr(value, "get_n_splits") and hasattr(value, "__dict__"):
            return [type(value), {k: v for k, v in vars(value).items() if not k.startswith("_")}]
        parts = value.__reduce_ex__(4)  # as pickle takes it apart
        return [list(part) if isinstance(part, Iterator) else part for part in parts]

    def _code(self, module: str, name: str) -> list[str]:
        """Code is known by its name. Whether it has changed is for the piece's origin to say."""
        if _is_library(module):
            self._modules.add(module)
            return [module, name]
        file = getattr(sys.modules.get(module), "__file__", None)
        self.own_code = True
        self.unfiled_code |= file is None or "<" in name
        return [module, name, *([] if file else _notebook_definitions(module))]


def fingerprint(value: Any) -> str:
    """Digest data, or an estimator with all its parameters."""
    return Identity(value).digest


def _table_parts(table: pd.DataFrame) -> Any:
    try:
        cells = pd.util.hash_pandas_object(table, index=False).to_numpy()
    except TypeError:  # cells such as dicts
        cells = table.to_numpy().tolist()
    levels = [list(c.cat.categories) if c.dtype == "category" else None for _, c in table.items()]
    return [list(map(str, table.columns)), [dtype.kind for dtype in table.dtypes], levels, cells]


def _notebook_definitions(module: str) -> list[str]:
    """A notebook has no file, so its source is that of the functions and methods in it."""
    defined = [
        item
        for item in vars(sys.modules.get(module, object)).values()
        if callable(item) and getattr(item, "__module__", None) == module
    ]
    methods = [item for kind in defined if inspect.isclass(kind) for item in vars(kind).values()]
    texts = set()
    for item in (*defined, *methods):
        with suppress(OSError, TypeError):
            texts.add(inspect.getsource(item))
    return sorted(texts)


def _libraries_used_by(item: Any, seen: set[int]) -> set[str]:
    """The installed modules that a user's class or function refers to, at any depth."""
    if id(item) in seen:
        return set()
    seen.add(id(item))
    if inspect.ismodule(item):
        return {item.__name__} if _is_library(item.__name__) else set()
    if not (inspect.isclass(item) or inspect.isfunction(item)):
        return set()
    if _is_library(item.__module__ or "builtins"):
        return {item.__module__ or "builtins"}
    imported: set[str] = set()
    if inspect.isclass(item):
        referenced = [*item.__bases__, *vars(item).values()]
    else:
        names, imported = _names_in(item.__code__)
        referenced = [item.__globals__.get(name) for name in names]
    return imported.union(*(_libraries_used_by(other, seen) for other in referenced))


def _names_in(code: CodeType) -> tuple[set[str], set[str]]:
    """The global names that a function reads, and the modules that it imports."""
    instructions = list(dis.get_instructions(code))
    names = {step.argval for step in instructions if step.opname == "LOAD_GLOBAL"}
    imported = {step.argval for step in instructions if step.opname == "IMPORT_NAME"}
    for inner in filter(inspect.iscode, code.co_consts):  # comprehensions and nested functions
        inner_names, inner_imported = _names_in(inner)
        names |= inner_names
        imported |= inner_imported
    return names, imported


def _is_library(module: str) -> bool:
    """Whether the module is mprank, part of Python, or installed, and so has a version."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return module.partition(".")[0] in ("mprank", *sys.stdlib_module_names) or _is_installed(file)


def _is_installed(file: str | None) -> bool:
    return file is not None and (file.startswith(_INSTALLED) or "-packages" in file)


def environment(packages: Iterable[str] = ()) -> dict[str, str]:
    """The versions in this process, with a digest of mprank's source."""
    return versions(packages) | {"mprank_source": _SOURCE}


def own_sources(run: str) -> dict[str, list[str]]:
    """The file and digest of each module loaded here that is neither installed nor mprank."""
    modules = [(name, m) for name, m in list(sys.modules.items()) if inspect.ismodule(m)]
    files = {name: vars(m).get("__file__") for name, m in modules}
    return {
        name: [file, _file_digest(file, run)]
        for name, file in files.items()
        if isinstance(file, str) and not _is_installed(file) and name.split(".")[0] != "mprank"
    }


@cache
def _file_digest(file: str, run: str) -> str:
    """As a run first saw the file: editing it later does not change the code that is loaded."""
    try:
        return _digest(Path(file).read_bytes())
    except OSError:
        return ""


def what_changed(origin: dict[str, Any], environments: list[dict[str, str]], run: str) -> str:
    """Why a piece of this origin cannot be reused by these workers; empty if nothing shows."""
    if origin["versions"] not in environments:
        return f"it was made under {differences(origin['versions'], environments[0])}"
    for name, (file, digest) in origin["sources"].items():
        file = getattr(sys.modules.get(name), "__file__", None) or file
        if _file_digest(file, run) != digest:
            return f"{Path(file).name} has changed"
    return ""


def differences(theirs: dict[str, str], ours: dict[str, str]) -> str:
    """The versions that are not ours, for a message."""
    other = [name for name in theirs if theirs[name] != ours.get(name)]
    named = [f"{n} {theirs[n]} (here {ours.get(n)})" for n in other if n != "mprank_source"]
    return ", ".join(named) or "other source code of this version of mprank"


def same_figures(stored: Any, again: Any) -> bool:
    """Whether two outcomes agree, apart from their times and rounding errors."""
    if isinstance(stored, dict) and isinstance(again, dict):
        names = (stored.keys() | again.keys()).difference(_NOT_FIGURES)
        return all(same_figures(stored.get(name), again.get(name)) for name in names)
    if isinstance(stored, list) and isinstance(again, list):
        return len(stored) == len(again) and all(map(same_figures, stored, again))
    if isinstance(stored, float) and isinstance(again, float):
        return bool(np.isclose(stored, again, rtol=1e-9, atol=1e-12, equal_nan=True))
    return bool(stored == again)
