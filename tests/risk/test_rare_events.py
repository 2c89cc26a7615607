"""Events that plain sampling never sees, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.abstention_oracle import log_wrong_sign_mse
from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import Assessor, PlugIn, PooledQ
from repairkit.learners import ClippedMean, DiagnosticAbstention, FunctionLearner
from repairkit.risk import Trial, estimate_risk

UNCLIPPED = Bounds(contamination=0)


class OffByOne(Assessor):
    """With a huge m its error is 1, so the wrong-sign MSE is the chance of a wrong sign."""

    def __init__(self, theta=0.0):
        self.theta = theta

    def estimate(self, evidence, learner):
        return (self.theta - evidence.reference) ** 2 - (self.theta - learner.coef_) ** 2 + 1


def figures(learner, assessor, scenario, **options):
    trial = Trial(RepairPipeline(learner, assessor), scenario, **options)
    risk = estimate_risk(trial, random_state=1)
    assert risk.converged
    return risk.figures


def assert_matches(found, name, truth, precision):
    assert abs(found[name] - truth) <= 4 * found[f"{name}_se"]
    assert found[f"{name}_se"] <= precision


@pytest.mark.parametrize("k", [16, 400, 10**4, 2**24, 2**40])
@pytest.mark.parametrize("h", [-0.5, 0.7])
def test_chance_of_a_wrong_sign_is_a_normal_tail(k, h):
    scenario = Scenario(h=h, m=2**72, n=0, k=k, bounds=UNCLIPPED)
    found = figures(ClippedMean(), OffByOne(h), scenario)
    distance = abs(h) / np.sqrt(scenario.variance / k + scenario.tau / scenario.m)
    assert_matches(found, "log_wrong_sign_mse", stats.norm.logsf(distance), 0.03)


@pytest.mark.parametrize("distance", [2, 4, 7, 15, 30])
def test_harm_has_two_sides(distance):
    scenario = Scenario(h=0.5, m=2**60, n=0, k=9 * distance**2, bounds=UNCLIPPED)
    truth = 2 * stats.norm.sf(distance)
    found = figures(ClippedMean(), PlugIn(), scenario)
    assert_matches(found, "harm_probability", truth, 0.05 * truth)


@pytest.mark.parametrize("distance", [3, 5, 8, 20])
@pytest.mark.parametrize("side", [1, -1])
def test_a_gate_far_out_in_the_variance_gap(distance, side):
    """τ̂ is nearly exact, so the gate is a χ² tail of V̂. Nothing else is lost."""
    scenario = Scenario(h=0, m=2**80, n=3000, k=1, bounds=UNCLIPPED)
    gate = side * distance * 2 * np.sqrt(2 / 3000)
    learner = FunctionLearner(lambda e: 1.0 * (side * e.variance_gap > side * gate))
    law = stats.chi2(3000, scale=2 / 3000)
    truth = law.sf(2 + gate) if side > 0 else law.cdf(2 + gate)
    assert_matches(figures(learner, PlugIn(), scenario), "learning_mse", truth, 1e-3 * truth * 1.01)


def test_a_corner_needs_two_rare_things_at_once():
    scenario = Scenario(h=0, m=2**80, n=10**6, k=1, bounds=UNCLIPPED)
    gate = 5 * 2 * np.sqrt(2e-6)
    learner = FunctionLearner(lambda e: 1.0 * ((e.variance_gap > gate) & (e.experimental_coef > 6)))
    truth = stats.chi2.sf(10**6 * (1 + gate / 2), 10**6) * stats.norm.sf(6 / np.sqrt(2))
    assert_matches(figures(learner, PlugIn(), scenario), "learning_mse", truth, 1.01e-3 * truth)


def test_an_event_across_the_axes():
    """With m = k, a gate on M alone is oblique to the engine's coordinates."""
    scenario = Scenario(h=0, m=100, n=0, k=100, bounds=UNCLIPPED)
    learner = FunctionLearner(lambda e: 1.0 * (e.experimental_coef > 9 * np.sqrt(0.02)))
    truth = stats.norm.sf(9)
    assert_matches(figures(learner, PlugIn(), scenario), "learning_mse", truth, 1.01e-3 * truth)


def test_a_metric_sees_rare_events_too():
    scenario = Scenario(h=0.1, m=10**9, n=0, k=201, bounds=UNCLIPPED)
    metrics = {"far": lambda draws: draws.coef > 0.8}
    found = figures(ClippedMean(), PlugIn(), scenario, metrics=metrics)
    assert_matches(found, "far", stats.norm.sf(7), 0.1 * stats.norm.sf(7))


@pytest.mark.parametrize(
    "cell",
    [
        {"h": 0.3, "zeta": 0, "m": 10**5, "n": 10**5, "k": 2000, "eta": 0.02},
        {"h": 0.116, "zeta": 0, "m": 28_000, "n": 10**11, "k": 120_000, "eta": 2.3e-4},
        {"h": 0.92, "zeta": 0.32, "m": 170_000, "n": 150_000, "k": 74_000, "eta": 1.7e-3},
        {"h": -0.155, "zeta": 0.44, "m": 5 * 10**7, "n": 10**8, "k": 1500, "eta": 0.011},
        # Here the rule repairs only in a thin slab of small Q, a hundred deviations out.
        {"h": -0.002, "zeta": 0.25, "m": 10**6, "n": 10**14, "k": 9 * 10**6, "eta": 3.3e-6},
    ],
)
def test_wrong_signs_that_need_all_three_channels_to_mislead(cell):
    state = {key: value for key, value in cell.items() if key != "eta"}
    scenario = Scenario(**state, bounds=Bounds.paper(cell["zeta"]).replace(c_max=None))
    found = figures(DiagnosticAbstention(cell["eta"]), PooledQ(), scenario)
    assert found["log_wrong_sign_mse"] == pytest.approx(log_wrong_sign_mse(tau=2, **cell), abs=0.1)


def test_a_rule_that_is_never_wrong():
    learner = FunctionLearner(lambda e: e.reference)
    found = figures(learner, PlugIn(), Scenario(h=0.3, m=200, n=9, k=9))
    assert (found["assessment_mse"], found["harm_probability"]) == (0, 0)
    assert found["log_wrong_sign_mse"] == -np.inf


def test_a_rule_may_refuse_absurd_data():
    def cautious(evidence):
        if np.any(abs(evidence.experimental_coef) > 100):
            raise ValueError("absurd")
        return evidence.experimental_coef

    scenario = Scenario(h=0.3, m=200, n=9, k=100)
    found = figures(FunctionLearner(cautious), PlugIn(), scenario)
    assert_matches(found, "learning_mse", 0.0209, 2.1e-5)


def test_overflow_far_out_is_no_failure_but_nan_on_plausible_data_is():
    def softmax(evidence):
        odds = np.exp(evidence.experimental_coef)
        return odds / (1 + odds)

    scenario = Scenario(h=0.3, m=200, n=9, k=100)
    assert 0 < figures(FunctionLearner(softmax), PlugIn(), scenario)["learning_mse"] < 1
    holed = FunctionLearner(lambda e: np.where(e.experimental_coef > 0.8, np.nan, 0.0))
    with pytest.raises(ValueError, match=r"(?s)FunctionLearner.*repair.*NaN"):
        figures(holed, PlugIn(), scenario)
