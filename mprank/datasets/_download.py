"""Fetching a data file once, and trusting it only with the right checksum."""

from __future__ import annotations

import hashlib
import os
import uuid
from pathlib import Path
from time import sleep

_PAUSES = (0.5, 2.0, 5.0)  # seconds before each further try
_LONGEST_PAUSE = 60  # whatever the server asks for
_PASSING = {408, 429, 500, 502, 503, 504}


def data_folder() -> Path:
    """``MPRANK_DATA``, or else the user's cache folder."""
    import pooch  # slow to import, and needless for the bundled sets

    return Path(os.environ.get("MPRANK_DATA") or pooch.os_cache("mprank")).expanduser()


def fetch(file: str, url: str, sha256: str) -> Path:
    """Return the path of the checked file, downloading it only if it is not there."""
    folder = data_folder()
    path = folder / file
    mend = f"Get it from {url}, save it as {file} in the folder {folder}, and try again."
    if path.exists():
        if _checksum(path) != sha256:
            raise OSError(f"{file} has the wrong checksum: its SHA-256 should be {sha256}. {mend}")
        return path
    for pause in (*_PAUSES, None):
        try:
            if _download(url, path, sha256):
                return path
            # A stream of no stated length that is cut short looks just like this.
            failure, cause = f"The download of {file} has the wrong checksum. {mend}", None
        except OSError as error:
            what, pause = _diagnose(error, pause)
            failure = f"Could not download {file} ({what}). {mend}"
            failure, cause = f"{failure} Set MPRANK_DATA to use another folder.", error
        if pause is None:
            break
        sleep(pause)
    raise OSError(failure) from cause


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _download(url: str, path: Path, sha256: str) -> bool:
    """Not pooch.retrieve, whose file only its owner can read, whatever the umask."""
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with part.open("xb") as file:
            pooch.HTTPDownloader(progressbar=True)(url, file, None)
        if sound := _checksum(part) == sha256:
            part.replace(path)
        return sound
    finally:
        part.unlink(missing_ok=True)


def _diagnose(error: OSError, pause: float | None) -> tuple[str, float | None]:
    """What went wrong, and how long to wait; None if another try would not help."""
    response = getattr(error, "response", None)
    if response is None:  # only the errors of the network have that attribute
        return type(error).__name__, pause if hasattr(error, "response") else None
    what = f"HTTP {response.status_code} {response.reason}"
    if pause is None or response.status_code not in _PASSING:
        return what, None
    asked = response.headers.get("Retry-After", "")
    return what, min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause
