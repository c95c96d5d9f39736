"""Saving and loading fitted rankers, with the versions of the libraries that made them."""

from __future__ import annotations

import io
import json
import os
import pickle
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_is_fitted

from mprank._core.files import as_json, distributions, versions, write_atomically
from mprank._core.migrations import EARLIER_RELEASES
from mprank.rankers._unpickling import (
    RestrictedUnpickler,
    UntrustedNamesError,
    full_names,
    untrusted_names,
)

FORMAT = 1
_METADATA_FILE = "about.json"
_PICKLE_FILE = "ranker.pickle"


def save_ranker(ranker: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Save a fitted ranker, classifier or pipeline, with the versions that made it.

    The file is a zip archive of ``about.json`` and ``ranker.pickle``. It replaces an earlier
    saved ranker atomically, and never any other kind of file.

    Parameters
    ----------
    ranker : fitted estimator
    path : str or path
        By convention it ends in ``.mprank``.

    Examples
    --------
    >>> import tempfile
    >>> from mprank import RankSVM, load_ranker, save_ranker
    >>> X, y = [[1], [2], [3]], [0, 1, 2]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_ranker(RankSVM().fit(X, y), f"{folder}/ranker.mprank")
    ...     load_ranker(f"{folder}/ranker.mprank").score(X, y)
    1.0
    """
    if isinstance(ranker, type) or not hasattr(ranker, "predict"):
        raise ValueError(f"ranker must be a fitted estimator with predict; got {ranker!r}.")
    if hasattr(ranker, "fit") and hasattr(ranker, "__sklearn_tags__"):
        check_is_fitted(ranker)
    path = Path(path).expanduser()
    if path.exists() and not _may_replace(path):
        raise FileExistsError(f"{path} exists and is no saved ranker. Choose another name.")
    pickled = io.BytesIO()
    pickler = _Pickler(pickled)
    pickler.dump(ranker)
    metadata = {
        "format": FORMAT,
        "ranker": type(ranker).__name__,
        "versions": versions(distributions(pickler.packages)),
    }
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_METADATA_FILE, as_json(metadata))
        archive.writestr(_PICKLE_FILE, pickled.getvalue())
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, zipped.getvalue())


def load_ranker(
    path: str | os.PathLike[str], *, trusted: Iterable[str | Callable[..., object]] = ()
) -> BaseEstimator:
    """Load what :func:`save_ranker` saved.

    The file holds a pickle. It may name only the classes and functions that mprank's own
    estimators are made of, and those in ``trusted``. Any other name is refused before anything is
    imported or run.

    A warning names the libraries whose versions differ from the recorded ones. An earlier release
    of mprank causes no warning, since its files give the same predictions.

    Parameters
    ----------
    path : str or path
    trusted : list of class, function or str, optional
        Further classes and functions that the file may use, such as your own base learner. A
        string is a full name, as in ``"lightgbm.sklearn.LGBMClassifier"``. The error for a refused
        file lists what it needs.

    Returns
    -------
    fitted estimator

    Raises
    ------
    ValueError
        If the file uses names that are not trusted, is damaged or of a later format, or cannot be
        loaded under these versions.

    Notes
    -----
    The restriction stops a file from calling functions of its choice, such as ``os.system``. It is
    not a sandbox. A crafted file can still give wrong scores, exhaust the memory, or pass malformed
    arrays to compiled code in NumPy or scikit-learn, and it can call any trusted name with any
    arguments. So prefer files whose origin you know.

    Examples
    --------
    >>> import tempfile
    >>> from mprank import FrankHallRanker, load_ranker, save_ranker
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_ranker(FrankHallRanker().fit([[1], [2]], [0, 1]), f"{folder}/ranker.mprank")
    ...     load_ranker(f"{folder}/ranker.mprank").classes_
    array([0, 1])
    """
    path = Path(path).expanduser()
    metadata = _read_metadata(path)
    if metadata["format"] > FORMAT:
        raise ValueError(
            f"{path.name} has format {metadata['format']}, and this mprank reads up to {FORMAT}. "
            "Upgrade mprank."
        )
    changed = ", ".join(_changed_versions(metadata["versions"]))
    advice = f"was saved under other versions: {changed}. Install those, or fit the ranker again"
    if changed:
        warnings.warn(f"{path.name} {advice}, since its scores may differ.", stacklevel=2)

    content = _read_from_archive(path, _PICKLE_FILE)
    trusted_names = full_names(trusted)
    try:
        refused = untrusted_names(content, trusted_names)
        if not refused:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", InconsistentVersionWarning)  # reported above
                return RestrictedUnpickler(content, trusted_names).load()
    except Exception as error:  # unpickling runs the code of whichever classes were saved
        fix = f"It {advice}." if changed else "Its classes must be importable here."
        raise ValueError(f"{path.name} cannot be loaded ({error!r}). {fix}") from error
    raise UntrustedNamesError(path.name, refused)


class _Pickler(pickle.Pickler):
    """Records the packages whose objects it stores, since a base learner may come from any."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.packages: set[str] = set()

    def reducer_override(self, value: object) -> Any:
        self.packages.add(type(value).__module__.partition(".")[0])
        if isinstance(value, datetime) and (offset := value.utcoffset()) is not None:
            # Store the same instant with a fixed offset. Loading a named time zone needs getattr.
            return value.astimezone(timezone(offset)).__reduce_ex__(5)
        return NotImplemented


def _changed_versions(saved: dict[str, str]) -> list[str]:
    """Describe each library whose installed version differs from the saved one."""
    installed = versions(saved)
    return [
        f"{name} {version} (now {installed[name]})"
        for name, version in saved.items()
        if version != installed[name] and not (name == "mprank" and version in EARLIER_RELEASES)
    ]


def _read_from_archive(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name)
    except (zipfile.BadZipFile, KeyError, zlib.error, EOFError) as error:
        raise ValueError(
            f"{path.name} is damaged, or was not written by save_ranker ({error})."
        ) from None


def _read_metadata(path: Path) -> dict[str, Any]:
    content = _read_from_archive(path, _METADATA_FILE)
    try:
        metadata = json.loads(content)
        if metadata["format"] > FORMAT or isinstance(metadata["versions"], dict):
            return metadata
    except (ValueError, KeyError, TypeError):
        pass
    raise ValueError(
        f"{path.name} is damaged: its {_METADATA_FILE} lacks the format or the versions."
    )


def _may_replace(path: Path) -> bool:
    """Whether an existing file is empty or a saved ranker."""
    try:
        return path.stat().st_size == 0 or bool(_read_metadata(path))
    except (ValueError, OSError):
        return False
