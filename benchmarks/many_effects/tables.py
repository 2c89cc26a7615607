"""Coverage when the effects come from a table: three arms and a control, in each of three segments.

Run as ``python -m benchmarks.many_effects.tables``. Each experiment is estimated once, and then
judged against several references. A figure is the lowest over references, learners and baselines.
"""

import numpy as np
import pandas as pd

from benchmarks.many_effects.coverage import coverages
from repairkit import RepairPipeline, VectorEvidence
from repairkit.learners import Recalibrate, Shrink

DRAWS, ROWS, CLUSTERS = 400, 600, 40
#: By arm and segment. The first arm is the control.
EFFECTS = np.array([[0, 0, 0], [1, 2, 3], [0.5, 0, 1], [2, 4, 2.5]])
#: The chances of the arms, in each of two strata.
CHANCES = np.array([[0.55, 0.15, 0.15, 0.15], [0.16, 0.28, 0.28, 0.28]])


def shared_control(rng):
    arm = rng.choice(4, ROWS, p=[0.13, 0.29, 0.29, 0.29])
    return arm, (1 + arm / 2) * rng.standard_normal(ROWS), {}


def skewed(rng):
    arm = rng.choice(4, ROWS, p=CHANCES[0])
    return arm, 2 * rng.exponential(size=ROWS), {}


def assigned_clusters(rng):
    cluster = rng.choice(CLUSTERS, ROWS, p=rng.dirichlet(np.full(CLUSTERS, 8)))
    noise = rng.standard_normal(CLUSTERS)[cluster] + rng.standard_normal(ROWS)
    return cluster % 4, noise, {"cluster": cluster}


def effects_vary_by_cluster(rng):
    arm, cluster = rng.integers(4, size=ROWS), rng.integers(CLUSTERS, size=ROWS)
    level, response = rng.standard_normal((2, CLUSTERS))[:, cluster]
    return arm, level + (arm > 0) * response + rng.standard_normal(ROWS), {"cluster": cluster}


def strata(rng):
    stratum = rng.integers(2, size=ROWS)
    arm = rng.multinomial(1, CHANCES[stratum]).argmax(axis=1)
    return arm, (2 * stratum - 1) * (2 + (arm > 0)) + rng.standard_normal(ROWS), {"strata": stratum}


def propensity(rng):
    arm, noise, columns = strata(rng)
    return arm, noise, {"propensity": CHANCES[columns["strata"], arm]}


def estimate(design, rng):
    arm, noise, columns = design(rng)
    segment = rng.integers(3, size=ROWS)
    table = {"arm": arm, "segment": segment, "y": EFFECTS[arm, segment] + noise, **columns}
    roles = {"treatment": "arm", "control": 0, "outcome": "y", "by": "segment"}
    roles |= {name: name for name in columns}
    return VectorEvidence.from_frames(None, pd.DataFrame(table), reference=0.0, **roles)


def study(design, rng):
    found = [estimate(design, rng) for _ in range(DRAWS)]
    whole = [each for each in found if each.is_tested.all()]
    names = ("experimental_coef", "experimental_se", "dof", "correlation")
    fields = {name: np.array([getattr(each, name) for each in whole]) for name in names}
    theta = np.array([EFFECTS[label] for label in whole[0].labels])
    se, z = fields["experimental_se"].mean(axis=0), rng.standard_normal(len(theta))
    biases = 0 * z, se * z, 2 * se * z, se, 0.5 * theta, 3 * se * (z == z.max())
    batches = [VectorEvidence(observational_coef=theta + bias, **fields) for bias in biases]
    gains = [
        coverages(learner, evidence, theta)
        for evidence in batches
        for learner in (Recalibrate(), Shrink())
    ]
    covered = RepairPipeline().fit(batches[0]).assess().coef_interval.covers(theta)
    return (
        f"gain {np.min(gains):.1%} (mean {np.mean(gains):.1%}), each effect {covered.mean():.1%}, "
        f"from {len(whole)} experiments that tested every effect"
    )


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for kind in (
        shared_control,
        skewed,
        assigned_clusters,
        effects_vary_by_cluster,
        strata,
        propensity,
    ):
        print(f"{kind.__name__:<26}{study(kind, generator)}", flush=True)
