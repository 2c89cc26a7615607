"""Every way of simulating an adaptive experiment gives the law of the raw rows."""

import numpy as np
import pytest
from scipy import stats

from repairkit import Evidence, Scenario
from repairkit.policies import AdaptiveCapped, FixedDirect, Query, Reservoir, StopWhenSignClear

SMALL = Scenario(c=0.3, h=0.6, tau=1.5, m=7, n=3, k=9)
FIELDS = (
    "observational_coef",
    "observational_variance",
    "experimental_coef",
    "experimental_variance",
    "m",
    "n",
    "k",
    "dof",
)


def assert_same_law(one, other, fields=FIELDS):
    views = {name: lambda e, name=name: getattr(e, name) for name in fields}
    views["t"] = lambda e: (e.experimental_coef - e.reference) / e.experimental_se
    for name, view in views.items():
        # Rounded, because sums of the same doses in another order differ in the last bit.
        ranked = (np.broadcast_to(view(e), e.shape).round(9) for e in (one, other))
        assert stats.ks_2samp(*ranked, method="asymp").pvalue > 1e-3, name


def restless_on_raw_rows(scenario, rng):
    """The rule of conftest.py for one experiment, written out on lists of rows."""
    log, x, y, cheap = [], [], [], []

    def take(observational, n_cheap, diagnostic, dose):
        before = len(log) + len(cheap) + len(y)
        for _ in range(min(observational, scenario.m - len(log))):
            log.append(rng.normal(scenario.c, scenario.tau**0.5))
        for _ in range(min(n_cheap, scenario.n - len(cheap))):
            cheap.append(rng.normal(0, scenario.variance**0.5))
        for _ in range(min(diagnostic, scenario.k - len(y))):
            x.append(dose)
            y.append(rng.normal(dose * scenario.theta, scenario.variance**0.5))
        return len(log) + len(cheap) + len(y) > before

    block = 3 if rng.random() < 0.5 else 1
    take(2, 0, 2, 0.5)
    while True:
        c, k = sum(log) / len(log), sum(dose**2 for dose in x)
        tau = sum((value - c) ** 2 for value in log) / (len(log) - 1)
        mean = sum(dose * value for dose, value in zip(x, y, strict=True)) / k
        residuals = [value - dose * mean for dose, value in zip(x, y, strict=True)] + cheap
        dof = len(residuals) - 1
        variance = sum(value**2 for value in residuals) / dof
        shift = mean - max(-1, min(1, c))
        dose = 0.0 if abs(shift) < 0.2 else np.tanh(2 * shift)
        is_clear = abs(shift) >= 1.5 * (variance / k) ** 0.5
        if is_clear or not take(2 * (c > 0), 2 * (variance > tau), block, dose):
            return c, tau, mean, variance, len(log), len(cheap), k, dof


def test_blocks_have_the_law_of_single_raw_rows(restless):
    rng = np.random.default_rng(0)
    rows = np.array([restless_on_raw_rows(SMALL, rng) for _ in range(8000)])
    raw = Evidence(**dict(zip(FIELDS, rows.T, strict=True)), bounds=SMALL.bounds)
    assert_same_law(AdaptiveCapped(restless).fit(SMALL).sample(50_000, 1), raw)


@pytest.mark.parametrize("scenario", [SMALL, SMALL.replace(m=2, n=0, k=3)])
def test_reservoir_matches_direct_sampling(restless, scenario):
    direct = AdaptiveCapped(restless).fit(scenario).sample(60_000, 2)
    assert_same_law(Reservoir(restless).fit(scenario).sample(60_000, 3), direct)


@pytest.mark.parametrize("kind", [AdaptiveCapped, Reservoir])
@pytest.mark.parametrize(
    "budget", [(5, 2, 4), (2, 1, 0), (10**9, 10**9, 1000), (2**72, 2**72, 16)], ids=str
)
def test_spending_everything_at_once_is_the_fixed_design(kind, budget):
    scenario = SMALL.replace(**dict(zip("mnk", budget, strict=True)))
    policy = kind(lambda history: Query(**history.left._asdict()), max_steps=1)
    fixed = FixedDirect().fit(scenario).sample(20_000, 4)
    assert_same_law(policy.fit(scenario).sample(20_000, 5), fixed)


def test_reservoir_keeps_the_noise_of_few_diagnostics_beside_a_huge_n():
    scenario = SMALL.replace(n=2**72, k=16)
    rule = StopWhenSignClear(clearance=0.3)
    direct = AdaptiveCapped(rule).fit(scenario).sample(20_000, 6)
    assert_same_law(Reservoir(rule).fit(scenario).sample(20_000, 7), direct)


@pytest.mark.parametrize("dof", [4, 12])
def test_same_budget_reservoir_is_off_by_the_stated_distance(dof):
    # All the error is in the energy of the dof + 1 noise values, which dose 0 lays bare.
    policy = Reservoir(lambda history: Query(**history.left._asdict(), dose=0), exact=False)
    scenario = SMALL.replace(n=dof - 2, k=3)
    ratio = policy.fit(scenario).sample(200_000, 8).experimental_variance / scenario.variance
    stretched, exact = (stats.chi2(d, scale=1 / d) for d in (dof, dof + 1))
    in_excess = exact.pdf(ratio) < stretched.pdf(ratio)
    grid = np.linspace(1e-9, 12, 200_001)
    expected = np.trapezoid(exact.pdf(grid) * (exact.pdf(grid) < stretched.pdf(grid)), grid)
    assert in_excess.mean() - expected == pytest.approx(0.24 / dof, rel=0.2)


def test_replay_of_one_data_set_needs_no_state_and_conserves_it():
    rng = np.random.default_rng(9)
    log = (np.ones(30), rng.normal(size=30))
    diagnostic = (np.ones(12), rng.normal(2, size=12))
    fixed = Evidence.from_arrays(log, rng.normal(size=6), diagnostic, reference=0.25)
    one_by_one = Reservoir(lambda _: Query(observational=1, cheap=1, diagnostic=1))
    replayed = one_by_one.replay(fixed, 0)
    assert (replayed.shape, replayed.adaptive, replayed.reference) == ((), True, 0.25)
    assert (replayed.m, replayed.n, replayed.k) == (30, 5, 12)
    for name in FIELDS[:3]:
        assert getattr(replayed, name) == pytest.approx(getattr(fixed, name))


def test_replay_refuses_other_designs():
    reservoir = Reservoir(StopWhenSignClear())
    fixed = FixedDirect().fit(SMALL).sample(random_state=0)
    for other in (fixed.replace(adaptive=True), fixed.replace(dof=3)):
        with pytest.raises(ValueError, match="must come from a fixed direct design"):
            reservoir.replay(other)
    with pytest.raises(ValueError, match="spends one cheap draw; got n=0"):
        reservoir.replay(FixedDirect().fit(SMALL.replace(n=0)).sample(random_state=0))
