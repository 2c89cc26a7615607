"""The policy that simulates rows."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, Evaluator, RepairPipeline, Scenario
from repairkit.policies import FixedDirect, RawRows

SCENARIO = Scenario(c=0.2, h=0.5, zeta=0.25, m=21, n=30, k=10, bounds=Bounds())
STATISTICS = [
    "observational_coef",
    "observational_variance",
    "experimental_coef",
    "experimental_variance",
]


def sample(policy, scenario=SCENARIO, size=20_000, seed=0):
    return policy.fit(scenario).sample(size, random_state=seed)


@pytest.mark.parametrize("counts", [{}, {"n": 0}, {"k": 0}, {"k": 1, "m": 2}], ids=str)
def test_normal_rows_have_the_law_of_the_sufficient_statistics(counts):
    rows, direct = (sample(kind(), SCENARIO.replace(**counts)) for kind in (RawRows, FixedDirect))
    for name in STATISTICS:
        assert stats.ks_2samp(getattr(rows, name), getattr(direct, name)).pvalue > 1e-3
    assert (rows.budget, rows.dof) == (direct.budget, direct.dof)


@pytest.mark.parametrize(
    "noise", [stats.t(9), stats.laplace, stats.gamma(2, loc=7, scale=3), stats.poisson(4)]
)
def test_any_noise_is_standardised_and_keeps_its_kurtosis(noise):
    evidence = sample(RawRows(noise), SCENARIO.replace(k=0))
    variance = evidence.experimental_variance
    assert evidence.observational_coef.mean() == pytest.approx(0.2, abs=0.01)
    assert variance.mean() == pytest.approx(2.5, rel=0.01)
    assert variance.var() == pytest.approx(2.5**2 * (2 + noise.stats(moments="k")) / 30, rel=0.08)


@pytest.mark.skipif(not hasattr(stats, "Uniform"), reason="scipy has this interface from 1.15")
def test_scipys_newer_distributions():
    evidence = sample(RawRows(stats.Uniform(a=1, b=9)))
    assert evidence.experimental_variance.mean() == pytest.approx(2.5, rel=0.01)


def test_noise_without_a_variance_has_the_normal_quartiles():
    means = sample(RawRows(stats.cauchy(3, 9))).experimental_coef
    # A mean of Cauchy draws has the law of one.
    assert stats.iqr(means, scale="normal") == pytest.approx(2.5**0.5, rel=0.04)
    assert np.median(means) == pytest.approx(0.7, abs=0.04)


def test_unequal_noise_and_varying_effects():
    policy = RawRows(observational_scale=2, cheap_scale=0.5, diagnostic_scale=3, effect_sd=2)
    evidence, diagnostic = sample(policy), 9 * 2.5 + 4
    assert evidence.observational_variance.mean() == pytest.approx(4 * 2 + 4, rel=0.01)
    assert evidence.experimental_coef.var() == pytest.approx(diagnostic / 10, rel=0.03)
    pooled = (30 * 2.5 / 4 + 9 * diagnostic) / 39
    assert evidence.experimental_variance.mean() == pytest.approx(pooled, rel=0.01)


def test_robust_errors_allow_for_kurtosis():
    scenario = SCENARIO.replace(m=1000, n=1000)
    plain, robust = (
        sample(RawRows(stats.laplace, robust=r), scenario, 1500) for r in (False, True)
    )
    assert robust.variance_gap_se.mean() == pytest.approx(robust.variance_gap.std(), rel=0.07)
    assert plain.variance_gap_se.mean() < 0.7 * plain.variance_gap.std()


def test_the_evaluator_measures_what_a_broken_assumption_costs():
    policies = [RawRows(), RawRows(diagnostic_scale=2), RawRows(diagnostic_scale=2, robust=True)]
    grid = {"h": [0.3], "m": [30], "n": [100], "k": [10], "bounds": [Bounds()], "policy": policies}
    frame = (
        Evaluator({"p": RepairPipeline()}, grid, rtol=0.02, level=0.95, random_state=0).run().frame
    )
    assert frame.learning_mse.tolist() == pytest.approx([0.209, 0.836, 0.836], rel=0.08)
    assert frame.coverage.tolist() == pytest.approx([0.95, 0.73, 0.95], abs=0.025)


def test_memory_does_not_grow_with_draws_times_rows():
    tracemalloc.start()
    sample(RawRows(), SCENARIO.replace(m=2000), size=4000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


@pytest.mark.parametrize(
    ("policy", "changes", "message"),
    [
        (RawRows(), {"m": 2**72}, "m . n . k must be at most 1,000,000"),
        (RawRows("t"), {}, "noise must be one univariate scipy.stats distribution"),
        (RawRows(stats.t), {}, "noise must be"),
        (RawRows(stats.t(-1)), {}, "noise must be"),
        (RawRows(stats.norm(0, [1, 2])), {}, "noise must be"),
        (RawRows(cheap_scale=0), {}, "cheap_scale must be a finite number > 0"),
        (RawRows(effect_sd=-1), {}, "effect_sd must be"),
        (RawRows(robust=True), {"k": 1}, "needs k >= 2"),
        (RawRows(stats.bernoulli(0.5)), {"m": 2}, "Discrete noise needs larger counts"),
    ],
)
def test_refusals(policy, changes, message):
    with pytest.raises(ValueError, match=message):
        sample(policy, SCENARIO.replace(**changes))
