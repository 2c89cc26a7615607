from itertools import product

import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import Assessor, CorrectedQ, PlugIn, PooledQ, Posterior, Projected
from repairkit.learners import (
    ClippedMean,
    DiagnosticAbstention,
    FunctionLearner,
    Learner,
    ProjectedFallback,
    SoftAbstention,
)
from repairkit.minimax import worst_case
from repairkit.minimax.coarse_risk import WRONG_SIGN, CoarseRisk
from repairkit.minimax.state_space import State, StateSpace
from repairkit.policies import AdaptiveCapped, FixedDirect, Query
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
    assert worst.status == ("sampled" if isinstance(policy, Sampled) else "ok")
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


def test_finds_a_wrong_sign_far_out():
    # Just above the gate, a wrong sign misjudges the gain by 4h². It lies 8 errors out.
    eta, m, k = 200 / 1024, 2**72, 1024
    gate = DiagnosticAbstention(eta, slack="fixed", gate=False)
    worst = worst_case(RepairPipeline(gate, PooledQ()), m, m, k)
    square = 0.9 * eta
    expected = 16 * square**2 * stats.norm.sf((k * square / (2.5 + square)) ** 0.5)
    assert worst.assessment_mse == pytest.approx(expected, rel=0.03, abs=0)


def test_the_fixed_design_has_one_worst_case_however_it_is_written():
    def spend_in_halves(history):
        left = history.left
        half = np.minimum(left.diagnostic, 512)
        return Query(observational=left.observational, cheap=left.cheap, diagnostic=half, dose=1)

    gate, budget = DiagnosticAbstention(48 / 1024, slack="fixed"), (2**40, 2**40, 1024)
    fixed = worst_case(RepairPipeline(gate, PooledQ()), *budget)
    adaptive = worst_case(RepairPipeline(gate, PooledQ(), AdaptiveCapped(spend_in_halves)), *budget)
    assert adaptive.status == "ok"
    assert adaptive.learning_mse == pytest.approx(fixed.learning_mse, rel=0.05)
    assert adaptive.assessment_mse == pytest.approx(fixed.assessment_mse, rel=0.05)


def test_an_infinite_risk_is_called_unresolved():
    def james_stein(evidence):
        shift = evidence.experimental_coef - evidence.reference
        return evidence.experimental_coef - evidence.experimental_se**2 / shift

    bounds = Bounds(c_max=0, h_max=0.2, tau_min=2, tau_max=2, contamination=0)
    worst = worst_case(RepairPipeline(FunctionLearner(james_stein), PlugIn()), 99, 99, 64, bounds)
    assert worst.status == "unresolved"
    assert worst.reason in str(worst)
    assert not worst.is_feasible(1e12)
    assert worst.allowance == np.inf


def test_the_search_sees_a_wrong_sign_at_twenty_four_errors():
    # At h = 1 the rule moves by ±1 and reports a gain of 1, which a wrong sign makes −3.
    class KnownSize(Learner):
        def repair(self, evidence):
            return np.sign(evidence.experimental_coef)

    class Confident(Assessor):
        def estimate(self, evidence, learner):
            return np.ones(evidence.shape)

    k = 2000
    space = StateSpace(2**72, 2**72, k, Bounds.paper().replace(c_max=0))
    trial = space.trial(RepairPipeline(KnownSize(), Confident()))
    found = CoarseRisk(trial, space, 2039)(State(0, 1, 2.5, 0))[WRONG_SIGN]
    assert found == pytest.approx(16 * stats.norm.sf((k / 3.5) ** 0.5), rel=0.3, abs=0)


def test_a_rule_with_a_plain_if_has_the_worst_case_of_its_vectorised_twin():
    def one_at_a_time(evidence):
        if abs(evidence.experimental_coef - evidence.reference) > 0.4:
            return evidence.experimental_coef
        return evidence.reference

    def twin(evidence):
        is_far = np.abs(evidence.experimental_coef - evidence.reference) > 0.4
        return np.where(is_far, evidence.experimental_coef, evidence.reference)

    budget = (4096, 4096, 64, Bounds(c_max=0, h_max=1, tau_min=2, tau_max=2, contamination=0))
    with pytest.warns(UserWarning, match="draw by draw"):
        slow = worst_case(RepairPipeline(FunctionLearner(one_at_a_time), PlugIn()), *budget)
    fast = worst_case(RepairPipeline(FunctionLearner(twin), PlugIn()), *budget)
    assert slow.learning_mse == pytest.approx(fast.learning_mse, rel=0.04)
    assert slow.assessment_mse == pytest.approx(fast.assessment_mse, rel=0.04)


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
