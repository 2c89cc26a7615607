"""Designs that show only in the covariates, against each cell's own difference or the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from repairkit import Evidence, RepairPipeline, VectorEvidence


def table(rng, t, effect=1, base=0, **columns):
    return pd.DataFrame({"t": t, "y": base + effect * t + rng.normal(size=len(t)), **columns})


def fit(log, experiment, **options):
    options = {"covariates": list(experiment.columns[2:])} | options
    reference = 0 if log is None else None
    return Evidence.from_frames(
        log, experiment, treatment="t", outcome="y", reference=reference, **options
    )


def mean_difference(rows, by, population):
    means = rows.groupby([*by, "t"]).y.mean().unstack()
    shares = population.groupby(by).size() / len(population)
    return ((means[True] - means[False]) * shares).sum()


def covers(evidence, truth):
    margin = stats.t.ppf(0.975, evidence.dof) * evidence.experimental_se
    return abs(evidence.experimental_coef - truth) <= margin


def is_called_confounded(evidence):
    report = RepairPipeline().fit(evidence).assess()
    return evidence.study.comparable and not report.confounding_interval.covers(0)


@pytest.mark.parametrize(
    ("codes", "rows", "step"), [(100, 4000, 1), (50, 800, 1), (3, 3000, 0.5), (400, 16_000, 0.01)]
)
def test_codes_are_strata_however_mild_the_imbalance(codes, rows, step):
    rng, code = np.random.default_rng(0), np.arange(rows) % codes
    t = rng.random(rows) < np.where(code % 2, 0.53, 0.47)
    found = table(rng, t, 1, 3 * (code % 2), code=code * step)
    evidence = fit(None, found)
    expected = mean_difference(found, ["code"], found)
    assert evidence.experimental_coef == pytest.approx(expected, abs=1e-3)
    assert evidence.experimental_se < 2.4 / rows**0.5


def test_codes_match_between_float_widths():
    rng = np.random.default_rng(0)
    log, experiment = (
        table(rng, rng.random(900) < 0.5, code=rng.choice([0.1, 0.2, 0.7], 900)) for _ in range(2)
    )
    evidence = fit(log.astype({"code": "float32"}), experiment)
    expected = mean_difference(log, ["code"], experiment)
    assert evidence.observational_coef == pytest.approx(expected)


def crossed(rng, rows, chances, agreeing=0.5, others=0):
    left = rng.random(rows) < 0.5
    right = left == (rng.random(rows) < agreeing)
    t = rng.random(rows) < np.where(left == right, *chances)
    flags = {f"flag{at}": rng.random(rows) < 0.5 for at in range(others)}
    return table(
        rng, t, 1 + 4 * (left & right), 3 * (left & right), left=left, right=right, **flags
    )


@pytest.mark.parametrize("population", ["experimental", "observational", "given"])
def test_crossed_covariates_are_strata_in_both_tables(population):
    rng = np.random.default_rng(0)
    log, experiment = crossed(rng, 4000, (0.8, 0.1), 0.9), crossed(rng, 2000, (0.53, 0.47))
    whom = {"experimental": experiment, "observational": log, "given": log[log.left == log.right]}
    evidence = fit(
        log, experiment, population=whom["given"] if population == "given" else population
    )
    expected = [
        mean_difference(at, ["left", "right"], whom[population]) for at in (log, experiment)
    ]
    found = evidence.observational_coef, evidence.experimental_coef
    assert found == pytest.approx(expected, rel=1e-6)
    assert evidence.study.comparable


def test_of_too_many_covariates_the_least_balanced_are_crossed():
    found = crossed(np.random.default_rng(1), 2000, (0.53, 0.47), others=10)
    expected = mean_difference(found, ["left", "right"], found)
    evidence = fit(None, found)
    assert evidence.experimental_coef == pytest.approx(expected, abs=evidence.experimental_se)
    assert evidence.experimental_se < 0.08


def test_a_combination_that_the_experiment_lacks_is_refused():
    rng = np.random.default_rng(0)
    whole = crossed(rng, 2000, (0.5, 0.5))
    with pytest.raises(ValueError, match=r"not overlap.*\('left', 'right'\)"):
        fit(None, whole[whole.left | whole.right], population=whole)


def hidden_strata(kind, rng):
    """Return covariates with strata that no affordable term holds, and which rows are favoured."""
    x, z = rng.normal(size=(2, 900))
    a, b, code = rng.integers(15, size=900), rng.integers(12, size=900), rng.integers(300, size=900)
    return {
        "thin codes": ({"code": code}, code % 2 == 1),
        "bands": ({"x": x, "z": z}, np.abs(x) > 0.7),
        "quadrants": ({"x": x, "z": z}, x * z > 0),
        "thin cells": ({"a": a, "b": b}, (a + b) % 2 == 1),
    }[kind]


@pytest.mark.parametrize("kind", ["thin codes", "bands", "quadrants", "thin cells"])
def test_the_interval_allows_for_a_bias_that_cannot_be_removed(kind):
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        columns, is_favoured = hidden_strata(kind, rng)
        t = rng.random(900) < np.where(is_favoured, 0.55, 0.45)
        found.append(fit(None, table(rng, t, 1, 3 * is_favoured, **columns)))
    assert np.mean([covers(evidence, 1) for evidence in found]) >= 0.9
    assert any("give strata=" in note for evidence in found for note in evidence.notes)


def test_thin_codes_with_far_apart_chances_are_compared_within_themselves():
    rng = np.random.default_rng(0)
    code = rng.integers(200, size=800)
    t = rng.random(800) < np.where(code % 2, 0.5, 0.1)
    rows = table(rng, t, 1 + 2 * (code % 2), 3 * (code % 2), code=code)
    compared = rows[rows.groupby("code").t.transform("nunique") == 2]
    evidence = fit(None, rows)
    assert evidence.experimental_coef == pytest.approx(
        mean_difference(compared, ["code"], compared), abs=0.01
    )
    lost = 1 - len(compared) / 800
    assert f"less the {lost:.0%} in levels of 'code' that" in evidence.study.population


def test_codes_of_under_two_rows_get_an_interval_that_allows_for_them():
    rng = np.random.default_rng(0)
    for _ in range(10):
        code = rng.integers(450, size=800)
        t = rng.random(800) < np.where(code % 2, 0.6, 0.4)
        assert covers(fit(None, table(rng, t, 1, 3 * (code % 2), code=code)), 1)


@pytest.mark.parametrize("stores", [8, 200])
def test_codes_that_were_treated_as_wholes_need_to_be_clusters(stores):
    rng = np.random.default_rng(0)
    store = rng.integers(stores, size=1000)
    rows = table(rng, store % 2 == 1, 1, rng.normal(size=stores)[store], store=store)
    assert "give it as cluster=" in fit(None, rows).no_verdict_reason
    assert fit(None, rows, cluster="store").no_verdict_reason is None


@pytest.mark.parametrize("convert", [lambda days: days.dt.date, lambda days: days.astype(str)])
def test_days_match_between_types(convert):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=4).repeat(200)
    log, experiment = (table(rng, rng.random(800) < 0.5, day=days) for _ in range(2))
    evidence = fit(log.assign(day=convert(log.day)), experiment, covariates=[], strata="day")
    assert evidence.study.comparable
    assert evidence.observational_coef == pytest.approx(mean_difference(log, ["day"], experiment))


def test_a_population_may_be_cells_with_counts():
    rows = crossed(np.random.default_rng(0), 800, (0.5, 0.5))
    cells = pd.DataFrame({"left": [True, False], "count": [9, 1]})
    evidence = fit(None, rows, covariates="left", population=cells, weights="count")
    expected = mean_difference(rows, ["left"], cells.loc[cells.index.repeat(cells["count"])])
    assert evidence.experimental_coef == pytest.approx(expected)


@pytest.mark.parametrize("treated_loss", [0.1, 0.3])
def test_the_report_says_if_one_arm_lost_more_rows(treated_loss):
    rng = np.random.default_rng(0)
    rows = table(rng, rng.random(800) < 0.5)
    rows["y"] = rows.y.mask(rng.random(800) < np.where(rows.t, treated_loss, 0.1))
    (note,) = fit(None, rows, missing="drop").notes
    assert ("The loss follows 't'" in note) == (treated_loss > 0.1)


def test_a_curve_in_whole_numbers_is_not_taken_for_codes():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, size=250)
    rows = table(rng, rng.random(250) < 0.5, 1, ((age - 50) / 20) ** 2, age=age)
    assert fit(None, rows).study.population == "the experiment's population"


def test_no_outcome_changes_the_terms_of_the_estimate():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 1500))
    rows = table(rng, rng.random(1500) < np.where(x * z > 0, 0.6, 0.4), x=x, z=z)
    options, curved = {"population": rows.assign(x=x / 2 + 0.4)}, 5 * rows.t * x**2 + x * z
    one, other, both = (
        fit(None, rows.assign(y=y), **options).experimental_coef
        for y in (rows.y, curved, rows.y + curved)
    )
    assert one + other == pytest.approx(both)


@pytest.mark.parametrize("is_flag", [False, True])
def test_numbers_that_keep_their_margins_and_go_together_differently(is_flag):
    def draw(correlation):
        a, b = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 6000).T
        a = a > 0 if is_flag else a
        return table(rng, rng.random(6000) < 0.5, 2 * a * b, a=a, b=b), np.mean(2 * a * b)

    rng = np.random.default_rng(0)
    (log, of_log), (experiment, of_experiment) = draw(0.7), draw(0)
    for population, truth in ((None, of_experiment), (log, of_log)):
        evidence = fit(log, experiment, population=population)
        found = evidence.observational_coef, evidence.experimental_coef
        assert found == pytest.approx((truth, truth), abs=0.12)


@pytest.mark.parametrize("shape", [np.multiply, lambda x, _: x**2 - 1], ids=["product", "square"])
def test_a_log_whose_chances_follow_its_numbers_is_not_called_confounded(shape):
    def draw(rows, pull):
        x, z = rng.normal(size=(2, rows))
        t = rng.random(rows) < special.expit(pull * shape(x, z))
        return table(rng, t, 1, 2 * shape(x, z), x=x, z=z)

    rng = np.random.default_rng(0)
    evidence = fit(draw(30_000, 0.7), draw(2000, 0))
    assert not is_called_confounded(evidence)
    assert "not counted as confounding" in evidence.notes[-1]


def test_a_hidden_cause_is_still_called_confounding():
    def draw(rows, pull):
        x, hidden = rng.normal(size=(2, rows))
        t = rng.random(rows) < special.expit(pull * (x + hidden))
        return table(rng, t, 1, x + np.abs(x) + hidden, x=x)

    rng = np.random.default_rng(0)
    assert is_called_confounded(fit(draw(30_000, 1), draw(2000, 0)))


@pytest.mark.parametrize("kind", [bool, str, float])
@pytest.mark.parametrize("shift", [0, 0.3])
def test_a_covariate_of_the_experiment_alone_must_have_its_mix_in_the_log(kind, shift):
    def draw(shift):
        x = rng.normal(size=2000) + shift
        values = {bool: x > 0, str: np.where(x > 0, "new", "old"), float: x}[kind]
        return table(rng, rng.random(2000) < 0.5, 1 + x, s=values)

    rng = np.random.default_rng(0)
    log = draw(shift)
    evidence = fit(log, draw(0), covariates={"experimental": "s"})
    assert evidence.study.comparable == (not shift)
    assert evidence.observational_coef == pytest.approx(log.y[log.t].mean() - log.y[~log.t].mean())


def test_a_column_that_the_log_does_not_use_is_never_refused():
    rng = np.random.default_rng(0)
    experiment = table(rng, rng.random(200) < 0.5, s=rng.normal(size=200))
    log = experiment.assign(s=pd.date_range("2020-01-01", periods=200))
    assert fit(log, experiment, covariates={"experimental": "s"}).study.comparable


@pytest.mark.parametrize(("size", "role"), [(2, "strata"), (3, "strata"), (8, "covariates")])
@pytest.mark.parametrize("share", [0.15, 0.35])
def test_spreads_that_a_design_chose_give_the_mean_slope(size, role, share):
    rng, stratum = np.random.default_rng(0), np.arange(200 * size) // size
    is_narrow = stratum < 200 * share
    dose = np.tile(np.arange(size), 200) * np.where(is_narrow, 0.5, 4)
    rows = table(rng, dose, 1 + 2 * is_narrow, stratum=pd.Categorical(stratum))
    slopes = [np.polyfit(at.t, at.y, 1)[0] for _, at in rows.groupby(stratum)]
    evidence = fit(None, rows, **{"covariates": [], role: "stratum"})
    assert evidence.experimental_coef == pytest.approx(np.mean(slopes))


@pytest.mark.parametrize("size", [2, 3])
def test_random_doses_in_tiny_strata_give_the_mean_effect(size):
    rng, stratum = np.random.default_rng(0), np.arange(10_000 * size) // size
    dose = rng.normal(size=len(stratum)) * np.where(stratum % 2, 2, 0.5)
    rows = table(rng, dose, 1 + 2 * (stratum % 2), stratum=stratum)
    evidence = fit(None, rows, covariates=[], strata="stratum")
    assert evidence.experimental_se < 0.08
    assert evidence.experimental_coef == pytest.approx(2, abs=3 * evidence.experimental_se)


def test_clusters_that_were_not_randomised_as_wholes_leave_the_strata_alone():
    rng = np.random.default_rng(0)
    rows = crossed(rng, 2000, (0.53, 0.47)).assign(code=np.arange(2000) % 50)
    rows["site"] = rng.integers(20, size=2000)
    for covariates in (["left", "right"], ["code"]):
        found = fit(None, rows, covariates=covariates, cluster="site").experimental_coef
        assert found == pytest.approx(mean_difference(rows, covariates, rows), abs=0.01)


def test_a_population_of_a_few_people_is_reached_from_all_rows():
    rng = np.random.default_rng(0)
    months, (left, right) = rng.integers(90, size=1500), rng.random((2, 1500)) < 0.5
    rows = table(rng, rng.random(1500) < 0.5, 1 + months / 50, months=months, a=left, b=right)
    evidence = fit(None, rows, population=rows[:2])
    assert evidence.experimental_se < 0.3
    assert covers(evidence, 1 + months[:2].mean() / 50)


def test_a_chance_that_rises_with_a_number_does_not_weight_a_curved_effect():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 20_000)
    rows = table(rng, rng.random(20_000) < 0.5 + 0.15 * x, 3 * x**2, -1.5 * x**2, x=x)
    assert fit(None, rows).experimental_coef == pytest.approx(np.mean(3 * x**2), abs=0.06)


def test_weights_that_follow_the_arm_stay_right_with_many_levels():
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        x = rng.normal(size=1500)
        chance = special.expit(0.6 * x - 1)
        t = rng.random(1500) < chance
        town = pd.Categorical(rng.integers(150, size=1500))
        rows = table(rng, t, 1, x, town=town, w=1 / np.where(t, chance, 1 - chance))
        found.append(fit(None, rows, covariates="town", weights="w"))
    errors = [(at.experimental_coef - 1) / at.experimental_se for at in found]
    assert abs(np.mean(errors)) < 0.6


@pytest.mark.parametrize("seed", range(6))
def test_the_order_of_the_rows_changes_nothing(seed):
    rng = np.random.default_rng(seed)

    def people(size, shift):
        labels = {f"label{n}": rng.choice(list("abcdefghi")[:n], size) for n in (3, 5, 9)}
        numbers = {"stars": rng.integers(8, size=size), "x": rng.normal(shift, size=size)}
        rows = table(rng, rng.random(size) < 0.4, 1, numbers["x"] ** 2, **labels, **numbers)
        return rows.assign(half=rng.integers(2, size=size))

    def figures(log, experiment):
        options = {"treatment": "t", "outcome": "y", "covariates": list(log.columns[2:-1])}
        both = Evidence.from_frames(log, experiment, **options)
        each = VectorEvidence.from_frames(log, experiment, **options, by="half")
        names = "observational_coef", "observational_se", "experimental_coef", "experimental_se"
        return np.hstack([getattr(at, name) for at in (both, each) for name in names])

    tables = people(5000, 0.2), people(1200, 0)
    shuffled = (each.sample(frac=1, random_state=seed) for each in tables)
    assert figures(*shuffled) == pytest.approx(figures(*tables), rel=1e-7)
