"""The search over one parameter for the least worst-case assessment MSE that is feasible."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from repairkit.minimax.coarse_risk import ASSESSMENT, BOTH, FEW_POINTS, LEARNING, CoarseRisk
from repairkit.minimax.line_search import along, climb_line
from repairkit.minimax.state_space import State, StateSpace
from repairkit.minimax.worst_risk import MARGIN, WorstCase, measure_worst
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.validation import Array

# These are choices, not derived. tests/minimax holds the result to 1% of a closed form.
#: Values tried across the range, halvings around the best of them, and full searches at most.
_GRID, _HALVINGS, _ROUNDS = 17, 12, 6
#: The points at each state and the tolerance of a peak, for a smooth rule and for one that jumps.
_SMOOTH, _JUMPING = (FEW_POINTS, 4e-3), (1021, 1e-2)
#: The first choice leaves this share of η unused, since rough risks miss part of each peak.
_FIRST_MARGIN = 2.5 * MARGIN
#: A feasible value is final unless another promises to lower the assessment MSE by this share.
_WORTH_A_ROUND = 0.01
#: How often an interval of h is halved around a peak.
_PEAK_HALVINGS = 7
#: Caps the memory for draws that are kept while the parameter changes.
_KEPT_POINTS = 2**19


class TuningRange(NamedTuple):
    """A pipeline, with one parameter of its learner and the range in which it is tuned."""

    pipeline: RepairPipeline
    param: str | None
    low: float
    high: float

    def value(self, position: float) -> float:
        """Return the value at a position from 0 to 1, on a log scale if the range allows one."""
        position = min(max(position, 0.0), 1.0)
        if self.low > 0:
            return min(self.low * math.pow(self.high / self.low, position), self.high)
        return min(self.low + position * (self.high - self.low), self.high)

    def at(self, value: float) -> RepairPipeline:
        """Return a copy of the pipeline with this value."""
        pipeline: RepairPipeline = clone(self.pipeline)
        return pipeline.set_params(**{f"learner__{self.param}": value} if self.param else {})


class Tuned(NamedTuple):
    """A value of the parameter, and the worst case that a full search found there."""

    value: float
    worst: WorstCase


def tune(tuning: TuningRange, eta: float, space: StateSpace) -> Tuned:
    """Return the best feasible value, or if there is none the one that learns best.

    A value is chosen on a few lines of states, and then checked by a search of the whole class.
    The lines on which that search finds its worst states join the others for the next choice.
    """
    rough = _RoughWorstCase(tuning, space)
    checked: list[Tuned] = []
    limit = eta * (1 - _FIRST_MARGIN)
    position = rough.best_position(limit)
    for attempt in range(_ROUNDS):
        value = tuning.value(position)
        tuned = Tuned(value, measure_worst(space.trial(tuning.at(value)), space))
        checked.append(tuned)
        rough.add_line(tuned.worst.learning_state)
        rough.add_line(tuned.worst.assessment_state)
        here = rough(position)
        if tuned.worst.allowance:
            # Rough risks run low, so rescale the limit to them. Each round doubles its margin.
            limit = eta * (1 - MARGIN * 2**attempt / 2) * here[LEARNING] / tuned.worst.allowance
        position = rough.best_position(limit)
        there = rough(position)
        if tuned.worst.allowance <= eta:
            if there[ASSESSMENT] >= (1 - _WORTH_A_ROUND) * here[ASSESSMENT]:
                break
        elif there[LEARNING] > max(limit, (1 - MARGIN / 3) * here[LEARNING]):
            break
    feasible = [tuned for tuned in checked if tuned.worst.allowance <= eta]
    if feasible:
        return min(feasible, key=lambda tuned: tuned.worst.assessment_mse)
    return min(checked, key=lambda tuned: tuned.worst.allowance)


class _RoughWorstCase:
    """Rough worst cases over some lines of states, by position in the range, from 0 to 1."""

    def __init__(self, tuning: TuningRange, space: StateSpace) -> None:
        self.tuning, self.space = tuning, space
        trial = space.trial(tuning.at(tuning.low))
        size, self.tolerance = _SMOOTH if trial.learner.continuous else _JUMPING
        self.risk = CoarseRisk(trial, space, size, kept=_KEPT_POINTS // size)
        self.position = 0.0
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

    def __call__(self, position: float) -> Array:
        *_, highest = self._rising(position)
        return highest

    def _rising(self, position: float) -> Iterator[Array]:
        """Yield the largest risks so far, one line after another, the known lines first."""
        highest = np.zeros(2)
        for line, heights in sorted(self.heights.items(), key=lambda item: position not in item[1]):
            if position not in heights:
                heights[position] = self._peaks(position, line, highest)
            highest = np.maximum(highest, heights[position])
            yield highest

    def _peaks(self, position: float, line: State, rivals: Array) -> Array:
        if position != self.position:
            self.risk.use(self.space.trial(self.tuning.at(self.tuning.value(position))))
            self.position = position
        states, nodes = along(line, "h"), np.sort(line.h * self.sizes)
        peaks = climb_line(
            self.risk, states, nodes, BOTH, self.tolerance, rounds=_PEAK_HALVINGS, rivals=rivals
        )
        return np.array([self.risk(peaks[figure][0])[figure] for figure in BOTH])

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
