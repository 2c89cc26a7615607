"""The four baseline learners, and the published figures behind the adaptive threshold."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from repairkit import Evidence, Scenario
from repairkit.learners import AdaptiveThreshold, Learner, NoRepair, Pooled, PreTest
from repairkit.learners.bounded_mean import bounded_mean_risk, least_favourable_risk
from repairkit.learners.soft_threshold import adaptive_threshold, soft_threshold_risk
from repairkit.policies import FixedDirect

BASELINES = [NoRepair(), Pooled(), PreTest(), AdaptiveThreshold()]


def draws(size=200, **state):
    scenario = Scenario(**{"h": 0.3, "m": 100, "n": 50, "k": 40} | state)
    return FixedDirect().fit(scenario).sample(size, random_state=0)


def test_published_minimax_risks():
    published = [0.1990, 0.4499, 0.6452, 0.7512, 0.8157, 0.8579]
    assert bounded_mean_risk(np.array([0.5, 1, 2, 3, 4, 5])) == pytest.approx(published, abs=1e-3)


@pytest.mark.parametrize("bound", [0.1, 0.6, 1.05])
def test_a_small_bound_has_the_two_point_risk(bound):
    integral = integrate.quad(lambda x: stats.norm.pdf(x) / np.cosh(bound * x), -12, 12)[0]
    exact = bound**2 * np.exp(-(bound**2) / 2) * integral
    assert bounded_mean_risk(bound) == pytest.approx(exact, abs=2e-4)


@pytest.mark.parametrize("bound", [1.3, 2.8, 7, 13, 25])
def test_the_spline_holds_between_and_past_its_knots(bound):
    assert bounded_mean_risk(bound) == pytest.approx(least_favourable_risk(bound), abs=3e-4)


def test_published_thresholds():
    found = adaptive_threshold(-np.tanh([0.5, 1, 1.5, 2, 3]))
    assert found == pytest.approx([0.4999, 0.6377, 0.8412, 1.0839, 1.6118], abs=2e-3)


@pytest.mark.parametrize(("threshold", "mean"), [(0.5, 0), (1.6, 2), (4, -1), (6, 0)])
def test_soft_threshold_risk_is_its_integral(threshold, mean):
    def loss(t):
        return (np.sign(t) * max(abs(t) - threshold, 0) - mean) ** 2 * stats.norm.pdf(t - mean)

    exact = integrate.quad(loss, -15, 15, points=[-threshold, threshold], epsabs=0)[0]
    assert soft_threshold_risk(threshold, mean) == pytest.approx(exact, rel=1e-7)


@pytest.mark.parametrize("noise_ratio", [2.0**72, 100, 1, 1e-3, 1e-8, 2.0**-72])
def test_the_threshold_minimises_the_worst_ratio_past_the_table(noise_ratio):
    biases = np.linspace(0, 25, 2501)
    oracle = bounded_mean_risk(biases)

    def worst(threshold):
        regret = (soft_threshold_risk(threshold, biases) - oracle) / (noise_ratio + oracle)
        return np.log(regret.max())

    best = optimize.minimize_scalar(worst, bounds=(0.1, 15), options={"xatol": 1e-6}).x
    evidence = Evidence.from_summary(
        observational_coef=0,
        observational_se=noise_ratio**0.5,
        experimental_coef=50 * (1 + noise_ratio) ** 0.5,
        experimental_se=1,
    )
    if noise_ratio > 1e6:
        found = adaptive_threshold(noise_ratio**-0.5)
    else:
        pull = evidence.experimental_coef - AdaptiveThreshold().fit(evidence).coef_
        found = pull * (1 + noise_ratio) ** 0.5
    assert found == pytest.approx(best, abs=1e-3)


def test_the_rules_follow_their_definitions():
    evidence = draws()
    c, m = evidence.observational_coef, evidence.experimental_coef
    c_noise, m_noise = evidence.observational_se**2, evidence.experimental_se**2
    t = (c - m) / np.sqrt(c_noise + m_noise)
    pooled = (c / c_noise + m / m_noise) / (1 / c_noise + 1 / m_noise)
    rho = -np.sqrt(m_noise / (m_noise + c_noise))
    soft = np.sign(t) * np.maximum(np.abs(t) - adaptive_threshold(rho), 0)
    expected = [
        evidence.reference,
        pooled,
        np.where(np.abs(t) <= 1.96, pooled, m),
        pooled + rho * np.sqrt(m_noise) * soft,
    ]
    for learner, coef in zip(BASELINES, expected, strict=True):
        np.testing.assert_allclose(learner.fit(evidence).coef_, coef, atol=1e-14)


@pytest.mark.parametrize("learner", [NoRepair(), Pooled(), AdaptiveThreshold()], ids=repr)
@pytest.mark.parametrize("m", [2, 100, 2**72])
def test_derivatives_match_central_differences(learner, m):
    evidence = draws(m=m, h=1.0)
    numerical = Learner.derivative(learner, evidence)
    np.testing.assert_allclose(learner.derivative(evidence), numerical, atol=1e-8)


@pytest.mark.parametrize("learner", BASELINES, ids=repr)
def test_no_experiment_keeps_the_reference(learner):
    for evidence in (draws(k=0, c=1.5), draws(k=0).replace(reference=7.0)[0]):
        np.testing.assert_array_equal(learner.fit(evidence).coef_, evidence.reference)


def test_bad_parameters():
    with pytest.raises(ValueError, match="critical_value must be a finite number > 0; got -1"):
        PreTest(-1).fit(draws())
    with pytest.raises(ValueError, match="rho must be strictly between -1 and 1"):
        adaptive_threshold(1)


@pytest.mark.parametrize("learner", BASELINES[1:], ids=repr)
def test_an_estimate_that_the_user_replaced_is_not_pooled(learner):
    evidence = Evidence.from_summary(
        observational_coef=-9000, observational_se=900, experimental_coef=1700, experimental_se=700
    )
    with pytest.raises(ValueError, match=r"own reference.* as observational_coef"):
        learner.fit(evidence.replace(reference=1650))
    assert learner.fit(evidence.replace(reference=-9000)).coef_ == learner.fit(evidence).coef_
