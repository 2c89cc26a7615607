"""What cannot be answered is refused, with the sample, the column and the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from repairkit.tables.regression import factors


def spoil(values, *bad):
    return [*bad, *values[len(bad) :]]


def row_numbers(table):
    return np.arange(len(table))


#: A column, its bad values, the options that go with them, and the cause that must be named.
BAD_COLUMNS = [
    ("y", lambda t: spoil(t.y, np.nan, np.nan), {}, "2 missing values"),
    ("y", lambda t: spoil(t.y, np.inf, np.nan), {}, "1 missing value and 1 infinite value"),
    ("y", lambda t: spoil(t.y, 1e200), {}, "above 1e.35"),
    ("age", lambda t: pd.array(spoil(t.age, None), "Int8"), {}, "1 missing value"),
    ("age", lambda t: [None] * len(t), {}, "missing values"),
    ("dose", lambda t: pd.array(spoil(t.dose, None), "boolean"), {}, "1 missing value"),
    ("region", lambda t: spoil(t.region, None), {}, "1 missing value"),
    ("site", lambda t: spoil(t.site, np.nan), {"cluster": "site"}, "1 missing value"),
    ("age", lambda t: t.age.map("{},5".format), {}, "numbers stored as text"),
    ("age", lambda t: (t.site % 3).map("${}0".format), {}, "numbers stored as text"),
    ("age", lambda t: t.site.map("{}.000,00 €".format), {}, "numbers stored as text"),
    ("age", lambda t: t.site.map(" -{}% ".format), {}, "numbers stored as text"),
    ("age", lambda t: t.site.map("{} kg".format), {}, "numbers stored as text"),
    ("age", lambda t: t.site.astype(str), {}, "numbers stored as text"),
    ("age", lambda t: spoil(t.site.astype(str), "n/a"), {}, "mixed with text .'n/a'"),
    ("age", lambda t: pd.Categorical(t.site.map("${}".format)), {}, "numbers stored as text"),
    ("y", lambda t: t.y.astype(str), {}, "numbers stored as text"),
    ("dose", lambda t: t.site.map("{},5".format), {}, "numbers stored as text"),
    ("y", lambda t: t.region, {}, "must be numeric or boolean"),
    ("age", lambda t: pd.to_datetime(t.age, unit="D"), {}, "dates or times"),
    ("y", lambda t: pd.to_timedelta(t.age, unit="D"), {}, "dates or times"),
    ("age", lambda t: [[1, 2]] * len(t), {}, "compound values"),
    ("region", lambda t: [f"user-{at}" for at in row_numbers(t)], {}, "looks like an ID"),
    ("region", lambda t: pd.Categorical(row_numbers(t).astype(str)), {}, "looks like an ID"),
    ("age", lambda t: 1000 + row_numbers(t)[::-1], {}, "looks like an ID"),
    ("dose", lambda t: 1, {}, "is constant"),
    ("dose", lambda t: np.where(t.dose, 0.1 + 0.2, 0.3), {"covariates": []}, "is constant"),
    ("dose", lambda t: t.region.replace("west", "east"), {}, "has 3 labels"),
    ("dose", lambda t: t.site % 3, {"treated": 1}, "has 3 labels"),
    ("dose", lambda t: pd.Categorical((t.site % 3).astype(str)), {}, "has 3 labels"),
    ("age", lambda t: spoil(["1,5"] * len(t), "?", "-"), {}, "numbers stored as text"),
    ("dose", lambda t: np.where(t.dose, "a", "b"), {}, "Name the treated one with treated="),
    ("dose", lambda t: t.dose + 2, {"treated": 1}, "Name the treated one with treated=; got 1"),
    ("dose", lambda t: t.region == "east", {}, "explained by the covariates 'age', 'region'"),
    ("dose", lambda t: (t.age / 7).astype("float32"), {}, "explained by the covariates"),
    ("dose", lambda t: row_numbers(t) == 3, {}, "single treated unit"),
    ("dose", lambda t: row_numbers(t) != 3, {"covariates": []}, "single untreated unit"),
    ("dose", lambda t: t.site == t.site[0], {"cluster": "site"}, "single treated cluster"),
    ("dose", lambda t: spoil(t.age, 500), {}, "but for a single row .with the value 500"),
    ("dose", lambda t: spoil(t.age, 500), {"cluster": "site"}, "but for a single cluster"),
    ("site", lambda t: t.site % 4, {"cluster": "site"}, "too few clusters: 4"),
    ("y", lambda t: 0.1, {}, "is constant"),
    ("y", lambda t: t.age / 3 + t.dose, {}, "fitted exactly"),
]


@pytest.mark.parametrize(
    ("sample", "convert"),
    [
        ("observational", pd.DataFrame),
        ("experimental", pd.DataFrame),
        ("observational", pl.from_pandas),
        ("experimental", pa.table),
    ],
)
@pytest.mark.parametrize(("column", "values", "options", "cause"), BAD_COLUMNS)
def test_bad_column(column, values, options, cause, sample, convert, fit, log, experiment):
    tables = {"observational": log, "experimental": experiment}
    tables[sample] = tables[sample].assign(**{column: values})
    with pytest.raises(ValueError, match=f"In the {sample} sample, column '{column}' .*{cause}"):
        fit(*map(convert, tables.values()), **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"outcome": "Y"}, ValueError, "observational sample has no column 'Y'. Did you mean 'y'"),
        ({"covariates": ["regoin"]}, ValueError, "no column 'regoin'. Did you mean 'region'"),
        ({"cluster": 99}, ValueError, "no column 99. Its columns are 'dose', 'age'"),
        ({"covariates": ["age", "y"]}, ValueError, "'y' is the outcome, so .* a covariate"),
        ({"covariates": "dose"}, ValueError, "'dose' is the treatment, so .* a covariate"),
        ({"outcome": "dose"}, ValueError, "cannot also be the treatment"),
        ({"cluster": ["site", "region"]}, TypeError, "cluster must be the name of one column"),
        ({"missing": "ignore"}, ValueError, "missing must be one of 'raise', 'drop'"),
        ({"cheap": np.zeros(9)}, TypeError, "cheap sample must be a pandas or polars DataFrame"),
        ({"cheap": pl.LazyFrame()}, TypeError, "call collect"),
    ],
)
def test_bad_argument(options, error, message, fit, log, experiment):
    with pytest.raises(error, match=message):
        fit(log, experiment, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[:0], "experimental sample has too few rows: 0"),
        (lambda t: t[:4], "experimental sample has too few rows: 4"),
        (lambda t: t[:7], "too few rows: 7, .* with the covariates 'age', 'region'"),
        (lambda t: t.assign(y=np.nan), "too few rows: 0, .*Dropped 80 of 80"),
        (lambda t: pd.concat([t, t.age], axis=1), "experimental sample has 2 columns named 'age'"),
        (lambda t: t.set_index("age"), "no column 'age'. It is in the index"),
        (
            lambda t: t.assign(region=t.site),
            "'region' is numeric, but it is categorical in the obs",
        ),
        (lambda t: t.assign(age=spoil(t.age, "?")), "'age' holds numbers, mixed with text"),
        (lambda t: t.assign(age=t.age + 1j), "'age' holds complex numbers"),
    ],
)
def test_bad_experiment(change, message, fit, log, experiment):
    with pytest.raises(ValueError, match=message):
        fit(log, change(experiment), missing="drop")


def test_the_two_samples_may_not_have_three_labels_between_them(fit, log, experiment):
    log["dose"] = np.where(log.dose, "drug", "none")
    experiment["dose"] = np.where(experiment.dose, "drug", "placebo")
    with pytest.raises(ValueError, match=r"'placebo', but the observational sample has 'none'"):
        fit(log, experiment, treated="drug")


def test_numbered_categories_are_arms_and_not_doses(fit, log, experiment):
    with pytest.raises(ValueError, match="observational sample, column 'dose' has 3 labels"):
        fit(log.assign(dose=pd.Categorical(log.site % 3)), experiment)


@pytest.mark.parametrize("column", ["age", "y", "dose"])
def test_numbers_too_small_to_square_are_not_taken_for_zeros(column, fit, log, experiment):
    with pytest.raises(ValueError, match=f"'{column}' holds only numbers below 1e-35"):
        fit(log.assign(**{column: log[column] * 1e-200}), experiment)


def test_cheap_rows_need_one_dose(fit, log, experiment):
    with pytest.raises(ValueError, match="In the cheap sample, column 'dose' varies"):
        fit(log, experiment, cheap=experiment)


@pytest.mark.parametrize("name", ["id", "store_id", "Store ID", "storeId"])
def test_a_numbered_id_is_no_slope_but_may_be_a_categorical(name, fit, log, experiment):
    tables = [table.rename(columns={"site": name}) for table in (log, experiment)]
    with pytest.raises(ValueError, match="looks like an ID by its name"):
        fit(*tables, covariates=[name])
    assert fit(*(table.astype({name: "category"}) for table in tables), covariates=[name]).dof < 60


@pytest.mark.parametrize(
    "values",
    [
        lambda t: np.random.default_rng(0).choice(10**6, len(t), replace=False),
        lambda t: row_numbers(t).astype(float),
        lambda t: np.array(["1st", "2nd", "3rd"])[t.site % 3],
        lambda t: np.array(["0", "1-5", "6+"])[t.site % 3],
        lambda t: t.site.map("2020-01-{:02}".format),
        lambda t: pd.Categorical(t.site.map("0{}134".format)),
        lambda t: pd.Categorical(pd.to_datetime(t.site, unit="D")),
        lambda t: pd.cut(t.age, 4),
        lambda t: pd.Categorical(row_numbers(t) // 2),
    ],
)
def test_lookalikes_are_accepted(values, fit, log, experiment):
    tables = log.assign(paid=values), experiment.assign(paid=values)
    assert fit(*tables, covariates=["paid"]).dof != fit(*tables, covariates=[]).dof


def test_too_many_crossed_levels(fit, log, experiment, monkeypatch):
    monkeypatch.setattr(factors, "MAX_FURTHER_LEVELS", 11)
    tables = [table.assign(day=table.index % 12) for table in (log, experiment)]
    tables = [table.astype({"site": "category", "day": "category"}) for table in tables]
    with pytest.raises(ValueError, match=r"\('day'\) may have 11 in all; got 12"):
        fit(*tables, covariates=["site", "day"])
