"""The best split of a sum among the three channels, judged at a few hard states."""

import math
from functools import partial
from itertools import product

import numpy as np
from scipy import optimize, special
from sklearn.base import clone

from repairkit.minimax.calibrated import Calibrated
from repairkit.minimax.coarse_risk import BOTH, CoarseRisk
from repairkit.minimax.equivalent_design import Design
from repairkit.minimax.state_space import State, StateSpace
from repairkit.minimax.tuning import TuningRange
from repairkit.minimax.worst_risk import MARGIN, WorstCase
from repairkit.model.bounds import Bounds
from repairkit.pipeline import RepairPipeline
from repairkit.validation import MAX_COUNT, Array

Budget = tuple[int, int, int]

# These are choices, not derived. tests/planning holds the result to 1.5% of a closed form.
#: Logs of the spend on each of the first two channels over the spend on the third. The optimum
#: jumps between buying variances and buying diagnostics, so a local search needs a wide start.
_STARTS = np.array(list(product((-12.0, -3.0, 0.5, 4.0, 9.0), repeat=2)))
#: A step of 1 in a split moves a `Calibrated` learner's parameter across this share of its range.
_POSITION_STEP = 0.01
#: The positions in that range from which a search may start, in such steps.
_POSITIONS = np.linspace(0, 1 / _POSITION_STEP, 33)
#: The range is taken at this one budget, so that the parameter stays put when the counts change.
_RICH_BUDGET = (2**40, 2**40, 2**30)
#: How steeply the score rises once the learner breaks its allowance.
_BREACH = 100.0
#: The score of a budget that the rules refuse, above that of any other.
_REFUSED = 1e6


class Allocator:
    """Scores budgets by the log of a rough worst-case assessment MSE, and finds the best.

    A split holds the logs of the spend on the first two channels over that on the third. To tune a
    `Calibrated` learner at every budget would be slow, so its parameter is a further coordinate.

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
        least: Budget,
        eta: float,
    ) -> None:
        self.bounds, self.prices, self.least, self.eta = bounds, prices, least, eta
        self.tuning = TuningRange(pipeline, None, 0.0, 0.0)
        for name, part in pipeline.get_params().items():
            if isinstance(part, Calibrated):
                self._stand_in(name, part)
        corner = StateSpace(*least, bounds).corner
        # Each state is kept with the k at which it was found, since peaks move like 1/√k.
        self._states = {(corner, 1), (corner._replace(h=1.5 * corner.tau**0.5), 1)}
        self._corrections = np.ones(2)
        self._risks: dict[tuple[Budget, float], Array] = {}

    def _stand_in(self, name: str, calibrated: Calibrated) -> None:
        tuning = calibrated.tuning_range(Design(*_RICH_BUDGET, self.bounds))
        pipeline = clone(self.tuning.pipeline).set_params(**{name: tuning.pipeline.learner})
        param = tuning.param and f"{name}__{tuning.param}".removeprefix("learner__")
        self.tuning = tuning._replace(pipeline=pipeline, param=param)
        # The calibration leaves a margin unused, and must find this much room at the chosen counts.
        self.eta = min(self.eta, (calibrated.eta or math.inf) * (1 - 3 * MARGIN))

    def rules(self, split: Array) -> RepairPipeline:
        """Return the pipeline, with the value that a split gives in place of a calibration."""
        return self.tuning.at(self.tuning.value(split[2] * _POSITION_STEP))

    def cost(self, counts: Budget) -> float:
        """Return the price of some counts."""
        return sum(price * count for price, count in zip(self.prices, counts, strict=True))

    def counts(self, cost: float, split: Array) -> Budget:
        """Return what a sum buys. The change from rounding the diagnostics goes to the others."""
        spare = max(cost - self.cost(self.least), 0.0)
        shares = special.softmax([*split[:2], 0.0]).tolist()
        k = int(spare * shares[2] / self.prices[2])
        spare = max(spare - k * self.prices[2], 0.0)
        m = int(spare * float(special.expit(split[0] - split[1])) / self.prices[0])
        n = int(max(spare - m * self.prices[0], 0.0) / self.prices[1])
        m, n, k = (min(sum(pair), MAX_COUNT) for pair in zip(self.least, (m, n, k), strict=True))
        return m, n, k

    def score(self, cost: float, split: Array) -> float:
        """Return the log assessment MSE, plus a steep charge for breaking the allowance."""
        try:
            learning, assessment = self._rough(cost, split) * self._corrections
        except ValueError:
            # Rules may refuse some budgets. If they refuse the chosen one, the user hears why.
            return _REFUSED
        # A learner that never repairs has no assessment MSE, and must not win by that.
        excess = max(learning - self.eta, 0.0)
        return math.log(assessment + excess**2 + 1e-300) + _BREACH * math.log1p(excess / self.eta)

    def best_split(self, cost: float, previous: Array) -> Array:
        """Return the split of a sum with the least score."""
        score, axes = partial(self.score, cost), 3 if self.tuning.param else 2
        start = min([previous, *(np.append(at, previous[2]) for at in _STARTS)], key=score)
        if self.tuning.param:
            start = min([start, *(np.append(start[:2], at) for at in _POSITIONS)], key=score)
        options = {"xatol": 0.05, "fatol": 1e-3, "maxfev": 20 * axes**2}
        options["initial_simplex"] = start[:axes] + np.eye(axes + 1, axes, k=-1)
        found = optimize.minimize(
            lambda free: score(np.append(free, start[axes:])),
            start[:axes],
            method="Nelder-Mead",
            options=options,
        )
        return np.append(found.x, start[axes:])

    def learn(self, cost: float, split: Array, worst: WorstCase, margin: float) -> None:
        """Watch the states that a full search found, and scale rough risks to match its own."""
        for at in (worst.learning_state, worst.assessment_state):
            self._states.add((State(at.c, at.h, at.tau, at.zeta), max(at.k, 1)))
        self._risks.clear()
        measured = np.array([worst.learning_mse, worst.assessment_mse])
        self._corrections = (1 + margin) * (measured + 1e-300) / (self._rough(cost, split) + 1e-300)

    def _rough(self, cost: float, split: Array) -> Array:
        key = self.counts(cost, split), split[2]
        if key not in self._risks:
            space = StateSpace(*key[0], self.bounds)
            risk = CoarseRisk(space.trial(self.rules(split)), space)
            states = (
                state._replace(h=min(max(state.h * scale, -space.h_max), space.h_max))
                for state, k in self._states
                for scale in (1.0, math.sqrt(k / max(space.k, 1)))
            )
            self._risks[key] = risk.over([*states])[[*BOTH]].max(axis=1)
        return self._risks[key]
