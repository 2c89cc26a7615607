"""Many effects from tables: arms against a control, in each segment."""

from repairkit.tables.effects.collector import Estimates
from repairkit.tables.effects.estimate import Effects, estimate_effects

__all__ = ["Effects", "Estimates", "estimate_effects"]
