"""The fixed direct design."""

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.policies.base import Policy
from repairkit.validation import Array, Values


class FixedDirect(Policy):
    """Use the whole budget, and draw the data as the scenario itself describes them.

    For a `Scenario` every diagnostic is at dose 1, and it draws the four sufficient statistics::

        ĉ ~ N(c, τ/m)    τ̂ ~ τ·χ²(m−1)/(m−1)    M ~ N(θ, V/k)    V̂ ~ V·χ²(n+k−1)/(n+k−1)

    So its cost does not grow with m, n or k.

    See Also
    --------
    AdaptiveCapped : Spends the budget step by step.

    Examples
    --------
    >>> FixedDirect().fit(Scenario(h=0.5, m=10**9, n=10**9, k=64)).sample(1000).shape
    (1000,)
    """

    @property
    def n_axes(self) -> int:  # type: ignore[override]
        if not hasattr(self, "scenario_"):
            return Scenario.n_axes
        return self.scenario_.n_axes if self.scenario_.integrable else 0

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        return self.scenario_.draw(size, rng)

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        return self.scenario_.from_points(points)

    def landmarks(self) -> Array:
        return self.scenario_.landmarks()
