import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, RepairPipeline, Scenario, theory
from repairkit.assessors import JointStrength, MeanStrength, VarianceStrength
from repairkit.policies import FixedDirect
from repairkit.risk import Trial, estimate_risk

METHODS = [MeanStrength, VarianceStrength, JointStrength]


def report(assessor, evidence):
    return RepairPipeline(assessor=assessor).fit(evidence).assess().estimate


def draws(size=300, **state):
    scenario = Scenario(**{"c": 0.2, "h": -0.5, "m": 200, "n": 200, "k": 12} | state)
    return FixedDirect().fit(scenario).sample(size, 0)


def mse(assessor, scenario):
    trial = Trial(RepairPipeline(assessor=assessor), scenario)
    return estimate_risk(trial, rtol=0.01, random_state=0).figures["assessment_mse"]


@pytest.mark.parametrize("contamination", [0, 0.3])
@pytest.mark.parametrize("h", [0, -0.5, 1])
def test_joint_method_is_the_minimiser_that_a_dense_search_finds(h, contamination):
    evidence = draws(h=h, bounds=Bounds.paper(contamination))
    grid = np.linspace(-1, 1, 4001)[:, None]
    shift_se = np.sqrt(evidence.experimental_se**2 + evidence.observational_se**2)
    by_mean = np.abs(evidence.experimental_coef - evidence.observational_coef - grid) / shift_se
    excess = evidence.variance_gap - grid**2
    by_variance = np.abs(excess - np.clip(excess, 0, contamination)) / evidence.variance_gap_se
    # Where the variance distance is the larger one at both signs, they tie, and give one size.
    best = np.abs(grid[np.maximum(by_mean, by_variance).argmin(axis=0), 0])
    size = report(JointStrength(power=1.25), evidence) ** (1 / 1.25)
    np.testing.assert_allclose(size, best, atol=6e-4)


def test_without_an_experiment_the_joint_method_is_the_variance_method():
    evidence = draws(k=0)
    expected = report(VarianceStrength(), evidence)
    np.testing.assert_allclose(report(JointStrength(), evidence), expected)
    with pytest.raises(ValueError, match="needs k > 0"):
        report(MeanStrength(), evidence)


@pytest.mark.parametrize("method", METHODS)
def test_units_signs_and_batches(method):
    evidence = draws(bounds=Bounds(h_max=0.8, contamination=0.1))
    rescaled = evidence.replace(
        observational_coef=-3 * evidence.observational_coef,
        experimental_coef=-3 * evidence.experimental_coef,
        observational_variance=9 * evidence.observational_variance,
        experimental_variance=9 * evidence.experimental_variance,
        bounds=Bounds(h_max=2.4, contamination=0.9),
    )
    batch = report(method(), evidence)
    np.testing.assert_allclose(report(method(), rescaled), 3**1.5 * batch)
    np.testing.assert_allclose([report(method(), evidence[i]) for i in range(9)], batch[:9])


@pytest.mark.parametrize(
    ("target", "centre", "noise"),
    [("residual_strength", 0.3, 2.09 / 16 + 2 / 50), ("total_strength", -0.6, 2.09 / 16)],
)
def test_risk_of_the_mean_method_matches_quadrature(target, centre, noise):
    law = stats.norm(centre, noise**0.5)
    expected = law.expect(lambda x: (abs(x) ** 1.7 - abs(centre) ** 1.7) ** 2)
    scenario = Scenario(c=-0.9, h=0.3, m=50, n=50, k=16)
    assert mse(MeanStrength(target, power=1.7), scenario) == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize(("growth", "regime"), [(1, "mean"), (1.5, "joint"), (3, "variance")])
@pytest.mark.parametrize("power", [1.25, 1.5, 1.75])
def test_risk_of_the_joint_method_has_the_slope_of_each_regime(growth, regime, power):
    risks, rates = [], []
    for k in (2**14, 2**24):
        m = round(k**growth)
        states = [Scenario(h=h, m=m, n=m, k=k) for h in 2.0 ** -np.arange(0, 20, 0.5)]
        risks.append(max(mse(JointStrength(power=power), state) for state in states))
        precision = theory.auxiliary_precision(m, m, k)
        assert theory.strength_regime(m, k, precision) == regime
        rates.append(theory.target_rate("residual_strength", m, k, precision, power=power))
    measured, expected = (np.log2(last / first) / 10 for first, last in (risks, rates))
    assert measured == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("assessor", "message"),
    [
        (MeanStrength("gain"), "target must be one of 'residual_strength'"),
        (MeanStrength(power=2), "power must be a finite number > 1 and < 2; got 2"),
        (VarianceStrength(), "contamination=None"),
        (JointStrength(), "contamination=None"),
    ],
)
def test_refusals(assessor, message):
    with pytest.raises(ValueError, match=message):
        report(assessor, draws(bounds=Bounds()))
