from itertools import product

import numpy as np
import pytest

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import CorrectedQ, PlugIn, PooledQ, Posterior, Projected
from repairkit.learners import (
    ClippedMean,
    DiagnosticAbstention,
    FunctionLearner,
    ProjectedFallback,
    SoftAbstention,
)
from repairkit.minimax import worst_case
from repairkit.policies import FixedDirect
from repairkit.risk import Trial, estimate_risk

UNCLIPPED = FunctionLearner(lambda evidence: evidence.experimental_coef)


class Sampled(FixedDirect):
    def draw(self, size, rng):
        return super().draw(size, rng)


@pytest.mark.parametrize(("policy", "tolerance"), [(FixedDirect(), 3e-3), (Sampled(), 0.08)])
def test_closed_form(policy, tolerance):
    # With a = M the plug-in error is 2(M − b)(M − θ), and b is all but exact.
    k, variance = 50, 2.5 + 1 + 0.3
    pipeline = RepairPipeline(UNCLIPPED, PlugIn(), policy)
    worst = worst_case(pipeline, 10**12, 10, k, Bounds.paper(0.3))
    noise = variance / k
    assert worst.learning_mse == pytest.approx(noise, rel=tolerance)
    assert worst.assessment_mse == pytest.approx(4 * noise + 12 * noise**2, rel=tolerance)
    assert worst.assessment_state.variance == pytest.approx(variance, rel=tolerance)
    assert worst.converged
    assert worst.is_feasible(1.1 * noise)
    assert not worst.is_feasible(0.9 * noise)
    assert "not a proof" in str(worst)


def test_finds_the_edge_of_a_sheer_gate():
    # Just below the gate the rule keeps b, and so loses h² = 0.9η.
    eta = 64 / 2**24
    pipeline = RepairPipeline(DiagnosticAbstention(eta, slack="fixed"), PooledQ())
    worst = worst_case(pipeline, 2**72, 2**72, 2**24)
    assert worst.learning_mse == pytest.approx(0.9 * eta, rel=2e-3)
    assert worst.assessment_state.h**2 == pytest.approx(0.9 * eta, rel=2e-3)


def lopsided(evidence):
    """Go wrong only for some negative biases, and only on one side in c."""
    contrast = evidence.experimental_coef - evidence.observational_coef
    is_bad = (np.abs(contrast + 0.37) < 0.02) & (evidence.observational_coef > 0.2)
    return evidence.experimental_coef + 0.5 * is_bad


@pytest.mark.parametrize(
    ("learner", "assessor", "k", "contamination"),
    [
        (DiagnosticAbstention(32 / 1024), PooledQ(), 1024, 0),
        (ProjectedFallback(32 / 256), Projected(), 256, 0.2),
        (SoftAbstention(threshold=0.15), Posterior(), 256, 0),
        (FunctionLearner(lopsided), PlugIn(), 8192, 0),
    ],
)
def test_is_not_below_a_dense_grid(learner, assessor, k, contamination):
    pipeline = RepairPipeline(learner, assessor)
    budget = {"m": k**3, "n": k**3, "k": k, "bounds": Bounds.paper(contamination)}
    worst = worst_case(pipeline, **budget)
    assert worst.learning_state.in_bounds
    assert worst.assessment_state.in_bounds
    trial = Trial(pipeline, Scenario(h=0, **budget))
    biases = np.r_[np.linspace(-1, 1, 51), np.linspace(1, 7, 49) / k**0.5]
    rough = {}
    for h, (c, tau), zeta in product(biases, [(1, 2.5), (0, 1)], {0, contamination}):
        state = Scenario(c=c, h=h, tau=tau, zeta=zeta, **budget)
        rough[state] = estimate_risk(trial.at(state), rtol=0.02, max_draws=2**14, random_state=1)
    for name in ("learning_mse", "assessment_mse"):
        for state in sorted(rough, key=lambda at: -rough[at].figures[name])[:3]:
            risk = estimate_risk(trial.at(state), max_draws=2**19, random_state=2)
            assert getattr(worst, name) >= 0.995 * risk.figures[name]


def test_is_repeatable_and_free_of_units():
    pipeline = RepairPipeline(ClippedMean(), CorrectedQ())
    worst = worst_case(pipeline, 500, 500, 20)
    assert worst == worst_case(pipeline, 500, 500, 20)
    bounds = Bounds(c_max=1e3, h_max=1e3, tau_min=1e6, tau_max=2.5e6, contamination=0)
    scaled = worst_case(pipeline, 500, 500, 20, bounds)
    assert scaled.assessment_mse == pytest.approx(1e12 * worst.assessment_mse, rel=3e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": Bounds(c_max=1, h_max=1, contamination=0)}, "lacks tau_min, tau_max"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"rtol": 0}, "rtol must be"),
        ({"pipeline": ClippedMean()}, "pipeline must be an instance of RepairPipeline"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        worst_case(**{"pipeline": RepairPipeline(), "m": 9, "n": 9, "k": 9} | changes)
