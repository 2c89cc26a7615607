"""The risks of the paper's pipelines, as the confounding bias h grows."""

import pandas as pd

from repairkit import Evaluator, RepairPipeline
from repairkit.assessors import CorrectedQ, PooledQ, Projected, Stein
from repairkit.learners import ClippedMean, DiagnosticAbstention, ProjectedFallback

pipelines = {
    "mean + Q": RepairPipeline(ClippedMean(), PooledQ()),
    "mean + corrected Q": RepairPipeline(ClippedMean(), CorrectedQ()),
    "mean + Stein": RepairPipeline(ClippedMean(), Stein()),
    "abstention + Q": RepairPipeline(DiagnosticAbstention(), PooledQ()),
    "fallback + projected Q": RepairPipeline(ProjectedFallback(), Projected()),
}
k = 1024
results = Evaluator(
    pipelines,
    param_grid={"h": [0, 0.05, 0.1, 0.125, 0.2, 0.3, 1], "k": [k], "z": [16, 64]},
    derive={"m": lambda k: k**3, "n": lambda m: m, "eta": lambda z, k: z / k},
    random_state=0,
).run()

pd.options.display.float_format = "{:.3g}".format
frame = results.frame.query("z == 16")
by_bias = frame.pivot(index="pipeline", columns="h").loc[list(pipelines)]
print(f"k = {k} diagnostic draws, m = n = k³, and an allowance of η = 16/k.")
print("\nLearning MSE / η, which must stay under 1:")
print(by_bias["learning_ratio"].to_string())
print("\nk² × assessment MSE, the error in the reported gain:")
print((k**2 * by_bias["assessment_mse"]).to_string(float_format="{:.2f}".format))

print("\nAssessment MSE against that of mean + Q at h = 0.3, with paired standard errors:")
paired = results.compare("mean + Q").query("z == 16 and h == 0.3")
print(paired[["pipeline", "ratio", "ratio_se", "note"]].to_string(index=False))

print("\nThe feasible pipeline with the best worst case over these seven states:")
print(results.best()[["eta", "pipeline", "assessment_mse", "worst_h"]].to_string(index=False))
