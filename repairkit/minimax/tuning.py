"""The search over one parameter for the least worst-case assessment MSE that is feasible."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from repairkit.minimax.coarse_risk import SIZES, Screen
from repairkit.minimax.line_search import along, climb_line
from repairkit.minimax.state_space import State, StateSpace
from repairkit.minimax.worst_risk import WorstCase, measure_worst
from repairkit.minimax.worst_states import BOTH
from repairkit.model.scenario import Scenario
from repairkit.risk.trial import ASSESSMENT, LEARNING, Trial
from repairkit.validation import Array

#: The share of the allowance that is left unused, against the errors of the search.
MARGIN = 0.003
_GRID, _HALVINGS, _ROUNDS = 17, 12, 6
_KEPT_POINTS = 2**19


class Tuned(NamedTuple):
    """A value of the parameter, and the worst case that a full search found there."""

    value: float
    worst: WorstCase

    @property
    def allowance(self) -> float:
        """The least η that this value meets with room for the errors."""
        return (self.worst.learning_mse + 3 * self.worst.learning_mse_se) / (1 - MARGIN)


def tune(
    make_trial: Callable[[float], Trial], low: float, high: float, eta: float, space: StateSpace
) -> Tuned:
    """Return the best feasible value, or if there is none the one that learns best.

    A value is chosen on a few lines of states, and then checked by a search of the whole class.
    The lines on which that search finds its worst states join the others for the next choice.
    """
    profile = _Profile(make_trial, low, high, space)
    checked: list[Tuned] = []
    limit = eta * (1 - 2.5 * MARGIN)
    position = profile.best_position(limit)
    for attempt in range(_ROUNDS):
        value = profile.value(position)
        tuned = Tuned(value, measure_worst(Screen(make_trial(value), space)))
        checked.append(tuned)
        profile.add_line(tuned.worst.learning_state)
        profile.add_line(tuned.worst.assessment_state)
        here = profile(position)
        if tuned.allowance:
            limit = eta * (1 - MARGIN * 2**attempt / 2) * here[LEARNING] / tuned.allowance
        position = profile.best_position(limit)
        there = profile(position)
        if tuned.allowance <= eta:
            if there[ASSESSMENT] >= 0.99 * here[ASSESSMENT]:
                break
        elif there[LEARNING] > max(limit, (1 - MARGIN / 3) * here[LEARNING]):
            break
    feasible = [tuned for tuned in checked if tuned.allowance <= eta]
    if feasible:
        return min(feasible, key=lambda tuned: tuned.worst.assessment_mse)
    return min(checked, key=lambda tuned: tuned.allowance)


class _Profile:
    """Rough worst cases over some lines of states, by position in the range, from 0 to 1."""

    def __init__(
        self, make_trial: Callable[[float], Trial], low: float, high: float, space: StateSpace
    ) -> None:
        self.make_trial, self.low, self.high = make_trial, low, high
        trial = make_trial(low)
        size, self.tolerance = (SIZES[0], 4e-3) if trial.learner.continuous else (1021, 1e-2)
        self.screen = Screen(trial, space, size, kept=_KEPT_POINTS // size)
        self.sizes = np.unique(np.abs(space.bias_nodes()))
        self.heights: dict[State, dict[float, Array]] = {}
        for zeta in (0.0, space.contamination):
            self.add_line(State(space.c_max, 1.0, space.tau_max, zeta))
        if not trial.learner.continuous:
            # A gate is sharpest, and so holds back the most, where the noise is least.
            self.add_line(State(space.c_max, 1.0, space.tau_min, 0.0))

    def add_line(self, at: State | Scenario) -> None:
        """Watch every h of this sign, with the other coordinates as they are here."""
        self.heights.setdefault(State(at.c, math.copysign(1, at.h), at.tau, at.zeta), {})

    def value(self, position: float) -> float:
        """Return the parameter, on a log scale where its range allows one."""
        if self.low > 0:
            value = self.low * math.exp(position * math.log(self.high / self.low))
        else:
            value = self.low + position * (self.high - self.low)
        return min(value, self.high)

    def __call__(self, position: float) -> Array:
        *_, highest = self._rising(position)
        return highest

    def _rising(self, position: float) -> Iterator[Array]:
        """Yield the largest risks so far, one line after another, the known lines first."""
        highest, is_set = np.zeros(2), False
        for line, heights in sorted(self.heights.items(), key=lambda item: position not in item[1]):
            if position not in heights:
                if not is_set:
                    self.screen.use(self.make_trial(self.value(position)))
                    is_set = True
                nodes = np.sort(line.h * self.sizes)
                peaks = climb_line(
                    self.screen,
                    along(line, "h"),
                    nodes,
                    BOTH,
                    tolerance=self.tolerance,
                    rounds=7,
                    rivals=highest,
                )
                heights[position] = np.array([self.screen(peaks[at][0])[at] for at in BOTH])
            highest = np.maximum(highest, heights[position])
            yield highest

    def best_position(self, limit: float) -> float:
        """Return the best position with a learning MSE within the limit, or the nearest to it."""

        def rank(risks: Array) -> tuple[float, ...]:
            return max(risks[LEARNING], limit), risks[ASSESSMENT], risks[LEARNING]

        best, step = 0.5, 1 / (_GRID - 1)
        positions = [index * step for index in range(_GRID)]
        for _ in range(_HALVINGS + 1):
            for position in positions:
                # More lines can only raise the risks, so a loser is dropped at the first chance.
                to_beat = rank(self(best))
                if all(rank(risks) < to_beat for risks in self._rising(position)):
                    best = position
            step /= 2
            positions = [max(best - step, 0.0), min(best + step, 1.0)]
        return best
