"""The pipeline whose worst-case assessment MSE is near the least that any feasible one has."""

import warnings
from dataclasses import replace

import numpy as np

from repairkit.minimax.design_learner import DesignLearner
from repairkit.minimax.equivalent_design import Design
from repairkit.minimax.exchange import train_rule
from repairkit.minimax.lower_bounds import bound_from, search_priors
from repairkit.minimax.prior_search import PriorPair, widened
from repairkit.minimax.state_samples import states_of
from repairkit.minimax.state_space import StateSpace
from repairkit.minimax.trained_rule import (
    MinimaxAssessor,
    MinimaxSolution,
    TrainedLearner,
    TrainedRule,
)
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.pipeline import RepairPipeline
from repairkit.validation import Seed, check_generator, check_real

#: A rule this near the lower bound counts as solved.
_NEAR = 1.25
#: The further rounds that the bound gets when the rule is not. They take about 4 s.
_FURTHER_ROUNDS = 8


class MinimaxLearner(DesignLearner[TrainedRule], TrainedLearner):
    """The learner of `minimax_pipeline`. Assess it with `MinimaxAssessor`.

    It is trained for one allowance and one precision of the data. Given any other it trains again,
    once in each process. Its guarantee is for a fixed design, and not for adaptive evidence.

    Parameters
    ----------
    eta : float
        The allowance η on the learning MSE, in squared units of the coefficient.
    solution : MinimaxSolution, optional
        A rule that is already trained.

    Attributes
    ----------
    worst_case_ : WorstCase
        Its guarantee under the fixed design.
    """

    def __init__(self, eta: float | None = None, solution: MinimaxSolution | None = None) -> None:
        self.eta = eta
        self.solution = solution

    def solve(self, design: Design) -> TrainedRule:
        eta, given = check_real("eta", self.eta, above=0), self.solution
        if design.reference is not None:
            raise ValueError(
                "MinimaxLearner is trained for the default reference, and this evidence has its "
                "own. Use reference=None, or Calibrated, which takes any reference."
            )
        if given and (given.rule.design, given.rule.eta) == (design, eta):
            rule, self.worst_case_ = given.rule, given.worst_case
        else:
            rule, self.worst_case_ = train_rule(design, eta, 0)
        return rule


def minimax_pipeline(
    eta: float, m: int, n: int, k: int, bounds: Bounds = PAPER_BOUNDS, *, random_state: Seed = 0
) -> RepairPipeline:
    """Return a feasible pipeline whose worst-case assessment MSE is close to `lower_bound`.

    Over learners a and assessors g it solves::

        minimise  max E(g − G)²   subject to   max E(a − θ)² ≤ η

    It starts from `SoftAbstention` and `Posterior`, and trains a small network to correct both at
    the states where they do worst. It then checks the result with `worst_case`, which is a
    numerical search and not a proof. That takes about 20 s. It warns if the result is not within
    1.25 times a lower bound, and raises `InfeasibleError` if no rule that it finds keeps η.

    Parameters
    ----------
    eta : float
        The allowance η on the learning MSE.
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws.
    bounds : Bounds, default=Bounds.paper()
        The class, with every coordinate bounded.
    random_state : int, Generator or RandomState, default=0
        The seed.

    Returns
    -------
    RepairPipeline
        A `MinimaxLearner` and a `MinimaxAssessor`. ``learner.solution`` is a `MinimaxSolution`,
        with the worst case, the bound and their ratio.

    See Also
    --------
    Calibrated : Tunes one parameter, which is quicker, and as good when m and n are near k³.

    Examples
    --------
    Where never repairing keeps the allowance, there is no gain to misjudge.

    >>> bounds = Bounds(c_max=0, h_max=0.2, tau_min=2, tau_max=2, contamination=0)
    >>> pipeline = minimax_pipeline(eta=0.1, m=128, n=128, k=16, bounds=bounds)
    >>> pipeline.learner.solution.worst_case.assessment_mse
    0.0
    """
    eta = check_real("eta", eta, above=0)
    space, rng = StateSpace(m, n, k, bounds), check_generator(random_state)
    priors = search_priors(space, eta, rng)
    bound = bound_from(space, priors, eta, rng)
    design = Design(space.m, space.n, space.k, bounds)
    solution = MinimaxSolution(*train_rule(design, eta, int(rng.integers(2**32))), bound)
    if solution.ratio > _NEAR:
        solution = _with_loose_side(solution, priors, rng)
    return RepairPipeline(MinimaxLearner(eta, solution), MinimaxAssessor())


def _with_loose_side(
    solution: MinimaxSolution, priors: PriorPair, rng: np.random.Generator
) -> MinimaxSolution:
    """Offer the bound the rule's worst states and a longer search, and see if the gap closes."""
    space, eta, worst = solution.rule.design.space, solution.rule.eta, solution.worst_case
    priors = priors.joined_by(states_of(worst.learning_state, worst.assessment_state))
    priors = widened(space, priors, eta, rng, _FURTHER_ROUNDS, _FURTHER_ROUNDS)
    bounds = solution.lower_bound, bound_from(space, priors, eta, rng)
    solution = replace(solution, lower_bound=max(bounds, key=lambda found: found.assessment_mse))
    if solution.ratio <= _NEAR:
        return replace(solution, loose_side="bound")
    warnings.warn(
        f"The rule is feasible, but its worst-case assessment MSE, {worst.assessment_mse:.3g}, is "
        f"{solution.ratio:.3g} times the lower bound. A longer search did not raise the bound to "
        "meet it, so the rule is likely the loose side.",
        stacklevel=3,
    )
    return replace(solution, loose_side="rule")
