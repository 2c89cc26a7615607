"""Pictures. Each Display computes in a ``from_...`` method, and draws again with ``plot``."""

try:
    from repairkit.plotting.calibration import CalibrationDisplay
    from repairkit.plotting.decision import DecisionDisplay
    from repairkit.plotting.feasibility import FeasibilityDisplay
    from repairkit.plotting.forest import ForestDisplay
    from repairkit.plotting.frontier import FrontierDisplay
    from repairkit.plotting.report import ReportDisplay
    from repairkit.plotting.risk import RiskDisplay
except ModuleNotFoundError as error:
    error.add_note("Drawing needs matplotlib, which the extra repairkit[plot] installs.")
    raise

__all__ = [
    "CalibrationDisplay",
    "DecisionDisplay",
    "FeasibilityDisplay",
    "ForestDisplay",
    "FrontierDisplay",
    "ReportDisplay",
    "RiskDisplay",
]
