"""The cases of speed.py that compare read_table with pandas.read_csv."""

import atexit
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mprank.datasets import read_table


class Style(NamedTuple):
    """A kind of CSV file: its label, and the arguments with which it is written and read."""

    label: str
    to_csv: dict
    read_table: dict
    read_csv: dict


EUROPEAN = {"sep": ";", "decimal": ","}
STYLES = {
    "plain": Style("", {}, {}, {}),
    "commas": Style(", decimal commas", EUROPEAN, {}, EUROPEAN),
    "missing": Style(", missing=", {"na_rep": "-99"}, {"missing": ["-99"]}, {"na_values": ["-99"]}),
    "export": Style(", export", {}, {}, {"parse_dates": ["started"]}),
}


def make_survey(n_rows):
    """An id, measurements with a few missing values, answers on a scale, and text."""
    random = np.random.default_rng(0)
    table = {"id": np.arange(n_rows)}
    for i, digits in enumerate([2, 3, 4, 6, 15]):
        is_missing = random.random(n_rows) < 0.02
        table[f"x{i}"] = np.where(is_missing, np.nan, random.normal(50, 20, n_rows).round(digits))
    table |= {f"q{i}": random.integers(1, 6, n_rows) for i in range(2)}
    table["region"] = random.choice(["north", "south", "east", "west"], n_rows)
    table["grade"] = random.choice(["low", "medium", "high"], n_rows)
    return pd.DataFrame(table)


def make_export(n_rows):
    """The survey as a web form saves it: with a key, a time, and comments that need quotes."""
    random = np.random.default_rng(1)
    words = ["the", "café", "was", "far", "too", "slow,", "but", "staff", "were", "really", "kind"]
    comments = pd.Series(map(" ".join, random.choice(words, (n_rows, 8))))
    return make_survey(n_rows).assign(
        id=[f"R_{key:x}" for key in random.integers(2**60, size=n_rows)],
        started=pd.to_datetime(1_700_000_000 + random.integers(10**7, size=n_rows), unit="s"),
        comment=comments.where(random.random(n_rows) < 0.3),
    )


@cache
def write_file(n_rows, style):
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name, "survey.csv")
    table = make_export(n_rows) if style == "export" else make_survey(n_rows)
    table.to_csv(path, index=False, **STYLES[style].to_csv)
    return path


def readers(path, style):
    """Two calls that read the file: ours, and that of pandas."""
    ours = partial(read_table, path, **STYLES[style].read_table)
    theirs = partial(pd.read_csv, path, **STYLES[style].read_csv)
    return ours, theirs


def mismatch_rate(ours, theirs):
    """The fraction of cells that differ. pandas may round the last digit differently."""
    numeric = list(theirs.select_dtypes("number"))
    close = np.isclose(ours[numeric], theirs[numeric], rtol=1e-12, equal_nan=True)
    equal = ((ours == theirs) | (ours.isna() & theirs.isna())).drop(columns=numeric)
    return float(1 - np.hstack([close, equal.to_numpy(bool)]).mean())


def set_up(n_rows, style):
    from cases import Race  # not at the top, so that measuring memory loads no other library

    ours, theirs = readers(write_file(n_rows, style), style)
    return Race(ours, theirs, mismatch_rate, 0)


# key: (case, peer, minimum ratio of the peer's time to ours, set-up function)
READING = {
    f"read_{style}_{size}": (
        f"read_table, {rows} rows{STYLES[style].label}",
        "pandas.read_csv",
        1 / 10,
        partial(set_up, n_rows, style),
    )
    for size, rows, n_rows in [("100k", "100,000", 100_000), ("1m", "1M", 1_000_000)]
    for style in STYLES
}


def peak_memory(key):
    """The increase in peak resident memory, in MB, when each reader runs in a new process."""
    *_, set_up_case = READING[key]
    n_rows, style = set_up_case.args
    command = [sys.executable, __file__, str(write_file(n_rows, style)), style]
    ours, theirs = (float(subprocess.check_output([*command, side])) for side in "01")
    return {"mb": ours, "peer_mb": theirs}


def _added_megabytes(call):
    """Use Linux's VmHWM, because the peak of getrusage is inherited from the parent process."""

    def status(field):
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6

    if sys.platform != "linux":
        from measure import watched

        return watched(call)[2]
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


if __name__ == "__main__":
    path, style, side = sys.argv[1:]
    print(_added_megabytes(readers(path, style)[int(side)]))
