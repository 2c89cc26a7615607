"""Policies: ways to spend a sampling budget."""

from repairkit.policies.adaptive import AdaptiveCapped
from repairkit.policies.base import Policy
from repairkit.policies.fixed_direct import FixedDirect
from repairkit.policies.history import History
from repairkit.policies.live import LiveExperiment
from repairkit.policies.query import Query
from repairkit.policies.raw_rows import RawRows
from repairkit.policies.reservoir import Reservoir
from repairkit.policies.stopping import StopWhenPrecise, StopWhenSignClear

__all__ = [
    "AdaptiveCapped",
    "FixedDirect",
    "History",
    "LiveExperiment",
    "Policy",
    "Query",
    "RawRows",
    "Reservoir",
    "StopWhenPrecise",
    "StopWhenSignClear",
]
