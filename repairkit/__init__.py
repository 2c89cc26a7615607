"""Repair a confounded coefficient with a small experiment, and know what the repair gained."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from repairkit.uplift.comparison import assess_model
    from repairkit.uplift.repair import ModelRepair

__version__ = "0.2.0"

__all__ = [
    "BaseScenario",
    "Bounds",
    "ContradictionWarning",
    "Evaluator",
    "Evidence",
    "ModelRepair",
    "RepairPipeline",
    "Report",
    "Results",
    "Scenario",
    "SignBlindScenario",
    "VectorEvidence",
    "VectorScenario",
    "assess_model",
    "assess_repair",
]

#: These need scikit-learn's trees, which every worker process would otherwise wait to import.
_LOADED_ON_USE = {"ModelRepair": "uplift.repair", "assess_model": "uplift.comparison"}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'repairkit' has no attribute {name!r}")
    return getattr(import_module(f"repairkit.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
