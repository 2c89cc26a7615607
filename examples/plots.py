"""Draw four of the displays, and save them in the working directory."""

from repairkit import Evaluator, RepairPipeline, Scenario
from repairkit.assessors import CorrectedQ, PooledQ, Posterior
from repairkit.learners import ClippedMean, DiagnosticAbstention, SoftAbstention
from repairkit.plotting import DecisionDisplay, FeasibilityDisplay, ReportDisplay, RiskDisplay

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
for name, display in displays.items():
    display.figure_.savefig(name)
    print(f"Saved {name}")
