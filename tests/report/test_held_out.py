"""No observation is on both sides of a split, and ids and subjects are acted on."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from report.tables import graded, quick, told
from sklearn.tree import DecisionTreeRegressor

from mprank._readers import ReadOptions, Source
from mprank.datasets import load
from mprank.report._settings import Settings
from mprank.report._times import read_times
from mprank.report._training import read_training

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MEMORISER = {"tree": DecisionTreeRegressor()}
NO_SIGNAL = "No method is shown to rank better than chance"


def training(table, **given):
    """The report's reading and splitting, without any fit."""
    names = (
        "classes bins leave_out keep label group time query weight weight_type baseline monotone"
    )
    defaults = dict.fromkeys(names.split()) | {"target": "grade", "folds": 3, "seed": 0}
    return read_training(Source(table, ReadOptions()), Settings.parse(**defaults | given))


def noise(seed, weights, copies, groups, time, queries):
    """Rows whose grades can only be memorised, the observation of each, and the options."""
    random = np.random.default_rng(seed)
    table, options = graded(150, signal=0, seed=seed), {}
    if groups:
        table = table.iloc[np.arange(100).repeat(3)]
        table = table.assign(a=table["a"] + random.normal(0, 0.01, 300), b=table["b"].rank())
        table = table.assign(
            b=table["b"] + random.random(300), c=table["c"] + random.random(300) / 99
        )
        table["patient"] = [f"P{i}" for i in table.index]
        options |= {"group": "patient"} if groups == "stated" else {}
    if copies:
        table = pd.concat([table, table.sample(frac=0.6, random_state=seed)])
    n_rows = len(table)
    if weights:
        table["w"] = random.integers(500, 1500, n_rows)
        options |= {"weight": "w", "weight_type": weights}
    if time:
        table["when"] = random.integers(12, size=n_rows)
        options["time"] = "when"
    if queries:
        table["list"] = random.integers(4, size=n_rows) + 4 * table.get("when", table.index % 12)
        options["query"] = "list"
    return table.reset_index(drop=True), table.index.to_numpy(), options


MIXES = [
    mix
    for mix in product(
        [None, "frequency", "sampling"], [0, 1], [None, "stated", "detected"], [0, 1], [0, 1]
    )
    if not (mix[0] and mix[4])  # weights and queries are refused together
]


def covers_chance_level(seed, mix):
    table, _, options = noise(seed, *mix)
    report = quick(table, methods=MEMORISER, folds=3, **options)
    best = report.comparison.iloc[0]
    return best.low <= 0.5 <= best.high and report.verdict.startswith(NO_SIGNAL)


@pytest.mark.parametrize("mix", MIXES, ids=str)
def test_noise_gives_no_signal_under_any_mix(mix):
    table, observation, options = noise(MIXES.index(mix), *mix)
    folds = training(table, **options).folds
    positions = folds.rows.X.index - 1
    for train, test in folds.splits:
        assert not set(observation[positions[train]]) & set(observation[positions[test]])
        if "time" in options and not mix[1]:  # a copy is moved to the period of its original
            when = table["when"].to_numpy()[positions]
            assert when[train].max() < when[test].min()
    # A 95% interval misses in one or two of so many mixes. A leak would miss in both tables.
    assert any(covers_chance_level(MIXES.index(mix) + offset, mix) for offset in (0, 100))


@pytest.mark.parametrize(
    ("n_levels", "weight_type"), list(product([3, 5], ["sampling", "frequency"]))
)
def test_large_weights_on_categories_make_no_signal(n_levels, weight_type):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.choice(list("abcde")[:n_levels], (300, 4)))
    table = table.assign(grade=random.integers(3, size=300), w=random.integers(500, 1500, 300))
    with pytest.raises(ValueError, match="(?s)Column 'w' holds whole.*weight_type='sampling'"):
        quick(table, weight="w")
    report = quick(table, weight="w", weight_type=weight_type, methods=MEMORISER, folds=5)
    assert report.verdict.startswith(NO_SIGNAL) and report.held_out.index.is_unique
    assert report.comparison["c_index"].iloc[0] == pytest.approx(0.5, abs=0.1)


def test_a_coarse_table_that_is_repeated_as_a_whole_is_held_out_by_case():
    data = load("lev")
    table = pd.concat([data.X.assign(grade=data.y).sample(150, random_state=0)] * 3)
    assert training(table).rows.clusters.max() < 200


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", np.arange(1, 301)),
        ("Nummer", np.arange(300) * 3 + 17.0),
        ("order no", np.arange(300) ** 2),
        ("loan", 4_000_000 + np.arange(300) * 911),
        ("customerid", np.arange(300) ** 3),
        ("ref", [f"R-{i}" for i in range(300)]),
    ],
)
def test_an_id_in_a_sorted_file_is_left_out_unless_it_is_kept(name, cells):
    table = graded(signal=0).sort_values("grade").assign(**{name: cells})
    report = quick(table)
    assert report.verdict.startswith(NO_SIGNAL) and name not in report.ranker.feature_names_in_
    assert f"{name!r} looks like an id, so it was left out" in told(report)
    assert name in training(table, keep=name).schema.kinds


def test_predictors_that_resemble_ids_are_learnt_from():
    random, table = np.random.default_rng(0), graded()
    table = table.assign(
        income=np.sort(random.choice(np.arange(20_000, 900_000), 300, replace=False)),
        year=np.arange(1720, 2020),
        number_of_employees=random.choice(10**6, 300, replace=False),
        customer_age=random.integers(18, 80, 300),
        household=random.geometric(0.3, 300),
        region_id=random.integers(20, size=300),
        paid=random.integers(10**4, size=300),
        make=[f"make {g}{i}" for g, i in zip(table["grade"], np.arange(300) % 12, strict=True)],
    )
    found = training(table)
    assert set(found.schema.kinds) == set(table) - {"grade"} and "group" not in found.named


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("patient_id", int),
        ("Patient", "Mr {}son".format),
        ("k", "P{}".format),
        ("k", "{}@x.org".format),
    ],
)
@pytest.mark.parametrize("left_out", [False, True])
def test_a_subject_column_groups_the_folds_unless_it_is_kept(name, form, left_out):
    patient = np.random.default_rng(0).permutation(120).repeat(6)
    table = graded(120).iloc[patient].reset_index(drop=True)
    table["a"] += graded(720, seed=1)["a"] / 9
    table["b"] = graded(720, seed=2)["b"]
    table[name] = list(map(form, patient))
    table["alias"] = [f"x{i}y" for i in patient]
    found = training(table.drop(columns="alias"), leave_out=name if left_out else None)
    assert found.named["group"] == name and list(found.schema.kinds) == ["a", "b", "c"]
    assert pd.Series(found.folds.fold).groupby(patient).nunique().max() == 1
    assert list(training(table, group=name).schema.kinds) == ["a", "b", "c"]
    assert name in training(table, keep=name).schema.kinds


@pytest.mark.parametrize("weight_type", ["sampling", "frequency"])
@pytest.mark.parametrize("coarse", [False, True])
def test_weighted_test_rows_that_were_trained_on_are_left_out(weight_type, coarse):
    table = graded(400).assign(w=np.random.default_rng(0).integers(500, 1500, 400))
    table = table.round() if coarse else table
    report = quick(table[:300], test=table[200:], weight="w", weight_type=weight_type)
    assert "of its rows are also among" in told(report) and 95 <= len(report.tested) <= 100


def test_independent_tables_of_frequencies_do_not_overlap():
    old, new = (
        graded(2000, seed=seed).drop(columns="c").round().clip(-2, 3).value_counts().reset_index()
        for seed in (0, 1)
    )
    options = {"weight": "count", "weight_type": "frequency"}
    assert len(quick(old, test=new, **options).tested) == len(new)
    assert quick(old, test=old, **options).verdict.startswith("The test file tested nothing")


def test_test_rows_of_known_groups_are_left_out():
    table = graded(400).assign(site=np.arange(400) // 8)
    report = quick(table[:300], test=table[300:], group="site")
    assert "4 of its rows have a 'site'" in told(report) and len(report.tested) == 96


def test_query_ids_that_differ_in_letter_case_stay_apart():
    ids = [f"{letter}{i}" for i in range(10) for letter in "qQ"]
    table = graded(200).assign(q=ids * 10)
    assert (quick(table, query="q", rank=table).ranked["rank"] == 1).sum() == 20


@pytest.mark.parametrize(
    "cells",
    [
        ["10.2020", "11.2023", "12.2023", "01.2024", "2.2024"],
        [10.2020, 11.2023, 12.2023, 1.2024],
        ["11,2023", "52,2023", "1,2024"],
        [112023, 122023, 12024],
        [31122023, 1012024, 15012024],
        [20231231, 20240101],
        ["2023.9", "2023.10", "2024.1"],
        [2023.09, 2023.1, 2023.11, 2024.01],
        [2023.0, 2023.25, 2023.5],
        ["2023-W52", "2024-W01"],
        ["Q4 2023", "Q1 2024"],
        ["2023Q4", "2024Q1"],
        ["Nov-23", "Jan-24"],
        [0.5, 1.25, 2.5, 11.75],
        [1.1, 1.5, 2.2, 2.4],
        [9, 10, 2000],
    ],
    ids=str,
)
def test_times_are_put_in_order(cells):
    source = Source(pd.DataFrame({"t": cells}), ReadOptions())
    assert (np.diff(read_times(source, "t", source.cells.index)) > 0).all()


@pytest.mark.parametrize(
    "cells", [["11.23", "12.23", "01.24"], [1022024, 2012024], [2023.1, 2023.2, 2023.11]], ids=str
)
def test_times_whose_order_is_ambiguous_are_refused(cells):
    source = Source(pd.DataFrame({"t": cells}), ReadOptions())
    with pytest.raises(ValueError, match="time cannot put 't' in order"):
        read_times(source, "t", source.cells.index)
