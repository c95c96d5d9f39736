"""Downloading and caching data files, with checksums and retries."""

from __future__ import annotations

import hashlib
import os
import uuid
from pathlib import Path
from time import sleep

_RETRY_DELAYS = (0.5, 2.0, 5.0)  # seconds
_MAX_RETRY_AFTER = 60  # seconds; caps the delay that a server asks for
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}


def data_folder() -> Path:
    """``MPRANK_DATA``, or else the user's cache folder."""
    import pooch  # slow to import, and the bundled sets do not need it

    return Path(os.environ.get("MPRANK_DATA") or pooch.os_cache("mprank")).expanduser()


def fetch(file: str, url: str, sha256: str) -> Path:
    """Return the path of the verified file, downloading it if it is not in the cache."""
    folder = data_folder()
    path = folder / file
    advice = f"Get it from {url}, save it as {file} in the folder {folder}, and try again."
    if path.exists():
        if _checksum(path) != sha256:
            raise OSError(
                f"{file} has the wrong checksum: its SHA-256 should be {sha256}. {advice}"
            )
        return path
    for delay in (*_RETRY_DELAYS, None):
        cause = None
        try:
            if _download(url, path, sha256):
                return path
            # This is retried too, since a truncated response without Content-Length ends here.
            message = f"The download of {file} has the wrong checksum. {advice}"
        except OSError as error:
            cause = error
            reason, delay = _classify_error(error, delay)
            message = (
                f"Could not download {file} ({reason}). {advice} "
                "Set MPRANK_DATA to use another folder."
            )
        if delay is None:
            break
        sleep(delay)
    raise OSError(message) from cause


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _download(url: str, path: Path, sha256: str) -> bool:
    """Download a file, keep it only if its checksum is right, and return whether it was kept.

    pooch.retrieve is not used because it ignores the umask: only the owner could read the file.
    """
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with temporary.open("xb") as file:
            pooch.HTTPDownloader(progressbar=True)(url, file, None)
        if _checksum(temporary) != sha256:
            return False
        temporary.replace(path)
        return True
    finally:
        temporary.unlink(missing_ok=True)


def _classify_error(error: OSError, delay: float | None) -> tuple[str, float | None]:
    """Return the reason for a failure, and the delay before a retry or None for no retry."""
    if not hasattr(error, "response"):  # a local error; those of requests have this attribute
        return type(error).__name__, None
    response = error.response
    if response is None:  # the connection failed
        return type(error).__name__, delay
    reason = f"HTTP {response.status_code} {response.reason}"
    if delay is None or response.status_code not in _TRANSIENT_STATUSES:
        return reason, None
    retry_after = response.headers.get("Retry-After", "")
    if retry_after.isdecimal():
        return reason, min(int(retry_after), _MAX_RETRY_AFTER)
    return reason, delay
