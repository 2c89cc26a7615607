"""The answer to "did the repair help?"."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from repairkit.inference.intervals import Interval, choose_interval, map_to_gain
from repairkit.model.evidence import Evidence
from repairkit.report import display, wording
from repairkit.validation import Values, check_level
from repairkit.variance.contradictions import describe_contradictions, is_contradicted
from repairkit.variance.identity import IdentityCheck, check_identity


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report:
    """An assessment of one repair. Its fields are arrays if the evidence holds many draws.

    Print it, show it in a notebook, or call `to_frame`.

    Attributes
    ----------
    estimate : float
        The assessor's estimate of its target.
    gain_interval, coef_interval : Interval
        For the realized gain, whatever the target, and for θ. They are infinite where the data
        support no interval.
    verdict : {"improved", "harmed", "unchanged", "inconclusive"}
        What the gain interval shows.
    coef : float
        The repaired coefficient.
    target, method : str
        What was estimated, and how.
    level : float
        The confidence level of the intervals.
    evidence : Evidence
        What all this rests on.
    uses_variance_channel : bool
        Whether the intervals rely on the declared variance identity.
    repair_withheld : bool
        Whether the experiment's estimate stands in for the coefficient of a learner that needs
        the identity, because the data contradict the bounds.
    """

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

    @property
    def identity(self) -> IdentityCheck | None:
        """The check of the variance identity; None if the evidence holds no noise variances."""
        return check_identity(self.evidence)

    @property
    def contradictions(self) -> tuple[str, ...]:
        """A sentence for each declared bound that the data contradict."""
        return describe_contradictions(self.evidence)

    @property
    def sentence(self) -> str:
        """The verdict in plain words, or the share of each verdict among many draws."""
        return wording.sentence(self)

    @property
    def notes(self) -> tuple[str, ...]:
        """All that a reader must know besides: contradictions, dropped rows and limits."""
        return tuple(wording.notes(self))

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each data set, so that reports stack with `pandas.concat`."""
        evidence, identity = self.evidence, self.identity
        columns = {
            "reference": evidence.reference,
            "observational_coef": evidence.observational_coef,
            "observational_se": evidence.observational_se,
            "experimental_coef": np.where(evidence.k > 0, evidence.experimental_coef, np.nan)[()],
            "experimental_se": evidence.experimental_se,
            "coef": self.coef,
            "coef_low": self.coef_interval.low,
            "coef_high": self.coef_interval.high,
            "target": self.target,
            "estimate": self.estimate,
            "gain_low": self.gain_interval.low,
            "gain_high": self.gain_interval.high,
            "verdict": self.verdict,
            "sentence": wording.sentence_of_each(self),
            "level": self.level,
            "method": self.method,
            "identity_strength": identity.strength if identity else np.nan,
            "identity_z": identity.z if identity else np.nan,
            "uses_variance_channel": self.uses_variance_channel,
            "contradicted": is_contradicted(evidence),
            "repair_withheld": self.repair_withheld,
            "notes": " ".join(self.notes),
        }
        return pd.DataFrame(columns, index=range(np.size(self.coef)))

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def build_report(
    evidence: Evidence,
    coef: Values,
    estimate: Values,
    *,
    target: str,
    method: str,
    level: float,
    repair_withheld: Values = False,
) -> Report:
    """Add the intervals and the verdict to an assessor's estimate."""
    thetas, uses_channel = choose_interval(evidence, level)
    gains = map_to_gain(thetas, evidence.reference, coef)
    verdict = np.select(
        [coef == evidence.reference, gains.low > 0, gains.high < 0],
        ["unchanged", "improved", "harmed"],
        "inconclusive",
    )
    uses_channel = np.broadcast_to(uses_channel, evidence.shape)
    return Report(
        estimate=estimate,
        gain_interval=gains,
        coef_interval=thetas,
        verdict=verdict if evidence.shape else verdict.item(),
        coef=coef,
        target=target,
        method=method,
        level=check_level(level),
        evidence=evidence,
        uses_variance_channel=uses_channel if evidence.shape else uses_channel.item(),
        repair_withheld=repair_withheld if evidence.shape else bool(repair_withheld),
    )
