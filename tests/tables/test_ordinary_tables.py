"""Tables that differ only in form give the result of a clean one."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from repairkit import Bounds, RepairPipeline
from repairkit.tables.reading.frames import FrameReader

FIELDS = [
    *("observational_coef", "observational_se", "observational_variance", "observational_dof"),
    *("experimental_coef", "experimental_se", "experimental_variance", "dof", "variance_gap_se"),
]
MORE = {"covariates": ["age", "region", "extra"]}
TREATED = {"treated": "drug"}


def figures(evidence):
    return [getattr(evidence, name) for name in FIELDS]


def labelled(table):
    return table.assign(dose=np.where(table.dose, "drug", "placebo"))


def to_polars(table, **dtypes):
    return pl.DataFrame(table.to_dict("list")).cast(dtypes)


def with_inferred_sites(table):
    return table.assign(site=pd.array(table.site.tolist()))


def decimals(table):
    return table.assign(y=[Decimal(f"{y:.6f}") for y in table.y])


def with_unused_levels(table):
    return table.assign(
        region=pd.Categorical(table.region, ["moon", *set(table.region), "mars"]),
        dose=pd.Categorical(labelled(table).dose, ["withdrawn", "placebo", "drug"]),
    )


FORMS = {
    "nullable": (lambda t: t.convert_dtypes(), {}),
    "arrow": (lambda t: t.convert_dtypes(dtype_backend="pyarrow"), {}),
    "arrow dictionary": (
        lambda t: t.astype({"region": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}),
        {},
    ),
    "arrow decimal": (lambda t: decimals(t).astype({"y": pd.ArrowDtype(pa.decimal128(12, 6))}), {}),
    "narrow": (lambda t: t.astype({"dose": "uint8", "age": "int8", "y": "float32"}), {}),
    "half precision": (lambda t: t.astype({"dose": "float16", "age": "float16"}), {}),
    "sparse": (lambda t: t.astype({"dose": pd.SparseDtype(int, 0)}), {}),
    "objects": (lambda t: t.astype(object), {}),
    "decimals": (decimals, {}),
    "boolean": (lambda t: t.astype({"dose": bool}), {}),
    "nullable boolean": (lambda t: t.astype({"dose": "boolean"}), {}),
    "boolean objects": (lambda t: t.astype({"dose": bool}).astype(object), {}),
    "inverted boolean": (lambda t: t.assign(dose=t.dose == 0), {"treated": False}),
    "categorical numbers": (lambda t: t.astype({"dose": "category", "y": "category"}), {}),
    "treated label first": (lambda t: labelled(t).sort_values("dose"), TREATED),
    "treated label last": (lambda t: labelled(t).sort_values("dose", ascending=False), TREATED),
    "numbered arms": (lambda t: t.assign(dose=7 - 4 * t.dose), {"treated": 3}),
    "digits as arms": (lambda t: t.astype({"dose": str}), {"treated": "1"}),
    "unused levels": (with_unused_levels, TREATED),
    "coded levels": (
        lambda t: t.assign(region=pd.Categorical(t.region.factorize(sort=True)[0])),
        {},
    ),
    "shuffled": (lambda t: t.sample(frac=1, random_state=0), {}),
    "duplicated index": (lambda t: t.set_axis([0] * len(t)), {}),
    "unused duplicate names": (lambda t: t.join(pd.DataFrame(np.nan, t.index, ["z", "z"])), {}),
    "duplicated covariate": (lambda t: t.assign(extra=t.age * 0.1 + 3), MORE),
    "duplicated categorical": (lambda t: t.assign(extra=t.region.str.upper()), MORE),
    "dummy of a level": (lambda t: t.assign(extra=(t.region == "east") * 0.1), MORE),
    "constant covariate": (lambda t: t.assign(extra=0.1), MORE),
    "constant label": (lambda t: t.assign(extra="all"), MORE),
    "covariate named twice": (lambda t: t, {"covariates": pd.Index(["age", "region", "age"])}),
    "outcome near 1e9": (lambda t: t.assign(y=t.y + 1e9), {}),
    "all far from 0": (lambda t: t.assign(age=t.age + 10**12, dose=t.dose + 1e9), {}),
    "tiny covariate": (lambda t: t.assign(age=t.age * 1e-30), {}),
    "arrow table": (pa.table, {}),
    "arrow table in chunks": (lambda t: pa.concat_tables([pa.table(t[:9]), pa.table(t[9:])]), {}),
    "arrow table of dictionaries": (lambda t: pa.table(with_unused_levels(t)), TREATED),
    "arrow table of decimals": (lambda t: pa.table(decimals(t)), {}),
    "polars": (to_polars, {}),
    "polars narrow": (lambda t: to_polars(t, dose=pl.Boolean, age=pl.Int8, y=pl.Float32), {}),
    "polars decimal": (lambda t: to_polars(decimals(t)), {}),
    "polars categorical": (
        lambda t: to_polars(
            labelled(t), region=pl.Categorical, dose=pl.Enum(["x", "drug", "placebo"])
        ),
        TREATED,
    ),
}


@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize("form", FORMS)
def test_form_changes_nothing(form, cluster, fit, log, experiment, cheap):
    change, options = FORMS[form]
    clean = fit(log, experiment, cheap=cheap, cluster=cluster)
    found = fit(change(log), change(experiment), cheap=change(cheap), cluster=cluster, **options)
    assert figures(found) == pytest.approx(figures(clean), rel=1e-8)
    assert found.notes == clean.notes


@pytest.mark.parametrize(
    "names",
    [["the dose", "age (y)", "a:b", "C(x)", "y ~ 1"], range(5), [("a", n) for n in "bcdef"]],
)
def test_any_column_names(names, fit, log, experiment):
    dose, age, region, site, y = names = list(names)
    tables = [table.set_axis(pd.Index(names), axis=1) for table in (log, experiment)]
    found = fit(*tables, treatment=dose, outcome=y, covariates=[age, region], cluster=site)
    assert figures(found) == figures(fit(log, experiment, cluster="site"))


def test_one_covariate_needs_no_list(fit, log, experiment):
    alone, listed = (fit(log, experiment, covariates=given) for given in ("age", ["age"]))
    assert figures(alone) == figures(listed)


@pytest.mark.parametrize("convert", [with_inferred_sites, to_polars, pa.table])
@pytest.mark.parametrize(
    "relabel", [lambda at: 2**62 + at, "site {}".format, lambda at: pd.Timestamp(2020, 1, at + 1)]
)
def test_clusters_may_have_any_labels(relabel, convert, fit, log, experiment):
    tables = [
        table.assign(site=table.site.map(relabel).astype(object)) for table in (log, experiment)
    ]
    tables[1].loc[0, "site"] = None
    found = fit(*map(convert, tables), cluster="site", missing="drop")
    assert figures(found) == pytest.approx(figures(fit(log, experiment[1:], cluster="site")))


def test_a_level_with_one_row_leaves_the_coefficient_and_its_error_alone(fit, log, experiment):
    lone = experiment[:1].assign(region="island", y=1000.0)
    found, clean = fit(log, pd.concat([experiment, lone])), fit(log, experiment)
    assert figures(found) == pytest.approx(figures(clean), rel=1e-2)
    assert found.experimental_se == pytest.approx(clean.experimental_se, rel=1e-9)


@pytest.mark.parametrize(
    "convert", [lambda t: t, lambda t: t.astype({"age": "Int8", "y": "Float64"}), pl.from_pandas]
)
def test_dropped_rows_are_reported_and_frames_unchanged(convert, fit, log, experiment):
    clean = fit(log, experiment[4:])
    broken = experiment.astype({"age": float})
    broken.loc[[0, 1], "age"], broken.loc[[1, 2], "y"] = np.nan, np.inf
    broken.loc[3, "region"] = None
    given, copy = convert(broken), convert(broken.copy(deep=True))
    found = fit(log, given, missing="drop")
    assert figures(found) == pytest.approx(figures(clean))
    assert given.equals(copy)
    assert (
        "Dropped 4 of 80 rows from the experimental sample: column 'y' has 2 infinite values; "
        "column 'age' has 2 missing values; column 'region' has 1 missing value."
    ) in RepairPipeline().fit(found).assess().notes


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_numbers_are_read_without_a_copy(convert):
    reader = FrameReader(convert({"x": np.linspace(0, 1, 50)}), "observational")
    assert np.shares_memory(reader.read("x").values, reader.read("x").values)


def test_the_users_arrays_are_not_written_to(fit, log, experiment):
    before = log.copy(deep=True)
    fit(log, experiment, cluster="site")
    pd.testing.assert_frame_equal(log, before)
    log.loc[0, "y"] = 0.0


def test_rescaling_the_columns_rescales_the_evidence(fit, log, experiment):
    clean = fit(log, experiment)
    scaled = fit(*(t.assign(y=-3e20 * t.y, dose=1e-3 * t.dose) for t in (log, experiment)))
    assert scaled.experimental_coef == pytest.approx(-3e23 * clean.experimental_coef)
    assert scaled.variance_gap_se == pytest.approx(9e46 * clean.variance_gap_se)
    assert (scaled.m, scaled.k, scaled.dof) == pytest.approx((clean.m, clean.k, clean.dof))


def test_what_the_data_cannot_settle_is_noted(fit, log, experiment, cheap):
    (note,) = fit(
        log.assign(dose=log.dose + 10), experiment.assign(dose=2 * experiment.dose + 10)
    ).notes
    assert "from 10 to 11 in the observational sample and from 10 to 12" in note
    (note,) = fit(
        log, experiment, treatment="site", cheap=cheap.assign(site=0, y=9 * cheap.y)
    ).notes
    assert "times the noise variance of the experiment" in note
    (note,) = fit(log, experiment.assign(site=experiment.site * 1000), treatment="site").notes
    assert "only if its unit is the same" in note
    binary = [table.assign(y=table.y > 6) for table in (log, experiment)]
    (note,) = fit(*binary, bounds=Bounds(contamination=0)).notes
    assert "identity is unlikely to hold" in note


def test_declarations_reach_the_evidence(fit, log, experiment, cheap):
    bounds = Bounds(contamination=1)
    evidence = fit(log, experiment, bounds=bounds, reference=3, adaptive=True, cheap=cheap[:0])
    assert (evidence.bounds, evidence.reference, evidence.adaptive) == (bounds, 3, True)
    assert fit(log, experiment, cheap=cheap.drop(columns="dose")).n == len(cheap)


def test_polars_is_optional_and_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
from repairkit import Evidence
assert "polars" not in sys.modules
import polars as pl
table = pl.DataFrame({"t": ["a", "b"] * 6, "g": list("ppqqqrrrrpq") + [None], "y": range(12)})
Evidence.from_frames(
    table, table, treatment="t", treated="b", outcome="y", covariates=["g"], missing="drop"
)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
