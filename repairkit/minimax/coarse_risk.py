"""Rough risks at many states, from common points, to steer a search."""

from functools import lru_cache

import numpy as np

from repairkit.minimax.state_space import State, StateSpace
from repairkit.model.evidence import Evidence
from repairkit.risk import Trial
from repairkit.risk.lattice import normal_lattice
from repairkit.validation import Array

#: Where each MSE stands in the result of a `CoarseRisk`.
LEARNING, ASSESSMENT = BOTH = 0, 1
#: Prime numbers of points, each about four times the last. Smooth rules need only the first.
SIZES = (509, 2039, 8191, 32749)
#: The spread of the points along each axis, in standard errors. Rules turn on the first two axes,
#: and the first reaches a wrong sign 7 standard errors out.
_WIDTHS = (2.5, 1.6, 1.2, 1.2)


@lru_cache(maxsize=16)
def _wide_points(size: int, n_axes: int, seed: int) -> tuple[Array, Array]:
    shifts = np.random.default_rng(seed).random((n_axes, 1))
    normals = normal_lattice(size, shifts)[:, 0]
    points = normals * np.array([*_WIDTHS, *[1.0] * n_axes])[:n_axes, None]
    return points, (normals**2 - points**2).sum(axis=0) / 2


class CoarseRisk:
    """The two MSEs of a trial as a function of the state. They are never reported.

    Every state gets the same points, so differences between states are far more precise than the
    figures themselves.

    Parameters
    ----------
    trial : Trial
        The prepared rules.
    space : StateSpace
        The class and the budget.
    size : int, default=509
        The prime number of points.
    seed : int, default=0
        Chooses the points.
    kept : int, default=0
        For how many states to keep the evidence, with all that rules computed from it.

    Attributes
    ----------
    seen : dict of State to ndarray
        The learning and assessment MSE at each state so far.
    """

    def __init__(
        self, trial: Trial, space: StateSpace, size: int = SIZES[0], seed: int = 0, kept: int = 0
    ) -> None:
        self.space, self.size, self.seed = space, size, seed
        self._data = lru_cache(maxsize=kept)(self._draw)
        self.use(trial)

    def use(self, trial: Trial) -> None:
        """Go on with other rules under the same policy."""
        self.trial = trial
        self.seen: dict[State, Array] = {}

    def __call__(self, state: State) -> Array:
        """Return the learning and the assessment MSE."""
        if state not in self.seen:
            evidence, weights = self._data(state)
            draws = self.trial.at(self.space.scenario(state)).run(evidence)
            self.seen[state] = np.array([draws.learning_loss, draws.assessment_loss]) @ weights
        return self.seen[state]

    def _draw(self, state: State) -> tuple[Evidence, Array]:
        policy = self.trial.at(self.space.scenario(state)).policy
        if not policy.integrable:
            return policy.sample(self.size, self.seed), np.full(self.size, 1 / self.size)
        points, log_ratio = _wide_points(self.size, policy.n_axes, self.seed)
        evidence, log_weight = policy.from_points(points)
        weights = np.exp(log_ratio + log_weight)
        if not weights.all():
            evidence, weights = evidence[weights > 0], weights[weights > 0]
        return evidence, weights / weights.sum()
