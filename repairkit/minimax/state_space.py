"""The class of states at one budget, and where to look in it."""

import math
from typing import Any, NamedTuple

import numpy as np

from repairkit.counts import check_budget, pooled_dof
from repairkit.model.bounds import Bounds
from repairkit.model.scenario import Scenario
from repairkit.validation import Array, check_type

_NEEDED = ("c_max", "h_max", "tau_min", "tau_max", "contamination")
#: Distances from an edge, in standard errors, at which clipping changes a risk.
_NEAR_EDGE = np.array([0.0, 1.0, 2.0, 4.0])


class State(NamedTuple):
    """A point of the class."""

    c: float
    h: float
    tau: float
    zeta: float


class StateSpace:
    """A bounded class of states with a budget, which sets the scales on which risks vary.

    Parameters
    ----------
    m, n, k : int
        The budget.
    bounds : Bounds
        The class. Every coordinate must be bounded.
    """

    def __init__(self, m: Any, n: Any, k: Any, bounds: Bounds) -> None:
        self.check_bounds(bounds)
        self.m, self.n, self.k = check_budget(m, n, k)
        self.bounds = bounds
        self.c_max, self.h_max, self.tau_min, self.tau_max, self.contamination = (
            float(getattr(bounds, name)) for name in _NEEDED
        )
        self.dof = pooled_dof(self.n, self.k)

    @staticmethod
    def check_bounds(bounds: Bounds) -> None:
        """Refuse bounds that leave a coordinate free."""
        check_type("bounds", bounds, Bounds)
        missing = [name for name in _NEEDED if getattr(bounds, name) is None]
        if missing:
            raise ValueError(
                f"A worst case needs a bounded class, so bounds must declare {', '.join(_NEEDED)}; "
                f"got {bounds!r}, which lacks {', '.join(missing)}."
            )

    def scenario(self, state: State) -> Scenario:
        """Return the state with this budget and these bounds."""
        return Scenario(**state._asdict(), m=self.m, n=self.n, k=self.k, bounds=self.bounds)

    @property
    def corner(self) -> State:
        """The noisiest state."""
        return State(0.0, self.h_max, self.tau_max, self.contamination)

    def mean_se(self, tau: float) -> float:
        """Return the standard error of M where h = 0, with one draw standing for none."""
        return math.sqrt(tau / max(self.k, 1))

    def gap_se(self, state: State) -> float:
        """Return the standard error of V̂ − τ̂."""
        variance = state.tau + state.h**2 + state.zeta
        return math.sqrt(2 * variance**2 / self.dof + 2 * state.tau**2 / (self.m - 1))

    def bias_nodes(self) -> Array:
        """Return values of h that are dense near 0, on the scale of se(M), and near ±R."""
        top, mean_se = self.h_max, self.mean_se(self.tau_max)
        gap_se = self.gap_se(self.corner)
        finest = min(mean_se, math.sqrt(gap_se), math.sqrt(self.tau_max / self.m) * 4, top) / 4
        sizes = [0.0]
        while sizes[-1] < top:
            size = sizes[-1]
            step = size if size < mean_se / 2 else max(size / 7, mean_se / 4)
            sizes.append(size + min(max(step, finest), top / 24))
        edge = top - _NEAR_EDGE * min(gap_se / (2 * top or 1), top / 24)
        nodes = np.concatenate([sizes[:-1], edge])
        return np.unique(np.concatenate([nodes, -nodes]))

    def coef_nodes(self) -> Array:
        """Return values of c, dense near ±C₀."""
        se = math.sqrt(self.tau_max / self.m)
        edge = self.c_max - _NEAR_EDGE * min(se, self.c_max / 8)
        return np.unique(np.concatenate([edge, -edge, np.linspace(-1, 1, 7) * self.c_max]))

    def noise_nodes(self) -> Array:
        """Return values of τ."""
        return np.unique(np.linspace(self.tau_min, self.tau_max, 4))

    def contamination_nodes(self) -> Array:
        """Return values of ζ, dense near both ends."""
        edge = _NEAR_EDGE[::2] * min(self.gap_se(self.corner), self.contamination / 16)
        even = np.linspace(0, self.contamination, 5)
        return np.unique(np.concatenate([edge, self.contamination - edge, even]))
