"""A Gaussian experiment that is as precise as some given evidence."""

import math
from typing import Any

import numpy as np

from repairkit.counts import pooled_dof
from repairkit.model.evidence import Evidence
from repairkit.policies import FixedDirect, Policy
from repairkit.validation import Array, Values


def whole_count(counts: Values, at_least: int = 0) -> int:
    """Round the least of some effective counts down, forgiving the rounding that made them."""
    if isinstance(counts, int):
        return max(counts, at_least)
    least = float(np.min(counts))
    nearest = round(least)
    return max(nearest if math.isclose(least, nearest) else math.floor(least), at_least)


def matched_design(evidence: Evidence) -> tuple[tuple[int, int, int], Policy]:
    """Return the budget and the policy that stand for the evidence in a calibration.

    Heavy tails make V̂ − τ̂ noisier than the counts suggest, and a user's reference stays put while
    ĉ varies. A guarantee that ignored either would not be about this evidence.
    """
    evidence.require_variance_identity()
    counts = evidence.budget if evidence.adaptive else (evidence.m, evidence.n, evidence.k)
    m, k = whole_count(counts[0], 2), whole_count(counts[2])
    n = whole_count(counts[1], int(k < 2))
    dofs = nominal = (m - 1, pooled_dof(n, k))
    if not evidence.adaptive:
        dofs = (
            whole_count(evidence.observational_variance_dof, 1),
            whole_count(evidence.experimental_variance_dof, 1),
        )
    reference = None
    if evidence.has_own_reference:
        if np.ptp(evidence.reference):
            raise ValueError(
                "Calibrated needs one reference for all draws; got references from "
                f"{np.min(evidence.reference):g} to {np.max(evidence.reference):g}."
            )
        reference = float(np.min(evidence.reference))
    if reference is None and np.allclose(np.array(dofs, float), np.array(nominal, float), 1e-12, 0):
        return (m, n, k), FixedDirect()
    return (m, n, k), MatchedDirect(*dofs, reference)


class MatchedDirect(FixedDirect):
    """The fixed design, with variances of a given precision and perhaps a given reference."""

    def __init__(self, tau_dof: int, variance_dof: int, reference: float | None) -> None:
        self.tau_dof = tau_dof
        self.variance_dof = variance_dof
        self.reference = reference

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        return self._join(super().draw(size, rng), self._variance_policy().draw(size, rng))

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        # The means and the variances take their noise from different axes.
        variances, log_weight = self._variance_policy().from_points(points)
        return self._join(super().from_points(points)[0], variances), log_weight

    def _variance_policy(self) -> FixedDirect:
        return FixedDirect().fit(
            self.scenario_.replace(m=self.tau_dof + 1, n=self.variance_dof, k=0)
        )

    def _join(self, means: Evidence, variances: Evidence) -> Evidence:
        fields: dict[str, Any] = {
            name: getattr(variances, name)
            for side in ("observational", "experimental")
            for name in (f"{side}_variance", f"{side}_variance_dof")
        }
        if self.reference is not None:
            fields["reference"] = np.full(means.shape, self.reference)
        return means.replace(**fields, check_input=False)
