"""The paper's experiments, rerun and set beside its figures: ``python -m repairkit.paper OUT``."""

# First, so that a missing matplotlib is reported with the extra that brings it.
import repairkit.plotting  # noqa: F401
from repairkit.paper.run import reproduce

__all__ = ["reproduce"]
