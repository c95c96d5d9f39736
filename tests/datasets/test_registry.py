import functools
import hashlib
import http.server
import threading

import numpy as np
import pandas as pd
import pytest
from support import shared_folder

from mprank.datasets import _download, equal_frequency, load, names
from mprank.datasets._registry import FILES, REGISTRY

TINY = b"@relation r\n@attribute a real\n@attribute class real\n@data\n1,1\n2,2\n3,3\n4,4\n"


def sizes(y):
    return y.value_counts(sort=False).tolist()


@pytest.mark.parametrize(
    ("values", "bins", "expected"),
    [
        ([1, 1, 1, 1, 1, 1, 2, 3, 4, 5], 3, [6, 2, 2]),
        ([1, 2, 2, 2, 2, 3, 4, 5, 6, 7], 5, [1, 4, 2, 2, 1]),
        (range(1, 13), 5, [2, 3, 2, 3, 2]),
    ],
)
def test_bin_sizes(values, bins, expected):
    assert np.bincount(equal_frequency(values, bins)).tolist() == expected


@pytest.mark.filterwarnings("ignore:Equal values")
@pytest.mark.parametrize("seed", range(20))
def test_bins_rise_with_the_value_and_never_split_one(seed):
    random = np.random.default_rng(seed)
    values, bins = random.geometric(0.2, 60), int(random.integers(2, 9))
    classes = pd.Series(equal_frequency(values, bins)).groupby(values)
    assert (classes.nunique() == 1).all()
    assert set(np.diff(classes.first())) <= {0, 1} and classes.first().max() < bins


def test_binning_reports_what_it_cannot_do():
    with pytest.warns(UserWarning, match="only 2 of the 5"):
        equal_frequency([1, 1, 2, 2])
    with pytest.raises(ValueError, match="NaN in row 1"):
        equal_frequency([1, np.nan])
    with pytest.raises(ValueError, match="bins"):
        equal_frequency([1, 2], 1)


def test_bundled_sets():
    assert sizes(load("abalone").y) == [839, 568, 689, 1121, 960]
    assert sizes(load("era").y) == [234, 181, 172, 158, 255]
    assert sizes(load("lev").y) == [93, 280, 403, 197, 27]
    assert [load("era", bins=bins).y.nunique() for bins in (3, 9, 10, None)] == [3, 9, 9, 9]
    for entry in map(REGISTRY.get, names(bundled=True)):
        assert hashlib.sha256((FILES / entry["file"]).read_bytes()).hexdigest() == entry["sha256"]
    with pytest.raises(ValueError, match="Choose from: abalone"):
        load("iris")


@pytest.mark.parametrize("name", names())
def test_every_set_matches_the_manifest(name, monkeypatch):
    folder = shared_folder("datasets")
    monkeypatch.setenv("MPRANK_DATA", str(folder))
    facts = pd.read_csv(folder / "MANIFEST.tsv", sep="\t", index_col="name").loc[name]
    data = load(name)
    assert ",".join(map(str, sizes(data.y))) == facts["class_sizes"]
    assert data.X.select_dtypes("number").shape == (facts["rows"], facts["numeric"])
    assert data.X.select_dtypes("category").shape[1] == facts["nominal"]
    assert data.X.isna().sum().sum() == facts["missing_cells"]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serve a tiny stand-in for Servo on loopback."""
    served = tmp_path / "served"
    served.mkdir()
    (served / "servo.arff").write_bytes(TINY)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/servo.arff"
    monkeypatch.setitem(REGISTRY["servo"], "url", url)
    monkeypatch.setitem(REGISTRY["servo"], "sha256", hashlib.sha256(TINY).hexdigest())
    monkeypatch.setenv("MPRANK_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(_download, "_RETRY_DELAYS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def assert_helpful_error(tmp_path, cause):
    with pytest.raises(OSError, match=cause) as error:
        load("servo")
    for needed in ("servo.arff", REGISTRY["servo"]["url"], str(tmp_path / "cache")):
        assert needed in str(error.value)


def test_a_set_is_downloaded_once_with_a_progress_bar(mirror, tmp_path, capsys):
    assert sizes(load("servo", bins=2).y) == [2, 2]
    assert "100%" in capsys.readouterr().err
    (tmp_path / "served" / "servo.arff").unlink()
    assert sizes(load("servo", bins=2).y) == [2, 2]


def test_a_download_with_the_wrong_checksum_is_not_kept(mirror, tmp_path):
    (tmp_path / "served" / "servo.arff").write_bytes(TINY + b"5,5\n")
    assert_helpful_error(tmp_path, "wrong checksum")
    assert not list((tmp_path / "cache").iterdir())


def test_a_wrong_file_in_the_folder_is_neither_used_nor_overwritten(mirror, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "servo.arff").write_text("mine")
    assert_helpful_error(tmp_path, "wrong checksum")
    assert (tmp_path / "cache" / "servo.arff").read_text() == "mine"


def test_no_network(mirror, tmp_path):
    mirror.shutdown()
    mirror.server_close()
    assert_helpful_error(tmp_path, "Could not download")
