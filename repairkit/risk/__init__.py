"""The risk of one pipeline at one scenario."""

from repairkit.model.figures import Draws, Figure, Metric
from repairkit.risk.batching import DrawByDrawWarning
from repairkit.risk.estimate import estimate_risk
from repairkit.risk.result import Risk
from repairkit.risk.trial import FIGURES, Trial

__all__ = [
    "FIGURES",
    "DrawByDrawWarning",
    "Draws",
    "Figure",
    "Metric",
    "Risk",
    "Trial",
    "estimate_risk",
]
