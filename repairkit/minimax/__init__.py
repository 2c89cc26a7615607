"""Guarantees over the whole class of states."""

from repairkit.learners.bounded_mean import bounded_mean_risk
from repairkit.learners.soft_threshold import adaptive_threshold
from repairkit.minimax.best_pipeline import MinimaxLearner, minimax_pipeline
from repairkit.minimax.calibrated import Calibrated
from repairkit.minimax.frontier_table import frontier
from repairkit.minimax.infeasible import InfeasibleError
from repairkit.minimax.lower_bounds import (
    LearningBound,
    LowerBound,
    learning_lower_bound,
    lower_bound,
)
from repairkit.minimax.sign_obstruction import sign_bound
from repairkit.minimax.trained_rule import MinimaxAssessor, MinimaxSolution
from repairkit.minimax.worst_risk import WorstCase, worst_case

__all__ = [
    "Calibrated",
    "InfeasibleError",
    "LearningBound",
    "LowerBound",
    "MinimaxAssessor",
    "MinimaxLearner",
    "MinimaxSolution",
    "WorstCase",
    "adaptive_threshold",
    "bounded_mean_risk",
    "frontier",
    "learning_lower_bound",
    "lower_bound",
    "minimax_pipeline",
    "sign_bound",
    "worst_case",
]
