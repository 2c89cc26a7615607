"""What an assessment found, before it is put into words."""

from dataclasses import dataclass
from typing import Any

from repairkit.inference.intervals import Interval
from repairkit.model.evidence import Evidence
from repairkit.validation import Values


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """The fields of a `Report`, which describes them."""

    estimate: Values
    gain_interval: Interval
    coef_interval: Interval
    verdict: Any
    coef: Values
    target: str
    method: str
    level: float
    evidence: Evidence
    uses_variance_channel: Any = False
    repair_withheld: Any = False
