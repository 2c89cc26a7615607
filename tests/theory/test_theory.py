import math

import pytest
from scipy import optimize

from repairkit import Bounds, Scenario, theory
from repairkit.model.targets import TARGETS
from repairkit.policies import FixedDirect


def rich(k):
    return theory.auxiliary_precision(k**3, k**3, k)


def test_precision_is_the_one_that_rules_see():
    bounds = Bounds(tau_min=0.5, contamination=0.01)
    evidence = FixedDirect().fit(Scenario(h=0.3, m=900, n=70, k=11, bounds=bounds)).sample(None, 0)
    ours = theory.auxiliary_precision(900, 70, 11, contamination=0.01, noise_unit=0.5)
    assert ours == pytest.approx(evidence.auxiliary_precision)


@pytest.mark.parametrize("k", [64, 2**12, 2**24])
def test_richness_of_cubic_budgets_is_log_of_half_k(k):
    assert theory.log_richness(k, rich(k)) == pytest.approx(math.log(k / 2), abs=1e-3)


@pytest.mark.parametrize("k", [8, 64, 2**24])
def test_critical_allowance_solves_its_equation_inside_its_window(k):
    richness = theory.log_richness(k, rich(k))
    root = optimize.brentq(lambda z: theory.sign_exponent(z, k, tau_max=3) - richness, 1e-6, 1e3)
    assert theory.critical_allowance(k, rich(k), tau_max=3) == pytest.approx(root)
    low, high = theory.critical_window(k, rich(k), tau_max=3)
    assert 0 < low < root < high
    width = theory.sign_exponent(high, k, tau_max=3) - theory.sign_exponent(low, k, tau_max=3)
    assert width == pytest.approx(2 * math.sqrt(richness * math.log(richness)))


def test_window_is_open_where_the_exponent_cannot_reach_its_top():
    assert theory.critical_window(2, math.exp(-3.9) / 4)[1] == math.inf


def test_frontier_falls_with_the_allowance_until_it_meets_the_precision():
    k = 1024
    assert theory.frontier(2.5 / k, k, rich(k)) == pytest.approx(math.exp(-2) / k**2)
    assert theory.frontier(100 / k, k, rich(k)) == pytest.approx(rich(k), abs=0, rel=1e-12)
    rescaled = theory.frontier(9 * 2.5 / k, k, rich(k), tau_max=9 * 2.5, noise_unit=9)
    assert rescaled == pytest.approx(81 * math.exp(-2) / k**2)


@pytest.mark.parametrize(("k", "precision"), [(16, 1 / 64), (2, 1e-9)])
def test_frontier_refuses_outside_its_regime(k, precision):
    assert not theory.has_frontier(k, precision)
    with pytest.raises(ValueError, match="needs 1 < ℓ < 2k"):
        theory.frontier(0.1, k, precision)


def test_rates_of_every_target():
    rates = {target: theory.target_rate(target, 10, 100, 0.05) for target in TARGETS}
    assert rates == pytest.approx(
        {
            "gain": 0.0101,
            "potential": 0.01,
            "population": 0.05,
            "learned_loss": 1e-4,
            "residual_strength": math.sqrt(0.005),
            "total_strength": 0.01,
        }
    )


@pytest.mark.parametrize(
    ("edge", "regimes"), [(1e-2, ("mean", "joint")), (1e-4, ("joint", "variance"))]
)
def test_strength_rate_is_continuous_where_the_regime_changes(edge, regimes):
    sides = edge * (1 + 1e-9), edge * (1 - 1e-9)
    assert tuple(theory.strength_regime(10**6, 100, side) for side in sides) == regimes
    above, below = (
        theory.target_rate("residual_strength", 10**6, 100, side, power=1.2) for side in sides
    )
    assert above == pytest.approx(below)


def test_cost_is_that_of_a_budget_whose_rate_is_the_wanted_one():
    m, n, k = 10**6, 10**6, 10**3
    assert theory.target_rate("gain", m, k, theory.auxiliary_precision(m, n, k)) < 3e-6
    cost = theory.acquisition_cost(1e-6, observational_price=0.2, diagnostic_price=50)
    assert cost == pytest.approx(0.2 * m + n + 50 * k)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.auxiliary_precision(5, 0, 0), r"n \+ k must"),
        (lambda: theory.log_richness(2.5, 0.1), "k must be a whole number"),
        (lambda: theory.frontier(0, 64, 1e-6), "eta must"),
        (lambda: theory.sign_exponent(math.nan, 4), "z must"),
        (lambda: theory.target_rate("gains", 4, 4, 0.1), "target must"),
        (lambda: theory.target_rate("residual_strength", 4, 4, 0.1, power=2), "power must"),
        (lambda: theory.acquisition_cost(0.1, diagnostic_price=0.5), "diagnostic_price must"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
