"""Files that mprank writes or ships, and the record of the versions behind them."""

from __future__ import annotations

import errno
import json
import os
import platform
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any

from filelock import FileLock

from mprank._version import __version__

PACKAGE = Path(__file__).resolve().parents[1]
LOCK = ".lock"
_LIBRARIES = {"numpy": "numpy", "scipy": "scipy", "pandas": "pandas", "scikit-learn": "sklearn"}
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL)


def package_data_path(relative: str) -> Path:
    """Return the path of ``data/...`` or ``book/experiments/...``, however mprank was installed."""
    in_wheel = PACKAGE / "_shipped"
    return (in_wheel if in_wheel.is_dir() else PACKAGE.parent) / relative


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the whole new one, even if the writer is killed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder_update(folder: Path) -> Iterator[Path]:
    """Yield a folder for drafts. At the end they all replace their namesakes, or none does."""
    drafts = folder / f".{uuid.uuid4().hex}.tmp"
    (new := drafts / "new").mkdir(parents=True)
    try:
        yield new
        with locked(folder):
            _swap_in(new, folder, old=drafts / "old")
        shutil.rmtree(drafts, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)
        for empty in (drafts / "old", drafts):  # an old file that could not go back is kept
            with suppress(OSError):
                empty.rmdir()


def _swap_in(new: Path, folder: Path, old: Path) -> None:
    """All old files leave before a new one comes, so that not even a kill mixes the two."""
    names = sorted(path.name for path in new.iterdir())
    moves = [(folder / name, old / name) for name in names if (folder / name).exists()]
    moves += [(new / name, folder / name) for name in names]
    old.mkdir()
    try:
        for source, target in moves:
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                os.replace(target, source)
        raise


def as_json(record: dict[str, Any]) -> str:
    """A record as it is stored."""
    return json.dumps(record, indent=1) + "\n"


def writable_folder(folder: str | os.PathLike[str]) -> Path:
    """Make an output folder, and show that it can be written before any work starts."""
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
        with locked(path):
            pass
    except OSError as error:
        raise ValueError(
            f"out={str(folder)!r} is no folder that can be written: {error}"
        ) from error
    return path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out. Where the file system has no locks, each file is still whole."""
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire()
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
    try:
        yield
    finally:
        lock.release()


def versions(others: Iterable[str] = ()) -> dict[str, str]:
    """The installed versions of mprank, Python, the libraries under mprank and ``others``."""
    found = {"mprank": __version__, "python": platform.python_version()}
    # What is loaded counts: an upgrade on disk does not reach a running process.
    found |= {name: import_module(module).__version__ for name, module in _LIBRARIES.items()}
    for name in others:
        try:
            found[name] = found.get(name) or version(name)
        except PackageNotFoundError:
            found[name] = "not installed"
    return found


def distributions(modules: Iterable[str]) -> list[str]:
    """The installed distributions that these modules come from, beyond those always recorded."""
    packages = {name.partition(".")[0] for name in modules}
    others = packages - {"mprank", "__main__", *_LIBRARIES.values(), *sys.stdlib_module_names}
    return sorted({name for package in others for name in _owners().get(package, [])})


@cache
def _owners() -> Any:
    return packages_distributions()
