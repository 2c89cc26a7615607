import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from repairkit.minimax import sign_bound


def formula(r, penalty, eta, k, v):
    """The bound for one pair and one λ, written as it is stated."""

    def integrand(mean):
        mu = r * math.tanh(k * r * mean / v)
        doubt = r**2 / math.cosh(k * r * mean / v) ** 2
        loss = 4 * doubt * penalty * mu**2 / (penalty + 4 * doubt) + penalty * doubt
        return loss * math.exp(-k * (mean - r) ** 2 / (2 * v)) * math.sqrt(k / (2 * math.pi * v))

    reach = 9 * math.sqrt(v / k)
    return integrate.quad(integrand, r - reach, r + reach, epsabs=0, epsrel=1e-8)[0] - penalty * eta


@pytest.mark.parametrize(
    ("eta", "k", "variance"),
    [(0.125, 64, lambda r: 2.5), (0.05, 40, lambda r: 1 + 3 * r), (0.5, 16, lambda r: 2 + r**2)],
)
def test_it_is_the_maximum_of_the_stated_formula(eta, k, variance):
    def loss(at):
        r = min(math.sqrt(eta) * (1 + math.exp(at[0])), 1)
        return -formula(r, math.exp(at[1]), eta, k, variance(r))

    start = [-2, math.log(eta) - 2 * k * eta / variance(eta**0.5)]
    best = optimize.minimize(loss, start, method="Nelder-Mead", options={"fatol": 1e-14})
    assert sign_bound(eta, k, variance) / -best.fun == pytest.approx(1, rel=1e-5)


def test_the_bayes_rule_of_the_edge_pair_attains_it():
    # With R just above √η the best pair is ±R, and its Bayes rule spends exactly η there.
    eta, k, v, r = 0.1, 30, 2.0, 0.318
    normal, step = np.linspace(-10, 10, 4001, retstep=True)
    mean, weights = r + math.sqrt(v / k) * normal, step * stats.norm.pdf(normal)
    mu = r * np.tanh(k * r * mean / v)

    def coef(log_penalty):
        return mu / (1 + 4 * (r**2 - mu**2) / math.exp(log_penalty))

    a = coef(optimize.brentq(lambda at: weights @ (coef(at) - r) ** 2 - eta, -30, 5))
    risk = weights @ (a * (2 * mu - a) - (r**2 - (r - a) ** 2)) ** 2
    assert sign_bound(eta, k, v, h_max=r) / risk == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize("variance", [lambda r: 2 + 5 * r, lambda r: 2 * math.exp(-r)])
def test_the_floor_and_its_exponent_depend_on_the_variance_at_zero(variance):
    k = 2**40
    assert k**2 * sign_bound(8 / k, k, variance) == pytest.approx(sign_bound(8, 1, 2, 9), rel=1e-3)
    exponents = [-math.log(k**2 * sign_bound(z / k, k, variance)) / z for z in (32, 128, 512)]
    assert exponents == sorted(exponents, reverse=True)
    assert 1 < exponents[-1] < 1.15


@pytest.mark.parametrize("seed", range(5))
def test_it_is_free_of_units_and_falls_with_the_allowance_and_the_count(seed):
    rng = np.random.default_rng(seed)
    k, v, z, unit = int(rng.integers(50, 5000)), rng.uniform(1, 3), rng.uniform(3, 20), 1e-20
    bound = sign_bound(z / k, k, v)
    rescaled = sign_bound(unit**2 * z / k, k, unit**2 * v, unit) / unit**4
    assert rescaled / bound == pytest.approx(1)
    assert 0 < sign_bound(1.05 * z / k, k, v) < bound
    assert 0 < sign_bound(z / k, k + 9, v) < bound


def test_a_noisy_stretch_far_from_zero_is_found():
    quiet = sign_bound(0.02, 1024, 1)
    assert sign_bound(0.02, 1024, lambda r: 15 if 0.3 < r < 0.4 else 1) > 1e9 * quiet > 0


def test_the_two_extremes():
    assert sign_bound(1, 64, 2.5) == sign_bound(0.1, 64, 2.5, h_max=0) == 0
    assert sign_bound(0.5, 0, 2.5) == math.inf
    # No learner is feasible below the peak over r of the pair's Bayes risk, r²·E sech²(krM/v).
    normal = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    peak = max(s * np.mean(np.cosh(s + s**0.5 * normal) ** -2) for s in np.linspace(1, 2, 21))
    assert sign_bound(0.99 * peak * 2 / 64, 64, 2) == math.inf
    assert sign_bound(1.01 * peak * 2 / 64, 64, 2) < math.inf


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"eta": 0}, "eta must"),
        ({"k": 2.5}, "k must"),
        ({"h_max": math.inf}, "h_max must"),
        ({"variance": -1, "eta": 4}, "variance must"),
        ({"variance": lambda r: r - 0.5}, r"variance\(0.35\d*\) must be a finite number > 0"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        sign_bound(**{"eta": 0.125, "k": 64, "variance": 2.5} | changes)
