"""The coverage of the 95% gain interval at the worst state found, for each built-in learner.

Run as ``python -m benchmarks.many_effects.coverage [d ...]``. Patterns of bias are screened, and
the two that look worst are measured on new draws, against the reference and the experiment.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.many_effects.safety import design, shared_control, simulate
from repairkit import VectorEvidence
from repairkit.inference.vector_gain import VectorGain
from repairkit.learners import (
    AdaptiveThreshold,
    Each,
    NoRepair,
    Pooled,
    PreTest,
    Recalibrate,
    Shrink,
)

SCREEN, FINAL, FINALISTS = 400, 4000, 2
LEARNERS = {
    "Recalibrate": Recalibrate(),
    "GS": Shrink("green_strawderman"),
    "kappa1": Shrink("kappa1"),
    "kappa2": Shrink("kappa2"),
    "M": Each(),
    "b": Each(NoRepair()),
    "Pooled": Each(Pooled()),
    "PreTest": Each(PreTest()),
    "Adaptive": Each(AdaptiveThreshold()),
}


def from_estimates(reference, theta, fields, draws, rng):
    """Return independent draws. The mirrored half of `simulate` would repeat the same misses."""
    return simulate(reference, theta, fields, 2 * draws, rng)[:draws]


def from_segments(reference, theta, fields, draws, rng, rows=5):
    """Return evidence from raw rows: in each segment, two arms and a control of ``rows`` each."""
    d = len(theta)
    segment = np.arange(d) // 2
    scale = fields["experimental_se"][2 * np.arange(segment[-1] + 1)] * np.sqrt(rows / 2)
    arms = scale[segment, None] * rng.standard_normal((draws, d, rows))
    controls = (scale[:, None] * rng.standard_normal((draws, len(scale), rows)))[:, segment]
    own, shared = arms.var(axis=-1, ddof=1) / rows, controls.var(axis=-1, ddof=1) / rows
    se = np.sqrt(own + shared)
    correlation = (segment[:, None] == segment) * shared[..., None] / se[..., None] / se[:, None]
    seen = {
        "experimental_coef": theta + arms.mean(axis=-1) - controls.mean(axis=-1),
        "experimental_se": se,
        "correlation": np.where(np.eye(d), 1.0, correlation),
        "dof": 2.0 * (rows - 1),
    }
    return VectorEvidence(observational_coef=reference, **fields | seen)


def from_skewed_rows(reference, theta, fields, draws, rng, sizes=(20, 80)):
    """Return evidence from an exponential outcome, with one small arm and one large."""
    arms = [rng.exponential(size=(draws, len(theta), size)) for size in sizes]
    shares = 1 / np.array(sizes) / np.sum(1 / np.array(sizes))
    scale = fields["experimental_se"] * np.sqrt(shares[0] * sizes[0])
    seen = {
        "experimental_coef": theta + scale * (arms[0].mean(axis=-1) - arms[1].mean(axis=-1)),
        "experimental_se": scale * np.sqrt(sum(a.var(axis=-1, ddof=1) / a.shape[-1] for a in arms)),
        "dof": 1 / np.sum(shares**2 / (np.array(sizes) - 1)),
    }
    return VectorEvidence(observational_coef=reference, **fields | seen)


def from_clusters(reference, theta, fields, draws, rng):
    """Return evidence from 2d + 10 clusters, each of which measures every effect."""
    d, count = len(theta), 2 * len(theta) + 10
    noise = rng.standard_normal((draws, count, d)) @ np.linalg.cholesky(shared_control(d, 0.3)).T
    noise *= fields["experimental_se"] * np.sqrt(count)
    centred = noise - noise.mean(axis=1, keepdims=True)
    covariance = centred.mT @ centred / (count * (count - 1))
    se = np.sqrt(np.linalg.diagonal(covariance))
    seen = {
        "experimental_coef": theta + noise.mean(axis=1),
        "experimental_se": se,
        "correlation": covariance / se[..., None] / se[:, None],
        "dof": count - 1.0,
    }
    return VectorEvidence(observational_coef=reference, **fields | seen)


def designs(d):
    yield "independent", design(d, 6), from_estimates
    yield "90% on two", design(d, 1, min(2, d - 1), 0.9), from_estimates
    yield "correlated", design(d, 6, correlation=shared_control(d)), from_estimates
    yield "8 dof", design(d, 1, dof=8.0), from_estimates
    yield "4 dof", design(d, 100, dof=4.0), from_estimates
    yield "5 rows an arm", design(d, 6), from_segments
    if d >= 10:
        yield "skewed", design(d, 6), from_skewed_rows
    if d <= 30:
        yield "clusters", design(d, 6), from_clusters


def biases(se, rng):
    d = len(se)
    z = rng.standard_normal(d)
    yield np.zeros(d)
    yield from (size * se * (np.arange(d) == 0) for size in (1.5, 3, 6))
    yield from (size * z / np.sqrt(np.mean((z / se) ** 2)) for size in (0.3, 0.6, 1, 2, 5))
    yield from (size * se.min() + 0 * z for size in (3 / np.sqrt(d), 2))


def coverages(learner, evidence, theta):
    """Return the coverage against the reference and against the experiment."""
    fitted = learner.fit(evidence)
    loss = evidence.average((fitted.coef_ - theta) ** 2)
    rivals = {"reference": evidence.reference, "experiment": evidence.experimental_coef}
    return [
        VectorGain(evidence, fitted, against)
        .interval(0.95)
        .covers(evidence.average((rival - theta) ** 2) - loss)
        .mean()
        for against, rival in rivals.items()
    ]


def worst_coverages(fields, draw, rng):
    se = fields["experimental_se"]
    fields = fields | {"observational_se": 0.5 * se}
    reference = rng.normal(3, 2, len(se))
    thetas = [reference + bias for bias in biases(se, rng)]

    def measure(names, theta, draws):
        evidence = draw(reference, theta, fields, draws, rng)
        exact = evidence.replace(observational_se=0.0, check_input=False)
        # Pooling rules need a log with some error, and the others are at their boldest without.
        return {
            name: coverages(each, evidence if isinstance(each, Each) else exact, theta)
            for name, each in LEARNERS.items()
            if name in names
        }

    screened = [measure(LEARNERS, theta, SCREEN) for theta in thetas]
    finalists = {
        name: np.argsort([min(state[name]) for state in screened])[:FINALISTS] for name in LEARNERS
    }
    worst = dict.fromkeys(LEARNERS, 1.0)
    for at, theta in enumerate(thetas):
        if names := [name for name, chosen in finalists.items() if at in chosen]:
            for name, both in measure(names, theta, FINAL).items():
                worst[name] = min(worst[name], *both)
    return worst


def main(sizes):
    rng, rows = np.random.default_rng(0), {}
    for d in sizes:
        for name, fields, draw in designs(d):
            rows[d, name] = worst_coverages(fields, draw, rng)
            print(f"d={d}, {name}: {min(rows[d, name].values()):.1%}", file=sys.stderr)
    table = 100 * pd.DataFrame(rows).T
    print(table.round(1).to_string())
    print(f"Lowest {table.min(axis=None):.1f}%; standard error 0.4.")


if __name__ == "__main__":
    main([int(d) for d in sys.argv[1:]] or [2, 3, 5, 10, 30, 100])
