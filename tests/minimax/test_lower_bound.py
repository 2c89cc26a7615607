import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit.assessors import PooledQ, Posterior
from repairkit.learners import ClippedMean, NoRepair
from repairkit.minimax import (
    frontier,
    learning_lower_bound,
    lower_bound,
    sign_bound,
    worst_case,
)
from repairkit.minimax.prior_search import PriorPair
from repairkit.minimax.state_space import StateSpace

#: The paper's class where its noise is largest, and with c known, which is quicker to search.
NARROW = Bounds(c_max=0, h_max=1, tau_min=2.5, tau_max=2.5, contamination=0)


@pytest.mark.parametrize(
    ("limit", "minimax_risk"),
    [(0.5, 0.1990), (2, 0.6452), (5, 0.8579)],
)
def test_bounded_normal_mean(limit, minimax_risk):
    # The figures are Armstrong, Kline and Sun's. Here c is known, and ζ hides h² entirely.
    bounds = Bounds(c_max=0, h_max=limit, tau_min=1e6, tau_max=1e6, contamination=limit**2)
    bound = learning_lower_bound(10**12, 10**12, 10**6, bounds)
    assert bound.learning_mse == pytest.approx(minimax_risk, abs=1e-3)


def test_sign_obstruction_matches_the_two_point_problem():
    z, k = 8, 2**24
    scores = np.linspace(-10, 10, 2001)
    weights = stats.norm.pdf(scores) * 0.01

    def risks(r, log_penalty):
        mean = r * np.tanh(r * (r + scores * 2.5**0.5) / 2.5)
        coef = mean / (1 + 4 * (r * r - mean**2) / math.exp(log_penalty))
        return weights @ (coef - r) ** 2, weights @ (2 * coef * (mean - r)) ** 2

    hardest = max(
        risks(r, optimize.brentq(lambda at, r=r: risks(r, at)[0] - z, -25, 5))[1]
        for r in np.linspace(3.2, 4, 17)
    )
    bound = lower_bound(z / k, k**3, k**3, k)
    assert 0.97 * hardest < k * k * bound.assessment_mse < 1.001 * hardest
    by_sign = sign_bound(z / k, k, lambda r: 2.5 + r**2)
    assert by_sign == pytest.approx(bound.assessment_mse, rel=0.05, abs=0)


def test_the_reported_prior_gives_the_reported_bound(monkeypatch):
    monkeypatch.setattr("repairkit.minimax.lower_bounds._ROUNDS", 1)
    m, n, k, eta = 40, 60, 12, 0.5
    bound = lower_bound(eta, m, n, k, Bounds.paper(0.2))
    assert bound.assessment_mse == pytest.approx(bound.estimate - 4 * bound.standard_error)
    c, h, tau, zeta, alpha, beta = bound.prior.to_numpy().T
    for state in bound.prior[["c", "h", "tau", "zeta"]].to_dict("records"):
        assert Scenario(**state, m=m, n=n, k=k, bounds=Bounds.paper(0.2)).in_bounds
    theta, variance, size = c + h, tau + h**2 + zeta, 30_000
    rng, shares = np.random.default_rng(0), (alpha + beta) / 2
    source = rng.choice(len(c), size, p=shares)
    laws = [
        lambda at: stats.norm(c[at], np.sqrt(tau[at] / m)),
        lambda at: stats.norm(theta[at], np.sqrt(variance[at] / k)),
        lambda at: stats.chi2(m - 1, scale=tau[at] / (m - 1)),
        lambda at: stats.chi2(n + k - 1, scale=variance[at] / (n + k - 1)),
    ]
    data = [law(source).rvs(random_state=rng) for law in laws]
    logs = sum(law(slice(None)).logpdf(seen[:, None]) for law, seen in zip(laws, data, strict=True))
    likelihood = special.softmax(logs, axis=1)
    likelihood /= (likelihood @ shares)[:, None]
    assessed, learned = likelihood * alpha, likelihood * beta * bound.penalty
    mean = assessed @ theta / assessed.sum(axis=1)
    doubt = 4 * (assessed * (theta - mean[:, None]) ** 2).sum(axis=1)
    reference = np.clip(data[0], -1, 1)
    coef = (doubt * reference + learned @ theta) / (doubt + learned.sum(axis=1))
    losses = doubt * (coef - reference) ** 2
    losses += (learned * ((coef[:, None] - theta) ** 2 - eta)).sum(axis=1)
    assert stats.sem(losses) < 0.03 * bound.estimate
    assert bound.estimate == pytest.approx(losses.mean(), abs=4 * stats.sem(losses))


def test_new_states_leave_the_prior_a_probability():
    """Otherwise a search that gains nothing from them would overstate the bound."""
    space, state = StateSpace(128, 128, 16, Bounds.paper()), np.array([[0, 0.8, 2.5, 0]])
    alone = PriorPair(state, np.ones(1), np.full(1, 0.1))
    values = [
        priors.value(space, 0.01, 2**12, np.random.default_rng(0))
        for priors in (alone, alone.joined_by(state))
    ]
    assert 0.9 * values[0] < values[1] < 1.01 * values[0]


def test_the_bound_is_zero_where_never_repairing_is_feasible():
    budget = (4096, 4096, 64)
    assert worst_case(RepairPipeline(NoRepair(), PooledQ()), *budget).is_feasible(1.03)
    assert lower_bound(1.03, *budget).assessment_mse == 0


def test_adaptive_policies_get_one_more_cheap_draw_and_a_random_state_is_a_seed():
    bounds = NARROW.replace(h_max=0.5)
    adaptive, fixed = (
        learning_lower_bound(5, n, 3, bounds, adaptive=n < 3, random_state=np.random.RandomState(0))
        for n in (2, 3)
    )
    assert adaptive.learning_mse == fixed.learning_mse


@pytest.mark.slow
def test_on_the_frontier_our_rule_lies_between_the_bound_and_the_papers_rules():
    mine = {"mine": RepairPipeline(ClippedMean(), Posterior())}
    table = frontier([0.125, 1 / 64], 64**3, 64**3, 64, pipelines=mine)
    assert table.z.tolist() == [1] * 8 + [8] * 8
    tight, loose = (rows.set_index("rule") for _, rows in table.groupby("eta"))
    assert not tight.feasible[tight.kind.isin(["ours", "paper", "user"])].any()
    assert tight.assessment_mse["Lower bound"] == math.inf
    assert "least feasible eta" in tight.note[tight.kind == "ours"].item()
    assert "4V*" in loose.note["ProjectedFallback + Projected"]
    ranked = loose[loose.feasible & (loose.kind != "asymptotic")].sort_values("assessment_mse")
    assert ranked.kind.tolist() == ["lower_bound", "ours", "user", "paper", "paper", "paper"]
    bound, ours, _, paper, *_ = ranked.assessment_mse
    assert ours < 1.4 * bound
    assert paper > 50 * ours
    assert 0.98 * 0.125 < ranked.learning_mse.iloc[1] <= 0.125
    # Here the curve is at its floor E = 1/m + 1/(n+k).
    assert loose.assessment_mse["Asymptotic curve"] == pytest.approx(2 / 64**3, rel=1e-3)


def test_refusals():
    with pytest.raises(ValueError, match="eta must be a finite number > 0; got 0"):
        lower_bound(0, 9, 9, 9)
    with pytest.raises(ValueError, match="bounds must declare"):
        lower_bound(1, 9, 9, 9, Bounds())
    with pytest.raises(TypeError, match="etas must be an instance of Iterable; got float"):
        frontier(0.1, 9, 9, 9)
