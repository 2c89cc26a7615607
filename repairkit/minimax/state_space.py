"""The class of states at one budget, and where to look in it."""

import math
from typing import Any, NamedTuple

import numpy as np

from repairkit.counts import check_budget, pooled_dof
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.risk import Trial
from repairkit.validation import Array, check_type

_NEEDED = ("c_max", "h_max", "tau_min", "tau_max", "contamination")
#: Distances from an edge, in standard errors, at which clipping changes a risk.
_NEAR_EDGE = np.array([0.0, 1.0, 2.0, 4.0])
#: The same for the upper edges of |h| and τ. A rule that leans on them has its peaks further in.
_BELOW_TOP = np.array([*_NEAR_EDGE, 8.0, 16.0])
#: Neighbouring values of h differ by at most these shares of |h| and of R. They are choices, which
#: the dense grids in tests/minimax check.
_RELATIVE_STEP, _WIDEST_STEP = 1 / 7, 1 / 24


class State(NamedTuple):
    """A point of the class."""

    c: float
    h: float
    tau: float
    zeta: float


STANDARD = State(c=0.0, h=0.0, tau=1.0, zeta=0.0)


class StateSpace:
    """A bounded class of states with a budget, which sets the scales on which risks vary.

    Parameters
    ----------
    m, n, k : int
        The budget.
    bounds : Bounds
        The class. Every coordinate must be bounded.
    reference : float, optional
        The user's b.

    Attributes
    ----------
    lowest, highest : ndarray
        The limits of c, h, τ and ζ in the half of the class that has h ≥ 0.
    """

    def __init__(
        self, m: Any, n: Any, k: Any, bounds: Bounds, reference: float | None = None
    ) -> None:
        self.check_bounds(bounds)
        self.m, self.n, self.k = check_budget(m, n, k)
        self.bounds, self.reference = bounds, reference
        self.c_max, self.h_max, self.tau_min, self.tau_max, self.contamination = (
            float(getattr(bounds, name)) for name in _NEEDED
        )
        self.dof = pooled_dof(self.n, self.k)
        self.lowest = np.array([-self.c_max, 0.0, self.tau_min, 0.0])
        self.highest = np.array([self.c_max, self.h_max, self.tau_max, self.contamination])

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
        counts = {"m": self.m, "n": self.n, "k": self.k}
        return Scenario(**state._asdict(), **counts, bounds=self.bounds, reference=self.reference)

    def trial(self, pipeline: RepairPipeline) -> Trial:
        """Return the pipeline, prepared for this budget."""
        return Trial(pipeline, self.scenario(self.corner))

    @property
    def corner(self) -> State:
        """The noisiest state."""
        return State(0.0, self.h_max, self.tau_max, self.contamination)

    def mean_se(self, tau: float) -> float:
        """Return the standard error of M where h = 0, with one draw standing for none."""
        return math.sqrt(tau / max(self.k, 1))

    def gap_se(self, state: State) -> float:
        """Return the standard error of V̂ − τ̂."""
        return float(self.errors(np.array([state]))[0, -1])

    def clip(self, states: Array) -> Array:
        """Return the nearest states between `lowest` and `highest`."""
        inside: Array = np.clip(states, self.lowest, self.highest)
        return inside

    def errors(self, states: Array) -> Array:
        """Return how far each coordinate of some states must move for the data to notice."""
        _, h, tau, zeta = states.T
        variance = tau + h * h + zeta
        gap_se = np.sqrt(2 * variance**2 / self.dof + 2 * tau**2 / (self.m - 1))
        bias_se = (max(self.k, 1) / variance + (2 * h / gap_se) ** 2) ** -0.5
        return np.column_stack([np.sqrt(tau / self.m), bias_se, tau * (2 / self.m) ** 0.5, gap_se])

    def bias_nodes(self) -> Array:
        """Return values of h that are dense near 0, on the scale of se(M), and near ±R."""
        top, mean_se = self.h_max, self.mean_se(self.tau_max)
        gap_se = self.gap_se(self.corner)
        finest = min(mean_se, math.sqrt(gap_se), math.sqrt(self.tau_max / self.m) * 4, top) / 4
        sizes = [0.0]
        while sizes[-1] < top:
            size = sizes[-1]
            step = size if size < mean_se / 2 else max(size * _RELATIVE_STEP, mean_se / 4)
            sizes.append(size + min(max(step, finest), top * _WIDEST_STEP))
        edge = top - _BELOW_TOP * min(gap_se / (2 * top or 1), top * _WIDEST_STEP)
        nodes = np.concatenate([sizes[:-1], edge])
        return np.unique(np.concatenate([nodes, -nodes]))

    def nodes(self, coordinate: str) -> Array:
        """Return values of "c", "tau" or "zeta". They are dense near the edges."""
        if coordinate == "tau":
            step = min(self.tau_max * math.sqrt(2 / self.m), (self.tau_max - self.tau_min) / 24)
            even = np.linspace(self.tau_min, self.tau_max, 4)
            return np.concatenate([even, self.tau_max - _BELOW_TOP * step])
        if coordinate == "c":
            edge = self.c_max - _NEAR_EDGE * min(math.sqrt(self.tau_max / self.m), self.c_max / 8)
            return np.concatenate([edge, -edge, np.linspace(-1, 1, 7) * self.c_max])
        top = self.contamination
        edge = _NEAR_EDGE[::2] * min(self.gap_se(self.corner), top / 16)
        return np.concatenate([edge, top - edge, np.linspace(0, top, 5)])


def data_at(states: Array, standard: Evidence) -> Evidence:
    """Return a draw at each state, by shifting and rescaling draws at the `STANDARD` one."""
    c, h, tau, zeta = states.T
    variance = tau + h * h + zeta
    return standard.replace(
        observational_coef=c + np.sqrt(tau) * standard.observational_coef,
        experimental_coef=c + h + np.sqrt(variance) * standard.experimental_coef,
        observational_variance=tau * standard.observational_variance,
        experimental_variance=variance * standard.experimental_variance,
        check_input=False,
    )
