"""Calibrate a repair to an allowance, and set its worst case beside the paper's and the bound."""

from repairkit import Bounds, RepairPipeline
from repairkit.assessors import CorrectedQ, Posterior
from repairkit.learners import ClippedMean, SoftAbstention
from repairkit.minimax import Calibrated, lower_bound, worst_case

eta = 0.125
budget = {"m": 64**3, "n": 64**3, "k": 64, "bounds": Bounds.paper()}

pipelines = {
    "ClippedMean with CorrectedQ": RepairPipeline(ClippedMean(), CorrectedQ()),
    "Calibrated SoftAbstention": RepairPipeline(Calibrated(SoftAbstention(), eta), Posterior()),
}
for name, pipeline in pipelines.items():
    print(f"{name}\n{worst_case(pipeline, **budget)}\n")

bound = lower_bound(eta, **budget)
print(f"No pipeline with a learning MSE within {eta} can get below {bound.assessment_mse:.3g}.")
