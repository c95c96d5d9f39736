"""Decide whether a stored piece is stale.

There are three checks. A piece's key is a digest of its data and parameters (``_identity.py``).
Its origin lists the versions and source files that computed it. And since no list of inputs is
complete, one cheap piece of each method and each earlier run is recomputed and compared.
"""

from __future__ import annotations

import inspect
import sys
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypedDict

import numpy as np

from mprank._core.files import PACKAGE, versions
from mprank.experiment._identity import digest_bytes, is_installed, module_file

Versions = dict[str, str]

_IMPORT_TIME = time.time()
_NOT_REPRODUCIBLE = ("fit_seconds", "cpu_seconds", "solver_warnings")


class Origin(TypedDict):
    """What computed a piece."""

    run: str  # the id of the call of run
    versions: Versions
    sources: dict[str, list[str]]  # the file and the digest of each of the user's modules


def environment(packages: Iterable[str] = ()) -> Versions:
    """Return the versions in this process, with a digest of mprank's source."""
    return versions(packages) | {"mprank_source": _source_digest()}


@cache
def _source_digest() -> str:
    """A digest that tells apart edited checkouts with the same version number."""
    paths = sorted(PACKAGE.rglob("*.py"))
    content = b"".join(path.read_bytes() for path in paths)
    if any(_IMPORT_TIME < path.stat().st_mtime <= time.time() for path in paths):
        # The files are no longer the code that is loaded, so match no other process.
        content += repr(_IMPORT_TIME).encode()
    return digest_bytes(content)


def user_sources(run_id: str) -> dict[str, list[str]]:
    """Return the file and digest of each loaded module that is neither installed nor mprank."""
    sources = {}
    for name, module in list(sys.modules.items()):
        if not inspect.ismodule(module) or name.partition(".")[0] == "mprank":
            continue
        file = vars(module).get("__file__")
        if isinstance(file, str) and not is_installed(file):
            sources[name] = [file, _file_digest(file, run_id)]
    return sources


@cache
def _file_digest(file: str, run_id: str) -> str:
    """Cached for each run, because a later edit does not change the code that is loaded."""
    try:
        return digest_bytes(Path(file).read_bytes())
    except OSError:
        return ""


def stale_reason(origin: Origin, environments: list[Versions], run_id: str) -> str | None:
    """Say why a piece cannot be reused under any of these environments, or return None."""
    if origin["versions"] not in environments:
        return f"they were made with {describe_differences(origin['versions'], environments[0])}"
    for module, (stored_file, digest) in origin["sources"].items():
        file = module_file(module) or stored_file
        if _file_digest(file, run_id) != digest:
            return f"{Path(file).name} has changed"
    return None


def describe_differences(theirs: Versions, ours: Versions) -> str:
    """List the versions that differ from ours, for a message."""
    differences = [
        f"{name} {version} (here {ours.get(name)})"
        for name, version in theirs.items()
        if version != ours.get(name) and name != "mprank_source"
    ]
    return ", ".join(differences) or "other source code of this version of mprank"


def results_agree(stored: object, new: object) -> bool:
    """Compare nested results, ignoring times, solver warnings and rounding errors."""
    if isinstance(stored, dict) and isinstance(new, dict):
        names = (stored.keys() | new.keys()).difference(_NOT_REPRODUCIBLE)
        return all(results_agree(stored.get(name), new.get(name)) for name in names)
    if isinstance(stored, list) and isinstance(new, list):
        return len(stored) == len(new) and all(map(results_agree, stored, new))
    if isinstance(stored, float) and isinstance(new, float):
        return bool(np.isclose(stored, new, rtol=1e-9, atol=1e-12, equal_nan=True))
    return bool(stored == new)
