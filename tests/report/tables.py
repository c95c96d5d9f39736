"""Small graded tables, and a quick report on them."""

import base64
import html
import re

import numpy as np
import pandas as pd

from mprank.report import rank_table


def graded(n_rows=300, signal=1.0, seed=0):
    """Three normal columns, of which `a` tells the grade 1, 2 or 3."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n_rows, 3)).round(3), columns=list("abc"))
    hidden = signal * table["a"] + random.normal(size=n_rows)
    return table.assign(grade=1 + np.digitize(hidden, [-0.5, 0.5]))


def quick(table, **parameters):
    defaults = {"methods": "proportional_odds", "folds": 2, "out": None}
    return rank_table(table, "grade", **defaults | parameters)


def told(report):
    return "\n".join(report.warnings)


def page_text(folder):
    """The words of a report's page and of its figures, with single spaces."""
    page = (folder / "report.html").read_text(encoding="utf-8")
    figures = [base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', page)]
    without_tags = re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", " ".join([page, *figures]))
    return " ".join(html.unescape(without_tags).split())


def without_figures(monkeypatch):
    """Drawing takes most of a small report's time."""
    monkeypatch.setattr("mprank.report._figures.draw_figures", lambda *_: {})


def counted_c(grades, scores, queries=0):
    """The C-index, by looking at every pair."""
    y, scores, queries = np.broadcast_arrays(np.asarray(grades, int), scores, queries)
    pairs = (y[:, None] > y) & (queries[:, None] == queries)
    return (np.sign(scores[:, None] - scores)[pairs].mean() + 1) / 2
