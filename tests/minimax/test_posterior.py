import mpmath
import numpy as np
import pytest
from scipy import stats

from repairkit import Bounds, Evidence, RepairPipeline, Scenario
from repairkit.assessors import Posterior, Stein
from repairkit.learners import ClippedMean, SoftAbstention
from repairkit.policies import FixedDirect
from repairkit.risk import Trial, estimate_risk
from repairkit.variance import posterior
from repairkit.variance.posterior import posterior_moments


def draws(size, *, h=0.4, m=400, k=30, bounds=None):
    bounds = bounds or Bounds.paper()
    scenario = Scenario(c=0.2, h=h, zeta=bounds.contamination / 3, m=m, n=m, k=k, bounds=bounds)
    return FixedDirect().fit(scenario).sample(size, random_state=3)


def on_a_grid(evidence):
    """The moments of θ and of h², by summing the joint density over an even grid of h."""
    bounds, cells = evidence.bounds, 100_000
    h = (bounds.h_max or 8) * ((np.arange(cells) + 0.5) * 2 / cells - 1)
    noise = evidence.experimental_se**2 + evidence.observational_se**2
    density = np.exp(
        -((evidence.experimental_coef - evidence.observational_coef - h) ** 2) / noise / 2
    )
    gap = stats.norm(evidence.variance_gap, evidence.variance_gap_se)
    if bounds.contamination:
        density *= gap.sf(h**2) - gap.sf(h**2 + bounds.contamination)
    else:
        density *= gap.pdf(h**2)
    # Given h, ĉ + h and M are independent estimates of θ.
    first, second = evidence.observational_se**-2, evidence.experimental_se**-2
    theta = (first * (evidence.observational_coef + h) + second * evidence.experimental_coef) / (
        first + second
    )
    mean = np.average(theta, weights=density)
    variance = np.average((theta - mean) ** 2, weights=density) + 1 / (first + second)
    return mean, variance, np.average(h**2, weights=density)


@pytest.mark.parametrize(
    "bounds", [Bounds.paper(), Bounds.paper(0.3), Bounds.paper(1e-4), Bounds(contamination=0.1)]
)
@pytest.mark.parametrize(
    ("h", "m", "k"),
    [
        (0.5, 5, 3),
        (0.0, 400, 30),
        (-1.0, 4096, 64),
        (0.2, 10**6, 64),
        (0.6, 20, 5000),
        (0.7, 900, 0),
    ],
)
def test_reports_match_a_grid(h, m, k, bounds):
    batch = draws(3, h=h, m=m, k=k, bounds=bounds)
    for evidence in (batch[index] for index in range(3)):
        mean, variance, square = on_a_grid(evidence)
        moments = posterior_moments(evidence)
        assert moments.mean == pytest.approx(mean, abs=1e-4 * variance**0.5)
        assert moments.variance == pytest.approx(variance, rel=2e-4)
        learner = ClippedMean().fit(evidence)
        a, b = learner.coef_, evidence.reference
        expected = {
            "gain": (a - b) * (2 * mean - a - b),
            "potential": (mean - b) ** 2 + variance,
            "population": square,
        }
        for target, value in expected.items():
            report = Posterior(target).fit(evidence).assess(learner)
            assert report.estimate == pytest.approx(value, rel=2e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("gap", "contrast"),
    [(0.25, 0.5), (2.0**-20, 1e-3), (2.0**-20, -9.0), (0.0, 1e-4), (-0.5, 0.3), (1.0, 0.9)],
)
def test_narrow_and_far_modes_match_high_precision(gap, contrast):
    evidence = Evidence(
        observational_coef=0.0,
        observational_variance=2.0,
        experimental_coef=contrast,
        experimental_variance=2.0 + gap,
        m=2.0**72,
        n=2.0**72,
        k=2.0**24,
        bounds=Bounds.paper(),
    )
    with mpmath.workdps(60):
        se = mpmath.mpf(evidence.variance_gap_se)
        noise = mpmath.mpf(evidence.experimental_se) ** 2 + mpmath.mpf(2) ** -71
        mode = mpmath.sqrt(max(gap, 0))
        width = se / (2 * mode) if gap > 0 else se / mpmath.sqrt(se - gap)
        low, high = max(mode - 12 * width, 0), min(mode + 12 * width, 1)
        sizes = [low + (high - low) * (index + 0.5) / 1500 for index in range(1500)]
        hs = sizes + [-size for size in sizes]
        weights = [
            mpmath.exp(-((h - contrast) ** 2) / noise / 2 - ((h * h - gap) / se) ** 2 / 2)
            for h in hs
        ]
        mean = mpmath.fdot(weights, hs) / mpmath.fsum(weights)
        variance = mpmath.fdot(weights, [(h - mean) ** 2 for h in hs]) / mpmath.fsum(weights)
    moments = posterior_moments(evidence)
    assert moments.bias_mean == pytest.approx(float(mean), rel=0, abs=1e-3 * float(variance) ** 0.5)
    assert moments.bias_variance == pytest.approx(float(variance), rel=1e-3, abs=0)


@pytest.mark.parametrize("contamination", [0, 1e-9, 0.5])
@pytest.mark.parametrize("h_max", [None, 0, 1])
def test_moments_are_finite_however_wild_the_data(h_max, contamination):
    rng, size = np.random.default_rng(0), 5000
    count = 2 ** rng.uniform(2, 72, size)
    evidence = Evidence(
        observational_coef=rng.normal(size=size),
        observational_variance=10 ** rng.uniform(-6, 3, size),
        experimental_coef=rng.normal(size=size) * 10 ** rng.uniform(-6, 4, size),
        experimental_variance=10 ** rng.uniform(-6, 3, size),
        m=count,
        n=count,
        k=np.floor(2 ** rng.uniform(-2, 24, size)),
        bounds=Bounds(h_max=h_max, contamination=contamination),
    )
    moments = posterior_moments(evidence)
    assert np.isfinite(moments).all()
    assert (moments.size_variance > 0).all()
    assert (moments.variance >= moments.size_variance).all()
    assert h_max is None or (np.abs(moments.bias_mean) <= h_max).all()
    assert np.isfinite(SoftAbstention().fit(evidence).coef_).all()


def test_a_batch_equals_its_draws_across_chunks():
    batch = draws(2500, bounds=Bounds.paper(0.2))
    together = np.array(posterior_moments(batch))
    for index in (0, 1023, 1024, 2499):
        assert together[:, index] == pytest.approx(posterior_moments(batch[index]), rel=1e-7)


def test_learner_and_assessor_integrate_once(monkeypatch):
    calls, integrate = [], posterior._integrate
    monkeypatch.setattr(posterior, "_integrate", lambda at: calls.append(at) or integrate(at))
    RepairPipeline(SoftAbstention(), Posterior()).fit(draws(10)).assess()
    assert len(calls) == 1


@pytest.mark.parametrize("reference", [None, -0.7])
def test_constant_penalty_minimises_the_penalised_posterior_loss(reference):
    evidence = draws(None).replace(reference=reference)
    mean, variance, _ = on_a_grid(evidence)
    coefs = np.linspace(-2, 2, 400_001)
    loss = 4 * (coefs - evidence.reference) ** 2 * variance + 0.3 * (coefs - mean) ** 2
    assert SoftAbstention(0.3).fit(evidence).coef_ == pytest.approx(coefs[loss.argmin()], abs=2e-5)


def test_threshold_keeps_the_reference_or_stops_short_of_the_truth():
    learner, rich = SoftAbstention(threshold=0.25), {"m": 2**40, "k": 2**14}
    near = draws(50, h=0.2, **rich)
    assert (learner.fit(near).coef_ == near.reference).all()
    assert learner.fit(draws(50, h=-0.9, **rich)).coef_ == pytest.approx(0.2 - 0.9 + 0.25, abs=1e-4)


def test_without_an_experiment_the_reference_is_kept():
    evidence = draws(20, k=0).replace(reference=3.0)
    for learner in (SoftAbstention(), SoftAbstention(1.0)):
        assert (learner.fit(evidence).coef_ == 3).all()


def test_it_is_continuous_enough_for_stein():
    scenario = Scenario(h=0.4, m=10**6, n=10**6, k=30)
    metrics = {"error": lambda at: at.estimate - at.gain}
    trial = Trial(RepairPipeline(SoftAbstention(), Stein()), scenario, metrics=metrics)
    figures = estimate_risk(trial, random_state=0).figures
    assert abs(figures["error"]) < 0.01 * figures["mean_gain"]


@pytest.mark.parametrize(
    ("learner", "bounds", "message"),
    [
        (SoftAbstention(), Bounds(), "contamination=None"),
        (SoftAbstention(0), Bounds.paper(), "penalty must be a finite number > 0; got 0"),
        (SoftAbstention(threshold=np.nan), Bounds.paper(), "threshold must be .* got nan"),
        (SoftAbstention(1, threshold=1), Bounds.paper(), "penalty or threshold, but not both"),
    ],
)
def test_refusals(learner, bounds, message):
    with pytest.raises(ValueError, match=message):
        learner.fit(draws(None).replace(bounds=bounds))
