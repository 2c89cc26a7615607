"""Repair a confounded coefficient with a small experiment, and know what the repair gained."""

from repairkit.evaluation import Evaluator, Results
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.model.sign_blind import SignBlindScenario
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.model.vector_scenario import VectorScenario
from repairkit.pipeline import RepairPipeline, assess_repair
from repairkit.report.result import Report
from repairkit.variance.contradictions import ContradictionWarning

__version__ = "0.1.0"

__all__ = [
    "BaseScenario",
    "Bounds",
    "ContradictionWarning",
    "Evaluator",
    "Evidence",
    "RepairPipeline",
    "Report",
    "Results",
    "Scenario",
    "SignBlindScenario",
    "VectorEvidence",
    "VectorScenario",
    "assess_repair",
]
