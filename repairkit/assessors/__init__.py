"""Assessors: rules that report what a repair gained, from the same data."""

from repairkit.assessors.base import Assessor
from repairkit.assessors.diagnostic_route import PlugIn, Stein, SteinOrPlugIn
from repairkit.assessors.posterior import Posterior
from repairkit.assessors.projected import Projected
from repairkit.assessors.rate_selected import RateSelected
from repairkit.assessors.strength import JointStrength, MeanStrength, VarianceStrength
from repairkit.assessors.variance_route import CorrectedQ, PooledQ

__all__ = [
    "Assessor",
    "CorrectedQ",
    "JointStrength",
    "MeanStrength",
    "PlugIn",
    "PooledQ",
    "Posterior",
    "Projected",
    "RateSelected",
    "Stein",
    "SteinOrPlugIn",
    "VarianceStrength",
]
