"""Lower bounds that hold at a finite budget, for every learner and assessor."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from repairkit.minimax.prior_search import PriorPair, first_priors, largest_feasible_risk, widened
from repairkit.minimax.state_space import State, StateSpace
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.threads import one_thread
from repairkit.validation import Array, Seed, check_choice, check_generator, check_real

#: Independent sets of points, whose spread gives the integration error.
_REPLICATES = 16
#: The points in each set. Their cost grows with the states, so a large prior gets fewer.
_MANY_POINTS, _FEW_POINTS, _MANY_STATES = 2**15, 2**13, 40
#: Standard errors taken off. With 16 replicates, chance exceeds this less than once in 1,000.
_ERRORS = 4.0
#: The search offers its priors new states in up to 9 rounds, and stops after 2 that gain nothing.
#: Six rounds left the bound loose where η is within 5% of what never repairing keeps.
_ROUNDS, _STALLS = 9, 2


@dataclass(frozen=True, kw_only=True, eq=False)
class LowerBound:
    """A bound on the worst-case assessment MSE of every feasible learner and assessor.

    Attributes
    ----------
    assessment_mse : float
        The bound: ``estimate`` less four standard errors, and at least 0. It is infinite where the
        prior shows that no learner at all is feasible.
    estimate, standard_error : float
        The prior's Bayes value on fresh points, and its integration error.
    penalty : float
        The multiplier λ on the learning loss.
    prior : DataFrame
        The states (``c``, ``h``, ``tau``, ``zeta``), with the probability that the assessment loss
        and the learning loss put on each (``assessment_weight``, ``learning_weight``).
    """

    assessment_mse: float
    estimate: float
    standard_error: float
    penalty: float
    prior: pd.DataFrame = field(repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class LearningBound:
    """A bound on the worst-case learning MSE of every learner. No smaller η is feasible.

    Attributes
    ----------
    learning_mse : float
        The bound: ``estimate`` less four standard errors.
    estimate, standard_error : float
        The prior's Bayes risk on fresh points, and its integration error.
    prior : DataFrame
        The states (``c``, ``h``, ``tau``, ``zeta``) and their ``learning_weight``.
    """

    learning_mse: float
    estimate: float
    standard_error: float
    prior: pd.DataFrame = field(repr=False)


def lower_bound(
    eta: float,
    m: int,
    n: int,
    k: int,
    bounds: Bounds = PAPER_BOUNDS,
    *,
    adaptive: bool = False,
    random_state: Seed = 0,
) -> LowerBound:
    """Bound from below the worst-case MSE with which any feasible repair can be assessed.

    Put probabilities α and multipliers β ≥ 0 on some states. A pipeline whose learning MSEs Lⱼ are
    all within η has assessment MSEs Aⱼ with::

        max Aⱼ  ≥  Σ αⱼAⱼ + Σ βⱼ(Lⱼ − η)

    The Bayes rule makes the right side least, and its value is the bound. The priors are found by
    a search and evaluated on fresh points, so a poor search can weaken the bound but not break it.
    The target is the gain against the default reference.

    Parameters
    ----------
    eta : float
        The allowance η on the learning MSE.
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws.
    bounds : Bounds, default=Bounds.paper()
        The class, with every coordinate bounded.
    adaptive : bool, default=False
        Also cover every adaptive policy within these caps that takes all m observational draws.
        The fixed design simulates those from one more cheap draw. A policy that stops them early
        changes b, and so the target, and can beat the bound.
    random_state : int, Generator or RandomState, default=0
        The seed.

    Returns
    -------
    LowerBound

    See Also
    --------
    worst_case : What one pipeline reaches.
    learning_lower_bound : The least allowance that any learner can keep.

    Examples
    --------
    >>> print(f"{lower_bound(eta=0.125, m=64**3, n=64**3, k=64).assessment_mse:.0e}")
    6e-05
    """
    eta = check_real("eta", eta, above=0)
    space, rng = _space(m, n, k, bounds, adaptive), check_generator(random_state)
    return bound_from(space, search_priors(space, eta, rng), eta, rng)


def bound_from(
    space: StateSpace, priors: PriorPair, eta: float, rng: np.random.Generator
) -> LowerBound:
    """Return the bound that some priors give."""
    estimate, error = _evaluate(space, priors, eta, rng)
    # A smaller figure could be rounding in the sums of squares.
    rounding = (1e-14 * space.bounds.coef_max**2) ** 2
    bound = max(estimate - _ERRORS * error - rounding, 0.0)
    return LowerBound(
        assessment_mse=math.inf if bound > largest_feasible_risk(space) else bound,
        estimate=estimate,
        standard_error=error,
        penalty=float(priors.beta.sum()),
        prior=_table(priors.states, assessment_weight=priors.alpha, learning_weight=priors.beta),
    )


def learning_lower_bound(
    m: int,
    n: int,
    k: int,
    bounds: Bounds = PAPER_BOUNDS,
    *,
    adaptive: bool = False,
    random_state: Seed = 0,
) -> LearningBound:
    """Bound from below the allowance that any learner can keep.

    It is the Bayes risk E Var(θ | data) of the least favourable prior that a search finds.

    Parameters
    ----------
    m, n, k, bounds, adaptive, random_state
        As for `lower_bound`.

    Returns
    -------
    LearningBound

    See Also
    --------
    lower_bound : The bound on the assessment MSE.
    """
    space, rng = _space(m, n, k, bounds, adaptive), check_generator(random_state)
    priors = search_priors(space, 0.0, rng)
    # Only the small difference from a first figure is integrated, which is more precise.
    first, _ = _evaluate(space, priors, 0.0, rng)
    difference, error = _evaluate(space, priors, first, rng)
    return LearningBound(
        learning_mse=max(first + difference - _ERRORS * error, 0.0),
        estimate=first + difference,
        standard_error=error,
        prior=_table(priors.states, learning_weight=priors.beta),
    )


def _space(m: int, n: int, k: int, bounds: Bounds, adaptive: bool) -> StateSpace:
    check_choice("adaptive", adaptive, (False, True))
    space = StateSpace(m, n, k, bounds)
    return StateSpace(m, space.n + 1, k, bounds) if adaptive else space


def search_priors(space: StateSpace, eta: float, rng: np.random.Generator) -> PriorPair:
    """Return the least favourable priors found. With ``eta=0`` they concern learning alone."""
    # Where never repairing keeps η the bound is 0, and no further state can raise it.
    rounds = _ROUNDS if eta < space.h_max**2 + space.tau_max / space.m else 0
    return widened(space, first_priors(space, eta, rng), eta, rng, rounds, _STALLS)


@one_thread()
def _evaluate(
    space: StateSpace, priors: PriorPair, eta: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the priors' value on points that had no part in choosing them, and its error."""
    size = _FEW_POINTS if len(priors.states) > _MANY_STATES else _MANY_POINTS
    values = [priors.value(space, eta, size, rng) for _ in range(_REPLICATES)]
    return float(np.mean(values)), float(np.std(values, ddof=1)) / math.sqrt(_REPLICATES)


def _table(states: Array, **weights: Array) -> pd.DataFrame:
    both = np.vstack([states, states * [-1, -1, 1, 1]])
    columns = {name: np.tile(values, 2) / (2 * values.sum()) for name, values in weights.items()}
    table = pd.DataFrame(both, columns=State._fields).assign(**columns)
    return table.sort_values(["h", "c", "tau"], ignore_index=True)
