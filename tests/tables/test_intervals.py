"""Coverage of the default interval, the variance channel and the check of the identity."""

import numpy as np
import pytest

from benchmarks import coverage
from repairkit import Bounds, Evidence, RepairPipeline, Scenario
from repairkit.inference.intervals import choose_interval, coef_interval, experiment_interval
from repairkit.policies import FixedDirect
from repairkit.variance.identity import check_identity

CLEAN = Bounds(contamination=0)


def draws(size=40_000, bounds=CLEAN, **state):
    return FixedDirect().fit(Scenario(**state, bounds=bounds)).sample(size, random_state=0)


def width(interval):
    return interval.high - interval.low


def light_tunnel(**changes):
    """The summary of a physical experiment, in which the channel is about as precise as M."""
    summary = {
        "observational_coef": 33.70,
        "observational_se": 0.313,
        "experimental_coef": 14.50,
        "experimental_se": 0.875,
        "observational_variance": 507.5,
        "experimental_variance": 826.6,
        "variance_gap_se": 36.0,
        "bounds": CLEAN,
    }
    return Evidence.from_summary(**summary | changes)


@pytest.mark.parametrize(
    "design",
    [
        "100 of 200, binary outcome",
        "5 of 100, treated noise 3× as large",
        "20 of 400, lognormal noise",
        "5 of 30 clusters, equal sizes",
    ],
)
def test_small_experiments_cover_their_effect(design):
    rng, simulate, covered = np.random.default_rng(0), coverage.DESIGNS[design], []
    for _ in range(600):
        table = simulate(rng, coverage.THETA)
        roles = {"treatment": "dose", "outcome": "y", "covariates": "age"}
        cluster = "site" if "site" in table else None
        evidence = Evidence.from_frames(None, table, **roles, cluster=cluster, reference=0.5)
        covered.append(experiment_interval(evidence, 0.05).covers(coverage.THETA))
    # Two and a half standard errors about the 95% to 97% that the full benchmark finds.
    assert 0.928 <= np.mean(covered) <= 0.988


def test_cheap_rows_shorten_the_interval_and_keep_its_level():
    covered, used, _, relative_width = coverage.channel_figures(0.6, "t(5)", draws=200)
    assert covered > 0.92
    assert used > 0.9
    assert relative_width < 0.65


@pytest.mark.parametrize(
    "state",
    [
        {"h": 0.5, "m": 16_000, "n": 0, "k": 16},
        {"h": 0.7, "m": 480, "n": 480, "k": 16},
        {"h": 0.35, "m": 256_000, "n": 0, "k": 256},
        {"h": 0.44, "m": 256_000, "n": 0, "k": 256},
        {"h": 0.25, "m": 256, "n": 10**6, "k": 256},
        {"h": 0.4, "m": 76_800, "n": 76_800, "k": 256, "bounds": Bounds(contamination=0.1)},
        {
            "h": 0.2,
            "zeta": 0.1,
            "m": 7680,
            "n": 7680,
            "k": 256,
            "bounds": Bounds(contamination=0.1),
        },
        {"h": 3, "m": 4, "n": 40_000, "k": 4},
    ],
    ids=str,
)
def test_coverage_holds_at_the_border_between_weak_and_strong(state):
    interval, is_used = choose_interval(draws(**state), 0.95)
    assert 0.002 < np.mean(is_used) < 0.998
    assert interval.covers(state["h"]).mean() > 0.94
    assert (width(interval) > 0).all()


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99, 0.999])
@pytest.mark.parametrize("h", [0, 0.1, 0.3, -1])
@pytest.mark.parametrize("count", [2**30, 2**72])
def test_a_strong_channel_is_shorter_at_every_level(count, h, level):
    evidence = draws(h=h, m=count, n=count, k=256)
    interval, alone = coef_interval(evidence, level), experiment_interval(evidence, 1 - level)
    assert 1 - interval.covers(h).mean() < 1.1 * (1 - level)
    assert width(interval).mean() < (0.9 if h == 0.1 else 0.25) * width(alone).mean()


def test_the_channel_helps_where_it_is_no_more_precise_than_the_experiment():
    undeclared = coef_interval(light_tunnel(bounds=Bounds()), 0.95)
    assert width(undeclared) == pytest.approx(2 * 1.959964 * 0.875)
    assert width(coef_interval(light_tunnel(), 0.95)) < 0.85 * width(undeclared)


@pytest.mark.parametrize(
    "changes",
    [
        {"variance_gap_se": 400.0},
        {"bounds": Bounds(contamination=200)},
        {"experimental_coef": 20.0},
        {"adaptive": True},
    ],
    ids=["weak", "much contamination", "contradicted", "adaptive"],
)
def test_otherwise_the_interval_is_the_experiments_own(changes):
    evidence = light_tunnel(**changes)
    assert choose_interval(evidence, 0.95) == (experiment_interval(evidence, 1 - 0.95), False)


def test_the_choice_to_spend_does_not_look_at_the_experiment():
    evidence = draws(2000, h=0.7, m=256_000, n=0, k=256)
    moved = evidence.replace(experimental_coef=evidence.experimental_coef[::-1])
    kept = ~check_identity(evidence).rejected & ~check_identity(moved).rejected
    before, after = (choose_interval(each, 0.95)[1][kept] for each in (evidence, moved))
    assert 0.05 < before.mean() < 0.95
    assert (before == after).all()


def test_the_channel_alone_bounds_theta_without_an_experiment():
    interval = coef_interval(draws(h=0.5, m=10**5, n=10**5, k=0), 0.95)
    assert interval.covers(0.5).mean() > 0.95
    assert interval.covers(-0.5).mean() > 0.95
    assert width(interval).max() < 1.3


@pytest.mark.parametrize("contamination", [0, 0.02])
def test_the_interval_follows_shifts_scales_and_signs(contamination):
    evidence = draws(300, h=0.3, m=10**4, n=10**4, k=64, bounds=Bounds(contamination=contamination))
    moved = evidence.replace(
        observational_coef=5 - 30 * evidence.observational_coef,
        experimental_coef=5 - 30 * evidence.experimental_coef,
        observational_variance=900 * evidence.observational_variance,
        experimental_variance=900 * evidence.experimental_variance,
        bounds=Bounds(contamination=900 * contamination),
    )
    low, high = coef_interval(evidence, 0.95)
    np.testing.assert_allclose(coef_interval(moved, 0.95), [5 - 30 * high, 5 - 30 * low])
    np.testing.assert_allclose([coef_interval(evidence[at], 0.95).low for at in range(300)], low)


@pytest.mark.parametrize(
    ("h", "count", "k"), [(1, 10**4, 10**4), (0.3, 2**72, 1024), (2, 50, 10**4), (1, 2**60, 2**60)]
)
def test_z_is_a_normal_score_under_the_identity(h, count, k):
    identity = check_identity(draws(h=h, m=count, n=count, k=k))
    assert identity.z.std() == pytest.approx(1, abs=0.08)
    assert identity.rejected.mean() == pytest.approx(0.01, abs=0.003)


@pytest.mark.parametrize("h", [0, 0.05, 0.1, 0.2])
@pytest.mark.parametrize("count", [10, 10**3, 10**5, 10**9])
def test_false_alarms_stay_rare_near_no_bias(count, h):
    assert check_identity(draws(h=h, m=count, n=count, k=256)).rejected.mean() < 0.017


def test_the_check_allows_the_declared_contamination_and_no_more():
    state = {"h": 0.5, "zeta": 0.4, "m": 10**5, "n": 10**5, "k": 10**4}
    identity = check_identity(draws(**state))
    assert identity.z.min() > 5
    assert identity.strength.mean() == pytest.approx(
        0.65 / (8e-5 + 2 * 2.65**2 / 11e4) ** 0.5, 0.01
    )
    assert check_identity(draws(**state, bounds=Bounds(contamination=0.4))).rejected.mean() < 0.01


def test_the_default_estimate_stays_inside_the_joint_interval():
    report = RepairPipeline().fit(draws(2000, h=0.3, m=10**6, n=10**6, k=64)).assess()
    assert report.uses_variance_channel.mean() > 0.95
    assert report.gain_interval.covers(report.estimate).all()


@pytest.mark.parametrize("contamination", [0, 1e-3, 0.05])
@pytest.mark.parametrize("count", [10**3, 10**5, 10**7, 10**12])
def test_a_near_contradiction_never_squeezes_the_interval(count, contamination):
    bounds = Bounds(contamination=contamination)
    evidence = draws(4000, h=0, m=count, n=count, k=64, bounds=bounds)
    rng = np.random.default_rng(0)
    gap = rng.uniform(-3, 8, 4000) * evidence.variance_gap_se
    evidence = evidence.replace(
        experimental_variance=evidence.observational_variance + gap,
        experimental_coef=rng.uniform(-1, 1, 4000),
    )
    # No interval can know more than both channels do at their most precise.
    slope = 2 * np.sqrt(np.maximum(gap, 0) + 3 * evidence.variance_gap_se)
    least_se = np.hypot(1 / evidence.experimental_se, slope / evidence.variance_gap_se) ** -1
    assert (width(coef_interval(evidence, 0.95)) > 2 * 1.96 * least_se).all()


@pytest.mark.parametrize("h", [0, 0.15])
def test_a_gap_that_is_high_by_chance_seldom_widens_the_interval(h):
    evidence = draws(h=h, tau=1, m=5000, n=5000, k=200)
    interval, alone = coef_interval(evidence, 0.95), experiment_interval(evidence, 0.05)
    assert np.mean(width(interval) > 1.001 * width(alone)) < 0.03
    assert interval.covers(h).mean() > 0.94


@pytest.mark.parametrize(("noise", "bias"), [("lognormal", 0.6), ("t(5)", 0.6), ("normal", 3)])
def test_raw_channels_give_the_gap_its_true_spread(noise, bias):
    rng, gaps, errors = np.random.default_rng(0), [], []
    for _ in range(500):
        x, hidden = rng.standard_normal(2000), rng.standard_normal(20_000)
        log = x, coverage.NOISES[noise](rng, 2000) - bias * x
        evidence = Evidence.from_arrays(log, coverage.NOISES[noise](rng, 20_000) - bias * hidden)
        gaps.append(evidence.variance_gap)
        errors.append(evidence.variance_gap_se)
    assert np.mean(np.square(errors)) ** 0.5 == pytest.approx(np.std(gaps), rel=0.12)
