"""The cases of speed.py that set read_table beside pandas.read_csv."""

import atexit
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from mprank.datasets import read_table

# How the file is written, then the arguments of read_table and of read_csv.
STYLES = {
    "plain": ({}, {}, {}),
    "commas": ({"sep": ";", "decimal": ","}, {}, {"sep": ";", "decimal": ","}),
    "missing": ({"na_rep": "-99"}, {"missing": ["-99"]}, {"na_values": ["-99"]}),
    "export": ({}, {}, {"parse_dates": ["started"]}),
}
LABELS = {"plain": "", "commas": ", decimal commas", "missing": ", missing=", "export": ", export"}


def survey(n_rows):
    """An id, measurements with a few gaps, answers on a scale, and text."""
    random = np.random.default_rng(0)
    table = {"id": np.arange(n_rows)}
    for i, digits in enumerate([2, 3, 4, 6, 15]):
        gaps = random.random(n_rows) < 0.02
        table[f"x{i}"] = np.where(gaps, np.nan, random.normal(50, 20, n_rows).round(digits))
    table |= {f"q{i}": random.integers(1, 6, n_rows) for i in range(2)}
    table["region"] = random.choice(["north", "south", "east", "west"], n_rows)
    table["grade"] = random.choice(["low", "medium", "high"], n_rows)
    return pd.DataFrame(table)


def export(n_rows):
    """The survey as a web form saves it: with a key, a time, and comments that need quotes."""
    random = np.random.default_rng(1)
    words = ["the", "café", "was", "far", "too", "slow,", "but", "staff", "were", "really", "kind"]
    comments = pd.Series(map(" ".join, random.choice(words, (n_rows, 8))))
    return survey(n_rows).assign(
        id=[f"R_{key:x}" for key in random.integers(2**60, size=n_rows)],
        started=pd.to_datetime(1_700_000_000 + random.integers(10**7, size=n_rows), unit="s"),
        comment=comments.where(random.random(n_rows) < 0.3),
    )


@cache
def written(n_rows, style):
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name, "survey.csv")
    table = export(n_rows) if style == "export" else survey(n_rows)
    table.to_csv(path, index=False, **STYLES[style][0])
    return path


def sides(path, style):
    _, ours, theirs = STYLES[style]
    return partial(read_table, path, **ours), partial(pd.read_csv, path, **theirs)


def share_that_differs(ours, theirs):
    """Of the cells. pandas may be off in the last digit."""
    numbers = list(theirs.select_dtypes("number"))
    close = np.isclose(ours[numbers], theirs[numbers], rtol=1e-12, equal_nan=True)
    same = ((ours == theirs) | (ours.isna() & theirs.isna())).drop(columns=numbers)
    return float(1 - np.hstack([close, same.to_numpy(bool)]).mean())


def set_up(n_rows, style):
    from cases import Race  # here, so that a process that measures memory loads no peers

    return Race(*sides(written(n_rows, style), style), share_that_differs, 0)


# key: (case, peer, the least ratio of the peer's time to ours, how to set it up)
READING = {
    f"read_{style}_{size}": (
        f"read_table, {rows} rows{LABELS[style]}",
        "pandas.read_csv",
        1 / 10,
        partial(set_up, n_rows, style),
    )
    for size, rows, n_rows in [("100k", "100,000", 100_000), ("1m", "1M", 1_000_000)]
    for style in STYLES
}


def peak_memory(key):
    """What reading adds to the peak resident megabytes of a new process, for each side."""
    n_rows, style = READING[key][3].args
    command = [sys.executable, __file__, str(written(n_rows, style)), style]
    ours, theirs = (float(subprocess.check_output([*command, side])) for side in "01")
    return {"mb": ours, "peer_mb": theirs}


def _added_megabytes(call):
    """Linux's own high-water mark. That of getrusage is inherited from the parent process."""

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
    print(_added_megabytes(sides(*sys.argv[1:3])[int(sys.argv[3])]))
