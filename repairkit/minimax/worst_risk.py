"""The largest risks of a pipeline over a class of states."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from repairkit.minimax.coarse_risk import CoarseRisk
from repairkit.minimax.state_space import StateSpace
from repairkit.minimax.worst_states import find_worst_states
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.risk import estimate_risk
from repairkit.validation import Seed, check_generator, check_real


@dataclass(frozen=True, kw_only=True)
class WorstCase:
    """The largest risks that a numerical search found. It is not a proof.

    Attributes
    ----------
    learning_mse, assessment_mse : float
        The largest value found of each risk.
    learning_mse_se, assessment_mse_se : float
        Their integration errors. They do not cover a peak that the search missed.
    learning_state, assessment_state : Scenario
        Where each is reached.
    converged : bool
        Whether both figures reached the tolerance.
    """

    learning_mse: float
    learning_mse_se: float
    learning_state: Scenario
    assessment_mse: float
    assessment_mse_se: float
    assessment_state: Scenario
    converged: bool

    def is_feasible(self, eta: float) -> bool:
        """Return whether the largest learning MSE found is at most the allowance ``eta``."""
        return self.learning_mse <= check_real("eta", eta, above=0)

    def __str__(self) -> str:
        rows = (
            ("learning MSE  ", self.learning_mse, self.learning_state),
            ("assessment MSE", self.assessment_mse, self.assessment_state),
        )
        heading = "Worst case by numerical search, not a proof"
        return "\n  ".join(
            [heading + ("" if self.converged else " (short of rtol)")]
            + [
                f"{name} {risk:.4g} at c={at.c:.3g}, h={at.h:.3g}, tau={at.tau:.3g}, "
                f"zeta={at.zeta:.3g}"
                for name, risk, at in rows
            ]
        )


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
        The relative standard error wanted. By default 1e-3, or 1e-2 for a policy that can only
        be sampled.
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
    return measure_worst(CoarseRisk(space.trial(pipeline), space, seed=seed), rtol)


def measure_worst(risk: CoarseRisk, rtol: float | None = None) -> WorstCase:
    """Search on coarse risks, and measure the states that are found with the risk engine."""
    trial = risk.trial
    rtol = rtol or (1e-3 if trial.policy.integrable else 1e-2)
    # Where one MSE peaks the other can be tiny and hard to pin down, which must not take long.
    max_draws = int(1000 / rtol if trial.policy.integrable else 100 / rtol**2)
    # Another seed than the search's, so that a state is not measured on the points that chose it.
    measure = partial(estimate_risk, rtol=rtol, max_draws=max_draws, random_state=risk.seed + 9)
    states = map(risk.space.scenario, find_worst_states(risk))
    figures = {at: measure(trial.at(at)).figures for at in states}
    fields: dict[str, Any] = {"converged": True}
    for row in trial.rows("learning", "assessment"):
        name, role = trial.figures[row].name, trial.figures[row].role
        risks = {scenario: values[name] for scenario, values in figures.items()}
        state = max(risks, key=risks.__getitem__)
        error = figures[state][f"{name}_se"]
        fields |= {f"{role}_mse": risks[state], f"{role}_mse_se": error, f"{role}_state": state}
        fields["converged"] &= error <= rtol * risks[state]
    return WorstCase(**fields)
