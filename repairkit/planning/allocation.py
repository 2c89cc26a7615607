"""The best split of a sum among the three channels, judged at a few hard states."""

import math
from itertools import product

import numpy as np
from scipy import optimize, special

from repairkit.minimax.coarse_risk import Screen
from repairkit.minimax.state_space import State, StateSpace
from repairkit.minimax.worst_risk import WorstCase
from repairkit.model.bounds import Bounds
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.risk import Trial
from repairkit.validation import MAX_COUNT, Array

Counts = tuple[int, int, int]

#: Logs of the spend on each of the first two channels over the spend on the third. The optimum
#: jumps between buying variances and buying diagnostics, so a local search needs a wide start.
_STARTS = np.array(list(product((-12.0, -3.0, 0.5, 4.0, 9.0), repeat=2)))
#: How steeply the score rises once the learner breaks its allowance.
_BREACH = 100.0
_REFUSED = 1e6


class Allocator:
    """Scores budgets by the log of a rough worst-case assessment MSE, and finds the best.

    Parameters
    ----------
    pipeline : RepairPipeline
        The rules.
    bounds : Bounds
        The class of states.
    prices : tuple of three floats
        Of an observational, a cheap and a diagnostic draw.
    least : tuple of three ints
        The counts that are bought first.
    eta : float
        The allowance on the learning MSE, which may be infinite.
    """

    def __init__(
        self,
        pipeline: RepairPipeline,
        bounds: Bounds,
        prices: tuple[float, float, float],
        least: Counts,
        eta: float,
    ) -> None:
        self.pipeline, self.bounds, self.prices = pipeline, bounds, prices
        self.least, self.eta = least, eta
        corner = StateSpace(*least, bounds).corner
        # Each state is kept with the k at which it was found, since peaks move like 1/√k.
        self._states = {(corner, 1), (corner._replace(h=1.5 * corner.tau**0.5), 1)}
        self._corrections = np.ones(2)
        self._risks: dict[Counts, Array] = {}

    def cost(self, counts: Counts) -> float:
        """Return the price of some counts."""
        return sum(price * count for price, count in zip(self.prices, counts, strict=True))

    def counts(self, cost: float, split: Array) -> Counts:
        """Return what a sum buys. The change from rounding the diagnostics goes to the others."""
        spare = max(cost - self.cost(self.least), 0.0)
        shares = special.softmax([*split, 0.0]).tolist()
        k = int(spare * shares[2] / self.prices[2])
        spare = max(spare - k * self.prices[2], 0.0)
        m = int(spare * float(special.expit(split[0] - split[1])) / self.prices[0])
        n = int(max(spare - m * self.prices[0], 0.0) / self.prices[1])
        m, n, k = (min(sum(pair), MAX_COUNT) for pair in zip(self.least, (m, n, k), strict=True))
        return m, n, k

    def score(self, cost: float, split: Array) -> float:
        """Return the log assessment MSE, plus a steep charge for breaking the allowance."""
        try:
            learning, assessment = self._rough(self.counts(cost, split)) * self._corrections
        except ValueError:
            # Rules may refuse some budgets. If they refuse the chosen one, the user hears why.
            return _REFUSED
        return math.log(assessment + 1e-300) + _BREACH * math.log(max(learning / self.eta, 1.0))

    def best_split(self, cost: float, previous: Array) -> Array:
        """Return the split of a sum with the least score."""
        start = min([previous, *_STARTS], key=lambda split: self.score(cost, split))
        simplex = start + np.array([[0, 0], [1.0, 0], [0, 1.0]])
        result = optimize.minimize(
            lambda split: self.score(cost, split),
            start,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 0.05, "fatol": 1e-3, "maxfev": 80},
        )
        best: Array = result.x
        return best

    def learn(self, counts: Counts, worst: WorstCase, margin: float) -> None:
        """Watch the states that a full search found, and scale rough risks to match its own."""
        for found in (worst.learning_state, worst.assessment_state):
            self._states.add((_state(found), max(counts[2], 1)))
        self._risks.clear()
        measured = np.array([worst.learning_mse, worst.assessment_mse])
        self._corrections = (1 + margin) * (measured + 1e-300) / (self._rough(counts) + 1e-300)

    def _rough(self, counts: Counts) -> Array:
        if counts not in self._risks:
            space = StateSpace(*counts, self.bounds)
            screen = Screen(Trial(self.pipeline, space.scenario(space.corner)), space)
            states = (
                state._replace(h=min(max(state.h * scale, -space.h_max), space.h_max))
                for state, k in self._states
                for scale in (1.0, math.sqrt(k / max(space.k, 1)))
            )
            self._risks[counts] = np.max([screen(state) for state in states], axis=0)
        return self._risks[counts]


def _state(scenario: Scenario) -> State:
    return State(scenario.c, scenario.h, scenario.tau, scenario.zeta)
