"""Write a learner, check it, and find its best setting."""

import numpy as np

from repairkit import Evaluator, RepairPipeline
from repairkit.assessors import Stein
from repairkit.checks import check_learner
from repairkit.learners import ClippedMean, Learner


class SoftThreshold(Learner):
    """Move towards the experiment, and stop some standard errors short of it."""

    continuous = True

    def __init__(self, width=1.0):
        self.width = width

    def repair(self, evidence):
        shift = evidence.experimental_coef - evidence.reference
        margin = self.width * evidence.experimental_se
        return evidence.reference + shift - np.clip(shift, -margin, margin)


check_learner(SoftThreshold)

results = Evaluator(
    {
        "mean": RepairPipeline(ClippedMean(), Stein()),
        "soft": RepairPipeline(SoftThreshold(), Stein()),
    },
    param_grid={
        "h": np.linspace(0, 1, 6),
        "m": [4096],
        "n": [4096],
        "k": [64],
        "eta": [0.125],
        "learner__width": [0.5, 1.0, 1.5, 2.0],
    },
    random_state=0,
).run()

columns = ["pipeline", "learner__width", "rank", "assessment_mse", "learning_ratio"]
print(results.ranking()[columns].round(4).to_string(index=False))
print("\nThe winner:", results.best().estimator[0])
