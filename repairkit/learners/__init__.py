"""Learners: rules that turn evidence into a repaired coefficient."""

from repairkit.learners.abstention import DiagnosticAbstention
from repairkit.learners.base import Learner
from repairkit.learners.baselines import AdaptiveThreshold, NoRepair, Pooled, PreTest
from repairkit.learners.clipped_mean import ClippedMean
from repairkit.learners.each import Each
from repairkit.learners.fallback import ProjectedFallback
from repairkit.learners.function import FunctionLearner
from repairkit.learners.recalibrate import Recalibrate
from repairkit.learners.shrink import Shrink
from repairkit.learners.soft_abstention import SoftAbstention

__all__ = [
    "AdaptiveThreshold",
    "ClippedMean",
    "DiagnosticAbstention",
    "Each",
    "FunctionLearner",
    "Learner",
    "NoRepair",
    "Pooled",
    "PreTest",
    "ProjectedFallback",
    "Recalibrate",
    "Shrink",
    "SoftAbstention",
]
