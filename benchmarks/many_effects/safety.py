"""A search for the state at which Recalibrate does worst against the experiment alone.

Run as ``python -m benchmarks.many_effects.safety``. It screens patterns of bias under three kinds
of reference, climbs the risk's gradient from the worst of each, and measures on new draws. A search
proves nothing about the states that it did not reach.
"""

import numpy as np

from repairkit import VectorEvidence
from repairkit.learners import Recalibrate, Shrink

SCREEN, CLIMB, STEPS, FINAL = 200, 150, 25, 6000


def design(d, spread=1.0, heavy=0, share=0.5, **fields):
    """Return the fields for variances that span ``spread``, with ``share`` on ``heavy`` effects."""
    importance = np.ones(d)
    if heavy:
        importance[:heavy] = share / heavy * (d - heavy) / (1 - share)
    se = np.sqrt(np.geomspace(spread, 1, d))
    return {"experimental_se": se, "importance": importance} | fields


def shared_control(d, correlation=0.5):
    return np.where(np.eye(d), 1.0, correlation)


EQUAL = {
    **{f"d={d}, variances x{s:g}": design(d, s) for d in (10, 20) for s in (1, 6, 100, 1e4, 1e8)},
    "d=40, variances x6": design(40, 6),
    "d=40, variances x1000": design(40, 1000),
    "d=100, variances x100": design(100, 100),
    "d=10, one noisy": design(10, experimental_se=np.r_[30, np.ones(9)]),
    "d=10, two noisy": design(10, experimental_se=np.r_[30, 30, np.ones(8)]),
    "d=20, four noisy": design(20, experimental_se=np.r_[[10] * 4, np.ones(16)]),
    "d=10, correlation 0.5": design(10, 6, correlation=shared_control(10)),
    "d=10, correlation 0.95": design(10, correlation=shared_control(10, 0.95)),
    "d=10, three features": design(10, 6, features=np.random.default_rng(0).normal(size=(10, 3))),
    "d=10, 8 dof": design(10, 6, dof=8.0),
}
OTHERS = {
    **{f"d={d}, variances x{s:g}": design(d, s) for d in (2, 3, 5) for s in (1, 6)},
    **{
        f"d={d}, {share:.0%} on {heavy}": design(d, 1, heavy, share)
        for d in (5, 10, 40)
        for heavy, share in ((1, 0.5), (1, 0.99), (2, 0.99), (4, 0.95))
    },
}


def patterns(reference, fields, rng):
    """Yield biases of a few standard errors, on the effects that carry the most risk."""
    se, d = fields["experimental_se"], len(reference)
    order = np.argsort(-fields["importance"] * se**2, kind="stable")
    yield np.zeros(d)
    for size in (1.2, 2.0, 2.8, 4.0):
        for count in sorted({1, 2, max(d // 5, 1), max(d // 2, 1), d}):
            for signs in (np.ones(d), rng.choice([-1.0, 1.0], d)):
                yield size * se * signs * np.isin(np.arange(d), order[:count])
        for direction in (np.ones(d), reference - reference.mean() + 1e-9):
            yield size * direction / np.linalg.norm(direction / se)


def simulate(reference, theta, fields, draws, rng):
    se = fields["experimental_se"]
    errors = rng.standard_normal((draws // 2, len(theta)))
    errors = (
        np.r_[errors, -errors] @ np.linalg.cholesky(fields.get("correlation", np.eye(len(se)))).T
    )
    seen = {"experimental_coef": theta + se * errors}
    if dof := fields.get("dof"):
        seen["experimental_se"] = se * np.sqrt(rng.chisquare(dof, errors.shape) / dof)
    return VectorEvidence(observational_coef=reference, **fields | seen)


def risk_ratio(learner, reference, theta, fields, draws, rng):
    evidence = simulate(reference, theta, fields, draws, rng)
    risk = evidence.average((learner.repair(evidence) - theta) ** 2).mean()
    return risk / (evidence.importance @ fields["experimental_se"] ** 2)


def climb(learner, reference, theta, fields, rng):
    se = fields["experimental_se"]
    for step in range(STEPS):
        evidence = simulate(reference, theta, fields, CLIMB, rng)
        pull = evidence.importance * (learner.repair(evidence) - theta)
        slope = se * learner.jacobian(evidence).plus_identity(-1).premultiplied(pull).mean(axis=0)
        theta = theta + se * slope / max(np.linalg.norm(slope), 1e-300) * 0.92**step
    return theta


def worst_ratio(learner, fields, rng):
    se = fields["experimental_se"]
    d, found = len(se), []
    for reference in (rng.normal(3, 2, d), np.zeros(d), 5 * se * (np.arange(d) == 0) + 1):
        starts = [reference + bias for bias in patterns(reference, fields, rng)]
        ratios = [
            risk_ratio(learner, reference, theta, fields, SCREEN, np.random.default_rng(0))
            for theta in starts
        ]
        theta = climb(learner, reference, starts[np.argmax(ratios)], fields, rng)
        found.append(risk_ratio(learner, reference, theta, fields, FINAL, rng))
    return max(found)


def main():
    rng = np.random.default_rng(0)
    for title, designs in {
        "Ten or more equally important effects": EQUAL,
        "Others": OTHERS,
    }.items():
        print(f"\n{title:<40}Recalibrate  Shrink")
        ratios = []
        for name, fields in designs.items():
            ratios.append([worst_ratio(each, fields, rng) for each in (Recalibrate(), Shrink())])
            print("{:<40}{:>11.2f}{:>8.2f}".format(name, *ratios[-1]), flush=True)
        print("{:<40}{:>11.2f}{:>8.2f}".format("Worst", *np.max(ratios, axis=0)))


if __name__ == "__main__":
    main()
