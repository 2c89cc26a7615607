"""The answer to "did the repair help?"."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.intervals import Interval, coef_interval, map_to_gain
from repairkit.validation import Values


@dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    """An assessment of one repair. Its fields are arrays if the evidence holds many draws."""

    estimate: Values
    gain_interval: Interval
    coef_interval: Interval
    verdict: Any
    coef: Values
    target: str
    method: str
    level: float
    evidence: Evidence


def build_report(
    evidence: Evidence, coef: Values, estimate: Values, *, target: str, method: str, level: float
) -> Report:
    """Add the intervals and the verdict to an assessor's estimate."""
    thetas = coef_interval(evidence, level)
    gains = map_to_gain(thetas, evidence.reference, coef)
    verdict = np.select(
        [coef == evidence.reference, gains.low > 0, gains.high < 0],
        ["unchanged", "improved", "harmed"],
        "inconclusive",
    )
    return Report(
        estimate=estimate,
        gain_interval=gains,
        coef_interval=thetas,
        verdict=verdict if evidence.shape else verdict.item(),
        coef=coef,
        target=target,
        method=method,
        level=level,
        evidence=evidence,
    )
