"""The largest risks of a pipeline over a class of states."""

import math
from dataclasses import dataclass, replace
from typing import Any

from repairkit.minimax.coarse_risk import CoarseRisk
from repairkit.minimax.effort import effort_for
from repairkit.minimax.state_space import StateSpace
from repairkit.minimax.worst_states import find_worst_states
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.risk import Risk, Trial, estimate_risk
from repairkit.risk.result import RISK_STATUSES, Status
from repairkit.validation import Seed, check_generator, check_real

#: The share of an allowance that a tuned rule leaves unused: three times the default ``rtol``.
MARGIN = 0.003
#: A peak gets at most this many lattice points per 1/rtol, or this many plain draws per 1/rtol².
#: They are choices, with which the closed forms in tests/minimax converge.
_POINTS_PER_PEAK, _DRAWS_PER_PEAK = 1000, 100


@dataclass(frozen=True, kw_only=True)
class WorstCase:
    """The largest risks that a numerical search found. It is not a proof.

    Attributes
    ----------
    learning_mse, assessment_mse : float
        The largest value found of each risk.
    learning_mse_se, assessment_mse_se : float
        Their integration errors, which are infinite for an unresolved risk. They do not cover a
        peak that the search missed.
    learning_state, assessment_state : Scenario
        Where each is reached.
    converged : bool
        Whether both figures reached the tolerance.
    status : {"ok", "max_draws", "sampled", "unresolved"}
        The gravest status that the risk engine gave to a peak, as in an Evaluator.
    reason : str
        A sentence that explains the status, where its name does not.
    """

    learning_mse: float
    learning_mse_se: float
    learning_state: Scenario
    assessment_mse: float
    assessment_mse_se: float
    assessment_state: Scenario
    converged: bool
    status: Status = "ok"
    reason: str = ""

    @property
    def allowance(self) -> float:
        """The least η that is kept with room for the errors of the search."""
        return (self.learning_mse + 3 * self.learning_mse_se) / (1 - MARGIN)

    def is_feasible(self, eta: float) -> bool:
        """Return whether the largest learning MSE found is resolved, and at most ``eta``."""
        is_within = self.learning_mse <= check_real("eta", eta, above=0)
        return is_within and math.isfinite(self.learning_mse_se)

    def __str__(self) -> str:
        rows = (
            ("learning MSE  ", self.learning_mse, self.learning_state),
            ("assessment MSE", self.assessment_mse, self.assessment_state),
        )
        heading = "Worst case by numerical search, not a proof"
        lines = [heading if self.status == "ok" else f"{heading} (status: {self.status})"]
        lines += [
            f"{name} {risk:.4g} at c={at.c:.3g}, h={at.h:.3g}, tau={at.tau:.3g}, zeta={at.zeta:.3g}"
            for name, risk, at in rows
        ]
        return "\n  ".join(filter(None, [*lines, self.reason]))


def worst_case(
    pipeline: RepairPipeline,
    m: int,
    n: int,
    k: int,
    bounds: Bounds = PAPER_BOUNDS,
    *,
    rtol: float | None = None,
    random_state: Seed = 0,
) -> WorstCase:
    """Search the class of states for a pipeline's largest learning and assessment MSEs.

    They are max E(a − θ)² and max E(g − G)², over the states (c, h, τ, ζ) within the bounds.
    This is a numerical search and not a proof. It scans h densely on every scale that the budget
    sets, closes in on peaks and on the edges of gates, climbs in the other coordinates, and then
    measures the best states afresh. It can miss a peak that lies wholly between its nodes.

    Parameters
    ----------
    pipeline : RepairPipeline
        Any learner, assessor and policy. It is left unchanged.
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws.
    bounds : Bounds, default=Bounds.paper()
        The class. It must declare ``c_max``, ``h_max``, ``tau_min``, ``tau_max`` and
        ``contamination``.
    rtol : float, optional
        The relative standard error wanted. By default 1e-3, or 1e-2 for a policy that must be
        sampled and for a rule that runs draw by draw.
    random_state : int, Generator or RandomState, default=0
        The seed.

    Returns
    -------
    WorstCase

    See Also
    --------
    lower_bound : What no feasible pipeline can beat.
    repairkit.Evaluator : Risks at states that you choose.

    Examples
    --------
    The experiment's own estimate is worst where V is largest, at 3.5/k.

    >>> worst = worst_case(RepairPipeline(), m=1000, n=1000, k=100)
    >>> print(f"{worst.learning_mse:.3f}", worst.is_feasible(0.04))
    0.035 True
    """
    space = StateSpace(m, n, k, bounds)
    if rtol is not None:
        check_real("rtol", rtol, above=0, below=1)
    seed = int(check_generator(random_state).integers(2**32))
    return measure_worst(space.trial(pipeline), space, seed, rtol)


def measure_worst(
    trial: Trial, space: StateSpace, seed: int = 0, rtol: float | None = None
) -> WorstCase:
    """Search on coarse risks, and measure the states that are found with the risk engine."""
    effort = effort_for(trial)
    rtol = rtol or effort.tolerance
    peaks = find_worst_states(CoarseRisk(trial, space, effort.sizes[0], seed), effort)
    fields: dict[str, Any] = {}
    measured: list[Risk] = []
    for role, states in zip(("learning", "assessment"), peaks, strict=True):
        name, scenarios = f"{role}_mse", [*map(space.scenario, states)]
        # A new seed, so that a state is not measured on the points that chose it.
        risks = [_measure(trial.at(at), name, rtol, seed + 9) for at in scenarios]
        heights = [math.inf if at.status == "unresolved" else at.figures[name] for at in risks]
        best = heights.index(max(heights))
        error = risks[best].figures[f"{name}_se"] if heights[best] < math.inf else math.inf
        fields |= {name: risks[best].figures[name], f"{name}_se": error}
        fields[f"{role}_state"] = scenarios[best]
        measured.append(risks[best])
    gravest = min(measured, key=lambda risk: RISK_STATUSES.index(risk.status))
    converged = all(risk.converged for risk in measured)
    return WorstCase(**fields, converged=converged, status=gravest.status, reason=gravest.reason)


def _measure(trial: Trial, name: str, rtol: float, seed: int) -> Risk:
    """Measure one MSE. The other can be tiny here and hard to pin down, so it sets no tolerance."""
    trial.figures = tuple(
        at if at.name == name else replace(at, role="mean") for at in trial.figures
    )
    cap = _POINTS_PER_PEAK / rtol if trial.policy.integrable else _DRAWS_PER_PEAK / rtol**2
    return estimate_risk(trial, rtol=rtol, max_draws=int(cap), random_state=seed)
