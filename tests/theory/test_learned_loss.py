import numpy as np
import pytest

from repairkit import Bounds, Evidence, RepairPipeline, Scenario, theory
from repairkit.assessors import (
    CorrectedQ,
    PlugIn,
    PooledQ,
    Posterior,
    Projected,
    RateSelected,
    Stein,
    SteinOrPlugIn,
)
from repairkit.learners import ClippedMean, DiagnosticAbstention, PreTest, SoftAbstention
from repairkit.policies import FixedDirect
from repairkit.risk import Trial, estimate_risk

SCENARIO = Scenario(c=0.7, h=0.8, m=4000, n=4000, k=12)
TARGET = "learned_loss"


def report(learner, assessor, evidence):
    return RepairPipeline(learner, assessor).fit(evidence).assess().estimate


def figures(learner, assessor, scenario, **options):
    trial = Trial(RepairPipeline(learner, assessor), scenario, **options)
    return estimate_risk(trial, random_state=0).figures


@pytest.mark.parametrize("assessor", [PlugIn, Stein, PooledQ, CorrectedQ, RateSelected, Posterior])
@pytest.mark.parametrize("learner", [ClippedMean(), SoftAbstention(threshold=0.7)])
def test_it_is_the_potential_less_the_gain(assessor, learner):
    evidence = FixedDirect().fit(SCENARIO).sample(300, 0)
    loss, potential, gain = (
        report(learner, assessor(target), evidence) for target in (TARGET, "potential", "gain")
    )
    np.testing.assert_allclose(loss, potential - gain, atol=1e-12)


def test_the_truth_is_the_learning_loss_and_stein_is_unbiased_for_it():
    metrics = {"truth": lambda draws: draws.truth, "report": lambda draws: draws.estimate}
    found = figures(ClippedMean(), Stein(TARGET), SCENARIO, metrics=metrics)
    assert found["truth"] == pytest.approx(found["learning_mse"])
    assert found["report"] == pytest.approx(found["learning_mse"], rel=0.03)


@pytest.mark.parametrize("k", [256, 2**20])
@pytest.mark.parametrize("assessor", [Stein, CorrectedQ, SteinOrPlugIn])
def test_the_risk_for_the_mean_is_the_variance_of_a_chi_square(assessor, k):
    scenario = Scenario(h=0.5, m=k**3, n=k**3, k=k)
    rate = theory.target_rate(TARGET, k**3, k, theory.auxiliary_precision(k**3, k**3, k))
    risk = figures(ClippedMean(), assessor(TARGET), scenario)["assessment_mse"]
    assert risk / rate == pytest.approx(2 * 2.25**2, rel=0.01)


def test_projection_keeps_a_report_to_the_losses_that_the_interval_allows():
    # Contamination makes the gate move by about 0.55, and Q takes that repair to be exact.
    scenario = Scenario(h=0, zeta=0.3, m=10**9, n=10**9, k=10**6, bounds=Bounds.paper(0.3))
    evidence = FixedDirect().fit(scenario).sample(50, 0)
    gate = DiagnosticAbstention(0.1, gate=False)
    assert not report(gate, PooledQ(TARGET), evidence).any()
    np.testing.assert_allclose(report(gate, Projected(target=TARGET), evidence), 0.3, atol=0.03)


def test_the_default_never_calls_the_experiments_estimate_free_of_error():
    evidence = Evidence.from_summary(
        observational_coef=9, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    )
    for learner in ClippedMean(), PreTest():
        result = RepairPipeline(learner, SteinOrPlugIn(TARGET)).fit(evidence).assess()
        assert (result.coef, result.estimate) == pytest.approx((2, 0.25))
        assert "Squared error of the repair" in str(result)
    with pytest.raises(ValueError, match="continuous"):
        report(PreTest(), Stein(TARGET), evidence)
