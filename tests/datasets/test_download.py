import hashlib
import http.server
import os
import threading

import pytest

from mprank.datasets import _download

CONTENT = b"x,y\n" * 1000


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetch from a server on loopback that first gives the listed faults."""
    faults, pauses = [], []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            fault = faults.pop(0) if faults else None
            self.send_response(fault if isinstance(fault, int) else 200)
            if fault == 429:
                self.send_header("Retry-After", "7")
            if fault != "cut, of no stated length":
                self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:100] if isinstance(fault, str) else CONTENT)

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("MPRANK_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_download, "sleep", pauses.append)

    def fetch(*first):
        faults.extend(first)
        url = f"http://127.0.0.1:{server.server_port}/rows.csv"
        return _download.fetch("rows.csv", url, hashlib.sha256(CONTENT).hexdigest())

    fetch.pauses = pauses
    yield fetch
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("fault", "pause"), [(503, 0.5), (429, 7), ("cut", 0.5), ("cut, of no stated length", 0.5)]
)
def test_a_transient_failure_is_retried(fetch, tmp_path, fault, pause):
    assert fetch(fault).read_bytes() == CONTENT
    assert (fetch.pauses, os.listdir(tmp_path)) == ([pause], ["rows.csv"])


@pytest.mark.parametrize(("status", "n_pauses"), [(503, 3), (404, 0)])
def test_a_permanent_failure_reports_its_status(fetch, tmp_path, status, n_pauses):
    with pytest.raises(OSError, match=f"HTTP {status}"):
        fetch(*[status] * 9)
    assert (len(fetch.pauses), os.listdir(tmp_path)) == (n_pauses, [])


@pytest.mark.skipif(os.name != "posix", reason="needs a umask")
@pytest.mark.parametrize(("umask", "mode"), [(0o002, 0o664), (0o077, 0o600)])
def test_the_file_is_as_readable_as_the_umask_allows(fetch, umask, mode):
    before = os.umask(umask)
    try:
        assert fetch().stat().st_mode & 0o777 == mode
    finally:
        os.umask(before)
