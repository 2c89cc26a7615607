"""Guarantees over the whole class of states."""

from repairkit.learners.bounded_mean import bounded_mean_risk
from repairkit.learners.soft_threshold import adaptive_threshold
from repairkit.minimax.calibrated import Calibrated, InfeasibleError
from repairkit.minimax.frontier_table import frontier
from repairkit.minimax.lower_bounds import (
    LearningBound,
    LowerBound,
    learning_lower_bound,
    lower_bound,
)
from repairkit.minimax.sign_obstruction import sign_bound
from repairkit.minimax.worst_risk import WorstCase, worst_case

__all__ = [
    "Calibrated",
    "InfeasibleError",
    "LearningBound",
    "LowerBound",
    "WorstCase",
    "adaptive_threshold",
    "bounded_mean_risk",
    "frontier",
    "learning_lower_bound",
    "lower_bound",
    "sign_bound",
    "worst_case",
]
