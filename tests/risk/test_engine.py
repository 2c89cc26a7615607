from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import CorrectedQ, PlugIn, Projected
from repairkit.learners import ClippedMean, DiagnosticAbstention, FunctionLearner, ProjectedFallback
from repairkit.model.figures import Figure
from repairkit.policies import FixedDirect, Policy
from repairkit.risk import FIGURES, Trial, estimate_risk
from repairkit.risk.lattice import generating_vector, prime_at_most


class Sampled(FixedDirect):
    """Its own `draw` is newer than the inherited map, so the engine must not use that map."""

    def draw(self, size, rng):
        return super().draw(size, rng)


class OneAxis(Policy):
    n_axes = 1

    def from_points(self, points):
        fixed = FixedDirect().fit(self.scenario_).from_points(np.zeros((4, points.shape[1])))[0]
        return fixed.replace(experimental_coef=self.scenario_.theta + points[0] / 10), 0.0

    def draw(self, size, rng):
        return self.from_points(rng.standard_normal((1, size)))[0]


def test_a_subclass_that_draws_its_own_way_is_sampled():
    assert FixedDirect().integrable
    assert not Sampled().integrable


def test_a_policy_may_have_any_number_of_axes():
    trial = Trial(RepairPipeline(policy=OneAxis()), Scenario(h=0.3, m=99, n=9, k=9))
    assert estimate_risk(trial, random_state=0).figures["learning_mse"] == pytest.approx(0.01, 1e-4)


@pytest.mark.parametrize(
    "budget", [(2, 1, 0), (2, 0, 2), (5, 3, 2), (150, 0, 30), (30_000, 40, 9), (2**72, 2**72, 16)]
)
def test_integrating_agrees_with_sampling(budget):
    m, n, k = budget
    scenario = Scenario(c=0.4, h=-0.6, m=m, n=n, k=k)
    learner = ProjectedFallback(16 / k) if k else ClippedMean()
    integrated, sampled = (
        estimate_risk(
            Trial(RepairPipeline(learner, Projected(), policy), scenario, level=0.9),
            rtol=rtol,
            random_state=0,
        ).figures
        for policy, rtol in ((FixedDirect(), 2e-3), (Sampled(), 5e-3))
    )
    for name in (*FIGURES, "coverage", "interval_width")[: 7 if k else 4]:
        error = np.hypot(integrated[f"{name}_se"], sampled[f"{name}_se"])
        assert abs(integrated[name] - sampled[name]) <= 4 * error, name


def hard_threshold_risk(theta, se, cut):
    """E(a − θ)² for a = M·1{|M| > cut}, from the moments of a truncated normal."""
    low, high = (-cut - theta) / se, (cut - theta) / se
    inside = stats.norm.cdf(high) - stats.norm.cdf(low)
    noise_inside = inside + low * stats.norm.pdf(low) - high * stats.norm.pdf(high)
    return theta**2 * inside + se**2 * (1 - noise_inside)


@pytest.mark.parametrize(("policy", "rtol"), [(FixedDirect(), 1e-3), (Sampled(), 2e-2)])
def test_error_bars_cover_a_closed_form(policy, rtol):
    rng, covered = np.random.default_rng(0), []
    for seed in range(300):
        k = int(2 ** rng.uniform(2, 20))
        m = int(k ** rng.uniform(1, 3))
        scenario = Scenario(h=rng.uniform(0, 4) / k**0.5, m=m, n=0, k=k, bounds=Bounds())
        se = np.sqrt(scenario.variance / k)
        cut = se * rng.uniform(0, 3)
        learner = FunctionLearner(
            lambda e, cut=cut: e.experimental_coef * (abs(e.experimental_coef) > cut)
        )
        trial = Trial(RepairPipeline(learner, PlugIn(), policy), scenario)
        found = estimate_risk(trial, rtol=rtol, max_draws=2**17, random_state=seed).figures
        error = found["learning_mse"] - hard_threshold_risk(scenario.theta, se, cut)
        covered.append(abs(error) <= 2 * found["learning_mse_se"])
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("policy", [FixedDirect(), Sampled()])
def test_max_draws_caps_the_work_and_is_reported(policy):
    pipeline = RepairPipeline(ProjectedFallback(1.0), Projected(), policy)
    trial = Trial(pipeline, Scenario(h=0.5, m=50, n=50, k=16))
    risk = estimate_risk(trial, rtol=1e-5, max_draws=30_000, random_state=0)
    assert not risk.converged
    assert 15_000 < risk.draws <= 30_000


def test_a_tighter_rtol_is_met():
    trial = Trial(RepairPipeline(assessor=CorrectedQ()), Scenario(h=0.5, m=2**30, n=2**30, k=100))
    found = estimate_risk(trial, rtol=1e-5, random_state=0).figures
    assert found["learning_mse"] == pytest.approx(2.25 / 100, rel=4e-5)


@pytest.mark.parametrize("size", [61, 127])
def test_each_lattice_component_is_the_best_by_brute_force(size):
    def error(vector):
        x = np.outer(vector, np.arange(size)) % size / size
        weights = np.array([0.3, 0.09, 0.03])[: len(vector), None]
        return np.prod(1 + weights * 2 * np.pi**2 * (x * x - x + 1 / 6), axis=0).mean()

    vector = np.rint(generating_vector(size, 3) * size).astype(int).tolist()
    for axis in (1, 2):
        best = min(error([*vector[:axis], other]) for other in range(1, size))
        assert error(vector[: axis + 1]) == pytest.approx(best, abs=1e-12)
    assert prime_at_most(size + 1) == size


def test_a_narrow_window_is_not_taken_for_no_loss():
    scenario = Scenario(h=0, m=2**60, n=0, k=2, bounds=Bounds())
    window = FunctionLearner(lambda e: 1.0 * (abs(e.experimental_coef - 1) < 5e-4))
    trial = Trial(RepairPipeline(window, PlugIn()), scenario)
    for seed in range(5):
        found = estimate_risk(trial, max_draws=2**19, random_state=seed).figures
        error = found["learning_mse"] - 1e-3 * stats.norm.pdf(1)
        assert abs(error) <= 4 * found["learning_mse_se"] < 0.05 * found["learning_mse"]


def test_a_subclass_does_not_inherit_claims_about_the_rule_it_replaces():
    class Halved(ClippedMean):
        def repair(self, evidence):
            return super().repair(evidence) / 2

    class Renamed(ClippedMean):
        pass

    evidence = FixedDirect().fit(Scenario(h=0.3, m=99, n=9, k=99)).sample(5, 0)
    assert Halved().derivative(evidence) == pytest.approx(0.5)
    assert (Halved.continuous, Renamed.continuous) == (False, True)
    assert Renamed.derivative is ClippedMean.derivative


def test_a_rule_with_its_own_fit_is_scored_as_it_is_used():
    class Shifted(ClippedMean):
        def prepare(self, m, n, k, bounds):
            self.shift_ = 1

        def fit(self, evidence):
            self.coef_ = super().fit(evidence).coef_ + self.shift_
            return self

    class Remembering(PlugIn):
        def fit(self, evidence):
            self.seen_ = evidence.reference
            return super().fit(evidence)

        def estimate(self, evidence, learner):
            return super().estimate(evidence, learner) + (self.seen_ - evidence.reference)

    trial = Trial(RepairPipeline(Shifted(), Remembering()), Scenario(h=0.5, m=999, n=9, k=100))
    found = estimate_risk(trial, random_state=0).figures
    assert found["learning_mse"] == pytest.approx(1.0225, rel=4e-3)


@pytest.mark.parametrize("budget", [(5, 30, 5), (5, 30, 1000), (3, 30, 2**53)])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_risks_follow_the_unit_of_the_coefficient(budget, unit):
    def risks(scale):
        (m, n, k), square = budget, scale**2
        bounds = Bounds(
            c_max=scale, h_max=scale, tau_min=square, contamination=0, tau_max=3 * square
        )
        scenario = Scenario(c=scale, h=0, tau=2 * square, m=m, n=n, k=k, bounds=bounds)
        pipeline = RepairPipeline(DiagnosticAbstention(0.1 * square), CorrectedQ())
        found = estimate_risk(Trial(pipeline, scenario), rtol=3e-3, random_state=0).figures
        return found["learning_mse"] / square, found["assessment_mse"] / square**2

    assert risks(unit) == pytest.approx(risks(1.0), rel=0.015)


@dataclass(frozen=True, kw_only=True)
class Shuffled(Scenario):
    """Two logarithms, in another order, and no assessment."""

    figures = (
        Figure("log_above", lambda draws: draws.coef > 50, "log_tail"),
        Figure("mse", lambda draws: draws.learning_loss, "learning"),
        Figure("log_below", lambda draws: draws.coef < -5, "log_tail"),
    )


def test_figures_are_found_by_role_and_not_by_position():
    scenario = Shuffled(h=0, tau=1, m=2**60, n=0, k=100, bounds=Bounds())
    risk = estimate_risk(Trial(RepairPipeline(), scenario), random_state=0)
    assert (risk.status, list(risk.replicates)) == ("ok", ["mse"])
    assert risk.figures["mse"] == pytest.approx(0.01, rel=3e-3)
    assert risk.figures["log_above"] == pytest.approx(stats.norm.logsf(500), abs=0.05)
    assert risk.figures["log_below"] == pytest.approx(stats.norm.logsf(50), abs=0.05)
