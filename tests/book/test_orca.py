import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from support import graded_rows, run_notebook, shared_folder

from mprank._core.files import package_data_path
from mprank.experiment import published, recorded

TINY = {"datasets": "pasture", "splits": 1, "powers": "-2,1", "folds": 2, "out": "out"}


@pytest.fixture
def serve(monkeypatch):
    """Serve a folder on loopback, and give its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder):
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def made_up(tmp_path):
    """Rows of our own, laid out like ORCA's."""
    (folder := tmp_path / "splits" / "pasture" / "matlab").mkdir(parents=True)
    for split in range(30):
        rows = np.column_stack(graded_rows(60, n_classes=3, noise=0.1, seed=split))
        np.savetxt(folder / f"train_pasture.{split}", rows[:40])
        np.savetxt(folder / f"test_pasture.{split}", rows[35:])
    return tmp_path / "splits"


@pytest.mark.notebook
def test_a_folder_is_read_and_its_path_is_not_recorded(made_up, tmp_path):
    source, settings = (
        package_data_path("book/experiments/orca.ipynb"),
        TINY | {"folder": str(made_up)},
    )
    papermill = pytest.importorskip("papermill")  # run_notebook has a `folder` of its own
    notebook = papermill.execute_notebook(source, None, settings, cwd=tmp_path, progress_bar=False)
    results = pd.read_csv(tmp_path / "out" / "orca.csv")
    assert len(results) == 5 and (results["mae"] < 0.4).all() and (results["repeated"] == 0.2).all()
    assert tmp_path.name not in (tmp_path / "out" / "orca.json").read_text()
    assert "may not be comparable" in json.dumps([cell.get("outputs") for cell in notebook.cells])


@pytest.mark.notebook
def test_a_download_with_another_checksum_is_refused(made_up, serve, tmp_path):
    with pytest.raises(Exception, match="their SHA-256 should be [0-9a-f]{64}"):
        run_notebook("orca", tmp_path, mirror=serve(made_up), **TINY)


@pytest.mark.notebook
def test_downloaded_splits_give_the_recorded_figures(serve, tmp_path):
    mirror = serve(shared_folder("samples/orca"))
    run_notebook("orca", tmp_path, mirror=mirror, datasets="pasture", splits=1, out="out")
    live = pd.read_csv(tmp_path / "out" / "orca.csv").set_index("method")["mae"]
    record = recorded("orca").query("dataset == 'pasture' and holdout == 0").set_index("method")
    assert live["support_vector"] == record.loc["support_vector", "mae"]


@pytest.mark.parametrize(("dataset", "within"), [("pasture", 0.04), ("tae", 0.04), ("toy", 0.01)])
def test_the_record_agrees_with_the_published_table(dataset, within):
    which = f"dataset == '{dataset}' and method == 'support_vector'"
    ours, theirs = recorded("orca").query(which)["mae"], published("orca").query(which)["mae"]
    assert len(ours) == 30 and ours.mean() == pytest.approx(theirs.item(), abs=within)
