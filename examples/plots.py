"""Draw the displays, and save them in the working directory.

The frontier calibrates a rule at each allowance, which is slow, so it needs ``--frontier``.
"""

import sys

from repairkit import Evaluator, RepairPipeline, Scenario
from repairkit.assessors import CorrectedQ, PooledQ, Posterior
from repairkit.learners import ClippedMean, DiagnosticAbstention, SoftAbstention
from repairkit.minimax import frontier
from repairkit.plotting import (
    DecisionDisplay,
    FeasibilityDisplay,
    FrontierDisplay,
    ReportDisplay,
    RiskDisplay,
)

results = Evaluator(
    {
        "clipped mean": RepairPipeline(ClippedMean(), CorrectedQ()),
        "abstention": RepairPipeline(DiagnosticAbstention(), PooledQ()),
        "soft abstention": RepairPipeline(SoftAbstention(), Posterior()),
    },
    param_grid={"h": [0.1, 0.2, 0.3, 0.45, 0.6, 0.8], "k": [16, 64, 256], "z": [4]},
    derive={"m": lambda k: k**3, "n": lambda m: m, "eta": lambda z, k: z / k},
    rtol=1e-2,
    random_state=0,
).run()
scenario = Scenario(h=0.7, m=10**6, n=10**6, k=1024)
pipeline = RepairPipeline().fit(scenario.replace(k=128), random_state=0)

displays = {
    "risk.png": RiskDisplay.from_results(results.frame.query("k == 64"), x="h"),
    "feasibility.png": FeasibilityDisplay.from_results(results, x="h", y="k"),
    "decision.png": DecisionDisplay.from_estimator(DiagnosticAbstention(eta=0.06), scenario),
    "report.png": ReportDisplay.from_report(pipeline.assess()),
}
if "--frontier" in sys.argv:
    table = frontier([z / 256 for z in (2, 4, 8, 16, 32)], m=256**3, n=256**3, k=256)
    displays["frontier.png"] = FrontierDisplay.from_table(table)
for name, display in displays.items():
    display.figure_.savefig(name)
    print(f"Saved {name}")
