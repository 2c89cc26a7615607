"""Random cells for the risk benchmarks: a pipeline and a scenario each."""

import numpy as np

from repairkit import Bounds, RepairPipeline, Scenario
from repairkit import assessors as A
from repairkit import learners as L


class SmoothShrinkage(L.Learner):
    """A user's own smooth rule, with no derivative and no help for the engine."""

    continuous = True

    def repair(self, evidence):
        shift = evidence.experimental_coef - evidence.reference
        return evidence.reference + shift * shift**2 / (shift**2 + evidence.experimental_se**2)


class HardThreshold(L.Learner):
    """A user's own rule with jumps."""

    def __init__(self, cut=1.5):
        self.cut = cut

    def repair(self, evidence):
        shift = evidence.experimental_coef - evidence.reference
        is_clear = np.abs(shift) > self.cut * evidence.experimental_se
        return np.where(is_clear, evidence.experimental_coef, evidence.reference)


# Each learner, as a function of the allowance, with the assessors that suit it.
RULES = {
    "ClippedMean": (lambda eta: L.ClippedMean(), [A.CorrectedQ, A.Stein, A.SteinOrPlugIn]),
    "DiagnosticAbstention": (L.DiagnosticAbstention, [A.PooledQ]),
    "ProjectedFallback": (L.ProjectedFallback, [A.Projected]),
    "SoftAbstention": (lambda eta: L.SoftAbstention(), [A.Posterior]),
    "NoRepair": (lambda eta: L.NoRepair(), [lambda: A.Stein("potential")]),
    "Pooled": (lambda eta: L.Pooled(), [A.Stein, A.PlugIn]),
    "PreTest": (lambda eta: L.PreTest(), [A.PlugIn]),
    "AdaptiveThreshold": (lambda eta: L.AdaptiveThreshold(), [A.Stein, A.SteinOrPlugIn]),
    "a user's smooth rule": (lambda eta: SmoothShrinkage(), [A.Stein]),
    "a user's rule with jumps": (lambda eta: HardThreshold(), [A.PlugIn]),
}


def random_cells(count, seed):
    """Yield (name, pipeline, scenario), taking the learners in turn."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        name = list(RULES)[index % len(RULES)]
        make_learner, assessors = RULES[name]
        k = round(2 ** rng.uniform(1, 24))
        m, n = (round(k ** rng.uniform(1, 3)) + 2 for _ in range(2))
        eta = 2 ** rng.uniform(4, 7) / k
        zeta = rng.uniform(0, 0.5) * rng.integers(2)
        # The bias lives on three scales: the class, the allowance and the experiment's noise.
        scale = min(rng.choice([1, 2 * eta**0.5, 4 * k**-0.5]), 1)
        scenario = Scenario(
            c=rng.uniform(-1, 1),
            h=rng.uniform(-scale, scale),
            tau=rng.uniform(1, 2.5),
            zeta=zeta,
            m=m,
            n=n,
            k=k,
            bounds=Bounds.paper(zeta),
        )
        assessor = assessors[rng.integers(len(assessors))]()
        yield name, RepairPipeline(make_learner(eta), assessor), scenario
