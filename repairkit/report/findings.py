"""What an assessment found, before it is put into words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from repairkit.inference import comparisons
from repairkit.inference.intervals import Interval, experiment_interval
from repairkit.model.evidence import Evidence
from repairkit.validation import Mask, Values
from repairkit.variance.breach import Breach, least_breach
from repairkit.variance.contradictions import describe_contradictions
from repairkit.variance.identity import IdentityCheck, check_identity


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """The fields of a `Report`, which describes them, and what follows from them."""

    estimate: Values
    gain_interval: Interval
    coef_interval: Interval
    verdict: Any
    coef: Values
    target: str
    method: str
    level: float
    evidence: Evidence
    against: str = "reference"
    uses_variance_channel: Any = False
    repair_withheld: Any = False

    @property
    def baseline(self) -> Values:
        """The number that the gain is measured from: the reference, or the experiment's."""
        evidence = self.evidence
        return evidence.reference if self.against == "reference" else evidence.experimental_coef

    @property
    def recommended(self) -> Values:
        """The number to use: the repair, unless `coef_interval` rules it out.

        Then it is the first that the interval allows of the baseline, the experiment's estimate and
        the interval's middle.
        """
        thetas = self.coef_interval
        choices = [self.coef, self.baseline, self.evidence.experimental_coef]
        with np.errstate(invalid="ignore"):
            middle = thetas.low + thetas.width / 2
        return np.select(list(map(thetas.covers, choices)), choices, middle)[()]

    @property
    def experiment_interval(self) -> Interval:
        """The interval for θ from the experiment alone."""
        return experiment_interval(self.evidence, 1 - self.level)

    @property
    def rejects_reference(self) -> Mask:
        """Whether the reference lies outside the experiment's own interval."""
        return np.logical_not(self.experiment_interval.covers(self.evidence.reference))

    @property
    def rejects_repair(self) -> Mask:
        """Whether the repair does. It can, even where it improved on the reference."""
        return np.logical_not(self.experiment_interval.covers(self.coef))

    @property
    def share_removed(self) -> Interval:
        """The interval for the gain as a share of the baseline's squared error. At most 1."""
        return comparisons.share_removed(self.coef_interval, self.baseline, self.coef)

    @property
    def confounding_interval(self) -> Interval | None:
        """The interval for the log's bias; None where the two samples do not compare."""
        return comparisons.confounding_interval(self.evidence, 1 - self.level)

    @property
    def identity(self) -> IdentityCheck | None:
        """The check of the variance identity; None if the evidence holds no noise variances."""
        return check_identity(self.evidence)

    @property
    def breach(self) -> Breach | None:
        """How little would overturn one data set's interval, if that relies on the identity."""
        if self.evidence.shape or not self.uses_variance_channel:
            return None
        return least_breach(self.evidence, 1 - self.level)

    @property
    def contradictions(self) -> tuple[str, ...]:
        """A sentence for each declared bound that the data contradict."""
        return describe_contradictions(self.evidence)
