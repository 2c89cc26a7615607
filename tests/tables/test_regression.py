"""The blocked regression against statsmodels, and against matrices written out in full."""

import tracemalloc
from types import SimpleNamespace

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from causaldata import cps_mixtape, nsw_mixtape
from scipy import stats

from repairkit import Evidence
from repairkit.tables.reading import Roles, read_sample
from repairkit.tables.regression import fit_regression, jackknife, least_squares, matrix
from repairkit.tables.standardising.common_effect import plain_specification

BACKGROUND = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
COVARIATE_SETS = [
    [],
    ["x"],
    ["x", "crossed"],
    ["x", "nested"],
    ["rare"],
    ["x", "crossed", "small", "nested"],
    ["x", "crossed", "copy_of_crossed", "local"],
]


def regress(table, covariates=(), cluster=None, weights=None):
    """Return the regression with one effect for all rows."""
    roles = Roles(
        treatment="dose",
        outcome="y",
        covariates=tuple(covariates),
        cluster=cluster,
        weights=weights,
    )
    fit = fit_regression(plain_specification(read_sample(table, "test", roles)))
    return SimpleNamespace(**vars(fit), coef=fit.coefs[0], se=np.linalg.norm(fit.scores[0]))


def awkward_table(seed, rows=150):
    rng = np.random.default_rng(seed)
    site = rng.choice(24, rows, p=rng.dirichlet(np.full(24, 0.8)))
    table = pd.DataFrame({"site": site, "x": rng.standard_normal(rows)})
    table["dose"] = (rng.random(rows) < 0.3) if seed % 2 else rng.exponential(size=rows)
    table["y"] = table.dose + table.x + np.sin(site) + rng.standard_t(4, rows)
    table["w"] = rng.lognormal(size=rows)
    table["local"] = table.x * (site == site[0])
    levels = {
        "crossed": rng.integers(25, size=rows),
        "small": rng.integers(3, size=rows),
        "nested": site,
        "rare": np.minimum(rng.geometric(0.05, rows), 60),
    }
    table = table.assign(**{name: pd.Categorical(codes) for name, codes in levels.items()})
    return table.assign(copy_of_crossed=table.crossed)


def full_matrix(table, covariates):
    return pd.get_dummies(table[["dose", *covariates]]).assign(one=1).to_numpy(float)


def refit_without_each(table, covariates, units, weights=None):
    roots = np.sqrt(table[weights].to_numpy()) if weights else np.ones(len(table))
    x, y = full_matrix(table, covariates) * roots[:, None], table.y.to_numpy() * roots
    coef = np.linalg.lstsq(x, y)[0][0]
    others = [np.linalg.lstsq(x[units != at], y[units != at])[0][0] for at in np.unique(units)]
    return coef, np.array(others) - coef


def satterthwaite(table, covariates, units):
    """The jackknife variance is a quadratic form in the outcomes; match its first two moments."""
    x = full_matrix(table, covariates)
    whole, changes = np.linalg.pinv(x, rcond=1e-10)[0], []
    for unit in np.unique(units):
        changes.append(np.linalg.pinv(x * (units != unit)[:, None], rcond=1e-10)[0] - whole)
    form = np.array(changes) @ np.array(changes).T
    return np.trace(form) ** 2 / np.sum(form**2)


@pytest.mark.parametrize("covariates", [[], BACKGROUND])
def test_lalonde_matches_statsmodels(covariates):
    trial, survey = nsw_mixtape.load_pandas().data, cps_mixtape.load_pandas().data
    log = pd.concat([trial[trial.treat == 1], survey])
    evidence = Evidence.from_frames(
        log, trial, treatment="treat", outcome="re78", covariates=covariates
    )
    for side, table in (("observational", log), ("experimental", trial)):
        x = sm.add_constant(table[["treat", *covariates]].astype(float))
        theirs = sm.OLS(table.re78.astype(float), x).fit(cov_type="HC3")
        expected = pytest.approx((theirs.params["treat"], theirs.bse["treat"]), rel=1e-10)
        ours = regress(table.assign(dose=table.treat, y=table.re78), covariates)
        assert (ours.coef, ours.se) == expected
        if not covariates:
            assert (getattr(evidence, f"{side}_coef"), getattr(evidence, f"{side}_se")) == expected


@pytest.mark.parametrize("covariates", COVARIATE_SETS, ids=str)
@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize("seed", [0, 1])
def test_errors_and_dof_match_refitting(seed, cluster, covariates, monkeypatch):
    monkeypatch.setattr(least_squares, "_BLOCK_CELLS", 150 if seed else 10**5)
    table = awkward_table(seed)
    units = table.site.to_numpy() if cluster else np.arange(len(table))
    coef, changes = refit_without_each(table, covariates, units)
    factor = 1 - 1 / len(changes) if cluster else 1
    ours = regress(table, covariates, cluster)
    assert ours.coef == pytest.approx(coef, rel=1e-10)
    assert ours.se == pytest.approx(np.sqrt(factor * changes @ changes), rel=1e-8)
    assert ours.dof == pytest.approx(satterthwaite(table, covariates, units), rel=1e-6)
    assert ours.residual_dof == len(table) - np.linalg.matrix_rank(full_matrix(table, covariates))


@pytest.mark.parametrize("covariates", COVARIATE_SETS[1::2], ids=str)
@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize("block_cells", [50, 10**5])
def test_weighted_errors_match_refitting(block_cells, cluster, covariates, monkeypatch):
    monkeypatch.setattr(least_squares, "_BLOCK_CELLS", block_cells)
    monkeypatch.setattr(matrix, "_DENSE_LEVELS", 2)
    table = awkward_table(1, rows=400 if cluster else 100)
    table["site"] = np.where(table.site < 18, table.site // 6, table.site)
    units = table.site.to_numpy() if cluster else np.arange(len(table))
    coef, changes = refit_without_each(table, covariates, units, "w")
    factor = 1 - 1 / len(changes) if cluster else 1
    ours = regress(table, covariates, cluster, "w")
    assert ours.coef == pytest.approx(coef, rel=1e-10)
    assert ours.se == pytest.approx(np.sqrt(factor * changes @ changes), rel=1e-7)


def test_weighted_dof_is_near_that_of_equally_noisy_rows():
    table = awkward_table(1)
    roots, x = np.sqrt(table.w.to_numpy()), full_matrix(table, ["x"])
    kept = [roots * (np.arange(len(x)) != row) for row in range(-1, len(x))]
    whole, *others = (np.linalg.pinv(x * at[:, None])[0] * at for at in kept)
    form = (others - whole) @ (others - whole).T
    exact = np.trace(form) ** 2 / np.sum(form**2)
    assert exact < 0.6 * regress(table, ["x"]).dof
    assert regress(table, ["x"], weights="w").dof == pytest.approx(exact, rel=0.35)


@pytest.mark.parametrize("covariates", [["x"], ["x", "crossed"], ["x", "nested"]], ids=str)
def test_very_many_clusters_are_close_to_the_exact_jackknife(covariates, monkeypatch):
    rng, rows = np.random.default_rng(0), 40_000
    site = np.where(
        rng.random(rows) < 0.1, rng.integers(5, size=rows), rng.integers(6000, size=rows)
    )
    table = pd.DataFrame({"site": site, "dose": site % 3 == 0, "x": rng.standard_normal(rows)})
    table["y"] = rng.standard_normal(6000)[site] + rng.standard_normal(rows)
    table["crossed"] = pd.Categorical(rng.integers(20, size=rows))
    table["nested"] = pd.Categorical(site // 6)
    quick = regress(table, covariates, "site")
    monkeypatch.setattr(jackknife, "_LIGHT_LEVERAGE", 0)
    exact = regress(table, covariates, "site")
    assert (quick.se, quick.dof) == pytest.approx((exact.se, exact.dof), rel=1e-3)


@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize("covariates", COVARIATE_SETS[:4], ids=str)
def test_large_sample_dof_is_a_close_lower_bound(covariates, cluster, monkeypatch):
    table = awkward_table(1, rows=2000)
    exact = regress(table, covariates, cluster).dof
    monkeypatch.setattr(jackknife, "EXACT_UNITS", 0)
    assert 0.85 * exact < regress(table, covariates, cluster).dof <= exact * (1 + 1e-9)


def test_few_treated_in_a_large_sample_keep_few_dof():
    rows = np.arange(20_000)
    table = pd.DataFrame({"dose": rows < 5, "y": np.sin(rows)})
    assert regress(table).dof == pytest.approx(4, rel=1e-2)


def test_a_raw_cubic_in_years_keeps_its_digits():
    rng = np.random.default_rng(0)
    year = rng.integers(2000, 2021, 60).astype(float)
    table = pd.DataFrame({"a": year, "b": year**2, "c": year**3, "dose": year + rng.random(60) * 9})
    table["y"] = table.dose + (year - 2010) ** 3 / 100 + rng.standard_normal(60)
    with mpmath.workdps(60):
        x = mpmath.matrix(full_matrix(table, ["a", "b", "c"]).tolist())
        exact = mpmath.lu_solve(x.T * x, x.T * mpmath.matrix(table.y.tolist()))[0]
    assert regress(table, ["a", "b", "c"]).coef == pytest.approx(float(exact), rel=1e-8)


def test_variances_are_in_units_of_the_coefficient(fit, log, experiment, cheap):
    unit = smf.ols("dose ~ age", log).fit().scale
    pool = smf.ols("y ~ dose * age", experiment).fit(), smf.ols("y ~ age", cheap).fit()
    evidence, without = (fit(log, experiment, cheap=at, covariates="age") for at in (cheap, None))
    tau = smf.ols("y ~ dose * age", log).fit().scale / unit
    assert evidence.observational_variance == pytest.approx(tau)
    pooled = sum(part.ssr for part in pool) / sum(part.df_resid for part in pool)
    assert evidence.experimental_variance == pytest.approx(pooled / unit)
    assert (evidence.n, without.n) == (len(cheap), 0)
    for name in ("experimental_coef", "experimental_se", "dof"):
        assert getattr(evidence, name) == pytest.approx(getattr(without, name))


@pytest.mark.parametrize("kind", ["heavy tails", "clusters", "pairs", "rare dose"])
def test_the_gap_se_is_the_spread_of_the_gap(kind):
    rng = np.random.default_rng(0)

    group = np.arange(1000) // (2 if kind == "pairs" else 5)
    labels = pd.Categorical(group)

    def table(scale):
        noise = rng.laplace(size=1000) if kind == "heavy tails" else rng.standard_normal(1000)
        noise += 2 * rng.standard_normal(500)[group] * (kind == "clusters")
        dose = rng.random(1000) < (0.05 if kind == "rare dose" else 0.5)
        return pd.DataFrame({"dose": dose, "y": scale * noise, "group": labels})

    options = {"clusters": {"cluster": "group"}, "pairs": {"covariates": "group"}}.get(kind, {})
    draws = [
        Evidence.from_frames(table(1), table(1.5), treatment="dose", outcome="y", **options)
        for _ in range(250)
    ]
    claimed = np.mean([evidence.variance_gap_se**2 for evidence in draws]) ** 0.5
    assert claimed == pytest.approx(np.std([draw.variance_gap for draw in draws]), rel=0.13)


@pytest.mark.parametrize("options", [{}, {"covariates": ["zone"]}, {"cluster": "zone"}], ids=str)
def test_extra_memory_is_under_the_size_of_the_data(options):
    rng, names = np.random.default_rng(0), ["dose", "y", *"abcdefghij"]
    table = pd.DataFrame({name: rng.standard_normal(200_000) for name in names})
    table["zone"] = pd.Categorical(rng.integers(1000, size=len(table)))
    tracemalloc.start()
    regress(table, [*names[2:], *options.get("covariates", [])], options.get("cluster"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.memory_usage().sum() / 2


@pytest.mark.parametrize("covariates", COVARIATE_SETS, ids=str)
def test_clusters_larger_than_a_block_match_refitting(covariates, monkeypatch):
    monkeypatch.setattr(least_squares, "_BLOCK_CELLS", 50)
    table = awkward_table(0, rows=600)
    table["site"] = np.where(table.site < 18, table.site // 6, table.site)
    coef, changes = refit_without_each(table, covariates, table.site.to_numpy())
    ours = regress(table, covariates, "site")
    assert ours.coef == pytest.approx(coef, rel=1e-10)
    assert ours.se**2 == pytest.approx((1 - 1 / len(changes)) * changes @ changes, rel=1e-8)
    assert ours.dof == pytest.approx(satterthwaite(table, covariates, table.site.to_numpy()), 1e-6)


def test_a_huge_cluster_is_never_held_with_a_column_for_each_level():
    rng, rows = np.random.default_rng(0), 200_000
    table = pd.DataFrame({"dose": rng.random(rows), "y": rng.random(rows)})
    table["site"] = np.minimum(rng.integers(50, size=rows), 4)
    table["shop"], table["day"] = (pd.Categorical(rng.integers(n, size=rows)) for n in (500, 150))
    tracemalloc.start()
    regress(table, ["shop", "day"], "site")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * 150 * 8 / 4


@pytest.mark.parametrize("cluster", [None, "site"])
def test_skewness_is_that_of_a_difference_in_means(cluster):
    units = np.repeat(np.arange(100), 3 if cluster else 1)
    y = np.random.default_rng(0).exponential(size=100)
    table = pd.DataFrame({"site": units, "dose": units < 5, "y": y[units]})
    shape = stats.skew(np.append(y[:5] - y[:5].mean(), y[5:] - y[5:].mean()))
    expected = shape * (5**-2 - 95**-2) / (1 / 5 + 1 / 95) ** 1.5
    assert regress(table, cluster=cluster).skewness == pytest.approx(expected)


@pytest.mark.parametrize(("treated", "is_lowered"), [(5, True), (50, False)])
def test_skew_costs_degrees_of_freedom_only_where_few_units_carry_it(treated, is_lowered):
    y = np.random.default_rng(0).exponential(size=100)
    table = pd.DataFrame({"dose": np.arange(100) < treated, "y": y})
    evidence = Evidence.from_frames(table, table, treatment="dose", outcome="y")
    assert 2 <= evidence.dof <= regress(table).dof
    assert (evidence.dof < regress(table).dof) == is_lowered


@pytest.mark.parametrize(
    "age",
    [lambda t: t.age + 2**62, lambda t: t.age.astype("uint64") + 2**63, lambda t: t.age - 2**62],
)
def test_integers_that_a_float_would_round_keep_their_slope(age, experiment):
    plain, shifted = (regress(t, ["age"]) for t in (experiment, experiment.assign(age=age)))
    assert (shifted.coef, shifted.se) == pytest.approx((plain.coef, plain.se), rel=1e-10)


def test_a_computed_constant_is_ignored(experiment):
    experiment["total"] = (experiment.age / 10 + 0.3) - experiment.age / 10
    assert experiment.total.nunique() > 1
    assert regress(experiment, ["total"]).se == pytest.approx(regress(experiment).se, rel=1e-10)


@pytest.mark.parametrize(("degree", "step"), [(3, 1), (3, 0.25), (4, 1)])
def test_no_power_of_the_year_is_dropped(degree, step):
    rng, names = np.random.default_rng(0), list("abcd"[:degree])
    z = step * rng.integers(-2, 3, 500)
    table = pd.DataFrame(
        {"dose": rng.random(500) + z**degree, "y": rng.random(500) + 9 * z**degree}
    )
    centred, raw = (
        regress(table.assign(**{name: at ** (1 + p) for p, name in enumerate(names)}), names)
        for at in (z, z + 2021)
    )
    assert raw.residual_dof == 500 - degree - 2
    assert (raw.coef, raw.se) == pytest.approx((centred.coef, centred.se), abs=0.01 * centred.se)


@pytest.mark.parametrize("stored_as", ["float32", "float64"])
def test_rounding_in_float32_is_not_variation(stored_as):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(650, 2, (3, 300)).astype("float32")
    table = pd.DataFrame({"a": a, "b": b, "mean": (a + b) / 2, "noise": noise}).astype(stored_as)
    table = table.assign(dose=rng.random(300), y=rng.random(300))
    assert regress(table, ["a", "b", "mean"]).se == pytest.approx(regress(table, ["a", "b"]).se)
    with pytest.raises(ValueError, match="'dose' is explained by"):
        regress(table.assign(dose=table["mean"]), ["a", "b"])
    with pytest.raises(ValueError, match="'y' is fitted exactly"):
        regress(table.assign(y=table["mean"]), ["a", "b"])
    # Variation of a hundred spacings is real.
    faint = table.assign(dose=(table["mean"] + (noise - 650) / 300).astype("float32"))
    assert regress(faint, ["a", "b"]).se > 0
