"""Each design against Lin's regression written out in full, and against its true effect."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from statsmodels.sandbox.regression.gmm import IV2SLS

from benchmarks import designs
from repairkit import Bounds, Evidence, RepairPipeline, VectorEvidence, assess_repair
from repairkit.tables.standardising import fitting

EFFECTS = np.array([0.5, 2.5, 1.0])


def people(seed, rows, chances=(0.5, 0.5, 0.5), mix=(1, 1, 1), shift=0.0):
    """Three groups with their own outcomes and effects. The effect also grows with x."""
    rng = np.random.default_rng(seed)
    code = rng.choice(3, rows, p=np.divide(mix, sum(mix)))
    x, chance = rng.standard_normal(rows) + shift, np.take(chances, code)
    t = rng.random(rows) < chance
    y = np.take([0, 3, 0], code) + x + (EFFECTS[code] + x) * t + rng.standard_normal(rows)
    table = {"t": t, "y": y, "x": x, "code": code, "group": np.take(list("abc"), code)}
    site, w = rng.integers(40, size=rows), rng.uniform(0.5, 4, rows)
    return pd.DataFrame(table | {"chance": chance, "site": site, "w": w})


def fit(log, experiment, **options):
    options = {"treatment": "t", "outcome": "y", "covariates": ["group", "x"]} | options
    return Evidence.from_frames(log, experiment, **options, reference=0 if log is None else None)


def lin(table, population, weights=1.0, masses=1.0, outcome="y", dose="t"):
    """Return Lin's estimate, its change without each row, and each member's part in the mean."""

    def columns(rows):
        return np.column_stack([rows.group == "b", rows.group == "c", rows.x])

    masses = np.broadcast_to(masses, len(population))
    centre = np.average(columns(population), axis=0, weights=masses)
    x, t = columns(table) - centre, table[dose].to_numpy(float)[:, None]
    roots = np.sqrt(np.broadcast_to(weights, len(table)))
    model = sm.OLS(table[outcome] * roots, np.hstack([t, t * x, x, t**0]) * roots[:, None]).fit()
    coefs = model.params.to_numpy()
    parts = (columns(population) - centre) @ coefs[1:4] * masses / (masses.sum() - masses)
    inverse = np.linalg.pinv(model.model.exog)
    leverage = np.einsum("ij,ji->i", model.model.exog, inverse)
    return coefs[0], inverse[0] * model.resid.to_numpy() / (1 - leverage), parts


def estimate(evidence):
    return evidence.experimental_coef, evidence.experimental_se


def is_near(evidence, truth):
    return abs(evidence.experimental_coef - truth) < 3.5 * evidence.experimental_se


@pytest.mark.parametrize("kind", ["group", "code", "float code", "strata"])
def test_both_tables_get_lins_regression_on_the_experiments_population(kind):
    log = people(0, 900, chances=(0.8, 0.3, 0.5), mix=(4, 1, 1), shift=0.2)
    experiment = people(1, 400, chances=(0.5, 0.2, 0.6), mix=(1, 2, 1), shift=0.3)
    tables = [table.assign(**{"float code": table.code * 1.0}) for table in (log, experiment)]
    options = {"covariates": "x", "strata": "group"} if kind == "strata" else {}
    evidence = fit(*tables, **options or {"covariates": [kind, "x"]})
    coef, changes, parts = lin(experiment, experiment)
    assert estimate(evidence) == pytest.approx((coef, np.linalg.norm(changes + parts)), rel=1e-9)
    coef, changes, parts = lin(log, experiment)
    assert evidence.observational_coef == pytest.approx(coef, rel=1e-9)
    assert evidence.observational_se**2 == pytest.approx(changes @ changes + parts @ parts)
    assert (evidence.study.population, evidence.study.comparable) == (
        "the experiment's population",
        True,
    )


def test_a_dose_gets_its_average_slope():
    table = people(0, 400)
    dose = np.random.default_rng(1).standard_normal(400) * (1 + table.code)
    table = table.assign(t=dose, y=table.y + (EFFECTS[table.code] + table.x) * (dose - table.t))
    coef, changes, parts = lin(table, table)
    assert estimate(fit(None, table)) == pytest.approx((coef, np.linalg.norm(changes + parts)))


def test_weights_and_propensities_match_weighted_least_squares():
    table = people(0, 600, chances=(0.5, 0.3, 0.7))
    weights = table.w / np.where(table.t, table.chance, 1 - table.chance)
    coef, changes, parts = lin(table, table, weights.to_numpy(), table.w.to_numpy())
    evidence = fit(None, table, weights="w", propensity="chance")
    assert estimate(evidence) == pytest.approx((coef, np.linalg.norm(changes + parts)), rel=1e-9)
    plain = sm.WLS(table.y, sm.add_constant(table.t * 1.0), weights).fit(cov_type="HC3")
    evidence = fit(None, table, weights="w", propensity="chance", covariates=[])
    assert estimate(evidence) == pytest.approx((plain.params["t"], plain.bse["t"]), rel=1e-9)


@pytest.mark.parametrize("design", ["propensity", "weights", "many arms"])
def test_many_small_levels_do_not_undo_the_weighting(design):
    rng, rows = np.random.default_rng(0), 6000
    x, shop = rng.normal(size=rows), pd.Categorical(np.arange(rows) // 8)
    chance = np.full(rows, 0.4) if design == "weights" else 0.8 / (1 + np.exp(-x))
    t = (rng.random((rows, 1)) < np.column_stack([chance, chance + 0.1])).sum(axis=1)
    y = x + (1 + x) * (t == 2) + rng.normal(size=rows)
    table = pd.DataFrame({"t": t == 2, "y": y, "shop": shop, "p": chance, "w": np.exp(x / 2)})
    if design == "many arms":
        options = {"control": 0, "covariates": "shop", "propensity": {2: "p", 1: 0.1}}
        table["t"] = t
        found = VectorEvidence.from_frames(table, table, treatment="t", outcome="y", **options)
        assert found.experimental_coef[1] == pytest.approx(1, abs=0.1)
    else:
        found = fit(None, table, covariates="shop", **{design: design[0]})
        # Weights of exp(x/2) move the mean of x to 1/2.
        assert found.experimental_coef == pytest.approx(1 + (design == "weights") / 2, abs=0.1)


def test_weights_that_follow_the_arm_are_not_adjusted_for():
    table = people(0, 600).assign(shop=lambda rows: pd.Categorical(rows.site % 20))
    plain = fit(None, table, covariates="shop")
    weighted = fit(None, table.assign(w=1 + table.t), covariates="shop", weights="w")
    assert weighted.experimental_coef == pytest.approx(plain.experimental_coef, abs=0.05)


def test_a_few_clusters_reach_a_population_along_what_varies_within_them():
    table = people(0, 1500).assign(site=lambda rows: 2 * (rows.site % 12) + rows.t)
    population = people(1, 800, mix=(1, 3, 1), shift=0.3)
    evidence = fit(None, table, cluster="site", population=population)
    assert evidence.experimental_coef == pytest.approx(lin(table, population)[0], abs=0.02)


def test_a_row_of_weight_two_is_two_rows_and_of_weight_zero_is_none():
    table = people(0, 400).assign(w=np.arange(400) % 3)
    repeated = fit(None, table.loc[table.index.repeat(table.w)])
    assert fit(None, table, weights="w").experimental_coef == pytest.approx(
        repeated.experimental_coef
    )
    assert estimate(fit(None, table, weights="w")) == estimate(
        fit(None, table[table.w > 0], weights="w")
    )


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("shift", [0, 0.4])
def test_another_population(shift, given):
    log, experiment = people(0, 900, mix=(4, 1, 1), shift=shift), people(1, 400)
    evidence = fit(log, experiment, population=log[["group", "x"]] if given else "observational")
    coef, changes, parts = lin(experiment, log)
    variance = changes @ changes + (not given) * parts @ parts
    # Where the populations differ in x the effect may bend, which moves the estimate a little.
    moved = 0.3 * variance**0.5 if shift else 1e-9
    assert evidence.experimental_coef == pytest.approx(coef, abs=moved)
    assert evidence.experimental_se == pytest.approx(variance**0.5, rel=0.1 if shift else 1e-9)
    assert evidence.observational_coef == pytest.approx(lin(log, log)[0])
    assert evidence.study.population == (
        "the given population" if given else "the log's population"
    )


@pytest.mark.parametrize("shift", [0.8, -0.8])
def test_a_curved_effect_is_carried_to_another_population(shift, monkeypatch):
    monkeypatch.setattr(fitting, "_TRIAL_ROWS", 2000)
    log, experiment = people(0, 6000, shift=shift), people(1, 6000)
    log, experiment = (
        table.assign(y=table.y + table.t * table.x**2) for table in (log, experiment)
    )
    for population, table in (("observational", log), ("experimental", experiment)):
        evidence = fit(log, experiment, population=population)
        truth = np.mean(EFFECTS[table.code] + table.x + table.x**2)
        found = evidence.observational_coef, evidence.experimental_coef
        assert found == pytest.approx((truth, truth), abs=0.15)


def test_clusters_match_refitting_without_each():
    table = people(0, 1200)
    table["y"] += np.sin(table.site) * table.t
    whole = fit(None, table, cluster="site")
    changes = (
        np.array([lin(part := table[table.site != site], part)[0] for site in range(40)])
        - lin(table, table)[0]
    )
    assert whole.experimental_se == pytest.approx(np.sqrt(39 / 40 * changes @ changes), rel=0.01)


@pytest.mark.parametrize("levels", [5, 60])
def test_thin_or_many_strata_give_the_mean_of_their_differences(levels):
    rng, stratum = np.random.default_rng(0), np.repeat(np.arange(levels), 8)
    t = np.arange(8 * levels) % 8 < 1 + 3 * (stratum % 2)
    y = stratum % 3 + (1 + 4 * (stratum % 2)) * t + rng.standard_normal(len(t))
    table = pd.DataFrame({"t": t, "y": y, "stratum": [f"s{at}" for at in stratum]})
    means = table.groupby(["stratum", "t"]).y.mean().unstack()
    for options in ({"strata": "stratum", "covariates": []}, {"covariates": "stratum"}):
        found = fit(None, table, **options).experimental_coef
        assert found == pytest.approx((means[True] - means[False]).mean())


def test_matched_pairs_get_the_paired_t_test():
    y = np.random.default_rng(0).standard_normal((30, 2)) + np.arange(30)[:, None]
    table = pd.DataFrame({"t": [0, 1] * 30, "y": y.ravel(), "pair": np.arange(60) // 2})
    report = RepairPipeline().fit(fit(None, table, strata="pair", covariates=[])).assess()
    expected = stats.ttest_rel(y[:, 1], y[:, 0]).confidence_interval()
    assert tuple(report.coef_interval) == pytest.approx(tuple(expected))


def test_one_rare_level_does_not_undo_the_others():
    table = people(0, 3000, chances=(0.5, 0.05, 0.8))
    rare = pd.concat([table, table[:3].assign(group="d", t=False)])
    assert estimate(fit(None, rare)) == pytest.approx(estimate(fit(None, table)), rel=0.01)


def test_a_level_with_one_arm_leaves_the_population_of_both_tables():
    log, experiment = people(0, 2000), people(1, 900, chances=(0.5, 0, 0.5))
    evidence = fit(log, experiment)
    lost = (experiment.group == "b").mean()
    assert f"less the {lost:.0%} in levels of 'group' that lack an arm" in evidence.study.population
    assert is_near(evidence, 0.75)
    assert evidence.observational_coef == pytest.approx(0.75, abs=0.25)


def test_rare_values_of_a_quantity_cost_neither_the_population_nor_the_comparison():
    rng = np.random.default_rng(0)
    tables = [people(seed, rows, chances=[0.1] * 3) for seed, rows in ((0, 1200), (1, 900))]
    tables = [table.assign(years=rng.geometric(0.2, len(table))) for table in tables]
    study = fit(*tables, covariates="years").study
    assert (study.population, study.comparable) == ("the experiment's population", True)


@pytest.mark.parametrize("stated", [{}, {"strata": ["left", "right"]}], ids=str)
def test_chances_that_follow_a_combination_of_covariates(stated):
    rng = np.random.default_rng(0)
    left, right = rng.integers(2, size=(2, 2000))
    t = rng.random(2000) < np.where(left == right, 0.2, 0.7)
    y = 3 * (left == right) + t + rng.standard_normal(2000)
    table = pd.DataFrame({"t": t, "y": y, "left": left, "right": right})
    assert is_near(fit(None, table, covariates=["left", "right"], **stated), 1)


@pytest.mark.parametrize(("codes", "rows"), [(150, 6000), (40, 500)])
def test_chances_that_follow_codes_too_many_to_be_levels_at_once(codes, rows):
    rng = np.random.default_rng(0)
    code = rng.integers(codes, size=rows)
    t = rng.random(rows) < np.where(code % 2, 0.25, 0.75)
    table = pd.DataFrame({"t": t, "code": code, "y": 3 * (code % 2) + t + rng.random(rows)})
    assert fit(None, table, covariates="code").experimental_coef == pytest.approx(1, abs=0.1)


def test_chances_that_follow_bands_of_a_number():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(8000)
    t = rng.random(8000) < np.where(np.abs(x) > 1, 0.7, 0.3)
    table = pd.DataFrame({"t": t, "x": x, "y": x**2 + t + rng.standard_normal(8000)})
    assert fit(None, table, covariates="x").experimental_coef == pytest.approx(1, abs=0.1)


def test_a_balanced_experiment_barely_moves():
    moves = []
    for seed in range(20):
        table = people(seed, 400)
        x = np.column_stack([table.t, np.eye(3)[table.code], table.x])
        common = sm.OLS(table.y, x).fit(cov_type="HC3")
        moves.append((fit(None, table).experimental_coef - common.params.x1) / common.bse.x1)
    assert np.sqrt(np.mean(np.square(moves))) < 0.15


def test_a_small_arm_keeps_the_common_effect():
    table = people(0, 100).assign(t=np.arange(100) < 6)
    common = sm.OLS(table.y, np.column_stack([table.t, np.eye(3)[table.code], table.x]))
    common = common.fit(cov_type="HC3")
    assert estimate(fit(None, table)) == pytest.approx((common.params.x1, common.bse.x1))


def offers(seed, rows, compliance):
    rng, table = np.random.default_rng(seed), people(seed + 1, rows)
    table["offer"], complies = table.t, special.ndtr(table.x) > 1 - compliance
    table["t"] = table.offer & complies
    return table.assign(y=3 * table.x + 2 * table.t + rng.standard_normal(rows))


def test_non_compliance_matches_two_stage_least_squares():
    table = offers(0, 800, 0.4)
    evidence = fit(people(5, 500), table, assignment="offer", covariates=[])
    exog, instruments = (sm.add_constant(table[name] * 1.0) for name in ("t", "offer"))
    theirs = IV2SLS(table.y, exog, instruments).fit()
    assert evidence.experimental_coef == pytest.approx(theirs.params["t"], rel=1e-9)
    assert (evidence.study.population, evidence.study.comparable) == ("the compliers", False)
    ratio = np.divide(*(lin(table, table, outcome=y, dose="offer")[0] for y in ("y", "t")))
    assert fit(None, table, assignment="offer").experimental_coef == pytest.approx(ratio)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_interval_holds_what_anderson_and_rubin_do_not_reject(level):
    table = offers(0, 300, 0.1)
    evidence = fit(None, table, assignment="offer", covariates=[])
    report, critical = (
        assess_repair(evidence, 1, level=level),
        stats.t.ppf((1 + level) / 2, evidence.dof),
    )
    for end, sign in zip(report.coef_interval, (1, -1), strict=True):
        test = sm.OLS(table.y - end * table.t, sm.add_constant(table.offer * 1.0))
        assert test.fit(cov_type="HC3").tvalues["offer"] == pytest.approx(sign * critical)
    assert tuple(report.gain_interval) == pytest.approx(2 * np.array(report.coef_interval) - 1)


def test_an_assignment_that_barely_moves_anyone_gives_no_verdict():
    table = offers(0, 300, 0.4)
    table["t"] &= table.t.cumsum() <= 2
    report = RepairPipeline().fit(fit(None, table, assignment="offer")).assess()
    assert tuple(report.coef_interval) == (-np.inf, np.inf)
    assert report.verdict == "inconclusive"


def test_full_compliance_changes_nothing():
    table = people(0, 300).assign(offer=lambda table: np.where(table.t, "sent", "held"))
    assert estimate(fit(None, table, assignment="offer")) == pytest.approx(
        estimate(fit(None, table))
    )


def test_each_table_has_its_own_covariates_and_cluster():
    log, experiment = people(0, 900).drop(columns=["x", "site"]), people(1, 600)
    covariates = {"observational": "group", "experimental": ["group", "x"]}
    evidence = fit(log, experiment, covariates=covariates, cluster={"experimental": "site"})
    assert estimate(evidence) == estimate(fit(None, experiment, cluster="site"))
    means = log.groupby(["group", "t"]).y.mean().unstack()
    shares = experiment.group.value_counts(normalize=True)
    assert evidence.observational_coef == pytest.approx((means[True] - means[False]) @ shares)
    assert (evidence.study.experimental_clusters, evidence.study.comparable) == (40, True)
    moved = fit(log, experiment, covariates=covariates, population="observational")
    assert "mix of 'x' is not known" in moved.notes[0]


def test_the_logs_covariates_describe_the_experiment_if_it_has_them():
    log, experiment = people(0, 900), people(1, 300, mix=(1, 4, 1))
    covariates = {"observational": ["group", "x"]}
    evidence = fit(log, experiment, covariates=covariates)
    assert evidence.observational_coef == pytest.approx(lin(log, experiment)[0])
    for gappy in (experiment.drop(columns="x"), experiment.assign(x=experiment.x.shift())):
        assert not fit(log, gappy, covariates=covariates).study.comparable


def test_a_log_with_other_levels_is_kept_and_not_called_confounded():
    log = people(0, 900).assign(group=lambda table: "old " + table.group)
    evidence = fit(log, people(1, 300), covariates="group")
    common = sm.OLS(log.y, np.column_stack([log.t, np.eye(3)[log.code]])).fit()
    assert evidence.observational_coef == pytest.approx(common.params.x1)
    assert not evidence.study.comparable
    assert "100% of it is in levels of 'group'" in evidence.notes[0]


def test_huge_integers_are_centred_on_one_origin():
    log, experiment = people(0, 900), people(1, 300, shift=0.5)
    near, far = (
        fit(*(t.assign(x=(t.x * 1000).astype(int) + origin) for t in (log, experiment)))
        for origin in (0, 2**62)
    )
    assert far.observational_coef == pytest.approx(near.observational_coef, rel=1e-9)


def test_with_no_log_the_reference_is_judged_as_a_number():
    table = people(0, 300)
    evidence = Evidence.from_frames(None, table, treatment="t", outcome="y", reference=20)
    report = RepairPipeline().fit(evidence).assess()
    assert report.verdict == "improved"
    assert "nan" not in str(report)
    assert "onfound" not in str(report)
    with pytest.raises(ValueError, match="reference="):
        Evidence.from_frames(None, table, treatment="t", outcome="y")


@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize(
    ("means", "is_line"),
    [([0, 1, 2], True), ([0, 2, 0.5], False), ([3, 2, 1, 0, -1], True), ([0, 1, 0, 1, 0], False)],
)
def test_a_dose_with_few_values_must_be_a_straight_line(means, is_line, cluster):
    rng, table = np.random.default_rng(0), people(1, 900)
    t = rng.integers(len(means), size=900)
    table = table.assign(t=t, y=np.take(means, t) + rng.standard_normal(900) * (1 + t / 4))
    reason = fit(None, table, cluster=cluster).no_verdict_reason
    assert reason is None if is_line else "not a straight line" in reason


TABLE, OFFERS = people(0, 400), offers(0, 400, 0.5)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE[TABLE.code > 0], {"population": "observational"}, r"not overlap.*'group' \('a'\)"),
        (TABLE[TABLE.code != 1], {"population": TABLE, "covariates": "code"}, r"'code' \(1\)"),
        (TABLE, {"population": TABLE.assign(x=TABLE.x + 3)}, "'x' outside the range"),
        (TABLE[:16], {"population": TABLE}, "an arm is too small"),
        (TABLE, {"population": TABLE[["x"]]}, "population sample has no column 'group'"),
        (TABLE, {"population": TABLE[:0]}, "population has no rows"),
        (TABLE, {"population": "observational", "covariates": []}, "shares no covariates"),
        (TABLE, {"population": "everyone"}, "population must be one of"),
        (OFFERS, {"assignment": "offer", "population": "observational"}, "cannot be moved"),
        (OFFERS, {"assignment": "offer", "population": TABLE}, "cannot be moved"),
        (OFFERS, {"assignment": "offer", "bounds": Bounds(contamination=0)}, "variance identity"),
        (OFFERS, {"assignment": "site"}, "must have two values"),
        (OFFERS.assign(offer=True), {"assignment": "offer"}, "'offer' is constant"),
        (TABLE, {"propensity": 1.0}, "strictly between 0 and 1"),
        (TABLE.assign(chance=50), {"propensity": "chance"}, "not percentages"),
        (TABLE, {"propensity": 0.1}, "does not fit the sizes of the arms"),
        (TABLE.assign(chance=0.2 + 0.3 * TABLE.code), {"propensity": "chance"}, "does not fit"),
        (TABLE.assign(t=TABLE.x), {"propensity": 0.5}, "needs two arms"),
        (TABLE.assign(w=TABLE.x), {"weights": "w"}, "must be 0 or more"),
        (TABLE.assign(w=TABLE.w.shift()), {"weights": "w"}, "'w' has 1 missing value"),
        (TABLE.assign(w=TABLE.t), {"weights": "w"}, "weight to one arm only"),
        (TABLE, {"weights": "group"}, "must be numeric"),
        (TABLE, {"weights": "y"}, "cannot also be the weights"),
        (TABLE, {"strata": "t"}, "cannot also be among the strata"),
        (TABLE, {"strata": "x"}, "looks like an ID"),
        (TABLE, {"cluster": {"log": "site"}}, "takes the keys"),
    ],
)
def test_refusals_name_their_cause(table, options, message):
    with pytest.raises(ValueError, match=message):
        fit(people(3, 600), table, **options)


def test_unlikely_assignments_that_were_not_drawn_still_count():
    rng, covered = np.random.default_rng(0), []
    for x in rng.standard_normal((200, 300)):
        t = rng.random(300) < special.expit(2 * x)
        table = pd.DataFrame({"t": t, "y": 2 * x + rng.random(300), "p": special.expit(2 * x)})
        evidence = fit(None, table, propensity="p", covariates=[])
        margin = stats.t.ppf(0.975, evidence.dof) * evidence.experimental_se
        covered.append(abs(evidence.experimental_coef) <= margin)
    assert np.mean(covered) >= 0.9


def test_all_designs_at_once_cover_their_effect():
    population = designs.simulated_people(np.random.default_rng(0), 50_000)
    design = designs.DESIGNS["All at once, in 100 clusters"]
    coverage, false_improved, _, _, unanswered = designs.measure(design, population, 60)
    assert (coverage >= 0.88, false_improved <= 0.05, unanswered) == (True, True, 0)


@pytest.mark.parametrize("kinds", ["flag flag", "label flag", "number flag", "number number"])
def test_an_effect_of_two_covariates_together_is_carried_to_another_population(kinds):
    def draw(seed, shift):
        rng = np.random.default_rng(seed)
        table, effects = pd.DataFrame({"t": rng.random(8000) < 0.5}), 4.0
        for name, kind in zip("ab", kinds.split(), strict=True):
            values = rng.standard_normal(8000) + shift
            labels = np.take(["low", "middle", "high"], np.digitize(values, [-0.6, 0]))
            table[name] = {"number": values, "flag": values > 0, "label": labels}[kind]
            effects = effects * (values if kind == "number" else values > 0)
        return table.assign(y=effects * table.t + rng.standard_normal(8000)), effects.mean()

    (log, of_log), (experiment, of_experiment) = draw(0, 0.6), draw(1, -0.2)
    for population, truth in ((None, of_experiment), ("observational", of_log), (log, of_log)):
        evidence = fit(log, experiment, covariates=["a", "b"], population=population)
        found = evidence.observational_coef, evidence.experimental_coef
        assert found == pytest.approx((truth, truth), abs=0.12)


@pytest.mark.parametrize("size", [4, 12])
def test_a_dose_in_small_strata_gives_the_mean_of_their_slopes(size):
    rng = np.random.default_rng(0)
    stratum = np.arange(100 * size) // size
    dose = rng.standard_normal(len(stratum)) * np.where(stratum % 2, 2, 0.5)
    outcome = (1 + 2 * (stratum % 2)) * dose + rng.standard_normal(len(stratum))
    table = pd.DataFrame({"t": dose, "y": outcome, "stratum": stratum})
    slopes = [np.polyfit(rows.t, rows.y, 1)[0] for _, rows in table.groupby("stratum")]
    evidence = fit(None, table, covariates=[], strata="stratum")
    assert evidence.experimental_coef == pytest.approx(np.mean(slopes))
    assert is_near(evidence, 2)


def test_a_small_arm_is_named_once_for_all_covariates():
    with pytest.raises(ValueError, match="too small") as refusal:
        fit(None, TABLE[:16], population=TABLE)
    assert str(refusal.value).count("too small") == 1
    assert "'group', 'x'" in str(refusal.value)


def test_a_curved_effect_is_carried_to_a_population_that_differs_by_its_weights():
    experiment, population = people(0, 6000), people(1, 6000)
    experiment = experiment.assign(y=experiment.y + experiment.t * experiment.x**2, w=1)
    population["w"] = np.exp(-2 * population.x**2)
    effects = EFFECTS[population.code] + population.x + population.x**2
    evidence = fit(None, experiment, weights="w", population=population)
    assert evidence.experimental_coef == pytest.approx(
        np.average(effects, weights=population.w), abs=0.15
    )
