"""Decide how much data to buy."""

from repairkit import RepairPipeline
from repairkit.assessors import CorrectedQ
from repairkit.planning import experiment_size, plan_budget

# With a declared class: the counts that pin the gain down best, for a sum of 50,000.
pipeline = RepairPipeline(assessor=CorrectedQ())
print(plan_budget(cost=50_000, observational_price=0.1, diagnostic_price=100, pipeline=pipeline))

# With nothing declared: the coefficient may be off by 5, and outcomes vary by 20.
size = experiment_size(bias=5, outcome_sd=20)
print(f"\n{size.rows} rows, half of them treated, reach a verdict {size.power:.0%} of the time.")
