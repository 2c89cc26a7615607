"""Rough risks at many states, from common points, to steer a search."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from repairkit.minimax.state_space import State, StateSpace
from repairkit.model.evidence import Evidence
from repairkit.risk import Trial
from repairkit.risk.lattice import normal_lattice
from repairkit.validation import Array

#: Where each figure stands in the result of a `CoarseRisk`. The third is the part of the
#: assessment MSE that comes from a repair of the wrong sign.
LEARNING, ASSESSMENT, WRONG_SIGN = range(3)
BOTH = LEARNING, ASSESSMENT
#: A prime number of points that is enough to compare states under a smooth rule.
FEW_POINTS = 509
#: The spread of the points along each axis, in standard errors. Rules turn on the first two axes.
_WIDTHS = (2.5, 1.6, 1.2, 1.2)
#: Those points serve a wrong sign up to this many errors out: twice their spread.
_REACH = 2 * _WIDTHS[0]
#: A wrong sign further out gets points of its own, unless it adds under the first share to the
#: assessment MSE. That is judged at the second share of its distance, as at a scan's next state.
_NEGLIGIBLE, _NEXT_DISTANCE = 1e-3, 6 / 7

Weighted = tuple[Evidence, Array]


@lru_cache(maxsize=16)
def _standard_points(size: int, n_axes: int, seed: int) -> tuple[Array, Array]:
    """Return evenly spread standard normal points, and the width that each axis is given."""
    normals = normal_lattice(size, np.random.default_rng(seed).random((n_axes, 1)))[:, 0]
    return normals, np.array([*_WIDTHS, *[1.0] * n_axes])[:n_axes, None]


class CoarseRisk:
    """The risks of a trial as a function of the state. They are never reported.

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
    looks_far : bool
        Whether a far wrong sign gets points of its own. The learning MSE never needs them.
    seen : dict of State to ndarray
        The three figures at each state so far.
    """

    looks_far = True

    def __init__(
        self, trial: Trial, space: StateSpace, size: int = FEW_POINTS, seed: int = 0, kept: int = 0
    ) -> None:
        self.space, self.size, self.seed, self._kept = space, size, seed, kept
        self._data: dict[tuple[State, bool], Weighted] = {}
        self.use(trial)

    def use(self, trial: Trial) -> None:
        """Go on with other rules under the same policy."""
        self.trial = trial
        self.seen: dict[State, Array] = {}

    def resized(self, size: int, figure: int, reseed: int = 0) -> "CoarseRisk":
        """Return the same risks on other points, which need serve only one figure."""
        other = CoarseRisk(self.trial, self.space, size, self.seed + reseed)
        other.looks_far = figure == ASSESSMENT
        return other

    def __call__(self, state: State) -> Array:
        """Return the learning, the assessment and the wrong-sign MSE."""
        if state not in self.seen:
            self._measure([state])
        return self.seen[state]

    def over(self, states: Sequence[State]) -> Array:
        """Return one row for each figure and one column for each state."""
        if new := [state for state in dict.fromkeys(states) if state not in self.seen]:
            self._measure(new)
        return np.array([self.seen[state] for state in states]).T

    def _measure(self, states: list[State]) -> None:
        policy, scenarios = self.trial.policy, [*map(self.space.scenario, states)]
        trials = [*map(self.trial.at, scenarios)]
        if policy.integrable:
            found = [*map(self._integrate, trials, states)]
        elif policy.tiltable:
            # One simulation serves all the states, since each step of it has a fixed cost.
            draws = policy.tilting().weighted_draws(scenarios, self.size, self.seed)
            found = [*map(_mean_losses, trials, draws)]
        else:
            even = np.full(self.size, 1 / self.size)
            found = [
                _mean_losses(at, (at.policy.sample(self.size, self.seed), even)) for at in trials
            ]
        self.seen.update(zip(states, found, strict=True))

    def _integrate(self, trial: Trial, state: State) -> Array:
        risks = _mean_losses(trial, self._points(trial, state, None))
        if not self.looks_far:
            return risks
        crossing = trial.policy.landmarks()[:, :1]
        distance = float(np.linalg.norm(crossing))
        # No repair within the bounds misjudges its gain by more than 8B².
        chance = math.exp(-((_NEXT_DISTANCE * distance) ** 2) / 2)
        tail = 64 * self.space.bounds.coef_max**4 * chance
        if distance > _REACH and tail > _NEGLIGIBLE * risks[ASSESSMENT]:
            return _mean_losses(trial, self._points(trial, state, crossing))
        return risks

    def _points(self, trial: Trial, state: State, crossing: Array | None) -> Weighted:
        key = state, crossing is None
        self._data[key] = found = self._data.pop(key, None) or self._draw(trial, crossing)
        if len(self._data) > self._kept:
            del self._data[next(iter(self._data))]
        return found

    def _draw(self, trial: Trial, crossing: Array | None) -> Weighted:
        normals, widths = _standard_points(self.size, trial.policy.n_axes, self.seed)
        points, log_density = normals * widths, -np.sum(normals**2, axis=0) / 2
        if crossing is not None:
            # A gate may let a wrong sign through only well past the crossing, so these points
            # cover the whole way to twice its distance.
            far_widths = np.hypot(widths, crossing / 2)
            points = np.hstack([points, crossing + normals * far_widths])
            log_density = np.logaddexp(
                _log_normal(points, widths), _log_normal(points - crossing, far_widths)
            )
        evidence, log_weight = trial.policy.from_points(points)
        weights = np.exp(log_weight - np.sum(points**2, axis=0) / 2 - log_density)
        if not weights.all():
            evidence, weights = evidence[weights > 0], weights[weights > 0]
        return evidence, weights / weights.sum()


def _log_normal(offsets: Array, widths: Array) -> Array:
    log_density: Array = -np.sum((offsets / widths) ** 2 / 2 + np.log(widths), axis=0)
    return log_density


def _mean_losses(trial: Trial, data: Weighted) -> Array:
    draws = trial.run(data[0])
    rows = trial.rows("learning") + trial.rows("assessment") + trial.rows("log_tail")
    means: Array = np.array([trial.figures[row].loss(draws) for row in rows]) @ data[1]
    return means
