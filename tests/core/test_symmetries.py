"""Seeded property tests over every built-in pair of learner and assessor."""

import itertools

import numpy as np
import pytest

from repairkit import Bounds, Evidence, RepairPipeline, assessors, learners

LEARNERS = sorted(set(learners.__all__) - {"Learner", "FunctionLearner"})
ASSESSORS = ["PooledQ", "CorrectedQ", "PlugIn", "Projected", "SteinOrPlugIn", "Posterior"]
PAIRS = [
    (learner, assessor, "gain")
    for learner, assessor in itertools.product(LEARNERS, [*ASSESSORS, "Stein", "RateSelected"])
    if assessor in ASSESSORS or getattr(learners, learner).continuous
] + list(
    itertools.product(
        ["ClippedMean"], [*ASSESSORS, "Stein", "RateSelected"], ["potential", "population"]
    )
)
SIZE = 12


def random_evidence(seed, scale=1.0, sign=1):
    rng, square = np.random.default_rng(seed), scale**2
    bounds = Bounds(contamination=0.1 * square)
    if seed % 2:
        bounds = Bounds(
            c_max=scale, h_max=scale, tau_min=square, tau_max=2.5 * square, contamination=0
        )
    m, n, k = int(10 ** rng.uniform(2, 6)), int(10 ** rng.uniform(2, 6)), rng.integers(100, 400)
    # Within the noise of the model, so that no report is withheld for contradicting it.
    c, h, tau = rng.uniform(-1, 1, SIZE), rng.uniform(-1, 1, SIZE), rng.uniform(1.2, 2.3, SIZE)
    noise = rng.uniform(-1.5, 1.5, (4, SIZE)) / np.sqrt([[m], [k], [m], [n + k]])
    return Evidence(
        observational_coef=sign * scale * (c + noise[0]),
        experimental_coef=sign * scale * (c + h + noise[1]),
        observational_variance=square * (tau + noise[2]),
        experimental_variance=square * (tau + h**2 + noise[3]),
        m=m,
        n=n,
        k=k,
        bounds=bounds,
    )


def answers(pair, evidence, scale=1.0):
    learner, assessor = getattr(learners, pair[0])(), getattr(assessors, pair[1])(target=pair[2])
    if "eta" in learner.get_params():
        learner.set_params(eta=0.3 * scale**2)
    pipeline = RepairPipeline(learner, assessor).fit(evidence)
    report = pipeline.assess()
    return np.array([pipeline.coef_, report.estimate, *report.gain_interval]), report.verdict


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_units_and_signs_do_not_matter(pair):
    for seed, changes in enumerate([[(1e-6, 1), (1.0, -1)], [(1e-6, -1), (37.0, 1)]]):
        plain, verdict = answers(pair, random_evidence(seed))
        for scale, sign in changes:
            moved, moved_verdict = answers(pair, random_evidence(seed, scale, sign), scale)
            units = np.array([sign * scale, scale**2, scale**2, scale**2])[:, None]
            np.testing.assert_allclose(moved / units, plain, rtol=1e-6, atol=1e-9, equal_nan=False)
            np.testing.assert_array_equal(moved_verdict, verdict)


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_a_batch_equals_its_draws(pair):
    for seed in range(2):
        evidence = random_evidence(seed)
        together, verdicts = answers(pair, evidence)
        for index in range(0, SIZE, 3):
            alone, verdict = answers(pair, evidence[index])
            np.testing.assert_allclose(
                alone, together[:, index], rtol=1e-8, atol=1e-12, equal_nan=False
            )
            assert verdict == verdicts[index]
