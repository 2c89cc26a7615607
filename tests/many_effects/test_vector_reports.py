"""Intervals, verdicts and words for many effects."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from repairkit import (
    Evaluator,
    RepairPipeline,
    Report,
    Results,
    VectorEvidence,
    VectorScenario,
    assess_repair,
)
from repairkit.assessors import Stein
from repairkit.learners import Each, FunctionLearner, PreTest, Recalibrate, Shrink
from repairkit.plotting import ForestDisplay

THETA = np.random.default_rng(0).normal(3, 2, 30)
HALFWAY = FunctionLearner(lambda e: (e.reference + e.experimental_coef) / 2, continuous=True)


def draws(count=1500, **state):
    scenario = VectorScenario(**{"theta": THETA[:8], "bias": 1, "experimental_se": 1} | state)
    return scenario.draw(count, np.random.default_rng(1)), scenario.true_effect


@pytest.mark.parametrize("learner", [Recalibrate(), Shrink("kappa2"), Each(PreTest())], ids=repr)
@pytest.mark.parametrize(
    "state",
    [
        {"bias": 0.0},
        {"theta": THETA[:2], "experimental_se": (10, 1), "dof": 4, "bias": (8, -2)},
        {"correlation": 0.5, "importance": 3.0 ** np.arange(8), "dof": 8},
        {"theta": np.tile(THETA, 3), "bias": 0.0, "dof": 8, "count": 300},
    ],
)
def test_the_intervals_cover(learner, state):
    evidence, theta = draws(**state)
    report = RepairPipeline(learner).fit(evidence).assess()
    loss = evidence.average((report.coef - theta) ** 2)
    rivals = {"reference": evidence.reference, "experiment": evidence.experimental_coef}
    for against, rival in rivals.items():
        gain, error = report.gains[against], evidence.average((rival - theta) ** 2)
        assert gain.interval.covers(error - loss).mean() >= 0.93
        improved = gain.verdict == "improved"
        overstated = gain.least_share[improved] * error[improved] > (error - loss)[improved]
        assert overstated.sum() <= 0.06 * len(loss)
    assert report.coef_interval.covers(theta).mean() >= 0.93


def test_a_rule_that_leans_on_a_thousand_estimated_errors_is_covered():
    evidence, theta = draws(100, theta=np.resize(THETA, 1000), dof=8)
    report = RepairPipeline(Shrink("kappa2")).fit(evidence).assess()
    assert (
        report.gain_interval.covers(1 - evidence.average((report.coef - theta) ** 2)).mean() > 0.93
    )


@pytest.mark.parametrize("target", ["gain", "potential", "learned_loss"])
def test_steins_estimate_is_unbiased(target):
    evidence, theta = draws(4000, correlation=0.3, bias=np.linspace(-1, 2, 8))
    report = RepairPipeline(assessor=Stein(target)).fit(evidence).assess()
    before, after = (
        evidence.average((at - theta) ** 2) for at in (evidence.reference, report.coef)
    )
    truth = {"gain": before - after, "potential": before, "learned_loss": after}[target]
    assert abs(np.mean(report.estimate - truth)) < 3.5 * stats.sem(report.estimate - truth)


def test_a_given_vector_gets_scheffes_interval_or_the_fixed_one():
    evidence = draws(correlation=0.5)[0][0]
    reference, experiment, coef = evidence.reference, evidence.experimental_coef, THETA[:8]
    direction = (coef - reference) / 8
    centre = direction @ (2 * experiment - coef - reference)
    se = 2 * np.sqrt(direction @ evidence.correlation @ direction)
    for fixed, quantile in ((False, stats.chi.ppf(0.95, 8)), (True, stats.norm.ppf(0.975))):
        report = assess_repair(evidence, pd.Series(coef)[::-1], prespecified=fixed)
        assert_allclose(report.gain_interval, centre + quantile * se * np.array([-1, 1]), rtol=1e-6)


def test_an_elementwise_rule_runs_unchanged_on_any_number_of_effects():
    evidence = draws(1, theta=np.arange(3000))[0][0]
    gaps = evidence.experimental_coef - evidence.reference
    report = RepairPipeline(HALFWAY).fit(evidence).assess()
    assert report.estimate == pytest.approx(0.75 * np.mean(gaps**2) - 1, abs=1e-6)


def summary(log, tested=slice(None), **options):
    noise = 0.3 * np.random.default_rng(2).standard_normal(30)
    return VectorEvidence.from_summary(
        observational_coef=pd.Series(log),
        experimental_coef=pd.Series(THETA + noise)[tested],
        experimental_se=0.3,
        **options,
    )


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (THETA, "no clear pattern"),
        (1.4 * THETA, r"overstates effects by about (3[5-9]|4[0-5])%"),
        (0.5 * THETA, r"understates effects by about (4[7-9]|5[0-3])%"),
        (1 + 1.5 * THETA, r"about 0.6[5-9] times those of the log, minus 0.[5-7]"),
        (1000 * THETA, r"about 0.00(1|09[7-9]) times those of the log\.(?!.*varies)"),
        (THETA + 2, r"too high by about (1.9|2|2.1) "),
        (THETA + 5 * (np.arange(30) == 7), "far off for 7"),
        (THETA + (np.arange(30) % 2), "varies with 'kind="),
    ],
)
def test_the_finding_names_the_bias(log, words):
    evidence = summary(log, features=pd.DataFrame({"kind": ["even", "odd"] * 15}))
    assert re.search(words, RepairPipeline().fit(evidence).assess().finding)


@pytest.mark.parametrize("se", [0.1, 1e-3, 1e-9])
def test_the_size_of_a_scatter_is_named_however_precise_the_experiment(se):
    evidence = VectorEvidence.from_summary(
        observational_coef=np.repeat(10 * THETA, 2) + np.tile([-0.8, 0.8], 30),
        experimental_coef=np.repeat(10 * THETA, 2),
        experimental_se=se,
    )
    assert re.search(
        r"off by about 0\.(7[7-9]|8)\.", RepairPipeline().fit(evidence).assess().finding
    )


@pytest.mark.parametrize("factor", [1e-30, 1e3])
def test_one_odd_standard_error_does_not_spoil_the_forecasts(factor):
    evidence = summary(1.4 * THETA, slice(0, 25))
    factors = np.r_[factor, np.ones(29)]
    odd = evidence.replace(
        experimental_coef=THETA + factors * (evidence.experimental_coef - THETA),
        experimental_se=factors * evidence.experimental_se,
    )
    plain, found = (RepairPipeline().fit(at).assess().coef_interval for at in (evidence, odd))
    assert found.covers(THETA)[25:].all()
    assert (found.width < 2 * plain.width)[25:].all()


def test_a_plain_miss_is_named_where_no_pattern_is_sure():
    evidence = VectorEvidence.from_summary(
        observational_coef={"a": 1.5, "b": 3.0},
        experimental_coef={"a": 1.3, "b": 2.0},
        experimental_se=0.1,
    )
    finding = RepairPipeline().fit(evidence).assess().finding
    assert finding == "The log is off for 'b', in no clear pattern."


def test_the_experiment_is_advised_only_for_what_it_tested():
    report = assess_repair(summary(THETA + 2, slice(0, 25)), THETA + 2)
    advice = "Use the experiment alone, and not the repair, for the 25 tested effects"
    assert report.page().headline[0].startswith(advice)


def test_the_order_of_the_labels_does_not_matter():
    log = pd.Series(1 + 1.5 * THETA)
    first, second = (
        RepairPipeline().fit(summary(at, dof=10)).assess() for at in (log, log.sort_values())
    )
    for against, gain in first.gains.items():
        assert_allclose(second.gains[against].interval, gain.interval)


def test_an_untested_effect_is_extrapolated_and_stays_out_of_the_verdict():
    whole = RepairPipeline().fit(summary(1.4 * THETA, slice(0, 25))).assess()
    tested = whole.effects[:25]
    alone = VectorEvidence.from_summary(
        observational_coef=tested.reference,
        experimental_coef=tested.experiment,
        experimental_se=0.3,
    )
    assert isinstance(whole, Report)
    assert_allclose(whole.gain_interval, RepairPipeline().fit(alone).assess().gain_interval)
    untested = whole.effects[25:]
    assert set(untested.interval) == {"extrapolated"}
    assert_allclose(untested.repair, THETA[25:], atol=0.2)
    assert (untested.low < THETA[25:]).all()
    assert (THETA[25:] < untested.high).all()
    assert_allclose(tested.simultaneous_high - tested.experiment, 0.3 * stats.norm.isf(0.001))


@pytest.mark.parametrize(
    ("tested", "scatter", "outlier"), [(12, 1.0, 0), (30, 0.6, 0), (100, 0.4, 0), (60, 0.1, 6)]
)
def test_an_extrapolated_interval_covers_an_effect_like_the_others(tested, scatter, outlier):
    bias, noise, theta = np.random.default_rng(3).standard_normal((3, 200, tested + 10))
    evidence = VectorEvidence(
        observational_coef=3 + 2 * theta + scatter * bias + outlier * (bias > stats.norm.isf(0.1)),
        experimental_coef=3 + 2 * theta + noise,
        experimental_se=np.r_[np.ones(tested), np.full(10, np.inf)],
    )
    intervals = RepairPipeline().fit(evidence).assess().coef_interval
    assert intervals.covers(3 + 2 * theta)[:, tested:].mean() >= 0.93


def test_labels_stay_text_in_the_page_and_the_plot():
    evidence = VectorEvidence.from_summary(
        observational_coef={"<b>": 3, "$x^$": 5, "c": 8},
        experimental_coef={"<b>": 2, "$x^$": 3},
        experimental_se=0.5,
    )
    report = RepairPipeline().fit(evidence).assess()
    assert "<b>" not in report._repr_html_()
    plt.switch_backend("agg")
    display = ForestDisplay.from_report(report)
    display.figure_.canvas.draw()
    drawn = {line.get_label(): line.get_xdata() for line in display.ax_.lines}
    plt.close("all")
    assert_allclose(np.r_[drawn["Repair"], drawn["Extrapolated"]], report.coef)


def test_the_evaluator_compares_vector_rules_and_saves_them(tmp_path):
    grid = {"theta": [THETA[:4]], "bias": [np.ones(4), np.arange(4.0)], "experimental_se": [2.0]}
    pipelines = {"half": RepairPipeline(HALFWAY), "default": RepairPipeline()}
    results = Evaluator(pipelines, grid, scenario=VectorScenario, rtol=0.04).run()
    half = results.frame.query("pipeline == 'half'")
    assert (abs(half.learning_mse - [1.25, 1.875]) < 4 * half.learning_mse_se).all()
    assert len(results.compare("half", "learning_mse")) == 2
    results.save(tmp_path / "results.json")
    loaded = Results.load(tmp_path / "results.json")
    assert loaded.scenario(1) == results.scenario(1)
    assert_allclose(loaded.frame.learning_mse, results.frame.learning_mse)
