"""The risk of one pipeline at one scenario."""

from repairkit.risk.estimate import estimate_risk
from repairkit.risk.result import Risk
from repairkit.risk.trial import FIGURES, Draws, Metric, Trial

__all__ = ["FIGURES", "Draws", "Metric", "Risk", "Trial", "estimate_risk"]
