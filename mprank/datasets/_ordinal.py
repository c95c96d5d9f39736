"""How each set of the ordinal suite is made from its source table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_SAME_ROWS = "(identical rows)"  # as `clusters`: rows with equal features form a cluster


class Recipe(NamedTuple):
    """How to prepare a source table. Lists of columns are separated by spaces."""

    grades: Sequence[int | str]  # lowest first
    drop: str = ""  # ids, and columns that leak the grade or were recorded after it
    categories: str = ""  # categorical columns with numeric codes
    clusters: str = ""  # the column that identifies dependent rows
    where: str = ""  # a DataFrame.query expression that selects the rows
    merge: dict[str, str] | None = None  # grades to replace by others


RECIPES = {
    "wine_red": Recipe(range(3, 9), "color", clusters=_SAME_ROWS, where="color == 'red'"),
    "wine_white": Recipe(range(3, 10), "color", clusters=_SAME_ROWS, where="color == 'white'"),
    "skillcraft": Recipe(range(1, 8)),
    "corporate_rating": Recipe(
        ["CCC", "B", "BB", "BBB", "A", "AA", "AAA"],
        "Name Symbol Date",
        clusters="Symbol",
        merge=dict.fromkeys(("D", "C", "CC"), "CCC"),
    ),
    "fetal_health": Recipe(range(1, 4)),
    "car": Recipe(["unacc", "acc", "good", "vgood"]),
    "contraceptive": Recipe(["1", "3", "2"]),  # none, short-term, long-term
    "tae": Recipe(["1", "2", "3"], categories="Course_instructor Course", clusters=_SAME_ROWS),
    "auto_risk": Recipe(["-2", "-1", "0", "1", "2", "3"]),
    "cleveland": Recipe(range(5)),
    "grub_damage": Recipe(["low", "average", "high", "veryhigh"]),
    "pasture": Recipe(["LO", "MED", "HI"]),
    "bondrate": Recipe(["(5)_BB", "(4)_BBB", "(3)_A", "(2)_AA", "(1)_AAA"], "City"),
    "gss_happiness": Recipe(["not too happy", "pretty happy", "very happy"], "vhappy"),
    "pbc_stage": Recipe(range(1, 5), "id time status"),
    "strep_tb": Recipe(range(1, 7), "patient_id radiologic_6m improved strep_resistance"),
    "arthritis": Recipe(range(1, 6), "id", clusters="id"),
    "crash_injury": Recipe(range(5), "dead caseid weight"),
    "lecturer_rating": Recipe(range(1, 6), "s", categories="d dept", clusters="s"),
    "loan_grade": Recipe(
        list("GFEDCBA"),
        "emp_title interest_rate installment sub_grade loan_status initial_listing_status balance "
        "paid_total paid_principal paid_interest paid_late_fees",
    ),
    "diamonds": Recipe(["Fair", "Good", "Very Good", "Premium", "Ideal"]),
    "era_9": Recipe(range(1, 10)),
    "esl_9": Recipe(range(1, 10)),
}


def apply_recipe(
    recipe: Recipe, table: pd.DataFrame, target: str
) -> tuple[pd.DataFrame, pd.Series, NDArray[np.int64] | None]:
    """Return the features, the grades and the clusters. Rows with other grades are dropped."""
    if recipe.where:
        table = table.query(recipe.where)
    grades = pd.Index(recipe.grades)
    codes = grades.get_indexer(table[target].astype(object).replace(recipe.merge or {}))
    is_graded = codes >= 0
    table = table[is_graded].reset_index(drop=True)
    y = pd.Series(pd.Categorical.from_codes(codes[is_graded], grades, ordered=True), name=target)
    X = table.drop(columns=[target, *recipe.drop.split()])
    categorical = [*X.select_dtypes(exclude="number"), *recipe.categories.split()]
    clusters = None
    if recipe.clusters:
        keys = list(X) if recipe.clusters == _SAME_ROWS else recipe.clusters
        clusters = table.groupby(keys, observed=True, sort=False).ngroup().to_numpy()
    return X.astype(dict.fromkeys(categorical, "category")), y, clusters
