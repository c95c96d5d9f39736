"""The notebooks behind the chapters on structured learning and label ranking."""

import functools
import hashlib
import http.server
import json
import os
import threading
from pathlib import Path

import pandas as pd
import pytest
from support import run_notebook

from mprank._core.files import package_data_path


@pytest.mark.notebook
def test_structured_learning_notebook(tmp_path):
    run_notebook("structured_learning", tmp_path, datasets="esl", prices="1,100", folds=2, out="o")
    results = pd.read_csv(tmp_path / "o" / "structured_learning.csv")
    lists = results.groupby(["dataset", "method"]).size()
    assert lists["esl"].tolist() == [2] * 3
    assert len(lists["trec_news"]) == 4 and lists["trec_news"].nunique() == 1
    assert results.query("dataset == 'esl'")["ap"].min() > 0.8


@pytest.mark.notebook
def test_named_entities_notebook(tmp_path):
    def posts(numbers):
        return "\t\n".join(
            f"ask\tO\nDr\tB-person\nP{n}\tI-person\n\n"
            f"Lake\tB-location\nL{n}\tI-location\nC{n}\tB-corporation\nInc\tI-corporation\n"
            for n in numbers
        )

    (tmp_path / "train").write_text(posts(range(8)))
    (tmp_path / "test").write_text(posts([7, 8]))
    sizes = {"prices": 10, "folds": 2}
    run_notebook("named_entities", tmp_path, train="train", test="test", out="o", **sizes)
    results = pd.read_csv(tmp_path / "o" / "named_entities.csv")
    assert results["post"].tolist() == [0, 1, 1, 2, 3, 3]
    assert results["type"].tolist() == ["person", "location", "corporation"] * 2
    assert results["seen"].tolist() == [True] * 3 + [False] * 3
    assert results["lookup"].tolist() == [1] * 3 + [3] * 3  # a tie counts against the true type
    assert (results[["pairwise", "default", "multinomial"]] == 1).all(axis=None)


def test_downloads_are_checked_and_made_once(tmp_path, monkeypatch):
    cells = json.loads(package_data_path("book/experiments/named_entities.ipynb").read_bytes())[
        "cells"
    ]
    (code,) = (cell["source"] for cell in cells if "fetch" in cell["metadata"].get("tags", []))
    exec("".join(code), scope := {"os": os, "Path": Path, "pooch": pytest.importorskip("pooch")})
    fetch, right = scope["fetch"], hashlib.sha256(b"words").hexdigest()
    (tmp_path / "served").write_bytes(b"words")
    monkeypatch.setenv("MPRANK_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/served"
        try:
            with pytest.raises(ValueError, match="SHA256"):
                fetch("file", url, "0" * 64)
            path = fetch("file", url, right)
        finally:
            server.shutdown()
    assert fetch("file", url, right) == path == tmp_path / "data" / "file"
    with pytest.raises(OSError, match="wrong checksum"):
        fetch("file", url, "0" * 64)
    assert path.read_bytes() == b"words"
