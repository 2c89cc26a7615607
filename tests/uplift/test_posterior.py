"""The staged posterior against a plain sum over every combination of priors."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from repairkit.uplift.posterior import ScalePriors, posterior

SIZE = 6


def problem(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(12, SIZE))
    joint = [
        ScalePriors(
            rng.dirichlet(np.ones(3)), rng.random((3, width)) * (rng.random((3, width)) < 0.7)
        )
        for width in (SIZE, 2)
    ]
    single = ScalePriors(rng.random((2, 4)) / 10, 3 * rng.random((2, 4)))
    return design.T @ design, 5 * rng.normal(size=SIZE), joint, single


def by_enumeration(precision, score, joint, single):
    def padded(scales):
        return np.pad(scales**2, (0, SIZE - len(scales)))

    lists = [list(zip(part.chances, map(padded, part.scales), strict=True)) for part in joint]
    ones = [
        (chance, single.scales[at] ** 2 * np.eye(SIZE)[at[1]])
        for at, chance in np.ndenumerate(single.chances)
    ]
    lists.append([(1 - single.chances.sum(), np.zeros(SIZE)), *ones])
    noise = np.linalg.inv(precision)
    estimate, logs, means = noise @ score, [], []
    for choice in product(*lists):
        chances, variances = zip(*choice, strict=True)
        prior = np.diag(sum(variances))
        density = stats.multivariate_normal(cov=prior + noise).logpdf(estimate)
        logs.append(np.log(chances).sum() + density)
        means.append(prior @ np.linalg.solve(prior + noise, estimate))
    at_zero = stats.multivariate_normal(cov=noise).logpdf(estimate)
    return special.logsumexp(logs) - at_zero, *special.softmax(logs) @ means


@pytest.mark.parametrize("seed", range(3))
def test_evidence_and_mean_are_the_sums_over_all_combinations(seed):
    arguments = problem(seed)
    found = posterior(*arguments)
    assert (found.log_evidence, *found.mean) == pytest.approx(by_enumeration(*arguments))


@pytest.mark.parametrize("seed", range(3))
def test_covariance_is_the_derivative_of_the_mean(seed):
    precision, score, *priors = problem(seed)
    up, down = (
        posterior(precision, score + step * np.eye(SIZE), *priors) for step in (1e-5, -1e-5)
    )
    slopes = (up.mean - down.mean) / 2e-5
    assert posterior(precision, score, *priors).covariance == pytest.approx(slopes, abs=1e-7)
