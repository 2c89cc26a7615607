"""Pipelines compared over a grid of scenarios."""

from repairkit.evaluation.evaluator import Evaluator
from repairkit.evaluation.files import versions
from repairkit.evaluation.results.results import Results

__all__ = ["Evaluator", "Results", "versions"]
