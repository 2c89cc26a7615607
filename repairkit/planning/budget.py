"""The cheapest counts for an accuracy, or the most accurate counts for a sum."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize
from sklearn.base import clone

from repairkit.assessors import Posterior
from repairkit.learners import ClippedMean
from repairkit.learners.allowance import give_allowance
from repairkit.minimax.worst_risk import WorstCase, worst_case
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.model.targets import SQUARED_TARGETS
from repairkit.pipeline import RepairPipeline
from repairkit.planning.allocation import Allocator
from repairkit.validation import MAX_COUNT, Array, check_choice, check_real, check_type

# These are choices, not derived. tests/planning holds the result to 1.5% of a closed form.
#: Full searches for the worst case, at most. Each corrects the rough risks for the next.
_ROUNDS = 8
#: The first round aims this far inside the limits: twice the tolerance of a worst case.
_MARGIN = 0.002
#: A plan is final once its rough and its measured MSE agree to this share.
_AGREEMENT = 0.02


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How many draws to buy from each channel.

    Attributes
    ----------
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws.
    cost : float
        Their price.
    worst_case : WorstCase
        The pipeline's largest risks at these counts.
    """

    m: int
    n: int
    k: int
    cost: float
    worst_case: WorstCase

    def __str__(self) -> str:
        return (
            f"Buy m={self.m:,}, n={self.n:,} and k={self.k:,}, for {self.cost:,.10g}\n"
            f"{self.worst_case}"
        )


def plan_budget(
    *,
    mse: float | None = None,
    cost: float | None = None,
    observational_price: float = 1.0,
    cheap_price: float = 1.0,
    diagnostic_price: float = 1.0,
    target: str | None = None,
    pipeline: RepairPipeline | None = None,
    eta: float | None = None,
    bounds: Bounds = PAPER_BOUNDS,
) -> Plan:
    """Choose (m, n, k) from a pipeline's worst-case risks, for an accuracy or for a sum.

    It minimises the cost p₁m + p₂n + p₃k subject to max E(g − G)² ≤ ``mse``, or the reverse.

    Parameters
    ----------
    mse : float, optional
        The worst-case assessment MSE to reach at the least cost.
    cost : float, optional
        The most to spend, for the least such MSE. Give this or ``mse``.
    observational_price, cheap_price, diagnostic_price : float, default=1
        The price of one draw from each channel.
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What is assessed, if no pipeline is given.
    pipeline : RepairPipeline, optional
        The rules. By default `ClippedMean` with `Posterior`.
    eta : float, optional
        An allowance that the learning MSE must also keep. Give it with a learner that abstains,
        since one that never repairs is free to assess. A learner whose ``eta`` is None gets it.
    bounds : Bounds, default=Bounds.paper()
        The class, with every coordinate bounded.

    Returns
    -------
    Plan
        Its risks come from `worst_case`, and meet ``mse`` and ``eta``.

    See Also
    --------
    experiment_size : The rows that a verdict needs, with no bounds.

    Examples
    --------
    Where diagnostics cost no more than other draws, nearly all the money goes to them.

    >>> plan = plan_budget(mse=1e-3, target="potential")
    >>> plan.k > 0.9 * plan.cost
    True
    """
    if (mse is None) == (cost is None):
        raise ValueError(f"Give exactly one of mse and cost; got mse={mse!r} and cost={cost!r}.")
    prices = (
        check_real("observational_price", observational_price, above=0),
        check_real("cheap_price", cheap_price, above=0),
        check_real("diagnostic_price", diagnostic_price, above=0),
    )
    allowance = math.inf if eta is None else check_real("eta", eta, above=0)
    # Without a diagnostic there is no repair, and so no gain to assess.
    least = (2, 1, 0) if pipeline is None and target in ("potential", "population") else (2, 0, 2)
    pipeline = _checked_pipeline(pipeline, target)
    if eta is not None:
        give_allowance(pipeline.part("learner"), eta, overwrite=False)
    allocator = Allocator(pipeline, bounds, prices, least, allowance)
    wanted = math.inf if mse is None else check_real("mse", mse, above=0)
    spend = 1000 * allocator.cost(least)
    if cost is not None:
        spend = check_real("cost", cost, at_least=allocator.cost(least))

    split, plans = np.zeros(3), []
    for attempt in range(_ROUNDS):
        if mse is None:
            split = allocator.best_split(spend, split)
        else:
            spend, split = _least_spend(allocator, math.log(wanted), spend, split)
        counts = allocator.counts(spend, split)
        predicted = allocator.score(spend, split)
        worst = worst_case(allocator.rules(split), *counts, bounds)
        is_met = worst.learning_mse <= allocator.eta and worst.assessment_mse <= wanted
        if is_met and worst.status != "unresolved":
            m, n, k = counts
            tuned = worst_case(pipeline, m, n, k, bounds) if allocator.tuning.param else worst
            if tuned.learning_mse <= allowance and tuned.assessment_mse <= wanted:
                plans.append(Plan(m=m, n=n, k=k, cost=allocator.cost(counts), worst_case=tuned))
            if plans and abs(math.log(worst.assessment_mse + 1e-300) - predicted) < _AGREEMENT:
                break
        elif attempt and predicted > math.log(min(wanted, 1.5 * worst.assessment_mse + 1e-300)):
            # Even the rough risks, once corrected, see no way.
            break
        allocator.learn(spend, split, worst, _MARGIN * 1.5**attempt)
    if not plans:
        raise ValueError(
            f"No counts were found that meet mse={mse}, cost={cost} and eta={eta}. The nearest, "
            f"(m, n, k) = {counts}, have a learning MSE of {worst.learning_mse:.3g} and an "
            f"assessment MSE of {worst.assessment_mse:.3g}. {worst.reason}".rstrip()
        )
    return min(
        plans, key=lambda plan: plan.cost if cost is None else plan.worst_case.assessment_mse
    )


def _checked_pipeline(pipeline: RepairPipeline | None, target: str | None) -> RepairPipeline:
    if pipeline is None:
        check_choice("target", target, (None, *SQUARED_TARGETS))
        return RepairPipeline(ClippedMean(), Posterior(target or "gain"))
    check_type("pipeline", pipeline, RepairPipeline)
    check_choice(
        "target, beside this pipeline,", target, (None, pipeline.clone_part("assessor").target)
    )
    copied: RepairPipeline = clone(pipeline)
    return copied


def _least_spend(
    allocator: Allocator, goal: float, spend: float, split: Array
) -> tuple[float, Array]:
    """Return the least sum whose best split scores ``goal`` or less, with that split."""
    floor, ceiling = allocator.cost(allocator.least), MAX_COUNT * min(allocator.prices)
    tried: dict[float, tuple[float, Array]] = {}

    def shortfall(log_spend: float) -> float:
        if log_spend not in tried:
            spend = math.exp(log_spend)
            nearest = min(tried, key=lambda other: abs(other - log_spend), default=None)
            best = allocator.best_split(spend, split if nearest is None else tried[nearest][1])
            tried[log_spend] = min(max(allocator.score(spend, best) - goal, -8.0), 8.0), best
        return tried[log_spend][0]

    # Risks fall about as 1/cost, so the first step usually crosses the goal.
    here = math.log(spend)
    step = 1.2 * shortfall(here) + math.copysign(0.01, shortfall(here))
    while (there := min(max(here + step, math.log(floor)), math.log(ceiling))) != here:
        if shortfall(here) * shortfall(there) <= 0:
            optimize.brentq(shortfall, here, there, xtol=2e-3)
            break
        here, step = there, 1.5 * step
    least = min((at for at, (excess, _) in tried.items() if excess <= 0), default=max(tried))
    return math.exp(least), tried[least][1]
