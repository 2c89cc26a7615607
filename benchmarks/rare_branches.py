"""Rules with rare branches in random directions, whose learning MSE has a closed form."""

import numpy as np
from scipy import stats

from repairkit import RepairPipeline, Scenario
from repairkit.assessors import PlugIn
from repairkit.learners import Learner

#: With this many draws, the four statistics are independent normal variables.
STATE = Scenario(h=0.5, m=10**12, n=10**12, k=256)
USUAL_LOSS = 1e-6


def standard_scores(evidence):
    """Return ĉ, M, τ̂ and V̂, each in its standard errors from the truth."""
    s = STATE
    return (
        evidence.observational_coef / (s.tau / s.m) ** 0.5,
        (evidence.experimental_coef - s.theta) / (s.variance / s.k) ** 0.5,
        (evidence.observational_variance / s.tau - 1) / (2 / s.m) ** 0.5,
        (evidence.experimental_variance / s.variance - 1) / (2 / s.n) ** 0.5,
    )


class RareBranches(Learner):
    """Has a small error, and a larger one where all the conditions of a branch hold.

    A branch is its extra loss, orthonormal rows of directions, and a threshold along each.
    """

    def __init__(self, branches=()):
        self.branches = branches

    def repair(self, evidence):
        loss, (w, x, y, z) = USUAL_LOSS, standard_scores(evidence)
        for extra, directions, thresholds in self.branches:
            for (a, b, c, d), threshold in zip(directions, thresholds, strict=True):
                extra = extra * (a * w + b * x + c * y + d * z > threshold)
            loss = loss + extra
        return STATE.theta + np.sqrt(loss)


def branch(share, directions, thresholds):
    """Return a branch that adds ``share`` times the usual loss to the MSE."""
    extra = share * USUAL_LOSS / stats.norm.sf(thresholds).prod()
    return extra, np.array(directions, float), np.array(thresholds, float)


def random_rule(rng, n_branches, n_conditions):
    """Return a pipeline and its learning MSE at `STATE`. Half the branches lie along statistics."""
    shares, branches = 10 ** rng.uniform(-2, 1, n_branches), []
    for share in shares:
        frame = rng.permutation(np.eye(4)) * rng.choice([-1, 1], 4)
        if rng.random() < 0.5:
            frame = stats.ortho_group.rvs(4, random_state=rng)
        thresholds = [rng.uniform(2, 6.5), *rng.uniform(0, 3.5, n_conditions - 1)]
        branches.append(branch(share, frame[:n_conditions], thresholds))
    return RepairPipeline(RareBranches(branches), PlugIn()), USUAL_LOSS * (1 + shares.sum())
