"""Tables as people type and export them: the clean table's result, or the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from repairkit import Evidence
from repairkit.tables.reading.coding import read_outcome, read_treatment
from repairkit.tables.reading.frames import FrameReader


def figures(evidence):
    return evidence.observational_coef, evidence.experimental_coef, evidence.experimental_se


def reader(values):
    return FrameReader(pd.DataFrame({"x": values}), "experimental")


def retyped(column, style):
    return [style(value) if row % 3 == 1 else value for row, value in enumerate(column)]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    "style",
    [
        " {} ".format,
        "\ufeff{}\xa0".format,
        str.upper,
        str.title,
        lambda at: at.replace(" ", "  "),
        lambda at: at.replace(" ", "") + "\0",
    ],
)
def test_spacing_and_case_do_not_split_a_label(style, convert, fit, log, experiment):
    tables = [
        t.assign(site=t.site.map("site {}".format), dose=np.where(t.dose, "the drug", "none"))
        for t in (log, experiment)
    ]
    typed = [
        t.assign(**{name: retyped(t[name], style) for name in ("site", "dose", "region")})
        for t in tables
    ]
    typed[1] = typed[1][1:].astype({"region": "category"})
    found = fit(*map(convert, typed), cluster="site", treated="The Drug")
    assert figures(found) == pytest.approx(figures(fit(log, experiment[1:], cluster="site")))


@pytest.mark.parametrize("style", [str, float, "{:.1f}".format, lambda at: b"%d" % at])
def test_type_does_not_split_a_cluster(style, fit, log, experiment):
    typed = experiment.assign(site=pd.Series(retyped(experiment.site, style), dtype=object))
    assert figures(fit(log, typed, cluster="site")) == figures(fit(log, experiment, cluster="site"))


@pytest.mark.parametrize(
    "labels", [["aBx", "AbX", "abx"], ["1.1", "1.10", "01.1"], ["7", "07"], ["1 12", "11 2"]]
)
def test_labels_that_only_look_alike_stay_apart(labels):
    assert reader(labels).read_labels("x").labels == labels


@pytest.mark.parametrize("column", ["region", "site"])
def test_a_blank_label_is_missing(column, fit, log, experiment):
    typed = experiment.assign(**{column: ["", "  ", *experiment[column].map(str)[2:]]})
    with pytest.raises(ValueError, match=f"'{column}' has 2 missing values"):
        fit(log, typed, cluster="site")
    found = fit(log, typed, cluster="site", missing="drop")
    assert figures(found) == pytest.approx(figures(fit(log, experiment[2:], cluster="site")))


@pytest.mark.parametrize(
    "labels",
    [
        [f"{rooms} bed" for rooms in range(1, 5)],
        ["0", "1", "2", "3+"],
        ["<1", "1-5", ">5"],
        ["4G", "5G", "3G"],
        ["$10", "$20"],
        [f"2.{minor}.1" for minor in range(12)],
        [f"0{code}34" for code in range(12)],
        [f"Store {code}" for code in range(12)],
        [f"{age}-{age + 4}" for age in range(20, 80, 5)],
    ],
)
def test_labels_with_digits_are_labels(labels, fit, log, experiment):
    def with_kind(names):
        tables = (t.assign(kind=np.take(names, t.site % len(names))) for t in (log, experiment))
        return figures(fit(*tables, covariates=["kind"]))

    assert with_kind(labels) == pytest.approx(with_kind(list("abcdefghijkl")[: len(labels)]))


def test_a_quantity_with_one_value_label_is_not_taken_for_levels(fit, log, experiment):
    ages = pd.Categorical([age if age < 100 else "100 or more" for age in log.age])
    with pytest.raises(ValueError, match=r"'age' holds numbers, mixed with text \('100 or more'"):
        fit(log.assign(age=ages), experiment)


@pytest.mark.parametrize("words", [("no", "yes"), ("N", "Y"), ("FALSE", "True "), ("0", "1")])
def test_yes_and_no_are_one_and_zero(words, fit, log, experiment):
    log, experiment = (table.assign(y=1 * (table.y > 6)) for table in (log, experiment))
    typed = experiment.assign(y=np.take(words, experiment.y), dose=np.take(words, experiment.dose))
    assert figures(fit(log, typed)) == pytest.approx(figures(fit(log, experiment)))


rng = np.random.default_rng(0)
COLUMNS = {
    "binary": rng.integers(2, size=5000),
    "rating": rng.integers(1, 6, 5000),
    "normal": rng.normal(50, 10, 5000),
    "spend": rng.binomial(1, 0.1, 5000) * rng.lognormal(4, 1, 5000).round(2),
}


@pytest.mark.parametrize("read", [read_outcome, read_treatment])
@pytest.mark.parametrize(
    ("name", "codes"),
    [
        *(("binary", [code]) for code in (-1, 9, 99, -999, 255)),
        ("binary", [7, 9, 9]),
        ("rating", [9, 9, 9]),
        ("rating", [-1, -1, -1]),
        ("rating", [98, 99, -9]),
        ("rating", [99] * 2000),
        ("normal", [999.9]),
        ("normal", [1e6] * 3),
        ("normal", [np.nan, -9999]),
        ("spend", [-999]),
        ("spend", [-1] * 5),
        ("spend", [999999]),
    ],
)
def test_a_code_for_a_missing_value_is_refused_in_any_row(name, codes, read):
    values = np.insert(COLUMNS[name].astype(float), 1, codes)
    with pytest.raises(ValueError, match=f"'x' has .*{np.nanmax(codes):.10g}.* code for a missing"):
        read(reader(values), "x")


@pytest.mark.parametrize(
    "values",
    [
        *COLUMNS.values(),
        rng.pareto(0.7, 5000),
        np.append(COLUMNS["spend"], 250_000),
        COLUMNS["spend"].clip(max=99),
        rng.choice([0, 9.99, 99.99], 5000, p=[0.9, 0.09, 0.01]),
        rng.choice([0, 5, 20, 10_000], 5000, p=[0.9, 0.07, 0.028, 0.002]),
        rng.integers(-1, 2, 5000),
        np.resize([0, 1, 7], 5000),
        rng.choice([5, 6, 7, 8, 9], 5000, p=[0.6, 0.3, 0.06, 0.03, 0.01]),
        rng.integers(0, 100, 5000),
        rng.normal(8, 3, 5000).round(),
        99 * COLUMNS["binary"],
    ],
)
def test_real_outcomes_pass_however_skewed(values):
    np.testing.assert_array_equal(read_outcome(reader(values), "x").values, values)


@pytest.mark.parametrize("arms", [(1, 2), (2, 1), (-1, 1), (0, 100)])
def test_arms_coded_in_two_ways(arms, fit, log, experiment):
    with pytest.raises(ValueError, match=r"'dose' is coded .* but 0 and 1 in the observational"):
        fit(log, experiment.assign(dose=np.take(arms, experiment.dose)))


@pytest.mark.parametrize("change", [lambda y: 100 * y, lambda y: y / 1000, lambda y: 12 * y])
def test_an_outcome_in_two_units(change, fit, log, experiment):
    with pytest.raises(ValueError, match=r"'y' is typically .* one unit in both tables"):
        fit(log, experiment.assign(y=change(experiment.y)))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.y + 1000,
        lambda t: t.y + 500 * t.dose,
        lambda t: 3 * t.y,
        lambda t: t.y * (t.site == 0),
    ],
)
def test_an_outcome_may_differ_for_real_reasons(change, fit, log, experiment):
    found = fit(log.assign(y=change), experiment, covariates=[])
    assert found.experimental_coef == fit(log, experiment, covariates=[]).experimental_coef


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]", object])
def test_a_null_does_not_round_large_integers(dtype, fit, log, experiment):
    ages = pd.Series([None, *(2**60 + experiment.age[1:]).tolist()], dtype=dtype)
    for convert in (pd.DataFrame, pl.from_pandas, pa.table):
        tables = log.assign(age=2**60 + log.age), experiment.assign(age=ages)
        found = fit(*map(convert, tables), missing="drop")
        assert figures(found) == pytest.approx(figures(fit(log, experiment[1:])))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_a_text_column_of_nulls_is_missing(convert, fit, log, experiment):
    blank = experiment.assign(region=pd.Series(None, experiment.index, "string"))
    with pytest.raises(ValueError, match="'region' has 80 missing values"):
        fit(log, convert(blank))


@pytest.mark.parametrize(("start", "dtype"), [(2**55, "float64"), (2**25, "float32")])
def test_clusters_that_were_rounded_together_are_refused(start, dtype, fit, log, experiment):
    with pytest.raises(ValueError, match="'site' holds labels as floats above"):
        fit(log.assign(site=(start + 2 * log.site).astype(dtype)), experiment, cluster="site")


@pytest.mark.parametrize("channel", ["observational", "cheap", "diagnostic"])
def test_raw_channels_may_not_have_an_intercept(channel):
    rng = np.random.default_rng(0)

    def channels(intercept):
        x = rng.integers(2, size=400)
        y = {
            name: 2 * x + rng.exponential(size=400) - 1 for name in ("observational", "diagnostic")
        }
        y["cheap"] = rng.standard_normal(400)
        y[channel] += intercept
        return (x, y["observational"]), y["cheap"], (x, y["diagnostic"])

    assert Evidence.from_arrays(*channels(0)).experimental_coef == pytest.approx(2, abs=0.25)
    with pytest.raises(ValueError, match=f"{channel}.* have an intercept .*from_frames"):
        Evidence.from_arrays(*channels(3))


@pytest.mark.parametrize("dtype", [str, "category", float])
@pytest.mark.parametrize("levels", [2, 3, 8])
@pytest.mark.parametrize("side", [0, 1])
def test_codes_may_have_another_type_in_each_table(side, levels, dtype, fit, log, experiment):
    tables = [table.assign(code=table.site % levels) for table in (log, experiment)]
    clean = fit(*tables, covariates=["code"])
    tables[side] = tables[side].astype({"code": dtype})
    assert figures(fit(*tables, covariates=["code"])) == pytest.approx(figures(clean))


def test_yes_in_one_table_is_true_in_the_other(fit, log, experiment):
    log, experiment = (table.assign(old=table.age > 50) for table in (log, experiment))
    typed = experiment.assign(old=np.where(experiment.old, "Yes", "No"))
    found, clean = (fit(log, table, covariates=["old"]) for table in (typed, experiment))
    assert figures(found) == pytest.approx(figures(clean))


@pytest.mark.parametrize(("treated", "effect"), [("aBx", -3), ("AbX", 3)])
def test_arms_that_only_their_case_tells_apart(treated, effect):
    table = pd.DataFrame({"t": ["aBx", "AbX"] * 4, "y": [0, 3, 1, 4, 2, 5, 4, 7]})
    evidence = Evidence.from_frames(table, table, treatment="t", outcome="y", treated=treated)
    assert evidence.experimental_coef == pytest.approx(effect)


def test_two_such_codes_leave_the_other_labels_matched_between_tables():
    some, more = (reader(["North", "qRs", *rest]).read("x") for rest in ([], ["aBx", "AbX"]))
    assert more.keys == [*some.keys, "aBx", "AbX"]
