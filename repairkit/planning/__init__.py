"""How much data to buy."""

from repairkit.planning.budget import Plan, plan_budget
from repairkit.planning.verdict import ExperimentSize, experiment_size

__all__ = ["ExperimentSize", "Plan", "experiment_size", "plan_budget"]
