"""A Gaussian experiment that is as precise as some given evidence."""

import math
from typing import NamedTuple, Self

import numpy as np

from repairkit.minimax.state_space import StateSpace
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.policies import FixedDirect
from repairkit.validation import Array, Values

_VARIANCE_FIELDS = [
    f"{side}_variance{end}" for side in ("observational", "experimental") for end in ("", "_dof")
]


def _whole(count: Values, at_least: int = 0) -> int:
    """Round an effective count down, unless it is a whole number but for rounding."""
    least = count if isinstance(count, int) else float(count)
    nearest = round(least)
    return max(nearest if math.isclose(least, nearest) else math.floor(least), at_least)


class Design(NamedTuple):
    """All that a calibration needs to know about the data.

    Heavy tails make V̂ − τ̂ noisier than the counts suggest, and a user's reference stays put while
    ĉ varies. A guarantee that ignored either would not be about that evidence.

    Attributes
    ----------
    m, n, k, bounds
        The budget.
    dofs : pair of int, optional
        The degrees of freedom of τ̂ and V̂, if the counts do not give them.
    reference : float, optional
        The user's b.
    """

    m: int
    n: int
    k: int
    bounds: Bounds
    dofs: tuple[int, int] | None = None
    reference: float | None = None

    @classmethod
    def of_budget(cls, m: float, n: float, k: float, bounds: Bounds) -> Self:
        """Return the fixed design with these counts, rounded down."""
        StateSpace.check_bounds(bounds)
        return cls(_whole(m, 2), _whole(n, int(_whole(k) < 2)), _whole(k), bounds)

    def matching(self, evidence: Evidence) -> Self:
        """Return the design of this evidence. A simulation keeps the budget that it was given."""
        if not evidence.withholds_variances:
            evidence.require_variance_identity()
        design = self
        if not evidence.is_simulated:
            design = self.of_budget(*evidence.budget, evidence.bounds)
        if not (evidence.is_simulated or evidence.adaptive):
            tau_dof = _whole(evidence.observational_variance_dof, 1)
            dofs = tau_dof, _whole(evidence.experimental_variance_dof, 1)
            if not all(map(math.isclose, dofs, (design.m - 1, design.space.dof))):
                design = design._replace(dofs=dofs)
        if not evidence.has_own_reference:
            return design._replace(reference=None)
        low, high = float(np.min(evidence.reference)), float(np.max(evidence.reference))
        if low != high:
            raise ValueError(
                "Calibrated needs one reference for all draws; got references from "
                f"{low:g} to {high:g}."
            )
        return design._replace(reference=low)

    @property
    def space(self) -> StateSpace:
        """The class of states at this budget."""
        return StateSpace(self.m, self.n, self.k, self.bounds, self.reference)

    @property
    def policy(self) -> FixedDirect:
        """The policy that simulates such data."""
        return FixedDirect() if self.dofs is None else _EquivalentDirect(self.dofs)


class _EquivalentDirect(FixedDirect):
    """The fixed design, with variances of a given precision."""

    def __init__(self, dofs: tuple[int, int]) -> None:
        self.dofs = dofs

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        return self._join(super().draw(size, rng), self._variance_source.draw(size, rng))

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        # The means and the variances take their noise from different axes of the points.
        variances, log_weight = self._variance_source.from_points(points)
        return self._join(super().from_points(points)[0], variances), log_weight

    @property
    def _variance_source(self) -> BaseScenario:
        return self.scenario_.replace(m=self.dofs[0] + 1, n=self.dofs[1], k=0)

    def _join(self, means: Evidence, variances: Evidence) -> Evidence:
        fields = {name: getattr(variances, name) for name in _VARIANCE_FIELDS}
        return means.replace(**fields, check_input=False)
