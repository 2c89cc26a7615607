"""The risks of a pipeline under `StopWhenSignClear()`, by quadrature over the sum of outcomes.

It takes m and n as infinite, so that only the diagnostics are random.
"""

import math

import numpy as np
from scipy import stats

from repairkit import Evidence
from repairkit.risk import Trial


def boundary(count, variance):
    """Return the sum of outcomes, less b each, at which the 95% normal mixture interval stops."""
    return math.sqrt(variance * (count + 8) * math.log((count + 8) / (8 * 0.05**2)))


def stopped_risks(pipeline, scenario, nodes=60, cells=1500):
    """Return the mean of each loss, with the wrong-sign MSE not as a logarithm."""
    s, trial = scenario, Trial(pipeline, scenario)
    unit, unit_weights = np.polynomial.legendre.leggauss(nodes)
    sums, masses, count, total = np.zeros(1), np.ones(1), 0, 0

    def density(at):
        return stats.norm.pdf(at[:, None], sums + block * s.h, sd) @ masses

    while count < s.k:
        block = min(max(count // 10, 1), s.k - count)
        count, sd = count + block, math.sqrt(block * s.variance)
        edge = boundary(count, s.variance) if count < s.k else 0.0
        reach = max(abs(sums).max() + block * abs(s.h) - edge, 0) + 9 * sd
        outside = edge + (np.arange(cells) + 0.5) * reach / cells
        outside = np.concatenate([outside, -outside])
        evidence = Evidence(
            observational_coef=s.c,
            observational_variance=s.tau,
            experimental_coef=s.c + outside / count,
            experimental_variance=s.variance,
            m=s.m,
            n=s.n,
            k=count,
            budget=(s.m, s.n, s.k),
            bounds=s.bounds,
            adaptive=True,
        )
        total += trial.losses(evidence) @ density(outside) * reach / cells
        sums, masses = edge * unit, density(edge * unit) * edge * unit_weights
    return dict(zip(trial.names, total, strict=True))
