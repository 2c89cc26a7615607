import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, Evidence, Scenario
from repairkit.policies import FixedDirect

FIELDS = (
    "observational_coef",
    "observational_variance",
    "experimental_coef",
    "experimental_variance",
    "variance_gap",
)


def raw_rows(s, rng):
    """One experiment from the structural model, in which a hidden w confounds x and y."""

    def outcome(x, w, extra):
        return s.theta * x - s.h * w + rng.normal(0, np.sqrt(s.tau + extra), len(x))

    w = rng.choice([-1.0, 1.0], s.m)
    cheap = outcome(np.zeros(s.n), rng.normal(size=s.n), s.zeta)
    diagnostic = outcome(np.ones(s.k), rng.normal(size=s.k), s.zeta)
    return (w, outcome(w, w, 0)), cheap, (np.ones(s.k), diagnostic)


@pytest.mark.parametrize(("m", "n", "k"), [(2, 0, 2), (6, 3, 4), (5, 2, 0), (3, 1, 1)])
def test_raw_rows_and_sufficient_statistics_have_one_law(m, n, k):
    scenario = Scenario(c=0.3, h=0.8, tau=1.5, zeta=0.2, m=m, n=n, k=k)
    rng = np.random.default_rng(0)
    raw = [
        Evidence.from_arrays(*raw_rows(scenario, rng), bounds=scenario.bounds) for _ in range(1500)
    ]
    direct = FixedDirect().fit(scenario).sample(20_000, rng)
    assert (raw[0].m, raw[0].n, raw[0].k, raw[0].dof) == (direct.m, direct.n, direct.k, direct.dof)
    for name in FIELDS:
        values = [getattr(one, name) for one in raw]
        assert stats.ks_2samp(values, getattr(direct, name)).pvalue > 1e-3, name


@pytest.mark.parametrize("count", [2, 7, 500, 10**5, 10**13, 2**72])
def test_weighted_points_and_draws_have_the_chi_square_moments(count):
    policy = FixedDirect().fit(Scenario(h=0.5, m=count, n=count, k=1))
    rng = np.random.default_rng(1)
    mapped, log_weight = policy.from_points(rng.standard_normal((4, 400_000)))
    for evidence, weights in ((mapped, np.exp(log_weight)), (policy.sample(400_000, rng), 1.0)):
        tau_score = (evidence.observational_variance / 2 - 1) * np.sqrt((count - 1) / 2)
        variance_score = (evidence.experimental_variance / 2.25 - 1) * np.sqrt(count / 2)
        moments = [1, tau_score, variance_score, tau_score**2, variance_score**2]
        found = [np.mean(weights * moment) for moment in moments]
        assert found == pytest.approx([1, 0, 0, 1, 1], abs=0.02)


def test_arrays_match_least_squares():
    rng = np.random.default_rng(2)
    x, doses = rng.choice([-1.0, 1.0], 30), rng.uniform(-1, 1, 12)
    y, cheap, answers = rng.normal(size=30), rng.normal(size=5), rng.normal(size=12)
    evidence = Evidence.from_arrays((x, y), cheap, (doses, answers))
    stacked = np.r_[np.zeros(5), doses][:, None]
    coef, energy, *_ = np.linalg.lstsq(stacked, np.r_[cheap, answers])
    assert evidence.experimental_coef == pytest.approx(coef[0])
    assert evidence.experimental_se == pytest.approx(np.sqrt(energy[0] / 16 / (doses @ doses)))
    assert evidence.observational_se == pytest.approx(stats.sem(x * y))


def test_a_summary_gives_back_its_errors():
    evidence = Evidence.from_summary(
        observational_coef=3,
        observational_se=0.1,
        experimental_coef=1,
        experimental_se=0.5,
        observational_variance=4,
        experimental_variance=9,
        variance_gap_se=0.7,
        bounds=Bounds(contamination=0),
    )
    assert (evidence.m, evidence.k, evidence.squared_bias) == pytest.approx((400, 36, 5))
    errors = evidence.observational_se, evidence.experimental_se, evidence.variance_gap_se
    assert errors == pytest.approx((0.1, 0.5, 0.7))
