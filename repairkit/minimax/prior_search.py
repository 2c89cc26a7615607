"""The search for the least favourable priors.

The constants are choices, not derived. They affect only how tight the bound is, which
benchmarks/minimax.py measures.
"""

from typing import NamedTuple, Self

import numpy as np

from repairkit.minimax.bayes_game import BayesGame
from repairkit.minimax.prior_supports import candidate_paths
from repairkit.minimax.state_samples import nearby_states, spread_states
from repairkit.minimax.state_space import StateSpace
from repairkit.threads import one_thread
from repairkit.validation import Array

#: Points and steps of ascent: for a first look at every path, for the two best, and in each round.
_ROUGH, _FINE, _ROUND = (2**10, 10), (2**13, 80), (2**13, 40)
#: Each round offers the priors this many new states beside their own, and this many from anywhere.
_NEARBY, _SPREAD = 40, 60
#: None come from anywhere if se(V̂ − τ̂) is below this share of B². The bound is then so small that
#: the rounding of sums over distant states could pass for a part of it.
_LEAST_GAP_SE = 1e-4
#: The new states start with these shares of the assessment and of the learning weight.
_NEW_ALPHA, _NEW_BETA = 0.1, 0.03
#: This share of the points is spread evenly, so that the risks of light states are known too.
_EVEN_SHARE = 0.2
#: A prior keeps at most this many states, and none with less weight than this.
_MOST_STATES, _LEAST_WEIGHT = 100, 1e-5
#: A round that raises the bound by less than this share has stalled.
_PROGRESS = 0.005
#: Where no learner is feasible the bound grows without end. The search stops this far beyond doubt.
_FAR_BEYOND = 1e6


class PriorPair(NamedTuple):
    """States, with probabilities α on their assessment risks and multipliers β on the others."""

    states: Array
    alpha: Array
    beta: Array

    @classmethod
    def scaled(cls, states: Array, alpha: Array, beta: Array) -> Self:
        """Return the pair in which α sums to 1, as a bound needs. Where α is 0, β does."""
        total = alpha.sum() or beta.sum()
        return cls(states, alpha / total, beta / total)

    @property
    def shares(self) -> Array:
        """The weight of each state in the two priors together."""
        weights: Array = self.alpha + self.beta / self.beta.sum()
        return weights / float(weights.sum())

    def value(self, space: StateSpace, eta: float, size: int, rng: np.random.Generator) -> float:
        """Return the bound that they give, on ``size`` fresh points."""
        game = BayesGame(space, self.states, self.shares, size, rng)
        return game.value(self.alpha, self.beta, eta)

    def joined_by(self, states: Array) -> "PriorPair":
        """Return these priors with a little weight on some further states."""
        even = np.full(len(states), 1 / len(states))
        alpha = np.append(self.alpha, _NEW_ALPHA * self.alpha.sum() * even)
        beta = np.append(self.beta, _NEW_BETA * self.beta.sum() * even)
        return PriorPair.scaled(np.vstack([self.states, states]), alpha, beta)


def largest_feasible_risk(space: StateSpace) -> float:
    """Return an assessment MSE that no bound can pass unless no learner is feasible.

    Clipping to ±B keeps a learner feasible, and its gain is then within (2B)² of a report of 0.
    """
    return (2 * space.bounds.coef_max) ** 4


@one_thread()
def first_priors(space: StateSpace, eta: float, rng: np.random.Generator) -> PriorPair:
    """Return the best priors on a path of states. With ``eta=0`` they concern learning alone."""

    def height(priors: PriorPair) -> float:
        return priors.value(space, eta, _FINE[0], rng)

    def on_path(states: Array, size: int, steps: int) -> PriorPair:
        even = np.full(len(states), 1 / len(states))
        game = BayesGame(space, states, even, size, rng)
        alpha, beta = (even, even * game.best_multiplier(even, eta)) if eta else (0 * even, even)
        return _climb(game, PriorPair(states, alpha, beta), eta, steps)

    rough = sorted((on_path(path, *_ROUGH) for path in candidate_paths(space, eta)), key=height)
    return max((on_path(priors.states, *_FINE) for priors in rough[-2:]), key=height)


@one_thread()
def widened(
    space: StateSpace,
    priors: PriorPair,
    eta: float,
    rng: np.random.Generator,
    rounds: int,
    stalls: int,
) -> PriorPair:
    """Offer new states, for some ``rounds`` or until ``stalls`` in a row have gained nothing."""
    size, steps = _ROUND
    best, record = priors, priors.value(space, eta, 2 * size, rng)
    is_tiny = space.gap_se(space.corner) < _LEAST_GAP_SE * space.bounds.coef_max**2
    # Priors that the first round cannot improve get one chance fewer.
    patience, spread = stalls - 1, 0 if is_tiny else _SPREAD
    for _ in range(rounds):
        if eta and record > _FAR_BEYOND * largest_feasible_risk(space):
            break
        nearby = nearby_states(space, priors.states, priors.shares, _NEARBY, rng)
        priors = priors.joined_by(np.vstack([nearby, spread_states(space, spread, rng)]))
        shares = (1 - _EVEN_SHARE) * priors.shares + _EVEN_SHARE / len(priors.states)
        priors = _climb(BayesGame(space, priors.states, shares, size, rng), priors, eta, steps)
        height = priors.value(space, eta, 2 * size, rng)
        patience = stalls if height > (1 + _PROGRESS) * record else patience - 1
        if height > record:
            best, record = priors, height
        if not patience:
            break
    return best


def _climb(game: BayesGame, start: PriorPair, eta: float, steps: int) -> PriorPair:
    states = start.states
    alpha, beta = game.least_favourable(start.alpha, start.beta, eta, steps)
    shares = PriorPair(states, alpha, beta).shares
    kept = np.argsort(-shares, kind="stable")[: min(_MOST_STATES, np.sum(shares > _LEAST_WEIGHT))]
    return PriorPair.scaled(states[kept], alpha[kept], beta[kept])
