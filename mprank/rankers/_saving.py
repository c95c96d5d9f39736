"""A fitted ranker in a file, beside the versions that made it."""

import io
import json
import os
import pickle
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_is_fitted

from mprank._core.files import as_json, distributions, versions, write_atomically
from mprank._core.migrations import EARLIER_RELEASES, MOVED_MODULES

FORMAT = 1
_ABOUT, _PICKLE = "about.json", "ranker.pickle"


def save_ranker(ranker: Any, path: str | os.PathLike[str]) -> None:
    """Save a fitted ranker, classifier or pipeline, with the versions that made it.

    The file is a zip archive of ``about.json`` and ``ranker.pickle``. It replaces an earlier
    saved ranker in one step, and never any other kind of file.

    Parameters
    ----------
    ranker : fitted estimator
    path : str or path
        By convention it ends in ``.mprank``.

    Examples
    --------
    >>> import tempfile
    >>> from mprank import RankSVM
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
    pickler = _Pickler(buffer := io.BytesIO())
    pickler.dump(ranker)
    about = {
        "format": FORMAT,
        "ranker": type(ranker).__name__,
        "versions": versions(distributions(pickler.packages)),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(
        packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr(_ABOUT, as_json(about))
        archive.writestr(_PICKLE, buffer.getvalue())
    write_atomically(path, packed.getvalue())


def load_ranker(path: str | os.PathLike[str]) -> Any:
    """Load what :func:`save_ranker` saved. **Load only files from a source that you trust.**

    The file holds a pickle, and unpickling can run any code. The recorded versions are compared
    with the installed ones first, and a warning names those that differ. An earlier mprank
    needs none: what it saved gives the same predictions.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    fitted estimator

    Raises
    ------
    ValueError
        If the file is damaged, of a later format, or cannot be loaded under these versions.

    Examples
    --------
    >>> import tempfile
    >>> from mprank import FrankHallRanker
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_ranker(FrankHallRanker().fit([[1], [2]], [0, 1]), f"{folder}/ranker.mprank")
    ...     load_ranker(f"{folder}/ranker.mprank").classes_
    array([0, 1])
    """
    path = Path(path).expanduser()
    about = _read_about(path)
    if about["format"] > FORMAT:
        raise ValueError(
            f"{path.name} has format {about['format']}, and this mprank reads up to {FORMAT}. "
            "Upgrade mprank."
        )
    now = versions(about["versions"])
    changed = ", ".join(
        f"{name} {then} (now {now[name]})"
        for name, then in about["versions"].items()
        if then != now[name] and not (name == "mprank" and then in EARLIER_RELEASES)
    )
    advice = f"was saved under other versions: {changed}. Install those, or fit the ranker again"
    if changed:
        warnings.warn(f"{path.name} {advice}, since its scores may differ.", stacklevel=2)
    content = _read(path, _PICKLE)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)  # said once above
            return _Unpickler(io.BytesIO(content)).load()
    except Exception as error:  # unpickling runs the code of whichever classes were saved
        mend = f"It {advice}." if changed else "Its classes must be importable here."
        raise ValueError(f"{path.name} cannot be loaded ({error!r}). {mend}") from error


class _Pickler(pickle.Pickler):
    """Notes the packages whose objects it stores, since a base learner may come from any."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.packages: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        self.packages.add(type(value).__module__.partition(".")[0])
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(MOVED_MODULES.get(module, module), name)


def _read(path: Path, member: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(member)
    except (zipfile.BadZipFile, KeyError, zlib.error, EOFError) as error:
        raise ValueError(
            f"{path.name} is damaged, or was not written by save_ranker ({error})."
        ) from None


def _read_about(path: Path) -> dict[str, Any]:
    content = _read(path, _ABOUT)
    try:
        about = json.loads(content)
        if about["format"] > FORMAT or isinstance(about["versions"], dict):
            return about
    except (ValueError, KeyError, TypeError):
        pass
    raise ValueError(f"{path.name} is damaged: its {_ABOUT} lacks the format or the versions.")


def _may_replace(path: Path) -> bool:
    try:
        return path.stat().st_size == 0 or bool(_read_about(path))
    except (ValueError, OSError):
        return False
