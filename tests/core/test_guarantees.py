"""What the rules promise under the fixed design."""

import numpy as np
import pytest

from repairkit import Bounds, RepairPipeline, Scenario, assess_repair, learners
from repairkit.assessors import PlugIn, PooledQ, Projected, Stein
from repairkit.learners import ClippedMean, FunctionLearner, ProjectedFallback
from repairkit.policies import FixedDirect
from repairkit.risk import Trial, estimate_risk

ERROR = {"error": lambda draws: draws.estimate - draws.truth}


def figures(pipeline, scenario, rtol=1e-3, **options):
    return estimate_risk(Trial(pipeline, scenario, **options), rtol=rtol, random_state=0).figures


@pytest.mark.parametrize("target", ["gain", "potential", "population"])
@pytest.mark.parametrize(("c", "h", "k"), [(0, 0, 4), (0.9, 0.9, 16), (-1, -1, 3), (0.2, -0.4, 99)])
def test_stein_is_unbiased_for_the_clipped_mean(target, c, h, k):
    scenario = Scenario(c=c, h=h, m=20, n=5, k=k)
    stein, plug_in = (
        figures(RepairPipeline(ClippedMean(), assessor(target)), scenario, metrics=ERROR)
        for assessor in (Stein, PlugIn)
    )
    assert abs(stein["error"]) <= 4 * stein["error_se"]
    assert plug_in["error"] > 20 * max(stein["error_se"], plug_in["error_se"])


def test_stein_is_unbiased_with_a_numerical_derivative():
    learner = FunctionLearner(lambda e: np.tanh(3 * e.experimental_coef), continuous=True)
    found = figures(RepairPipeline(learner, Stein()), Scenario(h=0.2, m=9, n=3, k=8), metrics=ERROR)
    assert abs(found["error"]) <= 4 * found["error_se"] < 0.01


@pytest.mark.parametrize(
    "base",
    [None, FunctionLearner(lambda e: e.experimental_coef + 0.499 * np.sqrt(16 / e.k))],
    ids=["default", "as far off as is kept"],
)
def test_the_fallback_keeps_its_allowance_despite_contamination(base):
    rng = np.random.default_rng(0)
    for _ in range(40):
        k = int(2 ** rng.uniform(1, 16))
        c, h = rng.choice([-1, 0, 1, rng.uniform(-1, 1)], 2)
        scenario = Scenario(c=c, h=h, tau=2.5, zeta=0.5, m=k**2, n=k**2, k=k)
        pipeline = RepairPipeline(ProjectedFallback(16 / k, base), PlugIn())
        assert figures(pipeline, scenario, rtol=1e-2)["learning_mse"] <= 16 / k


def test_contamination_breaks_abstention_as_the_paper_says():
    pipeline = RepairPipeline(learners.DiagnosticAbstention(0.01, gate=False), PooledQ())
    found = figures(pipeline, Scenario(h=0, zeta=0.25, m=10**12, n=10**12, k=10**4))
    names = "learning_mse", "mean_gain", "assessment_mse", "harm_probability"
    assert [found[name] for name in names] == pytest.approx([0.25, -0.25, 0.25, 1], rel=1e-3)


@pytest.mark.parametrize("k", [4096, 2**16, 2**20])
def test_the_projected_fallback_assesses_at_the_rate_of_q(k):
    pipeline = RepairPipeline(ProjectedFallback(128 * np.log(k) / k), Projected())
    found = figures(pipeline, Scenario(h=0.6, m=k**3, n=k**3, k=k))
    assert found["assessment_mse"] * k**3 == pytest.approx(2 * 2.36**2 + 2 * 2**2, rel=0.2)


@pytest.mark.parametrize("name", sorted(set(learners.__all__) - {"Learner"}))
@pytest.mark.parametrize(("h", "k"), [(0, 3), (0.3, 40), (-0.8, 16)])
def test_the_interval_covers_the_realized_gain(name, h, k):
    learner = getattr(learners, name)
    # The function is chosen to flatter itself: it always overshoots the experiment.
    learner = (
        learner(lambda e: 3 * e.experimental_coef) if learner is FunctionLearner else learner()
    )
    learner.set_params(**{"eta": 16 / k} if "eta" in learner.get_params() else {})
    scenario = Scenario(c=0.1, h=h, m=5000, n=5000, k=k)
    evidence = FixedDirect().fit(scenario).sample(20_000, random_state=k)
    coef = learner.fit(evidence).coef_
    gain = (scenario.theta - evidence.reference) ** 2 - (scenario.theta - coef) ** 2
    low, high = assess_repair(evidence, coef, level=0.9).gain_interval
    assert np.mean((low <= gain) & (gain <= high)) >= 0.9 - 0.007


def test_the_plain_interval_is_exact_with_few_degrees_of_freedom():
    scenario = Scenario(h=0.3, m=10, n=0, k=3, bounds=Bounds())
    found = figures(RepairPipeline(), scenario, level=0.8)
    assert abs(found["coverage"] - 0.8) <= 4 * found["coverage_se"] < 0.02
