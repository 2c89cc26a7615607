"""Risks under adaptive policies, against reference figures, quadrature and plain draws."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.adaptive_risk import HUGE, four_steps, gate
from benchmarks.stopping_oracle import stopped_risks
from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import PlugIn, PooledQ
from repairkit.learners import ClippedMean, DiagnosticAbstention, FunctionLearner, Learner
from repairkit.policies import AdaptiveCapped, Query, Reservoir, StopWhenPrecise, StopWhenSignClear
from repairkit.policies.noise import EvenNoise
from repairkit.risk import Trial, estimate_risk

TAILS = pd.read_csv(Path(__file__).parents[1] / "reference" / "tails.csv").to_dict("records")
SMALL = Scenario(c=0.3, h=0.6, tau=1.5, m=7, n=3, k=9)


def figures(pipeline, scenario, rtol=0.02, seed=0, status="ok", **options):
    risk = estimate_risk(Trial(pipeline, scenario, **options), rtol=rtol, random_state=seed)
    assert risk.status == status
    return risk.figures


def assert_matches(found, name, truth, precision):
    assert abs(found[name] - truth) <= 4 * found[f"{name}_se"] <= 4 * precision, name


@pytest.mark.parametrize("row", TAILS)
def test_reference_tails_through_a_rule_of_four_steps(row):
    scenario = Scenario(h=row["h"], tau=row["tau"], **{key: int(row[key]) for key in "mnk"})
    found = figures(gate(four_steps, row["eta"]), scenario, rtol=0.01)
    for name in ("learning_mse", "assessment_mse"):
        assert_matches(found, name, row[name], 0.0105 * row[name])
    assert_matches(found, "log_wrong_sign_mse", row["log_wrong_sign_mse"], 0.3)


@pytest.mark.parametrize(
    "rules", [(DiagnosticAbstention(0.06), PooledQ()), (ClippedMean(), PlugIn())]
)
def test_an_early_stop_on_the_wrong_side_matches_quadrature(rules):
    scenario = Scenario(h=0.6, k=256, **HUGE)
    truth = stopped_risks(RepairPipeline(*rules), scenario, nodes=40, cells=400)
    found = figures(RepairPipeline(*rules, AdaptiveCapped(StopWhenSignClear())), scenario)
    assert_matches(
        found, "assessment_mse", truth["assessment_mse"], 0.022 * truth["assessment_mse"]
    )
    assert_matches(found, "log_wrong_sign_mse", np.log(truth["log_wrong_sign_mse"]), 0.2)


def test_a_rare_event_in_a_channel_that_is_cut_short():
    """The rule takes 100 of 10¹² cheap draws, and the loss needs their variance to double."""
    policy = AdaptiveCapped(lambda at: Query(observational=np.inf, cheap=100 * (at.step == 0)))
    learner = FunctionLearner(lambda e: 1.0 * (e.experimental_variance > 4))
    scenario = Scenario(h=0, k=0, bounds=Bounds(), **HUGE)
    found, truth = (
        figures(RepairPipeline(learner, PlugIn(), policy), scenario),
        stats.chi2.sf(200, 100),
    )
    assert_matches(found, "learning_mse", truth, 0.022 * truth)


def test_a_random_dose_mixes_two_normal_tails():
    def rule(history):
        dose = np.where(history.rng.random(history.size) < 0.1, 0.8, 1.0)
        return Query(**history.left._asdict(), dose=dose)

    learner = FunctionLearner(lambda e: 1.0 * (e.experimental_coef > 0.8))
    scenario = Scenario(h=0, tau=1, k=100, bounds=Bounds(), m=2**70, n=2**70)
    truth = 0.1 * stats.norm.sf(6.4) + 0.9 * stats.norm.sf(8)
    found = figures(
        RepairPipeline(learner, PlugIn(), AdaptiveCapped(rule)),
        scenario,
        rtol=0.03,
        status="sampled",
    )
    assert_matches(found, "learning_mse", truth, 0.033 * truth)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.Philox])
def test_a_rare_coin_is_never_ok(bits):
    """One experiment in 50,000 takes a single diagnostic, and so makes 95% of the risk."""

    def rule(history):
        count = np.where(history.rng.random(history.size) < 2e-5, 1, 10**6)
        return Query(observational=np.inf, cheap=np.inf, diagnostic=count * (history.step == 0))

    pipeline = RepairPipeline(assessor=PlugIn(), policy=AdaptiveCapped(rule))
    scenario = Scenario(h=0, k=10**6, bounds=Bounds(), **HUGE)
    risk = estimate_risk(
        Trial(pipeline, scenario), rtol=0.05, random_state=np.random.Generator(bits(0))
    )
    assert risk.status == "sampled"


def test_a_randomised_learner_has_its_rare_events_found():
    class Coin(Learner):
        n_random = 1

        def repair(self, evidence):
            return 1.0 * ((evidence.experimental_coef > 0.6) & (evidence.random_normal() > 0))

    scenario = Scenario(h=0, tau=1, k=100, bounds=Bounds(), m=2**70, n=2**70)
    found = figures(
        RepairPipeline(Coin(), PlugIn(), AdaptiveCapped(four_steps)), scenario, status="sampled"
    )
    assert_matches(found, "learning_mse", stats.norm.sf(6) / 2, 0.011 * stats.norm.sf(6))


@pytest.mark.parametrize("options", [None, {"exact": True}, {"exact": False}], ids=str)
def test_weighted_draws_have_the_policys_own_law(restless, options):
    """At these counts the approximate reservoir's law is clearly not the exact one."""
    policy = AdaptiveCapped(restless) if options is None else Reservoir(restless, **options)
    scenario = SMALL.replace(n=1, k=3)
    metrics = {
        "low": lambda at: at.evidence.experimental_variance < 0.5,
        "k": lambda at: at.evidence.k,
    }
    pipeline = RepairPipeline(ClippedMean(), PlugIn(), policy)
    trial = Trial(pipeline, scenario, metrics=metrics)
    losses = trial.losses(trial.policy.sample(150_000, 1))
    found = figures(pipeline, scenario, rtol=0.004, status="sampled", metrics=metrics)
    for name, row in zip(trial.names, losses, strict=True):
        if not name.startswith("log"):
            error = np.hypot(found[f"{name}_se"], stats.sem(row))
            assert abs(found[name] - row.mean()) <= 4 * error, name


def test_error_bars_cover_a_rare_event():
    learner = FunctionLearner(lambda e: 1.0 * (e.experimental_coef > 0.5))
    scenario = Scenario(c=0, h=0, tau=1, k=100, bounds=Bounds(), reference=0, **HUGE)
    policy = AdaptiveCapped(StopWhenPrecise(1e-9, block=50))
    trial = Trial(RepairPipeline(learner, PlugIn(), policy), scenario)
    runs = [estimate_risk(trial, rtol=0.05, random_state=seed).figures for seed in range(60)]
    covered = [
        abs(at["learning_mse"] - stats.norm.sf(5)) <= 2 * at["learning_mse_se"] for at in runs
    ]
    assert np.mean(covered) >= 0.88


def test_draws_for_a_search_over_states_reach_the_wrong_sign():
    scenarios = [Scenario(h=h, k=1024, **HUGE) for h in (0.25, -0.3, 0.3)]
    trial = Trial(gate(four_steps, 0.03), scenarios[0])
    found = trial.policy.tilting().weighted_draws(scenarios, 8000, 0)
    for scenario, (evidence, weights) in zip(scenarios, found, strict=True):
        fixed = figures(RepairPipeline(DiagnosticAbstention(0.03), PooledQ()), scenario)
        risk = trial.at(scenario).losses(evidence)[1] @ weights
        assert risk == pytest.approx(fixed["assessment_mse"], rel=0.2)


@pytest.mark.parametrize("dof", [0, 1, 2, 5, 40, 1e20])
def test_even_energies_have_the_chi_square_law(dof):
    size = 40_000
    noise = EvenNoise(np.random.default_rng(0), np.zeros(size, int), np.zeros(1, int), 1.0)
    start = AdaptiveCapped(four_steps).start(m=2, n=2, k=2).history
    noise.begin_step(start, np.arange(size))
    # One large block makes the others take the even route too.
    energy = noise.energy(1, np.append(np.full(size - 1, dof), 99.0))[:-1]
    law = stats.chi2(dof) if dof < 1e9 else stats.norm(dof, np.sqrt(2 * dof))
    assert stats.kstest(energy, law.cdf).pvalue > 1e-3 if dof else not energy.any()


def test_a_subclass_that_draws_its_own_way_is_sampled():
    class Own(AdaptiveCapped):
        def draw(self, size, rng):
            return super().draw(size, rng)

    trial = Trial(RepairPipeline(policy=Own(four_steps)), SMALL)
    assert estimate_risk(trial, rtol=0.05, random_state=0).status == "sampled"


def with_if(history):
    if history.step == 0:
        return Query(observational=7, cheap=3, diagnostic=3, memory=[2])
    if history.experimental_coef > history.reference:
        return Query()
    return Query(diagnostic=history.memory, memory=history.memory)


def mixing(history):
    is_done = history.step and np.all(history.experimental_coef > history.reference)
    return Query(observational=7, cheap=3, diagnostic=(2 if history.step else 3) * (not is_done))


def vectorised(history):
    is_done = history.experimental_coef > history.reference
    return Query(observational=7, cheap=3, diagnostic=2 * ~is_done if history.step else 3)


@pytest.mark.parametrize("rule", [with_if, mixing])
def test_a_rule_for_one_experiment_gives_the_draws_of_its_vectorised_twin(rule):
    with pytest.warns(UserWarning, match="asked about each in turn"):
        found = AdaptiveCapped(rule).fit(SMALL).sample(200, 0)
    expected = AdaptiveCapped(vectorised).fit(SMALL).sample(200, 0)
    assert len(set(expected.k)) > 2
    np.testing.assert_array_equal(found.k, expected.k)
    np.testing.assert_allclose(found.experimental_coef, expected.experimental_coef)


def test_one_coin_for_a_whole_batch_becomes_one_for_each_experiment():
    def rule(history):
        return Query(**history.left._asdict(), dose=1 if history.rng.random() < 0.5 else 0.5)

    with pytest.warns(UserWarning, match="asked about each in turn"):
        evidence = AdaptiveCapped(rule).fit(SMALL).sample(400, 0)
    assert np.mean(evidence.k == 9) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("chance", [0.5, 1e-6])
def test_a_decision_rule_with_its_own_generator_is_refused(chance):
    rng = np.random.default_rng(0)

    def rule(history):
        return Query(**history.left._asdict(), dose=1 - 0.5 * (rng.random(history.size) < chance))

    with pytest.raises(ValueError, match=r"randomness or memory of its own.*history\.rng"):
        figures(RepairPipeline(policy=AdaptiveCapped(rule)), SMALL)


def test_an_interval_that_is_infinite_has_an_infinite_mean_width():
    pipeline = RepairPipeline(policy=AdaptiveCapped(four_steps))
    found = figures(pipeline, SMALL.replace(n=0, k=2), rtol=0.05, level=0.95)
    assert (found["interval_width"], found["coverage"]) == (np.inf, pytest.approx(1))
