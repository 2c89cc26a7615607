"""Branches that are seldom taken, in any direction, against closed forms."""

import numpy as np
import pytest
from scipy import integrate, stats

from benchmarks.adaptive_risk import four_steps
from benchmarks.rare_branches import (
    STATE,
    USUAL_LOSS,
    RareBranches,
    branch,
    random_rule,
    standard_scores,
)
from repairkit import RepairPipeline, Scenario
from repairkit.assessors import PlugIn, PooledQ
from repairkit.learners import DiagnosticAbstention, FunctionLearner
from repairkit.policies import AdaptiveCapped
from repairkit.risk import Trial, estimate_risk

C, M, TAU, V = np.eye(4)


def assert_right(trial, truth, rtol, seed=0, figure="learning_mse"):
    risk = estimate_risk(trial, rtol=rtol, random_state=seed)
    assert risk.status == "ok"
    assert abs(risk.figures[figure] - truth) <= 4.5 * risk.figures[f"{figure}_se"]


@pytest.mark.parametrize("rtol", [1e-2, 1e-3])
@pytest.mark.parametrize("seed", range(3))
def test_a_repair_that_takes_q_far_above_its_mean(rtol, seed):
    """With no bias the loss is b² + 2b·sign(M − b)·√Q + Q, and Q is independent of b and M."""
    s, eta = Scenario(h=0, m=10**6, n=10**6, k=100), 0.016
    learner = DiagnosticAbstention(eta, slack=0.1, gate=False)
    gap = stats.norm(0, s.tau * np.sqrt(4 / s.m))
    log_variance = s.tau / s.m
    pull = log_variance * np.sqrt(2 / np.pi / (log_variance + s.variance / s.k))
    repairs, _ = integrate.quad(
        lambda q: (q - 2 * pull * np.sqrt(q)) * gap.pdf(q), 0.9 * eta, 3 * eta, epsabs=0
    )
    assert repairs > 0.2 * log_variance
    assert_right(Trial(RepairPipeline(learner, PooledQ()), s), log_variance + repairs, rtol, seed)


@pytest.mark.parametrize(
    ("share", "directions", "thresholds"),
    [
        (8, [TAU, -C], [3.5, 0.1]),
        (0.05, [TAU, -C], [5.1, 0.6]),
        (0.03, [V, C], [2.8, 0.9]),
        (0.1, [-V, -C], [3.1, 3.5]),
        (1.5, [C, -TAU, V], [5, 3.1, 3.1]),
        (2, [M, -C, V, TAU], [4, 2, 1, 1]),
    ],
)
def test_a_branch_with_several_conditions(share, directions, thresholds):
    pipeline = RepairPipeline(RareBranches([branch(share, directions, thresholds)]), PlugIn())
    assert_right(Trial(pipeline, STATE), USUAL_LOSS * (1 + share), 3e-3)


@pytest.mark.parametrize("kind", [(1, 1), (1, 2), (2, 2), (1, 3)])
def test_random_branches(kind):
    rng = np.random.default_rng(kind)
    for seed in range(10):
        pipeline, truth = random_rule(rng, *kind)
        assert_right(Trial(pipeline, STATE), truth, 5e-3, seed)


@pytest.mark.parametrize("seed", range(2))
def test_an_event_on_all_sides_does_not_count_typical_data_twice(seed):
    radius, share = 7.1, 0.02
    extra = share / stats.chi2.sf(radius**2, 3)

    def rule(e):
        w, _, y, z = standard_scores(e)
        return STATE.theta + np.sqrt(1 + extra * (w * w + y * y + z * z > radius**2))

    trial = Trial(RepairPipeline(FunctionLearner(rule), PlugIn()), STATE)
    assert_right(trial, 1 + share, 1e-3, seed)


def test_a_small_branch_under_an_adaptive_policy():
    learner = RareBranches([branch(0.012, [V], [4])])
    trial = Trial(RepairPipeline(learner, PlugIn(), AdaptiveCapped(four_steps)), STATE)
    assert_right(trial, 1.012 * USUAL_LOSS, 1e-2)


@pytest.mark.parametrize("seed", range(4))
def test_a_chance_near_one_keeps_an_error(seed):
    def harmful_but_for_a_large_variance(e):
        return -1.0 * (e.observational_variance < 2 + 3 * 2 * np.sqrt(2 / e.m))

    trial = Trial(RepairPipeline(FunctionLearner(harmful_but_for_a_large_variance)), STATE)
    assert_right(trial, stats.norm.cdf(3), 1e-2, seed, "harm_probability")
