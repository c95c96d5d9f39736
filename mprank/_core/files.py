"""Atomic writes, folder locks, packaged data, and the versions of installed libraries."""

from __future__ import annotations

import errno
import json
import os
import platform
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path

from filelock import FileLock

from mprank._core.diagnostics import InputError, Option
from mprank._version import __version__

PACKAGE = Path(__file__).resolve().parents[1]
LOCK = ".lock"
_LIBRARIES = {"numpy": "numpy", "scipy": "scipy", "pandas": "pandas", "scikit-learn": "sklearn"}
_LOCKING_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL)


def package_data_path(relative: str) -> Path:
    """Return the path of ``data/...`` or ``book/experiments/...``, however mprank was installed."""
    in_wheel = PACKAGE / "_shipped"
    return (in_wheel if in_wheel.is_dir() else PACKAGE.parent) / relative


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write so that readers see the old file or the complete new one, even after a crash."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder_update(folder: Path) -> Iterator[Path]:
    """Yield a staging folder. On exit, all of its files are moved into ``folder``, or none is."""
    staging = folder / f".{uuid.uuid4().hex}.tmp"
    new, old = staging / "new", staging / "old"
    new.mkdir(parents=True)
    try:
        yield new
        with locked(folder):
            _replace_files(new, folder, backup=old)
        shutil.rmtree(staging, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)
        # rmdir removes only empty folders, so an old file that could not be restored is kept.
        for path in (old, staging):
            with suppress(OSError):
                path.rmdir()


def _replace_files(new: Path, folder: Path, backup: Path) -> None:
    """Move all old files out before any new one in, so that a crash cannot leave a mixture."""
    names = sorted(path.name for path in new.iterdir())
    moves = [(folder / name, backup / name) for name in names if (folder / name).exists()]
    moves += [(new / name, folder / name) for name in names]
    backup.mkdir()
    try:
        for source, target in moves:
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                os.replace(target, source)
        raise


def as_json(record: Mapping[str, object]) -> str:
    """Format a record as indented JSON."""
    return json.dumps(record, indent=1) + "\n"


def writable_folder(folder: str | os.PathLike[str]) -> Path:
    """Create an output folder and check that it is writable, before any work starts."""
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
        with locked(path):
            pass
    except OSError as error:
        raise InputError(
            Option("out", str(folder)), f" is no folder that can be written: {error}"
        ) from error
    return path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a folder against other writers, if the file system supports locks.

    Without a lock, each single file is still written atomically.
    """
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire()
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _LOCKING_UNSUPPORTED:
            raise
    try:
        yield
    finally:
        lock.release()


def versions(others: Iterable[str] = ()) -> dict[str, str]:
    """Return the versions of mprank, Python, the main dependencies and ``others``."""
    found = {"mprank": __version__, "python": platform.python_version()}
    # Ask the loaded modules, since an upgrade on disk does not affect a running process.
    found |= {name: import_module(module).__version__ for name, module in _LIBRARIES.items()}
    for name in others:
        try:
            found[name] = found.get(name) or version(name)
        except PackageNotFoundError:
            found[name] = "not installed"
    return found


def distributions(modules: Iterable[str]) -> list[str]:
    """Return the distributions that provide these modules, except those always recorded."""
    packages = {name.partition(".")[0] for name in modules}
    others = packages - {"mprank", "__main__", *_LIBRARIES.values(), *sys.stdlib_module_names}
    return sorted(
        {name for package in others for name in _distributions_by_package().get(package, [])}
    )


@cache
def _distributions_by_package() -> Mapping[str, list[str]]:
    return packages_distributions()
